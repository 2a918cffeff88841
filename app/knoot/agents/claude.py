"""Claude Code."""

import shutil
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from knoot.agents import base, grants
from knoot.agents.base import File, Flaw, HookCall, Installed, Json, Moment, Tool, Variables, each
from knoot.git.worktree import Worktree

SETTINGS = ".claude/settings.json"
# Started in a subdirectory it skips the other file, but not this. It runs a command that is in
# both only once.
LOCAL_SETTINGS = ".claude/settings.local.json"
MANAGED = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)

_FILE, _COMMAND = ("notebook_path", "file_path"), ("command",)
# Not here: Skill, which runs the commands in a skill's text, and CronCreate, which writes a file.
_HARMLESS = """
    Agent AskUserQuestion BashOutput CronList EnterPlanMode ExitPlanMode KillShell LSP ListAgents
    ListMcpResourcesTool PushNotification ReadMcpResourceDirTool ReadMcpResourceTool
    ReadNotifications ReportFindings ScheduleWakeup SendMessage SendUserMessage StructuredOutput
    Task TaskCreate TaskGet TaskList TaskOutput TaskStop TaskUpdate WaitForMcpServers Workflow
"""
_TOOLS = {
    **dict.fromkeys(("Edit", "MultiEdit", "NotebookEdit"), Tool("edit", _FILE)),
    "Write": Tool("write", _FILE),
    "Bash": Tool("shell", _COMMAND),
    "PowerShell": Tool("shell", _COMMAND, dialect="pwsh"),
    "Monitor": Tool("shell", _COMMAND, in_background=True, may_only_listen=True),  # to a socket
    "Read": Tool("read", _FILE),
    "NotebookRead": Tool("read"),
    "Grep": Tool("search"),
    **each("list", "Glob LS"),
    **each("fetch", "WebFetch WebSearch"),
    **each("think", "TodoWrite ToolSearch"),
    **each("harmless", _HARMLESS),
}

# Leave to run our commands, in its sandbox too. It matches each part of a chain by itself, and
# asks about a redirect or a substitution.
_GRANTS = {
    "permissions.allow": [
        *(f"Bash(knoot {command} *)" for command in grants.COORDINATING),
        *(f"Bash(knoot task {verb} *)" for verb in grants.TASK_VERBS),
        "Bash(knoot rescue)",
        "mcp__knoot",
    ],
    "permissions.ask": ["Bash(knoot release *--force*)"],
    "sandbox.excludedCommands": [
        f"knoot {command} *" for command in (*grants.COORDINATING, *grants.ASKED_FIRST, "task")
    ],
    "enabledMcpjsonServers": ["knoot"],
}


