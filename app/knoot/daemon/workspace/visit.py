"""One hook call, and the repositories it concerns."""

import os
from collections.abc import Iterable, Mapping

from knoot.agents.base import HookCall
from knoot.core.commands import Announce, session_key
from knoot.core.state import Party
from knoot.daemon.clock import uptime
from knoot.daemon.guard.parts import Guard
from knoot.daemon.pacing import Pace
from knoot.daemon.sync.link import Health
from knoot.daemon.sync.replica import Replica
from knoot.daemon.workspace.checkouts import Checkout, as_text, is_jujutsu_workspace, real_path
from knoot.daemon.workspace.reads import Read
from knoot.daemon.workspace.sessions import LocalSession
from knoot.daemon.workspace.sites import Site, Sites, Target
from knoot.git.files import stamp
from knoot.machine.home import Problem

# The hook waits for two seconds, and an answer that it does not get is no use.
CHECK_SECONDS = 1.6
LEAST_SECONDS = 0.05
SETTINGS_GONE = (
    "This repository's .knoot.toml is gone. `knoot rescue .knoot.toml --restore` or `knoot init` "
    "brings it back; if it was removed on purpose, restart this session."
)
JUJUTSU = (
    "This Jujutsu workspace has no git repository of its own, so its files are neither leased nor "
    "saved. Work in the colocated one, or in a `git worktree`."
)


class Visit:
    def __init__(
        self,
        sites: Sites,
        guard: Guard,
        call: HookCall,
        session: LocalSession,
        variables: Mapping[str, str],
    ) -> None:
        self.sites = sites
        self.guard = guard
        self.call = call
        self.session = session
        self.agent = session.agent_for(call.agent)
        self.variables = variables
        self.home: Site | None = None  # where the session is working
        self.seats: dict[str, Site] = {}  # by replica: where it is in each repository
        self.files: list[tuple[Site, str]] = []  # those that the call reads or writes
        self.problem = ""
        self.doubts: list[str] = []  # why a tool call was not wholly checked; each is said once
        self.is_saved: bool | None = None  # whether all its work has a copy; None if none is due
        self.trees: list[str] = []  # the enrolled ones that it concerns, usable or not
        self._deadline = uptime() + CHECK_SECONDS
        self.real_cwd = real_path(call.cwd, "") or "/"
        self._entered: dict[str, Site | None] = {}

    async def arrive(self) -> None:
        """Find the repository the call comes from, and those the session has been in before."""
        roots = self.session.record.roots
        self.home = await self.enter(self.sites.checkouts.around(self.real_cwd))
        if self.home is None and is_jujutsu_workspace(self.real_cwd):
            self.problem = JUJUTSU
        # A subagent may have a worktree of its own, which does not move the session.
        if self.home and (not self.call.agent or self.home.replica.key not in roots):
            self._seat(self.home)
        for key, root in list(roots.items()):
            if key not in self.seats and (site := await self._revisit(root)):
                self.seats.setdefault(site.replica.key, site)
        if self.home is None:
            self.home = next(iter(self.seats.values()), None)

    async def announce(self) -> None:
        for site in self.seats.values():
            await self._announce(site)

    def replicas(self) -> list[Replica]:
        """Wherever the session may hold something, even if the settings there have since broken."""
        found = (self.sites.replicas.get(key) for key in self.session.record.roots)
        return [x for x in found if x and x.link.health is not Health.REFUSED]

    async def targets(self, spelled_paths: Iterable[str]) -> list[Target]:
        real_paths = (real_path(self.call.cwd, spelled) for spelled in spelled_paths)
        return await self.targets_at(filter(None, real_paths))

    async def targets_at(self, real_paths: Iterable[str]) -> list[Target]:
        """The repository comes from each file's own path, not from where the session is."""
        targets, pace = [], Pace()
        for real in real_paths:
            if pace.is_due:
                await pace.rest()
            site = await self.enter(self.sites.checkouts.around(os.path.dirname(real)))
            if site and (path := site.checkout.leasable(real)):
                if site.replica.key not in self.seats:
                    self._seat(site)
                    await self._announce(site)
                targets.append(Target(site, path, real))
                self.files.append((site, path))
        return targets

    def party(self, site: Site) -> Party:
        return Party(site.replica.key_of(self.call.session), "", self.agent, place=site.place)

    def author(self) -> Party:
        """The session, as the record of who wrote a file names it."""
        site, record = self.home, self.session.record
        if site and (session := site.replica.session(self.call.session)):
            return session.party(self.agent, site.place)
        return Party(session_key("", record.id), record.name, self.agent)

    def root_of(self, real_path: str) -> str:
        """The root of the innermost of `trees` that has the file. Empty if none has."""
        return max((x for x in self.trees if real_path.startswith(f"{x}/")), key=len, default="")

    def patience(self, most: float) -> float:
        """How many seconds a step of the check may take."""
        return max(LEAST_SECONDS, min(most, self._deadline - uptime()))

    def note(self, text: str) -> None:
        self.session.note(self.agent, text)

    def news_for_person(self) -> list[str]:
        waiting = self.guard.for_people
        return [text for root in self.trees for text in waiting.pop(root, ())] if waiting else []

    def catch_up_on_writes(self) -> None:
        for key, site in self.seats.items():
            replica = site.replica
            self.session.reads.catch_up(key, replica.state, replica.key_of(self.call.session))

    def note_reads(self, real_paths: Mapping[str, bool], agent: str | None = None) -> None:
        """With each goes whether it saw enough of the file to settle a stale read.

        Only in the working trees that the session is in: a read takes it to no other.
        """
        if real_paths:
            self.catch_up_on_writes()
        agent = self.agent if agent is None else agent
        sites = [self.home, *self.seats.values()] if self.home else []
        for real, is_whole in real_paths.items():
            site = next((x for x in sites if real.startswith(f"{x.checkout.root}/")), None)
            if site and as_text(real) == real and (current := stamp(real)):
                path = site.checkout.name_of(real)
                self.files.append((site, path))
                read = Read(agent, path, real, site.place, current)
                self.session.reads.note(site.replica.key, read, is_whole=is_whole)

    def read_of(self, target: Target) -> Read | None:
        replica = target.site.replica.key
        return self.session.reads.find(replica, self.agent, target.path, target.real_path)

    async def enter(self, checkout: Checkout | None) -> Site | None:
        if checkout is None:
            return None
        if checkout.root not in self._entered:
            site, problem = None, ""
            try:
                site = await self.sites.enter(checkout, self.variables)
            except Problem as error:
                problem = str(error)
            if not (site or problem) and checkout.root in self.session.record.roots.values():
                problem = SETTINGS_GONE
            self._entered[checkout.root], self.problem = site, problem or self.problem
            if site or problem:
                self.trees.append(checkout.root)
        return self._entered[checkout.root]

    async def _revisit(self, root: str) -> Site | None:
        """If a worktree has been removed, what was held in it is let go through its repository."""
        checkouts = self.sites.checkouts
        if checkout := checkouts.at(root):
            return await self.enter(checkout)
        known = next((x for x in checkouts.known.values() if x.root == root), None)
        return await self.enter(checkouts.at(os.path.dirname(known.common_dir))) if known else None

    def _seat(self, site: Site) -> None:
        self.seats[site.replica.key] = site
        self.session.record.roots[site.replica.key] = site.checkout.root

    async def _announce(self, site: Site) -> None:
        record = self.session.record
        announcement = Announce(
            session=record.id,
            name=record.name,
            client=self.call.client.name,
            place=site.place,
            intent=record.intent,
        )
        await site.replica.tell(announcement)
