"""Mailboxes: one for each session, and one for each person who is away."""

from knoot.core import events as e
from knoot.core import handles
from knoot.core.commands import Context, MarkRead, Refused, Send
from knoot.core.events import Event
from knoot.core.state import BOT, Letter, Party, Person, Session, State, replace_entries
from knoot.core.text import clean, listing, quote, size_in_answer

# Any one message must fit in a hook's answer, whatever its script.
MAX_MESSAGE_BYTES = 7_000
MAX_UNREAD = 500
LASTING = ("message", "mention", "reply")  # they pass between a person and their sessions


def send(state: State, command: Send, context: Context) -> list[Event]:
    text = checked_text(command.text)
    party = sender(state, command.session, command.name, context)
    to = command.to.strip().removeprefix("@")
    mailboxes = _resolve(state, to.casefold(), party.session, context)
    for mailbox in mailboxes:
        if sum(letter.kind == "message" for letter in state.mail.get(mailbox, ())) >= MAX_UNREAD:
            raise Refused(f"{to} has {MAX_UNREAD} unread messages. Try again once they are read.")
    session = state.sessions.get(party.session)
    name = session.name if session else handles.tidy_name(command.name)
    return [e.Message(sender=party, name=name, to=to, mailboxes=mailboxes, text=text)]


def checked_text(text: str) -> str:
    text = clean(text).strip()
    if not text:
        raise Refused("The message is empty. Give its text as the last argument.")
    if (size := size_in_answer(quote(text))) > MAX_MESSAGE_BYTES:
        raise Refused(
            f"The message is {size:,} bytes once quoted, and the limit is {MAX_MESSAGE_BYTES:,}. "
            "Shorten it, or put it in a file and send the path."
        )
    return text


def sender(state: State, session_id: str, name: str, context: Context) -> Party:
    """Whoever issues a command: a session, or else a person."""
    if session_id:
        return context.session(state, session_id).party()
    person = Person(context.author, handles.tidy_name(name))
    return Party(session="", handle=handles.for_person(state, person, context))


def _resolve(state: State, to: str, sender_key: str, context: Context) -> list[str]:
    handle = handles.meant_by(state, to)
    if any(x.client == BOT and x.handle.casefold() == handle for x in state.sessions.values()):
        raise Refused(
            f'{to} is a bot, which reads no mail. Use `knoot say "@{to} ..."` or `knoot ask`.'
        )
    others = [x for x in state.sessions.values() if x.key != sender_key and x.client != BOT]
    if to == handles.EVERYONE:
        if not others:
            raise Refused("Nobody else is here. Name a recipient, and the message will wait.")
        return [session.key for session in others]

    people = handles.in_reach(state, context)
    if person := people.get(handle):
        sessions = [x for x in others if Person(x.author, x.name) == person]
        if to != person.name.casefold():
            sessions = [x for x in sessions if x.handle.casefold() == handle]
            if (me := state.sessions.get(sender_key)) and me.handle.casefold() == handle:
                raise Refused(f"{to} is this session. `knoot who` lists the others.")
        return [session.key for session in sessions] or [person.mailbox]

    members = handles.members_called(to, context)
    if len(members) > 1:
        raise Refused(f"{quote(to)} could be {' or '.join(members)}. Use the whole address.")
    if members:
        sessions = [session for session in others if session.author == members[0]]
        return [session.key for session in sessions] or [Person(members[0], "").mailbox]

    handles.check_has_access(state, to, context)
    known = [session.handle for session in others]
    known += [name for name, person in people.items() if name == person.name.casefold()]
    known += sorted(context.members)
    names = listing([handles.EVERYONE, *dict.fromkeys(known)], most=40)
    raise Refused(f"Nobody here is called {quote(to, 60)}. Known recipients: {names}.")


def mailboxes_of(session_id: str, name: str, context: Context) -> list[str]:
    """Where mail is found for a session, or else for a person."""
    if session_id:
        return [context.key(session_id)]
    return _away_boxes(Person(context.author, handles.tidy_name(name)))


def _away_boxes(person: Person) -> list[str]:
    return [person.mailbox, Person(person.author, "").mailbox]


def mark_read(state: State, command: MarkRead, context: Context) -> list[Event]:
    events: list[Event] = []
    for mailbox in mailboxes_of(command.session, command.name, context):
        ids = [letter.id for letter in state.mail.get(mailbox, ()) if letter.id in command.ids]
        if ids:
            events.append(e.MailRead(mailbox=mailbox, ids=ids))
    return events


