"""`knoot conflicts`, on one machine and across two."""

import os
import shutil

import pytest

from knoot.daemon.foresight import trees
from tests.support.branches import gist, numbered, rename_total_price, set_line, use_total_price
from tests.support.world import Repo

pytestmark = pytest.mark.slow

NOTHING = [], []


def both(kind, path, other_path=None):
    return [(kind, path, "two")], [(kind, other_path or path, "one")]


def test_far_apart_edits_are_clean_and_those_that_touch_are_not(pair):
    set_line(pair.one, 5, "ours")
    set_line(pair.two, 7, "theirs")
    assert pair.gists() == NOTHING
    assert pair.one.knoot("conflicts", "--check").stdout.startswith("No conflicts")
    set_line(pair.two, 6, "theirs")
    assert pair.gists() == both("text", "notes.txt")
    assert "notes.txt:5 will conflict" in pair.one.knoot("conflicts", "--check", status=1).stdout
    set_line(pair.two, 6, "notes has a line with the number 6")
    assert pair.gists() == NOTHING


def test_a_row_says_who_and_where(pair):
    pair.two.session("bo").edit("notes.txt", "a new first line\n" + numbered("notes"))
    set_line(pair.two, 21, "theirs")
    set_line(pair.one, 20, "ours")
    pair.settle()
    [row] = pair.one.report("conflicts")
    wanted = {
        "path": "notes.txt",
        "kind": "text",
        "branch": "two",
        "session": "bo",
        "certain": True,
    }
    assert row == row | wanted | {"lines": [[20, 20]], "other_lines": [[21, 21]]}


def test_the_same_edit_on_both_sides_is_no_conflict(pair):
    for repo in (pair.one, pair.two):
        set_line(repo, 5, "the same")
        repo.write("new.txt", "the same\n")
    set_line(pair.two, 30, "and one more")
    pair.two.commit()
    assert pair.gists() == NOTHING
    pair.one.write("new.txt", "another\n")
    assert pair.gists() == both("text", "new.txt")


def test_renames_and_deletions(pair):
    pair.one.git("mv", "notes.txt", "ours.txt")
    set_line(pair.two, 5, "theirs")
    assert pair.gists() == NOTHING
    set_line(pair.one, 5, "ours", "ours.txt")
    assert pair.gists() == both("text", "ours.txt", "notes.txt")
    os.remove(pair.one.root / "ours.txt")
    assert pair.gists() == both("text", "notes.txt")


def test_a_rename_against_a_new_use(pair):
    rename_total_price(pair.one)
    pair.two.write("shop/till.py", "def total_price():\n    return 1\n\n\ntotal_price()\n")
    assert pair.gists() == NOTHING
    use_total_price(pair.two)
    assert pair.gists() == both("definition", "shop/till.py")
    for repo in (pair.one, pair.two):
        [row] = repo.report("conflicts")
        assert (row["name"], row["lines"], row["other_path"]) == (
            "total_price",
            [[3, 3]],
            "shop/prices.py",
        )
    pair.one.git("restore", "shop/prices.py")
    assert pair.gists() == NOTHING


def test_two_next_migrations(pair):
    follows = "class Migration:\n    dependencies = [('shop', '0001_initial')]\n"
    pair.one.write("shop/migrations/0002_ours.py", follows)
    pair.two.write("blog/migrations/0002_theirs.py", follows)
    assert pair.gists() == NOTHING
    pair.two.write("shop/migrations/0003_theirs.py", follows)
    paths = "shop/migrations/0002_ours.py", "shop/migrations/0003_theirs.py"
    assert pair.gists() == both("sequence", *paths)


def test_a_lock_file_is_compared_by_line_whatever_git_shows_of_it(started, request):
    started.origin.write("big.lock", numbered("lock", 25_000))
    started.origin.write(".gitattributes", "*.lock -diff\n")
    started.origin.commit()
    pair = request.getfixturevalue("apart")
    assert 900_000 < (pair.one.root / "big.lock").stat().st_size < 2**20
    set_line(pair.one, 100, "ours", "big.lock")
    set_line(pair.two, 24_000, "theirs", "big.lock")
    assert pair.gists() == NOTHING
    set_line(pair.two, 100, "theirs", "big.lock")
    assert pair.gists() == both("text", "big.lock")


