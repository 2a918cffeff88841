"""Bots waking, answering, failing and picking up where they left off."""

from contextlib import closing

import pytest

from knoot.api.base import KIND, Origin
from knoot.api.bots import Poll
from knoot.api.client import Client, encode
from knoot.shim import pipe
from tests.support.bots import Farm, notice, read, replies, say
from tests.support.memory import stored_bytes
from tests.support.world import eventually, is_running

pytestmark = pytest.mark.slow

AUTH = "src/auth.js"


@pytest.mark.processes
def test_a_message_to_five_idle_bots_wakes_one_and_naming_two_wakes_two(team, repo, farm):
    names = ["a1", "a2", "a3", "a4", "a5"]
    for name in names:
        farm.add(name, "--quiet", "0.5")
    farm.repo.knoot("bot", "add", "broken", "--command", "no-such-agent")
    farm.repo.knoot("bot", "add", "lost", "--command", "true", "--workspace", "/no/such")
    farm.host("--wake", bots=5)
    assert "broken | skipped: its agent program, no-such-agent, is not found" in farm.said
    assert "lost | skipped: its workspace /no/such is not there" in farm.said
    assert list(farm.notes.iterdir()) == []

    ((first, _),) = replies(team, thread := say(repo, "Anyone?"))
    assert [x["seen_by"] for x in read(team, thread)["messages"]] == [[first], []]
    assert [name for name in names if farm.noted(name, "started")] == [first]
    eventually(lambda: not is_running(farm.noted(first, "pid")[0]))
    assert {name for name, _ in replies(team, say(repo, "@a4 @a5 and you?"), 2)} == {"a4", "a5"}
    assert len(replies(team, thread)) == 1
    assert "is a bot" in repo.knoot("msg", "a1", "hi", status=1).stderr
    assert "is running it already" in repo.knoot("bot", "run", "a1", status=1).stdout


def test_the_prompt_has_its_parts_in_order_and_a_bookmark_spares_the_recap(team, repo, farm):
    repo.write(".knoot-charter.md", "OUR-CHARTER")
    repo.write("bo.md", "ITS-INSTRUCTIONS")
    farm.add("bo", "--instructions", "bo.md")
    farm.add("cy", "--description", "ITS-TEAMMATE", "--answers", "mentions")
    host = farm.host(bots=2)
    replies(team, say(repo, "@cy the invoice rounding is RELATED"))
    replies(team, thread := say(repo, "@cy IN-THE-RECAP"))

    def ask(number):
        say(repo, f"@bo what about invoice rounding, part {number}?", thread)
        replies(team, thread, 1 + number)
        return farm.noted("bo", "prompt")[-1], farm.noted("bo", "session")[-1]

    prompt, session = ask(1)
    parts = [
        "OUR-CHARTER",
        "ITS-INSTRUCTIONS",
        "ITS-TEAMMATE",
        "IN-THE-RECAP",
        "Whiteboard",
        "RELATED",
    ]
    places = [prompt.index(part) for part in [*parts, "part 1"]]
    assert places == sorted(places)
    assert "ITS-INSTRUCTIONS" in repo.knoot("bot", "prompt", "bo").stdout

    host.kill()
    eventually(lambda: repo.held() == {})
    host = farm.host(bots=2)
    prompt, again = ask(2)
    assert (again, "Recap of" in prompt) == (session, False)

    for number, trouble in enumerate(["fragile", "amnesia"], 3):
        host.terminate()
        host.wait()
        (farm.notes / trouble).touch()
        host = farm.host(bots=2)
        prompt, fresh = ask(number)
        assert (fresh != session, "Recap of" in prompt) == (True, True)
        session = fresh


def test_a_crash_an_error_or_a_stall_frees_the_ticket_for_the_next(team, repo, farm):
    for name in ("b1", "b2", "b3", "b4"):
        farm.add(name, "--stall", "2" if name == "b3" else "60")
    farm.host(bots=4)
    thread = say(repo, "[b1:crash] [b2:error] [b3:freeze]")
    assert replies(team, thread, seconds=60) == [("b4", "b4 here")]
    assert [x["text"].partition(": ")[2] for x in read(team, thread)["messages"][1:4]] == [
        "its agent crashed",
        "its agent reported an error",
        "it made no progress for 2 s",
    ]
    assert not is_running(farm.noted("b3", "pid")[0])


@pytest.mark.journey
def test_a_write_takes_a_lease_and_only_the_masked_reply_leaves_the_machine(world):
    team = world.team(world.relay())
    farm = Farm(world, repo := team.clone("ash"))
    repo.write("leak.sh", "echo Use sk-ant-api03-abcdefghij0123456789")
    farm.add("bo", "--allow", "edit", "--allow", "execute:sh *")
    farm.host(bots=1)
    (ash := repo.session("ash")).claim("src/other.js")
    thread = say(repo, f"@bo [edit src/other.js] [run sh leak.sh] [edit {AUTH}] [until go]")

    eventually(lambda: [x["step"] for x in read(team, thread)["whiteboard"]] == [f"edit {AUTH}"])
    eventually(lambda: team.events("file_written"))
    assert "held by bo" in ash.claim(AUTH).refusal
    repo.machine.kill()  # the turn outlives its daemon
    (farm.notes / "go").touch()
    assert replies(team, thread) == [("bo", "refused Use [secret]\n edited")]
    eventually(lambda: repo.held()["bo"] == [])
    assert not any(x in stored_bytes(team.relay) for x in (b"MARKER", b"abcdefghij"))
    assert "MARKER" in farm.said


