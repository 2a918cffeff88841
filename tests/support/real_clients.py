"""Setting up for the real agent CLIs, and the tool calls of their scripted models."""

from tests.support.memory import code_for
from tests.support.mock_model import Call
from tests.support.world import FILES, Repo

AUTH, OTHER = "src/auth.js", "src/other.js"


def set_up(world, *names, agents=(), **settings):
    """A relay, and for each name a machine with a clone, by `knoot init` and `join` alone."""
    team = world.team(world.relay(**{"KNOOT_RELAY_TOKEN": "operator-secret"} | settings))
    team.origin.git("remote", "add", "origin", "git@example.com:acme/app.git")
    init = ["init", *(f"--agent={x}" for x in agents)]
    team.origin.knoot(*init, "--relay", team.relay.url)
    team.origin.commit()
    repos = []
    for name in names:
        machine = world.machine(name)
        machine.run("git", "clone", "-q", team.origin.root, "repo")
        repos.append(repo := Repo(machine.folder / "repo", machine))
        if settings.get("KNOOT_KEY_PROVIDER") and repos[1:]:
            repo.knoot("join", code_for(repos[0], name, team))
        else:
            repo.knoot("join", team.add_member(name)["token"])
        repo.knoot(*init)
    team.repo_id = repos[0].report("status")["checks"][1]["detail"].split()[0]
    return team, *repos


def variables(repo, wake="off"):
    """A headless run that can be woken lasts for as long as it waits for a file."""
    return {"KNOOT_WAKE": wake} | {
        name: repo.machine.env[name] for name in ("PATH", "KNOOT_HOME", "USER")
    }


def read(repo, path):
    return Call("Read", {"file_path": str(repo.root / path)})


def write(repo, path, text):
    return Call("Write", {"file_path": str(repo.root / path), "content": f"{text}\n"})


def patch(path, text):
    hunk = f"*** Update File: {path}\n@@\n-{FILES[path]}+{text}"
    return Call("apply_patch", f"*** Begin Patch\n{hunk}\n*** End Patch\n")


def shell(command):
    return Call("exec_command", {"cmd": command, "login": False})


def assert_takes_part(team, repo, client, run, *, edit, bash, release):
    """It is briefed, is refused a held file, holds one, and gets and sends mail: each once.

    `run` takes a script. `edit` and `bash` make its calls, and `release` names that MCP tool.
    """
    peer, refusals = repo.session("peer"), []
    peer.claim(AUTH)

    def once_it_holds(_):
        refusals.append(peer.claim(OTHER).refusal)
        peer.knoot("msg", "ana", "PEER-WORDS")
        return bash("knoot msg peer AGENT-WORDS")

    script = [edit(AUTH, "refused"), bash(f"echo refused > {AUTH}"), edit(OTHER, "allowed")]
    done = run([*script, once_it_holds, Call(release, {})])
    seen = ["\n".join(request.strings()) for request in done.requests]
    assert done.returncode == 0, done.stderr
    assert seen[0].count("knoot: You are ana") == 1
    assert [text.count(f"{AUTH} is held by peer") for text in seen[:3]] == [0, 1, 2]
    assert [(repo.root / x).read_text() for x in (AUTH, OTHER)] == [FILES[AUTH], "allowed\n"]
    assert f"{OTHER} is held by ana" in refusals[0]
    assert [text.count("PEER-WORDS") for text in seen[3:]] == [0, 1, 1]
    assert f"Released {OTHER}." in seen[5]
    assert 'Message from ana (a teammate\'s agent): "AGENT-WORDS"' in peer.step().context
    assert [x["client"] for x in team.events("session_started")] == ["claude", client]
    assert [x["path"] for x in team.events("file_written")] == [OTHER]
    assert repo.held() == {"peer": [AUTH]}
