"""deploy/, run against a scratch root with a real relay and a real Caddy."""

import fcntl
import re
import shutil
import socket
import stat

import pytest

from tests.support.host import LITESTREAM, PROJECT, Host, litestream_release, write_script
from tests.support.programs import program
from tests.support.web import new_address
from tests.support.world import eventually

pytestmark = pytest.mark.processes

DEPLOY = PROJECT / "deploy"
RELAY, CADDY = "knoot-relay.service", "caddy.service"


@pytest.fixture
def host(world):
    return Host(world)


def register(host, key=None):
    return host.call("/api/register", {"team": "acme", "email": new_address()}, key=key)


def append(file, line):
    file.write_text(f"{file.read_text()}{line}\n")


def restarted(host, before):
    return [unit for unit, pid in host.pids().items() if pid != before[unit]]


def test_a_fresh_host_serves_and_takes_new_settings(host):
    """In steps on one host, since each new one costs several seconds."""
    first_run_serves(host)
    second_run_changes_nothing(host)
    proxy_settings_are_checked_and_applied(host)
    saved_credentials_turn_replication_on(host)
    check_names_what_is_broken(host)


def first_run_serves(host):
    said = host.install().stdout
    assert "[ok  ] WebSockets get through" in said
    assert "OFF: no copy is leaving" in said
    token = re.search(r"^KNOOT_RELAY_TOKEN=(\w{48})$", host.settings("relay").read_text(), re.M)[1]
    assert token not in said + (host.root / "run/calls").read_text()
    assert host.call("/api/whoami", key=token)[1]["team"] == "local"
    assert host.call("/api/repos", key=token) == (200, [])
    assert [register(host, key)[0] for key in (None, token, token)] == [403, 200, 403]
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", host.relay_port))
    assert {stat.S_IMODE(x.stat().st_mode) for x in host.root.glob("etc/knoot/*")} == {0o600}
    enabled = {file.stem for file in host.root.glob("run/*.enabled")}
    assert enabled == {RELAY, CADDY, "knoot-backup.timer", "knoot-replica.path"}
    assert len(list(host.data.glob("backups/*.gz"))) == 1


def second_run_changes_nothing(host):
    def state():
        touched = {file: file.stat().st_ctime_ns for file in host.root.glob("etc/knoot/*")}
        return touched, host.pids(), host.calls("apt-get"), list(host.data.glob("backups/*.gz"))

    before = state()
    host.install()
    assert state() == before


def proxy_settings_are_checked_and_applied(host):
    before = host.pids()
    append(host.settings("proxy"), "KNOOT_REGISTER_FROM=the-office")
    assert "the-office" in host.provision(status=1).stderr
    assert host.pids() == before
    append(host.settings("proxy"), 'KNOOT_REGISTER_FROM="10.0.0.0/8 192.0.2.1"')
    host.provision()
    assert restarted(host, before) == [CADDY]
    assert register(host)[1]["error"].startswith("Registration is closed here")


def saved_credentials_turn_replication_on(host):
    watch = (host.root / "etc/systemd/system/knoot-replica.path").read_text()
    path, unit = re.findall(r"^(?:PathChanged|Unit)=/?(.*)", watch, re.M)
    before, file = host.pids(), host.root / path
    append(file, "KNOOT_REPLICA_KEY_ID=id\nKNOOT_REPLICA_SECRET=hu$h\nKNOOT_REPLICA_REGION=here")
    append(file, f"KNOOT_REPLICA_ENDPOINT=http://127.0.0.1:{host.relay_port}")  # no storage
    append(file, "KNOOT_REPLICA_URL=bucket/knoot")
    host.systemctl("start", unit, status=1)
    assert "like s3://bucket/knoot" in (host.root / f"run/{unit}.log").read_text()
    assert host.pids() == before

    append(file, "KNOOT_REPLICA_URL=s3://bucket/knoot")
    host.systemctl("start", unit)
    assert "Cannot use the replica at s3://bucket/knoot" in host.admin("check", status=1).stdout


def check_names_what_is_broken(host):
    append(host.settings("relay"), "KNOOT_RELAY_TOKEN=not-applied")
    failed = host.admin("check", status=1, KNOOT_CHECK_SECONDS="0").stderr
    assert "[FAIL] the operator's token is accepted: got 401" in failed
    host.systemctl("stop", CADDY)
    assert "journalctl -u caddy" in host.admin("check", status=1, KNOOT_CHECK_SECONDS="0").stderr


def test_a_host_starts_from_a_backup_and_is_upgraded_with_a_way_back(host, team):
    team.relay.admin("backup", "--to", host.machine.folder)
    [backup] = host.machine.folder.glob("*.gz")
    (damaged := backup.with_name("cut-short.gz")).write_bytes(backup.read_bytes()[:-20])
    assert damaged.name in host.install("--restore", damaged.name, status=1).stderr
    assert host.pids() == {}  # an empty relay would hide the loss
    assert "every key and password is suspended" in host.install("--restore", backup.name).stderr
    assert host.call("/api/whoami", key=team.key)[0] == 401
    host.admin("readmit", "--all")
    assert host.call("/api/whoami", key=team.key)[0] == 200

    snapshot = upgrade_takes_a_snapshot_or_changes_nothing(host)
    later = host.call("/api/tokens", {"label": "later"}, team.key)[1]["token"]
    release = (host.root / "opt/knoot/current").resolve()
    (host.checkout / "app/new.py").unlink()
    host.provision("--restore", damaged, status=1)
    assert host.pids().keys() == {RELAY, CADDY}
    assert (host.root / "opt/knoot/current").resolve() == release
    host.admin("restore", snapshot.relative_to(host.data))
    eventually(lambda: host.call("/healthz")[0] == 200, seconds=60)
    assert [host.call("/api/whoami", key=key)[0] for key in (team.key, later)] == [200, 401]
    assert list((host.root / "var/tmp").iterdir()) == []


