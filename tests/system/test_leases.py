"""A lease's life, through the real hook, daemon and relay."""

import json

import pytest

from tests.support.session import SILENCE, Heard, edit_call
from tests.support.world import eventually

AUTH = "src/auth.js"


@pytest.fixture(params=["bo", "far"])
def rival(request):
    return request.getfixturevalue(request.param)


def test_a_refusal_says_what_who_why_how_long_and_what_next(ash, rival):
    ash.prompt("First idea")
    assert ash.edit(AUTH) == SILENCE
    ash.prompt("Add token refresh")
    refusal = rival.claim(AUTH).refusal
    for part in (AUTH, "held by ash", '"Add token refresh"', "10 min left", "knoot msg ash"):
        assert part in refusal
    assert rival.claim("src/other.js") == SILENCE
    assert not ash.claim(AUTH).refusal


@pytest.mark.journey
@pytest.mark.parametrize("program", [["knoot-hook"], ["knoot", "hook"]])
def test_the_smallest_payload_works(repo, program):
    def ask(session):
        call = {"tool_name": "Edit", "tool_input": {"file_path": AUTH}}
        payload = {"hook_event_name": "PreToolUse", "session_id": session, "cwd": str(repo.root)}
        output = repo.machine.run(*program, stdin=json.dumps(payload | call)).stdout
        return Heard.parse(output, "PreToolUse")

    assert ask("s1") == SILENCE
    assert "held by ash" in ask("s2").refusal


@pytest.mark.parametrize(
    ("tool", "field"),
    [("Write", "file_path"), ("MultiEdit", "file_path"), ("NotebookEdit", "notebook_path")],
)
def test_every_writing_tool_claims_and_reading_does_not(ash, bo, tool, field):
    ash.hook("PreToolUse", tool_name="Read", tool_input={"file_path": "docs/a.md"})
    ash.hook("PreToolUse", tool_name=tool, tool_input={field: AUTH})
    assert bo.hook("PreToolUse", tool_name="Read", tool_input={"file_path": AUTH}) == SILENCE
    assert bo.claim("docs/a.md") == SILENCE
    assert bo.claim(AUTH).refusal


def test_the_same_session_id_on_two_machines_is_two_sessions(ash, far):
    far.id = ash.id
    ash.edit(AUTH)
    assert far.claim(AUTH).refusal


@pytest.mark.parametrize("event", ["Stop", "Interrupt", "StopFailure", "SessionEnd"])
def test_the_end_of_a_turn_frees_the_file_for_each_waiter_in_turn(ash, bo, far, event):
    ash.prompt("Add token refresh")
    ash.edit(AUTH)
    assert bo.claim(AUTH).refusal
    assert far.claim(AUTH).refusal
    ash.hook(event)
    near = bo.step().context
    assert "reserved for bo" in far.claim(AUTH).refusal
    bo.end()
    distant = eventually(lambda: far.step().context)
    assert all(f"{AUTH} is free" in x and '"Add token refresh"' in x for x in (near, distant))
    assert "is in this checkout" in near
    assert "still on another checkout" in distant
    assert far.step() == far.claim(AUTH) == SILENCE


def test_a_notice_says_so_if_the_file_has_been_taken_again(ash, bo, far):
    ash.edit(AUTH)
    bo.claim(AUTH)
    ash.stop()
    ash.repo.knoot("release", "--force", AUTH)
    far.claim(AUTH)
    assert "cy has claimed it" in bo.step().context
    eventually(lambda: bo.repo.report("who")["sessions"][1]["waiting_for"])
    far.stop()
    assert "released by cy" in bo.knoot("wait", "--timeout", "10").stdout


def test_a_turn_that_wrote_nothing_says_so(ash, bo):
    ash.claim(AUTH)
    bo.claim(AUTH)
    ash.hook("Interrupt", reason="permission_denied")
    assert "The file is unchanged" in bo.step().context


@pytest.mark.processes
def test_a_failed_first_write_is_freed_by_a_later_daemon_too(repo, ash):
    ash.edit("src/other.js")
    ash.claim(AUTH)
    repo.machine.kill()
    for path in (AUTH, "src/other.js"):
        ash.hook("PostToolUseFailure", **edit_call(path))
    assert repo.held() == {"ash": ["src/other.js"]}


