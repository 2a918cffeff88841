"""One bot's agent process, spoken to over the Agent Client Protocol."""

import asyncio
import importlib
import logging
import os
import signal
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, BinaryIO, Protocol, cast

from knoot.agents.registry import BOT_ADAPTERS, PER_SESSION
from knoot.bots.config import Bot
from knoot.machine import tether
from knoot.machine.home import home

if TYPE_CHECKING:  # it takes over a second and 40 MB, which a host of idle bots is spared
    from acp import schema
    from acp.core import ClientSideConnection

Json = dict[str, Any]

MAX_LINE_BYTES = 2**26
MAX_LOG_BYTES = 2**20
EXIT_SECONDS = 2
# In these the agent asks before it changes anything, instead of deciding for itself.
_CAREFUL_MODES = ("read-only", "default")
_OF_OTHER_SESSIONS = {*PER_SESSION, "KNOOT_LISTEN"}


class Listener(Protocol):
    def updated(self, update: Json) -> None: ...
    async def permits(self, call: Json) -> bool: ...


def variables_for(bot: Bot) -> dict[str, str]:
    """By these its hooks, commands and MCP server all act as the bot."""
    own = {"KNOOT_BOT": bot.name, "KNOOT_USER": bot.name, "KNOOT_HOME": str(home())}
    return own | {"KNOOT_WAKE": "off", "KNOOT_INTENT": "off"}


class Agent:
    def __init__(self, bot: Bot, process: Process) -> None:
        self.bot, self.process = bot, process
        self.listener: Listener | None = None  # of the turn in progress
        self._connection: ClientSideConnection | None = None
        self._can_load = False
        self._open: set[str] = set()
        self._prompted = ""

    @classmethod
    async def start(cls, bot: Bot) -> "Agent":
        """Raises OSError."""
        inherited = {k: v for k, v in os.environ.items() if k not in _OF_OTHER_SESSIONS}
        argv = bot.argv
        if "/" in argv[0]:  # the owner's copy, and not one in a task's tree
            argv[0] = os.path.join(bot.origin or bot.workspace, argv[0])
        for adapter in BOT_ADAPTERS.values():
            inherited |= adapter.variables(bot.workspace, inherited)
            argv += adapter.arguments(bot.argv)
        with _open_log(bot) as log:
            process = await tether.start(
                argv,
                cwd=bot.workspace,
                env=inherited | variables_for(bot),
                stdin=PIPE,
                stdout=PIPE,
                stderr=log,
                limit=MAX_LINE_BYTES,
            )
        return cls(bot, process)

    @property
    def has_sessions(self) -> bool:
        return bool(self._open)

    def serves(self, bot: Bot) -> bool:
        same = all(getattr(self.bot, x) == getattr(bot, x) for x in ("argv", "workspace", "tools"))
        return same and self.process.returncode is None

    async def open(self, earlier: str = "") -> str:
        """That session again if it can be reopened, and else a new one."""
        connection = await self._connect()
        from acp import RequestError

        if earlier in self._open:
            return earlier
        session, modes = "", None
        if earlier and self._can_load:
            with suppress(RequestError):
                loaded = await connection.load_session(self.bot.workspace, earlier, self._servers())
                session, modes = earlier, loaded.modes
        if not session:
            made = await connection.new_session(self.bot.workspace, mcp_servers=self._servers())
            session, modes = made.session_id, made.modes
        offered = [mode.id for mode in modes.available_modes] if modes else []
        for mode in [mode for mode in _CAREFUL_MODES if mode in offered][:1]:
            await connection.set_session_mode(session, mode)
        self._open.add(session)
        return session

    async def prompt(self, session: str, text: str, listener: Listener) -> str:
        """Why it stopped."""
        from acp import schema

        connection, self._prompted, self.listener = await self._connect(), session, listener
        try:
            blocks: list[Any] = [schema.TextContentBlock(type="text", text=text)]
            return (await connection.prompt(session, blocks)).stop_reason
        finally:
            self.listener = None

    async def stop(self) -> None:
        """With all that it has started."""
        with suppress(Exception):
            async with asyncio.timeout(EXIT_SECONDS):
                if self._connection:
                    await self._connection.cancel(self._prompted)
                    await self._connection.close()
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, number)
            with suppress(TimeoutError):
                await asyncio.wait_for(self.process.wait(), EXIT_SECONDS)

    async def _connect(self) -> "ClientSideConnection":
        if self._connection is None:
            acp = await load_protocol()
            # It logs a traceback for each notification of a kind that it does not know.
            logging.basicConfig(handlers=[logging.NullHandler()])
            connection = acp.connect_to_agent(self, self.process.stdin, self.process.stdout)
            self._connection = cast("ClientSideConnection", connection)
            abilities = (await self._connection.initialize(acp.PROTOCOL_VERSION)).agent_capabilities
            self._can_load = bool(abilities and abilities.load_session)
        return self._connection

    def _servers(self) -> list[Any]:
        from acp import schema

        keys = {x: os.environ[x] for x in ("KNOOT_TOKEN", "KNOOT_RELAY_URL") if x in os.environ}
        variables = (variables_for(self.bot) | keys).items()
        server = schema.McpServerStdio(
            name="knoot",
            command=sys.executable,
            args=["-P", "-m", "knoot", "mcp"],
            env=[schema.EnvVariable(name=name, value=value) for name, value in variables],
        )
        return [server] if self.bot.tools else []

    # What the agent calls

    async def session_update(self, session_id: str, update: Any, **_: object) -> None:
        if self.listener and session_id == self._prompted:
            self.listener.updated(_plain(update))

    async def request_permission(
        self, session_id: str, tool_call: Any, options: "list[schema.PermissionOption]", **_: object
    ) -> "schema.RequestPermissionResponse":
        """Never `allow_always`, which the agent would go on applying in a guest's turn."""
        from acp import schema

        is_allowed = self.listener is not None and await self.listener.permits(_plain(tool_call))
        for option in options:
            if option.kind == ("allow_once" if is_allowed else "reject_once"):
                chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))


async def load_protocol() -> ModuleType:
    return await asyncio.to_thread(importlib.import_module, "acp")


def log_path(bot: Bot) -> Path:
    return home() / "bots" / f"{bot.name}.log"


def will_run_hooks(bot: Bot) -> bool:
    """By the settings of the host's environment, which the daemon's may not be."""
    return bool(bot.agent) and BOT_ADAPTERS[bot.agent].will_run_hooks(bot.workspace)


def _open_log(bot: Bot) -> BinaryIO:
    path = log_path(bot)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    is_long = path.exists() and path.stat().st_size > MAX_LOG_BYTES
    return path.open("wb") if is_long else path.open("ab")


def _plain(model: Any) -> Json:
    return dict(model.model_dump(mode="json", by_alias=True, exclude_none=True))
