"""What every agent CLI is to knoot: what it sends, what it can be told, and what it needs.

An agent is a module of this package that makes a `Client`, which `registry` finds. Its fields and
methods default to the protocol of docs/reference/other-agents.md, so a module says only how it
differs.
The daemon imports every such module, so they import `install` only inside the methods that use it.
"""

import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from enum import Enum, IntEnum, auto
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Protocol

import msgspec
from msgspec import Struct

from knoot.core.text import clean
from knoot.git.files import read_bytes
from knoot.git.worktree import Worktree

Json = dict[str, Any]
Variables = Mapping[str, str]

MAX_ID_CHARS = 200
MAX_MENTIONS = 40
MAX_PATH_CHARS = 4_096  # no system takes a longer one
OWN_TOOL = re.compile(r"mcp_+knoot_+(\w+)")
_WORD = re.compile(r"[\w.@+/-]+")


# What an agent sends


@lru_cache(maxsize=16)
def known_shell(*programs: str) -> str:
    """The first of them that is Bash or zsh, and else the system's usual shell."""
    known = (re.search("bash|zsh", os.path.basename(program)) for program in programs)
    return next((x[0] for x in known if x), "zsh" if sys.platform == "darwin" else "bash")


def text_in(fields: Json, name: str) -> str:
    value = fields.get(name)
    return value if isinstance(value, str) else ""


def id_in(fields: Json, name: str) -> str:
    if not isinstance(value := fields.get(name), str):
        return ""
    return value[:MAX_ID_CHARS].encode(errors="replace").decode()


def objects_in(fields: Json, name: str) -> list[Json]:
    value = fields.get(name)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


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