@pytest.mark.parametrize("spoil", [lambda x: x.unlink(), lambda x: x.write_text("<<<<<<< HEAD")])
def test_a_turn_lets_go_even_if_the_settings_have_gone(ash, far, spoil):
    ash.edit(AUTH)
    assert far.claim(AUTH).refusal
    spoil(ash.repo.root / ".knoot.toml")
    ash.stop()
    assert not far.claim(AUTH).refusal


@pytest.mark.slow
def test_a_lease_lapses_by_itself(team):
    repo = team.clone("ash", lease_seconds=2)
    ash, bo = repo.session("ash"), repo.session("bo")
    bo.start()
    ash.claim(AUTH)
    assert bo.claim(AUTH).refusal
    # ash stays busy, but someone is waiting, so that renews nothing.
    assert "expired" in eventually(lambda: ash.step() and bo.step().context)
    assert [x["author"] for x in team.events("claim_released")] == ["relay"]
    assert not bo.claim(AUTH).refusal


@pytest.mark.slow
def test_an_active_session_keeps_its_lease(team):
    repo = team.clone("ash", lease_seconds=3)
    ash, idle = repo.session("ash"), repo.session("idle")
    ash.claim(AUTH)
    idle.claim("docs/a.md")
    eventually(lambda: ash.step() and team.events("claim_released"))
    assert repo.held() == {"ash": [AUTH], "idle": []}


@pytest.mark.parametrize("event", ["PostToolUseFailure", "PermissionDenied", "PostToolBatch"])
def test_only_a_first_write_that_did_not_happen_frees_its_file(ash, bo, event):
    ash.edit("src/other.js")
    ash.claim("docs/a.md")
    for path in ("src/other.js", AUTH):
        call = edit_call(path)
        ash.hook("PreToolUse", **call)
        assert bo.claim(path).refusal
        ash.hook(event, **({"tool_calls": [call]} if event == "PostToolBatch" else call))
    assert "The file is unchanged" in bo.step().context
    assert ash.repo.held()["ash"] == ["docs/a.md", "src/other.js"]


def test_codex_reports_no_failed_patch_so_its_next_step_frees_the_file(team, repo, bo):
    codex = repo.session("codex", "codex")
    codex.patch(f"*** Update File: {AUTH}")
    codex.patch("*** Update File: src/other.js")
    repo.write("src/other.js", "this one did happen, unreported")
    assert repo.held()["codex"] == [AUTH, "src/other.js"]
    codex.step()
    assert repo.held()["codex"] == ["src/other.js"]
    assert [x["path"] for x in team.events("file_written")] == ["src/other.js"]


PATCH = [
    *("*** Add File: new file.js", "+x", "*** Update File: src/other.js", "@@"),
    *("*** Update File: docs/a.md", "*** Move to: docs/b.md", "@@", f"*** Delete File: {AUTH}"),
]
PATCHED = ["docs/a.md", "docs/b.md", "new file.js", AUTH, "src/other.js"]


@pytest.mark.parametrize("held", PATCHED)
def test_a_patch_is_all_or_nothing(repo, ash, held):
    codex = repo.session("codex", "codex")
    ash.claim(held)
    refusal = codex.patch(*PATCH).refusal
    assert held in refusal
    assert "No part of your patch" in refusal
    assert repo.held()["codex"] == []
    ash.stop()
    assert not codex.patch(*PATCH).refusal
    assert repo.held()["codex"] == PATCHED


def test_a_patch_across_working_trees_is_all_or_nothing_too(repo):
    nested = repo.worktree("feature", "trees/feature")
    nested.session("bo").claim(AUTH)
    codex = repo.session("codex", "codex")
    assert codex.patch("*** Add File: x", f"*** Delete File: trees/feature/{AUTH}").refusal
    assert repo.held()["codex"] == []


def test_a_write_that_outlived_its_lease_is_reported_to_both(ash, bo):
    call = edit_call(AUTH)
    ash.hook("PreToolUse", **call)
    ash.repo.knoot("release", AUTH, "--force")
    bo.edit(AUTH)
    assert "Double claim" in ash.hook("PostToolUse", **call).context
    assert "Double claim" in bo.step().context


def test_two_sessions_waiting_on_each_other_are_told(ash, rival):
    ash.edit(AUTH)
    rival.edit("src/other.js")
    assert "each other" not in ash.claim("src/other.js").context
    assert "You and ash are waiting on each other" in rival.claim(AUTH).context
    assert f"You and {rival.name} are waiting on each other" in ash.step().context


