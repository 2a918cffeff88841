"""What a service manager is asked to run, and what we need of one."""

import hashlib
import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from knoot.core.text import one_line
from knoot.machine.home import Problem, home
from knoot.shim.service import MANAGED_VARIABLE, certificate_paths, command

MANAGER_SECONDS = 60
# A manager gives its jobs a bare environment. No key is among these.
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_CARRIED = ("PATH", *_PROXIES, *map(str.upper, _PROXIES))
SSH_AGENT = "SSH_AUTH_SOCK"
# Where ssh-agent, sshd and launchd make a socket under a new name each time.
_OF_ONE_LOGIN = re.compile(r"^(/private)?/(tmp|var/folders)/|/com\.apple\.launchd\.|/\.ssh/agent/")


@dataclass(frozen=True)
class Job:
    name: str
    description: str
    command: list[str]
    variables: dict[str, str]
    restart_seconds: int


class Manager(Protocol):
    def check(self) -> None:
        """Raises Problem unless it is there to be asked."""

    def path(self, job: Job) -> Path: ...

    def definition(self, job: Job) -> bytes: ...

    def command_in(self, path: Path) -> list[str]:
        """Of a file that holds a `definition`. Empty for any other."""

    def start(self, job: Job) -> None:
        """Now, afresh if it is running, and at each login."""

    def remove(self, job: Job) -> None:
        """Stop it, and delete its file."""

    def where_to_look(self, job: Job) -> str: ...


def daemon(carried: Sequence[str] = ()) -> Job:
    """Those variables of this process are `carried` to it, besides the usual ones."""
    return _job("daemon", ["daemon"], {MANAGED_VARIABLE: "1"} | _values(carried), restart_seconds=2)


def bots(carried: Sequence[str] = ()) -> Job:
    return using_git("bots", ["bot", "run", "--daemon"], carried)


def using_git(role: str, arguments: list[str], carried: Sequence[str]) -> Job:
    """One that may fetch and push."""
    variables = _values([*carried, SSH_AGENT] if has_lasting_ssh_agent() else carried)
    # It may exit while knoot is paused, and so be restarted for hours.
    return _job(role, arguments, variables, restart_seconds=15)


def has_lasting_ssh_agent() -> bool:
    """A socket that goes with this login would hide the one that the manager gives its jobs."""
    socket = os.environ.get(SSH_AGENT, "")
    return os.path.isabs(socket) and not _OF_ONE_LOGIN.search(socket)


def ask(*command: str) -> str:
    """Run a manager's command. Returns its complaint, which is empty if it succeeded."""
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=MANAGER_SECONDS
        )
    except FileNotFoundError:
        return f"{command[0]} is not installed"
    except subprocess.TimeoutExpired:
        return f"{command[0]} does not answer"
    if done.returncode == 0:
        return ""
    return one_line(done.stderr).removesuffix(".") or f"exit status {done.returncode}"


def demand(*command: str) -> None:
    if complaint := ask(*command):
        raise Problem(f"`{' '.join(command)}` failed: {complaint}. Fix that, then try again.")


def _values(names: Sequence[str]) -> dict[str, str]:
    return {x: os.environ[x] for x in (*_CARRIED, *names) if os.environ.get(x)}


def _job(role: str, arguments: list[str], own: dict[str, str], restart_seconds: int) -> Job:
    name = f"knoot-{role}"
    if home().resolve() != Path("~/.knoot").expanduser().resolve():  # two homes, two machines
        name += f"-{hashlib.sha256(os.fsencode(home().resolve())).hexdigest()[:8]}"
    return Job(
        name=name,
        description=f"knoot {role}",
        command=command(*arguments),
        variables={"KNOOT_HOME": str(home())} | own | certificate_paths(),
        restart_seconds=restart_seconds,
    )
