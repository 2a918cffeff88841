"""The daemon's end of the processes that read shell commands.

One worker is kept warm. It is never ended for being slow, since on a busy machine its successor
would be slower still: an answer that comes late is dropped. While a command holds it up, spare
workers are started for the others.
"""

import asyncio
import logging
import signal
from asyncio import StreamWriter
from contextlib import closing, suppress

from msgspec import Struct, field

from knoot.daemon.clock import uptime
from knoot.machine.limited import frame, receive
from knoot.machine.worker_process import WorkerProcess
from knoot.shell.effects import Effects, Question

log = logging.getLogger(__name__)

MAX_COMMAND_CHARS = 2**19
# Includes starting a worker and waiting for a turn. The work itself gets much less.
PATIENCE_SECONDS = 1.2
# A command that has waited this long for a turn gets a spare worker.
TURN_SECONDS = 0.1
MAX_WORKERS = 3
SPARE_SECONDS = 60

TOO_LONG = "The command is too long to read."
TOO_HARD = "The command took too much time or memory to read."
LATE = "The command could not be read in time."
BROKEN = (
    "The process that reads shell commands does not start; `knoot status` shows where the log is."
)


class _Job(Struct, eq=False):
    question: Question
    answer: asyncio.Future[Effects] = field(default_factory=asyncio.Future)

    def settle(self, effects: Effects) -> None:
        if not self.answer.done():
            self.answer.set_result(effects)

    def fail(self, why: str) -> None:
        if not self.answer.done():
            log.info("a shell command was not read: %s", why)
            self.settle(Effects.unknown(self.question.cwd, why))


class _Worker(Struct, eq=False):
    child: WorkerProcess
    questions: StreamWriter | None = None  # once it is ready for them
    job: _Job | None = None
    used: float = field(default_factory=uptime)


class Analyser:
    def __init__(self) -> None:
        self.last_used = uptime()
        self._workers: dict[_Worker, asyncio.Task[None]] = {}  # oldest first
        self._waiting: list[_Job] = []

    def add_worker(self, child: WorkerProcess | None) -> None:
        if child:
            worker = _Worker(child)
            self._workers[worker] = asyncio.create_task(self._serve(worker))

    def warm(self) -> None:
        """Have a worker ready for the first command."""
        self.last_used = uptime()
        if not self._workers:
            self.add_worker(WorkerProcess.start())

    async def read(self, question: Question) -> Effects:
        """A command that cannot be read in time is one that may change anything."""
        if len(question.command) > MAX_COMMAND_CHARS:
            return Effects.unknown(question.cwd, TOO_LONG)
        self.warm()
        job, loop = _Job(question), asyncio.get_running_loop()
        self._waiting.append(job)
        self._assign()
        timers = [
            loop.call_later(TURN_SECONDS, self._add_spare_for, job),
            loop.call_later(PATIENCE_SECONDS, job.fail, LATE),
        ]
        try:
            return await job.answer
        finally:
            for timer in timers:
                timer.cancel()
            with suppress(ValueError):
                self._waiting.remove(job)

    def retire_spares(self) -> None:
        idle = [worker for worker in self._workers if worker.questions and not worker.job]
        for worker in idle[1:]:
            if uptime() - worker.used > SPARE_SECONDS:
                self._stop(worker)

    def close(self) -> None:
        for worker in list(self._workers):
            self._stop(worker)

    def _add_spare_for(self, job: _Job) -> None:
        is_none_starting = all(worker.questions for worker in self._workers)
        if job in self._waiting and is_none_starting and len(self._workers) < MAX_WORKERS:
            self.add_worker(WorkerProcess.start())

    def _stop(self, worker: _Worker) -> None:
        self._workers.pop(worker).cancel()
        worker.child.process.kill()
        worker.child.process.wait()

    def _assign(self) -> None:
        """The shortest command goes first, because it takes a long one to be slow."""
        for worker in self._workers:
            if self._waiting and worker.questions and not worker.job:
                job = min(self._waiting, key=lambda job: len(job.question.command))
                self._waiting.remove(job)
                worker.job, worker.used = job, uptime()
                with suppress(OSError, RuntimeError):  # it has died, as `_serve` is about to find
                    worker.questions.write(frame(job.question))

    async def _serve(self, worker: _Worker) -> None:
        answers, questions = await asyncio.open_unix_connection(sock=worker.child.socket)
        with suppress(OSError, EOFError), closing(questions):
            await receive(answers.readexactly)
            worker.questions = questions
            while True:
                self._assign()
                effects = await receive(answers.readexactly)
                if worker.job:
                    worker.job.settle(effects)
                worker.job = None
        status = await asyncio.to_thread(worker.child.process.wait)
        del self._workers[worker]
        self._carry_on_without(worker, was_killed=status == -signal.SIGKILL)

    def _carry_on_without(self, worker: _Worker, *, was_killed: bool) -> None:
        """It ends itself over a command that is too hard. A kill comes from outside."""
        if worker.job and was_killed and not worker.job.answer.done():
            self._waiting.append(worker.job)
        elif worker.job:
            worker.job.fail(TOO_HARD)
        if worker.questions or was_killed:
            self.add_worker(WorkerProcess.start())
        elif not self._workers:  # the next hook tries again, which cannot become a loop
            for job in self._waiting:
                job.fail(BROKEN)
        self._assign()