def test_all_covers_pairs_that_this_tree_is_no_part_of(pair, started):
    set_line(pair.one, 5, "ours")
    set_line(pair.two, 5, "theirs")
    pair.settle()
    for onlooker in (pair.main, started.clone("cy")):
        assert gist(onlooker) == []
        [row] = onlooker.report("conflicts", "--all")
        assert {row["this_branch"], row["branch"]} == {"one", "two"}
        assert "Between branch" in onlooker.knoot("conflicts", "--all", "--check", status=1).stdout


def test_it_changes_no_file_of_a_tree_or_of_git(near):
    hook = near.main.root / ".git/hooks/post-index-change"
    near.main.write(hook, f"#!/bin/sh\ntouch {near.one.root}/hook-ran\n")
    near.main.write(".git/info/attributes", "notes.txt merge=ours-own\n")
    near.main.git("config", "merge.ours-own.driver", f"touch {near.one.root}/driver-ran")
    near.main.git("config", "core.splitIndex", "true")
    set_line(near.one, 5, "staged")
    near.one.git("add", "notes.txt")
    set_line(near.one, 5, "ours")
    near.one.write("untracked.txt", "new")
    set_line(near.two, 5, "theirs")
    hook.chmod(0o755)

    def files():
        found = (x for repo in (near.one, near.two, near.main) for x in repo.root.rglob("*"))
        return {x: x.read_bytes() for x in found if x.is_file() and "knoot-tree" not in x.name}

    before = files()
    [row] = near.one.report("conflicts")
    assert (row["path"], row["certain"]) == ("notes.txt", False)  # the driver might settle it
    assert files() == before


def test_a_tree_that_cannot_be_compared_is_not_called_clean(near):
    near.one.git("switch", "-q", "--orphan", "pages")
    near.one.write("index.html", "")
    near.one.commit()
    assert "no commit in common" in near.one.knoot("conflicts", "--check", status=1).stderr


def test_it_sees_the_latest_write_while_git_holds_the_index(near):
    """As it does for a pre-commit hook."""
    set_line(near.one, 5, "ours")
    set_line(near.two, 30, "theirs")
    assert near.gists() == NOTHING
    (near.main.root / ".git/worktrees/two/index.lock").touch()
    set_line(near.two, 5, "theirs")
    assert gist(near.one) == []  # for all that it knows, a checkout is half done there
    assert gist(near.two) == [("text", "notes.txt", "one")]


def test_a_worktree_with_no_files_yet_has_deleted_none(near):
    near.main.git("worktree", "add", "-q", "--no-checkout", "-b", "empty", "../empty")
    set_line(near.one, 5, "ours")
    os.remove(near.two.root / "notes.txt")
    assert gist(near.one) == [("text", "notes.txt", "two")]


def test_two_clones_on_one_machine(started, near):
    near.main.machine.run("git", "clone", "-q", started.origin.root, "second")
    second = Repo(near.main.machine.folder / "second", near.main.machine)
    shutil.copy(near.main.root / ".knoot.toml", second.root)
    set_line(second, 5, "theirs")
    second.commit()
    second.knoot("conflicts")
    set_line(near.one, 5, "ours")
    [row] = near.one.report("conflicts")
    assert (row["branch"], row["where"], row["certain"]) == ("main", "this machine", True)


def test_clearing_out_old_snapshots_loses_no_clash(near, monkeypatch):
    monkeypatch.setattr(trees, "MAX_STORE_BYTES", 50_000)
    set_line(near.two, 5, "theirs")
    for number in range(12):
        set_line(near.one, 5, f"ours {number}")
        assert gist(near.one) == [("text", "notes.txt", "two")]
    assert len([*(near.main.machine.home / "foresight").glob("*/??/*")]) < 50  # of 7 for each write


def test_a_function_that_moves_within_its_package_in_two_steps_is_no_clash(started, request):
    helper = "\nfunc helper() int { return 1 }\n"
    started.origin.write("pkg/a.go", f"package pkg\n{helper}")
    started.origin.write("pkg/b.go", "package pkg\n")
    started.origin.commit()
    pair = request.getfixturevalue("near")
    pair.two.write("pkg/c.go", "package pkg\n\nvar total = helper()\n")
    for path, text in (("pkg/b.go", f"package pkg\n{helper}"), ("pkg/a.go", "package pkg\n")):
        pair.one.write(path, text)
        assert pair.gists() == NOTHING
    pair.one.write("pkg/b.go", "package pkg\n")
    assert pair.gists() == both("definition", "pkg/c.go")
