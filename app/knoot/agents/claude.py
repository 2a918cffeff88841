"""What Claude Code needs besides hooks: leave to run our commands, in its sandbox too."""

from collections.abc import Iterator

from knoot.agents import grants
from knoot.agents.settings_file import Json, SettingsFile, untouched

_COORDINATING = [*grants.COORDINATING, *(f"task {verb}" for verb in grants.TASK_VERBS)]

# By the place of each list in the settings. Claude Code matches each part of a chain by itself,
# and asks about a redirect or a substitution.
GRANTS = {
    ("permissions", "allow"): [
        *(f"Bash(knoot {command} *)" for command in _COORDINATING),
        "Bash(knoot rescue)",
        "mcp__knoot",
    ],
    ("permissions", "ask"): ["Bash(knoot release *--force*)"],
    ("sandbox", "excludedCommands"): [
        f"knoot {command} *" for command in (*grants.COORDINATING, *grants.ASKED_FIRST, "task")
    ],
    ("enabledMcpjsonServers",): ["knoot"],
}


def grant(file: SettingsFile) -> bool:
    """Whether its settings had to change. The caller saves them."""
    lists = dict(_lists(file))
    # The first time, a rule that its owner has too is added again, so that theirs outlives ours.
    present = lists if _is_granted(lists) else {place: [] for place in lists}
    missing = {place: [x for x in GRANTS[place] if x not in present[place]] for place in lists}
    for (*tables, name), rules in missing.items():
        if rules:
            _table(file.settings, tables).setdefault(name, []).extend(rules)
    return any(missing.values())


def revoke(file: SettingsFile) -> bool:
    lists = dict(_lists(file))
    if not _is_granted(lists):
        return False
    for (*tables, name), rules in lists.items():
        ours = [x for x in GRANTS[*tables, name] if x in rules]
        for rule in ours:
            del rules[max(at for at, x in enumerate(rules) if x == rule)]
        if ours and not rules:
            del _table(file.settings, tables)[name]
            if tables and not file.settings[tables[0]]:
                del file.settings[tables[0]]
    return True


def _is_granted(lists: dict[tuple[str, ...], list[object]]) -> bool:
    """JSON has no place for a mark. A person writes a few of these rules, and `init` them all."""
    found = [rule in lists[place] for place, rules in GRANTS.items() for rule in rules]
    return found.count(True) > len(found) / 2


def _lists(file: SettingsFile) -> Iterator[tuple[tuple[str, ...], list[object]]]:
    for place in GRANTS:
        *tables, name = place
        table = file.settings.get(tables[0], {}) if tables else file.settings
        rules = table.get(name, []) if isinstance(table, dict) else None
        if not isinstance(rules, list):
            raise untouched(file.path, f'"{".".join(place)}" is not a list')
        yield place, rules


def _table(settings: Json, names: list[str]) -> Json:
    table: Json = settings.setdefault(names[0], {}) if names else settings
    return table
