"""Count durable claims a second against a bare echo, and time a claim beside a flooding team.

    python -m bench.throughput

Two relays on PostgreSQL are measured too, if its programs are where the tests look for them.
Exits 1 if a target is missed.
"""

import asyncio
import multiprocessing
import statistics
import sys
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import psutil
import pytest
import uvloop
from websockets.asyncio.client import ClientConnection

from bench import wire_rig as rig
from bench.ratios import Target, conclude_on
from bench.wire_rig import Server
from knoot.core import rules, wire
from knoot.core.commands import Context
from knoot.core.state import State
from tests.support.postgres import Postgres
from tests.support.programs import program
from tests.support.world import World

CONNECTIONS = 32
ROUNDS = 5
ROUND_SECONDS = 2.0
LONE_SAMPLES = 300
PAUSE_SECONDS = 0.005
BATCH = 10
FLOOD_SECONDS = 12.0
SAMPLE_EVERY_SECONDS = 0.1

Flood = Callable[[Server, str, int], Awaitable[None]]


@dataclass
class Load:
    """Connections with one request in flight on each, and the processes that answer them."""

    sockets: list[ClientConnection]
    busy_seconds: Callable[[], dict[str, float]]
    sign: bytes = b"claim_acquired"  # only answers that hold it count


class Round(NamedTuple):
    rate: float
    costs: dict[str, float]  # seconds of processor time for each answer

    def __str__(self) -> str:
        return ", ".join(f"{name} {seconds * 1e6:.0f}" for name, seconds in self.costs.items())


async def one_round(load: Load) -> Round:
    async def keep_asking(socket: ClientConnection) -> int:
        answered = 0
        while time.perf_counter() - began < ROUND_SECONDS:
            answered += load.sign in await rig.ask(socket, rig.claim())
        return answered

    before, began = load.busy_seconds() | {"client": time.process_time()}, time.perf_counter()
    answered = sum(await asyncio.gather(*map(keep_asking, load.sockets)))
    rate = answered / (time.perf_counter() - began)
    after = load.busy_seconds() | {"client": time.process_time()}
    return Round(rate, {name: (after[name] - before[name]) / answered for name in after})


async def in_turns(*loads: Load) -> list[Round]:
    """The medians of each, from rounds that alternate."""
    rounds = [[await one_round(load) for load in loads] for _ in range(ROUNDS)]
    await rig.close(*(socket for load in loads for socket in load.sockets))
    return [
        Round(
            statistics.median(x.rate for x in own),
            {name: statistics.median(x.costs[name] for x in own) for name in own[0].costs},
        )
        for own in zip(*rounds, strict=True)
    ]


async def claimers(relays: list[Server], count: int = CONNECTIONS) -> list[ClientConnection]:
    key = relays[0].new_team()
    return [await rig.join(relays[n % len(relays)], key, f"repo{n}") for n in range(count)]


def by_thread(server: Server) -> Callable[[], dict[str, float]]:
    return lambda: dict(zip(("event loop", "other threads"), server.busy_seconds(), strict=True))


async def against_echo(name: str, load: Load, echo: Server, at_least: float = 0) -> Target:
    echoers = [await rig.dial(echo) for _ in load.sockets]
    claims, echoes = await in_turns(load, Load(echoers, by_thread(echo), b"claim"))
    print(f"{name}: µs of processor for a claim: {claims}; for an echo: {echoes}")
    detail = f"{claims.rate:,.0f} a second, against {echoes.rate:,.0f} echoes"
    return Target(name, claims.rate / echoes.rate * 100, "%", at_least=at_least, detail=detail)


async def on_sqlite(echo: Server) -> list[Target]:
    with rig.relay() as relay:
        many = Load(await claimers([relay]), by_thread(relay))
        durable = await against_echo("durable claims", many, echo, at_least=25)
    with rig.relay() as relay:
        return [durable, *await alone(relay)]


async def alone(relay: Server) -> list[Target]:
    """With a pause before each, as an agent makes, so that every thread has gone to sleep."""
    [socket], single, batched = await claimers([relay], 1), [], []
    for _ in range(LONE_SAMPLES):
        for times, count in ((single, 1), (batched, BATCH)):
            await asyncio.sleep(PAUSE_SECONDS)
            times.append(await rig.time_batch(socket, count))
    await rig.close(socket)
    return [
        Target("a lone claim", statistics.median(single) * 1000, "ms"),
        Target(f"a lone batch of {BATCH} claims", statistics.median(batched) * 1000, "ms"),
    ]


async def on_postgresql(echo: Server) -> list[Target]:
    try:
        program("postgres")
    except pytest.skip.Exception as missing:
        print(f"2 relays on PostgreSQL are left out: this {missing}")
        return []
    with TemporaryDirectory(prefix="knoot-bench-") as folder, World(Path(folder)) as world:
        postgres = Postgres(world, fsync="on")
        url, postmaster = postgres.new_database(), psutil.Process(postgres.process.pid)
        relays = [world.enter_context(rig.relay(url)) for _ in range(2)]

        def busy_seconds() -> dict[str, float]:
            ticks = [x.cpu_times() for x in (postmaster, *postmaster.children())]
            return {
                "relays": sum(sum(relay.busy_seconds()) for relay in relays),
                "PostgreSQL": sum(sum(x[:4]) for x in ticks),  # with children that have ended
            }

        load = Load(await claimers(relays), busy_seconds)
        return [await against_echo("2 relays on PostgreSQL", load, echo)]


