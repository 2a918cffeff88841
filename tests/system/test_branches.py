import pytest

from tests.support.session import SILENCE
from tests.support.world import eventually

pytestmark = pytest.mark.slow

AUTH, OTHER = "src/auth.js", "src/other.js"


def change(tree, *paths):
    """By an agent that is then gone."""
    author = tree.session("author")
    for path in paths:
        author.edit(path)
    author.end()


@pytest.fixture
def feature(repo):
    tree = repo.worktree("feature")
    change(tree, AUTH)
    return tree


def fates(team, path=AUTH):
    """What the log says has become of the changes to a file."""
    return [
        event.get("reason") or event.get("branch") or "committed"
        for event in team.events("change_committed", "change_moved", "change_settled")
        if event["path"] == path
    ]


def comes_to(team, fate, path=AUTH):
    return eventually(lambda: fates(team, path)[-1:] == [fate])


@pytest.mark.parametrize("path", [AUTH, "Cargo.lock"])
def test_one_file_on_two_branches_gets_no_word(team, ash, bo, far, path):
    far.repo.git("switch", "-qc", "feature")
    ash.edit(path)
    assert far.edit(path) == ash.step() == SILENCE
    assert team.events("overlap") == []
    assert bo.claim(path) != SILENCE


def test_a_brief_lists_only_what_changed_on_this_branch(repo, ash):
    ash.prompt()
    change(repo.worktree("feature"), AUTH)
    change(repo, OTHER)
    assert f"Changed since your last turn: {OTHER} (author)." in ash.prompt().context


def test_a_repository_can_refuse_other_branches_too(team):
    repo = team.clone("ash", other_branch="refuse")
    repo.session("ash").edit(AUTH)
    assert repo.worktree("feature").session("bo").claim(AUTH).refusal


def test_a_change_outlives_its_worktree_and_ends_with_its_branch(team, repo, feature):
    feature.commit()
    repo.git("worktree", "remove", feature.root)
    comes_to(team, "committed")
    repo.git("branch", "-D", "feature")
    comes_to(team, "discarded")


@pytest.mark.parametrize("how", [["--ff-only"], ["--no-ff", "--no-edit"], ["--squash"]])
def test_it_ends_with_a_merge(team, repo, feature, how):
    feature.commit()
    comes_to(team, "committed")
    repo.git("merge", *how, "feature")
    repo.git("commit", "-q", "--allow-empty", "-m", "merged")
    repo.write(AUTH, "and the trunk moves on")
    repo.commit()
    comes_to(team, "merged")


@pytest.mark.parametrize("committed", [False, True])
def test_it_ends_when_it_is_discarded(team, feature, committed):
    if committed:
        feature.commit()
        comes_to(team, "committed")
    feature.git("reset", "-q", "--hard", "main")
    comes_to(team, "discarded")


@pytest.mark.parametrize("path", [AUTH, "untracked.js"])
def test_a_stashed_change_still_stands(team, feature, path):
    change(feature, path, OTHER)
    feature.git("stash", "-u", "--", path)
    feature.git("restore", OTHER)
    comes_to(team, "discarded", OTHER)  # so the tree has been looked at since
    assert fates(team, path) == []
    feature.git("stash", "drop")
    comes_to(team, "discarded", path)


def test_so_does_one_that_a_rebase_has_set_aside(team, repo, feature):
    change(repo, OTHER)
    feature.git("commit", "--allow-empty", "-qm", "empty")
    feature.git("rebase", "--autostash", "--exec", "false", "main", status=1)
    repo.git("restore", OTHER)
    comes_to(team, "discarded", OTHER)
    feature.git("rebase", "--continue")
    feature.commit()
    comes_to(team, "committed")
    assert fates(team) == ["committed"]


@pytest.mark.parametrize("renaming", [["branch", "-m"], ["switch", "-c"]])
def test_a_committed_change_follows_its_branchs_new_name(team, repo, renaming):
    tree = repo.worktree("feature")
    if "switch" in renaming:
        tree.git("switch", "--detach")
    change(tree, AUTH)
    tree.commit()
    comes_to(team, "committed")
    tree.git(*renaming, "renamed")
    eventually(lambda: "renamed" in fates(team))


@pytest.mark.parametrize("committed", [False, True])
def test_a_change_follows_its_author_to_a_new_branch(team, feature, committed):
    feature.git("switch", "-qc", "renamed")
    if committed:
        feature.commit()
    eventually(lambda: "renamed" in fates(team))


@pytest.mark.journey
def test_a_restarted_daemon_still_follows_its_changes(team, repo, feature):
    repo.machine.kill()
    feature.git("restore", AUTH)
    repo.knoot("who")
    comes_to(team, "discarded")


def test_a_detached_head_is_its_own_branch(ash, bo, far):
    for session in (ash, far):
        session.repo.git("switch", "-q", "--detach")
    ash.edit(AUTH)
    ash.repo.commit()
    assert bo.claim(AUTH).refusal
    assert not far.claim(AUTH).refusal


def test_a_rebase_is_still_work_on_its_branch(ash, far):
    ash.repo.write("new", "")
    ash.repo.commit()
    ash.repo.git("rebase", "--exec", "false", "HEAD~", status=1)
    ash.edit(AUTH)
    assert far.claim(AUTH).refusal


def test_switching_to_a_holders_branch_is_noticed(ash, far):
    far.repo.git("switch", "-qc", "feature")
    ash.edit(AUTH)
    far.edit(AUTH)
    far.repo.git("switch", "-q", "main")
    assert "held by ash" in far.claim(AUTH).refusal
    eventually(lambda: "Double claim" in ash.step().context)


def test_switching_away_frees_the_file_with_no_hook_running(ash, far):
    ash.edit(AUTH)
    assert far.claim(AUTH).refusal
    ash.repo.git("switch", "-qc", "feature")
    assert "the branch changed" in eventually(lambda: far.step().context)
    assert not far.claim(AUTH).refusal
