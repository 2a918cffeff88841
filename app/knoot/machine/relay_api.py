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
from knoot.core.text import clip, one_line
from knoot.machine import proxies, tls
from knoot.machine.home import Problem
from knoot.machine.keys import Access

OUTSIDE_ROOM = "this repository is in no room that you are in"
HOW_TO_ENTER = (
    "Ask an owner or admin to run `knoot room admit ROOM EMAIL` or, "
    "if its room was deleted, `knoot room move ROOM`."
)
NO_ACCESS = f"No access: {OUTSIDE_ROOM}. {HOW_TO_ENTER}"
NO_ROUTE = os.strerror(errno.EHOSTUNREACH)
# macOS answers so for a program that it keeps off the local network, as it does a launch agent.
_ALLOW_LOCAL_NETWORK = (
    "If the relay is on your local network, allow Python, or the app that started knoot, in "
    "System Settings > Privacy & Security > Local Network. Otherwise check the address."
)


def how_to_reach(relay: RelayAddress, reason: str) -> str:
    if sys.platform == "darwin" and NO_ROUTE in reason:
        return _ALLOW_LOCAL_NETWORK
    if remedy := tls.remedy(relay, reason) or proxies.remedy(reason):
        return remedy
    if relay.is_loopback:
        return "Start it with `knoot up` or `knoot relay`."
    return "Check the address and your network."


def reason_for(relay: RelayAddress, cause: BaseException | str) -> str:
    """Why a connection failed, in the words that `how_to_reach` goes by."""
    if said := tls.reason(cause):
        return said
    if f"[Errno {errno.EHOSTUNREACH}]" in str(cause):  # which each event loop words differently
        said = NO_ROUTE
    else:
        said = clip(one_line(getattr(cause, "strerror", None) or str(cause)), 200) or "no answer"
    try:
        proxy = proxies.for_relay(relay)
    except proxies.BadProxy as error:
        return str(error)
    return proxy.blame(said) if proxy else said


class Unreachable(Problem):
    def __init__(self, access: Access, cause: BaseException | str) -> None:
        self.is_silent = isinstance(cause, TimeoutError)
        self.reason = reason_for(access.relay, cause)
        fix = how_to_reach(access.relay, self.reason)
        super().__init__(f"The relay {access.relay} is unreachable ({self.reason}). {fix}")


class Rejected(Problem):
    def __init__(self, status: int, sentence: str) -> None:
        self.status = status
        super().__init__(sentence)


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
    """It follows no redirect, which would carry the key to a place it was not stored for."""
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
    opener.add_handler(urllib.request.HTTPErrorProcessor())
    opener.add_handler(urllib.request.HTTPDefaultErrorHandler())
    return opener


def share_trust(relay: RelayAddress) -> None:
    """If SSL_CERT_FILE is enough to trust the relay, keep it for processes that lack it."""
    path = tls.named_file()
    if not relay.secure or not os.path.isfile(path) or path == tls.kept_file(relay):
        return
    try:
        _opener(relay, [path]).open(f"{relay.http}/healthz", None, 3).close()
    except urllib.error.HTTPError as answer:
        answer.close()  # whatever it says, the handshake went well
    except (OSError, http.client.HTTPException):
        return  # the call that follows says what is wrong
    tls.keep_file(relay, path)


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
            return json.load(reply)
    except urllib.error.HTTPError as error:
        with error:
            sentence = error_sentence(error.read(2**16))
        if sentence is None:
            raise Unreachable(access, f"HTTP {error.code}, and not from a relay") from None
        raise Rejected(error.code, sentence) from None
    except urllib.error.URLError as error:
        if isinstance(error.reason, PermissionError):
            raise error.reason from None  # a sandbox, and no fault of the relay's
        raise Unreachable(access, error.reason) from None
    except (OSError, http.client.HTTPException) as error:
        raise Unreachable(access, error) from None
    except ValueError:
        raise Unreachable(access, "what answers there is not a relay") from None


def recognises(relay: RelayAddress, token: str) -> bool:
    """Whether a key is that relay's own, found out without sending it. Raises Unreachable."""
    digest, nonce = hashlib.sha256(token.encode()).hexdigest(), os.urandom(16).hex()
    challenge = {"prefix": digest[: recognition.PREFIX_DIGITS], "nonce": nonce}
    try:
        answer = call(Access(relay), "/api/recognition", challenge)
    except Rejected:
        return False
    return bool(answer == {"proof": recognition.proof(digest, nonce, relay.ws)})


def error_sentence(body: bytes | bytearray) -> str | None:
    try:
        return clip(one_line(json.loads(body)["error"]), 500)
    except (ValueError, KeyError, TypeError):
        return None
