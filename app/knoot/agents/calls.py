"""A hook's payload, reduced to what knoot acts on. File contents and tool output end here."""

import json
import os
import re
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from knoot.agents import patch
from knoot.agents.clients import CLAUDE, CLIENTS, CODEX, GEMINI, OTHER, Client, Moment
from knoot.core.state import PERSON

Json = dict[str, Any]

_EDITS = ("Edit", "MultiEdit", "NotebookEdit", "replace")
_OVERWRITES = ("Write", "write_file")
_READS = ("Read", "read_file", "read_many_files")
_SHELLS = ("Bash", "run_shell_command")
# Headless Gemini CLI puts what a SessionStart hook said in front of the person's prompt.
_HOOK_CONTEXT = re.compile(r"\A<hook_context>.*?</hook_context>\s*", re.DOTALL)
OWN_TOOL = re.compile(r"mcp_+knoot_+(\w+)")
USUAL_CALL_SECONDS = 120
MAX_ID_CHARS = 200
MAX_READS = 200


class BadArguments(Exception):
    pass


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    writes: dict[str, bool]  # as the agent spelled them, and whether each is replaced whole
    reads: list[str]
    shell: str = ""
    folder: str = ""  # where the shell command runs, from the payload's `cwd`
    in_background: bool = False
    seconds: float = 0  # how long its client will wait for it, if that may be long
    name: str = ""
    url: str = ""
    mcp_tool: str = ""  # if it is one of knoot's own


@dataclass(frozen=True, slots=True)
class HookCall:
    client: Client
    event: str
    moment: Moment
    session: str
    agent: str
    cwd: str
    tools: list[ToolCall]  # several only when a batch ends
    prompt: str = ""
    source: str = ""  # why a session started
    running_subagents: set[str] | None = None  # None if the client does not say
    is_ephemeral: bool = False
    has_compacted: bool = False  # so the model may have lost what it was told

    @classmethod
    def of_person(cls, session: str, cwd: str) -> "HookCall":
        """A person has no hooks. Their commands come to the daemon as if they had."""
        return cls(replace(OTHER, name=PERSON), "", Moment.OTHER, session, "", cwd, [])

    @property
    def carries_context(self) -> bool:
        return self.event in self.client.context_events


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


def parse(fields: Json, arguments: list[str], cwd: str) -> HookCall:
    """Raises BadArguments."""
    client = _named_client(arguments) or _inferred_client(fields)
    event = fields["hook_event_name"]
    moment = client.moments.get(event, Moment.OTHER)
    if moment is Moment.AFTER_TOOL and _reports_failure(fields):
        moment = Moment.TOOL_FAILED
    tools = _objects(fields, "tool_calls") or ([fields] if "tool_name" in fields else [])
    return HookCall(
        client=client,
        event=event,
        moment=moment,
        session=_id(fields, "session_id"),
        agent=_id(fields, "agent_id"),
        cwd=os.path.join(cwd, _text(fields, "cwd")),
        tools=[_tool_call(tool) for tool in tools],
        prompt=_HOOK_CONTEXT.sub("", _text(fields, "prompt")),
        source=_text(fields, "source"),
        running_subagents=_running_subagents(fields),
        is_ephemeral=client is CODEX and fields.get("transcript_path", "") is None,
        has_compacted=_has_compacted(fields),
    )


def _has_compacted(fields: Json) -> bool:
    """Gemini CLI announces a compression before every request, whether it then makes one or not."""
    return (fields["hook_event_name"], fields.get("source") or fields.get("trigger")) in (
        ("SessionStart", "compact"),
        ("SessionStart", "clear"),
        ("PreCompress", "manual"),
    ) or fields["hook_event_name"] == "PostCompact"


def _named_client(arguments: list[str]) -> Client | None:
    if not arguments:
        return None
    named = re.fullmatch(r"--agent[ =](\S+)", " ".join(arguments))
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


def _tool_call(fields: Json) -> ToolCall:
    name, given = _text(fields, "tool_name"), fields.get("tool_input")
    given = given if isinstance(given, dict) else {"command": given}
    path = _text(given, "notebook_path") or _text(given, "file_path")
    writes = {path: name in _OVERWRITES} if path and name in (*_EDITS, *_OVERWRITES) else {}
    if name == "apply_patch" and fields.get("tool_target_is_remote") is not True:
        writes = patch.paths_in(_text(given, "command"))
    return ToolCall(
        id=_id(fields, "tool_use_id"),
        writes=writes,
        reads=_read_paths(given, path) if name in _READS else [],
        shell=_text(given, "command") if name in _SHELLS else "",
        folder=_text(given, "dir_path"),
        in_background=True in (given.get("run_in_background"), given.get("is_background")),
        seconds=deadline_of(given) if name in _SHELLS or name.startswith("mcp_") else 0,
        name=name,
        url=_text(given, "url"),
        mcp_tool=found[1] if (found := OWN_TOOL.fullmatch(name)) else "",
    )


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
    return {
        _id(task, "id")
        for task in _objects(fields, "background_tasks")
        if task.get("type") == "subagent" and task.get("status") in ("running", "pending")
    }


def _text(fields: Json, name: str) -> str:
    value = fields.get(name)
    return value if isinstance(value, str) else ""


def _id(fields: Json, name: str) -> str:
    return _text(fields, name)[:MAX_ID_CHARS].encode(errors="replace").decode()


def _objects(fields: Json, name: str) -> list[Json]:
    value = fields.get(name)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
