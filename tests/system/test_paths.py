"""One file is one lease, however it is spelled."""

import os
import shutil

from tests.support.session import SILENCE
from tests.support.world import Repo

AUTH = "src/auth.js"


def test_spellings(repo, ash, bo):
    root, outside = repo.root, repo.root.parent
    (outside / "linked-root").symlink_to(root)
    (outside / "linked-file").symlink_to(root / AUTH)
    (root / "docs/alias.js").symlink_to("../src/auth.js")
    (root / "docs/code").symlink_to("../src")
    (root / "dangling").symlink_to("src/new/file.js")
    ash.claim(AUTH)
    ash.claim("src/new/file.js")
    spellings = [
        *(root / AUTH, f"./{AUTH}", "docs/../src/auth.js", "src//auth.js", f"/{root}//./{AUTH}"),
        *("missing/../src/auth.js", outside / "linked-root" / AUTH, outside / "linked-file"),
        *("docs/alias.js", "docs/code/auth.js", "docs/code/../src/auth.js"),
        *("dangling", "docs/code/new/./file.js"),
    ]
    assert [path for path in spellings if not bo.claim(path).refusal] == []
    assert bo.claim("auth.js", cwd=str(root / "src")).refusal
    assert bo.claim(AUTH, cwd=str(outside / "linked-root")).refusal
    assert bo.claim(root / AUTH, cwd=str(outside)).refusal
    assert not bo.claim("auth.js").refusal


def test_spaces_and_other_scripts(ash, far):
    for held, asked in [
        ("docs/my notes (1).md",) * 2,
        ("文档/说明.md",) * 2,
        ("docs/caf\u00e9.md", "docs/cafe\u0301.md"),
        ('odd\n"name".md',) * 2,
        (os.fsdecode(b"latin-\xe9.md"),) * 2,
    ]:
        assert not ash.claim(held).refusal
        assert far.claim(asked).refusal


def test_case_counts_only_where_the_file_system_says_so(team):
    folding = team.clone("mac")
    folding.git("config", "core.ignorecase", "true")
    exact = team.clone("ash")
    is_exact = not (exact.root / "SRC").exists()
    exact.session("ash").claim(AUTH)
    assert folding.session("mac").claim("SRC/Auth.JS").refusal
    assert bool(exact.session("bo").claim("src/AUTH.js").refusal) is not is_exact


def test_the_repository_comes_from_the_files_path(repo, ash):
    nested = repo.worktree("feature", ".claude/worktrees/feature")
    repo.write(".gitignore", ".claude/worktrees/\n")
    nested.session("bo").claim(AUTH)
    assert "held by bo" in ash.claim(f".claude/worktrees/feature/{AUTH}").refusal
    assert not ash.claim(AUTH).refusal


def test_a_session_lets_go_in_every_repository_it_wrote_in(team, repo, ash):
    second = Repo(repo.root.with_name("second"), repo.machine)
    shutil.copytree(repo.root, second.root)
    second.write(".knoot.toml", f'repo = "repo-second"\nrelay = "{team.relay.url}"\n')
    second.configure(team=team.name)
    ash.claim(second.root / AUTH)
    assert (repo.held(), second.held()) == ({"ash": []}, {"ash": [AUTH]})
    ash.stop()
    assert second.held() == {"ash": []}


def test_a_session_whose_worktree_was_removed_still_lets_go(repo):
    linked = repo.worktree("feature")
    bo = linked.session("bo")
    bo.claim(AUTH)
    repo.git("worktree", "remove", "--force", linked.root)
    assert repo.held() == {"bo": [AUTH]}
    bo.end()
    assert repo.held() == {}


def test_what_is_outside_or_ignored_is_not_claimed(world, team, repo, ash, bo):
    repo.write(".gitignore", "*.log\nbuild/\n")
    repo.write("kept.log", "")
    repo.git("add", "-f", "kept.log")
    repo.git("init", "-q", "vendored")
    (repo.root / "escape").symlink_to(repo.root.parent)
    unenrolled = world.repository(repo.machine)
    for path in [
        *("debug.log", "build/out.js", ".git/config", "vendored/x.js", "../x", "escape/x"),
        *(unenrolled.root / AUTH, f"{repo.root}-sibling/x", "nul\0byte", "."),
    ]:
        assert ash.claim(path) == bo.claim(path) == SILENCE
    ash.claim("kept.log")
    assert bo.claim("kept.log").refusal
    assert [event["path"] for event in team.events("claim_acquired")] == ["kept.log"]


def test_an_edit_runs_no_git_once_the_tree_has_been_seen(repo, ash, bo):
    spy = repo.machine.folder / "bin/git"
    spy.parent.mkdir()
    spy.write_text(f'#!/bin/sh\ntouch "{spy}.ran"\nexec {shutil.which("git")} "$@"\n')
    spy.chmod(0o755)
    repo.write(".gitignore", "*.log\n")
    repo.machine.env["PATH"] = f"{spy.parent}:{repo.machine.env['PATH']}"
    ash.run("touch first")
    spy.with_suffix(".ran").unlink()
    for path in (AUTH, AUTH, "debug.log"):
        ash.edit(path)
    assert bo.claim(AUTH).refusal
    assert not spy.with_suffix(".ran").exists()
