"""The relay's time, as this machine can best tell it."""

import time
from datetime import UTC, datetime, timedelta

# Both count time asleep. Linux's monotonic clock does not; macOS's, which has no other, does.
_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def uptime() -> float:
    return time.clock_gettime(_CLOCK)


class RelayClock:
    """Leases end by the relay's clock, whatever this machine's says."""

    def __init__(self) -> None:
        self.set(datetime.now(UTC))

    def set(self, now: datetime) -> None:
        self._reading, self._at = now, uptime()

    def now(self) -> datetime:
        return self._reading + timedelta(seconds=uptime() - self._at)
