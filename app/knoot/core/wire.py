"""The frames on a repository's WebSocket, in JSON. See docs/reference/protocol.md."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby, islice
from typing import Annotated, Union, cast

import msgspec
from msgspec import Meta, Raw, Struct

from knoot.core.commands import BaseCommand, Context, Refused
from knoot.core.events import Event, snake_case, types
from knoot.core.foresight import ForesightCommand
from knoot.core.needs.rules import ReportNeeds
from knoot.core.state import State
from knoot.core.teamwork import events as _teamwork_events  # noqa: F401 (for `types` to find)
from knoot.core.teamwork.commands import TeamCommand

PROTOCOL_VERSION = 2
BATCHES_SINCE = 2
MAX_FRAME_BYTES = 4 * 2**20
MAX_BATCH = 100
REPO_ID_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"
LOCAL_TEAM = "local"
OVER_QUOTA = 402  # the HTTP status

# WebSocket close codes
REPLACED = 1000
DELETED = 1001
RELAY_FAILED = 1011
RECONNECT = 1012
TRY_LATER = 1013
BAD_FRAME = 4400
KEY_REFUSED = 4401
WRONG_TEAM = 4403
NO_ACCESS = 4404
TOO_SLOW = 4408
STAYS_DELETED = 4410

_ROOM_FOR_A_REQUEST = 200
_TOO_LONG = re.compile(r"Expected `(str|array)` of length <= (\d+) - at `\$\.(.+)`")

ClientCommand = BaseCommand | TeamCommand | ForesightCommand | ReportNeeds
EVENT_TYPES = {snake_case(kind.__name__): kind for kind in types()}
Id = Annotated[str, Meta(pattern=r"\A[\w-]{1,64}\Z")]


class Frame(Struct, tag=snake_case, tag_field="type", omit_defaults=True):
    pass


class Hello(Frame):
    version: int
    machine: Id
    run: Id  # a new connection of the same run replaces the old one
    team: str = ""  # the team that the repository's settings name
    label: Annotated[str, Meta(max_length=80)] = ""  # the repository's folder, as a name to show
    epoch: str = ""
    after: int = 0
    # Seconds since someone last worked in a clone of it. None if nobody has in this run.
    idle: Annotated[float, Meta(ge=0, le=10**9)] | None = 0


class Request(Frame):
    id: Id
    command: Raw
    retry: bool = False  # it may have been carried out already


class Batch(Frame):
    """Each request is answered with its own reply, in order, as if it had come alone."""

    requests: Annotated[list[Request], Meta(min_length=1, max_length=MAX_BATCH)]


class Ping(Frame):
    id: Id


class Identity(Struct, frozen=True):
    """Who the relay takes a daemon for."""

    team: str
    author: str
    device: str

    def context(self, now: datetime, command_id: str, *, offline: bool = False) -> Context:
        return Context(
            now=now, id=command_id, author=self.author, device=self.device, offline=offline
        )


class Welcome(Frame):
    """Brings a mirror up to date, with either the events it lacks or a whole state."""

    version: int
    identity: Identity
    epoch: str
    now: datetime
    events: list[Raw] = []
    snapshot: State | None = None


class Events(Frame):
    events: list[Raw]


class Reply(Frame):
    """Answers a request or a ping. Its events reach the sender in this frame only."""

    id: str
    now: datetime
    events: list[Raw] = []
    error: str = ""


class _Envelope(Struct):
    seq: int
    ts: datetime
    author: str


class _AboutPaths(msgspec.Struct):
    paths: list[Raw] | None = None


encode = msgspec.json.Encoder().encode
decode_from_daemon = msgspec.json.Decoder(Hello | Request | Batch | Ping).decode
decode_from_relay = msgspec.json.Decoder(Welcome | Events | Reply).decode
_decode_event = msgspec.json.Decoder(Union[*EVENT_TYPES.values()]).decode
_decode_command = msgspec.json.Decoder(ClientCommand).decode
_decode_paths = msgspec.json.Decoder(_AboutPaths).decode


def decode_events(encoded: Iterable[bytes | Raw]) -> list[Event]:
    """An event of a type from a later release comes back as a bare Event, to keep its place."""
    events: list[Event] = []
    for raw in encoded:
        try:
            events.append(_decode_event(raw))
        except msgspec.ValidationError:
            envelope = msgspec.json.decode(raw, type=_Envelope)
            events.append(Event(seq=envelope.seq, ts=envelope.ts, author=envelope.author))
    return events


def decode_command(raw: bytes | Raw) -> ClientCommand:
    try:
        command: ClientCommand = _decode_command(raw)
    except msgspec.DecodeError as error:
        raise Refused(f"The relay cannot accept this command: {_in_words(error)}.") from None
    return command


def _in_words(error: msgspec.DecodeError) -> str:
    if (found := _TOO_LONG.fullmatch(str(error))) is None:
        return str(error)
    kind, most, name = found.groups()
    unit, fix = ("characters", "Shorten it") if kind == "str" else ("items", "Send it in parts")
    return f"`{name}` is over the limit of {int(most):,} {unit}. {fix}"


def check_size(command: ClientCommand) -> None:
    """Raises Refused if no frame could hold it: the relay would hang up each time it was sent."""
    if len(encode(command)) > MAX_FRAME_BYTES - _ROOM_FOR_A_REQUEST:
        raise Refused(f"That is over the limit of {MAX_FRAME_BYTES // 2**20} MB. Send it in parts.")


def pack(frames: Iterable[Frame]) -> Iterator[Frame]:
    """The same, with neighbouring requests in batches that are well within a frame's limit."""
    for is_small, run in groupby(frames, _fits_in_a_batch):
        if not is_small:
            yield from run
            continue
        while requests := cast(list[Request], list(islice(run, MAX_BATCH))):
            yield Batch(requests) if len(requests) > 1 else requests[0]


def _fits_in_a_batch(frame: Frame) -> bool:
    return isinstance(frame, Request) and len(frame.command) < MAX_FRAME_BYTES // MAX_BATCH // 2


def unpack(frame: Frame, size: int) -> list[tuple[Frame, int]]:
    """The frames that it stands for, each with its part of the `size` bytes."""
    if not isinstance(frame, Batch):
        return [(frame, size)]
    envelope = (size - sum(len(x.command) for x in frame.requests)) // len(frame.requests)
    return [(x, len(x.command) + envelope) for x in frame.requests]


def count_paths(request: Request) -> int:
    """How many files it names, which is most of what it will cost."""
    try:
        return len(_decode_paths(request.command).paths or ())
    except (msgspec.DecodeError, UnicodeError):
        return 0  # `decode_command` will say what is wrong
