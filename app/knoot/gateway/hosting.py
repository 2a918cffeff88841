"""Running this machine's gateways, as their settings come and go."""

import asyncio
import fcntl
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager, suppress
from functools import partial

from knoot.core.grouping import grouped
from knoot.core.state import put_newest
from knoot.core.teamwork.gateways import BAD_CODE
from knoot.gateway import platforms, settings, translating
from knoot.gateway.book import MAX_REMEMBERED
from knoot.gateway.bridge import HOW_TO_LINK, LAST_RETRY_SECONDS, Bridge
from knoot.gateway.platforms.base import Connected, Message, Platform, Undeliverable, Unreachable
from knoot.gateway.settings import Gateway
from knoot.git.files import Watched
from knoot.machine.home import Problem, home
from knoot.shim.service import make_home

LOOK_SECONDS = 0.5
Say = Callable[[str, str], None]  # a gateway's name, and a line


async def run(say: Say) -> None:
    """Until it is cancelled. Of several hosts on a machine, one runs them all."""
    watched = Watched(settings.load, str(home() / settings.FILE_NAME))
    while True:
        with _turn() as is_ours, suppress(Problem):  # `knoot gateway ls` says what is wrong
            if is_ours and watched.get().gateways:
                await _run_all(watched, say)
        await asyncio.sleep(LOOK_SECONDS)


def is_hosted() -> bool:
    with _turn() as is_free:
        return not is_free


@contextmanager
def _turn() -> Iterator[bool]:
    with open(f"{make_home()}/gateways.lock", "w") as lock:
        is_ours = False
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_ours = True
        yield is_ours


async def _run_all(watched: Watched[settings.Settings], say: Say) -> None:
    running: dict[tuple[str, ...], tuple[list[Gateway], asyncio.Task[None]]] = {}
    try:
        while wanted := grouped((x.app, x) for x in watched.get().gateways):
            for app in [x for x in running if running[x][0] != wanted.get(x)]:
                await _stop(running.pop(app)[1])
            for app in wanted.keys() - running.keys():
                running[app] = wanted[app], asyncio.create_task(_keep_up(wanted[app], say))
            await asyncio.sleep(LOOK_SECONDS)
    finally:
        await asyncio.gather(*(_stop(task) for _, task in running.values()))


async def _stop(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])


async def _keep_up(gateways: Sequence[Gateway], say: Say) -> None:
    """Whatever a platform's library does, the bots go on."""
    while True:
        try:
            first = gateways[0]
            kind = await asyncio.to_thread(platforms.load, first.site.platform)
            platform = kind(first.tokens, first.url)
            try:
                await _Connection(platform, gateways, say).run()
            finally:
                await platform.close()
        except Exception as error:
            causes = error.exceptions if isinstance(error, ExceptionGroup) else [error]
            why = str(error) if isinstance(error, Problem) else repr(causes[0])
            say(gateways[0].name, f"stopped, and starts again in {LAST_RETRY_SECONDS} s: {why}")
        await asyncio.sleep(LAST_RETRY_SECONDS)


class _Connection:
    """One app's, for all its channels."""

    def __init__(self, platform: Platform, gateways: Sequence[Gateway], say: Say) -> None:
        self._platform = platform
        self._bridges = {
            x.site.channel: Bridge(x, platform, partial(say, x.name)) for x in gateways
        }
        self._answered: dict[str, None] = {}
        self._jobs = asyncio.TaskGroup()

    async def run(self) -> None:
        first, *_ = bridges = self._bridges.values()
        listening: asyncio.Task[None] | None = None
        async with self._jobs:
            for bridge in bridges:
                self._jobs.create_task(bridge.run())
            while True:
                # A socket that is left open would be given events that are another machine's.
                is_wanted = any(bridge.is_served for bridge in bridges)
                if is_wanted and not listening:
                    listening = self._jobs.create_task(first.persist("connect", self._listen))
                elif listening and not is_wanted:
                    await _stop(listening)
                    listening = None
                await asyncio.sleep(LOOK_SECONDS)

    async def _listen(self) -> None:
        async with aclosing(self._platform.events()) as events:
            async for event in events:
                if isinstance(event, Connected):
                    for bridge in self._bridges.values():
                        bridge.connected()
                elif not isinstance(event, Message):
                    for bridge in self._bridges.values():
                        self._jobs.create_task(bridge.press(event))
                elif event.channel in self._bridges:
                    self._bridges[event.channel].inbox.put_nowait(event)
                elif not event.channel and event.id not in self._answered:
                    put_newest(self._answered, event.id, None, limit=MAX_REMEMBERED)
                    self._jobs.create_task(self._answer_in_private(event))

    async def _answer_in_private(self, message: Message) -> None:
        """A code is for whichever repository it was made in."""
        code = translating.code_in(message.text)
        answer = BAD_CODE if code else f"Speak to bots in the repository's channel. {HOW_TO_LINK}"
        for bridge in self._bridges.values() if code else ():
            try:
                outcome = await bridge.use_code(message, code)
            except (Problem, OSError):
                answer = "I cannot check that just now. Send it again in a minute."
                continue
            if outcome.is_done:
                answer = f"{outcome.remark} That applies in {bridge.gateway.label}."
                break
        with suppress(Problem, Undeliverable, Unreachable):
            await self._platform.whisper(message.account, answer)
