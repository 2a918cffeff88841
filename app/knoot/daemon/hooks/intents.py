"""What a prompt makes known to the team."""

from knoot.agents.intent import intent_of
from knoot.daemon.workspace.visit import Visit


def note(visit: Visit) -> None:
    """For a session's own prompt, once it is known which repository that is about."""
    if visit.variables.get("KNOOT_INTENT", "").lower() in ("off", "0"):
        return
    record, prompt = visit.session.record, visit.call.prompt
    checkout = visit.home.checkout if visit.home else None
    if checkout:
        prompt = prompt.replace(f"{checkout.root}/", "")  # a dropped file has its whole path

    def is_tracked(path: str) -> bool:
        return checkout is not None and checkout.ignores.get().index.knows(path)

    record.intent = intent_of(prompt, is_tracked) or record.intent
