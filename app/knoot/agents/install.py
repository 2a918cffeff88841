"""Adding knoot's hooks to the agents' settings files, and taking them out again."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from knoot.agents import claude, gemini
from knoot.agents.base import Client
from knoot.agents.clients import CLAUDE, GEMINI
from knoot.agents.settings_file import Json, SettingsFile, untouched

# Claude Code started in a subdirectory skips settings.json, but not this file. It runs a
# command that is in both only once.
CLAUDE_LOCAL_FILE = ".claude/settings.local.json"
_NOT_INSTALLED = json.dumps(
    {"systemMessage": "knoot is not installed here, so coordination is off in this repository."}
)
# A command that does nothing but run our hook, as `init` writes it or as people have by hand.
_OURS = re.compile(
    rf"({re.escape(gemini.NO_EMPTY_BOT)})?"
    r'\{ PATH="[^"]*" knoot-hook --agent \w+ \|\| .*; \} 2>/dev/null'
    r"|PATH=\S+; command -v knoot >/dev/null && exec knoot hook --wake; .*"
    r"|(\S*/)?knoot[- ]hook( --agent[ =]\w+)?( 2>/dev/null)?( \|\| true)?"
)


def definition(client: Client, event: str) -> Json:
    """Codex trusts a hook by the hash of this, and skips a changed one in silence: keep it stable.

    Without knoot it still reads its input and exits 0, so that no client shows a failed hook.
    """
    otherwise = "cat >/dev/null || true"
    if event == "SessionStart":
        otherwise = f"""case "$(cat)" in *'"startup"'*) echo '{_NOT_INSTALLED}';; esac"""
    path = gemini.PATH if client is GEMINI else "$PATH:$HOME/.local/bin"
    command = f'{{ PATH="{path}" knoot-hook --agent {client.name} || {otherwise}; }} 2>/dev/null'
    hook = {"type": "command", "command": command, "timeout": client.timeout}
    if client is GEMINI:
        hook |= {"command": gemini.NO_EMPTY_BOT + command, "env": gemini.FOR_HOOKS}
    return hook


def definitions(client: Client, event: str) -> list[Json]:
    if client is not CLAUDE or event != "Stop":
        return [definition(client, event)]
    waker = 'PATH="$PATH:$HOME/.local/bin"; command -v knoot >/dev/null && exec knoot hook --wake'
    waiting = {
        "command": f"{waker}; cat >/dev/null || true",
        "timeout": 86_400,
        "asyncRewake": True,
    }
    return [definition(client, event), {"type": "command", **waiting}]


def files_of(client: Client) -> list[str]:
    return [client.hooks_file, CLAUDE_LOCAL_FILE] if client is CLAUDE else [client.hooks_file]


def is_ours(hook: object) -> bool:
    command = hook.get("command") if isinstance(hook, dict) else None
    return isinstance(command, str) and bool(_OURS.fullmatch(command.strip()))


@dataclass
class HooksFile(SettingsFile):
    def __post_init__(self) -> None:
        if not isinstance(self.settings.get("hooks", {}), dict):
            raise untouched(self.path, '"hooks" is not an object')
        for event, groups in _events(self.settings).items():
            if not isinstance(groups, list) or not all(
                isinstance(group, dict) and isinstance(group.get("hooks", []), list)
                for group in groups
            ):
                why = f"the hooks for {json.dumps(event)} are not a list of groups"
                raise untouched(self.path, why)

    def position(self, client: Client, event: str) -> tuple[int, int] | None:
        """The group and the place in it of our current hook for an event."""
        wanted = definitions(client, event)
        for group_index, group in enumerate(self.settings.get("hooks", {}).get(event, ())):
            if group.get("matcher") is None and all(x in group.get("hooks", ()) for x in wanted):
                return group_index, group["hooks"].index(wanted[0])
        return None

    def missing(self, client: Client) -> list[str]:
        return [event for event in client.moments if self.position(client, event) is None]

    def has_ours(self) -> bool:
        events = _events(self.settings).values()
        return any(
            is_ours(x) for groups in events for group in groups for x in group.get("hooks", ())
        )

    def has_all_events(self, client: Client) -> bool:
        """Whether each has a hook of ours, though perhaps not as it would be written today."""
        events = _events(self.settings)
        return all(
            any(
                group.get("matcher") is None and any(map(is_ours, group.get("hooks", ())))
                for group in events.get(event, ())
            )
            for event in client.moments
        )

    def add(self, client: Client) -> bool:
        """Whether the file had to change."""
        missing = self.missing(client)
        for event in missing:
            self._strip(event)
            # Last, since Codex's trust in other people's hooks goes by their position.
            groups = self.settings.setdefault("hooks", {}).setdefault(event, [])
            groups.append({"hooks": definitions(client, event)})
        has_changed = (client is CLAUDE and claude.grant(self)) or bool(missing)
        if has_changed:
            self.save()
        return has_changed

    def remove(self, client: Client) -> bool:
        had_hooks = self.has_ours()
        for event in _events(self.settings):
            self._strip(event)
        if had_hooks and not self.settings["hooks"]:
            del self.settings["hooks"]
        has_changed = (client is CLAUDE and claude.revoke(self)) or had_hooks
        if has_changed:
            self.save()
        return has_changed

    def _strip(self, event: str) -> None:
        groups = self.settings.get("hooks", {}).get(event, [])
        for group in [group for group in groups if any(map(is_ours, group.get("hooks", ())))]:
            group["hooks"] = [hook for hook in group["hooks"] if not is_ours(hook)]
            if not group["hooks"]:
                groups.remove(group)
            if not groups:
                del self.settings["hooks"][event]


def _events(settings: Json) -> Json:
    """Gemini CLI lets three settings of its own stand among the events."""
    hooks: Json = settings.get("hooks", {})
    return {k: v for k, v in hooks.items() if k not in ("enabled", "disabled", "notifications")}


def is_proven_by_any_hook(client_name: str, root: Path) -> bool:
    """Whether one hook that fired shows that those for tools will.

    Claude Code loads its hooks together. Gemini CLI, over ACP, fires some and none for tools.
    """
    files = [HooksFile.read(root / name) for name in files_of(CLAUDE)]
    return client_name == CLAUDE.name and any(not file.missing(CLAUDE) for file in files)
