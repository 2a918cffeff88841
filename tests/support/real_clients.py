"""Setting up for the real agent CLIs, and the tool calls of their scripted models."""

from tests.support.memory import code_for
from tests.support.mock_model import Call
from tests.support.world import FILES, Repo


def set_up(world, *names, agents=(), **settings):
    """A relay, and for each name a machine with a clone, by `knoot init` and `join` alone."""
    team = world.team(world.relay(**{"KNOOT_RELAY_TOKEN": "operator-secret"} | settings))
    team.origin.git("remote", "add", "origin", "git@example.com:acme/app.git")
    team.origin.knoot("init", "--relay", team.relay.url, *(f"--agent={x}" for x in agents))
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
        repo.knoot("init")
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
