"""Catching up: a thread's recap, and the earlier messages that bear on a new one."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime

from knoot.core import terms
from knoot.core.teamwork.events import Posted

RECAP_MESSAGES = 40
RELATED = 3
HALF_LIFE_SECONDS = 86_400


def related(
    earlier: Sequence[Posted],
    told: Collection[int],
    text: str,
    people: Collection[str],
    reply_to: int,
    now: datetime,
) -> list[Posted]:
    """The best first. A message needs a reply link or a word in common: the rest only ranks."""
    by_seq = {post.seq: post for post in earlier}
    links: dict[int, float] = {}
    while reply_to in by_seq and reply_to not in links:  # up the chain of replies
        links[reply_to] = 6 / (1 + len(links) / 2)
        reply_to = by_seq[reply_to].reply_to
    wanted = _stems(text) - {terms.stem(name.casefold()) for name in people}
    shared = {post.seq: wanted & _stems(post.text) for post in earlier}
    counts = Counter(stem for stems in shared.values() for stem in stems)

    def relevance(post: Posted) -> float:
        rarity = sum(math.log(1 + len(earlier) / counts[stem]) for stem in shared[post.seq])
        words = 4 * rarity / (rarity + math.log(1 + len(earlier)))
        return words + links.get(post.seq, 0) + (post.reply_to in links)

    def rank(post: Posted) -> float:
        in_common = len({post.by.handle, *(x.handle for x in post.to)} & set(people))
        age = max(0, (now - post.ts).total_seconds())
        return relevance(post) + 0.4 * in_common + 0.6 * math.exp2(-age / HALF_LIFE_SECONDS)

    candidates = (post for post in reversed(earlier) if post.seq not in told and relevance(post))
    return sorted(candidates, key=rank, reverse=True)[:RELATED]


def _stems(text: str) -> set[str]:
    return terms.stems(text[:1_000])
