"""Launch agents, for macOS."""

import os
import plistlib
import time
from pathlib import Path
from xml.parsers.expat import ExpatError

from knoot.machine.home import Problem, home
from knoot.machine.services.jobs import Job, ask, demand

STOP_SECONDS = 30
_DOMAIN = f"gui/{os.getuid()}"


class Launchd:
    def check(self) -> None:
        if complaint := ask("launchctl", "print", _DOMAIN):
            raise Problem(
                f"launchd has no desktop session for this user ({complaint}). "
                "Log in at the desktop, then try again."
            )

    def path(self, job: Job) -> Path:
        return Path(f"~/Library/LaunchAgents/{job.name}.plist").expanduser()

    def definition(self, job: Job) -> bytes:
        agent = {
            "Label": job.name,
            "ProgramArguments": job.command,
            "EnvironmentVariables": job.variables,
            "RunAtLoad": True,
            "KeepAlive": True,
            "ThrottleInterval": job.restart_seconds,
            "ProcessType": "Interactive",  # hooks wait for it, so it must not be throttled
            "StandardOutPath": self.where_to_look(job),
            "StandardErrorPath": self.where_to_look(job),
        }
        return plistlib.dumps(agent)

    def command_in(self, path: Path) -> list[str]:
        try:
            return list(plistlib.loads(path.read_bytes())["ProgramArguments"])
        except (OSError, ValueError, KeyError, ExpatError):
            return []

    def start(self, job: Job) -> None:
        self._unload(job)
        demand("launchctl", "enable", f"{_DOMAIN}/{job.name}")
        demand("launchctl", "bootstrap", _DOMAIN, str(self.path(job)))

    def remove(self, job: Job) -> None:
        self._unload(job)
        self.path(job).unlink()

    def where_to_look(self, job: Job) -> str:
        return str(home() / f"{job.name}.log")

    def _unload(self, job: Job) -> None:
        """`bootout` may return before the job is gone, and until then `bootstrap` fails."""
        target, deadline = f"{_DOMAIN}/{job.name}", time.monotonic() + STOP_SECONDS
        ask("launchctl", "bootout", target)
        while not ask("launchctl", "print", target):
            if time.monotonic() > deadline:
                raise Problem(f"{job.name} does not stop. Run `launchctl bootout {target}`.")
            time.sleep(0.1)
