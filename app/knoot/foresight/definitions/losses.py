"""The receiver's side: putting names to another's breaks, from its own copy of the file."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from posixpath import splitext

from msgspec import Struct

from knoot.core.breaks import Break, Form
from knoot.foresight.definitions.forms import Mask
from knoot.foresight.definitions.outlines import (
    SELF,
    STAR,
    SUPER,
    Key,
    Name,
    Outline,
    is_local,
    star_name,
    word_of,
)

_FOLDERS_OWN = ("__init__", "index", "mod")


class Lost(Struct, frozen=True, eq=False):
    """A break, with its name. Each is equal only to itself."""

    key: Key
    name: str
    line: int  # from 1
    change: Break
    mask: Mask
    words: frozenset[str]  # a use of it ends in one of these
    old_forms: tuple[Form, ...] = ()

    @property
    def path(self) -> str:
        return self.key.path

    @property
    def position(self) -> int:
        return self.change.position

    @property
    def is_gone(self) -> bool:
        """Or else it takes other parameters."""
        return not self.change.forms


def recall(path: str, content: bytes, outline: Outline, breaks: Sequence[Break]) -> list[Lost]:
    """`content` is the blob that the breaks are positions in. One that fits nothing is dropped."""
    named = {x.position: (name, x) for name, found in outline.definitions.items() for x in found}
    stars = {x.position: x for x in outline.includes.get((), ())}
    aliases, lost = _aliases(outline), []
    loss = partial(Lost, mask=Mask(content))
    for change in breaks:
        if (change.fate == "reshaped") != bool(change.forms):
            continue
        if change.fate == "unfiled":
            title = module_name(path)
            lost.append(loss(Key(path), title, 1, change, words=frozenset([title])))
        elif change.position in named:
            name, definition = named[change.position]
            key, words = Key(path, name, definition.kind == "field"), {name[-1], *aliases[name[-1]]}
            if change.forms and definition.kind == "type":
                words |= {SELF, SUPER}
            found = loss(
                key,
                _title(outline, name),
                definition.line,
                change,
                words=frozenset(words),
                old_forms=outline.forms(name),
            )
            lost += [] if is_local(name) else [found]
        elif star := stars.get(change.position):
            key, title = Key(path, star_name(star)), f"{word_of(star.steps[-1])}.{STAR}"
            line = content.count(b"\n", 0, star.position) + 1
            lost.append(loss(key, title, line, change, words=frozenset([STAR])))
    return lost


def _aliases(outline: Outline) -> defaultdict[str, list[str]]:
    """The other names that the file gives to each of its own."""
    aliases = defaultdict(list)
    for name, (first, *_) in outline.definitions.items():
        if first.kind != "function" and first.value and not is_local(name):
            aliases[first.value.steps[-1]].append(name[-1])
    return aliases


def _title(outline: Outline, name: Name) -> str:
    is_constructor = len(name) > 1 and name[-1] == outline.rules.constructor
    return name[-2] if is_constructor else name[-1]


def module_name(path: str) -> str:
    *folders, stem = splitext(path)[0].removesuffix(".d").split("/")
    return folders[-1] if folders and stem in _FOLDERS_OWN else stem
