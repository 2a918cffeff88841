"""Footprints and verdicts in the log's state."""

import msgspec
import pytest
from msgspec.structs import replace

from knoot.core import foresight
from knoot.core.breaks import Break
from knoot.core.commands import Refused
from knoot.core.footprints import Clash, FileChange, Side, Standing, Verdict
from knoot.core.foresight import DropFootprints, PublishFootprint, PublishVerdicts
from tests.support.log import Log
from tests.support.socket_client import Client
from tests.support.world import eventually

BASE, LATER = "ba5e", "1a7e"
A, B, C, MAIN = Side("t1", "a"), Side("t2", "b"), Side("t3", "c"), Side("", "refs/heads/main")
ONE, TWO = FileChange(digest="01"), FileChange(digest="02")
TEXT = Clash("text", "f", "f")
CHANGED, DROPPED, COMPARED = ["footprint_changed"], ["footprint_dropped"], ["branches_compared"]


def footprint(side, patch=None, **standing):
    patch = patch or {BASE: {"f": ONE}}
    return PublishFootprint(side=side, standing=Standing(BASE, **standing), patch=patch)


def clashing(first, second, number=1):
    return Verdict(first, second, clashes=(TEXT,) * number)


def judge(log, *verdicts):
    return log.run(PublishVerdicts(verdicts=[*verdicts]))


def kept(log):
    return [*log.state.foresight.verdicts.values()]


def layers(log, side):
    return log.state.foresight.footprints[side.key].layers


@pytest.fixture
def log():
    log = Log()
    for side in (A, B, C):
        log.run(footprint(side))
    return log


@pytest.mark.parametrize(
    ("new", "patch"),
    [
        ({BASE: {"f": ONE, "g": TWO}}, {BASE: {"g": TWO}}),
        ({BASE: {"f": TWO}}, {BASE: {"f": TWO}}),
        ({BASE: {}}, {BASE: {"f": None}}),
        ({BASE: {"f": ONE}, LATER: {"f": ONE}}, {BASE: {}, LATER: {"f": ONE}}),
        ({LATER: {"g": FileChange()}}, {LATER: {"g": FileChange()}}),
    ],
)
def test_a_patch_holds_only_the_difference_and_gives_the_new_layers(log, new, patch):
    assert foresight.patch_between(layers(log, A), new) == patch
    assert log.run(footprint(A, patch)) == CHANGED
    assert layers(log, A) == new


def test_only_news_is_logged(log):
    assert log.run(footprint(A)) == log.run(footprint(A, {BASE: {}})) == []
    assert log.run(footprint(A, {BASE: {}}, is_dirty=True)) == CHANGED
    assert judge(log, clashing(A, B)) == COMPARED
    assert judge(log, clashing(A, B)) == []
    log.join("s")
    assert log.state.foresight.changed == log.state.seq - 1


def test_a_footprint_is_its_authors(log):
    with pytest.raises(Refused, match="another member"):
        log.run(footprint(A, is_dirty=True), "bo@example.com")
    assert log.run(DropFootprints(sides=[A]), "bo@example.com") == []
    assert log.run(DropFootprints(sides=[A, A, MAIN])) == DROPPED


def test_the_main_lines_is_anyones(log):
    assert log.run(footprint(MAIN))
    assert log.run(footprint(MAIN, is_partial=True), "bo@example.com")
    assert log.run(DropFootprints(sides=[MAIN])) == DROPPED


def test_a_footprint_takes_its_verdicts_with_it(log):
    judge(log, clashing(A, B), clashing(C, A), clashing(A, MAIN), clashing(B, C))
    log.run(DropFootprints(sides=[A]))
    assert kept(log) == [clashing(B, C)]


def test_a_footprint_expires_a_week_after_its_last_change(log):
    assert log.wait(days=6) == []
    log.run(footprint(A, is_dirty=True))
    assert log.wait(days=1) == DROPPED * 2
    assert [*log.state.foresight.footprints] == [A.key]
    assert log.wait(days=6) == DROPPED


def test_a_revoked_key_loses_its_footprints_though_it_has_no_session(world, team):
    member = team.add_member("bo")
    for side, key in ((A, team.key), (B, member["token"])):
        reply = Client(world, team, key=key).settle(msgspec.to_builtins(footprint(side)))
        assert not reply.get("error")
    team.api("POST", f"tokens/{member['token_id']}/revoke", {})
    dropped = eventually(lambda: team.events("footprint_dropped"))
    assert [event["side"]["branch"] for event in dropped] == [B.branch]


