"""The files that sessions have work in, each as it was last seen and with a copy of that."""

import time
from collections.abc import Collection, Iterable

from msgspec import Struct

from knoot.core.commands import Keeping
from knoot.core.state import put_newest
from knoot.daemon.guard.authors import PERSON
from knoot.daemon.saving.copies import Copy, Fate, Origin
from knoot.daemon.saving.saver import Saver
from knoot.daemon.saving.vault import digest_of_file, tolerating
from knoot.daemon.workspace import owners
from knoot.daemon.workspace.activity import Activities, Activity, file_time
from knoot.daemon.workspace.owners import Owner
from knoot.daemon.workspace.scope import Scope
from knoot.daemon.workspace.sites import Site, Sites, Target
from knoot.git.files import Stamp, own_stamp
from knoot.git.pathspec import Pathspecs

SAVE_SECONDS = 0.3
MAX_ACCOUNTED = 20_000


class WatchedFile(Struct):
    root: str
    path: str
    stamp: Stamp
    seen: int
    copy: Copy | None = None
    # Of the owner's last version, which after an intrusion is not this one.
    work_keeping: Keeping = "none"
    site: Site | None = None
    owners: list[Owner] = []
    reported: set[Activity] | None = None  # who was running, if this version came as a loss


class Watchlist:
    def __init__(self, sites: Sites, activities: Activities, saver: Saver) -> None:
        self.vault = saver.vault
        self.files: dict[str, WatchedFile] = {}  # by real path
        self.told: dict[tuple[str, str], set[str]] = {}  # by file and digest: of its loss
        self._sites, self._activities, self._saver = sites, activities, saver
        self._accounted: dict[str, Stamp] = {}
        with tolerating("read the saved copies"):
            earlier = self.vault.current_except_of(PERSON.handle) if self.vault.exists else []
            checkouts = sites.checkouts
            trees = {root: checkouts.around(root) for root in {copy.root for copy in earlier}}
            for copy in earlier:
                if (checkout := trees[copy.root]) and checkouts.is_in_use(checkout.root):
                    path = checkout.name_of(copy.real_path)
                    seen = int(copy.saved * 10**9)
                    watched = WatchedFile(checkout.root, path, copy.stamp, seen, copy, "saved")
                    self.files[copy.real_path] = watched

    def files_of_others(self, scope: Scope) -> dict[str, Target]:
        """By real path: those on this machine, and this tree's own of those held on its branch."""
        found: dict[str, Target] = {}
        for joined in scope.joined.values():
            home = scope.home if scope.home and scope.home.replica is joined.replica else joined
            state, sites = joined.replica.state, {home.place.tree: [home]}
            for place, path in owners.files_of_others(state, scope.party(home)):
                if place.tree not in sites:
                    theirs = self._sites.of_tree(place.tree, joined)
                    sites[place.tree] = [home, theirs] if theirs else [home]
                for site in sites[place.tree]:
                    if site.owners(path):
                        on_disk = site.checkout.on_disk(path)
                        found[on_disk] = Target(site, path, on_disk)
        return found

    def own_files(self, scope: Scope, within: Iterable[Pathspecs]) -> set[str]:
        """The watched files that hold the session's work alone, and so are its to put back."""
        return {
            real_path
            for wanted in within
            for real_path, seen in self.files.items()
            if seen.site
            and {owner.party.session for owner in seen.owners} == {scope.party(seen.site).session}
            and wanted.reach(real_path)
        }

    def secure(self, targets: Iterable[Target]) -> None:
        """Watch each file, with a copy even if git has it."""
        deadline = time.monotonic() + SAVE_SECONDS
        for target in targets:
            watched = self.files.get(target.real_path)
            is_lacking = watched is None or (watched.copy and not self.vault.has(watched.copy))
            if is_lacking and time.monotonic() < deadline:
                self.renew(target)

    def accept(self, target: Target) -> None:
        """The file as it is now is its writer's work. The audit has to have seen it first."""
        self.account_for(target.real_path)
        for call in self._activities.open():
            call.unlogged.pop(target.real_path, None)
        if watched := self.files.get(target.real_path):
            watched.reported = None
        elif len(target.site.replica.own_sessions()) > 1:
            self.renew(target)  # a job that is running already may reach it

    def restored(self, real_path: str) -> None:
        """A rescue has put work back, which is no change to report."""
        self.account_for(real_path)
        if watched := self.files.get(real_path):
            watched.reported = None
            self._see(watched, real_path)

    def changed(self, only: Collection[str] | None = None) -> list[str]:
        paths = self.files if only is None else (x for x in only if x in self.files)
        return [path for path in paths if self._has_changed(path)]

    def renew(self, target: Target, *, is_intrusion: bool = False) -> WatchedFile:
        """Take the file as it is now."""
        site, real_path = target.site, target.real_path
        before = self.files.get(real_path)
        watched = self.files[real_path] = WatchedFile(site.checkout.root, target.path, None, 0)
        watched.site, watched.owners = site, site.owners(target.path)
        self._see(watched, real_path)
        if before and is_intrusion:
            watched.work_keeping = before.work_keeping
            with tolerating("update the saved copies"):
                if watched.copy:
                    self.vault.update(watched.copy, origin=Origin.INTRUDER)
        is_half_written = watched.stamp is not None and watched.stamp[2] == 0
        for edit in () if is_half_written else self._activities.edits_of(real_path):
            if edit.targets[real_path] != watched.stamp:
                del edit.targets[real_path]  # it writes once, so it accounts for no later change
                self.account_for(real_path)
        return watched

    def mark_lost(self, copy: Copy, victims: list[Owner]) -> None:
        """Its victims are told through the log."""
        sessions = {owner.party.session for owner in victims}
        put_newest(self.told, (copy.real_path, copy.digest), sessions, limit=MAX_ACCOUNTED)
        # A holder may have only just claimed what someone else wrote.
        owner = copy.owner or victims[0].party.handle
        with tolerating("update the saved copies"):
            self.vault.update(copy, fate=Fate.LOST, lost=time.time(), owner=owner)

    def account_for(self, real_path: str) -> None:
        """We know where the file's present version came from."""
        put_newest(self._accounted, real_path, own_stamp(real_path), limit=MAX_ACCOUNTED)

    def is_accounted_for(self, real_path: str) -> bool:
        return self._accounted.get(real_path, False) == own_stamp(real_path)

    def suspects(self, real_path: str) -> set[Activity]:
        """Who was running when the file last changed, if that was reported as a loss."""
        watched = self.files.get(real_path)
        return (watched and watched.reported) or set()

    def _see(self, watched: WatchedFile, real_path: str) -> None:
        watched.seen, watched.stamp = file_time(), own_stamp(real_path)
        watched.copy = copy = self._saver.copy_of(real_path)
        watched.work_keeping = copy.keeping if copy else "none"
        watched.stamp = copy.stamp if copy else watched.stamp

    def _has_changed(self, real_path: str) -> bool:
        watched, now = self.files[real_path], file_time()
        if (stamp := own_stamp(real_path)) != watched.stamp:
            if not watched.copy or watched.copy.digest != digest_of_file(real_path):
                return True
            self.account_for(real_path)  # it was only touched
        watched.stamp, watched.seen = stamp, now
        return False
