"""Whether a tool call may go ahead: every reason to refuse one, in order."""

import asyncio
import hashlib

from msgspec import Struct

from knoot.agents.base import ToolCall
from knoot.core import conflicts, leases
from knoot.core.events import ClaimDenied
from knoot.core.state import put_newest
from knoot.daemon.clock import uptime
from knoot.daemon.commits.journal import RefJournal
from knoot.daemon.commits.objections import Objection
from knoot.daemon.guard import stale_reads, wording
from knoot.daemon.guard.clash_finder import ClashFinder
from knoot.daemon.guard.clones import Clones
from knoot.daemon.guard.git_check import Clash
from knoot.daemon.guard.writes import Writes
from knoot.daemon.workspace import owners
from knoot.daemon.workspace.scope import Scope
from knoot.daemon.workspace.sessions import MAX_TRACKED, LocalSessions, Slot
from knoot.daemon.workspace.sites import Site, Target, batches
from knoot.shell.effects import Effects, How, Move

# For this long after a command was refused once, the same one goes through.
REPEAT_SECONDS = 15 * 60
MAX_AWAITED = 20

# By command: when it was refused once, and over which files.
RefusedOnce = dict[str, tuple[float, set[tuple[str, str, str]]]]
REFUSED_ONCE = Slot(RefusedOnce)


class Gate(Struct):
    sessions: LocalSessions
    writes: Writes
    clashes: ClashFinder
    clones: Clones
    refs: RefJournal

    async def for_held_files(
        self, scope: Scope, tool: ToolCall, effects: Effects, targets: list[Target]
    ) -> str:
        """The refusal that matters most, found without waiting for saving or for the refs."""
        if not effects.git and any(_is_held(scope, target) for target in targets):
            return await self._claim(scope, tool, targets)
        for action in effects.git[:1]:  # a later one depends on what those before it do
            if clash := await self.clashes.with_held_files(scope, action):
                return await _for_git(scope, [clash], [], "")
        return ""

    async def refusal(
        self, scope: Scope, tool: ToolCall, effects: Effects, targets: list[Target]
    ) -> str:
        """Empty if the call may go ahead, and then its files are claimed."""
        stale_reads.catch_up(scope)
        clashes: list[Clash] = []
        objections: list[Objection] = []
        if tool.shell and not effects.is_read_only:
            clashes, objections = await asyncio.gather(
                self.clashes.of_git(scope, effects.git), self.refs.objections(scope, effects)
            )
            clashes += await self.clashes.of_removals(scope, tool, effects)
            objections += self.clones.objections(scope, effects)
        key = _command_key(scope, tool) if clashes or objections else ""
        text = (
            (key and await _for_git(scope, clashes, objections, key))
            or (effects.reformats and await _for_formatter(scope, effects))
            or _for_stale_read(scope, effects, targets)
            or await self._claim(scope, tool, targets)
        )
        if not text:
            REFUSED_ONCE.of(scope.session).pop(key, None)
            for clash in clashes:
                if clash.action.move is Move.SWEEP:
                    scope.note(wording.sweep_note(clash, scope.real_cwd))
                elif clash.stash and (me := clash.site.replica.session(scope.session.id)):
                    maker = next(iter(clash.theirs.values())).party
                    self.sessions.tell(maker, wording.stash_note(clash, me.handle))
            if targets:
                stale_reads.tell(scope, is_writing=True)
        return text

    async def _claim(self, scope: Scope, tool: ToolCall, targets: list[Target]) -> str:
        """Returns the refusal, if someone holds one of them."""
        if not (denials := await self.writes.claim(scope, tool.id, targets)):
            return ""
        for site, denial in denials:
            target = Target(site, denial.path, site.checkout.on_disk(denial.path))
            if read := stale_reads.find(scope, target):
                read.met = denial.holder.session
        if tool.shell:
            return wording.lease_refusal(denials, "No part of your command was run.")
        if len(targets) > 1:
            return wording.lease_refusal(denials, "No part of your patch was applied.")
        return wording.lease_refusal(denials, "Your edit was not made.")


async def _for_git(
    scope: Scope, clashes: list[Clash], objections: list[Objection], key: str
) -> str:
    for clash in clashes:
        if held := clash.held:
            if clash.action.move is not Move.SWEEP:
                await _ask_for(scope, clash.site, held)
            return wording.git_refusal(clash, scope.real_cwd)
    harmful = [clash for clash in clashes if clash.is_harmful]
    at_stake = {(x.site.place.tree, x.stash, path) for x in harmful for path in x.theirs}
    at_stake |= {("", "", stake) for x in objections for stake in x.stakes}
    when, named = REFUSED_ONCE.of(scope.session).get(key, (0.0, set()))
    if not at_stake or (at_stake <= named and uptime() - when < REPEAT_SECONDS):
        return ""
    put_newest(REFUSED_ONCE.of(scope.session), key, (uptime(), at_stake), limit=MAX_TRACKED)
    scope.is_refused_once = True
    texts = [objection.text for objection in objections]
    return wording.refused_once(harmful, texts, scope.real_cwd)


def _command_key(scope: Scope, tool: ToolCall) -> str:
    spelled = " ".join([scope.agent, *tool.shell.split()])
    return hashlib.sha256(spelled.encode(errors="replace")).hexdigest()


async def _for_formatter(scope: Scope, effects: Effects) -> str:
    """A formatter may leave a file alone, so only a holder in this very tree is reason enough."""
    denials = []
    for site, targets in batches(await scope.targets_at(effects.reformats)):
        state, me = site.replica.state, scope.party(site)
        held = [
            target.path
            for target in targets
            for owner in site.owners_in_tree(target.path)
            if owner.is_holder and owners.is_rival(state, owner, me)
        ]
        denials += [(site, denial) for denial in await _ask_for(scope, site, held)]
    outcome = "Your command was not run: give the formatter only your own files, by name."
    return wording.lease_refusal(denials, outcome) if denials else ""


async def _ask_for(scope: Scope, site: Site, held: list[str]) -> list[ClaimDenied]:
    """Puts the refusal in the log, and has the session told when the files are free."""
    claim = site.claim(scope.session.id, scope.agent, held[:MAX_AWAITED])
    events = await site.replica.ask(claim) if held else []
    return [event for event in events if isinstance(event, ClaimDenied)]


def _for_stale_read(scope: Scope, effects: Effects, targets: list[Target]) -> str:
    replaced = [x for x in targets if effects.writes[x.real_path] is How.REPLACE]
    unseen = [x for x in replaced if not effects.reads.get(x.real_path)]
    stale = [read for x in unseen if (read := stale_reads.find(scope, x)) and read.bars_overwrite]
    if not stale or any(_is_held(scope, target) for target in targets):
        return ""  # the lease is the better reason, and this one is given only once
    for read in stale:
        read.was_refused = read.was_told = read.was_reminded = True
    scope.is_refused_once = True
    return wording.stale_refusal(stale)


def _is_held(scope: Scope, target: Target) -> bool:
    replica = target.site.replica
    claim = target.site.claim(scope.session.id, scope.agent, [target.path])
    stakes = leases.stakes_of(claim, replica.key_of(scope.session.id))
    return replica.is_online and any(conflicts.obstacles(replica.state, stake) for stake in stakes)