def upgrade_takes_a_snapshot_or_changes_nothing(host):
    current, snapshots = host.root / "opt/knoot/current", host.data / "before-upgrade"
    old, before = current.resolve(), host.pids()
    (host.checkout / "app/new.py").touch()

    assert "no service was touched" in host.provision(status=1, PIP_FAILS="1").stderr
    append(host.settings("relay"), "KNOOT_REGISTRATION=frist")
    assert "KNOOT_REGISTRATION is not valid" in host.provision(status=1).stderr
    append(host.settings("relay"), "KNOOT_REGISTRATION=closed")
    snapshots.touch()  # where a folder is needed
    assert "the relay was not upgraded" in host.provision(status=1).stderr
    assert (current.resolve(), host.pids()) == (old, before)

    snapshots.unlink()
    host.provision()
    assert restarted(host, before) == [RELAY]
    assert list(old.parent.iterdir()) == [current.resolve()] != [old]
    [snapshot] = snapshots.glob("*.gz")
    return snapshot


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ((), "needs the relay's domain"),
        (("https://relay.example.com",), "a domain like relay.example.com"),
        (("a.example.com", "b.example.com"), "b.example.com is not"),
        (("localhost", "--certificate"), "public or private"),
        (("localhost", "--restore", "missing.gz"), "takes a file"),
    ],
)
def test_wrong_usage_is_explained_and_changes_nothing(host, arguments, error):
    before = set(host.root.rglob("*"))
    assert error in host.provision(*arguments, status=2).stderr
    assert set(host.root.rglob("*")) == before


def test_another_sites_caddy_and_another_run_are_left_alone(host):
    (host.root / f"run/{CADDY}.armed").touch()
    assert "its sites would be replaced" in host.install(status=1).stderr
    (host.root / "opt/knoot").mkdir(parents=True)
    with open(host.root / "opt/knoot/provision.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "already running" in host.install(status=1).stderr
    assert not (host.root / "etc/knoot").exists()


def test_litestream_is_installed_only_with_the_right_checksum(world):
    machine, release = world.machine(), world.place("release")
    machine.env["LITESTREAM_RELEASE"] = litestream_release(release)
    command = (DEPLOY / "get-litestream.sh", target := machine.folder / "bin/litestream")
    assert "not abc" in machine.run(*command, status=1, LITESTREAM_SHA256="abc").stderr
    assert not target.exists()
    target.parent.mkdir()
    for version, is_replaced in (("v0.5.17", False), ("v0.5.10", True), ("v0.5.9", True)):
        write_script(target, f"echo {version}")
        machine.run(*command)
        assert (version not in target.read_text()) == is_replaced
    machine.run(target, "version")

    target.unlink()
    (release / LITESTREAM).write_text("something else")
    assert "has the checksum" in machine.run(*command, status=1).stderr
    (release / LITESTREAM).unlink()
    assert "Cannot download" in machine.run(*command, status=1).stderr
    assert not target.exists()


def test_the_scripts_pass_shellcheck(world):
    scripts = [*DEPLOY.glob("*.sh"), DEPLOY / "knoot-admin", *PROJECT.glob("selfhost/*.sh")]
    done = world.machine().run(program("shellcheck"), "--external-sources", *scripts, cwd=PROJECT)
    assert done.stdout == ""


def test_the_units_are_valid_and_confined(world):
    machine, root = world.machine(), world.place("root")
    units = shutil.copytree(DEPLOY / "systemd", root / "etc/systemd/system")
    (units / CADDY).write_text("[Service]\nExecStart=/usr/bin/caddy run\n")
    for name in ("sysinit", "basic", "shutdown", "timers", "paths"):
        (units / f"{name}.target").write_text("[Unit]\nDefaultDependencies=no\n")
    for name in (
        "usr/bin/caddy",
        "usr/bin/sleep",
        "usr/bin/systemctl",
        "opt/knoot/current/bin/knoot",
        "opt/knoot/tools/check-settings.sh",
    ):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        write_script(root / name, "")

    def analyze(*arguments, **options):
        done = machine.run(program("systemd-analyze"), f"--root={root}", *arguments, **options)
        return done.stdout + done.stderr

    names = [file.name for file in units.iterdir() if file.is_file()]
    assert analyze("verify", *names) == ""  # an unknown setting is only a warning
    exposure = ("security", "--offline=true", "--threshold=20")  # of 100
    analyze(*exposure, RELAY, "knoot-backup.service")
    analyze(*exposure, "restart-knoot-relay.service", status=1)

    append(units / "knoot-.service.d/sandbox.conf", "ProtectNothing=yes")
    assert "ProtectNothing" in analyze("verify", RELAY, status=None)
