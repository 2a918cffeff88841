"""Masks long runs of what only starts like a secret. None may hold the daemon up.

python -m tests.core.fuzz_redact [SECONDS [SEED]]
"""

import time
from collections import Counter

from knoot.core.redact import mask_secrets
from tests.support import fuzzing

PIECES = ["password", "A_", "curl ", "://a:", "token='", "sk-", "1a", "a:"]
CHARACTERS = 32_000
MOST_SECONDS = 2


def batch(chance):
    counts = Counter()
    for piece in [*PIECES, "".join(chance.sample(PIECES, 2))]:
        text, began = piece * (CHARACTERS // len(piece)), time.process_time()
        counts["unchanged" if mask_secrets(text) == text else "masked"] += 1
        assert time.process_time() - began < MOST_SECONDS, piece
    return counts


if __name__ == "__main__":
    fuzzing.main(batch, __doc__)
