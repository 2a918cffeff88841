"""Real clients asking each other, and being woken. Only the model is scripted."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.agent_driver import run_claude, run_codex, run_gemini
from tests.support.mock_model import Call, Say
from tests.support.real_clients import read, set_up, shell, variables, write
from tests.support.terminal import in_a_terminal
from tests.support.world import eventually

AUTH = "src/auth.js"
WITH_MCP = ("--permission-mode", "acceptEdits", "--allowedTools", "Bash,mcp__knoot")
WAIT = "knoot wait --timeout 90"


def test_one_agent_asks_two_others_through_mcp(world):
    team, ana, bo, cy = set_up(world, "ana", "bo", "cy", agents=["claude", "codex", "gemini"])
    both_are_answering, threads = threading.Barrier(2, timeout=60), []

    def answer(question, call):
        def step(request):
            assert question in request
            both_are_answering.wait()
            return call

        return step

    def once_all_are_here(_):
        eventually(lambda: len(ana.held()) == 3, seconds=60)
        threads.append(ana.report("say", "@ana can we ship?", KNOOT_USER="pat")["thread"])
        return Call("Bash", {"command": "true"})

    questions = [{"to": "bo", "text": "Do the tests pass?"}, {"to": "cy", "text": "Any docs left?"}]
    lead = [
        once_all_are_here,
        Call("mcp__knoot__send_message", {"messages": questions}),
        Call("mcp__knoot__reply", {"text": "We can ship"}),
    ]
    codex = [
        Call("exec_command", {"cmd": WAIT, "login": False, "yield_time_ms": 90_000}),
        answer("Do the tests pass?", Call("reply", {"text": "ALL-GREEN"}, "mcp__knoot")),
        shell("true"),
    ]
    gemini = [
        Call("run_shell_command", {"command": WAIT}),
        answer("Any docs left?", Call("mcp_knoot_reply", {"text": "NONE-LEFT"})),
    ]
    with ThreadPoolExecutor() as pool:
        runs = [
            pool.submit(run_claude, ana.root, lead, variables(ana), args=WITH_MCP),
            pool.submit(run_codex, bo.root, codex, variables(bo)),
            pool.submit(run_gemini, cy.root, gemini, variables(cy)),
        ]
        assert [run.result().returncode for run in runs] == [0, 0, 0]

    seen = [("ALL-GREEN" in x, "NONE-LEFT" in x) for x in runs[0].result().requests]
    assert seen[:3] == [(False, False), (False, False), (True, True)]
    said = [(x["from"], x["text"]) for x in ana.report("thread", threads[0])["messages"]]
    assert said[:3] == [("pat", "@ana can we ship?"), *(("ana", x["text"]) for x in questions)]
    assert sorted(said[3:5]) == [("bo", "ALL-GREEN"), ("cy", "NONE-LEFT")]
    assert said[5:] == [("ana", "We can ship")]
    assert len(team.events("session_started")) == 3


def test_claude_ends_its_turn_and_is_woken_when_the_file_is_free(world):
    _, repo = set_up(world, "ana")
    (holder := repo.session("holder")).claim(AUTH)
    assert len(run_claude(repo.root, [Say()], variables(repo, "on"), timeout=30).requests) == 1

    script = [read(repo, AUTH), write(repo, AUTH, "refused"), Say("I will wait")]
    script += [write(repo, AUTH, "woken")]
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_claude, repo.root, script, variables(repo, "on"))
        eventually(lambda: any(x["wakeable"] for x in repo.report("who")["sessions"]), seconds=60)
        holder.stop()
        requests = running.result().requests
    assert "held by holder" in requests[2]
    assert "automatic wake-up, not a message from your user" in requests[3]
    assert "you were waiting for is free" in requests[3]
    assert (repo.root / AUTH).read_text() == "woken\n"


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_an_ask_wakes_an_idle_session_in_a_terminal(world, agent):
    _, repo = set_up(world, "ana")
    answer = 'knoot reply "Awake"'
    calls = {
        "claude": Call("Bash", {"command": answer}),
        "codex": Call("exec", f"await tools.exec_command({{cmd: '{answer}', login: false}})"),
    }
    script = [Say("ready"), calls[agent]]
    with in_a_terminal(agent, repo.root, script, variables(repo, "on")) as mock:
        eventually(lambda: any(x["wakeable"] for x in repo.report("who")["sessions"]), seconds=60)
        result = repo.report("ask", "ana", "PEER-WORDS?", "--timeout", "30", KNOOT_USER="pat")
        assert result["replies"][0]["text"] == "Awake"
    (notice,) = [x for x in mock.requests[1].strings() if "automatic wake-up" in x]
    assert "PEER-WORDS" not in notice
    assert "PEER-WORDS" in mock.requests[1]
