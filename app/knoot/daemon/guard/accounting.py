"""Finding what calls did once they are over, and putting it on record."""

from functools import partial

from msgspec import Struct

from knoot.daemon.commits.journal import RefJournal
from knoot.daemon.guard import stale_reads
from knoot.daemon.guard.audit import Audit
from knoot.daemon.guard.precautions import Precautions
from knoot.daemon.guard.stashes import Stashes
from knoot.daemon.guard.survey import Survey
from knoot.daemon.guard.writes import FirstWrite, Writes
from knoot.daemon.workspace.activity import Activities, Activity, Kind
from knoot.daemon.workspace.scope import Scope
from knoot.daemon.workspace.sessions import LocalSessions
from knoot.git.files import stamp


class Accounting(Struct):
    sessions: LocalSessions
    activities: Activities
    refs: RefJournal
    stashes: Stashes
    audit: Audit
    survey: Survey
    writes: Writes
    precautions: Precautions

    async def look_back(self, scope: Scope) -> None:
        """By its next step, a session may be done with a call whose end was not reported."""
        if earlier := [x for x in self.activities.loose if x.session == scope.session.id]:
            await self.audit.sweep()
            await self.precautions.after_commands(scope, earlier)
            await self.survey.after(earlier)
        for activity in earlier:
            if activity.agent == scope.agent:
                activity.is_doubtful = True
                if activity.kind is Kind.REFUSED:
                    self.activities.end(activity)

    async def finish(self, scope: Scope, calls: list[Activity]) -> None:
        commands = [call for call in calls if call.is_command]
        for command in commands:
            command.has_landed, command.is_doubtful = True, command.is_doubtful and len(calls) > 1
        if calls:
            await self.audit.sweep()
        for call in calls:
            self.activities.end(call)
        if commands:
            await self.precautions.after_commands(scope, commands)
        for command in commands:
            changed = [path for path, old in command.targets.items() if stamp(path) != old]
            await self.writes.record(scope, await scope.targets_at(changed), command)
            if not command.outlives_call:
                await self.writes.give_up(scope, partial(FirstWrite.is_part_of, command=command))
            for root in command.heads if command.kind is Kind.UNREADABLE else ():
                if site := await scope.enter_at(root):
                    await self.stashes.catch_up(site)
                    if command.runs_git:
                        stale_reads.check_after_git(self.sessions.loaded.values(), site, command)
            await self.refs.after(scope, command)
            stale_reads.note(scope, command.reads, command.agent)
        await self.survey.after(commands)
