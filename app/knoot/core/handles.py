"""Names and handles. A name is only a label, so each is tied to the member who used it first."""

import itertools
import re

from knoot.core.commands import Context
from knoot.core.state import Person, State, nfc, put_newest

EVERYONE = "all"
MAX_NAME_CHARS = 32
MAX_REMEMBERED = 2_000


def tidy_name(label: str) -> str:
    """A label as it is shown and typed: one word, with nothing a shell or terminal acts on."""
    return re.sub(r"[^\w.]+", "-", nfc(label)).strip("-.")[:MAX_NAME_CHARS] or "agent"


def for_session(state: State, person: Person, context: Context) -> str:
    """The first of `name`, `name-2`, ... that is neither in use nor somebody else's."""
    in_use = {session.handle.casefold() for session in state.sessions.values()}
    return _first_free(state, person, context, in_use)


def for_person(state: State, person: Person, context: Context) -> str:
    """The handle at which a person with no session can be answered."""
    return _first_free(state, person, context, set())


def _first_free(state: State, person: Person, context: Context, in_use: set[str]) -> str:
    numbered = (f"{person.name}-{number}" for number in itertools.count(2))
    for handle in itertools.chain([person.name], numbered):
        key = handle.casefold()
        if key == EVERYONE or key in in_use:
            continue
        if key in state.handles:
            if state.handles[key] == person:
                return handle
        elif not (members := members_called(key, context)) or person.author in members:
            return handle
    raise AssertionError("the numbers do not run out")


def of_one(state: State, handle: str) -> str:
    """What reaches only the session with this handle, and none of its namesakes.

    `ash` is every session of that name, so the first is `ash-1`, or `ash-01` if that is a name too.
    """
    person = state.handles.get(handle.casefold())
    if person is None or person.name != handle:
        return handle
    spellings = (f"{handle}-{'0' * zeros}1" for zeros in itertools.count())
    return next(x for x in spellings if x.casefold() not in state.handles)


def meant_by(state: State, address: str) -> str:
    """The handle in what `of_one` gave, once that is folded."""
    return address if address in state.handles else re.sub(r"-0*1\Z", "", address)


def members_called(name: str, context: Context) -> list[str]:
    """Members whose address is `name`, or starts with `name@`."""
    return sorted(x for x in context.members if name in (x, x.partition("@")[0]))


def remember(state: State, handle: str, person: Person) -> None:
    put_newest(state.handles, handle.casefold(), person, limit=MAX_REMEMBERED)
