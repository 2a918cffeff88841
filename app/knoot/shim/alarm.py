"""Telling the person, once in a session, that coordination is off."""

import hashlib
import json
import os
import re

from knoot.shim.service import make_home

TOLD_FOLDER = "told"
# The events at which the clients show a `systemMessage`.
AUDIBLE = (
    *("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"),
    *("BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent"),
)


def notice(session_id: str, event: str, cause: str) -> str:
    """What to show the person now: nothing if this session has been told, or cannot be."""
    if event not in AUDIBLE:
        return ""
    name = hashlib.sha256(session_id.encode(errors="replace")).hexdigest()[:32]
    try:
        folder = os.path.join(make_home(), TOLD_FOLDER)
        os.makedirs(folder, exist_ok=True)
    except OSError:
        folder = os.devnull
    try:
        os.close(os.open(os.path.join(folder, name), os.O_CREAT | os.O_EXCL, 0o600))
    except FileExistsError:
        return ""
    except OSError:
        if event != "SessionStart":  # with nowhere to note it, this is the only way to say it once
            return ""
    return f"knoot: coordination is off. {cause}"


def no_daemon(payload: bytes, *, is_bot: bool) -> bytes:
    """The hook's whole answer when the daemon gave none."""
    # The payload may be too big to parse in the time that is left.
    fields = [
        re.search(rb'"%s"\s*:\s*"([^"\\]+)"' % name, payload)
        for name in (b"session_id", b"hook_event_name")
    ]
    if not all(fields):
        return b""
    session_id, event = (found[1].decode(errors="replace") for found in fields if found)
    if is_bot:
        return unchecked(event)
    text = notice(session_id, event, "The daemon does not answer; `knoot status` says why.")
    return json.dumps({"systemMessage": text}).encode() if text else b""


def unchecked(event: str) -> bytes:
    """A bot's rights are the one thing that does not fail open."""
    if event not in ("PreToolUse", "BeforeTool"):
        return b""
    reason = "knoot cannot check this bot's rights just now. End your turn."
    denial = {
        "hookEventName": event,
        "permissionDecision": "deny",
        "permissionDecisionReason": reason,
    }
    answers = {"BeforeTool": {"decision": "deny", "reason": reason}}
    return json.dumps(answers.get(event) or {"hookSpecificOutput": denial}).encode()
