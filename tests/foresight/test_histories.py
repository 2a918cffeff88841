"""Branches that land, stack, part from the main line at different commits, or lose their tree."""

import asyncio
import shutil
import threading

import pytest

from knoot.daemon.foresight import lookout
from knoot.foresight import judging
from tests.support.branches import (
    gist,
    heard,
    numbered,
    rename_total_price,
    replace_text,
    set_line,
    use_total_price,
)
from tests.support.world import Repo, eventually

pytestmark = pytest.mark.slow

WITH_ONE, WITH_TWO, WITH_MAIN = ([("text", "notes.txt", x)] for x in ("one", "two", "main"))


def clash(pair):
    set_line(pair.one, 5, "ours")
    set_line(pair.two, 5, "theirs")
    assert pair.gists() == (WITH_TWO, WITH_ONE)


def take_main(repo):
    repo.git("pull", "-q", "--no-rebase", "--no-edit", "origin", "main")


def move_main_on(origin):
    origin.write("notes.txt", numbered("preface", 10) + numbered("notes"))
    replace_text(origin, "shop/prices.py", "import math", "import math\nimport os")
    origin.commit()


@pytest.mark.parametrize("how", ["--ff-only", "--no-ff", "--squash"])
def test_work_that_reaches_the_main_line_is_still_a_clash(near, how):
    clash(near)
    ash = near.one.session("ash")
    assert "branch two" in heard(ash)
    near.two.commit()
    near.main.git("merge", how, "--no-edit", "two")
    near.main.git("commit", "-q", "--allow-empty", "-m", "merged")
    assert near.gists() == (WITH_MAIN, [])
    assert "Merge main" in heard(ash)
    near.one.commit()
    near.one.git("merge", "main", status=1)
    set_line(near.one, 5, "resolved")
    assert near.gists() == ([], [])


def test_so_it_is_on_a_machine_that_has_yet_to_fetch_it(apart):
    clash(apart)
    apart.two.commit()
    apart.two.git("push", "-q", "origin", "HEAD:main")
    assert apart.gists() == (WITH_MAIN, [])
    assert "Fetch and merge origin/main" in heard(apart.one.session("ash"))
    apart.one.git("fetch", "-q")
    assert apart.gists() == (WITH_MAIN, [])
    assert [x["where"] for x in apart.one.report("conflicts", "--all")] == ["main line"]
    apart.one.git("reset", "-q", "--hard", "origin/main")
    assert apart.gists() == ([], [])


@pytest.mark.parametrize("on_main", [rename_total_price, use_total_price])
def test_the_fetched_main_line_counts_whoever_wrote_to_it(started, near, on_main):
    [on_branch] = {rename_total_price, use_total_price} - {on_main}
    on_main(started.origin)
    set_line(started.origin, 5, "someone without knoot")
    started.origin.write("shop/migrations/0002_theirs.py", "")
    started.origin.commit()
    on_branch(near.one)
    set_line(near.one, 5, "ours")
    near.one.write("shop/migrations/0002_ours.py", "")
    assert gist(near.one) == []
    near.main.git("fetch", "-q")
    assert gist(near.one) == [
        ("definition", "shop/till.py", "main"),
        ("sequence", "shop/migrations/0002_ours.py", "main"),
        *WITH_MAIN,
    ]


@pytest.mark.parametrize("has_fetched", [False, True])
def test_sides_with_different_bases(started, pair, has_fetched):
    move_main_on(started.origin)
    take_main(pair.two)
    if has_fetched:
        pair.one.git("fetch", "-q")
    set_line(pair.one, 20, "ours")
    set_line(pair.two, 20, "the same number, and another line")
    assert pair.gists() == ([], [])
    set_line(pair.two, 30, "theirs")
    assert pair.gists() == (WITH_TWO, WITH_ONE)
    assert [(x["certain"], x["lines"]) for x in pair.one.report("conflicts")] == [
        (True, [[20, 20]])
    ]
    set_line(pair.two, 30, "ours")
    rename_total_price(pair.two)
    use_total_price(pair.one)
    assert [[kind for kind, *_ in rows] for rows in pair.gists()] == [["definition"]] * 2


