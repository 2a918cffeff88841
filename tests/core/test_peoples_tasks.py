"""Whose a task is, and what becomes of it when they may not use the repository."""

import msgspec
import pytest

from knoot.core import rules, wire
from knoot.core.commands import Context, OrphanTasks, Refused, Send
from knoot.core.needs import finding
from knoot.core.state import State
from knoot.core.teamwork import assignees, view_text, views
from knoot.core.teamwork import commands as c
from knoot.core.teamwork.commands import Draft
from knoot.core.teamwork_state import NOBODY
from tests.support.teamwork import GUEST, OWNER, Room

CAUSES = {"outsiders": "is not in this repository's room", "removed": "is no longer in the team"}


@pytest.fixture
def room():
    return Room("bo")


def refuses(reason):
    return pytest.raises(Refused, match=reason)


def shut_out(room, how="removed"):
    room.members -= {GUEST}
    setattr(room, how, frozenset([GUEST]))
    return room.run(OrphanTasks())


def detail(room, task):
    return view_text.task_detail(views.task(room.state, room.work.tasks[task]))


@pytest.mark.parametrize("name", ["local", "pat"])
def test_a_member_whose_address_has_no_at_sign_is_a_person(room, name):
    room.members = frozenset(["local"])
    drafts = [Draft("a", "a", assignee=name), Draft("b", "b"), Draft("c", "c", assignee=name)]
    room.run(c.AddTasks(name="pat", tasks=drafts), "local")
    room.run(c.Assign(name="pat", task="b", to=name), "local")
    room.run(c.Assign(name="pat", task="c", to=""), "local")
    room.wait(days=1)
    room.join("bo")
    for task in "ab":
        with refuses("reserved for local"):
            room.grab("bo", task)
    assert room.grab("bo") == "c"
    room.run(c.ClaimTask(name="pat", task="a"), "local")


def test_such_a_member_is_never_an_absent_lead(room):
    room.policy("allocation", "lead:local")
    room.add("a")
    room.wait(days=1)
    room.join("bo")
    with refuses("local assigns the tasks"):
        room.grab("bo", "a")


def test_in_an_earlier_log_or_checkpoint_an_address_means_a_person(room):
    room.add(Draft("a", "a", assignee=GUEST), "b", Draft("c", "c", assignee="bo"))
    room.do(c.Assign, "ana", task="b", to=GUEST)

    def earlier(value):
        return wire.encode(value).replace(b',"is_for_a_person":true', b"")

    state = State()
    for event in wire.decode_events(map(earlier, room.events)):
        rules.apply(state, event)
    assert earlier(room.state) != wire.encode(room.state)
    for each in (state, msgspec.json.decode(earlier(room.state), type=State)):
        assert [x.is_for_a_person for x in each.teamwork.tasks.values()] == [True, True, False]


@pytest.mark.parametrize("how", CAUSES)
@pytest.mark.parametrize("name", [GUEST, "gus", "helper", "helper-1"])
def test_nothing_is_left_for_one_who_has_no_access(room, how, name):
    room.join("helper", author=GUEST)
    room.leave("helper")
    room.add("a")
    commands = [
        c.AddTasks(name="ana", tasks=[Draft("New", assignee=name)]),
        c.Assign(name="ana", task="a", to=name),
        Send(name="ana", to=name, text="Hello"),
        c.Say(name="ana", text=f"Hello @{name}"),
        c.Inquire(name="ana", questions=[c.Query(name, "Why?")]),
    ]
    for command in commands[:3]:
        assert room.run(command)
    shut_out(room, how)
    for command in commands:
        with refuses(f"{GUEST} {CAUSES[how]}"):
            room.run(command)
    with pytest.raises(Refused) as refusal:
        room.run(Send(name="ana", to="nobody", text="Hello"))
    assert "gus" not in str(refusal.value) and "helper" not in str(refusal.value)


def test_the_name_of_one_outside_the_room_is_kept_for_them(room):
    shut_out(room, "outsiders")
    room.join("gus")
    assert room.handle("gus") == "gus-2"


def test_the_tasks_of_one_who_loses_access_wait_for_another_person(room):
    theirs = [Draft(x, x, assignee=GUEST) for x in ("ready", "held", "cancelled", "done")]
    later = Draft("waiting", "waiting", ["ready"], assignee=GUEST)
    room.add(*theirs, later, "taken", Draft("anas", "anas", assignee=OWNER), by="gus")
    for task in ("held", "taken", "done"):
        room.grab("gus", task)
    room.end("gus", "done")
    room.end("gus", "cancelled", "cancel")
    assert room.run(OrphanTasks()) == []

    assert shut_out(room) == ["task_orphaned"] * 5
    parked = ["ready", "held", "waiting", "taken"]
    others = {"cancelled": "cancelled", "done": "done", "anas": "ready"}
    assert room.board() == dict.fromkeys(parked, "parked") | others
    assert detail(room, "held") == f"for a person, as {GUEST} lost access"
    needs = finding.of_member(room.state, OWNER, room.now)
    assert [x.about for x, _ in needs if x.kind == "parked"] == parked
    assert room.run(OrphanTasks()) == []
    for task in ("held", "cancelled"):
        room.end("ana", task, "retry")
        assert room.grab("bo", task) == task
    room.end("ana", "held", "stop")
    assert detail(room, "held") == "for a person, as it was stopped"


@pytest.mark.parametrize("is_held", [False, True])
def test_no_agent_cancels_or_changes_a_persons_task(room, is_held):
    room.policy("allocation", "free" if is_held else "lead:bo")
    room.add(Draft("a", "a", assignee="" if is_held else GUEST), "b", by="bo")
    if is_held:
        room.grab("gus", "a")
    with refuses(f"a is {GUEST}'s. Ask a person to cancel it"):
        room.end("bo", "a", "cancel")
    with refuses("gus is working on a" if is_held else "Ask a person to edit it"):
        room.do(c.EditTask, "bo", task="a", after=["b"])
    again = [Draft("a", "a", assignee="bo", status="cancelled")]
    assert room.do(c.AddTasks, "bo", tasks=again, skips_known=True) == []
    assert room.end("bo", "b", "cancel") == room.end("ana", "a", "cancel") == ["task_cancelled"]
    with refuses("Only a person can retry"):
        room.end("bo", "a", "retry")


def test_a_name_that_meant_a_session_and_is_a_persons_too_is_pointed_out(room):
    room.join("gus", author=GUEST)
    context = Context(now=room.now, id="", author=OWNER, device="d", offline=True)
    assert assignees.caveats(room.state, ["", "bo", "gus-1", GUEST], NOBODY, context) == []
    (caveat,) = assignees.caveats(room.state, ["gus", "@Gus"], NOBODY, context)
    assert view_text.caveat(caveat) == (
        f"That went to the session gus. To reach the person, use {GUEST}."
    )
