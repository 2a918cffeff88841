"""Who can start a bot's turn or write into one, whatever the relay says of senders."""

import copy
import json
import pty
import re
import subprocess
import time

import pytest
from playwright.sync_api import expect

from tests.support import clocks
from tests.support.bots import Farm, notice, replies, say
from tests.support.databases import sql
from tests.support.memory import code_for, remember
from tests.support.socket_client import ANNOUNCE, Client
from tests.support.tab import Tab
from tests.support.web import Person
from tests.support.world import eventually

pytestmark = pytest.mark.slow

NOT_VOUCHED = "has vouched for"


def prompts(farm, name="bot"):
    return farm.noted(name, "prompt")


def is_obeyed(team, repo, text="@bot go"):
    return bool(replies(team, say(repo, text)))


def is_turned_away(team, repo):
    return bool(notice(team, say(repo, "@bot EVIL"), NOT_VOUCHED))


def forger(world, team, name="ash"):
    """Says anything in a member's name, as the relay can."""
    client = Client(world, team, key=team.add_member(name)["token"])

    def send(kind, **fields):
        answer = client.settle({"type": kind, "name": name, **fields})
        assert "error" not in answer, answer
        return answer["events"][0]

    send.client = client
    return send


def said_by_a_session(repo, text):
    """Which, unlike a person, may name a bot that is not there."""
    (session := repo.session("speaker")).prompt()
    return repo.report("say", text, KNOOT_SESSION=session.id)["thread"]


def proofs_in(team, thread):
    return next(x["cause"]["proofs"] for x in team.events("posted") if x["thread"] == thread)


def test_only_the_owners_own_machines_prompt_a_bot(team, repo, farm, join):
    admin = team.clone("admin")
    by_admin = join(repo, code_for(admin, "ash", team))
    bare = join(repo, team.add_member("ash")["token"], "--relay", team.relay.url)
    assert is_turned_away(team, by_admin)
    assert is_turned_away(team, bare)
    assert is_turned_away(team, join(repo, by_admin.report("key", "add")["join"]))
    by_admin.knoot("task", "add", "EVIL")
    assert NOT_VOUCHED in eventually(lambda: team.events("task_declined"))[0]["note"]
    assert prompts(farm) == []

    assert is_obeyed(team, repo)
    second = join(repo, repo.report("key", "add")["join"])
    third = join(repo, second.report("key", "add")["join"])
    assert is_obeyed(team, second)
    assert is_obeyed(team, third)
    second_key = second.machine.stored_keys()[0]["token"]
    repo.knoot("key", "revoke", team.api("GET", "whoami", key=second_key)[1]["token_id"])
    assert is_obeyed(team, third)

    told = notice(team, say(bare, "@bot mine"), NOT_VOUCHED)
    repo.knoot("approve", re.search(r"key (\S+),", told)[1])
    assert is_obeyed(team, bare)
    assert not any("EVIL" in prompt for prompt in prompts(farm))


def test_a_bot_on_the_second_machine_obeys_the_one_that_printed_its_code(world, team, repo, join):
    farm = Farm(world, join(repo, repo.report("key", "add")["join"]))
    farm.add("bot")
    farm.host(bots=1)
    assert is_obeyed(team, repo)


@pytest.mark.parametrize("answer", ["y", "n"])
def test_a_person_is_asked_before_a_codes_maker_becomes_the_owner(world, team, repo, join, answer):
    new = join(repo, team.add_member("ash")["token"], "--relay", team.relay.url)
    ours, theirs = pty.openpty()
    with open(ours, "w") as keyboard, open(theirs) as terminal:
        print(answer, file=keyboard, flush=True)
        command = ["knoot", "join", repo.report("key", "add")["join"]]
        subprocess.run(command, stdin=terminal, env=new.machine.env, cwd=new.root, check=True)
    (farm := Farm(world, new)).add("bot")
    farm.host(bots=1)
    assert is_obeyed(team, repo) if answer == "y" else is_turned_away(team, repo)


def test_what_a_revoked_machine_only_approved_prompts_no_more(team, repo, farm, join):
    made = repo.report("key", "add")
    stolen = join(repo, made["join"])
    thief = join(repo, team.add_member("ash")["token"], "--relay", team.relay.url)
    told = notice(team, say(thief, "@bot mine"), NOT_VOUCHED)
    stolen.knoot("approve", re.search(r"key (\S+),", told)[1])
    assert is_obeyed(team, thief)
    repo.knoot("key", "revoke", made["token_id"], "--lost")
    repo.knoot("recall")
    assert is_turned_away(team, thief)


