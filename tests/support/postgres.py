"""A real PostgreSQL on loopback."""

import os
import signal
import subprocess
import uuid
from contextlib import suppress

import psycopg

from tests.support.programs import program
from tests.support.world import eventually, free_port

PASSWORD = "pg-pass-word"
# It refuses to run as root. In a user namespace it is somebody else, with the same files.
AS_A_USER = ["unshare", "--map-user=1", "--map-group=1"] if os.geteuid() == 0 else []


class Postgres:
    def __init__(self, world, fsync="off"):
        self.fsync = fsync
        self.folder, self.port = world.place("postgres"), free_port()
        self.data, self.process = self.folder / "data", None
        (secret := self.folder / "password").write_text(PASSWORD)
        options = ["--no-sync", "--no-locale", "-E", "UTF8", "-U", "knoot", "-A", "password"]
        initdb = [*AS_A_USER, program("initdb"), *options, "--pwfile", secret, self.data]
        subprocess.run(initdb, check=True, capture_output=True)
        world.callback(self.stop)
        self.start()

    def start(self):
        options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", f"--fsync={self.fsync}"]
        with open(self.folder / "output.log", "ab") as log:
            self.process = subprocess.Popen(
                [*AS_A_USER, program("postgres"), "-D", self.data, *options], stderr=log
            )
        eventually(self._is_up, seconds=60)

    def stop(self):
        """With no checkpoint, as in a crash."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def url(self, name):
        return f"postgresql://knoot:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {(name := f'relay_{uuid.uuid4().hex[:8]}')}")
        return self.url(name)

    def _is_up(self):
        assert self.process.poll() is None, (self.folder / "output.log").read_text()
        with suppress(psycopg.OperationalError), psycopg.connect(self.url("postgres")):
            return True
