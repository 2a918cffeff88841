import pytest

from tests.support.session import SILENCE
from tests.support.world import eventually

pytestmark = pytest.mark.slow

AUTH = "src/auth.js"
MEET = "meet at merge"


@pytest.fixture
def feature(repo):
    """A worktree whose agent has changed the file, and is gone."""
    tree = repo.worktree("feature")
    author = tree.session("author")
    author.prompt("Add token refresh")
    author.edit(AUTH)
    author.end()
    return tree


def newcomer_hears(repo, path=AUTH):
    session = repo.session("newcomer")
    heard = session.claim(path)
    session.end()
    assert not heard.refusal
    return heard.context


def test_both_are_told_once(ash, far):
    far.repo.git("switch", "-qc", "feature")
    ash.edit(AUTH)
    warning = far.edit(AUTH).context
    assert all(part in warning for part in (AUTH, "ash", "branch main", MEET))
    assert "branch feature" in eventually(lambda: ash.step().context)
    for session in (ash, far):
        assert session.stop() == session.edit(AUTH) == session.step() == SILENCE


def test_a_repository_can_refuse_other_branches_too(team):
    repo = team.clone("ash", other_branch="refuse")
    repo.session("ash").edit(AUTH)
    assert repo.worktree("feature").session("bo").claim(AUTH).refusal


def test_the_warning_outlives_the_lease_the_commit_and_the_worktree(repo, feature):
    assert '"Add token refresh"' in newcomer_hears(repo)
    feature.commit()
    assert MEET in newcomer_hears(repo)
    repo.git("worktree", "remove", feature.root)
    assert MEET in newcomer_hears(repo)
    repo.git("branch", "-D", "feature")
    assert newcomer_hears(repo) == ""


@pytest.mark.parametrize("how", [["--ff-only"], ["--no-ff", "--no-edit"], ["--squash"]])
def test_it_ends_with_a_merge(team, repo, feature, how):
    feature.commit()
    assert MEET in newcomer_hears(repo)
    repo.git("merge", *how, "feature")
    repo.git("commit", "-q", "--allow-empty", "-m", "merged")
    repo.write(AUTH, "and the trunk moves on")
    repo.commit()
    assert newcomer_hears(repo) == ""
    assert [x["reason"] for x in team.events("change_settled")] == ["merged"]


@pytest.mark.parametrize("committed", [False, True])
def test_it_ends_when_the_change_is_discarded(repo, feature, committed):
    if committed:
        feature.commit()
    assert MEET in newcomer_hears(repo)
    feature.git("reset", "-q", "--hard", "main")
    assert newcomer_hears(repo) == ""


@pytest.mark.parametrize("path", [AUTH, "untracked.js"])
def test_a_stashed_change_still_stands(repo, feature, path):
    author = feature.session("author")
    author.edit(path)
    author.end()
    feature.git("stash", "-u")
    assert MEET in newcomer_hears(repo, path)
    feature.git("stash", "drop")
    assert newcomer_hears(repo, path) == ""


def test_so_does_one_that_a_rebase_has_set_aside(repo, feature):
    feature.git("commit", "--allow-empty", "-qm", "empty")
    feature.git("rebase", "--autostash", "--exec", "false", "main", status=1)
    assert MEET in newcomer_hears(repo)


@pytest.mark.parametrize("renaming", [["branch", "-m"], ["switch", "-c"]])
def test_a_committed_change_follows_its_branchs_new_name(repo, renaming):
    tree = repo.worktree("feature")
    if "switch" in renaming:
        tree.git("switch", "--detach")
    author = tree.session("author")
    author.edit(AUTH)
    author.end()
    tree.commit()
    assert MEET in newcomer_hears(repo)
    tree.git(*renaming, "renamed")
    assert "branch renamed" in newcomer_hears(repo)


def test_a_new_change_after_a_merge_is_news_again(team, repo, ash):
    author = repo.worktree("feature").session("author")
    for _ in range(2):
        author.edit(AUTH)
        author.stop()
        assert MEET in ash.claim(AUTH).context
        ash.stop()
        author.repo.commit()
        before = len(team.events("change_settled"))
        repo.git("merge", "feature")
        eventually(lambda before=before: len(team.events("change_settled")) > before)


def test_other_machines_learn_of_a_discard_with_no_hook_running(team, feature, far):
    assert MEET in newcomer_hears(far.repo)
    feature.git("restore", AUTH)
    eventually(lambda: team.events("change_settled"))
    assert newcomer_hears(far.repo) == ""


@pytest.mark.journey
def test_a_restarted_daemon_still_follows_its_changes(team, repo, feature):
    repo.machine.kill()
    feature.git("restore", AUTH)
    repo.knoot("who")
    assert eventually(lambda: team.events("change_settled"))[0]["reason"] == "discarded"


def test_a_change_on_the_trunk_warns_only_branches_that_lack_it(repo, ash):
    older = repo.worktree("older")
    ash.edit(AUTH)
    ash.end()
    repo.commit()
    assert newcomer_hears(repo.worktree("newer")) == ""
    assert MEET in newcomer_hears(older)
    older.git("merge", "main")
    assert newcomer_hears(older) == ""


@pytest.mark.parametrize("committed", [False, True])
def test_a_change_follows_its_author_to_a_new_branch(repo, feature, committed):
    feature.git("switch", "-qc", "renamed")
    if committed:
        feature.commit()
    assert newcomer_hears(feature) == ""
    assert "branch renamed" in newcomer_hears(repo)


def test_a_detached_head_is_its_own_branch(ash, bo, far):
    for session in (ash, far):
        session.repo.git("switch", "-q", "--detach")
    ash.edit(AUTH)
    ash.repo.commit()
    assert bo.claim(AUTH).refusal
    assert MEET in far.edit(AUTH).context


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
    assert MEET in far.edit(AUTH).context
