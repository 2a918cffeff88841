"""Where one call of a session acts: the enrolled working trees that it reaches."""

import os
from collections.abc import Iterable, Mapping

from knoot.agents.base import HookCall
from knoot.core.commands import Announce, session_key
from knoot.core.state import Party
from knoot.daemon.pacing import Pace
from knoot.daemon.sync.link import Health
from knoot.daemon.sync.replica import Replica
from knoot.daemon.workspace.checkouts import Checkout, is_jujutsu_workspace, real_path
from knoot.daemon.workspace.coverage import Coverage
from knoot.daemon.workspace.sessions import LocalSession
from knoot.daemon.workspace.sites import Site, Sites, Target
from knoot.machine.home import Problem

SETTINGS_GONE = (
    "This repository's .knoot.toml is gone. `knoot rescue .knoot.toml --restore` or `knoot init` "
    "brings it back; if it was removed on purpose, restart this session."
)
JUJUTSU = (
    "This Jujutsu workspace has no git repository of its own, so its files are neither leased nor "
    "saved. Work in the colocated one, or in a `git worktree`."
)


class Scope:
    def __init__(
        self,
        sites: Sites,
        session: LocalSession,
        cwd: str,
        variables: Mapping[str, str],
        *,
        client: str,
        agent_id: str = "",
    ) -> None:
        self._sites, self._client, self._agent_id = sites, client, agent_id
        self.checkouts = sites.checkouts
        self._entered: dict[str, Site | None] = {}
        self.session, self.agent = session, session.agent_for(agent_id)
        self.cwd, self.real_cwd = cwd, real_path(cwd, "") or "/"
        self.variables = variables
        self.home: Site | None = None  # where the session is working
        self.joined: dict[str, Site] = {}  # by replica: where it is in each repository
        self.trees: list[str] = []  # the enrolled ones that the call concerns, usable or not
        self.files: list[tuple[Site, str]] = []  # those that it reads or writes
        self.coverage = Coverage()
        self.is_work = False  # see `Sites.enter`
        self.is_refused_once = False  # so the same call would pass if it were judged again

    @classmethod
    def of_hook(
        cls, sites: Sites, session: LocalSession, call: HookCall, variables: Mapping[str, str]
    ) -> "Scope":
        client = call.client.name
        return cls(sites, session, call.cwd, variables, client=client, agent_id=call.agent)

    @classmethod
    async def between_hooks(cls, sites: Sites, session: LocalSession) -> "Scope":
        """For acting as one of the session's own hooks would."""
        root = next(iter(session.record.roots.values()), "/")
        scope = cls(sites, session, root, session.variables, client="other")
        await scope.arrive()
        return scope

    @property
    def is_stray(self) -> bool:
        """The call is of a helper of the client's own, such as compaction, and of no subagent."""
        return bool(self._agent_id) and not self.agent

    async def arrive(self) -> None:
        """Find the repository the call comes from, and those the session has been in before."""
        roots = self.session.record.roots
        self.home = await self.enter_around(self.real_cwd)
        if self.home is None and is_jujutsu_workspace(self.real_cwd):
            self.coverage.problem = JUJUTSU
        # A subagent may have a worktree of its own, which does not move the session.
        if self.home and (not self._agent_id or self.home.replica.key not in roots):
            self._join(self.home)
        for key, root in list(roots.items()):
            if key not in self.joined and (site := await self._revisit(root)):
                self.joined.setdefault(site.replica.key, site)
        if self.home is None:
            self.home = next(iter(self.joined.values()), None)

    async def announce(self) -> None:
        for site in self.joined.values():
            await self._announce(site)

    def replicas(self) -> list[Replica]:
        """Wherever the session may hold something, even if the settings there have since broken."""
        found = (self._sites.replicas.get(key) for key in self.session.record.roots)
        return [x for x in found if x and x.link.health is not Health.REFUSED]

    async def targets(self, spelled_paths: Iterable[str]) -> list[Target]:
        real_paths = (real_path(self.cwd, spelled) for spelled in spelled_paths)
        return await self.targets_at(filter(None, real_paths))

    async def targets_at(self, real_paths: Iterable[str]) -> list[Target]:
        """The repository comes from each file's own path, not from where the session is."""
        targets, pace = [], Pace()
        for real in real_paths:
            if pace.is_due:
                await pace.rest()
            site = await self.enter_around(os.path.dirname(real))
            if site and (path := site.checkout.leasable(real)):
                if site.replica.key not in self.joined:
                    self._join(site)
                    await self._announce(site)
                targets.append(Target(site, path, real))
                self.files.append((site, path))
        return targets

    def party(self, site: Site) -> Party:
        return Party(site.replica.key_of(self.session.id), "", self.agent, place=site.place)

    def author(self) -> Party:
        """The session, as the record of who wrote a file names it."""
        site, record = self.home, self.session.record
        if site and (session := site.replica.session(self.session.id)):
            return session.party(self.agent, site.place)
        return Party(session_key("", record.id), record.name, self.agent)

    def root_of(self, real_path: str) -> str:
        """The root of the innermost of `trees` that has the file. Empty if none has."""
        return max((x for x in self.trees if real_path.startswith(f"{x}/")), key=len, default="")

    def note(self, text: str) -> None:
        self.session.note(self.agent, text)

    async def enter_around(self, real_folder: str) -> Site | None:
        return await self._enter(self.checkouts.around(real_folder), is_work=self.is_work)

    async def enter_at(self, root: str) -> Site | None:
        return await self._enter(self.checkouts.at(root))

    async def _enter(self, checkout: Checkout | None, *, is_work: bool = False) -> Site | None:
        if checkout is None:
            return None
        if checkout.root not in self._entered:
            site, problem = None, ""
            try:
                site = await self._sites.enter(checkout, self.variables, is_work=is_work)
            except Problem as error:
                problem = str(error)
            if not (site or problem) and checkout.root in self.session.record.roots.values():
                problem = SETTINGS_GONE
            self._entered[checkout.root] = site
            self.coverage.problem = problem or self.coverage.problem
            if site or problem:
                self.trees.append(checkout.root)
        return self._entered[checkout.root]

    async def _revisit(self, root: str) -> Site | None:
        """If a worktree has been removed, what was held in it is let go through its repository."""
        if checkout := self.checkouts.at(root):
            return await self._enter(checkout)
        known = next((x for x in self.checkouts.known.values() if x.root == root), None)
        return await self.enter_at(os.path.dirname(known.common_dir)) if known else None

    def _join(self, site: Site) -> None:
        self.joined[site.replica.key] = site
        self.session.record.roots[site.replica.key] = site.checkout.root

    async def _announce(self, site: Site) -> None:
        record = self.session.record
        await site.replica.catch_up(record.id)
        announcement = Announce(
            session=record.id,
            name=record.name,
            client=self._client,
            place=site.place,
            intent=record.intent,
        )
        replica = site.replica
        if refusal := replica.refusals.pop(record.id, ""):
            self.coverage.problem = refusal
        # The relay gives a new session its handle.
        await (replica.record if replica.session(record.id) else replica.ask)(announcement)
