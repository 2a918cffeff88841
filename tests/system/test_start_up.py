"""A command loads only itself. Its speed rests on that, and no test judges speed."""

import re
import sys

import pytest

pytestmark = pytest.mark.processes

SERVER_CODE = {
    *("knoot.relay", "knoot.console", "alembic", "argon2", "email_validator", "fastapi", "jinja2"),
    *("prometheus_client", "psycopg", "sqlalchemy", "sqlmodel", "starlette", "uvicorn"),
}
# Most are imported only once a command is under way, and the same goes for these libraries.
IMPORT_THE_MACHINE_SIDE = """
import pathlib, acp, knoot, socks, truststore
root = pathlib.Path(knoot.__file__).parent
for path in root.rglob("[a-z]*.py"):
    parts = path.relative_to(root).with_suffix("").parts
    if parts[0] not in ("relay", "console") and "mcp" not in parts:
        __import__(".".join(["knoot", *parts]))
"""


def imports_in(done):
    return set(re.findall(r"^import '([\w.]+)'", done.stderr, re.MULTILINE))


def loaded(repo, *arguments, **options):
    return imports_in(repo.knoot(*arguments, PYTHONVERBOSE="1", **options))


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


def test_no_module_of_the_machine_side_loads_server_code(world):
    modules = imports_in(world.machine().run(sys.executable, "-vc", IMPORT_THE_MACHINE_SIDE))
    assert {"knoot.cli.commands.admin", "knoot.daemon.main", "knoot.bots.host"} < modules
    assert not modules & SERVER_CODE


def test_only_a_command_for_a_relay_loads_server_code(team, repo):
    joining = "join", team.add_member("bo")["token"], "--relay", team.relay.url
    for command in (["--help"], ["init"], joining, ["status"], ["bot", "run"]):
        assert not loaded(repo, *command, status=None) & SERVER_CODE, command
    # The MCP library imports its HTTP transport, whichever one is used.
    assert loaded(repo, "mcp") & SERVER_CODE <= {"starlette", "uvicorn"}
    assert "sqlalchemy" in loaded(repo, "admin", "status", status=1)


def test_a_mistyped_command_is_guessed(world):
    assert "Did you mean 'service'" in world.machine().knoot("servise", status=2).stderr
