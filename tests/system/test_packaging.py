"""A real release, really installed. Slow, and needs a package index, so CI asks for it."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.manual import shell_blocks
from tests.support.programs import program
from tests.support.releases import ROOT, Newcomer, serve
from tests.support.web import Person
from tests.support.world import free_port

pytestmark = [
    pytest.mark.journey,
    pytest.mark.skipif("TESTS_INSTALL" not in os.environ, reason="set TESTS_INSTALL=1 to run pip"),
    pytest.mark.timeout(600),
]
SOURCE_FILES = (
    *("pyproject.toml", "hatch_build.py", "README.md", ".gitignore", "Makefile", "make_dist.py"),
    *("install.sh", "constraints.txt", "mls-wheels.txt", "LICENSE"),
)


@pytest.fixture
def source(world):
    """The working tree as a git repository of its own, uncommitted work included."""
    repo = world.repository(world.machine())
    for name in SOURCE_FILES:
        shutil.copy(ROOT / name, repo.root)
    unwanted = shutil.ignore_patterns("vendor", "__pycache__")
    for folder in ("app", "web"):
        shutil.copytree(ROOT / folder, repo.root / folder, ignore=unwanted)
    repo.commit()
    (repo.root / ".venv").symlink_to(sys.prefix)
    return repo.root


def run(*command, cwd=None, **variables):
    done = subprocess.run(
        [*map(str, command)], cwd=cwd, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def pip_settings():
    """How pip reaches its index here, for a pip with another HOME."""
    names = r"PIP_.*|SSL_CERT_.*|REQUESTS_CA_BUNDLE|(?i:\w+_proxy)"
    home = Path.home()
    return {
        "XDG_CONFIG_HOME": os.environ.get("XDG_CONFIG_HOME", str(home / ".config")),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(home / ".cache")),
        "PIP_COMPILE": "0",  # most of the cost, for modules that are never imported here
    } | {name: value for name, value in os.environ.items() if re.fullmatch(names, name)}


def test_pip_builds_a_whole_wheel_from_git_without_a_compiler(world, source):
    folder = world.place("wheels")
    command = ["-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, f"git+file://{source}"]
    run(sys.executable, *command, CC="/no/such/cc")
    [path] = folder.glob("knoot-*-py3-none-any.whl")
    with zipfile.ZipFile(path) as wheel:
        [hook] = [name for name in wheel.namelist() if name.endswith("/scripts/knoot-hook")]
        assert wheel.read(hook).startswith(b"#!python")
        for wanted in ("htmx.min.js", ".dist-info/licenses/LICENSE"):
            assert any(name.endswith(wanted) for name in wheel.namelist())


def test_the_readmes_first_command_gives_a_working_knoot(world, source):
    program("cc")
    build, install = shell_blocks("README.md")[0][0].split(" && ")
    machine = Newcomer(world)
    dist = machine.folder / "dist"
    run("sh", "-c", build, cwd=source, RELEASES=serve(world, dist))
    shutil.move(source / "dist", dist)
    shutil.rmtree(source)
    machine.install(line=install, **pip_settings())
    assert {x.name for x in dist.iterdir()} == {"install.sh", "latest", machine.version}

    repo = world.repository(machine)
    repo.configure(repo="repo-x", relay=f"127.0.0.1:{free_port()}")
    status = repo.knoot("up").stdout
    assert f"compiled hook at {machine.bin}" in status
    repo.session("ash").edit("src/auth.js")
    machine.kill()
    assert repo.session("bo").claim("src/auth.js").refusal

    link = re.search(r"http\S+/app/enter/\w+", status)[0]
    person = Person(SimpleNamespace(http=link.partition("/app/")[0]))
    repository = re.search(r'"(/app/repos/repo-\w+)"', person.get(link).text)[1]
    page = person.get(repository).text
    assert "bo was refused" in page
    assets = re.findall(r'(?:src|rel="\w+" href)="([^"]*)"', page)
    assert len(assets) > 4
    assert all(x.startswith("/static/") and person.get(x).ok for x in assets)


def test_the_benchmark_runs_and_finds_every_claim():
    command = [sys.executable, "-m", "bench.hook", "--samples", "8", "--json"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.stderr == ""  # its exit status is about speed, which no test judges
    assert {"fresh", "held", "read", "fallback"} < {row["name"] for row in json.loads(done.stdout)}
