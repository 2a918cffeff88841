"""One tool call, read by what its agent's module says of that tool."""

import os
import shlex
from typing import Any

from knoot.agents.base import MAX_PATH_CHARS, Client, Json, Kind, Tool, ToolCall, id_in, text_in
from knoot.agents.generic import GENERIC
from knoot.shell import patch

OWN = frozenset({"who", "send_message", "reply", "release", "tasks", "memory"})  # of `knoot mcp`
LOOKS: tuple[Kind, ...] = ("read", "read_many", "list", "search")
READ_ONLY = frozenset({*LOOKS, "fetch", "think", "harmless"})
USUAL_CALL_SECONDS = 120
MAX_PATHS = 200
MAX_WORDS = 10_000
_UNKNOWN = Tool("unknown")


def named(name: str, client: Client = GENERIC) -> Tool:
    return client.tools.get(name) or GENERIC.tools.get(name, _UNKNOWN)


def read(client: Client, payload: Json, cwd: str) -> ToolCall:
    name, given = id_in(payload, "tool_name"), payload.get("tool_input")
    given = given if isinstance(given, dict) else {"command": given}
    tool = client.interpret_tool(named(name, client), given, payload)
    kind, subject = tool.kind, _subject(tool, given)
    writes, reads, command = {}, [], ""
    if kind == "shell":
        command = _command(subject)
    elif kind == "patch":
        writes = patch.paths_in(subject if isinstance(subject, str) else "")
    elif subject:
        paths = [x for path in _paths(subject) if (x := client.file_meant(path, tool, given, cwd))]
        if kind in READ_ONLY:
            reads = paths
        elif len(paths) <= MAX_PATHS:
            writes = dict.fromkeys(paths, kind == "write")
    own = found[1] if (found := client.own_tool.fullmatch(name)) else ""
    is_background = True in (given.get("run_in_background"), given.get("is_background"))
    return ToolCall(
        id=id_in(payload, "tool_use_id"),
        writes=writes,
        reads=reads[:MAX_PATHS],
        shell=command,
        dialect=(tool.dialect or os.path.basename(id_in(given, "shell"))) if command else "",
        folder=text_in(given, tool.folder) if tool.folder else "",
        in_background=is_background or tool.in_background,
        seconds=deadline_of(given) if command or own or name.startswith("mcp_") else 0,
        name=name,
        kind=kind,
        url=text_in(given, "url"),
        mcp_tool=own,
        is_read_only=kind in READ_ONLY or own in OWN or (tool.may_only_listen and not command),
        arguments=() if command or writes or kind in READ_ONLY else _short_texts(given),
        query=given if kind in LOOKS else {},
    )


def deadline_of(given: Json) -> float:
    stated = given.get("timeout") or given.get("timeout_ms")
    return stated / 1000 if isinstance(stated, int) and 0 < stated < 2**31 else USUAL_CALL_SECONDS


def _subject(tool: Tool, given: Json) -> Any:
    for argument in tool.subject:
        name, _, inner = argument.partition(".")
        if (value := given.get(name)) and not inner:
            return value
        if value and isinstance(value, list):
            return [x.get(inner) for x in value[: MAX_PATHS + 1] if isinstance(x, dict)]
    return None


def _paths(subject: object) -> list[str]:
    several = subject[: MAX_PATHS + 1] if isinstance(subject, list) else [subject]
    return [path for path in several if path and isinstance(path, str)]


def _command(subject: object) -> str:
    if isinstance(subject, list) and all(isinstance(word, str) for word in subject):
        return shlex.join(subject) if len(subject) <= MAX_WORDS else ""
    return subject if isinstance(subject, str) else ""


def _short_texts(given: Json) -> tuple[str, ...]:
    texts = (x for x in given.values() if isinstance(x, str))
    return tuple(x for x in texts if len(x) <= MAX_PATH_CHARS and x.isprintable())
