"""The whole way, on each platform: its real library, a real host, daemon and relay, and a bot."""

import pytest

from tests.support.bots import Farm, read, replies, say, second_machine
from tests.support.gateways import STAND_INS, Workspace
from tests.support.memory import stored_bytes
from tests.support.world import FILES, eventually

pytestmark = pytest.mark.processes

ASH, CY, DOC = "ash@example.com", "cy@example.com", "docs/a.md"
on_each = pytest.mark.parametrize("space", STAND_INS, indirect=True)


@pytest.fixture
def space(world, repo, request):
    made = Workspace(world, repo, getattr(request, "param", "slack"))
    yield made
    assert made.chat.violations == []


def running(space, *options):
    """The account of the owner, whose bot is idle."""
    space.farm.add("docs")
    space.add(*options)
    space.host(bots=1)
    return space.link(space.repo, "ash")


def said(team):
    return [(x["by"]["author"], x["text"]) for x in team.events("posted")]


@on_each
@pytest.mark.journey
def test_a_message_wakes_a_bot_which_only_its_owners_press_lets_finish(team, repo, far, space):
    chat, ash = space.chat, running(space, "--approvals")
    cy, eve = space.link(far.repo, "cy"), chat.account("eve")
    assert space.farm.noted("docs", "started") == []

    asked = chat.say(ash, f"@docs [edit {DOC}]")
    prompt = space.buttons(ash)
    assert prompt.buttons == ["Allow", "Deny"]
    assert DOC in "".join(x.text for x in chat.private(ash))
    eventually(lambda: space.signs(asked) == {"seen", "working"})
    for stranger in (eve, cy):
        chat.press(stranger, prompt.id, "Allow")
    chat.whisper(eve, "Let me in")  # which is dealt with after the presses
    space.told(eve, "knoot gateway link")
    assert len(repo.report("bot", "approve")) == 1
    assert (repo.root / DOC).read_text() == FILES[DOC]

    chat.press(ash, prompt.id, "Allow")
    space.post("edited")
    eventually(lambda: space.signs(asked) == {"seen"})
    eventually(lambda: not any(x.buttons for x in chat.private(ash)))
    assert "Allowed." in "".join(x.text for x in chat.private(ash))
    assert [(x.name, x.thread, x.text) for x in space.posts()] == [("docs", asked, "edited")]
    assert (repo.root / DOC).read_text() != FILES[DOC]
    assert said(team) == [(ASH, f"@docs [edit {DOC}]"), (ASH, "edited")]
    assert not [x for who in (cy, eve) for x in chat.private(who) if DOC in x.text]
    assert b"MARKER" not in stored_bytes(team.relay)


def test_an_approval_goes_to_the_platform_only_once_its_owner_has_said_so(repo, space):
    chat, ash = space.chat, running(space)
    asked = chat.say(ash, f"@docs [edit {DOC}]")
    eventually(lambda: repo.report("bot", "approve") and "working" in space.signs(asked))
    assert len(chat.private(ash)) == 2

    assert "now goes to Slack" in space.add("--approvals").stderr
    chat.press(ash, space.buttons(ash).id, "Deny")
    space.post("refused")
    chat.say(ash, f"[edit {DOC}] [say again]", asked)
    eventually(lambda: len(space.farm.noted("docs", "prompt")) == 2 and space.buttons(ash))
    repo.knoot("bot", "approve", stdin="y\n")
    space.post("edited again")
    space.told(ash, "no longer waiting")


@on_each
def test_nothing_is_lost_or_said_twice_through_cuts_redelivery_and_restarts(team, repo, space):
    chat, ash = space.chat, running(space)
    root = chat.say(ash, "@docs [say one]")
    space.post("one")
    chat.redeliver()
    chat.cut()
    chat.lose_answers(1)
    chat.say(ash, "@docs [say two]", root)
    space.post("two")
    eventually(lambda: space.signs(root) == {"seen"})

    space.kill()
    chat.say(ash, "@docs [say three]", root)
    later = chat.say(ash, "@docs [say four]")
    say(repo, "five, from a terminal")
    repo.machine.kill()
    chat.limit(1, 1)
    space.host(bots=1)
    space.post("four")
    chat.say(ash, "[say six]", later)
    space.post("six")

    by_bot = [(x.thread, x.text) for x in space.posts() if x.name == "docs"]
    assert by_bot == [
        *((root, x) for x in ("one", "two", "three")),
        (later, "four"),
        (later, "six"),
    ]
    assert [(x.name, x.text) for x in space.posts() if x.name != "docs"] == [
        ("ash (person)", "five, from a terminal")
    ]
    assert len(said(team)) == len(set(said(team))) == 11


