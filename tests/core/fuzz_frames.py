"""Feed both ends' decoders odd and mangled frames, and act on those that they accept.

    python -m tests.core.fuzz_frames [SECONDS] [SEED]

It fails on any error but the ones that the relay and the daemon expect, and if an accepted
command leaves a log or a state that cannot be read back.
"""

import json
from collections import Counter
from datetime import UTC, datetime, timedelta

import msgspec
from msgspec import inspect

from knoot.core import rules, wire
from knoot.core.commands import Context, Expire, Refused
from knoot.core.events import Event
from knoot.core.state import State
from knoot.core.teamwork.commands import Settle
from knoot.daemon.sync.mirror import Mirror, OutOfStep
from tests.support import fuzzing

COMMANDS = inspect.type_info(wire.ClientCommand).types
IDENTITY = wire.Identity("team", "a@example.com", "key.machine")
# By a field's name: values that make a command mean something, so that it gets past the rules.
PLAUSIBLE = {
    "session": ["a", "b", "a", "b", ""],
    "holder": ["key.machine/a"],
    "to": ["a", "b", "all", "a@example.com"],
    "task": ["1", "2"],
    "id": ["", "1", "2"],
    "commit": ["", "abc"],
    "base": ["", "abc"],
    "thread": [""],
    "after": ["1"],
    "setting": ["allocation", "responder", "window"],
    "value": ["bid", "line", "lead:a", "seniority", "2"],
    "text": ["hello", "@a @b hello"],
}
ODD = [
    *["", " ", "@", "\0", "\n", "../x", "/", "a b", "\ud800", "e\u0301", "ß", "İ", "²", "away "],
    *["x" * 256, "x" * 5000, "\x1b[2J", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59Z"],
    *["2030-01-01T00:00:00", None, True, 0, -1, 1e-320, 1e308, 2**63, 10**30, [], {}, [[]]],
]
PIECES = [
    *(bytes([byte]) for byte in b'"\\{}[],:-e.09\0\n\xff\xc3'),
    *[b"\\ud800", b"\\u0000", b"null", b"1e999", b"9" * 30, b'"type":"ping",', b"[" * 5000],
]


def value_of(chance, kind, name=""):
    if chance.random() < 0.02:
        return chance.choice(ODD)
    match kind:
        case inspect.StructType():
            fields = [x for x in kind.fields if x.required or chance.random() < 0.5]
            made = {x.name: value_of(chance, x.type, x.name) for x in fields}
            return {"type": kind.tag, **made} if kind.tag else made
        case inspect.UnionType():
            return value_of(chance, chance.choice(kind.types), name)
        case inspect.CollectionType():
            count = chance.choice([0, 1, 1, 2])
            return [value_of(chance, kind.item_type, name) for _ in range(count)]
        case inspect.LiteralType():
            return chance.choice(kind.values)
        case inspect.StrType():
            return chance.choice(PLAUSIBLE.get(name, ["a", "b", "A"]))
        case inspect.IntType() | inspect.FloatType():
            return chance.choice([1, 2, 600])
        case inspect.BoolType():
            return chance.random() < 0.5
        case inspect.DateTimeType():
            return "2030-01-01T00:00:00Z"
    return None


def _daemons_frame(chance, number):
    frame = {"type": "request", "id": f"r{number}"}
    frame["command"] = value_of(chance, chance.choice(COMMANDS))
    if chance.random() < 0.1:
        frame = value_of(chance, inspect.type_info(wire.Hello | wire.Ping))
    elif chance.random() < 0.1:
        frame = {"type": "batch", "requests": [frame] * chance.choice([0, 1, 1, 2])}
    encoded = json.dumps(frame).encode()
    return fuzzing.mangled(chance, encoded, PIECES) if chance.random() < 0.3 else encoded


def _relays_frame(chance, state, now, events):
    frames = [
        wire.Events(events),
        wire.Reply("r", now, events),
        wire.Welcome(1, IDENTITY, "epoch", now, events, state),
    ]
    encoded = wire.encode(chance.choice(frames))
    if chance.random() < 0.5:
        return fuzzing.mangled(chance, encoded, PIECES)
    frame = parent = json.loads(encoded)
    while True:
        key = chance.choice([*parent] if isinstance(parent, dict) else range(len(parent)))
        if not (isinstance(parent[key], dict | list) and parent[key] and chance.random() < 0.9):
            break
        parent = parent[key]
    parent[key] = chance.choice(ODD)
    return json.dumps(frame).encode()


def _carry_out(state, command, context):
    bodies = [*map(wire.encode, events := rules.decide(state, command, context))]
    for event, read in zip(events, wire.decode_events(bodies), strict=True):
        assert type(read) is not Event, f"no mirror could read {event}"
        rules.apply(state, read)
    return [*map(msgspec.Raw, bodies)]


def _at_relay(state, encoded, now):
    try:
        frame = wire.decode_from_daemon(encoded)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return "unreadable at the relay", []
    frame, _ = wire.unpack(frame, len(encoded))[-1]
    if not isinstance(frame, wire.Request):
        return "no request", []
    wire.count_paths(frame)
    author, device = IDENTITY.author, IDENTITY.device
    context = Context(now=now, id=frame.id, author=author, device=device, members={author})
    try:
        events = _carry_out(state, wire.decode_command(frame.command), context)
    except Refused as refusal:
        wire.encode(wire.Reply(frame.id, now, error=str(refusal)))
        return "refused", []
    _carry_out(state, Expire(), context)
    assert any(not _carry_out(state, Settle(), context) for _ in range(100)), "it never settles"
    return "carried out", events


def _at_daemon(state, encoded):
    try:
        Mirror(IDENTITY, "epoch", state).receive(wire.decode_from_relay(encoded))
    except (msgspec.DecodeError, UnicodeError, RecursionError, OutOfStep):
        return "unreadable at the daemon"
    return "mirrored"


def batch(chance):
    """One repository's short life."""
    state, counts, now = State(), Counter(), datetime(2030, 1, 1, tzinfo=UTC)
    for number in range(200):
        now += timedelta(seconds=chance.choice([0, 0, 1, 30]))
        before, encoded = wire.encode(state), _daemons_frame(chance, number)
        try:
            fate, events = _at_relay(state, encoded, now)
            counts[fate] += 1
            if events:
                assert msgspec.json.decode(wire.encode(state), type=State) == state
                copy = msgspec.json.decode(before, type=State)
                encoded = _relays_frame(chance, copy, now, events)
                counts[_at_daemon(copy, encoded)] += 1
        except Exception as error:
            error.add_note(f"The frame was {encoded[:1000]!r}")
            raise
    return counts


if __name__ == "__main__":
    fuzzing.main(batch, __doc__)
