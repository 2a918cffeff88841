"""A session whose hooks come from a process of its own, which a test can kill."""

import json
import shlex
import subprocess
import sys

from tests.support.session import Heard, Session

# Each line is a command and its input. One with no input is left running.
CLIENT = """
import json, subprocess, sys
for line in sys.stdin:
    command, stdin = json.loads(line)
    if stdin is None:
        said = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL).pid
    else:
        said = subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True).stdout
    print(json.dumps(said), flush=True)
"""


class StandIn(Session):
    """`wrapper` is put before the hook's command, or around it if it has a `{}`."""

    def __init__(self, world, repo, name, client="claude", wrapper=()):
        super().__init__(repo, name, client)
        self._world, self._wrapper = world, wrapper
        self.launch()

    def launch(self):
        self.process = subprocess.Popen(
            [sys.executable, "-IS", "-c", CLIENT],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=self.repo.root,
            env=self.repo.machine.env | self.variables,
        )
        self._world.enter_context(self.process)
        self._world.callback(self.process.kill)

    def hook(self, event, **fields):
        self.warm_up()
        hook = ["knoot-hook", "--agent", self.client]
        command = [part.replace("{}", shlex.join(hook)) for part in self._wrapper]
        command += hook if command == [*self._wrapper] else []
        return Heard.parse(self.execute(command, self.payload(event, **fields)), event, self.client)

    def execute(self, command, stdin=None):
        print(json.dumps([command, stdin]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())
