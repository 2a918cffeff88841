"""A host is killed, or main moves, during the git that comes before a turn or after one."""

import pytest

from tests.support.bots import reaches
from tests.support.world import eventually

pytestmark = [pytest.mark.slow, pytest.mark.processes]


def pause(farm):
    return f"touch {farm.notes}/busy; until [ -e {farm.notes}/go ]; do sleep 0.05; done"


def kill_in_the_pause(farm, host):
    eventually((farm.notes / "busy").exists)
    host.kill()
    host.wait()
    (farm.notes / "go").touch()


def test_checked_work_is_done_though_its_host_died_pushing_it(repo, farm):
    repo.write(".git/hooks/pre-push", f"#!/bin/sh\n{pause(farm)}\n")
    (repo.root / ".git/hooks/pre-push").chmod(0o755)
    farm.add("bo", "--allow", "edit", "--check", "true", "--push")
    host = farm.host(bots=1)
    repo.knoot("task", "add", "[write a.txt A]", "--id", "a")
    kill_in_the_pause(farm, host)
    farm.host(bots=0)
    assert reaches(repo, "a", "done")["check"] == "passed"
    assert len(farm.noted("bo", "prompt")) == 1


def test_a_bot_is_told_of_the_conflict_that_its_last_host_died_merging(repo, farm):
    repo.write(".git/info/attributes", "src/auth.js merge=slow\n")
    farm.add("bo", "--allow", "edit")
    host = farm.host(bots=1)
    for name in "ab":
        repo.knoot("task", "add", f"[write src/auth.js {name}] [done]", "--id", name)
        reaches(repo, name, "done")
    repo.git("config", "merge.slow.driver", f"{pause(farm)}; git merge-file %A %O %B")
    repo.knoot("task", "add", "[write src/auth.js ab] [done]", "--id", "c", "--after", "a,b")
    kill_in_the_pause(farm, host)
    farm.host(bots=0)
    reaches(repo, "c", "done")
    assert "Merging left conflicts in src/auth.js" in farm.noted("bo", "prompt")[-1]


def test_a_tree_has_the_work_that_lands_while_it_is_made(repo, farm):
    farm.add("bo", "--allow", "edit")
    farm.host(bots=1)
    repo.knoot("task", "add", "[write a.txt A] [done]", "--id", "a")
    earlier = reaches(repo, "a", "done")["commit"]
    repo.write(".git/info/attributes", "src/auth.js filter=slow\n")
    repo.git("config", "filter.slow.smudge", f"{pause(farm)}; cat")
    repo.knoot("task", "add", "[write b.txt B] [done]", "--id", "b", "--after", "a")
    eventually((farm.notes / "busy").exists)
    repo.git("merge", "--ff-only", earlier)
    (farm.notes / "go").touch()
    repo.git("merge-base", "--is-ancestor", earlier, reaches(repo, "b", "done")["commit"])
