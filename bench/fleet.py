"""Connect 1,000 daemons in 100 teams, add 500 events a second, and time each to its readers.

    python -m bench.fleet

The daemons are stand-ins that hold a daemon's two connections and send its pings, since 1,000 real
ones need some 45 GB. Exits 1 if a target is missed.
"""

import asyncio
import gc
import json
import random
import statistics
import sys
import time
from datetime import datetime

import msgspec
import uvloop
from websockets.asyncio.client import ClientConnection

from bench import wire_rig as rig
from bench.ratios import Target, conclude_on
from bench.wire_rig import Server
from knoot.daemon.sync.replica import PING_SECONDS

TEAMS, DAEMONS_IN_A_TEAM = 100, 10
EVENTS_A_SECOND = 500
SECONDS = 60  # long enough for every wait to end and start again


class Stamped(msgspec.Struct):
    ts: datetime


class Frame(msgspec.Struct):
    events: list[Stamped] = []


decode = msgspec.json.Decoder(Frame).decode


async def listen(socket: ClientConnection, delays: list[float]) -> None:
    while True:
        events = decode(await socket.recv(decode=False)).events
        delays += [time.time() - event.ts.timestamp() for event in events]


async def ping(socket: ClientConnection) -> None:
    await asyncio.sleep(random.uniform(0, PING_SECONDS))
    while True:
        await socket.send('{"type": "ping", "id": "1"}')
        await asyncio.sleep(PING_SECONDS)


async def wait_for_memory(relay: Server, key: str) -> None:
    seen, wait = "", random.uniform(1, 45)
    while True:
        reader, writer = await asyncio.open_connection("127.0.0.1", relay.port)
        head = f"GET /api/memory/changes?seen={seen}&wait={wait} HTTP/1.1\r\nHost: relay\r\n"
        writer.write(f"{head}Authorization: Bearer {key}\r\nConnection: close\r\n\r\n".encode())
        answer = json.loads((await reader.read()).partition(b"\r\n\r\n")[2])
        writer.close()
        seen, wait = answer["version"], 45 if seen else wait


async def measure(relay: Server) -> list[Target]:
    sockets, tasks = [], []
    delays: list[float] = []
    for _ in range(TEAMS):
        owner = relay.new_team()
        for key in [
            relay.call("/api/tokens", owner, {})["token"] for _ in range(DAEMONS_IN_A_TEAM)
        ]:
            sockets.append(socket := await rig.join(relay, key, "repo"))
            tasks += map(asyncio.create_task, (listen(socket, delays), ping(socket)))
            tasks.append(asyncio.create_task(wait_for_memory(relay, key)))
    await asyncio.sleep(3)
    delays.clear()
    gc.disable()  # a pause of ours would be counted against the relay
    began = time.perf_counter()
    for number in range(total := EVENTS_A_SECOND * SECONDS):
        await asyncio.sleep(max(0, began + number / EVENTS_A_SECOND - time.perf_counter()))
        await random.choice(sockets).send(rig.request(rig.claim()), text=True)
    rate = total / (time.perf_counter() - began)
    await asyncio.sleep(2)
    if len(delays) != total * DAEMONS_IN_A_TEAM or any(task.done() for task in tasks):
        sys.exit(f"{len(delays):,} of {total * DAEMONS_IN_A_TEAM:,} deliveries were made")
    median, p99 = (statistics.quantiles(delays, n=100)[x] * 1000 for x in (49, 98))
    detail = f"median {median:.1f} ms, at {rate:.0f} events a second"
    return [
        Target("decision to delivery, p99", p99, "ms", 50, detail=detail),
        Target("the relay's peak memory", relay.peak_megabytes(), "MB", 300),
    ]


def main() -> None:
    with rig.relay() as relay:
        results = uvloop.run(measure(relay))
    conclude_on(results)


if __name__ == "__main__":
    main()