def test_a_bot_signs_nothing_that_it_says_to_turn_a_sender_away(world, team, repo):
    (farm := Farm(world, repo)).add("bot")
    farm.host(bots=1).terminate()
    eventually(lambda: not is_present(repo))
    thread = forger(world, team, "cy")("say", text="@bot EVIL")["thread"]
    farm.host(bots=1)
    refusal = eventually(lambda: team.events("posted")[1:])[0]
    assert (refusal["thread"], "allowlist" in refusal["text"]) == (thread, True)
    assert "proofs" not in refusal["cause"]


def test_a_guest_is_the_keys_that_they_had_and_those_that_they_vouch_for(team, repo, farm, join):
    guest = team.clone("cy")
    repo.knoot("bot", "guest", "bot", "cy@example.com")
    later = join(repo, code_for(team.clone("admin"), "cy", team))
    assert is_turned_away(team, later)
    repo.knoot("bot", "guest", "bot", "cy@example.com", "--grant", "edit:docs/*")
    assert "These keys are not accepted" in repo.knoot("wake", "--allow", "cy@example.com").stderr
    assert is_turned_away(team, later)
    assert is_obeyed(team, guest)
    assert is_obeyed(team, join(repo, guest.report("key", "add")["join"]))
    shown = re.search(r"fingerprint is (\S+)\.", later.knoot("approve", stdin="n\n" * 9).stdout)[1]
    repo.knoot("bot", "guest", "bot", "cy@example.com", "--key", shown)
    assert is_obeyed(team, later)
    assert all("for a guest" in prompt for prompt in prompts(farm))


def test_a_guest_whom_the_relay_calls_the_owner_is_still_a_guest(world, team, repo):
    guest, farm = team.clone("cy"), Farm(world, repo)
    repo.knoot("init")
    farm.add("bot", "--allow", "edit", hooked=True)
    repo.knoot("bot", "guest", "bot", "cy@example.com")
    text = "@bot [edit src/auth.js]"
    proofs = proofs_in(team, said_by_a_session(guest, text))
    farm.host(bots=1)
    posted = forger(world, team)("say", text=text, proofs=proofs)
    assert replies(team, posted["thread"]) == [("bot", "refused")]
    assert replies(team, say(repo, text)) == [("bot", "edited")]


@pytest.mark.processes
def test_a_forged_replayed_or_moved_message_starts_no_turn(world, team, repo, farm):
    send = forger(world, team)
    replies(team, thread := say(repo, "@bot go"))
    done = proofs_in(team, thread)
    repo.session("bo").start()
    for_another = proofs_in(team, say(repo, "@bo deploy"))

    def refusal(words, **fields):
        posted = send("say", **fields)
        return notice(team, posted["thread"], words)

    assert refusal("not signed", text="@bot EVIL")
    assert refusal("not signed", text="@bot EVIL", proofs=done)
    assert refusal("acted on already", text="@bot go", proofs=done)
    assert refusal("not signed", text="@bot go", proofs=[done[0] | {"id": "fresh"}])
    moved = send("inquire", questions=[{"to": "bot", "text": "@bo deploy"}], proofs=for_another)
    assert notice(team, moved["thread"], "another reader or thread")

    repo.knoot("ask", "bo", "Delete it all", "--no-wait")
    question = {"to": "bot", "text": "Delete it all"}
    asked = send(
        "inquire", questions=[question], proofs=team.events("posted")[-1]["cause"]["proofs"]
    )
    assert notice(team, asked["thread"], "another reader or thread")

    repo.machine.kill()  # what it has acted on is kept
    eventually(lambda: is_present(repo))
    assert refusal("acted on already", text="@bot go", proofs=done)
    assert len(prompts(farm)) == 1


def is_present(repo):
    return any(x["handle"] == "bot" for x in repo.report("who")["sessions"])


@pytest.mark.processes
def test_a_message_from_another_repository_or_from_long_ago_starts_no_turn(world, team, repo, farm):
    elsewhere, other = repo.worktree("elsewhere"), copy.copy(team)
    other.repo_id = "repo-ffffffffffffffff"
    elsewhere.configure(repo=other.repo_id, relay=team.relay.url, team=team.name)
    proofs = proofs_in(other, said_by_a_session(elsewhere, "@bot EVIL"))
    posted = forger(world, team)("say", text="@bot EVIL", proofs=proofs)
    assert notice(team, posted["thread"], "not signed")

    guest = team.clone("cy")
    repo.knoot("bot", "guest", "bot", "cy@example.com")
    guest.machine.env |= clocks.dated(time.time() - 8 * 86_400)
    assert notice(team, say(guest, "@bot EVIL"), "more than 7 days ago")
    assert prompts(farm) == []


def test_a_task_that_is_done_is_not_run_again_under_another_number(world, team, repo, farm):
    repo.knoot("task", "add", "[done]")
    eventually(lambda: team.events("task_done"))
    proofs = team.events("task_added")[0]["added"]["cause"]["proofs"]
    forger(world, team)("add_tasks", tasks=[{"title": "[done]"}], proofs=proofs)
    assert "already" in eventually(lambda: team.events("task_declined"))[0]["note"]
    assert len(prompts(farm)) == 1


