"""The task board, under each policy."""

from contextlib import suppress

import msgspec
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from knoot.core import rules, wire
from knoot.core.commands import MarkRead, Refused, Wrote
from knoot.core.state import State
from knoot.core.teamwork import commands as c
from knoot.core.teamwork.commands import Draft
from knoot.core.teamwork_state import Tag
from tests.support.log import MAIN
from tests.support.teamwork import Room


@pytest.fixture
def room():
    return Room("bo", "cy", "di")


def refuses(reason):
    return pytest.raises(Refused, match=reason)


def test_a_task_is_ready_and_heard_of_once_all_before_it_are_done(room):
    room.add("a", "b", Draft("c", "c", ["a", "b"]))
    assert (room.grab("bo"), room.grab("cy")) == ("a", "b")
    assert room.kinds("di") == []
    room.end("bo", "a")
    room.end("cy", "b", "fail")
    with refuses("c: it waits for b"):
        room.grab("di", "c")
    assert room.board() == {"a": "done", "b": "failed", "c": "waiting"}
    room.end("di", room.grab("di"))
    assert (room.board()["c"], room.kinds("di")) == ("ready", ["task_ready"])
    with refuses("done already"):
        room.end("di", "b")


@pytest.mark.parametrize(
    ("drafts", "reason"),
    [
        (
            [Draft("x", "x", ["y"]), Draft("y", "y", ["z"]), Draft("z", "z", ["x"])],
            "x after y after z after x",
        ),
        ([Draft("x", "x", ["x"])], "cycle: x after x"),
        (["x", "old"], "Duplicate id: there is a task old"),
        (["x", "x"], "Duplicate id: there is a task x"),
        ([Draft("x", "x", ["old", "nope"])], 'x is after "nope"'),
        ([Draft("x", "a b")], "cannot be an id"),
        ([Draft(" ")], "a title of 1 to 500"),
    ],
)
def test_a_bad_plan_is_refused_whole_and_by_name(room, drafts, reason):
    room.add("old")
    with refuses(reason):
        room.add(*drafts)
    assert list(room.board()) == ["old"]


def test_three_failures_park_a_task_and_a_cancellation_unlocks_nothing(room):
    room.add("a", Draft("b", "b", ["a"]))
    room.end("bo", room.grab("bo"), "fail")
    room.grab("cy")
    room.leave("cy")
    room.grab("di")
    room.wait(minutes=10)
    assert room.board() == {"a": "parked", "b": "waiting"}
    with refuses("parked"):
        room.grab("bo", "a")
    with refuses("Only a person"):
        room.end("bo", "a", "retry")
    room.end("ana", "a", "retry")
    room.grab("bo")
    room.end("ana", "a", "cancel")
    assert (room.board(), room.kinds("bo")) == ({"a": "cancelled", "b": "waiting"}, ["task_lost"])


def test_progress_keeps_a_hold_and_so_do_an_open_call_and_an_ask(room):
    room.add("a")
    room.grab("bo")
    steps = [
        (lambda: room.do(c.Progress, "bo"), 9),
        (lambda: room.do(c.Progress, "bo", busy_for=3_000), 49),
        (lambda: room.ask("bo", "cy", seconds=3_000), 49),
        (lambda: room.wait(minutes=1), 9),
    ]
    for step, minutes in steps:
        step()
        room.wait(minutes=minutes)
        assert room.board() == {"a": "held"}
    room.touch("bo")  # alive, but getting nowhere
    room.wait(minutes=1)
    with refuses("You lost it: it made no progress"):
        room.end("bo", "a")


def test_a_task_that_needs_a_skill_goes_to_one_who_has_it(room):
    room.add(Draft("a", "a", skills=["SQL"]), Draft("b", "b", skills=["sql"]))
    assert room.kinds("bo") == []
    with refuses("needs the skill sql"):
        room.grab("bo")
    room.do(c.Introduce, "bo", tag=Tag(skills=("sql",)))
    room.do(c.Introduce, "cy", tag=Tag("Good at SQL."))
    assert room.kinds("bo") == ["task_ready"] * 2
    assert (room.grab("bo"), room.grab("cy")) == ("a", "b")


