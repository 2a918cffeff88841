"""The limit on requests that come with no key, or with one that is no good."""

from starlette.requests import HTTPConnection

from knoot.relay import auth
from knoot.relay.errors import Denied, NotNow
from knoot.relay.services import Services
from knoot.relay.teams import accounts
from knoot.relay.teams.caller import Caller

# Counted apart, so that other requests cannot fail a health check or strip a page of its style.
_CATEGORIES = {"healthz": "health", "readyz": "health", "static": "files"}


async def admit_known(
    connection: HTTPConnection, relay: Services, caller: Caller, cost: int
) -> None:
    """For a request whose key or session was good. Its caller pays, and its address does not."""
    if client := connection.scope.pop("charged_client", None):
        relay.admission.refund_anonymous(client)
    await relay.admission.request(caller, cost)


async def admit(connection: HTTPConnection) -> None:
    relay: Services = connection.app.state.services
    category = _CATEGORIES.get(connection.scope["path"].removeprefix("/").partition("/")[0], "")
    client = f"{category} {auth.client_of(connection)}"
    if relay.admission.charge_anonymous(client):
        connection.scope["charged_client"] = client
    elif caller := await _recognise(connection, relay):  # who may share the address with a flood
        await relay.admission.request(caller)
    else:
        await relay.admission.refuse_anonymous()


async def _recognise(connection: HTTPConnection, relay: Services) -> Caller | None:
    try:
        if session := connection.cookies.get(auth.SESSION_COOKIE):
            token = relay.settings.operator_token
            login = await relay.database.query(accounts.resolve, session, token)
            return login.caller if login else None
        return (await auth.identify(connection, relay.settings, relay.database))[0]
    except NotNow:
        raise
    except Denied:
        return None
