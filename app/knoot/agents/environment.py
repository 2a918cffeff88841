"""What a command's variables say of the agent that it was run from."""

from collections.abc import Mapping

SESSION_VARIABLES = ("CLAUDE_CODE_SESSION_ID", "CODEX_SESSION_ID")


def session_ids(variables: Mapping[str, str]) -> list[str]:
    return [variables[name] for name in SESSION_VARIABLES if name in variables]


def lends_terminal(variables: Mapping[str, str]) -> bool:
    """Whether a terminal is an agent's, and so no sign of a person."""
    return "GEMINI_CLI" in variables
