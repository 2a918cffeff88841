"""What the relay itself can say of a repository's memory, for the API and the console."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime

from sqlmodel import Session

from knoot.core.entries import Entry, histories
from knoot.core.memory_api import Provider
from knoot.relay.memory import rows
from knoot.relay.tables import StreamRow


@dataclass
class Item:
    id: str
    author: str
    created: datetime
    versions: list[Entry] = field(default_factory=list)  # current first; none if it is sealed


def items(db: Session, stream: StreamRow, provider: Provider, live: Collection[str]) -> list[Item]:
    """Newest first. `live` are the keys of the sessions that are here, whose plans still stand."""
    stored = {x.id: x for x in rows.listed(db, stream) if not x.session or x.session in live}
    is_open = provider == "plaintext"
    found = [Item(x.id, x.author, x.created) for x in stored.values() if x.room or not is_open]
    for versions in histories(rows.readable(db, stream)) if is_open else ():
        if row := stored.get(versions[0].id):
            found.append(Item(row.id, row.author, row.created, versions))
    return sorted(found, key=lambda item: item.created, reverse=True)