class Claude(base.Client, frozen=True):
    def usual_shell(self, variables: Variables) -> str:
        """It runs no other shell, such as fish. It then tries zsh first."""
        named = [variables.get(name, "") for name in ("CLAUDE_CODE_SHELL", "SHELL")]
        return base.known_shell(*named, _installed_zsh() if any(named) else "")

    def refine(self, call: HookCall, payload: Json, variables: Variables) -> HookCall:
        if variables.get("CLAUDE_CODE_ENTRYPOINT") == "cli":
            call = replace(call, is_interactive=True)
        if "background_tasks" not in payload:
            return call
        tasks = base.objects_in(payload, "background_tasks")
        tasks = [task for task in tasks if task.get("status") in ("running", "pending")]
        return replace(
            call,
            running_subagents={base.id_in(x, "id") for x in tasks if x.get("type") == "subagent"},
            background_commands=sum(x.get("type") in ("shell", "monitor") for x in tasks),
        )

    def files(self) -> Sequence[File]:
        from knoot.agents import install

        hooks = install.hooks_for(self)
        waker = {"type": "command", "command": install.WAKER, "timeout": 86_400}
        hooks["Stop"].append(waker | {"asyncRewake": True})
        parts = install.Hooks(hooks), install.Lists(_GRANTS)
        return [
            install.JsonFile(SETTINGS, *parts),
            install.JsonFile(LOCAL_SETTINGS, *parts, is_private=True),
            install.JsonFile(".mcp.json", install.Server()),
        ]

    def notes(self, worktree: Worktree, changed: list[str]) -> list[str]:
        notes = []
        if LOCAL_SETTINGS in changed:
            notes.append(
                f"Claude Code started in a subdirectory reads only {LOCAL_SETTINGS}, which stays "
                "out of git. Teammates get theirs by running `knoot init` in their clone."
            )
        if SETTINGS in changed or LOCAL_SETTINGS in changed:
            notes.append(
                "Claude Code may now use knoot's MCP tools, and the commands that only coordinate, "
                "such as `knoot wait`, without asking and from its sandbox."
            )
        return notes

    def hooks_in(self, worktree: Worktree) -> Installed:
        return max(super().hooks_in(worktree), self._local_hooks(worktree))

    def switch_off(self, worktree: Worktree) -> base.Setting | None:
        from knoot.agents.install.switches import deciding, place, settings

        own = place("CLAUDE_CONFIG_DIR", "~/.claude")
        managed = [
            own / "remote-settings.json",  # its copy of what the organisation's server has set
            *sorted(MANAGED.glob("managed-settings.d/[!.]*.json"), reverse=True),
            MANAGED / "managed-settings.json",
        ]
        local = [Path(root, LOCAL_SETTINGS) for root in (worktree.root, worktree.main_root)]
        for last in (Path(worktree.root, SETTINGS), own / "settings.json"):  # neither overrules
            if off := deciding([*managed, *local, last], "disableAllHooks", off=True):
                return off
        if off := deciding(managed, "allowManagedHooksOnly", off=True):
            return off
        lock = next(settings(managed, "strictPluginOnlyCustomization"), None)
        locked = lock and lock.value
        return lock if locked is True or (isinstance(locked, list) and "hooks" in locked) else None

    def flaw(self, worktree: Worktree) -> Flaw | None:
        if self._local_hooks(worktree) is Installed.ALL:
            return None
        return Flaw("has none when started in a subdirectory", "Run `knoot init`.")

    def _local_hooks(self, worktree: Worktree) -> Installed:
        return max(self.files()[1].hooks(Path(x)) for x in (worktree.root, worktree.main_root))


class Adapter(base.BotAdapter, frozen=True):
    def variables(self, workspace: str, inherited: Variables) -> Variables:
        return {
            "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "false",  # nobody would see them
            "CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1",  # or `@.env` reads it, with no hook
        }

    def is_proven_by_any_hook(self, root: Path) -> bool:
        """It loads its hooks together."""
        return Installed.ALL in [file.hooks(root) for file in CLAUDE.files()[:2]]


@cache
def _installed_zsh() -> str:
    return shutil.which("zsh") or ""


CLAUDE = Claude(
    name="claude",
    title="Claude Code",
    moments={
        **base.MOMENTS,
        "PostToolUseFailure": Moment.TOOL_FAILED,
        "PermissionDenied": Moment.TOOL_FAILED,
        # A declined call fires only this. Those that succeeded are accounted for by then.
        "PostToolBatch": Moment.TOOL_FAILED,
        "StopFailure": Moment.TURN_FAILED,
    },
    tools=_TOOLS,
    hook_variables=("CLAUDE_CODE_SHELL", "CLAUDE_CODE_ENTRYPOINT"),
    reports_failed_writes=True,
    context_events=base.CONTEXT_EVENTS | {"PostToolUseFailure", "PostToolBatch"},
    can_ask=True,
    is_woken_by_hook=True,
    is_default=True,
    settings_paths=(".claude", ".mcp.json"),
    session_variables=("CLAUDE_CODE_SESSION_ID",),
    nesting_variables=("CLAUDECODE",),
    home_variables=("CLAUDE_CONFIG_DIR",),
    unasking_mcp_name="claude-code",
    bot=Adapter("claude-agent-acp", "@agentclientprotocol/claude-agent-acp", reads_unasked=True),
)
