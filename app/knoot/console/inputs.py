"""What several pages take from a request."""

from typing import Annotated

from fastapi import Depends, Form

from knoot.console.visitors import InTeam
from knoot.relay.dependencies import Relay
from knoot.relay.tables import StreamRow
from knoot.relay.teams import repos

Typed = Annotated[str, Form()]


async def _stream(repo: str, relay: Relay, caller: InTeam) -> StreamRow:
    return await relay.database.query(repos.get, caller, repo)


Stream = Annotated[StreamRow, Depends(_stream)]
