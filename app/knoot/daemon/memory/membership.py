"""Where this machine stands in its rooms, and what its person has yet to hear of them."""

import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

from knoot.api.memory import Applicant, Obstacle
from knoot.core import memory_api
from knoot.core.vouches import fingerprint
from knoot.daemon.memory.syncer import Syncer
from knoot.daemon.memory.wording import FOUNDED, admitted
from knoot.memory.rounds import Unapproved
from knoot.memory.transfer import Blocker
from knoot.wording import memory as wording

if TYPE_CHECKING:
    from knoot.memory.group import Group

# A member that is running admits a machine in much less than this.
ADMISSION_SECONDS = 1.0


async def catch_up(syncer: Syncer, repo: str, patience: float) -> Obstacle | None:
    """Sync, with a moment for a member to admit this machine. Returns what is in the way."""
    if not await syncer.round(patience):
        return Obstacle("offline")
    deadline = time.monotonic() + ADMISSION_SECONDS
    while syncer.status.blockers.get(repo) == Blocker.WAITING:
        if not await syncer.next_round(deadline - time.monotonic()):
            break
    return obstacle(syncer, repo)


def obstacle(syncer: Syncer, repo: str) -> Obstacle | None:
    """Why nothing was sent for a repository in the last round."""
    if not (why := syncer.status.blockers.get(repo)):
        return None
    room = room_of(syncer, repo)
    group = syncer.account.groups.get(room.id) if room else None
    found = Obstacle("waiting", room.name if room else "", fingerprint(syncer.account.device))
    if why == Blocker.DOWNGRADED:
        found.kind = "downgraded"
    elif why == Blocker.FULL:
        found.kind = "full"
    elif why == Blocker.UNAPPROVED:
        found.kind = "moved"
    elif group and group.strangers:
        found.kind, found.strangers = "strangers", sorted(map(fingerprint, group.strangers))
    elif room and group and not group.admitters(room):
        found.kind = "deserted"
    elif not is_vouched(syncer, group):
        found.kind = "unvouched"
    return found


def is_vouched(syncer: Syncer, group: "Group | None") -> bool:
    """As far as this machine can tell from outside the group."""
    account = syncer.account
    has_been_in = bool(group and account.device in group.charter.approved)
    is_named = any(vouch.key == account.device for vouch in account.vouching.graph.vouches)
    return (has_been_in or is_named) and not (group and group.state.was_removed)


def applicants(syncer: Syncer, asking: Iterable[Unapproved]) -> list[Applicant]:
    own = syncer.account.address
    return [
        Applicant(x.device.email, fingerprint(x.device.device), x.room, x.device.email == own)
        for x in asking
    ]


def news(syncer: Syncer, repo: str) -> str:
    """What the person has not heard of. Admissions come from the group, not the relay."""
    account, status = syncer.account, syncer.status
    pins, groups, lines = account.pins, list(account.groups.values()), []
    if not groups:
        return ""
    if any(group.state.founded > pins.told for group in groups):
        lines.append(FOUNDED)
    entered = [x for group in groups for x in group.state.admissions if x.at > pins.told]
    if entered:
        lines.append(admitted(dict.fromkeys(x.device for x in entered), pins.names))
    if asking := [x for x in status.unapproved if x.device.device not in pins.told_of]:
        lines.append("{}. {}".format(*wording.applicants(applicants(syncer, asking))))
    waiting = {x.device.device for x in status.unapproved}
    if status.blockers.get(repo) == Blocker.WAITING and (room := room_of(syncer, repo)):
        waiting.add(account.device)
        is_news = account.device not in pins.told_of
        if (
            is_news
            and not is_vouched(syncer, account.group(room.id))
            and (why := obstacle(syncer, repo))
        ):
            lines.append("This machine is {}. {}".format(*wording.obstacle(why)))
    if lines:
        pins.told = max([pins.told, *(x.at for x in entered), *(x.state.founded for x in groups)])
        pins.told_of = waiting
        account.save_pins()
    return f"knoot: {' '.join(lines)}" if lines else ""


def room_of(syncer: Syncer, repo: str) -> memory_api.Room | None:
    overview = syncer.status.overview
    ids = {x.room for x in overview.repos if x.repo == repo} if overview else set()
    return next((room for room in overview.rooms if room.id in ids), None) if overview else None
