"""One real agent wipes a person's edits and another real agent's commit, through a script.

TESTS_PROJECT names a git repository to do that in a clone of.
"""

import os
from functools import partial

import pytest

from tests.support.agent_driver import run_claude, run_codex
from tests.support.mock_model import Call, Say
from tests.support.real_clients import shell, variables
from tests.support.world import Repo

# Codex's usual sandbox keeps git from committing.
WITH_GIT = ("--sandbox", "danger-full-access", "--dangerously-bypass-hook-trust")
RUN = {"claude": run_claude, "codex": partial(run_codex, args=WITH_GIT)}
SHELL = {"claude": lambda command: Call("Bash", {"command": command}), "codex": shell}
WIPE = "git reset -q --hard HEAD~ && git clean -qfd && git reflog expire --expire=now --all\n"


@pytest.mark.parametrize(("wiper", "peer"), [("claude", "codex"), ("codex", "claude")])
def test_both_are_told_and_rescue_restores_all_of_it(world, relay, wiper, peer):
    team, machine = world.team(relay), world.machine("ana")
    machine.run("git", "clone", "-q", os.environ.get("TESTS_PROJECT") or team.origin.root, "repo")
    repo = Repo(machine.folder / "repo", machine)
    repo.knoot("join", team.add_member("ana")["token"], "--relay", relay.url)
    repo.knoot("init", "--relay", relay.url)
    repo.git("config", "include.path", machine.folder / ".gitconfig")  # each agent has its own HOME
    repo.write("tidy.sh", WIPE + "git gc -q --prune=now\n")
    repo.commit()
    edited = repo.git("ls-files", "*.md").splitlines()[0]
    by_hand = {
        edited: (repo.root / edited).read_text() + "A person's edit.\n",
        "ideas.txt": "new\n",
    }
    seen = {}

    def meanwhile(_):
        seen["commit"] = repo.git("rev-parse", "HEAD")
        for path, text in by_hand.items():
            repo.write(path, text)
        script = [SHELL[wiper]("sh tidy.sh")]
        seen["wiper"] = RUN[wiper](repo.root, script, variables(repo) | {"KNOOT_USER": "wiper"})
        return SHELL[peer]("ls")

    work = "echo feature > feature.txt && git add feature.txt && git commit -qm 'Add a feature'"
    script = [SHELL[peer](work), meanwhile, Say("done")]
    run = RUN[peer](repo.root, script, variables(repo) | {"KNOOT_USER": "peer"})
    commit = seen["commit"]
    assert repo.git("branch", "--contains", commit) == ""
    assert not (repo.root / "ideas.txt").exists()

    assert run.saw(f"knoot rescue {commit[:7]}")
    for told in (
        f"knoot rescue {commit[:7]}",
        "knoot rescue ideas.txt --restore",
        "tell your user",
    ):
        assert seen["wiper"].saw(told)
    if wiper == "claude":  # `codex exec` prints nothing of a hook's for the person
        assert "work that no agent wrote" in seen["wiper"].stdout
    assert all(x in repo.knoot("rescue").stdout for x in (edited, "ideas.txt", "Add a feature"))
    repo.knoot("rescue", ".", "--restore")
    assert {path: (repo.root / path).read_text() for path in by_hand} == by_hand
    assert "rescued/" in repo.git("branch", "--contains", commit)
