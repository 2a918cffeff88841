"""What the hook has to know of the agents, which is too slow for it to ask their modules.

The daemon writes it down before it listens, so it is current whenever a hook is answered, and is
still there when none is. `hook.c` reads it too. Each row is KIND, NAMES and perhaps an ANSWER,
with tabs between them:

    forward             variables that the daemon is sent
    session-field       a payload's fields, one of which has the session
    read-only           tools that need no check
    notice              events, with the answer that tells the person TEXT
    unchecked           events before a tool call, with the one that tells the model too
    refusal             the same events, with the answer that stops the call
    session-variable    for commands, as is the next: see `knoot.agents.environment`
    terminal-variable

An event is listed as AGENT:EVENT for an agent whose answer is not that of the others.

The hook imports this, so only modules that are built in or loaded already may be imported here.
"""

import os

from knoot.shim.pipe import home_folder

FILE_NAME = "agents.tsv"
TEXT = "$TEXT"
# For a home in which no daemon could write one. It is compiled into `hook.c`.
FALLBACK = f"{os.path.dirname(__file__)}/../agents/fallback.tsv"


def stored(path: str = "") -> str:
    """Empty if there is none."""
    try:
        with open(path or f"{home_folder()}/{FILE_NAME}", "rb", buffering=0) as file:
            return file.readall().decode(errors="replace")
    except OSError:
        return ""


def forwarded() -> dict[str, str]:
    return {name: os.environ[name] for name in AgentTable().names("forward") if name in os.environ}


class AgentTable:
    def __init__(self, text: str = "") -> None:
        rows = (line.split("\t") for line in (text or stored() or stored(FALLBACK)).split("\n"))
        self._rows = [row for row in rows if len(row) == 3]

    def names(self, kind: str) -> list[str]:
        return [name for row in self._rows if row[0] == kind for name in row[1].split()]

    def answer(self, kind: str, event: str, agent: str) -> str:
        for name in (f"{agent}:{event}", event):
            for row in self._rows:
                if row[0] == kind and name in row[1].split():
                    return row[2]
        return ""
