"""The reader of commands, or the whole daemon, is late. What it then leaves undone is said."""

import json
import os
import signal
from contextlib import closing, suppress

import psutil
import pytest

from knoot.agents.thinning import thinned
from tests.support.cable import Cable
from tests.support.session import SILENCE
from tests.support.world import eventually

pytestmark = pytest.mark.processes

AUTH = "src/auth.js"
HARM = f"echo x > {AUTH}"
# Holds a worker back as it starts or at a command that says so, and the daemon at one file.
HINDRANCES = """
import os, sys, time

def wait():
    for _ in range(6000):
        os.path.exists(os.environ["GATE"]) or time.sleep(0.01)

if sys.orig_argv[-1].endswith(".worker"):
    from knoot.shell import interpreter

    def analyse(question, analyse=interpreter.analyse):
        if "hang" in question.command:
            open(os.environ["GATE"] + ".reached", "w").close()
            wait()
        while "spin" in question.command:
            pass
        return analyse(question)

    interpreter.analyse = analyse
    if "SLOW_START" in os.environ:
        wait()
elif sys.orig_argv[-1] == "daemon":
    import asyncio
    from knoot.daemon.guard.calls import Guard

    async def before(guard, scope, call, tool, before=Guard.before):
        await asyncio.sleep(60 if "stall.txt" in tool.writes else 0)
        return await before(guard, scope, call, tool)

    Guard.before = before
"""


@pytest.fixture
def gate(world, repo):
    site = world.place("site")
    (site / "sitecustomize.py").write_text(HINDRANCES)
    repo.machine.env |= {"PYTHONPATH": str(site), "GATE": str(site / "open")}
    yield site / "open"
    (site / "open").touch()


def workers(repo):
    found = set()
    for child in psutil.Process(repo.machine.pid()).children():
        with suppress(psutil.Error):
            found |= {child.pid for part in child.cmdline() if part == "knoot.shell.worker"}
    return found


def says(heard, *parts):
    assert not heard.refusal
    for told in (heard.for_person, heard.context):
        assert [part for part in parts if part not in told] == []


def test_a_slow_worker_is_left_to_start_and_each_unread_command_says_so(gate, repo, ash, bo):
    repo.machine.env["SLOW_START"] = "1"
    ash.edit(AUTH)
    started = eventually(lambda: workers(repo))  # before any command
    for command in (HARM, "git reset --hard"):
        says(bo.ask(command), "could not be read in time", "was saved first")
    gate.touch()
    eventually(lambda: bo.ask(HARM).refusal)
    assert workers(repo) == started


def test_a_command_that_hangs_holds_up_no_other_and_its_late_answer_is_dropped(gate, repo, ash, bo):
    ash.edit(AUTH)
    eventually(lambda: bo.ask(HARM).refusal)
    first = workers(repo)
    says(repo.session("cy").ask("echo hang"), "could not be read in time")
    assert gate.with_suffix(".reached").exists()
    eventually(lambda: bo.ask(HARM).refusal)
    gate.touch()
    assert [bool(bo.ask(x).refusal) for x in (HARM, "ls", HARM)] == [True, False, True]
    assert first < workers(repo)


def test_a_worker_that_dies_is_replaced_at_once(gate, repo, ash, bo):
    ash.edit(AUTH)
    eventually(lambda: bo.ask(HARM).refusal)
    [first] = workers(repo)
    os.kill(first, signal.SIGKILL)
    second = eventually(lambda: workers(repo) - {first})
    eventually(lambda: "too much time" in bo.ask("echo spin").for_person)
    eventually(lambda: workers(repo) - second)
    eventually(lambda: bo.ask(HARM).refusal)


def test_a_command_past_the_limit_says_so_in_the_way_that_its_client_can_hear(repo, ash, bo):
    ash.edit(AUTH)
    command = f"{HARM} # {'x' * 2**19}"
    says(bo.ask(command), "too long to read", "was saved first")
    gemini = repo.session("cy", "gemini")
    call = gemini.shell_call(command)
    assert "too long to read" in gemini.hook("BeforeTool", **call).for_person
    assert "too long to read" in gemini.hook("AfterTool", **call).context


def test_a_daemon_that_is_held_up_answers_before_the_hook_gives_up(gate, repo, ash, bo):
    ash.edit(AUTH)
    says(bo.claim("stall.txt"), "ran out of time", "Nothing was saved")
    assert bo.claim(AUTH).refusal


def test_millions_of_values_are_passed_over(ash, bo):
    ash.edit(AUTH)
    given = {"rows": [[]] * 2 * 10**6, "file_path": AUTH, "new_string": "[1, 2], " * 10**6}
    assert "held by ash" in eventually(lambda: bo.claim(AUTH, tool_input=given).refusal)
    assert json.loads(thinned(json.dumps(given).encode())) == given | {"rows": None}


def test_an_answer_that_was_never_printed_uses_up_nothing(repo, ash, bo):
    ash.read("docs/a.md")
    bo.edit("docs/a.md"), bo.stop()
    eventually(lambda: bo.ask("ls") == SILENCE)
    os.kill(repo.machine.pid(), signal.SIGSTOP)
    says(ash.ask("git reset --hard"), "daemon does not answer", "nothing was saved")
    os.kill(repo.machine.pid(), signal.SIGCONT)
    assert "docs/a.md" in eventually(lambda: ash.step().context)
    assert ash.ask("git reset --hard").refusal


def test_an_outage_is_told_when_it_begins_ends_and_begins_again(world, team):
    cable = world.enter_context(closing(Cable(team.relay.port)))
    ash = team.clone("ash", url=cable.url).session("ash")
    ash.start()
    for _ in range(2):
        cable.cut()
        assert "is unreachable" in eventually(lambda: ash.claim(AUTH).for_person)
        assert ash.claim(AUTH) == SILENCE
        cable.mend()
        assert "back on" in eventually(lambda: ash.claim(AUTH).for_person)
        assert ash.claim(AUTH) == SILENCE
