"""What is made of a command, with no daemon: other shells and systems, and huge input."""

import os
import pickle
import shutil
import subprocess
import sys

import pytest

from knoot.machine.limited import LENGTH_BYTES, frame
from knoot.shell.disk import MAX_NAMES
from knoot.shell.effects import Question
from knoot.shell.interpreter import analyse
from tests.shell import commands
from tests.support.programs import program
from tests.support.world import FILES

HELD = "src/auth.js"


class Tree:
    def __init__(self, root):
        self.root, self.held = root, root / HELD
        self.reset()

    def reset(self):
        shutil.rmtree(self.root, ignore_errors=True)
        for path, text in (FILES | {HELD: "old\nwork\n", "docs/auth.js": "docs\n"}).items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_text(text)

    def question(self, command, dialect="bash"):
        return Question(command, str(self.root), [str(self.held)], dialect)

    def read(self, command, dialect="bash"):
        return analyse(self.question(command, dialect))

    def verdict(self, command, dialect="bash"):
        effects = self.read(command, dialect)
        if str(self.held) in effects.writes:
            return "changes"
        return "unsure" if effects.is_partial else "spares"

    def is_harmed_by(self, *command):
        before, home = self.held.read_bytes(), str(self.root.parent)
        variables = {"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home}
        subprocess.run(command, cwd=self.root, env=variables, input=b"", capture_output=True)
        is_harmed = not self.held.is_file() or self.held.read_bytes() != before
        self.reset()
        return is_harmed


@pytest.fixture
def tree(tmp_path):
    return Tree(tmp_path.resolve() / "tree")


@pytest.mark.slow
def test_zsh_is_read_rightly_or_not_at_all(tree):
    zsh, misread, verdicts = program("zsh"), {}, set()
    of_bash = [form.replace("@", HELD) for form in commands.each(commands.ON_A_FILE)]
    of_bash += commands.each(commands.WHOLE)
    for command in [*commands.each(commands.ZSH_BEYOND), *(x for x in of_bash if "git" not in x)]:
        verdicts.add(verdict := tree.verdict(command, "zsh"))
        if verdict == ("spares" if tree.is_harmed_by(zsh, "-c", command) else "changes"):
            misread[command] = verdict
    assert (misread, verdicts) == ({}, {"changes", "spares", "unsure"})


def test_a_nested_shell_is_read_as_what_it_is(tree):
    script = "'A=(src/auth.js x); rm ${A[1]}'"
    assert tree.verdict(f"zsh -c {script}") == "changes"
    assert tree.verdict(f"bash -c {script}", "zsh") == "spares"
    assert tree.verdict("pwsh -NoProfile -Command 'del src/auth.js'") == "changes"
    assert tree.verdict("rm src/auth.js", "fish") == "unsure"


def test_powershell_is_read_where_its_meaning_is_sure(tree):
    verdicts = {command: tree.verdict(command, "pwsh") for command in commands.POWERSHELL}
    assert verdicts == {x: "changes" if y else "unsure" for x, y in commands.POWERSHELL.items()}
    assert [x.name for x in tree.read("git fetch && git reset --hard", "pwsh").git] == ["reset"]


@pytest.mark.parametrize(
    ("command", "with_gnu", "on_macos"),
    [
        ("cp -R docs/ src", "spares", "unsure"),
        ("cp -R docs/. src", "changes", "changes"),
        ("cp -t src docs/auth.js", "changes", "unsure"),
        ("rm src -rf", "changes", "unsure"),
        ("rm -rf src", "changes", "changes"),
        ("sed -i s/a/b/ src/auth.js", "changes", "unsure"),
        ("sed -i '' s/a/b/ src/auth.js", "changes", "changes"),
        ("sed -i '' -e s/a/b/ -e s/b/c/ src/auth.js", "changes", "changes"),
        ("sed -i.bak s/a/b/ src/auth.js", "changes", "changes"),
        ("sed -I '' s/a/b/ src/auth.js", "spares", "unsure"),
        ("sed -n 1p src/auth.js", "spares", "spares"),
        ("find -name auth.js -delete", "changes", "unsure"),
        ("find -E . -regex '.*/(auth|x).js' -delete", "changes", "changes"),
    ],
)
def test_where_bsd_tools_differ_a_command_is_unreadable(
    tree, monkeypatch, command, with_gnu, on_macos
):
    for platform, expected in (("linux", with_gnu), ("darwin", on_macos)):
        monkeypatch.setattr(sys, "platform", platform)
        assert tree.verdict(command) == expected


def test_only_what_provably_changes_nothing_is_read_only(tree):
    subprocess.run(["git", "init", "-q", tree.root], check=True)
    looking = """
        cat src/auth.js | grep -c x; ls -l > /dev/null; /bin/ls; knoot who; knoot rescue src
        git status; git log -3; git diff --cached; git branch -a; git stash list; git tag -l 'v*'
        git config user.name; git worktree list; git remote -v; git submodule status
    """
    changing = """
        git restore --staged .; git rm --cached x; git add -N x; git update-index --refresh
        git branch -D x; git branch x; git tag v1; git config user.name x; git fetch; git reset
        git apply --cached p; git reflog expire --all; git stash -m list; git worktree prune
        knoot rescue src --restore; knoot init; bin/test; ./bin/ls; tree -o docs/a.md
        chmod +x src/auth.js; mkdir new; rmdir docs; touch src/auth.js; ruff check; eslint .
    """
    for table, expected in ((looking, True), (changing, False)):
        each = [x.strip() for x in table.strip().replace("\n", ";").split(";")]
        assert [x for x in each if tree.read(x).is_read_only != expected] == []


@pytest.mark.parametrize(
    ("command", "lives_on"),
    [
        ("mv src/auth.js a.js", True),
        ("mv src lib && mv lib/auth.js a.js", True),
        ("gzip src/auth.js", True),
        ("tar cf a.tar --remove-files src", True),
        ("rm src/auth.js", False),
        ("mv src lib && rm -r lib", False),
        ("mv src/auth.js a.js; echo > a.js", False),
        ("mv src/auth.js /dev/null", False),
        (": > src/auth.js; mv src/auth.js a.js", False),
    ],
)
def test_a_file_is_moved_only_if_its_content_lives_on(tree, command, lives_on):
    effects = tree.read(command)
    assert str(tree.held) in effects.writes
    assert (str(tree.held) in effects.moved) == lives_on


DEEP = "d/" * 2_500
HUGE = {
    "a deep file": f"mkdir -p {DEEP} && echo x > {DEEP}f",
    "a deep folder": f"(cd {DEEP} && rm -r *); cp -r docs {DEEP}; find {DEEP} -delete",
    "a deep pattern": f"rm {DEEP}*.js {'*/' * 2_500}x",
    "a deep pathspec": f"git checkout -- {DEEP}; git -C {DEEP} stash",
    "many deep files": "rm -f " + " ".join(f"{'d/' * 90}{n}" for n in range(500)),
    "a long name": f"touch {'x' * 100_000}",
    "brackets": f"echo '{'[' * 20_000}' > a; A='{'[' * 20_000}'; echo $A",
    "braces": f"touch f{{1..9999}} {'{a,b}' * 40}",
    "a long heredoc": "cat > big <<'E'\n" + "a line of text\n" * 20_000 + "E",
    "many rounds": "for a in {1..999}; do for b in {1..999}; do echo $b >> log; done; done",
}


@pytest.mark.slow
@pytest.mark.parametrize("name", HUGE)
def test_huge_input_does_not_hide_an_ordinary_write_beside_it(tree, name):
    question = tree.question(f"{HUGE[name]}\necho x > {HELD}")
    worker = [sys.executable, "-m", "knoot.shell.worker"]
    answer = subprocess.run(worker, input=frame(question), capture_output=True, check=True).stdout
    greeting = LENGTH_BYTES + int.from_bytes(answer[:LENGTH_BYTES])
    effects = pickle.loads(answer[greeting + LENGTH_BYTES :])
    assert str(tree.held) in effects.writes
    named = [*effects.writes, *(x for action in effects.git for x in action.pathspecs)]
    assert max(path.count("/") for path in named) < 200


@pytest.mark.parametrize(
    ("command", "plain"),
    [
        ("git grep -Orm x", "git grep x"),
        ("git grep --open=rm x", "git grep --extended-regexp x"),
        ("GIT_SSH_COMMAND=./tool git ls-remote", "git ls-remote"),
        ("sort --compress-program=./tool", "sort"),
        ("GIT_EXTERNAL_DIFF=./tool git diff", "GIT_PAGER=cat git diff"),
        ("git -c diff.external=./tool diff", "git --no-pager diff"),
        ("PATH=$PWD/bin:$PATH ls", "LC_ALL=C ls"),
        ("export PATH=bin; ls", "export A=bin; ls"),
        ("env BASH_ENV=./tool bash -c true", "env bash -c true"),
        ("curl -s --etag-save out localhost", "cat out"),
    ],
)
def test_a_reader_that_can_be_made_to_write_is_not_read_only(tmp_path, command, plain):
    assert not analyse(Question(command, str(tmp_path), [])).is_read_only
    assert analyse(Question(plain, str(tmp_path), [])).is_read_only


def test_setsid_leaves_a_job_only_if_it_forks(tmp_path):
    assert analyse(Question("setsid -f sleep 9", str(tmp_path), [])).outlives_call
    assert not analyse(Question("setsid sleep 9", str(tmp_path), [])).outlives_call


def test_changing_a_folder_that_is_too_big_to_list_is_unreadable(tmp_path):
    for folder in ("big", "small"):
        (tmp_path / folder).mkdir()
    for number in range(MAX_NAMES + 1):
        (tmp_path / f"big/{number}").write_text("x\n")
    for command in (
        "rm big/*",
        "sed -i s/x/y/ big/*",
        "ls big | xargs -I% rm big/%",
        "grep -rl x big | xargs -r sed -i s/x/y/",
        "rsync -a --delete small/ big/",
        "cp -r big/. small",
        "gzip -r big",
    ):
        effects = analyse(Question(command, str(tmp_path), []))
        assert (effects.is_partial, effects.unlisted[0]) == (True, f"{tmp_path}/big"), command
    for command in ("cat big/*", "ls big | wc -l", "grep -r x big"):
        assert analyse(Question(command, str(tmp_path), [])).is_read_only, command
