"""`--help` leaves nothing out, and the command reference says the same."""

import re
import shlex

import pytest
import typer

import make_docs
from knoot.cli import help_text
from knoot.cli.app import build


def walk(command, name="knoot"):
    yield name, command
    for inner, child in getattr(command, "commands", {}).items():
        yield from walk(child, f"{name} {inner}")


COMMANDS = dict(walk(typer.main.get_command(build())))


def parse(line):
    """As far as running it. Raises what Typer would show as wrong usage."""
    name, *words = shlex.split(line.partition(" < ")[0])
    while hasattr(COMMANDS[name], "commands"):
        name += f" {words.pop(0)}"
    return COMMANDS[name].make_context(name, words).params


def test_every_command_has_a_summary_and_then_an_example_that_parses():
    for name, command in COMMANDS.items():
        summary, example, _ = help_text.describe(command)
        assert re.fullmatch(r"[A-Z].{10,90}\.", summary), name
        assert f"{example} ".startswith(f"{name} "), name
        parse(example)


@pytest.mark.parametrize("line", ["knoot who --all", "knoot why", "knoot land --wait soon"])
def test_a_wrong_example_would_not_parse(line):
    with pytest.raises(Exception, match=r"No such option|Missing|is not a time"):
        parse(line)


def test_every_argument_and_option_is_explained():
    unexplained = [
        f"{name}: {param.name}"
        for name, command in COMMANDS.items()
        for param in command.params
        if not re.fullmatch(r"[A-Z]\S*( \S+){2,}\.", param.help or "")
    ]
    assert unexplained == []


def test_every_option_for_a_time_or_a_limit_gives_its_default():
    meanings = {
        f"{name} {spelling}": meaning
        for name, command in COMMANDS.items()
        for spelling, meaning in help_text.options(command)
        if spelling.endswith(" TIME") or spelling in ("--limit N", "--keep N")
    }
    assert "Default: 50." in meanings["knoot recall --limit N"]
    assert [name for name, meaning in meanings.items() if "Default: " not in meaning] == []


def test_the_command_reference_is_up_to_date():
    written = make_docs.PAGE.read_text("utf-8")
    assert written == make_docs.page(), "Run `make docs`."
    leaves = [name for name, command in COMMANDS.items() if not hasattr(command, "commands")]
    assert sorted(re.findall(r"^### (.*)", written, re.MULTILINE)) == sorted(leaves)
