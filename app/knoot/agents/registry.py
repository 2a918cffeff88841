"""The agent CLIs that there are: every `Client` that a module of this package makes."""

import os
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from knoot.agents.base import Client

_SHARED = {"base", "calls", "environment", "grants", "install", "intent", "registry", "summary"}
_SHARED |= {"thinning", "tools"}


def _discover() -> Iterator[Client]:
    for file in os.listdir(os.path.dirname(__file__)):  # pkgutil would import `inspect`
        if (name := file.removesuffix(".py")).isidentifier() and name[0] != "_":
            made = () if name in _SHARED else vars(import_module(f"{__package__}.{name}")).values()
            yield from (x for x in made if isinstance(x, Client))


CLIENTS = {
    client.name: client
    for client in sorted(
        _discover(), key=lambda x: (not x.is_default, not x.can_be_enrolled, x.name)
    )
}
ENROLLABLE = {name: client for name, client in CLIENTS.items() if client.can_be_enrolled}
DEFAULTS = [client for client in CLIENTS.values() if client.is_default]
BOT_ADAPTERS = {name: client.bot for name, client in CLIENTS.items() if client.bot}

# Whose values belong to one session of an agent, and to nothing that is started from it.
PER_SESSION = {x for c in CLIENTS.values() for x in (*c.session_variables, *c.nesting_variables)}
HOME_VARIABLES = [name for client in CLIENTS.values() for name in client.home_variables]
SETTINGS_PATHS = [path for client in CLIENTS.values() for path in client.settings_paths]


def is_proven_by_any_hook(name: str, root: Path) -> bool:
    """Whether a hook of that agent's that fired in a bot shows that those for tools will."""
    return name in BOT_ADAPTERS and BOT_ADAPTERS[name].is_proven_by_any_hook(root)


def calls_tools_unasked(mcp_name: str) -> bool:
    """Whether the MCP client that gives itself that name asks nobody before it calls our tools."""
    return any(mcp_name.startswith(x) for c in CLIENTS.values() if (x := c.unasking_mcp_name))
