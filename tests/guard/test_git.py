"""Git in a working tree that several sessions share."""

import re

import pytest

pytestmark = pytest.mark.slow

AUTH, OTHER, NEW = "src/auth.js", "src/other.js", "src/new/fresh.js"


def narrower(refusal):
    return re.search(r"is allowed[^`]*`([^`]+)`", refusal)[1]


def text(repo, path):
    return (repo.root / path).read_text()


@pytest.mark.parametrize("has_own_work", [True, False])
@pytest.mark.parametrize("folder", ["", "src"])
@pytest.mark.parametrize(
    "command", ["git stash -u", "git reset --hard", "git checkout .", "git restore .", "git add -A"]
)
def test_a_refusal_names_a_narrower_command_that_passes(
    repo, ash, bo, command, folder, has_own_work
):
    ash.prompt("Add token refresh")
    ash.edit(AUTH, "work\n")
    bo.edit(OTHER) if has_own_work else repo.write(OTHER, "by hand\n")
    for _ in range(2):  # while it is held, saying it again does not help
        refusal = bo.ask(command, cwd=str(repo.root / folder)).refusal
        assert all(x in refusal for x in ("ash (this checkout", AUTH, "Add token refresh"))
    bo.run(f"cd {repo.root / folder} && {narrower(refusal)}")
    assert text(repo, AUTH) == "work\n"
    is_spared = not has_own_work and command != "git add -A"  # a person's change is not bo's
    assert repo.git("diff", "--name-only").split() == [AUTH] + [OTHER] * is_spared


def test_only_what_would_reach_an_untracked_file_is_refused(ash, bo):
    ash.edit(NEW)
    for command in ("git clean -fd", "git clean -f src", "git stash -u", "git add ."):
        assert NEW in bo.ask(command).refusal, command
    for command in ("git clean -f", "git clean -fd -e new", "git stash", "git reset --hard"):
        assert not bo.ask(command).refusal, command
    assert not bo.ask("git commit -am x").refusal


def test_a_staged_file_is_told_from_an_unstaged_one(ash, bo):
    ash.edit(AUTH)
    ash.run(f"git add {AUTH}")
    assert not bo.ask("git checkout .").refusal
    assert not bo.ask(f"git commit -m x -- {OTHER}").refusal
    for command in ("git reset; git checkout .", "git checkout HEAD .", "git commit -m x"):
        assert AUTH in bo.ask(command).refusal, command


def test_a_held_file_that_is_committed_is_safe_from_all_but_another_version(repo, ash, bo):
    repo.git("branch", "before")
    ash.edit(AUTH)
    ash.run("git commit -qam work")
    for command in ("git stash", "git reset --hard", "git commit -am x", "git switch -c new"):
        assert not bo.ask(command).refusal, command
    for command in ("git switch before", "git checkout before", "git reset --hard HEAD~"):
        assert AUTH in bo.ask(command).refusal, command
    assert "git worktree add" in bo.ask("git switch before").refusal
    assert AUTH in bo.ask(f"git rm {AUTH}").refusal


@pytest.mark.processes
@pytest.mark.parametrize("leaves", [False, True])
def test_work_whose_lease_has_ended_is_refused_once_and_then_saved(repo, ash, bo, leaves):
    ash.edit(AUTH, "work\n")
    ash.end() if leaves else ash.stop()
    repo.machine.kill()  # whose work it is does not depend on one daemon
    refusal = bo.ask("git reset --hard").refusal
    assert f"has uncommitted work in {AUTH}" in refusal
    assert "run the same command again" in refusal
    assert bo.ask("git checkout .").refusal  # another command is not a repeat
    assert f"knoot rescue {AUTH} --restore" in bo.run("git  reset --hard")
    assert text(repo, AUTH) == "auth\n"
    repo.knoot("rescue", AUTH, "--restore")
    assert text(repo, AUTH) == "work\n"


def test_a_repeat_does_not_cover_files_that_the_refusal_did_not_name(ash, bo):
    ash.edit(AUTH)
    ash.stop()
    assert bo.ask("git stash").refusal
    ash.edit(OTHER)
    ash.stop()
    assert OTHER in bo.ask("git stash").refusal
    assert not bo.ask("git stash").refusal


def test_work_stays_a_sessions_when_another_edits_the_file_too(repo, ash, bo):
    for path in (OTHER, AUTH):
        ash.edit(path)
    ash.run(f"git commit -qm done {OTHER}")
    ash.stop()
    for path in (OTHER, AUTH):
        bo.edit(path)
    assert "ash (this checkout" in bo.ask(f"git restore {AUTH}").refusal
    assert not bo.ask(f"git restore {OTHER}").refusal


def test_adding_everything_names_what_a_peer_no_longer_holds(repo, ash, bo):
    ash.edit(AUTH)
    assert "would include" in bo.ask("git commit -am all").refusal
    ash.stop()
    named = f"ash (this checkout, branch main) has uncommitted work in {AUTH}"
    heard = bo.ask("git add -A")
    assert (heard.refusal, named in heard.context) == ("", True)
    ash.end()
    heard = bo.ask("git commit -am all")
    assert (heard.refusal, named in heard.context) == ("", True)


@pytest.mark.parametrize(
    "command",
    [
        "git commit -qm x",
        "git commit -qam x",
        f"git commit -qim x {OTHER}",
        "git add . && git commit -qm x",
    ],
)
def test_committing_an_idle_sessions_work_is_refused_once(repo, ash, bo, command):
    ash.edit(AUTH)
    if "add" not in command:
        ash.run(f"git add {AUTH}")
    ash.stop()
    bo.edit(OTHER)
    assert f"has uncommitted work in {AUTH}" in bo.ask(command).refusal
    assert not bo.ask(f"git commit -m x -- {OTHER}").refusal
    bo.run(command)
    assert AUTH in repo.git("show", "--name-only")


