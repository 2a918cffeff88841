"""The Board's decisions: a page of tasks, their conflicts, and what an action shows first."""

import pytest

from knoot.console import graph, task_conflicts, task_list, task_previews
from knoot.core import rules
from knoot.core.commands import Context
from knoot.core.footprints import Clash, Side, Standing, Verdict
from knoot.core.foresight import PublishFootprint, PublishVerdicts
from knoot.core.state import Place
from knoot.core.teamwork import commands as c
from knoot.core.teamwork import views
from knoot.core.teamwork.commands import Draft
from knoot.core.teamwork_state import Work
from tests.support.teamwork import GUEST, OWNER, Room

WORK = Work(branch="api", commit="c1", check="failed")


@pytest.fixture
def room():
    return Room("bo", "cy")


def ids(listing):
    return [row.card.task.id for row in listing.rows]


def test_every_task_is_on_one_page_and_only_that_pages_get_views(room, monkeypatch):
    done = [Draft("Old", f"d{n}", status="done") for n in range(300)]
    room.add(*done, *(Draft("New", f"n{n}", [f"n{n - 1}"] if n else []) for n in range(200)))
    viewed, view = [], views.task
    monkeypatch.setattr(views, "task", lambda *x: viewed.append(x) or view(*x))

    first = task_list.arrange(room.state, None, "", 1)
    assert (first.counts, first.pages) == ({"ready": 1, "waiting": 199, "finished": 300}, 20)
    assert len(viewed) == task_list.PAGE
    assert [x.id for x in first.nodes] == [*ids(first), "n25"]
    assert len(graph.draw(first.nodes).arrows) == 25

    pages = [ids(task_list.arrange(room.state, None, "finished", n)) for n in range(1, 14)]
    assert sorted(x for page in pages[:12] for x in page) == sorted(x.id for x in done)
    assert pages[12] == pages[11]
    alone = task_list.arrange(room.state, {"n150"}, "", 1)
    assert (ids(alone), [x.id for x in alone.nodes]) == (["n150"], ["n149", "n150", "n151"])


def test_a_task_is_in_the_group_that_its_card_says(room):
    room.add("a", Draft("b", "b", ["a"]))
    room.grab("bo", "a")
    room.leave("cy")
    room.do(c.Conclude, "bo", task="a", outcome="done", work=Work(tree="t", uncommitted=("x",)))
    rows = task_list.arrange(room.state, None, "", 1).rows
    assert [(x.group, x.card.state.split()[0]) for x in rows] == [
        ("waiting", "Waiting"),
        ("land", "Done"),
    ]


@pytest.mark.parametrize(
    ("query", "found"),
    [("RETRY école", {"a"}), ("gus@", {"b"}), ("cy main", {"c"}), ("retry gus", set())],
)
def test_a_search_wants_every_word(room, query, found):
    room.add(Draft("Retry", "a", body="For the École"), Draft("b", "b", assignee=GUEST), "c")
    room.grab("cy", "c")
    assert task_list.matching(task_list.texts(room.state), query) == found


def test_a_task_has_the_conflicts_of_its_own_branch_and_not_of_a_namesake(room):
    ours, namesake, other = Side("t1", "api"), Side("t2", "api"), Side("t3", "ui")
    for side, commit in ((ours, "c1"), (namesake, "c2"), (other, "c3")):
        room.run(PublishFootprint(side=side, standing=Standing("ba5e", "", (commit,)), patch={}))
    clash = Clash("text", "theirs.js", "ours.js", ((1, 1),), ((5, 6),))
    pairs = (other, ours), (Side("", "main"), ours), (Side("", "origin/main"), ours)
    room.run(PublishVerdicts(verdicts=[Verdict(*pair, clashes=(clash,)) for pair in pairs]))
    room.add("held", "clean", "done", "unseen", "ready")
    for session, tree in (("held", "t1"), ("clean", "t2"), ("unseen", "t4")):
        room.join(session, Place(tree, "api"))
        room.grab(session, session)
    room.do(c.Conclude, "bo", task=room.grab("bo", "done"), outcome="done", work=WORK)

    found = task_conflicts.find(task_conflicts.snapshot(room.state, room.work.tasks))
    expected = [("ui", clash.swapped, False), ("", clash.swapped, False)]
    assert {task: (x.is_compared, x.conflicts) for task, x in found.items()} == {
        "held": (True, expected),
        "done": (True, expected),
        "clean": (True, []),
        "unseen": (False, []),
    }


def preview(room, kind, **fields):
    members = frozenset([OWNER, GUEST])
    context = Context(now=room.now, id="", author=OWNER, device="", members=members)
    (event,) = rules.decide(room.state, kind(name="ana", **fields), context)
    shown = task_previews.of(room.state, event)
    return shown and " ".join(shown.effects)


def test_a_preview_names_whose_work_ends_and_what_waits(room):
    room.add("a", Draft("b", "b", ["a"]))
    room.grab("bo", "a")
    for outcome in ("stop", "cancel"):
        said = preview(room, c.Conclude, task="a", outcome=outcome)
        assert "taken from the session bo" in said
        assert "b will go on waiting" in said
    room.do(c.Conclude, "bo", task="a", outcome="review", work=WORK)
    assert preview(room, c.Conclude, task="a", outcome="retry") is None
    assert "sends it back" in preview(room, c.Assign, task="a", to="cy")
    said = preview(room, c.Conclude, task="a", outcome="accept")
    assert all(x in said for x in ("api at c1", "check failed", "unlocks b"))
    room.end("ana", "a", "accept")
    assert "b will wait for it again" in preview(room, c.Conclude, task="a", outcome="retry")
    room.grab("cy", "b")
    assert "b started from its work" in preview(room, c.Conclude, task="a", outcome="cancel")


def test_an_assignment_is_previewed_only_if_it_does_more_than_it_says(room):
    room.add("plain", Draft("hers", "hers", assignee=GUEST))
    room.add("theirs", by="gus")
    assert preview(room, c.Assign, task="plain", to="bo") is None
    assert preview(room, c.AddTasks, tasks=[Draft("New", assignee="bo")]) is None
    assert "a bot may take it" in preview(room, c.Assign, task="hers", to="")
    assert "sign it as your own" in preview(room, c.Assign, task="theirs", to="bo")
    room.leave("bo")
    assert "bo has no session" in preview(room, c.Assign, task="plain", to="bo")
    assert "bo has no session" in preview(room, c.AddTasks, tasks=[Draft("New", assignee="bo")])
