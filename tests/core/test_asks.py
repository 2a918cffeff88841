import pytest

from knoot.core.commands import MarkRead, Refused
from knoot.core.teamwork import commands as c
from tests.support.teamwork import Room


@pytest.fixture
def room():
    return Room("lead", "bo", "cy", "di")


def test_the_asker_hears_once_with_the_replies_in_the_order_asked(room):
    ask = room.ask("lead", "bo", "cy", "gus@example.com")
    assert room.kinds("bo") == room.kinds("cy") == ["question"]
    room.do(c.Reply, "gus", text="third")
    room.do(c.Reply, "cy", text="@lead second")
    assert (room.kinds("lead"), room.contenders()) == ([], [])
    room.do(c.Reply, "bo", text="first", to=ask)
    assert room.kinds("lead") == ["answers"]
    assert [text for _, text in room.results(ask)] == ["first", "@lead second", "third"]


def test_a_failure_an_exit_and_a_deadline_are_labelled_and_a_late_reply_is_mail(room):
    ask = room.ask("lead", "bo", "cy", "di", seconds=30)
    room.do(c.Turn, "bo", state="failed")
    room.leave("cy")
    assert room.kinds("lead") == []
    room.wait(seconds=30)
    assert room.results(ask) == [("bo", "failed"), ("cy", "left"), ("di", "missing")]
    room.do(c.Reply, "di", text="late")
    assert room.letters("lead") == [("answers", ""), ("reply", "late")]


def test_what_cannot_work_is_refused():
    names = [f"s{number}" for number in range(18)]
    room = Room(*names)
    for asked, reason in ((["s0"], "ask yourself"), (names[1:], "1 to 16"), (["zed"], "zed")):
        with pytest.raises(Refused, match=reason):
            room.ask("s0", *asked)
    for depth in range(8):
        room.ask(names[depth], names[depth + 1])
    with pytest.raises(Refused, match="at most 8 deep"):
        room.ask("s8", "s9")
    with pytest.raises(Refused, match="wait cycle: s0 is waiting for s1 is waiting for s2 already"):
        room.ask("s2", "s17", "s0")
    assert room.kinds("s17") == []
    assert room.ask("s17", *names[:16])


def test_cancelling_reaches_nested_asks_and_no_others(room):
    other = room.ask("di", "gus")
    outer = room.ask("lead", "bo")
    room.run(MarkRead(session="bo", ids=[x.id for x in room.state.mail["d/bo"]]))
    inner = room.ask("bo", "cy")
    with pytest.raises(Refused, match="Only lead or a person"):
        room.do(c.CancelAsk, "cy", ask=outer)
    room.do(c.CancelAsk, "lead", ask=outer)
    assert [room.work.asks[x].outcome for x in (outer, inner, other)] == ["cancelled"] * 2 + [""]
    assert (room.kinds("bo"), room.kinds("cy")) == (["withdrawn", "cancelled"], [])
    with pytest.raises(Refused, match="cancelled"):
        room.do(c.Reply, "cy", text="x", to=inner)


def test_questions_go_in_the_thread_being_answered_unless_asked_otherwise(room):
    room.say("ana", "@lead find out")
    room.take("lead")
    (home,) = room.work.threads
    places = [
        room.work.asks[room.ask("lead", "bo", where=x)].thread
        for x in ("thread", "subthread", "new")
    ]
    assert [(x == home, room.work.threads[x].parent) for x in places] == [
        (True, ""),
        (False, home),
        (False, ""),
    ]
    with pytest.raises(Refused, match="Several questions are waiting"):
        room.do(c.Reply, "bo", text="x")


def test_a_message_that_expects_no_reply_is_only_delivered(room):
    assert room.ask("lead", "bo", expects_reply=False) is None
    room.take("bo")
    assert (room.kinds("bo"), room.work.tickets) == (["mention"], {})


def test_a_question_for_a_handle_goes_to_its_next_session(room):
    room.leave("bo")
    ask = room.ask("lead", "bo")
    room.join("bo")
    assert room.kinds("bo") == ["question"]
    room.do(c.Reply, "bo", text="Back")
    assert room.results(ask) == [("bo", "Back")]