def test_it_says_may_when_no_machine_can_tell(started, apart):
    move_main_on(started.origin)
    take_main(apart.two)
    set_line(apart.two, 45, "theirs")
    apart.two.knoot("conflicts")
    apart.two.machine.stop()
    set_line(apart.one, 20, "ours")
    assert "notes.txt may conflict" in heard(apart.one.session("ash"))
    assert apart.gists() == ([], [])


def test_a_branch_is_not_blamed_for_what_it_has_from_the_main_line(started, pair):
    set_line(started.origin, 5, "the main line's")
    started.origin.commit()
    take_main(pair.two)
    pair.one.git("fetch", "-q")
    set_line(pair.two, 30, "theirs")
    set_line(pair.one, 5, "ours")
    assert pair.gists() == (WITH_MAIN, [])


def test_a_branch_on_top_of_another_clashes_only_with_what_came_after(pair):
    set_line(pair.one, 5, "ours")
    pair.one.write("new.txt", numbered("new"))
    use_total_price(pair.one)
    pair.one.commit()
    pair.two.git("pull", "-q", pair.one.root, "one")
    set_line(pair.two, 5, "built on")
    set_line(pair.two, 5, "theirs", "new.txt")
    set_line(pair.one, 20, "ours", "new.txt")
    rename_total_price(pair.two)
    replace_text(pair.two, "shop/till.py", "total_price", "basket_total")
    assert pair.gists() == ([], [])
    set_line(pair.one, 5, "ours", "new.txt")
    assert pair.gists() == ([("text", "new.txt", "two")], [("text", "new.txt", "one")])


def test_work_that_was_merged_behind_its_machines_back_is_no_clash(started, apart):
    set_line(apart.one, 5, "ours")
    apart.one.commit()
    started.origin.git("pull", "-q", apart.one.root, "one")
    set_line(started.origin, 5, "the main line has moved on")
    started.origin.commit()
    take_main(apart.two)
    set_line(apart.two, 5, "theirs")
    assert apart.gists() == ([], [])


def test_a_branch_outlives_its_worktree_and_its_daemon_until_it_is_deleted(started, apart):
    clash(apart)
    apart.one.commit()
    apart.main.git("worktree", "remove", apart.one.root)
    apart.main.machine.stop()
    apart.main.knoot("conflicts")
    assert gist(apart.two) == WITH_ONE
    apart.main.git("branch", "-D", "one")
    eventually(lambda: started.events("footprint_dropped"))
    assert gist(apart.two) == []


def test_a_rebase_that_has_stopped_half_way_is_still_its_whole_branch(near):
    near.one.git("commit", "-q", "--allow-empty", "-m", "first")
    clash(near)
    near.one.commit()
    near.one.git("rebase", "--exec", "false", "main", status=1)
    assert gist(near.two) == WITH_ONE


def test_the_main_line_may_have_any_name(world, team):
    repo = team.clone("ash")
    repo.git("remote", "remove", "origin")
    repo.git("branch", "-m", "line/of/mine")
    one = repo.worktree("one")
    for tree in (repo, one):
        tree.write("docs/a.md", f"{tree.root}\n")
        tree.commit()
    assert gist(one) == [("text", "docs/a.md", "line/of/mine")]


def test_a_branch_is_compared_with_the_line_that_it_left(started, near):
    started.origin.git("switch", "-qc", "develop")
    move_main_on(started.origin)
    near.one.git("pull", "-q", "origin", "develop")
    set_line(started.origin, 5, "theirs")
    started.origin.commit()
    near.one.git("fetch", "-q")
    set_line(near.one, 5, "ours")
    assert gist(near.one) == [("text", "notes.txt", "develop")]