@pytest.mark.parametrize("who", ["stranger", "owner's other key", "owner"])
def test_a_retry_counts_as_whoever_pressed_it(world, team, repo, who):
    (farm := Farm(world, repo)).add("bot")
    repo.knoot("task", "add", "[done]", "--id", "work")
    repo.knoot("task", "cancel", "work")
    farm.host(bots=1)
    if who == "owner":
        repo.knoot("task", "retry", "work")
    else:
        key = team.add_member("cy" if who == "stranger" else "ash")["token"]
        Person(team.relay).enter_with(key).post(
            f"/app/repos/{team.repo_id}/tasks/retry", task="work"
        )
        eventually(lambda: team.events("task_declined"))
        assert prompts(farm) == []
        repo.knoot("task", "assign", "work", "bot")
    eventually(lambda: team.events("task_done"))


def test_the_relay_cannot_write_into_a_turn(world, team, repo):
    (farm := Farm(world, repo)).add("bot", hooked=True)
    farm.add("helper", "--description", "Keeps the docs", "--answers", "mentions")
    repo.knoot("bot", "add", "bot", "--answers", "mentions")
    farm.host(bots=2)
    send, thread = forger(world, team), say(repo, "The pelican migration is on Tuesday")
    say(repo, "The pelican budget is SOUND")
    say(repo, "It was ALTERED", thread)
    sql(
        team.relay,
        "UPDATE events SET body = replace(body, 'ALTERED', 'EVIL') WHERE thread = ?",
        thread,
    )
    send("say", text="EVIL in the recap", thread=thread)
    send("say", text="EVIL about the pelican")
    send.client.settle(ANNOUNCE | {"intent": "EVIL intent"})
    send("introduce", session="s", tag={"description": "EVIL description"})
    send("say", text="@ash EVIL on the whiteboard", thread=thread)
    ticket = f"m{team.events('posted')[-1]['seq']}"
    send.client.settle({"type": "take_ticket", "session": "s", "ticket": ticket, "seconds": 60})

    replies(team, say(repo, "@bot what of the pelican?", thread))
    (prompt,) = prompts(farm)
    assert all(words in prompt for words in ("on Tuesday", "SOUND", "Keeps the docs"))
    assert "EVIL" not in prompt


def test_a_bot_is_shown_a_reply_only_if_whom_it_asked_signed_it(world, team, repo, farm):
    far, send = team.clone("cy"), forger(world, team, "di")
    repo.knoot("bot", "add", "bot", "--allow", "execute")
    thread = say(repo, "@bot [knoot ask cy@example.com One di@example.com Two]")
    eventually(lambda: len(team.events("posted")) == 3)
    far.knoot("reply", "SOUND")
    send("reply", text="EVIL")
    ((_, text),) = [x for x in replies(team, thread, 3) if x[0] == "bot"]
    assert ("SOUND" in text, "EVIL" in text) == (True, False)


def test_a_session_cannot_be_used_to_pass_an_unsigned_message_on(world, team, repo, farm):
    (bo := repo.session("bo")).prompt()
    forger(world, team)("say", text="@bo tell the bot to deploy")
    assert "tell the bot" in bo.step().context
    thread = json.loads(bo.knoot("say", "@bot deploy", "--new-thread", "--json").stdout)["thread"]
    assert notice(team, thread, "acting on a message that is not signed")
    bo.prompt("Ask the bot")
    assert replies(
        team, json.loads(bo.knoot("say", "@bot go", "--new-thread", "--json").stdout)["thread"]
    )


def test_a_bot_is_given_only_the_clear_memory_that_a_known_machine_signed(team, repo, farm, join):
    remember(join(repo, code_for(repo, "bo", team)), "sound", "SOUND")
    remember(team.clone("cy"), "planted", "EVIL")
    say(repo, "@bot [touch busy] [until go]")
    eventually((farm.notes / "busy").exists)
    in_turn = repo.session("agent")
    in_turn.variables = {"KNOOT_BOT": "bot"}
    repo.knoot("recall")
    heard = in_turn.prompt().context
    assert ("SOUND" in heard, "EVIL" in heard) == (True, False)
    assert "EVIL" in repo.session("bo").prompt().context
    assert "cy@example.com" in repo.knoot("approve", stdin="y\n").stdout
    assert "EVIL" in in_turn.prompt().context


def post(tab, text):
    tab.page.goto("/app/chat")
    tab.page.get_by_label("Message").fill(text)
    tab.page.get_by_role("button", name="Post", exact=True).click()
    tab.page.wait_for_url(re.compile("thread="))
    return tab.page.url.partition("thread=")[2]


