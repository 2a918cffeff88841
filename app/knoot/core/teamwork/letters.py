"""The letters that teamwork sends, and takes back when they are no longer true."""

from collections.abc import Callable, Iterable

from knoot.core import mail
from knoot.core.events import Event
from knoot.core.state import Letter, Party, State, replace_entries
from knoot.core.teamwork.events import Posted
from knoot.core.teamwork_state import Actor, Cause, Ticket


def send(
    state: State,
    event: Event,
    to: str,
    kind: str,
    sender: Actor,
    about: str = "",
    text: str = "",
    thread: str = "",
    message: int = 0,
    cause: Cause | None = None,
) -> None:
    """Nothing goes to a session that has gone."""
    if to in state.sessions or Actor(to, "", "").is_person:
        other = Party("" if sender.is_person else sender.id, sender.handle)
        letter = Letter(f"{event.seq}.{kind}.{about}"[:256], kind, event.ts, other, text=text)
        letter.about, letter.thread, letter.message, letter.cause = about, thread, message, cause
        known = state.teamwork.threads.get(thread)
        letter.is_new_thread = known is not None and to not in known.notes
        mail.deliver(state, to, letter)


def forward(
    state: State, event: Event, to: str, kind: str, said: Posted | Ticket, about: str = ""
) -> None:
    """Send a message from a thread, with its place there and what led to it."""
    by, message = (said.by, said.seq) if isinstance(said, Posted) else (said.sender, said.message)
    send(state, event, to, kind, by, about, said.text, said.thread, message, said.cause)


def withdraw(state: State, mailboxes: Iterable[str], is_void: Callable[[Letter], bool]) -> bool:
    """Whether there was any."""
    found = False
    for mailbox in list(mailboxes):
        letters = state.mail.get(mailbox, [])
        if len(staying := [x for x in letters if not is_void(x)]) < len(letters):
            replace_entries(state.mail, mailbox, staying)
            found = True
    return found
