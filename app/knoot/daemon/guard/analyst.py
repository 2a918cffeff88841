"""The daemon's end of the process that reads shell commands."""

import asyncio
import logging
import pickle
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress

from knoot.agents.shell.effects import LENGTH_BYTES, Effects, Question, frame

log = logging.getLogger(__name__)

MAX_COMMAND_CHARS = 2**19
# Includes starting the worker and waiting for a turn. The work itself gets much less.
PATIENCE_SECONDS = 1.2
IDLE_SECONDS = 15 * 60


class Analyst:
    def __init__(self) -> None:
        self._worker: Process | None = None
        self._turn = asyncio.Lock()
        self._idle: asyncio.TimerHandle | None = None

    async def read(self, question: Question) -> Effects:
        """A command that cannot be read in time is one that may change anything."""
        try:
            if len(question.command) <= MAX_COMMAND_CHARS:
                async with asyncio.timeout(PATIENCE_SECONDS), self._turn:
                    return await self._ask(question)
        except (OSError, EOFError, RuntimeError) as error:
            log.info("a shell command was not read (%s)", type(error).__name__)
        return Effects.unknown(question.cwd)

    def close(self) -> None:
        if self._worker:
            with suppress(ProcessLookupError):
                self._worker.kill()
        self._worker = None

    async def _ask(self, question: Question) -> Effects:
        if self._idle:
            self._idle.cancel()
        self._idle = asyncio.get_running_loop().call_later(IDLE_SECONDS, self.close)
        if self._worker is None or self._worker.returncode is not None:
            self._worker = await asyncio.create_subprocess_exec(
                sys.executable, "-P", "-m", "knoot.agents.shell.worker", stdin=PIPE, stdout=PIPE
            )
        requests, answers = self._worker.stdin, self._worker.stdout
        assert requests and answers
        try:
            requests.write(frame(question))
            length = int.from_bytes(await answers.readexactly(LENGTH_BYTES))
            effects: Effects = pickle.loads(await answers.readexactly(length))
        except BaseException:
            self.close()  # or its late answer would be taken for the next one's
            raise
        return effects
