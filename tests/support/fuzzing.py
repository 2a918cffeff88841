"""What the fuzzers that run in one process share."""

import argparse
import random
import time
from collections import Counter


def mangled(chance, text, pieces):
    """Of bytes or of a string."""
    for _ in range(chance.choice([1, 1, 2, 5])):
        start = chance.randrange(len(text) + 1)
        end = start + chance.choice([0, 0, 1, 3, 20])
        other = chance.randrange(len(text) + 1)
        middle = chance.choice(
            [chance.choice(pieces), text[:0], text[start:end] * 40, text[other : other + 30]]
        )
        text = text[:start] + middle + text[end:]
    return text


def main(batch, description):
    """`batch` takes a seeded `Random`, and returns how many inputs met each fate."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("seconds", type=int, nargs="?", default=60)
    parser.add_argument("seed", type=int, nargs="?", default=1)
    options = parser.parse_args()
    counts, seed, deadline = Counter(), options.seed, time.monotonic() + options.seconds
    while not counts or time.monotonic() < deadline:
        try:
            counts += batch(random.Random(seed))
        except Exception as error:
            error.add_note(f"Seed {seed} failed. Replay it with the arguments: 0 {seed}")
            raise
        seed += 1
    print(dict(counts))