def has_letter(state: State, mailbox: str, kind: str, path: str) -> bool:
    return any(x.kind == kind and x.path == path for x in state.mail.get(mailbox, ()))


def collect_waiting(state: State, session: Session) -> None:
    for mailbox in _away_boxes(Person(session.author, session.name)):
        letters = state.mail.get(mailbox, [])
        replace_entries(state.mail, mailbox, [x for x in letters if x.kind not in LASTING])
        for letter in (x for x in letters if x.kind in LASTING):
            deliver(state, session.key, letter)


def keep_for_return(state: State, session: Session) -> None:
    """Unread messages outlive a session. Notices about its leases do not."""
    for letter in state.mail.pop(session.key, ()):
        if letter.kind in LASTING:
            deliver(state, Person(session.author, session.name).mailbox, letter)


def apply(state: State, event: Event) -> None:
    if isinstance(event, e.MailRead):
        unread = [x for x in state.mail.get(event.mailbox, ()) if x.id not in event.ids]
        replace_entries(state.mail, event.mailbox, unread)
    elif isinstance(event, e.Message):
        if not event.sender.session:
            handles.remember(state, event.sender.handle, Person(event.author, event.name))
        for mailbox in event.mailboxes:
            letter = Letter(event.id, "message", event.ts, event.sender, text=event.text)
            deliver(state, mailbox, letter)
    elif isinstance(event, e.ClaimReleased):
        letters = state.mail.get(event.session, ())
        staying = [x for x in letters if (x.kind, x.path) != ("wanted", event.path)]
        replace_entries(state.mail, event.session, staying)
    elif isinstance(event, e.UngatedWrite):
        readers = {(x.session, x.agent): "overwrote" for x in event.loss.running}
        readers[event.holder.session, event.holder.agent] = "overwritten"
        for index, ((mailbox, agent), kind) in enumerate(readers.items()):
            letter = Letter(f"{event.id}.{index}", kind, event.ts, event.holder, agent, event.path)
            letter.loss = event.loss
            if mailbox in state.sessions:
                deliver(state, mailbox, letter)
    elif isinstance(event, e.Notice):
        if isinstance(event, e.PathFreed):
            for waiter in event.waiters:
                _withdraw_deadlock(state, waiter.session, event.holder.session)
        for index, (to, kind, other, path, text) in enumerate(_notices(event)):
            letter = Letter(f"{event.id}.{index}", kind, event.ts, other, to.agent, path, text)
            deliver(state, to.session, letter)


def _withdraw_deadlock(state: State, one: str, other: str) -> None:
    """It is over before they heard of it."""
    for mailbox, about in ((one, other), (other, one)):
        letters = state.mail.get(mailbox, ())
        staying = [x for x in letters if (x.kind, x.other.session) != ("deadlock", about)]
        replace_entries(state.mail, mailbox, staying)


def _notices(event: e.Notice) -> list[tuple[Party, str, Party, str, str]]:
    """For each letter that an event sends: its reader, kind, other side, path and detail."""
    match event:
        case e.PathFreed():
            return [(to, "freed", event.holder, event.path, event.reason) for to in event.waiters]
        case e.ClaimTaken():
            return [(event.holder, "taken", event.by, event.path, "")]
        case e.Overlap():
            sides = [(event.first, event.second), (event.second, event.first)]
            return [
                (to, "overlap", other, event.path, event.why)
                for to, other in sides
                if to.session in event.told
            ]
        case e.HolderTold():
            return [(event.first, "wanted", event.second, event.path, "")]
        case e.DoubleClaim():
            return [
                (event.first, "double_claim", event.second, event.path, "kept"),
                (event.second, "double_claim", event.first, event.path, "lost"),
            ]
        case e.Deadlock():
            return [
                (event.first, "deadlock", event.second, event.awaited, ""),
                (event.second, "deadlock", event.first, event.path, ""),
            ]
    return []


def deliver(state: State, mailbox: str, letter: Letter) -> None:
    letters = state.mail.setdefault(mailbox, [])
    if any(other.id == letter.id for other in letters):
        return
    letters.append(letter)
    # Messages are refused at the limit, never dropped. Of notices, the oldest goes.
    notices = [other for other in letters if other.kind != "message"]
    if len(notices) > MAX_UNREAD:
        letters.remove(notices[0])
