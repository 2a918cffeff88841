"""Time the hooks in a repository with 10,000 facts, against one with none.

    python -m bench.memory [--samples N] [--json]

Exits 1 if a target is missed.
"""

import argparse
import hashlib
import json
import random
import sys
import time
import tomllib
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime

from bench.ratios import Timings, conclude
from bench.rig import HOOK, Rig, running
from knoot.core.address import RelayAddress
from knoot.core.entries import Anchor, Entry, next_clock, topic_of
from knoot.machine.keys import Access
from knoot.memory.account import Account
from knoot.memory.relay_client import RelayClient
from knoot.memory.rounds import sync

FACTS = 10_000
FILES = 4_500  # with two facts each; the rest are general
WARM_UP = 10
CONTENT = b"value = 1\n" * 400
WORDS = [hashlib.md5(bytes(number)).hexdigest()[:7] for number in range(5_000)]
WEIGHTS = [1 / rank for rank in range(1, len(WORDS) + 1)]  # as in a real language
MEASURES = ("prompt", "first read", "second read", "fresh claim", "held")


def file_name(number: int) -> str:
    return f"src/part{number // 500}/module{number // 25}/file{number}.py"


def sentence(chance: random.Random, words: int) -> str:
    return " ".join(chance.choices(WORDS, WEIGHTS, k=words))


def populate(first: Rig, name: str) -> Rig:
    rig = replace(first, name=name)
    for number in range(FILES):
        path = rig.repo / file_name(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(CONTENT)
    rig.git("init", "-q")
    rig.knoot("init")
    rig.knoot("who")
    return rig


def publish(rig: Rig) -> float:
    """As another machine would. Returns how long the daemon then took to have them all."""
    settings = tomllib.loads((rig.repo / ".knoot.toml").read_text())
    token = json.loads((rig.folder / "home/keys.json").read_text())["keys"][0]["token"]
    client = RelayClient(Access(RelayAddress.parse(settings["relay"]), token))
    account, chance = Account(rig.folder / "other", "other", client), random.Random(1)
    digest = hashlib.sha256(CONTENT).hexdigest()
    for number in range(FACTS):
        now, name = datetime.now(UTC), f"fact-{number}"
        entry = Entry(
            id=chance.randbytes(12).hex(),
            repo=settings["repo"],
            kind="fact",
            topic=topic_of(name),
            clock=next_clock(0, now),
            created=now,
            author="local",
            name=name,
            text=sentence(chance, 25),
            anchors=[Anchor(file_name(number // 2), digest)] * (number < 2 * FILES),
        )
        account.publish(entry)
    began = time.monotonic()
    sync(account)
    while f"{FACTS} entries" not in (status := rig.knoot("status")):
        if time.monotonic() - began > 300:
            sys.exit(f"the daemon did not get the facts:\n{status}")
    return time.monotonic() - began


def time_hooks(rig: Rig, number: int, prompt: str, timings: Timings) -> None:
    session = f"session{number // 20}"  # each has 20 turns
    path, other = file_name(2 * number % FILES), file_name((2 * number + 1) % FILES)
    reading = {"tool_name": "Read", "tool_input": {"file_path": str(rig.repo / path)}}
    payloads = [
        rig.call(session, "UserPromptSubmit", prompt=prompt),
        *[rig.call(session, "PreToolUse", **reading)] * 2,
        *[rig.payload(other, session)] * 2,
    ]
    for measure, payload in zip(MEASURES, payloads, strict=True):
        seconds, output = rig.spawn(HOOK, payload)
        timings[f"{measure}, {rig.name}"].append(seconds)
        timings[f"told, {rig.name}"].append(output.count(b"- Fact "))
    rig.silent(rig.call(session, "SessionEnd" if number % 20 == 19 else "Stop"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=300, choices=range(10, 2001), metavar="N")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    timings: Timings = defaultdict(list)
    rounds, chance = WARM_UP + options.samples, random.Random(2)
    with running() as first:
        rigs = [populate(first, name) for name in ("none", "many")]
        seconds = publish(rigs[1])
        for number in range(rounds):
            prompt = sentence(chance, 15)
            for rig in rigs if number % 2 else reversed(rigs):
                time_hooks(rig, number, prompt, timings)
        claims = [sum(x["type"] == "claim_acquired" for x in rig.log()) for rig in rigs]

    # A hook that fails open is fast and silent too, so check that each did its work.
    if sum(timings.pop("told, none")) or claims != [rounds, rounds]:
        sys.exit(f"the relay logged {claims} claims for {rounds} rounds")
    if (told := sum(timings.pop("told, many"))) < 4 * rounds:
        sys.exit(f"only {told} facts were given in {rounds} rounds")
    print(f"{FACTS} facts went from one machine to another in {seconds:.0f} s", file=sys.stderr)
    limits = {f"{measure}, many": (f"{measure}, none", 1.5) for measure in MEASURES}
    conclude(timings, limits, WARM_UP, as_json=options.json)


if __name__ == "__main__":
    main()
