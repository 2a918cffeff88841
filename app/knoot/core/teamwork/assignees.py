"""Whom a name means when a task is assigned to it.

A task keeps a person's address or a session's handle, so what was meant cannot change later.
"""

from collections.abc import Iterable
from typing import NamedTuple

from knoot.core import handles
from knoot.core.commands import Context, Refused
from knoot.core.state import State
from knoot.core.teamwork import roster
from knoot.core.teamwork.commands import Assigning
from knoot.core.teamwork.view_types import Caveat
from knoot.core.teamwork_state import NOBODY, Actor
from knoot.core.text import listing, one_line, quote, word


class Assignee(NamedTuple):
    name: str = ""  # empty for nobody
    is_person: bool = False


def checked(state: State, typed: str, command: Assigning, context: Context) -> Assignee:
    """As in chat, a name is the person's while no session has it."""
    if not (name := _tidy(typed)):
        return Assignee()
    if session := roster.session_called(state, name):
        return Assignee(session.handle)
    people = _people_called(state, name, context, roster.acting(state, command, context))
    if len(people) > 1:
        raise Refused(f"Several people are called {word(name)}. Name one: {listing(people, 10)}.")
    if people:
        return Assignee(people[0], is_person=True)
    handles.check_has_access(state, name, context)
    away = {*state.handles, *map(str.casefold, command.bots)}
    for handle in (name, name.removesuffix("-1")):
        if handle.casefold() in away:
            return Assignee(handle)
    fault = (
        "is not a member" if "@" in name else "is not a member, and no session has had that name"
    )
    raise Refused(
        f"{quote(name, 80)} {fault}, so nothing was assigned. "
        f"{roster.instead(state, name, context)}"
    )


def check_is_sure(state: State, typed: str, context: Context) -> None:
    """For the console, which lists people and sessions together, each under a name of its own."""
    name = _tidy(typed)
    people, session = _people_called(state, name, context), roster.session_called(state, name)
    if session and people:
        raise Refused(
            f"{word(name)} is both a person and a session. Name {' or '.join(people)} for the "
            f"person, or {roster.of_session(session).sure_name} for the session."
        )


def caveats(state: State, typed: Iterable[str], by: Actor, context: Context) -> list[Caveat]:
    """For a command: the names that were taken for a session's, and are a person's too."""
    known = roster.with_known_members(state, context)
    return [
        Caveat("to_session", [session.handle], instead=people)
        for name in dict.fromkeys(_tidy(x).casefold() for x in typed)
        if name and (session := roster.session_called(state, name))
        if (people := _people_called(state, name, known, by))
    ]


def sure_names(state: State, members: frozenset[str]) -> list[str]:
    """Of the sessions that are here and of the members, each as `checked` takes it."""
    taken = {*state.teamwork.people, *(x.partition("@")[0] for x in members)}
    agents = map(roster.of_session, roster.agents(state))
    sessions = (x.sure_name if x.handle.casefold() in taken else x.handle for x in agents)
    return [*sorted(sessions), *sorted(members)]


def _tidy(typed: str) -> str:
    return one_line(typed).removeprefix("@")


def _people_called(state: State, name: str, context: Context, by: Actor = NOBODY) -> list[str]:
    """Whoever asks may be new to the log."""
    is_own = by.is_person and by.handle.casefold() == name.casefold()
    known = by.author if is_own else state.teamwork.people.get(name.casefold())
    found = {*handles.members_called(name.lower(), context), *context.members & {known}}
    return sorted(found)
