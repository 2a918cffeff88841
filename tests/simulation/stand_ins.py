"""What the real host and merge queue drive: an agent, a task's tree, a merge, and their files."""

import asyncio
from asyncio import get_running_loop as process
from contextlib import suppress

from knoot.api import bots as api
from knoot.bots.desks import Changes
from knoot.bots.turn import Failed
from knoot.core.teamwork_state import Work
from knoot.machine import task_files
from knoot.machine.home import Problem
from knoot.work import sources
from knoot.work.clone import Refusal
from knoot.work.commands import Ended
from knoot.work.merging import Verdict
from knoot.work.moving import InTheWay

CRASHED = "its agent crashed"
TURN_SECONDS = [0.05, 0.3, 0.3, 1, 1, 3] * 3 + [45]  # the last needs its hold renewed


def machine():
    return process().host


def call_daemon(request):
    return machine().call(request)


class File(str):
    """In KNOOT_HOME. It survives every kill, and a dead process cannot change it."""

    def __truediv__(self, name):
        return File(f"{self}/{name}".removeprefix("/"))

    def read_bytes(self):
        if self not in machine().files:
            raise FileNotFoundError
        return machine().files[self]

    def write(self, content, sync):
        if process().is_alive:
            machine().files[self] = content
            machine().reach("result kept" if b'"result":{' in content else "answered")

    def unlink(self, missing_ok):
        if process().is_alive:
            machine().files.pop(self, None)


class Agent:
    """A bot's agent process."""

    def __init__(self):
        self.pid, self.is_killed = len(machine().agents) + 2, False
        machine().agents[self.pid] = self

    @classmethod
    async def start(cls, bot):
        machine().reach("taken")
        await asyncio.sleep(0.1)
        return cls()

    @staticmethod
    def kill(pid, signal):
        machine().agents[pid].is_killed |= process().is_alive

    def serves(self, bot):
        return not self.is_killed

    async def stop(self):
        pass


class Turn:
    """One prompt. The agent takes a while, and then answers or crashes."""

    def __init__(self, runner, job, situation, *, resumes):
        self._bot, self._job, self._tries = runner.bot, job, situation.tries if situation else 0

    async def run(self, agent):
        here, job = machine(), self._job
        record, chance = here.record, here.kernel.chance
        await self._report(agent)
        prompt = record.prompted(here, self._bot.name, job, self._tries)
        here.reach("mid-turn")
        await asyncio.sleep(0.2 if record.is_calm else chance.choice(TURN_SECONDS))
        if agent.is_killed or (not record.is_calm and chance.random() < 0.06):
            record.crashed(prompt, was_killed=agent.is_killed)
            raise Failed(CRASHED)
        if job.task:
            trees = here.clone.trees
            trees[job.task.name] = here.clone.commit(trees[job.task.name])
        return record.answered(prompt, here.clone.trees[job.task.name] if job.task else "")

    async def _report(self, agent):
        turn = api.TurnId(self._bot.name, self._job.id)
        while True:
            with suppress(OSError, Problem):
                return await call_daemon(api.ReportProcess(turn, agent.pid))
            await asyncio.sleep(0.2)


class Tree:
    """A task's, for its errands."""

    def __init__(self, clone, name, task):
        self.origin, self._name = clone, name
        self.branch = task_files.branch(name)

    @property
    def head(self):
        return self.origin.trees.get(self._name, "")

    async def secrets(self, commit):
        return []

    async def push(self, commit):
        try:
            await self.origin.push(commit, self.branch)
        except Refusal as refusal:
            return str(refusal)
        return ""


class Desk(Tree):
    """The same, for an attempt. It takes in what the clone has, so the checks see any lack."""

    conflicts = ()

    def __init__(self, bot, job, task):
        super().__init__(machine().clone, task.name, job.about)
        self._sources, self._start = task.sources, ""

    async def prepare(self):
        clone = self.origin
        await sources.refresh(clone)
        commits = [x.commit for x in self._sources if x.commit in clone.objects]
        self._start = clone.commit(self.head or clone.main_tip, clone.main_tip, *commits)
        clone.trees[self._name] = self._start

    async def collect(self):
        await asyncio.sleep(0.02)
        here, is_new = machine(), self.head != self._start
        work = Work(branch=self.branch, commit=self.head) if is_new else Work()
        needs_review = not here.record.is_calm and here.kernel.chance.random() < 0.15
        return Changes(work, is_new, guarded=["Makefile"] * needs_review)

    async def run(self, command):
        here = machine()
        await asyncio.sleep(here.kernel.chance.choice([0.05, 0.5]))
        return Ended(int(not here.record.is_calm and here.kernel.chance.random() < 0.1), 1)

    async def hand_in(self, work):
        is_pushed = not await self.push(work.commit)
        return Work(branch=work.branch, commit=work.commit, check=work.check, is_pushed=is_pushed)


class Merger:
    """It moves the remote's main line only forward, as a push does."""

    def __init__(self, clone, options):
        self._clone = clone

    async def tidy(self):
        pass

    async def catch_up(self):
        pass

    async def unpushed(self):
        return None

    async def land(self, candidate, confirm):
        here, clone = machine(), self._clone
        record, chance = here.record, here.kernel.chance
        await clone.fetch("origin", "main")
        if clone.is_in(base := clone.main_tip, candidate.commit):
            return Verdict("landed", commit=base)
        with record.merging(here):
            await asyncio.sleep(0.1 if record.is_calm else chance.choice([0.3, 1, 3]))
        if not record.is_calm and chance.random() < 0.25:
            return Verdict(chance.choice(["conflict", "check", "review"]), "it does not fit")
        try:
            await confirm()
        except InTheWay as obstacle:
            return Verdict("delayed", str(obstacle), may_clear=True)
        if not await clone.push(merged := clone.commit(base, candidate.commit), "main"):
            return await self.land(candidate, confirm)
        here.reach("merged")
        return Verdict("landed", commit=merged)
