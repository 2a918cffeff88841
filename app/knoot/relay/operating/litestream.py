"""Running Litestream: the one module that knows its options."""

import json
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from knoot.core.text import clip, one_line
from knoot.relay.errors import Trouble
from knoot.relay.settings import Replica

LEAST_VERSION = "0.5.16"  # earlier ones sign requests in a way that Google Cloud Storage refuses
ANSWER_SECONDS = 8
PROMPT_SECONDS = 0.7  # a daemon gives up on the relay after one
KEPT_FOR = "168h"  # how far back `restore --at` can go
# Its own checkpoints race with our writes, and then leave a replica that cannot be restored.
_NO_CHECKPOINTS = {
    "checkpoint-interval": "0s",
    "min-checkpoint-page-count": 2**30,
    "truncate-page-n": 2**30,
}


_LISTED = re.compile(r"^ *(\d) +([0-9a-f]{16}) +([0-9a-f]{16}) +(\d+) +(\S+)", re.MULTILINE)


@dataclass(frozen=True)
class Sent:
    """A file in the replica. Those of level 0 are as Litestream wrote them beside its database."""

    name: str
    position: int
    size: int
    at: datetime


def position_of(files: Iterable[Sent]) -> int:
    return max((file.position for file in files), default=0)


class Litestream:
    def __init__(self, replica: Replica, database: Path, folder: Path) -> None:
        self._replica = replica
        self._database = str(database.resolve())
        self._own_folder = _records_of(database) / "ltx"
        self._socket = str(folder / "socket")
        self._config = folder / "config.yml"
        self._options = "-config", str(self._config), "-no-expand-env"
        self._environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith("KNOOT_")},
            "AWS_ACCESS_KEY_ID": replica.key_id,
            "AWS_SECRET_ACCESS_KEY": replica.secret,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def configure(self, logs_json: bool) -> None:
        replica = self._replica
        target = {"url": replica.url, "endpoint": replica.endpoint, "region": replica.region}
        config = {
            "socket": {"enabled": True, "path": self._socket},
            "logging": {"level": "warn", "type": "json" if logs_json else "text", "stderr": True},
            "snapshot": {"interval": "24h", "retention": KEPT_FOR},
            "shutdown-sync-timeout": "3s",
            "dbs": [{"path": self._database, "replica": target} | _NO_CHECKPOINTS],
        }
        self._config.write_text(json.dumps(config))  # JSON is YAML

    def sent(self, level: str = "all") -> list[Sent]:
        listing = self._run("ltx", *self._options, "-level", level, self._database)
        return [
            Sent(f"{tier}/{first}-{last}.ltx", int(last, 16), int(size), datetime.fromisoformat(at))
            for tier, first, last, size, at in _LISTED.findall(listing)
        ]

    def own_position(self) -> int:
        """The last that was read from this database. 0 after a restore."""
        files = self._own_folder.glob("*/*.ltx")
        return max((int(path.stem.rpartition("-")[2], 16) for path in files), default=0)

    def is_overwritten(self, file: Sent) -> bool:
        """Whether another database has sent a change of its own under the same number."""
        with suppress(FileNotFoundError):
            is_as_written = file.name.startswith("0/")
            return is_as_written and (self._own_folder / file.name).stat().st_size != file.size
        return False

    def restore(self, target: Path, at: datetime | None) -> None:
        when = ["-timestamp", at.isoformat()] if at else []
        arguments = *self._options, *when, "-o", str(target), self._database
        self._run("restore", *arguments, seconds=None)

    def start(self, lifeline: int, lock: int) -> subprocess.Popen[bytes]:
        """It syncs once more and ends when the pipe `lifeline` closes, however its writer died."""
        return subprocess.Popen(
            [_program(), "replicate", *self._options, "-exec", f"cat /dev/fd/{lifeline}"],
            env=self._environment,
            stdin=subprocess.DEVNULL,
            pass_fds=(lifeline, lock),
            start_new_session=True,  # Ctrl-C is for the relay, which still has writes to finish
        )

    def kill(self, child: subprocess.Popen[bytes]) -> None:
        """It recovers from this as from a crash. A clean stop would wait for storage."""
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
        Path(self._socket).unlink(missing_ok=True)

    @property
    def is_ready(self) -> bool:
        return os.path.exists(self._socket)

    def sync(self, seconds: float = ANSWER_SECONDS) -> None:
        """Returns once storage has all that was committed before the call."""
        self._run("sync", "-wait", "-socket", self._socket, self._database, seconds=seconds)

    def read_journal(self, *, promptly: bool = False) -> None:
        """Returns once it has its own copy of all that was committed, to send when it can."""
        seconds = PROMPT_SECONDS if promptly else ANSWER_SECONDS
        self._run("sync", "-socket", self._socket, self._database, seconds=seconds)

    def _run(self, *arguments: str, seconds: float | None = ANSWER_SECONDS) -> str:
        try:
            done = subprocess.run(
                [_program(), *arguments],
                env=self._environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            cause = f"no answer within {seconds} s"
        else:
            if done.returncode == 0:
                return done.stdout
            cause = _cause(done.stderr or done.stdout).replace(self._replica.secret, "[hidden]")
        raise Trouble(
            f"Cannot use the replica at {self._replica.url}: {cause}. "
            "Check the storage, the KNOOT_REPLICA_* settings, "
            f"and that Litestream is {LEAST_VERSION} or later."
        )


@contextmanager
def configured(replica: Replica, database: Path, logs_json: bool = False) -> Iterator[Litestream]:
    with TemporaryDirectory(prefix="knoot-") as folder:
        (litestream := Litestream(replica, database, Path(folder))).configure(logs_json)
        yield litestream


def forget(database: Path) -> None:
    """Its record of what it has sent, which a replaced database would contradict."""
    shutil.rmtree(_records_of(database), ignore_errors=True)


def _records_of(database: Path) -> Path:
    real = database.resolve()
    return real.with_name(f".{real.name}-litestream")


def _program() -> str:
    if found := shutil.which("litestream"):
        return found
    raise Trouble(f"Replication needs Litestream {LEAST_VERSION} or later. Put it on PATH.")


def _cause(output: str) -> str:
    last = output.strip().rpartition("\n")[2]
    return clip(one_line(last.partition("error=")[2] or last).strip('".'), 400)
