import re
from collections.abc import Sequence
from posixpath import dirname, join

from knoot.foresight.definitions.layouts.base import Layout
from knoot.foresight.definitions.outlines import IMPORT

_MODULE = re.compile(r'^\W*module\s+"?([^\s"]+)', re.MULTILINE)
_STANDARD = re.compile(
    r"(archive|bufio|bytes|cmp|compress|container|context|crypto|database|debug|embed|encoding"
    r"|errors|flag|fmt|go|golang.org|hash|html|image|io|iter|log|maps|math|mime|net|os|path"
    r"|reflect|regexp|runtime|slices|sort|strconv|strings|sync|testing|text|time|unicode)(/|$)"
)


class Go(Layout):
    spreads_types = True

    async def imported(self, importer: str, spelling: str) -> str | None:
        if not (manifests := self.files.named("go.mod")):
            return await self._guess(spelling)
        for manifest in manifests:
            for module in _MODULE.findall(await self.files.text(manifest)):
                if f"{spelling}/".startswith(f"{module}/"):
                    folder = join(dirname(manifest), spelling[len(module) + 1 :]).rstrip("/")
                    if self._sources(folder):
                        return f"{folder}/"
        return None

    async def ambient(self, user: str, name: str) -> str | None:
        """A package whose name is not its folder's."""
        own = await self.files.outline(user)
        for step in {x.reference.steps[0] for x in own.uses} if own else ():
            if step.startswith(IMPORT) and (module := await self.imported(user, step[1:])):
                for path in self._sources(module.rstrip("/"))[:1]:
                    if (outline := await self.files.outline(path)) and outline.package == name:
                        return module
        return None

    async def peers(self, module: str, name: str) -> Sequence[str]:
        own, peers = await self.files.outline(module), []
        for path in self._sources(dirname(module).rstrip("/")):
            # Only a test sees what tests define, and it may be in a package of its own.
            if path != module and (module.endswith("_test.go") or not path.endswith("_test.go")):
                peer = await self.files.outline(path)
                if not (own and peer) or peer.package == own.package:
                    peers.append(path)
        return peers

    def successor(self, path: str, package: str) -> str | None:
        return f"{dirname(path)}/"

    def _sources(self, folder: str) -> list[str]:
        return [path for path in self.files.inside(folder) if path.endswith(".go")]

    async def _guess(self, spelling: str) -> str | None:
        """With no go.mod to name the module, an import still ends in its package's folder."""
        if _STANDARD.match(spelling):
            return None
        parts = spelling.split("/")
        for start in range(len(parts)):
            if self._sources(folder := "/".join(parts[start:])):
                return f"{folder}/"
        for path in self._sources(""):
            if (outline := await self.files.outline(path)) and outline.package == parts[-1]:
                return "/"
        return None
