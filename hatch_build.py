"""Put `knoot-hook` in the wheel: compiled where a C compiler works, else a Python script.

Set KNOOT_PURE_PYTHON=1 to skip the compiler and get a wheel that runs anywhere.
"""

import json
import os
import shlex
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def compile_hook(source: Path, target: Path) -> bool:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    # JSON's escapes are C's too.
    table = json.dumps((source.parent.parent / "agents/fallback.tsv").read_text())
    options = ["-O2", "-s", f"-DFALLBACK_TABLE={table}"]
    # A static binary starts faster, but macOS and some distributions cannot link one.
    for linking in (["-static"], []):
        command = [*compiler, *options, *linking, "-o", str(target), str(source)]
        try:
            if subprocess.run(command, capture_output=True).returncode == 0:
                return target.exists()
        except OSError:
            break
    return False


def platform_tag() -> str:
    # A universal Python on macOS still gets a hook for this machine's processor alone.
    name = sysconfig.get_platform().replace("universal2", os.uname().machine)
    return name.replace("-", "_").replace(".", "_")


class HookProgram(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        program = Path(self.scratch.name, "knoot-hook")
        shim = Path(self.root, "app/knoot/shim")
        if os.environ.get("KNOOT_PURE_PYTHON") != "1" and compile_hook(shim / "hook.c", program):
            build_data.update(pure_python=False, tag=f"py3-none-{platform_tag()}")
        else:
            program.write_bytes((shim / "knoot-hook").read_bytes())
        program.chmod(0o755)
        build_data["shared_scripts"][str(program)] = "knoot-hook"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
