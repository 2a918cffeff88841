"""Agents that keep working through a fault, and what knoot has promised them meanwhile.

Nothing here depends on speed: an answer that was slow, or came with a warning, promised nothing.
"""

import itertools
import os
import re
import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory

from knoot.api.base import KIND, Origin
from knoot.api.client import encode
from knoot.api.mail import SendMail
from knoot.daemon.sync.replica import PATIENCE_SECONDS
from tests.support.session import edit_call
from tests.support.world import eventually

SECONDS = 90


class Crowd:
    """On each machine, sessions race for the same files and send mail to one reader."""

    def __init__(self, team, repos, pause=0.4):
        self.team, self.repos = team, repos
        self._pause = pause  # seconds between one's jobs: the load goes on while a test waits
        for repo in repos:  # so that faults strike records on their way
            repo.machine.waits_for_records = False
        self.reader = repos[0].session("reader")
        self.hooks = 0
        self.granted = []  # paths, each with its session's id
        self.written = []  # the same
        self.refusals = 0
        self.sent, self.read = [], set()
        self._decided = 0  # the number of a recent race in which everyone had a full answer
        self._numbers = itertools.count()
        self._is_over = threading.Event()
        self._jobs = []

    @contextmanager
    def working(self):
        eventually(lambda: self.reader.start() and self.team.events("session_started"), SECONDS)
        self._is_over.clear()
        with ThreadPoolExecutor(3) as pool:
            self._jobs = [
                pool.submit(self._repeat, x) for x in (self._race, self._race, self._mail)
            ]
            try:
                self.recovers()
                yield self
                self.recovers()
            finally:
                self._is_over.set()
        for job in self._jobs:
            job.result()
        self._check()

    def recovers(self):
        """Wait until races are decided by the relay, and mail is taken."""
        now, sent = next(self._numbers), len(self.sent)
        self._until(lambda: self._decided > now and len(self.sent) > sent)

    def carries_on(self):
        """Wait until more hooks have ended, whatever they said."""
        hooks = self.hooks + 2 * len(self.repos)
        self._until(lambda: self.hooks > hooks)

    def _until(self, probe):
        eventually(lambda: any(x.done() and x.result() for x in self._jobs) or probe(), SECONDS)

    def _repeat(self, job):
        while not self._is_over.wait(self._pause):
            job(next(self._numbers))

    def _race(self, number):
        path, call = f"raced/{number}", edit_call(f"raced/{number}")
        racers = [repo.session("racer") for repo in self.repos]
        with ThreadPoolExecutor(len(racers)) as pool:
            answers = [*pool.map(lambda x: self._hook(x, "PreToolUse", **call), racers)]
        winners = [
            x for x, heard in zip(racers, answers, strict=True) if heard and not heard.refusal
        ]
        assert len(winners) <= 1, f"two holders of {path}"
        self.refusals += sum(bool(heard and heard.refusal) for heard in answers)
        for winner in winners:
            self.granted.append((path, winner.id))
            winner.repo.write(path, "won\n")
            if self._hook(winner, "PostToolUse", **call):
                self.written.append((path, winner.id))
            os.unlink(winner.repo.root / path)
        for racer in racers:
            racer.end()
        if winners and all(answers):
            self._decided = number

    def _hook(self, session, event, **fields):
        """What it heard. None unless that was the relay's word."""
        began = time.monotonic()
        heard = session.hook(event, **fields)
        self.hooks += 1
        is_late = time.monotonic() - began >= PATIENCE_SECONDS
        # A session hears of an outage once, however long it lasts.
        is_warned = heard.for_person or (session.repo.machine.home / "told" / session.id).exists()
        return None if is_late or is_warned else heard

    def _mail(self, number):
        text = f"letter-{number}."
        with suppress(OSError), request(self.repos[-1], SendMail("reader", text)) as line:
            if b'{"result"' in line.recv(2**16):
                self.sent.append(text)
        self._read()

    def _read(self):
        self.read.update(re.findall(r"letter-\d+\.", self.reader.step().context))

    def _check(self):
        eventually(lambda: self._read() or self.read >= set(self.sent), SECONDS)
        for repo in self.repos:
            repo.machine.settle()
        events = whole_log(self.team)
        assert [x["seq"] for x in events] == [*range(1, len(events) + 1)]
        letters = Counter(x["text"] for x in events if x["type"] == "message")
        assert set(letters.values()) == {1}
        for kind, promised in (("claim_acquired", self.granted), ("file_written", self.written)):
            logged = [x for x in events if x["type"] == kind]
            pairs = {(x["path"], x["session"][-36:]) for x in logged}
            assert set(promised) <= pairs, kind
        held = set()
        for event in (x for x in events if x.get("path", "").startswith("raced/")):
            if event["type"] == "claim_acquired":
                assert event["path"] not in held, event
                held.add(event["path"])
            elif event["type"] == "claim_released":
                held.remove(event["path"])


@contextmanager
def request(repo, asked, *sessions):
    """The socket on which a command has been sent, for far less than a `knoot` process costs."""
    meta, body = f"D{repo.root}\0EUSER=person\0".encode(), encode(asked, Origin(sessions))
    with line_to(repo.machine) as line:
        line.sendall(b"knoot/1 %b %d %d\n%b%b" % (KIND.encode(), len(meta), len(body), meta, body))
        yield line


@contextmanager
def line_to(machine):
    # By way of a link, because a socket's address has to be short.
    with TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as line:
        os.symlink(machine.home / "daemon.sock", f"{folder}/socket")
        line.settimeout(SECONDS)
        line.connect(f"{folder}/socket")
        yield line


def whole_log(team):
    events, route = [], f"events?repo={team.repo_id}&limit=10000&after="
    while page := team.api("GET", route + str(events[-1]["seq"] if events else 0))[1]:
        events += page
    return events


def holds(team, session, path):
    """Claim it, and wait until the relay knows: on a busy machine the hook may not."""
    mine = (path, session.id)

    def is_logged():
        assert not session.claim(path).refusal
        return mine in [(x["path"], x["session"][-36:]) for x in team.events("claim_acquired")]

    eventually(is_logged, SECONDS)


def is_refused(session, path):
    return eventually(lambda: session.claim(path).refusal, SECONDS)