def test_a_gateway_that_has_lost_its_last_steps_passes_nothing_on_twice(team, repo, space):
    chat, ash = space.chat, running(space)
    (book,) = repo.machine.home.glob("gateways/*.json")
    before = book.read_bytes()
    root = chat.say(ash, "Lunch?")
    eventually(lambda: said(team))
    space.kill()
    book.write_bytes(before)
    chat.say(ash, "At noon", root)
    space.host(bots=1)
    eventually(lambda: len(said(team)) > 1)
    assert said(team) == [(ASH, "Lunch?"), (ASH, "At noon")]
    assert len({x["thread"] for x in team.events("posted")}) == 1
    assert space.posts() == []


def test_what_is_said_while_the_relay_is_away_waits_for_it(world):
    team = world.team(relay := world.relay())
    space = Workspace(world, team.clone("ash"), "slack")
    ash = running(space)
    relay.stop()
    space.chat.say(ash, "@docs [say back]")
    eventually(lambda: "cannot" in space.repo.knoot("gateway", "ls").stdout)
    relay.start()
    space.post("back")
    assert len(said(team)) == 2
    eventually(lambda: "cannot" not in space.repo.knoot("gateway", "ls").stdout)


@on_each
def test_a_question_reaches_its_person_and_their_reply_is_the_answer(team, repo, ash, far, space):
    chat, owner = space.chat, running(space)
    cy = space.link(far.repo, "cy")
    ash.prompt()
    ash.knoot("ask", CY, "Is the column unique?", "--no-wait")
    question = space.post("Is the column unique?")
    assert (question.name, question.notified) == ("ash", {cy})
    chat.say(owner, "I would think not", question.id)
    chat.say(cy, f"<@{chat.account('eve')}> do you know?", question.id)
    space.post("ash still waits for your answer")
    assert len(far.repo.report("needs")) == 1
    chat.say(cy, f"It is, as <@{owner}> knows", question.id)
    assert 'replied: "It is, as `ash` knows"' in ash.knoot("wait", "--timeout", "30").stdout
    assert far.repo.report("needs") == []


@on_each
def test_each_of_two_questions_gets_the_reply_that_was_written_under_it(ash, far, space):
    chat, _ = space.chat, running(space)
    cy = space.link(far.repo, "cy")
    ash.prompt()
    ash.knoot("ask", CY, "Drop the table?", CY, "Add a line?", "--no-wait")
    chat.say(cy, "No", space.post("Drop the table?").id)
    chat.say(cy, "Yes", space.post("Add a line?").id)
    heard = ash.knoot("wait", "--timeout", "30").stdout
    assert heard.index('"No"') < heard.index('"Yes"')


def test_what_was_written_before_a_question_was_posted_does_not_answer_it(team, repo, ash, space):
    chat, owner = space.chat, running(space)
    root = chat.say(owner, "About the tables")
    thread = eventually(lambda: team.events("posted"))[0]["thread"]
    space.kill()
    chat.say(owner, "Yes", root)
    ash.prompt()
    ash.knoot("ask", ASH, "Drop the table?", "--no-wait", "--thread", thread)
    space.host(bots=1)
    space.post("Drop the table?")
    chat.say(owner, "No", root)
    assert 'replied: "No"' in ash.knoot("wait", "--timeout", "30").stdout


def test_late_replies_each_reach_their_own_question(team, ash, space):
    chat, owner = space.chat, running(space)
    ash.prompt()
    ash.knoot("ask", ASH, "First?", ASH, "Second?", "--timeout", "0.1")
    space.post("timed out")
    chat.say(owner, "@here does anyone know?", space.post("First?").id)
    for question in ("First?", "Second?"):
        chat.say(owner, f"To {question[:-1]}", space.post(question).id)
    eventually(lambda: len(said(team)) == 5)
    assert [x.get("answers", "")[-2:] for x in team.events("posted")[2:]] == ["", ".1", ".2"]


@pytest.mark.parametrize("space", ["discord"], indirect=True)
def test_a_reply_to_a_cancelled_question_does_not_answer_the_next(team, ash, space):
    chat, owner = space.chat, running(space)
    root = chat.say(owner, "About the tables")
    thread = eventually(lambda: team.events("posted"))[0]["thread"]
    ash.prompt()
    ash.knoot("ask", ASH, "Drop the copy?", "--no-wait", "--thread", thread)
    ash.knoot("ask", "--cancel", team.events("ask_opened")[0]["ask"])
    space.post("was cancelled")
    ash.knoot("ask", ASH, "Drop the original?", "--no-wait", "--thread", thread)
    assert space.post("Drop the original?").thread == root
    chat.say(owner, "Yes", root, reply_to=space.post("Drop the copy?").id)
    chat.say(owner, "No", root)
    assert 'replied: "No"' in ash.knoot("wait", "--timeout", "30").stdout


