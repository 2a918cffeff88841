"""A disk that a test can fill: a tmpfs in a mount namespace of its own."""

import os
import shlex
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.world import SCRIPTS

MOUNT = 'mount -t tmpfs -o size=16m tmpfs "$0" && echo mounted && exec cat'


class SmallDisk:
    def __init__(self, world):
        if not (shutil.which("unshare") and shutil.which("nsenter")):
            pytest.skip("needs Linux, unshare and nsenter, for a disk of its own")
        self.path = world.place("disk")
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", MOUNT, self.path]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        keeper = world.enter_context(subprocess.Popen(command, **pipes))
        world.callback(keeper.kill)
        if not keeper.stdout.readline():
            pytest.skip("needs user namespaces, for a disk of its own")
        self.from_outside = Path(f"/proc/{keeper.pid}/root{self.path}")
        self._programs = world.place("bin")
        enter = f'nsenter -t {keeper.pid} --user --mount --preserve-credentials env -C "$PWD"'
        for name in ("knoot", "knoot-hook"):
            program = shlex.quote(str(SCRIPTS / name))
            (self._programs / name).write_text(f'#!/bin/sh\nexec {enter} {program} "$@"\n')
            (self._programs / name).chmod(0o755)

    def attach(self, machine):
        """What it starts from now on sees the disk."""
        machine.env["PATH"] = f"{self._programs}{os.pathsep}{machine.env['PATH']}"

    def fill(self):
        assert shutil.disk_usage(self.from_outside).total == 16 * 2**20  # and so is no real disk
        with open(self.from_outside / "filler", "ab", buffering=0) as filler, suppress(OSError):
            while True:
                filler.write(bytes(2**16))

    def free(self):
        (self.from_outside / "filler").unlink()
