"""Who wrote a version of a file, and what became of the one before it. No I/O."""

import re
from collections import Counter
from collections.abc import Iterable

from knoot.core.commands import session_id
from knoot.core.state import Party
from knoot.daemon.guard.blame import AFTERMATH_NS
from knoot.daemon.workspace.activity import Activity, Kind
from knoot.git.files import is_within

# Whoever changes a file while no call is running.
PERSON = Party(session="", handle="a person", person=True)
START_NS = 10 * 10**9
MAX_AUTHORS = 6
MAX_COMPARED_BYTES = 2**17
_WORD = re.compile(rb"[\w\x80-\xff]+")


def suspects(
    calls: Iterable[Activity], root: str, real_path: str, since: int, until: int, *, is_gone: bool
) -> list[Activity]:
    """The calls that can have changed a file between two moments, the latest first.

    Each kind of call counts only if there is none of the likelier kinds.
    """
    possible = (call for call in calls if call.heads or real_path in call.touches)
    running = [x for x in possible if x.kind is not Kind.REFUSED and x.spans(since, until)]
    running.sort(key=lambda call: -call.began)
    here = [call for call in running if _reaches(call, root, real_path)]
    scripts = [call for call in here if call.kind is Kind.UNREADABLE]
    return (
        [call for call in running if real_path in call.touches][:1]
        or [x for x in running if is_gone and any(y.reach(real_path) for y in x.discards)][:1]
        or [call for call in scripts if not call.is_doubtful and real_path in call.mentions]
        or [call for call in scripts if not call.is_doubtful]
        or scripts
        or [call for call in here if call.kind is Kind.EDITOR]
    )


def job(
    calls: Iterable[Activity], root: str, real_path: str, moment: int, *, is_new: bool
) -> Party:
    """Whose is a change that came with no call open, given those that may have left a job running.

    A server can run for hours while a person edits, and to take their work for an agent's would let
    that agent discard it unasked. So a job gets only what its command names, and during its turn
    new files and whatever changes as it starts.
    """
    for call in sorted(calls, key=lambda call: -call.began):
        is_starting = call.spans(moment - START_NS, moment)
        is_expected = is_new and real_path in call.mentions
        is_expected |= (is_new or is_starting) and not call.is_turn_over
        is_its = real_path in call.touches or (is_expected and _reaches(call, root, real_path))
        if is_its and call.spans(moment - AFTERMATH_NS, moment):
            return call.party
    return PERSON


def _reaches(call: Activity, root: str, real_path: str) -> bool:
    """It runs in the file's tree or one around it, or it mentions the file or a folder of it."""
    return any(real_path.startswith(f"{x}/") for x in call.heads) or any(
        is_within(real_path, x) and len(x) >= len(root) for x in call.mentions
    )


def others(authors: Iterable[Party], than: Iterable[Party]) -> list[Party]:
    """By id, since a session's key has its device in it, which changes with the machine's key."""
    ids = {session_id(party.session) for party in than}
    return [author for author in authors if session_id(author.session) not in ids]


def joined(earlier: Iterable[Party], writer: Party) -> tuple[Party, ...]:
    return (*others(earlier, [writer])[: MAX_AUTHORS - 1], writer)


def builds_on(before: bytes, after: bytes, base: bytes = b"") -> bool:
    """Whether most of what was written on top of `base` is still there, if only reformatted."""
    old, new = _words(before, base), _words(after, base)
    return not old or 2 * (old & new).total() > old.total()


def only_tidies(before: bytes, after: bytes) -> bool:
    """Whether it keeps most words and has no more of them, as after a formatter or a fixer."""
    return builds_on(before, after) and _words(after).total() <= _words(before).total()


def _words(content: bytes, base: bytes = b"") -> Counter[bytes]:
    given = set(base[:MAX_COMPARED_BYTES].splitlines())
    lines = (x for x in content[:MAX_COMPARED_BYTES].splitlines() if x not in given)
    return Counter(word for line in lines for word in _WORD.findall(line))
