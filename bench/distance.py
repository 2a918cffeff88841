"""Count the round trips that one turn's hooks wait for, with the relay 200 ms away.

    python -m bench.distance

Exits 1 if a target is missed.
"""

import asyncio
import statistics
import sys
import threading
from contextlib import suppress
from typing import Any

from bench import wire_rig
from bench.ratios import Target, conclude_on
from bench.rig import HOOK, Rig, scratch
from knoot.core.grouping import grouped
from knoot.machine.local_relay import free_port

ROUND_TRIP = 0.2
FILES = 5
TURNS = 5

Hooks = list[tuple[str, float]]  # each one's kind, and its seconds


class Distance:
    """A TCP proxy that is as slow as a long way, in connecting too."""

    def __init__(self, target: int) -> None:
        self._target, self.port = target, free_port(0)
        loop = asyncio.new_event_loop()
        loop.run_until_complete(asyncio.start_server(self._join, "127.0.0.1", self.port))
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def _join(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await asyncio.sleep(ROUND_TRIP)
        with suppress(OSError):
            answers, onward = await asyncio.open_connection("127.0.0.1", self._target)
            await asyncio.gather(self._carry(reader, onward), self._carry(answers, writer))

    async def _carry(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        loop = asyncio.get_running_loop()
        while data := await source.read(2**16):
            loop.call_later(ROUND_TRIP / 2, sink.write, data)
        loop.call_later(ROUND_TRIP / 2, sink.close)


def turn(rig: Rig, session: str) -> Hooks:
    """Each hook follows the last at once, so nothing is hidden behind a model's thinking."""
    hooks: Hooks = []

    def run(kind: str, payload: bytes) -> None:
        seconds, said = rig.spawn(HOOK, payload)
        if b'"deny"' in said or b"systemMessage" in said:
            sys.exit(f"{kind}: {said!r}")
        hooks.append((kind, seconds))

    run("start", rig.call(session, "SessionStart", source="startup"))
    run("prompt", rig.call(session, "UserPromptSubmit", prompt="Rework the module"))
    for kind in ("new claim", "held file"):
        for path in paths_of(session):
            run(kind, rig.payload(path, session))
            (rig.repo / path).write_text(f"{kind}\n")
            run("write", rig.payload(path, session, "PostToolUse"))
    run("stop", rig.call(session, "Stop"))
    return hooks


def paths_of(session: str) -> list[str]:
    return [f"src/module/{session}{number}.py" for number in range(FILES)]


def verify(rig: Rig, session: str) -> None:
    """A hook that fails open waits for nothing either. `knoot log` runs straight after the stop."""
    events: list[dict[str, Any]] = [x for x in rig.log() if x.get("session", "").endswith(session)]
    expected = ["session_started", "turn_finished", "intent_declared", "turn_started"]
    expected += ["claim_acquired", "file_written"] * FILES + ["file_written"] * FILES
    expected += ["claim_released"] * FILES + ["turn_finished"]
    if (logged := [event["type"] for event in events]) != expected:
        sys.exit(f"the relay logged {logged}")


def round_trips(hooks: Hooks) -> float:
    """All the time that the hooks took, their own work included."""
    return sum(seconds for _, seconds in hooks) / ROUND_TRIP


def by_kind(hooks: Hooks) -> str:
    seconds = grouped(hooks)
    return ", ".join(f"{kind} {sum(each) / ROUND_TRIP:.1f}" for kind, each in seconds.items())


def main() -> None:
    with wire_rig.relay() as relay, scratch() as rig:
        at_relay = "--relay", f"http://127.0.0.1:{Distance(relay.port).port}"
        rig.knoot("register", "bench", "bench@example.com", *at_relay)
        rig.knoot("init", *at_relay)
        rig.knoot("remember", "--name", "module", "--path", "src/module", "It is generated")
        turn(rig, "first")  # which fetches that fact
        turns = []
        for session in (f"session{number}" for number in range(TURNS)):
            turns.append(turn(rig, session))
            verify(rig, session)
        rig.spawn(HOOK, rig.payload(held := "src/held.py", "first"))
        if b'"deny"' not in rig.spawn(HOOK, rig.payload(held, "rival"))[1]:
            sys.exit("a rival was not refused a file that the benchmark holds")
        rig.knoot("down")
        cold = turn(rig, "cold")
        verify(rig, "cold")
    slowest = max(turns, key=round_trips)
    conclude_on(
        [
            Target("a turn, slowest", round_trips(slowest), "", at_most=7, detail=by_kind(slowest)),
            Target("a turn, median", statistics.median(map(round_trips, turns)), ""),
            Target("a turn that starts the daemon", round_trips(cold), "", detail=by_kind(cold)),
        ]
    )


if __name__ == "__main__":
    main()
