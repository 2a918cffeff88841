"""A write's life: claimed before it happens, then either recorded or given up."""

import asyncio
import operator
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial

from knoot.core import leases, overlaps
from knoot.core.commands import Claim, Release
from knoot.core.events import ClaimAcquired, ClaimDenied, Event
from knoot.core.state import Change, fold, write_key
from knoot.daemon.sync.link import TOO_OLD
from knoot.daemon.workspace import review
from knoot.daemon.workspace.activity import Activity
from knoot.daemon.workspace.sessions import FirstWrite
from knoot.daemon.workspace.sites import Site, Target, batches, check_branch
from knoot.daemon.workspace.visit import Visit
from knoot.git.files import stamp

# How long an edit waits for git to say that a merge warning is out of date.
VERIFY_SECONDS = 0.4


async def claim(
    visit: Visit, call: str, wanted: Iterable[Target]
) -> list[tuple[Site, ClaimDenied]]:
    """Lease every file of a tool call, or none. Returns what stands in the way."""
    firsts: dict[tuple[str, str], FirstWrite] = {}
    for site, targets in batches(sorted(wanted, key=_is_free)):  # a refusal before any grant
        command = site.claim(visit.call.session, visit.agent, [x.path for x in targets])
        await _check_holders_branches(visit, site, targets)
        if not site.replica.would_change(command):
            continue  # all held already, and not yet due for renewal
        command.merged = await _outdated_warnings(visit, site, command)
        events = await site.replica.ask(command)
        if denials := [(site, event) for event in events if isinstance(event, ClaimDenied)]:
            await _let_go(visit, firsts.values())  # those of earlier batches
            return denials
        acquired = {event.path for event in events if isinstance(event, ClaimAcquired)}
        if any(type(event) is Event for event in events) and site.replica.would_change(command):
            visit.problem = f"A claim's answer cannot be read: {TOO_OLD}."  # it may have been no
        for target in targets:
            if target.path in acquired:
                firsts[visit.agent, target.real_path] = _first_write(visit, call, target)
    visit.session.first_writes |= firsts
    return []


async def record(visit: Visit, written: Iterable[Target], command: Activity | None = None) -> None:
    """`command` is the shell command that wrote them, if one did."""
    agent = command.agent if command else visit.agent
    # A write that landed after its refusal has been reported as that, and is nobody's work.
    suspects = visit.guard.watch.suspects
    own = [x for x in written if not any(call.was_refused for call in suspects(x.real_path))]
    for site, targets in batches(own):
        for target in targets:
            visit.session.first_writes.pop((agent, target.real_path), None)
        # Normally held already, but a lease can lapse at a permission prompt.
        made = site.claim(visit.call.session, agent, [target.path for target in targets])
        made.mode = "made"
        await site.replica.tell(made)
        # The command may have gone on to commit what it wrote.
        base = command.heads.get(site.checkout.root, "") if command else ""
        await _wrote(visit, site, agent, targets, base)


async def failed(visit: Visit, call: str, targets: Iterable[Target]) -> None:
    """The call failed or was declined. That frees a file only if it was the first write to it."""
    for target in targets:
        first = visit.session.first_writes.get((visit.agent, target.real_path))
        if first is None and not _is_on_record(visit, target):
            await _let_go(visit, [_first_write(visit, call, target)])  # of an earlier daemon's
        elif first and (first.call == call or not (first.call and call)):
            await give_up(visit, partial(operator.is_, first))


async def give_up(visit: Visit, is_over: Callable[[FirstWrite], bool]) -> None:
    """Settle first writes that ended unreported: record those that happened, and free the rest."""
    pending = visit.session.first_writes
    for write in [pending.pop(key) for key, write in list(pending.items()) if is_over(write)]:
        if stamp(write.real_path) == write.before:
            await _let_go(visit, [write])
        elif site := await _site_of(visit, write):
            await _wrote(visit, site, write.agent, [Target(site, write.path, write.real_path)])


def _is_free(target: Target) -> bool:
    return fold(target.path) not in target.site.replica.state.leases


def _first_write(visit: Visit, call: str, target: Target) -> FirstWrite:
    root, real_path = target.site.checkout.root, target.real_path
    return FirstWrite(call, visit.agent, root, target.path, real_path, stamp(real_path))


def _is_on_record(visit: Visit, target: Target) -> bool:
    replica = target.site.replica
    return write_key(replica.key_of(visit.call.session), target.path) in replica.state.writes


async def _let_go(visit: Visit, writes: Iterable[FirstWrite]) -> None:
    for write in writes:
        if site := await _site_of(visit, write):
            release = Release(
                session=visit.call.session,
                reason="unwritten",
                paths=[write.path],
                agent=write.agent,
                tree=site.place.tree,
            )
            await site.replica.tell(release)


async def _wrote(
    visit: Visit, site: Site, agent: str, targets: Sequence[Target], base: str = ""
) -> None:
    wrote = site.wrote(visit.call.session, agent, targets, base)
    await visit.guard.audit.sweep([target.real_path for target in targets])
    for target in targets:
        visit.guard.watch.accept(target)
    await site.replica.ask(wrote)


async def _site_of(visit: Visit, write: FirstWrite) -> Site | None:
    return await visit.enter(visit.sites.checkouts.at(write.root))


async def _check_holders_branches(visit: Visit, site: Site, targets: Sequence[Target]) -> None:
    """A holder's tree on this machine may have changed branch since its last hook."""
    held = site.replica.state.leases
    trees = {lease.place.tree for target in targets for lease in held.get(fold(target.path), ())}
    for tree in trees - {site.place.tree}:
        if checkout := visit.sites.checkouts.of_tree(tree):
            await check_branch(site.replica, checkout.place())


async def _outdated_warnings(visit: Visit, site: Site, command: Claim) -> list[str]:
    """Before warning of changes on other branches, ask git whether they still stand.

    Those that do not are settled. Returns the commits of those that this checkout already has.
    """
    replica = site.replica
    stakes = leases.stakes_of(command, replica.key_of(command.session))

    def unheard() -> list[Change]:
        return [x for stake in stakes for x in overlaps.unheard_changes(replica.state, stake)]

    if changes := unheard():
        with suppress(TimeoutError):
            async with asyncio.timeout(VERIFY_SECONDS):
                await review.review(replica, visit.sites.checkouts, changes)
                return await review.already_here(site.checkout, unheard())
    return []
