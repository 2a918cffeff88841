import re
from posixpath import basename, dirname, join

from knoot.foresight.definitions.layouts.base import Layout, nearest_first
from knoot.foresight.definitions.sources import folders_above

_ROOTS = ("lib.rs", "main.rs")
_PROGRAMS = ("tests", "examples", "benches", "bin")  # each file in one is a crate
_NAME = re.compile(r'^\W*(?:package|lib)\][^\[]*?^name\s*=\s*"([^"]+)"', re.MULTILINE)
_STANDARD = ("std", "core", "alloc")


class Rust(Layout):
    spreads_types = True

    async def imported(self, importer: str, spelling: str) -> str | None:
        return self._crate(importer) if spelling == "crate" else self.child(importer, spelling)

    async def ambient(self, user: str, name: str) -> str | None:
        if name in _STANDARD or not name.islower():
            return None
        for library in nearest_first(self.files.named("lib.rs"), user):
            if (manifest := join(dirname(dirname(library)), "Cargo.toml")) in self.files:
                names = _NAME.findall(await self.files.text(manifest))
                if name in (x.replace("-", "_") for x in names):
                    return library
            elif self._is_program(user) or name in library.replace("-", "_").split("/"):
                return library
        return None

    def child(self, module: str, name: str) -> str | None:
        return self._module(join(self._folder(module), name).lstrip("/"))

    def parent(self, module: str) -> str | None:
        folder = dirname(self._folder(module))
        return self._module(folder) or self._crate(module)

    def successor(self, path: str, package: str) -> str | None:
        return self._module(self._folder(path))

    def sees_private(self, user: str, definer: str) -> bool:
        is_below = user.startswith(join(self._folder(definer), ""))
        return user == definer or (is_below and self._crate(user) == self._crate(definer))

    async def shares_package(self, user: str, definer: str) -> bool:
        return self._crate(user) == self._crate(definer)

    def _module(self, stem: str) -> str | None:
        return self.files.first([f"{stem}.rs", join(stem, "mod.rs")])

    def _folder(self, module: str) -> str:
        """Where its submodules are."""
        is_head = basename(module) in ("mod.rs", "lib.rs", "") or self._is_program(module)
        return dirname(module) if is_head else module.removesuffix(".rs")

    def _is_program(self, path: str) -> bool:
        folder = dirname(path)
        is_target = basename(folder) in _PROGRAMS and not self._module(folder)
        return is_target or basename(path) == "main.rs"

    def _crate(self, path: str) -> str:
        if self._is_program(path):
            return path
        roots = (join(folder, root) for folder in folders_above(path) for root in _ROOTS)
        return self.files.first(roots) or f"{dirname(path)}/"
