"""The Dockerfile and selfhost/, as far as they can be tried with no container engine.

Compose resolves the settings, and the image's commands run as plain processes.
"""

import http.client
import json
import os
import re
import shlex
import shutil
import stat
import subprocess
import sysconfig
from contextlib import closing
from ipaddress import ip_address, ip_network

import pytest

from tests.support.caddy import Caddy
from tests.support.host import PROJECT, write_script
from tests.support.programs import program
from tests.support.web import new_address
from tests.support.world import SCRIPTS, eventually, free_port

pytestmark = pytest.mark.processes

DOCKERFILE = (PROJECT / "Dockerfile").read_text().replace("\\\n", " ")
IMAGE = dict(re.findall(r"^([A-Z]+) (.*)", DOCKERFILE.rpartition("\nFROM ")[2], re.MULTILINE))


class Project:
    """A copy of selfhost/, with a folder for its volume and a loopback port for its relay."""

    def __init__(self, world, *settings):
        self.world, self.machine, self.port = world, world.machine(), free_port()
        self.folder = world.place("selfhost")
        for name in ("compose.yaml", "restore.sh"):
            shutil.copy(PROJECT / "selfhost" / name, self.folder)
        example = (PROJECT / "selfhost/example.env").read_text()
        (self.folder / ".env").write_text("\n".join([example, *settings]))
        self.data, self.venv = world.place("data"), SCRIPTS.parent
        self.bin, self.borrowed = world.place("bin"), {}
        shutil.copy(PROJECT / "selfhost/entrypoint.sh", self.bin / "entrypoint")

    def compose(self, *arguments, **options):
        return self.machine.run(program("docker-compose"), *arguments, cwd=self.folder, **options)

    def config(self):
        return json.loads(self.compose("config", "--format", "json").stdout)

    def outside(self, text):
        text = re.sub(r"[\d.]+:7420", f"127.0.0.1:{self.port}", text)
        return re.sub(r"^/data", str(self.data), text).replace("/opt/knoot", str(self.venv))

    def environment(self, service):
        image = dict(pair.split("=") for pair in IMAGE["ENV"].split())
        image["PATH"] = image["PATH"].replace("$PATH", f"{self.bin}:/usr/bin:/bin")
        given = self.config()["services"][service].get("environment", {})
        return {
            name: self.outside(value) for name, value in (image | given).items()
        } | self.borrowed

    def start(self, service):
        command = self.config()["services"][service]["command"] or json.loads(IMAGE["CMD"])
        process = subprocess.Popen(
            [self.outside(word) for word in (*json.loads(IMAGE["ENTRYPOINT"]), *command)],
            env=self.environment(service),
            cwd=self.outside(IMAGE["WORKDIR"]),
        )
        self.world.enter_context(process)
        self.world.callback(process.kill)
        return process

    def start_relay(self):
        relay = self.start("relay")
        eventually(lambda: relay.poll() is not None or self.is_listening(), seconds=60)
        assert relay.poll() is None
        return relay

    def is_listening(self):
        try:
            return self.call("/healthz") == 200
        except OSError:
            return False

    def is_healthy(self):
        command = map(self.outside, json.loads(IMAGE["HEALTHCHECK"].partition("CMD")[2]))
        done = subprocess.run([*command], env=self.environment("relay"), capture_output=True)
        return done.returncode == 0

    def call(self, route, body=None, headers=None, source="127.0.0.1"):
        """The status, with no proxy between."""
        headers = {"Content-Type": "application/json"} | (headers or {})
        connection = http.client.HTTPConnection("127.0.0.1", self.port, 30, (source, 0))
        with closing(connection):
            connection.request("POST" if body else "GET", route, body and json.dumps(body), headers)
            return connection.getresponse().status


def registration():
    return {"team": "acme", "email": new_address()}


def stop(process):
    process.terminate()
    assert process.wait(timeout=30) == 0


