"""A fact is judged by the edits of the branch that it is read on."""

import pytest

from tests.support.memory import known, remember
from tests.support.web import Person
from tests.support.world import eventually

AUTH = "src/auth.js"
FACT = "Tokens expire hourly"


def change(tree):
    session = tree.session("author")
    session.edit(AUTH)
    session.end()


def is_stale(tree):
    """By `recall`, with which what a session is given has to agree."""
    [entry] = eventually(lambda: tree.report("recall"))
    pushed = tree.session("reader").read(AUTH)
    assert (FACT in pushed, "possibly stale" in pushed) == (True, entry["stale"])
    return entry["stale"]


@pytest.fixture(params=["worktree", "machine"])
def feature(request, team, repo):
    if request.param == "worktree":
        return repo.worktree("feature")
    clone = team.clone("cy")
    clone.git("switch", "-qc", "feature")
    return clone


@pytest.mark.parametrize("path", [AUTH, "src"])
@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize("written_on", ["main", "feature"])
def test_the_edits_of_the_facts_own_branch_do_not_count_on_another(
    repo, feature, written_on, committed, path
):
    writer, reader = (repo, feature) if written_on == "main" else (feature, repo)
    change(writer)
    if committed:
        writer.commit()
    remember(writer, "tokens", FACT, path)
    assert not is_stale(reader)
    change(reader)
    assert (is_stale(reader), is_stale(writer)) == (True, False)
    reader.commit()
    assert is_stale(reader)


def test_another_branchs_edit_counts_once_it_is_merged(repo, feature):
    remember(repo, "tokens", FACT, AUTH)
    change(feature)
    feature.commit()
    assert (is_stale(feature), is_stale(repo)) == (True, False)
    repo.git("pull", "-q", feature.root, "feature")
    assert is_stale(repo)


def test_a_clone_that_has_not_fetched_the_facts_commit_can_tell(team, repo):
    behind = team.clone("cy")
    behind.git("switch", "-qc", "feature")
    change(repo)
    repo.commit()
    repo.git("push", "-q")
    remember(repo, "tokens", FACT, AUTH)
    assert not is_stale(behind)
    change(behind)
    behind.commit()
    assert is_stale(behind)


def test_derived_knowledge_outlasts_a_visit_to_another_branch(repo):
    repo.git("switch", "-qc", "feature")
    change(repo)
    repo.commit()
    remember(repo, "exports", "Only login", AUTH, command="cache")
    repo.git("switch", "-q", "main")
    assert known(repo) == {}
    repo.git("switch", "-q", "feature")
    assert known(repo) == {"exports": "Only login"}


class TestConsole:
    @pytest.fixture
    def is_marked(self, team):
        owner = Person(team.relay).enter_with(team.key)

        def look():
            page = owner.get(f"/app/memory?repo={team.repo_id}").text
            assert FACT in page
            return "Possibly stale" in page

        return look

    @pytest.fixture
    def both_say(self, is_marked):
        def wait(tree, is_stale):
            assert tree.report("recall")[0]["stale"] == is_stale
            eventually(lambda: is_marked() == is_stale)

        return wait

    def test_a_discarded_edit_leaves_the_commit_before_it(self, team, repo, both_say):
        def discard():
            seen = len(team.events("change_settled"))
            change(repo)
            both_say(repo, True)
            repo.git("restore", AUTH)
            eventually(lambda: team.events("change_settled")[seen:])

        change(repo)
        repo.commit()
        remember(repo, "tokens", FACT, AUTH)
        discard()
        both_say(repo, False)
        change(repo)
        repo.commit()
        discard()
        both_say(repo, True)

    def test_the_edit_that_a_fact_is_about_leaves_and_comes_back(self, repo, both_say):
        change(repo)
        remember(repo, "tokens", FACT, AUTH)
        repo.git("switch", "-qc", "feature")
        repo.commit()
        eventually(lambda: "moved to feature" in repo.knoot("why", AUTH).stdout)
        repo.git("switch", "-q", "main")
        both_say(repo, True)
        repo.git("merge", "-q", "feature")
        both_say(repo, False)

    def test_what_was_done_just_before_a_fact_does_not_count(self, repo, ash, is_marked):
        (feature := repo.worktree("feature")).session("bo").edit(AUTH)
        feature.commit()
        repo.git("merge", "-q", "feature")
        ash.edit(AUTH)
        repo.git("restore", AUTH)
        remember(repo, "tokens", FACT, AUTH)
        eventually(lambda: repo.knoot("why", AUTH).stdout.count("the change to") == 2)
        assert (is_stale(repo), is_marked()) == (False, False)

    def test_a_fact_of_the_main_line_is_marked_after_a_merge(self, repo, is_marked):
        remember(repo, "tokens", FACT, AUTH)
        change(feature := repo.worktree("feature"))
        feature.commit()
        assert not is_marked()
        repo.git("merge", "-q", "feature")
        eventually(is_marked)

    def test_a_fact_of_a_branch_is_marked_by_that_branchs_edits(self, repo, is_marked):
        remember(feature := repo.worktree("feature"), "tokens", FACT, AUTH)
        change(repo)
        assert not is_marked()
        change(feature)
        assert is_marked()
