"""What is said when knoot has not done all of its job. No I/O."""

from knoot.core.text import clip
from knoot.daemon.workspace.coverage import Coverage
from knoot.shim.alarm import UNCHECKED

BACK_ON = "coordination is back on."
ABRIDGED = "The hook was sent 32 MB or more, of which only part was read."
LATE = "The daemon ran out of time."
FAILED = "The daemon failed; `knoot status` shows where its log is."
MAX_REASONS_CHARS = 600
_SAVED = {
    True: "The uncommitted work here was saved first, and `knoot rescue` brings back what is lost.",
    False: "Not all of the uncommitted work here was saved first.",
    None: "Nothing was saved for it. `knoot rescue` lists earlier copies.",
}


def off(cause: str) -> str:
    return f"coordination is off. {cause}"


def outage(relay: object) -> str:
    return (
        f"The relay {relay} is unreachable, so only sessions on this machine are coordinated "
        "until it is back. `knoot status` says more."
    )


def unchecked(coverage: Coverage) -> str:
    """For a call that goes ahead while coordination is wholly off."""
    is_saved = coverage.is_saved
    fate = UNCHECKED if is_saved is None else f"This call was not checked. {_SAVED[is_saved]}"
    return f"{off(clip(coverage.problem, MAX_REASONS_CHARS))} {fate}"


def doubtful(coverage: Coverage) -> str:
    return f"this call was not checked in full. {_doubts(coverage)} {_SAVED[coverage.is_saved]}"


def unaccounted(coverage: Coverage) -> str:
    """For any hook but the one before a call."""
    return f"the latest changes were not checked in full. {_doubts(coverage)}"


def _doubts(coverage: Coverage) -> str:
    return clip(" ".join(dict.fromkeys(coverage.doubts)), MAX_REASONS_CHARS)
