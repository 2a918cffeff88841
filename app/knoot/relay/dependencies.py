"""What a route asks FastAPI for: the relay, the caller and the repository."""

from typing import Annotated

from fastapi import Depends, Query, Security
from fastapi.security import HTTPBearer
from starlette.requests import HTTPConnection

from knoot.core.wire import REPO_ID_PATTERN
from knoot.relay import anonymous, auth
from knoot.relay.news import News
from knoot.relay.services import Services
from knoot.relay.tables import StreamRow
from knoot.relay.teams import repos
from knoot.relay.teams.caller import Caller


async def services_of(connection: HTTPConnection) -> Services:
    services: Services = connection.app.state.services
    return services


Relay = Annotated[Services, Depends(services_of)]


async def identify(connection: HTTPConnection, relay: Services, cost: int = 1) -> Caller:
    caller, is_news = await auth.identify(connection, relay.settings, relay.database)
    await anonymous.admit_known(connection, relay, caller, cost)
    if is_news:
        await relay.hub.announce(News("glance", caller.team_id))
    return caller


async def _caller(
    connection: HTTPConnection,
    relay: Relay,
    _for_openapi: Annotated[object, Security(HTTPBearer(auto_error=False))],
) -> Caller:
    return await identify(connection, relay)


Authenticated = Annotated[Caller, Depends(_caller)]
RepoId = Annotated[str, Query(pattern=REPO_ID_PATTERN)]


async def _stream(repo: RepoId, caller: Authenticated, relay: Relay) -> StreamRow:
    return await relay.database.query(repos.get, caller, repo)


TeamStream = Annotated[StreamRow, Depends(_stream)]
