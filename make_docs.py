"""Writes the command reference from the commands' own help. Run it with `make docs`."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from knoot.cli import help_text, table
from knoot.cli.app import build
from knoot.cli.help_text import Row

PAGE = Path(__file__).parent / "docs/reference/commands.md"
# An option that more commands than this share is explained once.
MOST_REPEATS = 7
OPENING = """\
<!-- Written by `make docs` from the help texts in app/knoot/cli. Change those, not this page. -->

# Commands

This page lists every command with its arguments and options. `knoot help COMMAND`, or `--help`,
prints the same text. [Settings](settings.md) covers variables, `.knoot.toml`, exit codes and how to
write a time, and the [glossary](glossary.md) explains knoot's terms."""
FURTHER_READING = {
    "Starting and stopping": ["installing", "hooks"],
    "Seeing what is happening": ["coordination", "conflicts"],
    "Notifications and gateways": ["needs", "gateways"],
    "Messages and files": ["coordination", "guard", "commits"],
    "Team memory": ["memory"],
    "Chat, tasks and bots": ["teamwork", "tasks", "plans", "landing", "bots"],
    "Your team": ["teams", "memory"],
    "Servers and hooks": ["relay", "operating", "hooks"],
}


def page() -> str:
    root: Any = typer.main.get_command(build())
    sections = {
        title: dict(x for entry in entries for x in _leaves(entry.name, root.commands[entry.name]))
        for title, entries in table.SECTIONS.items()
    }
    commands = [command for section in sections.values() for command in section.values()]
    uses = Counter(row for command in commands for row in help_text.options(command))
    common = [row for row, number in uses.items() if number > MOST_REPEATS]
    contents = [
        (f"[{title}](#{_anchor(title)})", ", ".join(f"`{x.name}`" for x in entries))
        for title, entries in table.SECTIONS.items()
    ]
    parts = [OPENING, _table(("Section", "Commands"), contents)]
    parts += ["## Common options", "Many commands take these options.", _parameters(common)]
    for title, section in sections.items():
        links = ", ".join(f"[{name}.md]({name}.md)" for name in FURTHER_READING[title])
        parts += [f"## {title}", _prose(f"For how these work, see {links}.")]
        parts += [x for name, command in section.items() for x in _entry(name, command, common)]
    return "\n\n".join(parts) + "\n"


def _leaves(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield name, command
    for inner, child in getattr(command, "commands", {}).items():
        yield from _leaves(f"{name} {inner}", child)


def _entry(name: str, command: Any, common: list[Row]) -> Iterator[str]:
    description = help_text.describe(command)
    arguments, options = help_text.arguments(command), help_text.options(command)
    own = [row for row in options if row not in common]
    usage = ["knoot", name, *(x for x, _ in arguments), *["[OPTIONS]"] * bool(own)]
    usage += [f"[{row[0]}]" for row in options if row in common]
    yield f"### knoot {name}"
    yield _prose(description.summary)
    yield f"```sh\n{description.example}\n```"
    yield from map(_prose, description.details)
    yield f"Usage: `{' '.join(usage)}`"
    if arguments or own:
        yield _parameters([*arguments, *own])


def _parameters(rows: list[Row]) -> str:
    return _table(("Argument or option", "Meaning"), [(f"`{x}`", _marked(y)) for x, y in rows])


def _table(heading: Row, rows: list[Row]) -> str:
    lines = [
        "| " + " | ".join(x.replace("|", r"\|") for x in row) + " |" for row in [heading, *rows]
    ]
    return "\n".join([lines[0], "|---|---|", *lines[1:]])


def _prose(text: str) -> str:
    words = re.sub(r"`.*?`", lambda code: code[0].replace(" ", "\0"), _marked(text))
    lines = textwrap.fill(words, 110, break_long_words=False, break_on_hyphens=False)
    return lines.replace("\0", " ")


def _marked(text: str) -> str:
    """Options, variables and URLs as code, which a terminal has no need of."""
    code = r"`.*?`|(--[a-z-]+|\$?[A-Z]+_[A-Z_]*[A-Z*]|\$[A-Z]+|[a-z]+://(?:\S*[^\s.,])?)"
    return re.sub(code, lambda found: f"`{found[1]}`" if found[1] else found[0], text)


def _anchor(title: str) -> str:
    return title.lower().replace(",", "").replace(" ", "-")


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
