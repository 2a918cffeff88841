"""The jobs that run `knoot land --watch`. Each one's file is the only record of its settings."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from knoot.machine.services import jobs
from knoot.machine.services.jobs import Job, Manager


@dataclass(frozen=True)
class Lander:
    root: str  # of its repository
    check: str = ""
    pushes: bool = False

    def job(self, carried: Sequence[str] = ()) -> Job:
        label = re.sub(r"[^A-Za-z0-9]+", "_", os.path.basename(self.root))[:32]
        role = f"land-{label}-{hashlib.sha256(os.fsencode(self.root)).hexdigest()[:8]}"
        arguments = ["land", "--watch", "--repo", self.root]
        arguments += [f"--check={self.check}"] * bool(self.check) + ["--push"] * self.pushes
        return jobs.using_git(role, arguments, carried)


def installed(manager: Manager) -> dict[str, Lander]:
    """Those of this KNOOT_HOME, by their repositories."""
    found = {}
    for path in sorted(manager.path(jobs.daemon()).parent.glob("knoot-land-*")):
        words = manager.command_in(path)
        if "--repo" not in words[:-1]:
            continue
        root, *options = words[words.index("--repo") + 1 :]
        checks = (x.removeprefix("--check=") for x in options if x.startswith("--check="))
        lander = Lander(root, next(checks, ""), "--push" in options)
        if manager.path(lander.job()) == path:
            found[root] = lander
    return found
