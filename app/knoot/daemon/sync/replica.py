"""One repository on one relay: its mirror, journal and link, behind `ask` and `record`.

`ask` waits for the relay's decision. `record` is for what needs none, and waits for nothing.
"""

import asyncio
import logging
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import copy
from datetime import UTC, datetime, timedelta
from functools import partial

import msgspec

from knoot.core import leases, mail, rules, wire
from knoot.core.commands import Announce, Claim, Context, MarkRead, Refused, Wrote, session_key
from knoot.core.events import Event
from knoot.core.state import Letter, Session, State
from knoot.core.teamwork.rules import OFFLINE
from knoot.core.wire import ClientCommand
from knoot.daemon.clock import RelayClock, uptime
from knoot.daemon.sync.answers import Answer, Answers
from knoot.daemon.sync.assumptions import is_sign_of_life, left_in_doubt
from knoot.daemon.sync.journal import Journal
from knoot.daemon.sync.link import Link
from knoot.daemon.sync.mirror import Interim, Outcome, OutOfStep, Pending, Promised
from knoot.machine.keys import Access

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 1.0
VERDICT_SECONDS = 10.0
PING_SECONDS = 10.0
OVERDUE_SECONDS = 2.0  # for the answer to a command that nobody waits for
START_SECONDS = 5.0
RENEWAL_MARGIN = timedelta(seconds=5)  # a lease with less left may end before its renewal arrives
DRIFT_SECONDS = 5.0  # a smaller change in the clocks is not worth rewriting the journal for


class Unanswered(Refused):
    """The relay has not refused it, and may even have done it."""


def new_id() -> str:
    """Starts with the time, so that the relay's index of ids grows at one end."""
    return f"{time.time_ns() // 1_000_000:x}{os.urandom(5).hex()}"


