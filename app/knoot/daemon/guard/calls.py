"""The guard's way in: each tool call from start to end, and the upkeep between calls."""

import os
import time
from collections.abc import Callable

from msgspec import Struct, field

from knoot.agents.base import HookCall, Moment, ToolCall
from knoot.daemon.clock import uptime
from knoot.daemon.commits.journal import RefJournal
from knoot.daemon.guard import stale_reads
from knoot.daemon.guard.accounting import Accounting
from knoot.daemon.guard.audit import Audit
from knoot.daemon.guard.commands import Commands
from knoot.daemon.guard.edits import Edits
from knoot.daemon.guard.losses import Losses
from knoot.daemon.guard.survey import Survey
from knoot.daemon.guard.tool_calls import signature, whole_files
from knoot.daemon.guard.writes import FirstWrite, Writes
from knoot.daemon.saving.saver import Saver
from knoot.daemon.workspace.activity import MAX_OPEN_NS, Activities, Activity, Kind
from knoot.daemon.workspace.checkouts import Checkouts
from knoot.daemon.workspace.scope import Scope
from knoot.git.files import is_within, stamp
from knoot.shell.effects import How

TIDY_SECONDS = 10


class Guard(Struct):
    checkouts: Checkouts
    activities: Activities
    saver: Saver
    refs: RefJournal
    audit: Audit
    survey: Survey
    losses: Losses
    writes: Writes
    edits: Edits
    commands: Commands
    accounting: Accounting
    _tidied: float = field(default_factory=uptime)

    def get_ready(self) -> None:
        """For a session's first command."""
        self.commands.analyser.warm()

    async def catch_up(self, scope: Scope, call: HookCall) -> None:
        """At every hook, since the end of an earlier command may never be reported."""
        is_tool = bool(call.tools)
        is_command = any(tool.is_command for tool in call.tools)
        if not (is_command and call.moment is Moment.BEFORE_TOOL):  # which first looks at leases
            await self.refs.catch_up(scope, call)
        if not is_tool or self.activities.loose:
            await self._settle(is_final=not is_tool)
        if call.moment in (Moment.SESSION_START, Moment.PROMPT):
            # So that the first command finds it done.
            self.saver.start([*scope.trees, *self.saver.beside(scope.trees)])

    async def before(self, scope: Scope, call: HookCall, tool: ToolCall) -> str:
        """Returns why it may not go ahead, if it may not."""
        if self.activities.loose:
            await self.accounting.look_back(scope)
        if tool.is_command:
            return await self.commands.before(scope, call, tool)
        if tool.writes:
            return await self.edits.before(scope, tool)
        stale_reads.note(scope, whole_files(scope, tool.reads))
        return ""

    async def after(self, scope: Scope, tool: ToolCall, *, succeeded: bool) -> None:
        if not tool.is_command and not tool.writes:
            stale_reads.note(scope, whole_files(scope, tool.reads) if succeeded else {})
            return
        activity = self.activities.find(scope.session.id, tool.id, signature(tool))
        if activity is None and succeeded:  # it began under an earlier daemon, or under none
            activity = Activity(scope.session.id, scope.agent, Kind.REFUSED, 0, scope.author())
            if tool.is_command:
                activity.heads = {site.checkout.root: "" for site in scope.joined.values()}
            self.activities.begin(activity)
        if activity and activity.kind is Kind.REFUSED:
            if not succeeded:
                return  # as it should be; its files stay under watch all the same
            activity.kind = Kind.UNREADABLE if tool.is_command else Kind.EDIT  # it ran after all
            activity.saved.update(scope.trees)
        if tool.is_command:
            if activity and not tool.shell:  # a tool that changes a file it is given has edited it
                changed = (x for x, before in activity.mentions.items() if stamp(x) != before)
                activity.touches = dict.fromkeys(filter(os.path.isfile, changed), How.REPLACE)
            await self.accounting.finish(scope, [activity] if activity else [])
        elif activity and succeeded:
            await self.edits.after(scope, tool, activity)
        else:
            if activity:
                self.activities.end(activity)
            await self.writes.failed(scope, tool.id, await scope.targets(tool.writes))

    async def wind_up(self, scope: Scope, is_over: Callable[[str], bool]) -> None:
        """End the calls that are still open, of each subagent (or the parent) that `is_over`."""
        calls = self.activities.open_of(scope.session.id)
        await self.accounting.finish(scope, [call for call in calls if is_over(call.agent)])
        await self.survey.finished()
        await self.writes.give_up(scope, lambda write: is_over(write.agent))

    async def end_turn(self, scope: Scope) -> None:
        await self.wind_up(scope, lambda _: True)
        self.activities.end_turn(scope.session.id)

    async def give_up_edits(self, scope: Scope) -> None:
        """For a client that does not report an edit that failed. A command may still be running."""
        calls = [x for x in self.activities.open_of(scope.session.id) if x.agent == scope.agent]
        awaited = {path for call in calls if call.is_command for path in call.targets}

        def is_over(write: FirstWrite) -> bool:
            has_landed = stamp(write.real_path) != write.before
            return write.agent == scope.agent and (has_landed or write.real_path not in awaited)

        await self.writes.give_up(scope, is_over)
        for edit in (call for call in calls if call.kind is Kind.EDIT):
            await self.audit.sweep(edit.targets)
            self.activities.end(edit)

    async def tend(self) -> None:
        """Between hooks, of which there may be no more."""
        self.saver.drain()
        since = time.time_ns() - MAX_OPEN_NS
        running = [*self.activities.loose, *(x for x in self.activities.jobs if x.began > since)]
        self.saver.start(root for call in running for root in call.saved)
        await self._settle(is_final=False)
        await self.writes.log_unreported()
        await self.refs.tend()
        self.survey.follow_open_commands()
        if uptime() - self._tidied > TIDY_SECONDS:
            self._tidied = uptime()
            self.activities.end_forgotten()
            self.audit.forget_settled()
            await self.losses.verify()
            await self.saver.tidy(self._is_forgotten)

    async def _settle(self, *, is_final: bool) -> None:
        """Find what open commands have done so far, and tell whoever has lost work."""
        await self.audit.sweep(is_final=is_final)
        await self.losses.tell()

    def _is_forgotten(self, root: str) -> bool:
        return not any(is_within(root, tree.root) for tree in self.checkouts.known.values())
