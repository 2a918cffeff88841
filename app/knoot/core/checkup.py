"""A line of `knoot status` or `knoot admin status`: what was tried, how it went, and the fix."""

from dataclasses import dataclass
from typing import Literal

Level = Literal["ok", "warn", "FAIL"]
# What kept a connection to a relay from being made, where that has a fix of its own.
Fault = Literal[
    "",
    "no_access",
    "deleted",
    "no_route",
    "proxy",
    "no_tls",
    "no_certificate",
    "expired",
    "mismatch",
    "untrusted",
]


@dataclass(frozen=True)
class Check:
    name: str
    level: Level
    detail: str
    fix: str = ""
