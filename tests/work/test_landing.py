"""The merge queue."""

import os
import signal

import pytest

from tests.support import forking
from tests.support.bots import reaches, second_machine, task
from tests.support.world import Repo, eventually, is_running

pytestmark = pytest.mark.slow

NOT_BOTH = "! [ -e one -a -e two ]"


def branch(repo, name, *files, start="main"):
    """Leaves the checkout as it was."""
    tree = repo.worktree(name)
    tree.git("reset", "-q", "--hard", start)
    for path in files:
        tree.write(path, f"{name}\n")
    tree.commit()
    return tree


def finish(repo, task_id, *files, after=""):
    repo.knoot("task", "add", f"Title of {task_id}", "--id", task_id, "--after", after)
    tree = branch(repo, f"for-{task_id}", *files, start=f"for-{after}" if after else "main")
    session = {"KNOOT_SESSION": f"doer-{task_id}"}
    tree.knoot("task", "claim", task_id, **session)
    tree.knoot("task", "done", task_id, **session)


def landings(repo):
    return repo.git("log", "--first-parent", "--reverse", "--format=%s", "main").splitlines()[1:]


def start(repo, *arguments):
    repo.machine.start_daemon()
    with open(repo.machine.folder / "landing.log", "a") as log:
        options = {"cwd": repo.root, "env": repo.machine.env, "stdout": log, "stderr": log}
        return forking.Popen(["knoot", "land", *arguments], **options)


def said(repo):
    return (repo.machine.folder / "landing.log").read_text()


def test_of_two_that_fail_together_the_first_lands_and_the_second_goes_back(repo):
    repo.git("remote", "remove", "origin")
    finish(repo, "a", "one")
    finish(repo, "b", "two")
    finish(repo, "c", "three", after="b")
    repo.knoot("task", "add", "Not begun", "--id", "d", "--after", "b")
    report = repo.report("land", "--check", NOT_BOTH, status=1)
    assert [(x["task"], x["outcome"]) for x in report] == [
        ("a", "landed"),
        ("b", "check"),
        ("c", "delayed"),
    ]
    assert landings(repo) == ["Land task a: Title of a"]
    board = {x["id"]: (x["status"], x["check"]) for x in repo.report("task", "ls")}
    assert board == {
        "a": ("landed", None),
        "b": ("ready", "failed"),
        "c": ("done", None),
        "d": ("waiting", None),
    }
    assert "the check fails" in task(repo, "b")["note"]
    assert (repo.git("status", "--porcelain"), (repo.root / "one").exists()) == ("", True)
    assert "landing" not in repo.git("worktree", "list")


def test_a_task_brings_those_before_it_and_no_others(repo):
    finish(repo, "other", "x")
    finish(repo, "a", "one")
    finish(repo, "b", "two", after="a")
    assert "no task or branch" in repo.knoot("land", "b", "nope", status=1).stderr
    assert landings(repo) == []
    repo.knoot("land", "for-b")
    assert landings(repo) == ["Land task a: Title of a", "Land task b: Title of b"]
    finish(repo, "late", "y")
    branch(repo, "between", "z")
    repo.knoot("land", "late", "between", "other")
    assert [x.split()[-1] for x in landings(repo)[2:]] == ["late", "'between'", "other"]


def test_branches_land_where_main_is_not_checked_out(repo):
    for name in ("x", "y"):
        branch(repo, name, "same")
    branch(repo, "z", "other")
    repo.git("switch", "-qc", "mine")
    printed = repo.knoot("land", "x", "y", "z", status=1).stdout
    assert "Branch y did not land: it conflicts with main in same." in printed
    assert landings(repo) == ["Merge branch 'x'", "Merge branch 'z'"]
    assert not (repo.root / "same").exists()


@pytest.mark.parametrize("path", ["src/auth.js", "untracked", "ignored"])
def test_it_waits_for_uncommitted_work_that_is_in_the_way(repo, path):
    finish(repo, "a", path)
    repo.write(".git/info/exclude", ".knoot.toml\nignored\n")
    repo.git("config", "merge.autoStash", "true")
    for each in (path, "docs/a.md"):
        repo.write(each, "precious")
    assert f"in the way: {path}." in repo.knoot("land", "--wait", "0", status=1).stdout
    assert f"in the way: {path}." in task(repo, "a")["note"]
    assert ((repo.root / path).read_text(), landings(repo)) == ("precious", [])
    (repo.root / path).unlink()
    repo.git("checkout", "src")
    repo.knoot("land")
    assert (repo.root / "docs/a.md").read_text() == "precious"
    assert task(repo, "a")["note"] is None


def test_a_commit_on_main_during_the_check_is_kept_and_checked_with(repo):
    finish(repo, "a", "one")
    meddling = f"cd {repo.root} && touch two && git add two && git commit -qm Mine"
    check = f"{NOT_BOTH} && ({meddling})"
    assert "the check fails" in repo.knoot("land", "--check", check, status=1).stdout
    assert landings(repo) == ["Mine"]


