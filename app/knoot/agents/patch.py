"""The files that a Codex `apply_patch` touches."""

_ADD = "*** Add File:"
_UPDATE = "*** Update File:"
_MOVE = "*** Move to:"
_HEADERS = (_ADD, "*** Delete File:", _UPDATE, _MOVE)


def paths_in(patch: str) -> dict[str, bool]:
    """Each file that is added, updated or deleted, and both ends of a move.

    With each goes whether the patch replaces whatever is there, unseen.
    """
    paths: dict[str, bool] = {}
    in_update = False
    for line in patch.split("\n"):
        # Codex forgives an indented header, except in an update, where that is a context line.
        line = line.rstrip() if in_update else line.strip()
        if line.startswith(_HEADERS) and (path := line.partition(":")[2].strip()):
            in_update = line.startswith((_UPDATE, _MOVE))
            paths[path] = paths.get(path, False) or line.startswith((_ADD, _MOVE))
    return paths
