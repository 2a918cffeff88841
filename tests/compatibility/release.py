"""A release's folder: what is in it, and how it is packed and unpacked.

relay.db.gz   the relay's database
home/         ash's KNOOT_HOME, with its databases gzipped
knoot.toml    the repository's .knoot.toml
facts.json    when it was made, and the made-up keys and ids that a test needs
"""

import gzip
import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from tests.support.cable import Cable
from tests.support.world import eventually

FOLDER = Path(__file__).parent
# A home names its files by the relay's address, which therefore cannot change.
PORT = 29417
NOWHERE = "/nowhere/repo"  # stands for the working tree
_PASSING = ("*.lock", "*.log", "*.sock", "*-wal", "*-shm")


def plug_in(world, relay):
    """A cable from the fixed port. Waits for any other test run to be done with that."""

    def cable():
        with suppress(OSError):
            return Cable(relay.port, PORT)

    return world.enter_context(closing(eventually(cable, seconds=240)))


def pack(source, target, root):
    """One file, with the working tree's path taken out."""
    if not source.is_file() or any(map(source.match, _PASSING)):
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.suffix != ".db":
        target.write_bytes(source.read_bytes().replace(os.fsencode(root), NOWHERE.encode()))
        return
    with closing(sqlite3.connect(source, isolation_level=None)) as database:
        if source.name == "index.db":
            moved = "{0} = CAST(replace(CAST({0} AS TEXT), :root, :to) AS BLOB)".format
            update = f"UPDATE copies SET {moved('root')}, {moved('real_path')}"
            database.execute(update, {"root": str(root), "to": NOWHERE})
        database.execute("VACUUM")
    Path(f"{target}.gz").write_bytes(gzip.compress(source.read_bytes(), mtime=0))


def content_of(packed):
    return gzip.decompress(packed.read_bytes()) if packed.suffix == ".gz" else packed.read_bytes()


def unpack(packed, target, root):
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if packed.suffix == ".gz":
        target.with_name(packed.stem).write_bytes(content_of(packed))
    else:
        target.write_bytes(content_of(packed).replace(NOWHERE.encode(), os.fsencode(root)))
