"""The `hooks` line of `knoot status`."""

import shutil
from pathlib import Path

from knoot.agents import codex, install, switches
from knoot.agents.base import Client
from knoot.agents.clients import CLAUDE, CLIENTS, CODEX, DEFAULT_CLIENTS
from knoot.core.checkup import Check, Level
from knoot.core.text import word
from knoot.git.files import read_bytes
from knoot.git.worktree import Worktree


def check(worktree: Worktree) -> Check:
    """Raises Problem."""
    found = [x for client in CLIENTS.values() if (x := _hooks_of(worktree, client))]
    if not found:
        return Check("hooks", "FAIL", "not installed", "Run `knoot init`.")
    levels = {check.level for check in found}
    level: Level = "FAIL" if "FAIL" in levels else "warn" if "warn" in levels else "ok"
    fixes = dict.fromkeys(check.fix for check in found if check.fix)
    return Check("hooks", level, "; ".join(check.detail for check in found), " ".join(fixes))


def _hooks_of(worktree: Worktree, client: Client) -> Check | None:
    """None if this client has none of our hooks."""
    root, main_root = Path(worktree.root), Path(worktree.main_root)
    shared = install.HooksFile.read((main_root if client is CODEX else root) / client.hooks_file)
    local = []
    if client is CLAUDE:
        local = [install.HooksFile.read(x / install.CLAUDE_LOCAL_FILE) for x in (root, main_root)]
    files = [shared, *local]
    if not any(file.has_ours() for file in files):
        return None

    def check(level: Level, detail: str = "", fix: str = "") -> Check:
        return Check(client.name, level, f"{client.title} {detail}".strip(), fix)

    if off := switches.turned_off(client, root, main_root):
        detail = f"has its hooks turned off by {off.name} in {word(str(off.path))}"
        return check("FAIL", detail, f"Remove {off.name} there, or ask whoever manages that file.")
    if all(file.missing(client) for file in files):
        fix = f"Run `knoot init{f' --agent {client.name}' * (client not in DEFAULT_CLIENTS)}`."
        if any(file.has_all_events(client) for file in files):
            return check("warn", "has old hooks", fix)
        return check("FAIL", "lacks some hooks", fix)
    if local and all(file.missing(client) for file in local):
        return check("warn", "has none when started in a subdirectory", "Run `knoot init`.")
    rules = read_bytes(str(root / codex.RULES_FILE)).splitlines() if client is CODEX else []
    if rules and rules != codex.RULES.encode().splitlines():
        return check("warn", "has other rules for what it runs unasked", "Run `knoot init`.")
    if client is CODEX and shutil.which("codex") and (what := codex.lacks_trust(root, main_root)):
        return check("warn", f"does not trust {what} yet", f"To trust it, {codex.TRUST_STEP}")
    return check("ok")
