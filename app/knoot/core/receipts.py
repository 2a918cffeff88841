"""What a message or a release came to, in the words that the commands and the console share."""

from msgspec import Struct

from knoot.core import handles
from knoot.core.events import Message
from knoot.core.state import Person, State
from knoot.core.text import listing, word

MAX_NAMED = 10


class Delivery(Struct):
    """Who gets a message."""

    to: list[str]  # the handles of the sessions that have it
    idle: list[str]  # those of them that are between turns
    waits_for: str = ""  # if there are none: the person whose next session gets it
    alone: str = ""  # if it went to namesakes too: how to reach only the one with that handle


def delivery(state: State, message: Message) -> Delivery:
    """As things stand: a session that has just ended has left its mail to its person."""
    present = [state.sessions[x] for x in message.mailboxes if x in state.sessions]
    away = Person.of_mailbox(message.mailboxes[0])
    if not present and not away:
        away = state.handles.get(handles.meant_by(state, message.to.casefold()))
    namesakes = [x for x in present if x.handle.casefold() == message.to.casefold()]
    return Delivery(
        to=[x.handle for x in present],
        idle=[x.handle for x in present if x.is_idle],
        waits_for=(away.name or away.author) if away else "",
        alone=handles.of_one(state, namesakes[0].handle) if namesakes and present[1:] else "",
    )


def sent(addressee: str, delivery: Delivery) -> list[str]:
    """`addressee` is as the sender gave it."""
    name, heir = word(addressee.strip().removeprefix("@")), word(delivery.waits_for or addressee)
    if not delivery.to and name.casefold() in (heir.casefold(), heir.partition("@")[0]):
        return [f"{name} is away. The message waits for their next session."]
    if not delivery.to:
        return [f"{name} has left. The message waits for the next session that {heir} starts."]
    lines = [f"Sent to {listing(delivery.to, MAX_NAMED)}."]
    if idle := listing(delivery.idle, MAX_NAMED):
        lines.append(f"These sessions are idle, and will read it at their next prompt: {idle}.")
    if delivery.alone:
        lines.append(
            f"{name} reaches every session with that name. To reach only one, use {delivery.alone}."
        )
    return lines


def released(path: str, holder: str) -> str:
    return f"Released {word(path)}, which {word(holder)} held."
