"""A committed `.knoot.toml` that names the relay of `knoot up`."""

import tomllib

import pytest

from knoot.machine import local_relay
from tests.support.world import Repo, free_port

pytestmark = pytest.mark.slow

AUTH = "src/auth.js"
ALONE = "Only sessions on this machine are coordinated"


@pytest.fixture
def first(world):
    """Ana's, who ran `knoot up` and committed what it wrote."""
    repo = world.repository(world.machine("ana"))
    repo.call(local_relay.create, free_port())  # other tests stop a relay at 7420 and restart it
    repo.said = repo.knoot("up").stdout
    repo.commit()
    return repo


def clone(repo, machine):
    machine.run("git", "clone", "-q", repo.root, "clone")
    return Repo(machine.folder / "clone", machine)


def relay_line(repo, **options):
    return next(x for x in repo.report("status", **options)["checks"] if x["name"] == "relay")


def settings(repo):
    return tomllib.loads((repo.root / ".knoot.toml").read_text())


def join(team, machine):
    key = team.add_member(machine.env["USER"])["token"]
    machine.knoot("join", key, "--relay", f"{team.relay.http}/app/signin?next=/app#top")


def test_an_agent_can_ask_the_one_person_that_there_is(first):
    (session := first.session("ash")).prompt()
    assert "name local" in session.knoot("ask", "ash", "Ready?", status=1).stderr
    session.knoot("ask", "local", "Ready?", "--no-wait")
    (item,) = first.report("needs")
    first.machine.run("sh", "-c", item["command"], cwd=first.root)
    assert "ANSWER" in session.knoot("wait", "--timeout", "20").stdout


@pytest.mark.processes
def test_the_first_command_after_a_reboot_waits_for_the_relay_that_it_starts(first):
    first.knoot("down")
    first.knoot("task", "add", "Document it")
    assert [task["title"] for task in first.report("task", "ls")] == ["Document it"]


def test_two_who_start_at_once_get_a_port_each(world):
    with local_relay.reserved_port(port := free_port()) as taken:  # whose relay is yet to listen
        repo = world.repository(world.machine("bo"))
        repo.configure(repo="repo-x", relay=f"127.0.0.1:{port}", team="local")
        assert "[ok  ] relay" in repo.knoot("up").stdout
        assert taken == port != repo.call(local_relay.load).port
    with local_relay.reserved_port(port) as again:
        assert again == port


@pytest.mark.journey
def test_everyone_is_told_that_they_are_alone(world, first):
    assert ALONE in first.said and "[ok  ] relay" in first.said
    assert relay_line(first)["level"] == "warn"

    theirs = clone(first, world.machine("bo"))
    assert "one machine only" in relay_line(theirs, status=1)["detail"]
    assert "coordination is off" in theirs.session("early").start().for_person
    assert ALONE in theirs.knoot("init").stdout
    said = theirs.knoot("up").stdout  # Ana's relay has the port here, so his gets another
    assert ALONE in said and "teammates who clone this are not coordinated" in said
    assert theirs.git("status", "--porcelain") == ""

    for repo in (first, theirs):
        heard = (session := repo.session("one")).start()
        assert ALONE in heard.context and ALONE in heard.for_person
        assert session.edit(AUTH).for_person == ""
        assert repo.session("two").claim(AUTH).refusal


def test_one_persons_clones_and_worktrees_need_no_step_even_after_joining_a_team(team, first):
    first.session("one").edit(AUTH)
    join(team, first.machine)
    second, before = clone(first, first.machine), settings(first)
    assert second.session("two").claim(AUTH).refusal
    assert "one" in first.worktree("topic").held()
    second.knoot("init"), second.knoot("up")
    assert settings(second) == before
    assert f"--relay {team.relay.http} --team {team.name}" in relay_line(second)["fix"]

    (first.machine.home / "alone.json").unlink()  # as 0.1.0 left it
    assert second.session("three").claim(AUTH).refusal


@pytest.mark.parametrize("command", ["up", "init"])
def test_a_member_of_a_team_is_not_sent_to_a_private_relay(world, team, first, command):
    theirs = clone(first, machine := world.machine("bo"))
    if command == "init":  # he has worked alone here, before there was a team
        theirs.knoot("up"), theirs.session("early").start()
    join(team, machine)
    heard = theirs.session("bo").start()
    assert "coordination is off" in heard.for_person and team.relay.http in heard.for_person
    assert "has joined a team" in relay_line(theirs, status=1)["detail"]
    assert team.api("GET", "repos")[1] == []

    assert ALONE not in theirs.knoot(command).stdout
    team.repo_id = settings(first)["repo"]
    assert settings(theirs) == {"repo": team.repo_id, "relay": team.relay.url, "team": team.name}
    heard = theirs.session("bo").start()
    assert ALONE not in heard.context + heard.for_person
    theirs.session("bo").edit(AUTH)
    assert team.clone("cy", team=team.name).session("cy").claim(AUTH).refusal


def test_a_member_can_still_choose_to_work_alone(world, team, first):
    theirs = clone(first, machine := world.machine("bo"))
    join(team, machine)
    theirs.knoot("init", "--relay", settings(first)["relay"])
    assert ALONE in theirs.knoot("up").stdout
    assert settings(theirs) == settings(first)


@pytest.mark.processes
def test_a_loopback_relay_that_was_joined_on_purpose_stays_valid(world, team):
    repo = world.repository(machine := world.machine("ana"))
    join(team, machine)
    machine.knoot("join", "operator-secret", "--relay", team.relay.http)
    repo.configure(repo="repo-0123456789abcdef", relay=team.relay.url, team="local")
    assert ALONE not in repo.knoot("up").stdout
    repo.commit()
    assert (relay_line(repo)["level"], machine.pid("relay")) == ("ok", None)
    assert repo.session("one").start().for_person == ""


def test_a_relay_that_was_started_by_hand_is_as_private(world):
    repo = world.repository((relay := world.relay()).machine)
    assert ALONE in repo.knoot("init", "--relay", relay.url).stdout
    repo.commit()
    assert "[warn] relay" in repo.knoot("up").stdout
    assert not (repo.machine.home / "local-relay.json").exists()
    assert ALONE in repo.session("one").start().for_person
