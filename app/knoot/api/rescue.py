"""Saved copies of overwritten work, and lost commits."""

from datetime import datetime

from msgspec import UNSET, Struct, UnsetType

from knoot.api.base import Request


class SavedCopy(Struct, tag_field="kind", tag="file"):
    id: int
    path: str
    removed_tree: str | None
    ts: datetime
    size: int
    sha256: str
    owner: str
    origin: str  # see `knoot.daemon.saving.copies` for this and the next
    fate: str | None
    staged: bool
    restored: bool | UnsetType = UNSET  # False if the file was like this already
    replaced: int | UnsetType | None = UNSET  # the copy of what it took the place of


class LostCommit(Struct, kw_only=True):
    commit: str
    ts: datetime
    owner: str
    subject: str
    branch: str
    restored: bool | UnsetType = UNSET  # False if a branch had it already
    restored_to: str | UnsetType = UNSET
    submodule: str | None


class Rescued(Struct):
    copies: list[SavedCopy]
    commits: list[LostCommit]


class Rescue(Request[Rescued]):
    """List them, or put them back. It needs neither the relay nor a key that works."""

    SECONDS = 300
    name: str | None = None  # of a file, a folder, a commit or a branch
    restore: bool = False
    copy: int | None = None
