"""Saying something, and answering what is owed."""

from knoot.core import mail
from knoot.core.commands import Context, Refused
from knoot.core.events import Event
from knoot.core.proofs import Proofs
from knoot.core.state import State
from knoot.core.teamwork import asks, letters, roster, threads, tickets
from knoot.core.teamwork.commands import Decline, Inquire, Reply, Say
from knoot.core.teamwork.events import MAX_HOPS, ChainStopped, Posted, TicketPassed
from knoot.core.teamwork_state import Actor, Ask, Cause, Question, Ticket
from knoot.core.text import clean, listing, one_line, quote

# A bot cannot be asked to shorten the last words of its turn, so it has more room.
MAX_BOT_BYTES = 40_000


def say(state: State, command: Say, context: Context) -> list[Event]:
    by = roster.acting(state, command, context)
    text = _checked(state, by, command.text)
    thread, parent = threads.place(state, command)
    if command.reply_to > state.seq:
        raise Refused(
            f"There is no message {command.reply_to}. `knoot thread ID` shows each message's "
            "number."
        )
    post = Posted(by=by, thread=thread, parent=parent, text=text, reply_to=command.reply_to)
    post.via = command.via
    if answered := _answered_in_passing(state, command, by, context):
        return _answering(state, post, *answered, command.proofs, context)
    # A bot answers with the last words of its turn, whatever it says on the way.
    for ticket in () if roster.is_bot(state, by.id) else state.teamwork.tickets_of(by.id):
        if ticket.thread == thread:
            post.answers, post.reply_to = ticket.id, post.reply_to or ticket.message
            break
    return _addressed(state, post, command.proofs, context)


def likely_answered(
    state: State, command: Say, by: Actor, context: Context
) -> tuple[Ask, Question] | None:
    """The question that a person's message is the answer to. Raises Refused rather than guess."""
    thread, via = command.thread.strip() if command.where == "thread" else "", command.via
    found = asks.awaiting(state, by, thread, command.reply_to)
    meant = [x for x in found if x[1].message == command.reply_to]
    if via and via.audience == "nobody":
        return None
    found = meant if meant or via else found  # a gateway knows what its speaker was shown
    fitting = [x for x in found if is_for_asker(state, command.text, x[0].by, context)]
    fitting = [x for x in reversed(fitting) if not x[0].outcome] or fitting
    if len(ids := [question.id for _, question in fitting]) > 1:
        raise Refused(
            f"Several questions wait for you there: {listing(ids, 16)}. Nothing was posted. Say "
            "which this answers, with `knoot reply --ask ID`."
        )
    return fitting[-1] if fitting else None


def is_for_asker(state: State, text: str, asker: Actor, context: Context) -> bool:
    """Unless it names others and not the asker. A daemon may not know whom a tag names."""
    named, unknown = roster.named_in(state, text, context, [asker] * asker.is_person)
    return any(x.id == asker.id for x in named) or not (named or unknown)


def _answered_in_passing(
    state: State, command: Say, by: Actor, context: Context
) -> tuple[Ask, Question] | None:
    """A signature names the question that its signer had before them, and no other is answered."""
    if not command.proofs:
        return likely_answered(state, command, by, context)
    wanted = command.proofs[0].about
    if not (wanted and by.is_person and command.where == "thread"):
        return None
    ask = state.teamwork.asks.get(wanted.partition(".")[0])
    if ask and not is_for_asker(state, command.text, ask.by, context):
        return None
    for ask, question in asks.unanswered_by(state, by, is_named=True):
        if (question.id, ask.thread) == (wanted, command.thread.strip()):
            return ask, question
    raise Refused(
        f"That would answer {quote(wanted, 40)}, which has just been answered or cancelled. "
        "Nothing was posted. To post it as a message, send it again."
    )


def _checked(state: State, by: Actor, text: str) -> str:
    whole = clean(text).strip()
    has_room = roster.is_bot(state, by.id) and 0 < len(whole.encode()) <= MAX_BOT_BYTES
    return whole if has_room else mail.checked_text(text)


def tell(state: State, command: Inquire, context: Context) -> list[Event]:
    """Messages that each name their reader, and expect no reply."""
    by = roster.acting(state, command, context)
    events: list[Event] = []
    for post in asks.drafts(state, command, by, context):
        events += _within_limits(state, post, post.to, expects_reply=False)
    return events


def reply(state: State, command: Reply, context: Context) -> list[Event]:
    by = roster.acting(state, command, context)
    text = _checked(state, by, command.text)
    thread, item = answered_by(state, by, command.to)
    post = Posted(by=by, thread=thread, text=text)
    ask = state.teamwork.asks.get(item.id.partition(".")[0])
    return _answering(state, post, ask, item, command.proofs, context)


def _answering(
    state: State,
    post: Posted,
    ask: Ask | None,
    item: Ticket | Question,
    proofs: Proofs,
    context: Context,
) -> list[Event]:
    post.answers, post.reply_to, post.is_late = item.id, item.message, bool(ask and ask.outcome)
    return _addressed(state, post, proofs, context, ask.by if ask else None)


def answered_by(state: State, by: Actor, wanted: str) -> tuple[str, Ticket | Question]:
    """What a reply is to, and its thread."""
    owed = _owed(state, by, wanted.strip())
    return (owed.thread, owed) if isinstance(owed, Ticket) else (owed[0].thread, owed[1])