def test_a_person_stops_a_turn_and_no_other_bot_takes_it_up(team, repo, far, farm):
    for name in ("bo", "di"):
        farm.add(name)
    farm.host(bots=2)
    thread = say(repo, "[until never]")
    (pid, _) = eventually(lambda: len(pids := farm.noted("bo", "pid")) == 2 and pids)
    far.prompt()
    assert "Only a person" in far.knoot("bot", "stop", "bo", status=1).stderr
    far.repo.knoot("bot", "stop", "bo")
    assert notice(team, thread, "stopped the turn of bo")
    eventually(lambda: not is_running(pid))
    assert replies(team, say(repo, "@bo again")) == [("bo", "bo here")]
    assert farm.noted("di", "started") == []


def test_the_last_words_are_the_reply_whatever_is_said_before_or_thought_after(team, repo, farm):
    farm.add("bo")
    farm.host(bots=1)
    thread = say(repo, "@bo [say LAST] [afterthought]")
    assert replies(team, thread) == [("bo", "LAST")]
    say(repo, f"@bo [knoot say INTERIM --thread {thread}] [say FINAL]", thread)
    assert replies(team, thread, 2)[1][1].endswith("FINAL")


@pytest.mark.processes
def test_an_agent_in_a_turn_ends_with_its_host(repo, farm):
    farm.add("bo")
    host = farm.host(bots=1)
    say(repo, "@bo [touch busy] [freeze]")
    eventually((farm.notes / "busy").exists)
    host.kill()
    eventually(lambda: not is_running(farm.noted("bo", "pid")[0]))


def test_a_lead_asks_two_bots_whose_turns_overlap(team, repo, farm):
    for name in ("lead", "api", "db"):
        farm.add(name)
    farm.host("lead", "--daemon", bots=3)
    repo.write(
        "ask.sh", "knoot ask api '[touch a][until b][say ONE]' db '[touch b][until a][say TWO]'"
    )
    repo.knoot("bot", "add", "lead", "--allow", "execute:sh ask.sh")
    *_, (name, answer) = replies(team, say(repo, "@lead [run sh ask.sh]"), 3, seconds=60)
    assert (name, answer.index("ONE") < answer.index("TWO")) == ("lead", True)


def test_two_bots_thanking_each_other_stop(team, repo, farm):
    for name in ("ping", "pong"):
        farm.add(name)
    farm.host(bots=2)
    assert notice(team, thread := say(repo, "@ping start"), "the chain stopped")
    assert [name for name, _ in replies(team, thread)] == ["ping", "pong", "ping", "pong", "ping"]


@pytest.fixture
def other(world, team, repo, farm):
    """The same member's second machine."""
    second = repo.worktree("second")
    second.machine = world.machine("second")
    second.knoot("join", repo.report("key", "add")["join"])
    return Farm(world, second, farm.notes)


def test_a_bot_on_two_machines_is_stopped_on_either_and_does_not_wake_itself(
    team, repo, farm, other
):
    for machine in (farm, other):
        machine.add("one")
    farm.host(bots=1)
    say(repo, "@one [touch first] [until go]")
    eventually((farm.notes / "first").exists)
    other.host(bots=1)
    replies(team, itself := say(repo, "@one [say I am @one]"))
    thread = say(repo, "@one [touch second] [until never]")
    eventually((farm.notes / "second").exists)
    (farm.notes / "go").touch()
    eventually(lambda: farm.said.count("| listening") == 2)
    repo.knoot("bot", "stop", "one")
    assert notice(team, thread, "stopped the turn of one-2")
    assert len(replies(team, itself)) == 1


@pytest.mark.processes
def test_five_tasks_finish_in_order_across_two_hosts_though_one_is_killed(team, repo, farm, other):
    farm.add("one")
    other.add("two")
    other.add("one", "--answers", "mentions")
    doomed = farm.host(bots=1)
    plan = {"a": "", "b": "a", "c": "a", "d": "b,c", "e": "d"}
    for task, after in plan.items():
        title = "[one:touch stuck] [one:until never]" if task == "b" else f"Do {task}"
        repo.knoot("task", "add", f"{title} [done]", "--id", task, "--after", after)
    eventually((farm.notes / "stuck").exists)
    other.host(bots=2)
    assert len(replies(team, thread := say(repo, "@one is busy here, but not there"))) == 1
    doomed.kill()

    eventually(lambda: len(team.events("task_done")) == 5, seconds=60)
    order = [x["task"] for x in team.events("task_done")]
    assert all(
        order.index(x) < order.index(task) for task in plan for x in plan[task].split(",") if x
    )
    (failure,) = team.events("task_failed")
    assert notice(team, failure["thread"], "one failed task b")
    assert len(replies(team, thread)) == 1


@pytest.mark.processes
def test_a_host_that_dies_before_it_has_a_line_frees_its_bots(repo, farm, monkeypatch):
    farm.add("bo")
    repo.held()
    monkeypatch.setenv("KNOOT_HOME", str(repo.machine.home))
    poll, origin = Poll("doomed", ["bo"], {}, [], seen=-1), Origin(is_bot_host=True)
    poll.seen = Client(origin).call(poll).version
    with closing(pipe.connect(30)) as connection:
        connection.sendall(pipe.frame(KIND, [], encode(poll, origin)))
        assert "is running it already" in repo.knoot("bot", "run", status=1).stdout
    farm.host(bots=1)
