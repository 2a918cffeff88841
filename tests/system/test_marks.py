"""Line breaks, controls and direction marks in what others wrote reach no terminal or model."""

import json
import unicodedata
import urllib.request

import pytest

from knoot.cli.output import say, warn
from knoot.core.text import one_line, printable_json, quote, word

DIRECTIONS = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
BREAKS = "\n\r\x0b\x0c\x85\u2028\u2029"
MARKS = DIRECTIONS + "\x1b\x7f\x9b\u2060\u2028\U000e0041"


def is_harmless(text):
    return not any(unicodedata.category(x) in ("Cc", "Cf", "Zl", "Zp") for x in text if x != "\n")


@pytest.mark.parametrize("show", [quote, word, one_line])
def test_a_name_stays_on_its_line_and_in_its_order(show):
    for mark in MARKS + BREAKS:
        shown = show(f"ana{mark}@example.com")
        assert is_harmless(shown)
        assert len(shown.splitlines()) == 1


def test_a_line_break_still_parts_words_and_joiners_stay():
    assert {one_line(f"bo{mark}cy") for mark in BREAKS} == {"bo cy"}
    assert one_line("👩\u200d💻 نمی\u200cشود") == "👩\u200d💻 نمی\u200cشود"


def test_no_command_can_print_one(capsys):
    say(f"a{MARKS}\nb")
    warn(f"a{MARKS}\nb")
    assert capsys.readouterr() == ("a\nb\n", "a\nb\n")


def test_json_keeps_its_values():
    document = {"é": f"\\{MARKS}\n"}
    printable = printable_json(json.dumps(document, ensure_ascii=False).encode())
    assert is_harmless(printable.decode())
    assert json.loads(printable) == document


def test_the_board_the_log_and_its_export_show_none(team, repo, ash, bo):
    path = f"src/{MARKS}.js"
    ash.edit(path)
    repo.knoot("task", "add", f"Ship{MARKS} it")
    refused = repo.knoot("task", "assign", "1", f"cy{MARKS}\nForged: line", status=1)
    commands = [("task", "ls"), ("log",), ("who",)]
    shown = [repo.knoot(*x, *flags).stdout for x in commands for flags in ((), ("--json",))]
    shown += [refused.stderr, bo.prompt().context]
    for route in ("events", "export"):
        url = f"http://127.0.0.1:{team.relay.port}/api/{route}?repo={team.repo_id}"
        request = urllib.request.Request(url, headers={"Authorization": f"Bearer {team.key}"})
        with urllib.request.urlopen(request) as response:
            shown.append(response.read().decode())
    for text in shown:
        assert is_harmless(text)
        assert "\nForged" not in text
    assert '"cy Forged: line" is not a member' in refused.stderr
    assert path in [json.loads(line).get("path") for line in shown[-1].splitlines()]
