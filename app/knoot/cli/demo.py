"""`knoot demo`: scripted sessions and bots, and the real hook, daemon and relay."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import textwrap
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import typer

from knoot.agents.registry import HOME_VARIABLES, PER_SESSION
from knoot.cli.checks import find_hook
from knoot.cli.output import say
from knoot.machine import local_relay
from knoot.machine.home import Problem

FILE = "src/auth.js"
BOTS = {"lead": "plans releases", "tester": "runs the tests", "writer": "keeps the docs"}
PATIENCE_SECONDS = 90
_KNOOT = (sys.executable, "-P", "-m", "knoot")


@dataclass(frozen=True)
class Stage:
    repo: Path
    environment: dict[str, str]
    hook_program: str

    def run(self, command: list[str], stdin: str = "", name: str = "you") -> str:
        environment = self.environment | {"KNOOT_USER": name}
        if name != "you":
            environment["KNOOT_SESSION"] = f"demo-{name}"
        done = subprocess.run(
            command, input=stdin, cwd=self.repo, env=environment, capture_output=True, text=True
        )
        if done.returncode:
            raise Problem(f"The demo could not go on. {done.stderr.strip() or done.stdout.strip()}")
        return done.stdout

    def knoot(self, *arguments: str, name: str = "you") -> str:
        return self.run([*_KNOOT, *arguments], name=name)

    def report(self, *arguments: str) -> Any:
        return json.loads(self.knoot(*arguments, "--json"))

    def show(self, *arguments: str) -> None:
        say(textwrap.indent(self.knoot(*arguments).rstrip(), "    "))

    def hook(self, name: str, event: str, **fields: object) -> bool:
        """Print what the agent is told, and return whether it may go ahead."""
        payload = {"hook_event_name": event, "session_id": f"demo-{name}", "cwd": str(self.repo)}
        output = self.run([self.hook_program], json.dumps(payload | fields), name)
        answer = json.loads(output or "{}")
        told = answer.get("hookSpecificOutput", {})
        if refusal := told.get("permissionDecisionReason"):
            _quote(f"{name} is refused:", refusal, "red")
        if context := told.get("additionalContext") or answer.get("reason"):
            _quote(f"{name} is told:", context, "cyan")
        return not refusal

    def edit(self, name: str, path: str = FILE, text: str = "") -> None:
        """With no `text` for the whole file, it adds a line."""
        tool = {"tool_name": "Edit", "tool_input": {"file_path": path}}
        if self.hook(name, "PreToolUse", **tool):
            with open(self.repo / path, "w" if text else "a") as file:
                file.write(text or f"// edited by {name}\n")
            self.hook(name, "PostToolUse", **tool)
            typer.secho("    The edit goes ahead.", fg="green")


def play() -> None:
    scripts = sysconfig.get_path("scripts")
    hook = shutil.which("knoot-hook", path=scripts) or find_hook()
    if hook is None or shutil.which("git") is None:
        raise Problem("The demo needs git and knoot-hook. Put both on PATH.")
    with tempfile.TemporaryDirectory(prefix="knoot-demo-") as folder:
        repo = Path(folder, "repo")
        (repo / FILE).parent.mkdir(parents=True)
        (repo / FILE).write_text("export function login() {}\n")
        dropped = ("KNOOT_", "GIT_", *PER_SESSION, *HOME_VARIABLES)
        environment = {k: v for k, v in os.environ.items() if not k.startswith(dropped)}
        environment["KNOOT_HOME"] = str(Path(folder, "home"))
        environment["PATH"] = f"{Path(hook).parent}{os.pathsep}{os.environ.get('PATH', '')}"
        stage = Stage(repo, environment, hook)
        say("Two scripted sessions share a throwaway repository. The hook and relay are real.")
        try:
            stage.run(["git", "init", "-q"])
            stage.run(["git", "symbolic-ref", "HEAD", "refs/heads/main"])
            stage.knoot("init", "--relay", f"127.0.0.1:{local_relay.free_port(0)}")
            stage.knoot("up")
            _story(stage)
            _worktrees(stage)
            _bots(stage)
        finally:
            stage.knoot("down")
    say("\nNothing was left behind. For the real thing, run `knoot up` in a repository.")


def _story(stage: Stage) -> None:
    _scene(f"ash is asked to add token refresh, and edits {FILE}.")
    stage.hook("ash", "UserPromptSubmit", prompt="Add token refresh to the login flow")
    stage.edit("ash")
    _scene("bo starts in the same repository, with a task of its own.")
    stage.hook("bo", "UserPromptSubmit", prompt="Rename login() to signIn() everywhere")
    _scene("bo tries to edit the same file.")
    stage.edit("bo")
    _scene("You run `knoot who`.")
    stage.show("who")
    _scene("bo sends ash a message, which reaches ash as its turn is about to end.")
    stage.knoot("msg", "ash", "I will rename login() once you are done with it.", name="bo")
    stage.hook("ash", "Stop")
    _scene("ash finishes, which frees the file.")
    stage.hook("ash", "Stop", stop_hook_active=True)
    stage.hook("bo", "Stop")
    _scene("bo tries again.")
    stage.edit("bo")
    _scene(f"You run `knoot why {FILE}`.")
    say(stage.knoot("why", FILE).rstrip())


def _worktrees(stage: Stage) -> None:
    for name in ("ash", "bo"):
        stage.hook(name, "SessionEnd")
    identity = "-c", "user.name=demo", "-c", "user.email=demo@example.com"
    stage.run(["git", "add", "-A"])
    stage.run(["git", *identity, "commit", "-qnm", "Start", "--no-gpg-sign"])
    stages = {}
    for name, branch in (("cy", "sign-in"), ("di", "checkout")):
        stages[name] = replace(stage, repo=stage.repo.with_name(branch))
        stage.run(["git", "worktree", "add", "-q", "-b", branch, str(stages[name].repo)])
    _scene("cy and di each get a worktree and a branch. cy renames login() to signIn().")
    stages["cy"].edit("cy", FILE, (stage.repo / FILE).read_text().replace("login", "signIn"))
    _scene("di adds a call to login(), in a new file. Git would merge both without a word.")
    stages["di"].edit("di", "src/checkout.js", 'import { login } from "./auth.js";\n\nlogin();\n')
    _scene("Nothing is committed yet. You run `knoot conflicts` in di's worktree.")
    stages["di"].show("conflicts")
    _scene("Nobody had to ask: each of them hears at its next step.")
    for name, own in stages.items():
        own.hook(name, "PreToolUse", tool_name="Grep", tool_input={"pattern": "login"})
        own.hook(name, "SessionEnd")


def _bots(stage: Stage) -> None:
    _scene("Now three bots. They are scripted, and need no API key; their host is real.")
    agent = shlex.join([sys.executable, "-P", "-m", "knoot.bots.scripted"])
    for name, purpose in BOTS.items():
        answers = "any" if name == "lead" else "mentions"
        settings = ["--description", f"Scripted: {purpose}", "--answers", answers]
        stage.knoot("bot", "add", name, "--command", agent, "--allow", "edit", *settings)
    command = [*_KNOOT, "bot", "run", "--daemon"]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, cwd=stage.repo, env=stage.environment, stdout=quiet) as host:
        try:
            _until(lambda: sum(x["wakeable"] for x in stage.report("who")["sessions"]) == len(BOTS))
            stage.show("who")
            _scene("They are idle, with no process. You ask the room, and one wakes.")
            thread = stage.report("say", "Can we release today?")["thread"]
            _until(lambda: [x["status"] for x in stage.report("task", "ls")] == ["done"])
            _until(lambda: _statuses(stage, thread) == {"done"})
            stage.show("thread", thread)
        finally:
            host.terminate()


def _statuses(stage: Stage, thread: str) -> set[str]:
    return {line["status"] for line in stage.report("thread", thread)["whiteboard"]}


def _until(has_happened: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not has_happened():
        if time.monotonic() > deadline:
            raise Problem("The demo's bots did not answer in time. Try again on a quieter machine.")
        time.sleep(0.5)


def _scene(text: str) -> None:
    typer.secho(f"\n{text}", bold=True)


def _quote(heading: str, text: str, colour: str) -> None:
    typer.secho(f"    {heading}", fg=colour)
    width = min(shutil.get_terminal_size().columns, 100)
    for line in text.splitlines():
        say(textwrap.fill(line, width, initial_indent="    | ", subsequent_indent="    | "))
