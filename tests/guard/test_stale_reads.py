"""A session is told when what it read is no longer so."""

import pytest

from tests.support.session import SILENCE
from tests.support.world import eventually

AUTH, OTHER = "src/auth.js", "src/other.js"
STALE = f"{AUTH} was changed by ash (this checkout, branch main) after you read it"


def overwrite(session, path=AUTH):
    return session.claim(path, tool_name="Write")


def change(session, path=AUTH):
    session.edit(path)
    session.stop()


@pytest.mark.parametrize("command", [None, f"cat {AUTH}", "cd src && sed -n 1p auth.js | wc"])
def test_a_peers_change_is_told_with_the_next_write_and_once(ash, bo, command):
    bo.run(command) if command else bo.read(AUTH)
    change(ash, "docs/a.md")
    assert bo.edit(OTHER).context == ""
    change(ash)
    assert STALE in bo.edit(OTHER).context
    assert bo.edit(OTHER).context == ""


def test_it_is_told_sooner_if_it_can_be_and_reading_again_settles_it(ash, bo):
    bo.read(AUTH)
    change(ash)
    assert STALE in bo.step().context
    assert bo.step().context == ""
    assert bo.read(AUTH) == ""
    heard = overwrite(bo)
    assert (heard.refusal, heard.context) == ("", "")


def test_a_deletion_and_an_unreadable_command_are_told_as_what_they_are(ash, bo):
    bo.run(f"cat {AUTH} {OTHER}")
    ash.run(f"rm {AUTH}; python3 -c \"open('{OTHER}', 'w')\"")
    told = bo.edit("docs/a.md").context
    assert f"{AUTH} was deleted by ash" in told
    assert f"{OTHER} was changed during a command run by ash" in told


@pytest.mark.parametrize("how", ["Write", "redirect", "patch"])
def test_an_overwrite_from_a_stale_read_is_refused_once(repo, ash, bo, how):
    attempt = {
        "Write": lambda: overwrite(bo),
        "redirect": lambda: bo.ask(f"cat > {AUTH} <<EOF\nx\nEOF"),
        "patch": lambda: bo.patch(f"*** Add File: {AUTH}", "+x"),
    }[how]
    bo.read(AUTH)
    ash.edit(AUTH)
    assert "held by ash" in attempt().refusal  # which does not use up the one refusal
    ash.stop()
    assert STALE in attempt().refusal
    assert repo.held()["bo"] == []
    assert not attempt().refusal


def test_a_write_that_starts_from_the_file_as_it_is_goes_ahead(ash, bo):
    bo.read(AUTH)
    change(ash)
    bo.edit(AUTH)
    bo.run(f"echo x >> {AUTH}")
    assert overwrite(bo).refusal  # neither of those showed it the rest of the file
    bo.stop()
    change(ash)
    assert not bo.ask(f"sort {AUTH} > tmp && mv tmp {AUTH}").refusal


def test_own_writes_and_unread_files_are_not_stale(ash, bo):
    bo.read(AUTH)
    bo.edit(AUTH)
    bo.run(f"python3 -c \"open('{AUTH}', 'w')\"")
    change(ash, OTHER)
    assert [overwrite(bo, path).refusal for path in (AUTH, OTHER)] == ["", ""]
    bo.stop()
    change(ash)
    assert overwrite(bo).refusal


def test_a_change_on_another_checkout_is_not_here_yet(team, repo, bo, far):
    bo.read(AUTH)
    change(far)
    eventually(lambda: repo.report("who")["seq"] == team.events()[-1]["seq"])
    refusal = overwrite(bo).refusal
    assert f"{AUTH} was changed by cy (another checkout, branch main)" in refusal
    assert "not here yet" in refusal
    assert not overwrite(bo).refusal


def test_a_change_on_another_branch_gets_no_word(repo, ash, bo):
    bo.read(AUTH)
    change(repo.worktree("feature").session("di"))
    assert overwrite(bo) == SILENCE
    bo.stop()
    change(ash)
    assert STALE in overwrite(bo).refusal


def test_reads_outlive_the_daemon_and_never_reach_the_relay(team, repo, ash, bo):
    bo.read("docs/a.md")
    bo.read(AUTH)
    repo.knoot("down")
    change(ash)
    assert STALE in overwrite(bo).refusal
    assert [path in str(team.events()) for path in (AUTH, "docs/a.md")] == [True, False]


def test_a_glimpse_or_a_look_afterwards_does_not_settle_a_stale_read(ash, bo):
    bo.read(AUTH)
    change(ash)
    bo.run(f"grep -c x {AUTH}; head -1 {AUTH}")
    assert STALE in bo.ask(f"echo x > {AUTH} && cat {AUTH}").refusal


def test_a_peers_git_command_makes_a_read_stale_too(ash, bo):
    ash.edit(AUTH)
    bo.run(f"cat {AUTH} {OTHER}")
    ash.run(f"git checkout -- {AUTH}")
    ash.stop()
    assert "changed during a command run by ash" in overwrite(bo).refusal
    assert not overwrite(bo, OTHER).refusal
