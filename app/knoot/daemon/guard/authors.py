"""Who wrote a version of a file, and what became of the one before it. No I/O."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from knoot.core.commands import session_id
from knoot.core.state import Party
from knoot.daemon.guard.activity import Activity, Kind
from knoot.daemon.guard.blame import AFTERMATH_NS
from knoot.daemon.saving.copies import Fate

# Whoever changes a file while no call is running.
PERSON = Party(session="", handle="a person", person=True)
MAX_AUTHORS = 6
MAX_COMPARED_BYTES = 2**17
_WORD = re.compile(rb"[\w\x80-\xff]+")


def suspects(
    calls: Iterable[Activity], real_path: str, since: int, until: int, *, is_gone: bool
) -> list[Activity]:
    """The calls that can have changed a file between two moments, the latest first.

    Each kind of call counts only if there is none of the likelier kinds.
    """
    possible = (call for call in calls if call.heads or real_path in call.touches)
    running = [x for x in possible if x.kind is not Kind.REFUSED and x.spans(since, until)]
    running.sort(key=lambda call: -call.began)
    here = [call for call in running if runs_around(call, real_path)]
    scripts = [call for call in here if call.kind is Kind.UNREADABLE]
    return (
        [call for call in running if real_path in call.touches][:1]
        or [x for x in running if is_gone and any(y.reach(real_path) for y in x.discards)][:1]
        or [call for call in scripts if not call.is_doubtful]
        or scripts
        or [call for call in here if call.kind is Kind.EDITOR]
    )


def jobs(calls: Iterable[Activity], real_path: str, moment: int) -> list[Activity]:
    """The calls that may have left something running there, the latest first."""
    left = [x for x in calls if x.spans(moment - AFTERMATH_NS, moment)]
    return sorted((x for x in left if runs_around(x, real_path)), key=lambda call: -call.began)


def runs_around(call: Activity, real_path: str) -> bool:
    return any(real_path.startswith(f"{root}/") for root in call.heads)


def is_same(one: Party, other: Party) -> bool:
    """A session's key has its device in it, which changes with the machine's key."""
    return session_id(one.session) == session_id(other.session)


def others(authors: Iterable[Party], than: Sequence[Party]) -> list[Party]:
    return [author for author in authors if not any(is_same(author, x) for x in than)]


def joined(earlier: Iterable[Party], writer: Party) -> tuple[Party, ...]:
    return (*others(earlier, [writer])[: MAX_AUTHORS - 1], writer)


def builds_on(before: bytes, after: bytes, base: bytes = b"") -> bool:
    """Whether most of what was written on top of `base` is still there, if only reformatted."""
    given = set(base[:MAX_COMPARED_BYTES].splitlines())
    old, new = (
        Counter(
            word
            for line in content[:MAX_COMPARED_BYTES].splitlines()
            if line not in given
            for word in _WORD.findall(line)
        )
        for content in (before, after)
    )
    return not old or 2 * (old & new).total() > old.total()


def fate(*, is_gone: bool, is_kept: bool, has_victims: bool, by_command: bool) -> Fate:
    if is_kept:
        return Fate.CHANGED if by_command else Fate.EDITED
    if has_victims:
        return Fate.LOST
    return Fate.DISCARDED if is_gone else Fate.OVERWRITTEN if by_command else Fate.EDITED
