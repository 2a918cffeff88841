"""Telling each session of its clashes: once, and again only when one has grown."""

import hashlib
from collections.abc import Callable, Mapping

from msgspec import Struct

from knoot.agents.base import HookCall
from knoot.api.conflicts import Conflict
from knoot.core.footprints import Side
from knoot.core.grouping import grouped
from knoot.core.state import put_newest
from knoot.daemon.foresight.lookouts import Lookouts
from knoot.daemon.foresight.rows import Rows
from knoot.daemon.workspace.scope import Scope
from knoot.daemon.workspace.sessions import SavedSlot, Slot
from knoot.daemon.workspace.sites import Site, Sites
from knoot.foresight.work import Work
from knoot.wording import conflicts as wording

MAX_TREES = 20


class _Clash(Struct):
    """One that has been told, by what stays the same while work goes on around it."""

    topic: str
    others: set[str]  # a renamed branch keeps its tree, and a moved worktree its branch
    is_certain: bool
    base: str
    places: list[tuple[int, int]]  # in that commit, for text

    def covers(self, new: "_Clash") -> bool:
        if self.topic != new.topic or self.others.isdisjoint(new.others):
            return False
        is_moved = self.base == new.base != "" and not all(
            any(start <= last and first <= end for first, last in self.places)
            for start, end in new.places
        )
        has_grown = len(new.places) > len(self.places) or new.is_certain > self.is_certain
        return not (is_moved or has_grown)


class _Told(Struct):
    """Of one working tree, to a session or to one of its subagents."""

    agent: str
    root: str
    was_written: bool = False  # by that agent
    clashes: list[_Clash] = []


_TOLD = SavedSlot(dict[str, _Told], "clashes")
_SEEN = Slot(dict[str, object])  # by the same keys: what there was to know at the last look


class ClashNotices(Struct):
    sites: Sites
    lookouts: Lookouts

    def follow(self, scope: Scope, call: HookCall) -> None:
        """A session hears of the tree that it is in. Any agent hears of those that it writes in."""
        for site in [scope.home] if scope.home else []:
            self.lookouts.at(site)
        for site in [] if call.agent else scope.joined.values():
            self._told(scope, site)
        if not scope.is_stray and not all(tool.is_read_only for tool in call.tools):
            for site in {site.checkout.root: site for site, _ in scope.files}.values():
                self.lookouts.at(site)
                self._told(scope, site).was_written = True

    def news(self, scope: Scope) -> tuple[str, Callable[[bool], None]] | None:
        """The notice, and what to call with whether it was printed."""
        here = {x.checkout.root: x for x in [*scope.joined.values(), scope.home] if x}
        for key, told in _TOLD.of(scope.session).items():
            if told.agent == scope.agent and (told.was_written or told.root in here):
                site = here.get(told.root) or self.sites.at(told.root)
                if site and (found := self._news_in(scope, site, key, told)):
                    return found
        return None

    def for_person(self, scope: Scope) -> str:
        """As a turn ends, when the model can be told nothing. It hears with its next prompt."""
        text, settle = self.news(scope) or ("", lambda _: None)
        settle(False)
        return text

    def _told(self, scope: Scope, site: Site) -> _Told:
        key, known = f"{scope.agent} {site.place.tree}", _TOLD.of(scope.session)
        if key not in known:
            put_newest(known, key, _Told(scope.agent, site.checkout.root), limit=MAX_TREES)
        return known[key]

    def _news_in(
        self, scope: Scope, site: Site, key: str, told: _Told
    ) -> tuple[str, Callable[[bool], None]] | None:
        lookout, seen = self.lookouts.of(site.replica), _SEEN.of(scope.session)
        version = (
            lookout,
            lookout.rounds,
            lookout.is_settled,
            site.replica.state.foresight.changed,
            site.place,
        )
        if seen.get(key) == version:
            return None
        seen[key], before = version, told.clashes
        side = Side(site.place.tree, site.place.branch)
        rows, work = Rows(lookout).of(side), lookout.trees.works.get(side)
        now, known = [_told_of(row, work) for row in rows], grouped((x.topic, x) for x in before)
        fresh = [x for x, y in zip(rows, now, strict=True) if not _is_among(y, known)]
        is_whole = lookout.is_settled and work is not None
        told.clashes = now if is_whole else [*before, *(x for x in now if x not in before)]

        def settle(was_printed: bool) -> None:
            if not was_printed:
                told.clashes, seen[key] = before, None
            _TOLD.save(scope.session)

        if fresh:
            return wording.notice(fresh), settle
        if told.clashes != before:
            settle(True)
        return None


def _is_among(clash: _Clash, known: Mapping[str, list[_Clash]]) -> bool:
    return any(old.covers(clash) for old in known.get(clash.topic, ()))


def _told_of(row: Conflict, work: Work | None) -> _Clash:
    topic = hashlib.sha256(repr((row.kind, row.path, row.other_path, row.name)).encode())
    others = {row.tree, f"{row.author} {row.branch}"} if row.tree else {row.branch}
    clash = _Clash(topic.hexdigest()[:16], others, row.certain, "", [*row.lines])
    if work and row.kind == "text" and (change := work.files.get(row.path)):
        firsts = {first for first, _ in row.lines}
        clash.places = [(x.start, x.end) for x in change.hunks if x.new_start + 1 in firsts]
        clash.base = work.standing.base
    return clash
