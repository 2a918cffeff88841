"""Git, as far as tasks need it: commits that know their ancestors, clones, and one remote."""

import asyncio
from types import SimpleNamespace

from knoot.work.clone import Refusal

ROOT = "0"


class Remote:
    def __init__(self):
        self.history = {ROOT: frozenset([ROOT])}  # by commit, of any clone: it and its ancestors
        self.branches = {"main": ROOT}


class Clone:
    """With the part of the product's `Clone` that `work.sources` and the queue use."""

    def __init__(self, machine, remote):
        self.objects = {ROOT}
        self.trees = {}  # by name: the head of a task's tree
        self.main_tip = ROOT
        self.origin = remote
        self._machine = machine

    def commit(self, *parents):
        history = self.origin.history
        made = f"{len(history):x}"
        history[made] = frozenset([made]).union(*(history[x] for x in parents))
        self.objects.add(made)
        return made

    def is_in(self, tip, commit):
        return commit in self.origin.history[tip]

    async def push(self, commit, branch):
        """Whether it went forward. It never forces."""
        await self._reach("push")
        if is_forward := self.is_in(commit, self.origin.branches.get(branch, ROOT)):
            self.origin.branches[branch] = commit
        return is_forward

    async def fetch(self, remote, branch):
        await self._reach("fetch")
        tip = self.origin.branches.get(branch, ROOT)
        self.objects |= self.origin.history[tip]
        self.main_tip = tip if branch == "main" else self.main_tip

    async def _reach(self, command):
        kernel = self._machine.kernel
        await asyncio.sleep(0.05 + kernel.delay())
        if kernel.now < self._machine.route.down_until:
            raise Refusal(command, "the remote is out of reach")

    def main(self):
        return SimpleNamespace(name="main")

    def refs(self):
        return SimpleNamespace(refs={})

    def lock(self, name):
        return asyncio.Lock()  # a machine runs one queue at a time

    async def newest(self, main):
        return self.main_tip

    async def remote(self):
        return "origin"

    async def has(self, commit):
        return commit in self.objects

    async def contains(self, tip, commit):
        return self.is_in(tip, commit)

    async def changed(self, *commits):
        return []
