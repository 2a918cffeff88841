"""Saying that coordination is off, with nothing but the bytes of a payload to go by.

Every tool call that goes unchecked says so. Other hooks speak only when the cause has changed, so
each session's latest cause is kept in a file, which the daemon reads too. `hook.c` does the same.
"""

import json
import os
import re
from contextlib import suppress

from knoot.shim.cold_start import is_paused
from knoot.shim.service import make_home

TOLD_FOLDER = "told"
# The events at which the clients show a `systemMessage`.
AUDIBLE = (
    *("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"),
    *("BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent"),
)
OFF = "knoot: coordination is off."
NO_ANSWER = "The daemon does not answer; `knoot status` says why."
TOO_BIG = "The hook was sent 32 MB or more, which is too much to read."
UNCHECKED = (
    "This call was not checked, and nothing was saved for it. `knoot rescue` lists earlier copies."
)
_BEFORE_TOOL = ("PreToolUse", "BeforeTool")
_READ_ONLY = (
    *("Read", "Grep", "Glob", "WebFetch", "WebSearch", "TodoWrite"),
    *("read_file", "read_many_files"),
)
_UNFIT_FOR_A_NAME = re.compile(r"[^A-Za-z0-9-]")


class Told:
    """Why a session's person last heard that coordination is off."""

    def __init__(self, home: str, session_id: str) -> None:
        self._path = f"{home}/{TOLD_FOLDER}/{_UNFIT_FOR_A_NAME.sub('_', session_id[:100])}"

    def cause(self) -> str:
        if not os.access(self._path, os.F_OK):  # the usual case, spared an exception
            return ""
        try:
            with open(self._path, encoding="utf-8", errors="surrogateescape") as file:
                return file.read()
        except OSError:
            return ""

    def note(self, cause: str) -> bool:
        """No cause means that it is on. Returns whether that could be noted."""
        try:
            if not cause:
                os.unlink(self._path)
                return True
            os.makedirs(os.path.dirname(self._path), mode=0o700, exist_ok=True)
            with open(self._path, "w", encoding="utf-8", errors="surrogateescape") as file:
                file.write(cause)
        except OSError:
            return False
        return True


def unanswered(payload: bytes, cause: str, cwd: str, *, is_bot: bool) -> bytes:
    """The whole answer to a hook for which nothing was done."""
    event, session_id = _find(payload, b"hook_event_name"), _find(payload, b"session_id")
    if not (event and session_id):
        return b""
    if is_bot:
        return refuse_bot(event)
    if event not in AUDIBLE or is_paused() or not _may_be_enrolled(payload, cwd):
        return b""
    is_news = _note(session_id, event, cause)
    if event not in _BEFORE_TOOL or _find(payload, b"tool_name") in _READ_ONLY:
        return json.dumps({"systemMessage": f"{OFF} {cause}"}).encode() if is_news else b""
    text = f"{OFF} {cause} {UNCHECKED}"
    answer: dict[str, object] = {"systemMessage": text}
    if event == "PreToolUse":
        answer["hookSpecificOutput"] = {"hookEventName": event, "additionalContext": text}
    return json.dumps(answer).encode()


def refuse_bot(event: str) -> bytes:
    """A bot's rights are the one thing that does not fail open."""
    if event not in _BEFORE_TOOL:
        return b""
    reason = "knoot cannot check this bot's rights just now. End your turn."
    denial = {
        "hookEventName": event,
        "permissionDecision": "deny",
        "permissionDecisionReason": reason,
    }
    answers = {"BeforeTool": {"decision": "deny", "reason": reason}}
    return json.dumps(answers.get(event) or {"hookSpecificOutput": denial}).encode()


def _note(session_id: str, event: str, cause: str) -> bool:
    """Returns whether the cause is news to the session."""
    with suppress(OSError):
        told = Told(make_home(), session_id)
        if told.cause() == cause:
            return False
        if told.note(cause):
            return True
    return event == "SessionStart"  # with nowhere to note it, the only way to say it once


def _find(payload: bytes, name: bytes) -> str:
    """The first string of that name, as it is spelled. There may be no time to parse the rest."""
    found = re.search(rb'"%s"\s*:\s*"([^"\0]{0,4095})' % name, payload)
    return os.fsdecode(found[1]) if found else ""


def _may_be_enrolled(payload: bytes, cwd: str) -> bool:
    """A path that we cannot read gets the benefit of the doubt."""
    folder, file = _find(payload, b"cwd"), _find(payload, b"file_path")
    paths = [folder if folder.startswith("/") else cwd, file]
    return "\\" in folder or any(_has_settings_above(x) for x in paths if x.startswith("/"))


def _has_settings_above(path: str, *, follows_links: bool = True) -> bool:
    """A linked worktree may go by the settings of the checkout that its `.git` file points into."""
    while not os.path.exists(f"{path}/.knoot.toml"):
        if follows_links and os.path.isfile(f"{path}/.git"):
            with suppress(OSError), open(f"{path}/.git", errors="surrogateescape") as link:
                if _has_settings_above(link.read(4096)[len("gitdir: ") :], follows_links=False):
                    return True
        if path == (path := os.path.dirname(path)):
            return False
    return True
