"""The journal of refs, worktrees and stashes around each call."""

import asyncio
import os
import time
from collections import ChainMap
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from weakref import WeakKeyDictionary

from msgspec import Struct
from msgspec.structs import replace

from knoot.agents.base import HookCall, Moment
from knoot.core.state import Party
from knoot.daemon.clock import uptime
from knoot.daemon.commits import ledger
from knoot.daemon.commits.objections import CommitCheck, Objection
from knoot.daemon.commits.records import Origin, RefCommand
from knoot.daemon.commits.repository import Repository
from knoot.daemon.workspace.activity import Activities, Activity, Kind
from knoot.daemon.workspace.checkouts import Checkout
from knoot.daemon.workspace.person_notes import PersonNotes
from knoot.daemon.workspace.scope import Scope
from knoot.daemon.workspace.sessions import LocalSessions
from knoot.daemon.workspace.sites import Site, Sites
from knoot.git.process import GitFailed
from knoot.git.submodules import submodules
from knoot.git.worktree import find_root
from knoot.machine import task_files
from knoot.shell import ref_actions as ref
from knoot.shell.effects import Effects

PATIENCE_SECONDS = 0.8  # for all that one hook asks of git here
TIDY_SECONDS = 3_600
MAX_FOLDERS = 40
MAX_SUBMODULES = 20
NOT_CHECKED = "Git did not say in time whose commits it would drop."
NOT_COPIED = "Git was too slow to copy the newest commits first."


class _Hook(Struct):
    """What is carried from one part of a hook to the next."""

    patience: float = PATIENCE_SECONDS
    overwrites: dict[Repository, dict[str, str]] = {}