def test_only_caddy_is_published_and_only_its_address_is_trusted(world):
    config = Project(world).config()
    services = config["services"]
    assert [name for name, service in services.items() if "ports" in service] == ["caddy"]
    assert all(x["read_only"] and x["cap_drop"] == ["ALL"] for x in services.values())
    assert services["backup"]["volumes"] == services["relay"]["volumes"]
    assert int(IMAGE["USER"].partition(":")[0]) != 0

    trusted = services["relay"]["environment"]["KNOOT_TRUSTED_PROXIES"]
    assert trusted == services["caddy"]["networks"]["default"]["ipv4_address"]
    [addresses] = config["networks"]["default"]["ipam"]["config"]
    assert ip_address(trusted) in ip_network(addresses["subnet"])
    assert ip_address(trusted) not in ip_network(addresses["ip_range"])
    assert trusted != addresses["gateway"]


def test_the_backups_are_in_no_volume_and_those_that_were_are_moved_out(world):
    project = Project(world)
    services, kept = project.config()["services"], project.folder / "backups"
    mounts = {x["target"]: (x["type"], x["source"]) for x in services["backup"]["volumes"]}
    assert mounts == {IMAGE["VOLUME"]: ("volume", "data"), "/data/backups": ("bind", str(kept))}
    waits_for = services["relay"]["depends_on"]["prepare"]["condition"]
    assert waits_for == "service_completed_successfully"

    places = {"data": project.data, str(kept): kept}
    seen = {x["target"]: places[x["source"]] for x in services["prepare"]["volumes"]}
    name, *folders = services["prepare"]["entrypoint"]
    assert f"selfhost/{name}.sh /opt/knoot/bin/{name}" in DOCKERFILE
    for folder in (kept, old := project.data / "backups"):
        folder.mkdir()
    (old / "relay-20200101T030000.000000Z.db.gz").write_text("from before the upgrade")
    for _ in range(2):  # it runs at every `up`
        project.machine.run(PROJECT / f"selfhost/{name}.sh", *map(seen.get, folders))
        assert [x.read_text() for x in kept.iterdir()] == ["from before the upgrade"]
    assert (stat.S_IMODE(kept.stat().st_mode), [*old.iterdir()]) == (0o700, [])


def test_a_domain_is_needed_and_secrets_go_to_the_relay_alone(world):
    refused = Project(world, "KNOOT_DOMAIN=").compose("config", status=1)
    assert "copied from example.env" in refused.stderr
    services = Project(world, "KNOOT_REPLICA_SECRET='hu$h'").config()["services"]
    assert [name for name, service in services.items() if "hu$" in str(service)] == ["relay"]


def test_a_domain_gives_tls_one_team_a_kept_token_and_backups(world):
    project = Project(world, "KNOOT_DOMAIN=localhost", "KNOOT_CERTIFICATE=private")
    assert not project.is_healthy()
    relay = project.start_relay()
    assert project.is_healthy()
    settings = project.config()["services"]["caddy"]["environment"]
    del settings["KNOOT_UPSTREAMS"], settings["KNOOT_CADDY_OPTIONS"]
    caddy = Caddy(world, [project], **settings)
    token = (project.data / "relay-token").read_text().strip()
    statuses = [caddy.call("/api/register", registration(), key)[0] for key in (None, token, token)]
    assert statuses == [403, 200, 403]
    assert project.call("/api/whoami") == 401

    backups = project.start("backup")
    eventually(lambda: list(project.data.glob("backups/*.gz")), seconds=60)
    assert backups.poll() is None

    kept = project.data / "relay-token"
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600
    token = kept.read_text().strip()
    stop(relay)
    project.start_relay()
    assert caddy.call("/api/whoami", key=token)[1]["team"] == "local"