def core_costs(claims: int = 20_000) -> str:
    """The part of the event loop's time that is no I/O, step by step in this process."""
    state, spent = State(), Counter[str]()

    def timed(step: str, action: Callable[..., Any], *arguments: object) -> Any:
        began, result = time.perf_counter(), action(*arguments)
        spent[step] += time.perf_counter() - began
        return result

    for number, asked in enumerate([rig.ANNOUNCE, *(rig.claim() for _ in range(claims))]):
        context = Context(now=datetime.now(UTC), id=str(number), author="bench", device="key.m")
        frame = timed("decode", wire.decode_from_daemon, rig.request(asked))
        command = timed("decode", wire.decode_command, frame.command)
        for event in timed("decide", rules.decide, state, command, context):
            timed("encode", wire.encode, event)
            timed("apply", rules.apply, state, event)
    return ", ".join(f"{step} {seconds / claims * 1e6:.0f}" for step, seconds in spent.items())


async def with_claims(relay: Server, key: str, number: int, files: int = 1) -> None:
    socket = await rig.join(relay, key, f"repo{number}")
    while True:
        await rig.ask(socket, rig.claim(files))
        await rig.ask(socket, rig.release())


async def with_big_claims(relay: Server, key: str, number: int) -> None:
    await with_claims(relay, key, number, files=500)


async def with_requests(relay: Server, key: str, number: int) -> None:
    await rig.ask(await rig.join(relay, key, f"repo{number}"), rig.claim(200))
    while True:
        with suppress(OSError):  # which a 429 is
            await asyncio.to_thread(relay.call, f"/api/events?repo=repo{number}", key)


async def with_connections(relay: Server, key: str, number: int) -> None:
    socket = await rig.join(relay, key, f"repo{number}")
    await rig.ask(socket, {"type": "end", "session": "s"})
    await socket.close()


async def with_huge_messages(relay: Server, key: str, number: int) -> None:
    socket, text = await rig.join(relay, key, f"repo{number}"), "x" * (wire.MAX_FRAME_BYTES - 200)
    while True:
        await rig.ask(socket, {"type": "send", "name": "bo", "to": "bench", "text": text})


def flood(way: Flood, relay: Server, key: str) -> None:
    async def keep_at_it(number: int) -> None:
        while True:
            with suppress(Exception):  # refused, so it connects again at once
                await way(relay, key, number)

    async def run() -> None:
        await asyncio.wait([*map(asyncio.create_task, map(keep_at_it, range(CONNECTIONS)))])

    uvloop.run(run())


async def claim_times(socket: ClientConnection, seconds: float) -> list[float]:
    """By the clock, so that a slow stretch has as many samples as a fast one."""
    times, began = [], time.perf_counter()
    for number in range(round(seconds / SAMPLE_EVERY_SECONDS)):
        wait = began + number * SAMPLE_EVERY_SECONDS - time.perf_counter()
        await asyncio.sleep(max(0, wait))
        times.append(await rig.time_claim(socket) + max(0, -wait))
    return times


def beside_a_flood(relay: Server, name: str, way: Flood) -> Target:
    def sample(seconds: float) -> list[float]:
        async def run() -> list[float]:
            times = await claim_times(socket := await rig.join(relay, victim, "repo"), seconds)
            await rig.close(socket)
            return times

        return uvloop.run(run())

    victim, key = relay.new_team(), relay.new_team()
    alone = sample(FLOOD_SECONDS / 2)
    flooder = multiprocessing.get_context("fork").Process(target=flood, args=(way, relay, key))
    flooder.start()
    beside = sample(FLOOD_SECONDS)
    flooder.kill()
    flooder.join()
    sample(2)  # while what the flood had sent drains
    alone += sample(FLOOD_SECONDS / 2)
    if not relay.call("/api/events?repo=repo0&last=true&limit=1", key):
        sys.exit("the flood never reached the relay")
    quiet, flooded = (statistics.median(times) * 1000 for times in (alone, beside))
    detail = f"{flooded:.2f} ms, against {quiet:.2f} ms; slowest {max(beside) * 1000:.0f} ms"
    detail += f"; the relay's peak was {relay.peak_megabytes():.0f} MB"
    return Target(f"a claim beside a flood of {name}", flooded / quiet, "x", 3, detail=detail)


def main() -> None:
    echoing = sys.executable, Path(__file__).with_name("echo.py")
    with rig.serving(*echoing) as echo:
        results = uvloop.run(on_sqlite(echo)) + uvloop.run(on_postgresql(echo))
    print(f"µs of the core alone, for a claim: {core_costs()}")
    floods = {"claims": with_claims, "big claims": with_big_claims, "requests": with_requests}
    floods |= {"connections": with_connections, "huge messages": with_huge_messages}
    for name, way in floods.items():
        with rig.relay() as relay:
            results.append(beside_a_flood(relay, name, way))
    conclude_on(results)


if __name__ == "__main__":
    main()
