"""What OpenCode's plugin sends. tests/clients runs the plugin itself."""

import pytest

from tests.support import new_agent
from tests.support.new_agent import hooks_check, send, tool_call

AUTH = "src/auth.js"
PATCH = f"*** Begin Patch\n*** Update File: {AUTH}\n@@\n-a\n+b\n*** End Patch"


def using(tool, given, root="/repo", event="PreToolUse"):
    common = {"hook_event_name": event, "session_id": "ses_1", "cwd": str(root)}
    return common | {"tool_name": tool, "tool_input": given}


@pytest.mark.parametrize(
    ("tool", "given", "expected"),
    [
        ("edit", {"filePath": AUTH}, {"writes": {AUTH: False}}),
        ("write", {"filePath": AUTH}, {"writes": {AUTH: True}}),
        ("apply_patch", {"patchText": PATCH}, {"writes": {AUTH: False}}),
        ("read", {"filePath": AUTH}, {"reads": [AUTH], "is_command": False}),
        ("bash", {"command": "make", "workdir": "src"}, {"shell": "make", "folder": "src"}),
        ("knoot_who", {}, {"mcp_tool": "who", "is_command": False}),
        ("other_tool", {}, {"is_command": True}),
    ],
)
def test_a_tool_is_known_by_its_name(tool, given, expected):
    call = tool_call(using(tool, given), "opencode")
    assert {name: getattr(call, name) for name in expected} == expected


def test_mail_waits_for_a_result_to_be_added_to(repo, ash):
    def fire(event):
        return send(repo, using("grep", {}, repo.root, event), "opencode", user="pat")

    fire("PreToolUse")
    ash.knoot("msg", "pat", "PEER-WORDS")
    assert fire("PreToolUse") + fire("PostToolUseFailure") == []
    assert "PEER-WORDS" in fire("PostToolUse")[0]["hookSpecificOutput"]["additionalContext"]


def test_init(repo):
    repo.write("opencode.jsonc", "{} // mine\n")
    new_agent.assert_init_can_be_repeated_and_undone(repo, "opencode", "OpenCode")


def test_a_plugin_that_was_changed_shows_in_status_and_is_put_back(repo):
    repo.knoot("init", "--agent", "opencode")
    repo.write(".opencode/plugins/knoot.js", "// emptied\n")
    assert hooks_check(repo)["level"] != "ok"
    repo.knoot("init", "--agent", "opencode")
    assert hooks_check(repo)["level"] == "ok"