def test_it_goes_on_when_the_relay_is_restored_and_an_unlinked_account_stays_so(world):
    team = world.team(relay := world.relay())
    space = Workspace(world, team.clone("ash"), "slack")
    ash, backup = running(space), relay.back_up()
    for word in ("one", "two", "three"):
        space.chat.say(ash, f"@docs [say {word}]")
        space.post(word)
    space.repo.knoot("gateway", "unlink")
    relay.stop()
    relay.admin("restore", backup)
    relay.start()
    eventually(lambda: "docs" in space.repo.held() and space.repo.report("who")["online"])
    space.chat.say(ash, "@docs [say revived]")
    eventually(lambda: space.posts("revived") or space.posts("knoot gateway link"))
    assert not space.posts("revived")
    assert ASH not in space.repo.knoot("gateway", "ls").stdout
    space.chat.say(space.link(space.repo, "ash-again"), "@docs [say alive]")
    space.post("alive")


def test_a_link_ends_with_the_key_that_made_it(team, repo, far, space):
    chat, _ = space.chat, running(space)
    cy = space.link(far.repo, "cy")
    chat.say(cy, "Mine")
    eventually(lambda: said(team))
    assert team.api("POST", f"tokens/{team.keys['cy']['token_id']}/revoke", {})[0] == 200
    assert CY not in repo.knoot("gateway", "ls").stdout
    chat.say(cy, f"<@{chat.app}> stolen")
    space.post("I act only for members")
    assert said(team) == [(CY, "Mine")]


@on_each
def test_a_gateway_that_is_moved_takes_nothing_old_from_its_new_channel(team, space):
    chat, ash = space.chat, running(space)
    chat.say(ash, "@docs [say OLD]", channel=chat.other_channel)
    space.add("--channel", chat.other_channel)
    chat.say(ash, "New", channel=chat.other_channel)
    assert eventually(lambda: said(team)) == [(ASH, "New")]


@on_each
def test_a_machine_whose_channel_another_takes_lets_go_until_it_takes_it_back(
    world, team, repo, space
):
    chat, _ = space.chat, running(space)
    space.add(repo=second_machine(world, team, repo))
    eventually(lambda: not chat.is_connected)
    assert "no longer has it" in repo.knoot("gateway", "ls").stdout
    say(repo, "For the other to post")
    space.add()
    eventually(lambda: chat.is_connected)
    say(repo, "Back again")
    space.post("Back again")
    assert space.posts("For the other") == []


def test_approvals_that_can_reach_nobody_are_said_to(repo, space):
    space.add("--approvals")
    space.host()
    eventually(lambda: "no account is linked to you" in repo.knoot("status", status=None).stdout)
    space.link(repo, "ash")
    eventually(lambda: "cannot" not in repo.knoot("gateway", "ls").stdout)


def test_a_bot_takes_its_owners_answer_from_the_channel(space):
    chat, ash = space.chat, running(space)
    root = chat.say(ash, f"@docs [knoot ask {ASH} Formal?]")
    assert space.post("Reply in this thread").thread == root
    chat.say(ash, "Not at all", root)
    assert space.post("Not at all").name == "docs"


@on_each
def test_a_long_answer_is_split_with_its_code_whole_and_pings_nobody(repo, space):
    chat, ash = space.chat, running(space)
    code = "".join(f"line_{n} = {n}\n" for n in range(60))
    calls = f"@everyone @here <!everyone> <!channel> <@{ash}> <@&1> <!subteam^S1>"
    repo.write(
        "long.md", "\n\n".join([calls, *[f"{'Words. ' * 100}\n```py\n{code}```"] * 6, "The end"])
    )
    root = chat.say(ash, "@docs [see long.md]")
    space.post("The end")
    parts = space.posts()
    assert len(parts) > 2
    assert {(x.name, x.thread, *x.notified) for x in parts} == {("docs", root)}
    assert sum(x.text.count(code.strip()) for x in parts) == 6


