"""What a team's machines and browsers say of each other's keys. The relay checks no signature."""

import re
from collections import defaultdict
from datetime import timedelta

import msgspec
from sqlmodel import Session, col, delete, func, select

from knoot.core.vouches import Key, Listing, Vouch
from knoot.relay.errors import Denied
from knoot.relay.tables import DeviceKey, DeviceRow, Member, VouchRow, now
from knoot.relay.teams.caller import OPERATOR, Caller

MAX_FOR_A_MEMBER = 10_000
MAX_BYTES = 64 * 1024
# For a browser to use a link's code, or to be approved. One that is still there asks again.
BROWSER_PATIENCE = timedelta(days=1)


def add(db: Session, caller: Caller, vouch: Vouch) -> None:
    """A browser asks to be approved by vouching for itself."""
    body, of_team = _checked(db, caller, vouch), col(VouchRow.team_id) == caller.team_id
    db.exec(delete(VouchRow).where(of_team, col(VouchRow.expires) < now()))
    if db.exec(select(VouchRow.id).where(of_team).filter_by(body=body)).first():
        return
    sent = select(func.count()).where(of_team, VouchRow.email == caller.email)
    if db.exec(sent).one() >= MAX_FOR_A_MEMBER:
        raise Denied(
            409,
            f"A member can vouch at most {MAX_FOR_A_MEMBER:,} times. Ask another member to do it.",
        )
    for code in db.exec(select(VouchRow).where(of_team).filter_by(subject=vouch.by)):
        code.expires = code.expires if code.signer == code.subject else None  # it is used now
    row = VouchRow(
        team_id=caller.team_id, email=caller.email, signer=vouch.by, subject=vouch.key, body=body
    )
    if vouch.kind == "browser" and (vouch.key_id or vouch.by == vouch.key):
        row.expires = now() + BROWSER_PATIENCE
    db.add(row)


def listing(db: Session, caller: Caller) -> Listing:
    rows = db.exec(select(VouchRow).filter_by(team_id=caller.team_id).order_by(col(VouchRow.id)))
    found = Listing([], {})
    for row in rows:
        if row.signer != row.subject:
            found.vouches.append(msgspec.json.decode(row.body, type=Vouch))
        else:
            found.browsers.setdefault(row.subject, row.email)
    return found


def version(db: Session, team_id: str) -> str:
    summary = select(func.count(), func.max(VouchRow.id), func.max(VouchRow.expires))
    return " ".join(map(str, db.exec(summary.where(VouchRow.team_id == team_id)).one()))


def is_vouched(db: Session, caller: Caller, key: str) -> bool:
    """As far as the relay can tell, which is enough to word a page by."""
    live = {x.id for x in keys(db, caller.team_id) if x.is_live}
    sent = select(VouchRow.signer).filter_by(team_id=caller.team_id, email=caller.email)
    signers = db.exec(sent.filter_by(subject=key)).all()
    return any(_key_of(db, caller.team_id, signer) in live for signer in signers)


def keys(db: Session, team_id: str) -> list[Key]:
    devices, owners = defaultdict(list), {}
    for row in db.exec(select(DeviceRow).filter_by(team_id=team_id).order_by(DeviceRow.device)):
        devices[row.key_id].append(row.device)
        owners[row.key_id] = row.email
    held = select(DeviceKey, Member).join(Member).where(Member.team_id == team_id)
    found = [
        Key(key.id, member.email, key.label, not key.revoked, tuple(devices.pop(key.id, ())))
        for key, member in db.exec(held.order_by(DeviceKey.id))
    ]
    return found + [Key(x, owners[x], "", x == OPERATOR, tuple(devices[x])) for x in devices]


def _checked(db: Session, caller: Caller, vouch: Vouch) -> bytes:
    body = msgspec.json.encode(vouch)
    are_keys = all(re.fullmatch("[0-9a-f]{64}", key) for key in (vouch.by, vouch.key))
    if not are_keys or len(body) > MAX_BYTES:
        raise Denied(400, "That is not a vouch. Upgrade knoot on this machine.")
    # Or a machine or a code whose key has ended could go on vouching through any other.
    if _key_of(db, caller.team_id, vouch.by) not in ("", caller.key_id):
        raise Denied(403, "That vouch has to come with the key of whoever signed it.")
    # So that reporting a key lost ends every machine that it has called its own.
    made = db.get(DeviceKey, vouch.key_id) if vouch.kind == "own" and vouch.key_id else None
    if made and made.made_with != caller.origin:
        raise Denied(403, "A code for your own machine is for a key that this one has made.")
    return body


def _key_of(db: Session, team_id: str, signer: str) -> str:
    if device := db.get(DeviceRow, (team_id, signer)):
        return device.key_id
    about = select(VouchRow.body).filter_by(team_id=team_id, subject=signer)
    first = db.exec(about.order_by(col(VouchRow.id))).first()
    return msgspec.json.decode(first, type=Vouch).key_id if first else ""