def test_under_a_lead_only_what_is_assigned_is_claimed(room):
    room.policy("allocation", "lead:bo")
    room.add("a")
    assert (room.kinds("bo"), room.kinds("cy")) == (["task_offer"], [])
    with refuses("bo assigns"):
        room.grab("cy")
    with refuses("Only the lead"):
        room.do(c.Assign, "cy", task="a", to="cy")
    room.do(c.Assign, "bo", task="a", to="di")
    with refuses("reserved for di"):
        room.grab("cy", "a")
    assert room.grab("di") == "a"


@pytest.mark.parametrize("policy", ["free", "lead:bo", "line"])
@pytest.mark.parametrize("how", ["leaves", "ignores"])
def test_an_absent_assignee_does_not_strand_a_task(room, policy, how):
    room.policy("allocation", policy)
    room.leave("bo")
    room.add(Draft("a", "a", assignee="di"), Draft("b", "b", assignee="bo"))
    with refuses("reserved for di"):
        room.grab("cy", "a")
    room.leave("di") if how == "leaves" else room.wait(minutes=10)
    room.end("cy", room.grab("cy", "a"))
    assert room.grab("cy") == "b"


def test_a_task_goes_back_to_its_lead_and_to_anyone_when_there_is_none(room):
    room.policy("allocation", "lead:bo")
    room.add(Draft("a", "a", assignee="di"))
    room.end("di", room.grab("di"), "fail")
    room.wait(hours=1)
    assert room.kinds("bo") == ["task_offer"]
    with refuses("bo assigns"):
        room.grab("cy")
    room.leave("bo")
    assert room.grab("cy") == "a"


def test_an_assignee_that_comes_back_needs_no_skill(room):
    room.leave("di")
    room.add(Draft("a", "a", skills=["sql"], assignee="di"))
    room.join("di")
    assert (room.kinds("di"), room.grab("di")) == (["task_ready"], "a")


def test_in_a_line_tasks_go_one_at_a_time_and_in_order(room):
    room.add("a", "b", "c")
    room.policy("allocation", "line")
    with refuses("not its turn"):
        room.grab("bo", "b")
    for task in "abc":
        assert room.grab("bo") == task
        with refuses("No task is ready"):
            room.grab("cy")
        room.end("bo", task)


def test_the_highest_bid_wins_when_the_window_closes_and_then_the_next(room):
    room.policy("allocation", "bid")
    room.add("a")
    for bidder, score in (("bo", 0.2), ("cy", 0.9), ("di", 0.9)):
        room.do(c.Bid, bidder, task="a", score=score)
    with refuses("highest bid in 20 s"):
        room.grab("cy")
    room.wait(seconds=20)
    with refuses("not open for bids"):
        room.do(c.Bid, "bo", task="a", score=5)
    with refuses("reserved for cy"):
        room.grab("di", "a")
    room.leave("cy")
    with refuses("reserved for di"):
        room.grab("bo", "a")
    room.wait(minutes=10)
    assert room.grab("bo") == "a"


def test_automatic_bids_come_from_descriptions_and_recent_files(room):
    room.policy("allocation", "bid")
    room.do(c.Introduce, "bo", tag=Tag("I look after invoices and rounding"))
    room.run(Wrote(session="cy", place=MAIN, paths=["src/invoice.py"]))
    room.add(Draft("Fix invoice rounding", "a"), Draft("Paint the shed", "b"))
    room.wait(seconds=20)
    assert room.work.tasks["a"].bids == {"bo": 0.6, "cy": 0.2}
    assert (room.grab("di"), room.grab("bo")) == ("b", "a")


