"""How another session is named to an agent."""

import re

from knoot.core.narrate import who
from knoot.core.state import Party, Place
from knoot.core.text import quote, word

_TASK = re.compile(r', who \w+ working on "(?:[^"\\]|\\.)*"')


def named(party: Party, here: Place) -> str:
    return f"{who(party)} ({where(party, here)}){task(party, 'who is')}"


def where(party: Party, here: Place) -> str:
    checkout = "this checkout" if party.place.tree == here.tree else "another checkout"
    return f"{'a person, ' * party.person}{checkout}, branch {word(party.place.branch, 80)}"


def task(party: Party, lead: str) -> str:
    return f", {lead} working on {quote(party.intent)}" if party.intent else ""


def without_tasks(text: str) -> str:
    return _TASK.sub("", text)