class RefJournal:
    def __init__(
        self, sites: Sites, sessions: LocalSessions, activities: Activities, person: PersonNotes
    ) -> None:
        self._person = person
        self._sites, self._sessions, self._activities = sites, sessions, activities
        self._repositories: dict[str, Repository] = {}  # by git's folder
        self._hooks: WeakKeyDictionary[Scope, _Hook] = WeakKeyDictionary()
        self._tidied = uptime() - TIDY_SECONDS

    async def catch_up(self, scope: Scope, call: HookCall) -> None:
        """At every hook."""
        home = scope.home
        has_command = any(tool.is_command for tool in call.tools)
        # Around an edit or a read, a glance will do, unless the session's worktree may have gone.
        is_light = bool(call.tools) and not has_command and os.access(scope.real_cwd, os.F_OK)
        for site in filter(None, [home, *(x for x in scope.joined.values() if x is not home)]):
            repository = self._of(site.checkout)
            # Beside a task's tree, refs move all the time, and its bot's edits concern none.
            if is_light and (repository.is_quiet(site) or task_files.is_tree(site.checkout.root)):
                continue
            if has_command and call.moment in (Moment.AFTER_TOOL, Moment.TOOL_FAILED):
                self._look_after_command(scope, repository, site, call.moment)
            else:
                repository.look(site)
            repository.end_inherited(scope.party(site))
            if call.moment in (Moment.PROMPT, Moment.STOP) and not repository.ledger.has_copies():
                repository.keep_copies()  # the first can take long, so start before it is needed
            await self._hear(scope, repository)
            for inner in map(self._of, self._submodules(site.checkout)):
                inner.look(site)
                inner.end_inherited(scope.party(site))
                await self._hear(scope, inner)

    async def objections(self, scope: Scope, effects: Effects) -> list[Objection]:
        cleans = [action.folder for action in effects.repository_cleans]
        if not (effects.refs or effects.removed_folders or cleans):
            return []
        actions, found = effects.refs, []
        folders = [*(action.folder for action in actions), *cleans, *effects.removed_folders]
        for repository, site in (await self._around(scope, folders)).items():
            repository.look(site)
            me, ownership = self._party(scope, site), repository.ownership(site)
            check = CommitCheck(scope.checkouts, repository.ledger, ownership, me)
            found += check.about_worktrees(effects)
            answer = None
            async with self._patiently(scope, NOT_CHECKED):
                if repository.accounting:
                    await asyncio.shield(repository.accounting)
                answer = await check.about_commits(actions)
            found += check.presume(actions) if answer is None else answer
            self._hook(scope).overwrites[repository] = check.forecast.overwrites
        return found

    async def before(self, scope: Scope, command: Activity, effects: Effects) -> None:
        """A command that was let through is about to run."""
        if not (effects.is_partial or effects.touches_git or effects.removed_folders):
            return
        actions = effects.refs
        folders = [*command.heads, *(action.folder for action in actions)]
        roots = list(filter(None, map(find_root, set(folders))))
        if effects.is_partial and scope.home:  # what cannot be read may go into them
            folders += [inner.root for inner in self._submodules(scope.home.checkout)]
        for repository, site in (await self._around(scope, folders)).items():
            repository.look(site)
            call = RefCommand(
                self._party(scope, site),
                command.began,
                roots,
                steps={type(action).__name__ for action in actions},
                subjects=[x.subject for x in actions if isinstance(x, ref.Commit)],
                pops=any(isinstance(x, ref.DropStash) and x.is_applied for x in actions),
                overwrites=self._hook(scope).overwrites.get(repository, {}),
            )
            repository.begin(call, command)
            if not repository.ledger.has_copies():
                copying = repository.keep_copies()
                async with self._patiently(scope, NOT_COPIED):
                    scope.coverage.doubts += filter(None, [await asyncio.shield(copying)])

    async def after(self, scope: Scope, command: Activity) -> None:
        """It is over."""
        for repository in list(self._repositories.values()):
            if repository.site and repository.is_running(command):
                repository.look(repository.site, just_ended=command)
                repository.end(command)
                await self._hear(scope, repository)

    async def tend(self) -> None:
        """Between hooks. Refs that change with no command running can wait for the next."""
        for repository in self._repositories.values():
            if repository.calls and repository.site:
                repository.look(repository.site)
                repository.end_forgotten()
        if uptime() - self._tidied > TIDY_SECONDS:
            self._tidied = uptime()
            ledger.forget_unused(in_use=set(self._repositories))
            for repository in self._repositories.values():
                repository.tidy()

    def repositories_in(self, checkout: Checkout) -> dict[str, Repository]:
        """Its own and its submodules', by their path in it, with their refs as they are now."""
        trees = (checkout, *self._submodules(checkout))
        found = {checkout.name_of(tree.root): self._of(tree) for tree in trees}
        if site := self._sites.at(checkout.root):
            for repository in found.values():
                repository.look(site)
        return found

    def _look_after_command(
        self, scope: Scope, repository: Repository, site: Site, moment: Moment
    ) -> None:
        me, calls = scope.party(site), self._activities.open_of(scope.session.id)
        if repository.has_call_of(me):
            repository.look(site, reporter=self._party(scope, site))
        elif moment is Moment.AFTER_TOOL and all(x.kind is Kind.REFUSED for x in calls):
            # It began while no daemon was listening, or ran though it was refused.
            call = RefCommand(self._party(scope, site), time.time_ns(), [site.checkout.root])
            repository.look(site, unannounced=call)
        else:
            repository.look(site)

    async def _hear(self, scope: Scope, repository: Repository) -> None:
        """Wait for what there is to tell. If git is slow, it comes with a later hook."""
        if repository.accounting:
            async with self._patiently(scope, share=0.75):
                await asyncio.shield(repository.accounting)
        while repository.for_person and scope.home:
            self._person.add(scope.home.checkout.root, repository.for_person.popleft())

    @asynccontextmanager
    async def _patiently(
        self, scope: Scope, doubt: str = "", share: float = 1
    ) -> AsyncIterator[None]:
        hook, began = self._hook(scope), time.monotonic()
        try:
            async with asyncio.timeout(scope.coverage.patience(hook.patience * share)):
                yield
        except (TimeoutError, GitFailed, OSError):
            if doubt:
                scope.coverage.doubts.append(doubt)
        finally:
            hook.patience = max(0, hook.patience - (time.monotonic() - began))

    async def _around(self, scope: Scope, folders: list[str]) -> dict[Repository, Site]:
        """The enrolled repositories that these folders are in, and the session's own."""
        found, checkouts = {}, self._sites.checkouts
        for folder in list(dict.fromkeys(folders))[:MAX_FOLDERS]:
            if site := await scope.enter_around(folder):  # of a submodule, the outer one
                found[self._of(checkouts.at(find_root(folder) or "") or site.checkout)] = site
        return found | ({self._of(scope.home.checkout): scope.home} if scope.home else {})

    def _submodules(self, checkout: Checkout) -> list[Checkout]:
        roots = (f"{checkout.root}/{path}" for path in submodules(checkout.root))
        return list(filter(None, map(self._sites.checkouts.at, roots)))[:MAX_SUBMODULES]

    def _hook(self, scope: Scope) -> _Hook:
        return self._hooks.setdefault(scope, _Hook())

    def _of(self, checkout: Checkout) -> Repository:
        worktree = checkout.worktree
        if worktree.common_dir not in self._repositories:
            repository = Repository(worktree, self._sites, self._sessions, self._all_origins)
            self._repositories[worktree.common_dir] = repository
        return self._repositories[worktree.common_dir]

    def _all_origins(self) -> Mapping[str, Origin]:
        """A commit that is fetched may have been made in another clone on this machine."""
        return ChainMap(*(x.ledger.book.origins for x in self._repositories.values()))

    @staticmethod
    def _party(scope: Scope, site: Site) -> Party:
        session = site.replica.session(scope.session.id)
        handle = session.handle if session else scope.session.record.name
        return replace(scope.party(site), handle=handle)
