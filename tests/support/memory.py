"""Looking at memory from outside, and machines whose rounds a test runs one at a time."""

import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

from knoot.core.address import RelayAddress
from knoot.core.entries import Entry, next_clock, topic_of
from knoot.machine.keys import Access
from knoot.memory import rounds
from knoot.memory.account import Account
from knoot.memory.relay_client import RelayClient

SEALING = {"KNOOT_RELAY_TOKEN": "operator-secret", "KNOOT_KEY_PROVIDER": "mls"}


def code_for(by, name, team):
    """As an admin prints it, on the machine of the clone `by`."""
    team.api("PUT", f"members/{by.machine.env['USER']}@example.com/role", {"role": "admin"})
    return by.report("member", "add", f"{name}@example.com")["join"]


def invite(by, name, team):
    """A clone on a new machine, which has joined with a code."""
    code = code_for(by, name, team)
    (new := team.clone(name)).knoot("join", code)
    return new


def remember(who, name, text, *paths, command="remember", **options):
    about = [part for path in paths for part in ("--path", path)]
    return who.knoot(command, "--name", name, *about, text, **options)


def known(repo, *query):
    """Texts by name, in the order that `recall` gives them."""
    return {entry["name"]: entry["text"] for entry in repo.report("recall", *query)}


def memory_status(repo):
    return repo.report("status", status=None)["checks"][-1]


def stored_bytes(relay):
    """The database, its write-ahead log, the relay's own log, and any backup beside them."""
    return b"".join(x.read_bytes() for x in relay.machine.folder.iterdir() if x.is_file())


def back_up(relay):
    copy = relay.database.with_name("backup.db")
    with closing(sqlite3.connect(relay.database)) as live, closing(sqlite3.connect(copy)) as target:
        live.backup(target)
    return copy


def restart(relay, restore=None, **variables):
    relay.shut_down()
    if restore:
        for suffix in ("-wal", "-shm"):
            relay.database.with_name(relay.database.name + suffix).unlink(missing_ok=True)
        relay.database.write_bytes(restore.read_bytes())
    relay.variables |= variables
    relay.start()


class Device:
    """The daemon's own code for memory, talking to a real relay, but only when told to."""

    def __init__(self, team, name, by=None, client=RelayClient):
        """`by` is the device that printed its join code. With none, it has a bare key."""
        self.team, self.name, self.key = team, name, team.add_member(name)
        self.voucher = by.code_for(self.key) if by else ""
        self.folder = team.world.place(name)
        self.client = client(Access(RelayAddress.parse(team.relay.url), self.key["token"]))
        team.api("POST", f"memory?repo={team.repo_id}", {})
        self.account, self._room_id = None, self.client.overview().repos[0].room
        self.reopen()
        team.world.callback(lambda: self.account.close())

    def reopen(self):
        """As after a crash: all that it knows is what it had saved."""
        if self.account:
            self.account.close()
        self.account = Account(self.folder, self.name, self.client, voucher=self.voucher)
        self.store = self.account.store(self.team.repo_id)

    def code_for(self, key, kind="member"):
        self.sync()
        return str(self.account.vouching.issue(kind, key["token_id"], self.account.rolls()))

    def approve(self, other):
        self.account.vouching.approve(other.account.device, "member")

    def sync(self):
        return rounds.sync(self.account)

    @property
    def room(self):
        return self.client.overview().rooms[0]

    @property
    def group(self):
        return self.account.group(self._room_id)

    @property
    def facts(self):
        return {entry.name: entry.text for entry in self.store.search("")}

    def draft(self, name, text):
        now, topic = datetime.now(UTC), topic_of(name)
        latest = max((entry.clock for entry in self.store.versions(topic)), default=0)
        return Entry(
            id=os.urandom(12).hex(),
            repo=self.team.repo_id,
            kind="fact",
            topic=topic,
            clock=next_clock(latest, now),
            created=now,
            author=self.key["email"],
            name=name,
            text=text,
        )

    def remember(self, name, text):
        self.account.publish(entry := self.draft(name, text))
        self.sync()
        return entry

    def revoke(self):
        assert self.team.api("POST", f"tokens/{self.key['token_id']}/revoke", {})[0] == 200


def settle(*devices):
    for device in devices * 3:
        device.sync()


def group_of(team, *names):
    devices = [first := Device(team, names[0])]
    devices += [Device(team, name, by=first) for name in names[1:]]
    settle(*devices)
    assert len(devices[0].room.members) == len(names)
    return devices
