"""What agents are told of letters. A peer's words are always quoted and attributed."""

from datetime import datetime

from knoot.core import conflicts
from knoot.core.narrate import because, who
from knoot.core.state import Letter, Stake, State
from knoot.core.text import duration, quote, word
from knoot.daemon.guard.wording import loss_letter
from knoot.daemon.messaging import wording as teamwork
from knoot.wording.parties import named, task

# Most urgent first. The rest are worth knowing, but not worth keeping a turn going for.
URGENT = (
    "overwritten",
    "overwrote",
    "deadlock",
    "double_claim",
    "taken",
    "freed",
    "message",
    *teamwork.URGENT,
)
KINDS = (*URGENT, "overlap", *teamwork.OTHER)


def letter_text(letter: Letter, state: State, reader: Stake, now: datetime) -> str:
    """`reader` says who reads it, and from where."""
    other, path = letter.other, word(letter.path)
    peer = named(other, reader.place)
    if letter.kind in (*teamwork.URGENT, *teamwork.OTHER):
        return teamwork.letter_text(letter, state, now)
    if letter.loss:
        return loss_letter(letter, letter.loss, reader.place)
    match letter.kind, letter.text:
        case "message", text:
            age = (now - letter.at).total_seconds()
            when = f", {duration(age)} ago" if age >= 90 else ""
            sender = "a teammate's agent" if other.session and not other.person else "a person"
            return f"Message from {other.handle} ({sender}{when}): {quote(text)}"
        case "freed", reason:
            return _freed(letter, state, reader, reason)
        case "taken", _:
            return (
                f"{other.handle} took {path} from you by force. Ask them before you edit it again."
            )
        case "deadlock", _:
            return (
                f"You and {who(other)} are waiting on each other (a deadlock): you need {path}, "
                "and they need a file of yours. One of you has to let go: `knoot release PATH`, "
                "or end your turn."
            )
        case "double_claim", side:
            holder = "You hold" if side == "kept" else "They hold"
            return (
                f"Double claim: you and {peer}, both claimed {path} while knoot could not "
                f'keep you apart. {holder} it now. Compare edits: knoot msg {other.handle} "..."'
            )
        case _, "unleased":
            return f"{path} is also being changed by {peer}. It is not leased: expect conflicts."
        case _, "unconfirmed":
            return (
                f"{path} was held by {peer}, when the relay was last reachable. It may still be, "
                "so your edits may conflict."
            )
    return (
        f"{path} has also been changed by {peer}. Nothing is blocked, but the two versions will "
        "meet at merge: keep your change to it small."
    )


def _freed(letter: Letter, state: State, reader: Stake, reason: str) -> str:
    holder, path = letter.other, word(letter.path)
    holders = conflicts.blockers(state, reader)
    text = f"{path} was released" if holders else f"{path} is free: it was released"
    if holder.session:
        text += f" by {who(holder)} ({because(reason)}){task(holder, 'who was')}"
    if holders:
        successor = who(state.party(holders[0]))
        return f"{text}. Since then {successor} has claimed it. You will be told when they let go."
    if not holder.session:
        return f"{text}. Read the file again, then make your edit."
    is_here = holder.place.tree == reader.place.tree
    if reason == "unwritten":
        there = "this checkout" if is_here else "another checkout"
        return f"{text} in {there}. The file is unchanged, and you can edit it now."
    if is_here:
        return f"{text}. Their change is in this checkout, so read the file again, then edit it."
    return (
        f"{text}. Their change is still on another checkout (branch "
        f"{word(holder.place.branch, 80)}), unless you have pulled it since. You can edit the file "
        "now, but pull their work first if it has been pushed."
    )
