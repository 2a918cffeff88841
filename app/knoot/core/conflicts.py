"""When two wishes for a file are in each other's way."""

from collections.abc import Callable, Sequence

from knoot.core.state import Lease, Party, Place, Reservation, Stake, State, fold


def same_file(path: str, place: Place, other_path: str, other_place: Place) -> bool:
    """For two paths that fold alike: case tells them apart only if it does so on both sides."""
    return path == other_path or place.caseless or other_place.caseless


def rivals(one: Stake | Party, other: Stake | Party) -> bool:
    """Sessions are rivals, and so are sibling subagents. A subagent and its parent are not."""
    if one.session != other.session:
        return True
    return bool(one.agent and other.agent and one.agent != other.agent)


def same_line(one: Place, other: Place) -> bool:
    """Whether edits in these places land on top of each other, with no merge in between."""
    return one.tree == other.tree or one.branch == other.branch


def meets(lease: Stake, stake: Stake) -> bool:
    return rivals(lease, stake) and same_file(lease.path, lease.place, stake.path, stake.place)


def blocks(lease: Stake, stake: Stake) -> bool:
    if lease.soft or stake.soft or not meets(lease, stake):
        return False
    return stake.strict or same_line(lease.place, stake.place)


def blockers(state: State, stake: Stake) -> list[Lease]:
    return [lease for lease in state.leases.get(fold(stake.path), ()) if blocks(lease, stake)]


def reservations_against(state: State, stake: Stake) -> list[Reservation]:
    return [kept for kept in state.reservations.get(fold(stake.path), ()) if blocks(kept, stake)]


def obstacles(state: State, stake: Stake) -> list[Lease | Reservation]:
    return [*blockers(state, stake), *reservations_against(state, stake)]


def same_stake(one: Stake, other: Stake) -> bool:
    """For two stakes whose paths fold alike: one writer, one file, one working tree."""
    return (
        one.session == other.session
        and one.agent == other.agent
        and one.place.tree == other.place.tree
        and same_file(one.path, one.place, other.path, other.place)
    )


def own_lease(state: State, stake: Stake) -> Lease | None:
    leases = state.leases.get(fold(stake.path), ())
    return next((lease for lease in leases if same_stake(lease, stake)), None)


def is_waiting(state: State, stake: Stake) -> bool:
    return any(same_stake(wait, stake) for wait in state.waits.get(fold(stake.path), ()))


def is_contested(state: State, lease: Lease) -> bool:
    return any(blocks(lease, wait) for wait in state.waits.get(fold(lease.path), ()))


def wait_leading_back(
    state: State,
    holder: Stake,
    waiter: Stake,
    in_the_way: Callable[[State, Stake], Sequence[Stake]],
) -> Stake | None:
    """The wait by which `holder` depends on `waiter`, directly or through other waiters."""

    def one_worker(one: Stake, other: Stake) -> bool:
        return not rivals(one, other)

    def waits_of(worker: Stake) -> list[Stake]:
        waits = state.waits_of(state.sessions[worker.session])
        return [wait for wait in waits if one_worker(wait, worker)]

    seen = {(holder.session, holder.agent)}
    for first in waits_of(holder):
        ahead = [first]
        while ahead:
            for other in in_the_way(state, ahead.pop()):
                if one_worker(other, waiter):
                    return first
                if (other.session, other.agent) not in seen:
                    seen.add((other.session, other.agent))
                    ahead += waits_of(other)
    return None
