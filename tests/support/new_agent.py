"""What the tests of any agent's module have in common."""

import json

from knoot.agents import calls


def tool_call(payload, agent, **variables):
    """What knoot makes of the one tool call in a payload."""
    (tool,) = calls.parse(json.dumps(payload).encode(), ["--agent", agent], "/", variables).tools
    return tool


def send(repo, payload, *agents, user):
    """Runs the hook once as each of them, as for a file of each. Returns the answers not empty."""
    options = {"stdin": json.dumps(payload), "cwd": repo.root, "KNOOT_USER": user}
    printed = [repo.machine.run("knoot-hook", "--agent", x, **options).stdout for x in agents]
    return [json.loads(answer) for answer in printed if answer]


def run_hooks(repo, payload, event, *files, **variables):
    """As an agent would that runs each command of those files in turn, and waits for it."""
    entries = [x for file in files for x in read(repo, file)["hooks"].get(event, ())]
    commands = [hook["command"] for entry in entries for hook in entry.get("hooks", [entry])]
    options = {"stdin": json.dumps(payload), "cwd": repo.root} | variables
    printed = [repo.machine.run("sh", "-c", command, **options).stdout for command in commands]
    return [json.loads(answer) for answer in printed if answer]


def read(repo, path):
    return json.loads((repo.root / path).read_text())


def hooks_check(repo):
    """The line of `knoot status` about hooks."""
    checks = repo.report("status", status=None)["checks"]
    return next(check for check in checks if check["name"] == "hooks")


def assert_init_can_be_repeated_and_undone(repo, agent, title):
    """Whatever the repository holds by now is its owner's."""

    def contents():
        paths = (x for x in repo.root.rglob("*") if ".git" not in x.parts)
        return {x: x.is_file() and x.read_bytes() for x in paths if x.name != ".knoot.toml"}

    before = contents()
    assert title not in hooks_check(repo)["detail"]
    repo.knoot("init", "--agent", agent)
    installed, check = contents(), hooks_check(repo)
    assert (check["level"], title in check["detail"]) == ("ok", True)
    repo.knoot("init", "--agent", agent)
    assert contents() == installed != before
    repo.knoot("init", "--remove")
    assert contents() == before
