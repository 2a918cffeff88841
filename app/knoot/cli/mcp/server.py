"""The MCP server on stdio. It holds no state: each call goes to the daemon."""

import asyncio
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

import anyio
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.stdio import stdio_server
from pydantic import ValidationError

from knoot import __version__
from knoot.agents import environment, registry
from knoot.api.base import Origin
from knoot.api.chat import CancelAsk
from knoot.api.client import Client
from knoot.api.sessions import EndOwnSession, Who
from knoot.bots import config
from knoot.cli import teamwork
from knoot.cli.mcp.tools import QUOTED, TOOLS, Memory, SendMessage
from knoot.cli.views import chat
from knoot.core.text import clean, one_line, quote, word
from knoot.machine.home import Problem
from knoot.shim.service import Service
from knoot.wording.teamwork import replies

T = TypeVar("T")
Context = ServerRequestContext[Any]

MAX_TEAMMATES = 20
ROSTER_SECONDS = 5
# Some clients give up on a call that reports nothing for long.
PROGRESS_SECONDS = 15


class _Teammate(NamedTuple):
    handle: str
    role: str  # as it has introduced itself
    doing: str


def serve() -> None:
    with suppress(KeyboardInterrupt):
        anyio.run(_Server().run)


class _Server:
    def __init__(self) -> None:
        # For a client whose hooks have not told the daemon of a session.
        self._own_session = f"mcp-{os.urandom(6).hex()}"
        self._has_acted = False
        self._watching: asyncio.Task[None] | None = None

    async def run(self) -> None:
        server = Server(
            "knoot", version=__version__, on_list_tools=self._list, on_call_tool=self._call
        )
        options = server.create_initialization_options(NotificationOptions(tools_changed=True))
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, options)
        if self._has_acted and "KNOOT_BOT" not in os.environ:
            with suppress(Problem, OSError):
                self._client("who", {}).call(EndOwnSession())

    async def _list(self, context: Context, _: object) -> types.ListToolsResult:
        teammates = await _in_thread(_teammates)
        if self._watching:
            self._watching.cancel()
        self._watching = asyncio.create_task(self._watch(context, teammates))
        tools = []
        for name, tool in _offered().items():
            schema = _plain(tool.model_json_schema())
            description = one_line(schema.pop("description"))
            if tool is SendMessage:
                roster = [f"- {x.handle}: {x.role or x.doing}" for x in teammates]
                description += "\n".join(
                    ["\nTeammates (`who` is always current):", *(roster or ["none yet"]), QUOTED]
                )
            tools.append(types.Tool(name=name, description=description, input_schema=schema))
        return types.ListToolsResult(tools=tools)

    async def _watch(self, context: Context, listed: list[_Teammate]) -> None:
        """A new list of tools costs the model its cache, so a change of task is not worth one."""

        def gist(teammates: list[_Teammate]) -> dict[str, str]:
            return {teammate.handle: teammate.role for teammate in teammates}

        while True:
            await asyncio.sleep(ROSTER_SECONDS)
            if Service("daemon").running() and gist(await _in_thread(_teammates)) != gist(listed):
                with suppress(Exception):  # the client has gone, or takes no notifications
                    await context.session.send_tool_list_changed()
                return

    async def _call(
        self, context: Context, call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            if call.name not in (offered := _offered()):
                raise Problem(f"There is no tool {word(call.name)}. Use {', '.join(offered)}.")
            tool = TOOLS[call.name].model_validate(call.arguments or {})
            if isinstance(tool, Memory) and tool.action == "forget" and _asks_nobody(context):
                raise Problem(
                    "Nothing was erased, because that needs a person's permission. Run `knoot "
                    f"forget {word(tool.name)}`, which asks for it."
                )
            client, self._has_acted = self._client(call.name, dict(context.meta or {})), True
            if isinstance(tool, SendMessage):
                return _result(await _send(context, tool, client))
            return _result(await _in_thread(lambda: tool.run(client)))
        except ValidationError as error:
            wrong = [f"{'.'.join(map(str, x['loc']))}: {x['msg']}" for x in error.errors()[:5]]
            return _result(f"Nothing was done. Correct the arguments: {'; '.join(wrong)}.", True)
        except (Problem, OSError) as error:
            return _result(str(error), True)

    def _client(self, tool: str, meta: dict[str, Any]) -> Client:
        """Some agents name their session in each call, and others in our environment."""
        named = [meta.get("sessionId"), *environment.session_ids(os.environ)]
        sessions = [name for name in named if name and isinstance(name, str)][:1]
        return Client(Origin(tuple(sessions), own_session=self._own_session), ["mcp", tool])


async def _send(context: Context, tool: SendMessage, client: Client) -> str:
    sending = _in_thread(lambda: tool.send(client))
    try:
        sent = await asyncio.shield(sending)
        if not sent.ask:
            return chat.posted(sent)
        collecting, waited = _in_thread(partial(_collect, client, sent.ask)), 0
        while not collecting.done():
            notes = " ".join(chat.notes(sent)) or None
            await context.session.report_progress(waited, tool.timeout, notes)
            await asyncio.wait([collecting], timeout=PROGRESS_SECONDS)
            waited += PROGRESS_SECONDS
        return "\n".join([collecting.result(), *chat.namesakes(sent)])
    except asyncio.CancelledError:
        # What is on its way cannot be called back, so wait to learn which ask it opens.
        with anyio.CancelScope(shield=True), suppress(Problem, OSError):
            if ask := (await sending).ask:
                await _in_thread(lambda: client.call(CancelAsk(ask)))
        raise


def _collect(client: Client, ask_id: str) -> str:
    with teamwork.collecting(client, ask_id) as found:
        return f"{replies(found)}\n{QUOTED}"


def _asks_nobody(context: Context) -> bool:
    given = context.session.client_params
    client = given.client_info.name if given else ""
    return "KNOOT_BOT" in os.environ or registry.calls_tools_unasked(client)


def _offered() -> dict[str, Any]:
    """A bot gets those that its settings list."""
    bot = config.load().get(name) if (name := os.environ.get("KNOOT_BOT")) else None
    return {x: tool for x, tool in TOOLS.items() if not name or (bot and x in bot.tools)}


def _teammates() -> list[_Teammate]:
    try:
        overview = Client().call(Who())
    except (Problem, OSError):
        return []
    names = [os.environ.get(name) for name in ("KNOOT_SESSION", "KNOOT_BOT")]
    ids = [*names, *environment.session_ids(os.environ)]
    others = [x for x in overview.sessions if x.id not in ids and x.handle not in names]
    is_bot = "KNOOT_BOT" in os.environ  # an intent may be the title of anyone's task
    teammates = [
        _teammate(x.handle, x.description, x.skills, x.intent * (not is_bot)) for x in others
    ]
    teammates += [_teammate(x.handle, x.description) for x in overview.people]
    return [*{x.handle: x for x in teammates[:MAX_TEAMMATES]}.values()]


def _teammate(
    handle: str, description: str, skills: tuple[str, ...] = (), intent: str = ""
) -> _Teammate:
    role = quote(description, 160) if description or skills else ""
    role += f" (skills: {', '.join(map(word, skills))})" * bool(skills)
    return _Teammate(word(handle), role, f"working on {quote(intent or 'nothing yet', 100)}")


def _plain(schema: Any, definitions: dict[str, Any] | None = None) -> Any:
    """Without references, which not every model's API takes, or titles, which say nothing."""
    if isinstance(schema, list):
        return [_plain(part, definitions) for part in schema]
    if not isinstance(schema, dict):
        return schema
    definitions = schema.get("$defs", definitions)
    if definitions and "$ref" in schema:
        return _plain(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    kept = (x for x in schema if x != "$defs" and not (x == "title" and isinstance(schema[x], str)))
    return {name: _plain(schema[name], definitions) for name in kept}


def _result(text: str, is_error: bool = False) -> types.CallToolResult:
    content = types.TextContent(type="text", text=clean(text))
    return types.CallToolResult(content=[content], is_error=is_error)


def _in_thread(job: Callable[[], T]) -> asyncio.Future[T]:
    """In one that does not keep the process alive, as a pool's would."""
    outcome: Future[T] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(job())
            except Exception as error:
                outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(outcome)
