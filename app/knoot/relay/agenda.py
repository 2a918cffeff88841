"""What waits for a member, in all the repositories that they may use."""

from collections.abc import Collection, Iterable
from functools import partial

from knoot.core.need_state import Agenda, Waiting
from knoot.core.needs import finding
from knoot.core.needs.rules import Marking, MarkNeeds, NeedsMarked
from knoot.core.state import State
from knoot.relay.services import Services
from knoot.relay.tables import StreamRow, now
from knoot.relay.teams import repos
from knoot.relay.teams.caller import Caller


async def read(relay: Services, caller: Caller) -> Agenda:
    rows = await relay.database.query(repos.visible, caller)
    return Agenda(now(), await waiting(relay, caller, rows))


async def waiting(relay: Services, caller: Caller, rows: Iterable[StreamRow]) -> list[Waiting]:
    found = []
    for row in rows:
        found += await relay.look(row, partial(_waiting, caller, row))
    return finding.merged(found)


async def mark(
    relay: Services, caller: Caller, keys: Collection[str], marking: Marking, machine: str = ""
) -> set[str]:
    """Those for which it took effect, in every repository that has them.

    Repositories are taken in one order, so of two machines that want a need, one gets it whole.
    """
    done: set[str] = set()
    lost: set[str] = set()
    for row in sorted(await relay.database.query(repos.visible, caller), key=lambda x: x.repo):
        known = await relay.look(row, partial(_known_ids, caller, row))
        if wanted := {known[key]: key for key in keys if key in known and key not in lost}:
            command = MarkNeeds(ids=[*wanted], marking=marking, machine=machine)
            events = await relay.act(caller, row, command)
            marked = {wanted[x] for y in events if isinstance(y, NeedsMarked) for x in y.ids}
            done |= marked
            lost |= {*wanted.values()} - marked if marking == "hold" else set()
    return done - lost


def _waiting(caller: Caller, row: StreamRow, state: State) -> list[Waiting]:
    return finding.waiting(state, caller.email, now(), row.repo, row.label or row.repo)


def _known_ids(caller: Caller, row: StreamRow, state: State) -> dict[str, str]:
    """By key. One that has just left the list may still be held."""
    held = {finding.new_id(row.repo, x): x for x in state.attention.marks.get(caller.email, ())}
    return held | {finding.key_of(x): x.need.id for x in _waiting(caller, row, state)}
