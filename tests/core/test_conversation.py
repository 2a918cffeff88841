"""Whom a message in a thread is for: an asker, whoever answered last, or one of two namesakes."""

import pytest
from msgspec.structs import replace

from knoot.core import rules
from knoot.core.commands import Announce, Context, Refused
from knoot.core.proofs import Proof
from knoot.core.state import BOT
from knoot.core.teamwork import chat, threads, view_text, views
from knoot.core.teamwork import commands as c
from knoot.core.teamwork.events import Posted
from knoot.core.teamwork_state import Cause
from tests.support.log import MAIN
from tests.support.teamwork import GUEST, OWNER, Room


@pytest.fixture
def room():
    made = Room("lead", "deaf")
    made.listen("docs", "tests")
    return made


def last(room):
    return next(event for event in reversed(room.events) if isinstance(event, Posted))


def notes(room):
    return " ".join(map(view_text.caveat, views.caveats(room.state, [last(room)], Cause())))


def asked(room, who="lead", to=OWNER, **fields):
    """The ask and its thread."""
    ask = room.ask(who, to, **fields)
    return ask, room.work.asks[ask].thread


def answered(room, session, thread=""):
    """The thread in which that session has just answered a person."""
    room.say("ana", f"@{session} look", thread=thread)
    room.take(session)
    room.do(c.Reply, session, text="Done")
    return last(room).thread


def add_bot(room, name):
    room.places[name], room.authors[name] = MAIN, OWNER
    room.run(Announce(session=name, name=name, place=MAIN, client=BOT))


# Answering by just speaking


@pytest.mark.parametrize("text", ["Yes", "@lead yes", "Lead, yes. Tell @docs", "Use `@docs`"])
def test_a_persons_message_answers_the_question_that_waits_for_them_there(room, text):
    ask, thread = asked(room)
    room.say("ana", text, thread=thread)
    assert room.results(ask) == [(OWNER, text)]
    assert room.contenders() == ["docs"] * ("Tell" in text)
    assert notes(room) == "That answers the question of lead."


@pytest.mark.parametrize(
    ("who", "text", "where", "contenders"),
    [
        ("ana", "@docs what do you think?", "thread", ["docs"]),
        ("ana", "Docs, what do you think?", "thread", ["docs"]),
        ("ana", "Ask @gus", "thread", []),
        ("ana", "Aside", "subthread", ["docs", "tests"]),
        ("ana", "Elsewhere", "new", ["docs", "tests"]),
        ("gus", "Not asked", "thread", ["docs", "tests"]),
        ("deaf", "An agent of hers", "thread", []),
    ],
)
def test_what_is_for_another_or_from_another_is_no_answer(room, who, text, where, contenders):
    ask, thread = asked(room)
    room.say(who, text, thread=thread, where=where)
    assert (room.results(ask), room.contenders()) == ([(OWNER, "waiting")], contenders)


def test_of_several_questions_it_answers_the_one_meant_and_never_guesses(room):
    first, thread = asked(room)
    others = [asked(room, who, thread=thread)[0] for who in ("deaf", "docs", "tests")]
    room.say("ana", "@lead one", thread=thread)
    room.say("ana", "two", thread=thread, reply_to=room.work.asks[others[0]].questions[0].message)
    with pytest.raises(Refused, match=f"Several questions wait for you there: {others[1]}.1, "):
        room.say("ana", "Yes", thread=thread)
    room.say("ana", "@tests three", thread=thread)
    room.say("ana", "four", thread=thread)
    answers = [room.results(ask)[0][1] for ask in (first, *others)]
    assert answers == ["@lead one", "two", "four", "@tests three"]


def test_a_question_that_timed_out_is_answered_until_something_else_is_put_to_them(room):
    _, thread = asked(room, seconds=5)
    room.wait(seconds=5)
    room.say("ana", "Late", thread=thread)
    assert (room.letters("lead")[-1], room.contenders()) == (("reply", "Late"), [])
    assert "lead had stopped waiting" in notes(room)

    asked(room, seconds=5, thread=thread)
    room.wait(seconds=5)
    answered(room, "docs", thread)
    room.say("ana", "And then?", thread=thread)
    assert (last(room).answers, room.contenders()) == ("", ["docs"])


