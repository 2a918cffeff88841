"""Chat and asks, through hooks, commands, daemons and a relay."""

import json
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cable import Cable
from tests.support.memory import restart
from tests.support.world import eventually

LISTENING = {"KNOOT_LISTEN": "1"}


def said(repo, thread):
    return [(x["from"], x["text"]) for x in repo.report("thread", thread)["messages"]]


def caught_up(session):
    """Its machine has had the answer to all that it sent, and so all that came before."""
    session.knoot("policy")
    return session


def asked(team, questions):
    eventually(lambda: sum("ask" in x for x in team.events("posted")) >= questions)


@pytest.mark.slow
def test_sixteen_racing_on_two_daemons_get_one_ticket_and_one_task(team, repo, far):
    racers = [clone.session(f"r{n}") for n, clone in enumerate([repo, far.repo] * 8)]
    for racer in racers:
        racer.variables |= LISTENING
        racer.prompt()
    with ThreadPoolExecutor(16) as pool:
        for number in range(10):
            repo.knoot("say", f"Question {number}?")
            heard = list(pool.map(lambda racer: racer.step().context, racers))
            (winner,) = [
                x for x, text in zip(racers, heard, strict=True) if "the one to answer" in text
            ]
            winner.knoot("reply", "Answer")
        for number in range(2):
            repo.knoot("task", "add", f"Task {number}")
            claims = pool.map(lambda racer: racer.knoot("task", "claim", status=None), racers)
            assert sorted(claim.returncode for claim in claims) == [0] + [1] * 15
    assert (len(team.events("ticket_taken")), len(team.events("task_claimed"))) == (10, 2)


def test_a_session_is_reminded_once_and_then_the_next_listener_answers(repo, ash, bo, far):
    assert "No session is listening" in repo.knoot("say", "Hello?").stdout
    for session in (ash, bo, far):
        session.prompt()
    ash.knoot("introduce", "Knows auth", "--listen")
    far.repo.knoot("introduce", "--listen", KNOOT_SESSION="cy")  # its owner, from a terminal
    assert 'role: "Knows auth"' in bo.start("compact").context
    assert '"Knows auth"; listens to chat' in bo.knoot("who").stdout

    thread = repo.report("say", "Where is login?", KNOOT_USER="pat")["thread"]
    assert "Where is login?" not in bo.step().context
    assert "pat (a person) in thread" in ash.step().context
    assert "Where is login?" not in caught_up(far).step().context
    assert "knoot reply" in ash.stop().keep_going
    assert ash.stop().keep_going == ""
    assert "Where is login?" in caught_up(far).stop().keep_going
    assert "not yours" in ash.knoot("reply", "--ask", f"m{thread[1:]}", "Late", status=1).stderr
    far.knoot("reply", "In src/auth.js")

    assert said(repo, thread) == [
        ("pat", "Where is login?"),
        ("knoot", f"ash did not answer m{thread[1:]}: it finished its turn without replying"),
        ("cy", "In src/auth.js"),
    ]
    assert "ash: failed" in (shown := repo.knoot("thread", thread).stdout)
    assert "cy: done" in shown
    assert "Where is login?" in repo.knoot("thread").stdout
    assert "no such thread" in repo.knoot("thread", "../t1", status=1).stderr


def test_a_newcomer_to_a_thread_gets_a_recap_the_whiteboard_and_related_messages(repo, ash, far):
    ash.prompt("Tidy the billing code")
    far.prompt()
    ash.knoot("say", "Invoice rounding happens in money.js")
    thread = ash.repo.report("say", "Unrelated chatter", KNOOT_SESSION=ash.id)["thread"]
    for number in range(9):
        ash.knoot("say", "--thread", thread, f"STEP{number} " + "words " * 200)
    ash.knoot("say", "--thread", thread, "@cy can you check the invoice rounding?")

    heard = caught_up(far).step().context
    recap = heard[heard.index("Recap of") : heard.index("Whiteboard")]
    assert ("STEP8" in recap, "STEP0" in recap, 3_000 < len(recap) < 4_100) == (True, False, True)
    assert '- ash: working "Tidy the billing code"' in heard
    assert "money.js" in heard[heard.index("may be related") :]
    far.knoot("reply", "Looking")
    ash.knoot("say", "--thread", thread, "@cy and again")
    assert "Recap" not in (again := caught_up(far).step().context)
    assert "and again" in again

    repo.knoot("task", "add", "Fix invoice rounding")
    assert "money.js" in far.knoot("task", "claim").stdout


@pytest.mark.journey
def test_an_ask_survives_restarts_and_returns_once_with_every_reply(world, background):
    team = world.team(world.relay())
    repo = team.clone("ash")
    lead, bo, far = repo.session("lead"), repo.session("bo"), team.clone("cy").session("cy")
    for session in (lead, bo, far):
        session.prompt()
    asking = background(
        lead, "ask", "bo", "One?", "cy", "Two?", "ash@example.com", "Three?", "--json"
    )
    asked(team, 3)
    assert re.search(r'Question from lead .*"Two\?"', caught_up(far).step().context)
    far.knoot("reply", "second")

    restart(team.relay)
    repo.machine.kill()
    assert '"One?"' in eventually(lambda: bo.step().context)
    assert "Three?" not in repo.session("ash").prompt().context  # it is for the person
    assert "Three?" in repo.knoot("inbox").stdout
    repo.knoot("reply", "third")
    assert not team.events("ask_finished")
    bo.knoot("reply", "first")
    result = json.loads(asking.communicate(timeout=30)[0])
    assert [x["text"] for x in result["replies"]] == ["first", "second", "third"]
    assert "replied" not in lead.step().context
    assert len(said(repo, result["thread"])) == 6


