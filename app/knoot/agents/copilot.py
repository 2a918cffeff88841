"""GitHub Copilot: its CLI, and agent mode in VS Code.

They read the same files, Claude Code's among them, and nothing in a payload always tells them
apart. So this knows the tools of both, and answers in the shapes of both.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from knoot.agents import base
from knoot.agents.base import Answer, File, HookCall, Json, Moment, Tool, Variables, each, id_in
from knoot.core.state import put_newest
from knoot.git.files import read_bytes
from knoot.git.worktree import Worktree

HOOKS = ".github/hooks/knoot.json"
MAX_SUBAGENTS = 1_000

# The CLI gives its tools Claude Code's names, but keeps its own arguments. An agent that is wired
# up by hand sends Claude Code's, and is taken for this one if it adds a `timestamp`.
_FILE = ("path", "file_path")
_CLI_TOOLS = {
    "Edit": Tool("edit", _FILE),
    "Write": Tool("write", _FILE),
    "Read": Tool("read", _FILE),
    "Bash": Tool("shell", ("command",), dialect="bash"),
    **each("harmless", "read_bash stop_bash list_bash read_agent write_agent list_agents"),
    **each("harmless", "fetch_copilot_cli_documentation session_store_sql skill sql task_complete"),
}
_VS_CODE_EDITS = ("replace_string_in_file", "insert_edit_into_file", "edit_notebook_file")
_VS_CODE_HARMLESS = """
    get_changed_files get_errors get_task_output get_terminal_output kill_terminal manage_todo_list
    runSubagent search_subagent terminal_last_command terminal_selection vscode_askQuestions
"""
_VS_CODE_TOOLS = {
    **dict.fromkeys(_VS_CODE_EDITS, Tool("edit", ("filePath",))),
    "multi_replace_string_in_file": Tool("edit", ("replacements.filePath",)),
    "editFiles": Tool("edit", ("files",)),
    "create_file": Tool("write", ("filePath",)),
    "apply_patch": Tool("patch", ("input", "command")),
    "run_in_terminal": Tool("shell", ("command",)),
    "read_file": Tool("read", ("filePath",)),
    "fetch_webpage": Tool("fetch"),
    **each("list", "list_dir file_search"),
    **each("search", "grep_search semantic_search search_workspace_symbols"),
    **each("harmless", _VS_CODE_HARMLESS),
}

# The session of each subagent. A payload names only its parent, which may be a subagent too.
_sessions: dict[str, str] = {}


class Copilot(base.Client, frozen=True):
    def recognises(self, payload: Json) -> bool:
        return "timestamp" in payload and "permission_mode" not in payload

    def normalise(self, payload: Json) -> Json:
        # The CLI's SubagentStart is in its older format, which has no name for the event.
        event = "SubagentStart" if "agentName" in payload else payload.get("hookEventName")
        payload = {"hook_event_name": event, "session_id": payload.get("sessionId")} | payload
        if parent := id_in(payload, "parent_agent_id"):
            payload["session_id"] = session = _sessions.get(parent, parent)
            put_newest(_sessions, id_in(payload, "agent_id"), session, limit=MAX_SUBAGENTS)
        return payload

    def interpret_tool(self, tool: Tool, arguments: Json, payload: Json) -> Tool:
        if tool.kind == "shell":
            is_detached = True in (arguments.get("detach"), arguments.get("isBackground"))
            tool = replace(tool, in_background=is_detached or arguments.get("mode") == "async")
        elif payload.get("tool_name") == "Edit":  # its name for two other tools as well
            if arguments.keys().isdisjoint(_FILE):
                tool = self.tools["apply_patch"]
            elif (action := arguments.get("command")) in ("view", "create"):
                tool = self.tools["Read" if action == "view" else "Write"]
        return tool

    def refine(self, call: HookCall, payload: Json, variables: Variables) -> HookCall:
        if call.moment is Moment.STOP and call.agent:  # a SubagentStop follows
            return replace(call, moment=Moment.OTHER)
        return replace(
            call,
            has_compacted=call.event == "PreCompact",
            is_machine_made=call.prompt.startswith("<system_notification>"),
        )

    def answer_fields(self, answer: Answer, event: str) -> Json:
        fields = super().answer_fields(answer, event)
        if answer.context and event != "PreToolUse":  # where the CLI looks for it
            fields["additionalContext"] = answer.context
        if answer.keep_going:  # and where VS Code looks for this
            verdict = {"decision": "block", "reason": answer.keep_going}
            fields["hookSpecificOutput"] = {"hookEventName": event, **verdict}
        return fields

    def files(self) -> Sequence[File]:
        from knoot.agents import install

        hooks = install.hooks_for(self)
        return [
            install.JsonFile(HOOKS, install.FlatHooks(hooks)),
            install.JsonFile(".mcp.json", install.Server()),
        ]

    def may_be_set_up(self, worktree: Worktree) -> bool:
        """Its other file is Claude Code's too."""
        return b"knoot" in read_bytes(f"{worktree.root}/{HOOKS}")

    def switch_off(self, worktree: Worktree) -> base.Setting | None:
        from knoot.agents.install.switches import deciding

        folders, names = (".github/copilot", ".claude"), ("settings.local.json", "settings.json")
        files = [Path(worktree.root, folder, name) for folder in folders for name in names]
        return deciding(files, "disableAllHooks", off=True)


COPILOT = Copilot(
    name="copilot",
    title="Copilot",
    moments={
        "SessionStart": Moment.SESSION_START,
        "UserPromptSubmit": Moment.PROMPT,
        "PreToolUse": Moment.BEFORE_TOOL,
        "PostToolUse": Moment.AFTER_TOOL,
        "PostToolUseFailure": Moment.TOOL_FAILED,
        "SubagentStart": Moment.SUBAGENT_START,
        "SubagentStop": Moment.SUBAGENT_STOP,
        "PreCompact": Moment.OTHER,
        "Stop": Moment.STOP,
        "SessionEnd": Moment.SESSION_END,
    },
    tools=_CLI_TOOLS | _VS_CODE_TOOLS,
    own_tool=re.compile(r"(?:knoot-|mcp_knoot_)(\w+)"),
    runs_hooks_of=("claude",),
    repeats_hooks=True,
    # Not one that is declined. But it asks about all of a step's calls before it makes the first,
    # so the next hook does not show that an edit is over.
    reports_failed_writes=True,
    uses_shell_variable=True,
    context_events=base.CONTEXT_EVENTS | {"PostToolUseFailure"},
    shows_messages=False,  # VS Code does, but what the CLI drops would be said to nobody
    settings_paths=(".github/hooks", ".github/copilot"),
    caveat="Copilot CLI and VS Code run these hooks only in a folder that you trust.",
    session_variables=("COPILOT_AGENT_SESSION_ID",),
    terminal_variables=("COPILOT_AGENT",),  # VS Code's
)
