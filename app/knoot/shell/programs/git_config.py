"""Git's configuration, as a command would find it part-way through.

Git itself is asked, since only it knows where its files are and which includes apply.
"""

import os
import subprocess
from functools import cached_property

from knoot.git.worktree import git_environment
from knoot.shell.context import GitSetting, Shell
from knoot.shell.options import Options
from knoot.shell.text import HOLE, is_known, lines

PATIENCE_SECONDS = 0.5
_SCOPES = ("unknown", "system", "global", "local", "worktree", "command")  # the last one wins
_PLACES = ("HOME", "XDG_CONFIG_HOME")


class Config:
    def __init__(self, shell: Shell, options: Options) -> None:
        """`options` are git's own, which come before the subcommand."""
        self._shell = shell
        self._given = []
        self.spelled: list[str] = []  # the options that set something, for an alias to inherit
        for option, pair in options.given:
            key, equals, value = pair.partition("=")
            if option == "--config-env":
                value = "".join(shell.variables.get(value, [HOLE]))
            if option in ("-c", "--config-env"):
                self._given.append(GitSetting("command", key.lower(), value if equals else "true"))
                self.spelled += [option, pair]

    def is_on(self, *keys: str, default: bool = False) -> bool:
        """By the first of `keys` that is set. If we cannot tell, the command is unreadable."""
        value = next((x for x in map(self.value, keys) if x is not None), None)
        if value is not None and not is_known(value):
            self._shell.unlisted()
        return default if value is None or not is_known(value) else is_true(value)

    def value(self, key: str) -> str | None:
        if (given := _last(key, self._given)) is not None:
            return given
        if self._stored is None:
            return HOLE
        return _last(key, [*self._stored, *self._shell.findings.git_settings])

    @cached_property
    def _stored(self) -> list[GitSetting] | None:
        shell = self._shell
        exported = {
            name: "".join(value)
            for name, value in shell.variables.items()
            if name in shell.exported and (name in _PLACES or name.startswith("GIT_CONFIG_"))
        }
        if not is_known(shell.cwd, *exported.values()):
            return None
        asked = (shell.cwd, *sorted(exported.items()))
        if asked not in shell.findings.git_listings:
            shell.findings.git_listings[asked] = _ask_git(shell, exported)
        return shell.findings.git_listings[asked]


def note_change(shell: Shell, arguments: list[str]) -> bool:
    """Follows `git config`. Returns whether it does more than look."""
    options = Options(arguments, "-f --file --type --default --comment --value")
    words = options.operands
    verb = words.pop(0) if words and "." not in words[0] and is_known(words[0]) else ""
    unsets = verb == "unset" or options.has("--unset --unset-all")
    if verb in ("get", "list") or any(name.startswith("--get") for name, _ in options.given):
        return False
    if target := options.value("-f --file"):
        if unsets or len(words) > 1:
            shell.edit([target])
    elif words and (unsets or len(words) > 1):
        scope = next((x for x in _SCOPES if options.has(f"--{x}")), "local")
        value = HOLE if not shell.is_sure else None if unsets else words[1]
        shell.findings.git_settings.append(GitSetting(scope, words[0].lower(), value))
    return bool(verb) or unsets or len(words) > 1 or options.has("-e --edit --remove-section")


def is_true(value: str) -> bool:
    return value.lower() not in ("", "0", "false", "no", "off")


def _last(key: str, settings: list[GitSetting]) -> str | None:
    by_scope = {x.scope: x.value for x in settings if x.key == key.lower()}
    return next((x for x in map(by_scope.get, reversed(_SCOPES)) if x is not None), None)


def _ask_git(shell: Shell, exported: dict[str, str]) -> list[GitSetting] | None:
    try:
        listing = subprocess.run(
            ["git", "config", "--list", "--show-scope", "-z"],
            cwd=shell.cwd,
            env=git_environment() | exported,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=PATIENCE_SECONDS,
            check=True,
        ).stdout
    except subprocess.TimeoutExpired:
        shell.findings.effects.failure = "Git took too long to list its configuration."
        return None
    except (OSError, ValueError, subprocess.CalledProcessError):
        return None
    fields = lines(os.fsdecode(listing), "\0")
    entries = zip(fields[::2], (entry.partition("\n") for entry in fields[1::2]), strict=False)
    return [
        GitSetting(scope, key.lower(), value if has_value else "true")
        for scope, (key, has_value, value) in entries
    ]
