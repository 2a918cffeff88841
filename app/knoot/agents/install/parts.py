"""What knoot has in an agent's JSON settings besides hooks: its MCP server, and permissions."""

from dataclasses import dataclass, field
from pathlib import Path

from knoot.agents.base import Json
from knoot.agents.install.settings_file import SettingsFile, untouched

SERVER: Json = {"command": "knoot", "args": ["mcp"]}


@dataclass
class Server:
    """`knoot mcp`, under `mcpServers`. What the entry's owner has set up is left as it is."""

    options: Json = field(default_factory=dict)  # for a new entry
    needed: Json = field(default_factory=dict)  # these are added to an old one too

    def add(self, file: SettingsFile) -> None:
        servers = servers_in(file.settings.setdefault("mcpServers", {}), file.path)
        entry = servers.setdefault("knoot", SERVER | self.options)
        for name, value in self.needed.items():
            servers_in(entry, file.path).setdefault(name, value)

    def remove(self, file: SettingsFile) -> None:
        servers = servers_in(file.settings.get("mcpServers", {}), file.path)
        if servers.pop("knoot", None) is not None and not servers:
            del file.settings["mcpServers"]


def servers_in(table: object, path: Path) -> Json:
    if not isinstance(table, dict):
        raise untouched(path, "its MCP servers are not a table of names")
    return table


@dataclass
class Lists:
    """Rules of ours in lists that have their owner's too."""

    wanted: dict[str, list[str]]  # by the list's `name` or `table.name`

    def add(self, file: SettingsFile) -> None:
        # The first time, a rule that its owner has too is added again, so theirs outlives ours.
        is_there = self._is_there(file)
        for place, wanted in self.wanted.items():
            table, _, name = place.rpartition(".")
            holder = file.settings.setdefault(table, {}) if table else file.settings
            rules = holder.setdefault(name, [])
            rules += [x for x in wanted if not (is_there and x in rules)]

    def remove(self, file: SettingsFile) -> None:
        for place, wanted in self.wanted.items() if self._is_there(file) else ():
            rules = _list(file, place)
            ours = [x for x in wanted if x in rules]
            for rule in ours:
                del rules[max(at for at, x in enumerate(rules) if x == rule)]
            if ours and not rules:
                table, _, name = place.rpartition(".")
                del (file.settings[table] if table else file.settings)[name]
                if table and not file.settings[table]:
                    del file.settings[table]

    def _is_there(self, file: SettingsFile) -> bool:
        """JSON has no place for a mark. A person writes a few of the rules, and `init` them all."""
        found = [x in _list(file, place) for place, wanted in self.wanted.items() for x in wanted]
        return found.count(True) > len(found) / 2


def _list(file: SettingsFile, place: str) -> list[object]:
    table, _, name = place.rpartition(".")
    holder = file.settings.get(table, {}) if table else file.settings
    rules = holder.get(name, []) if isinstance(holder, dict) else None
    if not isinstance(rules, list):
        raise untouched(file.path, f'"{place}" is not a list')
    return rules
