"""Asking several teammates at once, and getting all their replies together."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from msgspec.structs import replace

from knoot.core import mail
from knoot.core.commands import Context, Refused
from knoot.core.events import Event, MailRead
from knoot.core.proofs import Proofs
from knoot.core.state import Person, Session, State
from knoot.core.teamwork import events as e
from knoot.core.teamwork import holds, letters, roster, threads
from knoot.core.teamwork.commands import CancelAsk, Inquire
from knoot.core.teamwork_state import Actor, Ask, Cause, Question
from knoot.core.text import clip, quote, word

MAX_QUESTIONS = 16
MAX_DEPTH = 8
MAX_OPEN = 200
MAX_FINISHED = 200
ANSWERED = "answered"


def drafts(state: State, command: Inquire, by: Actor, context: Context) -> list[e.Posted]:
    if not 0 < len(command.questions) <= MAX_QUESTIONS:
        raise Refused(
            f"That is {len(command.questions)} questions, and one ask takes 1 to {MAX_QUESTIONS}. "
            "Ask in several rounds."
        )
    thread, parent = threads.place(state, command, threads.current(state, by.id))
    posts, people = [], threads.people_in(state, parent or thread, by)
    for at, query in enumerate(command.questions):
        to, text = roster.get(state, query.to, context, people), mail.checked_text(query.text)
        if to.id == by.id or (by.is_person and to.handle == by.author):
            hint = "" if by.is_person else f" To ask your user, name {word(by.author)}."
            raise Refused(f"{to.handle} is you, and you cannot ask yourself.{hint}")
        cause = roster.cause_of(state, by, command.proofs[at : at + 1])
        posts.append(e.Posted(by=by, thread=thread, parent=parent, text=text, to=[to], cause=cause))
    return posts


def inquire(state: State, command: Inquire, context: Context) -> list[Event]:
    work, by = state.teamwork, roster.acting(state, command, context)
    posts = drafts(state, command, by, context)
    for post in posts:
        if chain := _wait_between(state, post.to[0], by):
            raise Refused(
                f"That would be a wait cycle: {' is waiting for '.join(chain)} already. "
                "Reply first, with `knoot reply`."
            )
    owed = roster.answering(state, by.id)
    parent = max(reversed(owed), key=lambda ask: ask.depth, default=None)
    if parent and parent.depth >= MAX_DEPTH:
        raise Refused(
            f"Asks can be nested at most {MAX_DEPTH} deep, and you are at that depth. Answer the "
            "question yourself."
        )
    if len(work.open_asks()) >= MAX_OPEN:
        raise Refused(f"{MAX_OPEN} asks are open in this repository. Try again when fewer are.")
    cause = roster.cause_of(state, by)
    opened = e.AskOpened(
        by=by,
        thread=posts[0].thread,
        ask=f"a{state.seq + 1}",
        deadline=context.now + timedelta(seconds=command.seconds),
        cause=Cause(cause.senders, max(0, cause.hops - 1)),  # asks have a limit of their own
        parent=parent.id if parent else "",
        depth=parent.depth + 1 if parent else 1,
    )
    for post in posts:
        post.ask, post.cause = opened.ask, replace(opened.cause, proofs=post.cause.proofs)
    return [opened, *posts]


def _wait_between(state: State, first: Actor, last: Actor) -> list[str]:
    """The handles by which `first` is waiting for `last`. A person can always stop to answer."""
    chains, seen = [[first]], {first.id}
    while chains:
        chain = chains.pop()
        if chain[-1].id == last.id:
            return [actor.handle for actor in chain]
        for ask in state.teamwork.open_asks():
            for question in ask.questions if ask.by == chain[-1] and not ask.by.is_person else ():
                if not question.outcome and question.to.id not in seen:
                    seen.add(question.to.id)
                    chains.append([*chain, question.to])
    return []


def unanswered_by(state: State, by: Actor, *, is_named: bool) -> list[tuple[Ask, Question]]:
    """Late ones too. Given its id, a member may answer under any of their names."""

    def is_theirs(to: Actor) -> bool:
        is_same_member = by.is_person and to.is_person and to.author == by.author
        return to.id == by.id or (is_same_member and (is_named or to.handle == to.author))

    return [
        (ask, question)
        for ask in state.teamwork.asks.values()
        for question in ask.questions
        if ask.outcome != "cancelled" and question.outcome != ANSWERED and is_theirs(question.to)
    ]


def open_to_people(state: State) -> Iterator[int]:
    """The messages of the questions that a person can still answer."""
    for ask in state.teamwork.asks.values():
        for question in ask.questions if ask.outcome != "cancelled" else ():
            if question.to.is_person and not question.outcome:
                yield question.message


def awaiting(state: State, by: Actor, thread: str, reply_to: int = 0) -> list[tuple[Ask, Question]]:
    """The questions that a person's next message in a thread could answer, the likeliest last."""
    found = [
        (ask, question)
        for ask, question in (unanswered_by(state, by, is_named=True) if by.is_person else ())
        if ask.thread == thread and not question.outcome
        if question.message == reply_to or not (ask.outcome and question.is_overtaken)
    ]
    late, waiting = ([x for x in found if bool(x[0].outcome) is over] for over in (True, False))
    return [*late, *reversed(waiting)]  # people answer in the order that they were asked


