"""The agents, summed up in the table that `shim.agent_table` describes and reads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from knoot.agents.base import Answer, Client, Moment
from knoot.agents.registry import CLIENTS
from knoot.agents.tools import LOOKS
from knoot.machine.home import write_private
from knoot.shim import agent_table
from knoot.shim.agent_table import TEXT

_QUIET = (*LOOKS, "fetch", "think")


def publish() -> None:
    """On a full disk the earlier table stays."""
    if (text := table(CLIENTS.values())) != agent_table.stored():
        with suppress(OSError):
            write_private(agent_table.FILE_NAME, text.encode())


def table(clients: Iterable[Client]) -> str:
    rows: dict[tuple[str, str], list[str]] = defaultdict(list)  # by their kind and their answer
    usual: dict[tuple[str, str], str] = {}
    for client in clients:
        rows["forward", ""] += client.hook_variables
        rows["session-field", ""].append(client.session_field)
        rows["session-variable", ""] += client.session_variables
        rows["terminal-variable", ""] += client.terminal_variables
        rows["read-only", ""] += [name for name, x in client.tools.items() if x.kind in _QUIET]
        for kind, event, answer in _answers(client):
            shape = client.encode(answer, event).decode().strip()
            is_usual = usual.setdefault((kind, event), shape) == shape
            rows[kind, shape].append(event if is_usual else f"{client.name}:{event}")
    return "".join(
        f"{kind}\t{' '.join(dict.fromkeys(names))}\t{shape}\n"
        for (kind, shape), names in rows.items()
    )


def _answers(client: Client) -> Iterator[tuple[str, str, Answer]]:
    for event, moment in client.moments.items():
        for_person = TEXT if client.is_audible(event) else ""
        yield "notice", event, Answer(for_person=for_person)
        if moment is Moment.BEFORE_TOOL:
            context = TEXT if event in client.context_events else ""
            yield "unchecked", event, Answer(context=context, for_person=for_person)
            yield "refusal", event, Answer(refusal=TEXT)
