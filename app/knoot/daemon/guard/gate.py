"""Whether a tool call may go ahead: every reason to refuse one, in order."""

import asyncio
import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from knoot.agents.base import ToolCall
from knoot.core import conflicts, leases
from knoot.core.events import ClaimDenied
from knoot.core.state import put_newest
from knoot.daemon.clock import uptime
from knoot.daemon.commits.objections import Objection
from knoot.daemon.guard import authors, clones, wording, writes
from knoot.daemon.guard.clash import Clash
from knoot.daemon.guard.git import PATIENCE_SECONDS, GitGuard
from knoot.daemon.messaging import letters as lease_wording
from knoot.daemon.workspace import owners, reach
from knoot.daemon.workspace.sessions import MAX_TRACKED
from knoot.daemon.workspace.sites import Site, Target, batches
from knoot.daemon.workspace.visit import Visit
from knoot.shell.effects import Effects, FileStatus, GitAction, How, Move

# For this long after a command was refused once, the same one goes through.
REPEAT_SECONDS = 15 * 60
MAX_AWAITED = 20
MAX_GIT_ACTIONS = 24
SLOW_GIT = "Git did not answer in time, so whose work this reaches could only be guessed."


async def for_held_files(
    visit: Visit, tool: ToolCall, effects: Effects, targets: list[Target]
) -> str:
    """The refusal that matters most, found without waiting for saving or the journal of refs."""
    if not effects.git and any(_is_held(visit, target) for target in targets):
        return _denied(visit, tool, await writes.claim(visit, tool.id, targets), len(targets))
    for action in effects.git[:1]:  # a later one depends on what those before it do
        site = await visit.enter(visit.sites.checkouts.around(action.folder))
        guard = GitGuard(site, visit.party(site), visit.guard) if site else None
        if guard and action.move is Move.DISCARD and guard.may_reach_held(action):
            seconds = visit.patience(PATIENCE_SECONDS / 2)
            if (clash := await guard.check(action, own_stash=None, seconds=seconds)) and clash.held:
                return await _for_git(visit, [clash], [], "")
    return ""


async def refusal(visit: Visit, tool: ToolCall, effects: Effects, targets: list[Target]) -> str:
    """Empty if the call may go ahead, and then its files are claimed."""
    visit.catch_up_on_writes()
    clashes: list[Clash] = []
    objections: list[Objection] = []
    if tool.shell and not effects.is_read_only:
        clashes, objections = await asyncio.gather(
            _git_clashes(visit, effects.git), visit.guard.refs.objections(visit, effects)
        )
        clashes += await _removal_clashes(visit, tool, effects)
        objections += clones.objections(visit, effects)
    ticket = _ticket(visit, tool) if clashes or objections else ""
    text = (
        (ticket and await _for_git(visit, clashes, objections, ticket))
        or (effects.reformats and await _for_formatter(visit, effects))
        or _for_stale_read(visit, effects, targets)
        or _denied(visit, tool, await writes.claim(visit, tool.id, targets), len(targets))
    )
    if not text:
        visit.session.refused_once.pop(ticket, None)
        for clash in clashes:
            if clash.action.move is Move.SWEEP:
                visit.note(wording.sweep_note(clash, visit.real_cwd))
            elif clash.stash and (me := clash.site.replica.session(visit.call.session)):
                maker = next(iter(clash.theirs.values())).party
                visit.guard.sessions.tell(maker, wording.stash_note(clash, me.handle))
        if targets and (stale := visit.session.reads.news(visit.agent, is_writing=True)):
            visit.note(wording.stale_note(stale))
    return text


async def _git_clashes(visit: Visit, actions: Sequence[GitAction]) -> list[Clash]:
    clashes, own_stash, commits = [], None, False
    nested = [x for action in actions for x in _emptying_of_nested(visit, action)]
    for action in list(dict.fromkeys([*actions, *nested]))[:MAX_GIT_ACTIONS]:
        if (site := await visit.enter(visit.sites.checkouts.around(action.folder))) is None:
            continue
        await visit.guard.stashes.catch_up(site)
        guard = GitGuard(site, visit.party(site), visit.guard)
        seconds = visit.patience(PATIENCE_SECONDS)
        if guard.is_shared and (
            clash := await guard.check(action, own_stash=own_stash, seconds=seconds)
        ):
            clashes.append(clash)
        if guard.is_unsure:
            visit.doubts.append(SLOW_GIT)
        own_stash = action if action.makes_stash else own_stash
        commits |= action.commits
    if commits:  # what an earlier step stages is committed too
        for clash in (x for x in clashes if x.action.move is Move.SWEEP):
            clash.action = replace(clash.action, commits=True)
    return clashes


def _emptying_of_nested(visit: Visit, action: GitAction) -> list[GitAction]:
    """A repository inside the tree goes whole, if the command reaches it."""
    checkout = visit.sites.checkouts.around(action.folder) if action.removes_repositories else None
    if checkout is None or checkout.root not in visit.trees:
        return []
    return [
        GitAction(root, action.name, Move.DISCARD, FileStatus.UNCOMMITTED, recurses=True)
        for root in visit.guard.saver.tree(checkout.root).layout.nested
        if reach.cleans_away(action, root, checkout)
    ]


