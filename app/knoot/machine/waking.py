"""Whose messages may wake this machine's sessions. Only a command on this machine changes it."""

import msgspec

from knoot.machine.home import home, write_private

FILE_NAME = "waking.json"


class Waking(msgspec.Struct):
    version: int = 1
    is_on: bool = True
    allowed: list[str] = []  # addresses, besides that of the key's own member

    def save(self) -> None:
        write_private(FILE_NAME, msgspec.json.encode(self), sync=True)


def load() -> Waking:
    """A file that cannot be read may have said no."""
    try:
        return msgspec.json.decode((home() / FILE_NAME).read_bytes(), type=Waking)
    except (FileNotFoundError, NotADirectoryError):
        return Waking()
    except (OSError, ValueError):
        return Waking(is_on=False)
