"""What every agent CLI is to knoot: what it sends, what it can be told, and what it needs."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import msgspec
from msgspec import Struct

from knoot.core.text import clean
from knoot.shim.alarm import AUDIBLE

Json = dict[str, Any]

# Codex allows no more at Interrupt and SessionEnd. The hook gives up by itself before then.
TIMEOUT_SECONDS = 3
MAX_MENTIONS = 40
MAX_PATH_CHARS = 4_096  # no system takes a longer one
_WORD = re.compile(r"[\w.@+/-]+")


class WakeCommand(Struct, frozen=True):
    arguments: list[str]
    environment: dict[str, str]


class Moment(Enum):
    SESSION_START = auto()
    PROMPT = auto()
    BEFORE_TOOL = auto()
    APPROVAL = auto()  # a person is being asked whether a tool call may go ahead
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
    can_ask: bool = False  # an answer can make it ask for approval of a tool call
    # For a client with no hook that can wait: from a session, a notice and its hook's variables.
    wake_command: Callable[[str, str, Mapping[str, str]], WakeCommand] | None = None


@dataclass(slots=True)
class Answer:
    refusal: str = ""  # stops a tool call
    context: str = ""  # for the model
    keep_going: str = ""  # for the model, in place of the end of its turn
    for_person: str = ""
    needs_approval: bool = False  # only Claude Code takes this

    def _encode(self, event: str) -> bytes:
        """Codex lets a write through if a refusal has one field it does not know, and `allow`
        would skip the person's own prompt in Claude Code. So only these shapes are ever printed.
        """
        specific: dict[str, str] = {}
        fields: dict[str, object] = {}
        if self.refusal and event == "BeforeTool":  # Gemini CLI ignores the others' shape
            fields |= {"decision": "deny", "reason": clean(self.refusal)}
        elif self.refusal:
            specific |= {
                "permissionDecision": "deny",
                "permissionDecisionReason": clean(self.refusal),
            }
        elif self.needs_approval:
            specific["permissionDecision"] = "ask"
        if self.context:
            specific["additionalContext"] = clean(self.context)
        if specific:
            fields["hookSpecificOutput"] = {"hookEventName": event, **specific}
        if self.keep_going:
            fields |= {"decision": "block", "reason": clean(self.keep_going)}
        if self.for_person:
            fields["systemMessage"] = clean(self.for_person)
        return msgspec.json.encode(fields) + b"\n" if fields else b""


class ToolCall(Struct, frozen=True):
    id: str
    writes: dict[str, bool]  # as the agent spelled them, and whether each is replaced whole
    reads: list[str]
    shell: str = ""
    dialect: str = ""  # the shell that runs it, if the call itself says
    folder: str = ""  # where the shell command runs, from the payload's `cwd`
    in_background: bool = False
    seconds: float = 0  # how long its client will wait for it, if that may be long
    name: str = ""
    url: str = ""
    mcp_tool: str = ""  # if it is one of knoot's own
    is_read_only: bool = False  # it is known to change no file
    arguments: tuple[str, ...] = ()  # of a tool that we do not know: those that may be paths
    query: Json = {}  # all the arguments, of a tool that only looks at files

    @property
    def is_command(self) -> bool:
        """A tool that we do not know is a command that we cannot read."""
        return bool(self.shell) or not (self.writes or self.is_read_only)

    @property
    def mentions(self) -> list[str]:
        """Its words that look like paths, which is all the hint that an unreadable one gives."""
        words = _WORD.findall(self.shell[:MAX_PATH_CHARS]) if self.shell else self.arguments
        return list(dict.fromkeys(x for x in words if "/" in x or "." in x))[:MAX_MENTIONS]


class HookCall(Struct, frozen=True):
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
    background_commands: int | None = None  # how many are still running, if the client says
    is_ephemeral: bool = False
    has_compacted: bool = False  # so the model may have lost what it was told
    usual_shell: str = "bash"  # which runs a command that names none
    can_keep_going: bool = True  # at a stop: the model would get the answer, and go on
    may_wait: bool = True  # of the waking hook: its client goes on while it waits
    is_interactive: bool = False  # so a hook that waits does not keep its client from ending

    @property
    def carries_context(self) -> bool:
        return self.event in self.client.context_events

    @property
    def is_audible(self) -> bool:
        """Whether its answer can be shown to the person."""
        return self.event in AUDIBLE

    def encode(self, answer: Answer) -> bytes:
        return answer._encode(self.event)