def test_a_late_answer_says_that_its_asker_has_gone_and_a_cancelled_one_is_refused(room):
    late, _ = asked(room, seconds=5)
    cancelled, _ = asked(room, "deaf")
    room.wait(seconds=5)
    room.leave("lead")
    room.leave("deaf")
    room.do(c.Reply, "ana", text="Yes", to=late)
    assert "lead has no session, so this waits in their inbox" in notes(room)
    with pytest.raises(Refused, match="The ask of deaf was cancelled"):
        room.do(c.Reply, "ana", text="Yes", to=cancelled)


def test_a_signed_message_answers_only_the_question_that_its_signer_had_seen(room):
    ask, thread = asked(room)
    room.say("ana", "Typed before it came", thread=thread, proofs=(Proof("say", ""),))
    assert room.results(ask) == [(OWNER, "waiting")]
    asked(room, "deaf", thread=thread)
    proofs = (Proof("say", "", about=f"{ask}.1"),)
    room.say("ana", "Yes", thread=thread, proofs=proofs)
    assert room.results(ask) == [(OWNER, "Yes")]
    with pytest.raises(Refused, match="has just been answered or cancelled"):
        room.say("ana", "Yes, really", thread=thread, proofs=proofs)


# Following up


@pytest.mark.parametrize("session", ["tests", "deaf"])
def test_a_follow_up_is_for_whoever_answered_last_whether_or_not_it_listens(room, session):
    room.policy("responder", "designated:docs")
    thread = answered(room, session, answered(room, "docs"))
    room.say("ana", "And then?", thread=thread)
    assert (room.take("docs"), room.take(session)) == (False, True)
    room.say("ana", "Something new")
    assert room.contenders() == ["docs"]


@pytest.mark.parametrize("how", ["left", "asleep", "slow", "failed"])
def test_a_follow_up_goes_to_the_listeners_if_that_one_cannot_take_it(room, how):
    room.say("ana", "And then?", thread=answered(room, "deaf"))
    assert not room.take("docs")
    {
        "left": lambda: room.leave("deaf"),
        "asleep": lambda: room.do(c.Turn, "deaf", state="finished"),
        "slow": lambda: room.wait(seconds=20),
        "failed": lambda: room.take("deaf") and room.do(c.Turn, "deaf", state="failed"),
    }[how]()
    assert room.take("docs")


def test_a_follow_up_waits_for_one_that_is_still_answering_there(room):
    room.say("ana", "@deaf look")
    room.take("deaf")
    room.say("ana", "And at this too", thread=last(room).thread)
    room.wait(seconds=50)
    room.do(c.Reply, "deaf", text="Done")
    assert room.contenders() == ["deaf"]
    room.wait(seconds=20)
    assert room.contenders() == ["deaf", "docs", "tests"]


def test_a_follow_up_needs_no_listener_and_an_agents_starts_nothing():
    room = Room("deaf", "lead")
    thread = answered(room, "deaf")
    room.say("lead", "Nice", thread=thread)
    assert room.contenders() == []
    room.say("ana", "And then?", thread=thread)
    assert (room.contenders(), notes(room)) == (["deaf"], "")


# Namesakes


@pytest.fixture
def shared(room):
    """A thread of the person gus, who has a session of the same name."""
    room.join("his", name="gus", author=GUEST)
    room.say("gus", "@lead look")
    room.take("lead")
    return last(room).thread


def test_a_question_to_a_name_that_two_have_is_refused_with_a_name_for_each(room, shared):
    with pytest.raises(Refused, match=f"Name {GUEST} for the person, or gus-1 for the session"):
        room.ask("lead", "gus")
    for name, is_person in ((GUEST, True), ("gus-1", False)):
        room.ask("lead", name)
        assert views.message(last(room))["to_person"] == [is_person]


def test_a_question_to_a_session_that_has_its_persons_name_says_where_it_went(room, shared):
    room.ask("deaf", "gus")
    assert notes(room) == f"That went to the session gus. To reach the person, use {GUEST}."
    room.ask("deaf", "docs")
    assert notes(room) == ""


def test_a_tag_is_the_person_in_the_thread_and_starts_no_turn_of_their_session(room, shared):
    room.do(c.Reply, "lead", text="@gus it is done")
    assert ([x.is_person for x in last(room).to], room.contenders()) == ([True], [])
    assert notes(room) == "That went to the person gus. To reach the session, use gus-1."
    room.say("gus", "@gus over to you", thread=shared)
    assert (room.contenders(), notes(room)) == (["gus"], "")


