"""Relay and daemons are killed and frozen under load. `make chaos` runs many more rounds."""

import os
import random
import signal

import pytest

from tests.support.crowd import Crowd

pytestmark = pytest.mark.processes

ROUNDS = int(os.environ.get("TESTS_ROUNDS", 2))


def test_rounds_of_kill_9_and_then_a_frozen_relay(world):
    team = world.team(relay := world.relay())
    repos = [team.clone("ash"), team.clone("cy")]
    for repo in repos:
        repo.machine.starts_cold = True
    chance = random.Random(os.environ.get("TESTS_SEED", "0"))
    with Crowd(team, repos, pause=0.1 if ROUNDS > 2 else 0.4).working() as crowd:
        for number in range(1, ROUNDS + 1):
            print(number, end=" ", flush=True)
            daemons = chance.sample([repo.machine for repo in repos], chance.randint(1, 2))
            for victim in chance.sample([relay, *daemons], 1 + len(daemons)):
                victim.kill()
                if chance.random() < 0.3:  # so that the next dies with work in its outbox
                    crowd.carries_on()
            relay.start()  # as its service manager would; hooks start the daemons
            crowd.recovers()

        for _ in range(1 + ROUNDS // 10):
            relay.process.send_signal(signal.SIGSTOP)
            crowd.carries_on()
            relay.process.send_signal(signal.SIGCONT)
            crowd.recovers()
    assert crowd.refusals
    print(
        f"\n{ROUNDS} rounds: {len(crowd.granted)} leases, {crowd.refusals} refusals, "
        f"{len(crowd.written)} writes and {len(crowd.sent)} letters acknowledged, and none lost"
    )
