"""Joins, removals, races and crashes, at random but from a seed. `make chaos` takes more steps."""

import os
import random
from collections import Counter

import pytest

from knoot.memory.group import Group
from knoot.memory.relay_client import RelayClient
from tests.support.memory import Device, settle

STEPS = int(os.environ.get("TESTS_STEPS", "20"))
MAX_MEMBERS = 6
SEED = int(os.environ.get("TESTS_SEED", "1"))
STAGES = ("before saving", "before sending", "before the answer", "before settling", "afterwards")


class Crash(Exception):
    pass


class Churn:
    def __init__(self, team):
        self.team, self.random = team, random.Random(SEED)
        self.members, self.removed, self.facts = [], [], {}
        self.seen = Counter()
        self.doom = self.rival = None

    def reach(self, stage):
        if stage == self.doom:
            self.doom = None
            self.seen[stage] += 1
            raise Crash

    def commit(self, client, room, commit, send=RelayClient.commit):
        self.reach("before sending")
        if rival := self.rival:
            self.rival = None
            self.run(rival)
        is_accepted = send(client, room, commit)
        self.seen["lost races"] += not is_accepted
        self.reach("before the answer")
        return is_accepted

    def save(self, group, write=Group.save):
        self.reach("before saving" if group.state.pending else "before settling")
        write(group)
        self.reach("afterwards" if not group.state.pending else "")

    def run(self, device):
        try:
            device.sync()
        except Crash:
            device.reopen()

    def step(self, number):
        inside = [x for x in self.members if x.group.state.membership]
        if len(inside) > 2 and (len(self.members) == MAX_MEMBERS or self.random.random() < 0.4):
            self.remove(self.random.choice(inside))
        elif len(self.members) < MAX_MEMBERS:
            device = Device(self.team, f"m{number}", by=inside[0] if inside else None)
            self.members.append(device)
            self.run(device)
            self.seen["joins"] += 1

        writer, *others = self.random.sample(self.members, len(self.members))
        self.doom = min(STAGES, key=lambda stage: self.seen[stage] + self.random.random())
        self.doom = self.random.choice([self.doom] * 5 + [None] * 2)
        self.rival = self.random.choice([*others, None])
        writer.account.publish(writer.draft(f"fact{number}", str(number)))
        self.facts[f"fact{number}"] = str(number)
        self.run(writer)
        self.doom = self.rival = None
        for device in others[: self.random.randrange(3)]:
            self.run(device)

    def remove(self, device):
        device.sync()  # which admits those that it has vouched for
        if device.store.count("is_ours"):
            return  # what it has queued would go with it
        device.revoke()
        self.members.remove(device)
        self.removed.append(device)
        self.seen["removals"] += 1


@pytest.mark.slow
def test_every_member_ends_up_reading_every_fact(sealed, monkeypatch):
    print(f"TESTS_SEED={SEED}")
    churn = Churn(sealed)
    monkeypatch.setattr(RelayClient, "commit", lambda *arguments: churn.commit(*arguments))
    monkeypatch.setattr(Group, "save", lambda group: churn.save(group))
    for number in range(STEPS):
        churn.step(number)
    settle(*churn.members)

    for member in churn.members:
        assert member.facts == churn.facts
    room = churn.members[0].room
    assert set(room.members) == {member.account.device for member in churn.members}
    assert room.generation == 1  # nobody had to start again
    assert not [x for x in churn.removed if room.key in x.account.group(room.id).charter.keys]
    rarest = min(churn.seen[x] for x in (*STAGES, "lost races", "joins", "removals"))
    assert rarest >= max(1, STEPS // 40), churn.seen
