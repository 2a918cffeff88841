from collections.abc import Sequence

from knoot.foresight.definitions.layouts.base import Layout, nearest_first


class Java(Layout):
    """A package is its dotted name and a slash, since its files may be in any folders."""

    async def ambient(self, user: str, name: str) -> str | None:
        return f"{name}/" if name.islower() else None

    def child(self, module: str, name: str) -> str | None:
        return f"{module[:-1]}.{name}/" if module.endswith("/") and name.islower() else None

    async def peers(self, module: str, name: str) -> Sequence[str]:
        if name[0].islower():
            return ()
        own = await self.files.outline(module)
        package = own.package if own else module[:-1]
        # A class that is not public can be in a file of another name.
        paths = nearest_first(self.files.named(f"{name}.java") or self.files.suspects, module)
        outlines = {path: await self.files.outline(path) for path in paths if path != module}
        return [path for path, x in outlines.items() if x is None or x.package == package]

    def successor(self, path: str, package: str) -> str | None:
        return f"{package}/"
