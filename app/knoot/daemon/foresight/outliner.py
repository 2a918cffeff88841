"""The daemon's end of the process that parses files. It is not the one that hooks wait for."""

import asyncio
import logging
import signal

from knoot.foresight.definitions import Outline, is_source
from knoot.machine.limited import frame, receive
from knoot.machine.worker_process import OUTLINES, WorkerProcess

log = logging.getLogger(__name__)


class Outliner:
    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._child: WorkerProcess | None = None
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def outline(self, path: str, content: bytes) -> Outline | None:
        """None if it is not source, or is too hard to parse."""
        if not is_source(path):
            return None
        async with self._turn:
            # A worker that was ended from outside, or by `close`, says nothing about the file.
            for _ in range(2):
                try:
                    return await self._ask(path, content)
                except (OSError, EOFError):
                    if self._stop() != -signal.SIGKILL:
                        break
                except asyncio.CancelledError:
                    self._stop()  # or the next file would get this one's answer
                    raise
        log.info("%s could not be parsed", path)
        return None

    def close(self) -> None:
        """The next file starts another worker."""
        self._stop()

    async def _ask(self, path: str, content: bytes) -> Outline | None:
        if not self._streams:
            self._child = WorkerProcess(OUTLINES)
            self._streams = await asyncio.open_unix_connection(sock=self._child.socket)
            answers, questions = self._streams
            await receive(answers.readexactly)
        else:
            answers, questions = self._streams
        questions.write(frame((path, content)))
        outline: Outline | None = await receive(answers.readexactly)
        return outline

    def _stop(self) -> int:
        """How the worker ended."""
        child, streams = self._child, self._streams
        self._child = self._streams = None
        if streams:
            streams[1].close()
        if not child:
            return -signal.SIGKILL
        child.process.kill()
        return child.process.wait()