def test_a_question_to_a_person_in_the_thread_is_not_handed_to_their_next_session(room):
    room.say("ana", "@lead look")
    room.take("lead")
    room.ask("lead", "ana")
    room.join("hers", name="ana")
    assert room.kinds("hers") == []


# Tags that name nobody


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("@dcos update it", "Did you mean docs?"),
        ("@docs and @tsets, go", "Did you mean tests?"),
        ("@guss@example.com?", f"Did you mean {GUEST}"),
        ("Try @dataclass", "Known: lead, deaf, docs, tests"),
    ],
)
def test_a_persons_tag_that_names_nobody_is_refused_with_the_near_names(room, text, told):
    ask, _ = asked(room)
    for kind, fields in ((c.Say, {}), (c.Reply, {"to": ask})):
        with pytest.raises(Refused) as refusal:
            room.do(kind, "ana", text=text, **fields)
        assert told in str(refusal.value)
    assert last(room).ask == ask


@pytest.mark.parametrize(
    "text",
    [
        "Add @types/node and react@18",
        "Use `@dataclass` or ``@a `b` ``",
        "See\n```py\n@cache\n```\n~~~\n@cache\n~~~",
        "See\n\n    @cache\n    def f(): ...",
        'Why does @app.route("/") fail?',
        "Mail x@y.com, josé@example.com or a+@b.org",
        "https://medium.com/@someone has logo @2x @ 5pm",
    ],
)
def test_an_at_sign_that_is_no_tag_is_let_be(room, text):
    room.say("ana", text)
    assert room.contenders() == ["docs", "tests"]


def test_an_agents_answer_is_posted_whatever_it_tags(room):
    room.say("ana", "@docs look")
    room.take("docs")
    room.do(c.Reply, "docs", text="Use @dataclass, @anna")
    assert room.work.tickets == {}


def test_without_the_relay_a_likely_slip_is_refused_and_the_rest_is_left_to_it(room):
    context = Context(now=room.now, id="x", author=OWNER, device="d", offline=True)
    saying = c.Say(name="ana", text="@dcos go")
    with pytest.raises(Refused, match=r"without the relay\. Did you mean docs"):
        rules.decide(room.state, saying, context)
    for text in ("@docs go", "@gus is a member whom only the relay knows", f"@{GUEST} too"):
        assert rules.decide(room.state, replace(saying, text=text), context) == []


# Bots


def test_only_a_bot_may_post_more_than_fits_in_a_hooks_answer(room):
    add_bot(room, "kit")
    room.say("kit", "x" * chat.MAX_BOT_BYTES)
    for who, size in (("kit", chat.MAX_BOT_BYTES + 1), ("lead", 7_001), ("ana", 7_001)):
        with pytest.raises(Refused, match="the limit is"):
            room.say(who, "x" * size)


def board(room, thread):
    lines = threads.whiteboard(room.state, thread)
    return [(x["status"], x["can_stop"]) for x in lines if x["handle"] == "kit"]


def test_stopping_a_bot_in_one_thread_leaves_its_work_in_another(room):
    add_bot(room, "kit")
    room.say("kit", "Passing by")
    quiet = last(room).thread
    room.say("ana", "@kit look")
    busy = last(room).thread
    room.take("kit")
    assert (board(room, quiet), board(room, busy)) == ([("idle", False)], [("working", True)])
    with pytest.raises(Refused, match=f"at work in thread {quiet}, so nothing was stopped"):
        room.do(c.StopTurn, "ana", bot="kit", thread=quiet)

    room.add("build")
    room.grab("kit")
    room.do(c.StopTurn, "ana", bot="kit", thread=busy)
    assert (room.work.tickets, room.board()) == ({}, {"build": "held"})
    assert board(room, busy) == [("stopped", False)]


def test_a_turn_that_has_no_ticket_is_stopped_in_its_own_thread(room):
    add_bot(room, "kit")
    thread, other = answered(room, "kit"), answered(room, "kit")
    room.do(c.Turn, "kit", state="started", cause=Cause(), thread=thread)
    assert board(room, thread) == [("working", True)]
    with pytest.raises(Refused, match="nothing was stopped"):
        room.do(c.StopTurn, "ana", bot="kit", thread=other)
    assert room.do(c.StopTurn, "ana", bot="kit", thread=thread) == ["turn_stopped"]
