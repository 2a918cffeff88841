"""Handing jobs to this system's service manager, and taking them back."""

import sys
import time
from contextlib import closing, suppress

from knoot.machine.home import Problem, write_atomically
from knoot.machine.services.jobs import Job, Manager
from knoot.machine.services.launchd import Launchd
from knoot.machine.services.systemd import Systemd
from knoot.shim import pipe
from knoot.shim.service import Service, make_home

START_SECONDS = 30


def find_manager() -> Manager:
    return Launchd() if sys.platform == "darwin" else Systemd()


def install(manager: Manager, job: Job) -> None:
    make_home()
    path = manager.path(job)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, manager.definition(job))  # private: a proxy's URL may hold a password
    manager.start(job)


def install_daemon(manager: Manager, job: Job) -> int:
    """Returns its process id, once it answers."""
    daemon = Service("daemon")
    if (running := daemon.running()) and not running[1]:
        raise Problem(
            f"The daemon in process {running[0]} was started by hand. Stop it, then try again."
        )
    before = daemon.managed()
    install(manager, job)
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        # One that a hook or a bot's host started meanwhile is about to be replaced.
        if (now := daemon.managed()) and now != before:
            with suppress(OSError), closing(pipe.connect(pipe.DAEMON_SECONDS)) as connection:
                pipe.ping(connection)
                return now
        time.sleep(0.05)
    raise Problem(
        f"The service is installed, but its daemon did not start. See {daemon.log_path} and "
        f"{manager.where_to_look(job)}, or undo it with `knoot service remove`."
    )
