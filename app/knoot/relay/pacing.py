"""Sharing one relay among teams. No I/O, and the time is passed in.

A team that has used up its share is slowed down only while a quieter team needs the relay too.
"""

from dataclasses import dataclass

from knoot.core.state import put_newest

PRESENT_SECONDS = 15.0  # a daemon pings more often than this
LONGEST_WAIT_SECONDS = 1.0
BURST_SECONDS = 1.0
BIG_IN_A_BURST = 4  # however big they are
MAX_TRACKED = 100_000


@dataclass(slots=True)
class _Bucket:
    balance: float
    at: float


class TokenBuckets:
    """A token bucket for each name. It can be overdrawn."""

    def __init__(self, per_second: float, saved_seconds: float) -> None:
        self.per_second = per_second
        self.most = per_second * saved_seconds
        self._buckets: dict[str, _Bucket] = {}

    def spend(self, name: str, amount: float, now: float) -> float:
        """Returns the balance. A negative amount gives back."""
        if (bucket := self._buckets.get(name)) is None:
            put_newest(self._buckets, name, bucket := _Bucket(self.most, now), limit=MAX_TRACKED)
        saved = min(self.most, bucket.balance + (now - bucket.at) * self.per_second)
        bucket.balance, bucket.at = saved - amount, now
        return bucket.balance


class QuietTeams:
    """Which teams have been heard from lately, and were quiet in at least one of their shares."""

    def __init__(self) -> None:
        self._heard: dict[tuple[str, Share], float] = {}

    def note(self, team_id: str, share: "Share", now: float, *, is_quiet: bool) -> None:
        if is_quiet:
            put_newest(self._heard, (team_id, share), now, limit=16)
        else:
            self._heard.pop((team_id, share), None)

    def besides(self, team_id: str, now: float) -> bool:
        heard = self._heard.items()
        return any(team != team_id and now - at < PRESENT_SECONDS for (team, _), at in heard)


class Share:
    """Its savings pay for a few big things. Many at once would hold up everyone while they ran."""

    def __init__(self, per_second: float, saved_seconds: float, quiet_teams: QuietTeams) -> None:
        self._per_second = per_second
        self._savings = TokenBuckets(per_second, saved_seconds)
        self._burst = TokenBuckets(per_second, BURST_SECONDS)
        self._quiet_teams = quiet_teams

    def wait_for(self, team_id: str, cost: float, now: float) -> float | None:
        """Seconds until its turn. None if that is too far off, and then it costs nothing."""
        costs = self._costs(cost)
        balances = {x: x.spend(team_id, amount, now) for x, amount in costs.items()}
        is_quiet = all(balance > x.most / 2 for x, balance in balances.items())
        self._quiet_teams.note(team_id, self, now, is_quiet=is_quiet)
        if not (debts := {x: -balance for x, balance in balances.items() if balance < 0}):
            return 0
        if not self._quiet_teams.besides(team_id, now):
            _give_back(debts, team_id, now)  # it was in nobody's way, so it owes nothing
            return 0
        ahead = max(debt - costs[x] for x, debt in debts.items())
        if ahead > LONGEST_WAIT_SECONDS * self._per_second:
            _give_back(costs, team_id, now)
            return None
        # A big thing goes as soon as a small one would, and what follows it waits.
        return max(0, ahead + 1) / self._per_second

    def charge(self, team_id: str, cost: float, now: float) -> None:
        """For what turned out to be dear. The team's next turn comes later."""
        for buckets, amount in self._costs(cost).items():
            buckets.spend(team_id, amount, now)

    def _costs(self, cost: float) -> dict[TokenBuckets, float]:
        return {self._savings: cost, self._burst: min(cost, self._burst.most / BIG_IN_A_BURST)}


def _give_back(amounts: dict[TokenBuckets, float], team_id: str, now: float) -> None:
    for buckets, amount in amounts.items():
        buckets.spend(team_id, -amount, now)
