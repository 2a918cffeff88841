"""The phrases that events' sentences share with each other, and with what agents are told."""

from typing import NamedTuple

from knoot.core.state import Loss, Party
from knoot.core.text import listing, quote, word

RELEASE_REASONS = {
    "finished": "the turn finished",
    "interrupted": "the turn was interrupted",
    "failed": "the turn failed",
    "ended": "the session ended",
    "lapsed": "the lease expired",
    "unwritten": "the write did not happen",
    "released": "manually",
    "paused": "knoot was paused",
    "taken": "taken by force",
    "switched": "the branch changed",
    "revoked": "its access ended",
    "silent": "inactive for hours",
}


class AboutFile(NamedTuple):
    """A sentence that names a file, in parts, so that a page can make the name a link."""

    before: str
    path: str
    after: str = ""

    def __str__(self) -> str:
        return f"{self.before}{word(self.path)}{self.after}"


def who(party: Party) -> str:
    return f"a subagent of {party.handle}" if party.agent else party.handle


def because(reason: str) -> str:
    return RELEASE_REASONS.get(reason) or quote(reason, 40)


def what_befell(loss: Loss) -> str:
    """Says who had a command running, and not who did it: editors and background jobs go unseen."""
    fate = "was removed" if loss.removed else "was changed"
    agents = [who(party) for party in loss.running if not party.person]
    people = [party.handle for party in loss.running if party.person]
    if loss.after_refusal:
        return f"{fate} just after {listing(agents, 5)} had been refused a write"
    circumstances = [while_running(agents)] if agents or not people else []
    circumstances += [f"while {listing(people, 5)} (a person) was editing"] if people else []
    return f"{fate} {' and '.join(circumstances)}"


def while_running(names: list[str]) -> str:
    if len(names) > 1:
        return f"while {listing(names[:-1], 5)} and {names[-1]} were running commands"
    if names:
        return f"while {names[0]} was running a command"
    return "while no session was running a command"
