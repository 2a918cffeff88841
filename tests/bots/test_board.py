"""Bots taking tasks when things go wrong."""

import pytest

from tests.support.bots import Farm, notice, replies, say
from tests.support.world import eventually

pytestmark = pytest.mark.slow


@pytest.mark.processes
def test_a_task_that_ends_while_the_relay_is_away_is_done_once(world):
    team = world.team(world.relay())
    farm = Farm(world, repo := team.clone("ash"))
    farm.add("bo")
    farm.host(bots=1)
    repo.knoot("task", "add", "[touch busy] [until go] [done]")
    eventually((farm.notes / "busy").exists)
    team.relay.kill()
    (farm.notes / "go").touch()
    eventually(lambda: farm.said.count("| listening") == 2, seconds=30)
    team.relay.start()
    eventually(lambda: team.events("task_done"), seconds=25)
    assert (team.events("task_failed"), len(farm.noted("bo", "prompt"))) == ([], 1)


def test_a_bot_that_fails_a_task_leaves_it_for_one_that_is_busy(team, repo, farm, monkeypatch):
    monkeypatch.setattr("knoot.daemon.bots.hosted.RETRY_SECONDS", 0)
    farm.add("frail")
    farm.add("sound")
    farm.host(bots=2)
    say(repo, "@sound [touch busy] [until go]")
    eventually((farm.notes / "busy").exists)
    repo.knoot("task", "add", "[frail:crash] [done]")
    eventually(lambda: team.events("task_failed"))
    for _ in range(2):  # it looks for work after each turn
        assert repo.report("ask", "frail", "Still there?")["outcome"] == "complete"
    (farm.notes / "go").touch()
    eventually(lambda: team.events("task_done"))
    assert len(team.events("task_failed")) == 1


def test_a_task_waits_for_its_bot_to_start(team, repo, farm):
    farm.add("bo", "--answers", "mentions")
    repo.knoot("task", "add", "Not for it", "--id", "other")
    repo.knoot("task", "add", "[done]", "--id", "own", "--assign", "bo")
    farm.host(bots=1)
    eventually(lambda: team.events("task_done"))
    assert [x["task"] for x in team.events("task_claimed")] == ["own"]


@pytest.mark.parametrize("title", ["[boss:crash]", "It forgets to assign this"])
def test_a_task_that_the_lead_leaves_unassigned_opens_to_everyone(team, repo, farm, title):
    farm.add("boss", "--answers", "mentions")
    farm.add("bo")
    farm.host(bots=2)
    repo.knoot("policy", "allocation", "lead:boss")
    repo.knoot("task", "add", f"{title} [bo:done]")
    assert [x["by"]["handle"] for x in eventually(lambda: team.events("task_done"))] == ["bo"]
    assert [x["by"]["handle"] for x in team.events("task_declined")] == ["boss"]


def test_a_strangers_task_says_once_why_no_bot_takes_it(team, far, farm):
    for name in ("bo", "di"):
        farm.add(name)
    farm.host(bots=2)
    far.repo.knoot("task", "add", "Anyone")
    eventually(lambda: "allowlist" in (far.repo.report("task", "ls")[0]["note"] or ""))
    far.repo.knoot("task", "claim")
    assert (len(team.events("task_declined")), list(farm.notes.iterdir())) == (1, [])


def test_bots_that_pass_work_back_and_forth_through_tasks_stop(team, repo, farm):
    """Each answers a message by adding a task, and each task's reply tags the other."""
    for name in ("ping", "pong"):
        farm.add(name, "--answers", "mentions")
    farm.host(bots=2)
    (farm.notes / "delegates").touch()
    assert notice(team, say(repo, "@ping start"), "the chain stopped")
    assert len(team.events("task_added")) == 3


def test_a_bots_intent_is_its_task(repo, farm):
    farm.add("bo")
    farm.host(bots=1)
    repo.knoot("task", "add", title := "[touch busy] [until go]")
    eventually((farm.notes / "busy").exists)
    assert [x["intent"] for x in repo.report("who")["sessions"]] == [title]
    (farm.notes / "go").touch()
    eventually(lambda: [x["intent"] for x in repo.report("who")["sessions"]] == [""])


def test_a_strangers_task_reaches_no_bot_as_an_intent(team, repo, ash, far, farm):
    far.repo.knoot("task", "add", "UNVOUCHED")
    repo.knoot("task", "add", "SIGNED")
    for task, session in enumerate((far, ash), 1):
        session.prompt()
        session.knoot("task", "claim", task)
    far.edit("src/auth.js")
    assert "UNVOUCHED" in ash.claim("src/auth.js").refusal
    farm.add("bo", "--allow", "edit", hooked=True)
    farm.host(bots=1)
    [(_, refusal)] = replies(team, say(repo, "@bo [try src/auth.js]"))
    [prompt] = farm.noted("bo", "prompt")
    assert ("held by cy" in refusal, "SIGNED" in prompt) == (True, True)
    assert "UNVOUCHED" not in refusal + prompt
