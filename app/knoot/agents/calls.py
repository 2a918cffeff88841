"""A hook's payload, reduced to what knoot acts on. File contents and tool output end here."""

import json
import os
import re
from functools import lru_cache

import msgspec

from knoot.agents import tools
from knoot.agents.base import Client, HookCall, Json, Moment, Variables, id_in, objects_in, text_in
from knoot.agents.registry import CLIENTS

MAX_BATCH = 1_000


class BadArguments(Exception):
    pass


def parse(payload: bytes, arguments: list[str], cwd: str, variables: Variables) -> HookCall | None:
    """None for anything but a JSON object with an event and a session. Raises BadArguments."""
    if (fields := _decode(payload)) is None:
        return None
    others, client = _candidates(" ".join(arguments))
    for other in others:
        if other.recognises(fields):
            client = other
            break
    fields = client.normalise(fields)
    event, session = text_in(fields, "hook_event_name"), id_in(fields, "session_id")
    if not (event and session):
        return None
    moment, source = client.moments.get(event, Moment.OTHER), text_in(fields, "source")
    batch = objects_in(fields, "tool_calls")[:MAX_BATCH] if moment is Moment.TOOL_FAILED else []
    cwd = (
        stated if (stated := text_in(fields, "cwd")).startswith("/") else os.path.join(cwd, stated)
    )
    called = [tools.read(client, x, cwd) for x in batch or [fields] * ("tool_name" in fields)]
    is_fresh_start = moment is Moment.SESSION_START and source in ("compact", "clear")
    call = HookCall(
        client=client,
        event=event,
        moment=moment,
        session=session,
        agent=id_in(fields, "agent_id"),
        cwd=cwd,
        tools=called,
        prompt=text_in(fields, "prompt"),
        source=source,
        has_compacted=is_fresh_start or event == "PostCompact",
        usual_shell=client.usual_shell(variables) if any(x.shell for x in called) else "bash",
        may_wait=client.is_woken_by_hook,
        digest=hash(payload) if client.repeats_hooks else 0,
    )
    return client.refine(call, fields, variables)


def _decode(payload: bytes) -> Json | None:
    try:
        try:
            fields = msgspec.json.decode(payload)
        except ValueError:
            # JavaScript cuts strings inside surrogate pairs, which only this parser accepts.
            fields = json.loads(payload.decode("utf-8-sig", errors="surrogateescape"))
    except (ValueError, RecursionError):
        return None
    return fields if isinstance(fields, dict) else None


@lru_cache(maxsize=16)
def _candidates(arguments: str) -> tuple[list[Client], Client]:
    """The agents that may claim a hook with these arguments, and whose it is if none does."""
    if not arguments:
        first, *others = CLIENTS.values()
        return others[::-1], first  # the defaults last, since others imitate them
    named = re.fullmatch(r"--agent[ =](\S+)", arguments)
    if not named or named[1] not in CLIENTS:
        raise BadArguments
    return [x for x in reversed(CLIENTS.values()) if named[1] in x.runs_hooks_of], CLIENTS[named[1]]
