"""What a change to a team did. The console, the API and the commands all say it in these words."""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

TASKS_ARE_PARKED = "Their open tasks there, if any, are unassigned and wait for someone else."
# What each may do, to finish "<someone> can ...".
POWERS = {
    "member": "work in their rooms, but not manage the team",
    "admin": "manage members, admins, their keys and all rooms, and delete repositories",
    "owner": "manage everyone and all rooms, and delete the team",
}


@dataclass(frozen=True)
class Question:
    """What to ask before a change that widens access or cannot be undone."""

    text: str
    verb: str


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """A preview is the outcome of a change that was then rolled back.

    So `effects` are in the present tense, and neither they nor the question hold a new id or
    secret, or anything that the caller could see only after the change.
    """

    ok: bool = True
    changed: bool = True
    summary: str
    effects: list[str] = field(default_factory=list)
    question: Annotated[Question | None, Field(exclude=True)] = None

    @property
    def text(self) -> str:
        return " ".join([self.summary, *self.effects])


def unchanged(why: str) -> Outcome:
    return Outcome(changed=False, summary=f"{why}, so nothing changed.")


def a_role(role: str) -> str:
    return f"a {role}" if role == "member" else f"an {role}"
