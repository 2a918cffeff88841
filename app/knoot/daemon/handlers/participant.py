"""The caller as a member of the team, who signs commands and puts them to the relay."""

from collections.abc import Collection, Sequence
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from knoot.core import wire
from knoot.core.events import Event
from knoot.core.state import State
from knoot.core.teamwork import commands as c
from knoot.core.teamwork import roster
from knoot.core.teamwork_state import Actor
from knoot.daemon.handlers.call import Call
from knoot.daemon.memory.syncer import Syncers
from knoot.daemon.messaging import turns
from knoot.daemon.trust.signer import Signer
from knoot.daemon.trust.verifier import Verifier
from knoot.daemon.workspace.sessions import LocalSession, LocalSessions
from knoot.daemon.workspace.sites import Site
from knoot.machine.home import Problem

E = TypeVar("E", bound=Event)


class Participant(Struct):
    call: Call
    site: Site
    session_id: str  # empty for the person
    sessions: LocalSessions
    syncers: Syncers

    @property
    def state(self) -> State:
        return self.site.replica.state

    @property
    def actor(self) -> Actor:
        acting = c.Act(session=self.session_id, name=self.call.user)
        return roster.acting(self.state, acting, self.site.replica.context())

    @property
    def session(self) -> LocalSession | None:
        return self.sessions.get(self.session_id, self.call.user) if self.session_id else None

    async def act(self, command: c.Act) -> list[Event]:
        """Raises Refused, also if the relay is away."""
        return await self.submit(await self.signed(command))

    def own(self, command: c.Act) -> wire.ClientCommand:
        """In this participant's name. Raises Refused if it is past the relay's limits."""
        command = replace(command, session=self.session_id, name=self.call.user)
        return wire.decode_command(wire.encode(command))

    async def signed(self, command: c.Act, besides: Collection[str] = ()) -> wire.ClientCommand:
        """`besides` are the keys of others who had a part in its text."""
        own, signer = self.own(command), self._signer
        # A session answers to its person for its work, whoever it has heard from.
        chain = () if getattr(command, "work", None) else {*signer.chain, *besides}
        return await replace(signer, chain=chain).sign(own) if isinstance(own, c.Act) else own

    @property
    def verifier(self) -> Verifier:
        return Verifier(self._signer.syncer, self.site.replica, ())

    async def submit(self, command: wire.ClientCommand) -> list[Event]:
        replica = self.site.replica
        events = await replica.agree(command)
        if session := self.session:
            await replica.tell(turns.progress(session))
        return events

    @property
    def _signer(self) -> Signer:
        if self.call.bot:
            return self.call.bot.signer
        replica, session = self.site.replica, self.session
        syncer = self.syncers.of(replica.link.access)
        return Signer(syncer, replica, session.record.chain if session else ())


def first(kind: type[E], events: Sequence[Event]) -> E:
    """A command has no events if its answer was lost, and the log came back as a snapshot."""
    for event in events:
        if isinstance(event, kind):
            return event
    raise Problem("That was done, but its outcome was lost", "Do not repeat it; see `knoot log`.")