def test_a_task_that_is_cancelled_during_its_check_does_not_land(repo):
    finish(repo, "a", "one")
    repo.knoot("land", "--check", "knoot task cancel a", status=None)
    assert (task(repo, "a")["status"], landings(repo)) == ("cancelled", [])


def test_a_change_to_the_check_or_the_settings_needs_a_person(repo):
    repo.write("check.sh", "false\n")
    repo.commit()
    finish(repo, "a", "check.sh")
    finish(repo, "b", ".claude/settings.json")
    branch(repo, "loose", ".codex/config.toml")
    repo.knoot("land", "--check", "sh ./check.sh", status=1)
    assert [task(repo, x)["status"] for x in "ab"] == ["review", "review"]
    assert "again with --accept" in repo.knoot("land", "loose", status=1).stdout
    assert landings(repo) == ["change"]
    repo.knoot("task", "accept", "b")
    repo.knoot("land")
    repo.knoot("land", "loose", "--accept")
    assert len(landings(repo)) == 3


def test_no_hook_of_the_branch_runs_and_a_check_that_cannot_start_blames_nobody(repo):
    repo.git("config", "core.hooksPath", "hooks")
    tree = branch(repo, "x", "one")
    for name in ("post-merge", "pre-commit", "post-checkout", "reference-transaction"):
        tree.write(f"hooks/{name}", f"#!/bin/sh\ntouch {repo.machine.folder}/ran\n")
        (tree.root / "hooks" / name).chmod(0o755)
    tree.git("add", "-A")
    tree.git("-c", "core.hooksPath=/dev/null", "commit", "-qm", "Hooks")
    finish(repo, "a", "two")
    assert "cannot start" in repo.knoot("land", "--check", "no-such-tool", status=1).stdout
    assert task(repo, "a")["status"] == "done"
    repo.knoot("land", "x")
    assert not (repo.machine.folder / "ran").exists()


def test_a_strangers_work_lands_only_when_it_is_named(repo, far):
    finish(far.repo, "a", "one")
    assert "not signed by anyone known" in repo.knoot("land", status=1).stdout
    assert "Push that branch" in repo.knoot("land", "a", status=1).stdout
    far.repo.git("push", "-q", "origin", "for-a")
    repo.knoot("land", "a")
    assert (repo.root / "one").exists()


def test_a_push_is_never_forced_and_a_refusal_leaves_main_alone(team, repo):
    finish(repo, "a", "one")
    team.origin.write(".git/hooks/pre-receive", "#!/bin/sh\necho Protected; exit 1\n")
    (hook := team.origin.root / ".git/hooks/pre-receive").chmod(0o755)
    refusal = repo.knoot("land", "--push", status=1).stderr
    assert ("--submit" in refusal, "Protected" in refusal) == (True, True)
    assert (landings(repo), task(repo, "a")["status"]) == ([], "done")
    assert task(repo, "a")["note"].startswith("git push failed: [remote rejected] (pre-receive")
    assert "Protected" not in str(team.events())
    hook.unlink()
    for each in (repo, team.origin):
        each.write(f"by-{each.root.name}", "x")
        each.commit()
    assert "diverged" in repo.knoot("land", "--push", status=1).stderr
    assert len(landings(team.origin)) == 1


@pytest.mark.processes
def test_two_who_land_at_once_take_turns_and_agree(world, team, repo):
    other, notes = second_machine(world, team, repo), world.place("notes")
    branch(repo, "x", "one")
    branch(other, "y", "two")
    branch(other, "z", "three")
    waiting = f"touch {notes}/busy; until [ -e {notes}/go ]; do sleep 0.05; done"
    first = start(repo, "x", "--push", "--check", waiting)
    eventually((notes / "busy").exists)
    second = start(other, "y", "z", "--push", "--check", NOT_BOTH)
    eventually(lambda: "is landing just now" in said(other))
    (notes / "go").touch()
    assert (first.wait(60), second.wait(60)) == (0, 1)
    assert landings(team.origin) == landings(other) == ["Merge branch 'x'", "Merge branch 'z'"]


