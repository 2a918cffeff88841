"""Whose work a file is, when more than one could have written it."""

import pytest

from knoot.daemon.guard.authors import only_tidies
from tests.guard.steps import (
    AUTH,
    LINES,
    NEW,
    OTHER,
    restored,
    run_for_person,
    script,
)

DISCARD = "git reset -q --hard && git clean -qfd"


def test_a_job_in_the_background_does_not_make_a_persons_edits_the_agents(repo, bo):
    bo.run(f"python3 -c pass {AUTH} &")
    repo.write(AUTH, "by hand\n")
    assert f"A person has uncommitted work in {AUTH}." in bo.ask("git reset --hard").refusal
    bo.stop()
    repo.write(NEW, "by hand\n")
    assert f"A person has uncommitted work in {NEW}." in bo.ask("git clean -fd").refusal


def test_a_job_gets_the_files_that_it_names_or_makes_during_its_turn(repo, ash, bo):
    bo.run(f"(python3 -c pass late.txt; sed -i s/x/y/ {OTHER}) &")
    repo.write(OTHER, "named\n")
    repo.write(NEW, "made\n")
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


def test_tidying_may_reorder_and_remove_words():
    assert only_tidies(b"import b, a, c\nx = 'y'", b'import a, b\n\nx = "y"\n')
    assert not only_tidies(b"x = 1", b"x = 2")


def test_a_file_made_while_two_scripts_ran_is_refused_to_neither_and_to_anyone_else(repo, ash, bo):
    calls = {session: session.shell_call("python3 job.py") for session in (ash, bo)}
    for session, call in calls.items():
        session.hook("PreToolUse", **call)
    repo.write("made.txt", "made\n")
    for session, call in calls.items():
        session.hook("PostToolUse", **call)
        session.stop()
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
