"""The replies to an ask, and the background of a message. A peer's words are always quoted."""

from knoot.api.chat import Background, Said
from knoot.core.teamwork.view_text import called, why_no_reply
from knoot.core.teamwork.view_types import AskView
from knoot.core.text import clip, listing, quote, size_in_answer

# Clients cut a hook's text at about 10,000 characters, or as many bytes.
MAX_ANSWER_BYTES = 8_600
REPLIES_BYTES = 7_000
RECAP_CHARS = 4_000
RECAP_LINE_CHARS = 600
RELATED_CHARS = 300
WHITEBOARD_LINES = 12


def replies(ask: AskView, most_bytes: int | None = None) -> str:
    """In the order asked."""
    lines, total = [], len(ask.replies)
    for number, reply in enumerate(ask.replies, 1):
        head = f"{number}. {called(reply.to, reply.person)}"
        if reply.status != "answered":
            why = why_no_reply(reply)
            lines.append(f"{head} [{reply.status}] gave no reply{f': {why}' if why else ''}.")
            continue
        room = most_bytes and most_bytes // total - 100
        lines.append(f"{head} replied: {excerpt(reply.text or '', ask.thread, room)}")
    head = f"Ask {ask.ask} in thread {ask.thread}"
    if ask.outcome == "cancelled":
        head += " was cancelled"
    elif ask.outcome != "complete":
        head += " reached its deadline"
        lines.append(f"Missing: {listing(ask.missing, 16)}. A late reply will come as a message.")
    return "\n".join([f"{head}: {total - len(ask.missing)} of {total} replied.", *lines])


def excerpt(whole: str, thread: str, most_bytes: int | None) -> str:
    """A message in quotes. If it is too long for a hook's answer, also where the rest is."""
    text = whole
    while most_bytes and size_in_answer(quote(text)) > most_bytes:
        text = clip(text, len(text) * 4 // 5)
    return quote(text) + f" (the rest: knoot thread {thread})" * (text != whole)


def background(of: Background, room: int = MAX_ANSWER_BYTES) -> str:
    """The recap gives way, oldest first, if all this does not fit in `room` bytes."""
    tail = [f"Whiteboard of {of.thread}:"] * bool(of.whiteboard)
    for note in of.whiteboard[-WHITEBOARD_LINES:]:
        doing = f" {quote(note.doing)}" * bool(note.doing)
        tail.append(f"- {called(note.handle, note.person)}: {note.status}{doing}")
    if of.related:
        tail.append("Earlier messages that may be related:")
        tail += [f"- {said.thread}, {_said(said, RELATED_CHARS)}" for said in of.related]
    room -= size_in_answer("\n".join(tail)) + 50
    recap: list[str] = []
    for said in reversed(of.recap):
        line = f"- {_said(said, RECAP_LINE_CHARS)}"
        if size_in_answer(line) > room or len("".join(recap)) + len(line) > RECAP_CHARS:
            break
        recap.insert(0, line)
        room -= size_in_answer(line)
    heading = [f"Recap of {of.thread}:"] * bool(recap)
    return "\n".join([*heading, *recap, *tail]) if room >= 0 else ""


def _said(said: Said, most: int) -> str:
    return f"{called(said.sender, said.person)}: {quote(said.text, most)}"
