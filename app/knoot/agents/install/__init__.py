"""The kinds of file that an agent's `files` may be, and the parts that go in them."""

import copy
from dataclasses import dataclass, field
from pathlib import Path

from knoot.agents.base import Installed, Json
from knoot.agents.install import json_text, settings_file
from knoot.agents.install.hooks import (
    NO_EMPTY_BOT,
    TIMEOUT_SECONDS,
    WAKER,
    FlatHooks,
    Hooks,
    command,
    hooks_for,
)
from knoot.agents.install.parts import SERVER, Lists, Server, servers_in
from knoot.agents.install.settings_file import Unfit, read_text, untouched_if_unfit
from knoot.git.files import read_bytes

__all__ = ["NO_EMPTY_BOT", "TIMEOUT_SECONDS", "WAKER", "FlatHooks", "Hooks", "Lists", "Server"]
__all__ += ["JsonFile", "OwnFile", "TomlFile", "command", "hooks_for"]


class JsonFile:
    """One that has its owner's settings too. All the parts are written, or none."""

    def __init__(
        self,
        name: str,
        *parts: Hooks | Server | Lists,
        is_private: bool = False,
        allows_comments: bool = False,
    ) -> None:
        self.name, self.is_private = name, is_private
        self._parts, self._allows_comments = parts, allows_comments
        self.rank = 0 if isinstance(parts[0], Hooks) else 2

    def update(self, root: Path, *, is_wanted: bool) -> bool:
        with untouched_if_unfit(root / self.name):
            settings = copy.deepcopy(before := self._read(root))
            for part in self._parts:
                (part.add if is_wanted else part.remove)(settings)
        if settings != before:
            settings_file.write_json(root / self.name, settings)
        return settings != before

    def hooks(self, root: Path) -> Installed:
        with untouched_if_unfit(root / self.name):
            found = (x.installed(self._read(root)) for x in self._parts if isinstance(x, Hooks))
            return next(found, Installed.NONE)

    def _read(self, root: Path) -> Json:
        text = read_text(root / self.name)
        return settings_file.parse_json(
            json_text.without_comments(text) if self._allows_comments else text
        )


@dataclass
class OwnFile:
    """One that is all ours."""

    name: str
    text: str
    is_private: bool = False
    rank: int = 1

    def update(self, root: Path, *, is_wanted: bool) -> bool:
        if not is_wanted:
            return settings_file.delete(root / self.name)
        if is_due := self.hooks(root) is not Installed.ALL:
            settings_file.write(root / self.name, self.text.encode())
        return is_due

    def hooks(self, root: Path) -> Installed:
        if not (content := read_bytes(str(root / self.name))):
            return Installed.NONE
        is_current = content.replace(b"\r\n", b"\n") == self.text.encode()
        return Installed.ALL if is_current else Installed.OLD


@dataclass
class TomlFile:
    """One that lists MCP servers. What its owner has set is left as it is."""

    name: str
    table: str  # that has the servers
    options: Json  # of ours
    defaults: Json = field(default_factory=dict)  # settings at the top, which come and go with it
    is_private: bool = False
    rank: int = 2

    def hooks(self, root: Path) -> Installed:
        return Installed.NONE

    def update(self, root: Path, *, is_wanted: bool) -> bool:
        import tomlkit  # which `status` and the daemon have no use for

        before = read_text(path := root / self.name)
        with untouched_if_unfit(path):
            try:
                document = tomlkit.parse(before)
            except (tomlkit.exceptions.TOMLKitError, ValueError) as error:
                raise Unfit(f"it cannot be read as TOML ({error})") from None
            is_there = "knoot" in servers_in(document.get(self.table, {}))
        unset = {name: x for name, x in self.defaults.items() if name not in document}
        if (is_there and not unset) if is_wanted else not is_there:
            return False
        if is_wanted:  # they go first, since a later line may be within a table
            document = tomlkit.parse(tomlkit.dumps(unset) + before)
        servers = document.setdefault(self.table, tomlkit.table(is_super_table=True))
        if is_wanted:
            servers.setdefault("knoot", SERVER | self.options)
        else:
            del servers["knoot"]
            for name in [name for name, x in self.defaults.items() if document.get(name) == x]:
                del document[name]
        if (text := document.as_string().rstrip("\n")) or path.is_symlink():
            ending = before[len(before.rstrip("\n")) :] if before else "\n"
            settings_file.write_text(path, text + ending)
        else:
            path.unlink()
        return True
