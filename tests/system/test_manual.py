"""The manual names only what exists, and leaves nothing out. test_guides.py runs its commands."""

import re

import pytest
import typer

from knoot.cli.app import build
from knoot.core.wire import EVENT_TYPES
from knoot.machine.project import KEYS
from tests.support.manual import ROOT, blocks, page, refreshed, shell_blocks

DOCS = [str(path.relative_to(ROOT)) for path in sorted(ROOT.glob("docs/**/*.md"))]
PAGES = ["README.md", *DOCS]
COMMANDS = typer.main.get_command(build()).commands


def test_the_make_targets_that_it_names_exist():
    targets = set(re.findall(r"^(\w+):", page("Makefile"), re.MULTILINE))
    named = {line.split()[1] for line in shell_blocks("README.md")[1]}
    assert {"run", "test"} <= named <= targets
    assert not [x for x in targets if not any(f"make {x}" in page(name) for name in PAGES)]


def test_every_command_and_option_that_the_manual_gives_exists():
    usages = [
        (name, usage)
        for name in PAGES
        for usage in re.findall(r"`knoot ([a-z][^`]*)`", page(name))
        + [x[6:] for block in shell_blocks(name) for x in block if x.startswith("knoot ")]
        + re.findall(r"^\$ knoot (.*)", "".join(blocks(name, "console")), re.MULTILINE)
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
    assert first_column("docs/reference/settings.md", "`.knoot.toml`") == set(KEYS)


def test_the_readme_lists_every_page():
    assert [name for name in DOCS if f"]({name})" not in page("README.md")] == []


def prose(path):
    return re.sub(r"^```.*?^```", "", path.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(path):
    """As GitHub makes them, where a repeated heading gets a number."""
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    slugs = [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings]
    return {f"{x}-{n}" if (n := slugs[:i].count(x)) else x for i, x in enumerate(slugs)}


def broken_links(path):
    text = re.sub(r"`[^`]*`", "", prose(path))
    for link in re.findall(r'(?:\]\(|<img src=")(?!\w+:)([^)"]+)', text):
        file, _, anchor = link.partition("#")
        target = path.parent / file if file else path
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


def test_every_link_leads_to_a_file_and_heading_that_exist():
    names = [*PAGES, "CONTRIBUTING.md", "SECURITY.md", "CHANGELOG.md"]
    assert [f"{name}: {link}" for name in names for link in broken_links(ROOT / name)] == []


def test_a_broken_link_is_found(tmp_path):
    links = "[a](#a-b) [`b`](x.md#a-b-1) [c](#comment) [d](y.md) [e](https://example.com/z.md)"
    (path := tmp_path / "x.md").write_text(f"# A `b`\n## A b\n```sh\n# comment\n```\n{links}\n")
    assert [*broken_links(path)] == ["#comment", "y.md"]


@pytest.mark.parametrize(
    ("shown", "now"),
    [
        ("09:00:00 saved\n1234abcd\nbo holds it\nend\n", None),
        ("...\nbo holds it\n...\n", None),
        ("bo holds it\n...\n", "10:11:12 saved 0f0f0f0f\nbo holds it\n...\n"),
        ("...\ncy holds it\n...\n", "...\nbo holds it\n...\n"),
        ("...\nbo holds\n...\nend\n", "...\nbo holds it\n...\nend\n"),
        ("...\nbo holds it\n", "...\nbo holds it\nend\n"),
        ("...\nsomething else\n...\n", "...\n10:11:12 saved 0f0f0f0f\n...\n"),
    ],
)
def test_shown_output_may_differ_only_in_times_ids_line_breaks_and_gaps(shown, now):
    assert refreshed(shown, "10:11:12 saved 0f0f0f0f\nbo holds it\nend\n") == (now or shown)
