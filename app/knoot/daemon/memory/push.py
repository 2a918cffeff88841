"""Giving a session the entries that bear on what it is doing: each once, and briefly."""

import re
from collections.abc import Callable, Iterable

from msgspec import Struct

from knoot.agents.base import HookCall, Moment
from knoot.core.entries import Entry
from knoot.core.state import put_newest
from knoot.core.text import count
from knoot.daemon.memory import wording
from knoot.daemon.memory.repo_memory import MAX_PLANS, Found, RepoMemory
from knoot.daemon.memory.syncer import Syncers
from knoot.daemon.workspace.scope import Scope
from knoot.daemon.workspace.sessions import LocalSession, SavedSlot
from knoot.daemon.workspace.sites import Site

MAX_GENERAL = 100
MAX_MATCHING = 3
MAX_ABOUT_A_FILE = 100
MAX_RECHECKED = 10  # of those that it has been given, for having turned stale
MAX_FILES = 20
MAX_CONSIDERED = 8  # for one answer, which has no room for more
MAX_GIVEN = 1_000
RESERVED_CHARS = 450  # of a brief's budget, however many sessions there are to describe
# A text is cut to leave room for the next, but not below this.
MIN_TEXT_CHARS = 160
# Entries, by reader and id: whether each was stale when it was given.
GIVEN = SavedSlot(dict[str, bool], "given")
_PATH = re.compile(r"\w[\w.-]*(?:/[\w.-]*\w)+")


class Offer(Struct):
    """What a hook could say, most wanted first."""

    scope: Scope
    syncers: Syncers
    may_have: Callable[[RepoMemory, Entry], bool] | None  # None if it may have all
    found: list[tuple[Site, Found]] = []
    more: int = 0
    taken: list[str] = []

    def __bool__(self) -> bool:
        return bool(self.found)

    def take(self, room: int) -> str:
        """The text of as many as fit. The others are offered again at the next chance."""
        lines, left = [wording.HEADING], len(self.found) + self.more
        room -= len(wording.HEADING) + len(_more(left)) + 2
        for at, (site, found) in enumerate(self.found):
            now, followers = site.replica.now(), len(self.found) - at - 1
            share = max(MIN_TEXT_CHARS, room // min(followers + 1, 3) - 120) if followers else room
            sizes = range(share, 0 if len(lines) == 1 else MIN_TEXT_CHARS - 1, -40)
            candidates = (wording.line(found, now, size) for size in sizes)
            if line := next((text for text in candidates if len(text) < room), None):
                lines.append(line)
                room, left = room - len(line) - 1, left - 1
                self.taken.append(key := _key(self.scope, found.entry))
                put_newest(GIVEN.of(self.scope.session), key, bool(found.stale), limit=MAX_GIVEN)
        return "\n".join([*lines, *[_more(left)] * bool(left)]) if lines[1:] else ""

    def settle(self, was_printed: bool) -> None:
        for key in () if was_printed else self.taken:
            GIVEN.of(self.scope.session).pop(key, None)
        GIVEN.save(self.scope.session)

    async def add_for_files(self) -> None:
        """The files that this hook's tool call reads, or is about to write."""
        for site, path in self.scope.files[:MAX_FILES]:
            memory = RepoMemory.at(site, self.syncers)
            if store := await memory.syncer.current_store(site):
                await self._add(memory, store.about(path, MAX_ABOUT_A_FILE))

    async def add_for_turn(self, call: HookCall) -> None:
        """A session's start gets its peers' plans. Facts wait for a prompt to choose them by."""
        site = self.scope.home
        memory = site and RepoMemory.at(site, self.syncers)
        if memory and (store := await memory.syncer.current_store(memory.site)):
            for path in _PATH.findall(call.prompt[:2_000])[:MAX_MATCHING]:
                await self._add(memory, store.about(path, MAX_MATCHING))
            await self._add(memory, store.matching(call.prompt, MAX_MATCHING))
            await self._add(memory, store.of_kind("plan", MAX_PLANS))
            if call.moment is not Moment.SESSION_START or call.has_compacted:
                await self._add(memory, store.general(MAX_GENERAL))

    async def _add(self, memory: RepoMemory, entries: Iterable[Entry]) -> None:
        scope, me = self.scope, memory.site.replica.key_of(self.scope.session.id)
        given, offered = GIVEN.of(scope.session), {found.entry.id for _, found in self.found}
        rechecked = 0
        for entry in entries:
            was_stale = given.get(_key(scope, entry))
            is_own = entry.session == me and not scope.agent and entry.kind == "plan"
            # Only a file is cheap enough to look at again, to see if the fact has turned stale.
            may_turn = rechecked < MAX_RECHECKED and any(not x.is_folder for x in entry.anchors)
            if is_own or entry.id in offered or was_stale or (was_stale is False and not may_turn):
                continue
            if self.may_have and not self.may_have(memory, entry):
                continue
            offered.add(entry.id)
            rechecked += was_stale is False
            if len(self.found) >= MAX_CONSIDERED:
                self.more += was_stale is None
                continue
            if found := await memory.live(entry):
                is_news = found.stale and not (found.stale.by and found.stale.by.session == me)
                if was_stale is None or is_news:
                    self.found.append((memory.site, found))


def forget_given(scope: Scope) -> None:
    given = GIVEN.of(scope.session)
    for key in [key for key in given if key.startswith(f"{scope.agent} ")]:
        del given[key]
    if scope.session.record.roots:
        GIVEN.save(scope.session)


def mark_given(session: LocalSession, agent: str, entry: Entry) -> None:
    put_newest(GIVEN.of(session), f"{agent} {entry.id}", False, limit=MAX_GIVEN)
    GIVEN.save(session)


def _key(scope: Scope, entry: Entry) -> str:
    return f"{scope.agent} {entry.id}"


def _more(number: int) -> str:
    return f"{count(number, 'more entry')}: `knoot recall`."
