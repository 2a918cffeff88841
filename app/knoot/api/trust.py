"""Vouching for machines and browsers, and admitting machines to a room's sealed memory."""

from typing import Literal

from msgspec import Struct

from knoot.api.base import Request
from knoot.core.vouches import Kind

Approval = Literal["default", "on", "off"]
DeviceState = Literal["member", "member, by the relay's word", "waiting", "awaits approval"]


class Team(Struct):
    """Which of this machine's keys to use."""

    relay: str
    name: str


class Membership(Struct):
    """This machine's."""

    code: Literal["bare", "unknown", "used", "vouched"]  # what came of its join code
    fingerprint: str
    is_sealed: bool
    is_member: bool
    is_founder: bool


class GetMembership(Request[Membership]):
    team: Team


class Voucher(Struct):
    code: str
    issuer: Membership


class IssueVoucher(Request[Voucher]):
    team: Team
    kind: Kind
    key_id: str


class Candidate(Struct):
    """A machine or a browser that can be vouched for."""

    fingerprint: str
    kind: Kind
    email: str
    label: str


class Candidates(Struct):
    waiting: list[Candidate]


class ListUnvouched(Request[Candidates]):
    team: Team


class Vouch(Request[Candidate]):
    team: Team
    fingerprint: str


class Pinned(Struct):
    counted: list[str] = []  # fingerprints
    unused: list[str] = []  # the labels of keys that will count once a machine has used them
    others: list[str] = []  # fingerprints that do not count
    errors: list[str] = []  # one for each team that could not be reached


class PinMember(Request[Pinned]):
    """Fix which keys count as a member's, on all of this machine's teams."""

    address: str
    is_new: bool  # they can prompt or wake nothing here yet
    fingerprint: str = ""  # of one more key of theirs


class Room(Struct):
    team: Team
    name: str  # if empty, the repository's room
    repo: str


class Device(Struct):
    fingerprint: str
    email: str
    label: str
    state: DeviceState
    this_machine: bool


class Devices(Struct):
    devices: list[Device]


class ListDevices(Request[Devices]):
    room: Room


class Admitted(Struct):
    room: str
    email: str
    fingerprint: str
    kind: Kind


class ApproveDevice(Request[Admitted]):
    room: Room
    fingerprint: str


class RoomApproval(Struct):
    room: str
    approval: Approval


class GetApproval(Request[RoomApproval]):
    room: Room


class SetApproval(Request[RoomApproval]):
    room: Room
    approval: Approval
