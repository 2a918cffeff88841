"""Stands in for `systemctl --user` and `launchctl`: runs a job as its file says, and no more.

The first argument is which of the two it is. It keeps its state in ~/manager.
"""

import json
import os
import plistlib
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

STATE = Path.home() / "manager"


def words(line):
    unescaped = (
        re.sub(r"\\x(..)", lambda x: chr(int(x[1], 16)), word.replace("%%", "%"))
        for word in re.findall(r'"([^"]*)"', line)
    )
    return list(unescaped)


def is_running(name):
    record = STATE / f"{name}.pid"
    command = ["ps", "-o", "stat=", "-p", record.read_text()] if record.exists() else ["true"]
    return subprocess.run(command, capture_output=True).stdout.strip()[:1] not in (b"", b"Z")


def stop(name):
    if is_running(name):
        os.kill(int((STATE / f"{name}.pid").read_text()), signal.SIGTERM)
    while is_running(name):
        time.sleep(0.02)
    (STATE / f"{name}.pid").unlink(missing_ok=True)


def start(name, command, variables):
    with open(STATE / f"{name}.log", "w") as log:
        job = subprocess.Popen(
            command,
            env={"HOME": str(Path.home())} | variables,
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    (STATE / f"{name}.pid").write_text(str(job.pid))


def systemctl(_user, verb, *rest):
    if verb in ("restart", "disable"):
        stop(name := rest[-1].removesuffix(".service"))
    if verb == "restart":
        unit = (Path.home() / ".config/systemd/user" / rest[-1]).read_text()
        command = [x.replace("$$", "$") for x in words(re.search("ExecStart=.*", unit)[0])]
        variables = (words(line)[0].split("=", 1) for line in re.findall("Environment=.*", unit))
        start(name, command, dict(variables))


def launchctl(verb, target, path=None):
    name = "".join(target.split("/")[2:])
    if verb == "bootstrap":
        job = plistlib.loads(Path(path).read_bytes())
        if is_running(job["Label"]):
            sys.exit("Bootstrap failed: 5: Input/output error")
        start(job["Label"], job["ProgramArguments"], job["EnvironmentVariables"])
    elif name and verb in ("print", "bootout") and not is_running(name):
        sys.exit("Could not find service")
    elif verb == "bootout":
        stop(name)


if __name__ == "__main__":
    if (STATE / "absent").exists():
        sys.exit("Failed to connect")
    with open(STATE / "calls", "a") as calls:
        print(json.dumps(sys.argv[2:]), file=calls)
    {"systemctl": systemctl, "launchctl": launchctl}[sys.argv[1]](*sys.argv[2:])