def overtake(state: State, post: e.Posted) -> None:
    """Once it has timed out, a question is no longer what they answer by just speaking."""
    work, readers = state.teamwork, list(post.to)
    if ticket := work.tickets.get(post.answers):
        readers.append(ticket.sender)
    elif answered := work.asks.get(post.answers.partition(".")[0]):
        readers.append(answered.by)
    authors = {reader.author for reader in readers if reader.is_person}
    for ask in work.asks.values() if authors else ():
        for question in ask.questions if ask.thread == post.thread and ask.id != post.ask else ():
            question.is_overtaken |= question.to.is_person and question.to.author in authors


def cancel(state: State, command: CancelAsk, context: Context) -> list[Event]:
    by, ask = roster.acting(state, command, context), state.teamwork.asks.get(command.ask.strip())
    if ask is None or ask.outcome:
        raise Refused(
            f"No ask {quote(command.ask, 40)} is open. `knoot thread ID` shows those that are."
        )
    if by.id != ask.by.id and not by.is_person:
        raise Refused(f"Only {ask.by.handle} or a person can cancel {ask.id}.")
    return [finished(ask, "cancelled")]


def finished(ask: Ask, outcome: e.AskOutcome) -> e.AskFinished:
    missing = [question.to.handle for question in ask.questions if not question.outcome]
    return e.AskFinished(by=ask.by, thread=ask.thread, ask=ask.id, outcome=outcome, missing=missing)


def settle(state: State, now: datetime) -> Iterator[Event]:
    def has_left(actor: Actor) -> bool:
        return not actor.is_person and actor.id not in state.sessions

    for ask in state.teamwork.open_asks():
        parent = state.teamwork.asks.get(ask.parent)
        pending = [question for question in ask.questions if not question.outcome]
        if has_left(ask.by) or (parent and parent.outcome == "cancelled"):
            yield finished(ask, "cancelled")
        elif gone := [question for question in pending if has_left(question.to)]:
            yield from (failed(ask, question, holds.LEFT) for question in gone)
        elif not pending or ask.deadline <= now:
            yield finished(ask, "timeout" if pending else "complete")


def failed(ask: Ask, question: Question, reason: str, proofs: Proofs = ()) -> e.QuestionFailed:
    return e.QuestionFailed(
        by=question.to,
        thread=ask.thread,
        ask=ask.id,
        question=question.id,
        reason=reason,
        proofs=proofs,
    )


def apply(state: State, event: e.TeamEvent) -> None:
    asks = state.teamwork.asks
    match event:
        case e.AskOpened():
            fields = ("by", "thread", "cause", "deadline", "parent", "depth")
            given = {name: getattr(event, name) for name in fields}
            asks[event.ask] = Ask(id=event.ask, opened=event.ts, **given)
        case e.Posted() if event.ask:
            _add_question(state, asks[event.ask], event)
        case e.Posted() if ask := asks.get(event.answers.partition(".")[0]):
            _take_reply(state, ask, _question(ask, event.answers), event)
        case e.QuestionFailed():
            question = _question(asks[event.ask], event.question)
            question.outcome, question.proofs = event.reason, event.proofs
            threads.note(state, event.thread, event.by, event.ts, outcome="failed")
            letters.withdraw(state, [event.by.id], lambda letter: letter.about == event.question)
        case e.AskFinished():
            _finish(state, asks[event.ask], event)


