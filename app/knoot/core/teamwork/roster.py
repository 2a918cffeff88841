"""The participants: who they are, what they are called, and whether they can be reached."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from knoot.core import handles
from knoot.core.commands import Context, Refused, session_id
from knoot.core.proofs import Proofs
from knoot.core.state import BOT, PERSON, Person, Session, State, put_newest
from knoot.core.teamwork import gateways
from knoot.core.teamwork.commands import Act, Say
from knoot.core.teamwork_state import Actor, Ask, Cause, Tag
from knoot.core.text import listing, quote

# Where an @ is not a tag: fenced and indented code, code spans, and links.
_VERBATIM = re.compile(
    r"(```|~~~)(?s:.*?)(?:\1|\Z)|\n(?:\n(?: {4}|\t).*)+|``.*?``|`[^`\n]*`|https?://\S+"
)
_NAME = r"\w[\w.-]*"
_TAGGED = re.compile(rf"(?<![A-Za-z0-9@])@([\w.+-]+@[\w.-]+|{_NAME})(?![\w.-]*/\w)")
_LEADING = re.compile(rf"\s*((?:{_NAME}(?:\s*[,&]\s*|,?\s+and\s+)){{0,15}}{_NAME})\s*[,:\uff0c]")
# Unless someone is called so, these are no tags: `@2x`, `@app.route(` and `josé@example.com`.
_NO_TAG = re.compile(r"(?<!\w)@(?:\d[\w.]*|[\w.]+\()|(?<=[\w+-])(?<![A-Za-z0-9])@\w[\w-]*\.\w+")
# Where a name may end though the word goes on: a dash, emphasis, or another script.
_RUN_ON = re.compile(r"(?:--|\.\.|_\Z|(?<=[a-zA-Z0-9])[^\0-\u024f]).*")


def of_session(session: Session) -> Actor:
    if session.client == PERSON:
        return of_person(Person(session.author, session.name), session.handle)
    return Actor(session.key, session.handle, session.author)


def of_person(person: Person, handle: str) -> Actor:
    return Actor(person.mailbox, handle, person.author)


def acting(state: State, command: Act, context: Context) -> Actor:
    if command.session:
        return of_session(context.session(state, command.session))
    via = command.via if isinstance(command, Say) else None
    author = gateways.member_behind(state, via, context) if via else context.author
    person = Person(author, handles.tidy_name(command.name))
    return of_person(person, handles.for_person(state, person, context))


def agents(state: State) -> list[Session]:
    return [session for session in state.sessions.values() if session.client != PERSON]


def tag_of(state: State, participant: str) -> Tag:
    return state.teamwork.tags.get(participant) or Tag()


def session_called(state: State, name: str) -> Session | None:
    """By its handle or, if that one has gone, another session of the same name."""
    name, present = name.strip().removeprefix("@").casefold(), agents(state)
    by_handle = {session.handle.casefold(): session for session in present}
    owner = state.handles.get(name)
    namesakes = (
        x for x in present if Person(x.author, x.name) == owner and x.name.casefold() == name
    )
    by_id = (x for x in present if session_id(x.key).casefold() == name)  # as in KNOOT_SESSION
    found = by_handle.get(name) or by_handle.get(name.removesuffix("-1"))
    return found or next(namesakes, None) or next(by_id, None)


def find(state: State, name: str, context: Context) -> Actor | None:
    """An address is always the person. A handle is the person only while it has no session."""
    if session := session_called(state, name):
        return of_session(session)
    name = name.strip().removeprefix("@").casefold()
    if person := handles.in_reach(state, context).get(name):
        return of_person(person, name)
    members = handles.members_called(name, context)
    return of_person(Person(members[0], ""), members[0]) if len(members) == 1 else None


def get(state: State, name: str, context: Context, people: Sequence[Actor] = ()) -> Actor:
    """A question is not sent on a guess, so a name that one of `people` has too is refused."""
    if (found := find(state, name, context)) is None:
        handles.check_has_access(state, name, context)
        raise Refused(f"Nobody here is called {quote(name, 60)}. {instead(state, name, context)}")
    if not found.is_person and (person := _among(people, name)):
        raise Refused(
            f"{found.handle} is both a person in this thread and a session. Name "
            f"{person.sure_name} for the person, or {found.sure_name} for the session."
        )
    return found


def instead(state: State, name: str, context: Context) -> str:
    if near := names_near(state, name, context):
        return f"Did you mean {' or '.join(near)}?"
    known = [*(session.handle for session in agents(state)), *sorted(context.members)]
    return f"Known: {listing(known, 40) or 'none'}."


def names_near(state: State, name: str, context: Context) -> list[str]:
    import difflib  # a daemon rarely needs it

    names = {x.partition("@")[0]: x for x in sorted(context.members)}
    names |= {handle: handle for handle in handles.in_reach(state, context)}
    names |= {session.handle.casefold(): session.handle for session in agents(state)}
    wanted = name.strip().removeprefix("@").casefold().partition("@")[0][:100]
    # To difflib, a short name with two letters swapped has little in common with it.
    near = [x for x in sorted(names) if sorted(x) == sorted(wanted)]
    near = near or difflib.get_close_matches(wanted, names)
    return list(dict.fromkeys(names[x] for x in near))


def with_known_members(state: State, context: Context) -> Context:
    """For a daemon, which knows only those who have been in the log."""
    authors = {person.author for person in state.handles.values()} | {context.author}
    return replace(context, members=frozenset(authors))


def check_tags(state: State, unknown: Sequence[str], context: Context) -> None:
    """Only the relay knows every member, so without it only a likely slip is refused."""
    known = with_known_members(state, context) if context.offline else context
    for name in unknown:
        handles.check_has_access(state, name, context)
        if context.offline and (
            "@" in name or find(state, name, known) or not names_near(state, name, known)
        ):
            continue
        doubt = ", as far as is known without the relay" * context.offline
        raise Refused(
            f"Nobody here is called {quote(name, 60)}{doubt}. {instead(state, name, known)} "
            "Nothing was posted. If it is not a name, put it in `backticks`."
        )


def named_in(
    state: State, text: str, context: Context, people: Sequence[Actor] = ()
) -> tuple[list[Actor], list[str]]:
    """Those whom `@bo` or a leading `Bo,` names, and the tags that name nobody.

    Each of `people` goes before a session that has their handle.
    """

    def meant_by(name: str) -> Actor | None:
        return _among(people, name) or find(state, name, context)

    text, named, unknown = _VERBATIM.sub(" ", text), [], []
    if leading := _LEADING.match(text):
        for name in re.split(r"\s*[,&]\s*(?:and\s+)?|\s+and\s+", leading[1]):
            if (found := meant_by(name)) is None:
                break
            named.append(found)
    plain = _tags(_NO_TAG.sub(" ", text))
    for name in _tags(text):
        if found := meant_by(name) or meant_by(_RUN_ON.sub("", name)):
            named.append(found)
        elif name in plain:
            unknown.append(name)
    return list(dict.fromkeys(named)), unknown


def _tags(text: str) -> list[str]:
    return list(dict.fromkeys(x.rstrip(".-") for x in _TAGGED.findall(text)))[:50]


def _among(people: Sequence[Actor], name: str) -> Actor | None:
    name = name.strip().removeprefix("@").casefold()
    return next((person for person in people if person.handle.casefold() == name), None)


def cause_of(state: State, by: Actor, proofs: Proofs = ()) -> Cause:
    """For the turns that this participant's words start."""
    if by.is_person:
        return Cause((by.author,), 0, proofs)
    before = state.teamwork.causes.get(by.id) or Cause()
    return Cause(tuple(dict.fromkeys([*before.senders, by.author])), before.hops + 1, proofs)


