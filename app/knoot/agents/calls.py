"""A hook's payload, reduced to what knoot acts on. File contents and tool output end here."""

import json
import os
import pwd
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

import msgspec

from knoot.agents import gemini_paths, tools
from knoot.agents.base import MAX_PATH_CHARS, Client, HookCall, Moment, ToolCall
from knoot.agents.clients import CLAUDE, CLIENTS, CODEX, GEMINI, OTHER
from knoot.shell import patch

Json = dict[str, Any]

_WRITES = tools.EDITS | tools.OVERWRITES
# Headless Gemini CLI puts what a SessionStart hook said in front of the person's prompt.
_HOOK_CONTEXT = re.compile(r"\A<hook_context>.*?</hook_context>\s*", re.DOTALL)
OWN_TOOL = re.compile(r"mcp_+knoot_+(\w+)")
USUAL_CALL_SECONDS = 120
MAX_ID_CHARS = 200
MAX_READS = 200
MAX_WORDS = 10_000
MAX_BATCH = 1_000


class BadArguments(Exception):
    pass


def decode(payload: bytes) -> Json | None:
    """None for anything but a JSON object that names an event and a session."""
    try:
        try:
            fields = msgspec.json.decode(payload)
        except ValueError:
            # JavaScript cuts strings inside surrogate pairs, which only this parser accepts.
            fields = json.loads(payload.decode("utf-8-sig", errors="surrogateescape"))
    except (ValueError, RecursionError):
        return None
    if isinstance(fields, dict) and _text(fields, "hook_event_name") and _id(fields, "session_id"):
        return fields
    return None


def parse(
    payload: bytes, arguments: list[str], cwd: str, variables: Mapping[str, str]
) -> HookCall | None:
    """None if it is not a hook's payload. Raises BadArguments."""
    if (fields := decode(payload)) is None:
        return None
    client = _named_client(" ".join(arguments)) or _inferred_client(fields)
    event = fields["hook_event_name"]
    moment = client.moments.get(event, Moment.OTHER)
    if moment is Moment.AFTER_TOOL and _reports_failure(fields):
        moment = Moment.TOOL_FAILED
    batch = _objects(fields, "tool_calls")[:MAX_BATCH] if client is not GEMINI else []
    called = batch or ([fields] if "tool_name" in fields else [])
    cwd = os.path.join(cwd, _text(fields, "cwd"))
    tools = [_tool_call(tool, client, cwd) for tool in called]
    return HookCall(
        client=client,
        event=event,
        moment=moment,
        session=_id(fields, "session_id"),
        agent=_id(fields, "agent_id"),
        cwd=cwd,
        tools=tools,
        usual_shell=_dialect(client, variables) if any(x.shell for x in tools) else "bash",
        prompt=_HOOK_CONTEXT.sub("", _text(fields, "prompt")),
        source=_text(fields, "source"),
        running_subagents=_running_subagents(fields),
        background_commands=_background_commands(fields),
        is_ephemeral=client is CODEX and fields.get("transcript_path", "") is None,
        has_compacted=_has_compacted(fields),
        is_interactive=variables.get("CLAUDE_CODE_ENTRYPOINT") == "cli",
    )


def _has_compacted(fields: Json) -> bool:
    """Gemini CLI announces a compression before every request, whether it then makes one or not."""
    return (fields["hook_event_name"], fields.get("source") or fields.get("trigger")) in (
        ("SessionStart", "compact"),
        ("SessionStart", "clear"),
        ("PreCompress", "manual"),
    ) or fields["hook_event_name"] == "PostCompact"


@lru_cache(maxsize=8)
def _named_client(arguments: str) -> Client | None:
    if not arguments:
        return None
    named = re.fullmatch(r"--agent[ =](\S+)", arguments)
    if named and (client := (CLIENTS | {OTHER.name: OTHER}).get(named[1])):
        return client
    raise BadArguments


def _inferred_client(fields: Json) -> Client:
    event = fields["hook_event_name"]
    if event in GEMINI.moments and (event not in CLAUDE.moments or "timestamp" in fields):
        return GEMINI
    is_codex = (
        "turn_id" in fields
        or fields.get("tool_name") == "apply_patch"
        or os.path.basename(_text(fields, "transcript_path")).startswith("rollout-")
        or (event == "SessionStart" and "permission_mode" in fields)
    )
    return CODEX if is_codex else CLAUDE


