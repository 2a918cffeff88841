"""This machine's own record of whose work each saved file is, kept as the files change.

It owes nothing to the relay's log, so it covers a person's files and ignored ones, and it outlasts
a relay that is restored from a backup.
"""

import os
import time
from functools import lru_cache, reduce

from msgspec import Struct

from knoot.core.state import Party
from knoot.daemon.clock import uptime
from knoot.daemon.guard import authors
from knoot.daemon.guard.authors import PERSON
from knoot.daemon.saving.copies import Copy, Fate, Origin
from knoot.daemon.saving.vault import Vault, tolerating
from knoot.daemon.saving.versions import Change
from knoot.daemon.workspace import owners
from knoot.daemon.workspace.activity import Activities, Activity, Kind
from knoot.daemon.workspace.sites import Site, Sites
from knoot.git.files import own_stamp
from knoot.shell.effects import How

CLOCK_LAG_NS = 20 * 10**6
# A client's own hook may format a file just after the edit.
TOUCH_UP_SECONDS = 5


class Loss(Struct):
    copy: Copy
    victims: list[Party]
    suspects: list[Activity]
    head: str  # before it


class Provenance:
    def __init__(self, sites: Sites, activities: Activities, vault: Vault) -> None:
        self._sites, self._activities, self._vault = sites, activities, vault
        self._site = lru_cache(maxsize=1)(self._find_site)  # many files may change in a second
        self.untold: list[Loss] = []
        self.unverified: list[Loss] = []  # with no victim, unless they turn out to be in a commit
        self.swept: list[Loss] = []  # a person's work, in an agent's commit

    def record(self, change: Change) -> None:
        before, after = change.before, change.after
        suspects = self._suspects(change)
        if before and change.is_committed:
            if PERSON in before.authors and any(x.kind is Kind.UNREADABLE for x in suspects):
                self.swept.append(Loss(before, [PERSON], suspects, change.head))
            return
        is_kept = bool(before) and self._is_kept(change, suspects)
        with tolerating("update the saved copies"):
            is_loss = before is not None and self._settle(before, change, suspects, is_kept=is_kept)
            if after:
                found = self._authors(after, change, suspects, is_kept=is_kept)
                is_intrusion = is_loss and _is_by_script(change, suspects)
                origin = Origin.INTRUDER if is_intrusion else Origin.WORK
                owner = found[-1].handle if found else ""
                self._vault.update(after, authors=found, owner=owner, origin=origin)
        for edit in (call for call in suspects if call.kind is Kind.EDIT):
            del edit.touches[change.real_path]  # it writes once, so it explains no later change

    def _suspects(self, change: Change) -> list[Activity]:
        since, until = change.since, time.time_ns()
        stamp = own_stamp(change.real_path)
        # A file that is gone, or that came with its folder or a reset, does not say when.
        if stamp and stamp[1] > since - CLOCK_LAG_NS and not change.is_committed:
            since, until = max(since, stamp[1]), max(since, stamp[1])
        elif not since:
            since = until
        calls, is_gone = self._activities.since(since), change.after is None
        root, real_path = change.root, change.real_path
        found = authors.suspects(calls, root, real_path, since, until, is_gone=is_gone)
        if found or os.path.exists(change.root):
            return found
        return [x for x in self._activities if change.root in x.saved and x.spans(since, until)]

    def _is_kept(self, change: Change, suspects: list[Activity]) -> bool:
        """Whether the new version carries the old one's work on."""
        before, after = change.before, change.after
        if before and before.is_staged:
            return change.has_work
        if not (before and after):
            return False
        is_edit = all(call.kind is Kind.EDIT for call in suspects)
        if is_edit and not authors.others(before.authors, _parties(suspects)):
            return True
        contents = [self._vault.content_of(copy) for copy in (before, after)]
        if contents[0] is None or contents[1] is None:
            return after.size >= before.size // 2
        return authors.builds_on(contents[0], contents[1])

    def _settle(
        self, before: Copy, change: Change, suspects: list[Activity], *, is_kept: bool
    ) -> bool:
        """Record what became of a version. Returns whether that was a loss to someone."""
        if before.origin is Origin.REPLACED:
            self._vault.update(before, fate=Fate.DISCARDED)
            return False
        is_gone = change.after is None
        doers = [call.party for call in suspects if call.kind is not Kind.EDITOR]
        victims = [author for author in before.authors if authors.others(doers, [author])]
        if is_gone and not doers:  # a person may well rewrite what an agent left
            victims = authors.others(before.authors, _parties(suspects))
        by_command = any(call.is_command for call in suspects)
        if is_kept:
            fate = Fate.CHANGED if by_command else Fate.EDITED
        elif victims:
            fate = Fate.LOST
        else:
            fate = Fate.DISCARDED if is_gone else Fate.OVERWRITTEN if by_command else Fate.EDITED
        owner = victims[0].handle if fate is Fate.LOST else before.owner
        self._vault.update(before, fate=fate, owner=owner)
        # A file that keeps most of its lines may yet have lost the few that were not committed.
        is_replaced = is_gone or not _is_edited_in_place(change, suspects)
        if victims and is_replaced and not (is_kept and before.is_staged):
            self.untold.append(Loss(before, victims, suspects, change.head))
        elif fate is Fate.DISCARDED:
            self.unverified.append(Loss(before, [], suspects, change.head))
        return fate is Fate.LOST

    def _authors(
        self, after: Copy, change: Change, suspects: list[Activity], *, is_kept: bool
    ) -> tuple[Party, ...]:
        if after.digest and after.size and (twin := self._vault.twin_of(after)) and twin.authors:
            if not twin.restored and not after.is_staged:  # it is back, as from a stash
                self._vault.update(twin, fate=Fate.COMMITTED)
            return twin.authors
        if after.is_staged and after.authors:
            return after.authors  # those of the file
        if change.is_output and not any(change.real_path in call.touches for call in suspects):
            return ()  # it is saved in case, and nobody will miss it
        before = change.before
        carries_on = is_kept or _is_edited_in_place(change, suspects)
        earlier = before.authors if before and carries_on else self._of_moved(after, suspects)
        if not (writers := _parties(suspects) if suspects else self._logged_writers(after, change)):
            return authors.joined(earlier, self._unseen_writer(after, change))
        known = before.authors if before else ()
        returning = [writer for writer in writers if not authors.others([writer], known)]
        scripts = {x.party.session: x.party for x in suspects if x.kind is Kind.UNREADABLE}
        if len(scripts) > 1 and not returning:
            after.suspects = likeliest = tuple(scripts.values())
        else:
            likeliest = ((returning or writers)[0],)
            doubted = before.suspects if before and returning and carries_on else ()
            remaining = tuple(authors.others(doubted, likeliest))
            after.suspects = doubted if len(scripts) > 1 else remaining
        return reduce(authors.joined, reversed(likeliest), earlier)

    def _of_moved(self, after: Copy, suspects: list[Activity]) -> tuple[Party, ...]:
        """Work that a command has moved stays its author's."""
        if not (after.digest and after.size) or all(x.kind is Kind.EDIT for x in suspects):
            return ()
        alike = self._vault.alike(after, since=min(x.began for x in suspects) / 10**9)
        return next((x.authors for x in alike if not os.path.lexists(x.real_path)), ())

    def _unseen_writer(self, after: Copy, change: Change) -> Party:
        before = change.before
        moment = after.stamp[1] if after.stamp else time.time_ns()
        if before and PERSON in before.authors:
            return PERSON
        if before and before.authors and moment / 10**9 - before.saved < TOUCH_UP_SECONDS:
            old, new = map(self._vault.content_of, (before, after))
            if old and new and authors.only_tidies(old, new):
                return before.authors[-1]
        if not (jobs := self._activities.jobs):
            return PERSON
        tree = self._sites.checkouts.at(change.root)
        is_new = not (tree and tree.ignores.get().index.has(after.path))
        return authors.job(jobs, change.root, change.real_path, moment, is_new=is_new)

    def _logged_writers(self, after: Copy, change: Change) -> list[Party]:
        """For what this daemon did not see: it has just started, or another shares the tree."""
        site = self._site(change.root, int(uptime()))
        if site is None or not after.stamp:
            return []
        path = site.checkout.name_of(change.real_path)
        age = time.time() - after.stamp[1] / 10**9
        found = owners.writers(site.replica.state, site.place, path, site.replica.now(), age)
        return [x for x in found if not (change.since and site.replica.context().owns(x.session))]

    def _find_site(self, root: str, _second: int) -> Site | None:
        checkout = self._sites.checkouts.around(root)
        if checkout and self._sites.checkouts.is_in_use(checkout.root):
            return self._sites.at(checkout.root)
        return None


def _parties(suspects: list[Activity]) -> list[Party]:
    """A person who is in the log is also the one who saves files unseen."""
    found = [call.party for call in suspects]
    return found + [PERSON] * all(call.kind is Kind.EDITOR for call in suspects)


def _is_edited_in_place(change: Change, suspects: list[Activity]) -> bool:
    hows = [call.touches.get(change.real_path) for call in suspects]
    return hows == [How.EDIT]


def _is_by_script(change: Change, suspects: list[Activity]) -> bool:
    return bool(suspects) and not any(change.real_path in call.touches for call in suspects)
