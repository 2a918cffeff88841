"""Which files a git command's pathspecs name."""

import os
import re
from collections.abc import Iterable

from knoot.git.files import is_within

_MAGIC = re.compile(r":(?:\((?P<long>[^)]*)\)|(?P<short>[/!^]*):?)")
_SHORT = {"/": "top", "!": "exclude", "^": "exclude"}


class Pathspecs:
    def __init__(self, root: str, folder: str, spelled: Iterable[str]) -> None:
        """`folder` is where git is run. With no pathspecs, every file matches."""
        self._root = root
        each = [_Pathspec(root, folder, text) for text in spelled]
        self._wanted = [x for x in each if "exclude" not in x.magic]
        self._unwanted = [x for x in each if "exclude" in x.magic]

    def reach(self, real_path: str) -> bool:
        path = real_path.removeprefix(f"{self._root}/")
        return path != real_path and self.match(path)

    def match(self, path: str) -> bool:
        """`path` is relative to the root."""
        is_wanted = not self._wanted or any(x.match(path) for x in self._wanted)
        return is_wanted and not any(x.match(path) for x in self._unwanted)


class _Pathspec:
    def __init__(self, root: str, folder: str, text: str) -> None:
        self.magic: set[str] = set()
        if found := _MAGIC.match(text):
            self.magic.update((found["long"] or "").split(","))
            self.magic.update(_SHORT[sign] for sign in found["short"] or "")
            text = text[found.end() :]
        whole = os.path.join(root if "top" in self.magic else folder, text)
        self._pattern = os.path.relpath(os.path.realpath(whole) if text[:1] == "/" else whole, root)

    def match(self, path: str) -> bool:
        pattern = self._pattern
        if "icase" in self.magic:
            path, pattern = path.lower(), pattern.lower()
        if pattern == "." or is_within(path, pattern):
            return True
        if "literal" in self.magic or not set("*?[\\") & set(pattern):
            return False
        from wcmatch import fnmatch, glob  # rarely needed, and it would slow the daemon's start

        if "glob" in self.magic:
            return glob.globmatch(path, pattern, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.CASE)
        return fnmatch.fnmatch(path, pattern, flags=fnmatch.DOTMATCH | fnmatch.CASE)
