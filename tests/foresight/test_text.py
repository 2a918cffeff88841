"""The estimate that is made across machines, held against git's own merge."""

import random
import shutil

import pytest

from knoot.foresight import layers, snapshots
from tests.support.branches import numbered
from tests.support.two_sides import TwoSides

pytestmark = pytest.mark.slow

TEXT = numbered("a", 12)
BASE = {
    "a.txt": TEXT,
    "crlf.txt": TEXT.replace("a has", "crlf has").replace("\n", "\r\n"),
    "open.txt": "no\nline\nend",
    "latin.txt": "caf\xe9\n1\n2\n3\nna\xefve\n",
    "dir/one.txt": numbered("one"),
    "dir/two.txt": numbered("two"),
    "image.png": "\0one",
    "log.md": "start\n",
    "sealed.xml": TEXT.replace("a has", "sealed has"),
    ".gitattributes": "log.md merge=union\nsealed.xml -merge\n",
}


@pytest.fixture
def rig(world):
    made = TwoSides(world)
    made.commit(BASE)
    return made


def change(line, path="a.txt", to="changed"):
    return f"sed -i.bak '{line}s/.*/{to}/' {path}; rm {path}.bak"


CASES = {
    "one line between": (change(3), change(5), None),
    "neighbours": (change(3), change(4), "a.txt"),
    "both append": ("echo x >>a.txt", "echo y >>a.txt", "a.txt"),
    "both append the same": ("echo x >>a.txt", f"echo x >>a.txt; {change(2)}", None),
    "both delete": ("rm a.txt", "rm a.txt", None),
    "delete against edit": ("rm a.txt", change(3), "a.txt"),
    "delete against rename": ("rm a.txt", "mv a.txt b.txt", "a.txt"),
    "delete against mode": ("chmod +x a.txt", "rm a.txt", "a.txt"),
    "mode against edit": ("chmod +x a.txt image.png", f"{change(3)}; echo x >>image.png", None),
    "rename against edit": ("mv a.txt b.txt", change(3), None),
    "two renames": ("mv a.txt b.txt", "mv a.txt c.txt", "b.txt"),
    "the same rename": (f"{change(3)}; mv a.txt b.txt", "mv a.txt b.txt", None),
    "rename onto a new file": ("mv a.txt b.txt", "echo new >b.txt", "b.txt"),
    "two new files": ("echo x >new", "echo y >new", "new"),
    "litter": ("echo x >.DS_Store; echo x >a.pyc", "echo y >.DS_Store; echo y >a.pyc", None),
    "an empty new file": ("touch new", "echo y >new", None),
    "file against folder": ("echo x >new", "mkdir new; echo y >new/file", "new"),
    "new file in a moved folder": ("echo x >dir/new", "mv dir other", "dir/new"),
    "new file in a folder that stays": ("echo x >dir/new", "mv dir/one.txt .", None),
    "binary": ("echo x >>image.png", "echo y >>image.png", "image.png"),
    "the same binary": ("echo x >>image.png", "echo x >>image.png", None),
    "union": ("echo x >>log.md", "echo y >>log.md", None),
    "never merged": (change(1, "sealed.xml"), change(9, "sealed.xml"), "sealed.xml"),
    "link against edit": ("rm a.txt; ln -s open.txt a.txt", change(3), "a.txt"),
    "a folder becomes a link": ("rm -r dir; ln -s src dir", change(3), None),
    "crlf apart": (change(3, "crlf.txt"), change(9, "crlf.txt"), None),
    "line ends against edit": (
        "tr -d '\\r' <crlf.txt >x; mv x crlf.txt",
        change(9, "crlf.txt"),
        "crlf.txt",
    ),
    "no last line end": ("echo >>open.txt", "printf more >>open.txt", "open.txt"),
    "not utf-8": (f"export LC_ALL=C; {change(2, 'latin.txt')}", "echo x >>latin.txt", None),
    "odd names": ("echo x >'-a \"b\"\nc*'", "echo y >'-a \"b\"\nc*'", '-a "b"\nc*'),
}


@pytest.mark.parametrize("name", CASES)
def test_both_ways_agree_with_git(rig, name):
    ours, theirs, path = CASES[name]
    conflicts, near, far = rig.verdicts(ours, theirs)
    assert conflicts == bool(path)
    for clashes in (near, far):
        assert [(x.path, x.is_certain) for x in clashes] == [(path, True)] * conflicts


def test_so_they_do_on_seeded_edits_to_lines_that_repeat(rig, tmp_path):
    chance = random.Random(7)
    words = ["}", "", "return x", *(f"line {number}" for number in range(12))]
    files = {f"f{number}": chance.choices(words, k=30) for number in range(300)}
    rig.commit({path: "\n".join([path, *lines, ""]) for path, lines in files.items()})
    for side in ("ours", "theirs"):
        (tmp_path / side).mkdir()
        for path, lines in files.items():
            start, edited = chance.randrange(0, 30, 3), list(lines)
            edited[start : start + chance.randrange(3)] = chance.choices(
                words[:4], k=chance.randrange(3)
            )
            (tmp_path / side / path).write_text("\n".join([path, *edited, ""]))
    _, near, far = rig.verdicts(f"cp {tmp_path}/ours/* .", f"cp {tmp_path}/theirs/* .")
    assert 15 < len(near) < 100
    assert {x.path for x in near} == {x.path for x in far}


def test_a_text_file_over_a_megabyte_is_compared_as_a_whole_across_machines(rig):
    rig.commit({"big.txt": numbered("big", 40_000)})
    _, near, far = rig.verdicts(change(3, "big.txt"), change(30_000, "big.txt"))
    assert (near, [(x.path, x.is_certain) for x in far]) == ((), [("big.txt", False)])


def test_a_huge_file_is_not_copied(rig, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_COPIED_BYTES", 1_000)
    write = "head -c 300000 /dev/urandom >data"
    assert [x.path for x in rig.verdicts(write, write)[1]] == ["data"]
    assert sum(x.stat().st_size for x in rig.store.folder.rglob("*") if x.is_file()) < 100_000


def test_past_the_limit_of_hunks_it_says_may(rig, monkeypatch):
    monkeypatch.setattr(layers, "MAX_HUNKS", 1)
    _, near, far = rig.verdicts(change(1), f"{change(5)}; {change(9)}")
    assert (near, [x.is_certain for x in far]) == ((), [False])


def test_a_git_without_merge_tree_gets_the_estimate(rig, world):
    older = world.place("bin") / "git"
    refusal = 'case " $* " in *" merge-tree "*) exit 129;; esac'
    older.write_text(f'#!/bin/sh\n{refusal}\nexec {shutil.which("git")} "$@"\n')
    older.chmod(0o755)
    rig.repo.machine.env["PATH"] = f"{older.parent}:{rig.repo.machine.env['PATH']}"
    conflicts, near, _ = rig.verdicts(change(3), change(4))
    assert (conflicts, [x.path for x in near]) == (False, ["a.txt"])
    assert rig.verdicts(change(3), change(5))[1] == ()
