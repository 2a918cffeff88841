"""One saved version of a file, and which versions matter most. No I/O."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from enum import StrEnum
from itertools import pairwise

from msgspec import Struct

from knoot.core.commands import Keeping
from knoot.core.state import Party
from knoot.git.files import Stamp

# A file that is lost more often than this is being generated.
MAX_LOSSES_OF_A_FILE = 5
# A loss that was left alone for this long, while more was destroyed, was probably meant.
FORGIVEN_SECONDS = 3_600
# Versions that ended less far apart than this ended in the same mishap.
MISHAP_SECONDS = 10


class Origin(StrEnum):
    """How a version came about."""

    WORK = "work"
    INTRUDER = "intruder"  # by overwriting someone else's
    REPLACED = "replaced"  # it was in the way of a rescue


class Fate(StrEnum):
    """How it ended."""

    LOST = "lost"  # destroyed by someone who had not written it
    DISCARDED = "discarded"  # removed or reverted, as far as we know by its author
    OVERWRITTEN = "overwritten"  # by a command of its author's
    CHANGED = "changed"  # by a command that kept most of it, or moved it
    EDITED = "edited"  # into the next version
    COMMITTED = "committed"  # git has it


GONE = (Fate.LOST, Fate.DISCARDED)
_DESTROYED = (*GONE, Fate.OVERWRITTEN)


class Copy(Struct, eq=False):
    root: str
    real_path: str
    stamp: Stamp  # of the file, when it was last seen with this content
    size: int
    mode: int
    saved: float
    digest: str = ""  # empty if the content could not be saved
    folder_mode: int = 0o777  # what all the folders above it allowed
    is_staged: bool = False  # it is of the index, which had another version than the tree
    id: int = 0
    authors: tuple[Party, ...] = ()  # whose uncommitted work it holds, the latest last
    suspects: tuple[Party, ...] = ()  # those of them who only had a script running as it came
    owner: str = ""  # the one to name; of a replaced file, whoever ran the rescue
    origin: Origin = Origin.WORK
    fate: Fate | None = None  # None while the file is still this
    lost: float | None = None  # when it stopped being this
    restored: float | None = None
    keeping: Keeping = "saved"

    @property
    def path(self) -> str:
        return self.real_path[len(self.root) + 1 :]

    def mode_below(self, folder_mode: int) -> int:
        """Whoever its folders kept out stays out, though they now allow that much."""
        opened = folder_mode & ~self.folder_mode
        return self.mode & ~(0o070 * bool(opened & 0o010) | 0o007 * bool(opened & 0o001))


def by_worth(past: Iterable[Copy]) -> list[Copy]:
    """Takes them newest first. Every file's latest version outranks any file's older ones."""
    depths: Counter[tuple[str, int]] = Counter()

    def worth(copy: Copy) -> tuple[int, int]:
        is_gone_work = copy.fate in GONE and copy.origin is not Origin.INTRUDER
        rank = GONE.index(copy.fate) if is_gone_work else 2
        depth = depths[copy.real_path, rank] = depths[copy.real_path, rank] + 1
        return rank if depth <= MAX_LOSSES_OF_A_FILE else 2, depth

    return sorted(past, key=worth)


def to_restore(past: Sequence[Copy], writer: str, caller: str) -> Copy:
    """Of one file's versions, newest first, the one that is missed.

    `writer` is the owner of what is there now. Only what has happened since the last restore
    counts, so a repeat picks the same copy.
    """
    last = max(past, key=lambda copy: copy.restored or 0)
    candidates = [copy for copy in past if copy.origin is not Origin.REPLACED]
    since = [copy for copy in candidates if (copy.lost or 0) > (last.restored or 0)]
    work = [copy for copy in since if copy.origin is Origin.WORK]
    # The index loses its version together with the tree, whose version is the later one.
    in_tree = _recent([copy for copy in work if not copy.is_staged])
    likeliest = (
        [x for x in in_tree if x.fate is Fate.LOST or (x.fate in _DESTROYED and x.owner == caller)]
        if any(copy.fate is Fate.LOST for copy in in_tree)
        else [copy for copy in in_tree if copy.fate is not Fate.EDITED]
    )
    by_another = [copy for copy in work if copy.owner != writer]
    return (likeliest or by_another or work or since or [last])[0]


def missed(chosen: Iterable[Copy], reworked: Container[str]) -> list[Copy]:
    """Of the best copy of each file in a folder, those to put back.

    What their own authors destroyed counts only if that was the last mishap, and they have not
    `reworked` the file since.
    """
    candidates = [copy for copy in chosen if copy.origin is not Origin.REPLACED or copy.restored]
    destroyed = [copy for copy in candidates if copy.fate in _DESTROYED]
    destroyed = _recent(sorted(destroyed, key=lambda copy: -(copy.lost or 0)))
    times = [copy.lost or 0 for copy in destroyed]
    began = next((x for x, y in pairwise([*times, 0]) if x - y > MISHAP_SECONDS), 0)
    own = [x for x in destroyed if x.fate is not Fate.LOST and (x.lost or 0) >= began]
    discarded = [
        x for x in own if x.fate is Fate.DISCARDED and (x.restored or x.real_path not in reworked)
    ]
    lost = [copy for copy in destroyed if copy.fate is Fate.LOST]
    return lost + discarded or [copy for copy in own if copy.fate is Fate.OVERWRITTEN]


def _recent(newest_first: list[Copy]) -> list[Copy]:
    latest = next((x.lost or 0 for x in newest_first if x.fate in _DESTROYED), 0)
    return [copy for copy in newest_first if latest - (copy.lost or 0) < FORGIVEN_SECONDS]
