"""What people may type, in a form or a request."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, StringConstraints

from knoot.core.text import one_line

MIN_PASSWORD_CHARS = 8


def _plain(text: str) -> str:
    if not one_line(text) or one_line(text) != " ".join(text.split()) or "\n" in text:
        raise ValueError("it must be one line with no control characters")
    return one_line(text)


def _folded(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _room_name(text: str) -> str:
    if not re.fullmatch(r"\w[\w .-]*", text):
        raise ValueError("use letters, digits, spaces, dots and hyphens")
    return text.lower()


def _trimmed(most: int) -> StringConstraints:
    return StringConstraints(strip_whitespace=True, min_length=1, max_length=most)


Name = Annotated[str, _trimmed(80), AfterValidator(_plain)]
Email = Annotated[str, _trimmed(254), AfterValidator(_plain)]  # `addresses` judges a new one
RoomName = Annotated[str, _trimmed(40), AfterValidator(_plain), AfterValidator(_room_name)]
Role = Annotated[Literal["member", "admin", "owner"], BeforeValidator(_folded)]
