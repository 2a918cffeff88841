"""Leases follow the processes of the real Claude Code and Codex. Only the model is scripted."""

from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support.agent_driver import run_claude, run_codex
from tests.support.mock_model import Call, Say
from tests.support.real_clients import patch, read, set_up, variables, write
from tests.support.world import eventually

AUTH = "src/auth.js"
# Longer than a lease, with no hook meanwhile.
SLOW = "sleep 4"


def reasons(team):
    return [x["reason"] for x in team.events("claim_released")]


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_slow_command_keeps_the_lease_and_a_kill_frees_it(world, agent):
    team, repo = set_up(world, "ana")
    repo.configure(lease_seconds=3)
    peer, seen = repo.session("peer"), {}

    def kill(_):
        seen["refusal"], seen["released"] = peer.claim(AUTH).refusal, reasons(team)
        for process in psutil.Process().children(recursive=True):
            if process.name().startswith(agent):
                process.kill()
        return Say()

    if agent == "claude":
        edit, slow = [read(repo, AUTH), write(repo, AUTH, "x")], Call("Bash", {"command": SLOW})
    else:
        edit = [patch(AUTH, "x")]
        slow = Call("exec_command", {"cmd": SLOW, "login": False, "yield_time_ms": 20_000})

    run = {"claude": run_claude, "codex": run_codex}[agent]
    assert run(repo.root, [*edit, slow, kill], variables(repo)).returncode
    assert ("held by ana" in seen["refusal"], seen["released"]) == (True, [])
    assert [x["handle"] for x in eventually(lambda: team.events("session_ended"))] == ["ana"]
    assert f"{AUTH} is free" in peer.step().context


def test_claudes_background_task_keeps_the_lease_past_its_turn(world):
    team, repo = set_up(world, "ana")
    gate, peer = world.place("gate") / "open", repo.session("peer")
    task = f"while test ! -e {gate}; do sleep 0.1; done; echo late > {AUTH}"
    script = [Call("Bash", {"command": task, "run_in_background": True}), Say()]

    def is_release_put_off():
        return any("finished" in x.read_text() for x in repo.machine.home.glob("sessions/*.work"))

    with ThreadPoolExecutor() as pool:
        run = pool.submit(run_claude, repo.root, script, variables(repo))
        try:
            eventually(is_release_put_off, 60)
            assert "held by ana" in peer.claim(AUTH).refusal
        finally:
            gate.touch()
        assert run.result().returncode == 0
    assert (repo.root / AUTH).read_text() == "late\n"
    assert [x["path"] for x in team.events("file_written")] == [AUTH]
    assert reasons(team) in (["finished"], ["ended"])
