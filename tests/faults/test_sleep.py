"""A laptop wakes with a connection that is dead and does not say so, and an old mirror."""

import os
import signal
import time
from contextlib import closing

from knoot.daemon.sync.replica import PATIENCE_SECONDS
from tests.support import clocks
from tests.support.cable import Cable
from tests.support.crowd import SECONDS, Crowd, holds, is_refused
from tests.support.world import eventually

AUTH = "src/auth.js"


def test_the_first_edit_after_waking_is_decided_by_the_relay(world, team, far):
    cable = world.enter_context(closing(Cable(team.relay.port)))
    laptop = team.clone("ash", url=cable.url)
    laptop.machine.env |= clocks.sleeping(slept := world.folder / "slept")
    ash, log = laptop.session("ash"), laptop.machine.home / "daemon.log"
    holds(team, ash, AUTH)
    with Crowd(team, [far.repo]).working():
        os.kill(daemon := laptop.machine.pid(), signal.SIGSTOP)
        cable.go_dead()
        far.repo.knoot("release", "--force", AUTH)
        holds(team, far, AUTH)
        far.repo.knoot("msg", "ash", "while you slept")
    slept.write_bytes(bytes(300))  # less than its lease, which the mirror still shows
    os.kill(daemon, signal.SIGCONT)

    began, first = time.monotonic(), ash.claim(AUTH)
    assert first.refusal or time.monotonic() - began >= PATIENCE_SECONDS  # on a busy machine
    assert "connecting afresh" in log.read_text()
    eventually(lambda: "while you slept" in first.context + ash.step().context, SECONDS)
    assert "held by cy" in is_refused(ash, AUTH)
    assert laptop.machine.pid() == daemon
