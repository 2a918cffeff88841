from itertools import pairwise

import pytest

from knoot.core import rules, wire
from knoot.core.commands import Claim, End, HandOver, Refused, Switch, Take, Wrote
from knoot.core.events import Overlap
from knoot.core.state import Place
from knoot.daemon.messaging import letters
from tests.support.log import MAIN, Log

GRANTED, DENIED = ["claim_acquired"], ["claim_denied", "holder_told"]


@pytest.fixture
def log():
    log = Log()
    for session in "abc":
        log.join(session)
    return log


@pytest.mark.parametrize(
    ("place", "fields", "outcome"),
    [
        (MAIN, {}, DENIED),
        (Place("tree-2", "main"), {}, DENIED),
        (Place("tree-1", "renamed"), {}, DENIED),
        (Place("tree-2", "feature"), {}, GRANTED),
        (Place("tree-2", "feature"), {"soft": ["f"]}, GRANTED),
        (Place("tree-2", "feature"), {"strict": True}, DENIED),
        (MAIN, {"soft": ["f"]}, [*GRANTED, "overlap"]),
    ],
)
def test_who_is_refused(log, place, fields, outcome):
    assert log.claim("a", "f") == GRANTED
    log.join("d", place)
    assert log.claim("d", "f", **fields) == outcome


def test_claim_is_all_or_nothing(log):
    log.claim("a", "two")
    assert log.claim("b", "one", "two", "three") == DENIED
    assert log.claim("c", "one", "three") == GRANTED * 2


def test_lease_lapses_after_ten_minutes(log):
    log.claim("a", "f")
    assert log.wait(seconds=599) == []
    assert log.claim("b", "f") == DENIED
    assert log.wait(seconds=1) == ["claim_released", "path_freed"]
    assert log.claim("b", "f") == GRANTED


def test_activity_renews_a_lease_but_is_not_logged_every_time(log):
    log.claim("a", "f")
    for _ in range(4):
        assert log.wait(minutes=6) == []
        assert log.touch("a") == ["claim_renewed"]
        assert log.touch("a") == []
    assert log.claim("b", "f") == DENIED


def test_while_someone_waits_only_a_write_to_that_file_renews_it(log):
    log.claim("a", "wanted", "written", "unwanted")
    log.claim("b", "wanted", "written")
    log.wait(minutes=6)
    log.touch("a")
    log.claim("a", "written")
    log.wait(minutes=6)
    assert sorted(log.state.leases) == ["unwanted", "written"]


def test_a_waiter_that_left_no_longer_stops_renewal(log):
    log.claim("a", "f")
    log.claim("b", "f")
    log.wait(minutes=2)
    assert log.touch("a") == []
    log.run(End(session="b"))
    assert log.touch("a") == ["claim_renewed"]


@pytest.mark.parametrize(
    ("first", "second", "outcome"),
    [(False, False, GRANTED), (True, False, DENIED), (False, True, DENIED), (True, True, DENIED)],
)
def test_case_matters_only_if_it_does_on_both_machines(first, second, outcome):
    log = Log()
    log.join("a", Place("t1", "main", caseless=first))
    log.join("b", Place("t2", "main", caseless=second))
    log.claim("a", "Straße/README.md")
    assert log.claim("b", "STRASSE/readme.MD") == outcome


def test_unicode_forms_are_one_file(log):
    log.claim("a", "caf\u00e9")
    assert log.claim("b", "cafe\u0301") == DENIED


def test_siblings_conflict_but_not_with_their_parent(log):
    assert log.claim("a", "f") == GRANTED
    assert log.claim("a", "f", agent="one") == GRANTED
    assert log.claim("a", "f", agent="two") == DENIED
    log.run(HandOver(session="a", agent="one"))
    assert log.letters("a")[-1] == ("freed", "f")
    assert log.claim("a", "f", agent="two") == GRANTED
    assert log.claim("b", "f") == DENIED


def test_waiter_is_not_told_while_another_lease_is_in_its_way(log):
    log.claim("a", "f", seconds=60)
    log.claim("a", "f", agent="one")
    log.claim("b", "f")
    assert log.wait(seconds=60) == ["claim_released"]
    assert log.wait(minutes=9) == ["claim_released", "path_freed"]


@pytest.mark.parametrize("ring", ["ab", "abc"])
def test_a_cycle_of_waiters_is_told_once(log, ring):
    for session in ring:
        log.claim(session, f"{session}.txt")
    for waiter, holder in pairwise(ring):
        assert log.claim(waiter, f"{holder}.txt") == DENIED
    assert log.claim(ring[-1], "a.txt") == [*DENIED, "deadlock"]
    assert log.claim(ring[-1], "a.txt") == ["claim_denied"]
    assert log.letters("a") == [("wanted", "a.txt"), ("deadlock", "b.txt")]
    assert log.letters(ring[-1]) == [("wanted", f"{ring[-1]}.txt"), ("deadlock", "a.txt")]


