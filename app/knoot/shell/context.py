"""A shell's state, and what a program can do to the files around it."""

import copy
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import Self

from msgspec import Struct

from knoot.git.files import is_within
from knoot.shell.disk import Disk, Entry, Kind
from knoot.shell.effects import Effects, GitAction, How
from knoot.shell.text import HOLE, is_known
from knoot.shell.tree import Statement

MAX_DEPTH = 100


class Status(IntEnum):
    """Ordered so that `min` is "and", and `max` is "or"."""

    FAILED = 0
    UNKNOWN = 1  # a test whose answer we cannot tell
    LIKELY = 2  # a program that we expect to work
    OK = 3

    @classmethod
    def of(cls, is_true: bool | None) -> "Status":
        return cls.UNKNOWN if is_true is None else cls.OK if is_true else cls.FAILED

    def negated(self) -> "Status":
        return {Status.OK: Status.FAILED, Status.FAILED: Status.OK}.get(self, Status.UNKNOWN)


class Outcome(Struct, frozen=True):
    status: Status = Status.OK
    output: str = ""


DONE = Outcome()
FAILED = Outcome(Status.FAILED)
PRESUMED = Outcome(Status.LIKELY, HOLE)
UNCLEAR = Outcome(Status.UNKNOWN, HOLE)


def together(outcomes: Iterable[Outcome]) -> Outcome:
    """Of a program that goes on after a failure, and reports it at the end."""
    each = list(outcomes)
    status = min((outcome.status for outcome in each), default=Status.OK)
    return Outcome(status, "".join(outcome.output for outcome in each))


class Jump(Exception):
    """`exit`, `return`, `break` or `continue`."""

    def __init__(self, keyword: str, status: Status = Status.OK) -> None:
        self.keyword = keyword
        self.status = status


class Stream(Struct):
    text: str

    def take(self) -> str:
        text, self.text = self.text, "" if is_known(self.text) else HOLE
        return text


class GitSetting(Struct, frozen=True):
    scope: str
    key: str  # in lower case
    value: str | None  # None if it is being unset


class Findings(Struct):
    """Shared by a shell and all of its subshells."""

    effects: Effects
    deadline: float  # in `time.process_time`
    steps: int = 0
    is_changing: bool = False  # it writes something, or would if a search had found more
    lacked_value: bool = False  # a write went unlisted for want of a name or a test's answer
    new_repositories: list[str] = []  # which it makes on its way
    has_unstaged: bool = False  # an earlier git command took changes out of the index
    origins: dict[str, list[str]] = {}  # what was moved to each file
    has_fetched: bool = False  # so a remote branch may not be where it is now
    git_settings: list[GitSetting] = []  # made by `git config` on its way
    git_listings: dict[object, list[GitSetting] | None] = {}  # a cache

    @property
    def is_late(self) -> bool:
        return time.process_time() > self.deadline

    def is_in_new_repository(self, folder: str) -> bool:
        return any(is_within(folder, root) for root in self.new_repositories)