@pytest.mark.parametrize(("limit", "value"), [("MAX_FOOTPRINTS", 3), ("MAX_WEIGHT", 9)])
def test_at_a_limit_a_footprint_can_be_replaced_but_not_added(log, monkeypatch, limit, value):
    monkeypatch.setattr(foresight, limit, value)
    newcomer = footprint(Side("t4", "d"))
    with pytest.raises(Refused, match="as much unmerged work"):
        log.run(newcomer)
    assert log.run(footprint(A, {BASE: {"f": TWO}})) == CHANGED
    log.run(DropFootprints(sides=[A]))
    assert log.run(newcomer) == CHANGED


def test_a_verdict_replaces_the_last_on_its_subject(log):
    uses = replace(clashing(A, B), subject="uses")
    judge(log, clashing(A, B), uses)
    judge(log, clashing(A, B, 2), clashing(A, B, 3))
    assert kept(log) == [clashing(A, B, 3), uses]


def test_a_verdict_needs_the_footprint_of_each_tree(log):
    assert judge(log, clashing(A, Side("t4", "d")), clashing(MAIN, Side("", "main"))) == []
    assert judge(log, clashing(MAIN, A)) == COMPARED


def test_a_void_verdict_takes_the_last_away_and_one_with_a_basis_stays(log):
    assert judge(log, Verdict(A, B)) == []
    judge(log, clashing(A, B), clashing(A, C))
    assert judge(log, Verdict(A, B), Verdict(A, C, basis="01")) == COMPARED
    assert kept(log) == [Verdict(A, C, basis="01")]


@pytest.fixture(params=["MAX_VERDICTS", "MAX_CLASHES_IN_ALL"])
def full(log, monkeypatch, request):
    monkeypatch.setattr(foresight, request.param, 2)
    judge(log, clashing(A, B), clashing(A, C), clashing(B, C))
    return log


def test_when_it_is_full_a_verdict_can_be_replaced_but_not_added(full):
    assert kept(full) == [clashing(A, B), clashing(A, C)]
    assert foresight.is_full(full.state.foresight)
    assert judge(full, clashing(B, C)) == []
    assert judge(full, replace(clashing(A, B), basis="01")) == COMPARED
    judge(full, Verdict(A, B))
    assert not foresight.is_full(full.state.foresight)


@pytest.mark.parametrize("order", [1, -1])
def test_room_that_a_command_frees_goes_to_its_other_verdicts(full, order):
    """Or a clash would be left out with nothing to say so, and its pair would pass for clean."""
    judge(full, *[Verdict(A, B), clashing(B, C)][::order])
    assert kept(full) == [clashing(A, C), clashing(B, C)]


def test_a_definition_clash_stands_while_the_definition_is_broken(log):
    def standing_after(*positions):
        log.run(footprint(B, {BASE: {"f": FileChange(breaks=tuple(map(Break, positions)))}}))
        return [verdict.second for verdict, _ in foresight.standing_clashes(log.state.foresight)]

    use = Clash("definition", "g", "f", position=7)
    judge(log, Verdict(A, B, "uses", (use,)), Verdict(A, MAIN, "uses", (use,)))
    assert standing_after(3, 7) == [B, MAIN]
    assert standing_after(3) == [MAIN]


@pytest.mark.parametrize(
    ("command", "sentence"),
    [
        (
            footprint(A, {BASE: dict.fromkeys(["f", "g h", "i", "j"], TWO)}),
            'the work on a changed in f, "g h", i and 1 more',
        ),
        (footprint(A, {BASE: {}}, commits=("c1",)), "the work on a is at another commit"),
        (DropFootprints(sides=[A]), "the work on a is no longer compared"),
    ],
)
def test_what_the_log_says_of_a_footprint(log, command, sentence):
    log.run(command)
    assert log.events[-1].narrate() == sentence


@pytest.mark.parametrize(
    ("verdicts", "sentence"),
    [
        ([clashing(A, MAIN, 2)], "a and the main line will conflict in f"),
        ([Verdict(A, B, clashes=(replace(TEXT, is_certain=False),))], "a and b may conflict in f"),
        ([Verdict(A, B, basis="01")], "a and b merge cleanly"),
        ([Verdict(A, B, "uses", basis="01")], "a and b no longer conflict over a definition"),
        (
            [Verdict(A, B, basis="01"), clashing(B, C)],
            "b and c will conflict in f (and 1 more finding)",
        ),
    ],
)
def test_what_the_log_says_of_verdicts(log, verdicts, sentence):
    judge(log, *verdicts)
    assert log.events[-1].narrate() == sentence
