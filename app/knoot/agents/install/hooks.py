"""knoot's hooks in an agent's JSON settings."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from knoot.agents.base import Client, Installed, Json
from knoot.agents.install.settings_file import Unfit

# Some agents allow no more at the end of a session. The hook gives up by itself before then.
TIMEOUT_SECONDS = 3
_PATH = "$PATH:$HOME/.local/bin"
WAKER = (
    f'PATH="{_PATH}"; command -v knoot >/dev/null && exec knoot hook --wake; cat >/dev/null || true'
)
# For an agent that passes on a variable that was not set as empty. This one counts by being there.
NO_EMPTY_BOT = '[ "${KNOOT_BOT-}" ] || unset KNOOT_BOT; '
_NOT_INSTALLED = json.dumps(
    {"systemMessage": "knoot is not installed here, so coordination is off in this repository."}
)
# A command that does nothing but run our hook, as `init` writes it or as people have by hand.
_OURS = re.compile(
    rf"({re.escape(NO_EMPTY_BOT)})?"
    r'\{ PATH="[^"]*" knoot-hook --agent [\w-]+ \|\| .*; \} 2>/dev/null'
    r"|PATH=\S+; command -v knoot >/dev/null && exec knoot hook --wake; .*"
    r"|(\S*/)?knoot[- ]hook( --agent[ =][\w-]+)?( 2>/dev/null)?( \|\| true)?"
)


def command(agent: str, event: str, path: str = _PATH) -> str:
    """An agent may trust a hook by its hash, and skip a changed one in silence: keep this stable.

    Without knoot it still reads its input and exits 0, so that no agent shows a failed hook.
    """
    otherwise = "cat >/dev/null || true"
    if event == "SessionStart":
        otherwise = f"""case "$(cat)" in *'"startup"'*) echo '{_NOT_INSTALLED}';; esac"""
    return f'{{ PATH="{path}" knoot-hook --agent {agent} || {otherwise}; }} 2>/dev/null'


def hooks_for(client: Client) -> dict[str, list[Json]]:
    """By event: the usual hook, for each of its `moments`."""
    commands = {event: command(client.name, event) for event in client.moments}
    return {
        event: [{"type": "command", "command": text, "timeout": TIMEOUT_SECONDS}]
        for event, text in commands.items()
    }


def is_ours(hook: object) -> bool:
    command = hook.get("command") if isinstance(hook, dict) else None
    return isinstance(command, str) and bool(_OURS.fullmatch(command.strip()))


@dataclass
class Hooks:
    """`{"hooks": {EVENT: [{"hooks": [HOOK]}]}}`, where a group may have a `matcher`."""

    wanted: dict[str, list[Json]]  # by event
    not_events: Sequence[str] = ()  # settings that may stand among them

    def positions(self, settings: Json) -> dict[str, tuple[int, int]]:
        """The group and the place in it of our current hook, for each event that has it."""
        found: dict[str, tuple[int, int]] = {}
        for event, groups in self._groups(settings).items():
            wanted = self.wanted.get(event)
            for number, group in enumerate(groups):
                if wanted and all(x in _unconditional(group) for x in wanted):
                    found.setdefault(event, (number, group["hooks"].index(wanted[0])))
        return found

    def installed(self, settings: Json) -> Installed:
        if len(self.positions(settings)) == len(self.wanted):
            return Installed.ALL
        events = self._groups(settings)
        hooks = (
            [x for y in events.get(event, ()) for x in _unconditional(y)] for event in self.wanted
        )
        if all(any(map(is_ours, of_event)) for of_event in hooks):
            return Installed.OLD
        has_any = any(_has_ours(group) for groups in events.values() for group in groups)
        return Installed.SOME if has_any else Installed.NONE

    def add(self, settings: Json) -> None:
        present = self.positions(settings)
        for event, hooks in self.wanted.items():
            if event not in present:
                self._strip(settings, event)
                # Last, since an agent's trust in other people's hooks may go by their position.
                entries = settings.setdefault("hooks", {}).setdefault(event, [])
                entries += self._entries(hooks)

    def remove(self, settings: Json) -> None:
        for event in (events := self._groups(settings)):
            self._strip(settings, event)
        if events and not settings["hooks"]:
            del settings["hooks"]

    def _strip(self, settings: Json, event: str) -> None:
        groups = self._groups(settings).get(event, [])
        for number in reversed([at for at, group in enumerate(groups) if _has_ours(group)]):
            groups[number]["hooks"] = [x for x in groups[number]["hooks"] if not is_ours(x)]
            if not groups[number]["hooks"]:
                del settings["hooks"][event][number]
            if not settings["hooks"][event]:
                del settings["hooks"][event]

    def _groups(self, settings: Json) -> dict[str, list[Json]]:
        """By event."""
        if not isinstance(hooks := settings.get("hooks", {}), dict):
            raise Unfit('"hooks" is not an object')
        events = {event: x for event, x in hooks.items() if event not in self.not_events}
        for event, groups in events.items():
            if not isinstance(groups, list) or not all(
                isinstance(x, dict) and isinstance(x.get("hooks", []), list) for x in groups
            ):
                raise Unfit(f"the hooks for {json.dumps(event)} are not a list of groups")
        return events

    def _entries(self, hooks: list[Json]) -> list[Json]:
        return [{"hooks": hooks}]


class FlatHooks(Hooks):
    """`{"version": 1, "hooks": {EVENT: [HOOK]}}`, with one hook of ours for each event."""

    def add(self, settings: Json) -> None:
        settings.setdefault("version", 1)
        super().add(settings)

    def remove(self, settings: Json) -> None:
        had_ours = self.installed(settings) is not Installed.NONE
        super().remove(settings)
        if had_ours and settings == {"version": 1}:
            settings.clear()

    def _groups(self, settings: Json) -> dict[str, list[Json]]:
        return {
            event: [{"matcher": x.get("matcher"), "hooks": [x]} for x in hooks]
            for event, hooks in super()._groups(settings).items()
        }

    def _entries(self, hooks: list[Json]) -> list[Json]:
        return hooks


def _unconditional(group: Json) -> list[object]:
    return group.get("hooks", []) if group.get("matcher") is None else []


def _has_ours(group: Json) -> bool:
    return any(map(is_ours, group.get("hooks", ())))
