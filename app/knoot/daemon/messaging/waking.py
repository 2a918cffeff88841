"""Waking a session that has stopped, when what it waits for has come or a teammate needs it."""

import asyncio
import logging
from asyncio.subprocess import DEVNULL
from contextlib import suppress

from msgspec import Struct

from knoot.agents.base import Client
from knoot.core.commands import session_id
from knoot.core.proofs import Proofs
from knoot.core.state import BOT, Letter, Session
from knoot.core.teamwork.commands import Turn
from knoot.core.teamwork_state import Task, Ticket
from knoot.daemon.clock import uptime
from knoot.daemon.memory.syncer import Syncers
from knoot.daemon.messaging import turns
from knoot.daemon.sync.replica import Replica, any_change
from knoot.daemon.trust.verifier import Verifier
from knoot.daemon.workspace.scope import Scope
from knoot.daemon.workspace.sessions import LocalSession
from knoot.daemon.workspace.sites import Site, Sites
from knoot.git.files import Watched
from knoot.machine import waking
from knoot.machine.home import home

log = logging.getLogger(__name__)

# Fixed, because a client shows them to the model as if the user had typed them.
_PREFACE = "[knoot] This is an automatic wake-up, not a message from your user."
FILE_NOTICE = f"{_PREFACE} A file that you were waiting for is free: read it again, and go on."
MAIL_NOTICE = f"{_PREFACE} You have mail. If knoot has not shown it with this, run `knoot inbox`."
MAX_WAKES = 20  # between two prompts of its person, not counting those that a person causes
STOP_SECONDS = 3  # for the hook that ends the turn, which runs beside the one that waits
RECHECK_SECONDS = 30
REPLY_SECONDS = 30 * 60


