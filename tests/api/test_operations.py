"""The table of operations: it is complete and typed, and the dispatcher enforces its rights."""

import asyncio
import importlib
import pkgutil
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import Any, get_type_hints
from unittest.mock import AsyncMock, Mock

import msgspec
import pytest
from msgspec import inspect

import knoot.api
from knoot.api.base import KIND, Act, Answer, Done, Origin, Request
from knoot.api.client import encode
from knoot.api.operations import OPERATIONS, Caller
from knoot.api.people import AsPerson
from knoot.daemon import server
from knoot.daemon.handlers.dispatch import Dispatcher, Route
from knoot.daemon.handlers.rescue import RescueHandlers
from knoot.daemon.handlers.routes import routes
from knoot.machine.home import Problem

# Written out, and not derived from the table, so that a loosened right fails here.
IDLE_BOT = {"GetStatus", "Settle", "Pause", "Who", "GetBoard", "CollectReplies"}
GUEST = IDLE_BOT | {"Say", "Ask", "Reply", "CancelAsk", "AddTasks", "Conclude", "Recall"}
BOT = GUEST | {
    *("Watch", "Release", "EndOwnSession", "Edit", "Present", "Leave", "Rescue", "SendMail"),
    *("Introduce", "StopTurn", "Bid", "Assign", "SetPolicy", "Publish", "Forget"),
    *("GetMemoryStatus", "ListDevices", "GetApproval", "FindConflicts", "EditTask"),
    "ListChannels",
}
SESSION = BOT | {
    *("ReadInbox", "WaitForMail", "ClaimTask", "GetStory"),
    *("GetQueue", "HoldLanding", "ReportLanding"),
    *("GetMembership", "IssueVoucher", "ListUnvouched", "PinMember", "ListNeeds"),
}
PERSON = SESSION | {
    *("Vouch", "ApproveDevice", "SetApproval", "ListApprovals", "AnswerApproval"),
    *("Dismiss", "JoinChannel", "LeaveChannel", "MakeCode", "Unlink"),
}
HOST = set(OPERATIONS) - PERSON
AS_BOT = {"KNOOT_BOT": "docs"}
CALLERS = {
    "person": (PERSON, {}, Origin(), None),
    "agent": (SESSION, {}, Origin(("id",)), None),
    "agent with no session id": (SESSION, {}, Origin(is_in_agent=True), None),
    "named session": (SESSION, {"KNOOT_SESSION": "ash"}, Origin(), None),
    "MCP server": (SESSION, {}, Origin(own_session="mcp-1"), None),
    "bot": (BOT, AS_BOT, Origin(), []),
    "guest": (GUEST, AS_BOT, Origin(), ["cy@example.com"]),
    "idle bot": (IDLE_BOT, AS_BOT, Origin(), None),
    "bot that poses as a host": (BOT, AS_BOT, Origin(is_bot_host=True), []),
    "host": (HOST, {}, Origin(is_bot_host=True), None),
}


def untyped(shape, path):
    match shape:
        case inspect.AnyType() | inspect.CustomType() | inspect.RawType():
            yield path
        case inspect.StructType(fields=fields):
            for field in fields:
                yield from untyped(field.type, f"{path}.{field.name}")
        case inspect.UnionType(types=types):
            for each in types:
                yield from untyped(each, path)
        case inspect.CollectionType(item_type=inner) | inspect.DictType(value_type=inner):
            yield from untyped(inner, path)


def sample(shape):
    """The least that has that type."""
    match shape:
        case inspect.StructType(cls=cls, fields=fields):
            return cls(**{x.name: sample(x.type) for x in fields if x.required})
        case inspect.LiteralType(values=values):
            return values[0]
        case inspect.DateTimeType():
            return datetime.now(UTC)
    plain = {inspect.StrType: "x", inspect.ListType: [], inspect.DictType: {}}
    plain[inspect.VarTupleType] = ()
    return plain.get(type(shape), False if isinstance(shape, inspect.BoolType) else 1)


async def do_nothing(request, call):
    return Done()


def dispatch(name, variables, origin, guests, handler=do_nothing):
    """The answer to an operation, and whether it would end with its client."""
    job = None if guests is None else SimpleNamespace(guests=guests, about="x")
    hosts = Mock(expected=AsyncMock(side_effect=lambda bot: bot and SimpleNamespace(job=job)))
    operation, connection = OPERATIONS[name], Mock()
    dispatcher = Dispatcher([Route(operation.request, handler)], Mock(), None, None, hosts)
    body = encode(sample(inspect.type_info(operation.request)), origin)
    frame = server.Request(KIND, body, connection, "/", [], variables, "ash")
    answer = msgspec.json.decode(asyncio.run(dispatcher.answer(frame)).body, type=Answer)
    return answer, connection.cancel_on_hang_up.called


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("KNOOT_HOME", str(tmp_path))
    return tmp_path


def test_every_request_is_in_the_table_with_its_own_result():
    modules = pkgutil.iter_modules(knoot.api.__path__, "knoot.api.")
    declared = {
        value
        for module in modules
        for value in vars(importlib.import_module(module.name)).values()
        if isinstance(value, type) and issubclass(value, Request)
    }
    assert declared - {Request, Act, AsPerson} == {x.request for x in OPERATIONS.values()}
    for operation in OPERATIONS.values():
        assert operation.request.result_type() is operation.result


def test_every_operation_has_one_handler_which_returns_its_result():
    table = routes(*[None] * 7, rescuer=RescueHandlers(*[None] * 7), reporter=None, pause=None)
    returned = [(x.request, get_type_hints(x.handler)["return"]) for x in table]
    assert returned == [(x.request, x.result) for x in OPERATIONS.values()]


def test_nothing_untyped_crosses_it():
    class Bag(msgspec.Struct):
        rows: list[dict[str, Any]] | None

    assert [*untyped(inspect.type_info(Bag), "Bag")] == ["Bag.rows"]
    structs = {each for x in OPERATIONS.values() for each in (x.request, x.result)}
    assert [path for x in structs for path in untyped(inspect.type_info(x), x.__name__)] == []


@pytest.mark.parametrize("caller", CALLERS)
def test_each_kind_of_caller_is_allowed_its_own_operations_and_refused_the_rest(caller):
    allowed, *who = CALLERS[caller]
    failures = {name: dispatch(name, *who)[0].failure for name in OPERATIONS}
    assert {name for name, failure in failures.items() if failure is None} == allowed
    assert all(failure.is_forbidden for failure in failures.values() if failure)


def as_allowed(name):
    return dispatch(name, {}, Origin(is_bot_host=OPERATIONS[name].callers == Caller.HOST), None)


def test_only_those_that_wait_end_with_their_client():
    waiting = {name for name in OPERATIONS if as_allowed(name)[1]}
    assert waiting == {
        "Watch",
        "WaitForMail",
        "CollectReplies",
        "Follow",
        "GetQueue",
        "Poll",
        "StayConnected",
    }


def test_a_paused_daemon_only_pauses(home):
    (home / "paused").write_text("inf")
    failures = {name: as_allowed(name)[0].failure for name in OPERATIONS}
    assert failures.pop("Pause") is None
    assert {failure.fix for failure in failures.values()} == {"Run `knoot on`."}


def test_mail_that_a_failing_handler_took_is_given_back():
    receipts = []

    async def fail(request, call):
        call.on_receipt.append(receipts.append)
        raise Problem("The disk is full", "Free some of it.")

    answer, _ = dispatch("Leave", {}, Origin(), None, fail)
    assert (answer.failure.fix, receipts) == ("Free some of it.", [False])
