"""An ACP tool call, as the rules see it."""

import re
import shlex
from typing import Any

from knoot.agents.calls import OWN_TOOL
from knoot.bots import rights
from knoot.bots.rights import Use

Json = dict[str, Any]

_GEMINIS_TITLE = re.compile(r"(\w+) \(knoot MCP Server\)")


def use_of(call: Json, workspace: str) -> Use:
    kind, given = call.get("kind", "other"), input_of(call)
    title = str(call.get("name") or call.get("title", ""))
    if (
        given.get("server") == "knoot"
        and set(given) <= {"server", "tool", "arguments"}
        and title.startswith("knoot")
    ):
        return Use(rights.OWN, (str(given.get("tool")),))
    # A command's title is the command, which the model chooses.
    if kind == "other" and (own := OWN_TOOL.fullmatch(title) or _GEMINIS_TITLE.fullmatch(title)):
        return Use(rights.OWN, (own[1],))
    if kind == "execute" and (command := given.get("command")):
        line = shlex.join(map(str, command)) if isinstance(command, list) else str(command)
        return Use.of_command(line, workspace, workspace)
    if kind in ("read", "search", "edit", "delete", "move"):
        return Use.of_files(kind, paths_of(call), workspace, workspace)
    subject = given.get("url") if kind == "fetch" else None
    return Use(kind if kind in rights.KINDS else "other", (str(subject or title),))


def input_of(call: Json) -> Json:
    return given if isinstance(given := call.get("rawInput"), dict) else {}


def paths_of(call: Json) -> list[str]:
    places = [*call.get("locations", ()), *call.get("content", ())]
    named = [place.get("path") for place in places] + [
        input_of(call).get(x) for x in ("file_path", "path")
    ]
    return list(dict.fromkeys(path for path in named if path and isinstance(path, str)))