class Wakers:
    def __init__(self, sites: Sites, syncers: Syncers) -> None:
        self._sites, self._syncers = sites, syncers
        self._settings = Watched(waking.load, str(home() / waking.FILE_NAME))
        self._parked: dict[str, asyncio.Task[str]] = {}
        self._woken: dict[str, float] = {}
        self._queueing: set[asyncio.Task[None]] = set()

    async def wait(self, scope: Scope, *, lingers: bool) -> str:
        """The notice to wake it with, if any. One that awaits nothing needs `lingers`."""
        key = scope.session.id
        if earlier := self._parked.get(key):
            earlier.cancel()
        task = self._parked[key] = asyncio.create_task(self._park(scope, lingers))
        try:
            await asyncio.wait([task])
            if notice := "" if task.cancelled() else task.result():
                self._woken[key] = uptime()
            return notice
        finally:
            task.cancel()
            if self._parked.get(key) is task:
                del self._parked[key]
                for site in scope.joined.values():
                    self.tend(site.replica)

    def wake_by_command(self, scope: Scope, client: Client) -> None:
        """For a client with no hook that can wait, which takes a message from its own CLI."""
        if client.wake_command:
            self._queueing.add(task := asyncio.create_task(self._run_wake_command(scope, client)))
            task.add_done_callback(self._queueing.discard)

    def tend(self, replica: Replica) -> None:
        """Say of a session that nothing is there to wake that it cannot be woken."""
        recent = ((key, at) for key, at in self._woken.items() if uptime() - at < RECHECK_SECONDS)
        self._woken = dict(recent)
        for session in replica.own_sessions():
            key = session_id(session.key)
            is_attended = key in self._parked or key in self._woken
            if session.wakers and session.client != BOT and not is_attended:
                replica.post(Turn(session=key, state="finished"))

    def close(self) -> None:
        for task in self._parked.values():
            task.cancel()

    async def _park(self, scope: Scope, lingers: bool) -> str:
        record, sites = scope.session.record, list(scope.joined.values())
        if not sites or scope.variables.get("KNOOT_WAKE", "").lower() in ("off", "0"):
            return ""
        deadline = uptime() + STOP_SECONDS
        while not record.turn_is_over and uptime() < deadline:
            await any_change([site.replica for site in sites], 0.05)
            if turns.TURN.of(scope.session).is_kept_going:
                break
        while record.turn_is_over and self._settings.get().is_on:
            sites = [x for x in sites if self._sites.replicas.get(x.replica.key) is x.replica]
            sites = [site for site in sites if site.replica.session(record.id)]
            if not sites:
                break
            seen = [site.replica.state.seq for site in sites]
            for site in sites:
                if notice := await self._notice(scope, site):
                    return notice
            is_waiting = any(turns.is_waiting(site, record.id) for site in sites)
            if not (is_waiting or lingers) or record.wakes >= MAX_WAKES:
                break
            for site in sites if record.turn_is_over else ():
                allowed = self._allowed(site)
                await site.replica.tell(Turn(session=record.id, state="finished", wakers=allowed))
            if seen == [site.replica.state.seq for site in sites]:
                await any_change([site.replica for site in sites], RECHECK_SECONDS)
        return ""

    async def _notice(self, scope: Scope, site: Site) -> str:
        session, replica = scope.session, site.replica
        if session.record.wakes >= MAX_WAKES or (me := replica.session(session.id)) is None:
            return ""
        syncer = self._syncers.of(replica.link.access)
        verifier = Verifier(syncer, replica, self._settings.get().allowed)
        calls = _Calls(verifier, me, self._allowed(site))
        waiting: list[Ticket | Letter] = [*replica.state.teamwork.tickets.values()]
        waiting += replica.unread(me.key)
        await verifier.catch_up(proof for said in waiting for proof in calls.proofs_of(said))
        await turns.compete(site, session.id, calls.may_wake)
        due = [x for x in replica.unread(me.key) if _is_awaited(session, x) or calls.may_wake(x)]
        for proofs in filter(None, map(calls.proofs_of, due)):
            verifier.note_turn(me, proofs[-1])
        session.record.wakes += bool(due) and all(letter.other.session for letter in due)
        if not due:
            return ""
        return FILE_NOTICE if all(letter.kind == "freed" for letter in due) else MAIL_NOTICE

    def _allowed(self, site: Site) -> list[str]:
        return [site.replica.identity.author, *self._settings.get().allowed][:100]

    async def _run_wake_command(self, scope: Scope, client: Client) -> None:
        command_for = client.wake_command
        if not (command_for and (notice := await self.wait(scope, lingers=True))):
            return
        key = scope.session.id
        command = command_for(key, notice, scope.variables)
        with suppress(OSError):
            process = await asyncio.create_subprocess_exec(
                *command.arguments,
                env=command.environment,
                stdin=DEVNULL,
                stdout=DEVNULL,
                stderr=DEVNULL,
            )
            try:
                if await asyncio.wait_for(process.wait(), RECHECK_SECONDS) == 0:
                    return
            except TimeoutError:
                process.kill()
        log.info("%s could not wake a session", client.title)
        self._woken.pop(key, None)
        for site in scope.joined.values():
            self.tend(site.replica)


def _is_awaited(session: LocalSession, letter: Letter) -> bool:
    """By this machine's own record, or the relay could make such a letter up."""
    if letter.kind == "message":  # from someone whom it wrote to, so likely a reply
        sent = turns.TURN.of(session).wrote_to.get(letter.other.handle, -REPLY_SECONDS)
        return uptime() < sent + REPLY_SECONDS
    if letter.kind == "freed":
        return session.record.was_refused
    return letter.kind in ("answers", "reply") and letter.about in session.record.asks


class _Calls(Struct, frozen=True):
    """The messages and tasks that teammates address to one session."""

    verifier: Verifier
    me: Session
    allowed: list[str]

    def may_wake(self, said: Ticket | Letter) -> bool:
        if not (proofs := self.proofs_of(said)):
            return False
        if task := self._offered(said):
            return not self.verifier.why_not_task(task, self.me)
        return not self.verifier.why_not_message(proofs, said.text, said.thread, self.me)

    def proofs_of(self, said: Ticket | Letter) -> Proofs:
        """Everyone in the chain has to be allowed, or one who is could pass a message on."""
        cause = task.cause if (task := self._offered(said)) else said.cause
        return cause.proofs if cause and set(self.allowed).issuperset(cause.senders) else ()

    def _offered(self, said: Ticket | Letter) -> Task | None:
        if isinstance(said, Letter) and said.kind == "task_offer":
            return self.verifier.replica.state.teamwork.tasks.get(said.about)
        return None
