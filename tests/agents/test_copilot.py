"""Copilot CLI's payloads, as it sends them, and VS Code's, as it documents them."""

import json
import uuid

import pytest

from knoot.agents import calls
from tests.support import new_agent
from tests.support.new_agent import hooks_check, run_hooks, send, tool_call

AUTH, OTHER = "src/auth.js", "src/other.js"
PATCH = f"*** Begin Patch\n*** Update File: {AUTH}\n@@\n-a\n+b\n*** End Patch\n"
CLAUDES_FILES = ".claude/settings.json", ".claude/settings.local.json"
EVERY_FILE = "copilot", "claude", "claude"


def payload(event, root="/repo", **fields):
    common = {"session_id": "s1", "timestamp": uuid.uuid4().hex, "cwd": str(root)}
    return {"hook_event_name": event} | common | fields


def using(tool, given, root="/repo", event="PreToolUse"):
    return payload(event, root, tool_name=tool, tool_input=given)


def parsed(fields, *arguments, **variables):
    return calls.parse(json.dumps(fields).encode(), list(arguments), "/", variables)


@pytest.mark.parametrize(
    ("tool", "given", "writes"),
    [
        ("Edit", {"path": AUTH, "old_str": "a", "new_str": "b"}, {AUTH: False}),
        ("Edit", PATCH, {AUTH: False}),
        ("Edit", {"command": "str_replace", "path": AUTH}, {AUTH: False}),
        ("Edit", {"command": "create", "path": AUTH}, {AUTH: True}),
        ("Write", {"path": AUTH, "file_text": ""}, {AUTH: True}),
        ("create_file", {"filePath": AUTH}, {AUTH: True}),
        ("replace_string_in_file", {"filePath": AUTH}, {AUTH: False}),
        ("apply_patch", {"input": PATCH}, {AUTH: False}),
        ("editFiles", {"files": [AUTH, OTHER]}, {AUTH: False, OTHER: False}),
        (
            "multi_replace_string_in_file",
            {"replacements": [{"filePath": AUTH}, {"filePath": OTHER}]},
            {AUTH: False, OTHER: False},
        ),
    ],
)
def test_an_edit_names_its_files(tool, given, writes):
    assert tool_call(using(tool, given), "claude").writes == writes


@pytest.mark.parametrize(
    ("tool", "given"),
    [
        ("Read", {"path": AUTH}),
        ("Edit", {"command": "view", "path": AUTH}),
        ("read_file", {"filePath": AUTH}),
    ],
)
def test_a_read_takes_no_lease(tool, given):
    call = tool_call(using(tool, given), "copilot")
    assert (call.reads, call.writes, call.is_command) == ([AUTH], {}, False)


@pytest.mark.parametrize(
    ("tool", "given", "in_background"),
    [
        ("Bash", {"mode": "sync"}, False),
        ("Bash", {"mode": "async"}, True),
        ("run_in_terminal", {"isBackground": False}, False),
        ("run_in_terminal", {"isBackground": True}, True),
    ],
)
def test_a_command_is_read(tool, given, in_background):
    call = tool_call(using(tool, given | {"command": "make"}), "copilot")
    assert (call.shell, call.in_background) == ("make", in_background)


@pytest.mark.parametrize("arguments", [[], ["--agent", "claude"]])
def test_it_is_told_from_claude_code_by_its_payload_alone(arguments):
    inherited = {"COPILOT_CLI": "1", "COPILOT_AGENT_SESSION_ID": "s0", "TERM_PROGRAM": "vscode"}
    claudes = {"hook_event_name": "Stop", "session_id": "s1", "transcript_path": "/t/s1.jsonl"}
    claude = parsed(claudes, *arguments, **inherited)
    assert (claude.client.name, claude.may_wait) == ("claude", True)
    for fields in (payload("Stop"), payload("SessionStart", source="new")):
        copilot = parsed(fields, *arguments, CLAUDE_CODE_ENTRYPOINT="cli")
        assert (copilot.client.name, copilot.may_wait) == ("copilot", False)


def test_a_subagent_at_any_depth_belongs_to_the_session():
    for agent, parent in (("child", "s1"), ("grandchild", "child")):
        ids = {"agent_id": agent, "parent_agent_id": parent}
        start = {"sessionId": "?", "timestamp": 1, "agentName": "task"} | ids
        seen = [parsed(x) for x in (start, payload("Stop", session_id=agent, **ids))]
        assert [(x.session, x.agent, x.moment.name) for x in seen] == [
            ("s1", agent, "SUBAGENT_START"),
            ("s1", agent, "OTHER"),
        ]


@pytest.mark.parametrize("event", ["UserPromptSubmit", "PostToolUse", "PostToolUseFailure"])
def test_mail_is_put_where_both_look_for_it(repo, ash, event):
    send(repo, payload("SessionStart", repo.root, source="new"), "claude", user="pat")
    ash.knoot("msg", "pat", "PEER-WORDS")
    (answer,) = send(repo, using("Grep", {}, repo.root, event), *EVERY_FILE, user="pat")
    assert "PEER-WORDS" in answer["additionalContext"]
    assert answer["hookSpecificOutput"]["additionalContext"] == answer["additionalContext"]


