"""What Codex needs besides hooks: a way out of its sandbox for our commands, and trust."""

import hashlib
import json
from pathlib import Path
from typing import Any

from knoot.agents import switches
from knoot.agents.clients import CODEX
from knoot.agents.install import HooksFile, definition
from knoot.core.events import snake_case

RULES_FILE = ".codex/rules/knoot.rules"
# Only commands that talk to knoot: a rule for all of `knoot` would be a hole in the sandbox.
_AGENT_COMMANDS = ["who", "why", "log", "status", "msg", "inbox", "wait", "release"]
_AGENT_COMMANDS += ["remember", "cache", "plan", "recall", "forget", "rescue"]
_AGENT_COMMANDS += ["say", "thread", "ask", "reply", "task", "introduce"]
RULES = f"""\
# Written by `knoot init`. Codex's sandbox blocks sockets, so these commands run outside it.
prefix_rule(
    pattern = ["knoot", {json.dumps(_AGENT_COMMANDS)}],
    decision = "allow",
)
"""
TRUST_STEP = (
    "start `codex` in this repository once, trust the folder, and approve the hooks when it asks "
    "(or under /hooks). Until then it skips them without a word."
)


def lacks_trust(root: Path, main_root: Path) -> str:
    """What this user's Codex does not trust yet, if anything. Worktrees share their trust."""
    config = switches.read(switches.codex_config())
    projects = _table(config, "projects")
    if all(_table(projects, str(x)).get("trust_level") != "trusted" for x in (root, main_root)):
        return "this folder"
    hooks = HooksFile.read(main_root / CODEX.hooks_file)
    states = _table(_table(config, "hooks"), "state")
    for event in CODEX.moments:
        group, index = hooks.position(CODEX, event) or (0, 0)
        state = _table(states, f"{hooks.path}:{snake_case(event)}:{group}:{index}")
        if state.get("trusted_hash") != _hash(event) or state.get("enabled") is False:
            return "knoot's hooks"
    return ""


def _hash(event: str) -> str:
    """As Codex computes it. A test holds this against the real one."""
    identity = {
        "event_name": snake_case(event),
        "hooks": [definition(CODEX, event) | {"async": False}],
    }
    canonical = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(canonical.encode()).hexdigest()}"


def _table(parent: dict[str, Any], name: str) -> dict[str, Any]:
    value = parent.get(name)
    return value if isinstance(value, dict) else {}
