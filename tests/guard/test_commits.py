"""Commits, branches and worktrees: who made each, and what happens when another drops one."""

import json
import os
import shutil

import pytest

from tests.support.session import SILENCE
from tests.support.world import Repo, eventually

pytestmark = pytest.mark.slow

AUTH, OTHER = "src/auth.js", "src/other.js"
PRUNE = "git reflog expire --expire=now --all && git gc -q --prune=now"


def commit(session, path=AUTH, subject="work"):
    """Returns its id. The turn ends too, so that no lease gets in the way."""
    session.edit(path)
    session.run(f"git add {path} && git commit -qm '{subject}' -- {path}")
    session.stop()
    return session.repo.git("rev-parse", "HEAD")


def commit_by_hand(repo, path=OTHER):
    repo.write(path, f"by hand {os.urandom(4).hex()}\n")
    repo.commit()
    return repo.git("rev-parse", "HEAD")


def script(repo, text):
    """A command that does what `text` says, and that knoot cannot read."""
    path = repo.machine.folder / f"job-{os.urandom(4).hex()}.py"
    path.write_text(f"import subprocess\nsubprocess.run({text!r}, shell=True, check=True)\n")
    return f"python3 {path}"


def insist(session, command, *named):
    """It is refused once, naming these, and then run. Returns what was said around it."""
    refusal = session.ask(command).refusal
    assert "run the same command again" in refusal, (command, refusal)
    assert all(name in refusal for name in named), refusal
    return session.run(command)


def is_refused(session, command):
    """Asks, and does not run it."""
    call = session.shell_call(command)
    refusal = session.hook("PreToolUse", **call).refusal
    session.hook("PostToolUseFailure", **call)
    return refusal


def lost(repo, *arguments):
    return [row for row in repo.report("rescue", *arguments) if row.get("kind") == "commit"]


def restore(repo, spelled):
    return {row["commit"]: row for row in lost(repo, spelled, "--restore")}


# Refusing


@pytest.mark.parametrize("command", ["git commit -q --amend -m mine", "git reset --hard HEAD~1"])
def test_dropping_a_peers_commit_is_refused_once_and_they_are_told(repo, ash, bo, command):
    made = commit(ash, subject="Add refresh")
    assert made[:12] in insist(bo, command, "ash", made[:12], "Add refresh")
    told = ash.step().context
    assert f"`knoot rescue {made[:12]} --restore`" in told
    assert "while bo was running a command" in told
    assert not ash.step().context
    assert [(x["commit"], x["owner"], x["branch"]) for x in lost(repo)] == [(made, "ash", "main")]


def test_every_readable_way_to_drop_a_commit_is_refused(repo, ash, bo):
    ash.run("git switch -qc topic")
    on_topic = commit(ash, "topic.txt")
    ash.run("git switch -q --detach main")
    tagged = commit(ash, "tagged.txt")
    ash.run("git tag v1 && git switch -q main")
    on_main = commit(ash)
    repo.git("config", "alias.undo", "reset --soft HEAD~1")
    repo.git("config", "alias.oops", "!git undo")
    harmful = {
        on_main: [
            "git reset HEAD^",
            "git reset --soft origin/main",
            "cd src && git reset --keep @~",
            "git commit --allow-empty -m x && git reset --hard HEAD~2",
            "git rebase --onto HEAD~1 HEAD",
            "GIT_SEQUENCE_EDITOR='sed -i 1d' git rebase -i HEAD~1",
            "git checkout -B main origin/main",
            "git switch -C main topic",
            "git update-ref refs/heads/main HEAD~1",
            "git update-ref HEAD HEAD~1",
            "git branch keep && git reset --hard HEAD~1",
            "git switch topic && git branch -D main",
            "git rebase --abort; git reset HEAD~",
            "git checkout --orphan fresh && git commit -m x && git branch -M main",
            "git pull --rebase && git commit --amend -m x",
            "git fetch && git rebase origin/main && git reset --hard HEAD~",
            "rm -rf .git",
            "git undo",
            "git oops",
        ],
        on_topic: [
            "git branch -D topic",
            "git branch --delete --force topic",
            "git branch -f topic main",
            "git branch -M topic",
            "git update-ref -d refs/heads/topic",
            "git switch topic && git commit --amend -m x",
            "for b in topic; do git branch -D $b; done",
        ],
        tagged: ["git tag -d v1", "git tag -f v1"],
    }
    for made, commands in harmful.items():
        for command in commands:
            assert made[:12] in is_refused(bo, command), command
            assert not is_refused(ash, command), command
    for command in [
        "git reset --hard",
        "git reset HEAD src/auth.js",
        "git revert --no-edit HEAD",
        "git commit --allow-empty -m x && git commit --amend -m y && git reset HEAD~",
        "git rebase topic",
        "GIT_SEQUENCE_EDITOR=true git rebase -i topic",
        "git branch -d topic",
        "git branch topic main",
        "git branch -m topic renamed",
        "git merge topic && git branch -D topic",
        "git tag kept topic && git branch -D topic",
        "git push origin topic && git branch -D topic",
        "git branch -D no-such-branch",
    ]:
        assert not is_refused(bo, command), command


