"""Changelogs and their like are warned about, and not refused."""

import pytest

from knoot.machine.changelogs import is_changelog

CHANGELOGS = """
    CHANGELOG.md ChangeLog debian/changelog pkg/a/Changelog.rst CHANGELOG-1.29.md CHANGES Changes
    CHANGELOG.zh-CN.md CHANGES.txt docs/changes.rst HISTORY.md History.rdoc NEWS NEWS-3.2 NEWS.md
    RELEASE_NOTES RELEASE-NOTES.txt docs/release-notes.md ReleaseNotes.md AUTHORS AUTHORS.rst
    CONTRIBUTORS.md contributors.txt HISTORY_OLD.md
"""
OTHERS = """
    history.py changes.ts news/views.py NEWS/views.py changelog.go Changelog.tsx HISTORY.c
    CHANGELOG_test.py release_notes.py bin/history authors.json news.html docs/history-api.md
    newsletter.md CONTRIBUTING.md
"""


def test_they_are_known_by_their_usual_names():
    assert [x for x in CHANGELOGS.split() if not is_changelog(x)] == []
    assert [x for x in OTHERS.split() if is_changelog(x)] == []


@pytest.mark.parametrize(
    ("settings", "leased"),
    [
        ({}, "history.py"),
        ({"unleased": ["gen/"]}, "news/views.py"),
        ({"unleased": ["!NEWS"]}, "docs/NEWS"),
    ],
)
def test_they_are_shared_unless_the_repository_says_otherwise(team, settings, leased):
    repo = team.clone("ash", **settings)
    ash, bo = repo.session("ash"), repo.session("bo")
    ash.edit("docs/CHANGELOG.md")
    ash.edit(leased)
    assert "also being changed by ash" in bo.edit("docs/CHANGELOG.md").context
    assert bo.claim(leased).refusal


def test_git_still_may_not_discard_a_peers_entry(repo, ash, bo):
    repo.write("CHANGELOG.md", "# Changes\n")
    repo.commit()
    ash.edit("CHANGELOG.md")
    assert "uncommitted work in CHANGELOG.md" in bo.ask("git restore CHANGELOG.md").refusal
