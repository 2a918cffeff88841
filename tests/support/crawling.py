"""Finding the console's forms in a browser, and filling them in without knowing what they do."""

import re
from dataclasses import dataclass
from pathlib import Path

from tests.support.furnished import AGENT, new_word
from tests.support.web import PASSWORD, new_address

SCRIPT = f"window.crawling = {Path(__file__).with_suffix('.js').read_text()}"


@dataclass(frozen=True)
class Found:
    """Where a form of that kind was: the first of those with the most to fill in."""

    kind: str
    action: str
    size: int  # how many fields a person can fill in
    visitor: str
    page: str
    opener: str  # the address that a link on the page loads it from, if one does


def crawl(page, visitor, starts):
    """By kind."""
    forms = page.evaluate("x => crawling.crawl(x)", starts)
    forms.sort(key=lambda x: -x["size"])
    found = [
        Found(x["kind"], x["action"], x["size"], visitor, x["page"], x["opener"]) for x in forms
    ]
    return {x.kind: x for x in reversed(found)}


def fill(form, own_address):
    """Returns the words that it made up. `own_address` is for those who are signed out."""
    words = []
    for control in form.evaluate("x => crawling.controls(x)"):
        field = form.query_selector(f'[name="{control["name"]}"]')
        if control["type"] == "select-one":
            field.select_option(control["options"][0])
        elif control["type"] in ("checkbox", "radio"):
            field.check()
        elif known := _known_text(control, own_address):
            field.fill(known)
        elif control["is_required"] or control["type"] == "textarea":
            words.append(new_word())
            field.fill(words[-1])
    return words


def _known_text(control, own_address):
    """For a field that does not take just any word."""
    if asked := re.search(r"Type (.+) to confirm", control["label"]):
        return asked[1]
    if control["type"] == "password":
        return PASSWORD
    if control["name"] == "email":
        return own_address or control["value"] or new_address()
    return AGENT if control["name"] in ("to", "assignee") else None
