"""The steps by which a command changes refs. Revisions are as it spelled them."""

from typing import Literal

from msgspec import Struct


class RefAction(Struct, frozen=True):
    folder: str  # where git runs


class Unclear(RefAction, frozen=True):
    """A step that we cannot read, so those after it start from we know not where."""


class StageAll(RefAction, frozen=True):
    pass


class Commit(RefAction, frozen=True):
    subject: str = ""  # if it is given
    amends: bool = False
    takes: Literal["index", "all", "paths"] = "index"


class Reset(RefAction, frozen=True):
    revision: str
    keeps: Literal["index", "files", "nothing"]  # as they were before HEAD moved


class SetRef(RefAction, frozen=True):
    ref: str  # in full, or HEAD
    revision: str
    is_forced: bool = True  # else it fails if there is such a ref


class DeleteRef(RefAction, frozen=True):
    ref: str


class RenameBranch(RefAction, frozen=True):
    old: str  # empty for the one that is checked out
    new: str
    is_forced: bool


class Switch(RefAction, frozen=True):
    revision: str
    detaches: bool = False
    is_orphan: bool = False  # `revision` is a new branch, with no history


class Merge(RefAction, frozen=True):
    """Or anything else that brings a revision's changes to HEAD."""

    revision: str


class Rebase(RefAction, frozen=True):
    upstream: str  # empty for all of history
    onto: str = ""
    is_edited: bool = False  # its list of commits is, so any of them may go


class ResumeRebase(RefAction, frozen=True):
    """Or give it up."""

    skips: bool = False  # the commit that it stopped at


class Fetch(RefAction, frozen=True):
    """Or anything else, but a push, that changes remote-tracking refs."""


class Push(RefAction, frozen=True):
    remote: str = ""
    refspecs: tuple[str, ...] = ()
    is_forced: bool = False
    has_lease: bool = False  # git gives up if the remote has moved since the last fetch
    takes_all: bool = False  # every branch
    prunes: bool = False  # and deletes those that only the remote has


class Stash(RefAction, frozen=True):
    pass


class DropStash(RefAction, frozen=True):
    position: int | None  # None for all of them
    is_applied: bool = False


class RemoveWorktree(RefAction, frozen=True):
    root: str
    is_moved: bool = False