def hand_over(state: State, session: Session) -> None:
    """Questions put to a handle that had no session go to the next one of that name.

    Not in a thread that the person has spoken in, where the handle meant them.
    """
    away, by = Person(session.author, session.name).mailbox, roster.of_session(session)
    for ask, question in state.teamwork.questions_for(away):
        unread = [letter for letter in state.mail.get(away, ()) if letter.about == question.id]
        is_theirs = any(x.id == away for x in threads.people_in(state, ask.thread, by))
        if unread and ask.by != by and not is_theirs:
            letters.withdraw(state, [away], unread.__contains__)
            mail.deliver(state, by.id, unread[0])
            question.to = by
            roster.prompt(state, by.id, ask.cause)


def note_reading(state: State, event: MailRead) -> None:
    """Before the letters leave the mailbox."""
    for letter in state.mail.get(event.mailbox, ()):
        ask = state.teamwork.asks.get(letter.about.partition(".")[0])
        if ask is None or letter.id not in event.ids:
            continue
        if letter.kind == "question" and not (question := _question(ask, letter.about)).outcome:
            question.is_seen = True
            if not question.to.is_person:
                state.teamwork.given[question.to.id] = question.id
            doing = threads.answering(ask.by.handle, question.text)
            threads.note(state, ask.thread, question.to, event.ts, doing, cause=ask.cause)
        elif letter.kind == "withdrawn" and state.teamwork.given.get(event.mailbox) == letter.about:
            del state.teamwork.given[event.mailbox]
        elif letter.kind == "answers":
            for question in ask.questions:  # the log has them, and the state has to stay small
                question.reply, question.proofs = "", ()


def _question(ask: Ask, question_id: str) -> Question:
    return ask.questions[int(question_id.partition(".")[2]) - 1]


def _add_question(state: State, ask: Ask, post: e.Posted) -> None:
    question_id, to = f"{ask.id}.{len(ask.questions) + 1}", post.to[0]
    text = post.text if to.is_person else clip(post.text, 200)
    ask.questions.append(Question(question_id, post.seq, to, text))
    letters.forward(state, post, to.id, "question", post, about=question_id)
    roster.prompt(state, to.id, ask.cause)


def _take_reply(state: State, ask: Ask, question: Question, post: e.Posted) -> None:
    question.outcome = ANSWERED
    letters.withdraw(state, [question.to.id], lambda letter: letter.about == question.id)
    if not ask.outcome:
        question.reply, question.proofs = post.text, post.cause.proofs
        return
    question.reply = "(It came late, in a separate message.)"
    is_here = ask.by.id in state.sessions or ask.by.is_person
    to = ask.by.id if is_here else roster.away(state, ask.by)
    letters.forward(state, post, to, "reply", post, about=ask.id)


def _finish(state: State, ask: Ask, event: e.AskFinished) -> None:
    ask.outcome, asks = event.outcome, state.teamwork.asks
    holds.renew(state, ask.by.id, event.ts)
    kind = "cancelled" if event.outcome == "cancelled" else "answers"
    letters.send(state, event, ask.by.id, kind, ask.by, about=ask.id, thread=ask.thread)
    for question in ask.questions if event.outcome == "cancelled" else ():
        if not question.outcome:
            to = question.to
            letters.withdraw(state, [to.id], lambda letter: letter.about.startswith(f"{ask.id}."))
            if question.is_seen:
                letters.send(state, event, to.id, "withdrawn", ask.by, about=question.id)
                threads.note(state, ask.thread, to, event.ts, outcome="cancelled")
    asks[ask.id] = asks.pop(ask.id)
    for old in [key for key, x in asks.items() if x.outcome][:-MAX_FINISHED]:
        del asks[old]
