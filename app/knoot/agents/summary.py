"""The agents, summed up in the table that `shim.agent_table` describes and reads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from knoot.agents.base import Answer, Client, Moment
from knoot.agents.registry import CLIENTS
from knoot.agents.tools import READ_ONLY
from knoot.machine.home import write_private
from knoot.shim import agent_table
from knoot.shim.agent_table import TEXT


def publish() -> None:
    """On a full disk the earlier table stays."""
    if (text := table(CLIENTS.values())) != agent_table.stored():
        with suppress(OSError):
            write_private(agent_table.FILE_NAME, text.encode())


def table(clients: Iterable[Client]) -> str:
    """It has two more kinds of row, for `environment`."""
    rows: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    usual: dict[tuple[str, str], str] = {}
    writers: set[str] = set()
    for client in clients:
        writers |= {name for name, tool in client.tools.items() if tool.kind not in READ_ONLY}
        rows["forward", ""] |= dict.fromkeys(client.hook_variables)
        rows["session-field", ""][client.session_field] = None
        rows["session-variable", ""] |= dict.fromkeys(client.session_variables)
        rows["terminal-variable", ""] |= dict.fromkeys(client.terminal_variables)
        rows["read-only", ""] |= dict.fromkeys(client.tools)
        for kind, event, answer in _answers(client):
            shape = client.encode(answer, event).decode().strip()
            is_usual = usual.setdefault((kind, event), shape) == shape
            rows[kind, shape][event if is_usual else f"{client.name}:{event}"] = None
    rows["read-only", ""] = {name: None for name in rows["read-only", ""] if name not in writers}
    return "".join(f"{kind}\t{' '.join(names)}\t{x}\n" for (kind, x), names in rows.items())


def _answers(client: Client) -> Iterator[tuple[str, str, Answer]]:
    for event, moment in client.moments.items():
        if for_person := TEXT * client.is_audible(event):
            yield "notice", event, Answer(for_person=for_person)
        if moment is Moment.BEFORE_TOOL:
            context = TEXT * (event in client.context_events)
            yield "unchecked", event, Answer(context=context, for_person=for_person)
            yield "refusal", event, Answer(refusal=TEXT)
