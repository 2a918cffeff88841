"""A scripted agent session that talks through the real hook program."""

import json
import uuid
from dataclasses import dataclass, field

from knoot.wording.conflicts import OPENING

_SHARED = {"SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "SubagentStart"}
CONTEXT_EVENTS = {
    "claude": _SHARED | {"PostToolUseFailure", "PostToolBatch"},
    "codex": _SHARED,
    "gemini": {"SessionStart", "BeforeAgent", "AfterTool"},
}


@dataclass(frozen=True)
class Heard:
    refusal: str = ""
    context: str = ""
    keep_going: str = ""
    for_person: str = ""
    # It comes whenever the daemon gets to it, so it is kept apart from what a test can time.
    clash: str = field(default="", compare=False)

    @classmethod
    def parse(cls, output, event, client="claude"):
        """Every answer in every test is held to the shapes that the clients accept."""
        if not output:
            return cls()
        assert len(output) < 9000
        answer = json.loads(output)
        assert answer
        assert set(answer) <= {"hookSpecificOutput", "decision", "reason", "systemMessage"}
        if event == "BeforeTool":
            assert answer.get("decision") == ("deny" if "reason" in answer else None)
            assert "hookSpecificOutput" not in answer
            return cls(answer.get("reason", ""), for_person=answer.get("systemMessage", ""))
        specific = dict(answer.get("hookSpecificOutput", {}))
        assert not specific or specific.pop("hookEventName") == event
        refusal, context = (
            specific.pop("permissionDecisionReason", ""),
            specific.pop("additionalContext", ""),
        )
        assert specific == ({"permissionDecision": "deny"} if refusal else {})
        assert not refusal or event == "PreToolUse"
        assert not context or event in CONTEXT_EVENTS.get(client, CONTEXT_EVENTS["claude"])
        if "decision" in answer:
            assert (event, answer["decision"]) in {("Stop", "block"), ("AfterAgent", "block")}
            assert answer["reason"]
        texts = context.split("\n"), answer.get("systemMessage", "").split("\n")
        clash = "".join(line for lines in texts for line in lines if line.startswith(OPENING))
        assert len(clash) < 400
        context, for_person = ("\n".join(x for x in y if not x.startswith(OPENING)) for y in texts)
        return cls(refusal, context, answer.get("reason", ""), for_person, clash)


SILENCE = Heard()


class Session:
    def __init__(self, repo, name, client):
        self.repo, self.name, self.client = repo, name, client
        self.id = str(uuid.uuid4())
        self.variables = {"KNOOT_USER": name}
        if client == "codex":  # or the daemon would run whichever `codex` is on PATH
            self.variables["KNOOT_WAKE"] = "off"

    def payload(self, event, **fields):
        common = {"session_id": self.id, "cwd": str(self.repo.root), "hook_event_name": event}
        return json.dumps(common | fields)

    def hook(self, event, **fields):
        self.warm_up()
        command = ["knoot-hook", "--agent", self.client]
        done = self.repo.machine.run(
            *command, stdin=self.payload(event, **fields), **self.variables
        )
        assert done.stderr == ""
        return Heard.parse(done.stdout, event, self.client)

    def warm_up(self):
        machine = self.repo.machine
        if not (machine.starts_cold or machine.pid() or "KNOOT_OFF" in self.variables):
            machine.start_daemon(**self.variables)

    def start(self, source="startup"):
        return self.hook("SessionStart", source=source)

    def prompt(self, text="go"):
        return self.hook("UserPromptSubmit", prompt=text)

    def stop(self, **fields):
        return self.hook("Stop", **fields)

    def end(self):
        return self.hook("SessionEnd", reason="other")

    def claim(self, path, **fields):
        """The hook before an edit."""
        return self.hook("PreToolUse", **edit_call(path) | fields)

    def edit(self, path, text=None, **fields):
        """A whole edit, which has to be allowed. Returns what was said before it."""
        call = edit_call(path) | fields
        heard = self.hook("PreToolUse", **call)
        assert not heard.refusal
        self.repo.write(path, text or f"{self.name} {uuid.uuid4()}\n")
        self.hook("PostToolUse", **call)
        return heard

    def patch(self, *lines, event="PreToolUse", **fields):
        command = "\n".join(["*** Begin Patch", *lines, "*** End Patch", ""])
        call = {"tool_name": "apply_patch", "tool_input": {"command": command}}
        return self.hook(event, **call, tool_use_id=uuid.uuid4().hex, **fields)

    def shell_call(self, command):
        name = "run_shell_command" if self.client == "gemini" else "Bash"
        return {
            "tool_name": name,
            "tool_input": {"command": command},
            "tool_use_id": uuid.uuid4().hex,
        }

    def ask(self, command, **fields):
        """The hook before a shell command."""
        return self.hook("PreToolUse", **self.shell_call(command) | fields)

    def run(self, command, **fields):
        """A whole shell command, which has to be allowed. Returns all that was said around it."""
        call = self.shell_call(command) | fields
        before = self.hook("PreToolUse", **call)
        assert not before.refusal
        self.repo.machine.run("bash", "-c", command, cwd=self.repo.root, status=None)
        return before.context + self.hook("PostToolUse", **call).context

    def read(self, path, **fields):
        call = {"tool_name": "Read", "tool_input": {"file_path": str(path)}} | fields
        return self.hook("PreToolUse", **call).context + self.hook("PostToolUse", **call).context

    def step(self, **fields):
        """A tool call that writes nothing."""
        return self.hook("PreToolUse", tool_name="Grep", tool_input={"pattern": "x"}, **fields)

    def knoot(self, *arguments, **options):
        return self.repo.knoot(
            *arguments, CLAUDE_CODE_SESSION_ID=self.id, **self.variables, **options
        )


def edit_call(path):
    return {
        "tool_name": "Edit",
        "tool_input": {"file_path": str(path)},
        "tool_use_id": uuid.uuid4().hex,
    }
