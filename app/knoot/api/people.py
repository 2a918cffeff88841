"""A person as a session: `knoot edit` and `knoot present` hold files as an agent does."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from knoot.api.base import Request
from knoot.api.mail import Mail
from knoot.core.state import Party, Place


class Save(Struct):
    """What became of a file that the person opened or saved."""

    path: str
    outcome: Literal["held", "unclear", "taken"]
    holder: Party | None = None  # of one that is taken


class Presence(Struct):
    place: Place
    files: list[Save]
    mail: list[Mail]


class AsPerson(Request[Presence]):
    session: str
    doing: str = ""
    paths: Sequence[str] = ()


class Edit(AsPerson):
    """Claim files before an editor opens, and again while it is open."""


class Present(AsPerson):
    """Of these files, which have changed, claim those that the person saved."""


class Leave(AsPerson):
    pass