def test_a_hook_that_is_in_three_files_acts_once(team, repo, ash):
    def fire(fields):
        return send(repo, fields, *EVERY_FILE, user="pat")

    start = payload("SessionStart", repo.root, source="new")
    assert len(fire(start)) == 1
    fire(payload("UserPromptSubmit", repo.root, prompt="go"))
    assert fire(start) == []
    ash.claim(AUTH)
    refused = fire(using("Edit", {"path": AUTH}, repo.root))
    assert [x["hookSpecificOutput"]["permissionDecision"] for x in refused] == ["deny"] * 3
    fire(using("Edit", {"path": OTHER}, repo.root))
    repo.write(OTHER, "by pat\n")
    fire(using("Edit", {"path": OTHER}, repo.root, "PostToolUse"))

    ash.knoot("msg", "pat", "PEER-WORDS")
    (answer,) = fire(payload("Stop", repo.root))
    for place in (answer, answer["hookSpecificOutput"]):
        assert (place["decision"], "PEER-WORDS" in place["reason"]) == ("block", True)
    assert repo.held()["pat"] == [OTHER]
    assert fire(payload("Stop", repo.root)) == []
    assert repo.held()["pat"] == []
    assert [x["path"] for x in team.events("file_written")] == [OTHER]


def test_calls_that_are_made_together_keep_their_leases_and_act_once(team, repo, ash):
    def fire(event):
        step = [
            ("Edit", {"path": AUTH}),
            ("Edit", {"path": OTHER}),
            ("Read", {"path": "docs/a.md"}),
        ]
        for fields in [using(*call, repo.root, event) for call in step] * 2:
            send(repo, fields, "claude", user="pat")

    fire("PreToolUse")
    assert "held by pat" in ash.claim(AUTH).refusal
    for path in (AUTH, OTHER):
        repo.write(path, "by pat\n")
    fire("PostToolUse")
    send(repo, payload("Stop", repo.root), "claude", user="pat")
    assert [x["path"] for x in team.events("file_written")] == [AUTH, OTHER]


def test_a_notification_is_not_taken_for_what_it_is_working_on(repo):
    for prompt in ("Add token refresh", "<system_notification>\nShell command make has completed"):
        send(repo, payload("UserPromptSubmit", repo.root, prompt=prompt), "copilot", user="pat")
    assert [x["intent"] for x in repo.report("who")["sessions"]] == ["Add token refresh"]


@pytest.mark.processes
def test_vs_code_is_refused_and_not_held_up_by_claude_codes_hooks(repo, ash):
    def fire(fields):
        event, lingering = fields["hook_event_name"], {"CLAUDE_CODE_ENTRYPOINT": "cli"}
        return run_hooks(repo, fields, event, *CLAUDES_FILES, **lingering)

    repo.knoot("init", "--agent", "claude")
    ash.claim(AUTH)
    answer = fire(using("create_file", {"filePath": str(repo.root / AUTH)}, repo.root))[0]
    assert "held by ash" in answer["hookSpecificOutput"]["permissionDecisionReason"]
    assert fire(payload("Stop", repo.root)) == []
    assert [x["wakeable"] for x in repo.report("who")["sessions"]] == [False, False]


def test_init(repo):
    repo.write(".github/hooks/format.json", "{}")
    repo.write(".mcp.json", '{"mcpServers": {"mine": {"command": "x"}}}\n')
    new_agent.assert_init_can_be_repeated_and_undone(repo, "copilot", "Copilot")


@pytest.mark.parametrize(("leaving", "staying"), [("copilot", "claude"), ("claude", "copilot")])
def test_the_server_stays_for_whichever_of_it_and_claude_code_is_left(repo, leaving, staying):
    repo.knoot("init", "--agent", leaving, "--agent", staying)
    repo.knoot("init", "--remove", "--agent", leaving)
    assert "knoot" in new_agent.read(repo, ".mcp.json")["mcpServers"]
    repo.knoot("init", "--remove", "--agent", staying)
    assert not (repo.root / ".mcp.json").exists()


@pytest.mark.parametrize("file", [".github/copilot/settings.json", ".claude/settings.json"])
def test_status_names_the_setting_that_turns_its_hooks_off(repo, file):
    repo.knoot("init", "--agent", "copilot")
    repo.write(file, '{"disableAllHooks": true}')
    check = hooks_check(repo)
    assert (check["level"], file in str(check)) == ("FAIL", True)


@pytest.mark.parametrize("extra", [{"timestamp": 1}, {"conversation_id": "c1"}], ids=str)
def test_a_hand_made_payload_with_a_field_of_another_agents_is_still_refused(ash, bo, extra):
    ash.claim(AUTH)
    assert "held by ash" in bo.claim(AUTH, **extra).refusal
    assert not bo.claim(OTHER, **extra).refusal
    assert "held by bo" in ash.claim(OTHER).refusal
