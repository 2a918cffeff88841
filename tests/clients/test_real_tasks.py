"""From a plan to main, as the manual has it, with the real agents. Only the models are scripted."""

import shlex
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.agent_driver import claude_env, codex_env, require_offline
from tests.support.manual import Reader, blocks, shell_blocks
from tests.support.mock_model import Call, MockModel, Say
from tests.support.real_clients import AUTH, patch, shell, write
from tests.support.world import Repo, eventually, free_port

GUIDE = "docs/guides/handing-a-plan-to-bots.md"
MAKEFILE = "test:\n\t@python -m unittest --quiet\n"
TEST = """\
import os
import unittest


class Test(unittest.TestCase):
    def test_what_there_is(self):
        if os.path.exists("text.py"):
            self.assertEqual(__import__("text").slugify("A b"), "a-b", "NOT-A-SLUG")
        if os.path.exists("pages.py"):
            self.assertEqual(__import__("pages").link("A b"), "/a-b")
"""
NOTES = {"slug": "Spaces become dashes", "guide": "One paragraph"}
SLUG = "def slugify(text):\n    return text.lower()"
LINK = "from text import slugify\ndef link(title):\n    return '/' + slugify(title)"


def enrolled(world, *, is_committed):
    repo = world.repository(world.machine("ana"))
    repo.write("Makefile", MAKEFILE)
    repo.write("test_all.py", TEST)
    repo.commit()
    repo.configure(repo="repo-x", relay=f"127.0.0.1:{free_port()}")
    repo.knoot("up")
    if is_committed:
        repo.commit()
    return repo


@contextmanager
def left_running(world, repo, line, **variables):
    output = world.place("terminal") / "output"
    with output.open("w") as file:
        env = repo.machine.env | variables
        process = subprocess.Popen(
            shlex.split(line), cwd=repo.root, env=env, stdout=file, stderr=file
        )
    try:
        yield output
    finally:
        process.terminate()
        process.wait(30)
        print(output.read_text())
    assert "Traceback" not in output.read_text()


@contextmanager
def hosted(world, repo, line, claude, codex):
    """Codex has been told to trust another folder, and never this repository."""
    home = world.place("home")
    variables = claude_env(home, claude.url) | codex_env(home, codex.url, home / "elsewhere")
    variables["PATH"] = repo.machine.env["PATH"]
    with left_running(world, repo, line, **variables) as output:
        eventually(lambda: output.read_text().count("| listening") == 2)
        yield output


def at_rest(repo, *passing):
    """The tasks by id, once none has such a status."""

    def board():
        tasks = {x["id"]: x for x in repo.report("task", "ls")}
        return not any(x["status"] in passing or x["ready"] for x in tasks.values()) and tasks

    return eventually(board, seconds=200)


def tree_of(repo, task):
    return Repo(Path(repo.report("task", "show", task)["tree"]), repo.machine)


def add_file(path, text):
    lines = "".join(f"+{line}\n" for line in text.splitlines())
    return Call("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n")


def as_it_is(repo):
    files = (x for x in repo.root.rglob("*") if x.is_file() and ".git" not in x.parts)
    return repo.git("rev-parse", "HEAD"), {x: x.read_bytes() for x in files}


