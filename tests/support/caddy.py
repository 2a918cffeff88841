"""The real Caddy on loopback, with the shipped Caddyfile and a local certificate authority."""

import http.client
import json
import ssl
import subprocess
from contextlib import closing, suppress
from pathlib import Path

from tests.support.programs import program
from tests.support.web import Person
from tests.support.world import eventually, free_port

CADDYFILE = Path(__file__).parents[2] / "Caddyfile"
AUTHORITY = ".local/share/caddy/pki/authorities/local/root.crt"  # under Caddy's home


def on_loopback(port):
    """A value for KNOOT_CADDY_OPTIONS that leaves the machine's ports 80 and 443 alone."""
    return f"default_bind 127.0.0.1\nhttps_port {port}\nhttp_port {free_port()}"


class Caddy:
    """Started at once, and stopped with the world. It stands in for a relay: `world.team(caddy)`.

    Other settings of the Caddyfile are given by name.
    """

    def __init__(self, world, relays, **settings):
        self.machine = world.machine("caddy")
        self.port = free_port()
        self.settings = {
            "KNOOT_DOMAIN": "localhost",
            "KNOOT_CERTIFICATE": "private",
            "KNOOT_UPSTREAMS": " ".join(f"127.0.0.1:{relay.port}" for relay in relays),
            "KNOOT_CADDY_OPTIONS": on_loopback(self.port),
        } | settings
        self.host = self.settings["KNOOT_DOMAIN"]
        self.url = f"wss://{self.host}:{self.port}/ws"
        self.http = f"https://{self.host}:{self.port}"
        self.authority = self.machine.folder / AUTHORITY
        self.log = self.machine.folder / "output.log"
        self.process = None
        world.callback(self.kill)
        self.start()

    def start(self):
        with open(self.log, "ab") as log:
            self.process = subprocess.Popen(
                [program("caddy"), "run", "--config", CADDYFILE],
                env=self.machine.env | self.settings,
                stdout=log,
                stderr=log,
            )
        eventually(self._is_up, seconds=60)

    def _is_up(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(OSError), closing(self.connection()) as connection:
            connection.connect()
            return True

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def tls(self):
        return ssl.create_default_context(cafile=self.authority)

    def connection(self, source="127.0.0.1"):
        return http.client.HTTPSConnection(
            self.host, self.port, timeout=30, source_address=(source, 0), context=self.tls()
        )

    def call(self, route, body=None, key=None, headers=None, method=None, source="127.0.0.1"):
        """The status and the decoded body, which is None when Caddy reached no relay."""
        sent = {"Content-Type": "application/json"} | (headers or {})
        if key:
            sent["Authorization"] = f"Bearer {key}"
        content = None if body is None else json.dumps(body)
        with closing(self.connection(source)) as connection:
            connection.request(method or ("GET" if body is None else "POST"), route, content, sent)
            reply = connection.getresponse()
            return reply.status, json.loads(reply.read() or "null")

    def trusted_by(self, machine):
        """Call it before the machine's daemon starts."""
        machine.env["SSL_CERT_FILE"] = str(self.authority)
        return machine

    def person(self):
        person = Person(self)
        person.http.verify = str(self.authority)
        return person
