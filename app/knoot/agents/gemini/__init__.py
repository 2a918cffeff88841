"""Gemini CLI. `paths` corrects a file's name as it does, and `bot` holds it to a bot's rules."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from knoot.agents import base, grants
from knoot.agents.base import Answer, File, HookCall, Json, Moment, Tool, Variables, each
from knoot.agents.gemini import bot, paths
from knoot.git.worktree import Worktree

SETTINGS = ".gemini/settings.json"
MANAGED = Path(
    "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli"
)
# Headless, it puts what a SessionStart hook said in front of the person's prompt.
_HOOK_CONTEXT = re.compile(r"\A<hook_context>.*?</hook_context>\s*", re.DOTALL)

_HARMLESS = """
    activate_skill ask_user complete_task enter_plan_mode exit_plan_mode get_internal_docs
    invoke_agent list_background_processes read_background_output tracker_add_dependency
    tracker_create_task tracker_get_task tracker_list_tasks tracker_update_task tracker_visualize
    update_topic
"""
_TOOLS = {
    "replace": Tool("edit", ("file_path",)),
    "write_file": Tool("write", ("file_path",)),
    "run_shell_command": Tool("shell", ("command",), folder="dir_path"),
    "read_file": Tool("read", ("file_path",)),
    "read_many_files": Tool("read_many", ("include", "paths")),
    "write_todos": Tool("think"),
    **each("list", "glob list_directory"),
    **each("search", "grep_search search_file_content"),
    **each("fetch", "web_fetch google_web_search"),
    **each("harmless", _HARMLESS),
}


def _passing(*names: str) -> Json:
    """It keeps variables that are named like secrets from MCP servers, and from hooks if redaction
    is on. Under GitHub Actions it keeps back nearly all. But it fills in `$NAME` and `${NAME:-}`
    throughout its settings, before any of that, and passes on what an entry's `env` then holds.
    """
    names = ("HOME", "USER", "TOKEN", "RELAY_URL", *names)
    return {"env": {f"KNOOT_{name}": f"${{KNOOT_{name}:-}}" for name in names}}


# It leaves `${NAME-}` to the shell. Otherwise a folder's name would be run as part of the command,
# and the hook would look new to it whenever PATH changed.
_PATH = "${PATH-}:${HOME-}/.local/bin"


class Gemini(base.Client, frozen=True):
    def recognises(self, payload: Json) -> bool:
        event = base.text_in(payload, "hook_event_name")
        if event not in self.moments or event not in base.MOMENTS:
            return event in self.moments
        return "timestamp" in payload and payload.get("source") != "new"  # which it never says

    def file_meant(self, path: str, tool: Tool, arguments: Json, cwd: str) -> str:
        if tool.kind == "read_many":
            return path
        if len(path) + len(cwd) > base.MAX_PATH_CHARS:
            return ""
        searches = tool.kind == "edit" and arguments.get("old_string") != ""
        return paths.corrected(cwd, path, searches=searches)

    def refine(self, call: HookCall, payload: Json, variables: Variables) -> HookCall:
        response = payload.get("tool_response")
        if call.moment is Moment.AFTER_TOOL and isinstance(response, dict):
            return replace(call, moment=Moment.TOOL_FAILED) if response.get("error") else call
        if call.event == "PreCompress":  # which it sends before every request, compressing or not
            return replace(call, has_compacted=payload.get("trigger") == "manual")
        return replace(call, prompt=_HOOK_CONTEXT.sub("", call.prompt)) if call.prompt else call

    def answer_fields(self, answer: Answer, event: str) -> Json:
        if not answer.refusal:
            return super().answer_fields(answer, event)
        rest = Answer(context=answer.context, for_person=answer.for_person)
        return {"decision": "deny", "reason": answer.refusal} | super().answer_fields(rest, event)

    def files(self) -> Sequence[File]:
        from knoot.agents import install

        def hook(event: str) -> Json:
            command = install.NO_EMPTY_BOT + install.command(self.name, event, _PATH)
            timed = {"command": command, "timeout": install.TIMEOUT_SECONDS * 1000}
            return {"type": "command"} | timed | _passing("OFF", "INTENT", "BOT")

        wanted = {event: [hook(event)] for event in self.moments}
        hooks = install.Hooks(wanted, not_events=("enabled", "disabled", "notifications"))
        timeout = grants.CALL_TIMEOUT_SECONDS * 1000
        server = install.Server({"timeout": timeout}, needed=_passing())
        return [install.JsonFile(SETTINGS, hooks, server, allows_comments=True)]

    def switch_off(self, worktree: Worktree) -> base.Setting | None:
        from knoot.agents.install.hooks import is_ours
        from knoot.agents.install.switches import deciding, place, settings

        system = place("GEMINI_CLI_SYSTEM_SETTINGS_PATH", MANAGED / "settings.json")
        files = [
            system,
            Path(worktree.root, SETTINGS),
            place("GEMINI_CLI_HOME", "~") / SETTINGS,
            place("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", system.parent / "system-defaults.json"),
        ]
        lists = (x for x in settings(files, "hooksConfig.disabled") if isinstance(x.value, list))
        naming_ours = (x for x in lists if any(is_ours({"command": y}) for y in x.value))
        return deciding(files, "hooksConfig.enabled", off=False) or next(naming_ours, None)


GEMINI = Gemini(
    name="gemini",
    title="Gemini CLI",
    moments={
        "SessionStart": Moment.SESSION_START,
        "BeforeAgent": Moment.PROMPT,
        "BeforeTool": Moment.BEFORE_TOOL,
        "AfterTool": Moment.AFTER_TOOL,
        "PreCompress": Moment.OTHER,
        "AfterAgent": Moment.STOP,
        "SessionEnd": Moment.SESSION_END,
    },
    tools=_TOOLS,
    reports_failed_writes=False,  # it reports one that fails, but not one that is declined
    context_events=frozenset({"SessionStart", "BeforeAgent", "AfterTool"}),
    settings_paths=(".gemini",),
    caveat=(
        "Gemini CLI runs these hooks only in a folder that you trust, and only when it is "
        "started at the top of the repository."
    ),
    terminal_variables=("GEMINI_CLI",),
    bot=bot.Adapter("gemini --acp", "@google/gemini-cli"),
)