def test_a_forwarded_address_is_believed_only_from_caddys(world):
    settings = ("KNOOT_NETWORK=127.0.0", "KNOOT_REGISTRATION=open", "KNOOT_REGISTER_PER_HOUR=1")
    project = Project(world, *settings, "KNOOT_RELAY_TOKEN=given")
    project.start_relay()
    for source, second in (("127.0.0.2", 200), ("127.0.0.1", 429)):
        claimed = [{"X-Forwarded-For": f"192.0.2.{source[-1]}{last}"} for last in (1, 2)]
        statuses = [project.call("/api/register", registration(), x, source) for x in claimed]
        assert statuses == [200, second]
    assert project.call("/api/whoami", headers={"Authorization": "Bearer given"}) == 200
    assert not (project.data / "relay-token").exists()


# Compose's `run` starts the command here. The rest is noted, and `ps` prints $RUNNING.
DOCKER = """shift 3; echo "$1" >>"$CALLS"
case $* in
ps*) printf %s "$RUNNING" ;;
"run --rm -T --entrypoint sh relay "*) shift 6; exec sh "$@" ;;
"run --rm -T relay "*) shift 4; cd "$KNOOT_HOME"; exec entrypoint "$@" ;;
esac"""


def test_restoring_stops_the_relay_and_never_starts_an_empty_one(world, relay, team):
    project = Project(world)
    machine, calls = project.machine, project.bin / "calls"
    relay.admin("backup", "--to", machine.folder)
    [backup] = machine.folder.glob("*.gz")
    write_script(project.bin / "docker", DOCKER)
    machine.env |= project.environment("relay") | {"TMPDIR": str(world.place("tmp"))}

    def restore(*arguments, status, running=""):
        calls.write_text("")
        script = project.folder / "restore.sh"
        machine.run(script, *arguments, status=status, RUNNING=running, CALLS=str(calls))
        return calls.read_text().split()

    assert restore(status=2) == []
    assert restore("backups/missing.gz", status=1) == ["ps", "stop", "run"]
    assert restore("--replica", status=1, running="abc") == ["ps", "stop", "run", "up"]
    assert restore(backup.name, status=0) == ["ps", "stop", "run", "up"]
    project.start_relay()
    owner = {"Authorization": f"Bearer {team.key}"}
    assert project.call("/api/whoami", headers=owner) == 401
    machine.run("entrypoint", "admin", "readmit", "--all")
    assert project.call("/api/whoami", headers=owner) == 200


@pytest.mark.skipif("TESTS_INSTALL" not in os.environ, reason="set TESTS_INSTALL=1 to run pip")
@pytest.mark.timeout(600)
def test_the_images_build_step_makes_a_relay_from_what_is_not_ignored(world):
    context, project = world.place("context"), Project(world)
    for name in re.findall(r"^!(.*)", (PROJECT / ".dockerignore").read_text(), re.MULTILINE):
        (context / name).parent.mkdir(exist_ok=True)
        (shutil.copytree if (PROJECT / name).is_dir() else shutil.copy)(
            PROJECT / name, context / name
        )
    copied = re.findall(r"^COPY (?:--chmod=\d+ )?([^-\s]\S*)", DOCKERFILE, re.MULTILINE)
    assert {name for name in copied if (context / name).exists()} == set(copied) != set()

    project.venv = world.place("venv")
    [step] = re.findall(r"^RUN (.*/src/.*)", DOCKERFILE, re.MULTILINE)
    step = project.outside(step).replace("/src/", f"{context}/")
    # Borrowing the libraries saves most of the cost. knoot itself is not among them.
    project.borrowed = {"PYTHONPATH": sysconfig.get_path("purelib")}
    path = {"PATH": f"{SCRIPTS}:{os.environ['PATH']}"}
    subprocess.run(shlex.split(step), env=os.environ | path | project.borrowed, check=True)
    shutil.rmtree(context)
    python = project.venv / "bin/python"
    found = project.machine.run(
        python, "-c", "import psycopg, knoot; print(knoot)", **project.borrowed
    )
    assert str(project.venv) in found.stdout

    project.start_relay()
    assert project.is_healthy()
    page = Caddy(world, [project]).person()
    assets = re.findall(r'(?:src|href)="(/static/[^"]*)"', page.get("/app/signin").text)
    assert {page.get(asset).status_code for asset in assets} == {200}
