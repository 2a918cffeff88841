"""What a command's variables say of the agent that it was run from.

Every command asks the first two, so they go by the daemon's table, and load no agent's module.
"""

from collections.abc import Mapping

from knoot.shim import agent_table


def session_ids(variables: Mapping[str, str]) -> list[str]:
    return [variables[name] for name in _names("session-variable") if name in variables]


def lends_terminal(variables: Mapping[str, str]) -> bool:
    """Whether a terminal is an agent's, and so no sign of a person."""
    return any(name in variables for name in _names("terminal-variable"))


def is_sandboxed(variables: Mapping[str, str]) -> bool:
    from knoot.agents.registry import CLIENTS

    return any(name in variables for x in CLIENTS.values() for name in x.sandbox_variables)


def granting_by_prefix(variables: Mapping[str, str]) -> str:
    """The title of the agent that runs this, if its rules see only how a command starts."""
    from knoot.agents.registry import CLIENTS

    running = (x for x in CLIENTS.values() if not variables.keys().isdisjoint(x.session_variables))
    return next((client.title for client in running if client.grants_by_prefix), "")


def _names(kind: str) -> list[str]:
    if not (text := agent_table.stored()):
        from knoot.agents import registry, summary

        text = summary.table(registry.CLIENTS.values())
    return agent_table.AgentTable(text).names(kind)
