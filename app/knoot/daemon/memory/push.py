"""Giving a session the entries that bear on what it is doing: each once, and briefly."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from knoot.agents.base import Moment
from knoot.core.entries import Entry
from knoot.core.state import put_newest
from knoot.core.text import count
from knoot.daemon.memory import wording
from knoot.daemon.memory.repo_memory import MAX_PLANS, Found, RepoMemory
from knoot.daemon.memory.syncer import Syncers
from knoot.daemon.workspace.sessions import LocalSession
from knoot.daemon.workspace.sites import Site
from knoot.daemon.workspace.visit import Visit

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
_PATH = re.compile(r"\w[\w.-]*(?:/[\w.-]*\w)+")


@dataclass
class Offer:
    """What a hook could say, most wanted first."""

    visit: Visit
    may_have: Callable[[RepoMemory, Entry], bool]
    found: list[tuple[Site, Found]] = field(default_factory=list)
    more: int = 0
    taken: list[str] = field(default_factory=list)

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
                self.taken.append(key := _key(self.visit, found.entry))
                put_newest(self.visit.session.given, key, bool(found.stale), limit=MAX_GIVEN)
        return "\n".join([*lines, *[_more(left)] * bool(left)]) if lines[1:] else ""

    def settle(self, was_printed: bool) -> None:
        for key in () if was_printed else self.taken:
            self.visit.session.given.pop(key, None)
        self.visit.session.save_part("given")

    def add(self, memory: RepoMemory, entries: Iterable[Entry]) -> None:
        visit, me = self.visit, memory.site.replica.key_of(self.visit.call.session)
        given, offered = visit.session.given, {found.entry.id for _, found in self.found}
        rechecked = 0
        for entry in entries:
            was_stale = given.get(_key(visit, entry))
            is_own = entry.session == me and not visit.agent and entry.kind == "plan"
            # Only a file is cheap enough to look at again, to see if the fact has turned stale.
            may_turn = rechecked < MAX_RECHECKED and any(not x.is_folder for x in entry.anchors)
            if is_own or entry.id in offered or was_stale or (was_stale is False and not may_turn):
                continue
            if not self.may_have(memory, entry):
                continue
            offered.add(entry.id)
            rechecked += was_stale is False
            if len(self.found) >= MAX_CONSIDERED:
                self.more += was_stale is None
                continue
            for found in memory.live([entry]):
                is_news = found.stale and not (found.stale.by and found.stale.by.session == me)
                if was_stale is None or is_news:
                    self.found.append((memory.site, found))


async def for_files(offer: Offer, syncers: Syncers) -> Offer:
    """The files that this hook's tool call reads, or is about to write."""
    for site, path in offer.visit.files[:MAX_FILES]:
        memory = RepoMemory.at(site, syncers)
        if store := await memory.syncer.current_store(site):
            offer.add(memory, store.about(path, MAX_ABOUT_A_FILE))
    return offer


async def for_turn(offer: Offer, syncers: Syncers) -> Offer:
    """A session's start gets its peers' plans. The facts wait for a prompt to choose them by."""
    site, call = offer.visit.home, offer.visit.call
    memory = site and RepoMemory.at(site, syncers)
    if memory and (store := await memory.syncer.current_store(memory.site)):
        for path in _PATH.findall(call.prompt[:2_000])[:MAX_MATCHING]:
            offer.add(memory, store.about(path, MAX_MATCHING))
        offer.add(memory, store.matching(call.prompt, MAX_MATCHING))
        offer.add(memory, store.of_kind("plan", MAX_PLANS))
        if call.moment is not Moment.SESSION_START or call.has_compacted:
            offer.add(memory, store.general(MAX_GENERAL))
    return offer


def forget_given(visit: Visit) -> None:
    given = visit.session.given
    for key in [key for key in given if key.startswith(f"{visit.agent} ")]:
        del given[key]
    if visit.session.record.roots:
        visit.session.save_part("given")


def mark_given(session: LocalSession, agent: str, entry: Entry) -> None:
    put_newest(session.given, f"{agent} {entry.id}", False, limit=MAX_GIVEN)
    session.save_part("given")


def _key(visit: Visit, entry: Entry) -> str:
    return f"{visit.agent} {entry.id}"


def _more(number: int) -> str:
    return f"{count(number, 'more entry')}: `knoot recall`."
