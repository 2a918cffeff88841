"""The agent CLIs, and how they differ. docs/hooks.md has the behaviour behind each entry."""

from collections.abc import Mapping
from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace

# Codex allows no more at Interrupt and SessionEnd. The hook gives up by itself before then.
TIMEOUT_SECONDS = 3


class Moment(Enum):
    SESSION_START = auto()
    PROMPT = auto()
    BEFORE_TOOL = auto()
    AFTER_TOOL = auto()
    TOOL_FAILED = auto()  # or was declined
    SUBAGENT_START = auto()
    SUBAGENT_STOP = auto()
    STOP = auto()
    INTERRUPTED = auto()
    TURN_FAILED = auto()
    SESSION_END = auto()
    OTHER = auto()


class Client(Struct, frozen=True):
    name: str
    title: str
    hooks_file: str
    moments: Mapping[str, Moment]  # by event name; a hook is installed for each
    context_events: frozenset[str]  # those whose `additionalContext` reaches the model
    reports_failed_writes: bool
    timeout: int = TIMEOUT_SECONDS  # in the unit of its settings file


_SHARED_MOMENTS = {
    "SessionStart": Moment.SESSION_START,
    "UserPromptSubmit": Moment.PROMPT,
    "PreToolUse": Moment.BEFORE_TOOL,
    "PermissionRequest": Moment.OTHER,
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
)
CODEX = Client(
    name="codex",
    title="Codex",
    hooks_file=".codex/hooks.json",
    moments=_SHARED_MOMENTS,
    context_events=_SHARED_CONTEXT,
    reports_failed_writes=False,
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
OTHER = replace(CLAUDE, name="other", title="Another agent", reports_failed_writes=False)

CLIENTS = {client.name: client for client in (CLAUDE, CODEX, GEMINI)}  # those that `init` knows
DEFAULT_CLIENTS = (CLAUDE, CODEX)
