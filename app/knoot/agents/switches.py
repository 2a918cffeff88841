"""Settings that turn a client's hooks off, in whichever of its files they are."""

import json
import os
import sys
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from knoot.agents import install, json_text, mcp_setup
from knoot.agents.base import Client
from knoot.agents.clients import CLAUDE, CODEX, GEMINI

_IS_MACOS = sys.platform == "darwin"
_SUPPORT = Path("/Library/Application Support")
CLAUDE_MANAGED = _SUPPORT / "ClaudeCode" if _IS_MACOS else Path("/etc/claude-code")
CODEX_MANAGED = Path("/etc/codex")
GEMINI_MANAGED = _SUPPORT / "GeminiCli" if _IS_MACOS else Path("/etc/gemini-cli")


@dataclass(frozen=True)
class Setting:
    path: Path
    name: str
    value: Any


def turned_off(client: Client, root: Path, main_root: Path) -> Setting | None:
    """The setting that keeps this client from running our hooks here."""
    if client is CLAUDE:
        return next(_of_claude(root, main_root), None)
    return next(_of_codex(root) if client is CODEX else _of_gemini(root), None)


def codex_config() -> Path:
    return _place("CODEX_HOME", "~/.codex") / "config.toml"


def read(path: Path) -> dict[str, Any]:
    """Empty for a file that its client could not read either."""
    try:
        text = path.read_text("utf-8-sig")
        is_toml = path.suffix == ".toml"
        settings = tomllib.loads(text) if is_toml else json.loads(json_text.without_comments(text))
    except (OSError, ValueError):
        return {}
    return settings if isinstance(settings, dict) else {}


# Each list of files starts with the one that overrules the rest.


def _of_claude(root: Path, main_root: Path) -> Iterator[Setting]:
    own = _place("CLAUDE_CONFIG_DIR", "~/.claude")
    managed = [
        own / "remote-settings.json",  # its copy of what the organisation's server has set
        *sorted(CLAUDE_MANAGED.glob("managed-settings.d/[!.]*.json"), reverse=True),
        CLAUDE_MANAGED / "managed-settings.json",
    ]
    local = [folder / install.CLAUDE_LOCAL_FILE for folder in (root, main_root)]
    for last in (root / CLAUDE.hooks_file, own / "settings.json"):  # neither overrules the other
        yield from _deciding([*managed, *local, last], "disableAllHooks", off=True)
    yield from _deciding(managed, "allowManagedHooksOnly", off=True)
    lock = next(_settings(managed, "strictPluginOnlyCustomization"), None)
    if lock and (lock.value is True or (isinstance(lock.value, list) and "hooks" in lock.value)):
        yield lock


def _of_codex(root: Path) -> Iterator[Setting]:
    required = CODEX_MANAGED / "requirements.toml"
    files = [
        required,
        CODEX_MANAGED / "managed_config.toml",
        root / mcp_setup.FILES[CODEX.name],
        codex_config(),
        CODEX_MANAGED / "config.toml",
    ]
    yield from _deciding(files, "features.hooks", "features.codex_hooks", off=False)
    yield from _deciding([required], "allow_managed_hooks_only", off=True)


def _of_gemini(root: Path) -> Iterator[Setting]:
    system = _place("GEMINI_CLI_SYSTEM_SETTINGS_PATH", GEMINI_MANAGED / "settings.json")
    files = [
        system,
        root / GEMINI.hooks_file,
        _place("GEMINI_CLI_HOME", "~") / GEMINI.hooks_file,
        _place("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", system.parent / "system-defaults.json"),
    ]
    yield from _deciding(files, "hooksConfig.enabled", off=False)
    for listed in _settings(files, "hooksConfig.disabled"):  # these lists add up
        commands = listed.value if isinstance(listed.value, list) else []
        if any(install.is_ours({"command": command}) for command in commands):
            yield listed


def _deciding(files: Sequence[Path], *names: str, off: bool) -> Iterator[Setting]:
    """The first of `names` that is set anywhere decides."""
    first = next((x for name in names for x in _settings(files, name)), None)
    if first and first.value is off:
        yield first


def _settings(files: Iterable[Path], name: str) -> Iterator[Setting]:
    for path in files:
        value: Any = read(path)
        for key in name.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None:
            yield Setting(path, name, value)


def _place(variable: str, usual: str | Path) -> Path:
    return Path(os.environ.get(variable) or usual).expanduser()
