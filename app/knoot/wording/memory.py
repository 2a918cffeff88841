"""Why an entry may be stale, and what keeps memory from being in step."""

from collections.abc import Sequence

from knoot.api.memory import Applicant, Obstacle, Staleness
from knoot.core import staleness
from knoot.core.text import listing, word


def why_stale(stale: Staleness) -> str:
    path = word(stale.path, 50)
    if stale.committer and not stale.by:
        return f"{path} was last committed by {word(stale.committer, 40)}"
    where = " on another checkout" if stale.by and not stale.is_here else ""
    return f"{path} {staleness.fate(stale.by, is_gone=stale.is_gone)}{where}"


def obstacle(of: Obstacle) -> tuple[str, str]:
    """The cause, and the fix."""
    room = word(of.room) if of.room else "its room"
    approving = f"a member runs `knoot room approve {of.own_fingerprint}`"
    resetting = f"an owner can run `knoot room reset {room}`"
    return {
        "offline": ("the relay is not answering", ""),
        "downgraded": (
            (
                "this relay used to seal (encrypt) memory and says that it no longer does, so "
                "nothing is sent"
            ),
            "Ask its operator to set KNOOT_KEY_PROVIDER=mls again.",
        ),
        "full": (
            "your team has used up its memory quota",
            "Remove entries with `knoot forget`, or ask the relay's operator for more.",
        ),
        "moved": (
            f"the repository has moved to {room}, which admits devices that were never approved",
            (
                "Compare them in `knoot room devices`, then run `knoot room approve FINGERPRINT`. "
                "If the room admits devices without approval, run `knoot room approval default`."
            ),
        ),
        "strangers": (
            f"waiting to enter {room}, which has devices that it does not know: "
            + listing(of.strangers, 3),
            (
                "Ask their owners for their fingerprints. If they match, run `knoot room approve "
                "FINGERPRINT` here. If not, tell your team: the relay may have forged that room's "
                "members."
            ),
        ),
        "deserted": (
            f"waiting to be admitted to {room}, but no machine is left in that room to admit it",
            f"An owner can start the room's memory again with `knoot room reset {room}`.",
        ),
        "unvouched": (
            f"waiting for approval to be admitted to {room}",
            (
                f"It can read the team's encrypted memory once {approving}. If all of the room's "
                f"machines are lost, {resetting}."
            ),
        ),
        "waiting": (
            f"waiting to be admitted to {room}",
            (
                f"A member's machine admits it when its daemon runs. If none does, {approving}. "
                f"If all of the room's machines are lost, {resetting}."
            ),
        ),
    }[of.kind]


def applicants(asking: Sequence[Applicant]) -> tuple[str, str]:
    """The cause, and the fix."""
    named, first = dict.fromkeys(word(x.email, 60) for x in asking), asking[0]
    return (
        f"a machine of {listing([*named], 3)} awaits approval to read the team's encrypted memory",
        (
            f"If its owner confirms that fingerprint, run `knoot room approve {first.fingerprint} "
            f"{word(first.room)}`. `knoot room devices` lists them all."
        )
        + " That machine is in your name, so it could then prompt your bots too." * first.is_own,
    )
