"""An event is declared once. These fail when a new one lacks a part."""

import ast
from pathlib import Path
from typing import get_args

import msgspec
import pytest
from msgspec import inspect

from knoot import core
from knoot.core import wire
from knoot.core.commands import Command
from knoot.core.durations import NEVER
from knoot.core.events import Event

# They change nothing but what every event of their base does.
ONLY_LOGGED = {"SessionActive", "ClaimDenied", "DeviceAdmitted", "ChainStopped"}
# No client may send these.
RELAYS_OWN = {
    "MarkNeeds",
    "Expire",
    "Evict",
    "OrphanTasks",
    "NoteMemory",
    "NoteAdmission",
    "Settle",
}


def leaves(base):
    below = base.__subclasses__()
    return {leaf for kind in below for leaf in leaves(kind)} if below else {base}


def sample(shape):
    """A value with only what is required."""
    match shape:
        case inspect.StructType():
            return shape.cls(**{x.name: sample(x.type) for x in shape.fields if x.required})
        case inspect.ListType():
            return [sample(shape.item_type)]
        case inspect.DictType():
            return {}
        case inspect.LiteralType():
            return shape.values[0]
    plain = {inspect.StrType: "a", inspect.DateTimeType: NEVER, inspect.BoolType: True}
    return plain.get(type(shape), 1)


def applied():
    """The classes that some rule of the core tells an event by, with `case` or `isinstance`."""
    tests = []
    for path in Path(core.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())) if path.stem != "views" else ():
            if isinstance(node, ast.MatchClass):
                tests.append(node.cls)
            elif isinstance(node, ast.Call) and ast.unparse(node.func) == "isinstance":
                tests.append(node.args[1])
    return {x.rpartition(".")[2] for test in tests for x in ast.unparse(test).split(" | ")}


def test_every_event_has_its_own_sentence_and_so_is_known():
    assert leaves(Event) <= set(wire.EVENT_TYPES.values())


def test_every_event_is_applied_or_only_logged():
    assert {kind.__name__ for kind in wire.EVENT_TYPES.values()} - applied() == ONLY_LOGGED


@pytest.mark.parametrize("name", wire.EVENT_TYPES)
def test_it_is_read_back_and_narrated(name):
    event = sample(inspect.type_info(wire.EVENT_TYPES[name]))
    assert msgspec.json.decode(wire.encode(event))["type"] == name
    assert wire.decode_events([wire.encode(event)]) == [event]
    assert event.narrate() not in ("", Event().narrate())


def test_a_base_is_no_type_of_the_log():
    raw = b'{"type": "notice", "seq": 7, "ts": "2030-01-01T00:00:00Z", "author": "a"}'
    [event] = wire.decode_events([raw])
    assert (type(event), event.seq) == (Event, 7)


def test_every_command_is_a_clients_or_the_relays_own():
    others = leaves(Command) - set(get_args(wire.ClientCommand))
    assert {kind.__name__ for kind in others} == RELAYS_OWN
