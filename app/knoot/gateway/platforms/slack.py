"""Slack, through its Web API and Socket Mode."""

import asyncio
import json
import logging
import re
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from aiohttp import ClientError
from slack_sdk.errors import SlackApiError
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from knoot.core.text import spelled_out
from knoot.gateway.platforms import slack_text
from knoot.gateway.platforms.base import (
    Channel,
    Connected,
    Event,
    Message,
    Post,
    Press,
    Sign,
    Token,
    Undeliverable,
    Unreachable,
)
from knoot.gateway.platforms.slack_text import Json
from knoot.machine.home import Problem

log = logging.getLogger(__name__)

MANIFEST = Path(__file__).with_name("slack_manifest.json")
POST_SECONDS = 1.0  # Slack allows a channel one post a second, and short bursts
BURST_POSTS = 3
PAGE_MESSAGES = 200
CLOCK_SKEW_SECONDS = 300
CONNECT_SECONDS = 15
PING_SECONDS = 10
WATCH_SECONDS = 0.2
MAX_PAUSE_SECONDS = 30

_BOT, _APP = "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"
_PREFIXES = {_BOT: "xoxb-", _APP: "xapp-"}
_SOURCES = {
    _BOT: "Copy the Bot User OAuth Token from OAuth & Permissions in the app's settings.",
    _APP: "Make one with connections:write under Basic Information in the app's settings.",
}
_REINSTALL = "Give the app the manifest that comes with knoot, and reinstall it."
_INVITE = "In that channel, type /invite and choose the app."
_REACTIONS = {"seen": "eyes", "working": "hourglass_flowing_sand"}
# Or Slack may make a mention of @channel, and fetch what an address leads to.
_INERT: Json = {"parse": "none", "link_names": False, "unfurl_links": False, "unfurl_media": False}
_SAID = {None, "thread_broadcast", "file_share", "me_message"}
_BAD_TOKEN = re.compile(r"invalid_auth|not_authed|account_inactive|token_\w+|\w+_token_type")
_PASSING = re.compile(r"(internal|fatal)_error|service_unavailable|request_timeout|rate_?limited")
_FIXES = {
    "missing_scope": _REINSTALL,
    "messages_tab_disabled": _REINSTALL,
    "not_in_channel": _INVITE,
    "channel_not_found": _INVITE,
    "is_archived": "Unarchive the channel, or choose another.",
    "restricted_action": "Let the app post, in the channel's settings.",
    "restricted_action_read_only_channel": "Let the app post, in the channel's settings.",
}
# The library logs tracebacks and the secret address of each socket. This logger leads nowhere.
_SILENT = logging.Logger("slack_sdk", logging.CRITICAL + 1)

_Inbox = asyncio.Queue[Json | Exception]


class _Socket(SocketModeClient):
    """One connection. The library's own reconnecting would hide a refused token for ever."""

    def __init__(self, web: AsyncWebClient, url: str, inbox: _Inbox) -> None:
        super().__init__("", _SILENT, web, auto_reconnect_enabled=False, ping_interval=PING_SECONDS)
        self.wss_uri, self.inbox = url, inbox
        self.was_greeted = self.is_spent = False

    async def enqueue_message(self, message: str) -> None:
        """The library would give each a task, and so lose their order."""
        envelope = json.loads(message)
        self.inbox.put_nowait(envelope)
        kind = envelope.get("payload", {}).get("event", envelope).get("type")
        self.was_greeted |= kind == "hello"
        if "envelope_id" in envelope:
            await self.send_socket_mode_response({"envelope_id": envelope["envelope_id"]})
        self.is_spent |= kind in ("disconnect", "tokens_revoked", "app_uninstalled")

    async def run(self) -> None:
        try:
            async with asyncio.timeout(CONNECT_SECONDS):  # it would try a spent address for ever
                await self.connect()  # type: ignore[no-untyped-call]
            # The library tells no listener of a connection that ends without a goodbye.
            while not self.is_spent and await self.is_connected():  # noqa: ASYNC110
                await asyncio.sleep(WATCH_SECONDS)
        except TimeoutError:
            pass
        finally:
            await self.close()  # type: ignore[no-untyped-call]


