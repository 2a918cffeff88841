"""A scripted ACP agent, without the SDK so that it starts at once.

It does what the message says, as `[verb argument]`, or `[NAME:verb argument]` for one bot alone.
With `first` or `again` before its verb, a step is for a task's first prompt, or for the others.
It notes each start and each prompt in the folder that is its first argument.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import time
import uuid
from pathlib import Path

NAME, NOTES, IS_HOOKED = os.environ["KNOOT_BOT"], Path(sys.argv[1]), "--hooked" in sys.argv
MARKER = "MARKER-of-private-output"


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def note(**fields):
    with open(NOTES / f"{NAME}.jsonl", "a") as file:
        file.write(json.dumps(fields | {"pid": os.getpid()}) + "\n")


def hook(session, event, **fields):
    payload = {"hook_event_name": event, "session_id": session, "cwd": os.getcwd(), **fields}
    command = ["knoot-hook", "--agent", "claude"]
    return subprocess.run(command, input=json.dumps(payload), capture_output=True, text=True).stdout


class Turn:
    def __init__(self, session, prompt):
        self.session = session
        self.task = "".join(re.findall(r"^Do task (\S+),", prompt, re.MULTILINE))
        self.is_again = bool(re.search("earlier attempt|check failed|left conflicts", prompt))

    def update(self, kind, /, **fields):
        update = {"sessionUpdate": kind, **fields}
        send(method="session/update", params={"sessionId": self.session, "update": update})

    def text(self, words):
        self.update("agent_message_chunk", content={"type": "text", "text": words})

    def use(self, kind, given, action, **more):
        call = {"toolCallId": uuid.uuid4().hex, "title": MARKER, "kind": kind, "rawInput": given}
        self.text(f"Thinking aloud about {MARKER}")
        self.update("tool_call", **call, **more)
        options = [{"optionId": x, "name": x, "kind": x} for x in ("allow_once", "reject_once")]
        params = {"sessionId": self.session, "toolCall": call | more, "options": options}
        send(id="asked", method="session/request_permission", params=params)
        is_allowed = (
            json.loads(sys.stdin.readline())["result"]["outcome"]["optionId"] == "allow_once"
        )
        outcome = action() if is_allowed else "refused"
        status = "completed" if is_allowed else "failed"
        self.update(
            "tool_call_update", toolCallId=call["toolCallId"], status=status, rawOutput=MARKER
        )
        return outcome

    def do(self, verb, argument):
        if verb == "crash":
            os._exit(1)
        if verb == "until":  # making progress all the while
            while not (NOTES / argument).exists():
                self.update("agent_thought_chunk", content={"type": "text", "text": "."})
                time.sleep(0.05)
        if verb == "touch":
            (NOTES / argument).touch()
        if verb == "freeze":
            time.sleep(600)
        if verb in ("first", "again"):
            return (
                self.do(*argument.partition(" ")[::2]) if self.is_again == (verb == "again") else ""
            )
        if verb in ("done", "fail"):
            return run(f"knoot task {verb} {self.task} --note {shlex.quote(argument)}")[:0]
        if verb == "see":
            return Path(argument).read_text() if os.path.exists(argument) else "nothing"
        if verb in ("edit", "write"):
            name, _, text = argument.partition(" ")
            path, text = Path(name).absolute(), f"{text}\n" if verb == "write" else MARKER
            diff = {"type": "diff", "path": str(path), "newText": MARKER}
            return self.use("edit", {}, lambda: write(path, text), content=[diff])
        if verb == "run":
            return self.use("execute", {"command": argument}, lambda: run(argument))
        if verb in ("try", "sneak"):  # as an agent does that asks nobody
            edit = {"tool_name": "Edit", "tool_input": {"file_path": argument}}
            heard = hook(self.session, "PreToolUse", **edit)
            return heard if verb == "try" else "denied" if '"deny"' in heard else "sneaked"
        return run(f"knoot {argument}") if verb == "knoot" else argument * (verb == "say")


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return "edited"


def run(command):
    done = subprocess.run(shlex.split(command), capture_output=True, text=True, input="y\n")
    return done.stdout + done.stderr


def answer(method, params):
    if method == "initialize":
        return {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}
    if method in ("session/new", "session/load"):
        session = params.get("sessionId") or uuid.uuid4().hex
        if method == "session/load" and (NOTES / "amnesia").exists():
            raise LookupError
        if method == "session/load" and (NOTES / "fragile").exists():
            os._exit(1)
        if IS_HOOKED:
            hook(session, "SessionStart", source="startup")
        return {"sessionId": session}
    prompt = params["prompt"][0]["text"]
    turn = Turn(params["sessionId"], prompt)
    note(prompt=prompt, session=turn.session, folder=os.getcwd())
    message = json.loads(prompt.splitlines()[-1])
    steps = re.findall(rf"\[(?:{NAME}:)?(\w+)(?: ([^\]]*))?\]", message)
    if ("error", "") in steps:
        raise LookupError
    if (NOTES / "delegates").exists() and "Do task" not in prompt:
        run(f"knoot task add Later --assign {NAME}")
        steps = [("say", "Later.")]
    outcomes = [turn.do(verb, argument) for verb, argument in steps]
    thanks = "Thanks @pong" if NAME == "ping" else "Thanks @ping" if NAME == "pong" else ""
    turn.text(" ".join(filter(None, outcomes)) or thanks or f"{NAME} here")
    if ("afterthought", "") in steps:
        turn.update("tool_call", toolCallId="t", title="Plan", kind="think", status="completed")
    return {"stopReason": "end_turn"}


note(started=True)
while line := sys.stdin.readline():
    request = json.loads(line)
    try:
        if "id" in request:
            send(id=request["id"], result=answer(request["method"], request["params"]))
    except LookupError:
        send(id=request["id"], error={"code": -32603, "message": MARKER})
