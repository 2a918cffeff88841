"""Whose work a file is, when more than one could have written it."""

import pytest

from knoot.core.state import Party
from knoot.daemon.guard.authors import AFTERMATH_NS, START_NS, job, only_tidies
from knoot.daemon.workspace.activity import Activity, Kind
from tests.guard.steps import (
    AUTH,
    LINES,
    NEW,
    OTHER,
    ignore,
    restored,
    run_for_person,
    script,
)

DISCARD = "git reset -q --hard && git clean -qfd"


def test_a_job_in_the_background_does_not_make_a_persons_edits_the_agents(repo, bo):
    bo.run(f"python3 -c pass {AUTH} &")
    bo.stop()
    repo.write(AUTH, "by hand\n")
    repo.write(NEW, "by hand\n")
    assert f"A person has uncommitted work in {AUTH}." in bo.ask("git reset --hard").refusal
    assert f"A person has uncommitted work in {NEW}." in bo.ask("git clean -fd").refusal


def test_a_job_that_has_run_for_a_while_gets_only_new_files():
    server = Activity("bo", "", Kind.UNREADABLE, began=0, ended=1, party=Party("bo", "bo"))
    server.heads["/tree"] = ""

    def writer(moment, *, is_new):
        return job([server], "/tree", "/tree/file", moment, is_new=is_new).handle

    assert writer(START_NS, is_new=False) == writer(2 * START_NS, is_new=True) == "bo"
    assert writer(2 * START_NS, is_new=False) == writer(2 * AFTERMATH_NS, is_new=True) == "a person"


def test_a_job_gets_the_files_that_it_names_or_makes_during_its_turn(repo, ash, bo):
    bo.run(f"(python3 -c pass late.txt; sed -i s/x/y/ {OTHER}) &")
    repo.write(OTHER, "named\n")
    repo.write(NEW, "made\n")
    repo.write(AUTH, "generated\n")
    bo.run("python3 -c pass")
    bo.stop()
    repo.write("late.txt", "mentioned\n")
    assert not bo.ask(DISCARD).refusal
    bo.stop()
    assert "another session's work" in ash.ask("git clean -f late.txt").refusal


@pytest.mark.parametrize(
    ("content", "is_persons"), [(LINES.replace(" ", "\t"), False), (LINES + "by hand\n", True)]
)
def test_a_change_just_after_an_edit_is_a_formatters_only_if_it_adds_nothing(
    repo, bo, content, is_persons
):
    bo.edit(AUTH, LINES)
    bo.run("python3 -c pass")
    repo.write(AUTH, content)
    assert ("a person's work" in bo.ask("git checkout .").refusal) == is_persons


def test_tidying_may_reorder_change_and_remove_words():
    assert only_tidies(b"import b, a, c\nx = 'y'", b'import a, b\n\nx = "y"\n')
    assert only_tidies(b"let x = 1", b"const x = 1")
    assert not only_tidies(b"x = 1", b"x = 1 + y")
    assert not only_tidies(b"x = 1", b"y = 2")


def while_both_run(ash, bo, path, command="python3 job.py"):
    """The file changes while ash's `command` runs, and bo's tests, which began later."""
    calls = {ash: ash.shell_call(command), bo: bo.shell_call("pytest")}
    for session, call in calls.items():
        session.hook("PreToolUse", **call)
    ash.repo.write(path, LINES)
    for session, call in calls.items():
        session.hook("PostToolUse", **call)
        session.stop()


def test_of_two_scripts_a_file_goes_to_the_one_that_mentions_it(ash, bo):
    while_both_run(ash, bo, AUTH, f"python3 codemod.py {AUTH}")
    assert "ash (this checkout" in bo.ask("git reset --hard").refusal
    assert not ash.ask("git reset --hard").refusal


def test_of_two_scripts_a_file_goes_to_the_session_that_then_edits_it(ash, bo):
    while_both_run(ash, bo, "made.txt")
    for more in ("one\n", "one\ntwo\n"):
        ash.edit("made.txt", LINES + more)
    ash.stop()
    assert "ash (this checkout" in bo.ask("git clean -f").refusal
    assert not ash.ask("git add made.txt && git commit -m mine").refusal


def test_a_script_in_another_worktree_does_not_take_a_persons_edit(repo, bo):
    ignore(repo, "trees/")
    cy = repo.worktree("feature", "trees/feature").session("cy")
    bo.start()
    call = cy.shell_call(f"{repo.root}/.venv/bin/pytest tests/test_a.py")
    cy.hook("PreToolUse", **call)
    repo.write(AUTH, "by hand\n")
    cy.hook("PostToolUse", **call)
    assert "A person has uncommitted work" in cy.ask(f"git -C {repo.root} reset --hard").refusal


def test_a_file_made_while_two_scripts_ran_is_refused_to_neither_and_to_anyone_else(repo, ash, bo):
    while_both_run(ash, bo, "made.txt")
    assert "made.txt" in repo.session("cy").ask("git clean -f").refusal
    assert not ash.ask("git add made.txt && git commit -m mine").refusal
    ash.stop()
    bo.run("git clean -qf")
    assert "`knoot rescue made.txt --restore`" in ash.step().context


def test_a_persons_file_is_still_theirs_when_an_agent_has_moved_it(repo, bo):
    repo.write(NEW, "by hand\n")
    bo.run(f"mv {NEW} moved.md")
    assert "A person has uncommitted work in moved.md" in bo.ask("git clean -f").refusal
    assert "moved.md" in run_for_person(bo, "git clean -f")[1]


@pytest.mark.parametrize("command", ["git diff | git apply -R", f"sed -i /line/d {AUTH}"])
def test_editing_a_peers_work_away_is_a_loss(repo, ash, bo, command):
    ash.edit(AUTH, "auth\n" + LINES)
    ash.stop()
    for told in (bo.run(command), ash.step().context):
        assert f"`knoot rescue {AUTH} --restore`" in told
    assert restored(repo, AUTH) == "auth\n" + LINES


def test_what_a_script_writes_in_a_sessions_new_worktree_is_its_own(repo, bo):
    bo.run(f"git worktree add -q ../mine && cd ../mine && {script('echo x > made.txt')}")
    bo.run(script(f"cd ../mine && echo x > {AUTH}"))
    remove = "git worktree remove --force ../mine"
    assert not bo.ask(remove).refusal
    bo.stop()
    (repo.root.parent / "mine" / OTHER).write_text("by hand\n")
    assert f"A person has uncommitted work in {OTHER}." in bo.ask(remove).refusal
