"""What an agent's module builds its `files` from. Each can be added, removed and checked."""

from knoot.agents.install.files import JsonFile, OwnFile, TomlFile
from knoot.agents.install.hooks import (
    NO_EMPTY_BOT,
    TIMEOUT_SECONDS,
    WAKER,
    FlatHooks,
    Hooks,
    command,
    hook,
    is_ours,
)
from knoot.agents.install.parts import Lists, Server
from knoot.agents.install.settings_file import SettingsFile

__all__ = [
    "NO_EMPTY_BOT", "TIMEOUT_SECONDS", "WAKER", "FlatHooks", "Hooks", "JsonFile", "Lists",
    "OwnFile", "Server", "SettingsFile", "TomlFile", "command", "hook", "is_ours",
]  # fmt: skip
