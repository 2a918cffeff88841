"""Asking teammates and reading threads, as the commands and the MCP server both do."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import quote as escape

from msgspec.structs import replace

from knoot.api.chat import Ask, CollectReplies, Posted
from knoot.api.client import Client, Interrupted
from knoot.core.teamwork.view_text import Json
from knoot.core.teamwork.view_types import AskView
from knoot.machine.home import Problem

MAX_DAEMONS = 5


def ask(client: Client, request: Ask) -> Posted:
    """From then on the client acts for the session that the ask was taken to be from."""
    posted = client.call(request)
    if posted.session:
        client.origin = replace(client.origin, agent_sessions=(posted.session,))
    return posted


@contextmanager
def collecting(client: Client, ask_id: str) -> Iterator[AskView]:
    """Waits for an ask to end, through restarts of the daemon."""
    for _ in range(MAX_DAEMONS):
        with suppress(Interrupted), client.reading(CollectReplies(ask_id)) as replies:
            yield replies
            return
    raise Problem("The daemon keeps stopping", f"The replies to {ask_id} will come as mail.")


def read_thread(thread: str, **query: object) -> Json:
    from knoot.cli.here import Here

    name = thread.strip() if thread.strip().isalnum() else "-"
    found: Json = Here.find().call(f"/api/threads/{escape(name)}", **query)
    return found