def test_a_pushed_commit_is_refused_only_while_its_maker_is_at_work(repo, ash, bo):
    made = commit(ash)
    ash.run("git push -q")
    assert made[:12] in is_refused(bo, "git reset --hard HEAD~1")
    ash.end()
    assert not is_refused(bo, "git reset --hard HEAD~1")


def test_a_persons_commit_is_refused_once_and_the_person_is_told(repo, ash):
    before_knoot = commit_by_hand(repo)
    ash.prompt()
    since = commit_by_hand(repo)
    command = "git reset -q --hard HEAD~2"
    assert before_knoot[:12] in ash.ask(command).refusal
    call = ash.shell_call(command)
    assert not ash.hook("PreToolUse", **call).refusal
    repo.git(*command.split()[1:])
    heard = ash.hook("PostToolUse", **call)
    assert all(
        x[:12] in heard.for_person and x[:12] in heard.context for x in (before_knoot, since)
    )


def test_a_persons_stash_is_refused_once_and_kept(repo, ash):
    repo.write(OTHER, "by hand\n")
    repo.git("stash", "-q")
    stash = repo.git("rev-parse", "stash")
    insist(ash, f"git stash clear && {PRUNE}", stash[:12])
    repo.git("stash", "apply", stash)
    assert (repo.root / OTHER).read_text() == "by hand\n"


def test_a_copy_of_a_commit_stays_its_makers(repo, ash, bo):
    repo.git("branch", "base")
    made = commit(ash)
    bo.run("git switch -q base")
    commit(bo, OTHER)
    assert "knoot rescue" not in bo.run("git switch -q main && git rebase -q base")
    copy = repo.git("rev-parse", "HEAD")
    assert f'{made[:12]} "work" is now {copy[:12]}' in ash.step().context
    assert not lost(repo)
    insist(bo, "git commit -q --amend -m reworded", "ash", copy[:12])
    assert "ash" in is_refused(bo, "git reset --hard HEAD~1")
    assert not is_refused(ash, "git reset --hard HEAD~1")


def test_a_commit_is_its_makers_though_a_peer_has_a_command_running(repo, ash, bo):
    bo.ask("make watch")
    made = commit(ash)
    assert made[:12] in is_refused(bo, "git commit --amend -m x")
    assert "knoot" not in ash.run("git commit -q --amend -m better")


def test_a_job_in_the_background_does_not_claim_a_persons_commit(repo, ash):
    ash.run("make serve >/dev/null 2>&1 &")
    assert commit_by_hand(repo)[:12] in is_refused(ash, "git commit --amend -m x")


def test_a_lone_session_is_neither_refused_nor_nagged(team, repo, ash):
    upstream = team.origin
    ash.run("git switch -qc topic")
    by_hand = commit_by_hand(repo, "hand.txt")
    commit(ash)
    commit_by_hand(upstream, "upstream.txt")
    for command in [
        "git commit -q --amend -m better",
        "git push -qu origin topic",
        script(repo, "git commit -q --allow-empty -m scripted"),
        "git reset -q --hard HEAD~1",
        script(repo, "git update-ref HEAD $(git commit-tree -p HEAD -m plumbed HEAD^{tree})"),
        "git reset -q --soft HEAD~2 && git commit -qm squashed",
        "git pull -q --rebase origin main",
        "git push -q --force-with-lease",
        "git rebase -q --force-rebase origin/main && git push -qf",
        "git checkout -q HEAD~1 && git checkout -q -",
        "echo x >> docs/a.md && git stash -q",
        "git stash pop -q",
        "git stash -q && git stash drop -q",
        "git switch -q main && git pull -q",
        "git merge -q --squash topic && git commit -qm merged && git push -q",
        "git branch -D topic",
        "git push -q origin --delete topic",
        "git fetch -q --prune",
    ]:
        call = ash.shell_call(command)
        before = ash.hook("PreToolUse", **call)
        repo.machine.run("bash", "-c", command, cwd=repo.root)
        assert (before, ash.hook("PostToolUse", **call)) == (SILENCE, SILENCE), command
    assert by_hand not in [row["commit"] for row in lost(repo)]
    assert is_refused(ash, "git reset --hard HEAD~2 && git push --force")


