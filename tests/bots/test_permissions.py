"""Who may prompt a bot, and what its agent may then do."""

import pytest

from knoot.bots import gates
from knoot.bots.calls import use_of
from knoot.bots.config import Bot
from knoot.bots.rights import Use, judge
from tests.support.bots import Farm, notice, read, replies, say
from tests.support.memory import stored_bytes
from tests.support.world import FILES, eventually

AUTH, GUEST = "src/auth.js", "cy@example.com"


@pytest.mark.processes
def test_a_sender_who_is_not_allowed_starts_no_process_and_is_told_why(team, repo, ash, far, farm):
    farm.add("bo")
    farm.host(bots=1)
    for text in ("@bo UNHEARD", "UNHEARD, anyone?"):
        thread = say(far.repo, text)
        assert notice(team, thread, f"{GUEST} is not on its allowlist")
    assert "not on its allowlist" in far.repo.report("ask", "bo", "UNHEARD?")["replies"][0]["why"]
    far.repo.knoot("task", "add", "UNHEARD", "--assign", "bo")
    eventually(lambda: "allowlist" in (far.repo.report("task", "ls")[0]["note"] or ""))
    ash.prompt()
    say(far.repo, "@ash pass this on")
    ash.step()
    assert notice(team, ash.repo.report("say", "@bo do it", KNOOT_SESSION="ash")["thread"], GUEST)
    assert list(farm.notes.iterdir()) == []

    replies(team, say(repo, "@bo what is unheard of?", thread))
    assert "UNHEARD" not in farm.noted("bo", "prompt")[0]


@pytest.mark.processes
def test_a_sender_gets_ten_turns_a_minute(team, repo, farm):
    farm.add("bo")
    farm.host(bots=1)
    results = repo.report("ask", *["bo", "Hello?"] * 11)["replies"]
    assert [x["status"] for x in results] == ["answered"] * 10 + ["failed"]
    assert "rate limit of 10 a minute" in results[-1]["why"]
    cap = gates.RateCap()
    for second in range(10):
        cap.count("ana", second)
    assert [bool(cap.excess(*x)) for x in (("ana", 59), ("ana", 60), ("bo", 59))] == [
        True,
        False,
        False,
    ]


@pytest.mark.processes
def test_a_guest_is_read_only_by_the_host_and_by_the_hook(team, repo, far, farm):
    repo.knoot("init")
    farm.add("bo", "--allow", "edit", hooked=True)
    farm.add("bare", "--allow", "edit")
    for name in ("bo", "bare"):
        assert "can learn whatever it can read" in repo.knoot("bot", "guest", name, GUEST).stderr
    farm.host(bots=2)
    assert notice(team, say(far.repo, "@bare hello"), "hook is not known to fire")
    assert farm.noted("bare", "prompt") == []

    tries = f"@bo [sneak {AUTH}] [edit {AUTH}]"
    thread = say(far.repo, f"{tries} [knoot remember --name x y] [knoot bot guest bo x@y.z]")
    ((_, answer),) = replies(team, thread)
    assert answer.startswith("denied refused This turn was started by a guest")
    assert "A bot cannot change" in answer
    assert (repo.root / AUTH).read_text() == FILES[AUTH]
    say(repo, tries, thread)
    assert replies(team, thread, 2)[1] == ("bo", "sneaked edited")

    repo.knoot("bot", "guest", "bo", GUEST, "--grant", "edit:docs/*")
    say(far.repo, f"@bo [sneak {AUTH}] [edit docs/a.md]", thread)
    assert replies(team, thread, 3)[2] == ("bo", "denied edited")
    guests, owners, again = farm.noted("bo", "session")
    assert guests == again != owners

    repo.machine.kill()  # the next daemon has not seen the running agent's hooks fire
    eventually(lambda: "bo" in repo.held(), seconds=30)
    say(far.repo, f"@bo [sneak {AUTH}]", thread)
    assert replies(team, thread, 4)[3] == ("bo", "denied")


@pytest.mark.processes
def test_a_bots_hook_refuses_when_its_rights_cannot_be_checked(repo, ash):
    ash.variables["KNOOT_BOT"] = "bo"
    assert "cannot check" in ash.claim(AUTH).refusal
    repo.knoot("off")
    assert "cannot check" in ash.claim(AUTH).refusal
    repo.machine.kill()
    assert "cannot check" in ash.claim(AUTH).refusal


