"""Who is calling: a key's holder, the operator, or someone on the relay's own machine."""

import hmac
import re

from starlette.requests import HTTPConnection

from knoot.core.address import is_loopback
from knoot.relay.database import Database
from knoot.relay.errors import Denied
from knoot.relay.settings import Settings
from knoot.relay.teams import keys
from knoot.relay.teams.caller import KEYLESS, OPERATOR, Caller

# A proxy on this machine makes every caller look local; these give it away.
_PROXY_HEADER = re.compile(
    r"forwarded.*|x-forwarded.*|x-original-.*|x-envoy-.*|via|cdn-loop|.*(client|connecting|real)-ip"
)
_HOST = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9.]+))(?::\d+)?")


async def identify(
    connection: HTTPConnection, settings: Settings, database: Database
) -> tuple[Caller, bool]:
    """The caller, and whether their key's last use has just been updated."""
    header = connection.headers.get("authorization")
    if header is None:
        if is_keyless_local(connection, settings):
            return Caller.local(KEYLESS), False
        raise Denied(401, "This relay needs a key. Ask your team for one, then run `knoot join`.")
    scheme, _, token = header.strip().partition(" ")
    token = token.strip()
    if scheme.lower() != "bearer" or not token:
        raise Denied(401, "Send the key as `Authorization: Bearer KEY`.")
    if hmac.compare_digest(token.encode(), settings.operator_token.encode()):
        return Caller.local(OPERATOR), False
    caller, is_due = await database.query(keys.authenticate, token)
    if is_due:
        await database.transact(keys.note_use, caller.key_id)
    return caller, is_due


def is_keyless_local(connection: HTTPConnection, settings: Settings) -> bool:
    return settings.relay_token is None and is_local(connection)


def is_local(connection: HTTPConnection) -> bool:
    """A program on this machine, and not a proxy or a web page speaking for someone else."""
    headers = connection.headers
    host = headers.get("host", "").lower()
    parsed = _HOST.fullmatch(host)
    origins = {origin.lower() for origin in headers.getlist("origin")}
    return (
        connection.client is not None
        and is_loopback(connection.client.host)
        # A name that merely resolves to loopback may be a page's, by DNS rebinding.
        and parsed is not None
        and is_loopback(parsed["v6"] or parsed["name"])
        and not any(_PROXY_HEADER.fullmatch(name) for name in headers)
        and origins <= {f"http://{host}"}
        and headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    )
