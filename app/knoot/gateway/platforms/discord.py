"""Discord. Events come over a socket that the app opens, and posts go through its own webhook."""

import asyncio
import logging
import re
import time
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from typing import ClassVar

import aiohttp
import discord
from discord.http import Route

from knoot.gateway.platforms import discord_text
from knoot.gateway.platforms.base import (
    Channel,
    Connected,
    Event,
    Message,
    Post,
    Sign,
    Token,
    Undeliverable,
    Unreachable,
)
from knoot.gateway.platforms.discord_client import (
    BAD_TOKEN,
    NO_CONTENT,
    PERMISSIONS,
    PORTAL,
    WEBHOOK_GONE,
    Arrivals,
    Client,
    explain,
    grant,
    id_before,
    unreachable,
)
from knoot.machine.home import Problem

log = logging.getLogger(__name__)

API = "https://discord.com/api/v10"
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 1.0, 60.0
_SIGNS = {"seen": "\N{EYES}", "working": "\N{HOURGLASS WITH FLOWING SAND}"}


class Discord:
    TOKENS: ClassVar[tuple[Token, ...]] = (Token("DISCORD_BOT_TOKEN", "the Discord bot's token"),)

    def __init__(self, tokens: Mapping[str, str], url: str = "") -> None:
        self._token, self._url = tokens["DISCORD_BOT_TOKEN"].strip(), url.rstrip("/") or API
        self._client: Client | None = None
        self._listener: asyncio.Task[None] | None = None
        self._webhooks: dict[str, discord.Webhook] = {}  # by channel
        self._posted: deque[tuple[int, str]] = deque(maxlen=1000)  # ids, with their keys
        self._logging_in, self._making, self._in_private = (asyncio.Lock() for _ in range(3))

    def fits(self, text: str) -> bool:
        return discord_text.fits(text)

    async def find(self, channel: str) -> Channel:
        async with self._calling() as client:
            app = await client.application_info()
            if not (app.flags.gateway_message_content or app.flags.gateway_message_content_limited):
                raise Problem(*NO_CONTENT)
            if app.interactions_endpoint_url:
                fix = f"Clear Interactions Endpoint URL, under General Information {PORTAL}."
                raise Problem("Discord sends the app's button presses to another address", fix)
            found = await client.look_up(channel.strip())
            found.guild = await client.fetch_guild(found.guild.id)  # with its roles
            has = found.permissions_for(await found.guild.fetch_member(client.account))
            if lacks := PERMISSIONS & ~has:
                raise Problem(f"The app lacks permissions in #{found.name}", grant(lacks))
            return Channel(str(found.id), found.name)

    async def events(self) -> AsyncGenerator[Event, None]:
        arrivals: Arrivals = asyncio.Queue()
        listener = self._listener = asyncio.create_task(self._listen(arrivals))
        try:
            while not isinstance(arrival := await arrivals.get(), Problem):
                if not isinstance(arrival, discord.Message):
                    yield arrival
                elif event := await self._hear(arrival):
                    yield event
            raise arrival
        finally:
            listener.cancel()

    async def missed(self, channel: str, since: float, threads: Collection[str]) -> list[Message]:
        """Discord's lists say which threads have news, so old ones need not be named."""
        async with self._calling() as client:
            parent, after = await client.text_channel(channel), id_before(since)
            listed = {thread.id: thread for thread in await parent.guild.active_threads()}
            async for thread in parent.archived_threads(limit=None):
                if thread.archive_timestamp.timestamp() < since:
                    break
                listed[thread.id] = thread
            places: list[discord.TextChannel | discord.Thread] = [parent]
            for thread in listed.values():
                if thread.parent_id == parent.id and (thread.last_message_id or 0) > after.id:
                    places.append(thread)
            said = [x for place in places async for x in place.history(limit=None, after=after)]
            said.sort(key=lambda x: x.id)
            return [message for x in said if (message := await client.read(x))]

    async def post(self, post: Post, tried_at: float | None = None) -> str:
        async with self._calling() as client:
            place: discord.TextChannel | discord.Thread = await client.text_channel(post.channel)
            if post.thread:
                async with self._making:
                    place = await client.thread(post.channel, int(post.thread))
            found = None if tried_at is None else await self._sent(client, place, post, tried_at)
            posted = found or await self._send(client, post)
            self._posted.append((posted, post.key))
            return str(posted)

    async def mark(self, channel: str, thread: str, message: str, sign: Sign, is_on: bool) -> None:
        async with self._calling() as client:
            if thread not in ("", message):
                with suppress(discord.NotFound):  # an inline reply is in the channel itself
                    return await client.react(int(thread), int(message), _SIGNS[sign], is_on)
            return await client.react(int(channel), int(message), _SIGNS[sign], is_on)

    async def whisper(self, account: str, text: str) -> None:
        async with self._calling() as client, self._in_private:
            private = await client.create_dm(discord.Object(account))
            await private.send(text, suppress_embeds=True)

    async def ask(
        self, account: str, heading: str, request: str, key: str, tried_at: float | None = None
    ) -> str:
        parts = discord_text.question(heading, request)
        # The lock keeps other messages from coming between a request and its buttons.
        async with self._calling() as client, self._in_private:
            private = await client.create_dm(discord.Object(account))
            sent: list[str] = []
            if tried_at is not None:
                async for old in private.history(limit=None, after=client.before(tried_at - 60)):
                    if old.author.id == client.account:
                        if f"allow:{key}" in _buttons(old):
                            return f"{private.id}/{old.id}"
                        sent.append(old.content)
            done = max(n for n in range(len(parts)) if not n or sent[-n:] == parts[:n])
            for part in parts[done:-1]:
                await private.send(part, suppress_embeds=True)
            view, style = discord.ui.View(), discord.ButtonStyle
            for label, colour in ("Allow", style.success), ("Deny", style.danger):
                button_id = f"{label.lower()}:{key}"
                view.add_item(discord.ui.Button(label=label, style=colour, custom_id=button_id))
            view.stop()  # so the library keeps nothing: a press carries all that is needed
            last = await private.send(parts[-1], view=view, suppress_embeds=True)
            return f"{private.id}/{last.id}"

    async def conclude(self, asked: str, outcome: str) -> None:
        channel, message = map(int, asked.split("/"))
        async with self._calling() as client, self._in_private:
            private = client.get_partial_messageable(channel)
            old = await private.fetch_message(message)
            if not old.components:
                return
            if discord_text.length(text := f"{old.content}\n{outcome}") > discord_text.LIMIT:
                await private.send(outcome, suppress_embeds=True, nonce=message)
                text = old.content
            await old.edit(content=text, view=None, suppress=True)

    async def close(self) -> None:
        if self._listener:
            self._listener.cancel()
            await asyncio.wait([self._listener])
        if self._client:
            await self._client.close()

    @asynccontextmanager
    async def _calling(self) -> AsyncIterator[Client]:
        """A client that is logged in. Errors lose their causes, which may quote a token."""
        Route.BASE = self._url  # the library has one for the whole process
        try:
            async with self._logging_in:
                if self._client is None or self._client.is_closed():
                    if not re.fullmatch(r"[!-~]+", self._token):
                        raise Problem(*BAD_TOKEN)
                    self._client = Client(self._url)
                    try:
                        await self._client.login(self._token)
                    except BaseException:
                        await self._client.close()
                        raise
            yield self._client
        except discord.PrivilegedIntentsRequired:
            raise Problem(*NO_CONTENT) from None
        except discord.LoginFailure:
            raise Problem(*BAD_TOKEN) from None
        except discord.ConnectionClosed as error:
            closed = Unreachable(f"Discord closed the connection with code {error.code}")
            raise Problem(*BAD_TOKEN) if error.code == 4004 else closed from None
        except discord.HTTPException as error:
            if error.status == 429:  # the library gives up on some, but they still bind
                await asyncio.sleep(float(error.response.headers.get("Retry-After", 1)))
            raise explain(error) from None
        except (OSError, aiohttp.ClientError) as error:
            raise unreachable(error) from None

    async def _listen(self, arrivals: Arrivals) -> None:
        """The library resumes a session. This starts another where the library gives up."""
        pause = FIRST_PAUSE_SECONDS
        while True:
            started = time.monotonic()
            try:
                async with self._calling() as client:
                    await client.listen(arrivals)
            except Problem as problem:
                return arrivals.put_nowait(problem)
            except Exception as error:  # a failed first connection is even an AttributeError
                why = error if isinstance(error, Unreachable) else type(error).__name__
                log.warning("No connection to Discord, so it will be tried again: %s", why)
            if time.monotonic() - started > LONGEST_PAUSE_SECONDS:
                pause = FIRST_PAUSE_SECONDS
            await asyncio.sleep(pause)
            pause = min(pause * 2, LONGEST_PAUSE_SECONDS)

    async def _hear(self, said: discord.Message) -> Message | Connected | None:
        try:
            async with self._calling() as client:
                return await client.read(said)
        except Unreachable:
            return Connected()  # so that it is caught up
        except (Undeliverable, Problem):  # its channel has since been deleted, or hidden
            return None

    async def _sent(
        self, client: Client, place: discord.abc.Messageable, post: Post, tried_at: float
    ) -> int | None:
        """A webhook takes no nonce, so a post is known by its time, its name and its words."""
        forms = {discord_text.visible(name + text) for name, text in discord_text.forms(post)}
        async for old in place.history(limit=None, after=client.before(tried_at)):
            is_ours = old.webhook_id and old.application_id == client.application_id
            is_free = dict(self._posted).get(old.id, post.key) == post.key
            if is_ours and is_free and discord_text.visible(old.author.name + old.content) in forms:
                return old.id
        return None

    async def _send(self, client: Client, post: Post, may_remake: bool = True) -> int:
        async with self._making:
            if post.channel not in self._webhooks:
                self._webhooks[post.channel] = await client.webhook(post.channel)
            webhook = self._webhooks[post.channel]
        mentions = discord.AllowedMentions.none()
        mentions.users = [discord.Object(account) for account in post.pings]
        thread = discord.Object(post.thread) if post.thread else discord.utils.MISSING
        for name, text in discord_text.forms(post):
            try:
                sent = await webhook.send(
                    text,
                    username=name,
                    thread=thread,
                    allowed_mentions=mentions,
                    suppress_embeds=True,
                    wait=True,
                )
                return sent.id
            except discord.HTTPException as error:
                if error.code in WEBHOOK_GONE and may_remake:
                    self._webhooks.pop(post.channel, None)
                    return await self._send(client, post, may_remake=False)
                if "username" not in error.text.lower():
                    raise
        raise Undeliverable("Discord refused the sender's name")


def _buttons(message: discord.Message) -> list[str | None]:
    rows = [row for row in message.components if isinstance(row, discord.ActionRow)]
    return [button.custom_id for row in rows for button in row.children]
