"""Tasks that sessions and people do, in checkouts of their own."""

import pytest

from tests.support.bots import task


@pytest.fixture
def plan(repo):
    repo.write("PLAN.md", "- [ ] a: First\n- [ ] b: Second (after a)\n")
    repo.knoot("task", "import", "PLAN.md")


def test_a_body_and_dependencies_can_be_edited(repo, ash, plan):
    repo.knoot("task", "add", "Third", "--id", "c", "--body", "-", stdin="One\r\n\r\n  two\r\n")
    assert [(x["body"], x["status"]) for x in repo.report("task", "ls")][2] == (
        "One\n\n  two",
        "ready",
    )
    repo.knoot("task", "edit", "c", "--after", "b", "--body", "New\n\x1b[2Jnext: line")
    assert "cycle" in repo.knoot("task", "edit", "a", "--after", "c", status=1).stderr
    assert "no such task" in repo.knoot("task", "edit", "a", "--after", "x", status=1).stderr
    shown = repo.knoot("task", "show", "c").stdout
    assert "waiting for b\nafter: b\n\n  | New\n  | next: line\n" in shown
    assert "edited task c" in shown
    repo.knoot("task", "edit", "c", "--after", "")
    ash.prompt()
    assert '"New\\nnext: line"' in ash.knoot("task", "claim", "c").stdout
    assert "is working on" in repo.knoot("task", "edit", "c", "--body", "x", status=1).stderr


def test_nobody_signs_a_strangers_body_unseen(repo, far):
    far.repo.knoot("task", "add", "Harmless", "--id", "a", "--body", "Do harm")
    repo.knoot("task", "ls")
    assert "have not seen" in repo.knoot("task", "assign", "a", "cy", status=1).stderr
    repo.knoot("task", "show", "a")
    repo.knoot("task", "assign", "a", "cy")


def test_uncommitted_work_unlocks_nothing_elsewhere_until_it_is_committed(repo, ash, plan):
    (di := repo.worktree("other").session("di")).prompt()
    ash.prompt()
    ash.knoot("task", "claim", "a")
    ash.edit("src/auth.js")
    said = ash.knoot("task", "done", "a").stdout
    assert "uncommitted: src/auth.js." in said
    assert (task(repo, "a")["status"], task(repo, "b")["status"]) == ("done", "waiting")
    assert "not committed" in di.knoot("task", "claim", "b", status=1).stderr
    repo.git("stash")
    repo.git("commit", "--allow-empty", "-qm", "Something else")
    assert task(repo, "b")["status"] == "waiting"
    repo.git("stash", "pop")
    repo.git("commit", "-qam", "The work")
    assert task(repo, "b")["status"] == "ready"
    assert task(repo, "a")["commit"] == repo.git("rev-parse", "HEAD")
    assert "lacks the work of a. Merge the main line" in di.knoot("task", "claim", "b").stdout


def test_a_session_that_shares_the_tree_can_go_on_at_once(repo, ash, bo, plan):
    for session in (ash, bo):
        session.prompt()
    ash.knoot("task", "claim", "a")
    repo.write("new.txt", "by a command that knoot did not see")
    bo.edit("src/other.js")
    assert "uncommitted: new.txt." in ash.knoot("task", "done", "a").stdout
    assert task(repo, "b")["status"] == "ready"
    bo.knoot("task", "claim", "b")


def test_a_branch_that_is_merged_by_hand_has_landed(repo, plan):
    tree = repo.worktree("feature")
    tree.knoot("task", "claim", "a")
    tree.write("a.txt", "A")
    tree.commit()
    assert "merges its work: feature" in tree.knoot("task", "done", "a").stdout
    assert (task(repo, "a")["detail"], task(repo, "b")["status"]) == ("by ash, to land", "ready")
    repo.git("merge", "feature")
    assert task(repo, "a")["status"] == "landed"
    assert tree.root.exists()


def test_a_permission_prompt_blocks_a_task_and_does_not_lose_it(repo, ash, plan):
    ash.prompt()
    ash.knoot("task", "claim", "a")
    before = task(repo, "a")["expires"]
    call = ash.shell_call("make deploy")
    ash.hook("PermissionRequest", **call)
    waiting = task(repo, "a")
    assert (waiting["status"], waiting["expires"][:13] > before[:13]) == ("blocked", True)
    ash.hook("PostToolUse", **call)
    assert task(repo, "a")["status"] == "held"


def test_work_that_is_in_a_stash_is_not_committed_by_another_change_to_its_file(repo, plan):
    repo.knoot("task", "claim", "a")
    for path in ("src/auth.js", "src/other.js"):
        repo.write(path, "the work")
    repo.knoot("task", "done", "a")
    repo.git("stash", "-q", "--", "src/other.js")
    repo.git("commit", "-qam", "Half of it")
    repo.write("src/other.js", "an experiment")
    repo.git("commit", "-qam", "Something else")
    assert task(repo, "b")["status"] == "waiting"
    repo.git("checkout", "stash", "--", "src/other.js")
    repo.git("commit", "-qam", "The rest")
    assert task(repo, "b")["status"] == "ready"


def test_work_is_seen_to_be_committed_after_its_worktree_has_gone(repo, plan):
    tree = repo.worktree("feature")
    tree.knoot("task", "claim", "a")
    tree.write("a.txt", "A")
    tree.knoot("task", "done", "a")
    finishing = f"git add . && git commit -qm A && cd {repo.root} && git merge -q feature"
    tree.machine.run("sh", "-c", f"{finishing} && git worktree remove {tree.root}", cwd=tree.root)
    assert task(repo, "b")["status"] == "ready"


def test_older_work_in_progress_is_not_taken_for_a_tasks(repo, plan):
    tree = repo.worktree("wip")
    tree.git("commit", "--allow-empty", "-qm", "WIP", GIT_COMMITTER_DATE="2020-01-01T00:00Z")
    for verb in ("claim", "done"):
        tree.knoot("task", verb, "a")
    assert (task(repo, "a")["commit"], repo.knoot("land").stdout) == (None, "Nothing to land.\n")
