import sys
from posixpath import basename, dirname, join, splitext

from knoot.foresight.definitions.layouts.base import Layout, nearest_first
from knoot.foresight.definitions.sources import folders_above

_INIT = "__init__.py"


class Python(Layout):
    async def imported(self, importer: str, spelling: str) -> str | None:
        dotted = spelling.lstrip(".")
        path, above = dotted.replace(".", "/"), folders_above(importer)
        if dots := len(spelling) - len(dotted):
            return self._module(join(above[dots - 1], path)) if dots <= len(above) else None
        roots = [join(x, under) for x in above if self._is_root(x) for under in ("", "src", "lib")]
        if found := self.files.first(x for root in roots for x in _files(join(root, path))):
            return found
        top = dotted.partition(".")[0]
        if top in sys.stdlib_module_names:
            return None
        roots += self._projects_with(top, importer)
        return next(filter(None, (self._module(join(root, path)) for root in roots)), None)

    def child(self, module: str, name: str) -> str | None:
        is_package = basename(module) in ("", _INIT, f"{_INIT}i")
        return self._module(join(dirname(module), name)) if is_package else None

    def successor(self, path: str, package: str) -> str | None:
        return self._module(splitext(path)[0].removesuffix("/__init__"))

    def _module(self, stem: str) -> str | None:
        stem = stem.rstrip("/")
        return self.files.first(_files(stem)) or (
            f"{stem}/" if self.files.has_folder(stem) else None
        )

    def _is_root(self, folder: str) -> bool:
        return not folder or join(folder, _INIT) not in self.files

    def _projects_with(self, package: str, importer: str) -> list[str]:
        """One repository may hold several, which are installed side by side."""
        folders = (dirname(x) for x in self.files.named(_INIT))
        roots = (dirname(x) for x in folders if basename(x) == package)
        return nearest_first(filter(self._is_root, roots), importer)


def _files(stem: str) -> list[str]:
    return [join(stem, _INIT), f"{stem}.py", join(stem, f"{_INIT}i"), f"{stem}.pyi"]
