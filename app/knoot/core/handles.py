"""Names and handles. A name is only a label, so each is tied to the member who used it first."""

import itertools
import re
from collections.abc import Iterable

from knoot.core.commands import Context, Refused
from knoot.core.names import LOCAL_MEMBER
from knoot.core.state import Person, State, nfc, put_newest
from knoot.core.text import word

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
    team = context.members | context.outsiders  # one who is let in later finds their name free
    for handle in itertools.chain([person.name], numbered):
        key = handle.casefold()
        if key == EVERYONE or key in in_use:
            continue
        if key in state.handles:
            if state.handles[key] == person:
                return handle
        elif not (members := _called(key, team)) or person.author in members:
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
    return _called(name, context.members)


def _called(name: str, addresses: Iterable[str]) -> list[str]:
    return sorted(x for x in addresses if name in (x, x.partition("@")[0]))


def is_address(name: str) -> bool:
    return "@" in name or name == LOCAL_MEMBER


def in_reach(state: State, context: Context) -> dict[str, Person]:
    """The known handles, less those of people who may not use the repository."""
    barred = context.outsiders | context.removed
    if not barred:
        return state.handles
    return {handle: x for handle, x in state.handles.items() if x.author not in barred}


def check_has_access(state: State, name: str, context: Context) -> None:
    """For a name that means no member: it may be that of someone who would never hear."""
    name = name.strip().removeprefix("@").casefold()
    owner = state.handles.get(meant_by(state, name))
    for address in [owner.author] if owner else _called(name, context.outsiders | context.removed):
        if address in context.outsiders:
            raise Refused(
                f"{word(address)} is not in this repository's room, so they would never see it. "
                "Name someone else, or ask an admin to let them in."
            )
        if address in context.removed:
            raise Refused(f"{word(address)} is no longer in the team. Name someone else.")


def remember(state: State, handle: str, person: Person) -> None:
    put_newest(state.handles, handle.casefold(), person, limit=MAX_REMEMBERED)
