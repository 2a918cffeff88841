"""The agent CLIs, and how they differ. docs/hooks.md has the behaviour behind each entry."""

import os
from collections.abc import Mapping

from msgspec.structs import replace

from knoot.agents.base import TIMEOUT_SECONDS, Client, Moment, WakeCommand

_SHARED_MOMENTS = {
    "SessionStart": Moment.SESSION_START,
    "UserPromptSubmit": Moment.PROMPT,
    "PreToolUse": Moment.BEFORE_TOOL,
    "PermissionRequest": Moment.APPROVAL,
    "PostToolUse": Moment.AFTER_TOOL,
    "SubagentStart": Moment.SUBAGENT_START,
    "SubagentStop": Moment.SUBAGENT_STOP,
    "PostCompact": Moment.OTHER,
    "Stop": Moment.STOP,
    "Interrupt": Moment.INTERRUPTED,
    "SessionEnd": Moment.SESSION_END,
}
_SHARED_CONTEXT = frozenset(
    {"SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "SubagentStart"}
)

CLAUDE = Client(
    name="claude",
    title="Claude Code",
    hooks_file=".claude/settings.json",
    moments=_SHARED_MOMENTS
    | {
        "PostToolUseFailure": Moment.TOOL_FAILED,
        "PermissionDenied": Moment.TOOL_FAILED,
        # A declined call fires only this. Those that succeeded are accounted for by then.
        "PostToolBatch": Moment.TOOL_FAILED,
        "StopFailure": Moment.TURN_FAILED,
    },
    context_events=_SHARED_CONTEXT | {"PostToolUseFailure", "PostToolBatch"},
    reports_failed_writes=True,
    can_ask=True,
)


def _queue(session: str, notice: str, variables: Mapping[str, str]) -> WakeCommand:
    own = {name: variables[name] for name in ("PATH", "CODEX_HOME") if name in variables}
    inherited = {name: value for name, value in os.environ.items() if name != "CODEX_HOME"}
    return WakeCommand(
        ["codex", "queue", f"--thread={session}", f"--message={notice}"], inherited | own
    )


CODEX = Client(
    name="codex",
    title="Codex",
    hooks_file=".codex/hooks.json",
    moments=_SHARED_MOMENTS,
    context_events=_SHARED_CONTEXT,
    reports_failed_writes=False,
    wake_command=_queue,
)
GEMINI = Client(
    name="gemini",
    title="Gemini CLI",
    hooks_file=".gemini/settings.json",
    moments={
        "SessionStart": Moment.SESSION_START,
        "BeforeAgent": Moment.PROMPT,
        "BeforeTool": Moment.BEFORE_TOOL,
        "AfterTool": Moment.AFTER_TOOL,
        "PreCompress": Moment.OTHER,
        "AfterAgent": Moment.STOP,
        "SessionEnd": Moment.SESSION_END,
    },
    context_events=frozenset({"SessionStart", "BeforeAgent", "AfterTool"}),
    reports_failed_writes=False,  # it reports one that fails, but not one that is declined
    timeout=TIMEOUT_SECONDS * 1000,
)
# Any other agent, wired up by hand. It borrows Claude Code's payloads, and may leave some out.
OTHER = replace(
    CLAUDE, name="other", title="Another agent", reports_failed_writes=False, can_ask=False
)

CLIENTS = {client.name: client for client in (CLAUDE, CODEX, GEMINI)}  # those that `init` knows
DEFAULT_CLIENTS = (CLAUDE, CODEX)
