"""How much of its job knoot has done for one call, and how long it has left."""

import time

from msgspec import Struct, field

# The hook waits for two seconds, and an answer that it does not get is no use.
CHECK_SECONDS = 1.6
LEAST_SECONDS = 0.05


class Coverage(Struct):
    """Kept up as the call goes down, so that an answer given at any moment is true."""

    problem: str = ""  # why coordination is off
    doubts: list[str] = []  # why the call was not wholly checked
    is_saved: bool | None = None  # whether all its work has a copy; None if none is due
    began: float = field(default_factory=time.monotonic)

    def patience(self, most: float) -> float:
        """How many seconds a step of the check may take."""
        return max(LEAST_SECONDS, min(most, self.began + CHECK_SECONDS - time.monotonic()))
