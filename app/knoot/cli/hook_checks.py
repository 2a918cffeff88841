"""The `hooks` line of `knoot status`."""

from knoot.agents.base import Client, Installed
from knoot.agents.registry import ENROLLABLE
from knoot.core.checkup import Check, Level
from knoot.core.text import word
from knoot.git.worktree import Worktree


def check(worktree: Worktree) -> Check:
    """Raises Problem."""
    found = [x for client in ENROLLABLE.values() if (x := _hooks_of(worktree, client))]
    if not found:
        return Check("hooks", "FAIL", "not installed", "Run `knoot init`.")
    levels = {check.level for check in found}
    level: Level = "FAIL" if "FAIL" in levels else "warn" if "warn" in levels else "ok"
    fixes = dict.fromkeys(check.fix for check in found if check.fix)
    return Check("hooks", level, "; ".join(check.detail for check in found), " ".join(fixes))


def _hooks_of(worktree: Worktree, client: Client) -> Check | None:
    """None if this client has none of our hooks."""
    if (
        not client.may_be_set_up(worktree)
        or (installed := client.hooks_in(worktree)) is Installed.NONE
    ):
        return None

    def check(level: Level, detail: str = "", fix: str = "") -> Check:
        return Check(client.name, level, f"{client.title} {detail}".strip(), fix)

    if off := client.switch_off(worktree):
        detail = f"has its hooks turned off by {off.name} in {word(str(off.path))}"
        return check("FAIL", detail, f"Remove {off.name} there, or ask whoever manages that file.")
    fix = f"Run `knoot init{'' if client.is_default else f' --agent {client.name}'}`."
    if installed is Installed.SOME:
        return check("FAIL", "lacks some hooks", fix)
    if installed is Installed.OLD:
        return check("warn", "has old hooks", fix)
    flaw = client.flaw(worktree)
    return check("warn", flaw.detail, flaw.fix) if flaw else check("ok")
