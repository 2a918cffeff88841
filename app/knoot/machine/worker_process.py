"""Starting a limited worker.

The daemon starts its first before it loads anything else, so that on a busy machine the two get
ready side by side. That is why this imports so little.
"""

import socket
import subprocess
import sys

SHELL = "knoot.shell.worker"
OUTLINES = "knoot.foresight.definitions.worker"


class WorkerProcess:
    def __init__(self, module: str = SHELL) -> None:
        """Raises OSError."""
        self.socket, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", module],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                cwd="/",
                start_new_session=True,  # Linux can share the processor out by session
            )

    @classmethod
    def start(cls) -> "WorkerProcess | None":
        try:
            return cls()
        except OSError:
            return None
