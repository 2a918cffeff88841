"""Making what was written survive a power cut."""

import fcntl
import os
import sys
from contextlib import suppress
from pathlib import Path


def flush(*paths: Path) -> None:
    """Files or folders. A new name is safe only once its folder has been flushed."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            _flush(descriptor)
        finally:
            os.close(descriptor)


def _flush(descriptor: int) -> None:
    if sys.platform == "darwin":  # whose fsync leaves the data in the drive's cache
        with suppress(OSError):  # not every file system can
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)
