"""Who is calling: a key's holder or the operator, and from where."""

import hmac
from ipaddress import IPv6Address, ip_network

from starlette.requests import HTTPConnection

from knoot.relay.database import Database
from knoot.relay.errors import Denied
from knoot.relay.settings import Settings
from knoot.relay.teams import keys
from knoot.relay.teams.caller import Caller

SESSION_COOKIE = "knoot_session"


async def identify(
    connection: HTTPConnection, settings: Settings, database: Database
) -> tuple[Caller, bool]:
    """The caller, and whether their key's last use has just been updated."""
    if "authorization" not in connection.headers:
        raise Denied(401, "This relay needs a key. Ask your team for one, then run `knoot join`.")
    if not (token := bearer_of(connection)):
        raise Denied(401, "Send the key as `Authorization: Bearer KEY`.")
    if is_operators(token, settings):
        return Caller.operator(), False
    caller, is_due = await database.query(keys.authenticate, token)
    if is_due:
        await database.transact(keys.note_use, caller.key_id)
    return caller, is_due


def bearer_of(connection: HTTPConnection) -> str:
    scheme, _, token = connection.headers.get("authorization", "").strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def is_operators(token: str, settings: Settings) -> bool:
    return bool(token) and hmac.compare_digest(token.encode(), settings.operator_token.encode())


def client_of(connection: HTTPConnection) -> str:
    """What limits count by. One IPv6 client has a whole /64 to pick addresses from."""
    host = connection.client.host if connection.client else ""
    if ":" not in host:
        return host
    try:
        address = IPv6Address(host)
    except ValueError:
        return host
    return str(address.ipv4_mapped or ip_network((address.packed, 64), strict=False))
