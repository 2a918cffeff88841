"""What knoot has in an agent's JSON settings besides hooks: its MCP server, and permissions."""

from dataclasses import dataclass, field

from knoot.agents.base import Json
from knoot.agents.install.settings_file import Unfit

SERVER: Json = {"command": "knoot", "args": ["mcp"]}


@dataclass
class Server:
    """`knoot mcp`, under `mcpServers`. What the entry's owner has set up is left as it is."""

    options: Json = field(default_factory=dict)  # for a new entry
    needed: Json = field(default_factory=dict)  # these are added to an old one too

    def add(self, settings: Json) -> None:
        servers = servers_in(settings.setdefault("mcpServers", {}))
        entry = servers.setdefault("knoot", SERVER | self.options)
        for name, value in self.needed.items():
            servers_in(entry).setdefault(name, value)

    def remove(self, settings: Json) -> None:
        servers = servers_in(settings.get("mcpServers", {}))
        if servers.pop("knoot", None) is not None and not servers:
            del settings["mcpServers"]


def servers_in(table: object) -> Json:
    if not isinstance(table, dict):
        raise Unfit("its MCP servers are not a table of names")
    return table


@dataclass
class Lists:
    """Rules of ours in lists that have their owner's too."""

    wanted: dict[str, list[str]]  # by the list's `name` or `table.name`

    def add(self, settings: Json) -> None:
        # The first time, a rule that its owner has too is added again, so theirs outlives ours.
        is_there = self._is_there(settings)
        for place, wanted in self.wanted.items():
            table, _, name = place.rpartition(".")
            holder = settings.setdefault(table, {}) if table else settings
            rules = holder.setdefault(name, [])
            rules += [x for x in wanted if not (is_there and x in rules)]

    def remove(self, settings: Json) -> None:
        for place, wanted in self.wanted.items() if self._is_there(settings) else ():
            rules = _list(settings, place)
            ours = [x for x in wanted if x in rules]
            for rule in ours:
                del rules[max(at for at, x in enumerate(rules) if x == rule)]
            if ours and not rules:
                table, _, name = place.rpartition(".")
                del (settings[table] if table else settings)[name]
                if table and not settings[table]:
                    del settings[table]

    def _is_there(self, settings: Json) -> bool:
        """JSON has no place for a mark. A person writes a few of the rules, and `init` them all."""
        found = [
            x in _list(settings, place) for place, wanted in self.wanted.items() for x in wanted
        ]
        return found.count(True) > len(found) / 2


def _list(settings: Json, place: str) -> list[object]:
    table, _, name = place.rpartition(".")
    holder = settings.get(table, {}) if table else settings
    rules = holder.get(name, []) if isinstance(holder, dict) else None
    if not isinstance(rules, list):
        raise Unfit(f'"{place}" is not a list')
    return rules
