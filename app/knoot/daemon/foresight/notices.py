"""Telling each session of its clashes: once, and again only when one has grown."""

import hashlib
from collections.abc import Callable

from msgspec import Struct

from knoot.agents.base import HookCall
from knoot.api.conflicts import Conflict
from knoot.core.footprints import Side
from knoot.core.state import put_newest
from knoot.daemon.foresight.lookouts import Lookouts
from knoot.daemon.foresight.rows import Rows
from knoot.daemon.workspace.scope import Scope
from knoot.daemon.workspace.sessions import SavedSlot, Slot
from knoot.daemon.workspace.sites import Site, Sites
from knoot.wording import conflicts as wording

MAX_TREES = 20


class _Told(Struct):
    """Of one working tree, to a session or to one of its subagents."""

    agent: str
    root: str
    was_written: bool = False  # by that agent
    clashes: dict[str, int] = {}  # how bad each was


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
        rows = Rows(lookout).of(Side(site.place.tree, site.place.branch))
        current = {_topic(row): _severity(row) for row in rows}
        fresh = [row for row in rows if _severity(row) > before.get(_topic(row), -1)]
        told.clashes = current if lookout.is_settled else before | current

        def settle(was_printed: bool) -> None:
            if not was_printed:
                told.clashes, seen[key] = before, None
            _TOLD.save(scope.session)

        if fresh:
            return wording.notice(fresh), settle
        if told.clashes != before:
            settle(True)
        return None


def _topic(row: Conflict) -> str:
    """Without its lines, which move with every edit above them."""
    parts = row.tree, row.branch, row.this_branch, row.kind, row.path, row.other_path, row.name
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _severity(row: Conflict) -> int:
    return row.certain * 1_000 + len(row.lines)