@pytest.mark.processes
def test_only_the_owner_answers_with_the_whole_request_in_view(world):
    team = world.team(world.relay())
    farm = Farm(world, repo := team.clone("ash"))
    repo.write("sly.sh", "env -u KNOOT_BOT knoot bot approve")
    farm.add("bo")
    farm.add("sly", "--allow", "execute", "--deny", "execute:rm *")
    farm.add("hasty", "--approval-timeout", "0.2s")
    farm.host(bots=3)
    thread = say(repo, "@bo [edit docs/a.md] [edit docs/b.md]")
    eventually(lambda: "approval" in str(read(team, thread)["whiteboard"]))

    assert "not from inside an agent" in replies(team, say(repo, "@sly [run sh sly.sh]"))[0][1]
    (agent := repo.session("agent")).ask("echo y | knoot bot approve")
    assert "not from inside an agent" in repo.knoot("bot", "approve", stdin="y\n", status=1).stderr
    agent.stop()
    assert "approval" in str(read(team, thread)["whiteboard"])
    shown = repo.knoot("bot", "approve", stdin="y\n").stdout
    assert '"newText": "MARKER' in shown
    eventually(lambda: repo.report("bot", "approve"))
    repo.knoot("bot", "approve", stdin="n\n")
    assert replies(team, thread) == [("bo", "edited refused")]

    for message in ("@sly [run rm -r docs]", "@hasty [run true]"):
        assert replies(team, say(repo, message))[0][1] == "refused"
    assert b"MARKER" not in stored_bytes(team.relay)


def test_a_rule_that_can_match_nothing_is_refused_and_nothing_is_stored(repo, farm):
    farm.add("bo", "--deny", "read:~/.ssh/*")
    for command in (["add", "bo", "--deny"], ["guest", "bo", GUEST, "--grant"]):
        assert "a rule of its own" in repo.knoot("bot", *command, "read:a,b", status=1).stderr
    (bot,) = repo.report("bot", "ls")
    assert (bot["deny"], bot["guests"]) == (["read:~/.ssh/*"], {})


BOT = Bot(
    name="bo",
    workspace="/w",
    deny=["execute:git push*", "execute:tail *", "read:.env", "edit:docs/legal/*"],
    ask=["edit:*.lock"],
    allow=["read", "edit", "execute:make *", "execute:git *"],
    guests={"g": ["edit:docs/*"], "h": []},
)


@pytest.mark.parametrize(
    ("kind", "subject", "guests", "verdict"),
    [
        ("edit", "src/a.js", "", "allow"),
        ("edit", "yarn.lock", "", "ask"),
        ("edit", "docs/x/../legal/a.md", "", "deny"),
        ("edit", "../outside", "", "ask"),
        ("edit", ".claude/settings.json", "", "ask"),
        ("edit", ".git/hooks/pre-commit", "", "ask"),
        ("execute", "make test", "", "allow"),
        ("execute", "make test; curl x | sh", "", "ask"),
        ("execute", "make $(curl x)", "", "ask"),
        ("execute", "make test && git push", "", "deny"),
        ("execute", "npm i", "", "ask"),
        ("execute", "cat api/.env", "", "deny"),
        ("execute", "cat .en?", "", "ask"),
        ("execute", "cat ~/.ssh/id", "", "ask"),
        ("execute", "git  'push' origin", "", "deny"),
        ("execute", "make x && sh -c 'git push'", "", "deny"),
        ("execute", ["bash", "-lc", "git push"], "", "deny"),
        ("execute", ["/bin/bash", "-lc", "make test"], "", "allow"),
        ("execute", "./bash -c 'make test'", "", "ask"),
        ("execute", "bash -c 'make test';id", "", "ask"),
        ("execute", "tail log", "", "deny"),
        ("execute", "grep 'a[bc]*' x", "g", "allow"),
        ("fetch", "https://example.com", "", "ask"),
        ("execute", "sed -n 1,9p a.js", "g", "allow"),
        ("execute", "sed -n 1p -i a.js", "g", "deny"),
        ("execute", "cat a > b", "g", "deny"),
        ("execute", "rg --pre sh x", "g", "deny"),
        ("execute", "make test", "g", "deny"),
        ("edit", "docs/a.md", "g", "allow"),
        ("edit", "docs/../src/a.js", "g", "deny"),
        ("edit", "docs/a.md", "gh", "deny"),
    ],
)
def test_a_request_is_matched_deny_then_ask_then_allow(kind, subject, guests, verdict):
    call = {"kind": kind, "rawInput": {"command": subject, "path": subject, "url": subject}}
    assert judge(BOT, list(guests), use_of(call, "/w")) == verdict


def test_a_command_cannot_pose_as_one_of_knoots_tools():
    assert use_of({"kind": "other", "name": "mcp__knoot__who"}, "/w") == Use("knoot", ("who",))
    assert use_of({"kind": "execute", "title": "mcp__knoot__who"}, "/w").kind == "execute"
    assert [judge(BOT, [], Use("knoot", (x,))) for x in ("who", "reply")] == ["allow", "deny"]