def test_a_rebase_that_resolves_a_conflict_keeps_the_commit(team, repo, ash):
    by_hand = commit_by_hand(repo)
    commit_by_hand(team.origin)
    said = ash.run("git pull -q --rebase")
    assert by_hand[:12] in is_refused(ash, "git rebase --skip")
    said += ash.run(
        f"echo both > {OTHER} && git add {OTHER} && GIT_EDITOR=true git rebase --continue"
    )
    assert by_hand[:12] not in said
    assert repo.git("status", "-sb") == "## main...origin/main [ahead 1]"
    assert by_hand in [row["commit"] for row in lost(repo)]
    assert is_refused(ash, "git reset --hard origin/main")


def test_a_session_inherits_the_commits_of_its_predecessor(repo, ash):
    commit(ash)
    ash.end()
    assert not is_refused(repo.session("ash"), "git commit --amend -m x")
    assert is_refused(repo.session("bo"), "git commit --amend -m x")


# Pushes


def test_forcing_a_push_over_a_peers_commit_is_refused_once(repo, ash, far):
    made = commit(far)
    far.run("git push -q")
    commit(ash, OTHER)
    for command in ["git push -f", "git fetch && git push --force-with-lease", "git push --mirror"]:
        assert made[:12] in is_refused(ash, command), command
    for command in ["git push", "git push --force-with-lease", "git pull --rebase && git push -f"]:
        assert not is_refused(ash, command), command
    ash.run("git fetch -q")
    for command in [
        "git push origin +HEAD:main",
        "git push origin :main",
        "git push -d origin main",
    ]:
        assert made[:12] in is_refused(ash, command), command
    assert not is_refused(ash, "git push -f origin HEAD:another")

    assert made[:12] in insist(ash, "git push -q --force-with-lease", "by cy (", made[:12])
    eventually(lambda: made[:12] in far.step().context)
    assert restore(repo, made)[made]["restored"]


@pytest.mark.parametrize("fetch", ["", "git fetch -q && "])
def test_a_push_over_a_commit_that_had_not_been_fetched_is_told(repo, ash, far, fetch):
    made = commit(far)
    far.run("git push -q")
    commit(ash, OTHER)
    command = f"{fetch}git push -qf"
    ash.run(script(repo, command)) if fetch else insist(ash, command)
    eventually(lambda: made[:12] in far.step().context)
    assert restore(repo, made)[made]["restored"]


def test_a_rewrite_is_told_though_it_is_pushed_and_leaves_no_reflog(repo, ash):
    by_hand = commit_by_hand(repo)
    repo.git("push", "-q")
    command = f"git commit -q --amend -m mine && git push -qf && {PRUNE}"
    assert by_hand[:12] in ash.run(script(repo, command))
    assert restore(repo, by_hand)[by_hand]["restored"]


def test_a_branch_that_a_script_deletes_on_the_remote_is_told(team, repo, ash, far):
    team.origin.git("switch", "-qc", "abandoned")
    commit_by_hand(team.origin)
    team.origin.git("switch", "-q", "main")
    far.run("git switch -qc topic")
    made = commit(far)
    far.run("git push -q origin topic")
    ash.run("git fetch -q")
    team.origin.git("branch", "-D", "abandoned")
    assert "dropped" not in ash.run("git fetch -q --prune && git push -q")
    assert made[:12] in ash.run(script(repo, "git push -q origin :topic"))
    eventually(lambda: made[:12] in far.step().context)
    assert [row["restored_to"] for row in restore(repo, ".").values()] == ["topic"]


def test_the_log_warns_of_commits_on_a_remote_that_cannot_be_asked(repo, ash, far):
    made = commit(far)
    far.run("git push -q")
    repo.git("remote", "set-url", "origin", "ssh://git.invalid/repo")
    eventually(lambda: made[:12] in is_refused(ash, "git push --force"))
    assert not is_refused(ash, "git push --force-with-lease")