def _tool_call(fields: Json, client: Client, cwd: str) -> ToolCall:
    name, given = _id(fields, "tool_name"), fields.get("tool_input")
    given = given if isinstance(given, dict) else {"command": given}
    spelled = _text(given, "notebook_path") or _text(given, "file_path")
    path = _geminis_path(name, given, spelled, cwd) if client is GEMINI else spelled
    writes = {path: name in tools.OVERWRITES} if path and name in _WRITES else {}
    if name == "apply_patch" and fields.get("tool_target_is_remote") is not True:
        writes = patch.paths_in(_text(given, "command"))
    command = _command(given) if name in tools.SHELLS else ""
    own = found[1] if (found := OWN_TOOL.fullmatch(name)) else ""
    # Monitor can listen to a socket instead, and to type nothing is to wait for output.
    only_listens = not command and name in ("Monitor", "write_stdin")
    is_background = True in (given.get("run_in_background"), given.get("is_background"))
    return ToolCall(
        id=_id(fields, "tool_use_id"),
        writes=writes,
        reads=_read_paths(given, path) if name in tools.READS else [],
        shell=command,
        dialect=(tools.SHELLS[name] or os.path.basename(_id(given, "shell"))) if command else "",
        folder=_text(given, "dir_path") or (_text(given, "workdir") if name != "Bash" else ""),
        in_background=is_background or name == "Monitor",
        seconds=deadline_of(given) if command or name.startswith("mcp_") else 0,
        name=name,
        url=_text(given, "url"),
        mcp_tool=own,
        is_read_only=name in tools.READ_ONLY or own in tools.OWN or only_listens,
        arguments=() if command or writes or name in tools.READ_ONLY else _short_texts(given),
        query=given if name in tools.LOOKS else {},
    )


def _short_texts(given: Json) -> tuple[str, ...]:
    texts = (x for x in given.values() if isinstance(x, str))
    return tuple(x for x in texts if len(x) <= MAX_PATH_CHARS and x.isprintable())


def _geminis_path(name: str, given: Json, spelled: str, cwd: str) -> str:
    """Empty if we cannot tell, which makes an edit a command that we cannot read."""
    if not spelled or len(spelled) + len(cwd) > MAX_PATH_CHARS:
        return ""
    searches = name in tools.EDITS and given.get("old_string") != ""
    return gemini_paths.corrected(cwd, spelled, searches=searches) or ""


def _command(given: Json) -> str:
    command = given.get("command") or given.get("cmd") or given.get("chars")
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        return shlex.join(command) if len(command) <= MAX_WORDS else ""
    return command if isinstance(command, str) else ""


def _dialect(client: Client, variables: Mapping[str, str]) -> str:
    """The shell that will run a tool's command. Gemini CLI always runs Bash."""
    if client not in (CLAUDE, CODEX):
        return "bash"
    named = [variables.get(name, "") for name in ("CLAUDE_CODE_SHELL", "SHELL")]
    for program in map(os.path.basename, [_login_shell()] if client is CODEX else named):
        if known := re.search(r"bash|zsh", program):
            return known[0]
    # Neither runs another shell, such as fish. Claude Code then tries zsh first.
    prefers_zsh = client is CLAUDE and any(named) and _has_zsh()
    return "zsh" if prefers_zsh or sys.platform == "darwin" else "bash"


@cache
def _login_shell() -> str:
    """Codex goes by this, and not by SHELL."""
    try:
        return pwd.getpwuid(os.getuid()).pw_shell
    except KeyError:
        return ""


@cache
def _has_zsh() -> bool:
    return shutil.which("zsh") is not None


def deadline_of(given: Json) -> float:
    stated = given.get("timeout") or given.get("timeout_ms")
    return stated / 1000 if isinstance(stated, int) and 0 < stated < 2**31 else USUAL_CALL_SECONDS


def _read_paths(given: Json, path: str) -> list[str]:
    several = given.get("include") or given.get("paths")
    named = several[:MAX_READS] if isinstance(several, list) else [path]
    return [name for name in named if name and isinstance(name, str)]


def _reports_failure(fields: Json) -> bool:
    if isinstance(response := fields.get("tool_response"), dict) and "llmContent" in response:
        return bool(response.get("error"))
    is_patch = fields.get("tool_name") == "apply_patch"
    return is_patch and bool(re.match(r"Exit code: [^0]", _text(fields, "tool_response")))


def _running_subagents(fields: Json) -> set[str] | None:
    if "background_tasks" not in fields:
        return None
    return {_id(task, "id") for task in _running_tasks(fields, "subagent")}


def _background_commands(fields: Json) -> int | None:
    if "background_tasks" not in fields:
        return None
    return len(_running_tasks(fields, "shell", "monitor"))


def _running_tasks(fields: Json, *kinds: str) -> list[Json]:
    return [
        task
        for task in _objects(fields, "background_tasks")
        if task.get("type") in kinds and task.get("status") in ("running", "pending")
    ]


def _text(fields: Json, name: str) -> str:
    value = fields.get(name)
    return value if isinstance(value, str) else ""


def _id(fields: Json, name: str) -> str:
    return _text(fields, name)[:MAX_ID_CHARS].encode(errors="replace").decode()


def _objects(fields: Json, name: str) -> list[Json]:
    value = fields.get(name)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
