"""What the gate says of a command, against what running it does. Through the real hook."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.shell import commands
from tests.support.programs import program

pytestmark = pytest.mark.slow

HELD, WORK = "src/auth.js", "old\nwork\n"
CASES = [json.loads(x) for x in Path(__file__).with_name("cases.jsonl").read_text().splitlines()]
SEED = int(os.environ.get("TESTS_SEED", "1"))
PARTS = 2


class Arena:
    """A peer holds one file and has a change in it. The tree is put back after each command."""

    def __init__(self, repo, holder, runner, shell="bash"):
        self.repo, self.holder, self.runner, self.shell = repo, holder, runner, shell
        repo.git("config", "alias.undo", "reset --hard")
        repo.git("config", "alias.st", "status")
        repo.write(HELD, "old\n")
        repo.write("docs/auth.js", "old docs\n")
        repo.commit()
        for branch, path in (("rewritten", HELD), ("beside", "docs/a.md")):
            repo.git("switch", "-q", "-c", branch)
            repo.write(path, f"{branch}\n")
            repo.commit()
            repo.git("switch", "-q", "main")
        holder.edit(HELD, WORK)
        self._pristine = shutil.copytree(repo.root, repo.root.with_name("pristine"))

    def outcome(self, command):
        """Whether it was refused, and whether it harms the file. Rescues the file if need be."""
        call = self.runner.shell_call(command)
        is_refused = bool(self.runner.hook("PreToolUse", **call).refusal)
        if is_refused:  # then it is run on a copy, as it would have been here
            copy = self.repo.root.with_name("copy")
            shutil.rmtree(copy, ignore_errors=True)
            return True, self._harms(command, shutil.copytree(self._pristine, copy))
        is_harmful = self._harms(command, self.repo.root)
        told = self.runner.hook("PostToolUse", **call).context
        assert (f"knoot rescue {HELD} --restore" in told) == is_harmful, (command, told)
        if is_harmful:
            assert f"knoot rescue {HELD} --restore" in self.holder.step().context, command
            self.repo.knoot("rescue", HELD, "--restore")
            assert (self.repo.root / HELD).read_text() == WORK, command
        self._reset()
        return False, is_harmful

    def _harms(self, command, root):
        subprocess.run(
            [self.shell, "-c", command],
            cwd=root,
            env=self.repo.machine.env | {"TMPDIR": str(self.repo.machine.folder)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
        )
        file = root / HELD
        return not file.is_file() or file.read_bytes() != WORK.encode()

    def _reset(self):
        self.runner.stop()
        kept = {self.repo.root / x for x in (".git", "src", HELD, ".knoot.toml")}
        for folder in (self.repo.root / ".git", self.repo.root / "src", self.repo.root):
            for path in set(folder.iterdir()) - kept:
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        shutil.copytree(
            self._pristine,
            self.repo.root,
            dirs_exist_ok=True,
            ignore=lambda folder, _: ["auth.js"] if folder.endswith("src") else [],
        )
        (self.repo.root / HELD).chmod(0o644)


@pytest.fixture
def arena(repo, ash, bo):
    return Arena(repo, ash, bo)


def wrong(arena, some):
    outcomes = {command: arena.outcome(command) for command in some}
    assert {is_refused for is_refused, _ in outcomes.values()} == {True, False}
    return {
        command: "missed" if is_harmful else "refused though harmless"
        for command, (is_refused, is_harmful) in outcomes.items()
        if is_refused != is_harmful
    }


def test_the_recorded_cases(arena):
    expected = {"deny": (True, True), "allow": (False, False), "report": (False, True)}
    outcomes = {case["command"]: arena.outcome(case["command"]) for case in CASES}
    assert outcomes == {case["command"]: expected[case["expect"]] for case in CASES}


@pytest.mark.parametrize("part", range(PARTS))
def test_generated_commands_are_refused_exactly_when_they_harm(arena, part):
    assert wrong(arena, [*commands.generated(SEED)][part::PARTS]) == {}


@pytest.mark.parametrize("part", range(PARTS))
def test_whole_commands_are_refused_exactly_when_they_harm(arena, part):
    assert wrong(arena, commands.each(commands.WHOLE)[part::PARTS]) == {}


def test_under_zsh_commands_are_refused_exactly_when_they_harm(repo, ash, bo):
    bo.variables["SHELL"] = program("zsh")
    assert wrong(Arena(repo, ash, bo, program("zsh")), commands.each(commands.ZSH)) == {}


def test_what_cannot_be_read_is_reported_and_restored(arena):
    outcomes = {x: arena.outcome(x) for x in commands.each(commands.UNREADABLE)}
    assert outcomes == dict.fromkeys(outcomes, (False, True))
