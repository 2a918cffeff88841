"""Starting a process that reads shell commands.

The daemon starts its first before it loads anything else, so that on a busy machine the two get
ready side by side. That is why this imports so little.
"""

import socket
import subprocess
import sys


class WorkerProcess:
    def __init__(self) -> None:
        """Raises OSError."""
        self.socket, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "knoot.shell.worker"],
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
