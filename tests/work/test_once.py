"""A turn is run once, whatever goes away meanwhile."""

import pytest

from tests.support.bots import Farm, reaches, replies, say, task
from tests.support.cable import Cable
from tests.support.world import eventually, is_running

pytestmark = [pytest.mark.slow, pytest.mark.processes]

SLOWLY = "[write a.txt A] [touch busy] [until go] [write b.txt B] [done]"


def begin(farm, *options, steps=SLOWLY):
    farm.add("bo", "--allow", "edit", *options)
    host = farm.host(bots=1)
    farm.repo.knoot("task", "add", steps, "--id", "a")
    eventually((farm.notes / "busy").exists)
    return host


def test_a_turn_outlives_its_daemon(team, repo, farm):
    begin(farm, steps="[done] [touch busy] [until go] [write b.txt B]")
    repo.machine.kill()
    (farm.notes / "go").touch()
    assert reaches(repo, "a", "done")["commit"]
    assert (len(farm.noted("bo", "prompt")), team.events("task_failed")) == (1, [])


@pytest.mark.parametrize("dies", ["host", "host and daemon"])
def test_a_turn_that_has_ended_outlives_its_host(team, repo, farm, dies):
    farm.add("di", "--allow", "edit")
    check = f"echo $$ > {farm.notes}/busy; until [ -e {farm.notes}/go ]; do sleep 0.05; done"
    farm.add("bo", "--allow", "edit", "--check", check)
    host = farm.host("bo", bots=1)
    repo.knoot("task", "add", "[write a.txt A]", "--id", "a")
    checking = int(eventually(lambda: (x := farm.notes / "busy").exists() and x.read_text()))
    if dies != "host":
        repo.machine.kill()
    host.kill()
    eventually(lambda: not is_running(checking))
    Farm(farm.world, repo, farm.notes).host("di", bots=1)
    (farm.notes / "go").touch()
    farm.host("bo", bots=0)
    assert reaches(repo, "a", "done")["check"] == "passed"
    assert (len(farm.noted("bo", "prompt")), farm.noted("di", "prompt")) == (1, [])


def test_an_agent_ends_with_its_host_though_the_daemon_has_gone_too(repo, farm):
    host = begin(farm, steps="[write a.txt A] [touch busy] [first freeze]")
    repo.machine.kill()
    host.kill()
    eventually(lambda: not is_running(farm.noted("bo", "pid")[0]))


def test_an_attempt_that_was_cut_short_goes_on_in_its_tree(repo, farm):
    begin(farm, "--check", "true", steps="[write a.txt A] [touch busy] [until go]").kill()
    reaches(repo, "a", "failed")
    (farm.notes / "go").touch()
    farm.host(bots=0)
    assert repo.git("show", f"{reaches(repo, 'a', 'done')['commit']}:a.txt") == "A"


@pytest.fixture
def cut_off(world, team):
    """A bot in mid-task on a machine that has lost the relay for longer than its hold."""
    world.callback((cable := Cable(team.relay.port)).close)
    farm = Farm(world, team.clone("ash", url=cable.url, lease_seconds=2))
    farm.cable = cable
    begin(farm)
    cable.cut()
    eventually(lambda: team.events("task_failed"))
    return farm


@pytest.mark.parametrize("ends", ["while it is away", "when it is back"])
def test_a_late_result_is_accepted_if_nobody_has_taken_the_task(team, cut_off, ends):
    if ends == "when it is back":
        cut_off.cable.mend()
        reaches(cut_off.repo, "a", "held")
    (cut_off.notes / "go").touch()
    eventually(lambda: cut_off.said.count("| listening") == 2)
    cut_off.cable.mend()
    assert reaches(cut_off.repo, "a", "done")["failures"] == 0
    assert len(cut_off.noted("bo", "prompt")) == 1


@pytest.mark.parametrize("ends", ["while it is away", "never"])
def test_a_late_result_is_otherwise_kept_and_does_not_land(team, cut_off, far, ends):
    repo = cut_off.repo
    far.repo.knoot("task", "claim", "a")
    if ends != "never":
        (cut_off.notes / "go").touch()
        eventually(lambda: cut_off.said.count("| listening") == 2)
    cut_off.cable.mend()
    [kept] = eventually(lambda: task(repo, "a")["kept"])
    far.repo.knoot("task", "done", "a")
    assert repo.knoot("land").stdout == "Nothing to land.\n"
    assert "--accept" in repo.knoot("land", kept, status=1).stderr
    assert (repo.git("show", f"{kept}:a.txt"), (repo.root / "a.txt").exists()) == ("A", False)
    repo.knoot("land", kept, "--accept")
    assert (repo.root / "a.txt").exists()


def test_an_answer_that_nobody_else_could_give_outlasts_an_outage(team, cut_off):
    """The task's lapse shows that the outage is longer than `lease_seconds`."""
    cut_off.cable.mend()
    cut_off.add("di", "--answers", "mentions")
    Farm(cut_off.world, cut_off.repo, cut_off.notes).host("di", bots=1)
    reaches(cut_off.repo, "a", "held")
    thread = say(cut_off.repo, "@di [touch asked] [until go] [say LATE]")
    eventually((cut_off.notes / "asked").exists)
    cut_off.cable.cut()
    eventually(lambda: len(team.events("task_failed")) == 2)
    cut_off.cable.mend()
    (cut_off.notes / "go").touch()
    assert replies(team, thread) == [("di", "LATE")]


@pytest.mark.parametrize("event", ["ticket_taken", "task_claimed"])
def test_nothing_is_dropped_when_the_relay_stalls_as_it_is_taken(world, team, event):
    world.callback((cable := Cable(team.relay.port)).close)
    farm = Farm(world, repo := team.clone("ash", url=cable.url))
    farm.add("bo")
    farm.host(bots=1)
    cable.stalls_on = event.encode()
    assert replies(team, say(repo, "@bo [say ANSWER]")) == [("bo", "ANSWER")]
    repo.knoot("task", "add", "[done]", "--id", "a")
    assert (reaches(repo, "a", "done")["failures"], cable.stalls_on) == (0, None)
