"""A real daemon and a loopback relay in a scratch folder, and a clock around the hook."""

import json
import os
import platform
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from knoot.machine.local_relay import free_port

SCRIPTS = Path(sysconfig.get_path("scripts"))
HOOK = [str(SCRIPTS / "knoot-hook"), "--agent", "claude"]
MACHINE = f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}"


def resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


@dataclass
class Rig:
    folder: Path
    environment: dict[str, str]
    name: str = "repo"

    @property
    def repo(self) -> Path:
        return self.folder / self.name

    def git(self, *arguments: str) -> None:
        identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.com"]
        command = ["git", *identity, "-c", "gc.auto=0", *arguments]
        subprocess.run(command, cwd=self.repo, env=self.environment, check=True)

    def log(self) -> list[dict[str, Any]]:
        if b"unreachable" in (self.folder / "home/daemon.log").read_bytes():
            sys.exit("the daemon lost the relay during the run, so some samples never reached it")
        return list(json.loads(self.knoot("log", "--after", "0", "--json")))

    def knoot(self, *arguments: str) -> str:
        command = [SCRIPTS / "knoot", *arguments]
        return subprocess.check_output(command, cwd=self.repo, env=self.environment, text=True)

    def payload(self, path: str, session: str = "bench", event: str = "PreToolUse") -> bytes:
        """An Edit as Claude Code sends it."""
        edit = {
            "file_path": str(self.repo / path),
            "old_string": "a" * 200,
            "new_string": "b" * 200,
        }
        return self.call(session, event, tool_name="Edit", tool_input=edit, tool_use_id=path)

    def call(self, session: str, event: str, **fields: object) -> bytes:
        common = {"session_id": session, "cwd": str(self.repo), "hook_event_name": event}
        return json.dumps(common | fields).encode()

    def spawn(self, command: list[str], stdin: bytes) -> tuple[float, bytes]:
        """Seconds from spawn to exit, and what it printed. The pipes are made off the clock."""
        (child_in, feed), (drain, child_out) = os.pipe(), os.pipe()
        os.write(feed, stdin)
        os.close(feed)
        actions = [(os.POSIX_SPAWN_DUP2, child_in, 0), (os.POSIX_SPAWN_DUP2, child_out, 1)]
        began = time.perf_counter()
        pid = os.posix_spawn(command[0], command, self.environment, file_actions=actions)
        _, status = os.waitpid(pid, 0)
        seconds = time.perf_counter() - began
        os.close(child_in)
        os.close(child_out)
        with open(drain, "rb") as output:
            if status != 0:
                sys.exit(f"{command[0]} exited with {status}")
            return seconds, output.read()

    def silent(self, payload: bytes) -> float:
        seconds, output = self.spawn(HOOK, payload)
        if output:
            sys.exit(f"expected no answer, got {output!r}")
        return seconds


@contextmanager
def scratch(startup: str = "") -> Iterator[Rig]:
    """Its repository is not enrolled. `startup` is code that each Python process runs first."""
    with tempfile.TemporaryDirectory(prefix="knoot-bench-") as name:
        folder = Path(name).resolve()
        environment = {
            "PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}",
            "HOME": name,
            "KNOOT_HOME": str(folder / "home"),
            "KNOOT_USER": "bench",
        }
        if startup:
            (folder / "sitecustomize.py").write_text(startup)
            environment["PYTHONPATH"] = name
        rig = Rig(folder, environment)
        (rig.repo / "src/module").mkdir(parents=True)
        (rig.repo / ".gitignore").write_text("".join(f"*.ext{n}\nbuild{n}/\n" for n in range(15)))
        rig.git("init", "-q")
        try:
            yield rig
        finally:
            rig.knoot("down")


@contextmanager
def running(startup: str = "") -> Iterator[Rig]:
    with scratch(startup) as rig:
        rig.knoot("init", "--relay", f"127.0.0.1:{free_port(0)}")
        rig.knoot("up")
        yield rig
