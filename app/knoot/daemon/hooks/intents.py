"""What a prompt makes known to the team."""

from knoot.agents.intent import intent_of
from knoot.daemon.workspace.scope import Scope


def note(scope: Scope, prompt: str) -> None:
    """For a session's own prompt, once it is known which repository that is about."""
    if scope.variables.get("KNOOT_INTENT", "").lower() in ("off", "0"):
        return
    record = scope.session.record
    checkout = scope.home.checkout if scope.home else None
    if checkout:
        prompt = prompt.replace(f"{checkout.root}/", "")  # a dropped file has its whole path

    def is_tracked(path: str) -> bool:
        return checkout is not None and checkout.ignores.get().index.knows(path)

    record.intent = intent_of(prompt, is_tracked) or record.intent
