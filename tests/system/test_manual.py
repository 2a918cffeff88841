"""The manual is held to the product: its commands run, and nothing is left out of it."""

import os
import re
import subprocess
import uuid

import pytest
import typer

from knoot.cli.app import build
from knoot.core.wire import EVENT_TYPES
from knoot.machine.project import KEYS
from tests.support.manual import ROOT, page, shell_blocks
from tests.support.world import SCRIPTS, Repo, free_port

AUTH = "src/auth.js"
PAGES = ["README.md", *(str(path.relative_to(ROOT)) for path in sorted(ROOT.glob("docs/**/*.md")))]
COMMANDS = typer.main.get_command(build()).commands


@pytest.mark.journey
def test_the_quick_start_ends_in_the_refusal_that_the_readme_shows(world):
    """Its first line is run by test_packaging.py. Here links stand in for what that installs."""
    _, *lines = shell_blocks("README.md")[0]
    machine, scratch = world.machine("ash"), world.place("tmp")
    (installed := machine.folder / ".local/bin").mkdir(parents=True)
    for name in ("knoot", "knoot-hook"):
        (installed / name).symlink_to(SCRIPTS / name)
    (machine.folder / "your").mkdir()
    repo = Repo(world.repository(machine).root.rename(machine.folder / "your/repo"), machine)
    repo.configure(repo="repo-x", relay=f"127.0.0.1:{free_port()}")  # other tests may want 7420
    path = os.pathsep.join(x for x in os.get_exec_path() if not os.path.exists(f"{x}/knoot"))

    output = machine.run("sh", "-ec", "\n".join(lines), PATH=path, TMPDIR=str(scratch)).stdout
    assert all(x in output for x in ("bo is refused", "is free", "bo wrote src/auth.js"))
    assert all(x in output for x in ('lead replies: "(scripted)', "writer finished task docs"))
    assert all(x in output for x in ("cy is told", "di is told", "Your use of login in src/"))
    assert not [*scratch.iterdir()]
    assert str(scratch) not in subprocess.check_output(["ps", "axww"], text=True)
    assert output.endswith("coordination is on.\n")
    assert len(repo.report("room", "ls")[0]["repos"]) == 1  # the demo kept to its own home

    ash = repo.session("ash")
    ash.prompt("Add token refresh to the login flow")
    ash.edit(AUTH)
    shown = " ".join(re.search(r"```\n(knoot: .*?)```", page("README.md"), re.DOTALL)[1].split())
    refusal = " ".join(repo.session("bo").claim(AUTH).refusal.split())
    assert re.fullmatch(".*".join(map(re.escape, shown.split("[...]"))), refusal)


@pytest.mark.journey
def test_the_steps_for_a_team_end_in_a_refusal(world, relay):
    founding, joining = shell_blocks("docs/guides/getting-started.md")[2:4]

    def follow(repo, lines, key=""):
        script = "\n".join(lines).replace("https://relay.example.com", relay.http)
        return repo.machine.run("sh", "-ec", script.replace("knt_...", key), cwd=repo.root).stdout

    ana, machine = world.repository(world.machine("ana")), world.machine("bo")
    name = f"team-{uuid.uuid4().hex[:8]}"  # the relay is shared
    said = follow(ana, [line.replace("acme", name) for line in founding])
    assert ana.git("status", "--porcelain") == ""
    machine.run("git", "clone", "-q", ana.root, "repo")
    bo = Repo(machine.folder / "repo", machine)
    assert follow(bo, joining, re.search(r"knt_\S+", said)[0]).endswith("coordination is on.\n")
    ana.session("ana").edit(AUTH)
    assert "held by ana" in bo.session("bo").claim(AUTH).refusal


def test_the_make_targets_that_it_names_exist():
    targets = set(re.findall(r"^(\w+):", page("Makefile"), re.MULTILINE))
    named = {line.split()[1] for line in shell_blocks("README.md")[1]}
    assert {"run", "test"} <= named <= targets
    assert not [x for x in targets if not any(f"make {x}" in page(name) for name in PAGES)]


def test_every_command_is_in_the_table_of_commands():
    documented = set()
    for row in re.findall(
        r"^\| (`knoot .*?) \| ", page("docs/reference/commands.md"), re.MULTILINE
    ):
        group = None
        for usage in re.findall(r"`(.*?)`", row):
            words = usage.split()
            if words[0] == "knoot":  # a later entry of the row may leave out `knoot GROUP`
                group, *words = words[1:]
                documented.add((group,))
            if hasattr(COMMANDS[group], "commands"):
                documented.add((group, words[0]))
    inner = {(x, y) for x, command in COMMANDS.items() for y in getattr(command, "commands", ())}
    assert documented == {(name,) for name in COMMANDS} | inner


def test_every_command_and_option_that_the_manual_gives_exists():
    usages = [
        (name, usage)
        for name in PAGES
        for usage in re.findall(r"`knoot ([a-z][^`]*)`", page(name))
        + [x[6:] for block in shell_blocks(name) for x in block if x.startswith("knoot ")]
    ]
    assert len(usages) > 100
    for name, usage in usages:
        first, *words = usage.split("&&")[0].split()
        if first == "help":
            continue
        command = COMMANDS[first]
        if words and hasattr(command, "commands") and re.fullmatch(r"[a-z-]+", words[0]):
            command = command.commands[words[0]]
        known = {x for param in command.params for x in (*param.opts, *param.secondary_opts)}
        used = set(re.findall(r"--[a-z-]+", re.sub(r"'[^']*'", "", " ".join(words))))
        assert used <= known | {"--help", "--wake"}, f"{name}: knoot {usage}"


def first_column(name, heading):
    section = page(name).partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    return {word for cell in cells for word in re.findall(r"`(\w+)`", cell)}


def test_every_event_type_and_setting_is_documented():
    assert first_column("docs/reference/protocol.md", "Events") == set(EVENT_TYPES)
    assert first_column("docs/reference/commands.md", "`.knoot.toml`") == set(KEYS)


def test_the_readme_lists_every_page_and_links_lead_to_their_headings():
    assert [name for name in PAGES[1:] if f"]({name})" not in page("README.md")] == []
    for name in PAGES:
        for target, anchor in re.findall(r"\]\(([\w./-]*)#([\w-]+)\)", page(name)):
            linked = ((ROOT / name).parent / target if target else ROOT / name).read_text()
            headings = re.findall(r"^#+ (.*)", linked, re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings]
            assert anchor in slugs, f"{name}: {target}#{anchor}"
