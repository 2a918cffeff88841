"""Whatever sessions do, in whatever order, the core's promises hold."""

import itertools
from contextlib import suppress

import msgspec
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from knoot.core import commands as c
from knoot.core import conflicts, rules, wire
from knoot.core.state import Place, State, fold
from tests.support.log import Log

sessions = st.sampled_from("abcd")
agents = st.sampled_from(["", "", "x", "y"])
paths = st.lists(st.sampled_from(["f", "F", "g", "e\u0301", "\u00e9"]), min_size=1, max_size=3)
TREES = {"a": "t1", "b": "t1", "c": "t2", "d": "t3"}


class Repository(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.log = Log()
        self.branches = {"t1": "main", "t2": "main", "t3": "feature"}

    def place(self, session):
        tree = TREES[session]
        return Place(tree, self.branches[tree], caseless=tree == "t2")

    def run(self, command):
        with suppress(c.Refused):
            self.log.run(command)

    @rule(
        session=sessions,
        agent=agents,
        paths=paths,
        mode=st.sampled_from(["ask", "ask", "made", "await"]),
    )
    def claim(self, session, agent, paths, mode):
        place = self.place(session)
        self.log.join(session, place)
        self.run(c.Claim(session=session, agent=agent, place=place, paths=paths, mode=mode))

    @rule(session=sessions, paths=paths)
    def write(self, session, paths):
        self.run(c.Wrote(session=session, place=self.place(session), paths=paths))

    @rule(session=sessions, paths=st.none() | paths)
    def release(self, session, paths):
        self.run(c.Release(session=session, reason="released", paths=paths))

    @rule(session=sessions, agent=agents)
    def hand_over(self, session, agent):
        self.run(c.HandOver(session=session, agent=agent))

    @rule(session=sessions, paths=paths)
    def take(self, session, paths):
        self.run(c.Take(name="ana", place=self.place(session), paths=paths))

    @rule(session=sessions, branch=st.sampled_from(["main", "feature"]))
    def switch(self, session, branch):
        self.branches[TREES[session]] = branch
        self.run(c.Switch(place=self.place(session)))

    @rule(session=sessions)
    def end(self, session):
        self.run(c.End(session=session))

    @rule(minutes=st.sampled_from([0.5, 2, 6, 600]))
    def wait(self, minutes):
        self.log.wait(minutes=minutes)

    @invariant()
    def one_holder(self):
        for leases in self.log.state.leases.values():
            assert not any(conflicts.blocks(*pair) for pair in itertools.permutations(leases, 2))

    @invariant()
    def nobody_waits_for_a_free_file(self):
        state = self.log.state
        assert all(conflicts.obstacles(state, x) for waits in state.waits.values() for x in waits)

    @invariant()
    def a_file_is_kept_only_for_those_who_are_here(self):
        state = self.log.state
        assert all(x.session in state.sessions for xs in state.reservations.values() for x in xs)

    @invariant()
    def indexes_agree(self):
        state = self.log.state
        for index, field in ((state.leases, "held"), (state.waits, "awaited")):
            stored = {(x.session, fold(x.path)) for entries in index.values() for x in entries}
            assert stored == {
                (x.key, k) for x in state.sessions.values() for k in getattr(x, field)
            }

    def teardown(self):
        """A checkpoint halfway, plus the rest of the log, gives the same state."""
        state, middle = State(), len(self.log.events) // 2
        for event in self.log.events:
            if event.seq == middle:
                state = msgspec.json.decode(wire.encode(state), type=State)
            rules.apply(state, event)
        assert state == self.log.state


TestRepository = pytest.mark.slow(Repository.TestCase)
TestRepository.settings = settings(max_examples=150, stateful_step_count=40)
