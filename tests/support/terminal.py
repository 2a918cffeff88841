"""A real agent CLI with its own screen, as a person would leave it open."""

import json
import os
import pty
import re
import signal
import subprocess
import tempfile
import termios
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.agent_driver import FAKE_KEY, claude_env, codex_env, require_offline
from tests.support.mock_model import MockModel

# What a terminal answers when asked where its cursor is, and what kind it is.
ANSWERS = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c"}


def _claude(home, repo, url):
    accepted = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [FAKE_KEY[-20:]]},
        "projects": {str(repo): {"hasTrustDialogAccepted": True}},
    }
    (home / ".claude.json").write_text(json.dumps(accepted))
    options = ["--permission-mode", "default", "--strict-mcp-config", "--allowedTools=Bash"]
    return ["claude", *options, "go"], claude_env(home, url)


def _codex(home, repo, url):
    """With its newest model, or it would offer that first. This one calls tools from a script."""
    options = ["--sandbox", "workspace-write", "--dangerously-bypass-hook-trust"]
    return ["codex", *options, "go"], codex_env(home, url, repo, "gpt-6.3-astra")


@contextmanager
def in_a_terminal(agent, repo, script, variables):
    """Yields the scripted model. A test that fails shows what was drawn."""
    require_offline()
    screen, (ours, theirs) = bytearray(), pty.openpty()
    termios.tcsetwinsize(theirs, (40, 120))

    def watch():
        with suppress(OSError):
            while drawn := os.read(ours, 65536):
                screen.extend(drawn)
                os.write(
                    ours, b"".join(reply for query, reply in ANSWERS.items() if query in drawn)
                )

    with MockModel(script) as mock, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        command, environment = {"claude": _claude, "codex": _codex}[agent](
            Path(home), repo, mock.url
        )
        environment |= variables | {"TERM": "xterm-256color"}
        ends = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        process = subprocess.Popen(["setsid", "-c", *command], cwd=repo, env=environment, **ends)
        os.close(theirs)
        threading.Thread(target=watch, daemon=True).start()
        try:
            yield mock
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            if agent == "codex":  # its terminal UI starts a server that would outlive it
                stop = ["codex", "app-server", "daemon", "stop"]
                subprocess.run(stop, env=environment, capture_output=True, timeout=30)
            os.close(ours)
            words = re.sub(r"\x1b\[[0-?]*[ -/]*[@-~]|[^ -~]", " ", screen.decode(errors="replace"))
            print(" ".join(words.split())[-3000:])
