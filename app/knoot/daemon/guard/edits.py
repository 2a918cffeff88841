"""An edit tool's call, from its check to the record of what it wrote."""

from msgspec import Struct

from knoot.agents.base import ToolCall
from knoot.core import conflicts
from knoot.daemon.guard import stale_reads
from knoot.daemon.guard.audit import Audit
from knoot.daemon.guard.gate import Gate
from knoot.daemon.guard.losses import Losses
from knoot.daemon.guard.precautions import Precautions
from knoot.daemon.guard.tool_calls import activity_of, whole_files
from knoot.daemon.guard.watchlist import Watchlist
from knoot.daemon.guard.writes import Writes
from knoot.daemon.pacing import Pace
from knoot.daemon.workspace.activity import Activities, Activity
from knoot.daemon.workspace.checkouts import is_too_deep, real_path
from knoot.daemon.workspace.scope import Scope
from knoot.daemon.workspace.sites import Target
from knoot.git.ignore import MAX_DEPTH
from knoot.shell.effects import Effects, How

TOO_DEEP = f"A path more than {MAX_DEPTH} folders deep is neither leased nor saved."


class Edits(Struct):
    activities: Activities
    watchlist: Watchlist
    audit: Audit
    losses: Losses
    writes: Writes
    precautions: Precautions
    gate: Gate

    async def before(self, scope: Scope, tool: ToolCall) -> str:
        effects, pace = Effects(), Pace()
        for spelled, is_whole in tool.writes.items():
            if pace.is_due:
                await pace.rest()
            if real := real_path(scope.cwd, spelled):
                effects.writes[real] = How.REPLACE if is_whole else How.EDIT
            elif is_too_deep(spelled):
                scope.coverage.doubts.append(TOO_DEEP)
        targets = await scope.targets_at(effects.writes)
        await self.audit.sweep(effects.writes)
        saving = self.precautions.start_early(scope, effects.writes)
        refusal = await self.gate.refusal(scope, tool, effects, targets)
        if refusal:  # it may land all the same
            self.watchlist.secure(x for x in targets if _has_other_owner(scope, x))
        else:
            await self.precautions.before_edit(scope, effects, targets, saving)
        self.activities.begin(activity_of(scope, tool, effects, targets, is_refused=bool(refusal)))
        return refusal

    async def after(self, scope: Scope, tool: ToolCall, edit: Activity) -> None:
        targets = await scope.targets(tool.writes)
        edit.has_landed = True
        edit.targets |= dict.fromkeys(target.real_path for target in targets)
        edit.touches = dict.fromkeys(whole_files(scope, tool.writes), How.EDIT) | edit.touches
        await self.audit.sweep(edit.targets)
        self.activities.end(edit)
        self.precautions.after_edit(scope, edit, targets)
        await self.writes.record(scope, targets)
        await self.losses.tell()
        replaced = (path for path, is_whole in tool.writes.items() if is_whole)
        stale_reads.note(scope, whole_files(scope, replaced))


def _has_other_owner(scope: Scope, target: Target) -> bool:
    me = scope.party(target.site)
    return any(conflicts.rivals(owner.party, me) for owner in target.site.owners(target.path))
