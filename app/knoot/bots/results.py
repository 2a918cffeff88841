"""What a bot's turn has come to, kept on the disk until the daemon has taken it over."""

from contextlib import suppress
from typing import Literal, TypeVar

import msgspec

from knoot.api.bots import Job, Result
from knoot.machine.home import home, write_private

Outcome = Literal["done", "fail"]
S = TypeVar("S", bound=msgspec.Struct)


class Kept(msgspec.Struct):
    """The host writes this as soon as the agent has answered."""

    job: Job
    reply: str = ""
    tries: int = 0  # that have not been good enough
    was_refused: bool = False  # something that it asked its owner to approve
    has_changed: bool = False  # its tree forgets that once the work is handed in
    stamps: dict[str, str] = {}  # of what was uncommitted before a task that is done in place
    result: Result | None = None  # once a task's work has been committed and checked


class Said(msgspec.Struct):
    """The daemon writes this when a bot says that its task is done, or gives it up."""

    job: str
    outcome: Outcome
    note: str


def keep(bot: str, kept: Kept) -> None:
    write_private(f"bots/{bot}.turn", msgspec.json.encode(kept), sync=True)


def kept(bot: str, job: str = "") -> Kept | None:
    found = _read(f"{bot}.turn", Kept)
    return found if found and job in ("", found.job.id) else None


def note(bot: str, said: Said) -> None:
    write_private(f"bots/{bot}.said", msgspec.json.encode(said), sync=True)


def said(bot: str, job: str) -> Said | None:
    found = _read(f"{bot}.said", Said)
    return found if found and found.job == job else None


def forget(bot: str) -> None:
    for kind in ("turn", "said"):
        (home() / f"bots/{bot}.{kind}").unlink(missing_ok=True)


def _read(name: str, kind: type[S]) -> S | None:
    with suppress(OSError, msgspec.DecodeError, UnicodeError):
        return msgspec.json.decode((home() / "bots" / name).read_bytes(), type=kind)
    return None
