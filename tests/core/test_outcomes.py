"""Results, reviews, late holders and the merge queue's part in the log."""

import pytest

from knoot.core.commands import Refused
from knoot.core.plans import faults
from knoot.core.teamwork import commands as c
from knoot.core.teamwork import dependencies, planning, views
from knoot.core.teamwork.commands import Draft
from knoot.core.teamwork_state import Work
from tests.support.teamwork import Room


@pytest.fixture
def room():
    made = Room("bo", "cy")
    made.add("a", Draft("b", "b", ["a"]))
    return made


def hand_in(room, who, grant, outcome="done", task="a"):
    work = Work(grant=grant, branch=f"{who}{grant}", commit=f"{grant:040x}")
    return room.do(c.Conclude, who, task=task, outcome=outcome, work=work)


def lapse(room):
    room.wait(seconds=601)
    room.run(c.Settle())


def land(room, outcome, grant, task="a"):
    return room.do(c.Land, "ana", task=task, grant=grant, outcome=outcome, commit="f", note="why")


def test_a_review_unlocks_nothing_and_only_a_person_ends_it(room):
    room.grab("bo")
    hand_in(room, "bo", 1, "review")
    assert room.board() == {"a": "review", "b": "waiting"}
    for outcome in ("accept", "retry", "done"):
        with pytest.raises(Refused, match="person"):
            room.end("cy", "a", outcome)
    with pytest.raises(Refused, match="in review"):
        room.grab("cy", "a")
    with pytest.raises(Refused, match="has changed since"):
        hand_in(room, "ana", 7, "accept")
    hand_in(room, "ana", 1, "accept")
    assert room.board() == {"a": "done", "b": "ready"}


def test_a_landed_task_leaves_room_for_a_plan(room):
    def faults_of(count):
        board = [views.task(room.state, task) for task in room.state.teamwork.tasks.values()]
        return list(faults.on_board([Draft("Work", f"n{x}") for x in range(count)], board))

    room.grab("bo")
    hand_in(room, "bo", 1)
    land(room, "landed", 1)
    assert room.board() == {"a": "landed", "b": "ready"}
    assert faults_of(planning.MAX_OPEN_TASKS - 1) == []
    assert faults_of(planning.MAX_OPEN_TASKS) == [planning.BOARD_IS_FULL]


def test_a_result_counts_once(room):
    room.grab("bo")
    assert (hand_in(room, "bo", 1)[:1], hand_in(room, "bo", 1)) == (["task_done"], [])


def test_a_late_result_counts_if_nobody_has_had_the_task_since(room):
    room.grab("bo")
    lapse(room)
    assert room.board()["a"] == "failed"
    assert hand_in(room, "cy", 1) == ["work_kept"]
    room.work.tasks["a"].kept.clear()
    hand_in(room, "bo", 1)
    assert (room.board(), room.work.tasks["a"].failures) == ({"a": "done", "b": "ready"}, 0)


@pytest.mark.parametrize("since", ["claimed", "claimed and failed", "edited", "cancelled"])
def test_otherwise_it_is_only_kept(room, since):
    room.grab("bo")
    lapse(room)
    if since == "edited":
        room.do(c.EditTask, "ana", task="a", text=("Another", ""))
    elif since == "cancelled":
        room.end("ana", "a", "cancel")
    else:
        room.grab("cy")
    if since == "claimed and failed":
        room.end("cy", "a", "fail")
    before = room.board()
    assert room.do(c.ResumeTask, "bo", task="a", grant=1, seconds=600) == []
    assert (hand_in(room, "bo", 1), hand_in(room, "bo", 1)) == (["work_kept"], [])
    assert (room.board(), land(room, "landed", 1)) == (before, [])
    assert [x.branch for x in room.work.tasks["a"].kept] == ["bo1"]


def test_work_that_keeps_coming_back_goes_to_a_person(room):
    for grant in range(1, 5):
        room.grab("bo", "a")
        hand_in(room, "bo", grant)
        assert (room.board()["b"], land(room, "landed", grant - 1)) == ("ready", [])
        land(room, "conflict", grant)
        assert room.board() == {"a": "ready" if grant < 4 else "review", "b": "waiting"}


def test_a_task_lands_after_all_before_it_even_through_one_with_no_work(room):
    room.add(Draft("c", "c", ["b"]))
    hand_in(room, "bo", 1, task=room.grab("bo"))
    room.end("bo", room.grab("bo"))
    hand_in(room, "bo", 1, task=room.grab("bo"))
    assert dependencies.unlanded(room.state, room.work.tasks["c"]) == ["a"]
    land(room, "landed", 1)
    assert dependencies.unlanded(room.state, room.work.tasks["c"]) == []
    with pytest.raises(Refused, match="landed already"):
        room.end("ana", "a", "retry")


def test_one_clone_lands_at_a_time_until_its_turn_ends_or_runs_out(room):
    def hold(clone, seconds=20):
        return room.do(c.HoldLanding, "ana", clone=clone, seconds=seconds)

    assert hold("one") == hold("one") == ["landing_held"]
    assert hold("two", 0) == []
    with pytest.raises(Refused, match="is landing"):
        hold("two")
    room.wait(seconds=21)
    assert hold("two") == hold("two", 0) == hold("one") == ["landing_held"]


def test_a_session_edits_only_the_tasks_that_it_added(room):
    room.add("own", by="bo")
    room.do(c.EditTask, "bo", task="own", after=["a"])
    assert room.board()["own"] == "waiting"
    with pytest.raises(Refused, match="Only a person"):
        room.do(c.EditTask, "bo", task="a", text=("Mine", ""))
    with pytest.raises(Refused, match="over 20,000 characters"):
        room.do(c.EditTask, "ana", task="a", text=("a", "x" * 20_001))
