"""What a session has running: open tool calls, and jobs in the background."""

import msgspec

from knoot.core.events import ReleaseReason
from knoot.daemon.workspace.processes import Process
from knoot.daemon.workspace.sessions import SavedSlot


class OpenCall(msgspec.Struct):
    agent: str
    id: str
    began: float  # by the clock of processes
    until: float  # seconds since 1970. With no word of its end, it counts as running till then
    is_shell: bool
    only_waits: bool  # for a file or for mail, which is no reason to hold anything


class Job(msgspec.Struct):
    """The processes that one call left running."""

    processes: list[Process]
    is_declared: bool  # its client ran it in the background, and keeps count of it
    only_waits: bool


class Work(msgspec.Struct):
    calls: dict[str, OpenCall] = {}
    jobs: list[Job] = []
    vouched_until: float = 0  # its client says that something runs which we cannot find
    due_release: ReleaseReason | None = None  # the turn is over, but for this work

    def is_in_background(self, now: float) -> bool:
        return now < self.vouched_until or any(not job.only_waits for job in self.jobs)

    def is_running(self, now: float) -> bool:
        return self.is_in_background(now) or any(not x.only_waits for x in self.calls.values())

    def clear(self) -> None:
        self.calls, self.jobs, self.vouched_until, self.due_release = {}, [], 0, None

    def take_calls(self, *agents: str) -> list[OpenCall]:
        keys = [key for key, call in self.calls.items() if call.agent in agents]
        return [self.calls.pop(key) for key in keys]

    def take_overdue(self, now: float) -> list[OpenCall]:
        keys = [key for key, call in self.calls.items() if call.until <= now]
        return [self.calls.pop(key) for key in keys]


WORK = SavedSlot(Work, "work")
