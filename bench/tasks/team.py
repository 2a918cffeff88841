"""A relay, a bare remote, and two machines of one owner, each with a host and a merge queue."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from http.client import HTTPException
from pathlib import Path
from typing import Any

from bench.rig import SCRIPTS
from bench.tasks import plan
from bench.wire_rig import Server
from knoot.machine.local_relay import free_port

Json = dict[str, Any]

BOTS = {"one": ("ada", "bo", "cy"), "two": ("di", "ed")}
CHECK = [sys.executable, "-S", "check.py"]
AGENT = [sys.executable, "-S", "-P", str(Path(__file__).with_name("agent.py"))]
GIT_CONFIG = "[user]\nname = bench\nemail = bench@example.com\n[init]\ndefaultBranch = main\n"


def holds_within(seconds: float, probe: Callable[[], object]) -> bool:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if probe():
                return True
        time.sleep(0.2)
    return False


class Machine:
    def __init__(self, folder: Path) -> None:
        self.name, self.folder = folder.name, folder
        self.repo, self.home = folder / "repo", folder / "knoot"
        self.environment = {
            "PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(folder),
            "KNOOT_HOME": str(self.home),
            "USER": "bench",
            "GIT_CONFIG_NOSYSTEM": "1",
            "BENCH_JOURNAL": str(folder.with_name("journal")),
            "BENCH_MACHINE": self.name,
        }
        self.repo.mkdir(parents=True)
        (folder / ".gitconfig").write_text(GIT_CONFIG)

    def run(self, *command: str | Path, fed: str = "") -> str:
        done = subprocess.run(
            command, cwd=self.repo, env=self.environment, input=fed, capture_output=True, text=True
        )
        if done.returncode:
            raise OSError(f"{shlex.join(map(str, command))}: {done.stdout}{done.stderr}")
        return done.stdout.strip()

    def kill_daemon(self) -> None:
        """Whatever needs it next starts it again. The number in its lock may be stale."""
        with suppress(OSError, IndexError):
            pid = int((self.home / "daemon.lock").read_text().split()[0])
            if f"KNOOT_HOME={self.home}\0".encode() in Path(f"/proc/{pid}/environ").read_bytes():
                os.kill(pid, signal.SIGKILL)


class Service:
    def __init__(self, machine: Machine, *arguments: str) -> None:
        self.machine, self.arguments = machine, arguments
        self.output = machine.folder / f"{arguments[0]}.out"
        self.start()

    def start(self) -> None:
        with self.output.open("ab") as output:
            self.process = subprocess.Popen(
                [SCRIPTS / "knoot", *self.arguments],
                cwd=self.machine.repo,
                env=self.machine.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


@dataclass(frozen=True)
class Note:
    """A line of the journal, which the agent, the check and the kills write, and knoot does not."""

    what: str
    at: float
    began: float = 0
    task: str = ""
    turn: str = ""
    machine: str = ""
    missing: tuple[str, ...] = ()


class Team:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.machines = {name: Machine(folder / name) for name in BOTS}
        self.first, self.remote = self.machines["one"], Machine(folder / "remote")
        self.services: dict[tuple[str, str], Service] = {}  # by kind and machine
        self._events: list[Json] = []
        (folder / "journal").touch()

    def set_up(self) -> None:
        """By the commands that a person would use."""
        (first, second), port = self.machines.values(), free_port(0)
        relay = Service(Machine(self.folder / "relay"), "relay", "--listen", f"127.0.0.1:{port}")
        self.services["relay", ""], self._relay = relay, Server(relay.process, port)
        self.remote.run("git", "init", "--bare")
        first.run("git", "clone", self.remote.repo, ".")
        for name, text in plan.project().items():
            (first.repo / name).parent.mkdir(exist_ok=True)
            (first.repo / name).write_text(text)
        self.await_relay()
        at_relay = "--relay", f"http://127.0.0.1:{port}"
        first.run("knoot", "register", "bench", "bench@example.com", *at_relay)
        first.run("knoot", "init", *at_relay)
        first.run("sh", "-ec", "git add -A; git commit -m Start; git push -u origin main")
        second.run("git", "clone", self.remote.repo, ".")
        second.run("knoot", "join", re.findall(r"knt_\S+", first.run("knoot", "key", "add"))[0])
        second.run("knoot", "init")
        self._key = json.loads((first.home / "keys.json").read_text())["keys"][0]["token"]
        self._repo = tomllib.loads((first.repo / ".knoot.toml").read_text())["repo"]
        shared = "--push", "--check", shlex.join(CHECK)
        for name, machine in self.machines.items():
            for bot in BOTS[name]:
                own = "--command", shlex.join(AGENT), "--allow", "edit"
                machine.run("knoot", "bot", "add", bot, *own, *shared)
            self.services["host", name] = Service(machine, "bot", "run")
            self.services["lander", name] = Service(machine, "land", "--watch", *shared)
        if not holds_within(60, self._are_listening):
            sys.exit("the bots did not start")

    def await_relay(self) -> None:
        if not holds_within(60, lambda: self._relay.call("/healthz")):
            sys.exit(self.services["relay", ""].output.read_text())

    def close(self) -> None:
        for service in self.services.values():
            service.kill()
        for machine in self.machines.values():
            machine.kill_daemon()

    def add(self, tasks: list[plan.Task]) -> None:
        self.first.run("knoot", "task", "import", "-", fed="".join(x.item for x in tasks))

    def board(self) -> dict[str, Json]:
        return {x["id"]: x for x in json.loads(self.first.run("knoot", "task", "ls", "--json"))}

    def events(self, *types: str) -> list[Json]:
        """From the relay, each with `at` in seconds. While it is away, those read before."""
        with suppress(OSError, ValueError, HTTPException):
            while page := self._next_page():
                self._events += (
                    x | {"at": datetime.fromisoformat(x["ts"]).timestamp()} for x in page
                )
        return [x for x in self._events if x["type"].startswith(types)]

    def note(self, what: str, machine: str) -> None:
        with (self.folder / "journal").open("a") as file:
            file.write(json.dumps({"what": what, "machine": machine, "at": time.time()}) + "\n")

    def notes(self, *whats: str) -> list[Note]:
        lines = (self.folder / "journal").read_text().splitlines()
        return [x for x in (Note(**json.loads(line)) for line in lines) if x.what in whats]

    def _next_page(self) -> list[Json]:
        after = self._events[-1]["seq"] if self._events else 0
        return list(self._relay.call(f"/api/events?repo={self._repo}&after={after}", self._key))

    def _are_listening(self) -> bool:
        said = "".join(self.services["host", name].output.read_text() for name in BOTS)
        return all(f"{bot} | listening" in said for bots in BOTS.values() for bot in bots)


@contextmanager
def running(folder: Path) -> Iterator[Team]:
    team = Team(folder)
    try:
        team.set_up()
        yield team
    finally:
        team.close()
