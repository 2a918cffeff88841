"""Saying that coordination is off, with nothing but the bytes of a payload to go by.

Every tool call that goes unchecked says so. Other hooks speak only when the cause has changed, so
each session's latest cause is kept in a file, which the daemon reads too. `hook.c` does the same.
"""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress

from knoot.shim.agent_table import TEXT, AgentTable
from knoot.shim.cold_start import is_paused
from knoot.shim.service import make_home

TOLD_FOLDER = "told"
OFF = "knoot: coordination is off."
NO_ANSWER = "The daemon does not answer; `knoot status` says why."
TOO_BIG = "The hook was sent 32 MB or more, which is too much to read."
UNCHECKED = (
    "This call was not checked, and nothing was saved for it. `knoot rescue` lists earlier copies."
)
_NO_RIGHTS = "knoot cannot check this bot's rights just now. End your turn."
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


def unanswered(
    payload: bytes, cause: str, cwd: str, *, is_bot: bool, arguments: Sequence[str] = ()
) -> bytes:
    """The whole answer to a hook for which nothing was done."""
    table, event = AgentTable(), _find(payload, "hook_event_name")
    session_id = next(filter(None, (_find(payload, x) for x in table.names("session-field"))), "")
    if not (event and session_id):
        return b""
    agent = arguments[-1].rpartition("=")[2] if arguments else ""
    if is_bot:
        return refuse_bot(event, agent)
    notice, unchecked = (table.answer(kind, event, agent) for kind in ("notice", "unchecked"))
    if not (notice or unchecked) or is_paused() or not _may_be_enrolled(payload, cwd):
        return b""
    is_news = _note(session_id, event, cause)
    if unchecked and _find(payload, "tool_name") not in table.names("read-only"):
        return _filled(unchecked, f"{OFF} {cause} {UNCHECKED}")
    return _filled(notice, f"{OFF} {cause}") if is_news else b""


def refuse_bot(event: str, agent: str = "") -> bytes:
    """A bot's rights are the one thing that does not fail open."""
    return _filled(AgentTable().answer("refusal", event, agent), _NO_RIGHTS)


def _filled(answer: str, text: str) -> bytes:
    return answer.replace(TEXT, json.dumps(text)[1:-1]).encode()


def _note(session_id: str, event: str, cause: str) -> bool:
    """Returns whether the cause is news to the session."""
    with suppress(OSError):
        told = Told(make_home(), session_id)
        if told.cause() == cause:
            return False
        if told.note(cause):
            return True
    return event == "SessionStart"  # with nowhere to note it, the only way to say it once


def _find(payload: bytes, name: str) -> str:
    """The first string of that name, as it is spelled. There may be no time to parse the rest."""
    found = re.search(rb'"%s"\s*:\s*"([^"\0]{0,4095})' % name.encode(), payload)
    return os.fsdecode(found[1]) if found else ""


def _may_be_enrolled(payload: bytes, cwd: str) -> bool:
    """A path that we cannot read gets the benefit of the doubt."""
    folder, file = _find(payload, "cwd"), _find(payload, "file_path")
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