@pytest.mark.parametrize("lands", [rename_total_price, use_total_price])
def test_a_definition_clash_outlasts_a_merge_that_is_not_fetched_here(apart, lands):
    [stays] = {rename_total_price, use_total_price} - {lands}
    stays(apart.one)
    lands(apart.two)
    apart.two.commit()
    apart.two.git("push", "-q", "origin", "HEAD:main")
    assert apart.gists() == ([("definition", "shop/till.py", "main")], [])
    assert apart.one.report("conflicts")[0]["where"] == "unfetched main line"
    apart.one.git("fetch", "-q")
    assert [x["where"] for x in apart.one.report("conflicts")] == ["main line"]


def test_a_clash_with_an_unfetched_main_line_goes_though_its_teller_is_away(started, apart):
    clash(apart)
    set_line(apart.one, 30, "stays")
    apart.two.commit()
    apart.two.git("push", "-q", "origin", "HEAD:main")
    assert apart.gists() == (WITH_MAIN, [])
    apart.two.machine.stop()
    set_line(apart.one, 5, "notes has a line with the number 5")
    assert gist(apart.one) == gist(started.clone("cy"), "--all") == []


def test_a_squashed_branch_is_over_though_the_main_line_moves_on(started, pair):
    set_line(pair.one, 5, "ours")
    pair.one.write("new.txt", "ours\n")
    pair.one.commit()
    pair.one.knoot("conflicts")
    started.origin.git("pull", "-q", "--squash", pair.one.root, "one")
    started.origin.commit()
    set_line(started.origin, 6, "the line next to it")
    started.origin.write("new.txt", "changed again\n")
    started.origin.commit()
    take_main(pair.two)
    set_line(pair.two, 5, "theirs")
    assert pair.gists() == ([], [])
    pair.one.git("fetch", "-q")
    assert pair.gists() == ([], [])
    set_line(pair.one, 5, "more work on the old commits")
    assert WITH_MAIN[0] in gist(pair.one)


def test_a_reviewers_copy_does_not_clash_with_the_amended_branch(apart):
    set_line(apart.one, 5, "ours")
    apart.one.commit()
    apart.one.git("push", "-q", "origin", "one")
    apart.two.git("fetch", "-q")
    apart.two.git("switch", "-q", "one")
    set_line(apart.one, 5, "amended")
    apart.one.git("commit", "-qa", "--amend", "--no-edit")
    assert apart.gists() == ([], WITH_ONE)  # its copy is out of date
    set_line(apart.two, 30, "the reviewer joins in")
    assert apart.gists()[0] == WITH_ONE
    apart.two.git("switch", "-qf", "main")
    apart.settle()
    assert gist(apart.two, "--all") == []


def test_a_partial_clone_says_may_where_it_lacks_the_main_lines_file(started, near):
    started.origin.git("config", "uploadpack.allowFilter", "true")
    origin, machine = f"file://{started.origin.root}", near.main.machine
    machine.run("git", "clone", "-q", "--filter=blob:none", origin, "thin")
    thin = Repo(machine.folder / "thin", machine)
    shutil.copy(near.main.root / ".knoot.toml", thin.root)
    set_line(thin, 5, "ours")
    started.origin.git("mv", "more/list.txt", "list.txt")
    for path in ("list.txt", "notes.txt"):
        set_line(started.origin, 5, "theirs", path)
    started.origin.commit()
    thin.git("fetch", "-q")
    assert [(x["path"], x["certain"]) for x in thin.report("conflicts")] == [("notes.txt", False)]


def test_a_main_line_that_is_still_being_read_is_not_called_clean(started, near, monkeypatch):
    is_read, usual = threading.Event(), judging.definitions_against_main

    async def slowly(*arguments):
        await asyncio.to_thread(is_read.wait)
        return await usual(*arguments)

    monkeypatch.setattr(judging, "definitions_against_main", slowly)
    monkeypatch.setattr(lookout, "BACKLOG_PATIENCE_SECONDS", 0.1)
    set_line(near.one, 5, "ours")
    try:
        assert "still being read" in near.one.knoot("conflicts", status=1).stderr
    finally:
        is_read.set()
    eventually(lambda: near.one.knoot("conflicts", status=None).returncode == 0)
