"""What participants are told of chat, asks and tasks. A peer's words are quoted and attributed."""

from collections.abc import Sequence
from datetime import datetime

from knoot.core.state import Letter, State
from knoot.core.teamwork import views
from knoot.core.teamwork.views import Json
from knoot.core.text import clip, count, duration, listing, quote, size_in_answer, word

URGENT = (
    "answers",
    "reply",
    "question",
    "ticket",
    "mention",
    "withdrawn",
    "task_lost",
    "task_offer",
)
OTHER = ("answer", "cancelled", "task_news", "task_ready")
QUOTING = (
    "answer",
    "answers",
    "reply",
    "question",
    "ticket",
    "mention",
    "task_offer",
    "task_ready",
)
ANSWERS_BYTES = 7_000
RECAP_CHARS = 4_000
RECAP_LINE_CHARS = 600
RELATED_CHARS = 300


def letter_text(letter: Letter, state: State, now: datetime) -> str:
    other, about = letter.other, letter.about
    kind = "a teammate's agent" if other.session else "a person"
    said = f"{other.handle} ({kind}) in thread {letter.thread}: {quote(letter.text)}"
    answer = f'Answer with: knoot reply --ask {about} "..." (or the reply tool).'
    match letter.kind:
        case "question":
            ask = state.teamwork.asks.get(about.partition(".")[0])
            left = duration((ask.deadline - now).total_seconds()) if ask and not ask.outcome else ""
            waits = f"They are waiting, for {left} more." if left else "They have stopped waiting."
            return f"Question from {said}\n{waits} {answer}"
        case "ticket":
            return f"Message from {said}\nIt is yours to answer. {answer}"
        case "mention":
            return f"Message from {said}"
        case "answer":
            return f"Answer to your message, from {said}"
        case "reply":
            return f"Late reply to your ask {about}, from {said}"
        case "answers" | "cancelled":
            ask = state.teamwork.asks.get(about)
            gone = f"Your ask {about} is over: see `knoot thread {letter.thread}`."
            return replies(views.ask(state, ask), ANSWERS_BYTES) if ask else gone
        case "withdrawn":
            return (
                f"{about}, from {other.handle}, is no longer yours to answer. Stop working on it."
            )
    return _task_letter(letter, state)


def _task_letter(letter: Letter, state: State) -> str:
    task = state.teamwork.tasks.get(letter.about)
    name = f"Task {letter.about}" + (f" {quote(task.title, 200)}" if task else "")
    if letter.kind == "task_lost":
        return f"{name} is no longer yours: {letter.text}. Stop working on it."
    if letter.kind == "task_news" or not task or not task.call:
        note = f": {quote(task.note)}" if task and task.note else ""
        retry = f" A person can run `knoot task retry {letter.about}`." * (letter.text == "parked")
        return f"{name} is {letter.text or 'taken'} ({letter.other.handle}){note}.{retry}"
    claim = f"knoot task claim {task.id}"
    next_step = {
        "open": f"is ready. To take it: {claim}",
        "offer": f"is ready, and is meant for you. To take it: {claim}",
        "bids": f"is open for bids: knoot task bid {task.id} SCORE (0 to 1)",
        "lead": f"is ready for you to assign: knoot task assign {task.id} HANDLE",
    }
    return f"{name}, added by {task.by.handle}, {next_step[task.call.mode]}"


def replies(ask: Json, most_bytes: int | None = None) -> str:
    """In the order asked."""
    lines, total = [], len(ask["replies"])
    for number, reply in enumerate(ask["replies"], 1):
        head = f"{number}. {reply['to']}"
        if reply["status"] != "answered":
            why = f": {reply['why']}" if reply["why"] else ""
            lines.append(f"{head} [{reply['status']}] gave no reply{why}.")
            continue
        text = whole = reply["text"] or ""
        while most_bytes and size_in_answer(quote(text)) > most_bytes // total - 100:
            text = clip(text, len(text) * 4 // 5)
        rest = f" (the rest: knoot thread {ask['thread']})" * (text != whole)
        lines.append(f"{head} replied: {quote(text)}{rest}")
    head = f"Ask {ask['ask']} in thread {ask['thread']}"
    if ask["outcome"] == "cancelled":
        head += " was cancelled"
    elif ask["outcome"] != "complete":
        head += " reached its deadline"
        lines.append(f"Missing: {listing(ask['missing'], 16)}. A late reply will come as mail.")
    return "\n".join([f"{head}: {total - len(ask['missing'])} of {total} replied.", *lines])


def reminder(owed: Sequence[tuple[str, str]]) -> str:
    """Each is an id, and who is waiting."""
    items = [f'knoot reply --ask {about} "..." for {handle}' for about, handle in owed]
    return (
        f"knoot: you have not answered {count(len(owed), 'message')}, and teammates cannot see "
        f"what you say here. Before you finish, run {listing(items, 8)} (or use the reply tool)."
    )


def whiteboard(lines: Sequence[Json]) -> list[str]:
    return [
        f"- {x['handle']}: {x['status']}" + (f" {quote(x['doing'])}" if x["doing"] else "")
        for x in lines
    ]


def catching_up(found: Json, board: Sequence[Json], thread: str, room: int) -> str:
    """The recap gives way, oldest first, if all this does not fit in `room` bytes."""
    tail = []
    if board:
        tail += [f"Whiteboard of {thread}:", *whiteboard(board[-12:])]
    if found["related"]:
        tail.append("Earlier messages that may be related:")
        tail += [f"- {x['thread']}, {_said(x, RELATED_CHARS)}" for x in found["related"]]
    room -= size_in_answer("\n".join(tail)) + 50
    recap: list[str] = []
    for message in reversed(found["recap"]):
        line = f"- {_said(message, RECAP_LINE_CHARS)}"
        if size_in_answer(line) > room or len("".join(recap)) + len(line) > RECAP_CHARS:
            break
        recap.insert(0, line)
        room -= size_in_answer(line)
    return "\n".join([*[f"Recap of {thread}:"] * bool(recap), *recap, *tail]) if room >= 0 else ""


def _said(message: Json, most: int) -> str:
    return f"{word(message['from'])}: {quote(message['text'], most)}"
