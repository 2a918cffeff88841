"""What we read from git's files must be what git itself would say."""

import pytest

from knoot.git.ignore import Globs, Ignores
from knoot.git.worktree import Worktree

PATHS = [
    *("a.log", "keep.log", "src/b.log", "src/keep.log", "tracked.log", "racked.log", "intent.log"),
    *("build/x.js", "build/keep.log", "src/build", "src/deep/build/x", "top.txt", "src/top.txt"),
    *("docs/a/b/c.tmp", "src/local.js", "local.js", "by user", "by clone", "é.o", "src/auth.js"),
]


@pytest.fixture
def repo(world, monkeypatch):
    machine = world.machine()
    monkeypatch.setenv("HOME", str(machine.folder))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.delenv("GIT_CONFIG_GLOBAL", raising=False)
    return world.repository(machine)


@pytest.mark.parametrize("index", ["--index-version=2", "--index-version=4", "--split-index"])
def test_ignored_files_are_those_git_ignores(repo, index):
    repo.write(".gitignore", "\ufeff*.log\r\n!keep.log\nbuild/\n/top.txt\ndocs/**/*.tmp\n*.o\n[\n")
    repo.write("src/.gitignore", "local.js\n!b.log\n")
    repo.write(".git/info/exclude", "by clone\n")
    repo.write("../user-ignore", "by user\n")
    repo.git("config", "--global", "core.excludesFile", str(repo.root.parent / "user-ignore"))
    for path in PATHS:
        repo.write(path, "x")
    repo.git("add", "-f", "tracked.log")
    repo.git("add", "-fN", "intent.log")
    repo.git("update-index", index)

    by_git = repo.git("check-ignore", "-z", "--stdin", stdin="\0".join(PATHS)).split("\0")[:-1]
    ignores = Ignores(Worktree(str(repo.root)))
    assert [path for path in PATHS if ignores.is_ignored(path)] == by_git
    assert 0 < len(by_git) < len(PATHS)


def test_a_changed_ignore_file_counts_at_once(repo):
    ignores = Ignores(Worktree(str(repo.root)))
    assert not ignores.is_ignored("src/new.js")
    repo.write("src/.gitignore", "new.js")
    assert ignores.is_ignored("src/new.js")
    (repo.root / "src/.gitignore").unlink()
    assert not ignores.is_ignored("src/new.js")


def test_globs():
    globs = Globs(["*.lock", "gen/", "/top.json"])
    paths = ["a/Cargo.lock", "x/gen/y.js", "top.json", "a/top.json", "gen", "lock"]
    assert [*filter(globs.match, paths)] == paths[:3]


def test_branch_and_commit(repo):
    worktree = Worktree(str(repo.root))
    repo.git("switch", "-qc", "feature/é")
    repo.git("pack-refs", "--all")
    assert (worktree.branch(), worktree.head_commit()) == ("feature/é", repo.git("rev-parse", "@"))
    repo.git("switch", "-q", "--detach")
    assert (worktree.branch(), worktree.head_commit()) == (None, repo.git("rev-parse", "@"))


@pytest.mark.parametrize("backend", ["--merge", "--apply"])
def test_a_rebase_keeps_its_branchs_name(repo, backend):
    linked = repo.worktree("feature")
    for tree in (repo, linked):
        tree.write("src/auth.js", str(tree.root))
        tree.commit()
    linked.git("rebase", backend, "main", status=1)
    assert linked.git("branch", "--show-current") == ""
    worktree = Worktree(str(linked.root))
    assert (worktree.branch(), worktree.main_root) == ("feature", str(repo.root))