@pytest.mark.parametrize(
    ("settings", "free", "leased"),
    [({}, "web/package-lock.json", "gen/x.js"), ({"unleased": ["gen/"]}, "gen/x.js", "Cargo.lock")],
)
def test_unleased_files_are_warned_about_and_never_refused(team, settings, free, leased):
    repo = team.clone("ash", **settings)
    ash, bo = repo.session("ash"), repo.session("bo")
    ash.edit(free)
    ash.edit(leased)
    assert "also being changed by ash" in bo.edit(free).context
    assert bo.claim(leased).refusal


class TestSubagents:
    def test_siblings_conflict_with_each_other_and_not_with_their_parent(self, ash, bo):
        for agent in ("one", "two"):
            ash.hook("SubagentStart", agent_id=agent)
        ash.edit(AUTH)
        ash.edit(AUTH, agent_id="one")
        assert "a subagent of ash" in ash.claim(AUTH, agent_id="two").refusal
        assert ash.claim(AUTH) == ash.claim(AUTH, agent_id="never-started") == SILENCE
        ash.hook("SubagentStop", agent_id="one")
        assert ash.step() == SILENCE
        assert f"{AUTH} is free" in ash.step(agent_id="two").context
        assert ash.claim(AUTH, agent_id="two") == SILENCE
        assert bo.claim(AUTH).refusal

    @pytest.mark.processes
    def test_they_are_still_known_after_the_daemon_is_killed(self, ash):
        for agent in ("one", "two"):
            ash.hook("SubagentStart", agent_id=agent)
        ash.repo.machine.kill()
        ash.edit(AUTH, agent_id="one")
        assert ash.claim(AUTH, agent_id="two").refusal

    def test_the_stop_of_one_that_never_started_frees_nothing(self, ash, bo):
        ash.edit(AUTH, agent_id="compaction")
        ash.hook("SubagentStop", agent_id="compaction", agent_type="", background_tasks=[])
        assert bo.claim(AUTH).refusal

    @pytest.mark.parametrize("client", ["claude", "codex"])
    def test_a_turn_is_not_over_while_one_still_runs(self, repo, bo, client):
        ash = repo.session("ash", client)
        running = [{"id": "one", "type": "subagent", "status": "running"}]
        ash.edit(AUTH)
        ash.hook("SubagentStart", agent_id="one")
        ash.edit("src/other.js", agent_id="one")
        ash.stop(**({"background_tasks": running} if client == "claude" else {}))
        assert repo.held()["ash"] == [AUTH, "src/other.js"]
        ash.hook("SubagentStop", agent_id="one")
        assert repo.held()["ash"] == []

    def test_one_that_its_client_no_longer_lists_does_not_keep_the_turn_open(self, ash):
        ash.hook("SubagentStart", agent_id="died-unreported")
        ash.edit(AUTH)
        ash.stop(background_tasks=[{"id": "b", "type": "shell", "status": "completed"}])
        assert ash.repo.held()["ash"] == []

    def test_those_of_a_killed_process_do_not_keep_a_resumed_turn_open(self, repo):
        codex = repo.session("codex", "codex")
        codex.hook("SubagentStart", agent_id="one")
        codex.start("resume")
        codex.edit(AUTH)
        codex.stop()
        assert repo.held() == {"codex": []}

    def test_their_commands_act_for_them_alone(self, ash, bo):
        for agent, path in (("one", AUTH), ("two", "src/other.js")):
            ash.hook("SubagentStart", agent_id=agent)
            ash.edit(path, agent_id=agent)
        bo.knoot("msg", "ash", "for the parent")
        command = {"command": "knoot release; knoot inbox"}
        ash.hook("PreToolUse", agent_id="two", tool_name="Bash", tool_input=command)
        ash.knoot("release")
        assert ash.knoot("inbox").stdout == "No unread mail.\n"
        assert ash.repo.held()["ash"] == [AUTH]

    def test_they_do_not_swallow_the_sessions_mail(self, ash, bo):
        ash.hook("SubagentStart", agent_id="one")
        bo.knoot("msg", "ash", "for the parent")
        assert ash.step(agent_id="one") == ash.step(agent_id="never-started") == SILENCE
        assert "for the parent" in ash.step().context
