"""The files that a patch touches, in the `*** Update File:` format of the `apply_patch` command."""

import re

MAX_HEADERS = 20_000
# It starts with a literal, so that a huge patch is searched at the speed of `str.find`.
_HEADER = re.compile(r"\*\*\* (Add File|Delete File|Update File|Move to):([^\n]*)")


def paths_in(patch: str) -> dict[str, bool]:
    """Each file that is added, updated or deleted, and both ends of a move.

    With each goes whether the patch replaces whatever is there, unseen. A patch of too many
    files gives none, which makes it a command that we cannot read.
    """
    paths: dict[str, bool] = {}
    in_update = False
    for number, header in enumerate(_HEADER.finditer(patch)):
        if number == MAX_HEADERS:
            return {}
        before = patch[patch.rfind("\n", 0, header.start()) + 1 : header.start()]
        # A header may be indented, except in an update, where that is a context line.
        if not (before if in_update else before.strip()) and (path := header[2].strip()):
            in_update = header[1] in ("Update File", "Move to")
            paths[path] = paths.get(path, False) or header[1] in ("Add File", "Move to")
    return paths
