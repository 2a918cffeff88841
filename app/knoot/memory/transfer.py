"""Bringing one repository's store and the relay's rows into step.

One rule covers a new entry, a relay that lost rows, sealing being turned on, and a move to another
room: whatever the relay does not have sealed for the repository's room is sent, sealed for it.
"""

import logging
import time
from typing import TYPE_CHECKING

from knoot.core import memory_api as api
from knoot.core.entries import Entry
from knoot.core.wire import OVER_QUOTA
from knoot.machine.relay_api import Rejected
from knoot.memory.account import Account
from knoot.memory.relay_client import to_bytes, to_text
from knoot.memory.store import IN_THE_CLEAR

if TYPE_CHECKING:
    from knoot.memory.charter import Charter

log = logging.getLogger(__name__)

BATCH = 200
MAX_BATCH_BYTES = 120_000  # which in base64 stays under the relay's limit on a body


class Blocker:
    """Why entries stay on this machine."""

    DOWNGRADED = "downgraded"  # the relay once sealed, and now says that it does not
    WAITING = "waiting"  # to be admitted
    UNAPPROVED = "unapproved"  # the repository has moved to a room with devices we do not trust
    FULL = "full"  # the team is at its quota


class Transfer:
    def __init__(self, account: Account, overview: api.Overview, repo: api.Repo) -> None:
        self.repo, self.blocker = repo, ""
        self._account, self._overview = account, overview
        self._store, self._client = account.store(repo.repo), account.client
        self._room = next((room for room in overview.rooms if room.id == repo.room), None)

    def run(self) -> bool:
        """False if the overview turned out to be out of date."""
        self.blocker = self._reason_to_hold()
        if self.blocker in (Blocker.DOWNGRADED, Blocker.UNAPPROVED):
            return True  # what such a relay or room has to say is not to be trusted either
        if self.repo.erased and self._store.note("erased") != self.repo.erased.isoformat():
            self._store.erase_before(self.repo.erased)
            self._store.set_note("erased", self.repo.erased.isoformat())
        self._list()
        self._read()
        self._store.set_note("read", self.repo.position)
        if not self._send():
            return False
        if self._room and not self.blocker and not self.repo.strays:
            self._store.set_note("room", self._room.id)
        return True

    def _reason_to_hold(self) -> str:
        if self._overview.provider != "mls":
            return Blocker.DOWNGRADED if self._account.pins.is_sealed else ""
        group = self._room and self._account.group(self._room.id)
        if not (self._room and group and group.can_write(self._room)):
            return Blocker.WAITING
        # The relay decides which room it is in, so a move must not bring it to strangers.
        earlier = self._store.note("room")
        if not isinstance(earlier, str) or earlier == self._room.id:
            return ""
        before, now = self._account.group(earlier).charter.copy(), group.charter
        before.approved |= self._account.pins.vouched
        is_opened = now.is_open and not before.is_open
        if is_opened or group.admission().strangers(before, now, self._room.members):
            return Blocker.UNAPPROVED
        if before.needs_approval and not now.needs_approval:
            now.set_approval("on", time.time_ns() // 10**6)
            group.save()
        return ""

    # From the relay

    def _list(self) -> None:
        generation = self._room.generation if self._room else 0
        source = f"{self._overview.run} {self.repo.log} {generation}"
        if self._store.note("source") != source:
            self._store.start_listing(source)
        while (cursor := int(self._store.note("cursor") or 0)) < self.repo.position:
            page = self._client.headers(self.repo.repo, cursor)
            stored = {header.id: header.room or IN_THE_CLEAR for header in page}
            reached = max((header.position for header in page), default=self.repo.position)
            self._store.take_listing(stored, max(reached, cursor + 1))

    def _read(self) -> None:
        charters = self._charters()
        names: dict[str, str] = {}
        for charter in charters.values():
            names |= charter.names
        names |= self._account.pins.names
        takes_clear = self._takes_clear()
        means = f"{sum(len(x.keys) for x in charters.values())} {len(names)} {takes_clear}"
        while ids := self._store.unread(means, BATCH):
            from knoot.memory.sealing import Forged

            rows = [row for row in self._client.rows(self.repo.repo, ids) if row.id in ids]
            opened, forged = [], set()
            for row in rows:
                try:
                    if (row.room or takes_clear) and (found := self._open(row, charters, names)):
                        opened.append((*found, row.room or IN_THE_CLEAR))
                except Forged as why:
                    log.warning("rejected the memory entry %s: %s", row.id[:32], why)
                    forged.add(row.id)
            self._store.add(opened)
            self._store.drop_unread(set(ids) - {row.id for row in rows})  # erased meanwhile
            self._store.leave_unread(means, ids, forged)
            if self.repo.erased:
                self._store.erase(x.id for x, _, _ in opened if x.created < self.repo.erased)

    def _open(
        self, row: api.Row, charters: "dict[str, Charter]", names: dict[str, str]
    ) -> tuple[Entry, bytes] | None:
        """None if we lack the key, or do not know its signer, as yet. Raises Forged."""
        from knoot.memory import sealing

        signed = to_bytes(row.body)
        if row.room:
            key = charters[row.room].keys.get(row.key) if row.room in charters else None
            if key is None:
                return None
            signed = sealing.unseal(signed, key, row.room, self.repo.repo, row.id)
        entry, signer = sealing.verify(signed, self.repo.repo, row.id)
        if names.get(signer, entry.author) != entry.author:
            raise sealing.Forged("it names an author whose device did not sign it")
        return (entry, signed) if signer in names else None

    def _charters(self) -> "dict[str, Charter]":
        """Of the repository's room, and of the one it came from, which we may have to guess."""
        if self._room is None:
            return {}
        earlier = self._store.note("room")
        rooms = {self._room.id, earlier} if isinstance(earlier, str) else self._account.pins.rooms
        return {room: self._account.group(room).charter for room in rooms}

    def _takes_clear(self) -> bool:
        """On a relay that seals, anyone could have put a row in the clear there.

        So it counts only until the repository has been seen wholly sealed, and only on a machine
        that knew the relay when it was readable, or that has no one else to leave the job to.
        """
        if self._room is None:
            return not self._account.pins.is_sealed
        is_alone = self._room.members == [self._account.device]
        has_been_sealed = self._store.note("room") is not None
        return not has_been_sealed and (self._account.pins.has_seen_readable or is_alone)

    # To the relay

    def _send(self) -> bool:
        how = self._room.id if self._room else IN_THE_CLEAR
        # A relay that can read an entry takes it only from its author.
        author = None if self._room else self._overview.email
        while True:
            upload, size = api.Upload(), 0
            for entry, signed in [] if self.blocker else self._store.unsent(how, author, BATCH):
                if upload.rows and (size + len(signed)) > MAX_BATCH_BYTES:
                    break
                upload.rows.append(self._row(entry, signed))
                size += len(signed)
            upload.erase = self._store.unerased(BATCH)
            if not upload.rows and not upload.erase:
                return True
            try:
                if not self._client.upload(self.repo.repo, upload):
                    return False
            except Rejected as rejection:
                if rejection.status != OVER_QUOTA or self.blocker:
                    raise
                self.blocker = Blocker.FULL
                continue
            self._store.mark_sent(how, [row.id for row in upload.rows], upload.erase)

    def _row(self, entry: Entry, signed: bytes) -> api.Row:
        row = api.Row(entry.id, "", is_listed=entry.kind != "tombstone")
        row.session = entry.session if entry.kind == "plan" else ""
        if self._room:
            from knoot.memory import sealing

            charter = self._account.group(self._room.id).charter
            row.room, row.key = self._room.id, charter.current
            signed = sealing.seal(signed, charter.keys[row.key], row.room, entry.repo, entry.id)
        row.body = to_text(signed)
        return row
