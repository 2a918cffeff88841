"""Bots whose agent is scripted, and their real hosts."""

import json
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.support import forking
from tests.support.world import Repo, eventually

AGENT = Path(__file__).with_name("acp_agent.py")


class Farm:
    """One machine's bots."""

    def __init__(self, world, repo, notes=None):
        self.world, self.repo = world, repo
        self.notes = notes or world.place("notes")
        self.output = world.place("host") / "output"

    def add(self, name, *options, hooked=False):
        command = [sys.executable, "-S", str(AGENT), str(self.notes), *["--hooked"] * hooked]
        return self.repo.knoot("bot", "add", name, "--command", shlex.join(command), *options)

    def host(self, *arguments, bots, **variables):
        self.repo.machine.start_daemon()  # or the host would start it, as a process
        launcher = subprocess if self.world.launcher is subprocess else forking
        with open(self.output, "w") as output:
            process = launcher.Popen(
                ["knoot", "bot", "run", *arguments],
                cwd=self.repo.root,
                env=self.repo.machine.env | variables,
                stdout=output,
                stderr=output,
            )
        self.world.callback(self._end, process)

        def are_ready():
            assert process.poll() is None, self.said
            return self.said.count("| listening") + self.said.count("| idle") >= bots

        eventually(are_ready, seconds=60)
        return process

    @property
    def said(self):
        return self.output.read_text()

    def noted(self, name, field):
        with suppress(FileNotFoundError):
            lines = (self.notes / f"{name}.jsonl").read_text().splitlines()
            return [entry[field] for entry in map(json.loads, lines) if field in entry]
        return []

    def _end(self, process):
        process.terminate()
        try:
            process.wait(20)
        finally:
            process.kill()
        assert "Traceback" not in self.said, self.said


def task(repo, task_id):
    return repo.report("task", "show", task_id)


def reaches(repo, task_id, status, seconds=60):
    """The task, once it has that status."""

    def found():
        nonlocal last
        return (last := task(repo, task_id))["status"] == status

    last = None
    try:
        eventually(found, seconds)
    except AssertionError:
        raise AssertionError(f"never {status}: {last}") from None
    return last


def second_machine(world, team, repo):
    """A clone on another machine of the same member."""
    machine = world.machine("second")
    machine.run("git", "clone", "-q", team.origin.root, "repo")
    clone = Repo(machine.folder / "repo", machine)
    for name in (".git/info/exclude", ".knoot.toml"):
        clone.write(name, (repo.root / name).read_text())
    clone.knoot("join", repo.report("key", "add")["join"])
    return clone


def read(team, thread):
    return team.api("GET", f"threads/{thread}?repo={team.repo_id}")[1]


def replies(team, thread, number=1, seconds=30):
    """Who has answered in a thread, and what, once that many have."""

    def found():
        said = [x for x in read(team, thread)["messages"] if x["kind"] == "reply"]
        return len(said) >= number and [(x["from"], x["text"]) for x in said]

    return eventually(found, seconds)


def notice(team, thread, words):
    def found():
        notices = (x["text"] for x in read(team, thread)["messages"] if x["kind"] == "notice")
        return next((text for text in notices if words in text), None)

    return eventually(found, seconds=30)


def say(repo, text, thread=""):
    return repo.report("say", text, "--thread", thread)["thread"]
