"""Calling a relay's HTTP API."""

import errno
import hashlib
import http.client
import json
import os
import ssl
import sys
import urllib.error
import urllib.request
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlencode

from knoot.core import recognition
from knoot.core.address import RelayAddress
from knoot.core.checkup import Fault
from knoot.core.text import clip, one_line
from knoot.machine import proxies, tls
from knoot.machine.home import Problem
from knoot.machine.keys import Access

OUTSIDE_ROOM = "you are not a member of this repository's room"
HOW_TO_ENTER = (
    "Ask an owner or admin to run `knoot room admit ROOM EMAIL` or, "
    "if its room was deleted, `knoot room move ROOM`."
)
NO_ACCESS = f"No access: {OUTSIDE_ROOM}. {HOW_TO_ENTER}"
_USE_ITS_NAME = "Address the relay by the name that its certificate is for."
_FIXES: dict[Fault, str] = {
    "no_tls": "Check the port, or write http:// before the address of a relay without TLS.",
    "no_certificate": f"{_USE_ITS_NAME} If you did, its operator should read the proxy's log.",
    "expired": "Check this machine's clock, or ask the relay's operator to renew it.",
    "mismatch": _USE_ITS_NAME,
    "proxy": (
        "Check the proxy, or add the relay's host to NO_PROXY. The daemon keeps the variables it "
        "started with: after a change run `knoot down`, or `knoot service install` if you use that."
    ),
    "no_route": (
        "If the relay is on your local network, allow Python, or the app that started knoot, in "
        "System Settings > Privacy & Security > Local Network. Otherwise check the address."
    ),
}


def diagnose(relay: RelayAddress, cause: BaseException | str) -> tuple[Fault, str]:
    """Why a connection failed, as a kind and in words."""
    if found := tls.diagnose(cause):
        return found
    has_no_route = f"[Errno {errno.EHOSTUNREACH}]" in str(cause)  # each event loop words it anew
    said = os.strerror(errno.EHOSTUNREACH) if has_no_route else getattr(cause, "strerror", None)
    said = clip(one_line(said or str(cause)), 200) or "no answer"
    try:
        proxy = proxies.for_relay(relay)
    except proxies.BadProxy as error:
        return "proxy", f"through the proxy: {error}"
    fault: Fault = "proxy" if proxy else ""
    # macOS answers so for a program that it keeps off the local network, as it does a launch agent.
    if has_no_route and sys.platform == "darwin":
        fault = "no_route"
    return fault, f"through the proxy {proxy}: {said}" if proxy else said


def how_to_reach(relay: RelayAddress, fault: Fault) -> str:
    if fault == "untrusted":
        return tls.how_to_trust(relay)
    if relay.is_loopback:
        return _FIXES.get(fault, "Start it with `knoot up` or `knoot relay`.")
    return _FIXES.get(fault, "Check the address and your network.")


class Unreachable(Problem):
    def __init__(self, access: Access, cause: BaseException | str) -> None:
        self.is_silent = isinstance(cause, TimeoutError)
        self.fault, self.reason = diagnose(access.relay, cause)
        fix = how_to_reach(access.relay, self.fault)
        super().__init__(f"The relay {access.relay} is unreachable ({self.reason})", fix)


class Rejected(Problem):
    def __init__(self, status: int, cause: str, fix: str = "") -> None:
        self.status = status
        super().__init__(cause, fix)


class _Tunnelling(urllib.request.AbstractHTTPHandler):
    """Makes each connection through a SOCKS proxy, which urllib knows nothing of."""

    handler_order = urllib.request.HTTPHandler.handler_order - 1

    def __init__(
        self, proxy: proxies.Proxy, relay: RelayAddress, trust: ssl.SSLContext | None
    ) -> None:
        super().__init__()
        self._proxy, self._relay, self._trust = proxy, relay, trust

    def http_open(self, request: urllib.request.Request) -> http.client.HTTPResponse:
        return self.do_open(self._connect, request)

    https_open = http_open

    def _connect(self, host: str, *_: Any, **options: Any) -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection(host, **options)
        sock = self._proxy.tunnel(self._relay, connection.timeout)
        if self._trust:
            sock = self._trust.wrap_socket(sock, server_hostname=self._relay.host)
        connection.sock = sock
        return connection


