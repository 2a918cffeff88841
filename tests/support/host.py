"""A scratch root for deploy/ to provision. Packages, users and systemd are stand-ins."""

import hashlib
import json
import platform
import shutil
import sys
import tarfile
from pathlib import Path

from tests.support.caddy import AUTHORITY, Caddy, on_loopback
from tests.support.programs import program
from tests.support.world import SCRIPTS, free_port

PROJECT = Path(__file__).parents[2]
LITESTREAM = f"litestream-0.5.16-linux-{platform.machine().replace('aarch64', 'arm64')}.tar.gz"
CADDY_UNIT = "[Service]\nUser=caddy\nExecStart=/usr/bin/caddy run --config /etc/caddy/Caddyfile"

# Every program that would change this machine. $last is the last argument.
STAND_INS = {
    "apt-get": f"""case $* in *" install caddy "*) ;; *) exit 0 ;; esac
        for word; do touch "$KNOOT_ROOT/run/package-$word"; done
        ln -s "$REAL_CADDY" "$KNOOT_ROOT/usr/bin/caddy"
        echo '{CADDY_UNIT}' >"$KNOOT_ROOT/etc/systemd/system/caddy.service"
    """,
    "dpkg-query": '[ -e "$KNOOT_ROOT/run/package-$last" ] && printf installed',
    "useradd": 'mkdir "$KNOOT_ROOT/run/user-$last"',
    "getent": '[ -e "$KNOOT_ROOT/run/user-$last" ]',
    "chown": '[ -e "$last" ] && getent passwd knoot',
    "runuser": 'getent passwd "$2" && shift 3 && exec "$@"',
    "systemctl": f'exec "{sys.executable}" -IS "{PROJECT}/tests/support/systemctl.py" "$@"',
    # Its environments have a pip that does nothing, and the knoot under test.
    "python3": f"""[ "$1 $2" = "-m venv" ] || exec "{sys.executable}" -IS "$@"
        mkdir -p "$last/bin"
        ln -s "{SCRIPTS}/knoot" "$(dirname "$0")/python" "$last/bin"
    """,
    "python": f'[ "$2" != pip ] || exit "${{PIP_FAILS-0}}"; exec "{sys.executable}" "$@"',
}
NOTE_CALL = 'echo "${0##*/} $*" >>"$KNOOT_ROOT/run/calls"; for last; do :; done'


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def litestream_release(folder):
    """Laid out as Litestream's own are. Its URL."""
    binary = write_script(folder / "litestream", f'exec "{program("litestream")}" "$@"')
    with tarfile.open(folder / LITESTREAM, "w:gz") as archive:
        archive.add(binary, binary.name)
    digest = hashlib.sha256((folder / LITESTREAM).read_bytes()).hexdigest()
    listed = f"{'0' * 64}  {LITESTREAM}.sbom.json\n{digest}  {LITESTREAM}\n"
    (folder / "checksums.txt").write_text(listed)
    return folder.as_uri()


class Host:
    """Once provisioned, it is called as a relay is, through its Caddy."""

    tls, connection, call = Caddy.tls, Caddy.connection, Caddy.call

    def __init__(self, world):
        self.machine, self.root = world.machine("host"), world.place("root")
        self.host, self.port, self.relay_port = "localhost", free_port(), free_port()
        self.authority = self.root / "var/lib/caddy" / AUTHORITY
        self.data = self.root / "var/lib/knoot"
        self.checkout = self._check_out(world.place("checkout"))
        for folder in ("etc/systemd/system", "run", "usr/bin", "var/tmp"):
            (self.root / folder).mkdir(parents=True)
        stand_ins = world.place("stand-ins")
        for name, body in STAND_INS.items():
            write_script(stand_ins / name, f"{NOTE_CALL}\n{body}")
        overrides = {"caddy.service": {"KNOOT_CADDY_OPTIONS": on_loopback(self.port)}}
        self.machine.env |= {
            "PATH": f"{stand_ins}:/usr/bin:/bin",
            "KNOOT_ROOT": str(self.root),
            "KNOOT_CHECK_SECONDS": "60",
            "LITESTREAM_RELEASE": litestream_release(world.place("release")),
            "REAL_CADDY": program("caddy"),
            "UNIT_OVERRIDES": json.dumps(overrides),
        }
        (self.machine.folder / ".curlrc").write_text(f'connect-to ":443:127.0.0.1:{self.port}"\n')
        world.callback(self.systemctl, "stop", "knoot-relay.service", status=None)
        world.callback(self.systemctl, "stop", "caddy.service", status=None)

    def _check_out(self, folder):
        """Only what the scripts read, with a free port as the default."""
        shutil.copytree(PROJECT / "deploy", folder / "deploy")
        for name in ("app", "web"):
            (folder / name).mkdir()
        for file in filter(Path.is_file, PROJECT.glob("[!.]*")):
            shutil.copy(file, folder)
        for file in (folder / "deploy/settings").iterdir():
            file.write_text(file.read_text().replace(":7420", f":{self.relay_port}"))
        return folder

    def provision(self, *arguments, **options):
        return self.machine.run(self.checkout / "deploy/provision.sh", *arguments, **options)

    def install(self, *arguments, **options):
        return self.provision("localhost", "--certificate", "private", *arguments, **options)

    def admin(self, *arguments, **options):
        return self.machine.run(self.root / "usr/local/sbin/knoot-admin", *arguments, **options)

    def systemctl(self, *arguments, **options):
        return self.machine.run("systemctl", *arguments, **options).stdout.strip()

    def settings(self, name):
        return self.root / f"etc/knoot/{name}.env"

    def pids(self):
        return {file.stem: file.read_text() for file in (self.root / "run").glob("*.pid")}

    def calls(self, name):
        lines = (self.root / "run/calls").read_text().splitlines()
        return [line for line in lines if line.startswith(f"{name} ")]
