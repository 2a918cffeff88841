"""What several pages take from a request."""

from typing import Annotated

from fastapi import Depends, Form, Request

from knoot.console.visitors import InTeam
from knoot.relay.dependencies import Relay
from knoot.relay.services import Services, client_of
from knoot.relay.tables import StreamRow
from knoot.relay.teams import accounts, repos

Typed = Annotated[str, Form()]


async def _stream(repo: str, relay: Relay, caller: InTeam) -> StreamRow:
    return await relay.database.query(repos.get, caller, repo)


Stream = Annotated[StreamRow, Depends(_stream)]


async def prove(
    request: Request, relay: Services, email: str, password: str
) -> accounts.Proof | None:
    """The password of the address's account or, if it has none, a new one. None if it is wrong."""
    exists, stored = await relay.database.query(accounts.password_hash_of, email)
    if exists:
        return await relay.passwords.check(email, password, stored, client_of(request))
    return accounts.Proof(email, await relay.passwords.hash_new(password), is_new=True)
