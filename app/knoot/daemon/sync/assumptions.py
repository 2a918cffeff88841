"""Records on their way to the relay, shown in the mirror's state as if they had arrived.

So a hook sees what the hooks before it did, and none of them waits. The state is changed in
place, since others hold on to it, and is put back for as long as the relay's own events are
applied or it is stored. No I/O, clock or randomness.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy

from knoot.core import events as e
from knoot.core import rules
from knoot.core.commands import Refused
from knoot.core.events import Event
from knoot.core.state import fold, write_key
from knoot.core.teamwork.events import HoldsRenewed, TurnFinished, TurnStarted
from knoot.daemon.sync.mirror import Mirror, Pending

# All of them are decided again after each frame.
MAX_EVENTS = 500

# What a session says of itself, which is nobody else's to refuse.
_OWN = (
    e.SessionMoved
    | e.IntentDeclared
    | e.FileWritten
    | e.ClaimReleased
    | e.ClaimMoved
    | TurnStarted
    | TurnFinished
    | HoldsRenewed
)
# A lease may run out before its renewal arrives, so that is not assumed. Nothing waits for it.
_SIGN_OF_LIFE = e.ClaimRenewed | e.SessionActive


def is_sign_of_life(events: Sequence[Event]) -> bool:
    """Whether they say no more than the session's next hook would say again."""
    return bool(events) and all(isinstance(event, _SIGN_OF_LIFE) for event in events)


def left_in_doubt(events: Sequence[Event], author: str) -> set[str]:
    """The sessions for which these change more than is assumed. `author` is whose record it is."""
    others = [event for event in events if not isinstance(event, _OWN | _SIGN_OF_LIFE)]
    waiters = {x.session for y in others if isinstance(y, e.PathFreed) for x in y.waiters}
    return waiters | {author for event in others if not isinstance(event, e.PathFreed)}


class Assumptions:
    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror
        self._records: list[Pending] = []
        self._events = 0
        # By object and field: the object, and the value that the relay's events gave it.
        self._confirmed: dict[tuple[int, str], tuple[object, object]] = {}

    def has_room_for(self, events: Sequence[Event]) -> bool:
        return self._events + len(events) <= MAX_EVENTS

    def add(self, record: Pending, events: Sequence[Event]) -> None:
        """`events` are what it is expected to add to the log."""
        self._records.append(record)
        self._events += len(events)
        for event in events:
            if isinstance(event, _OWN):
                self._assume(event)

    def clear(self) -> None:
        for (_, name), (owner, value) in self._confirmed.items():
            setattr(owner, name, value)
        self._records, self._events, self._confirmed = [], 0, {}

    @contextmanager
    def lifted(self) -> Iterator[None]:
        """Within it, the state is the relay's. Then what is still unanswered is assumed afresh."""
        mirror, records = self._mirror, self._records
        self.clear()
        try:
            yield
        finally:
            for record in (x for x in records if x.id in mirror.outbox):
                with suppress(Refused):
                    context = mirror.context(record.at, record.id)
                    self.add(record, rules.decide(mirror.state, record.command, context))

    def _assume(self, event: _OWN) -> None:
        state = self._mirror.state
        position = state.seq
        self._set_aside_for(event)
        rules.apply(state, event)
        state.seq = position
        if isinstance(event, e.FileWritten):
            state.writes[write_key(event.session, event.path)].is_assumed = True

    def _set_aside_for(self, event: _OWN) -> None:
        """Every field that applying it changes."""
        state, work = self._mirror.state, self._mirror.state.teamwork
        if isinstance(event, HoldsRenewed):
            for held in work.held_by(event.by.id):
                self._set_aside(held, "hold")
            return
        session = state.sessions[event.session]
        self._set_aside(session, "seen", "place", "prompt", "is_idle", "wakers")
        match event:
            case e.FileWritten():
                self._set_aside(state, "changes", "writes")
            case e.ClaimReleased():
                self._set_aside(state, "leases", "mail")
                self._set_aside(session, "held")
            case e.ClaimMoved():
                for lease in state.leases[fold(event.path)]:
                    self._set_aside(lease, "agent", "place")
            case TurnStarted() | TurnFinished():
                self._set_aside(work, "causes", "turns")

    def _set_aside(self, owner: object, *names: str) -> None:
        for name in names:
            if (id(owner), name) not in self._confirmed:
                value = getattr(owner, name)
                self._confirmed[id(owner), name] = owner, value
                if isinstance(value, dict | set):  # the others are replaced, not changed
                    setattr(owner, name, copy(value))
