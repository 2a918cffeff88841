"""The files that sessions have work in, each as it was last seen and with a copy of that."""

import logging
import os
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from knoot.core.commands import Keeping
from knoot.core.state import put_newest
from knoot.daemon.checkouts import Checkouts
from knoot.daemon.guard import owners, vault
from knoot.daemon.guard.activity import Activities, Activity, file_time
from knoot.daemon.guard.owners import Owner
from knoot.daemon.guard.vault import Copy, Origin, TooBig, Vault
from knoot.daemon.sites import Site, Target
from knoot.git.files import Stamp, own_stamp

log = logging.getLogger(__name__)

SAVE_SECONDS = 0.7
MAX_ACCOUNTED = 20_000


@dataclass
class Sighting:
    root: str
    path: str
    stamp: Stamp
    seen: int
    copy: Copy | None = None
    keeping: Keeping = "none"
    # Of the owner's last version, which after an intrusion is not this one.
    work_keeping: Keeping = "none"
    site: Site | None = None
    owners: list[Owner] = field(default_factory=list)
    reported: set[Activity] | None = None  # who was running, if this version came as a loss


class Watch:
    def __init__(self, checkouts: Checkouts, activities: Activities) -> None:
        self.vault = Vault()
        self.sightings: dict[str, Sighting] = {}  # by real path
        self._activities = activities
        self._accounted: dict[str, Stamp] = {}
        with tolerating("read the saved copies"):
            for copy in self.vault.current():  # of an earlier daemon
                if checkout := checkouts.at(os.fsdecode(copy.root)):
                    stamp, seen = copy.stamp_when_saved, int(copy.saved * 10**9)
                    sighting = Sighting(checkout.root, copy.path, stamp, seen, copy)
                    sighting.keeping = sighting.work_keeping = "saved"
                    self.sightings[os.fsdecode(copy.real_path)] = sighting
                else:
                    self.vault.mark_lost(copy)

    def secure(self, targets: Iterable[Target]) -> dict[str, Keeping]:
        """Make sure that each file is saved. Returns those that are not, with the reason."""
        deadline = time.monotonic() + SAVE_SECONDS
        unsaved: dict[str, Keeping] = {}
        for target in targets:
            sighting = self.sightings.get(target.real_path)
            if sighting is None or self._lacks_copy(sighting):
                sighting = self.renew(target, keep_old=False, may_save=time.monotonic() < deadline)
            if sighting.keeping in ("too_big", "failed"):
                unsaved[target.path] = sighting.keeping
        return unsaved

    def accept(self, target: Target) -> None:
        """The file as it is now is its writer's work. The audit has to have seen it first."""
        self.account_for(target.real_path)
        for call in self._activities.open():
            call.unlogged.pop(target.real_path, None)
        if sighting := self.sightings.get(target.real_path):
            sighting.reported = None
        elif len(target.site.replica.own_sessions()) > 1:
            self.renew(target, keep_old=False)  # a job that is running already may reach it

    def restored(self, real_path: str) -> None:
        """A rescue has put work back, which is no change to report."""
        self.account_for(real_path)
        if before := self.drop(real_path, keep=False):
            after = Sighting(before.root, before.path, None, file_time(), owners=before.owners)
            after.site = before.site
            after.keeping = after.work_keeping = self._save(after, real_path, Origin.WORK)
            after.stamp, self.sightings[real_path] = own_stamp(real_path), after

    def changed(self, only: Collection[str] | None = None) -> list[str]:
        paths = self.sightings if only is None else (x for x in only if x in self.sightings)
        return [path for path in paths if self._has_changed(path)]

    def renew(
        self, target: Target, *, keep_old: bool, origin: Origin = Origin.WORK, may_save: bool = True
    ) -> Sighting:
        """Take the file as it is now. With `keep_old`, what it was stays for `knoot rescue`."""
        site, real_path = target.site, target.real_path
        before = self.drop(real_path, keep=keep_old)
        sighting = Sighting(site.checkout.root, target.path, own_stamp(real_path), file_time())
        sighting.site = site
        sighting.owners = owners.of_file(site.replica.state, site.place, target.path)
        if sighting.stamp and not os.path.islink(real_path):
            sighting.keeping = self._save(sighting, real_path, origin) if may_save else "failed"
        sighting.work_keeping = sighting.keeping
        if before and origin is Origin.INTRUDER:
            sighting.work_keeping = before.work_keeping
        self.sightings[real_path] = sighting
        for edit in self._activities.edits_of(real_path):
            if edit.targets[real_path] != sighting.stamp:
                del edit.targets[real_path]  # it writes once, so it accounts for no later change
                self.account_for(real_path)
        return sighting

    def drop(self, real_path: str, *, keep: bool) -> Sighting | None:
        sighting = self.sightings.pop(real_path, None)
        if sighting and sighting.copy:
            with tolerating("update the saved copies"):
                (self.vault.mark_lost if keep else self.vault.discard)(sighting.copy)
        return sighting

    def account_for(self, real_path: str) -> None:
        """We know where the file's present version came from."""
        put_newest(self._accounted, real_path, own_stamp(real_path), limit=MAX_ACCOUNTED)

    def is_accounted_for(self, real_path: str) -> bool:
        return self._accounted.get(real_path, False) == own_stamp(real_path)

    def suspects(self, real_path: str) -> set[Activity]:
        """Who was running when the file last changed, if that was reported as a loss."""
        sighting = self.sightings.get(real_path)
        return (sighting and sighting.reported) or set()

    def _has_changed(self, real_path: str) -> bool:
        sighting, now = self.sightings[real_path], file_time()
        if (stamp := own_stamp(real_path)) != sighting.stamp:
            if not sighting.copy or sighting.copy.digest != vault.digest_of(real_path):
                return True
            self.account_for(real_path)  # it was only touched
        sighting.stamp, sighting.seen = stamp, now
        return False

    def _lacks_copy(self, sighting: Sighting) -> bool:
        if sighting.copy:  # which may have made room for others since, or been cut short
            stored = own_stamp(str(self.vault.file_of(sighting.copy)))
            return stored is None or stored[2] != sighting.copy.size
        return sighting.keeping == "failed"

    def _save(self, sighting: Sighting, real_path: str, origin: Origin) -> Keeping:
        # A holder may have only just claimed what someone else wrote.
        writers = sorted(sighting.owners, key=lambda owner: owner.is_holder)
        handle = writers[0].party.handle if writers else ""
        with tolerating(f"save a copy of {sighting.path}"):
            try:
                copy = self.vault.save(sighting.root, sighting.path, real_path, handle, origin)
            except TooBig:
                return "too_big"
            sighting.copy, sighting.stamp = copy, copy.stamp_when_saved
            return "saved"
        return "failed"


@contextmanager
def tolerating(what: str) -> Iterator[None]:
    """A full disk must not stop coordination."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        log.warning("cannot %s: %s", what, error)
