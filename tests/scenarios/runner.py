"""Plays a scenario: a text file of steps, each with what knoot said recorded beneath it.

    # A comment.
    bo: edit src/auth.js
        refusal | knoot: src/auth.js is held by ash ...

A step is `WHO: VERB ARGUMENT`. The verbs are the public methods of `Actor`. Indented lines are
the record, so a step with none was met with silence. The cast is always the same:

    ash, bo    Claude Code sessions in one checkout, on the machine of ash@example.com
    cod, gem   a Codex and a Gemini CLI session in that checkout
    pat        a person at a terminal in that checkout
    di         a session in a linked worktree there, on the branch `feature`
    cy         a session on the machine of cy@example.com, on the same branch as ash
    ash/one    a subagent of ash
"""

import json
import re
import shlex
import subprocess
import textwrap
import uuid
from contextlib import closing
from dataclasses import asdict
from functools import cached_property

from tests.support.cable import Cable
from tests.support.session import edit_call
from tests.support.world import eventually

CLIENTS = {"cod": "codex", "gem": "gemini"}
GEMINI_EVENTS = {
    "UserPromptSubmit": "BeforeAgent",
    "PreToolUse": "BeforeTool",
    "PostToolUse": "AfterTool",
    "Stop": "AfterAgent",
}
LABELS = {"keep_going": "keep going", "for_person": "person"}

# What differs from run to run, and what stands for it.
VARYING = {
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.+Z]*|\b\d\d:\d\d:\d\d\b": "<time>",
    r"\b\d+ (s|min)(?= left| ago| more|;)": r"N \1",
    r"(?<=  )\d+ s\b": "N s",
    r'(?m)(\bcopy |"id": |"replaced": |^ +(?=\d+  <time>.* bytes))\d+': r"\1N",
    r"\b[0-9a-f]{4}(-[0-9a-f]{4}){7}\b": "<fingerprint>",
    r'("(?:age_seconds|seconds_left)": )\d+': r"\1N",
    r"127\.0\.0\.1:\d+": "<relay>",
    r"\bteam-[0-9a-f]{8}\b": "<team>",
    r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b": "<session>",
    r"\b(?![0-9a-f]{40}\b)[0-9a-f]{16,}\b": "<id>",
}
COMMIT = re.compile(r"\b(?:[0-9a-f]{40}|[0-9a-f]{10,12})\b")


def play(script, team):
    """The script with its record made afresh."""
    stage, lines = Stage(team), []
    for line in script.splitlines():
        if not line.startswith(" "):
            lines.append(line)
        if line[:1].isalpha():
            lines += stage.step(line)
    return "\n".join(lines) + "\n"


class Stage:
    def __init__(self, team):
        self.team, self.world = team, team.world
        self.cable = self.world.enter_context(closing(Cable(team.relay.port)))
        self.home = team.clone("ash", url=self.cable.url)
        self._actors, self._servers, self._commits, self._last = {}, {}, [], None

    @cached_property
    def abroad(self):
        return self.team.clone("cy")

    @cached_property
    def feature(self):
        return self.home.worktree("feature")

    def mcp(self, session):
        if session not in self._servers:
            self._servers[session] = _mcp_server(self.world, session)
        return self._servers[session]

    def step(self, line):
        who, verb, argument = re.fullmatch(r"([\w/-]+): (\w+) ?(.*)", line).groups()
        actor = self._actor(who)
        self._catch_up(actor.repo)
        argument = re.sub(r"<commit(\d+)>", lambda x: self._commits[int(x[1]) - 1], argument)
        return [
            f"{'' if number else label:>13} | {text}".rstrip()
            for label, said in getattr(actor, verb)(argument.replace(r"\n", "\n")) or ()
            for number, text in enumerate(self._shown(said))
        ]

    def _actor(self, who):
        name, _, subagent = who.partition("/")
        if name not in self._actors:
            repo = self.abroad if name == "cy" else self.feature if name == "di" else self.home
            self._actors[name] = repo.session(name, CLIENTS.get(name, "claude"))
        return Actor(self, self._actors[name], subagent)

    def _catch_up(self, repo):
        """What one machine did has reached the other before that acts."""
        last, self._last = self._last, repo
        if last and last.machine is not repo.machine:
            for each in (last, repo):
                each.knoot("policy", status=None)  # it waits for a round trip to the relay

    def _shown(self, text):
        is_json = text.startswith(("{\n", "[\n"))
        if is_json:
            document = json.loads(text)
            text = "\n".join(map(json.dumps, document)) if text[0] == "[" else json.dumps(document)
        text = re.sub(rf"{re.escape(str(self.world.folder))}/(\w+)-\w{{4}}", r"/\1", text)
        for pattern, stand_in in VARYING.items():
            text = re.sub(pattern, stand_in, text)
        lines = COMMIT.sub(self._commit, text).splitlines()
        if not is_json:
            return lines
        lines = [x for line in lines for x in textwrap.wrap(line, 100, subsequent_indent="  ")]
        return ["[", *lines, "]"] if isinstance(document, list) else lines

    def _commit(self, match):
        """Numbered as they first appear, so that a later step can name one."""
        if (short := match[0][:10]) not in self._commits:
            self._commits.append(short)
        return f"<commit{self._commits.index(short) + 1}>"


