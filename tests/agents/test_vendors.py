"""Only its own module knows an agent."""

import re
from pathlib import Path

import knoot
from knoot.agents.registry import CLIENTS

PACKAGE = Path(knoot.__file__).parent
# These are programmers' words too, so they count only as a title, a variable, a folder or a choice.
ORDINARY_WORDS = {"cursor"}


def vendors_words():
    words = ["(?i:anthropic|openai)"]
    for name, client in CLIENTS.items():
        if name in ORDINARY_WORDS:
            words.append(rf"(?<![\w.]){client.title}\b|{name.upper()}_|[\"/]\.{name}|agent {name}")
        elif name != "other":
            spellings = {name, name.title(), name.upper(), client.title}
            words += [rf"(?<![A-Za-z]){re.escape(x)}(?![a-z])" for x in spellings]
        for field in client.__struct_fields__:
            words += getattr(client, field) if field.endswith("_variables") else ()
    return re.compile("|".join(x for x in words if x != "SHELL"))


def test_nothing_outside_the_agents_package_names_a_vendor_or_its_variables():
    naming = vendors_words()
    assert naming.search((PACKAGE / "agents/claude.py").read_text())
    files = [x for x in PACKAGE.rglob("*") if x.is_file()]
    files = [
        x
        for x in files
        if {"agents", "vendor", "__pycache__"}.isdisjoint(x.relative_to(PACKAGE).parts)
    ]
    assert PACKAGE / "shim/hook.c" in files
    found = [
        f"{file.relative_to(PACKAGE)}: {line.strip()}"
        for file in files
        if naming.search(text := file.read_text(errors="replace"))
        for line in text.splitlines()
        if naming.search(line)
    ]
    assert found == []