def test_a_deadlock_that_ends_unheard_is_not_told(log):
    for session, path in ("aa", "bb", "ab", "ba"):
        log.claim(session, path)
    log.release("a")
    assert (log.letters("a"), log.letters("b")) == ([], [("wanted", "b"), ("freed", "a")])


def test_switching_to_the_holders_branch_loses_the_lease(log):
    log.claim("a", "shared")
    log.join("d", Place("tree-2", "feature"))
    log.claim("d", "shared", "own")
    log.run(Switch(place=Place("tree-2", "main")))
    assert ("double_claim", "shared") in log.letters("a")
    assert ("double_claim", "shared") in log.letters("d")
    assert [lease.session for lease in log.state.leases["shared"]] == ["d/a"]
    assert log.claim("b", "own") == DENIED


def test_switching_away_frees_the_file_for_waiters_elsewhere(log):
    log.claim("a", "f")
    log.join("d", Place("tree-2", "main"))
    log.claim("d", "f")
    log.claim("b", "f")
    log.run(Switch(place=Place("tree-1", "feature")))
    assert (log.letters("d"), log.letters("b")) == ([("freed", "f")], [])


def test_force_spares_a_holder_on_another_branch(log):
    log.claim("a", "f")
    log.join("d", Place("tree-2", "feature"))
    log.claim("d", "f")
    log.run(Take(name="ana", place=MAIN, paths=["f"]))
    assert [lease.session for lease in log.state.leases["f"]] == ["d/d"]
    assert ("taken", "f") in log.letters("a")


@pytest.mark.parametrize(("is_named", "left"), [(True, ["d/a"]), (False, [])])
def test_force_takes_only_the_lease_that_it_names(log, is_named, left):
    for session in "ab":
        log.claim(session, "f", soft=["f"])
    lease = log.state.leases["f"][1].id if is_named else None
    log.run(Take(name="ana", place=MAIN, paths=["f"], lease=lease))
    assert [lease.session for lease in log.state.leases.get("f", ())] == left
    assert (("taken", "f") in log.letters("a")) != is_named
    with pytest.raises(Refused, match="Nobody else holds f"):
        log.run(Take(name="ana", place=MAIN, paths=["f"], lease=lease))


def test_a_change_is_forgotten_after_a_week(log):
    log.run(Wrote(session="a", place=MAIN, paths=["f"]))
    assert "change_settled" not in log.wait(days=6, hours=23)
    assert "change_settled" in log.wait(hours=1)
    assert not log.state.changes


def test_many_branches_that_write_one_file_log_nothing_for_each_pair():
    log = Log()
    for name in map(str, range(200)):
        log.join(name, place := Place(f"tree-{name}", f"branch-{name}"))
        assert log.claim(name, "f") == GRANTED
        assert log.run(Wrote(session=name, place=place, paths=["f"])) == ["file_written"]
    assert not log.state.mail


def test_a_stored_overlap_between_branches_is_read_and_not_told(log):
    log.join("d", Place("tree-2", "feature"))
    first, second = (log.state.sessions[key].party() for key in ("d/a", "d/d"))
    stored = Overlap(path="f", first=first, second=second, why="branch", told=["d/a"])
    [event] = wire.decode_events([wire.encode(stored)])
    rules.apply(log.state, event)
    assert event.narrate() == "a on main and d on feature both change f, which will meet at merge"
    log.claim("b", "g", soft=["g"])
    log.claim("a", "g", soft=["g"])
    assert [x.path for x in log.state.mail["d/a"] if letters.is_told(x, log.state, "d/a")] == ["g"]


def test_a_claim_may_have_the_fields_of_an_earlier_release(log):
    sent = b'{"type":"claim","session":"a","place":{},"paths":["f"],"merged":["abc"]}'
    assert log.run(wire.decode_command(sent)) == GRANTED


def test_silent_sessions_are_ended_and_can_do_nothing_more(log):
    assert log.wait(hours=7) == []
    assert log.touch("a") == ["session_active"]
    assert log.wait(hours=1) == ["session_ended"] * 2
    assert log.claim("a", "f") == GRANTED
    with pytest.raises(Refused, match="has ended"):
        log.run(Claim(session="b", place=MAIN, paths=["g"]))


def test_a_silent_session_ends_in_the_same_step_as_its_last_lease(log):
    log.claim("a", "f")
    assert log.wait(hours=9) == ["claim_released", *["session_ended"] * 3]
