"""Relays, daemons, hooks and git repositories, in a scratch folder."""

import atexit
import http.client
import json
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack, closing, suppress
from functools import cache
from itertools import cycle, islice
from pathlib import Path

from knoot.api.base import KIND, Origin
from knoot.api.client import encode
from knoot.api.status import Settle
from tests.support import forking, in_process, threads
from tests.support.forking import SCRIPTS
from tests.support.session import Session

FILES = {"src/auth.js": "auth\n", "src/other.js": "other\n", "docs/a.md": "a\n"}
GIT_CONFIG = f"""
[user]
name = Test
email = test@example.com
[maintenance]
auto = false
[init]
templateDir = "{Path(__file__).with_name("git_template")}"
"""
# Every test calls from one address. An empty value gives a test the default.
ROOMY = {"KNOOT_REGISTER_PER_HOUR": "100000", "KNOOT_CLIENT_RATE": "100000"}
PORTS_EACH = 700
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_FIRST_PORT = 20_000 + _WORKER % 16 * PORTS_EACH
# Shuffled, so that two runs on one machine do not take the same ones in step.
_PORTS = cycle(random.sample(range(_FIRST_PORT, _FIRST_PORT + PORTS_EACH), PORTS_EACH))


def eventually(probe, seconds=60):
    """Poll until `probe` returns something true, and return that.

    Ever less often, because a probe may cost a process, which what it waits for competes with.
    """
    start = time.monotonic()
    while not (result := probe()):
        waited = time.monotonic() - start
        assert waited < seconds, f"still {result!r} after {seconds} s"
        time.sleep(min(0.01 + waited / 5, 0.3))
    return result


def delete_at_once(folder):
    """For a folder that a running process writes to, where `rmtree` can meet a new file."""
    aside = folder.rename(folder.with_name(f"{folder.name}.deleted"))
    shutil.rmtree(aside, ignore_errors=True)


def free_port():
    """One that stays free: no other worker has it, and the system gives out only higher ones."""
    for port in islice(_PORTS, PORTS_EACH):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("Every port of this worker's is in use.")


def is_running(pid):
    if pid in threads.RUNNING:
        return True
    if os.path.exists("/proc/self/stat"):  # far cheaper than ps
        with suppress(FileNotFoundError, ProcessLookupError):
            status = Path(f"/proc/{pid}/status").read_bytes()
            # Its locks and ports are held until its last thread has gone.
            return not (b"\nState:\tZ" in status and b"\nThreads:\t1\n" in status)
        return False
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return bool(state.strip()) and not state.strip().startswith(b"Z")


def _is_frozen(pid):
    return pid not in threads.RUNNING and b"\nState:\tT" in Path(f"/proc/{pid}/status").read_bytes()


class World(ExitStack):
    def __init__(self, folder, launcher=subprocess, *, starts_cold=True):
        """`launcher` runs knoot's programs. It is `subprocess`, `forking` or `in_process`."""
        super().__init__()
        self.launcher, self.starts_cold = launcher, starts_cold
        self.folder = folder.resolve()
        self.path = [SCRIPTS, os.environ["PATH"]]
        self.postgres = None  # where its relays keep their data, if not in SQLite

    def place(self, name):
        path = self.folder / f"{name}-{uuid.uuid4().hex[:4]}"
        path.mkdir()
        return path

    def machine(self, name="machine"):
        machine = Machine(self.place(name), name, self.path, self.launcher)
        machine.starts_cold = self.starts_cold
        self.callback(machine.shut_down)
        return machine

    def relay(self, database=None, **variables):
        variables = ROOMY | variables
        relay = Relay(self.machine("relay"), variables)
        relay.database = (
            database or (self.postgres and self.postgres.new_database()) or relay.database
        )
        if relay.database == relay.machine.folder / "relay.db" and self.launcher is not subprocess:
            shutil.copy(_empty_database(), relay.database)
        self.callback(relay.shut_down)
        relay.start()
        return relay

    def team(self, relay):
        return Team(self, relay)

    def repository(self, machine, name="repo"):
        """Not enrolled."""
        repo = Repo(self.place(name), machine)
        repo.git("init", "-q", "-b", "main")
        for path, text in FILES.items():
            repo.write(path, text)
        repo.commit()
        return repo


