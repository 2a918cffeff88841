"""The core with a clock that the test moves."""

from datetime import UTC, datetime, timedelta

import msgspec

from knoot.core import rules, wire
from knoot.core.commands import Announce, Claim, Context, Expire, Release
from knoot.core.state import Place, State

MAIN = Place("tree-1", "main")


class Log:
    def __init__(self, members=()):
        self.state = State()
        self.events = []
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        self.members = frozenset(members)
        self.outsiders = self.removed = frozenset()
        self.places, self.authors = {}, {}
        self._commands = 0

    def run(self, command, author=None):
        self._commands += 1
        author = author or self.authors.get(getattr(command, "session", ""), "ana@example.com")
        context = Context(
            now=self.now,
            id=str(self._commands),
            author=author,
            device="d",
            members=self.members,
            outsiders=self.outsiders,
            removed=self.removed,
        )
        before = wire.encode(self.state)
        events = rules.decide(self.state, command, context)
        assert wire.encode(self.state) == before, "decide changed the state"
        # Through the wire form, as every mirror gets them.
        for event in wire.decode_events(map(wire.encode, events)):
            rules.apply(self.state, event)
            self.events.append(event)
        return [msgspec.to_builtins(event)["type"] for event in events]

    def join(self, session, place=MAIN, name=None, author="ana@example.com", intent=""):
        self.places[session], self.authors[session] = place, author
        return self.run(Announce(session=session, name=name or session, place=place, intent=intent))

    def touch(self, session):
        return self.run(Announce(session=session, name=session, place=self.places[session]))

    def claim(self, session, *paths, **fields):
        return self.run(
            Claim(session=session, place=self.places[session], paths=[*paths], **fields)
        )

    def release(self, session):
        return self.run(Release(session=session, reason="finished"))

    def wait(self, **time):
        self.now += timedelta(**time)
        return self.run(Expire())

    def letters(self, session):
        return [(x.kind, x.path or x.text) for x in self.state.mail.get(f"d/{session}", ())]

    def handle(self, session):
        return self.state.sessions[f"d/{session}"].handle