class Replica:
    def __init__(self, key: str, access: Access, repo: str, machine: str, label: str) -> None:
        self.key = key
        self.repo = repo
        self.last_used = uptime()
        self.branches: dict[str, str] = {}  # by tree: the branch that its leases were checked for
        self.shown: dict[str, str] = {}  # by task: its text, as it was last typed or shown here
        self.delivering: set[str] = set()  # letters in an answer that has no receipt yet
        self.collecting: set[str] = set()  # asks whose replies a command is waiting to print
        self.refusals: dict[str, str] = {}  # by session: why the relay refused a record of its
        self.listeners: list[Callable[[], None]] = []  # called whenever the state may have changed
        self._hello = wire.Hello(wire.PROTOCOL_VERSION, machine, run=new_id(), label=label)
        self._worked: float | None = None
        self._journal = Journal(key)
        self._mirror, self._assumptions = self._journal.mirror, self._journal.assumptions
        self._clock = RelayClock()
        self._clock.set(self._clock.now() + timedelta(seconds=self._mirror.clock_lead))
        self._interim_clock = self._clock  # not reset by a welcome: that could end its leases
        self._answers = Answers()
        self._changed = asyncio.Event()
        self._watchers = self._snapshots = 0
        self._posted: Answer | None = None  # to the last command that was not waited for
        self._replayed: Answer | None = None  # to all that was queued before this connection
        self._in_doubt: dict[str, Answer] = {}  # by session: to the last record that affects it
        self._interim: Interim | None = None
        if self._mirror.departed:  # the last daemon died between a welcome and its replay
            self._mirror.rejoin(self.now(), new_id)
        self.lost()
        self.link = Link(access, repo, self)

    # Reading

    @property
    def is_online(self) -> bool:
        return self._interim is None

    @property
    def state(self) -> State:
        return (self._interim or self._mirror).state

    @property
    def identity(self) -> wire.Identity:
        return self._mirror.identity

    @property
    def epoch(self) -> str:
        return self._mirror.epoch

    @property
    def queued(self) -> int:
        return len(self._mirror.outbox)

    @property
    def is_saved(self) -> bool:
        """Whether all that is queued would survive a power cut."""
        return self._journal.is_synced

    @property
    def is_watched(self) -> bool:
        return self._watchers > 0

    def now(self) -> datetime:
        return (self._interim_clock if self._interim else self._clock).now()

    def context(self) -> Context:
        return (self._interim or self._mirror).context(self.now(), "")

    def key_of(self, session_id: str) -> str:
        return session_key((self._interim or self._mirror).identity.device, session_id)

    def session(self, session_id: str) -> Session | None:
        return self.state.sessions.get(self.key_of(session_id))

    def own_sessions(self) -> list[Session]:
        context = self.context()
        return [session for session in self.state.sessions.values() if context.owns(session.key)]

    def unread(self, mailbox: str) -> list[Letter]:
        letters = self.state.mail.get(mailbox)
        if not letters:
            return []
        read = {
            letter_id
            for pending in self._mirror.outbox.values()
            if isinstance(pending.command, MarkRead) and mailbox in self._mailboxes(pending.command)
            for letter_id in pending.command.ids
        }
        return [
            letter
            for letter in letters
            if letter.id not in read
            and f"{mailbox} {letter.id}" not in self.delivering
            and letter.about not in self.collecting
        ]

    def _mailboxes(self, command: MarkRead) -> list[str]:
        return mail.mailboxes_of(command.session, command.name, self.context())

    async def changed(self, since: int | None = None) -> None:
        """At once if the log is no longer at `since`."""
        self._watchers += 1
        try:
            if since in (None, self.state.seq):
                await self._changed.wait()
        finally:
            self._watchers -= 1

    # Acting

    def note_work(self) -> None:
        """Someone is at work in a clone, which alone brings a deleted repository back."""
        self._worked = uptime()

    async def ready(self) -> None:
        """Make the state as current as it can be made within our patience."""
        self.last_used = uptime()
        self.link.notice_sleep()
        if self._interim and self.link.is_worth_waiting:
            await self.link.attempt(PATIENCE_SECONDS)
        if self._interim:
            self.link.hurry()
            self.expire_offline()
        await self._wait_for(self._replayed)

    async def outwait_start(self) -> None:
        """For a command that has found this machine's own relay stopped, and has started it."""
        deadline = uptime() + START_SECONDS
        while self._interim and self.link.is_starting_relay and uptime() < deadline:
            await any_change([self], 0.1)

    async def catch_up(self, session_id: str) -> None:
        """Until the state shows what records have brought about for it, such as its turn."""
        await self._wait_for(self._in_doubt.get(self.key_of(session_id)))

    async def settle(self) -> None:
        """Until the relay has answered all that was sent without waiting, or is given up on."""
        await self._wait_for(self._posted)

    def predict(self, command: ClientCommand) -> list[Event]:
        """What the command would add to the log, as far as we know. May raise Refused."""
        return rules.decide(self.state, command, self.context())

    def would_change(self, command: ClientCommand) -> bool:
        return bool(self.predict(command))

    def post(self, command: ClientCommand) -> None:
        """Send a command and do not wait for its outcome."""
        self._post(Pending(new_id(), self.now(), command))

    async def record(self, command: ClientCommand) -> None:
        """Send what needs no decision, unless it is no news. May raise Refused.

        It is in the journal at once, and the state shows it. Only a flood waits for the relay.
        """
        events = self.predict(command)
        if not (events or self._mirror.may_be_outdated(command)):
            return
        pending = Pending(new_id(), self.now(), command)
        if self._interim or not self._assumptions.has_room_for(events):
            await self.ask(command)
        elif is_sign_of_life(events):  # sent again after later ones, it could undo them
            self.link.send_soon(_request(pending, retry=False))
        else:
            wire.check_size(command)
            answer = self._post(pending)
            answer.add_done_callback(partial(self._note_answer, command))
            self._assumptions.add(pending, events)
            author = self.key_of(getattr(command, "session", ""))
            self._in_doubt |= dict.fromkeys(left_in_doubt(events, author), answer)

    async def claim(self, command: Claim) -> list[Event]:
        """`ask`, unless it holds the files already. Then any renewal goes without waiting."""
        if not self.would_change(command):
            return []
        if not leases.holds_until(self.state, command, self.context(), self.now() + RENEWAL_MARGIN):
            return await self.ask(command)
        self.post(command)
        return []

    async def ask(self, command: ClientCommand) -> list[Event]:
        """The relay's decision or, if it does not come in time, our own. May raise Refused.

        A message is on the relay's disk or on ours by the time this returns.
        """
        pending = Pending(new_id(), self.now(), command)
        outcome = await self._patiently(self._submit(pending))
        if isinstance(outcome, Refused):
            raise outcome
        if pending.id in self._mirror.outbox and isinstance(command, Promised):
            await self.save()
        return outcome

    async def entrust(self, command: ClientCommand, command_id: str) -> None:
        """As `attempt`, but then it is on the relay's disk or ours. Under one id it counts once.

        Raises Refused if the disk fails.
        """
        if command_id not in self._mirror.outbox:
            pending = Pending(command_id, self.now(), command)
            await self._patiently(self._submit(pending, may_be_done=True))
        if command_id in self._mirror.outbox:
            await self.save()

    async def save(self) -> None:
        """Put on the disk what the relay has yet to answer. Too slow for a hook. Raises Refused."""
        try:
            if self._mirror.outbox:
                await self._journal.sync()
        except OSError as error:
            raise Refused(
                f"The relay is unreachable, and this machine cannot store that: {error.strerror}. "
                "It is queued in memory only, and is lost if the daemon stops. Check the disk."
            ) from None

    async def tell(self, command: ClientCommand) -> None:
        """`ask`, unless the command is no news."""
        if self.would_change(command):
            await self.ask(command)

    async def attempt(self, command: ClientCommand) -> None:
        """`ask`, where a refusal only means that things have moved on."""
        with suppress(Refused):
            await self.ask(command)

    async def agree(self, command: ClientCommand, once: str = "") -> list[Event]:
        """The relay's own decision, through a reconnection if need be, and then its consequences.

        Raises Refused, also if the relay is away. Under the id `once`, a repeat has no events.
        """
        if self._interim:
            await self.link.attempt(PATIENCE_SECONDS)
        if self._interim:
            raise Unanswered(OFFLINE)
        pending, snapshots = Pending(once or new_id(), self.now(), command), self._snapshots
        try:
            with self._answers.verdict(pending.id) as verdict:
                await self._patiently(self._submit(pending, may_be_done=bool(once)))
                if error := await asyncio.wait_for(verdict.error, VERDICT_SECONDS):
                    raise Refused(error)
        except TimeoutError:
            raise Unanswered(
                "The relay stopped answering. This is queued, and may still take effect: look "
                "before you repeat it."
            ) from None
        if not verdict.events and self._snapshots != snapshots:  # they may be folded into one
            raise Unanswered(
                "The relay did this, but its answer was lost. Look before you repeat it."
            )
        await self.round_trip()
        return verdict.events

    async def round_trip(self) -> float | None:
        """Seconds until the relay has answered all that was sent. None if it is offline."""
        if self._interim:
            return None
        began = uptime()
        await self._patiently(self._ping())
        return uptime() - began if self.is_online else None

    def expire_offline(self) -> None:
        if self._interim and self._interim.expire(self.now()):
            self._notify()

    def close(self) -> None:
        self.link.close()
        self.lost()
        self._journal.close()

    def _submit(
        self, pending: Pending, *, is_urgent: bool = True, may_be_done: bool = False
    ) -> Answer:
        if abs((lead := self._clock_lead()) - self._mirror.clock_lead) > DRIFT_SECONDS:
            self._mirror.clock_lead = lead
            self._journal.compact()
        answer = self._answers.expect(pending.id)
        try:
            self._mirror.check_room(pending.command)
        except Refused as refusal:
            self._answers.give(pending.id, refusal)
            return answer
        if self._interim:
            self._answers.give(pending.id, outcome := self._interim.run(pending))
            if isinstance(outcome, Refused):
                return answer
            self._notify()
        else:
            send = self.link.send if is_urgent else self.link.send_soon
            send(_request(pending, retry=may_be_done))
        self._mirror.enqueue(pending)
        self._journal.queued(pending)
        return answer

    def _clock_lead(self) -> float:
        """Kept so that a daemon that starts offline does not judge leases by a wrong clock."""
        return (self.now() - datetime.now(UTC)).total_seconds()

    def _post(self, pending: Pending) -> Answer:
        answer = self._posted = self._submit(pending, is_urgent=False)
        timer = asyncio.get_running_loop().call_later(OVERDUE_SECONDS, self.link.notice_silence)
        answer.add_done_callback(lambda _: timer.cancel())
        return answer

    def _note_answer(self, record: ClientCommand, answer: Answer) -> None:
        self._in_doubt = {key: x for key, x in self._in_doubt.items() if not x.done()}
        if isinstance(record, Announce | Wrote) and isinstance(refusal := answer.result(), Refused):
            log.warning("the relay refused a record: %s", refusal)
            self.refusals[record.session] = str(refusal)

    def _ping(self) -> Answer:
        ping = wire.Ping(new_id())
        self.link.send(ping)
        return self._answers.expect(ping.id)

    async def _patiently(self, answer: Answer) -> Outcome:
        timer = asyncio.get_running_loop().call_later(PATIENCE_SECONDS, self._give_up)
        try:
            return await answer
        finally:
            timer.cancel()

    async def _wait_for(self, answer: Answer | None) -> None:
        if answer and not answer.done():
            await self._patiently(asyncio.shield(answer))  # others may be waiting for it too

    def _give_up(self) -> None:
        self.link.hang_up(f"no answer within {PATIENCE_SECONDS:g} s")
        self.lost()

    def _notify(self) -> None:
        self._changed.set()
        self._changed.clear()
        for listener in self.listeners:
            listener()

    # What the link calls

    async def converse(self) -> None:
        self._hello.team = self.link.access.team
        self._hello.epoch, self._hello.after = self._mirror.epoch, self._mirror.state.seq
        self._hello.idle = None if self._worked is None else uptime() - self._worked
        self.link.send(self._hello)
        while await self._timed_ping() > PATIENCE_SECONDS:  # the first follows the welcome
            pass  # hooks would only wait for it in vain
        self._go_online()
        while True:
            await asyncio.sleep(PING_SECONDS)
            await self._timed_ping()

    def received(self, encoded: bytes) -> None:
        try:
            frame = wire.decode_from_relay(encoded)
        except msgspec.ValidationError:
            return  # a kind of frame from a later release
        if not isinstance(frame, wire.Events):
            self._clock.set(frame.now)
        asked = self._mirror.outbox.get(frame.id) if isinstance(frame, wire.Reply) else None
        is_pong = isinstance(frame, wire.Reply) and asked is None
        try:
            with self._assumptions.lifted():
                events = self._mirror.receive(frame)
        except OutOfStep:
            self._mirror.epoch = ""  # so the next hello gets a snapshot
            raise
        if isinstance(frame, wire.Reply):
            is_unheard = frame.error and not self._answers.is_awaited(frame.id)
            if asked and is_unheard and (bounce := self._mirror.bounce(asked, frame.error)):
                self._submit(Pending(new_id(), self.now(), bounce, is_bounce=True))
        elif isinstance(frame, wire.Welcome) and frame.snapshot:
            self._snapshots += 1
        self._answers.note(frame, events)
        if events or not is_pong:
            self._journal.received(encoded)
            self._notify()

    def lost(self) -> None:
        self._assumptions.clear()
        if self._interim is None:
            self._interim, self._interim_clock = Interim(self._mirror), copy(self._clock)
            for pending in list(self._mirror.outbox.values()):
                self._answers.give(pending.id, self._interim.run(pending))
        self._answers.give_up()
        self._notify()

    async def _timed_ping(self) -> float:
        began = uptime()
        async with asyncio.timeout(PING_SECONDS):
            await self._ping()
        return uptime() - began

    def _go_online(self) -> None:
        if self._interim is None or not self.link.is_open:
            return
        self._interim.expire(self.now())
        self._interim.hand_back(self._mirror, self._clock.now(), new_id)
        self._interim = None
        self._mirror.clock_lead = self._clock_lead()
        self._journal.compact()
        for pending in self._mirror.outbox.values():
            self.link.send_soon(_request(pending, retry=True))
        if self._mirror.outbox:
            self._posted = self._replayed = self._ping()
        self.branches.clear()
        self.link.established()
        self._notify()


def _request(pending: Pending, *, retry: bool) -> wire.Request:
    return wire.Request(pending.id, msgspec.Raw(wire.encode(pending.command)), retry)


async def any_change(replicas: Iterable[Replica], seconds: float, *events: asyncio.Event) -> None:
    """Wait until one of them changes or one of the events is set, or that long."""
    changes = [replica.changed(replica.state.seq) for replica in replicas]
    waits = [asyncio.create_task(x) for x in (*changes, *(event.wait() for event in events))]
    try:
        await asyncio.wait(waits, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for wait in waits:
            wait.cancel()
