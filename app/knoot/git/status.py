"""What git says is not committed in one repository. Names are as the file system has them."""

import asyncio
import os
import re

from msgspec import Struct

from knoot.git.history import STATUS
from knoot.git.process import Git

_SUBMODULE, _ABSENT = b"160000", b"000000"


class Staged(Struct, frozen=True):
    blob: str
    mode: int


class Status(Struct, frozen=True):
    changed: list[str]  # tracked files first; a nested repository ends with a slash
    ignored: list[str]  # and so does a folder
    unchecked: list[str]  # git has been told to assume that these are unchanged


async def status(root: str) -> Status:
    """Raises GitFailed."""
    listed, tagged = await asyncio.gather(
        Git(root).output(*STATUS, "--ignored=matching"), Git(root).output("ls-files", "-z", "-v")
    )
    entries = os.fsdecode(listed).split("\0")[:-1]
    return Status(
        changed=[entry[3:] for entry in entries if not entry.startswith("!!")],
        ignored=[entry[3:] for entry in entries if entry.startswith("!!")],
        unchecked=[*map(os.fsdecode, re.findall(rb"\0[a-zS] ([^\0]+)", b"\0" + tagged))],
    )


async def staged(root: str) -> dict[str, Staged]:
    """It reads the index and not the tree, so it is many times faster. Raises GitFailed."""
    diff = "diff", "--cached", "--raw", "-z", "--no-abbrev", "--no-renames"
    fields, found = (await Git(root).output(*diff)).split(b"\0"), {}
    for about, name in zip(fields[::2], fields[1::2], strict=False):
        _, mode, _, blob, _ = about.split()
        is_file = mode not in (_SUBMODULE, _ABSENT)
        found[os.fsdecode(name)] = Staged(blob.decode(), int(mode, 8) if is_file else 0)
    return found


async def blob_content(root: str, blob: str, most: int) -> bytes | None:
    """None if it has more than `most` bytes. Raises GitFailed."""
    if int(await Git(root).output("cat-file", "-s", blob)) > most:
        return None
    return await Git(root).output("cat-file", "blob", blob)
