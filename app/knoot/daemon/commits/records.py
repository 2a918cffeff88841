"""What this machine remembers of a repository's commits. It outlives the daemon and the relay."""

from enum import StrEnum, auto

from msgspec import Struct, field

from knoot.core.state import Party
from knoot.git.files import Stamp
from knoot.git.refs import Snapshot

KEEP_SECONDS = 7 * 86_400
MAX_ORIGINS = 2_000
MAX_LOSSES = 1_000


class MadeBy(StrEnum):
    COMMIT = auto()
    AMEND = auto()
    REPLAY = auto()  # by a rebase


class Origin(Struct, omit_defaults=True):
    """How a commit came to be made in this repository. One that was fetched has none."""

    making: MadeBy
    makers: list[Party]  # none if a person did; several if we cannot tell which
    branch: str
    # These three find the commit that a later one is a copy of.
    authorship: str
    subject: str
    files: int  # a checksum of their names
    sharers: list[Party] = []  # others whose uncommitted work it took in
    taken: dict[str, Stamp] = {}  # some of those files, as they were then


class Loss(Struct, omit_defaults=True):
    commit: str
    at: float
    subject: str
    ref: str  # where it was
    owner: str = ""  # a handle
    was_deleted: bool = False  # the ref was, with this commit as its tip
    is_redundant: bool = False  # its changes live on in another commit, or in the files


class RefCommand(Struct, omit_defaults=True, eq=False):
    """A command that may change refs, from when it is let through until it is known to be over."""

    by: Party
    began: int  # in nanoseconds
    roots: list[str]  # the working trees that it runs in
    steps: set[str] = set()  # the kinds of `RefAction` that were read in it
    subjects: list[str] = []  # of the commits it makes; an empty one stands for any
    pops: bool = False  # a stash
    overwrites: dict[str, str] = {}  # by remote-tracking ref: the tip that a push would replace
    is_doubtful: bool = False  # it may well be over


class LedgerFile(Struct):
    version: int
    common_dir: str
    snapshot: Snapshot = field(default_factory=Snapshot)  # up to which the rest accounts
    origins: dict[str, Origin] = {}  # by commit, oldest first
    losses: dict[str, Loss] = {}  # by commit, oldest first
    pins: dict[str, float] = {}  # `.keep` files that we put in the repository, and when
    # By working tree whose HEAD moved on without its files: the commit that they are from.
    old_bases: dict[str, str] = {}
