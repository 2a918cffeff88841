"""What is said when knoot has not done all of its job. No I/O."""

from collections.abc import Sequence

from knoot.core.text import clip
from knoot.shim.alarm import OFF, UNCHECKED

BACK_ON = "knoot: coordination is back on."
ABRIDGED = "The hook was sent 32 MB or more, of which only part was read."
LATE = "The daemon ran out of time."
FAILED = "The daemon failed; `knoot status` names its log."
MAX_REASONS_CHARS = 600
_SAVED = {
    True: "The uncommitted work here was saved first, and `knoot rescue` brings back what is lost.",
    False: "Not all of the uncommitted work here was saved first.",
    None: "Nothing was saved for it. `knoot rescue` lists earlier copies.",
}


def standing(cause: str) -> str:
    return f"{OFF} {cause}" if cause else BACK_ON


def outage(relay: object) -> str:
    return (
        f"The relay {relay} is unreachable, so only sessions on this machine are kept apart "
        "until it is back. `knoot status` says more."
    )


def unchecked(cause: str, *, is_saved: bool | None) -> str:
    """For a call that goes ahead while coordination is wholly off."""
    fate = UNCHECKED if is_saved is None else f"This call was not checked. {_SAVED[is_saved]}"
    return f"{OFF} {clip(cause, MAX_REASONS_CHARS)} {fate}"


def doubtful(doubts: Sequence[str], *, is_saved: bool | None) -> str:
    return f"knoot: this call was not checked in full. {_reasons(doubts)} {_SAVED[is_saved]}"


def unaccounted(doubts: Sequence[str]) -> str:
    """For any hook but the one before a call."""
    return f"knoot: the latest changes were not checked in full. {_reasons(doubts)}"


def _reasons(doubts: Sequence[str]) -> str:
    return clip(" ".join(dict.fromkeys(doubts)), MAX_REASONS_CHARS)
