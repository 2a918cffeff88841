"""Units for the person's own systemd."""

import os
import re
from pathlib import Path

from knoot.machine.home import Problem
from knoot.machine.services.jobs import Job, ask, demand

_SYSTEMCTL = ("systemctl", "--user")
_UNIT = """\
# Written by `knoot service install`. To add to it: systemctl --user edit {name}
[Unit]
Description={description}
StartLimitIntervalSec=0

[Service]
ExecStart={command}
{variables}
Restart=always
RestartSec={restart_seconds}
KillMode=mixed
TimeoutStopSec=15

[Install]
WantedBy=default.target
"""


class Systemd:
    def check(self) -> None:
        if complaint := ask(*_SYSTEMCTL, "show-environment"):
            raise Problem(
                f"systemd is not running for this user ({complaint}). Log in directly, not through "
                "su or sudo. Without systemd, have your own supervisor run `knoot daemon`, or "
                "let hooks start it."
            )

    def path(self, job: Job) -> Path:
        settings = os.environ.get("XDG_CONFIG_HOME") or Path("~/.config").expanduser()
        return Path(settings, "systemd/user", _unit(job)).absolute()

    def definition(self, job: Job) -> bytes:
        command = job.command
        if re.search(r"""['"\\$]""", command[0]):  # systemd takes these in an argument only
            command = ["/usr/bin/env", *command]
        text = _UNIT.format(
            name=job.name,
            description=job.description,
            command=" ".join(_quote(word.replace("$", "$$")) for word in command),
            variables="\n".join(
                f"Environment={_quote(f'{name}={value}')}" for name, value in job.variables.items()
            ),
            restart_seconds=job.restart_seconds,
        )
        return os.fsencode(text)

    def command_in(self, path: Path) -> list[str]:
        text = os.fsdecode(path.read_bytes()) if path.is_file() else ""
        line = "".join(re.findall(r"^ExecStart=(.*)", text, re.MULTILINE))
        return [_unquote(word).replace("$$", "$") for word in re.findall(r'"([^"]*)"', line)]

    def start(self, job: Job) -> None:
        demand(*_SYSTEMCTL, "daemon-reload")
        demand(*_SYSTEMCTL, "enable", _unit(job))
        demand(*_SYSTEMCTL, "restart", _unit(job))

    def remove(self, job: Job) -> None:
        demand(*_SYSTEMCTL, "disable", "--now", _unit(job))
        self.path(job).unlink()
        demand(*_SYSTEMCTL, "daemon-reload")

    def where_to_look(self, job: Job) -> str:
        return f"`journalctl --user -u {job.name}`"


def _unit(job: Job) -> str:
    return f"{job.name}.service"


def _quote(word: str) -> str:
    """As systemd.syntax(7) has it, with no specifier left to expand."""
    escaped = re.sub(r'["\\\x00-\x1f]', lambda found: f"\\x{ord(found[0]):02x}", word)
    return '"' + escaped.replace("%", "%%") + '"'


def _unquote(word: str) -> str:
    return re.sub(
        r"\\x([0-9a-f]{2})", lambda found: chr(int(found[1], 16)), word.replace("%%", "%")
    )
