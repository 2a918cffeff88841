import re
from posixpath import basename, dirname, join, normpath

from knoot.foresight.definitions.layouts.base import Layout
from knoot.foresight.definitions.sources import folders_above

_SUFFIXES = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".d.ts")
_SUFFIX = re.compile(r"(\.d)?\.[cm]?[jt]sx?$")
_ROOT_ALIAS = re.compile(r"[@~#]/")  # by convention, the project's folder or its `src`
_PACKAGE = re.compile(r"((?:@[^/]+/)?[^/]*)/?(.*)", re.DOTALL)


class JavaScript(Layout):
    async def imported(self, importer: str, spelling: str) -> str | None:
        if spelling.startswith("."):
            return self._module(join(dirname(importer), spelling))
        if "/" in spelling:
            path = _ROOT_ALIAS.sub("", spelling, count=1)
            stems = (join(x, under, path) for x in folders_above(importer) for under in ("", "src"))
            if found := next(filter(None, map(self._module, stems)), None):
                return found
        return await self._in_workspace(importer, spelling)

    def successor(self, path: str, package: str) -> str | None:
        return self._module(_SUFFIX.sub("", path).removesuffix("/index"))

    def _module(self, path: str) -> str | None:
        """TypeScript imports a `.ts` file by the name of the `.js` that it will become."""
        path = normpath(path)
        stems = _SUFFIX.sub("", path), normpath(join(path, "index"))
        return self.files.first([path, *(stem + x for stem in stems for x in _SUFFIXES)])

    async def _in_workspace(self, importer: str, spelling: str) -> str | None:
        package, inner = _PACKAGE.findall(spelling)[0]
        alike = (x for x in self.files.named("package.json") if basename(dirname(x)) in package)
        own = self.files.first(join(x, "package.json") for x in folders_above(importer))
        for manifest in filter(None, (own, *alike)):
            if re.search(rf'"name"\s*:\s*"{re.escape(package)}"', await self.files.text(manifest)):
                stems = (join(dirname(manifest), under, inner) for under in ("src", "", "lib"))
                return next(filter(None, map(self._module, stems)), None)
        return None
