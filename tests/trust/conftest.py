import pytest

from tests.support.bots import Farm
from tests.support.world import Repo


@pytest.fixture
def farm(world, repo):
    """Of ash, with one bot that is running."""
    made = Farm(world, repo)
    repo.knoot("init")  # a guest's turn needs the hooks
    made.add("bot", hooked=True)
    made.host(bots=1)
    return made


@pytest.fixture
def join(world):
    """Puts a clone's repository on a new machine, and runs `knoot join` there."""

    def run(repo, *arguments, name="second"):
        machine = world.machine(name)
        machine.run("git", "clone", "-q", repo.root, "repo")
        clone = Repo(machine.folder / "repo", machine)
        clone.write(".knoot.toml", (repo.root / ".knoot.toml").read_text())
        done = clone.knoot("join", *arguments)
        clone.said = done.stdout + done.stderr
        return clone

    return run
