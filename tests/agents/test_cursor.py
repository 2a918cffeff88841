"""Cursor's payloads, as it documents them."""

import uuid

import pytest

from tests.support import new_agent
from tests.support.new_agent import read, run_hooks, send, tool_call

AUTH, OTHER = "src/auth.js", "src/other.js"
HOOKS = ".cursor/hooks.json"


def payload(event, root="/repo", **fields):
    return {
        "hook_event_name": event,
        "conversation_id": "c1",
        "generation_id": uuid.uuid4().hex,
        "cursor_version": "3.11.25",
        "workspace_roots": [str(root)],
        "transcript_path": None,
    } | fields


def using(tool, **given):
    return {"tool_name": tool, "tool_input": given, "tool_use_id": uuid.uuid4().hex}


@pytest.fixture(params=[["cursor"], ["claude"], ["cursor", "claude"]], ids="+".join)
def fire(repo, request):
    """By its own hooks, by Claude Code's, or by both."""

    def fire(event, **fields):
        return send(repo, payload(event, repo.root, **fields), *request.param, user="pat")

    return fire


def test_it_is_refused_a_held_file_and_holds_another(repo, ash, fire):
    ash.claim(AUTH)
    for call in (
        using("Write", file_path=str(repo.root / AUTH), content="x"),
        using("Delete", file_path=AUTH),
        using("Shell", command="rm auth.js", working_directory=str(repo.root / "src")),
        using("Shell", command="rm auth.js", cwd=str(repo.root / "src")),
        using("StrReplace", path=AUTH, old_string="a", new_string="b"),
    ):
        answer = fire("preToolUse", **call)[0]
        assert answer.keys() == {"permission", "user_message", "agent_message"}
        assert (answer["permission"], "ash" in answer["agent_message"]) == ("deny", True)
    assert fire("preToolUse", **using("Read", file_path=AUTH)) == []
    assert fire("preToolUse", **using("Write", file_path=OTHER, content="x")) == []
    assert f"{OTHER} is held by pat" in ash.claim(OTHER).refusal
    assert [x["client"] for x in repo.report("who")["sessions"]] == ["claude", "cursor"]


def test_what_is_refused_once_passes_at_the_models_second_try_and_no_sooner(repo, ash, fire):
    fire("preToolUse", **using("Read", file_path=OTHER))
    for path in (AUTH, OTHER):
        ash.edit(path)
    ash.stop()
    for tool, given in [
        ("Shell", {"command": f"git checkout -- {AUTH}"}),
        ("Write", {"file_path": OTHER, "content": "x"}),
    ]:
        assert [x["permission"] for x in fire("preToolUse", **using(tool, **given))] == ["deny"]
        assert OTHER not in repo.held()["pat"]
        assert fire("preToolUse", **using(tool, **given)) == []
    assert OTHER in repo.held()["pat"]


def test_mail_waits_for_an_event_that_shows_it(repo, ash, fire):
    (brief,) = fire("sessionStart", session_id="c1")
    assert "You are pat" in brief["additional_context"]
    ash.knoot("msg", "pat", "FIRST")
    call = using("Write", file_path=OTHER, content="x")
    assert fire("beforeSubmitPrompt", prompt="go") + fire("preToolUse", **call) == []
    repo.write(OTHER, "x")
    (answer,) = fire("postToolUse", **call)
    assert "FIRST" in answer["additional_context"]

    ash.knoot("msg", "pat", "SECOND")
    (answer,) = fire("stop", status="completed", loop_count=0)
    assert ("SECOND" in answer["followup_message"], repo.held()["pat"]) == (True, [OTHER])
    assert fire("stop", status="completed", loop_count=1) == []
    assert repo.held()["pat"] == []


@pytest.mark.parametrize(("status", "reason"), [("aborted", "interrupted"), ("error", "failed")])
def test_a_turn_that_is_cut_short_frees_its_files_and_leaves_its_mail(
    team, repo, ash, status, reason
):
    def fire(event, **fields):
        return send(repo, payload(event, repo.root, **fields), "cursor", user="pat")

    fire("preToolUse", **(call := using("Write", file_path=OTHER, content="x")))
    repo.write(OTHER, "x")
    fire("postToolUse", **call)
    ash.knoot("msg", "pat", "PEER-WORDS")
    assert fire("stop", status=status) == []
    assert [x["reason"] for x in team.events("claim_released")] == [reason]
    assert "PEER-WORDS" in fire("postToolUse", **using("Grep"))[0]["additional_context"]


def test_only_knoots_mcp_tools_are_known_to_change_no_file():
    tools = [tool_call(payload("preToolUse", **using(x)), "cursor") for x in ("MCP:who", "MCP:rm")]
    assert [(x.mcp_tool, x.is_command) for x in tools] == [("who", False), ("", True)]


def test_claude_code_in_its_terminal_is_still_claude_code(repo, ash):
    ash.variables |= {"CURSOR_AGENT": "1", "CURSOR_CONVERSATION_ID": "c1", "CURSOR_VERSION": "3"}
    assert "You are ash" in ash.start().context
    assert [x["client"] for x in repo.report("who")["sessions"]] == ["claude"]


@pytest.mark.processes
def test_the_installed_hooks_refuse_and_claude_codes_do_not_hold_it_up(repo, ash):
    repo.knoot("init", "--agent", "claude", "--agent", "cursor")
    ash.claim(AUTH)
    write = payload("preToolUse", repo.root, **using("Write", file_path=AUTH, content="x"))
    assert [x["permission"] for x in run_hooks(repo, write, "preToolUse", HOOKS)] == ["deny"]
    stop = payload("stop", repo.root, status="completed", session_id="c1")
    assert run_hooks(repo, stop, "Stop", ".claude/settings.json") == []
    assert [x["wakeable"] for x in repo.report("who")["sessions"]] == [False, False]


@pytest.mark.parametrize("theirs", ["", '{"version": 1, "hooks": {"stop": [{"command": "x"}]}}'])
def test_init(repo, theirs):
    if theirs:
        repo.write(HOOKS, theirs)
    new_agent.assert_init_can_be_repeated_and_undone(repo, "cursor", "Cursor")


def test_init_lifts_the_limit_on_stops_and_registers_the_server(repo):
    repo.knoot("init", "--agent", "cursor")
    assert read(repo, HOOKS)["hooks"]["stop"][0]["loop_limit"] is None
    assert read(repo, ".cursor/mcp.json")["mcpServers"]["knoot"]["args"] == ["mcp"]
