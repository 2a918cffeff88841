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
SCRIPT = "reset.sh"
BOTS = {"lead": "plans releases", "tester": "runs the tests", "writer": "keeps the docs"}
PATIENCE_SECONDS = 90
_MARGIN = "    | "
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
        output = self.knoot(*arguments).rstrip()
        say(textwrap.indent(f"$ knoot {shlex.join(arguments)}\n{output}", "    "))

    def commit(self, message: str) -> None:
        identity = "-c", "user.name=demo", "-c", "user.email=demo@example.com"
        self.run(["git", "add", "-A"])
        self.run(["git", *identity, "commit", "-qnm", message, "--no-gpg-sign"])

    def hook(self, name: str, event: str, **fields: object) -> bool:
        """Print what the agent is told, and return whether it may go ahead."""
        payload = {"hook_event_name": event, "session_id": f"demo-{name}", "cwd": str(self.repo)}
        output = self.run([self.hook_program], json.dumps(payload | fields), name)
        answer = json.loads(output or "{}")
        told = answer.get("hookSpecificOutput", {})
        if refusal := told.get("permissionDecisionReason"):
            _quote(f"knoot blocks the edit, and tells {name}:", refusal, "red")
        if context := told.get("additionalContext") or answer.get("reason"):
            _quote(f"knoot tells {name}:", context, "cyan")
        return not refusal

    def edit(self, name: str, path: str = FILE, text: str = "") -> None:
        """With no `text` for the whole file, it adds a line."""
        tool = {"tool_name": "Edit", "tool_input": {"file_path": path}}
        if self.hook(name, "PreToolUse", **tool):
            with open(self.repo / path, "w" if text else "a") as file:
                file.write(text or f"// edited by {name}\n")
            self.hook(name, "PostToolUse", **tool)

    def shell(self, name: str, command: str) -> None:
        tool = {"tool_name": "Bash", "tool_input": {"command": command}}
        if self.hook(name, "PreToolUse", **tool):
            self.run(shlex.split(command), name=name)
            self.hook(name, "PostToolUse", **tool)

    def search(self, name: str) -> None:
        """Any tool call delivers what knoot has to say."""
        self.hook(name, "PreToolUse", tool_name="Grep", tool_input={"pattern": "login"})


def play() -> None:
    scripts = sysconfig.get_path("scripts")
    hook = shutil.which("knoot-hook", path=scripts) or find_hook()
    if hook is None or shutil.which("git") is None:
        raise Problem("The demo needs git and knoot-hook. Put both on PATH.")
    with tempfile.TemporaryDirectory(prefix="knoot-demo-") as folder:
        repo = Path(folder, "repo")
        (repo / FILE).parent.mkdir(parents=True)
        (repo / FILE).write_text("export function login() {}\n")
        (repo / SCRIPT).write_text("git checkout -q -- .\n")
        dropped = ("KNOOT_", "GIT_", *PER_SESSION, *HOME_VARIABLES)
        environment = {k: v for k, v in os.environ.items() if not k.startswith(dropped)}
        environment["KNOOT_HOME"] = str(Path(folder, "home"))
        environment["PATH"] = f"{Path(hook).parent}{os.pathsep}{os.environ.get('PATH', '')}"
        stage = Stage(repo, environment, hook)
        say("Scripted agents work in a temporary repository. They need no API key; knoot is real.")
        try:
            stage.run(["git", "init", "-q"])
            stage.run(["git", "symbolic-ref", "HEAD", "refs/heads/main"])
            stage.knoot("init", "--relay", f"127.0.0.1:{local_relay.free_port(0)}")
            stage.knoot("up")
            stage.commit("Start")
            _one_checkout(stage)
            _rescue(stage)
            _worktrees(stage)
            _bots(stage)
        finally:
            stage.knoot("down")
    say("\nThe demo has removed its files. To use knoot, run `knoot up` in your repository.")


def _one_checkout(stage: Stage) -> None:
    _part("1. Two agents in one checkout")
    _scene(f"ash is asked to add token refresh, and edits {FILE}.")
    stage.hook("ash", "UserPromptSubmit", prompt="Add token refresh to the login flow")
    stage.edit("ash")
    _scene("bo starts in the same checkout, with another job.")
    stage.hook("bo", "UserPromptSubmit", prompt="Log every failed login")
    _scene("bo tries to edit the same file.")
    stage.edit("bo")
    _scene("You look at who is doing what.")
    stage.show("who")
    _scene("bo sends ash a message. ash gets it before its turn ends.")
    stage.knoot("msg", "ash", "I need login() once you are done with it.", name="bo")
    stage.hook("ash", "Stop")
    _scene("ash finishes, which frees the file.")
    stage.hook("ash", "Stop", stop_hook_active=True)
    stage.hook("bo", "Stop")
    _scene("bo tries again, and the edit goes through. You look at the file's history.")
    stage.edit("bo")
    stage.show("why", FILE)


def _rescue(stage: Stage) -> None:
    _part("2. Getting lost work back")
    _scene(f"ash runs `sh {SCRIPT}`, a script that wipes bo's uncommitted work.")
    stage.shell("ash", f"sh {SCRIPT}")
    _scene("Git has no copy of that work, but knoot saved one before the script ran.")
    stage.show("rescue", FILE, "--restore")
    for name in ("ash", "bo"):
        stage.hook(name, "SessionEnd")


def _worktrees(stage: Stage) -> None:
    _part("3. Two agents, each in its own worktree")
    stage.commit("Add token refresh")
    stages = {}
    for name, branch in (("cy", "sign-in"), ("di", "checkout")):
        stages[name] = replace(stage, repo=stage.repo.with_name(branch))
        stage.run(["git", "worktree", "add", "-q", "-b", branch, str(stages[name].repo)])
    _scene("cy renames login() to signIn(). di, on another branch, adds a call to login().")
    stages["cy"].edit("cy", FILE, (stage.repo / FILE).read_text().replace("login", "signIn"))
    stages["di"].edit("di", "src/checkout.js", 'import { login } from "./auth.js";\n\nlogin();\n')
    _scene("Nothing is committed, and git would merge the two cleanly. You ask in di's worktree.")
    stages["di"].show("conflicts")
    _scene("The agents do not have to ask. Each gets a warning at its next tool call.")
    for name, own in stages.items():
        own.search(name)
        own.hook(name, "SessionEnd")


def _bots(stage: Stage) -> None:
    _part("4. Bots")
    _scene("You add three bots: agents that knoot starts when someone writes to them.")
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
            _scene("You ask a question in the chat. One bot takes it, and asks the other two.")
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


def _part(title: str) -> None:
    typer.secho(f"\n{title}\n{'=' * len(title)}", bold=True, fg="green")


def _scene(text: str) -> None:
    typer.secho(f"\n{text}", bold=True)


def _quote(heading: str, text: str, colour: str) -> None:
    typer.secho(f"    {heading}", fg=colour)
    width = min(shutil.get_terminal_size().columns, 100) - len(_MARGIN)
    for line in text.splitlines():
        say(textwrap.indent(textwrap.fill(line, width, break_on_hyphens=False), _MARGIN))
