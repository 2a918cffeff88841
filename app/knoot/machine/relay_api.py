"""Calling a relay's HTTP API."""

import http.client
import json
import os
import urllib.error
import urllib.request
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlencode

from knoot.core.address import RelayAddress
from knoot.core.text import clip, one_line
from knoot.machine import tls
from knoot.machine.home import Problem
from knoot.machine.keys import Access

OUTSIDE_ROOM = "this repository is in no room that you are in"
HOW_TO_ENTER = (
    "Ask an owner or admin to run `knoot room admit ROOM EMAIL` or, "
    "if its room was deleted, `knoot room move ROOM`."
)
NO_ACCESS = f"No access: {OUTSIDE_ROOM}. {HOW_TO_ENTER}"


def how_to_reach(relay: RelayAddress, reason: str) -> str:
    if remedy := tls.remedy(relay, reason):
        return remedy
    if relay.is_loopback:
        return "Start it with `knoot up` or `knoot relay`."
    return "Check the address and your network."


class Unreachable(Problem):
    def __init__(self, access: Access, cause: BaseException | str) -> None:
        self.is_silent = isinstance(cause, TimeoutError)
        said = one_line(getattr(cause, "strerror", None) or str(cause))
        self.reason = tls.reason(cause) or said or "no answer"
        fix = how_to_reach(access.relay, self.reason)
        super().__init__(f"The relay {access.relay} is unreachable ({self.reason}). {fix}")


class Rejected(Problem):
    def __init__(self, status: int, sentence: str) -> None:
        self.status = status
        super().__init__(sentence)


def _opener(relay: RelayAddress, certificates: Sequence[str]) -> urllib.request.OpenerDirector:
    """It follows no redirect, which would carry the key to a place it was not stored for."""
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.ProxyHandler({} if relay.is_loopback else None))
    opener.add_handler(urllib.request.UnknownHandler())
    opener.add_handler(urllib.request.HTTPHandler())
    if relay.secure:
        opener.add_handler(urllib.request.HTTPSHandler(context=tls.context(certificates)))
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


def error_sentence(body: bytes | bytearray) -> str | None:
    try:
        return clip(one_line(json.loads(body)["error"]), 500)
    except (ValueError, KeyError, TypeError):
        return None
