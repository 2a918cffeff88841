"""What commands load, and that the shortcut past Pydantic changes no answer."""

import pytest
import typer

from knoot.cli import plain_values
from knoot.cli.app import app

WORDS = ["", " ", "x", "é\udcff", "on", "ON", "admin", "claude", "true", "nan", "inf", "1e3", "٣"]
NUMBERS = [
    "0",
    "1",
    "007",
    "1.0",
    "0.1",
    "1.",
    "-1",
    " 1",
    "1\n",
    "1_0",
    "3601",
    "9" * 15,
    "9" * 30,
]


def commands(group):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield from commands(command) if hasattr(command, "list_commands") else [command]


def outcomes():
    """Of each value, given to each parameter of each command."""
    for command in commands(typer.main.get_command(app)):
        context = typer.Context(command)
        for parameter in command.params:
            values = [*WORDS, *NUMBERS]
            if parameter.multiple or parameter.nargs == -1:
                values = [(), WORDS, tuple(NUMBERS)]
            for value in [*values, None, parameter.default]:
                try:
                    outcome = repr(parameter.process_value(context, value))
                except typer.BadParameter as refusal:
                    outcome = refusal.format_message()
                yield command.name, parameter.name, value, outcome


def test_every_parameter_takes_and_refuses_what_it_would_with_typer_alone(monkeypatch):
    expected = list(outcomes())
    monkeypatch.setattr(typer.core, "build_runtime_param", typer.core.build_runtime_param)
    plain_values.install()
    assert list(outcomes()) == expected
    assert len(expected) > 2000


@pytest.mark.parametrize("command", ["who", "msg all hello", "task ls", "log --limit 5"])
def test_an_everyday_command_does_not_load_pydantic(ash, bo, command):
    bo.prompt()
    loaded = ash.knoot(*command.split(), PYTHONPROFILEIMPORTTIME="1").stderr
    assert ("typer" in loaded, "pydantic" in loaded) == (True, False)