def test_only_a_linked_account_prompts_and_only_by_naming_someone(team, repo, far, space):
    chat, ash = space.chat, running(space)
    eve, code = chat.account("eve"), far.repo.report("gateway", "link")["code"]
    for text in ("Hello all", "@docs [say UNHEARD]", "@docs [say UNHEARD] please"):
        chat.say(eve, text)
    chat.whisper(eve, "knoot-0000-0000-0000-0000-0000")
    space.told(eve, "wrong, used or too old")
    chat.say(cy := chat.account("cy"), f"Here: `{code.upper()}`.")
    space.post(f"now speaks for {CY}")
    chat.say(eve, code)
    space.post("wrong, used or too old")

    chat.say(cy, "@docs [say UNHEARD] for me")
    space.post("not on its allowlist")
    chat.say(ash, "[say UNHEARD] is just talk")
    chat.say(ash, "@dcos [say UNHEARD]")
    space.post("Did you mean docs?")
    chat.say(ash, f"<@{chat.app}> [say heard]")
    space.post("heard")
    repo.knoot("gateway", "unlink")
    chat.say(ash, "@docs [say UNHEARD] again")
    eventually(lambda: len(space.posts("I act only for members")) == 2)
    assert len(space.farm.noted("docs", "prompt")) == 1
    assert [who for who, _ in said(team)] == [CY, ASH, ASH, ASH]
    assert code.encode() not in stored_bytes(team.relay)


def test_anothers_gateway_speaks_for_a_bots_owner_only_once_they_trust_it(world, team, far, space):
    theirs = Farm(world, far.repo)
    far.repo.knoot("init")
    theirs.add("api", "--allow", "edit", hooked=True)
    theirs.host(bots=1)
    space.add("--approvals")
    space.host()
    chat, cy = space.chat, space.link(far.repo, "cy")
    far.repo.knoot("bot", "guest", "api", ASH)  # which is not to speak for its owner
    chat.say(cy, f"@api [edit {DOC}]")
    assert "someone else's machine" in space.post("knoot gateway trust").text
    assert theirs.noted("api", "prompt") == []

    far.repo.knoot("gateway", "trust", ASH)
    chat.say(cy, f"@api [edit {DOC}]")
    space.post("edited")
    chat.say(space.link(space.repo, "ash"), f"@api [edit {DOC}]")
    space.post("refused")  # a guest is still a guest

    far.repo.knoot("gateway", "trust", ASH, "--remove")
    chat.say(cy, "@api once more")
    eventually(lambda: len(space.posts("knoot gateway trust")) == 2)
    assert len(theirs.noted("api", "prompt")) == 2


def test_two_platforms_each_have_the_whole_chat_once(world, team, repo, space):
    other = Workspace(world, repo, "discord")
    other.add()
    ash = running(space)
    eventually(lambda: other.chat.is_connected)
    there = other.link(repo, "ash")
    root = space.chat.say(ash, "@docs [say one]")
    mirrored = other.post("[say one]")
    other.chat.say(there, "[say two]", mirrored.id)
    eventually(lambda: len(space.posts()) == len(other.posts()) == 3)
    assert {(x.thread, x.text) for x in space.posts()} == {
        (root, x) for x in ("one", "[say two]", "two")
    }
    thread = team.events("posted")[0]["thread"]
    assert len(replies(team, thread, 2)) == 2
    assert len(read(team, thread)["messages"]) == 4


@on_each
def test_setting_up_checks_the_tokens_and_keeps_them_like_keys(team, repo, ash, far, space):
    chat, platform = space.chat, space.chat.platform
    assert "is not given" in repo.knoot("gateway", "add", platform, status=1).stderr
    assert "has no gateway" in repo.knoot("gateway", "link", status=1).stderr
    wrong = {name: f"{token}x" for name, token in chat.tokens.items()}
    shown = [space.add(status=1, **wrong), space.add("--channel", "nowhere", status=1)]
    assert "https://" in space.add("--api-url", "http://example.com", status=1).stderr
    assert repo.report("gateway", "ls") == []

    shown.append(space.add(**{name: f' "{token}"\r\n' for name, token in chat.tokens.items()}))
    shown += [repo.knoot("gateway", "add", platform), repo.knoot("status", status=None)]
    assert "not running" in shown[-1].stdout
    assert "has a gateway for that channel" in space.add(repo=far.repo, status=1).stderr
    assert "Only a person" in ash.knoot("gateway", "link", status=1).stderr
    shown += [x.knoot("gateway", "ls", *y) for x in (repo, far.repo) for y in ([], ["--json"])]
    assert ASH in shown[-2].stdout
    everything = "".join(x.stdout + x.stderr for x in shown).encode() + stored_bytes(team.relay)
    assert not [token for token in chat.tokens.values() if token.encode() in everything]
    assert (repo.machine.home / "gateways.json").stat().st_mode & 0o777 == 0o600

    space.host()
    assert "not running" not in repo.knoot("gateway", "ls").stdout
    repo.knoot("gateway", "rm", platform)
    eventually(lambda: not chat.is_connected)
    assert next(iter(chat.tokens.values())) not in (repo.machine.home / "gateways.json").read_text()
    space.add(repo=far.repo)
