"""Cursor. It runs Claude Code's hooks too, and sends them the same payloads as its own."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from knoot.agents import base, tools
from knoot.agents.base import Answer, File, HookCall, Json, Moment, Tool, Variables, text_in

_FILE = ("file_path", "path")
_ENDINGS = {"aborted": Moment.INTERRUPTED, "error": Moment.TURN_FAILED}


class Cursor(base.Client, frozen=True):
    def recognises(self, payload: Json) -> bool:
        is_its_event = text_in(payload, "hook_event_name") in self.moments
        return "cursor_version" in payload or ("conversation_id" in payload and is_its_event)

    def normalise(self, payload: Json) -> Json:
        roots = payload.get("workspace_roots")
        return payload | {
            "session_id": payload.get("conversation_id") or payload.get("session_id"),
            "cwd": payload.get("cwd") or (roots[0] if roots and isinstance(roots, list) else ""),
        }

    def interpret_tool(self, tool: Tool, arguments: Json, payload: Json) -> Tool:
        """Its documents have one name for a command's folder, and its releases another."""
        has_cwd = tool.kind == "shell" and text_in(arguments, "cwd")
        return replace(tool, folder="cwd") if has_cwd else tool

    def refine(self, call: HookCall, payload: Json, variables: Variables) -> HookCall:
        if call.moment is Moment.STOP:
            return replace(call, moment=_ENDINGS.get(text_in(payload, "status"), Moment.STOP))
        return replace(call, has_compacted=call.event == "preCompact")

    def answer_fields(self, answer: Answer, event: str) -> Json:
        """An answer to `preToolUse` that does not fit its schema would block the call."""
        if why := answer.refusal:
            return {"permission": "deny", "user_message": why, "agent_message": why}
        fields = {"additional_context": answer.context, "followup_message": answer.keep_going}
        return {name: text for name, text in fields.items() if text}

    def files(self) -> Sequence[File]:
        from knoot.agents import install

        hooks = install.hooks_for(self)
        # Or it would drop all mail at a stop after a conversation's fifth. knoot has its own limit.
        hooks["stop"][0]["loop_limit"] = None
        return [
            install.JsonFile(".cursor/hooks.json", install.FlatHooks(hooks)),
            install.JsonFile(".cursor/mcp.json", install.Server()),
        ]


CURSOR = Cursor(
    name="cursor",
    title="Cursor",
    moments={
        "sessionStart": Moment.SESSION_START,
        "beforeSubmitPrompt": Moment.PROMPT,
        "preToolUse": Moment.BEFORE_TOOL,
        "postToolUse": Moment.AFTER_TOOL,
        "postToolUseFailure": Moment.TOOL_FAILED,  # Claude Code's hooks do not get this one
        "preCompact": Moment.OTHER,
        "stop": Moment.STOP,
        "sessionEnd": Moment.SESSION_END,
    },
    tools={
        **dict.fromkeys(("Write", "Delete"), Tool("write", _FILE)),
        "StrReplace": Tool("edit", _FILE),
        "Shell": Tool("shell", ("command",), folder="working_directory"),
        "Read": Tool("read", _FILE),
    },
    own_tool=re.compile(f"MCP:({'|'.join(tools.OWN)})"),  # it does not say which server's
    session_field="conversation_id",
    runs_hooks_of=("claude",),
    repeats_hooks=True,
    reports_failed_writes=True,
    uses_shell_variable=True,
    context_events=frozenset({"sessionStart", "postToolUse", "postToolUseFailure"}),
    shows_messages=False,
    settings_paths=(".cursor",),
    caveat="Cursor runs these hooks only in a workspace that you trust.",
    session_variables=("CURSOR_CONVERSATION_ID",),
    terminal_variables=("CURSOR_AGENT",),
)
