"""A background process of this machine: the daemon, or the relay that `knoot up` starts.

Whoever holds the lock file is the service. A starter takes the lock and hands it to the child,
so that any number of hooks racing from cold start exactly one.
"""

import contextlib
import fcntl
import os
import signal
import subprocess
import sys
import time
from io import BufferedWriter

from knoot.shim.pipe import home_folder

# The descriptor of the lock, and how the service was started.
LOCK_VARIABLE = "KNOOT_LOCK_FD"
# Set by the units of `knoot service`.
MANAGED_VARIABLE = "KNOOT_MANAGED"
MAX_LOG_BYTES = 2**20
# These describe one session or one job, and must not become the default for all the others.
PER_SESSION = (
    "KNOOT_TOKEN",
    "KNOOT_RELAY_URL",
    "KNOOT_USER",
    "KNOOT_SESSION",
    "KNOOT_INTENT",
    "KNOOT_WAKE",
    "KNOOT_BOT",
    "KNOOT_LISTEN",
    "KNOOT_DESCRIPTION",
    "KNOOT_SKILLS",
)


def command(*arguments: str) -> list[str]:
    """For a `knoot` that stays in memory, where it can do without the columns in tracebacks."""
    return [sys.executable, "-Xno_debug_ranges", "-P", "-m", "knoot", *arguments]


def make_home() -> str:
    os.makedirs(home_folder(), mode=0o700, exist_ok=True)
    return home_folder()


def certificate_paths() -> dict[str, str]:
    """The variables that name certificates, for a process that works in another folder."""
    return {
        name: os.pathsep.join(map(os.path.abspath, os.environ[name].split(os.pathsep)))
        for name in ("SSL_CERT_FILE", "SSL_CERT_DIR")
        if os.environ.get(name)
    }


def mend_lock() -> None:
    """For the service itself. Without its id in the lock file, `knoot down` cannot find it."""
    lock, _, kind = os.environ[LOCK_VARIABLE].partition(" ")
    if kind:
        _sign(int(lock), os.getpid(), kind)


def _sign(lock: int, pid: int, kind: str) -> None:
    record = f"{pid} {kind}\n".encode()
    with contextlib.suppress(OSError):  # a full disk must not keep a service from starting
        if os.pread(lock, 64, 0) != record:
            os.pwrite(lock, record, 0)
            os.ftruncate(lock, len(record))


class Service:
    def __init__(self, name: str) -> None:
        self._lock_path = os.path.join(home_folder(), f"{name}.lock")
        self.log_path = os.path.join(home_folder(), f"{name}.log")

    def start(
        self, arguments: list[str], variables: dict[str, str] | None = None
    ) -> subprocess.Popen[bytes] | None:
        """Run `knoot ARGUMENTS` in the background. None if the service is running or starting."""
        if (lock := self._try_lock()) is None:
            return None
        try:
            os.ftruncate(lock, 0)
            inherited = {k: v for k, v in os.environ.items() if k not in PER_SESSION}
            inherited |= certificate_paths()
            own = {"KNOOT_HOME": home_folder(), LOCK_VARIABLE: f"{lock} background"}
            with self._open_log() as log:
                child = subprocess.Popen(
                    command(*arguments),
                    env=inherited | own | (variables or {}),
                    cwd=home_folder(),
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[lock],
                    start_new_session=True,
                )
            _sign(lock, child.pid, "background")
            return child
        finally:
            os.close(lock)

    def become(self) -> bool:
        """Hold the lock for as long as this process lives. False if another process has it."""
        if LOCK_VARIABLE in os.environ:
            return True
        # Under a service manager, take the place of one that a hook started, and act as it did.
        is_managed = os.environ.pop(MANAGED_VARIABLE, "") == "1"
        for _ in range(20):  # someone who only looks holds it for a moment
            if is_managed:
                self.stop()
            if (lock := self._try_lock()) is not None:
                kind = "managed" if is_managed else "foreground"
                _sign(lock, os.getpid(), kind)
                if is_managed:
                    with self._open_log() as log:
                        os.dup2(log.fileno(), 1)
                        os.dup2(log.fileno(), 2)
                os.set_inheritable(lock, True)  # through a restart in place
                os.environ[LOCK_VARIABLE] = f"{lock} {kind}"
                return True
            time.sleep(0.01)
        return False

    def running(self) -> tuple[int, bool] | None:
        """The process id, and whether knoot or a service manager started it in the background."""
        holder = self._holder()
        return holder and (holder[0], holder[1] in (b"background", b"managed"))

    def managed(self) -> int | None:
        """The process id, if a service manager started it."""
        holder = self._holder()
        return holder[0] if holder and holder[1] == b"managed" else None

    def stop(self) -> bool:
        """Stop it if knoot started it, and wait. False if there was nothing to stop."""
        process = self.running()
        if process is None or not process[1]:
            return False
        for request in (signal.SIGTERM, signal.SIGKILL):
            with contextlib.suppress(ProcessLookupError):
                os.kill(process[0], request)
            deadline = time.monotonic() + 5
            while time.monotonic() < deadline:
                if self.running() != process:
                    return True
                time.sleep(0.01)
        return True

    def _holder(self) -> tuple[int, bytes] | None:
        for _ in range(100):
            try:
                with open(self._lock_path, "rb") as file:
                    try:
                        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                        return None
                    except BlockingIOError:
                        record = file.read().split()
            except (FileNotFoundError, NotADirectoryError):
                return None
            if len(record) == 2 and record[0].isdigit():
                return int(record[0]), record[1]
            time.sleep(0.01)  # its starter has yet to write the id
        return None

    def _open_log(self) -> BufferedWriter:
        is_long = os.path.exists(self.log_path) and os.path.getsize(self.log_path) > MAX_LOG_BYTES
        return open(self.log_path, "wb" if is_long else "ab")

    def _try_lock(self) -> int | None:
        make_home()
        lock = os.open(self._lock_path, os.O_CREAT | os.O_RDWR, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
            return None
        return lock
