"""This machine's bots. Only its owner changes them, with commands on this machine."""

import os
import re
import shlex
import shutil
from typing import Literal

import msgspec

from knoot.agents.registry import BOT_ADAPTERS
from knoot.machine.home import Problem, home, write_private

FILE_NAME = "bots.json"
NAME_PATTERN = r"[a-z][a-z0-9_-]{0,31}"
TOOLS = ("who", "send_message", "reply", "release", "tasks", "memory")
KINDS = ("read", "search", "think", "edit", "delete", "move", "execute", "fetch", "other")
OWN = "knoot"  # the kind of our MCP tools, which a bot's `tools` govern


class Bot(msgspec.Struct, kw_only=True):
    name: str
    workspace: str
    agent: str = ""  # a preset; empty if it has a command of its own
    command: str = ""
    description: str = ""
    instructions: str = ""  # a file, read at each turn
    skills: list[str] = []
    tools: list[str] = msgspec.field(default_factory=lambda: [x for x in TOOLS if x != "reply"])
    answers: Literal["any", "mentions"] = "any"
    guests: dict[str, list[str]] = {}  # by address: the rules that they are granted
    deny: list[str] = []
    ask: list[str] = []
    allow: list[str] = msgspec.field(default_factory=lambda: ["read", "search", "think"])
    quiet_seconds: float = 300
    stall_seconds: float = 0  # by default, the repository's `lease_seconds`
    approval_seconds: float = 300
    in_place: bool = False  # its tasks get no tree of their own
    setup: str = ""  # shell commands, as its owner typed them
    check: str = ""
    submit: str = ""
    check_seconds: float = 1_800  # for each of those
    pushes: bool = False

    @property
    def session(self) -> str:
        return session_of(self.name)

    @property
    def argv(self) -> list[str]:
        return shlex.split(BOT_ADAPTERS[self.agent].command if self.agent else self.command)

    @property
    def needs_hook(self) -> bool:
        """Whether only the hook holds its agent to the rules."""
        return bool(self.agent) and BOT_ADAPTERS[self.agent].reads_unasked

    @property
    def origin(self) -> str:
        """During a task in a tree of its own, the workspace that its owner set. Else empty."""
        return ""

    def at(self, workspace: str) -> "Bot":
        """As it is during a turn there. With none, that is its own."""
        if not workspace:
            return self
        away = _Away(**msgspec.structs.asdict(self), home=self.workspace)
        return msgspec.structs.replace(away, workspace=workspace)

    def obstacle(self) -> str:
        """Why it cannot run here. Empty if it can."""
        if not os.path.isdir(self.workspace):
            return f"its workspace {self.workspace} is not there. Set another with --workspace."
        program = self.argv[0]
        if not shutil.which(os.path.join(self.workspace, program) if "/" in program else program):
            package = self.agent and BOT_ADAPTERS[self.agent].package
            fix = f"Run `npm install -g {package}`." if package else "Install it."
            return f"its agent program, {program}, is not found. {fix}"
        return ""


class _Away(Bot, kw_only=True):
    home: str

    @property
    def origin(self) -> str:
        return self.home


class _File(msgspec.Struct):
    version: int
    bots: list[Bot]


def session_of(name: str) -> str:
    return f"bot-{name}"


def load() -> dict[str, Bot]:
    path = home() / FILE_NAME
    try:
        return {bot.name: bot for bot in msgspec.json.decode(path.read_bytes(), type=_File).bots}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, msgspec.DecodeError, UnicodeError) as error:
        raise Problem(f"{path} cannot be read: {error}. Correct it, or move it away.") from None


def get(bots: dict[str, Bot], name: str) -> Bot:
    if bot := bots.get(name.strip().lower()):
        return bot
    raise Problem(f"There is no bot {name!r} on this machine. `knoot bot ls` lists them.")


def save(bots: dict[str, Bot]) -> None:
    if "KNOOT_BOT" in os.environ:
        raise Problem("A bot cannot change a bot's settings. Its owner does that, in a terminal.")
    for name in bots:
        if not re.fullmatch(NAME_PATTERN, name) or name == "all":
            raise Problem(f"{name!r} cannot be a name. Use up to 32 letters, digits and dashes.")
    content = msgspec.json.format(msgspec.json.encode(_File(1, list(bots.values()))))
    write_private(FILE_NAME, content, sync=True)
