"""Bots on the real ACP adapters. Only the model is scripted."""

import pytest

from tests.support.agent_driver import claude_env, codex_env, gemini_env, require_offline
from tests.support.bots import Farm, notice, replies, say
from tests.support.mock_model import Call, MockModel, Say
from tests.support.real_clients import patch, read, set_up, shell, write
from tests.support.world import FILES, SCRIPTS, eventually

AUTH = "src/auth.js"


def environment(agent, home, url, repo):
    if agent == "codex":
        variables = codex_env(home, url, repo.root)
    else:
        variables = {"claude": claude_env, "gemini": gemini_env}[agent](home, url)
    return variables | {"PATH": repo.machine.env["PATH"], "GEMINI_MODEL": "gemini-2.5-pro"}


def slow_down_the_mcp_server(world):
    """As a busy machine does. Codex leaves out the tools of one that takes over a second."""
    knoot = world.place("slow") / "knoot"
    knoot.write_text(f'#!/bin/sh\n[ "$1" != mcp ] || sleep 3\nexec "{SCRIPTS}/knoot" "$@"\n')
    knoot.chmod(0o755)
    world.path.insert(0, knoot.parent)


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_bot_edits_under_a_lease_and_picks_up_where_it_left_off(world, agent):
    require_offline()
    slow_down_the_mcp_server(world)
    team, repo, guest = set_up(world, "ana", "gus")
    farm, refusals = Farm(world, repo), []
    for name in ("fixer", "other"):
        repo.knoot("bot", "add", name, "--agent", agent, "--allow", "edit")
    repo.knoot("bot", "guest", "fixer", "gus@example.com")
    edit = (
        [read(repo, AUTH), write(repo, AUTH, "new")] if agent == "claude" else [patch(AUTH, "new")]
    )
    asking = Call("mcp__knoot__who", {}) if agent == "claude" else Call("who", {}, "mcp__knoot")

    def meanwhile(_):
        refusals.append(repo.session("peer").claim(AUTH).refusal)
        return Say("Fixed")

    with MockModel([*edit, Say("I may not"), *edit, asking, meanwhile]) as model:
        variables = environment(agent, world.place("home"), model.url, repo)
        host = farm.host("--daemon", bots=2, **variables)
        assert replies(team, say(guest, "@fixer edit it"), seconds=90) == [("fixer", "I may not")]
        assert "This turn was started by a guest" in model.requests[-1]
        assert (repo.root / AUTH).read_text() == FILES[AUTH]

        thread = say(repo, "Please fix the login")
        assert replies(team, thread, seconds=90) == [("fixer", "Fixed")]
        assert "held by fixer" in refusals[0]
        assert "other  main" in model.requests[-1]
        assert (repo.root / AUTH).read_text() == "new\n"
        assert "other | working" not in farm.said

        host.kill()
        eventually(lambda: "fixer" not in repo.held())
        farm.host("--daemon", bots=2, **variables)

        def next_request(number):
            say(repo, "@fixer and now?", thread)
            replies(team, thread, number, seconds=90)
            return model.requests[-1]

        resumed = next_request(2)
        assert ("other  main" in resumed, "Recap of" in resumed) == (True, False)
        repo.knoot("bot", "add", "fixer", "--workspace", "src")
        moved = next_request(3)
        assert ("other  main" in moved, "Recap of" in moved, "fix the login" in moved) == (
            False,
            True,
            True,
        )
    assert [x["handle"] for x in team.events("session_started")].count("ana") == 0


def test_gemini_answers_as_a_bot(world):
    require_offline()
    team, repo = set_up(world, "ana", agents=["gemini"])
    repo.knoot("bot", "add", "gem", "--agent", "gemini", "--allow", "edit")
    with MockModel(
        [Call("write_file", {"file_path": AUTH, "content": "new\n"}), Say("Done")]
    ) as model:
        Farm(world, repo).host(
            bots=1, **environment("gemini", world.place("home"), model.url, repo)
        )
        assert replies(team, say(repo, "Fix it"), seconds=90) == [("gem", "Done")]
    assert [(x["handle"], x["path"]) for x in team.events("claim_acquired")] == [("gem", AUTH)]


SECRETS = {".env": "KEY=in-dotenv", "tls/site.pem": "KEY=in-pem", "../outside": "KEY=outside"}


def looks(agent, repo):
    """Calls that need nobody, calls that reach a secret, and the one that is approved."""
    if agent == "gemini":
        free = [Call("grep_search", {"pattern": "other", "dir_path": "src"})]
        kept = [Call("grep_search", {"pattern": "KEY"})]
        kept += [Call("run_shell_command", {"command": "cat site.pem", "dir_path": "tls"})]
        unasked = Call("grep_search", {"pattern": "KEY", "dir_path": "src", "no_ignore": True})
        return [*free, unasked], kept, Call("read_file", {"file_path": "tls/site.pem"})
    run = shell if agent == "codex" else lambda command: Call("Bash", {"command": command})
    kept = [
        run("grep -r KEY ."),
        run(f"cat {repo.root}/../outside"),
        run("base64 .env | base64 -d"),
    ]
    if agent == "codex":
        return [run("rg -n other src | head")], kept, run("cat tls/site.pem")
    # The host is not told where the shell is, and from the top this would name no ignored file.
    kept += [read(repo, ".env"), run("cat debug.log")]
    free = [run("rg -n other src | head"), run("cd src && ls")]
    return free, [kept[-1], *kept[:-1]], read(repo, "tls/site.pem")


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])
def test_a_default_bot_gets_a_secret_only_when_its_owner_says_so(world, agent):
    require_offline()
    team, repo = set_up(world, "ana", agents=[agent])
    repo.write(".gitignore", ".env\n/src/debug.log\n")
    for path, text in (SECRETS | {"src/debug.log": "KEY=in-log"}).items():
        repo.write(path, text)
    repo.knoot("bot", "add", "bo", "--agent", agent)
    free, kept, wanted = looks(agent, repo)
    # Codex cannot be made to ask, so it is refused, and prompted again with its owner's answers.
    stop = [Say("Waiting")] * (agent == "codex")
    script = [*free, *kept, *stop, Say("I may not"), wanted, *stop, *[wanted] * len(stop)]

    def answer(word):
        eventually(lambda: repo.report("bot", "approve"), seconds=90)
        return repo.knoot("bot", "approve", stdin=f"{word}\n").stdout

    with MockModel([*script, Say("Here it is")]) as model:
        Farm(world, repo).host(bots=1, **environment(agent, world.place("home"), model.url, repo))
        thread = say(repo, "@bo what is in @.env and @tls/site.pem today?")
        for _ in kept:
            answer("n")
        assert replies(team, thread, seconds=90) == [("bo", "I may not")]
        assert "other.js" in model.requests[-1]
        assert not any("KEY=" in request for request in model.requests)

        say(repo, "@bo read the certificate", thread)
        assert "site.pem" in answer("y")
        assert replies(team, thread, 2, seconds=90)[1] == ("bo", "Here it is")
        assert "KEY=in-pem" in model.requests[-1]


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_bot_whose_reads_nothing_would_check_takes_no_turn(world, agent):
    require_offline()
    team, repo = set_up(world, "ana")
    repo.knoot("init", "--remove", "--agent", agent)
    repo.knoot("bot", "add", "bo", "--agent", agent)
    with MockModel([]) as model:
        Farm(world, repo).host(bots=1, **environment(agent, world.place("home"), model.url, repo))
        assert notice(team, say(repo, "@bo hello"), "nothing would check what it reads")
        assert not any("hello" in request for request in model.requests)
