"""What a relay tells itself after a commit, and tells the others that share its database."""

from typing import Literal

from msgspec import Struct

Kind = Literal[
    "log",  # a stream has grown to `head`
    "glance",  # something that only the console shows
    "memory",
    "team",
    "narrowed",  # a change to the team by which someone lost access
    "sessions",  # a console session began or ended, in any team
]


class News(Struct, frozen=True, omit_defaults=True):
    kind: Kind
    team: str = ""
    stream: int = 0
    head: int = 0
