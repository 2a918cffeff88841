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

    def forgive(self, name: str) -> None:
        """Whatever it overdrew when it last spent."""
        if (bucket := self._buckets[name]).balance < 0:
            bucket.balance = 0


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
        for (team, _), at in self._heard.items():
            if team != team_id and now - at < PRESENT_SECONDS:
                return True
        return False


class Share:
    """Its savings pay for a few big things. Many at once would hold up everyone while they ran."""

    def __init__(self, per_second: float, saved_seconds: float, quiet_teams: QuietTeams) -> None:
        self._per_second = per_second
        self._savings = TokenBuckets(per_second, saved_seconds)
        self._burst = TokenBuckets(per_second, BURST_SECONDS)
        self._quiet_teams = quiet_teams

    def wait_for(self, team_id: str, cost: float, now: float) -> float | None:
        """Seconds until its turn. None if that is too far off, and then it costs nothing."""
        burst_cost = self._burst_cost(cost)
        saved = self._savings.spend(team_id, cost, now)
        burst = self._burst.spend(team_id, burst_cost, now)
        is_quiet = saved > self._savings.most / 2 and burst > self._burst.most / 2
        self._quiet_teams.note(team_id, self, now, is_quiet=is_quiet)
        if saved >= 0 and burst >= 0:
            return 0
        if not self._quiet_teams.besides(team_id, now):
            # It was in nobody's way, so it owes nothing.
            self._savings.forgive(team_id)
            self._burst.forgive(team_id)
            return 0
        spent = (saved, cost), (burst, burst_cost)
        ahead = max(-balance - own for balance, own in spent if balance < 0)
        if ahead > LONGEST_WAIT_SECONDS * self._per_second:
            self._savings.spend(team_id, -cost, now)
            self._burst.spend(team_id, -burst_cost, now)
            return None
        # A big thing goes as soon as a small one would, and what follows it waits.
        return max(0, ahead + 1) / self._per_second

    def charge(self, team_id: str, cost: float, now: float) -> None:
        """For what turned out to be dear. The team's next turn comes later."""
        self._savings.spend(team_id, cost, now)
        self._burst.spend(team_id, self._burst_cost(cost), now)

    def _burst_cost(self, cost: float) -> float:
        return min(cost, self._burst.most / BIG_IN_A_BURST)
