"""When a task is done, and which changes only a person lets pass."""

import asyncio

import pytest

from knoot.bots.verdicts import Facts, Retry, after_check, before_check
from knoot.work import guarded
from knoot.work.clone import Clone


def decide(failure="", **facts):
    verdict = before_check(Facts(**facts)) or after_check(Facts(**facts), failure)
    return "again" if isinstance(verdict, Retry) else (verdict.outcome, verdict.check)


CHANGED = {"is_changed": True, "has_check": True}


@pytest.mark.parametrize(
    ("facts", "verdict"),
    [
        ({}, ("review", "")),
        ({"has_check": True}, ("review", "")),
        ({"is_changed": True}, ("review", "")),
        ({"said": "done"}, ("done", "")),
        (CHANGED, ("done", "passed")),
        ({"said": "done", "has_check": True}, ("done", "passed")),
        ({"said": "done", "has_check": True, "failure": "1"}, "again"),
        (CHANGED | {"failure": "1", "tries": 2}, "again"),
        (CHANGED | {"failure": "1", "tries": 3, "said": "done"}, ("review", "failed")),
        (CHANGED | {"said": "fail"}, ("fail", "")),
        (CHANGED | {"said": "fail", "was_refused": True}, ("review", "")),
        (CHANGED | {"was_refused": True}, ("done", "passed")),
        (CHANGED | {"said": "done", "may_check": False}, ("review", "")),
        ({"said": "done", "guarded": [".knoot.toml"]}, ("review", "")),
        ({"said": "done", "doubts": ["it left .env"]}, ("review", "")),
        ({"said": "done", "unresolved": ["a"]}, "again"),
        ({"said": "done", "unresolved": ["a"], "tries": 3}, ("review", "")),
    ],
)
def test_done_is_earned(facts, verdict):
    assert decide(**facts) == verdict


FILES = {
    "check.sh": 'set -e\n"$(dirname "$0")/tools/lint.sh"\npython app.py\ngrep -q x data.txt\n',
    "tools/lint.sh": "true\n",
    "Makefile": "test:\n\t@sh tools/lint.sh\n",
    "package.json": '{"scripts": {"test": "sh tools/lint.sh"}}',
    "app.py": "",
    "data.txt": "",
    "ci/__main__.py": "",
}


@pytest.fixture
def kept(world):
    """Which of the files, all changed, a person has to look at under a check."""
    repo = world.repository(world.machine())
    for path, text in FILES.items():
        repo.write(path, text)
    repo.commit()

    def under(check, changes=None):
        check = check.replace("~", str(repo.root))
        for path, text in (changes or dict.fromkeys(FILES, "changed")).items():
            repo.write(path, text)
        asking = guarded.among(Clone(str(repo.root)), [*(changes or FILES)], "HEAD", "", check)
        return repo.call(asyncio.run, asking)

    return under


@pytest.mark.parametrize(
    ("check", "paths"),
    [
        ("", []),
        ("grep -q x data.txt && test -f app.py", []),
        ("pytest -q app.py", []),
        ("./check.sh", ["check.sh", "tools/lint.sh"]),
        ("CI=1 timeout 5m bash -eo pipefail check.sh 2>&1 | tail", ["check.sh", "tools/lint.sh"]),
        ("cd tools; . ./lint.sh", ["tools/lint.sh"]),
        ("sh -c 'uv run python3 app.py data.txt'", ["app.py"]),
        ("python3 -W error app.py data.txt", ["app.py"]),
        ("python -m pytest app.py", []),
        ("uv run --extra dev app.py", ["app.py"]),
        ("timeout -s KILL 60 sh tools/lint.sh", ["tools/lint.sh"]),
        ("docker compose run app ./tools/lint.sh data.txt", ["tools/lint.sh"]),
        ("conda run -n e ruff check app.py", []),
        ("sh $(git rev-parse --show-toplevel)/tools/lint.sh", ["tools/lint.sh"]),
        ('"$PWD/tools/lint.sh"', ["tools/lint.sh"]),
        ("/bin/sh ~/tools/lint.sh", ["tools/lint.sh"]),
        ("python -m ci", ["ci/__main__.py"]),
        ("make test", ["tools/lint.sh", "Makefile"]),
        ("npm ci && npm test", ["tools/lint.sh", "package.json"]),
    ],
)
def test_a_checks_script_is_what_it_runs_and_not_what_it_reads(kept, check, paths):
    assert kept(check) == paths


def test_a_new_dependency_is_no_change_to_the_check(kept):
    added = FILES["package.json"].replace("{", '{"dependencies": {"left": "1"}, ', 1)
    assert kept("npm test", {"package.json": added}) == []


def test_settings_are_guarded_under_any_check(kept):
    settings = [".knoot.toml", ".knoot-charter.md", "web/.claude/settings.json", ".MCP.json"]
    assert kept("", dict.fromkeys([*settings, ".gitignore", "claude.py"], "x")) == settings
