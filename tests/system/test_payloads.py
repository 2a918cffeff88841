"""Payloads captured from the real clients."""

import json
from pathlib import Path

import pytest

from tests.support.session import Heard

PAYLOADS = Path(__file__).parents[1] / "payloads"
WRITES = {
    "claude/PreToolUse-edit": "src/a.py",
    "claude/PreToolUse-notebook-edit": "n.ipynb",
    "claude/PreToolUse-subagent-write": "src/sub.py",
    "claude/PreToolUse-write-create": "src/new.py",
    "claude/PreToolUse-write-overwrite": "src/a.py",
    "claude/PreToolUse-write-relative-path": "src/rel.py",
    "codex/PreToolUse-apply-patch-fails": "src/a.py",
    "codex/PreToolUse-apply-patch-multi": "src/moved.py",
    "codex/PreToolUse-code-mode-apply-patch": "ok.txt",
    "codex/PreToolUse-heredoc-cd-inner": "src/d.py",
    "codex/PreToolUse-heredoc-workdir-inner": "src/c.py",
    "codex/PreToolUse-heredoc-cd-outer": "src/d.py",
    "codex/PreToolUse-heredoc-workdir-outer": "src/c.py",
    "codex/PreToolUse-subagent-apply-patch": "sub.txt",
    "gemini/BeforeTool-replace": "src/a.py",
    "gemini/BeforeTool-write-file": "ok.txt",
}


def replay(repo, file, *arguments, edit=lambda fields: fields):
    fields = edit(json.loads(file.read_text().replace('"/repo', f'"{repo.root}')))
    done = repo.machine.run("knoot-hook", *arguments, stdin=json.dumps(fields))
    assert done.stderr == ""
    return Heard.parse(done.stdout, fields["hook_event_name"], file.parent.name)


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("client", ["claude", "codex", "gemini"])
@pytest.mark.slow
def test_every_payload_gets_a_valid_answer(repo, far, client, named):
    for path in WRITES.values():
        far.claim(path)
    refusals = {}
    for file in sorted((PAYLOADS / client).iterdir()):
        if file.stem.startswith(("Session", "Stop", "AfterAgent")):
            far.knoot("msg", "ash", "something to deliver")
        heard = replay(repo, file, *(["--agent", client] if named else []))
        assert not heard.for_person
        if heard.refusal:
            refusals[f"{client}/{file.stem}"] = heard.refusal
    assert set(refusals) == {name for name in WRITES if name.startswith(client)}
    assert all(WRITES[name] in refusal for name, refusal in refusals.items())
    clients = {x["client"] for x in repo.report("who")["sessions"] if x["name"] == "ash"}
    assert clients == {client}


def test_code_stays_home(world):
    team = world.team(world.relay())
    repo, marker = team.clone("ash"), "MARKER-of-private-code"

    def mark(value, key=""):
        if isinstance(value, dict):
            return {name: mark(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [mark(item, key) for item in value]
        if not isinstance(value, str) or key.endswith(("_id", "_name", "path", "cwd", "source")):
            return value
        if key == "prompt":
            return f"Visible intent\n```\n{marker}\n```"
        return f"{value}\n+{marker}"

    repo.write("src/a.py", marker)
    for file in sorted(PAYLOADS.glob("*/*.json")):
        replay(repo, file, edit=mark)
    assert team.events("file_written")
    files = [*team.relay.machine.folder.glob("relay.db*"), team.relay.log]
    stored = b"".join(path.read_bytes() for path in files)
    assert b"Visible intent" in stored
    assert b"src/moved.py" in stored
    assert marker.encode() not in stored
