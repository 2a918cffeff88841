"""Holding Gemini CLI to a bot's rules. Over ACP it fires no tool hooks, and sends no arguments."""

import glob
import os
import re

from knoot.agents.base import BotAdapter, Json
from knoot.machine.home import home, write_private

POLICY_FILE = "bots-gemini-policy.toml"
# Without an `argsPattern` it runs the commands that it thinks safe, such as `cat`, regardless.
POLICY = """\
# Written by `knoot bot run`, so that Gemini CLI asks the host before it reads.
[[rule]]
toolName = [
  "read_file", "read_many_files", "grep_search", "glob", "list_directory", "run_shell_command",
]
argsPattern = "."
decision = "ask_user"
priority = 998

[[rule]]
toolName = "grep_search"
argsPattern = '"no_ignore":true'
decision = "deny"
denyMessage = "To search ignored files, run rg --no-ignore, which the owner can approve."
priority = 999
"""
_SEARCH = r"(?s)'.*'(?: in (?P<glob>[^\s']+))?(?: within (?P<folder>[^']+))?"
_FOLDER = r"\[(?:in|current working directory) ([^\]]*)\][^\]]*"


class Adapter(BotAdapter, frozen=True):
    def arguments(self, argv: list[str]) -> list[str]:
        if not any(re.fullmatch(r"gemini(-cli(@.*)?)?", os.path.basename(x)) for x in argv[:3]):
            return []
        write_private(POLICY_FILE, POLICY.encode())
        return ["--admin-policy", str(home() / POLICY_FILE)]

    def own_tool(self, title: str) -> str:
        return found[1] if (found := re.fullmatch(r"(\w+) \(knoot MCP Server\)", title)) else ""

    def tool_behind(self, call: Json, workspace: str) -> tuple[str, Json] | None:
        """From what it shows a person."""
        name, title = str(call.get("toolCallId", "")).partition("__")[0], str(call.get("title", ""))
        if name == "run_shell_command":
            texts = [part.get("content", {}).get("text", "") for part in call.get("content", ())]
            folder = re.fullmatch(_FOLDER, "".join(texts))
            return name, {"command": title, "cwd": folder[1]} if folder else {}
        if name == "list_directory":
            return name, {"paths": _unshortened(title, workspace)}
        if name not in ("glob", "grep_search"):
            return None
        # The model chooses the words, so a title that can be read in two ways may mean any file.
        is_plain = title.count("' in ") < 2 and title.count(" within ") < 2
        if is_plain and (found := re.fullmatch(_SEARCH, title)):
            folders = _unshortened(found["folder"] or ".", workspace)
            return name, {"paths": folders, "glob": found["glob"], "no_ignore": not folders}
        return name, {"no_ignore": True}


def _unshortened(shown: str, workspace: str) -> list[str]:
    """It cuts the middle out of a long path."""
    pattern = glob.escape(shown).replace("/.../", "/**/").replace("...", "*")
    return glob.glob(pattern, root_dir=workspace, recursive=True, include_hidden=True)
