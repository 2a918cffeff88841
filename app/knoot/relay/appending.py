"""Appends from every stream share one thread, and one fsync when they can."""

import asyncio
import hashlib
import queue
import threading
from collections.abc import Sequence
from contextlib import closing

from msgspec import Struct

from knoot.core.events import Event, handle_of
from knoot.core.state import fold
from knoot.relay import metrics
from knoot.relay.database import Appender, Overtaken
from knoot.relay.news import News

# PostgreSQL cannot index a value of more than about 2,700 bytes.
MAX_INDEXED_CHARS = 500


class Append(Struct, frozen=True):
    """Events to store after position `after`. If the log is not there, the append fails."""

    team_id: str
    stream_id: int
    after: int
    command: str
    events: Sequence[tuple[Event, bytes]]  # each with its encoding

    def rows(self) -> list[tuple[object, ...]]:
        return [
            (
                self.stream_id,
                self.after + number,
                self.command if number == 1 else None,
                event.ts.timestamp(),
                event.type,
                event.author,
                handle_of(event).casefold(),
                path_key(getattr(event, "path", "")) or None,
                getattr(event, "thread", None) or None,
                body.decode(),
            )
            for number, (event, body) in enumerate(self.events, 1)
        ]

    def news(self) -> News:
        return News("log", self.team_id, self.stream_id, self.after + len(self.events))


Job = tuple[Sequence[Append], asyncio.Future[None]]


def path_key(path: str) -> str:
    """What the log's index holds for a path."""
    folded = fold(path)
    if len(folded) <= MAX_INDEXED_CHARS:
        return folded
    return folded[:MAX_INDEXED_CHARS] + hashlib.sha256(folded.encode()).hexdigest()


class Writer:
    """A commit takes whatever has come since the last one began."""

    def __init__(self, appender: Appender) -> None:
        self._appender = appender
        self._jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="log writer", daemon=True)
        self._thread.start()

    def append(self, appends: Sequence[Append]) -> asyncio.Future[None]:
        """To one stream, all or none. Resolves once they would survive a power cut.

        May raise Overtaken.
        """
        self._jobs.put((appends, done := asyncio.get_running_loop().create_future()))
        return done

    def close(self) -> None:
        self._jobs.put(None)
        self._thread.join()

    def _work(self) -> None:
        with closing(self._appender):
            while True:
                taken = [self._jobs.get()]
                taken += [self._jobs.get() for _ in range(self._jobs.qsize())]
                # In one order everywhere, or two relays' batches could wait for each other.
                if jobs := sorted(filter(None, taken), key=lambda job: job[0][0].stream_id):
                    failures = [self._commit(jobs)] * len(jobs)
                    if isinstance(failures[0], Overtaken) and len(jobs) > 1:
                        failures = [self._commit([job]) for job in jobs]  # not all are to blame
                    jobs[0][1].get_loop().call_soon_threadsafe(_settle, jobs, failures)
                if None in taken:
                    return

    def _commit(self, jobs: list[Job]) -> Exception | None:
        try:
            rows = [row for appends, _ in jobs for append in appends for row in append.rows()]
            with metrics.COMMIT_SECONDS.time():
                self._appender.commit(rows, (appends[-1].news() for appends, _ in jobs))
        except Exception as error:  # handed to those who wait
            return error
        metrics.EVENTS.inc(len(rows))
        return None


def _settle(jobs: list[Job], failures: list[Exception | None]) -> None:
    for (_, done), failure in zip(jobs, failures, strict=True):
        if done.cancelled():
            continue
        if failure:
            done.set_exception(failure)
        else:
            done.set_result(None)
