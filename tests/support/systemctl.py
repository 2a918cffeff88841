"""A stand-in for systemctl. It reads the units under $KNOOT_ROOT, and runs what they say."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(os.environ["KNOOT_ROOT"])
RUN = ROOT / "run"


def systemctl(*arguments):
    verb, *units = (word for word in arguments if not word.startswith("-"))
    for unit in units:
        if verb == "is-active":
            is_active = _pid(unit) or (RUN / f"{unit}.armed").exists()
            if "--quiet" not in arguments:
                print("active" if is_active else "inactive")
            return 0 if is_active else 3
        if not (ROOT / "etc/systemd/system" / unit).exists():
            return f"Unit {unit} not found."
        if verb == "enable":
            (RUN / f"{unit}.enabled").touch()
        if "--now" in arguments:
            (RUN / f"{unit}.armed").touch()
        if verb == "try-restart" and _pid(unit):
            verb = "restart"
        if verb in ("stop", "restart"):
            _stop(unit)
        if verb in ("start", "restart") and not _pid(unit) and (status := _start(unit)):
            return status
    return 0


def _pid(unit):
    try:
        pid = int((RUN / f"{unit}.pid").read_text())
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z" and pid
    except OSError:
        return None


def _stop(unit):
    if pid := _pid(unit):
        os.kill(pid, signal.SIGTERM)
    while _pid(unit):
        time.sleep(0.02)
    (RUN / f"{unit}.pid").unlink(missing_ok=True)


def _assignments(text):
    return re.findall(r"^(\w+)=(.*)$", text, re.MULTILINE)


def _service(unit):
    """Each setting's values, with the drop-ins applied and the paths put under the root."""
    folder, service = ROOT / "etc/systemd/system", {}
    shared = folder.glob(f"{unit.partition('-')[0]}-.service.d/*.conf")
    for file in (folder / unit, *shared, *folder.glob(f"{unit}.d/*.conf")):
        rooted = re.sub(r"[= ]/(?=etc|opt|usr|var)", _under_root, file.read_text())
        for name, value in _assignments(rooted):
            service[name] = [*service.get(name, []), value] if value else []
    return service


def _environment(unit, service):
    environment = {name: os.environ[name] for name in ("KNOOT_ROOT", "UNIT_OVERRIDES")}
    environment["PATH"] = f"{ROOT}/usr/local/bin:{os.environ['PATH']}"
    environment["HOME"] = f"{ROOT}/var/lib/{service.get('User', ['root'])[-1]}"
    for line in service.get("Environment", []):
        environment |= dict(pair.split("=", 1) for pair in line.split())
    for file in service.get("EnvironmentFile", []):
        environment |= {x: y.strip("'\"") for x, y in _assignments(Path(file).read_text())}
    return environment | json.loads(os.environ["UNIT_OVERRIDES"]).get(unit, {})


def _start(unit):
    service = _service(unit)
    environment = _environment(unit, service)

    def launch(command):
        with open(RUN / f"{unit}.log", "ab") as log:
            return subprocess.Popen(
                shlex.split(re.sub(r"\$\{(\w+)\}", lambda x: environment[x[1]], command)),
                env=environment,
                cwd=service.get("WorkingDirectory", [ROOT])[-1],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    if any(launch(command).wait() for command in service.get("ExecStartPre", [])):
        return 1
    [command] = service["ExecStart"]
    if service.get("Type") == ["oneshot"]:
        return launch(command).wait()
    (RUN / f"{unit}.pid").write_text(str(launch(command).pid))
    return 0


def _under_root(match):
    return f"{match[0][0]}{ROOT}/"


if __name__ == "__main__":
    sys.exit(systemctl(*sys.argv[1:]))
