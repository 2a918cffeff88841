"""Asking the daemon, and starting it if need be."""

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from knoot.agents import environment
from knoot.machine.home import Problem
from knoot.shim import cold_start, pipe
from knoot.shim.service import Service

PATIENCE_SECONDS = 8.0


class Interrupted(Problem):
    """The daemon stopped in the middle of a request."""


def ask(kind: str, **options: Any) -> Any:
    with asking(kind, **options) as answer:
        return answer


@contextmanager
def asking(
    kind: str,
    arguments: list[str] | None = None,
    origin: dict[str, Any] | None = None,
    **options: Any,
) -> Iterator[Any]:
    """Mail in the answer counts as read only if the block ends without an error."""
    usual = {
        "client_sessions": environment.session_ids(os.environ),
        "has_terminal": os.isatty(0) and not environment.lends_terminal(os.environ),
    }
    body = json.dumps({"origin": usual | (origin or {}), **options}).encode()
    waits_for = options.get("timeout", 0)
    with closing(connect()) as connection:
        connection.settimeout(None if waits_for is None else waits_for + PATIENCE_SECONDS)
        try:
            answer = json.loads(pipe.exchange(connection, kind, arguments or sys.argv[1:], body))
        except TimeoutError:
            raise _silent("does not answer") from None
        except ConnectionError:
            raise Interrupted(str(_silent("stopped before it answered"))) from None
        if "error" in answer:
            raise Problem(answer["error"])
        yield answer["ok"]
        pipe.confirm(connection)


def connect() -> Any:
    try:
        return pipe.connect(PATIENCE_SECONDS)
    except (FileNotFoundError, ConnectionRefusedError):
        if cold_start.is_paused():
            raise Problem("knoot is paused on this machine. Run `knoot on`.") from None
    except BlockingIOError:
        raise _silent("does not answer") from None
    try:
        return cold_start.start_daemon(time.monotonic() + PATIENCE_SECONDS)
    except (FileNotFoundError, ConnectionRefusedError, TimeoutError):
        raise _silent("did not start") from None


def _silent(how: str) -> Problem:
    log = Service("daemon").log_path
    return Problem(f"The daemon {how}. Run `knoot down` and try again; its log is {log}.")
