"""People hold files as agents do."""

import os
import signal
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.world import eventually

pytestmark = pytest.mark.slow

AUTH, OTHER = "src/auth.js", "src/other.js"


@contextmanager
def running(repo, *arguments, **variables):
    repo.machine.start_daemon()
    output = repo.machine.folder / "output"
    with open(output, "w") as file:
        process = subprocess.Popen(
            ["knoot", *arguments],
            cwd=repo.root,
            env=repo.machine.env | {"KNOOT_USER": "ana"} | variables,
            stdin=subprocess.PIPE,
            stdout=file,
            stderr=file,
        )
    with process:
        try:
            yield process, output.read_text
        finally:
            process.kill()
    assert "Traceback" not in output.read_text()


@contextmanager
def present(repo):
    with running(repo, "present", "--doing", "Reworking the form") as (process, output):
        eventually(lambda: "You are present" in output())
        yield process, output


@pytest.mark.journey
def test_edit_holds_the_file_for_as_long_as_the_editor_is_open(team, repo, ash):
    repo.configure(lease_seconds=2)
    editor = "sh -c 'echo saved > \"$0\"; read line'"
    with running(repo, "edit", AUTH, "--doing", "Fix it", EDITOR=editor) as (process, _):
        eventually(lambda: team.events("file_written"))
        refusal = ash.claim(AUTH).refusal
        assert (
            'held by ana (a person, this checkout, branch main), who is working on "Fix' in refusal
        )
        assert "- ana (a person, main" in ash.start().context
        assert "a person" in ash.ask("git stash").refusal
        assert "(a person)" in repo.knoot("who").stdout
        eventually(lambda: len(team.events("claim_renewed")) > 4)  # though someone is waiting
        assert ash.claim(AUTH).refusal
        process.communicate(b"\n")
    assert process.returncode == 0
    assert f"{AUTH} is free" in ash.step().context
    assert team.events("ungated_write") == []
    assert "ana (a person" in repo.session("ana").ask("git stash").refusal


def test_edit_does_not_open_a_file_that_an_agent_holds(repo, ash):
    ash.claim(AUTH)
    done = repo.knoot("edit", OTHER, AUTH, EDITOR="rm", status=1)
    assert f"{AUTH} is held by ash" in done.stderr
    assert repo.held() == {"ash": [AUTH]}
    assert (repo.root / OTHER).exists()
    repo.knoot("edit", OTHER, EDITOR="rm")
    assert not (repo.root / OTHER).exists()


def test_edit_keeps_a_name_a_name_and_explains_a_missing_editor(team, repo):
    name = "$(touch x); -a b"
    repo.knoot("edit", name, EDITOR="touch")
    assert [x["path"] for x in team.events("file_written")] == [name]
    assert not (repo.root / "x").exists()
    assert "Set EDITOR" in repo.knoot("edit", AUTH, EDITOR="no-such-editor", status=1).stderr
    assert "is a folder" in repo.knoot("edit", "src", status=1).stderr
    assert repo.held() == {}


@pytest.mark.processes
def test_present_holds_what_the_person_saves_and_nothing_else(team, repo, ash):
    repo.git("switch", "-qc", "side")
    repo.write("docs/a.md", "side\n")
    repo.write(".gitignore", "*.log\n")
    repo.commit()
    repo.git("switch", "-q", "main")
    with present(repo) as (process, output):
        repo.git("switch", "-q", "side")
        repo.write("build.log", "ignored\n")
        ash.edit(OTHER)
        ash.run("echo x > by-shell")
        ash.stop()
        repo.write("draft", "by hand\n")
        os.replace(repo.root / "draft", repo.root / AUTH)  # as many editors save
        eventually(lambda: f"You hold {AUTH}" in output())
        assert repo.held()["ana"] == [AUTH]
        assert "a person" in ash.claim(AUTH).refusal
        assert "Reworking the form" in ash.ask(f"rm {AUTH}").refusal

        repo.write(OTHER, "on top of what ash left\n")
        eventually(lambda: f"You hold {OTHER}" in output())
        ash.knoot("msg", "ana", "May I?")
        eventually(lambda: 'Message from ash (a teammate\'s agent): "May I?"' in output())
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
    assert "ana" not in repo.held()
    assert team.events("ungated_write") == []


def test_a_save_over_an_agents_file_is_told_to_both(repo, ash):
    with present(repo) as (_, output):
        ash.edit(AUTH, "work\n")
        repo.write(AUTH, "by hand\n")
        eventually(lambda: f"knoot rescue {AUTH} --restore" in output())
        assert "while ana (a person) was editing" in ash.step().context
        assert repo.held() == {"ana": [], "ash": [AUTH]}


def test_an_agents_script_that_overwrites_a_persons_work_can_be_undone(repo, ash):
    with present(repo) as (_, output):
        repo.write(AUTH, "by hand\n")
        eventually(lambda: f"You hold {AUTH}" in output())
        told = ash.run(f"python3 -c \"open('{AUTH}', 'w'); open('generated', 'w')\"")
        assert "held by ana (a person)" in told
        eventually(lambda: "knoot rescue" in output())
        assert repo.held()["ana"] == [AUTH]
        repo.knoot("rescue", AUTH, "--restore")
        assert (repo.root / AUTH).read_text() == "by hand\n"
