"""Who answers a message, under each policy."""

from datetime import UTC, datetime, timedelta

import pytest

from knoot.core.commands import MarkRead, Refused
from knoot.core.teamwork import commands as c
from knoot.core.teamwork import recall, threads
from knoot.core.teamwork.events import Posted
from knoot.core.teamwork_state import Actor
from tests.support.teamwork import GUEST, Room


@pytest.fixture
def room():
    made = Room("deaf")
    made.listen("bo", "cy")
    made.listen("guest", author=GUEST)
    return made


def test_in_a_race_the_first_listener_wins_and_only_it_can_answer(room):
    room.say("ana", "Who knows the billing code?")
    assert [room.take(x) for x in ("deaf", "cy", "bo", "guest")] == [False, True, False, False]
    with pytest.raises(Refused, match="not yours to answer"):
        room.do(c.Reply, "bo", text="Me", to=next(iter(room.work.tickets)))
    room.do(c.Reply, "cy", text="Me")
    assert room.work.tickets == {}
    with pytest.raises(Refused, match="Nobody is waiting"):
        room.do(c.Reply, "cy", text="Again")


@pytest.mark.parametrize("how", ["leaves", "fails", "freezes", "declines"])
def test_a_ticket_whose_holder_dies_or_fails_goes_to_the_next(room, how):
    room.say("ana", "Anyone?")
    room.take("bo")
    (ticket,) = room.work.tickets
    assert room.contenders() == []
    {
        "leaves": lambda: room.leave("bo"),
        "fails": lambda: room.do(c.Turn, "bo", state="failed"),
        "freezes": lambda: room.wait(seconds=61),
        "declines": lambda: room.do(c.Decline, "bo", to=ticket, reason="no"),
    }[how]()
    assert room.contenders() == ["cy", "guest"]
    with pytest.raises(Refused, match="has ended" if how == "leaves" else "not yours to answer"):
        room.do(c.Reply, "bo", text="Late", to=ticket)


def test_a_message_that_nobody_answers_says_so(room):
    room.say("ana", "Anyone?")
    assert "ticket_closed" not in room.wait(minutes=29)
    assert "ticket_closed" in room.wait(minutes=1)


@pytest.mark.parametrize("how", ["left", "idle", "slow", "failed"])
def test_others_step_in_for_the_designated_one_only_when_it_is_away_or_fails(room, how):
    room.policy("responder", "designated:cy")
    room.say("ana", "Anyone?")
    assert (room.contenders(), room.take("bo")) == (["cy"], False)
    {
        "left": lambda: room.leave("cy"),
        "idle": lambda: room.do(c.Turn, "cy", state="finished"),
        "slow": lambda: room.wait(seconds=20),
        "failed": lambda: room.take("cy") and room.do(c.Turn, "cy", state="failed"),
    }[how]()
    assert room.take("bo")


def test_by_seniority_the_senders_own_come_before_guests(room):
    room.policy("responder", "seniority")
    room.say("gus", "Anyone?")
    assert room.contenders() == ["guest"]
    room.take("guest")
    room.do(c.Turn, "guest", state="failed")
    assert room.contenders() == ["bo", "cy"]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("@bo what now?", ["bo"]),
        ("Bo, what now?", ["bo"]),
        ("What do you think, @DEAF?", ["deaf"]),
        ("Bo and cy, what now, @bo.", ["bo", "cy"]),
        ("请@cy 看看", ["cy"]),
        ("wait...@bo/@cy", ["bo", "cy"]),
        ("Bo, Cy: look", ["bo", "cy"]),
        ("_@bo_ and @cy请看 and @deaf--you too", ["bo", "cy", "deaf"]),
        ("@gus are you there?", []),  # a person
        ("Well, is `@bo` in @cy/types, or x@deaf.com?", ["bo", "cy", "guest"]),
        ("Bo is slow, why?", ["bo", "cy", "guest"]),
    ],
)
def test_those_named_answer_and_nobody_else(room, text, named):
    room.say("ana", text)
    assert room.contenders() == named


