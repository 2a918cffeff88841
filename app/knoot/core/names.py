"""The strings that a client may put in a command, with their limits, and a path's folders."""

from typing import Annotated

from msgspec import Meta

MAX_PATH_CHARS = 4_096
LOCAL_MEMBER = "local"  # the owner of the built-in team, whose address has no @

Label = Annotated[str, Meta(max_length=256)]
# Relative, with no empty, `.` or `..` part.
RepoPath = Annotated[
    str,
    Meta(
        max_length=MAX_PATH_CHARS,
        pattern=r"\A(?!\.\.?(?:/|\Z))[^/\0]+(?:/(?!\.\.?(?:/|\Z))[^/\0]+)*\Z",
    ),
]
Commit = Annotated[str, Meta(pattern=r"\A[0-9a-f]{0,64}\Z")]


def folders_above(path: str) -> list[str]:
    """Of a path in a repository, the nearest first."""
    parts = path.split("/")
    return ["/".join(parts[:length]) for length in range(len(parts) - 1, 0, -1)]