def test_work_is_handed_on_at_most_eight_times(room):
    room.add("t0")
    for number in range(8):
        room.grab("bo")
        room.add(f"t{number + 1}", by="bo")
        room.end("bo", f"t{number}")
    room.grab("bo")
    with refuses("handed from agent to agent 8 times"):
        room.add("more", by="bo")


who, ids = st.sampled_from(["bo", "cy", "di", "ana"]), st.sampled_from("abcde")


class Team(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.room = Room()
        self.room.listen("bo", "cy", "di", description="a b c")

    def do(self, kind, who, **fields):
        with suppress(Refused):
            self.room.do(kind, who, **fields)

    @rule(by=who, task=ids, after=st.lists(ids, max_size=2), to=st.sampled_from(["", "", "bo"]))
    def add(self, by, task, after, to):
        known = [x for x in after if x in self.room.work.tasks]
        self.do(c.AddTasks, by, tasks=[Draft(task, task, known, assignee=to)])

    @rule(by=who, task=st.just("") | ids)
    def claim(self, by, task):
        self.do(c.ClaimTask, by, task=task)

    @rule(by=who, task=ids, outcome=st.sampled_from(["done", "fail", "stop", "cancel", "retry"]))
    def conclude(self, by, task, outcome):
        self.do(c.Conclude, by, task=task, outcome=outcome)

    @rule(by=who)
    def work(self, by):
        with suppress(Refused):
            self.room.end(by, self.room.grab(by))

    @rule(by=who, task=ids, to=who)
    def assign_and_bid(self, by, task, to):
        self.do(c.Bid, by, task=task)
        self.do(c.Assign, by, task=task, to=to)

    @rule(value=st.sampled_from(["free", "line", "bid", "lead:bo"]))
    def policy(self, value):
        self.room.policy("allocation", value)

    @rule(by=who, to=who, text=st.sampled_from(["hi", "@bo @cy"]))
    def talk(self, by, to, text):
        self.do(c.Say, by, text=text)
        self.do(c.Inquire, by, questions=[c.Query(to, text)], seconds=100)

    @rule(by=who, state=st.sampled_from(["started", "finished", "failed", "interrupted"]))
    def answer(self, by, state):
        with suppress(Refused):
            self.room.take(by)
        unread = self.room.state.mail.get(f"d/{by}", ())
        self.room.run(MarkRead(session=by, ids=[letter.id for letter in unread]))
        self.do(c.Reply, by, text="ok")
        self.do(c.Turn, by, state=state)

    @rule(session=st.sampled_from(["bo", "cy"]))
    def restart(self, session):
        self.room.leave(session)
        self.room.listen(session)

    @rule(seconds=st.sampled_from([20, 600]))
    def wait(self, seconds):
        self.room.wait(seconds=seconds)

    @invariant()
    def no_task_starts_early_has_two_holders_or_finishes_twice(self):
        after, done, holders = {}, set(), {}
        for event in self.room.events:
            if event.type == "task_added":
                after[event.added.id] = set(event.added.after)
            elif event.type == "task_claimed":
                assert after[event.task] <= done
                assert event.task not in done | holders.keys()
                holders[event.task] = event.by
            elif event.type == "task_done":
                assert holders.pop(event.task) == event.by
                done.add(event.task)
            elif event.type in ("task_failed", "task_stopped", "task_cancelled", "task_assigned"):
                holders.pop(event.task, None)

    @invariant()
    def nothing_is_answered_twice(self):
        answered = [x.answers for x in self.room.events if getattr(x, "answers", "")]
        assert len(answered) == len(set(answered))

    def teardown(self):
        """A checkpoint halfway, plus the rest of the log, gives the same state."""
        state, middle = State(), len(self.room.events) // 2
        for event in self.room.events:
            if event.seq == middle:
                state = msgspec.json.decode(wire.encode(state), type=State)
            rules.apply(state, event)
        assert state == self.room.state


TestTeam = pytest.mark.slow(Team.TestCase)
TestTeam.settings = settings(max_examples=100, stateful_step_count=50)