@pytest.mark.slow
def test_ctrl_c_cancels_and_a_killed_asker_gets_mail(team, ash, bo, far, background):
    for session in (ash, bo, far):
        session.prompt()
    outer = background(ash, "ask", "bo", "One?")
    asked(team, 1)
    inner = background(bo, "ask", "cy", "Nested?")
    asked(team, 2)
    assert "Nested?" in caught_up(far).step().context
    caught_up(far)  # a question that the relay has as unread would just vanish
    outer.send_signal(signal.SIGINT)
    assert "was cancelled" in inner.communicate(timeout=30)[0]
    assert "Stop working on it" in eventually(lambda: far.step().context)

    killed = background(ash, "ask", "cy", "Again?")
    asked(team, 3)
    killed.kill()
    far.knoot("reply", "Yes")
    assert 'cy replied: "Yes"' in ash.knoot("wait", "--timeout", "10").stdout


@pytest.mark.slow
def test_ctrl_c_while_the_ask_is_on_the_way_cancels_it(world, team, ash, background):
    world.callback((cable := Cable(team.relay.port)).close)
    cy = team.clone("cy", url=cable.url).session("cy")
    ash.prompt()
    cy.prompt()
    cy.knoot("introduce", "Asks things")  # which returns once the relay has answered everything
    with cable.delaying_answers():
        asking = background(cy, "ask", "ash", "Ready?")
        asked(team, 1)
        asking.send_signal(signal.SIGINT)
    assert "Cancelled a" in asking.communicate(timeout=30)[1]
    assert [x["outcome"] for x in team.events("ask_finished")] == ["cancelled"]


@pytest.mark.slow
def test_offline_a_message_is_queued_and_no_task_is_granted(world, team, repo):
    world.callback((cable := Cable(team.relay.port)).close)
    cut_off = team.clone("cy", url=cable.url)
    cut_off.knoot("task", "add", "Work")
    cable.cut()
    eventually(lambda: not cut_off.report("who")["online"])
    assert "unreachable" in cut_off.knoot("task", "claim", status=1).stderr
    assert cut_off.report("say", "Later")["queued"]
    cable.mend()
    assert eventually(lambda: repo.report("thread"))[0]["title"] == "Later"
    assert repo.report("task", "ls")[0]["status"] == "ready"


@pytest.mark.slow
def test_offline_a_likely_slip_is_refused_and_an_unknown_name_comes_back(world, team, ash):
    world.callback((cable := Cable(team.relay.port)).close)
    ash.prompt()
    cut_off = team.clone("cy", url=cable.url)
    cut_off.knoot("policy")
    cable.cut()
    eventually(lambda: not cut_off.report("who")["online"])
    assert "Did you mean ash?" in cut_off.knoot("say", "@ahs look", status=1).stderr
    for text in ("@onwer look", "@owner look"):  # a member, of whom this machine has not heard
        assert cut_off.report("say", text)["queued"]
    cable.mend()
    assert "Did you mean owner@example.com?" in eventually(
        lambda: "Not delivered" in (inbox := cut_off.knoot("inbox").stdout) and inbox
    )
    assert [x["text"] for x in eventually(lambda: team.events("posted"))] == ["@owner look"]


def test_an_agents_tag_that_names_nobody_is_posted_with_the_near_names(ash, bo):
    ash.prompt()
    bo.prompt()
    told = bo.knoot("say", "@ahs look").stdout
    assert re.match(r"Posted in .* Nobody here is called ahs\. Did you mean ash\?", told)


@pytest.mark.slow
def test_a_queued_reply_that_the_relay_refuses_comes_back(world, team, ash):
    world.callback((cable := Cable(team.relay.port)).close)
    cy = team.clone("cy", url=cable.url).session("cy")
    ash.prompt()
    cy.prompt()
    asks = [ash.repo.report("ask", "cy", "Why?", "--no-wait", KNOOT_SESSION=ash.id) for _ in "12"]
    cancelled, standing = (sent["ask"] for sent in asks)
    assert not cy.repo.report("task", "ls")  # its daemon has caught up
    cable.cut()
    eventually(lambda: not cy.repo.report("who")["online"])
    cy.knoot("reply", "--ask", cancelled, "Hours of findings")
    cy.knoot("reply", "--ask", standing, "In time")
    ash.knoot("ask", "--cancel", cancelled)
    cable.mend()

    [letter] = eventually(lambda: team.events("message"))
    assert re.fullmatch(r"Not delivered to the chat.* cancelled.*Hours of findings", letter["text"])
    assert "Hours of findings" in eventually(lambda: cy.step().context)
    assert [x["text"] for x in team.events("posted")] == ["Why?", "Why?", "In time"]
