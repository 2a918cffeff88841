"""What really befell bots and their machines, whatever the log says of it."""

from contextlib import contextmanager
from dataclasses import dataclass
from math import inf

from tests.simulation import git
from tests.simulation.workstation import LEASE_SECONDS

ONE_LANDER = "one lander at a time"
# A hold is renewed at each poll, which is 8 s after the last, unless it is newer than 3 s.
HARMLESS_SECONDS = LEASE_SECONDS - 8 - 3 - 4
# A host is given up 20 s after its last poll began, and so at least this long after it froze.
SILENT_SECONDS = 20 - 8
THAWING_SECONDS = 4  # until a host that was given up has heard what became of its jobs
# The queue's turn lasts 20 s, and is renewed after a third of that.
TURN_SECONDS, HARMLESS_TO_A_TURN = 20, 10


@dataclass
class Prompt:
    """One time that an agent was set to work."""

    machine: str
    bot: str  # its session's key
    job: object
    tries: int
    began: float
    had: frozenset  # the commits in its task's tree
    reply: str = ""
    commit: str = ""
    ended: float = inf
    has_crashed: bool = False


class Record:
    def __init__(self, kernel):
        self.remote, self.keys = git.Remote(), set()
        self.is_calm = False
        self.messages = 0
        self.prompts = []
        self._troubles = []  # each a machine, and from when to when it may be out of touch
        self._losses, self._thaws = [], []  # each a machine, and when that befell its host
        self._merging, self._alone = {}, {}  # by machine: its queue's process
        self._kernel = kernel

    # Faults

    def trouble(self, machines, seconds):
        now = self._kernel.now
        self._troubles += [(x.name, now, now + seconds) for x in machines]

    def host_is_lost(self, machine):
        self._losses.append((machine.name, self._kernel.now))

    def host_freezes(self, machine, seconds):
        self.trouble([machine], seconds)
        if seconds >= SILENT_SECONDS:
            self.host_is_lost(machine)
            self._thaws.append((machine.name, self._kernel.now + seconds))

    def is_stale(self, prompt):
        """Its host was frozen for long enough to be given up, and could not hear so in time."""
        thaws = (at for name, at in self._thaws if name == prompt.machine)
        return any(prompt.began - THAWING_SECONDS < at <= prompt.ended for at in thaws)

    def has_lost_host(self, machine, since, until):
        """News of it may have been held up, so it counts from the start of any trouble before."""
        for name, start, end in sorted(self._troubles, key=lambda x: -x[2]):
            since = min(since, start) if name == machine and end >= since else since
        return any(name == machine and since <= at <= until for name, at in self._losses)

    def was_out_of_touch(self, machine, until, within=LEASE_SECONDS, harmless=HARMLESS_SECONDS):
        """For long enough to lose a hold."""
        reached, total = until - within, 0
        for name, start, end in self._troubles:
            if name == machine and (end := min(end, until)) > max(start, reached):
                total, reached = total + end - max(start, reached), end
        return total > harmless

    # Agents

    def prompted(self, machine, bot, job, tries):
        clone, key = machine.clone, f"key.{machine.name}/bot-{bot}"
        had = self.remote.history[clone.trees[job.task.name]] if job.task else frozenset()
        self.prompts.append(Prompt(machine.name, key, job, tries, self._kernel.now, had))
        self._kernel.note(key, "is prompted for", job.kind, job.about, "as job", job.id)
        return self.prompts[-1]

    def answered(self, prompt, commit):
        prompt.reply, prompt.commit = f"reply-{next(self._kernel.serial)}", commit
        prompt.ended = self._kernel.now
        self._kernel.note(prompt.bot, "answers", prompt.reply, commit)
        return prompt.reply

    def crashed(self, prompt, *, was_killed):
        prompt.has_crashed, prompt.ended = not was_killed, self._kernel.now
        self._kernel.note(prompt.bot, "was killed" if was_killed else "crashes")

    # Landing

    def lands_alone(self, machine):
        """With the relay away a queue takes no turns, and only git keeps two apart."""
        self._alone[machine.name] = machine.lander

    @contextmanager
    def merging(self, machine):
        self._merging[machine.name] = machine.lander
        at_work = {x: queue for x, queue in self._merging.items() if queue.is_alive}
        now = self._kernel.now
        if len(at_work) > 1 and not any(
            self._alone.get(x) is queue
            or self.was_out_of_touch(x, now, TURN_SECONDS, HARMLESS_TO_A_TURN)
            for x, queue in at_work.items()
        ):
            self._kernel.fail(ONE_LANDER, f"{' and '.join(at_work)} are both merging")
        try:
            yield
        finally:
            del self._merging[machine.name]
