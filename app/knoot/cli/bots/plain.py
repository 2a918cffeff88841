"""Running bots with a line of output for each thing that happens."""

import asyncio
import signal
from collections.abc import Sequence
from contextlib import suppress

from knoot.api.bots import Approval
from knoot.bots.config import Bot
from knoot.bots.host import Host, Runner
from knoot.cli.output import say
from knoot.core.text import clean


class Lines:
    def changed(self, runner: Runner) -> None:
        self.line(runner, runner.status)

    def line(self, runner: Runner, text: str) -> None:
        for each in clean(text).splitlines():
            say(f"{runner.bot.name} | {each}")

    def approval_wanted(self, runner: Runner, approval: Approval) -> None:
        self.line(
            runner, f"{approval.request}\nTo answer, run `knoot bot approve` in another terminal."
        )


def run(active: Sequence[Bot], idle: Sequence[Bot]) -> None:
    async def until_stopped() -> None:
        hosting = asyncio.create_task(Host(active, idle, Lines()).run())
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, hosting.cancel)
        with suppress(asyncio.CancelledError):
            await hosting

    asyncio.run(until_stopped())