class Actor:
    """Each verb takes the rest of its line, and gives what was said, as (label, text)."""

    def __init__(self, stage, session, subagent):
        self.repo, self._stage, self._session = session.repo, stage, session
        self._fields = {"agent_id": subagent} if subagent else {}

    # A session's life

    def start(self, source):
        if self._fields:
            return self._hook("SubagentStart")
        return self._hook("SessionStart", source=source or "startup")

    def prompt(self, text):
        return self._hook("UserPromptSubmit", prompt=text or "go")

    def join(self, text):
        """A start and a first prompt, whose briefs are left out of the record."""
        self.start("")
        self.prompt(text)

    def stop(self, _):
        return self._hook("SubagentStop" if self._fields else "Stop")

    def end(self, _):
        return self._hook("SessionEnd", reason="other")

    def hook(self, event):
        return self._hook(event)

    def wake(self, _):
        """The hook that waits beside a stopped session. There has to be something to wake for."""
        stop = self._session.payload("Stop")
        return _outcome(self._knoot("hook", "--wake", stdin=stop))

    # Tools

    def grep(self, _):
        """A call that touches no file, so it shows what was waiting to be said."""
        return self._hook("PreToolUse", tool_name="Grep", tool_input={"pattern": "x"})

    def foresee(self, _):
        """Once the daemon has compared all that was written: a call that shows any clash."""
        self.repo.knoot("conflicts")
        heard = self._session.step(**self._fields)
        return _said(heard) + [("context", heard.clash)] * bool(heard.clash)

    def read(self, path):
        return self._call(self._file_call(path, "Read", "read_file"))

    def claim(self, path):
        """Only the hook before an edit."""
        return self._hook("PreToolUse", **self._file_call(path, "Edit", "replace"))

    def edit(self, path):
        """Adds a line."""
        call = self._file_call(path, "Edit", "replace")
        return self._call(call, lambda: self.save(path))

    def write(self, path):
        """Replaces the whole file."""
        call = self._file_call(path, "Write", "write_file")
        return self._call(call, lambda: self.repo.write(path, f"{self._session.name} wrote this\n"))

    def patch(self, lines):
        """Only the hook before it."""
        return _said(self._session.patch(lines))

    def run(self, command):
        return self._call(self._session.shell_call(command), lambda: self.sh(command))

    def script(self, command):
        """`run`, from a file, so that knoot cannot read it beforehand."""
        (file := self.repo.machine.folder / "job.py").write_text(
            f"import subprocess; subprocess.run({command!r}, shell=True, check=True)"
        )
        return self._call(self._session.shell_call(f"python3 {file}"), lambda: self.sh(command))

    def knoot(self, arguments):
        return _outcome(self._knoot(*shlex.split(arguments)))

    def tool(self, call):
        """One of `knoot mcp`'s: its name, and its arguments as JSON. With no name, lists them."""
        name, _, arguments = call.partition(" ")
        request = self._stage.mcp(self._session)
        if not name:
            return [(x["name"], x["description"]) for x in request("tools/list")["tools"]]
        result = request("tools/call", name=name, arguments=json.loads(arguments or "{}"))
        return [("error" if result["isError"] else "result", result["content"][0]["text"])]

    # With no hook

    def save(self, path):
        """Adds a line, as an editor does."""
        before = file.read_text() if (file := self.repo.root / path).exists() else ""
        self.repo.write(path, f"{before}a line of {self._session.name}\n")

    def sh(self, command):
        self.repo.machine.run("sh", "-c", command, cwd=self.repo.root)

    def export(self, setting):
        name, _, value = setting.partition("=")
        self._session.variables[name] = value

    def network(self, state):
        """`off` or `on`, for ash's machine."""
        is_on = {"off": False, "on": True}[state]
        self._stage.cable.mend() if is_on else self._stage.cable.cut()
        eventually(lambda: self.repo.report("who")["online"] == is_on)

    def _knoot(self, *arguments, **options):
        if self._session.name == "pat":
            return self.repo.knoot(*arguments, status=None, **self._session.variables, **options)
        return self._session.knoot(*arguments, status=None, **options)

    def _file_call(self, path, tool, geminis_tool):
        is_gemini = self._session.client == "gemini"
        return edit_call(path) | {"tool_name": geminis_tool if is_gemini else tool}

    def _call(self, call, effect=lambda: None):
        said = self._hook("PreToolUse", **call)
        if "refusal" not in dict(said):
            effect()
            said += [(f"then {label}", text) for label, text in self._hook("PostToolUse", **call)]
        return said

    def _hook(self, event, **fields):
        if self._session.client == "gemini":
            event = GEMINI_EVENTS.get(event, event)
        return _said(self._session.hook(event, **self._fields, **fields))


def _mcp_server(world, session):
    """Returns a function that makes a request of it."""
    server = subprocess.Popen(
        ["knoot", "mcp"],
        cwd=session.repo.root,
        env=session.repo.machine.env | {"CLAUDE_CODE_SESSION_ID": session.id},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    world.enter_context(server)

    def send(**message):
        print(json.dumps({"jsonrpc": "2.0"} | message), file=server.stdin, flush=True)

    def request(method, **params):
        send(id=(unique := uuid.uuid4().hex), method=method, params=params)
        return next(x for x in map(json.loads, server.stdout) if x.get("id") == unique)["result"]

    client = {"name": "scenario", "version": "1"}
    request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
    send(method="notifications/initialized")
    return request


def _said(heard):
    said = asdict(heard) | {"clash": ""}  # only `foresee` can tell when that has come
    return [(LABELS.get(name, name), text) for name, text in said.items() if text]


def _outcome(done):
    status = [("exit", str(done.returncode))] * bool(done.returncode)
    return [("stdout", done.stdout), ("stderr", done.stderr), *status]
