"""Showing what a form will do before it is done. `once` sees that it is not done twice."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from fastapi import Request
from starlette.datastructures import FormData

# On every answer of the console, so that the script can tell one from a proxy's page.
ANSWER = "Knoot-Answer"


@dataclass(frozen=True)
class Preview:
    question: str
    effects: Sequence[str]  # whole sentences
    verb: str  # on the button that agrees

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr((self.question, *self.effects)).encode()).hexdigest()[:32]


class Unconfirmed(Exception):
    def __init__(self, preview: Preview) -> None:
        self.preview = preview


def confirm(request: Request, preview: Preview) -> None:
    """Returns if the person has agreed to exactly this, and so asks again if it has changed.

    Call it where the action is decided, before the commit, so that the two cannot differ.
    A request that comes from none of our forms has nobody to ask.
    """
    sent = fields(request)
    if "once" in sent and sent.get("agreed") != preview.digest:
        raise Unconfirmed(preview)


def fields(request: Request) -> FormData:
    """As `visitors.refuse_forgeries` read them."""
    sent: FormData = request.state.form
    return sent
