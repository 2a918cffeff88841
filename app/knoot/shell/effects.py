"""The result of reading a command. Every path in it is absolute, with links followed."""

from enum import Flag, StrEnum, auto

from msgspec import Struct

from knoot.git.files import is_within
from knoot.shell.ref_actions import RefAction


class How(StrEnum):
    REPLACE = auto()  # the new content owes nothing to the old
    EDIT = auto()
    REMOVE = auto()


class FileStatus(Flag):
    """What git would say of a file. One file can be both staged and unstaged."""

    NOTHING = 0
    CLEAN = auto()
    UNSTAGED = auto()
    STAGED = auto()
    ADDED = auto()  # in the index, and not in HEAD
    UNTRACKED = auto()
    BURIED = auto()  # untracked, in a folder that has no tracked file
    IGNORED = auto()
    CHANGED = UNSTAGED | STAGED | ADDED
    TRACKED = CLEAN | CHANGED
    NEW = UNTRACKED | BURIED
    UNCOMMITTED = CHANGED | NEW | IGNORED


class Move(StrEnum):
    DISCARD = auto()  # rewrites, removes or sets aside the files it reaches
    SWEEP = auto()  # stages or commits them
    UNSTASH = auto()
    DROP_STASH = auto()


class GitAction(Struct, frozen=True):
    folder: str
    name: str  # the subcommand
    move: Move
    reach: FileStatus = FileStatus.NOTHING
    pathspecs: tuple[str, ...] = ()  # none: the whole tree
    narrower: str = ""  # the same for chosen files, which go after it
    spared: tuple[str, ...] = ()  # pathspecs that exclude a file even from a folder that goes
    revision: str = ""  # files that differ there are reached too; or, the stash meant
    only_if_clean: bool = False  # git itself gives up if a file that it reaches has changes
    only_during: tuple[str, ...] = ()  # it does nothing unless git's folder has one of these
    recurses: bool = False  # into submodules
    removes_repositories: bool = False  # untracked ones, such as a worktree inside the tree
    commits: bool = False  # what it sweeps in, it also commits

    @property
    def makes_stash(self) -> bool:
        return self.name == "stash"


class Effects(Struct):
    writes: dict[str, How] = {}
    overflow: list[str] = []  # more of them, too many to claim
    unlisted: list[str] = []  # folders too big to look for more in
    moved: set[str] = set()  # removed, but they live on under another name
    removed_folders: set[str] = set()  # or moved
    moved_folders: dict[str, str] = {}  # with where to
    # Of the files as they were before it, with whether enough was shown to call them read again.
    reads: dict[str, bool] = {}
    reformats: dict[str, None] = {}  # watched files in a folder that a formatter is run on
    git: list[GitAction] = []
    refs: list[RefAction] = []  # in order
    is_partial: bool = False  # it may change files that are not listed
    # Where it may do so as its own writing, which what git brings in is not.
    folders: dict[str, None] = {}
    brings_commits: bool = False  # a pull, merge, rebase or checkout
    outlives_call: bool = False  # it leaves a job in the background
    touches_git: bool = False  # it may change the index, refs or worktrees
    has_side_effects: bool = False  # it may change what needs no audit, such as a file's mode
    failure: str = ""  # why it was not read at all, as a sentence

    @property
    def is_read_only(self) -> bool:
        changes = self.writes or self.removed_folders or self.reformats or self.git or self.refs
        return not (changes or self.is_partial or self.touches_git or self.has_side_effects)

    @property
    def repository_cleans(self) -> list[GitAction]:
        return [action for action in self.git if action.removes_repositories]

    def destroys(self, path: str) -> bool:
        """Whether it goes with a folder that is removed, and not just moved."""
        folders = self.removed_folders - self.moved_folders.keys()
        return any(is_within(path, folder) for folder in folders)

    @classmethod
    def unknown(cls, cwd: str, failure: str = "") -> "Effects":
        return cls(is_partial=True, folders={cwd: None}, failure=failure)


class Question(Struct, frozen=True):
    command: str
    cwd: str
    watched: list[str]  # files that no search may miss, however big the tree is
    dialect: str = "bash"  # the shell that will run it
