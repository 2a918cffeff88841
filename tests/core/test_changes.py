"""The record of writes: their reasons, and what is left of it when the latest is discarded."""

from knoot.core import changes
from knoot.core.commands import Finding, Review, Wrote
from tests.support.log import MAIN, Log


def write(log, session, base):
    log.wait(seconds=1)
    log.run(Wrote(session=session, place=MAIN, paths=["f"], base=base))
    return log.now


def discard(log, back_to=None):
    at = changes.find(log.state, "f", MAIN).at
    log.run(Review(findings=[Finding("f", MAIN, at, "discarded", "c0ffee", back_to=back_to)]))
    return changes.find(log.state, "f", MAIN)


def test_the_record_goes_back_to_the_write_that_a_commit_keeps():
    log = Log()
    log.join("ash"), log.join("bo")
    first = write(log, "ash", "aa")
    for base in ("bb", "cc", "dd", "ee", "ee"):
        write(log, "bo", base)
    assert [x.base for x in changes.find(log.state, "f", MAIN).earlier] == ["aa", "cc", "dd"]
    left = discard(log, back_to=first)
    assert (left.by.handle, left.at, left.commit, left.earlier) == ("ash", first, "c0ffee", [])
    assert discard(log) is None


def test_it_cannot_go_back_to_a_write_that_it_does_not_have():
    log = Log()
    log.join("ash")
    first = write(log, "ash", "aa")
    write(log, "ash", "aa")
    assert discard(log, back_to=first) is None
    assert log.events[-1].narrate() == "the change to f on main was discarded"