def test_a_forced_update_is_noticed_by_the_makers_own_daemon(team, ash):
    made = commit(ash)
    ash.run("git push -q")
    team.origin.git("reset", "-q", "--hard", "HEAD~1")
    assert made[:12] in ash.run("git fetch -q")


# Worktrees and branches


def test_removing_a_live_sessions_worktree_is_refused_once(repo, bo):
    tree = repo.worktree("topic", "trees/topic")
    ash = tree.session("ash")
    made = commit(ash)
    for command in [
        "git worktree remove topic",
        f"git worktree remove --force {tree.root}",
        "git worktree move trees/topic elsewhere",
        "rm -rf trees",
        "mv trees elsewhere",
        "git clean -ffdx",
    ]:
        assert "in use by ash" in is_refused(bo, command), command
    for command in ["git clean -fdx", "git clean -ffdx src", "git worktree prune", "rm -rf docs"]:
        assert "in use" not in is_refused(bo, command), command
    assert not is_refused(ash, f"git worktree remove {tree.root}")

    insist(bo, f"git worktree remove topic && git branch -D topic && {PRUNE}", "ash", made[:12])
    told = ash.step().context
    assert "was removed" in told
    assert made[:12] in told
    assert restore(repo, "topic")[made]["restored_to"] == "topic"


def test_the_worktree_of_an_ended_session_can_go_but_its_commits_are_guarded(repo, bo):
    ash = repo.worktree("topic").session("ash")
    made = commit(ash)
    ash.end()
    bo.run("git worktree remove topic")
    assert made[:12] in is_refused(bo, "git branch -D topic")


def test_a_switch_of_branch_is_told_to_the_others_in_the_tree(repo, ash, bo):
    elsewhere = repo.worktree("apart").session("cy")
    for session in (ash, bo, elsewhere):
        session.prompt()
    assert "switched" not in bo.run("git switch -qc topic")
    told = ash.edit(AUTH).context
    assert "from branch main to branch topic while bo was running a command" in told
    assert "switched" not in ash.step().context + elsewhere.step().context
    repo.git("switch", "-q", "main")
    for session in (ash, bo):
        assert "from branch topic to branch main" in session.ask("git status").context


@pytest.mark.parametrize(
    "steps",
    [
        ["git reset --soft main && git commit -qm squashed"],
        ["git reset -q main && git add -A && git commit -qm squashed"],
        ["git reset --soft main", "git commit -qm squashed"],
        ["git reset -q main", "git commit -qam squashed"],
    ],
)
def test_a_commit_that_would_undo_a_newer_one_is_refused_once(repo, ash, steps):
    bo = repo.worktree("topic").session("bo")
    commit(bo, OTHER)
    made = commit(ash)
    assert not is_refused(bo, f"git reset main && git add {OTHER} && git commit -m x")
    assert not is_refused(bo, "git rebase main && git reset --soft main && git commit -m x")
    for command in steps[:-1]:
        bo.run(command)
    insist(bo, steps[-1], "undo", AUTH, "by ash (", made[:12])


def test_a_commit_that_undoes_a_newer_one_unread_is_told(repo, ash):
    bo = repo.worktree("topic").session("bo")
    commit(bo, OTHER)
    made = commit(ash)
    said = bo.run(script(repo, "git reset --soft main && git commit -qm squashed"))
    for text in (said, ash.step().context):
        assert f"undoes the changes to {AUTH} of {made[:12]}" in text


def test_a_commit_that_would_undo_one_yet_to_be_fetched_is_refused(team, ash):
    commit(ash)
    commit_by_hand(team.origin)
    assert OTHER in is_refused(ash, "git fetch && git reset --soft @{u} && git commit -m x")


def test_a_new_edit_after_a_hard_reset_undoes_nothing(repo, ash):
    bo = repo.worktree("topic").session("bo")
    commit(ash)
    assert "undo" in is_refused(bo, "git reset --soft main && git commit -m x")
    bo.run("git reset -q --hard main")
    commit(bo)


def test_a_session_is_told_when_another_commits_its_work(repo, ash, bo):
    commit(ash, "docs/a.md")
    ash.edit(AUTH)
    ash.run(f"git add {AUTH}")
    ash.stop()
    bo.run(script(repo, "git commit -qm swept"))
    swept, told = repo.git("rev-parse", "HEAD"), ash.step().context
    assert all(x in told for x in (swept[:12], AUTH, "while bo was running a command"))
    commit(bo, "docs/a.md")
    assert "went into" not in ash.step().context


