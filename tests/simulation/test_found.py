"""The shortest story of each bug that the schedules have found."""

import asyncio

import pytest

from knoot.core import wire
from knoot.core.commands import Announce, Claim, End, Refused, Send, Wrote
from knoot.core.events import ClaimDenied, FileWritten
from knoot.core.teamwork.commands import AddTasks, Draft, Say
from knoot.relay import feed
from tests.simulation.database import Database
from tests.simulation.kernel import Kernel
from tests.simulation.machine import Machine
from tests.simulation.relay import Relay

HOUR = 3600


class Scene:
    """A relay and two machines, with no fault that the test does not cause."""

    def __init__(self):
        self.kernel = kernel = Kernel(0)
        kernel.delay = lambda: 0.001
        self.database = Database(kernel, is_shared=False)
        self.relay = Relay(kernel, "relay", self.database, frozenset())
        self.ana, self.bo = (Machine(kernel, name, [self.relay]) for name in ("ana", "bo"))
        self.relay.start()

    def ask(self, machine, command, how="ask"):
        async def call():
            await machine.replica.ready()
            return await getattr(machine.replica, how)(command)

        machine.start()
        task = machine.process.create_task(call())
        while not task.done():
            self.kernel.run(0.1)
        return task.result()

    def join(self, machine, session):
        self.ask(machine, Announce(session=session, name=session, place=machine.place))

    def claim(self, machine, session):
        return self.ask(machine, Claim(session=session, place=machine.place, paths=["f"]))

    def restart_relay(self):
        self.relay.start()
        self.kernel.run(6)
        return self.relay.sequencer.state

    def stop_relay(self):
        self.relay.crash()
        self.kernel.run(0.1)


@pytest.fixture
def scene(simulated):
    yield (made := Scene())
    for host in (made.relay, made.ana, made.bo):
        if host.process:
            host.process.kill()
    made.kernel.unwind()


def test_a_lease_given_offline_by_a_slow_clock_outlives_the_welcome(scene):
    scene.stop_relay()
    scene.ana.clock_error = -HOUR
    scene.join(scene.ana, "a")
    scene.claim(scene.ana, "a")
    assert [*scene.restart_relay().leases] == ["f"]


def test_a_daemon_that_starts_offline_with_a_fast_clock_keeps_its_sessions_apart(scene):
    scene.ana.clock_error = HOUR
    scene.join(scene.ana, "a")
    scene.claim(scene.ana, "a")
    scene.stop_relay()
    scene.ana.crash()
    scene.join(scene.ana, "b")
    assert isinstance(scene.claim(scene.ana, "b")[0], ClaimDenied)


@pytest.mark.parametrize("is_announced_in_time", [True, False])
def test_what_a_session_queued_is_logged_after_the_relay_has_ended_it(scene, is_announced_in_time):
    if not is_announced_in_time:  # the relay hears it, and the daemon never hears the answer
        scene.join(scene.ana, "other")
        scene.ana.route.sockets[1].is_losing = True
        scene.ana.process.call_later(0.5, scene.relay.crash)
    scene.join(scene.ana, "a")
    scene.stop_relay()
    scene.ask(scene.ana, Wrote(session="a", place=scene.ana.place, paths=["f"]))
    scene.kernel.slept += 9 * HOUR
    scene.restart_relay()
    log = wire.decode_events(scene.database.bodies)
    assert [event.path for event in log if isinstance(event, FileWritten)] == ["f"]


def test_a_queued_message_that_the_relay_refuses_comes_back_to_its_sender(scene):
    scene.join(scene.ana, "a")
    scene.join(scene.bo, "b")
    scene.ana.route.down_until = scene.kernel.now + 5
    scene.ana.route.sockets[0].is_losing = True
    scene.ask(scene.ana, Send(session="a", name="a", to="all", text="hello"))
    scene.ask(scene.bo, End(session="b"))
    scene.kernel.run(15)
    [letter] = scene.ana.replica.state.mail["key.ana/a"]
    assert letter.text.startswith("Not delivered to all. Nobody else is here.")
    assert letter.text.endswith("It said: hello")


def test_a_refusal_that_its_sender_waited_for_does_not_come_back_as_well(scene):
    scene.join(scene.ana, "a")
    scene.ana.route.sockets[1].is_losing = True
    with pytest.raises(Refused, match="There is no message 99"):
        scene.ask(scene.ana, Say(session="a", text="hello", reply_to=99), "agree")
    scene.kernel.run(15)
    assert not scene.ana.replica.state.mail


def test_an_answer_that_a_snapshot_swallowed_is_not_taken_for_an_empty_one(scene, monkeypatch):
    scene.join(scene.ana, "a")
    scene.ana.route.sockets[1].is_losing = True
    with monkeypatch.context() as patched, pytest.raises(Refused, match="its answer was lost"):
        patched.setattr(feed, "MAX_CATCH_UP", 0)
        scene.ask(scene.ana, AddTasks(session="a", tasks=[Draft("work")]), "agree")
    assert len(scene.ana.replica.state.teamwork.tasks) == 1


def test_an_offline_lease_outlives_a_daemon_that_dies_on_hearing_its_session_has_ended(scene):
    scene.join(scene.ana, "a")
    scene.stop_relay()
    scene.kernel.slept += 9 * HOUR
    scene.claim(scene.ana, "a")
    scene.ask(scene.ana, Wrote(session="a", place=scene.ana.place, paths=["f"]))
    scene.relay.start()
    while scene.ana.mirror.state.sessions:
        scene.kernel.run(0.0005)
    scene.ana.crash()
    scene.ana.start()
    assert [*scene.ana.replica.state.leases] == ["f"]


@pytest.mark.parametrize("steps", range(6))
@pytest.mark.parametrize(("how", "connections"), [("close", 0), ("notice_sleep", 1)])
def test_a_link_that_is_stopped_just_as_its_connection_fails_stays_stopped(
    scene, how, connections, steps
):
    scene.join(scene.ana, "a")
    [first] = sockets = scene.ana.process.sockets

    async def wake():
        scene.kernel.slept += HOUR
        first.vanish()
        for _ in range(steps):
            await asyncio.sleep(0)
        getattr(scene.ana.replica.link, how)()

    scene.ana.process.spawn(wake)
    scene.kernel.run(30)
    assert len(sockets) - 1 == connections
