"""What the relay and `knoot admin` leave for each other, and for their next run."""

from typing import Literal

from sqlmodel import Session

from knoot.relay.tables import Note

Name = Literal[
    "address", "backup folder", "backup time", "gaps", "heartbeat", "replica", "replica position"
]


def read(db: Session, name: Name) -> str:
    note = db.get(Note, name)
    return note.value if note else ""


def write(db: Session, name: Name, value: str) -> None:
    db.merge(Note(name=name, value=value))
