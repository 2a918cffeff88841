"""Random work in a random tree, and a real command that may destroy it. The oracle is the bytes.

    python -m tests.guard.havoc [--cases N] [--first SEED] [--jobs N]

After the command, each piece of work is still there or `knoot rescue` returns it.
"""

import argparse
import hashlib
import json
import random
import shlex
import shutil
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from knoot.api.rescue import Rescue
from tests.support.crowd import request
from tests.support.world import Repo, World

CASES_IN_A_WORLD = 50
TRACKED = ["src/auth.js", "src/other.js", "docs/a.md"]
PLACES = {
    "dirty": TRACKED,
    "staged": [*TRACKED, "src/added.js"],
    "staged and dirty": TRACKED,
    "untracked": ["loose.txt", "src/new file.js", "fresh/deep/ü.js"],
    "ignored": [".env", "notes/plan.md"],
    "submodule": ["lib/src/auth.js", "lib/new.js"],
    "worktree": ["trees/side/src/auth.js", "trees/side/new.js"],
    "commit": ["src/committed.js"],
}
OWNERS = ["peer", "idle peer", "ended session", "person", "runner"]
COMMANDS = """
    git reset -q --hard
    git reset -q --hard --recurse-submodules
    git reset -q --hard origin/main
    git reset -q --hard origin/main && git reflog expire --expire=now --all && git gc -q --prune=now
    git checkout -q .
    git checkout -qf -B main origin/main
    git checkout -q HEAD -- {top}
    git restore --staged --worktree .
    git restore --staged .
    git clean -qfd
    git clean -qfdx -e .knoot.toml
    git clean -qffdx -e .knoot.toml
    git stash -qu && git stash drop -q
    git rm -qrf {top}
    git add -A . && git commit -qm all
    git -C lib checkout -q . && git -C lib clean -qfd
    git submodule -q update --force
    git submodule -q deinit --force lib
    git worktree remove --force trees/side
    git -C trees/side reset -q --hard
    rm -f {file}
    rm -rf {top}
    rm -rf src docs notes fresh .env
    find . -name '*.js' -not -path '*/.git/*' -delete
    echo gone > {file}
    echo more >> {file}
    sed -i s/work/edit/ {file}
    cp docs/a.md {file}
    mv -f docs/a.md {file}
    mv {top} moved
    truncate -s 0 {file}
    ln -sf /dev/null {file}
"""
WRAPPERS = ["{}", "{}", "sh {script}", "make -sf {makefile}", "an unknown tool"]


@dataclass
class Piece:
    path: str
    content: bytes
    is_staged: bool = False
    commit: str = ""


class Arena:
    """One machine, and a tree with a submodule of which each case gets a copy."""

    def __init__(self, world, relay):
        self.template = repo = world.team(relay).clone("ash")
        repo.add_submodule(world.repository(repo.machine, "library"))
        repo.write(".gitignore", ".env\nnotes/\ntrees/\n")
        repo.commit()
        repo.git("update-ref", "refs/remotes/origin/main", "HEAD")

    def run(self, seed):
        """What happened, as words to count. Raises AssertionError."""
        root = self.template.root.with_name(f"case-{seed}")
        repo = Repo(shutil.copytree(self.template.root, root), self.template.machine)
        case = Case(repo, random.Random(seed))
        try:
            return case.run()
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {case.story}\n{error}") from error
        finally:
            for session in case.sessions.values():
                session.end()
            shutil.rmtree(root)


