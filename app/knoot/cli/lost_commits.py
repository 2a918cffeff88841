"""The words for the commits that `knoot rescue` lists and restores."""

from datetime import datetime
from typing import Any

from knoot.cli.output import local_time
from knoot.core.text import SHORT_ID, quote, word


def line(row: dict[str, Any]) -> str:
    when = local_time(datetime.fromisoformat(row["ts"]))
    owner = f"the work of {word(row['owner'])}" if row["owner"] else "no session's work"
    place = f", lost from {word(row['branch'])}" if row["branch"] else ""
    return f"commit {_name(row)}  {when}  {owner}{place}"


def outcome(row: dict[str, Any]) -> str:
    branch = word(row["restored_to"])
    if row["restored"]:
        return f"Restored commit {_name(row)} to the new branch {branch}."
    return f"Commit {_name(row)} is on {branch} already; nothing changed."


def _name(row: dict[str, Any]) -> str:
    place = f" in the submodule {word(row['submodule'])}" if row["submodule"] else ""
    return f"{row['commit'][:SHORT_ID]} {quote(row['subject'], 60)}{place}"
