"""A command loads only itself. Its speed rests on that, and no test judges speed."""

import re

import pytest


def loaded(repo, *arguments):
    report = repo.knoot(*arguments, PYTHONVERBOSE="1").stderr
    return set(re.findall(r"^import '([\w.]+)'", report, re.MULTILINE))


def test_who_imports_no_other_command_and_no_large_library(repo, ash):
    ash.start()
    modules = loaded(repo, "who")
    commands = {x for x in modules if x.startswith("knoot.cli.commands.")}
    assert commands == {"knoot.cli.commands.looking"}
    assert not modules & {"knoot.core.state", "hashlib", "pydantic", "rich", "asyncio", "ssl"}
    assert "knoot.cli.commands.admin" in loaded(repo, "--help")


@pytest.mark.parametrize("command", ["msg all hello", "task ls", "log --limit 5"])
def test_an_everyday_command_does_not_load_pydantic(repo, bo, command):
    bo.prompt()
    assert loaded(repo, *command.split()) & {"typer", "pydantic"} == {"typer"}


def test_the_version_imports_no_command(repo):
    assert "knoot.cli.commands" not in loaded(repo, "--version")


def test_a_mistyped_command_is_guessed(world):
    assert "Did you mean 'service'" in world.machine().knoot("servise", status=2).stderr
