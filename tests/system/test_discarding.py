"""What the log says has become of a write, however it was thrown away."""

import pytest

from tests.support.web import Person, text_of
from tests.support.world import eventually

pytestmark = pytest.mark.slow

AUTH, OTHER, NEW = "src/auth.js", "src/other.js", "src/new.js"
FATES = ("change_committed", "change_moved", "change_settled")


def fates(team, path=AUTH):
    """Each with the commit that it names, if any."""
    found = (x for x in team.events(*FATES) if x["path"] == path)
    return [(x.get("reason") or x.get("branch") or "committed", x.get("commit")) for x in found]


def commit(tree):
    tree.commit()
    return tree.git("rev-parse", "HEAD")


def test_every_way_to_discard_is_told_alike_by_why_and_the_console(team, repo, ash):
    ways = {
        "checked-out": "git checkout -- {}",
        "restored": "git restore {}",
        "reset": "git add {} && git reset --hard",
        "dropped": "git stash && git stash drop",
        "rewritten": "echo first > {}",
    }
    for path in ways:
        ash.edit(path, "first\n")
    first = commit(repo)
    ways |= {"removed": "rm {}", "cleaned": "git clean -f {}"}
    for path, command in ways.items():
        ash.edit(path)
        ash.run(command.format(path))
    ash.stop()

    owner = Person(team.relay).enter_with(team.key)
    for path in ways:
        said = f"{path} on main was discarded"
        if path not in ("removed", "cleaned"):
            said += f"; an earlier one stays in {first[:10]}"
        assert [fate for fate, _ in eventually(lambda x=path: fates(team, x))] == ["discarded"]
        assert repo.knoot("why", path).stdout.endswith(f"{said}\n")
        assert said in text_of(owner.get(f"/app/repos/{team.repo_id}?file={path}"))


def test_the_earlier_commit_is_still_followed_to_its_merge(team, repo):
    ash = (feature := repo.worktree("feature")).session("ash")
    ash.edit(AUTH)
    ash.stop()
    first = commit(feature)
    eventually(lambda: fates(team))
    ash.edit(AUTH)
    second = commit(feature)
    ash.stop()
    eventually(lambda: fates(team)[1:])
    feature.git("reset", "--hard", first)
    eventually(lambda: fates(team)[2:])
    repo.git("merge", "feature")
    eventually(lambda: fates(team)[3:])
    assert fates(team) == [
        ("committed", first),
        ("committed", second),
        ("discarded", first),
        ("merged", None),
    ]


def test_a_stashed_write_is_not_taken_for_the_commit_before_it(team, repo, ash):
    ash.edit(AUTH)
    first = commit(repo)
    ash.edit(AUTH)
    repo.git("stash")
    ash.edit(OTHER)
    repo.git("restore", OTHER)
    ash.stop()
    eventually(lambda: fates(team, OTHER))  # so the tree has been looked at since
    assert fates(team) == []
    repo.git("stash", "drop")
    assert eventually(lambda: fates(team)) == [("discarded", first)]


@pytest.mark.parametrize("branch", ["main", "feature"])
def test_nor_is_a_discarded_one_taken_for_a_commit_that_was_pulled(team, repo, branch):
    repo.git("switch", "-qC", branch)
    ash = repo.session("ash")
    ash.edit(AUTH)
    ash.edit(NEW)
    repo.git("restore", AUTH)
    repo.commit()
    team.origin.write(AUTH, "a colleague's\n")
    team.origin.commit()
    repo.git("pull", "--rebase", "origin", "main")
    ash.stop()
    assert eventually(lambda: fates(team)) == [("discarded", None)]
    assert fates(team, NEW) == [("committed", repo.git("rev-parse", "HEAD"))]


def test_a_write_that_comes_back_by_a_pull_was_committed(team, repo, ash):
    ash.edit(AUTH)
    repo.git("switch", "-qc", "proposal")
    made = commit(repo)
    repo.git("push", "origin", "proposal:main")
    repo.git("switch", "-q", "main")
    repo.git("pull")
    ash.stop()
    assert eventually(lambda: fates(team))[-1] == ("committed", made)
