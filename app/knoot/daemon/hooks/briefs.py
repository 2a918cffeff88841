"""The brief at session start and each prompt: who else is here, and what has changed."""

import posixpath
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

from msgspec import Struct

from knoot.core import conflicts
from knoot.core.names import folders_above
from knoot.core.state import PERSON, Session, State, Write
from knoot.core.teamwork import roster
from knoot.core.text import count, duration, listing, quote, word
from knoot.daemon.workspace.sessions import Briefed, PeerSeen

MAX_CHARS = 950
# With more peers than this, only those near the session's files are described.
CROWD = 4
MAX_CHANGES_CHARS = 260
HOW_TO = (
    'To message a session: knoot msg HANDLE "text" (or all). `knoot who` lists them.',
    'To get answers: knoot ask HANDLE "question"... Shared tasks: `knoot task ls`.',
    'To leave a fact for the team: knoot remember --name NAME "text" (see `knoot recall`).',
)


class Peer(Struct, frozen=True):
    session: Session
    held: list[str]
    written: list[str]
    description: str
    newest_lease: int


def compose(
    state: State,
    me: Session,
    before: Briefed,
    files: Collection[str],
    now: datetime,
    *,
    opening: bool,
    caveat: str = "",
    budget: int = MAX_CHARS,
) -> tuple[str, Briefed]:
    """The brief, which is empty if nothing is new, and what the session knows once it has read it.

    `files` are those it has read or written lately. `caveat` says who cannot be seen from here.
    """
    writes = [write for write in reversed(state.writes.values()) if write.by.session != me.key]
    peers = [_peer(state, x, writes) for x in state.sessions.values() if x.key != me.key]
    after = Briefed(
        handle=before.handle,
        peers={peer.session.key: _seen(peer.session) for peer in peers},
        newest_lease=max((peer.newest_lease for peer in peers), default=0),
        newest_write=max((x.at for x in writes if not x.is_assumed), default=before.newest_write),
        assumed=[write.made for write in writes if write.is_assumed],
        is_new=False,
    )
    on_line = [write for write in writes if conflicts.same_line(write.by.place, me.place)]
    # A session that is new has no last turn for anything to have changed since.
    newer = [] if before.is_new else [x for x in on_line if x.at > before.newest_write]
    changed = [write for write in newer if write.made not in before.assumed]
    left = [seen.handle for key, seen in before.peers.items() if key not in after.peers]
    is_news = changed or after.peers != before.peers or after.newest_lease > before.newest_lease
    if not opening and not is_news:
        return "", after

    mine = {*files, *(lease.path for lease in state.leases_of(me))}
    mine |= {write.path for write in state.writes.values() if write.by.session == me.key}
    nearness = _Nearness(mine)
    head, tail = [], []
    if opening or before.handle != me.handle:
        head = [f"You are {me.handle} in a repository that other agents share. {caveat}".strip()]
        head += HOW_TO
        after.handle = me.handle
    if changed:
        tail.append(_changes(changed, me, nearness))
    if left:
        tail.append(f"No longer here: {listing(left, most=3)}.")
    room = budget - len("\n".join(["knoot: ", *head, *tail]))
    return "knoot: " + "\n".join([*head, *_roster(peers, me, nearness, now, room), *tail]), after


class _Nearness:
    """How close a path is to a session's own files: the same file, folder, or parent folders."""

    def __init__(self, mine: Collection[str]) -> None:
        self.has_files = bool(mine)
        self._files = mine
        self._folders = {posixpath.dirname(path) for path in mine}
        self._ancestors = {parent for path in mine for parent in folders_above(path)}

    def of(self, path: str) -> int:
        shared = sum(parent in self._ancestors for parent in folders_above(path))
        is_in_folder = posixpath.dirname(path) in self._folders
        return shared + 10 * is_in_folder + 100 * (path in self._files)

    def nearest_first(self, paths: Iterable[str]) -> list[str]:
        return sorted(paths, key=self.of, reverse=True)


def _peer(state: State, session: Session, writes: Sequence[Write]) -> Peer:
    leases = state.leases_of(session)
    held = list(dict.fromkeys(lease.path for lease in leases))
    written = [write.path for write in writes if write.by.session == session.key]
    newest_lease = max((lease.id for lease in leases), default=0)
    return Peer(session, held, written, roster.tag_of(state, session.key).description, newest_lease)


def _seen(session: Session) -> PeerSeen:
    return PeerSeen(session.handle, session.intent, session.place.branch)


def _roster(
    peers: list[Peer], me: Session, nearness: _Nearness, now: datetime, room: int
) -> list[str]:
    if not peers:
        return ["Nobody else is here now."]

    def closeness(peer: Peer) -> int:
        return max(map(nearness.of, peer.held + peer.written), default=0)

    ranked = sorted(peers, key=lambda peer: (closeness(peer), peer.session.seen), reverse=True)
    if len(peers) > CROWD and nearness.has_files:
        ranked = [peer for peer in ranked[:CROWD] if closeness(peer)]

    def lines_for(shown: list[Peer], intent_chars: int, files: int) -> list[str]:
        lines = [f"Also here: {count(len(peers), 'session')}."]
        lines += [_describe(peer, me, nearness, now, intent_chars, files) for peer in shown]
        if rest := len(peers) - len(shown):
            lines.append(f"- {rest} more not shown; `knoot who` lists them all.")
        return lines

    # Everyone in full if that fits, else in short, else fewer of them.
    choices = [lines_for(ranked[:12], 160, 3)]
    choices += [lines_for(ranked[:number], 80, 2) for number in range(min(len(ranked), 12), -1, -1)]
    return next((x for x in choices if len("\n".join(x)) < room), choices[-1])


def _describe(
    peer: Peer, me: Session, nearness: _Nearness, now: datetime, intent_chars: int, files: int
) -> str:
    session = peer.session
    notes = ["a person"] * (session.client == PERSON) + [word(session.place.branch, 40)]
    if session.place.tree == me.place.tree:
        notes.append("this checkout")
    if session.has_gone_quiet(now):
        notes.append(f"idle {duration((now - session.seen).total_seconds())}")
    text = f"- {session.handle} ({', '.join(notes)})"
    if peer.description:
        text += f" role: {quote(peer.description, intent_chars // 2)}"
    if session.intent:
        text += f" working on {quote(session.intent, intent_chars)}"
    if paths := peer.held or peer.written:
        names = [word(path, 70) for path in nearness.nearest_first(paths)]
        text += f" {'holds' if peer.held else 'wrote'} {listing(names, most=files)}"
    return text


def _changes(writes: Sequence[Write], me: Session, nearness: _Nearness) -> str:
    latest = {write.path: write for write in reversed(writes)}
    items = []
    for path in nearness.nearest_first(latest):
        by = latest[path].by
        elsewhere = "" if by.place.tree == me.place.tree else ", another checkout"
        items.append(f"{word(path, 70)} ({by.handle}{elsewhere})")
    listings = (listing(items, most) for most in range(min(len(items), 10), 0, -1))
    shown = next((x for x in listings if len(x) <= MAX_CHANGES_CHARS), count(len(items), "file"))
    return f"Changed since your last turn: {shown}."