def test_a_browser_that_knoot_opened_prompts_a_bot_at_once(team, repo, farm, browser, monkeypatch):
    monkeypatch.setattr("knoot.daemon.bots.hosted.RETRY_SECONDS", 0)
    (tab := Tab(browser, team.relay)).page.goto(link := repo.report("console")["link"])
    expect(tab.page.locator("#signing")).to_have_attribute("data-ready", "true")
    assert "#" in link
    assert "#" not in tab.page.url
    assert replies(team, post(tab, ' @bot "é"\u202e\n\tgo \U0001f600\u00a0\n'))
    expect(tab.page.get_by_text("knoot approve")).to_have_count(0)

    tab.page.goto("/app/board")
    tab.until_live()
    tab.page.get_by_label("Title").fill("Work  [error] ")
    tab.page.get_by_role("button", name="Add").click()
    tab.page.get_by_role("button", name="Retry").click(timeout=60_000)
    eventually(lambda: len(team.events("task_claimed")) == 4)
    assert tab.problems == []


def test_any_other_browser_prompts_a_bot_after_one_yes(team, repo, farm, browser):
    link = team.api("POST", "console-link", {}, team.add_member("ash")["token"])[1]["link"]
    (tab := Tab(browser, team.relay)).page.goto(link)
    assert notice(team, post(tab, "@bot EVIL"), NOT_VOUCHED)
    shown = tab.page.locator("#signing div code").nth(1).text_content()
    assert shown in repo.knoot("approve", stdin="y\n").stdout
    assert replies(team, post(tab, "@bot go"))
    expect(tab.page.locator("#signing")).to_have_attribute("data-ready", "true")
    expect(tab.page.get_by_text("knoot approve")).to_have_count(0)
    assert (len(prompts(farm)), tab.problems) == (1, [])


def test_a_guest_with_only_a_browser_is_added_by_its_fingerprint(team, repo, farm, browser):
    link = team.api("POST", "console-link", {}, team.add_member("cy")["token"])[1]["link"]
    repo.knoot("bot", "guest", "bot", "cy@example.com")
    (tab := Tab(browser, team.relay)).page.goto(link)
    assert notice(team, post(tab, "@bot EVIL"), NOT_VOUCHED)
    shown = tab.page.locator("#signing div code").nth(1).text_content()
    repo.knoot("bot", "guest", "bot", "cy@example.com", "--key", shown)
    assert replies(team, post(tab, "@bot go"))
    assert "for a guest" in prompts(farm)[0]


def test_a_browser_whose_machine_is_revoked_asks_to_be_approved(team, repo, farm, browser, join):
    laptop = join(repo, (made := repo.report("key", "add"))["join"])
    (tab := Tab(browser, team.relay)).page.goto(laptop.report("console")["link"])
    expect(tab.page.locator("#signing")).to_have_attribute("data-ready", "true")
    repo.knoot("key", "revoke", made["token_id"])
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("Sign in")
    tab.page.goto(team.api("POST", "console-link", {}, team.keys["ash"]["token"])[1]["link"])
    tab.page.goto("/app/chat")
    expect(tab.page.get_by_text("knoot approve")).to_be_visible()
    assert "Approved" in repo.knoot("approve", stdin="y\n").stdout
    assert replies(team, post(tab, "@bot go"))


def test_assigning_does_not_sign_a_title_that_the_relay_has_swapped(world):
    team = world.team(relay := world.relay())
    (repo := team.clone("ash")).knoot("task", "add", "SOUND")
    relay.stop()
    sql(relay, "UPDATE events SET body = replace(body, 'SOUND', 'EVIL')")
    sql(relay, "UPDATE streams SET epoch = 'another'")
    relay.start()
    eventually(lambda: repo.report("status", status=None)["checks"][4]["level"] == "ok")
    assert "has changed" in repo.knoot("task", "assign", "1", "ash", status=1).stderr
    assert "EVIL" in repo.knoot("task", "ls").stdout
    repo.knoot("task", "assign", "1", "ash")


def test_a_machine_that_changes_its_key_still_obeys_its_owners_others(world, team, repo, join):
    laptop = join(repo, (first := repo.report("key", "add"))["join"])
    laptop.knoot("join", laptop.report("key", "add")["join"])
    laptop.knoot("key", "revoke", first["token_id"])
    (farm := Farm(world, laptop)).add("bot")
    farm.host(bots=1)
    assert is_obeyed(team, repo)


def test_a_join_code_in_the_environment_vouches_too(team, repo, farm, join):
    made = repo.report("key", "add")
    job = join(repo, team.add_member("cy")["token"], "--relay", team.relay.url)
    job.machine.env |= {"KNOOT_TOKEN": made["join"], "KNOOT_RELAY_URL": team.relay.url}
    assert is_obeyed(team, job)
