"""Where each bot left off in each thread: the id of its agent's own session."""

from contextlib import suppress

import msgspec

from knoot.api.bots import Job
from knoot.bots.config import Bot
from knoot.core.state import put_newest
from knoot.machine.home import home, write_private

MAX_BOOKMARKS = 1_000


class Bookmark(msgspec.Struct):
    session: str
    argv: list[str]
    workspace: str
    message: int  # the last that it has heard


class _File(msgspec.Struct):
    version: int = 1
    bookmarks: dict[str, Bookmark] = {}


def find(bot: Bot, job: Job) -> Bookmark | None:
    found = _load(bot.name).bookmarks.get(_key(job))
    return found if found and (found.argv, found.workspace) == (bot.argv, bot.workspace) else None


def store(bot: Bot, job: Job, session: str, heard: int) -> None:
    file = _load(bot.name)
    bookmark = Bookmark(session, bot.argv, bot.workspace, heard)
    put_newest(file.bookmarks, _key(job), bookmark, limit=MAX_BOOKMARKS)
    write_private(_file_name(bot.name), msgspec.json.encode(file), sync=True)


def forget(name: str) -> None:
    (home() / _file_name(name)).unlink(missing_ok=True)


def _key(job: Job) -> str:
    """A guest never resumes the owner's session, or another guest's."""
    return " ".join([job.repo, job.thread, *sorted(job.guests)])


def _file_name(name: str) -> str:
    return f"bots/{name}.json"


def _load(name: str) -> _File:
    with suppress(OSError, msgspec.DecodeError, UnicodeError):
        return msgspec.json.decode((home() / _file_name(name)).read_bytes(), type=_File)
    return _File()
