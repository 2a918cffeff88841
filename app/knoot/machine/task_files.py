"""Where a task's tree, record and output are on this machine, and what its branch is called."""

import hashlib
import os
import re
from pathlib import Path

from knoot.machine.home import home

BRANCH_FOLDER = "knoot/"


def name(task: str, *scope: str) -> str:
    """`scope` tells it from a task of the same id in another log, clone or machine."""
    token = hashlib.sha256(os.fsencode("\0".join([task, *scope]))).hexdigest()[:6]
    return f"{'-'.join(re.findall('[A-Za-z0-9]+', task))[:40] or 'task'}-{token}"


def folder() -> Path:
    return home().resolve() / "trees"


def branch(name: str) -> str:
    return BRANCH_FOLDER + name


def tree(name: str) -> Path:
    return folder() / name


def is_tree(root: str) -> bool:
    return Path(root).parent == folder()


def record(name: str) -> Path:
    return folder() / f"{name}.json"


def output(name: str) -> Path:
    """Of the last of its owner's commands that ran for it, if that failed."""
    return folder() / f"{name}.log"


def names() -> set[str]:
    """Of the tasks that have a tree."""
    return {path.stem for path in folder().glob("*.json")}
