"""A laptop wakes with a connection that is dead and does not say so, and an old mirror."""

import os
import signal
import time
from contextlib import closing

import pytest

from tests.support import clocks, threads
from tests.support.cable import Cable
from tests.support.crowd import SECONDS, holds, is_refused
from tests.support.world import eventually

AUTH = "src/auth.js"
ASLEEP_SECONDS = 300  # less than a lease, so the mirror still shows the laptop's


@pytest.fixture
def cable(team):
    with closing(Cable(team.relay.port)) as made:
        yield made


@pytest.fixture
def repo(team, cable):
    return team.clone("ash", url=cable.url)


def take_the_file_unheard(team, cable, far):
    cable.go_dead()
    far.repo.knoot("release", "--force", AUTH)
    holds(team, far, AUTH)
    far.repo.knoot("msg", "ash", "while you slept")


def test_the_first_edit_after_waking_is_decided_by_the_relay(team, cable, ash, far, monkeypatch):
    ash.edit(AUTH)
    take_the_file_unheard(team, cable, far)
    laptop = threads.RUNNING[ash.repo.machine.pid()]

    def uptime(clock, read=time.clock_gettime):
        return read(clock) + ASLEEP_SECONDS * (threads.current() is laptop)

    monkeypatch.setattr(time, "clock_gettime", uptime)
    first = ash.claim(AUTH)
    assert "held by cy" in first.refusal
    assert "while you slept" in first.context
    assert first.for_person == ""  # there was no outage to speak of


@pytest.mark.processes
def test_a_daemon_that_was_frozen_meanwhile_connects_afresh(world, team, cable, ash, far):
    machine = ash.repo.machine
    machine.env |= clocks.sleeping(slept := world.folder / "slept")
    holds(team, ash, AUTH)
    os.kill(daemon := machine.pid(), signal.SIGSTOP)
    take_the_file_unheard(team, cable, far)
    slept.write_bytes(bytes(ASLEEP_SECONDS))
    os.kill(daemon, signal.SIGCONT)

    eventually(lambda: "while you slept" in ash.step().context, SECONDS)
    assert "connecting afresh" in (machine.home / "daemon.log").read_text()
    assert "held by cy" in is_refused(ash, AUTH)
    assert machine.pid() == daemon
