"""Holding teams to their quota of events, without a query for each command."""

import time
from collections import Counter

from knoot.core import commands, foresight
from knoot.core.commands import Command, Refused
from knoot.core.teamwork import commands as teamwork
from knoot.relay.database import Database
from knoot.relay.teams import quotas

# Relays pool their counts this often, so together they can overshoot by that much traffic.
SETTLE_SECONDS = 1.0
# What starts something new. Whatever ends or accounts for work is never held back.
_LIMITED = (
    commands.Claim,
    commands.Send,
    commands.Wrote,
    commands.Announce,
    commands.Report,
    foresight.PublishFootprint,
    teamwork.Speak,
    teamwork.Introduce,
    teamwork.Step,
    teamwork.AddTasks,
    teamwork.ClaimTask,
)


class Meter:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._usage: dict[str, tuple[int, int]] = {}  # by team: its limit, and what it used
        self._unsettled: Counter[str] = Counter()  # has each team that has tried anything since
        self._settled_at = 0.0

    async def watch(self, team_id: str) -> None:
        self._usage |= await self._database.query(quotas.events_usage, [team_id])

    def admit(self, team_id: str, command: Command) -> None:
        """May raise Refused."""
        most, used = self._usage[team_id]
        if most and isinstance(command, _LIMITED) and used + self._unsettled[team_id] >= most:
            self.count(team_id, 0)  # so that a new day, or a higher quota, is noticed
            raise Refused(str(quotas.OverQuota("events_per_day", most)))

    def count(self, team_id: str, events: int) -> None:
        self._unsettled[team_id] += events

    async def settle(self) -> None:
        if not self._unsettled or time.monotonic() - self._settled_at < SETTLE_SECONDS:
            return
        self._settled_at, counts = time.monotonic(), dict(self._unsettled)
        if owed := {team: n for team, n in counts.items() if n and self._usage[team][0]}:
            await self._database.transact(quotas.add_events, owed)
        self._usage |= await self._database.query(quotas.events_usage, [*counts])
        for team_id, events in counts.items():
            self._unsettled[team_id] -= events
            if not self._unsettled[team_id]:
                del self._unsettled[team_id]
