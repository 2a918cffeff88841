"""A team whose members each run one session in one repository, at a steady rate of events."""

import asyncio
import itertools
import random
import sys
import time
from collections.abc import Awaitable, Callable, Iterator

import msgspec
import uvloop
from websockets.asyncio.client import ClientConnection

from bench import wire_rig as rig
from bench.wire_rig import Server

REPO = "busy"
MEMBERS, EVENTS_A_SECOND = 20, 100
FILES, CONTENDED_FILES, TASKS = 400, 8, 30
# This member's session claims files whose names say when, in `time.monotonic_ns`, it did.
MARKER, MARKED_FOLDER = "member0", "marked"
MARK = f"{MARKED_FOLDER}/at-"

Command = dict[str, object]
Hold = Callable[[], Awaitable[None]]  # says that a load is under way, and waits until it is to end


class Reply(msgspec.Struct):
    events: list[msgspec.Raw] = []
    error: str = ""


def furnish(relay: Server) -> list[str]:
    """Returns each member's key."""

    async def add_tasks() -> None:
        socket, _ = await rig.greet(relay, owner, REPO)
        tasks = [{"title": f"Move module {x} to the new interface"} for x in range(TASKS)]
        await _carry_out(socket, {"type": "add_tasks", "name": "bench", "tasks": tasks})
        await rig.close(socket)

    owner = relay.new_team()
    uvloop.run(add_tasks())
    people = ({"email": f"member{x}@example.com"} for x in range(MEMBERS))
    return [relay.call("/api/members", owner, person)["token"] for person in people]


def head(relay: Server, key: str) -> int:
    return int(relay.call(f"/api/events?repo={REPO}&last=true&limit=1", key)[0]["seq"])


async def work(relay: Server, keys: list[str], hold: Hold) -> list[int]:
    """Returns the marks that were sent."""
    marks: list[int] = []
    sockets = [(await rig.greet(relay, key, REPO))[0] for key in keys]
    async with asyncio.TaskGroup() as group:
        sessions = [
            group.create_task(_keep_pace(socket, _turns(f"member{number}", marks)))
            for number, socket in enumerate(sockets)
        ]
        await hold()
        for session in sessions:
            session.cancel()
    for socket in sockets:
        await rig.ask(socket, {"type": "end", "session": "s"})
    return marks


async def _keep_pace(socket: ClientConnection, commands: Iterator[Command]) -> None:
    """By the clock, so that a session that was held up catches up."""
    due, apart = time.perf_counter(), MEMBERS / EVENTS_A_SECOND
    for command in commands:
        due += apart * await _carry_out(socket, command)
        await asyncio.sleep(max(0, due + random.uniform(0, apart) - time.perf_counter()))


async def _carry_out(socket: ClientConnection, command: Command) -> int:
    """Returns how many events it made."""
    reply = msgspec.json.decode(await rig.ask(socket, command), type=Reply)
    if reply.error:
        sys.exit(f"{command} was refused: {reply.error}")
    return len(reply.events)


def _turns(name: str, marks: list[int]) -> Iterator[Command]:
    """Each turn edits a few files. About one claim in ten meets another session's lease."""
    chance = random.Random(name)
    here = {"session": "s", "place": {"tree": name, "branch": "main"}}
    for turn in itertools.count():
        yield {"type": "announce", "name": name, "intent": f"Take step {turn} of the plan"} | here
        for _ in range(chance.randint(2, 5)):
            number = chance.randrange(CONTENDED_FILES if chance.random() < 0.2 else FILES)
            path = f"src/module{number // 20}/file{number}.py"
            if name == MARKER:
                marks.append(time.monotonic_ns())
                path = f"{MARK}{marks[-1]}.py"
            yield {"type": "claim", "paths": [path]} | here
            if number >= CONTENDED_FILES:
                yield {"type": "wrote", "paths": [path]} | here
        by, roll = {"session": "s", "name": name}, chance.random()
        if roll < 0.05:
            yield {"type": "send", "to": MARKER, "text": f"Step {turn} is done."} | by
        elif roll < 0.10:
            yield {"type": "say", "text": f"The interface changed in **step {turn}**."} | by
        elif roll < 0.12:
            yield {"type": "add_tasks", "tasks": [{"title": f"Tidy up after step {turn}"}]} | by
        yield rig.release()
