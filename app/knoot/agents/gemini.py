"""Getting knoot's variables past Gemini CLI.

It keeps those named like secrets from MCP servers, and from hooks if redaction is on. Under GitHub
Actions it keeps back nearly all. But it fills in `$NAME` and `${NAME:-}` throughout its settings,
before any of that, and passes on what an entry's `env` then holds.
"""


def _passing(*names: str) -> dict[str, str]:
    return {f"KNOOT_{name}": f"${{KNOOT_{name}:-}}" for name in names}


FOR_SERVER = _passing("HOME", "USER", "TOKEN", "RELAY_URL")
FOR_HOOKS = FOR_SERVER | _passing("OFF", "INTENT", "BOT")
# It leaves `${NAME-}` to the shell. Otherwise a folder's name would be run as part of the command,
# and the hook would look new to it whenever PATH changed.
PATH = "${PATH-}:${HOME-}/.local/bin"
# A variable that was not set arrives empty, and this one counts by being there.
NO_EMPTY_BOT = '[ "${KNOOT_BOT-}" ] || unset KNOOT_BOT; '
