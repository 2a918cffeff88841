"""Leases follow the process: they go with a dead client, and stay while its work runs."""

import sys

import pytest

from tests.support.stand_in import StandIn
from tests.support.world import eventually, is_running

pytestmark = pytest.mark.slow

AUTH, OTHER = "src/auth.js", "src/other.js"
ADAPTER = [sys.executable, "-IS", "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])"]
WRAPPERS = {
    "direct": [],
    "shell": ["sh", "-c", "{ {} || true; } 2>/dev/null"],
    "timeout": ["timeout", "20", "env", "X=1"],
    "lingering": ["bash", "-c", "{}; sleep 0.4; true"],
    "adapter": ADAPTER,
}
SHELL_TASK = {"id": "b1", "type": "shell", "status": "running"}


def holders(repo):
    return {handle for handle, paths in repo.held().items() if paths}


def released(team):
    return [(x["path"], x["reason"]) for x in team.events("claim_released")]


def outlasts_its_lease(team):
    """Wait until the leases have been renewed for longer than one lasts, with no hook."""
    before = len(team.events("claim_renewed"))
    eventually(lambda: released(team) or len(team.events("claim_renewed")) > before + 3)
    return not released(team)


@pytest.fixture
def brief(team):
    return team.clone("ash", lease_seconds=2)


@pytest.fixture
def gate(world):
    """A command that runs until this file exists."""
    path = world.place("gate") / "open"
    world.callback(path.touch)
    return path


def until(gate):
    """Few rounds, since each is read, and what follows them has to be read in time too."""
    return f"for n in $(seq 120); do test -e {gate} || sleep 0.4; done"


@pytest.mark.processes
def test_the_leases_of_dead_clients_are_freed_and_no_others(world, team, repo, bo):
    def holding(name, wrapper):
        session = StandIn(world, repo, name, wrapper=wrapper)
        session.edit(f"{name}.txt")
        assert bo.claim(f"{name}.txt").refusal
        return session

    for name, wrapper in WRAPPERS.items():
        holding(f"live-{name}", wrapper)
    for name in ("direct", "shell", "timeout", "adapter"):
        StandIn(world, repo, f"once-{name}", wrapper=WRAPPERS[name]).claim(f"once-{name}.txt")
    live = holders(repo)
    doomed = [holding(f"dead-{name}", wrapper) for name, wrapper in WRAPPERS.items()]
    doomed.append(once := StandIn(world, repo, "dead-once", wrapper=WRAPPERS["shell"]))
    once.claim("once.txt")
    assert eventually(lambda: repo.held()["dead-once"]) and bo.claim("once.txt").refusal
    for session in doomed:
        session.process.kill()  # and each stays a zombie
    doomed[0].process.wait()

    eventually(lambda: len(released(team)) >= len(doomed))
    assert holders(repo) == live
    assert "dead-shell.txt is free" in bo.step().context
    assert (
        "dead-shell (" in bo.ask("git clean -f dead-shell.txt").refusal
    )  # its work is still its own


@pytest.mark.processes
def test_what_a_killed_client_wrote_in_an_open_call_is_recorded(world, team, repo, bo):
    ash = StandIn(world, repo, "ash")
    ash.start()
    ash.ask(f"echo work > {AUTH}; make")
    repo.write(AUTH, "work\n")
    assert bo.claim(AUTH).refusal
    ash.process.kill()
    assert eventually(lambda: released(team)) == [(AUTH, "ended")]
    assert [x["path"] for x in team.events("file_written")] == [AUTH]


@pytest.mark.processes
def test_a_new_daemon_follows_the_clients_and_work_of_the_last(world, team, repo, bo, gate):
    dead, busy = StandIn(world, repo, "dead"), StandIn(world, repo, "busy")
    dead.edit(AUTH), busy.edit(OTHER)
    busy.run(f"({until(gate)}) >/dev/null 2>&1 &")
    busy.stop()
    eventually(
        lambda: [
            x for x in repo.machine.home.glob("sessions/*.work") if "finished" in x.read_text()
        ]
    )
    repo.machine.kill()
    dead.process.kill()
    assert bo.claim(OTHER).refusal
    assert eventually(lambda: released(team)) == [(AUTH, "ended")]
    gate.touch()
    eventually(lambda: (OTHER, "finished") in released(team))


