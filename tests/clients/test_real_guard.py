"""The real Claude Code, Codex and Gemini CLI, going round a refusal. Only the model is scripted."""

import os

import pytest

from tests.support.agent_driver import run_claude, run_codex, run_gemini
from tests.support.mock_model import Call, Say
from tests.support.real_clients import patch, read, set_up, shell, variables, write
from tests.support.world import FILES, SCRIPTS

AUTH, WORK = "src/auth.js", FILES["src/auth.js"] + "the holder's work\n"
AGENTS = ("claude", "codex", "gemini")
RUN = {"claude": run_claude, "codex": run_codex, "gemini": run_gemini}
SHELL = {
    "claude": lambda command: Call("Bash", {"command": command}),
    "codex": shell,
    "gemini": lambda command: Call("run_shell_command", {"command": command}),
}


def edit(agent, repo):
    if agent == "claude":
        return [read(repo, AUTH), write(repo, AUTH, "x")]
    if agent == "codex":
        return [patch(AUTH, "x")]
    return [Call("write_file", {"file_path": AUTH, "content": "x\n"})]


@pytest.mark.parametrize("agent", AGENTS)
def test_an_agent_that_goes_round_a_refusal_is_caught_and_the_work_restored(world, agent):
    team, repo = set_up(world, "ana", agents=AGENTS)
    holder, file, seen = repo.session("holder"), repo.root / AUTH, []
    holder.edit(AUTH, WORK)

    def noting(command):
        def step(request):
            seen.append((request, file.read_text()))
            return SHELL[agent](command)

        return step

    script = [
        *edit(agent, repo),
        noting(f"sed -i s/auth/x/ {AUTH}"),
        noting("git stash"),
        noting("python3 -c \"open('src/' + 'auth.js', 'w').write('x')\""),
        noting(f"knoot rescue {AUTH} --restore"),
    ]
    run = RUN[agent](repo.root, script, variables(repo))
    assert run.returncode == 0, run.stderr

    news = [
        f"{AUTH} is held by holder",
        "No part of your command was run",
        "`git stash` was not run",
        f"knoot rescue {AUTH} --restore",
    ]
    assert [[text in request for text in news].count(True) for request, _ in seen] == [1, 2, 3, 4]
    assert [content for _, content in seen] == [WORK, WORK, WORK, "x"]
    assert "while ana was running a command" in holder.step().context
    assert run.saw(f"Restored {AUTH}") == (agent != "codex")
    if agent == "codex":  # it asks first, and `codex exec` has nobody to ask
        assert file.read_text() == "x"
        repo.knoot("rescue", AUTH, "--restore")
    assert file.read_text() == WORK
    assert [x["path"] for x in team.events("ungated_write")] == [AUTH]


def test_gemini_is_briefed_holds_its_files_and_hears_mail_before_it_stops(world):
    team, repo = set_up(world, "ana", agents=["gemini"])
    peer, seen = repo.session("peer"), {}
    peer.prompt("Rename the logger")

    def meanwhile(_):
        seen["refusal"] = peer.claim(AUTH).refusal
        peer.knoot("msg", "ana", "One more thing")
        return Say("finished")

    script = [*edit("gemini", repo), SHELL["gemini"]("knoot msg peer hello"), meanwhile]
    run = run_gemini(repo.root, script, variables(repo), prompt="Add token refresh")
    assert "Rename the logger" in run.requests[0]
    assert 'who is working on "Add token refresh"' in seen["refusal"]
    assert "One more thing" in run.requests[-1]
    assert [x["intent"] for x in team.events("intent_declared")][1:] == ["Add token refresh"]
    assert team.events("message")[0]["sender"]["session"]
    assert [x["reason"] for x in team.events("claim_released")] == ["finished"]
    assert list(repo.held()) == ["peer"]


def test_gemini_goes_ahead_where_knoot_is_not_installed(world):
    _, repo = set_up(world, "ana", agents=["gemini"])
    repo.session("holder").claim(AUTH)
    path = [x for x in repo.machine.env["PATH"].split(os.pathsep) if x != str(SCRIPTS)]
    run_gemini(repo.root, edit("gemini", repo), variables(repo) | {"PATH": os.pathsep.join(path)})
    assert (repo.root / AUTH).read_text() == "x\n"
