"""The shortest story of each bug that the schedules have found."""

import asyncio

import pytest

from knoot.core import wire
from knoot.core.commands import Announce, Claim, End, Refused, Send, Wrote
from knoot.core.events import ClaimDenied, FileWritten
from knoot.core.teamwork import events as te
from knoot.core.teamwork.commands import AddTasks, Draft, Inquire, Query, Say
from knoot.daemon.trust.signer import Signer
from knoot.relay import feed
from tests.simulation.database import Database
from tests.simulation.kernel import Kernel
from tests.simulation.machine import Machine
from tests.simulation.relay import Relay
from tests.simulation.team_schedule import TeamSchedule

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


# With bots

MESSAGE = Say(name="bo", text="@kit hello")
QUESTION = Inquire(session="bo1", questions=[Query("kit", "hello")])


class Team(TeamSchedule):
    """The bot kit on ana's machine, whose turns take 0.2 s, and someone at bo's who talks to it."""

    def _crews(self):
        return ["kit"], ["max"]

    def send(self, command):
        async def signed(replica):
            await replica.ask(await Signer(self.machines[1].syncer, replica).sign(command))

        self.machines[1].process.spawn(signed, self.machines[1].replica)

    def until(self, has_happened):
        while not has_happened():
            assert self.kernel.now < 100
            self.kernel.run(0.0005)

    def until_taken(self):
        self.until(lambda: self.machines[0].hosts.hosted_bots["kit"].job)

    def logged(self, kind):
        return [event for event in self._log() if isinstance(event, kind)]

    def answers(self):
        self.kernel.run(15)
        return [post.text for post in self.logged(te.Posted) if post.answers]


@pytest.fixture
def team(simulated):
    made = Team(0)
    made.kernel.delay, made.record.is_calm = lambda: 0.001, True
    made.open()
    made.kernel.run(1)
    yield made
    made.end()


@pytest.mark.parametrize("command", [MESSAGE, QUESTION])
def test_a_job_is_run_though_the_daemon_dies_before_its_host_has_heard_of_it(team, command):
    team.send(command)
    team.until_taken()
    team.machines[0].crash()
    assert team.answers() == [team.record.prompts[0].reply]


def test_a_turn_goes_on_after_its_machine_has_slept(team):
    ana = team.machines[0]
    team.send(MESSAGE)
    team.until(lambda: team.record.prompts)
    ana.process.freeze(team.kernel.now + 24)
    ana.host.freeze(team.kernel.now + 24.1)
    team.kernel.run(24)
    assert team.answers() == [team.record.prompts[0].reply]


@pytest.mark.parametrize("command", [MESSAGE, QUESTION])
def test_a_turn_that_died_with_host_and_daemon_fails_though_they_start_offline(team, command):
    ana = team.machines[0]
    team.send(command)
    team.until(lambda: team.record.prompts)
    ana.shut_down()
    ana.route.down_until = team.kernel.now + 3
    team.send(Say(name="bo", text="@kit and another thing"))
    ana.start_host()
    assert len(team.answers()) == 1
    [failure] = team.logged(te.TicketPassed | te.QuestionFailed)
    assert failure.reason == "its turn failed"


def test_a_bot_takes_no_job_while_its_leaving_is_on_the_way_to_the_relay(team):
    ana = team.machines[0]
    for _ in range(2):
        team.send(QUESTION)
    team.until(lambda: team.record.prompts)
    ana.route.down_until, ana.route.sockets[0].is_losing = team.kernel.now + 3, True
    ana.host.kill()
    team.kernel.run(1.5)
    ana.start_host()
    assert not team.answers()
    assert len(team.record.prompts) == 1


def test_a_host_that_thaws_does_not_run_a_message_that_has_been_passed_on(team):
    team.send(MESSAGE)
    team.until_taken()
    team.machines[0].host.freeze(team.kernel.now + 26)
    team.kernel.run(30)
    assert [x.reason for x in team.logged(te.TicketPassed)] == ["it left"]
    assert not team.record.prompts


def test_a_message_that_is_run_after_a_thaw_is_not_turned_away_as_well(team):
    team.send(Inquire(session="bo1", questions=[Query("kit", "hello")], expects_reply=False))
    team.until_taken()
    team.machines[0].host.freeze(team.kernel.now + 26)
    team.kernel.run(25.9)
    team.machines[0].route.down_until = team.kernel.now + 0.5  # so its agent starts first
    team.kernel.run(10)
    assert len(team.record.prompts) == 1
    assert [post.text for post in team.logged(te.Posted)] == ["hello"]