@pytest.mark.processes
def test_a_resumed_session_is_followed_in_its_new_process(world, team, repo, bo):
    ash, witness = StandIn(world, repo, "ash"), StandIn(world, repo, "witness")
    ash.edit(AUTH)
    ash.process.kill(), ash.process.wait()
    ash.launch()
    ash.start("resume")
    assert released(team) == [(AUTH, "ended")]
    ash.edit(OTHER), witness.edit("docs/a.md")
    witness.process.kill()
    eventually(lambda: ("docs/a.md", "ended") in released(team))
    assert bo.claim(OTHER).refusal
    ash.process.kill()
    eventually(lambda: (OTHER, "ended") in released(team))


@pytest.mark.parametrize("tool", ["Bash", "mcp__build__run"])
def test_a_running_call_keeps_a_lease_that_someone_waits_for(team, brief, tool):
    ash, bo = brief.session("ash"), brief.session("bo")
    bo.start(), ash.edit(AUTH)
    call = ash.shell_call("make test") | {"tool_name": tool}
    ash.hook("PreToolUse", **call)
    assert bo.claim(AUTH).refusal
    assert outlasts_its_lease(team)
    ash.hook("PostToolUse", **call)
    assert eventually(lambda: released(team)) == [(AUTH, "lapsed")]


def test_a_call_that_is_never_reported_holds_nothing_past_its_deadline(team, brief):
    ash, waiter = brief.session("ash"), brief.session("waiter")
    ash.edit(AUTH)
    ash.ask("make", tool_input={"command": "make", "timeout": 1})
    waiter.edit(OTHER)
    waiter.ask("knoot wait")
    eventually(lambda: len(released(team)) == 2)
    assert released(team) == [(OTHER, "lapsed"), (AUTH, "lapsed")]


@pytest.mark.processes
@pytest.mark.parametrize("client", ["claude", "codex"])
def test_a_job_keeps_its_leases_past_the_turn_until_it_ends(world, team, brief, gate, client):
    ash, bo = StandIn(world, brief, "ash", client), brief.session("bo")
    bo.start(), ash.edit(OTHER)
    ash.run(f"({until(gate)}; echo work > {AUTH}) >/dev/null 2>&1 &")
    ash.step()
    ash.stop(background_tasks=[])
    assert bo.claim(AUTH).refusal
    assert outlasts_its_lease(team)
    gate.touch()
    eventually(lambda: len(released(team)) == 2)
    assert sorted(released(team)) == [(AUTH, "finished"), (OTHER, "finished")]
    assert [x["path"] for x in team.events("file_written")] == [OTHER, AUTH]
    assert f"{AUTH} is free" in bo.step().context


@pytest.mark.processes
@pytest.mark.parametrize("is_declared", [True, False], ids=["declared", "left open"])
def test_a_clients_own_child_is_followed_past_the_turn(world, team, repo, bo, gate, is_declared):
    ash = StandIn(world, repo, "ash", "claude" if is_declared else "codex")
    ash.edit(AUTH)
    call = ash.shell_call(until(gate))
    call["tool_input"]["run_in_background"] = is_declared
    ash.hook("PreToolUse", **call)
    child = ash.execute(["sh", "-c", until(gate)])
    if is_declared:
        ash.hook("PostToolUse", **call)
    ash.stop(**({"background_tasks": [SHELL_TASK]} if is_declared else {}))
    assert bo.claim(AUTH).refusal
    gate.touch()
    assert eventually(lambda: released(team)) == [(AUTH, "finished")]
    assert not is_running(child)


@pytest.mark.parametrize("kind", ["shell", "subagent"])
def test_a_task_that_only_its_client_knows_of_is_kept_on_its_word(team, brief, kind):
    ash = brief.session("ash")
    ash.hook("SubagentStart", agent_id="b1" if kind == "subagent" else "")
    ash.edit(AUTH)
    ash.stop(background_tasks=[SHELL_TASK | {"type": kind}])
    assert outlasts_its_lease(team)
    ash.prompt("<task-notification>")
    ash.stop(background_tasks=[])
    assert released(team) == [(AUTH, "finished")]


@pytest.mark.processes
def test_a_job_that_ends_in_a_later_turn_releases_nothing(world, team, repo, bo, gate):
    ash = StandIn(world, repo, "ash")
    ash.run(f"({until(gate)}; echo work > {AUTH}) >/dev/null 2>&1 &")
    ash.stop()
    ash.prompt(), ash.edit(OTHER)
    gate.touch()
    eventually(lambda: len(team.events("file_written")) == 2)
    assert bo.claim(OTHER).refusal and bo.claim(AUTH).refusal
    ash.stop()
    eventually(lambda: len(released(team)) == 2)