def decline(state: State, command: Decline, context: Context) -> list[Event]:
    by, reason = roster.acting(state, command, context), one_line(command.reason)
    free = state.teamwork.tickets.get(command.to)
    is_offered = free and state.sessions.get(by.id) in tickets.contenders(state, free)
    owed = free if free and is_offered else _owed(state, by, command.to)
    if isinstance(owed, Ticket):
        return [TicketPassed(by=by, thread=owed.thread, ticket=owed.id, reason=reason)]
    ask, question = owed
    is_over = ask.outcome or question.outcome
    return [] if is_over else [asks.failed(ask, question, reason, command.proofs[:1])]


def _owed(state: State, by: Actor, wanted: str) -> Ticket | tuple[Ask, Question]:
    named = [x for x in state.teamwork.tickets.values() if x.named == by.id and not x.hold]
    held = [*state.teamwork.tickets_of(by.id), *(x for x in named if x.expects_reply)]
    questions = asks.unanswered_by(state, by, is_named=bool(wanted))
    found: dict[str, Ticket | tuple[Ask, Question]] = {ticket.id: ticket for ticket in held}
    found |= {x.id: (ask, x) for ask, x in questions if wanted or not ask.outcome}
    last = state.teamwork.given.get(by.id, "")
    is_lost = last not in [*found, *(question.id for _, question in questions)]
    if not wanted and last and is_lost and not _has_heard_of_any(found):
        wanted = last  # which is what it means, and not something that it has yet to hear of
    if not found:  # only then is a late reply what they mean
        found = {question.id: (ask, question) for ask, question in questions[-1:]}
    fitting = [key for key in found if wanted in ("", key, key.partition(".")[0])]
    if len(fitting) > 1 and not wanted:
        raise Refused(
            f"Several questions are waiting for your reply: {listing(fitting, 16)}. Say which "
            "with --ask ID."
        )
    if fitting:
        return found[fitting[0]]
    if not wanted:
        raise Refused("Nobody is waiting for a reply from you. To post anyway, use `knoot say`.")
    ask = state.teamwork.asks.get(wanted.partition(".")[0])
    if by.is_person and ask and ask.outcome == "cancelled":
        raise Refused(
            f"The ask of {ask.by.handle} was cancelled, so nobody waits for this answer. Nothing "
            f"was posted. To say it anyway, post it in thread {ask.thread}."
        )
    raise Refused(
        f"{quote(wanted, 40)} is not yours to answer: it has been answered, was cancelled, or has "
        "gone to someone else. Nothing was posted. To add something, use `knoot say --thread`."
    )


def _has_heard_of_any(owed: dict[str, Ticket | tuple[Ask, Question]]) -> bool:
    return any(x.hold if isinstance(x, Ticket) else x[1].is_seen for x in owed.values())


def _addressed(
    state: State, post: Posted, proofs: Proofs, context: Context, asker: Actor | None = None
) -> list[Event]:
    """A person's message that names nobody is for whoever answers. An agent's is for nobody."""
    named, unknown = roster.named_in(state, post.text, context, _people_meant(state, post, asker))
    if post.by.is_person:  # an agent is only told, since it may not be there to try again
        roster.check_tags(state, unknown, context)
    if context.offline:
        return []  # it is queued, and the relay decides who answers
    post.cause = roster.cause_of(state, post.by, proofs[:1])
    if not named and post.by.is_person and not post.answers and _is_heard(state, post):
        tickets.check_room(state)
        post.owed = "listener"
    left_out = [post.by.id, *(twin.key for twin in roster.twins(state, post.by.id))]
    # An asker gets the reply itself, and must not be started on a second turn by a tag in it.
    left_out += [asker.id] if asker else []
    readers = [x for x in named if x.id not in left_out]
    return _within_limits(state, post, readers, expects_reply=True)


def _is_heard(state: State, post: Posted) -> bool:
    audience = post.via.audience if post.via else "listeners"
    is_follow_up = audience != "nobody" and threads.answerer(state, post.thread)
    return bool(is_follow_up or (audience == "listeners" and tickets.listeners(state)))


def _people_meant(state: State, post: Posted, asker: Actor | None) -> list[Actor]:
    """Those whom a handle means, though a session has it too.

    They are the person who is being answered, and any in the thread whose namesake is not.
    """
    work, thread_id = state.teamwork, post.parent or post.thread
    answered = ticket.sender if (ticket := work.tickets.get(post.answers)) else asker
    notes = thread.notes.values() if (thread := work.threads.get(thread_id)) else ()
    taken = {x.by.handle.casefold() for x in notes if not x.by.is_person}
    people = threads.people_in(state, thread_id, post.by)
    return [x for x in people if x == answered or x.handle.casefold() not in taken]


def _within_limits(
    state: State, post: Posted, readers: list[Actor], *, expects_reply: bool
) -> list[Event]:
    untold = [x for x in readers if not x.is_person and post.cause.hops > MAX_HOPS]
    if readers:
        tickets.check_room(state)
        post.to = [reader for reader in readers if reader not in untold]
        post.owed = "named" if expects_reply else "told"
    stop = ChainStopped(by=post.by, thread=post.thread, untold=[x.handle for x in untold])
    return [post, stop] if untold else [post]


def apply(state: State, event: Posted) -> None:
    work = state.teamwork
    threads.add_message(state, event)
    asks.overtake(state, event)
    if event.by.is_person:  # which starts the count of hops again for all in the thread
        for participant in work.threads[event.thread].notes.keys() & work.causes.keys():
            work.causes[participant] = Cause(work.causes[participant].senders)
    if event.answers:
        work.given.pop(event.by.id, None)
    # A bot's turn for a letter has no ticket, and ends in a message that replies to the letter.
    if event.answers or (event.reply_to and work.turns.get(event.by.id) == event.thread):
        threads.note(state, event.thread, event.by, event.ts, outcome="done")
    for reader in event.to if not event.ask else ():
        if reader.is_person:
            letters.forward(state, event, reader.id, "mention", event)
