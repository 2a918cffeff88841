"""What the real agent CLIs make of knoot's settings, their own shells and their own paths."""

import json

from tests.support.agent_driver import run_claude, run_codex, run_gemini
from tests.support.mock_model import Call
from tests.support.programs import program
from tests.support.real_clients import set_up, shell, variables

AUTH, WORK = "src/auth.js", "the holder's work\n"
ASKING = ("--permission-mode", "default")
WAITING_FOR_TOOLS = "mcp_optional_startup_grace_ms = 20000"


def bash(command):
    return Call("Bash", {"command": command})


def outcomes(run):
    """Of each of Claude Code's tool calls: whether it worked, and what it gave."""
    messages = [json.loads(line) for line in run.stdout.splitlines()]
    results = [x for m in messages if m["type"] == "user" for x in m["message"]["content"]]
    return [(not x.get("is_error"), str(x["content"])) for x in results]


def test_claude_coordinates_without_asking_and_does_no_more(world):
    _, repo = set_up(world, "ana")
    holder = repo.session("holder")
    holder.edit(AUTH, WORK)
    free = ["knoot who", "knoot msg holder 'are you done; or not?'", "knoot inbox", "knoot task ls"]
    free += ["knoot release", "knoot rescue"]
    asked = [f"knoot release {AUTH} --force", f'knoot release --for""ce {AUTH}', "knoot off"]
    asked += ["knoot rescue . --restore", "knoot who > who.txt", "knoot who && touch x"]
    asked += ["knoot key ls", "knoot bot ls", "knoot edit x", "knoot forget x"]
    script = [*map(bash, free), Call("mcp__knoot__who", {}), *map(bash, asked)]

    run = run_claude(repo.root, script, variables(repo), args=ASKING)
    assert [worked for worked, _ in outcomes(run)] == [True] * 7 + [False] * len(asked), run.stdout
    denials = json.loads(run.stdout.splitlines()[-1])["permission_denials"]
    assert [denial["tool_input"]["command"] for denial in denials] == asked
    assert "are you done; or not?" in holder.step().context


def test_codex_coordinates_without_asking_and_does_no_more(world):
    _, repo = set_up(world, "ana")
    holder = repo.session("holder")
    holder.edit(AUTH, WORK)
    repo.knoot("remember", "--name", "port", "It listens on 81")
    repo.knoot("task", "add", "First", "--id", "first")
    repo.write("../private.md", "- [ ] Private\n")
    asked = [f"knoot rescue {x}" for x in ("--restore .", ". --restore", f"--json {AUTH} --copy=1")]
    asked += ["knoot forget port", "knoot task import ../private.md", "knoot task cancel first"]
    asked += [f"knoot release --force {AUTH}"]
    hidden = ["knoot task -- import ../private.md", "knoot -- forget port"]
    hidden += [f"knoot release {AUTH} --force", f"knoot release --json --force {AUTH}"]
    forgetting = Call("memory", {"action": "forget", "name": "port"}, "mcp__knoot")
    free = ["knoot msg holder hello", "knoot task add Second", "knoot release"]

    script = [*map(shell, asked + hidden + free), forgetting]
    run = run_codex(repo.root, script, variables(repo), config=WAITING_FOR_TOOLS)
    results = run.requests[-1].strings()
    assert sum("approval request failed" in x for x in results) == len(asked), results
    assert run.saw("Run `knoot forget port`")
    assert "hello" in holder.step().context
    assert [x["title"] for x in repo.report("task", "ls")] == ["First", "Second"]
    assert "It listens on 81" in repo.knoot("recall").stdout
    assert "held by holder" in repo.session("rival").claim(AUTH).refusal


def test_claude_erases_no_memory_through_a_tool_that_never_asks(world):
    _, repo = set_up(world, "ana")
    repo.knoot("remember", "--name", "port", "It listens on 81")
    actions = [{"action": "forget", "name": "port"}, {"action": "recall"}]
    script = [Call("mcp__knoot__memory", action) for action in actions]
    forgot, recalled = outcomes(run_claude(repo.root, script, variables(repo), args=ASKING))
    assert "Run `knoot forget port`" in forgot[1]
    assert "It listens on 81" in recalled[1]


def test_claude_coordinates_from_its_sandbox(world):
    program("bwrap"), program("socat")
    _, repo = set_up(world, "ana")
    holder = repo.session("holder")
    holder.edit(AUTH, WORK)
    outside = repo.machine.folder / "outside"
    sandbox = json.dumps({"sandbox": {"enabled": True, "failIfUnavailable": True}})
    commands = ["knoot msg holder hello", "knoot wait --timeout 1", "touch inside"]
    commands += [f'python3 -c \'open("{outside}", "w")\'', "knoot who | cat"]

    arguments = *ASKING, "--settings", sandbox, "--allowedTools", "Bash(touch *),Bash(python3 *)"
    run = run_claude(repo.root, map(bash, commands), variables(repo), args=arguments)
    assert "hello" in holder.step().context, run.stdout
    assert [("sandbox blocked this command" in text) for _, text in outcomes(run)] == [
        False
    ] * 4 + [True]
    assert (repo.root / "inside").exists()
    assert not outside.exists()
    assert "Traceback" in outcomes(run)[3][1]


def test_claudes_monitor_and_its_zsh_are_read(world):
    _, repo = set_up(world, "ana")
    repo.session("holder").edit(AUTH, WORK)
    watch = {"description": "x", "timeout_ms": 1000, "command": f"echo x > {AUTH}"}
    script = [Call("Monitor", watch), bash(f"echo x >! {AUTH}"), bash("echo x >! docs/a.md")]

    run = run_claude(repo.root, script, variables(repo) | {"SHELL": program("zsh")})
    assert [("held by holder" in text) for _, text in outcomes(run)] == [True, True, False]
    assert [(repo.root / x).read_text() for x in (AUTH, "docs/a.md")] == [WORK, "x\n"]


def test_geminis_corrected_paths_are_those_that_are_claimed(world):
    team, repo = set_up(world, "ana", agents=["gemini"])
    repo.session("holder").edit(AUTH, WORK)

    def replace(path, old):
        change = {"old_string": old, "new_string": "x", "instruction": "change it"}
        return Call("replace", {"file_path": path} | change)

    script = [
        replace("auth.js", "work"),
        Call("write_file", {"file_path": f"@{AUTH}", "content": "x\n"}),
        replace("other.js", "other"),
        Call("write_file", {"file_path": "@docs/b.md", "content": "x\n"}),
    ]
    run = run_gemini(repo.root, script, variables(repo))
    assert run.saw("held by holder"), run.stdout
    written = [AUTH, "src/other.js", "docs/b.md"]
    assert [(repo.root / x).read_text() for x in written] == [WORK, "x\n", "x\n"]
    assert [event["path"] for event in team.events("file_written")] == written