@pytest.mark.parametrize("is_committed", [True, False], ids=["committed", "uncommitted"])
def test_the_plan_in_the_manual_ends_as_checked_work_on_main(world, is_committed):
    require_offline()
    guide, (_, (hosting, landing)) = Reader(GUIDE), shell_blocks(GUIDE)
    repo, trees, peers = enrolled(world, is_committed=is_committed), {}, {}
    repo.write("PLAN.md", blocks(GUIDE, "markdown")[0])
    guide.follow(repo)
    before = as_it_is(repo)

    def beside_a_peer(task, edit):
        """Who holds a file in the task's tree, and leaves when the bot has tried to edit it."""

        def arrive(_):
            trees[task] = tree_of(repo, task)
            peers[task] = trees[task].session(f"peer-{task}")
            assert not peers[task].claim(AUTH).refusal
            return edit()

        return arrive

    def once_alone(task, step):
        def leave(_):
            peers[task].end()
            return step()

        return leave

    def writing(path, text):
        return lambda *_: write(trees["slug"], path, text)

    def done(task):
        return {"action": "done", "id": task, "note": NOTES[task]}

    ada = [
        beside_a_peer("slug", lambda: Call("Read", {"file_path": f"{trees['slug'].root}/{AUTH}"})),
        writing(AUTH, "refused"),
        once_alone("slug", writing("text.py", SLUG)),
        Say("Written"),
        lambda _: Call("Read", {"file_path": f"{trees['slug'].root}/text.py"}),
        writing("text.py", f"{SLUG}.replace(' ', '-')"),
        Call("mcp__knoot__tasks", done("slug")),
        Say("Mended"),
    ]
    cody = [
        beside_a_peer("guide", lambda: patch(AUTH, "refused")),
        once_alone("guide", lambda: add_file("docs/links.md", "By their titles.")),
        Call("tasks", done("guide"), "mcp__knoot"),
        Say("Described"),
        shell("cat text.py"),
        add_file("pages.py", LINK.replace("'/'", "'../'")),
        Say("Written"),
        add_file("pages.py", LINK),
        Say("Links start at /"),
    ]
    with (
        MockModel(ada) as claude,
        MockModel(cody) as codex,
        hosted(world, repo, hosting, claude, codex) as host,
    ):
        guide.follow(repo)
        board = at_rest(repo, "held")
        assert {(x["status"], x["check"]) for x in board.values()} == {("done", "passed")}
        assert as_it_is(repo) == before
        with left_running(world, repo, landing):  # only now, so that main has stood still
            at_rest(repo, "done")
    assert "approval" not in host.read_text()
    assert (len(claude.requests), len(codex.requests)) == (len(ada), len(cody))

    assert f"{AUTH} is held by peer-slug" in claude.requests[2]
    assert f"{AUTH} is held by peer-guide" in codex.requests[1]
    written = [x for x in repo.report("log", "--after", "0") if x["type"] == "file_written"]
    assert {(x["handle"], x["path"], x["place"]["branch"]) for x in written} == {
        ("ada", "text.py", board["slug"]["branch"]),
        ("cody", "docs/links.md", board["guide"]["branch"]),
        ("cody", "pages.py", board["links"]["branch"]),
    }
    assert ["NOT-A-SLUG" in x for x in claude.requests[3:5]] == [False, True]
    assert ["'../a-b' != '/a-b'" in x for x in codex.requests[6:8]] == [False, True]
    assert [board[x]["note"] for x in ("slug", "guide")] == [*NOTES.values()]
    assert NOTES["slug"] in codex.requests[4]
    assert ["replace(' ', '-')" in x for x in codex.requests[4:6]] == [False, True]

    assert [x["status"] for x in repo.report("task", "ls")] == ["landed"] * 3
    with guide:
        guide.follow(repo)
    assert repo.git("rev-list", "--first-parent", "--count", f"{before[0]}..main") == "3"
    changed = repo.git("diff", "--name-only", before[0]).split()
    assert changed == ["docs/links.md", "pages.py", "text.py"]
    repo.machine.run("make", "test", cwd=repo.root)
    eventually(lambda: not any(x.root.exists() for x in trees.values()))


def test_a_task_whose_approval_nobody_gives_goes_to_review(world):
    """For a command, and for an edit of the person's checkout."""
    require_offline()
    repo = enrolled(world, is_committed=False)
    for name, agent in (("ada", "claude"), ("cody", "codex")):
        options = "--allow=edit", "--check=make test", "--approval-timeout=1s"
        repo.knoot("bot", "add", name, "--agent", agent, *options)
    before, command = as_it_is(repo), f"touch {repo.root}/ran"

    def script(**calls):
        """By the task, since Codex ends its turn at a refused edit and asks for no more."""
        waiting = dict(calls)

        def step(request):
            task = next((x for x in waiting if f"-{x}, from" in request), None)
            return waiting.pop(task) if task else Say("I may not")

        return [step] * 10

    # A file each, or the lease of whoever waits for approval would refuse the other's edit.
    ada = script(run=Call("Bash", {"command": command}), edit=write(repo, "ada.txt", "new"))
    cody = script(run=shell(command), edit=add_file(repo.root / "cody.txt", "new"))
    plan = "".join(f"- [ ] {x}-{y}: Try @{x}\n" for x in ("ada", "cody") for y in ("run", "edit"))
    with (
        MockModel(ada) as claude,
        MockModel(cody) as codex,
        hosted(world, repo, "knoot bot run", claude, codex) as host,
    ):
        repo.knoot("task", "import", "-", stdin=plan)
        board = at_rest(repo, "held", "blocked")
    assert [host.read_text().count(f"{x} | Nobody answered") for x in ("ada", "cody")] == [2, 2]
    assert [(x["status"], x["failures"]) for x in board.values()] == [("review", 0)] * 4
    assert all("needed its owner's approval" in x["note"] for x in board.values())
    assert as_it_is(repo) == before