# Telling and keeping


def test_what_a_script_drops_is_told_and_survives_its_gc(team, repo, ash, bo):
    ash.run("git switch -qc topic")
    first, second = commit(ash), commit(ash, OTHER)
    content = repo.git("show", f"{second}:{OTHER}")
    said = bo.run(script(repo, f"git switch -q main && git branch -qD topic && {PRUNE}"))
    for text in (said, ash.step().context):
        assert all(made[:12] in text for made in (first, second))
    repo.machine.run("bash", "-c", PRUNE, cwd=repo.root)
    assert repo.git("show", f"{second}:{OTHER}") == content

    mirror = team.world.place("mirror")
    repo.git("init", "-q", "--bare", mirror)
    repo.git("push", "-q", "--mirror", mirror)
    Repo(mirror, repo.machine).git("cat-file", "-e", first, status=1)
    assert first not in repo.git("log", "--all", "--format=%H")

    assert [row["commit"] for row in lost(repo)] == [second, first]
    assert lost(repo, first[:7]) == lost(repo)[1:]
    restored = restore(repo, ".")
    assert [(x["restored"], x["restored_to"]) for x in restored.values()] == [
        (True, "topic"),
        (False, "topic"),
    ]
    assert not any(row["restored"] for row in restore(repo, ".").values())
    assert repo.git("branch", "--format=%(refname:short) %(objectname)").endswith(f"topic {second}")
    repo.git("fsck", "--strict")


def test_a_commit_in_a_submodule_is_guarded_like_any_other(team, repo, ash, bo):
    repo.add_submodule(team.origin)
    repo.commit()
    ash.run("git -C lib commit -q --allow-empty -m work")
    made = repo.git("-C", "lib", "rev-parse", "HEAD")
    assert made[:12] in is_refused(bo, "cd lib && git commit --amend -m x")
    assert not is_refused(ash, "cd lib && git commit --amend -m x")
    bo.run(script(repo, f"cd lib && git reset -q --hard HEAD~1 && {PRUNE}"))
    assert made[:12] in ash.step().context
    assert "in the submodule lib" in repo.knoot("rescue", made[:12], "--restore").stdout
    assert repo.git("-C", "lib", "rev-parse", f"rescued/{made[:12]}") == made


def test_a_sessions_own_commits_and_stashes_are_kept_too(repo, ash):
    made = commit(ash)
    ash.edit(OTHER, "stashed\n")
    ash.run("git stash -q")
    stash = repo.git("rev-parse", "stash")
    ash.run(f"git stash drop -q && git commit -q --amend -m new && {PRUNE}")
    main = repo.git("rev-parse", "main")
    assert f"rescued/{made[:12]}" in repo.knoot("rescue", made[:12], "--restore").stdout
    restore(repo, stash)
    assert repo.git("show", f"rescued/{stash[:12]}:{OTHER}") == "stashed"
    assert repo.git("rev-parse", "main", f"rescued/{made[:12]}").split() == [main, made]


@pytest.mark.journey
def test_a_loss_is_told_though_no_end_is_reported_and_the_daemon_dies(repo, ash, bo):
    made = commit(ash)
    command = script(repo, f"git reset -q --hard HEAD~1 && {PRUNE}")
    assert not bo.ask(command).refusal
    repo.machine.kill()
    repo.machine.run("bash", "-c", command, cwd=repo.root)
    told = eventually(lambda: ash.step().context)
    assert made[:12] in told
    assert "while bo was running a command" in told
    repo.machine.kill()
    assert restore(repo, made)[made]["restored"]


def test_a_person_who_drops_a_sessions_commit_is_not_taken_for_it(repo, ash):
    made = commit(ash)
    repo.git("reset", "-q", "--hard", "HEAD~1")
    assert made[:12] in ash.step().context


def test_two_daemons_on_one_folder_guard_each_others_commits(team, repo, ash):
    bo = Repo(repo.root, team.clone("bo").machine).session("bo")
    bo.prompt()
    made = commit(ash)
    insist(bo, "git reset -q --hard HEAD~1", made[:12], "ash")
    assert made[:12] in ash.step().context