def test_a_session_alone_is_never_refused(repo, ash):
    ash.edit(AUTH)
    ash.run("git stash")
    ash.edit(OTHER)
    ash.end()
    after_clear = repo.session("ash")
    after_clear.edit("docs/a.md")
    commands = ["git add -A", "git stash pop", "git reset --hard", "git clean -fd", "git stash"]
    assert [after_clear.ask(command).refusal for command in commands] == [""] * 5
    repo.session("bo").start()
    assert OTHER in after_clear.ask("git reset --hard").refusal


def test_leases_in_other_checkouts_never_block_git(repo, ash, far):
    far.edit(AUTH)
    beside = repo.worktree("feature")
    beside.session("di").edit(AUTH)
    ash.run(f"python3 -c \"open('{AUTH}', 'w')\"")
    for command in ("git stash", f"git checkout {AUTH}", f"git rm -f {AUTH}", "git commit -am x"):
        assert not ash.ask(command).refusal, command
    assert "held by cy" in ash.ask(f"rm {AUTH}").refusal
    assert "knoot msg di" in ash.ask(f"git -C {beside.root} stash").refusal
    assert "knoot msg di" in ash.ask(f"git worktree remove --force {beside.root}").refusal


@pytest.mark.processes
@pytest.mark.parametrize("command", ["git stash pop", "git stash apply 0", "git stash clear"])
def test_anothers_stash_is_refused_once_from_any_worktree(repo, ash, command):
    ash.edit(AUTH)
    ash.run("git stash")
    repo.machine.kill()
    bo = repo.worktree("feature").session("bo")
    refusal = bo.ask(command).refusal
    assert all(x in refusal for x in ("made by ash (another checkout", AUTH, "git stash list"))
    assert not bo.ask(command).refusal
    heard = ash.ask(command)
    assert not heard.refusal
    assert f"git stash apply {repo.git('rev-parse', 'stash')[:12]}" in heard.context


def test_a_sessions_own_stash_and_a_persons_are_its_to_pop(repo, ash, bo):
    repo.write(OTHER, "by hand\n")
    repo.git("stash")
    assert not bo.ask("git stash pop").refusal
    bo.stop()
    ash.edit(AUTH)
    ash.hook("PreToolUse", **ash.shell_call("git stash"))  # whose end is never reported
    repo.git("stash")
    ash.knoot("release")
    # With nothing to stash, this would pop what ash has just put there.
    assert "made by ash" in bo.ask("git stash; git stash pop").refusal
    bo.edit("docs/a.md")
    assert "made by ash" in bo.ask("git stash push -- src && git stash pop").refusal
    assert not bo.ask("git stash && git stash pop").refusal
    bo.run("git stash")
    assert not bo.ask("git stash pop").refusal
    assert "made by ash" in bo.ask("git stash pop 'stash@{1}'").refusal


def test_popping_onto_a_held_file_is_refused(repo, ash, bo):
    bo.edit(AUTH)
    bo.run("git stash")
    bo.stop()
    assert not bo.ask("git stash pop").refusal
    ash.claim(AUTH)
    assert f"holds {AUTH}" in bo.ask("git stash pop").refusal


def test_giving_up_a_merge_counts_only_while_there_is_one(repo, ash, bo):
    repo.git("switch", "-qc", "side")
    repo.write(OTHER, "side\n")
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.git("merge", "--no-commit", "--no-ff", "side")
    ash.edit(AUTH)
    ash.run(f"git add {AUTH}")
    assert AUTH in bo.ask("git merge --abort").refusal
    assert not bo.ask("git rebase --abort").refusal


@pytest.mark.parametrize(
    "command",
    [
        "git pull -q",
        "git pull -q --rebase",
        "git fetch -q && git merge --no-ff --no-commit origin/main",
        "git fetch -q && git checkout -q origin/main",
        "git fetch -q && git checkout origin/main -- src",
        "git pull -q && python3 -c pass",
        "python3 -c \"import os; os.system('git pull -q')\"",
    ],
)
def test_what_git_brings_in_is_nobodys_writing(team, repo, ash, bo, far, command):
    bo.edit(OTHER, "bo's\n")
    bo.run("git commit -qam mine && git push -q")
    bo.stop()
    far.claim(AUTH)
    for path in (AUTH, OTHER, NEW):
        team.origin.write(path, "upstream\n")
    team.origin.commit()
    assert "rescue" not in ash.run(command)
    assert text(repo, AUTH) == text(repo, OTHER) == "upstream\n"
    ash.run("python3 -c \"open('own', 'w')\"")
    logged = team.events("file_written", "ungated_write")
    assert [(x.get("handle"), x["path"]) for x in logged] == [("bo", OTHER), ("ash", "own")]


def test_work_that_a_namesake_left_in_another_worktree_is_not_inherited(team, repo):
    tree = repo.worktree("w2")
    remover, left = repo.session("ana"), tree.session("ana")
    remover.start(), left.edit("src/auth.js"), left.end()
    refusal = remover.ask(f"git worktree remove --force {tree.root}").refusal
    assert "work in ../w2. ana-2 (another checkout, branch w2)" in refusal
    assert refusal.count("If you are not sure") == 1
    assert not tree.session("ana").ask("git restore src/auth.js").refusal  # as after a /clear
