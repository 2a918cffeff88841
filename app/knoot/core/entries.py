"""Memory entries: facts, derived knowledge and plans. Their bodies are kept out of the log."""

import hashlib
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Raw, Struct

from knoot.core.names import Commit, Label, RepoPath
from knoot.core.state import Place, fold

MAX_TEXT_BYTES = 16 * 1024
MAX_NAME_CHARS = 100
MAX_ANCHORS = 50

Kind = Literal["fact", "cache", "plan", "tombstone"]
Hex = Annotated[str, Meta(pattern=r"\A[0-9a-f]{0,128}\Z")]


class Anchor(Struct, frozen=True, omit_defaults=True):
    """A file or folder that an entry is about."""

    path: RepoPath
    digest: Hex = ""  # of its bytes at the time; empty if it was too big to hash
    is_folder: bool = False

    def covers(self, path: str) -> bool:
        mine, other = fold(self.path), fold(path)
        return other == mine or (self.is_folder and other.startswith(f"{mine}/"))


class Line(Struct, frozen=True, omit_defaults=True):
    """The branch that an entry was written on."""

    branch: Label
    is_trunk: bool = False
    # Its tip then and, for clones that never get that, the last that it shared with the main line.
    commits: Annotated[tuple[Commit, ...], Meta(max_length=2)] = ()


class Entry(Struct, kw_only=True, omit_defaults=True):
    """A tombstone has no name or text. It erases what came before it on its topic."""

    id: Hex
    repo: Label
    kind: Kind
    topic: Hex
    clock: Annotated[int, Meta(ge=0, lt=2**62)]
    created: Annotated[datetime, Meta(tz=True)]
    author: Label
    name: Annotated[str, Meta(max_length=MAX_NAME_CHARS)] = ""
    text: Annotated[str, Meta(max_length=MAX_TEXT_BYTES)] = ""
    anchors: Annotated[list[Anchor], Meta(max_length=MAX_ANCHORS)] = []
    handle: Label = ""
    session: Annotated[str, Meta(max_length=512)] = ""
    tree: Label = ""  # where the anchors were hashed
    line: Line | None = None

    def is_of_another_branch(self, place: Place) -> bool:
        return self.line is not None and self.line.branch != place.branch

    @property
    def rank(self) -> tuple[int, str]:
        """On one topic, the highest is current. It is signed, so the relay has no say in it."""
        return self.clock, self.id


class Signed(Struct):
    entry: Raw  # exactly the bytes that were signed
    signer: Hex  # a device's public key
    signature: Hex

    def open(self) -> Entry:
        """Raises msgspec.DecodeError. Does not check the signature."""
        return msgspec.json.decode(self.entry, type=Entry)


def topic_of(name: str) -> str:
    """Entries of one name share it, and it lets a tombstone leave the name out."""
    return hashlib.sha256(fold(" ".join(name.split())).encode()).hexdigest()[:32]


def next_clock(latest: int, now: datetime) -> int:
    """Later than all that the writer has seen and, among writers who have not met, by the time."""
    return max(latest + 1, round(now.timestamp() * 1000))


def histories(entries: Iterable[Entry]) -> list[list[Entry]]:
    """Each topic's versions, current first; and the most recently written topic first."""
    topics: dict[str, list[Entry]] = {}
    erased: set[str] = set()
    for entry in sorted(entries, key=lambda entry: entry.rank, reverse=True):
        if entry.kind == "tombstone":
            erased.add(entry.topic)
        elif entry.topic not in erased:
            topics.setdefault(entry.topic, []).append(entry)
    return list(topics.values())
