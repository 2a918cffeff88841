"""The wire protocol, spoken by hand."""

import json
import uuid

from websockets.sync.client import connect

PLACE = {"tree": "t", "branch": "main"}
ANNOUNCE = {"type": "announce", "session": "s", "name": "ash", "place": PLACE}


def claim(*paths):
    return {"type": "claim", "session": "s", "place": PLACE, "paths": paths}


class Client:
    def __init__(self, world, team, machine="m", relay=None, key=None, **hello):
        url = f"{(relay or team.relay).url}?repo={team.repo_id}"
        key = {"Authorization": f"Bearer {key or team.key}"}
        self.socket = world.enter_context(
            connect(url, additional_headers=key, proxy=None, max_size=None)
        )
        self.send(type="hello", version=1, machine=machine, **{"run": uuid.uuid4().hex} | hello)
        self.welcome = self.receive()

    def send(self, **frame):
        self.socket.send(json.dumps(frame))

    def receive(self):
        return json.loads(self.socket.recv(timeout=10))

    def ask(self, command, **request):
        self.send(type="request", command=command, **{"id": uuid.uuid4().hex} | request)
        return self.receive()

    def settle(self, command, **request):
        """`ask`, past whatever others' events come first."""
        frame = self.ask(command, **request)
        while frame["type"] != "reply":
            frame = self.receive()
        return frame


def seqs(frame):
    return [event["seq"] for event in frame.get("events", ())]
