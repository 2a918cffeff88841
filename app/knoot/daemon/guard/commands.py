"""Before a shell command, or a tool that we do not know: reading, checking and watching it."""

import asyncio
import time

from msgspec import Struct

from knoot.agents.base import HookCall, ToolCall
from knoot.daemon.commits.journal import RefJournal
from knoot.daemon.guard import stale_reads
from knoot.daemon.guard.analyser import Analyser
from knoot.daemon.guard.audit import Audit
from knoot.daemon.guard.gate import Gate
from knoot.daemon.guard.precautions import Precautions
from knoot.daemon.guard.stashes import Stashes
from knoot.daemon.guard.tool_calls import activity_of
from knoot.daemon.guard.watchlist import Watchlist
from knoot.daemon.guard.writes import Writes
from knoot.daemon.workspace import reach
from knoot.daemon.workspace.activity import Activities, Activity, after_tick
from knoot.daemon.workspace.checkouts import real_path
from knoot.daemon.workspace.scope import Scope
from knoot.daemon.workspace.sites import Site
from knoot.git.files import stamp
from knoot.shell.effects import Effects, How, Move, Question

MAX_FOLDERS = 20


class Commands(Struct):
    activities: Activities
    analyser: Analyser
    refs: RefJournal
    stashes: Stashes
    watchlist: Watchlist
    audit: Audit
    writes: Writes
    precautions: Precautions
    gate: Gate

    async def before(self, scope: Scope, call: HookCall, tool: ToolCall) -> str:
        arrival, folder = time.time_ns(), real_path(scope.cwd, tool.folder) or scope.real_cwd
        await self.writes.log_unreported(only_lapsed=True)
        self.precautions.start_early(scope)  # while the command is read
        at_risk = [*self.watchlist.files_of_others(scope)]
        question = Question(tool.shell, folder, at_risk, tool.dialect or call.usual_shell)
        effects = await self.analyser.read(question) if tool.shell else Effects.unknown(folder)
        scope.coverage.doubts += filter(None, [effects.failure])
        targets = await scope.targets_at(effects.writes)
        await self.audit.sweep()
        for reached in _folders_of(effects):
            await scope.enter_around(reached)

        saved: set[str] = set()
        if not (refusal := await self.gate.for_held_files(scope, tool, effects, targets)):
            # Before the rest is judged, so that this much is done even if judging takes too long.
            saved, _ = await asyncio.gather(
                self.precautions.before_command(scope, effects), self.refs.catch_up(scope, call)
            )
            refusal = await self.gate.refusal(scope, tool, effects, targets)
        self.watchlist.secure(self.watchlist.files_of_others(scope).values())  # in case we misread

        command = activity_of(scope, tool, effects, targets, is_refused=bool(refusal))
        await self._locate(scope, command, effects, [target.site for target in targets])
        self._describe(scope, command, tool, effects)
        command.saved = saved
        if effects.is_partial:  # its changes will be told from earlier ones by their dates
            mentioned = filter(None, (real_path(folder, word) for word in tool.mentions))
            command.mentions, command.began = {path: stamp(path) for path in mentioned}, arrival
            await after_tick(arrival)
        self.activities.begin(command)
        if not refusal:
            await self.refs.before(scope, command, effects)
            stale_reads.note(scope, effects.reads)
        return refusal

    def _describe(self, scope: Scope, command: Activity, tool: ToolCall, effects: Effects) -> None:
        """Note what a command reads, and what git may do in it."""
        replaced = {path: True for path, how in effects.writes.items() if how is How.REPLACE}
        command.reads = effects.reads | replaced
        command.brings_commits = effects.brings_commits
        command.runs_git = effects.brings_commits or bool(effects.git)
        command.stashes = any(action.makes_stash for action in effects.git)
        command.discards = [
            reach.pathspecs(action)
            for action in effects.git[:MAX_FOLDERS]
            if action.move is Move.DISCARD and action.reach
        ]
        if not command.was_refused:
            command.reverts = self.watchlist.own_files(scope, command.discards)
            command.outlives_call = effects.outlives_call or tool.in_background

    async def _locate(
        self, scope: Scope, command: Activity, effects: Effects, sites: list[Site]
    ) -> None:
        """Note the working trees that a command runs in."""
        sites = [*sites, *filter(None, [scope.home])]
        for folder in _folders_of(effects):
            if site := await scope.enter_around(folder):
                sites.append(site)
                if folder in effects.folders and site.replica.key in scope.joined:
                    command.surveyed.add(site.checkout.root)
        if effects.folders and scope.home:  # wherever it runs, it can write where its session works
            command.surveyed.add(scope.home.checkout.root)
        for root, site in {site.checkout.root: site for site in sites}.items():
            command.heads[root] = site.checkout.worktree.head_commit()
            if effects.is_partial:
                await self.stashes.catch_up(site)


def _folders_of(effects: Effects) -> list[str]:
    return [*effects.folders, *(action.folder for action in effects.git)][:MAX_FOLDERS]