def is_bot(state: State, participant: str) -> bool:
    return (session := state.sessions.get(participant)) is not None and session.client == BOT


def bots_name(session: Session | None) -> str:
    """The same for one bot on each of its machines. Empty for anything else."""
    return f"{session.author} {session.name}" if session and session.client == BOT else ""


def twins(state: State, participant: str) -> list[Session]:
    name = bots_name(state.sessions.get(participant))
    return [x for x in state.sessions.values() if bots_name(x) == name] if name else []


def prompt(state: State, participant: str, cause: Cause) -> None:
    """A session keeps all that it has been told, until its own person speaks. A bot does not."""
    if participant in state.sessions and not is_bot(state, participant):
        before = state.teamwork.causes.get(participant) or Cause()
        senders = tuple(dict.fromkeys([*cause.senders, *before.senders]))
        state.teamwork.causes[participant] = Cause(senders, cause.hops)


def answering(state: State, participant: str) -> list[Ask]:
    """The asks that it is at work on. A bot takes up its questions one by one."""
    owed = state.teamwork.questions_for(participant)
    return [ask for ask, question in owed if question.is_seen or not is_bot(state, participant)]


def is_reachable(session: Session, cause: Cause) -> bool:
    """Whether it will hear without its own person typing something."""
    return not session.is_idle or set(session.wakers).issuperset(cause.senders or [""])


def away(state: State, actor: Actor) -> str:
    """Where mail for a session that has ended waits for its person's next one."""
    person = state.handles.get(actor.handle.casefold())
    if person is None or person.author != actor.author:
        person = Person(actor.author, "")
    return person.mailbox


def remember_person(state: State, actor: Actor) -> None:
    """So that they can be answered, and given a task, by their handle."""
    if actor.is_person and (name := actor.id.split(" ", 2)[2]):
        handles.remember(state, actor.handle, Person(actor.author, name))
        people, handle = state.teamwork.people, actor.handle.casefold()
        put_newest(people, handle, actor.author, limit=handles.MAX_REMEMBERED)
