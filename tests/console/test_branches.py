"""Branches against branches: what is said of each, and the card that says it."""

import msgspec
import pytest
from playwright.sync_api import expect

from knoot.console import activity, branches
from knoot.core import foresight, sides
from knoot.core.breaks import Break
from knoot.core.commands import Announce
from knoot.core.footprints import Clash, FileChange, Side, Standing, Verdict
from knoot.core.foresight import DropFootprints, PublishFootprint, PublishVerdicts
from knoot.core.state import Place
from tests.support.log import Log
from tests.support.socket_client import Client
from tests.support.tab import Tab
from tests.support.web import text_of

BASE, AUTH = "ba5e", "src/auth.js"
A, B, C = Side("t1", "auth"), Side("t2", "billing"), Side("t3", "cart")
MAIN, FETCHED = Side("", "main"), Side("", "origin/main")
TEXT = Clash("text", AUTH, AUTH, ((3, 5),), ((4, 4),))
MAYBE = Clash("text", "b.js", "b.js", is_certain=False)
USE = Clash("definition", "src/use.js", AUTH, ((9, 9),), position=7)


def footprint(side, breaks=(USE.position,), **standing):
    change = FileChange(breaks=tuple(map(Break, breaks)))
    standing = Standing(BASE, **{"commits": ("c1",)} | standing)
    return PublishFootprint(side=side, standing=standing, patch={BASE: {AUTH: change}})


def clashes(first, second, *found):
    subject = "uses" if USE in found else "changes"
    return PublishVerdicts(verdicts=[Verdict(first, second, subject, found)])


def crowd(number, name="feature/{:03}"):
    """Each of the first half clashes with five others."""
    made = [Side(f"t{n}", name.format(n)) for n in range(number)]
    half = number // 2
    pairs = [(made[n], made[(n + step) % half]) for n in range(half) for step in range(1, 6)]
    found = tuple(Clash("text", f"src/{n}.js", f"src/{n}.js") for n in range(5))
    verdicts = PublishVerdicts(verdicts=[Verdict(*pair, clashes=found) for pair in pairs])
    return [*map(footprint, made), verdicts]


def compared(*commands):
    log = Log()
    for command in (*map(footprint, (A, B, C)), *commands):
        log.run(command)
    return branches.compare(branches.snapshot(log.state))


def cells(comparison, side):
    return [cell and cell.text for cell in comparison.matrix[side]]


def readiness(comparison, side):
    return comparison.branches[side].readiness.text


def test_the_main_lines_own_footprint_is_no_branch():
    comparison = compared(footprint(FETCHED), clashes(A, FETCHED, TEXT))
    assert {*comparison.branches} == {A, B, C}
    assert cells(comparison, A)[0] == "Conflict"


def test_a_pair_reads_the_same_from_both_sides():
    comparison = compared(clashes(A, B, MAYBE, TEXT), clashes(C, B, MAYBE))
    assert cells(comparison, A) == ["Clean", None, "Conflict", "Clean"]
    assert cells(comparison, B) == ["Clean", "Conflict", None, "May conflict"]
    assert cells(comparison, C) == ["Clean", "Clean", "May conflict", None]


@pytest.mark.parametrize(
    ("commands", "words"),
    [
        ([], "Ready to merge"),
        ([clashes(B, C, TEXT), clashes(B, MAIN, TEXT)], "Ready to merge"),
        ([footprint(A, is_dirty=True)], "Uncommitted work"),
        (
            [footprint(A, is_dirty=True), clashes(A, B, TEXT)],
            "Uncommitted work; conflicts with 1 other",
        ),
        ([footprint(A, commits=())], "Nothing to merge"),
        ([footprint(A, is_dirty=True), clashes(A, FETCHED, TEXT)], "Conflicts with the main line"),
        ([clashes(MAIN, A, MAYBE)], "May conflict with the main line"),
        (
            [clashes(A, B, TEXT), clashes(A, B, USE), clashes(C, A, USE)],
            "Merges into the main line now, but conflicts with 2 others",
        ),
        ([clashes(B, A, MAYBE)], "Merges into the main line now, but may conflict with 1 other"),
        ([footprint(A, is_partial=True)], "Not fully compared"),
        ([footprint(A, is_partial=True), clashes(A, B, TEXT)], "Conflicts with 1 other"),
        ([clashes(A, B, USE), footprint(B, breaks=())], "Ready to merge"),
    ],
)
def test_whether_a_branch_is_ready(commands, words):
    assert readiness(compared(*commands), A) == words


def test_no_pair_with_a_partial_footprint_is_clean():
    comparison = compared(footprint(A, is_partial=True), clashes(A, C, TEXT))
    assert cells(comparison, A) == ["Not known", None, "Not known", "Conflict"]
    assert cells(comparison, B) == ["Clean", "Not known", None, "Clean"]


def test_no_pair_is_clean_when_the_relay_is_full(monkeypatch):
    monkeypatch.setattr(foresight, "MAX_VERDICTS", 1)
    comparison = compared(clashes(A, B, TEXT))
    assert cells(comparison, A) == ["Not known", None, "Conflict", "Not known"]
    assert (readiness(comparison, C), comparison.ready) == ("Not fully compared", 0)


def test_the_main_line_is_one_column_whatever_it_is_called():
    comparison = compared(clashes(A, MAIN, TEXT), clashes(FETCHED, A, TEXT.swapped))
    assert cells(comparison, A) == ["Conflict", None, "Clean", "Clean"]
    [clashing] = comparison.clashing
    assert clashing.findings == [(branches.MAIN_LINE, A, TEXT.swapped)]
    assert comparison.files == {AUTH: 1}