def test_one_that_is_named_hears_in_the_end_and_the_speaker_gets_the_answer(room):
    room.say("deaf", "@bo @cy @guest merged?")
    room.do(c.Reply, "guest", text="Yes")
    assert room.letters("deaf") == [("answer", "Yes")]
    room.leave("cy")
    room.wait(minutes=30)
    room.join("cy")
    assert room.kinds("bo") == room.kinds("cy") == ["mention"]


def test_a_reply_to_something_lost_does_not_go_to_someone_else(room):
    room.say("ana", "Anyone?")
    room.take("bo")
    room.wait(seconds=61)
    room.ask("cy", "bo")
    with pytest.raises(Refused, match="not yours to answer"):
        room.do(c.Reply, "bo", text="For ana")


def test_an_agent_reacts_to_an_agent_only_when_tagged_and_four_times(room):
    room.say("bo", "Anyone?")
    assert room.contenders() == []
    thread = next(iter(room.work.threads))

    def ping_pong():
        for turns, (one, other) in enumerate([("bo", "cy"), ("cy", "bo")] * 5):
            if "chain_stopped" in room.say(one, f"Thanks @{other}", thread=thread):
                assert not room.take(other)
                return turns
            assert room.take(other)
        return None

    assert ping_pong() == 4
    room.do(c.Turn, "bo", state="started")  # as after a wake-up
    assert ping_pong() == 0
    room.say("ana", "@gus look at this", thread=thread)
    assert ping_pong() == 4


def test_the_whiteboard_follows_turns(room):
    def board():
        return [(x["handle"], x["status"]) for x in threads.whiteboard(room.state, thread)]

    room.say("deaf", "@bo @cy check this")
    (thread,) = room.work.threads
    room.take("bo")
    room.take("cy")
    assert board() == [("deaf", "working"), ("bo", "working"), ("cy", "working")]
    room.do(c.Turn, "deaf", state="finished")
    room.do(c.Reply, "bo", text="Fine")
    room.do(c.Turn, "cy", state="failed")
    assert board() == [("deaf", "idle"), ("bo", "done"), ("cy", "failed")]


def test_interest_in_a_file_ends_at_a_human_prompt_or_after_half_an_hour():
    room = Room("a", "b", "c")
    room.claim("a", "f", seconds=86_400)
    for waiter in "bc":
        room.claim(waiter, "f")
    room.do(c.Turn, "b", state="started")
    assert len(room.state.waits["f"]) == 2
    room.do(c.Turn, "b", state="started", by_person=True)
    room.wait(minutes=29)
    assert [wait.session for wait in room.state.waits["f"]] == ["d/c"]
    room.wait(minutes=1)
    assert "path_freed" not in room.release("a")


def test_related_messages_are_ranked_by_links_words_people_and_recency():
    now = datetime(2030, 1, 9, tzinfo=UTC)
    said = [
        ("x", "Let us meet on Friday", 8),
        ("x", "The invoice rounding is wrong", 8),
        ("x", "Invoices are slow", 7),
        ("bo", "Invoices are late", 7),
        ("x", "Invoices are big", 0),
        ("bo", "Lunch?", 0),
    ]
    posts = [
        Posted(seq=seq, by=Actor(by, by, ""), text=text, ts=now - timedelta(days))
        for seq, (by, text, days) in enumerate(said, 1)
    ]

    def related(told=(), reply_to=0):
        found = recall.related(posts, told, "Fix rounding of invoices", ["bo"], reply_to, now)
        return [post.seq for post in found]

    assert related() == [2, 5, 4]
    assert related(reply_to=1) == [1, 2, 5]
    assert related(told=[2, 4, 5]) == [3]


@pytest.mark.parametrize("has_lapsed", [True, False])
def test_a_holder_is_told_of_a_lapse_but_not_of_its_own_declining(room, has_lapsed):
    room.say("ana", "Who knows the billing code?")
    room.take("cy")
    [[letter]] = room.state.mail.values()
    room.run(MarkRead(session="cy", ids=[letter.id]))
    if has_lapsed:
        room.wait(seconds=61)
    else:
        room.do(c.Decline, "cy", to=letter.about, reason="it made no progress")
    assert [kind for kind, _ in room.letters("cy")] == ["withdrawn"] * has_lapsed