@pytest.mark.processes
def test_it_survives_being_killed_before_or_after_any_step(world, team, repo):
    """Its git kills it at the nth call that changes something, for each n."""
    folder, real = world.place("bin"), repo.machine.run("sh", "-c", "command -v git").stdout.strip()
    (folder / "git").write_text(f"""#!/bin/sh
        step() {{ echo >> {folder}/steps; [ $(wc -l < {folder}/steps) -eq $KILL_AT ]; }}
        case " $* " in *" worktree "* | *" merge "* | *" commit "* | *" push "*) ;;
            *) exec {real} "$@" ;; esac
        if step; then kill -9 $PPID; exit 1; fi
        {real} "$@"; status=$?
        if step; then kill -9 $PPID; fi
        exit $status
    """)
    (folder / "git").chmod(0o755)
    repo.machine.start_daemon()
    path, number, was_killed = f"{folder}:{repo.machine.env['PATH']}", 0, True
    while was_killed:
        finish(repo, name := f"t{(number := number + 1)}", name)
        (folder / "steps").write_text("")
        doomed = repo.knoot("land", "--push", status=None, PATH=path, KILL_AT=str(number))
        was_killed = doomed.returncode != 0
        repo.knoot("land", "--push")
        assert (task(repo, name)["status"], len(landings(repo))) == ("landed", number)
        assert repo.git("rev-parse", "main") == team.origin.git("rev-parse", "main")
        assert (repo.git("status", "--porcelain"), "landing" in repo.git("worktree", "list")) == (
            "",
            False,
        )
    assert number > 10


@pytest.mark.processes
def test_a_watcher_lands_each_task_as_it_is_done_and_its_check_ends_with_it(world, repo):
    notes = world.place("notes")
    check = f"[ ! -e slow ] || {{ echo $$ > {notes}/pid; sleep 600; }}"
    watcher = start(repo, "--watch", "--check", check)
    world.callback(watcher.kill)
    repo.write("one", "in the way")
    finish(repo, "a", "one")
    finish(repo, "b", "two")
    reaches(repo, "b", "landed")
    (repo.root / "one").unlink()
    reaches(repo, "a", "landed")
    finish(repo, "c", "slow")
    checking = int(eventually(lambda: (x := notes / "pid").exists() and x.read_text()))
    os.kill(watcher.pid, signal.SIGKILL)
    eventually(lambda: not is_running(checking))
    assert said(repo).count("in the way") == 1


def test_cancelled_work_does_not_come_along_with_what_was_built_on_it(repo):
    finish(repo, "a", "bad")
    finish(repo, "b", "two", after="a")
    repo.knoot("task", "cancel", "a")
    assert "waits for a (cancelled)" in repo.knoot("land", status=1).stdout
    repo.knoot("task", "edit", "b", "--after", "")
    assert "work of a that no longer counts" in repo.knoot("land", "b", status=1).stdout
    assert landings(repo) == []
    repo.knoot("land", "b", "--accept")


def test_a_branch_that_was_rewritten_lands_only_as_it_is_now(repo):
    finish(repo, "a", "one", "oops")
    finish(repo, "b", "two")
    amended, gone_on = (Repo(repo.root.with_name(f"for-{x}"), repo.machine) for x in "ab")
    amended.git("rm", "-q", "oops")
    amended.git("commit", "-q", "--amend", "-m", "Without it")
    gone_on.write("next", "other work")
    gone_on.commit()
    assert "Task a waits: its branch has changed" in repo.knoot("land", status=1).stdout
    repo.knoot("task", "accept", "a")
    repo.knoot("land")
    assert repo.git("diff", "--name-only", "main~2", "main").split() == ["one", "two"]


def test_the_main_line_is_not_whichever_branch_is_checked_out(repo):
    repo.git("remote", "remove", "origin")
    for name in "xy":
        branch(repo, name, name)
    repo.git("branch", "-m", "production")
    repo.git("switch", "-qc", "mine")
    assert "Landed branch x on production" in repo.knoot("land", "x").stdout
    repo.git("reflog", "expire", "--expire=all", "--all")
    assert "git config knoot.main" in repo.knoot("land", "y", status=1).stderr
    repo.git("config", "knoot.main", "mine")
    assert "Landed branch y on mine" in repo.knoot("land", "y").stdout


def test_commits_that_were_made_on_main_are_checked_before_they_are_pushed(team, repo):
    repo.write("BROKEN", "")
    repo.commit()
    pushing = "land", "--push", "--check", "test ! -f BROKEN"
    assert "not pushed yet" in repo.knoot(*pushing, status=1).stdout
    assert landings(team.origin) == []
    (repo.root / "BROKEN").unlink()
    repo.commit()
    assert "Pushed main" in repo.knoot(*pushing).stdout
    assert len(landings(team.origin)) == 2


def test_a_main_that_fails_by_itself_sends_a_task_back_only_once(repo):
    finish(repo, "a", "one")
    assert "as it does on main alone" in repo.knoot("land", "--check", "false", status=1).stdout
    tree = Repo(repo.root.with_name("for-a"), repo.machine)
    for verb in ("claim", "done"):
        tree.knoot("task", verb, "a")
    assert "fails on main by itself" in repo.knoot("land", "--check", "false", status=1).stdout
    assert task(repo, "a")["status"] == "done"
    repo.knoot("land", "--check", "[ ! -e one ] || no-such-tool", status=1)
    assert task(repo, "a")["status"] == "ready"
