import pytest

from tests.support.branches import BASE, Pair


@pytest.fixture
def _compares_branches_only_when_asked():
    """Here it does so by itself, as it does for users."""


@pytest.fixture
def started(team):
    """The team's repository, with files that have room for two sides to work in."""
    for path, text in BASE.items():
        team.origin.write(path, text)
    team.origin.commit()
    return team


@pytest.fixture
def near(started):
    repo = started.clone("ash")
    return Pair(repo.worktree("one"), repo.worktree("two"), repo)


@pytest.fixture
def apart(started):
    repo, other = started.clone("ash"), started.clone("bo")
    other.git("switch", "-qc", "two")
    return Pair(repo.worktree("one"), other, repo)


@pytest.fixture(params=["near", "apart"])
def pair(request):
    """Branches `one` and `two`: in worktrees of one clone, and on two machines."""
    return request.getfixturevalue(request.param)