class Slack:
    TOKENS: ClassVar[tuple[Token, ...]] = (
        Token(_BOT, "Bot User OAuth Token (xoxb-...)"),
        Token(_APP, "App-level token (xapp-...)"),
    )

    def __init__(self, tokens: Mapping[str, str], url: str = "") -> None:
        self._tokens = {variable: tokens.get(variable, "").strip() for variable in _PREFIXES}
        # By default the library sends again after a lost answer, which would post twice.
        self._web = AsyncWebClient(
            base_url=url or AsyncWebClient.BASE_URL, logger=_SILENT, retry_handlers=[]
        )
        self._me: Json = {}
        self._are_tokens_checked = False
        self._names: dict[str, str] = {}
        self._directs: dict[str, str] = {}
        # Both are by method or by channel, as Slack's limits are.
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._due: defaultdict[str, float] = defaultdict(float)
        self._listeners: set[asyncio.Task[None]] = set()

    def fits(self, text: str) -> bool:
        return slack_text.fits(text)

    async def find(self, channel: str) -> Channel:
        if not self._are_tokens_checked:  # Slack gives out few addresses in a minute
            await self._check_tokens()
            self._are_tokens_checked = True
        link = re.search(r"/([CG][A-Z0-9]+)(?:[/?]|$)", channel)
        wanted = link[1] if link else channel.strip().removeprefix("#")
        kinds = "public_channel,private_channel"
        async for page in self._pages("users.conversations", types=kinds, exclude_archived=True):
            for found in page["channels"]:
                if wanted == found["id"] or wanted.lower() == found["name"]:
                    return Channel(found["id"], found["name"])
        raise Problem(f"The Slack app is not in a channel called {wanted}", _INVITE)

    async def events(self) -> AsyncGenerator[Event, None]:
        inbox: _Inbox = asyncio.Queue()
        self._listeners.add(listener := asyncio.create_task(self._listen(inbox)))
        try:
            while not isinstance(envelope := await inbox.get(), Exception):
                if event := await self._event(envelope):
                    yield event
            raise envelope
        finally:
            await self._stop(listener)

    async def missed(self, channel: str, since: float, threads: Collection[str]) -> list[Message]:
        # A page of history says which of its threads have new replies, which saves asking each.
        found: list[Json] = []
        unseen, pages_before = set(threads), 0
        async for page in self._pages("conversations.history", channel=channel):
            found += page["messages"]
            reached = float(found[-1]["ts"]) if found else since
            unseen = {thread for thread in unseen if float(thread) < reached}
            pages_before += reached < since
            if pages_before and pages_before >= len(unseen):
                break
        else:
            unseen.clear()
        active = {
            x["ts"] for x in found if "latest_reply" in x and float(x["latest_reply"]) >= since
        }
        for thread in sorted(active | unseen):
            with suppress(Undeliverable):  # it has been deleted
                found += await self._history(channel, thread, since)
        new = {float(x["ts"]): x for x in found if float(x["ts"]) >= since}
        return [x for at in sorted(new) if (x := await self._message(new[at], channel))]

    async def post(self, post: Post, tried_at: float | None = None) -> str:
        if sent := (await self._sent(post.channel, post.thread, tried_at)).get(post.key):
            return sent
        async with self._turns[post.channel]:
            fields = {"username": post.name, "thread_ts": post.thread, **_keyed(post.key)}
            return await self._say(post.channel, post.text, post.pings, fields)

    async def mark(self, channel: str, thread: str, message: str, sign: Sign, is_on: bool) -> None:
        method = "reactions.add" if is_on else "reactions.remove"
        fine = "already_reacted", "no_reaction"
        await self._call(method, fine, channel=channel, timestamp=message, name=_REACTIONS[sign])

    async def whisper(self, account: str, text: str) -> None:
        async with self._turns[channel := await self._direct(account)]:
            for piece in slack_text.pieces(text):
                await self._say(channel, piece, (), {})

    async def ask(
        self, account: str, heading: str, request: str, key: str, tried_at: float | None = None
    ) -> str:
        parts = list(slack_text.pieces(spelled_out(request)))
        # Nothing may come between a request and its buttons.
        async with self._turns[channel := await self._direct(account)]:
            sent = await self._sent(channel, "", tried_at)
            for number, part in enumerate(parts, 1):
                title = heading + (f"\n\nPart {number} of {len(parts)}" if parts[1:] else "")
                blocks = [slack_text.quoted(title, part)]
                blocks += [_buttons(key)] if number == len(parts) else []
                if not (last := sent.get(f"{key}/{number}")):
                    fields = {"text": slack_text.fallback(title), **_keyed(f"{key}/{number}")}
                    last = (await self._send(channel, blocks, fields))["ts"]
        return f"{channel}/{last}"

    async def conclude(self, asked: str, outcome: str) -> None:
        channel, _, ts = asked.partition("/")
        page = await self._call(
            "conversations.history", channel=channel, latest=ts, inclusive=True, limit=1
        )
        if [message["ts"] for message in page["messages"]] != [ts]:
            raise Undeliverable("The request has been deleted from Slack.")
        blocks = [page["messages"][0]["blocks"][0], slack_text.formatted(outcome)]
        text = slack_text.fallback(outcome)
        await self._call("chat.update", channel=channel, ts=ts, blocks=blocks, text=text, **_INERT)

    async def close(self) -> None:
        for listener in list(self._listeners):
            await self._stop(listener)

    async def _stop(self, listener: asyncio.Task[None]) -> None:
        if not listener.cancelling():  # a second time would interrupt its closing
            listener.cancel()
        await asyncio.wait([listener])
        self._listeners.discard(listener)

    async def _listen(self, inbox: _Inbox) -> None:
        failures = 0
        try:
            while True:
                why = "Its WebSocket did not open."
                try:
                    await (socket := _Socket(self._web, await self._check_tokens(), inbox)).run()
                    failures = 0 if socket.was_greeted else failures + 1
                except Unreachable as error:
                    failures, why = failures + 1, str(error)
                if failures == 3:
                    log.warning("Still trying to connect to Slack. %s", why)
                await asyncio.sleep(min(0.1 * 3 ** min(failures, 10), MAX_PAUSE_SECONDS))
        except Exception as error:
            inbox.put_nowait(error)

    async def _check_tokens(self) -> str:
        """The address for one connection. Asking for one is the only test of the app's token."""
        try:
            self._me = await self._call("auth.test")
            needed = json.loads(MANIFEST.read_bytes())["oauth_config"]["scopes"]["bot"]
            granted = re.split(r"[, ]+", self._me["scopes"]) if self._me["scopes"] else needed
            if lacking := [scope for scope in needed if scope not in granted]:
                raise Problem(f"The Slack app lacks {', '.join(lacking)}", _REINSTALL)
            return str((await self._call("apps.connections.open"))["url"])
        except Undeliverable as error:
            raise Problem(str(error).removesuffix("."), "Ask the workspace's admin.") from None

    async def _identity(self) -> Json:
        self._me = self._me or await self._call("auth.test")
        return self._me

    async def _event(self, envelope: Json) -> Event | None:
        match envelope:
            case {"type": "hello"}:
                self._names.clear()  # Slack renews connections every few hours, and names with them
                return Connected()
            case {"type": "disconnect", "reason": "link_disabled"}:
                raise Problem("Socket Mode is off", "Turn it on in the Slack app's settings.")
            case {"type": "events_api", "payload": {"event": {"type": "message"} as said}}:
                is_private = said.get("channel_type") == "im"
                return await self._message(said, "" if is_private else said["channel"])
            case {"type": "interactive", "payload": {"user": user, "actions": [action]}}:
                if action.get("action_id") in ("allow", "deny"):
                    return Press(user["id"], action["value"], action["action_id"] == "allow")
        return None

    async def _message(self, said: Json, channel: str) -> Message | None:
        app, account, text = (await self._identity())["user_id"], said.get("user"), said.get("text")
        is_persons = account not in (None, app, "USLACKBOT") and not said.get("bot_id")
        if not is_persons or said.get("subtype") not in _SAID:
            return None
        mentioned = slack_text.mentioned(text or "")
        files = [f"(attached in Slack: {x.get('name') or 'a file'})" for x in said.get("files", ())]
        return Message(
            id=said["ts"],
            channel=channel,
            thread="" if said.get("thread_ts") == said["ts"] else said.get("thread_ts", ""),
            account=said["user"],
            name=await self._name(said["user"]),
            text="\n".join([slack_text.typed(text or "", app), *files]).strip(),
            mentions={x: await self._name(x) for x in mentioned if x != app},
            is_to_app=app in mentioned,
            at=float(said["ts"]),
        )

    async def _name(self, account: str) -> str:
        if account not in self._names:
            with suppress(Unreachable, Undeliverable):  # a name is not worth losing a message for
                user = (await self._call("users.info", user=account))["user"]
                profile = user.get("profile", {})
                self._names[account] = profile.get("display_name") or profile.get("real_name")
        return self._names.get(account) or account

    async def _direct(self, account: str) -> str:
        if account not in self._directs:
            opened = await self._call("conversations.open", users=account)
            self._directs[account] = opened["channel"]["id"]
        return self._directs[account]

    async def _sent(self, channel: str, thread: str, tried_at: float | None) -> dict[str, str]:
        """The ids of the app's messages since then, by key."""
        if tried_at is None:
            return {}
        bot = (await self._identity())["bot_id"]
        return {
            message.get("metadata", {}).get("event_payload", {}).get("key", ""): message["ts"]
            for message in await self._history(channel, thread, tried_at - CLOCK_SKEW_SECONDS)
            if message.get("bot_id") == bot
        }

    async def _history(self, channel: str, thread: str, since: float) -> list[Json]:
        pages = self._pages(
            "conversations.replies" if thread else "conversations.history",
            channel=channel,
            ts=thread,
            oldest=f"{max(since, 0):.6f}",
            inclusive=True,
            include_all_metadata=True,
        )
        return [message async for page in pages for message in page["messages"]]

    async def _say(self, channel: str, text: str, pings: tuple[str, ...], fields: Json) -> str:
        fields = fields | {"text": slack_text.fallback(text, pings)}
        # Not all of Slack's rules for blocks are published. Bare Markdown is better than nothing.
        fine = "invalid_blocks", "msg_blocks_too_long"
        sent = await self._send(channel, [slack_text.formatted(text, pings)], fields, fine)
        sent = sent or await self._send(channel, [slack_text.plain(text, pings)], fields)
        return str(sent["ts"])

    async def _send(
        self, channel: str, blocks: list[Json], fields: Json, fine: Collection[str] = ()
    ) -> Json:
        """The caller holds the channel's turn."""
        await asyncio.sleep(
            self._due[channel] - (BURST_POSTS - 1) * POST_SECONDS - time.monotonic()
        )
        fields = fields | _INERT | {"channel": channel, "blocks": blocks}
        try:
            return await self._call("chat.postMessage", fine, **fields)
        finally:
            self._due[channel] = max(self._due[channel], time.monotonic()) + POST_SECONDS

    async def _pages(self, method: str, **fields: Any) -> AsyncIterator[Json]:
        cursor = ""
        while True:
            yield (page := await self._call(method, limit=PAGE_MESSAGES, cursor=cursor, **fields))
            if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                return

    async def _call(self, method: str, fine: Collection[str] = (), **fields: Any) -> Json:
        """Slack's answer, which is empty for an error that is `fine`."""
        variable = _APP if method == "apps.connections.open" else _BOT
        fields = {name: value for name, value in fields.items() if value != ""}
        async with self._turns[method]:
            while True:
                await asyncio.sleep(self._due[method] - time.monotonic())
                answer = await self._request(method, fields | {"token": self._token(variable)})
                if answer.status_code != 429:
                    break
                seconds = answer.headers.get("Retry-After", "")
                self._due[method] = time.monotonic() + _seconds(seconds)
        body = answer.data if isinstance(answer.data, dict) else {}
        if body.get("ok"):
            return body | {"scopes": answer.headers.get("X-OAuth-Scopes")}
        if (error := body.get("error")) in fine:
            return {}
        if not error or answer.status_code >= 500 or _PASSING.fullmatch(error):
            raise Unreachable(f"Slack answered {method} with {error or answer.status_code}.")
        if _BAD_TOKEN.fullmatch(error) or (error == "missing_scope" and variable == _APP):
            raise Problem(f"Slack refused {variable} ({error})", _SOURCES[variable])
        cause = f"Slack refused {method} ({error})"
        raise Problem(cause, _FIXES[error]) if error in _FIXES else Undeliverable(f"{cause}.")

    async def _request(self, method: str, fields: Json) -> AsyncSlackResponse:
        try:
            if method.startswith("chat."):  # methods that only read do not take JSON
                return await self._web.api_call(method, json=fields)
            return await self._web.api_call(method, params=fields)
        except (SlackApiError, ClientError, OSError) as error:
            if isinstance(answer := getattr(error, "response", None), AsyncSlackResponse):
                return answer
            why = type(error).__name__  # the error itself may hold a token or a proxy's password
        raise Unreachable(f"Slack did not answer {method} ({why}).")

    def _token(self, variable: str) -> str:
        token, prefix = self._tokens[variable], _PREFIXES[variable]
        if re.fullmatch(rf"{prefix}[!-~]+", token):
            return token
        if self._tokens[_BOT].startswith("xapp-") and self._tokens[_APP].startswith("xoxb-"):
            raise Problem(f"{_BOT} and {_APP} are swapped", "Swap the two values.")
        raise Problem(f"{variable} is not a token that starts with {prefix}", _SOURCES[variable])


def _seconds(retry_after: str) -> float:
    return float(retry_after) if re.fullmatch(r"\d+(\.\d+)?", retry_after) else MAX_PAUSE_SECONDS


def _keyed(key: str) -> Json:
    return {"metadata": {"event_type": "knoot_post", "event_payload": {"key": key}}}


def _buttons(key: str) -> Json:
    buttons = [
        {"type": "button", "action_id": label.lower(), "value": key, "style": style}
        | {"text": {"type": "plain_text", "text": label}}
        for label, style in (("Allow", "primary"), ("Deny", "danger"))
    ]
    return {"type": "actions", "elements": buttons}
