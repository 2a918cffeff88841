"""Registering `knoot mcp` with the agents, and taking it out again."""

from pathlib import Path

import tomlkit
from tomlkit.exceptions import TOMLKitError

from knoot.agents import gemini
from knoot.agents.base import Client
from knoot.agents.clients import CLAUDE, CODEX, GEMINI
from knoot.agents.settings_file import Json, SettingsFile, read_text, untouched, write_text

FILES = {CLAUDE.name: ".mcp.json", CODEX.name: ".codex/config.toml", GEMINI.name: GEMINI.hooks_file}
MAX_CALL_SECONDS = 3_600
_SERVER: Json = {"command": "knoot", "args": ["mcp"]}
# Codex gives a server a bare environment, and cancels a call that nobody is there to approve.
_FOR_CODEX: Json = _SERVER | {
    "default_tools_approval_mode": "approve",
    "tool_timeout_sec": MAX_CALL_SECONDS + 60,
    "env_vars": ["KNOOT_HOME", "KNOOT_USER", "KNOOT_BOT", "KNOOT_TOKEN", "KNOOT_RELAY_URL"],
}
_FOR_GEMINI: Json = _SERVER | {"timeout": (MAX_CALL_SECONDS + 60) * 1000}
# Codex starts its first turn without the tools of a server that has taken more than a second. To
# mark ours `required` would make it wait too, but then it does not start where knoot is missing.
_GRACE, _GRACE_MS = "mcp_optional_startup_grace_ms", 10_000


def register(root: Path, client: Client, *, is_wanted: bool) -> bool:
    """Whether the file had to change. What an entry's owner has set up is left as it is."""
    path = root / FILES[client.name]
    if client is CODEX:
        return _in_toml(path, is_wanted)
    file = SettingsFile.read(path)
    servers = _table(file.settings.setdefault("mcpServers", {}), path)
    if is_wanted and client is GEMINI:
        entry = _table(servers.setdefault("knoot", dict(_FOR_GEMINI)), path)
        if "env" in entry:
            return False
        entry["env"] = gemini.FOR_SERVER
    elif is_wanted == ("knoot" in servers):
        return False
    elif is_wanted:
        servers["knoot"] = _SERVER
    elif servers.pop("knoot") is not None and not servers:
        del file.settings["mcpServers"]
    file.save()
    return True


def _in_toml(path: Path, is_wanted: bool) -> bool:
    before = read_text(path)
    try:
        document = tomlkit.parse(before)
    except (TOMLKitError, ValueError) as error:
        raise untouched(path, f"it cannot be read as TOML ({error})") from None
    is_there = "knoot" in _table(document.get("mcp_servers", {}), path)
    if (is_there and _GRACE in document) if is_wanted else not is_there:
        return False
    if is_wanted and _GRACE not in document:  # first, since a later line may be within a table
        document = tomlkit.parse(f"{_GRACE} = {_GRACE_MS}\n{before}")
    servers = document.setdefault("mcp_servers", tomlkit.table(is_super_table=True))
    if is_wanted:
        servers.setdefault("knoot", _FOR_CODEX)
    else:
        del servers["knoot"]
        if document.get(_GRACE) == _GRACE_MS:
            del document[_GRACE]
    if (text := document.as_string().rstrip("\n")) or path.is_symlink():
        ending = before[len(before.rstrip("\n")) :] if before else "\n"
        write_text(path, text + ending)
    else:
        path.unlink()
    return True


def _table(servers: object, path: Path) -> Json:
    if not isinstance(servers, dict):
        raise untouched(path, "its MCP servers are not a table of names")
    return servers
