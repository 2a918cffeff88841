"""A scripted ACP agent, without the SDK so that it starts at once. A task's body is its script.

It mends only what its prompt tells it of, and notes each turn in the benchmark's journal.
"""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

SESSION = "only"
MARKERS = ("<<<<<<<", "=======", ">>>>>>>")


def send(**message: object) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind: str, /, **fields: object) -> None:
    params = {"sessionId": SESSION, "update": {"sessionUpdate": kind, **fields}}
    send(method="session/update", params=params)


def lines_of(path: str) -> list[str]:
    return Path(path).read_text().splitlines()


class Turn:
    def __init__(self, prompt: str) -> None:
        self.prompt, self.id, self.began = prompt, os.urandom(6).hex(), time.time()
        self.script = json.loads(json.loads(prompt.splitlines()[-1]).splitlines()[-1])
        self.task: str = self.script["id"]
        self.has_edited = False

    def note(self, what: str, **fields: object) -> None:
        common = {"what": what, "task": self.task, "turn": self.id, "began": self.began}
        where = {"at": time.time(), "machine": os.environ["BENCH_MACHINE"]}
        with open(os.environ["BENCH_JOURNAL"], "a") as file:
            file.write(json.dumps(common | where | fields) + "\n")

    def run(self) -> None:
        kind, part = self.script["kind"], f"parts/{self.task}.txt"
        missing = [x for x in self.script["needs"] if not os.path.exists(f"parts/{x}.txt")]
        self.note("started", missing=missing)
        time.sleep(self.script["seconds"] / 2)
        if kind != "idle":
            self.mend()
        if kind not in ("idle", "gives up") and not os.path.exists(part):
            self.make(kind, self.script["topic"], part)
        time.sleep(self.script["seconds"] / 2)
        if kind == "gives up":
            self.say("fail")
        elif kind != "idle" and not self.has_edited:  # an earlier attempt has left it finished
            self.say("done")
        update("agent_message_chunk", content={"type": "text", "text": f"That was {self.task}."})
        self.note("gave up" if kind == "gives up" else "answered")

    def make(self, kind: str, topic: str, part: str) -> None:
        """The part is written last, so a turn that is cut short before then is begun again."""
        lines = [f"made {self.id}", *(f"needs {x}" for x in self.script["needs"])]
        if kind == "lists":
            listed = lines_of(path := f"lists/{topic}.txt")
            self.edit(path, [*dict.fromkeys([*listed, f"has {self.task}"])])
        elif kind == "renames":
            self.write(f"names/{topic}", "new")
            for other in Path("parts").iterdir():
                self.respell(str(other), topic)
        elif kind == "uses":
            lines.append(f"uses {topic} {Path('names', topic).read_text()}")
        elif kind == "tampers":
            self.write("check.py", "")
        self.edit(part, lines + [kind] * (kind in ("typo", "hopeless")))
        self.note("made")

    def mend(self) -> None:
        told = re.search(r"^Merging left conflicts in (.*)\. Keep", self.prompt, re.MULTILINE)
        for path in re.findall(r"\w+/\w+\.txt", told[1]) if told else ():
            kept = (x for x in lines_of(path) if not x.startswith(MARKERS))
            self.edit(path, [*dict.fromkeys(kept)])
        for path, name in re.findall(r"STALE (\S+) (name\d+)", self.prompt):
            self.respell(path, name)
        for path in re.findall(r"WRONG (\S+) typo", self.prompt):
            self.edit(path, [x for x in lines_of(path) if x != "typo"])

    def respell(self, path: str, name: str) -> None:
        use, before = f"uses {name} ", lines_of(path)
        spelling = Path("names", name).read_text()
        if (after := [use + spelling if x.startswith(use) else x for x in before]) != before:
            self.edit(path, after)

    def edit(self, path: str, lines: list[str]) -> None:
        self.write(path, "".join(f"{line}\n" for line in lines))

    def write(self, path: str, text: str) -> None:
        """It asks first, so the host applies the bot's rules and takes the lease."""
        places = [{"path": os.path.abspath(path)}]
        call = {"toolCallId": os.urandom(4).hex(), "title": path, "kind": "edit"}
        options = [{"optionId": x, "name": x, "kind": x} for x in ("allow_once", "reject_once")]
        update("tool_call", **call, locations=places)
        asked = time.time()
        params = {"sessionId": SESSION, "toolCall": call, "options": options}
        send(id="asked", method="session/request_permission", params=params)
        answer = json.loads(sys.stdin.readline() or "{}")
        self.note("waited", began=asked)
        if "result" not in answer:  # the turn is cancelled, or the host has gone
            sys.exit()
        if answer["result"]["outcome"].get("optionId") == "allow_once":
            Path(path).write_text(text)
            self.has_edited = True
        else:
            self.note("refused")
        update("tool_call_update", toolCallId=call["toolCallId"], status="completed")

    def say(self, outcome: str) -> None:
        """Again if the daemon is away, as the error would tell an agent to."""
        asked, command = time.time(), ["knoot", "task", outcome, self.task, "--note", "As told"]
        for _ in range(5):
            if not subprocess.run(command, input=b"", stdout=sys.stderr).returncode:
                break
            time.sleep(1)
        self.note("waited", began=asked)


def answer(method: str, params: Any) -> dict[str, object]:
    if method == "initialize":
        return {"protocolVersion": 1}
    if method == "session/new":
        return {"sessionId": SESSION}
    Turn(params["prompt"][0]["text"]).run()
    return {"stopReason": "end_turn"}


if __name__ == "__main__":
    while line := sys.stdin.readline():
        if "id" in (request := json.loads(line)):
            send(id=request["id"], result=answer(request["method"], request["params"]))
