"""What the daemon reports, as lines of text."""

from datetime import datetime
from typing import Any

from knoot.cli.output import local_time
from knoot.core.text import duration, quote, word

OFFLINE = "The relay is unreachable: what follows may be out of date for other machines."


def sessions(overview: dict[str, Any]) -> list[str]:
    lines = [] if overview["online"] else [OFFLINE]
    for session in overview["sessions"]:
        intent = quote(session["intent"]) if session["intent"] else "(no intent yet)"
        age = duration(session["age_seconds"])
        age += f"  (a {session['client']})" * (session["client"] in ("person", "bot"))
        lines.append(f"{word(session['handle'])}  {word(session['branch'])}  {intent}  {age}")
        if about := _about(session):
            lines.append(f"    {about}")
        if session["plan"]:
            lines.append(f"    plan: {quote(session['plan'], 300)}")
        for lease in session["held"]:
            elsewhere = (
                f" on {word(lease['branch'])}" if lease["branch"] != session["branch"] else ""
            )
            lines.append(
                f"    {word(lease['path'])}{elsewhere}  {duration(lease['seconds_left'])} left"
            )
        lines += [f"    waiting for {word(path)}" for path in session["waiting_for"]]
    lines += [
        f"{word(x['handle'])}  (a person)  {quote(x['description'])}" for x in overview["people"]
    ]
    return (
        lines
        if overview["sessions"]
        else [*lines, "No sessions. One appears when an agent starts."]
    )


def _about(session: dict[str, Any]) -> str:
    parts = [quote(session["description"], 200)] * bool(session["description"])
    parts += [f"skills: {', '.join(map(word, session['skills']))}"] * bool(session["skills"])
    parts += [f"task {task}" for task in session["tasks"]] + ["listens to chat"] * session[
        "listens"
    ]
    parts += ["idle" + ", can be woken" * session["wakeable"]] * session["idle"]
    return "; ".join(parts)


def memory_entry(entry: dict[str, Any]) -> list[str]:
    kind = {"cache": "derived, ", "plan": "plan, "}.get(entry["kind"], "")
    lines = [f"{word(entry['name'])} ({kind}{_origin(entry)}): {quote(entry['text'])}"]
    if entry["paths"]:
        lines.append(f"    about {', '.join(map(word, entry['paths']))}")
    if entry["stale"]:
        lines.append(f"    possibly stale: {entry['why']}")
    older = entry.get("history", ())
    return [*lines, *(f"    earlier ({_origin(x)}): {quote(x['text'])}" for x in older)]


def _origin(entry: dict[str, Any]) -> str:
    return f"by {word(entry['author'])}, {local_time(datetime.fromisoformat(entry['created']))}"
