"""The MCP server on stdio. It holds no state: each call goes to the daemon."""

import asyncio
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

import anyio
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.stdio import stdio_server
from pydantic import ValidationError

from knoot import __version__
from knoot.agents import environment
from knoot.bots import config
from knoot.cli import daemon_client, teamwork
from knoot.cli.mcp.tools import QUOTED, TOOLS, Memory, SendMessage
from knoot.cli.teamwork import Json, Voice
from knoot.core.text import clean, one_line, quote, word
from knoot.machine.home import Problem
from knoot.shim.service import Service

T = TypeVar("T")
Context = ServerRequestContext[Any]

MAX_TEAMMATES = 20
ROSTER_SECONDS = 5
# Some clients give up on a call that reports nothing for long.
PROGRESS_SECONDS = 15
# By the names that they give themselves. `knoot init` lets these call our tools without asking.
_NEVER_ASKING = ("claude-code", "codex")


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
                self._voice("who", {}).ask("goodbye")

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
                roster = [f"- {handle}: {about}" for handle, about in teammates.items()]
                description += "\n".join(
                    ["\nTeammates (`who` is always current):", *(roster or ["none yet"]), QUOTED]
                )
            tools.append(types.Tool(name=name, description=description, input_schema=schema))
        return types.ListToolsResult(tools=tools)

    async def _watch(self, context: Context, listed: dict[str, str]) -> None:
        """A new list of tools costs the model its cache, so a change of task is not worth one."""

        def gist(teammates: dict[str, str]) -> dict[str, str]:
            return {k: "" if v.startswith("working on") else v for k, v in teammates.items()}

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
                    "Nothing was erased, since that needs a person's leave. "
                    f"Run `knoot forget {word(tool.name)}`, which asks for it."
                )
            voice, self._has_acted = self._voice(call.name, dict(context.meta or {})), True
            if isinstance(tool, SendMessage):
                return _result(await _send(context, tool, voice))
            return _result(await _in_thread(lambda: tool.run(voice)))
        except ValidationError as error:
            wrong = [f"{'.'.join(map(str, x['loc']))}: {x['msg']}" for x in error.errors()[:5]]
            return _result(f"Nothing was done. Correct the arguments: {'; '.join(wrong)}.", True)
        except (Problem, OSError) as error:
            return _result(str(error), True)

    def _voice(self, tool: str, meta: dict[str, Any]) -> Voice:
        """Codex names its session in each call, and Claude Code in our environment."""
        named = [meta.get("sessionId"), *environment.session_ids(os.environ)]
        sessions = [name for name in named if name and isinstance(name, str)][:1]
        origin = {"client_sessions": sessions, "has_terminal": False}
        return Voice(["mcp", tool], origin | {"own_session": self._own_session})


async def _send(context: Context, tool: SendMessage, voice: Voice) -> str:
    sending = _in_thread(lambda: tool.send(voice))
    try:
        sent = await asyncio.shield(sending)
        if not sent.get("ask"):
            return teamwork.posted(sent)
        return await _await_replies(context, tool, voice, sent)
    except asyncio.CancelledError:
        # What is on its way cannot be called back, so wait to learn which ask it opens.
        with anyio.CancelScope(shield=True), suppress(Problem, OSError):
            if ask := (await sending).get("ask"):
                await _in_thread(lambda: voice.act("cancel_ask", ask=ask))
        raise


async def _await_replies(context: Context, tool: SendMessage, voice: Voice, sent: Json) -> str:
    def collect() -> str:
        with voice.collecting(sent["ask"]) as found:
            return f"{found['summary']}\n{QUOTED}"

    collecting, waited = _in_thread(collect), 0
    while not collecting.done():
        await context.session.report_progress(waited, tool.timeout, " ".join(sent["notes"]) or None)
        await asyncio.wait([collecting], timeout=PROGRESS_SECONDS)
        waited += PROGRESS_SECONDS
    return collecting.result()


def _asks_nobody(context: Context) -> bool:
    given = context.session.client_params
    client = given.client_info.name if given else ""
    return "KNOOT_BOT" in os.environ or client.startswith(_NEVER_ASKING)


def _offered() -> dict[str, Any]:
    """A bot gets those that its settings list."""
    bot = config.load().get(name) if (name := os.environ.get("KNOOT_BOT")) else None
    return {x: tool for x, tool in TOOLS.items() if not name or (bot and x in bot.tools)}


def _teammates() -> dict[str, str]:
    try:
        overview = daemon_client.ask("who")
    except (Problem, OSError):
        return {}
    own = [
        os.environ.get(name)
        for name in ("KNOOT_SESSION", "KNOOT_BOT", *environment.SESSION_VARIABLES)
    ]
    others = [x for x in overview["sessions"] if x["id"] not in own and x["handle"] not in own[:2]]
    return {word(x["handle"]): _purpose(x) for x in [*others, *overview["people"]][:MAX_TEAMMATES]}


def _purpose(teammate: Json) -> str:
    skills = (
        f" (skills: {', '.join(map(word, teammate['skills']))})" if teammate.get("skills") else ""
    )
    if teammate["description"] or skills:
        return quote(teammate["description"], 160) + skills
    return f"working on {quote(teammate.get('intent') or 'nothing yet', 100)}"


def _plain(schema: Any, definitions: Json | None = None) -> Any:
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