async def _removal_clashes(visit: Visit, tool: ToolCall, effects: Effects) -> list[Clash]:
    """Removing a file by name is an edit. With its folder, the agent may not know that it goes."""
    by_root, me = defaultdict(list), visit.author()
    for real_path, how in effects.writes.items():
        copy = None if how is How.EDIT else visit.guard.saver.current(real_path)
        if copy and authors.others(copy.authors, [me]) and real_path not in effects.moved:
            is_unawares = how is How.REMOVE and os.path.basename(real_path) not in tool.shell
            if is_unawares or not copy.digest:
                by_root[visit.root_of(real_path)].append(real_path)
    sites = [
        (await visit.enter(visit.sites.checkouts.at(x)), paths) for x, paths in by_root.items()
    ]
    guards = [(GitGuard(x, visit.party(x), visit.guard), paths) for x, paths in sites if x]
    return [clash for guard, paths in guards if (clash := guard.check_removal(paths))]


async def _for_git(
    visit: Visit, clashes: list[Clash], objections: list[Objection], ticket: str
) -> str:
    for clash in clashes:
        if held := clash.held:
            if clash.action.move is not Move.SWEEP:
                await _ask_for(visit, clash.site, held)
            return wording.git_refusal(clash, visit.real_cwd)
    harmful = [clash for clash in clashes if clash.is_harmful]
    at_stake = {(x.site.place.tree, x.stash, path) for x in harmful for path in x.theirs}
    at_stake |= {("", "", stake) for x in objections for stake in x.stakes}
    when, named = visit.session.refused_once.get(ticket, (0.0, set()))
    if not at_stake or (at_stake <= named and uptime() - when < REPEAT_SECONDS):
        return ""
    put_newest(visit.session.refused_once, ticket, (uptime(), at_stake), limit=MAX_TRACKED)
    texts = [objection.text for objection in objections]
    return wording.refused_once(harmful, texts, visit.real_cwd)


def _ticket(visit: Visit, tool: ToolCall) -> str:
    spelled = " ".join([visit.agent, *tool.shell.split()])
    return hashlib.sha256(spelled.encode(errors="replace")).hexdigest()


async def _for_formatter(visit: Visit, effects: Effects) -> str:
    """A formatter may leave a file alone, so only a holder in this very tree is reason enough."""
    denials = []
    for site, targets in batches(await visit.targets_at(effects.reformats)):
        state, me = site.replica.state, visit.party(site)
        held = [
            target.path
            for target in targets
            for owner in owners.of_file(state, site.place, target.path)
            if owner.is_holder
            and owner.party.place.tree == site.place.tree
            and owners.is_rival(state, owner, me)
        ]
        denials += [(site, denial) for denial in await _ask_for(visit, site, held)]
    if not denials:
        return ""
    timed = [(denial, site.replica.now()) for site, denial in denials]
    return lease_wording.refusal(
        timed, "Your command was not run: give the formatter your own files by name."
    )


async def _ask_for(visit: Visit, site: Site, held: list[str]) -> list[ClaimDenied]:
    """Puts the refusal in the log, and has the session told when the files are free."""
    claim = site.claim(visit.call.session, visit.agent, held[:MAX_AWAITED])
    events = await site.replica.ask(claim) if held else []
    return [event for event in events if isinstance(event, ClaimDenied)]


def _for_stale_read(visit: Visit, effects: Effects, targets: list[Target]) -> str:
    replaced = [
        target
        for target in targets
        if effects.writes[target.real_path] is How.REPLACE
        and not effects.reads.get(target.real_path)
    ]
    stale = [read for x in replaced if (read := visit.read_of(x)) and read.bars_overwrite]
    if not stale or any(_is_held(visit, target) for target in targets):
        return ""  # the lease is the better reason, and this one is given only once
    for read in stale:
        read.was_refused = read.was_told = read.was_reminded = True
    return wording.stale_refusal(stale)


def _is_held(visit: Visit, target: Target) -> bool:
    replica = target.site.replica
    claim = target.site.claim(visit.call.session, visit.agent, [target.path])
    stakes = leases.stakes_of(claim, replica.key_of(visit.call.session))
    return replica.is_online and any(conflicts.blockers(replica.state, stake) for stake in stakes)


def _denied(
    visit: Visit, tool: ToolCall, denials: Iterable[tuple[Site, ClaimDenied]], files: int
) -> str:
    timed = []
    for site, denial in denials:
        timed.append((denial, site.replica.now()))
        target = Target(site, denial.path, site.checkout.on_disk(denial.path))
        if read := visit.read_of(target):
            read.met = denial.holder.session
    outcome = "No part of your patch was applied." if files > 1 else "Your edit was not made."
    if tool.shell:
        outcome = "No part of your command was run."
    return lease_wording.refusal(timed, outcome) if timed else ""
