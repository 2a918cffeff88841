"""Waiters get a file in the order in which they asked."""

import pytest

from knoot.core.commands import End, Release, Take
from knoot.core.events import ClaimDenied, PathFreed
from knoot.core.state import Place
from knoot.core.teamwork.commands import Turn
from tests.support.log import MAIN, Log

FREED = ("freed", "f")


@pytest.fixture
def log():
    """a holds the file. b waits for it, and then c."""
    log = Log()
    for session in "abcd":
        log.join(session)
    for session in "abc":
        log.claim(session, "f")
    return log


def gets(log, session, *paths, **fields):
    return "claim_denied" not in log.claim(session, *(paths or ["f"]), **fields)


def told(log):
    """All who have been told that a file is free, in order."""
    return [to.handle for x in log.events if isinstance(x, PathFreed) for to in x.waiters]


def last_denial(log):
    return next(x for x in reversed(log.events) if isinstance(x, ClaimDenied))


def test_the_file_goes_to_each_in_turn_and_only_that_one_is_told(log):
    log.release("a")
    assert told(log) == ["b"]
    assert [gets(log, session) for session in "dcab"] == [False, False, False, True]
    for holder in "bcd":
        log.release(holder)
    assert told(log) == ["b", "c"]  # c has not come for it yet
    for session in "cda":
        assert gets(log, session)
        log.release(session)
    assert told(log) == ["b", "c", "d", "a"]
    assert not (log.state.waits or log.state.reservations)


def test_a_refusal_says_whose_turn_it_is_and_asking_again_keeps_ones_place(log):
    for session, ahead in (("c", 1), ("b", 0), ("d", 2), ("c", 1)):
        log.claim(session, "f")
        assert (last_denial(log).ahead, last_denial(log).reserved) == (ahead, False)
    log.release("a")
    log.claim("c", "f")
    assert last_denial(log).narrate() == "c was refused f, reserved for b"
    assert last_denial(log).ahead == 1


def test_one_who_does_not_come_holds_up_the_next_for_a_minute(log):
    log.release("a")
    log.wait(seconds=59)
    assert not gets(log, "c")
    log.wait(seconds=1)
    assert told(log) == ["b", "c"]
    assert (log.events[-1].holder.handle, log.events[-1].reason) == ("a", "finished")
    log.wait(seconds=60)
    assert gets(log, "d")


def test_and_never_for_longer_than_a_lease(log):
    for session in "abc":
        log.claim(session, "g", seconds=5)
    for expected in ("b", "bc"):
        log.wait(seconds=5)
        assert told(log) == [*expected]


@pytest.mark.parametrize(
    "leaving",
    [
        End(session="b"),
        Turn(session="b", state="started", by_person=True),
        Release(session="b", reason="released", paths=["f"]),
        Take(name="ana", place=MAIN, paths=["f"]),
    ],
)
def test_a_turn_that_is_given_up_passes_on_at_once(log, leaving):
    log.release("a")
    log.release("b")  # as it does on stopping, after which it can be woken
    assert told(log) == ["b"]
    log.run(leaving)
    assert told(log) == ["b", "c"]


@pytest.mark.parametrize(("taker", "successor"), [("", "b"), ("c", "c"), ("d", "d")])
def test_force_gives_the_file_to_a_session_that_uses_it(log, taker, successor):
    log.run(Take(session=taker, name="ana", place=MAIN, paths=["f"]))
    assert told(log) == [successor]
    assert [gets(log, "a"), gets(log, successor)] == [False, True]


@pytest.mark.parametrize("strict", [False, True])
def test_branches_share_a_queue_only_if_they_refuse_each_other(strict):
    log = Log()
    for session, branch in zip("abcd", ["main", "main", "topic", "topic"], strict=True):
        log.join(session, Place(session, branch))
        log.claim(session, "f", strict=strict)
    log.release("a")
    log.release("c")
    assert told(log) == (["b"] if strict else ["b", "d"])
    assert gets(log, "d", strict=strict) is not strict


def test_a_parent_may_use_its_subagents_turn_and_a_sibling_may_not(log):
    log.claim("a", "g")
    log.claim("b", "g", agent="one")
    log.claim("c", "g")
    log.run(Release(session="a", reason="released", paths=["g"]))
    assert [gets(log, "b", "g", agent="two"), gets(log, "b", "g")] == [False, True]
    assert [x.agent for x in log.state.reservations["g"]] == ["two"]


def test_a_write_that_was_made_anyway_leaves_the_first_waiter_first(log):
    log.release("a")
    assert "double_claim" not in log.claim("d", "f", mode="made")
    assert not gets(log, "b")
    log.release("d")
    assert told(log) == ["b", "b"]


def test_two_patches_that_each_have_one_turn_do_not_block_each_other(log):
    log.claim("a", "g")
    log.claim("d", "g")
    log.release("a")
    assert [gets(log, "b", "f", "g"), gets(log, "d", "f", "g")] == [False, True]
    log.release("d")
    assert gets(log, "b", "f", "g")
    assert "deadlock" not in [event.type for event in log.events]


def test_a_ring_that_closes_as_the_file_changes_hands_is_told(log):
    log.claim("c", "g")
    log.claim("b", "g")
    log.release("a")
    assert "deadlock" in log.claim("b", "f")


def test_each_holder_is_told_once_of_each_waiter(log):
    log.run(Turn(session="b", state="started", by_person=True))
    log.claim("b", "f")
    log.claim("c", "f")
    assert log.letters("a") == [("wanted", "f")] * 2
    log.release("a")
    log.claim("c", "f")
    assert (log.letters("a"), log.letters("c")) == ([], [FREED, ("wanted", "f")])
