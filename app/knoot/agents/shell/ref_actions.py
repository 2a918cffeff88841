"""The steps by which a command changes refs. Revisions are as it spelled them."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class RefAction:
    folder: str  # where git runs


@dataclass(frozen=True)
class Unclear(RefAction):
    """A step that we cannot read, so those after it start from we know not where."""


@dataclass(frozen=True)
class StageAll(RefAction):
    pass


@dataclass(frozen=True)
class Commit(RefAction):
    subject: str = ""  # if it is given
    amends: bool = False
    takes: Literal["index", "all", "paths"] = "index"


@dataclass(frozen=True)
class Reset(RefAction):
    revision: str
    keeps: Literal["index", "files", "nothing"]  # as they were before HEAD moved


@dataclass(frozen=True)
class SetRef(RefAction):
    ref: str  # in full, or HEAD
    revision: str
    is_forced: bool = True  # else it fails if there is such a ref


@dataclass(frozen=True)
class DeleteRef(RefAction):
    ref: str


@dataclass(frozen=True)
class RenameBranch(RefAction):
    old: str  # empty for the one that is checked out
    new: str
    is_forced: bool


@dataclass(frozen=True)
class Switch(RefAction):
    revision: str
    detaches: bool = False
    is_orphan: bool = False  # `revision` is a new branch, with no history


@dataclass(frozen=True)
class Merge(RefAction):
    """Or anything else that brings a revision's changes to HEAD."""

    revision: str


@dataclass(frozen=True)
class Rebase(RefAction):
    upstream: str  # empty for all of history
    onto: str = ""
    is_edited: bool = False  # its list of commits is, so any of them may go


@dataclass(frozen=True)
class ResumeRebase(RefAction):
    """Or give it up."""

    skips: bool = False  # the commit that it stopped at


@dataclass(frozen=True)
class Fetch(RefAction):
    """Or anything else, but a push, that changes remote-tracking refs."""


@dataclass(frozen=True)
class Push(RefAction):
    remote: str = ""
    refspecs: tuple[str, ...] = ()
    is_forced: bool = False
    has_lease: bool = False  # git gives up if the remote has moved since the last fetch
    takes_all: bool = False  # every branch
    prunes: bool = False  # and deletes those that only the remote has


@dataclass(frozen=True)
class Stash(RefAction):
    pass


@dataclass(frozen=True)
class DropStash(RefAction):
    position: int | None  # None for all of them
    is_applied: bool = False


@dataclass(frozen=True)
class RemoveWorktree(RefAction):
    root: str
    is_moved: bool = False