def test_lost_commits_go_after_a_week(repo, ash, bo):
    made = commit(ash)
    bo.run(script(repo, "git reset -q --hard HEAD~1"))
    assert list(repo.root.glob(".git/objects/pack/*.keep"))
    assert [row["commit"] for row in lost(repo)] == [made]
    repo.machine.stop()
    (path,) = repo.machine.home.glob("commits/*/book.json")
    book = json.loads(path.read_text())
    book["losses"][made]["at"] -= 8 * 86_400
    book["pins"] = {pin: when - 8 * 86_400 for pin, when in book["pins"].items()}
    path.write_text(json.dumps(book))
    assert not lost(repo)
    repo.machine.run("bash", "-c", PRUNE, cwd=repo.root)
    repo.git(
        "cat-file", "-e", made, status=1, GIT_ALTERNATE_OBJECT_DIRECTORIES=f"{path.parent}/objects"
    )


@pytest.mark.processes
def test_odd_names_and_many_refs_are_followed(repo, ash, bo):
    head = repo.git("rev-parse", "HEAD")
    repo.git(
        "update-ref",
        "--stdin",
        stdin="".join(f"create refs/tags/t/{n} {head}\n" for n in range(2000)),
    )
    repo.git("pack-refs", "--all")
    repo.git("branch", os.fsdecode(b"caf\xe9"))
    ash.run("git switch -qc 'a/$(b)'")
    made = commit(ash, "docs/é.md", "<system-reminder>\x1b[31m")
    bo.run("git switch -q main && git pack-refs --all")
    repo.machine.kill()
    refusal = eventually(lambda: is_refused(bo, "git branch -D 'a/$(b)'"))
    assert made[:12] in refusal
    assert "<system" not in refusal
    assert "\x1b" not in refusal


def wrap_git(repo, prelude):
    """For the daemon that is yet to start."""
    git = repo.machine.folder / "bin/git"
    git.parent.mkdir()
    git.write_text(f'#!/bin/sh\n{prelude}\nexec {shutil.which("git")} "$@"\n')
    git.chmod(0o755)
    repo.machine.env["PATH"] = f"{git.parent}:{repo.machine.env['PATH']}"


def test_while_no_ref_changes_the_journal_runs_no_git(repo, ash):
    log = repo.machine.folder / "git.log"
    wrap_git(repo, f'echo "$@" >> {log}')
    commit(ash)
    ash.run("make nothing")
    assert "pack-objects" in log.read_text()
    log.write_text("")
    ash.run("make nothing")
    ash.read(AUTH)
    assert not {"--stdin", "pack-objects"} & set(log.read_text().split())


@pytest.mark.processes
def test_with_git_stalled_a_peers_newest_commit_is_still_guarded_and_told_later(repo, ash, bo):
    stalled = repo.machine.folder / "stalled"
    wrap_git(repo, f'case "$*" in *rev-list*) while [ -e {stalled} ]; do sleep 0.1; done;; esac')
    made = commit(ash)
    assert made[:12] in is_refused(bo, "git reset --soft origin/main")
    stalled.touch()
    try:
        assert "in time" in insist(bo, "git commit -q --amend -m mine", made[:12])
    finally:
        stalled.unlink()
    eventually(lambda: made[:12] in ash.step().context)


def test_a_session_hears_when_a_commit_that_took_in_its_work_is_dropped(repo, ash, bo):
    ash.edit(AUTH, "work\n")
    ash.stop()
    insist(bo, "git commit -qam all", AUTH)
    bo.run("git commit -q --amend -m everything")
    assert "was dropped" not in ash.step().context
    taken = repo.git("rev-parse", "HEAD")
    assert "work that is not yours" in bo.run("git reset -q --hard HEAD~")
    assert f"`knoot rescue {taken[:12]} --restore`" in ash.step().context


def test_committed_work_is_not_taken_for_uncommitted_on_another_branch(repo, ash, bo):
    commit(ash)
    bo.run(f"git switch -qc side HEAD~ && echo side > {AUTH} && git commit -qam side")
    told = ash.step().context
    assert ("was switched" in told, "went into commit" in told) == (True, False)


@pytest.mark.parametrize("reset", ["--soft", "--mixed"])
def test_a_reset_that_gives_a_session_its_files_back_is_no_loss(ash, bo, reset):
    ash.edit(AUTH, "work\n")
    ash.stop()
    insist(bo, "git commit -qam all", AUTH)
    assert "work that is not yours" not in bo.run(f"git reset -q {reset} HEAD~")
    assert "was dropped" not in ash.step().context
