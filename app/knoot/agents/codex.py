"""What Codex needs besides hooks: a way out of its sandbox for our commands, and trust."""

import hashlib
import json
from pathlib import Path
from typing import Any

from knoot.agents import grants, switches
from knoot.agents.clients import CODEX
from knoot.agents.install import HooksFile, definition
from knoot.core.events import snake_case

RULES_FILE = ".codex/rules/knoot.rules"
# Only commands that coordinate: a rule for all of `knoot` would be a hole in the sandbox. A rule
# sees only how a command starts, so one that any option makes harmful is asked about as a whole.
RULES = f"""\
# Written by `knoot init`. Codex's sandbox blocks sockets, so these commands run outside it.
prefix_rule(
    pattern = ["knoot", {json.dumps(grants.COORDINATING)}],
    decision = "allow",
)
prefix_rule(
    pattern = ["knoot", "task", {json.dumps(grants.TASK_VERBS)}],
    decision = "allow",
)

# These write or send files, or undo the work of others, so a person is asked first.
prefix_rule(pattern = ["knoot", {json.dumps(grants.ASKED_FIRST)}], decision = "prompt")
prefix_rule(
    pattern = ["knoot", "task", {json.dumps(grants.TASK_VERBS_ASKED_FIRST)}],
    decision = "prompt",
)
prefix_rule(pattern = ["knoot", "release", "--force"], decision = "prompt")
"""
TRUST_STEP = (
    "start `codex` in this repository once, trust the folder, and approve the hooks when it asks "
    "(or under /hooks). Until then it skips them without a word."
)


def lacks_trust(root: Path, main_root: Path) -> str:
    """What this user's Codex does not trust yet, if anything. Worktrees share their trust."""
    if not trusts_folder(root, main_root):
        return "this folder"
    states = _table(_table(switches.read(switches.codex_config()), "hooks"), "state")
    for key, trusted in trusted_hooks(main_root).items():
        state = _table(states, key)
        if state.get("trusted_hash") != trusted["trusted_hash"] or state.get("enabled") is False:
            return "knoot's hooks"
    return ""


def trusts_folder(root: Path, main_root: Path) -> bool:
    projects = _table(switches.read(switches.codex_config()), "projects")
    return any(_table(projects, str(x)).get("trust_level") == "trusted" for x in (root, main_root))


def trusted_hooks(main_root: Path) -> dict[str, dict[str, str]]:
    """What Codex stores once knoot's hooks are approved. It vouches for no other command."""
    hooks, states = HooksFile.read(main_root / CODEX.hooks_file), {}
    for event in CODEX.moments:
        group, index = hooks.position(CODEX, event) or (0, 0)
        states[f"{hooks.path}:{snake_case(event)}:{group}:{index}"] = {"trusted_hash": _hash(event)}
    return states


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
