from collections.abc import Iterable, Sequence
from posixpath import commonprefix

from knoot.foresight.definitions.sources import Files


class Layout:
    """A module is the path of its file. A package with no file of its own ends in a slash.

    None means that it is not in this repository.
    """

    spreads_types = False  # a method can be in another file than its type

    def __init__(self, files: Files) -> None:
        self.files = files

    async def imported(self, importer: str, spelling: str) -> str | None:
        return None

    async def ambient(self, user: str, name: str) -> str | None:
        """The module that a name stands for without being imported."""
        return None

    def child(self, module: str, name: str) -> str | None:
        return None

    def parent(self, module: str) -> str | None:
        return None

    async def peers(self, module: str, name: str) -> Sequence[str]:
        """The other files that could define `name` for this module."""
        return ()

    def successor(self, path: str, package: str) -> str | None:
        """What an import of a file finds, now that the file has gone."""
        return None

    def sees_private(self, user: str, definer: str) -> bool:
        return user == definer

    async def shares_package(self, user: str, definer: str) -> bool:
        ours, theirs = await self.files.outline(user), await self.files.outline(definer)
        return not (ours and theirs) or ours.package == theirs.package


def nearest_first(paths: Iterable[str], to: str) -> list[str]:
    return sorted(paths, key=lambda path: -len(commonprefix([path, to])))