class Shell(ABC):
    """A method that takes a `word` takes a path as the command spelled it, holes and all."""

    def __init__(self, disk: Disk, cwd: str, deadline: float) -> None:
        self.disk = disk
        self.findings = Findings(Effects(), deadline)
        self.cwd = self.first_cwd = cwd
        self.earlier_folders: list[str] = []  # of `pushd`
        self.variables: dict[str, list[str]] = {"@": [], "HOME": [os.path.expanduser("~")]}
        self.exported = {"HOME"}
        self.arrays = {"@"}  # the variables that are
        self.dialect = "bash"
        self.functions: dict[str, Statement] = {}
        self.settings: set[str] = set()  # of `set -o` and `shopt`
        self.stdin = Stream(HOLE)
        self.is_sure = True  # that this point in the script is reached

    @abstractmethod
    def run(self, arguments: list[str]) -> Outcome:
        """Follow a builtin or a program."""

    @abstractmethod
    def follow(self, statement: Statement) -> Outcome: ...

    @abstractmethod
    def follow_script(self, script: str) -> Outcome: ...

    @property
    def is_zsh(self) -> bool:
        return self.dialect == "zsh"

    def follow_in_sh(self, script: str) -> Outcome:
        """As a program runs a command line, whichever shell it was started from."""
        return self.run(["sh", "-c", script])

    def doubt(self) -> Outcome:
        """The shell may stop here, or go on in a way that we do not follow."""
        self.is_sure = False
        return self.unreadable()

    def fork(self) -> Self:
        child = copy.copy(self)
        for name in ("earlier_folders", "variables", "exported", "arrays", "functions", "settings"):
            setattr(child, name, copy.copy(getattr(self, name)))
        return child

    def apart(self, act: Callable[[Self], Outcome]) -> Outcome:
        """In a process of its own, which a `cd` or an `exit` does not outlast."""
        try:
            return act(self.fork())
        except Jump as jump:
            return Outcome(jump.status, HOLE)

    # Looking

    def path(self, word: str, *, follow: bool = True) -> str | None:
        spelled = os.path.join(self.cwd, word)
        if not word or not is_known(spelled) or spelled.count("/") > MAX_DEPTH:
            return None
        if self.findings.is_late and os.path.normpath(spelled) not in self.disk.watched_and_around:
            return None
        return self.disk.resolve(spelled, follow=follow)

    def kind(self, word: str, *, follow: bool = True) -> Kind | None:
        """None if we cannot tell."""
        path = self.path(word, follow=follow)
        if path is None:
            return None if word else Kind.MISSING
        kind = self.disk.kind(path)
        return None if kind is Kind.MISSING and self.disk.is_stale else kind

    def text(self, word: str) -> str:
        if word in ("-", "/dev/stdin"):
            return self.stdin.take()
        return self.disk.text(path) if (path := self.path(word)) else HOLE

    def read(self, word: str, *, is_glimpse: bool = False) -> Outcome:
        """A file whose content the agent gets to see."""
        kind = Kind.DEVICE if word == "-" else self.kind(word)
        if kind in (Kind.MISSING, Kind.FOLDER):
            return FAILED
        effects, path = self.findings.effects, self.path(word)
        if kind is Kind.FILE and path and effects.writes.get(path) is not How.REPLACE:
            effects.reads[path] = effects.reads.get(path) or not is_glimpse
        return Outcome(Status.OK if kind else Status.LIKELY, self.text(word))

    # Changing

    def write(self, word: str, how: How, text: str = HOLE, *, follow: bool = True) -> Outcome:
        """Without `follow`, a link is replaced by the file."""
        path = self.path(word, follow=follow)
        if path is None:
            return self.unlisted() if word else FAILED
        if (kind := self.disk.kind(path)) is Kind.FOLDER:
            return FAILED
        return DONE if kind is Kind.DEVICE else self.change(path, Entry(Kind.FILE, text), how)

    def edit(self, words: Iterable[str], *, follow: bool = True) -> Outcome:
        """Rewrite files that have to exist."""
        return together(
            FAILED if self.kind(word) is Kind.MISSING else self.write(word, How.EDIT, follow=follow)
            for word in words
        )

    def remove(self, word: str, *, recursive: bool = False) -> Outcome:
        path = self.path(word, follow=False)
        if path is None:
            return self.unlisted() if word else FAILED
        kind = self.disk.kind(path)
        if kind is Kind.MISSING or (kind is Kind.FOLDER and not recursive):
            return PRESUMED if self.kind(word) is None else FAILED
        if kind is Kind.FOLDER and self.is_sure:
            effects = self.findings.effects
            effects.removed_folders.add(path)
            effects.moved_folders = {
                x: to for x, to in effects.moved_folders.items() if not is_within(to, path)
            }
        for file in list(self.disk.files_in(path)) if kind is Kind.FOLDER else ():
            self._note(file, How.REMOVE)
        return self.change(path, Entry(Kind.MISSING), How.REMOVE)

    def move_away(self, word: str, to: str) -> Outcome:
        """Remove a file or folder whose content has been put at `to`."""
        path, place = self.path(word, follow=False), self.path(to, follow=False)
        findings, moves = self.findings, dict[str, list[str]]()
        if path and place and self.disk.kind(place) in (Kind.FILE, Kind.FOLDER):
            is_unpacked = self.disk.kind(place) is Kind.FOLDER
            for file in self.disk.files_in(path):
                is_intact = file not in findings.effects.writes
                origins = findings.origins.pop(file, [file] * is_intact)
                new = place + file.removeprefix(path) * is_unpacked
                moves.setdefault(new, []).extend(origins)
        outcome = self.remove(word, recursive=True)
        if path in findings.effects.removed_folders and path and place:
            findings.effects.moved_folders[path] = place
        for new, origins in moves.items():
            findings.origins.setdefault(new, []).extend(origins)
        return outcome

    def change(self, path: str, entry: Entry, how: How) -> Outcome:
        self.findings.is_changing = self.findings.effects.has_side_effects = True
        if Kind.FOLDER not in (entry.kind, self.disk.kind(path)):
            self._note(path, how)
        if self.is_sure:
            self.disk.put(path, entry)
        return DONE

    def files_to_change(self, word: str) -> list[str]:
        """Those in a folder. If it is too big to list, the command is unreadable."""
        self.findings.is_changing = True
        return list(self.disk.files_in(top)) if (top := self.path(word)) else []

    def git(self, action: GitAction) -> None:
        if self.findings.is_in_new_repository(action.folder):
            return
        if self.is_sure and is_known(action.folder, action.revision):
            self.findings.effects.git.append(action)
        else:
            self.unlisted()

    def unreadable(self) -> Outcome:
        """Something runs that may change any file."""
        self.findings.effects.is_partial = self.disk.is_stale = True
        self.findings.effects.folders[self.cwd if is_known(self.cwd) else self.first_cwd] = None
        return PRESUMED

    def side_effect(self) -> Outcome:
        """Something may change that needs no audit, such as a file's mode."""
        self.findings.effects.has_side_effects = True
        return PRESUMED

    def unlisted(self) -> Outcome:
        """A change that we could have named, had we known a value."""
        self.findings.lacked_value = True
        return self.unreadable()

    def _note(self, path: str, how: How) -> None:
        writes = self.findings.effects.writes
        if not self.is_sure:
            self.unlisted()
        elif how is not How.EDIT or path not in writes:
            writes[path] = how
            self.findings.origins.pop(path, None)  # what was moved there is lost after all


Program = Callable[[Shell, list[str]], Outcome]