class Machine:
    def __init__(self, folder, user, path, launcher=subprocess):
        self.folder, self.launcher = folder, launcher
        self.home = folder / "knoot"
        # Whether a hook has to start the daemon itself, which on a busy machine may take too long.
        self.starts_cold = True
        # So that what a test does after a hook, on whichever machine, comes after its records.
        self.waits_for_records = True
        self.env = {
            "PATH": os.pathsep.join(map(str, path)),
            "HOME": str(folder),
            "KNOOT_HOME": str(self.home),
            "USER": user,
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        (folder / ".gitconfig").write_text(GIT_CONFIG)

    def run(self, *command, cwd=None, stdin="", status=0, **variables):
        done = self.launcher.run(
            [str(part) for part in command],
            input=stdin,
            cwd=cwd or self.folder,
            env=self.env | variables,
            capture_output=True,
            text=isinstance(stdin, str),
            timeout=120,
        )
        assert status in (None, done.returncode), f"{command}\n{done.stdout}\n{done.stderr}"
        assert "Traceback" not in str(done.stderr), done.stderr
        if self.waits_for_records and Path(command[0]).name == "knoot-hook":
            self.settle()
        return done

    def knoot(self, *arguments, **options):
        return self.run("knoot", *arguments, **options)

    def start_daemon(self, **variables):
        """As a hook does, but wait for as long as it takes."""
        env = self.env | variables
        is_usual = env["KNOOT_HOME"] == str(self.home) and not (self.home / "paused").exists()
        if self.pid():
            pass
        elif self.launcher is in_process:
            in_process.call(in_process.connect, env, self.folder).close()
        elif self.launcher is forking and is_usual and forking.can_run(["knoot"], env):
            daemon = forking.start_daemon(env, self.home)
            eventually(lambda: self.pid() or daemon.poll() is not None, seconds=60)
        else:
            self.knoot("hook", "--start", **variables)
        eventually(lambda: not self.pid() or self._is_listening(), seconds=60)

    def _is_listening(self):
        with tempfile.TemporaryDirectory() as short, socket.socket(socket.AF_UNIX) as probe:
            os.symlink(self.home / "daemon.sock", address := f"{short}/socket")
            return probe.connect_ex(address) == 0

    def settle(self):
        """Until the relay has what the hooks have sent behind them, if a daemon will say."""
        body = encode(Settle(), Origin())
        with suppress(OSError), tempfile.TemporaryDirectory() as short:
            if (pid := self.pid()) and not _is_frozen(pid):
                with socket.socket(socket.AF_UNIX) as daemon:
                    os.symlink(self.home / "daemon.sock", address := f"{short}/socket")
                    daemon.connect(address)
                    daemon.sendall(f"knoot/1 {KIND} 0 {len(body)}\n".encode() + body)
                    daemon.recv(1024)

    def stored_keys(self):
        return json.loads((self.home / "keys.json").read_text())["keys"]

    def pid(self, service="daemon"):
        with suppress(FileNotFoundError, IndexError):
            pid = int((self.home / f"{service}.lock").read_text().split()[0])
            return pid if is_running(pid) else None

    def kill(self, service="daemon", number=signal.SIGKILL):
        if pid := self.pid(service):
            os.kill(pid, number)
            eventually(lambda: not is_running(pid))

    def stop(self, service="daemon"):
        """For a test that only needs it gone. A process is killed, and a thread is asked."""
        is_thread = self.pid(service) in threads.RUNNING
        self.kill(service, signal.SIGTERM if is_thread else signal.SIGKILL)

    def shut_down(self):
        self.stop("daemon")
        self.stop("relay")
        with suppress(OSError):
            log = (self.home / "daemon.log").read_text()
            assert "Traceback" not in log, log


class Relay:
    def __init__(self, machine, variables):
        self.machine = machine
        self.variables = variables
        self.port = free_port()
        self.url = f"ws://127.0.0.1:{self.port}/ws"
        self.http = f"http://127.0.0.1:{self.port}"
        self.database = machine.folder / "relay.db"
        self.log = machine.folder / "output.log"
        self.process = None

    def start(self):
        with open(self.log, "ab") as log:
            self.process = self.machine.launcher.Popen(
                ["knoot", "relay", "--listen", f"127.0.0.1:{self.port}", "--db", self.database],
                env=self.machine.env | self.variables,
                stdout=log,
                stderr=log,
            )
        eventually(self._is_up, seconds=60)

    def _is_up(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(OSError):
            return self.call("/healthz")[0] == 200

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0

    def admin(self, *arguments, **options):
        command = "admin", *arguments, "--db", self.database
        return self.machine.knoot(*command, **options)

    def back_up(self, *options):
        return Path(self.admin("backup", *options).stdout.strip())

    def links(self, kind):
        """Those it has printed, oldest first: `enter` or `signup`."""
        return re.findall(rf"http\S+/app/{kind}/\w+", self.log.read_text())

    def records(self):
        """Its log, every line of which is JSON."""
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            assert "Traceback" not in self.log.read_text(), self.log.read_text()

    def shut_down(self):
        if self.machine.launcher is in_process and self.process:
            self.stop()
        self.kill()

    def call(self, route, body=None, key=None, headers=None, method=None):
        """The status and the decoded body."""
        sent = {"Content-Type": "application/json"} | (headers or {})
        if key:
            sent["Authorization"] = f"Bearer {key}"
        content = body if body is None or isinstance(body, bytes) else json.dumps(body)
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request(method or ("GET" if body is None else "POST"), route, content, sent)
            reply = connection.getresponse()
            return reply.status, json.load(reply)


@cache
def _templates():
    """For what is quicker to copy than to make again."""
    folder = Path(tempfile.mkdtemp(prefix="knoot-templates-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@cache
def _empty_database():
    from knoot.relay.operating import upgrading
    from knoot.relay.storage import opening

    with opening.reaching(path := str(_templates() / "relay.db")) as database:
        upgrading.make_current(database)
    return path


@cache
def _origin():
    world = World(_templates())
    repo = world.repository(world.machine())
    repo.git("config", "receive.denyCurrentBranch", "updateInstead")
    return repo.root


class Team:
    """A registered team, and one enrolled repository that its members clone."""

    def __init__(self, world, relay, owner=None):
        self.world, self.relay = world, relay
        registration = {"team": f"team-{uuid.uuid4().hex[:8]}", "email": "owner@example.com"}
        owner = owner or relay.call("/api/register", registration)[1]
        self.name, self.key = owner["team"], owner["token"]
        self.key_id = owner.get("token_id")
        self.repo_id = "repo-0123456789abcdef"  # the same for all teams, which must not matter
        self.keys = {}
        self._origin = None

    @property
    def origin(self):
        if self._origin is None:
            root = shutil.copytree(_origin(), self.world.place("origin"), dirs_exist_ok=True)
            self._origin = Repo(root, self.world.machine("host"))
        return self._origin

    def add_member(self, name, role="member"):
        person = {"email": f"{name}@example.com", "role": role}
        status, key = self.relay.call("/api/members", person, self.key)
        assert status == 200, key
        self.keys[name] = key
        return key

    def clone(self, name, *, url=None, **settings):
        """On a new machine of the member `name`. Faster than `init` and `join`, to the same end."""
        machine, url = self.world.machine(name), url or self.relay.url
        key = self.add_member(name)
        stored = {"relay": url, "team": self.name, "email": key["email"], "token": key["token"]}
        machine.home.mkdir()
        (machine.home / "keys.json").write_text(json.dumps({"version": 1, "keys": [stored]}))
        machine.run("git", "clone", "-q", self.origin.root, "repo")
        repo = Repo(machine.folder / "repo", machine)
        repo.write(".git/info/exclude", ".knoot.toml\n")
        repo.configure(**{"repo": self.repo_id, "relay": url, "team": self.name} | settings)
        return repo

    def api(self, method, route, body=None, key=None):
        """As the owner, unless another key is given."""
        return self.relay.call(f"/api/{route}", body, key or self.key, method=method)

    def events(self, *types):
        status, events = self.relay.call(
            f"/api/events?repo={self.repo_id}&limit=10000", key=self.key
        )
        assert status in (200, 404), events  # 404 until the repository has a log
        return [x for x in events if not types or x["type"] in types] if status == 200 else []


class Repo:
    def __init__(self, root, machine):
        self.root, self.machine = root, machine

    def git(self, *arguments, **options):
        return self.machine.run("git", *arguments, cwd=self.root, **options).stdout.strip()

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-q", "-m", "change")

    def add_submodule(self, other):
        """As `lib`, staged and not committed."""
        self.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", other.root, "lib")

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def configure(self, **settings):
        with open(self.root / ".knoot.toml", "a") as file:
            file.writelines(f"{name} = {json.dumps(value)}\n" for name, value in settings.items())

    def worktree(self, branch, path=None):
        root = self.root / path if path else self.root.with_name(branch.replace("/", "-"))
        self.git("worktree", "add", "-q", "-b", branch, root)
        return Repo(root, self.machine)

    def knoot(self, *arguments, **options):
        return self.machine.knoot(*arguments, cwd=self.root, **options)

    def call(self, function, *arguments, **variables):
        """Call a function of knoot's on this machine, in this folder."""
        environment = self.machine.env | variables
        return in_process.call(lambda: function(*arguments), environment, self.root)

    def report(self, *arguments, **options):
        return json.loads(self.knoot(*arguments, "--json", **options).stdout)

    def held(self):
        """Paths by handle, for every session."""
        sessions = self.report("who")["sessions"]
        return {x["handle"]: [lease["path"] for lease in x["held"]] for x in sessions}

    def session(self, name, client="claude"):
        return Session(self, name, client)
