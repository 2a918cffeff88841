"""The files that sessions have work in, each as it was last seen and with a copy of that."""

import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from knoot.core.commands import Keeping
from knoot.core.state import put_newest
from knoot.daemon.guard.authors import PERSON
from knoot.daemon.saving.copies import Copy, Fate, Origin
from knoot.daemon.saving.saver import Saver
from knoot.daemon.saving.vault import digest_of_file, tolerating
from knoot.daemon.workspace import owners
from knoot.daemon.workspace.activity import Activities, Activity, file_time
from knoot.daemon.workspace.checkouts import Checkouts
from knoot.daemon.workspace.owners import Owner
from knoot.daemon.workspace.sites import Site, Target
from knoot.git.files import Stamp, own_stamp

SAVE_SECONDS = 0.3
MAX_ACCOUNTED = 20_000


@dataclass
class Sighting:
    root: str
    path: str
    stamp: Stamp
    seen: int
    copy: Copy | None = None
    # Of the owner's last version, which after an intrusion is not this one.
    work_keeping: Keeping = "none"
    site: Site | None = None
    owners: list[Owner] = field(default_factory=list)
    reported: set[Activity] | None = None  # who was running, if this version came as a loss


class Watch:
    def __init__(self, checkouts: Checkouts, activities: Activities, saver: Saver) -> None:
        self.vault = saver.vault
        self.sightings: dict[str, Sighting] = {}  # by real path
        self.told: dict[tuple[str, str], set[str]] = {}  # by file and digest: of its loss
        self._activities, self._saver = activities, saver
        self._accounted: dict[str, Stamp] = {}
        with tolerating("read the saved copies"):
            earlier = self.vault.current_except_of(PERSON.handle) if self.vault.exists else []
            trees = {root: checkouts.around(root) for root in {copy.root for copy in earlier}}
            for copy in earlier:
                if (checkout := trees[copy.root]) and checkouts.is_in_use(checkout.root):
                    path = checkout.name_of(copy.real_path)
                    seen = int(copy.saved * 10**9)
                    sighting = Sighting(checkout.root, path, copy.stamp, seen, copy, "saved")
                    self.sightings[copy.real_path] = sighting

    def secure(self, targets: Iterable[Target]) -> None:
        """Watch each file, with a copy even if git has it."""
        deadline = time.monotonic() + SAVE_SECONDS
        for target in targets:
            sighting = self.sightings.get(target.real_path)
            is_lacking = sighting is None or (sighting.copy and not self.vault.has(sighting.copy))
            if is_lacking and time.monotonic() < deadline:
                self.renew(target)

    def accept(self, target: Target) -> None:
        """The file as it is now is its writer's work. The audit has to have seen it first."""
        self.account_for(target.real_path)
        for call in self._activities.open():
            call.unlogged.pop(target.real_path, None)
        if sighting := self.sightings.get(target.real_path):
            sighting.reported = None
        elif len(target.site.replica.own_sessions()) > 1:
            self.renew(target)  # a job that is running already may reach it

    def restored(self, real_path: str) -> None:
        """A rescue has put work back, which is no change to report."""
        self.account_for(real_path)
        if sighting := self.sightings.get(real_path):
            sighting.reported = None
            self._see(sighting, real_path)

    def changed(self, only: Collection[str] | None = None) -> list[str]:
        paths = self.sightings if only is None else (x for x in only if x in self.sightings)
        return [path for path in paths if self._has_changed(path)]

    def renew(self, target: Target, *, is_intrusion: bool = False) -> Sighting:
        """Take the file as it is now."""
        site, real_path = target.site, target.real_path
        before = self.sightings.get(real_path)
        sighting = self.sightings[real_path] = Sighting(site.checkout.root, target.path, None, 0)
        sighting.site = site
        sighting.owners = owners.of_file(site.replica.state, site.place, target.path)
        self._see(sighting, real_path)
        if before and is_intrusion:
            sighting.work_keeping = before.work_keeping
            with tolerating("update the saved copies"):
                if sighting.copy:
                    self.vault.update(sighting.copy, origin=Origin.INTRUDER)
        for edit in self._activities.edits_of(real_path):
            if edit.targets[real_path] != sighting.stamp:
                del edit.targets[real_path]  # it writes once, so it accounts for no later change
                self.account_for(real_path)
        return sighting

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
        sighting = self.sightings.get(real_path)
        return (sighting and sighting.reported) or set()

    def _see(self, sighting: Sighting, real_path: str) -> None:
        sighting.seen, sighting.stamp = file_time(), own_stamp(real_path)
        sighting.copy = copy = self._saver.copy_of(real_path)
        sighting.work_keeping = copy.keeping if copy else "none"
        sighting.stamp = copy.stamp if copy else sighting.stamp

    def _has_changed(self, real_path: str) -> bool:
        sighting, now = self.sightings[real_path], file_time()
        if (stamp := own_stamp(real_path)) != sighting.stamp:
            if not sighting.copy or sighting.copy.digest != digest_of_file(real_path):
                return True
            self.account_for(real_path)  # it was only touched
        sighting.stamp, sighting.seen = stamp, now
        return False
