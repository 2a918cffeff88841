"""A tool call, from a hook or over ACP, as the rules see it."""

import os
import shlex

from msgspec.structs import replace

from knoot.agents import tools
from knoot.agents.base import OWN_TOOL, Json, Kind, ToolCall
from knoot.agents.registry import BOT_ADAPTERS
from knoot.bots import searches
from knoot.bots.config import KINDS, OWN
from knoot.bots.rights import Use, absolute
from knoot.bots.rules import CHANGES, LOOKS
from knoot.bots.workspace import Sweep

_PATH_ARGUMENTS = ("file_path", "notebook_path", "path", "dir_path")


def use_of_hooked(tool: ToolCall, cwd: str) -> Use:
    if tool.mcp_tool:
        return Use(OWN, (tool.mcp_tool,))
    if tool.dialect:
        return _in_another_shell(tool, os.path.join(cwd, tool.folder))
    if tool.shell:
        return Use.of_command(tool.shell, os.path.join(cwd, tool.folder))
    if tool.writes:
        return Use.of_files("edit", tool.writes, cwd)
    if tool.kind in tools.LOOKS:
        return _look(tool.kind, tool.query, [*tool.reads, *_paths_in(tool.query)], cwd)
    return Use(tool.kind if tool.kind in ("think", "fetch") else "other", (tool.url or tool.name,))


def use_of(call: Json, workspace: str) -> Use:
    kind, given = call.get("kind", "other"), input_of(call)
    title = str(call.get("name") or call.get("title", ""))
    if (
        given.get("server") == "knoot"
        and set(given) <= {"server", "tool", "arguments"}
        and title.startswith("knoot")
    ):
        return Use(OWN, (str(given.get("tool")),))
    # A command's title is the command, which the model chooses.
    if kind == "other" and (own := _own_tool(title)):
        return Use(OWN, (own,))
    name, paths = title if call.get("name") else "", paths_of(call)
    if not given and not paths:
        behind = (adapter.tool_behind(call, workspace) for adapter in BOT_ADAPTERS.values())
        name, given = next(filter(None, behind), ("", {}))
        paths = given.get("paths", [])
    if (command := given.get("command")) and (kind == "execute" or (kind in LOOKS and not paths)):
        line = shlex.join(map(str, command)) if isinstance(command, list) else str(command)
        return Use.of_command(line, absolute(str(given.get("cwd") or ""), workspace))
    if kind in LOOKS:
        named = tools.named(name).kind
        return _look(named if named in tools.LOOKS else kind, given, paths, workspace)
    if kind in CHANGES:
        return Use.of_files(kind, paths, workspace)
    subject = given.get("url") if kind == "fetch" else None
    return Use(kind if kind in KINDS else "other", (str(subject or title),))


def input_of(call: Json) -> Json:
    return given if isinstance(given := call.get("rawInput"), dict) else {}


def paths_of(call: Json) -> list[str]:
    places = [*call.get("locations", ()), *call.get("content", ())]
    named = [path for place in places for path in _paths_in(place)]
    return list(dict.fromkeys([*named, *_paths_in(input_of(call))]))


def _in_another_shell(tool: ToolCall, cwd: str) -> Use:
    """There `cat` and `ls` may mean more than a read, so it takes a rule for a command."""
    if tool.dialect in ("bash", "zsh"):
        use = Use.of_command(tool.shell, cwd)
        if use.line and any(part.kind == "execute" for part in use.line.parts):
            return use
    return Use("execute", (tool.shell.strip().replace("\r", "\n"),))


def _own_tool(title: str) -> str:
    if own := OWN_TOOL.fullmatch(title):
        return own[1]
    return next(filter(None, (x.own_tool(title) for x in BOT_ADAPTERS.values())), "")


def _paths_in(given: Json) -> list[str]:
    return [path for x in _PATH_ARGUMENTS if (path := given.get(x)) and isinstance(path, str)]


def _look(kind: Kind, given: Json, paths: list[str], cwd: str) -> Use:
    if kind == "list":
        start = os.path.expanduser(searches.start_of(str(given.get("pattern", ""))))
        return Use.of_files("search", [os.path.join(x, start) for x in paths or ["."]], cwd)
    if kind == "search":
        folders = Use.of_files("search", paths or ["."], cwd)
        return replace(folders, sweeps=tuple(_sweep(x, given) for x in folders.subjects))
    if kind == "read_many":
        paths = [searches.start_of(path) for path in paths]
    return Use.of_files("read", paths, cwd, [Sweep(absolute(path, cwd)) for path in paths])


def _sweep(folder: str, given: Json) -> Sweep:
    """The agents' search tools run ripgrep, with hidden files but not git's own."""
    typed = str(given.get("glob") or given.get("include_pattern") or given.get("include") or "")
    globs = [x for word in typed.split() for x in ([word] if "{" in word else word.split(",")) if x]
    sweep = searches.by_ripgrep(folder, ["!.git", *globs])
    return replace(sweep, skips_ignored=not given.get("no_ignore"))
