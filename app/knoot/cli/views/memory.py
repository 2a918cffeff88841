"""Entries of team memory, and how their sending went."""

from collections.abc import Sequence

from msgspec.structs import asdict

from knoot.api.memory import Forgotten, Match, Published, Recalled, Version
from knoot.cli.output import local_time
from knoot.core.text import listing, quote, word
from knoot.wording import memory as wording


def lines(matches: Sequence[Match]) -> list[str]:
    shown = []
    for match in matches:
        entry = match.entry
        kind = {"cache": "cached, ", "plan": "plan, "}.get(entry.kind, "")
        shown.append(f"{word(entry.name)} ({kind}{_origin(entry)}): {quote(entry.text)}")
        if entry.paths:
            shown.append(f"    about {', '.join(map(word, entry.paths))}")
        if match.stale:
            shown.append(f"    possibly stale: {wording.why_stale(match.stale)}")
        shown += [f"    earlier ({_origin(x)}): {quote(x.text)}" for x in match.history or ()]
    return shown


def match_json(match: Match) -> dict[str, object]:
    stale, document = match.stale, asdict(match.entry)
    changed_by = stale and (stale.by.handle if stale.by else stale.committer or None)
    why = stale and wording.why_stale(stale)
    document |= {"stale": bool(stale), "changed_by": changed_by, "why": why}
    return document if match.history is None else document | {"history": match.history}


def doubt(found: Recalled) -> str:
    if found.obstacle is None:
        return ""
    return "Some entries may be missing: {}. {}".format(*wording.obstacle(found.obstacle)).strip()


def note(done: Published | Forgotten) -> str:
    """What else there is to say of a change."""
    notes, delivery = [], done.delivery
    if isinstance(done, Published) and done.missing_paths:
        notes.append(f"There is no {listing([*map(word, done.missing_paths)], 3)} here.")
    if delivery.is_queued:
        why = wording.obstacle(delivery.obstacle) if delivery.obstacle else ("it is being sent", "")
        notes.append("It is queued on this machine: {}. {}".format(*why))
    return " ".join(notes).strip()


def change_json(done: Published | Forgotten) -> dict[str, object]:
    fields = {k: v for k, v in asdict(done).items() if k not in ("missing_paths", "delivery")}
    return fields | {"queued": done.delivery.is_queued, "note": note(done)}


def _origin(entry: Version) -> str:
    return f"by {word(entry.author)}, {local_time(entry.created)}"