class Case:
    def __init__(self, repo, chance):
        self.repo, self.chance = repo, chance
        self.is_lone = chance.random() < 0.25
        self.sessions, self.pieces, self.story = {}, [], []

    def run(self):
        chance, runner = self.chance, self.session("runner")
        if chance.random() < 0.5:  # else the daemon first sees the tree as it is in the end
            runner.prompt()
        kinds = chance.sample(sorted(PLACES), chance.randint(1, 4))
        for kind in sorted(kinds, key=lambda kind: kind != "commit"):
            self.add_work(kind, "runner" if self.is_lone else chance.choice(OWNERS))
        if idle := self.sessions.get("idle peer"):
            idle.stop()
        if ended := self.sessions.pop("ended session", None):
            ended.end()

        call, command = self.choose_command(runner)
        outcomes = ["lone"] * self.is_lone
        if refusal := runner.hook("PreToolUse", **call).refusal:
            assert not self.is_lone, refusal
            if runner.hook("PreToolUse", **call).refusal:
                assert "peer" in self.sessions, refusal  # nobody else holds anything
                return [*outcomes, "refused"]
            outcomes.append("refused once")
        self.repo.machine.run("bash", "-c", command, cwd=self.repo.root, status=None)
        if chance.random() < 0.8:  # not every client says when a call is over
            runner.hook("PostToolUse", **call)
        harmed = [piece for piece in self.pieces if not self.is_there(piece)]
        for piece in sorted(harmed, key=lambda piece: piece.is_staged):
            self.rescue(piece)
        return [*outcomes, "rescued" if harmed else "harmless"]

    def session(self, owner):
        if owner not in self.sessions:
            self.sessions[owner] = self.repo.session(owner.split()[0])
        return self.sessions[owner]

    def add_work(self, kind, owner):
        path = self.chance.choice(PLACES[kind])
        if any(piece.path == path for piece in self.pieces):
            return
        self.story.append(f"{owner}: {kind} {path}")
        if kind == "worktree":
            self.act(owner, "git worktree add -q -b side trees/side")
        self.pieces.append(piece := self.write(owner, path))
        if kind.startswith("staged") or kind == "commit":
            self.act(owner, f"git add {path}")
        if kind == "staged and dirty":
            piece.is_staged = True
            self.pieces.append(self.write(owner, path))
        if kind == "commit":
            self.act(owner, "git commit -qm work")
            piece.commit = self.repo.git("rev-parse", "HEAD")

    def write(self, owner, path):
        text, quoted = f"work {self.chance.getrandbits(64)}\n", shlex.quote(path)
        line = f'mkdir -p "$(dirname {quoted})" && echo {text.strip()} > {quoted}'
        way = self.chance.choice(["edit", "command", "script"])
        self.story[-1] += f" ({way})"
        if owner == "person":
            self.repo.write(path, text)
        elif way == "edit":
            self.session(owner).edit(path, text)
        else:
            self.act(owner, line if way == "command" else f"sh {self.script(line)}")
        return Piece(path, text.encode())

    def act(self, owner, command):
        if owner == "person":
            self.repo.machine.run("bash", "-c", command, cwd=self.repo.root)
        else:
            self.session(owner).run(command)

    def script(self, text):
        (file := self.repo.machine.folder / "script").write_text(text)
        return file

    def choose_command(self, runner):
        path = self.chance.choice(self.pieces).path
        names = {"file": shlex.quote(path), "top": shlex.quote(path.split("/")[0])}
        command = self.chance.choice(COMMANDS.strip().splitlines()).strip().format(**names)
        wrapper = self.chance.choice(WRAPPERS)
        self.story.append(f"{wrapper}: {command}")
        if wrapper == "an unknown tool":
            return {"tool_name": "mcp__box__do", "tool_input": {}, "tool_use_id": "1"}, command
        script = self.script(f"all:\n\t{command}\n" if "make" in wrapper else command)
        command = wrapper.format(command, script=script, makefile=script)
        return runner.shell_call(command), command

    def is_there(self, piece):
        if piece.commit:
            return bool(self.repo.git("branch", "--contains", piece.commit, status=None))
        if piece.is_staged:
            return (
                self.repo.git("show", f":{piece.path}", status=None) == piece.content.decode()[:-1]
            )
        file = self.repo.root / piece.path
        return file.is_file() and file.read_bytes() == piece.content

    def rescue(self, piece):
        if piece.commit:
            answer = self.ask_daemon(Rescue(piece.commit, restore=True))
            assert self.is_there(piece), (piece, answer)
            return
        number = None
        if piece.is_staged:  # the tree's version comes first, so this one has to be named
            listed, digest = self.ask_daemon(Rescue(piece.path)), hashlib.sha256(piece.content)
            numbers = [x["id"] for x in listed if x["sha256"] == digest.hexdigest()]
            assert numbers, (piece, listed)
            number = numbers[0]
        answer = self.ask_daemon(Rescue(piece.path, restore=True, copy=number))
        assert (self.repo.root / piece.path).read_bytes() == piece.content, (piece, answer)

    def ask_daemon(self, asked):
        """As `knoot rescue` does, without the tenth of a second that Python takes to start."""
        with request(self.repo, asked) as line, line.makefile("rb") as answers:
            answer = json.loads(answers.read(int(answers.readline())))
        assert "result" in answer, (asked, answer)
        return answer["result"]["copies"]


def run_batch(seeds):
    outcomes = Counter()
    with tempfile.TemporaryDirectory(prefix="havoc-") as folder, World(Path(folder)) as world:
        arena = Arena(world, world.relay())
        for seed in seeds:
            try:
                outcomes.update(arena.run(seed))
            except AssertionError:
                outcomes["FAILED"] += 1
                traceback.print_exc(limit=-1, chain=False)
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0, metavar="SEED")
    parser.add_argument("--jobs", type=int, default=3)
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.cases)
    batches = [seeds[at : at + CASES_IN_A_WORLD] for at in range(0, len(seeds), CASES_IN_A_WORLD)]
    outcomes, done = Counter(), 0
    with ProcessPoolExecutor(options.jobs) as pool:
        for batch, counts in zip(batches, pool.map(run_batch, batches), strict=True):
            outcomes, done = outcomes + counts, done + len(batch)
            print(f"{done} cases: {dict(sorted(outcomes.items()))}", flush=True)
    sys.exit(bool(outcomes["FAILED"]))


if __name__ == "__main__":
    main()