# The events that most agents have, by their usual names, and those that take context.
MOMENTS = {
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
CONTEXT_EVENTS = frozenset(
    {"SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "SubagentStart"}
)
_AUDIBLE = (Moment.SESSION_START, Moment.PROMPT, Moment.BEFORE_TOOL, Moment.AFTER_TOOL, Moment.STOP)

Kind = Literal[
    "edit",  # changes part of a file
    "write",  # replaces a file, unseen
    "patch",  # takes a text in the format of `apply_patch`
    "shell",
    "read",
    "read_many",  # takes globs and folders
    "list",  # the names in a folder
    "search",  # the contents of all in a folder
    "fetch",
    "think",
    "harmless",  # any other that changes no file, or starts a subagent whose own calls are hooked
    "unknown",  # may do anything
]


class Tool(Struct, frozen=True):
    """What one of an agent's tools does, and which of its arguments say to what."""

    kind: Kind
    # The first of these arguments that is given has its command, its patch, or its paths. Paths
    # may be in a list, and `edits.path` is the `path` of each object in the list `edits`.
    subject: tuple[str, ...] = ()
    folder: str = ""  # the argument that says where a command runs
    dialect: str = ""  # its shell, if that is not the agent's usual one
    in_background: bool = False  # whatever its arguments say
    may_only_listen: bool = False  # with no command it waits for output, and changes nothing


def each(kind: Kind, names: str) -> dict[str, Tool]:
    """Tools whose arguments do not matter, with spaces between their names."""
    return dict.fromkeys(names.split(), Tool(kind))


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
    kind: Kind = "unknown"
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
    client: "Client"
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
    may_wait: bool = True  # of the waking hook: its client goes on while it waits
    is_interactive: bool = False  # so a hook that waits does not keep its client from ending
    is_machine_made: bool = False  # of a prompt: no person typed it
    digest: int = 0  # of the payload, if its client `repeats_hooks`

    @property
    def carries_context(self) -> bool:
        return self.event in self.client.context_events

    @property
    def is_audible(self) -> bool:
        return self.client.is_audible(self.event)

    def encode(self, answer: "Answer") -> bytes:
        return self.client.encode(answer, self.event)


# What it can be told


class Answer(Struct):
    refusal: str = ""  # stops a tool call
    context: str = ""  # for the model
    keep_going: str = ""  # for the model, in place of the end of its turn
    for_person: str = ""
    needs_approval: bool = False  # for a client that `can_ask`


class WakeCommand(Struct, frozen=True):
    arguments: list[str]
    environment: dict[str, str]


# What it needs


class Installed(IntEnum):
    """How much of our hooks a file has, from the worst to the best."""

    NONE = auto()
    SOME = auto()
    OLD = auto()  # one for each event, though not as it would be written today
    ALL = auto()


class File(Protocol):
    """One that `init` writes, or writes in. `install` has the usual kinds. All raise Problem."""

    name: str  # from the top of the repository
    is_private: bool  # one person's, and so kept out of git
    rank: int  # those with a lower one are written and named first

    def update(self, root: Path, *, is_wanted: bool) -> bool:
        """Add what is ours, or remove it. Returns whether the file had to change."""

    def hooks(self, root: Path) -> Installed: ...


class Setting(Struct, frozen=True):
    path: Path
    name: str
    value: Any


class Flaw(Struct, frozen=True):
    detail: str  # follows the agent's title
    fix: str


class BotAdapter(Struct, frozen=True):
    """How an agent runs as a bot, over the Agent Client Protocol (ACP).

    A bot with a command of its own may be any agent, so every adapter is asked for its variables
    and arguments, and about each call.
    """

    command: str
    package: str  # that has the command, for `npm install`
    reads_unasked: bool = False  # so only the hook can hold it to a bot's rules

    def variables(self, workspace: str, inherited: Variables) -> Variables:
        """To be added to those that it inherits."""
        return {}

    def arguments(self, argv: list[str]) -> list[str]:
        """To be added, if this command is the agent's."""
        return []

    def will_run_hooks(self, workspace: str) -> bool:
        """Whether its settings show that, before any hook has fired."""
        return False

    def is_proven_by_any_hook(self, root: Path) -> bool:
        """Whether one hook that fired shows that those for tools will."""
        return False

    def own_tool(self, title: str) -> str:
        """Which of knoot's MCP tools a call of that title is, if it has its own way to say so."""
        return ""

    def tool_behind(self, call: Json, workspace: str) -> tuple[str, Json] | None:
        """The name and the arguments of an ACP call that comes with neither."""
        return None


class Client(Struct, frozen=True, kw_only=True, eq=False):
    """An agent CLI. docs/reference/hooks.md has the behaviour behind what each says here."""

    name: str  # for `--agent`
    title: str

    # What it sends

    # By event name. A hook is installed for each.
    moments: Mapping[str, Moment] = msgspec.field(default_factory=MOMENTS.copy)
    tools: Mapping[str, Tool] = {}  # by name; any other is looked up among the generic agent's
    own_tool: re.Pattern[str] = OWN_TOOL  # its name for a tool of `knoot mcp`
    session_field: str = "session_id"  # before `normalise`, for a hook that has no daemon
    hook_variables: tuple[str, ...] = ()  # of its hooks' variables, those that the daemon needs
    runs_hooks_of: tuple[str, ...] = ()  # other agents, whose settings it reads too
    repeats_hooks: bool = False  # it runs a hook once for each file that has it
    reports_failed_writes: bool = False  # and those that are declined
    uses_shell_variable: bool = False  # SHELL says which shell runs its commands

    def recognises(self, payload: Json) -> bool:
        """Asked when a hook names no agent, or one that this one `runs_hooks_of`."""
        return False

    def normalise(self, payload: Json) -> Json:
        """The payload with the usual names for its fields."""
        return payload

    def interpret_tool(self, tool: Tool, arguments: Json, payload: Json) -> Tool:
        """What a call is, where `tools` cannot say so for every call of that name."""
        return tool

    def file_meant(self, path: str, tool: Tool, arguments: Json, cwd: str) -> str:
        """Empty if we cannot tell, which makes an edit a command that we cannot read."""
        return path

    def usual_shell(self, variables: Variables) -> str:
        return known_shell(variables.get("SHELL", "")) if self.uses_shell_variable else "bash"

    def refine(self, call: HookCall, payload: Json, variables: Variables) -> HookCall:
        """The call, with whatever only this agent's payloads say."""
        return call

    # What it can be told

    context_events: frozenset[str] = CONTEXT_EVENTS  # at which context reaches the model
    shows_messages: bool = True  # what is meant for the person reaches them
    can_ask: bool = False  # an answer can make it ask for approval of a tool call
    is_woken_by_hook: bool = False  # it runs `knoot hook --wake` in the background
    # For one that is not: from a session, a notice and its hook's variables.
    wake_command: Callable[[str, str, Variables], WakeCommand] | None = None

    def is_audible(self, event: str) -> bool:
        """Whether the answer to that event can be shown to the person."""
        return self.shows_messages and self.moments.get(event) in _AUDIBLE

    def encode(self, answer: Answer, event: str) -> bytes:
        texts = (answer.refusal, answer.context, answer.keep_going, answer.for_person)
        refusal, context, keep_going, for_person = [text and clean(text) for text in texts]
        cleaned = Answer(refusal, context, keep_going, for_person, answer.needs_approval)
        fields = self.answer_fields(cleaned, event)
        return msgspec.json.encode(fields) + b"\n" if fields else b""

    def answer_fields(self, answer: Answer, event: str) -> Json:
        """One agent lets a write through if a refusal has a field that it does not know, and in
        another `allow` would skip the person's own prompt. So only these shapes are printed.
        """
        specific: Json = {}
        if answer.refusal:
            specific = {"permissionDecision": "deny", "permissionDecisionReason": answer.refusal}
        elif answer.needs_approval:
            specific = {"permissionDecision": "ask"}
        if answer.context:
            specific["additionalContext"] = answer.context
        fields: Json = {}
        if specific:
            fields["hookSpecificOutput"] = {"hookEventName": event, **specific}
        if answer.keep_going:
            fields |= {"decision": "block", "reason": answer.keep_going}
        if answer.for_person:
            fields["systemMessage"] = answer.for_person
        return fields

    # What it needs installed

    is_default: bool = False  # `init` sets it up unless it is given `--agent`
    can_be_enrolled: bool = True
    settings_paths: tuple[str, ...] = ()  # in a repository; no broad rule lets a bot change them
    caveat: str = ""  # when it will not run our hooks

    def files(self) -> Sequence[File]:
        """The first has its hooks, and shows that a repository is set up for it."""
        return ()

    def may_be_set_up(self, worktree: Worktree) -> bool:
        """If not, its files are none of our business, even if we cannot read them."""
        contents = (read_bytes(f"{worktree.root}/{file.name}") for file in self.files())
        return self.is_default or any(b"knoot" in content for content in contents)

    def notes(self, worktree: Worktree, changed: list[str]) -> list[str]:
        """What `init` says of it, having changed those files."""
        return [self.caveat] if self.caveat else []

    def hooks_in(self, worktree: Worktree) -> Installed:
        """For `knoot status`, as are the next two."""
        return self.files()[0].hooks(Path(worktree.root))

    def switch_off(self, worktree: Worktree) -> Setting | None:
        """The setting that keeps it from running our hooks here."""
        return None

    def flaw(self, worktree: Worktree) -> Flaw | None:
        """What may keep knoot from working in it, though its hooks are there."""
        return None

    # How it runs our commands

    session_variables: tuple[str, ...] = ()  # each has its session's id
    terminal_variables: tuple[str, ...] = ()  # each shows that a terminal is its own, no person's
    sandbox_variables: tuple[str, ...] = ()  # each shows that the command is in its sandbox
    nesting_variables: tuple[str, ...] = ()  # any others that no new agent should inherit from it
    home_variables: tuple[str, ...] = ()  # they say where its settings are, so a service keeps them
    unasking_mcp_name: str = ""  # how its name for itself starts, if `init` lets it call our tools
    grants_by_prefix: bool = False  # its rules see only how a command starts
    bot: BotAdapter | None = None