def test_branches_of_one_name_are_told_apart():
    log, twin, triplet = Log(), Side("t8", "auth"), Side("t9", "auth")
    for side, author in ((A, "ana@x"), (B, "ana@x"), (twin, "bo@x"), (triplet, "bo@x")):
        log.run(footprint(side), author)
    whose = [x.whose for x in branches.compare(branches.snapshot(log.state)).branches.values()]
    assert whose == ["ana@x", "", "bo@x, tree t8", "bo@x, tree t9"]


def test_a_sides_sessions_are_in_its_tree_and_on_its_branch():
    log = Log()
    places = [("t1", "auth"), ("t1", "auth"), ("t9", "auth"), ("t1", "other"), ("", "main")]
    for name, place in zip("abcde", places, strict=True):
        log.join(name, Place(*place))
        log.wait(minutes=1)
    assert sides.handles_by_side(log.state)[A] == ["b", "a"]
    assert MAIN not in sides.handles_by_side(log.state)


def test_of_many_branches_those_that_clash_are_drawn_and_the_rest_are_counted():
    comparison = compared(DropFootprints(sides=[A, B, C]), *crowd(200))
    assert len(comparison.matrix) == branches.MAX_IN_MATRIX
    assert all("Conflict" in cells(comparison, side) for side in comparison.matrix)
    assert len({*comparison.matrix, *comparison.listed}) == 200
    assert comparison.ready == 100
    assert {readiness(comparison, side) for side in comparison.listed[:100]} == {"Ready to merge"}
    assert len(comparison.clashing) + comparison.pairs_left_out == 500
    assert {(len(x.findings), x.left_out) for x in comparison.clashing} == {(3, 2)}


@pytest.mark.parametrize(
    ("spans", "words"),
    [
        ((), "the whole file"),
        (((4, 4),), "line 4"),
        (((4, 6),), "lines 4\N{EN DASH}6"),
        (tuple((n, n) for n in range(1, 6)), "lines 1, 2, 3 and 2 more"),
    ],
)
def test_lines_in_words(spans, words):
    assert branches.lines(spans) == words


def test_only_a_clash_stands_out_in_the_log():
    log = Log()
    for command in (footprint(A), clashes(A, MAIN, TEXT), clashes(A, MAIN)):
        log.run(command)
    log.run(DropFootprints(sides=[A]))
    assert [*map(activity.tone, log.events)] == ["quiet", "warn", "quiet", "quiet"]


@pytest.fixture
def publish(world, team):
    client = Client(world, team)

    def send(*commands):
        for command in commands:
            assert not client.settle(msgspec.to_builtins(command)).get("error")

    return send


def test_the_facts_are_in_the_served_page_as_text(team, owner, publish):
    odd = Side("t4", "<img/src=x>")
    numbered = Clash("sequence", "db/2_<i>.sql", "db/2_b.sql")
    publish(*map(footprint, (A, B, C, odd)))
    publish(Announce(session="s", name="ash", place=Place(C.tree, C.branch)))
    publish(clashes(A, B, TEXT, MAYBE), clashes(B, A, USE), clashes(odd, FETCHED, numbered))
    response = owner.get(f"/app/repos/{team.repo_id}")
    for part in (
        "1 of 4 ready to merge",
        "cart ash Ready to merge",
        "Text: src/auth.js , line 4 on billing , against lines 3\N{EN DASH}5 on auth",
        "Text, may conflict: b.js , the whole file",
        "Definition: src/use.js , line 9 on billing uses what auth changed in src/auth.js",
        "against db/2_b.sql on the main line",
        "src/auth.js 1 collisions",
    ):
        assert part in text_of(response)
    assert "&lt;img/src=x&gt;" in response.text
    assert "<img/" not in response.text
    assert "<i>" not in response.text


def open_repository(browser, team, **options):
    tab = Tab(browser, team.relay, **options)
    tab.page.goto(team.api("POST", "console-link", {})[1]["link"])
    tab.page.goto(f"/app/repos/{team.repo_id}")
    tab.until_live()
    return tab


def test_the_card_follows_a_clash_until_it_is_resolved(team, browser, publish):
    tab = open_repository(browser, team)
    card = tab.page.locator("#branches")
    row = card.locator("tbody tr").first
    expect(card).to_contain_text("Nothing to compare yet")
    publish(footprint(A), footprint(B))
    expect(row.get_by_role("cell")).to_have_text(["Clean", "Itself", "Clean"])

    publish(clashes(A, B, TEXT))
    expect(row.get_by_role("cell")).to_have_text(["Clean", "Itself", "Conflict"])
    expect(row).to_contain_text("conflicts with 1 other")
    expect(card.get_by_role("link", name=AUTH)).to_be_visible()

    publish(DropFootprints(sides=[B]))
    expect(row).to_contain_text("Ready to merge")
    expect(card.get_by_role("link")).to_have_count(0)
    assert tab.problems == []


@pytest.mark.parametrize(("scheme", "width"), [("dark", 390), ("light", 1440)])
def test_a_crowded_card_is_accessible_and_fits(team, browser, axe, publish, scheme, width):
    publish(*crowd(30, "x" * 70 + "{}"))
    publish(footprint(A, is_partial=True), clashes(A, MAIN, TEXT))
    size = {"width": width, "height": 800}
    page = open_repository(browser, team, color_scheme=scheme, viewport=size).page
    page.get_by_text("19 more, and whether each is ready").click()
    publish(footprint(B))
    expect(page.locator("#other-branches").get_by_text(B.branch)).to_be_visible()
    page.evaluate(axe)
    found = page.evaluate("axe.run('#branches', {preload: false})")["violations"]
    assert [(x["id"], x["nodes"][0]["html"]) for x in found] == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
