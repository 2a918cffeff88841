import subprocess
from contextlib import suppress

import pytest


@pytest.fixture
def background(world):
    """Starts a command of a session's, and leaves it running."""

    def start(session, *arguments, stdin="", **variables):
        own = {"CLAUDE_CODE_SESSION_ID": session.id} | session.variables | variables
        process = subprocess.Popen(
            ["knoot", *arguments],
            cwd=session.repo.root,
            env=session.repo.machine.env | own,
            text=True,
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        )
        world.enter_context(process)
        world.callback(process.kill)
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write(stdin)
        process.stdin = None
        return process

    return start
