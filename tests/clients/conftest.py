"""Tests of the real agent CLIs. Each runs again in a network namespace that has only loopback."""

import os
import shutil
import subprocess
import sys

import pytest

INSIDE = "TESTS_ARE_OFFLINE"
# Never those on PATH: a developer's own CLIs may be wrapped, and come with their settings.
AGENTS = "TESTS_AGENT_BIN"
PROGRAMS = ("claude", "codex", "gemini", "copilot", "opencode", "claude-agent-acp", "codex-acp")


def in_namespace(*command):
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    return [
        "unshare",
        "--net",
        *as_root,
        "sh",
        "-c",
        'ip link set lo up && exec "$@"',
        "sh",
        *command,
    ]


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if INSIDE in os.environ:
        return None
    agents = os.environ.get(AGENTS, "")
    if not all(shutil.which(name, path=agents) for name in PROGRAMS):
        pytest.skip(f"needs {', '.join(PROGRAMS)} in ${AGENTS}; .ci/run installs them")
    environment = {
        "PATH": f"{agents}:{os.environ['PATH']}:/usr/sbin:/sbin",
        "LANG": "C.UTF-8",
        INSIDE: "1",
        "TESTS_PROJECT": os.environ.get("TESTS_PROJECT", ""),
        "TESTS_RECORD": os.environ.get("TESTS_RECORD", ""),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # most of its start, for plugins it does not use
    }
    if (
        not shutil.which("unshare")
        or subprocess.run(in_namespace("true"), env=environment).returncode
    ):
        pytest.skip("needs Linux, unshare and ip, to cut the agents off from the network")
    scratch = pyfuncitem.funcargs["tmp_path"] / "t"
    plugins = ["-p", "no:cacheprovider", "-p", "pytest_timeout"]
    options = ["-q", *plugins, f"--basetemp={scratch}", pyfuncitem.nodeid]
    done = subprocess.run(
        in_namespace(sys.executable, "-m", "pytest", *options),
        cwd=pyfuncitem.config.rootpath,
        env=environment,
        capture_output=True,
        text=True,
    )
    if done.returncode or "1 passed" not in done.stdout:
        pytest.fail(done.stdout + done.stderr, pytrace=False)
    return True
