"""Releases served on loopback, and a scratch HOME that runs install.sh."""

import hashlib
import os
import subprocess
import sys
import sysconfig
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pip

import knoot
from tests.support.world import Machine

ROOT = Path(__file__).parents[2]


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def serve(world, folder):
    """Returns its URL."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=folder))
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    world.callback(server.server_close)
    world.callback(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}"


class Newcomer(Machine):
    """Has no knoot, an awkward home, and a compiler and a sudo that only note being tried."""

    def __init__(self, world):
        folder = world.place("o'brien at home")
        self.bin, self.root = folder / ".local/bin", folder / ".local/share/knoot"
        tools, self.scratch = world.place("tools"), world.place("tmp dir")
        for name in ("sudo", "cc", "gcc"):
            (tools / name).write_text('#!/bin/sh\ntouch "$HOME/forbidden"; exit 1\n')
            (tools / name).chmod(0o755)
        (tools / "python3").symlink_to(os.path.realpath(sys.executable))
        super().__init__(folder, "ash", [self.bin, tools, "/usr/bin", "/bin"])
        self.env["TMPDIR"] = str(self.scratch)
        world.callback(self.shut_down)

    def install(self, *arguments, script=ROOT / "install.sh", line="", status=0, **variables):
        """Piped, as from curl, unless a command line is given."""
        done = subprocess.run(
            ["sh", "-c", line] if line else ["sh", "-s", "--", *arguments],
            input="" if line else script.read_text(),
            cwd=self.folder,
            env=self.env | variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert not (self.folder / "forbidden").exists()
        assert not [*self.scratch.iterdir()]
        assert len([*self.root.glob("environments/*")]) == (self.root / "current").exists()
        return done

    @property
    def version(self):
        return self.run(self.bin / "knoot", "--version").stdout.split()[1]


def write_wheel(folder, name, version, files, platform="any", requires=""):
    info = f"{name}-{version}.dist-info"
    about = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files = files | {
        f"{info}/METADATA": about + (requires and f"Requires-Dist: {requires}\n"),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-{platform}\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    path = folder / f"{name}-{version}-py3-none-{platform}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for entry, content in files.items():
            wheel.writestr(entry, content)
    return path


def write_checksums(folder):
    files = [path for path in folder.iterdir() if path.name != "SHA256SUMS"]
    lines = [f"{hashlib.sha256(x.read_bytes()).hexdigest()}  {x.name}\n" for x in files]
    (folder / "SHA256SUMS").write_text("".join(lines))


def light_release(folder, version, *, code="", requires="", hook=None, mls=""):
    """One that installs in a moment and offline: it borrows what the tests have installed."""
    folder.mkdir(parents=True)
    package = f"__version__ = {version!r}\n__path__ = {[*knoot.__path__]!r}\n{code}\n"
    files = {
        "knoot/__init__.py": package,
        "borrowed.pth": f"import sys; sys.path.append({sysconfig.get_path('purelib')!r})\n",
        f"knoot-{version}.data/scripts/knoot": "from knoot.__main__ import main; main()\n",
    }
    web = (path for path in (ROOT / "web").rglob("*") if path.is_file())
    files |= {f"knoot/{path.relative_to(ROOT)}": path.read_bytes() for path in web}
    script = f"knoot-{version}.data/scripts/knoot-hook"
    files[script] = (ROOT / "app/knoot/shim/knoot-hook").read_text()
    write_wheel(folder, "knoot", version, files, requires=requires)
    if hook:
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        write_wheel(folder, "knoot", version, files | {script: hook}, platform)
    borrowed = f"{Path(pip.__file__).read_text()}\n__path__ = {[*pip.__path__]!r}\n"
    write_wheel(folder, "pip", pip.__version__, {"pip/__init__.py": borrowed})
    (folder / "constraints.txt").touch()
    (folder / "mls-wheels.txt").write_text(mls)
    write_checksums(folder)
    return folder
