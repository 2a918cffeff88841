"""A real S3 server on loopback: SeaweedFS. And the Litestream of a relay that uses it."""

import json
import os
import shutil
import signal
import subprocess
import uuid
from contextlib import suppress
from pathlib import Path

import requests

from tests.support.programs import program
from tests.support.world import eventually, free_port

KEY_ID, SECRET = "test-key-id", "test-storage-secret"


class Storage:
    def __init__(self, world):
        self.folder, self.port, self._filer = world.place("s3"), free_port(), free_port()
        credentials = [{"accessKey": KEY_ID, "secretKey": SECRET}]
        identity = {"name": "knoot", "credentials": credentials, "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        ports = {
            "master": free_port(),
            "volume": free_port(),
            "filer": self._filer,
            "s3": self.port,
        }
        options = [f"-{part}.port={port}" for part, port in ports.items()]
        options += [f"-{part}.port.grpc={free_port()}" for part in ports]
        options += [f"-{part}.localSocket={part}.sock" for part in ("filer", "s3")]
        options += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-dir=."]
        options += ["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.raftHashicorp"]
        options += ["-master.volumeSizeLimitMB=64", "-volume.max=50", "-volume.minFreeSpace=0"]
        with open(self.folder / "output.log", "wb") as log:
            self.process = subprocess.Popen(
                [program("weed"), "server", *options], cwd=self.folder, stdout=log, stderr=log
            )
        world.callback(self.process.wait)
        world.callback(self.process.kill)
        eventually(self._is_up, seconds=120)

    def settings(self):
        """For a relay, with a place in the bucket that nobody has used."""
        return {
            "KNOOT_REPLICA_URL": f"s3://knoot/{uuid.uuid4().hex[:8]}",
            "KNOOT_REPLICA_ENDPOINT": f"http://127.0.0.1:{self.port}",
            "KNOOT_REPLICA_KEY_ID": KEY_ID,
            "KNOOT_REPLICA_SECRET": SECRET,
        }

    def _is_up(self):
        """Storing a file makes the bucket, and shows that a volume has been set up."""
        assert self.process.poll() is None, (self.folder / "output.log").read_text()
        with requests.Session() as http, suppress(requests.RequestException):
            http.trust_env = False
            http.get(f"http://127.0.0.1:{self.port}/status", timeout=30)
            url = f"http://127.0.0.1:{self._filer}/buckets/knoot/first"
            return http.put(url, data=b"x", timeout=30).ok


def report(relay):
    return json.loads(Path(f"{relay.database}.replication").read_text())


def litestream_of(relay):
    threads = Path(f"/proc/{relay.process.pid}/task").iterdir()
    children = [pid for thread in threads for pid in (thread / "children").read_text().split()]
    [pid] = [x for x in children if b"replicate\0" in Path(f"/proc/{x}/cmdline").read_bytes()]
    return int(pid)


def lose_the_host(relay):
    """With no last sync."""
    os.killpg(litestream_of(relay), signal.SIGKILL)
    relay.kill()
    shutil.rmtree(relay.database.parent)
