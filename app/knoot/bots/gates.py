"""Whether a message may start a bot's turn. These run before anything is woken. No I/O."""

from collections import defaultdict, deque
from collections.abc import Sequence

from knoot.bots.config import Bot
from knoot.core.text import word

MAX_A_MINUTE = 10


def stranger(bot: Bot, owner: str, senders: Sequence[str]) -> str:
    """Why it may not hear from this chain of senders. Empty if it may."""
    if not senders:
        return "the relay does not say who sent that"
    for sender in senders:
        if sender != owner and sender not in bot.guests:
            return f"{word(sender)} is not on its allowlist, which {word(owner)} keeps"
    return ""


class RateCap:
    """Counts the turns that each sender has started in the last minute."""

    def __init__(self) -> None:
        self._started: defaultdict[str, deque[float]] = defaultdict(
            lambda: deque(maxlen=MAX_A_MINUTE)
        )

    def excess(self, sender: str, now: float) -> str:
        times = self._started[sender]
        is_over = len(times) == MAX_A_MINUTE and now - times[0] < 60
        return f"{sender} has reached the rate limit of {MAX_A_MINUTE} a minute" if is_over else ""

    def count(self, sender: str, now: float) -> None:
        self._started[sender].append(now)
