"""What a person does to the board: giving tasks to people, stopping them, and what is then said."""

import pytest

from knoot.core.commands import Announce, Context, Refused
from knoot.core.state import BOT
from knoot.core.teamwork import assignees, changes, view_text, views
from knoot.core.teamwork import commands as c
from knoot.core.teamwork.commands import Draft
from tests.support.log import MAIN
from tests.support.teamwork import GUEST, OWNER, Room


@pytest.fixture
def room():
    return Room("bo", "cy")


def refuses(reason):
    return pytest.raises(Refused, match=reason)


def host_a_bot(room):
    room.places["bot"], room.authors["bot"] = MAIN, OWNER
    room.run(Announce(session="bot", name="bot", client=BOT, place=MAIN))


def said(room, kind, who, **fields):
    before = len(room.events)
    room.do(kind, who, **fields)
    own = [x for x in room.events[before:] if x.type != "task_ready"]
    return " ".join(view_text.change_outcome(*x) for x in changes.among(room.state, own))


@pytest.mark.parametrize("policy", ["free", "line", "bid", "lead:bo"])
@pytest.mark.parametrize("name", [GUEST, "GUS@example.com", "gus", "@Gus"])
def test_a_persons_task_stays_theirs(room, policy, name):
    room.policy("allocation", policy)
    room.add(Draft("a", "a", assignee=name))
    for step in (None, "claim", "fail"):
        if step:
            room.grab("gus", "a") if step == "claim" else room.end("gus", "a", "fail")
        room.wait(days=30)
        room.join("bo")
        with refuses("gus holds it" if step == "claim" else f"reserved for {GUEST}"):
            room.grab("bo", "a")
    assert room.work.tasks["a"].failures == 1
    with refuses("Ask a person"):
        room.do(c.Assign, "bo", task="a", to="bo")
    room.do(c.Assign, "ana", task="a", to="bo")
    assert room.grab("bo") == "a"


def test_a_person_loses_a_task_that_was_not_assigned_to_them_after_eight_hours(room):
    room.add("a")
    room.grab("gus")
    room.wait(hours=8)
    room.join("bo")
    assert room.grab("bo") == "a"


def test_a_person_is_known_by_each_name_that_they_have_used(room):
    room.say("pat", "Hello")
    room.add(Draft("a", "a", assignee="pat"), Draft("b", "b", ["a"]))
    assert room.work.tasks["a"].assignee == OWNER
    room.grab("pat", "a")
    with refuses("You do not hold a"):
        room.end("gus", "a")
    assert said(room, c.Conclude, "ana", task="a", outcome="done") == (
        "ana finished task a. That unlocks b."
    )
    assert not any(room.state.mail.get(f"away {OWNER} {x}") for x in ("pat", "ana"))


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("gsu", f"is not a member, and no session .* Did you mean {GUEST}"),
        ("ob", "Did you mean bo"),
        ("gus@example.org", f"is not a member.* Did you mean {GUEST}"),
        ("zzz", f"Known: bo, cy, {OWNER}, {GUEST}"),
    ],
)
def test_a_mistyped_assignee_is_refused_with_the_near_names(room, name, reason):
    room.add("a")
    with refuses(reason):
        room.do(c.Assign, "ana", task="a", to=name)
    with refuses(reason):
        room.add("b", Draft("c", "c", assignee=name), by="bo")
    room.add(Draft("d", "d", assignee=name, status="done"))
    assert room.board() == {"a": "ready", "d": "done"}


def test_a_person_and_a_session_of_one_name_are_told_apart(room):
    room.join("gus", author=GUEST)
    room.add("a")
    context = Context(now=room.now, id="", author=OWNER, device="", members=frozenset([GUEST]))
    with refuses(f"Name {GUEST} for the person, or gus-1 for the session"):
        assignees.check_is_sure(room.state, "gus", context)
    assignees.check_is_sure(room.state, "gus-1", context)
    offered = assignees.sure_names(room.state, frozenset([OWNER, GUEST]))
    assert offered == ["bo", "cy", "gus-1", OWNER, GUEST]
    for by, name, is_person in (
        ("bo", "gus", False),
        ("ana", "gus", False),
        ("ana", "gus-1", False),
        ("ana", GUEST, True),
    ):
        room.do(c.Assign, by, task="a", to=name)
        assert room.work.tasks["a"].call.to.is_person == is_person
    room.leave("gus")
    for name, meant in (("gus-1", "gus"), ("gus", GUEST)):
        room.do(c.Assign, "ana", task="a", to=name)
        assert room.work.tasks["a"].assignee == meant


@pytest.mark.parametrize("holder", ["bot", "bo", "gus"])
def test_a_stop_parks_a_task_and_is_no_failure(room, holder):
    host_a_bot(room)
    room.add("a", Draft("b", "b", ["a"]))
    with refuses("Nobody is working on a"):
        room.end("ana", "a", "stop")
    room.grab(holder, "a")
    with refuses("Only a person stops"):
        room.end("cy", "a", "stop")
    assert said(room, c.Conclude, "ana", task="a", outcome="stop", note="Wait") == (
        f'ana stopped task a: "Wait", which ended {holder}\'s work on it. '
        "It is now parked (for a person, as it was stopped). These tasks still wait for it: b."
    )
    mailbox = f"away {GUEST} gus" if holder == "gus" else f"d/{holder}"
    kinds = [letter.kind for letter in room.state.mail[mailbox]]
    assert kinds == ["stop"] * (holder == "bot") + ["task_lost"]
    with refuses("You lost it: ana stopped it: Wait. It is parked"):
        room.end(holder, "a")
    assert said(room, c.Assign, "ana", task="a", to="cy") == (
        "ana assigned task a to cy, which was parked and so went back on the board. "
        "It is now ready (for cy)."
    )


def test_stopping_a_bots_turn_is_told_as_a_stop_and_three_failures_as_those(room):
    host_a_bot(room)
    room.add("a")
    room.grab("bot")
    assert "as it was stopped" in said(room, c.StopTurn, "ana", bot="bot")
    room.end("ana", "a", "retry")
    for _ in range(3):
        room.grab("bo")
        last = said(room, c.Conclude, "bo", task="a", outcome="fail")
    assert last.endswith("It is now parked (for a person, after 3 failed attempts).")


def test_only_what_waits_for_nothing_else_is_said_to_be_unlocked(room):
    room.add("a", "b", Draft("c", "c", ["a"]), Draft("d", "d", ["a", "b"]))
    room.grab("bo", "a")
    room.grab("cy", "b")
    assert said(room, c.Conclude, "bo", task="a", outcome="done").endswith("That unlocks c.")
    assert said(room, c.Conclude, "ana", task="b", outcome="cancel") == (
        "ana cancelled task b, which ended cy's work on it. These tasks still wait for it: d."
    )


def test_a_holder_edits_their_own_task_and_keeps_it(room):
    room.add("a", "b")
    room.grab("gus", "a")
    with refuses("gus is working on a"):
        room.do(c.EditTask, "ana", task="a", after=["b"])
    room.do(c.EditTask, "gus", task="a", text=("New", ""), after=["b"])
    view = views.task(room.state, room.work.tasks["a"])
    assert (view.title, view.after, view.holder) == ("New", ["b"], "gus")


def test_a_sessions_task_is_on_the_branch_that_it_is_on(room):
    room.add("a")
    assert views.task(room.state, room.work.tasks["a"]).branch is None
    room.grab("bo")
    assert views.task(room.state, room.work.tasks["a"]).branch == MAIN.branch
