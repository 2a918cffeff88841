"""Memberships that a restore has cut off from their accounts, until the operator readmits them."""

from collections.abc import Collection
from datetime import datetime

import msgspec
from sqlmodel import Session

from knoot.relay.tables import Account, Member, Note

NOTE = "suspended passwords"


class Link(msgspec.Struct, frozen=True):
    """The account whose password opened a membership, and the membership as it was then."""

    account_id: str
    linked_with: str | None
    created: datetime


def links_in(note: str) -> dict[str, Link]:
    """By member."""
    return msgspec.json.decode(note or "{}", type=dict[str, Link])


def links(db: Session) -> dict[str, Link]:
    """Less those that have been ended or replaced since."""
    note = db.get(Note, NOTE)
    return {
        member_id: link
        for member_id, link in links_in(note.value if note else "").items()
        if (member := db.get(Member, member_id))
        and not (member.removed or member.account_id)
        and (member.linked_with, member.created) == (link.linked_with, link.created)
        and db.get(Account, link.account_id)
    }


def keep(db: Session, by_member: dict[str, Link]) -> None:
    db.merge(Note(name=NOTE, value=msgspec.json.encode(by_member).decode()))


def has_any(db: Session, account_id: str) -> bool:
    return any(link.account_id == account_id for link in links(db).values())


def hand_over(db: Session, earlier: Collection[str], account_id: str) -> None:
    """For accounts that are about to become one."""
    waiting = links(db)
    if moved := {x: link for x, link in waiting.items() if link.account_id in earlier}:
        new = {x: Link(account_id, link.linked_with, link.created) for x, link in moved.items()}
        keep(db, waiting | new)