def _opener(relay: RelayAddress, certificates: Sequence[str]) -> urllib.request.OpenerDirector:
    """It returns any answer. Following a redirect would carry the key to another place."""
    opener = urllib.request.OpenerDirector()
    trust = tls.context(certificates) if relay.secure else None
    if (proxy := proxies.for_relay(relay)) and proxy.is_socks:
        opener.add_handler(_Tunnelling(proxy, relay, trust))
    elif proxy:
        opener.add_handler(urllib.request.ProxyHandler({"http": proxy.url, "https": proxy.url}))
    opener.add_handler(urllib.request.UnknownHandler())
    opener.add_handler(urllib.request.HTTPHandler())
    if trust:
        opener.add_handler(urllib.request.HTTPSHandler(context=trust))
    return opener


def share_trust(relay: RelayAddress) -> None:
    """If SSL_CERT_FILE is enough to trust the relay, keep it for processes that lack it."""
    path = tls.named_file()
    if not relay.secure or not os.path.isfile(path) or path == tls.kept_file(relay):
        return
    try:
        _opener(relay, [path]).open(f"{relay.http}/healthz", None, 3).close()
    except (OSError, http.client.HTTPException):
        return  # the call that follows says what is wrong
    tls.keep_file(relay, path)  # whatever the answer was, the handshake went well


def call(
    access: Access,
    route: str,
    body: object = None,
    *,
    method: str | None = None,
    timeout: float = 10,
    **query: object,
) -> Any:
    """By default GET, or with a body POST. Raises Unreachable or Rejected."""
    url = access.relay.http + route + (f"?{urlencode(query, errors='replace')}" if query else "")
    content = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, content, method=method)
    request.add_header("Content-Type", "application/json")
    if access.token:
        request.add_header("Authorization", f"Bearer {access.token}")
        tls.warn_if_exposed(access.relay)
    certificates = tls.files_for(access.relay) if access.relay.secure else []
    try:
        with _opener(access.relay, certificates).open(request, None, timeout) as reply:
            if 200 <= reply.status < 300:
                return json.load(reply)
            refusal = reply.read(2**16)
    except urllib.error.URLError as error:
        if isinstance(error.reason, PermissionError):
            raise error.reason from None  # a sandbox, and no fault of the relay's
        raise Unreachable(access, error.reason) from None
    except (OSError, http.client.HTTPException) as error:
        raise Unreachable(access, error) from None
    except ValueError:
        raise Unreachable(access, "what answers there is not a relay") from None
    if (sentence := error_sentence(refusal)) is None:
        raise Unreachable(access, f"HTTP {reply.status}, and not from a relay")
    cause, fix = (error_sentence(refusal, part) or "" for part in ("cause", "fix"))
    raise Rejected(reply.status, cause or sentence, fix)


def recognises(relay: RelayAddress, token: str) -> bool:
    """Whether a key is that relay's own, found out without sending it. Raises Unreachable."""
    digest, nonce = hashlib.sha256(token.encode()).hexdigest(), os.urandom(16).hex()
    challenge = {"prefix": digest[: recognition.PREFIX_DIGITS], "nonce": nonce}
    try:
        answer = call(Access(relay), "/api/recognition", challenge)
    except Rejected:
        return False
    return bool(answer == {"proof": recognition.proof(digest, nonce, relay.ws)})


def error_sentence(body: bytes | bytearray, field: str = "error") -> str | None:
    try:
        return clip(one_line(json.loads(body)[field]), 500)
    except (ValueError, KeyError, TypeError):
        return None
