"""Files that take a slot in a sequence: the next number in a folder, or a migration's parent."""

import posixpath
import re
from collections.abc import Collection, Container, Iterator

from knoot.core.footprints import Clash, Layer

# Some tools give each migration a numbered folder.
_IN_OWN_FOLDER = ("up.sql", "down.sql", "migration.sql")
_VERSIONED = re.compile(r"(v)(\d+(?:[._]\d+)*)__", re.IGNORECASE)  # Flyway
_NUMBERED = re.compile(r"([a-z]*)[-_ ]?(\d{1,20})(?:[-_ ]|\.\w+\Z|\Z)", re.IGNORECASE)
_DATED = re.compile(r"(?:19|20)\d\d[-_]?[01]\d[-_]?[0-3]\d(?!\d)")
# By its form alone: padded with zeros, a timestamp, Flyway's, or a numbered SQL script.
_CONVENTIONAL = re.compile(
    r"(?:adr[-_ ]?)?(?:0\d\d|\d{14})|v[\d._]+__|\d+_.*\.sql\Z", re.IGNORECASE
)

_COMMENT = re.compile(r"#.*")
_DJANGO = re.compile(r"^\s+dependencies\b[^=\n]*=\s*([\[(].*?)(?=^\s+\w+ *[=:]|\Z)", re.M | re.S)
_DEPENDENCY = re.compile(r"""[\[(]\s*u?['"](\w+)['"]\s*,\s*u?['"]([\w.-]+)['"]""")
_ALEMBIC = re.compile(r"^down_revision\b[^=\n]*=\s*([\[(][^\])]*|.*)", re.MULTILINE)
_OWN_BRANCH = re.compile(r"""^branch_labels\b[^=\n]*=.*['"]""", re.MULTILINE)
_QUOTED = re.compile(r"""['"]([^'"\n]+)['"]""")

Number = tuple[str, tuple[int, ...]]  # with what comes before it


def place_of(path: str) -> tuple[str, str]:
    """The folder that holds the sequence, and the name of this member of it."""
    folder, name = posixpath.split(path)
    return posixpath.split(folder) if name in _IN_OWN_FOLDER and folder else (folder, name)


def number_of(name: str) -> Number | None:
    found = None if _DATED.match(name) else _VERSIONED.match(name) or _NUMBERED.match(name)
    if not found:
        return None
    parts = re.split("[._]", re.sub(r"(?:[._]0+)+\Z", "", found[2]))  # 2.0 is 2
    return found[1].lower(), tuple(map(int, parts))


def is_next(name: str, taken: Collection[Number]) -> bool:
    """Given the numbers in its folder. Where one comes twice, they are not meant to be unique."""
    if (number := number_of(name)) is None or number in taken:
        return False
    prefix, (*major, last) = number
    return bool(_CONVENTIONAL.match(name)) or (prefix, (*major, last - 1)) in taken


def may_have_parents(path: str) -> bool:
    return path.endswith(".py") and bool(re.search("migrat|alembic|versions|revisions", path))


def parents_of(path: str, content: bytes, files: Container[str]) -> list[str]:
    """What a Django or Alembic migration follows in its own line."""
    source = _COMMENT.sub("", content.decode("utf-8-sig", errors="replace"))
    if revision := _ALEMBIC.search(source):
        return [] if _OWN_BRANCH.search(source) else _QUOTED.findall(revision[1]) or ["the start"]
    listed, folder = _DJANGO.search(source), posixpath.dirname(path)
    needs = _DEPENDENCY.findall(listed[1] if listed else "")
    own = [name for label, name in needs if label == posixpath.basename(posixpath.dirname(folder))]
    # An app's label need not be its folder's name.
    return own or sorted(name for _, name in needs if f"{folder}/{name}.py" in files)[-1:]


def clashes(mine: Layer, theirs: Layer) -> list[Clash]:
    taken = dict(_slots(theirs, mine))
    found = {
        path: Clash("sequence", path, taken[slot])
        for slot, path in _slots(mine, theirs)
        if slot in taken and _stem(path) != _stem(taken[slot])
    }
    return [*found.values()]


def _slots(layer: Layer, other: Layer) -> Iterator[tuple[str, str]]:
    """A file that both sides add is one file."""
    for path, change in layer.items():
        if change.slots and path not in other:
            yield from ((slot, change.moved_to or path) for slot in change.slots)


def _stem(path: str) -> str:
    """Which the two halves of one migration share, as in 0005_a.up.sql and 0005_a.down.sql."""
    return re.sub(r"(?:\.[a-z]\w*)+\Z", "", place_of(path)[1])
