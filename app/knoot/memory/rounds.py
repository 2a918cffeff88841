"""A round of syncing an account with its relay: first the groups, then the entries."""

from msgspec import Struct

from knoot.core import memory_api as api
from knoot.machine.home import Problem
from knoot.memory.account import Account
from knoot.memory.transfer import Transfer

MAX_STEPS = 400


class Unapproved(Struct):
    device: api.Device
    room: str  # its name
    needs_only_a_vouch: bool  # and not that very room's approval


class SyncStatus(Struct):
    """How things stood at the end of a round."""

    overview: api.Overview | None = None
    blockers: dict[str, str] = {}  # by repository: why nothing is sent
    is_retrying: bool = False
    unapproved: list[Unapproved] = []


def sync(account: Account) -> SyncStatus:
    """Raises Problem if the relay cannot be used."""
    with account.lock:
        for _ in range(MAX_STEPS):
            overview = account.look()
            if any(account.group(room.id).advance(room) for room in overview.rooms):
                continue  # a step outdates the overview
            is_retrying = any(group.is_retrying for group in account.groups.values())
            # Those that are used here, and any whose entries wait for some member to seal them.
            kept = [x for x in overview.repos if account.has_store(x.repo) or x.strays]
            transfers = [Transfer(account, overview, repo) for repo in kept]
            if all([transfer.run() for transfer in transfers]):  # noqa: C419 (all must run)
                blockers = {x.repo.repo: x.blocker for x in transfers if x.blocker}
                return SyncStatus(overview, blockers, is_retrying, _unapproved(account, overview))
    raise Problem(
        "The relay keeps giving inconsistent answers about memory. Ask its operator to check its "
        "log."
    )


def _unapproved(account: Account, overview: api.Overview) -> list[Unapproved]:
    return [
        Unapproved(
            device, room.name, not group.charter.is_strict_with(device.device, device.key_id)
        )
        for room in overview.rooms
        if (group := account.group(room.id)).state.membership
        for device in room.devices
        if device.is_asking and not group.admission().admits(group.charter, device)
    ]
