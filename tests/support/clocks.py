"""Variables that give the processes of a scratch machine another time than the real one's."""

import time
from pathlib import Path

_ON_PATH = {"PYTHONPATH": str(Path(__file__).with_name("other_time"))}


def dated(moment):
    """For them it is now `moment`, in seconds since 1970."""
    return _ON_PATH | {"TESTS_DATE_SHIFT": str(moment - time.time())}


def sleeping(file):
    """Each byte of `file` is a second asleep, which uptime counts and timers do not."""
    file.touch()
    return _ON_PATH | {"TESTS_SLEPT_FILE": str(file)}
