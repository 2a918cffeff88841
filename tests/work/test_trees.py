"""A bot's task, from a tree of its own to a result. The hosts and the agents are real processes."""

from pathlib import Path

import pytest

from tests.support.bots import Farm, reaches, second_machine, task
from tests.support.memory import stored_bytes
from tests.support.world import Repo, eventually

pytestmark = pytest.mark.slow

EDITS = "--allow", "edit"
COMMITS_AND_LEAVES = (
    "[write a.txt A] [run git add .] [run git commit -qm A] [run git switch -q main]"
)


def add(repo, task_id, steps, *options):
    repo.knoot("task", "add", f"Title of {task_id}", "--id", task_id, "--body", steps, *options)


def test_a_task_starts_from_main_and_its_predecessors_and_leaves_the_checkout_alone(repo, farm):
    repo.git("switch", "-qc", "mine")
    repo.write("mine.txt", "private\n")
    repo.commit()
    repo.write("src/auth.js", "half done\n")
    before = repo.git("status", "--porcelain", "--branch"), repo.git("rev-parse", "HEAD", "main")
    farm.add("bo", *EDITS, "--setup", "echo made > .env; echo $KNOOT_TASK > set-up")
    farm.host(bots=1)
    add(repo, "a", "[write a.txt A] [done The API is in a.txt]")
    add(repo, "b", "[write b.txt B] [done]")
    add(repo, "look", "[done]", "--after", "a,b")
    add(
        repo,
        "c",
        "[see a.txt] [see mine.txt] [see set-up] [write c.txt C] [done]",
        "--after",
        "look",
    )

    done = reaches(repo, "c", "done")
    assert done["note"].split() == ["A", "nothing", "c", "edited"]
    assert repo.git("rev-parse", done["branch"]) == done["commit"]
    files = repo.git("diff", "--name-only", "main", done["branch"])
    assert files.split() == ["a.txt", "b.txt", "c.txt"]
    assert repo.git("log", "-1", "--format=%an: %s", done["branch"]) == "bo: Title of c"
    assert before == (
        repo.git("status", "--porcelain", "--branch"),
        repo.git("rev-parse", "HEAD", "main"),
    )
    assert len({*farm.noted("bo", "folder")}) == 4
    assert not Path(done["tree"]).is_relative_to(repo.root)
    prompt = farm.noted("bo", "prompt")[-1]
    assert '- a "Title of a" changed a.txt. It said: "The API is in a.txt"' in prompt
    assert prompt.endswith('[write c.txt C] [done]"')

    repo.knoot("land", "b")
    assert [bool(task(repo, x)["tree"]) for x in ("a", "b", "look", "c")] == [
        True,
        False,
        False,
        True,
    ]
    repo.knoot("task", "cancel", "c")
    repo.knoot("land")
    assert (task(repo, "a")["tree"], task(repo, "c")["tree"]) == (None, done["tree"])
    assert repo.git("branch", "--list", "knoot/*", "--format=%(refname:short)") == done["branch"]


def test_hooks_and_rights_work_in_the_tree(team, repo, farm):
    repo.knoot("init")
    farm.add("bo", "--allow", f"edit:{repo.root}/src", hooked=True)
    farm.add("bo", "--deny", "edit:src/other.js", "--approval-timeout", "0.1", hooked=True)
    farm.host(bots=1)
    outside = repo.root / "src/auth.js"
    add(
        repo,
        "a",
        f"[sneak src/auth.js] [sneak src/other.js] [write {outside} X] [write src/n N] [done]",
    )
    done = reaches(repo, "a", "done")
    assert done["note"].split() == ["sneaked", "denied", "refused", "edited"]
    assert [x["place"]["branch"] for x in team.events("claim_acquired")][:1] == [done["branch"]]
    assert (Path(done["tree"]) / ".claude/settings.json").exists()
    assert repo.git("diff", "--name-only", "main", done["branch"]) == "src/n"
    assert outside.read_text() == "auth\n"


def test_tidying_up_is_nobodys_loss_and_the_scratch_tree_is_no_side(team, repo, ash, farm):
    repo.knoot("init")
    farm.add("bo", *EDITS, "--check", "touch by-product", hooked=True)
    farm.host(bots=1)
    add(repo, "a", "[sneak a.txt] [write a.txt A]")
    reaches(repo, "a", "done")
    ash.hook("PreToolUse", **(call := ash.shell_call("make")))
    repo.knoot("land", "--check", f"touch junk; cd {repo.root}; knoot conflicts; knoot rescue")
    assert task(repo, "a")["tree"] is None
    heard = ash.hook("PostToolUse", **call)
    assert (heard.context, heard.for_person, repo.report("rescue")) == ("", "", [])
    assert "detached" not in repo.knoot("log").stdout


def test_words_alone_unlock_nothing_until_a_person_accepts_or_sends_back(team, repo, farm):
    farm.add("bo", *EDITS)
    farm.host(bots=1)
    add(repo, "a", "[first say I could not do it] [again write a.txt A]")
    add(repo, "b", "[see a.txt] [done]", "--after", "a")
    assert "changed nothing" in reaches(repo, "a", "review")["note"]
    assert task(repo, "b")["status"] == "waiting"
    assert "not done" in repo.knoot("land", "a", status=1).stderr

    repo.knoot("task", "retry", "a", "--note", "Look in a.txt")
    eventually(lambda: len(team.events("task_in_review")) == 2)
    assert (
        "different work from what you last saw"
        in repo.knoot("task", "accept", "a", status=1).stderr
    )
    assert "Look in a.txt" in farm.noted("bo", "prompt")[-1]
    assert len({*farm.noted("bo", "session")}) == 1
    assert [task(repo, x)["status"] for x in "ab"] == ["review", "waiting"]
    repo.knoot("task", "accept", "a")
    assert reaches(repo, "b", "done")["note"] == "A"


def test_what_a_person_commits_in_its_tree_is_accepted_with_it(repo, farm):
    farm.add("bo", *EDITS, "--allow", "edit:.env", "--allow", "execute:git init*")
    farm.host(bots=1)
    add(repo, "a", "[write a.txt A] [write .env KEY] [run git init -q inner] [done]")
    tree = Repo(Path(reaches(repo, "a", "review")["tree"]), repo.machine)
    assert "it left .env, inner/ uncommitted" in task(repo, "a")["note"]
    tree.write("a.txt", "mended")
    tree.git("commit", "-qam", "Mend it")
    repo.knoot("task", "accept", "a")
    repo.knoot("land")
    assert ((repo.root / "a.txt").read_text(), (repo.root / ".env").exists()) == ("mended", False)
    assert (task(repo, "a")["status"], (tree.root / ".env").exists()) == ("landed", True)


def test_a_failed_check_is_given_to_the_bot_and_its_output_stays_here(team, repo, farm):
    check = "echo PRIVATE-$((6*7)); touch by-product; ! grep -r bad src"
    assert "consent" in farm.add("bo", *EDITS, "--check", check).stdout
    farm.host(bots=1)
    add(repo, "mends", "[first write src/a bad] [again write src/a good]")
    add(repo, "insists", "[write src/b bad] [done]")
    mended, stuck = reaches(repo, "mends", "done"), reaches(repo, "insists", "review")
    assert (mended["check"], stuck["check"], stuck["failures"]) == ("passed", "failed", 0)
    assert ["PRIVATE-42" in x for x in farm.noted("bo", "prompt")] == [
        False,
        True,
        False,
        True,
        True,
    ]
    assert repo.git("diff", "--name-only", "main", mended["branch"]) == "src/a"
    assert "PRIVATE-42" in repo.knoot("task", "show", "insists").stdout
    assert b"PRIVATE" not in stored_bytes(team.relay)


def test_a_change_to_the_checks_script_is_not_run(repo, farm):
    repo.write("check.sh", "true\n")
    repo.commit()
    farm.add("bo", *EDITS, "--check", "sh check.sh")
    farm.host(bots=1)
    add(repo, "a", f"[write check.sh touch {farm.notes}/ran] [done]")
    add(repo, "b", "[write b.txt B]", "--after", "a")
    assert "check.sh" in reaches(repo, "a", "review")["note"]
    assert not (farm.notes / "ran").exists()
    repo.knoot("task", "accept", "a")
    assert reaches(repo, "b", "done")["check"] == "passed"
    assert (farm.notes / "ran").exists()


def test_a_guests_work_is_not_run_unasked(repo, far, farm):
    repo.knoot("init")
    far.repo.knoot("say", "Hello")  # which makes its key known
    check = f"touch {farm.notes}/ran"
    farm.add("bo", *EDITS, "--check", check, hooked=True)
    repo.knoot("bot", "guest", "bo", "cy@example.com", "--grant", "edit")
    farm.host(bots=1)
    add(far.repo, "a", "[sneak a.txt] [write a.txt A] [done]")
    assert "guest" in reaches(repo, "a", "review")["note"]
    far.repo.knoot("task", "accept", "a")
    add(repo, "b", "[sneak b.txt] [write b.txt B]", "--after", "a")
    eventually(lambda: "someone else's work" in (task(repo, "b")["note"] or ""))
    assert "for a guest" in repo.knoot("land", "--check", check, status=1).stdout
    assert not (farm.notes / "ran").exists()
    repo.knoot("task", "accept", "a")
    assert reaches(repo, "b", "done")["check"] == "passed"


def test_waiting_for_a_person_is_no_failure(team, world):
    farm = Farm(world, repo := team.clone("ash", lease_seconds=2))
    farm.add("bo")
    farm.host(bots=1)
    add(repo, "a", "[write a.txt A] [done]")
    began = reaches(repo, "a", "blocked")["expires"]
    assert repo.git("branch", "--list", task(repo, "a")["branch"])
    eventually(lambda: len(team.events("holds_renewed")) > 5)
    assert (task(repo, "a")["status"], task(repo, "a")["expires"] > began) == ("blocked", True)
    repo.knoot("bot", "approve", stdin="y\n")
    assert reaches(repo, "a", "done")["commit"]

    farm.add("bo", "--approval-timeout", "0.1")
    add(repo, "b", "[write b.txt B] [fail]")
    assert "approval" in reaches(repo, "b", "review")["note"]
    assert team.events("task_failed") == []


def test_a_bot_in_place_commits_nothing_and_waits_for_work_that_its_checkout_lacks(repo, farm):
    farm.add("bo", *EDITS, "--in-place", "--check", "test -f a.txt", "--answers", "mentions")
    farm.add("di", *EDITS, "--answers", "mentions")
    farm.host(bots=2)
    add(repo, "a", "[write a.txt A]", "--assign", "bo")
    add(repo, "b", "[see a.txt] [write b.txt B] [done]", "--after", "a", "--assign", "di")
    add(repo, "c", "[see b.txt] [done]", "--after", "b", "--assign", "bo")
    assert "not committed" in reaches(repo, "a", "done")["detail"]
    assert (repo.git("status", "--porcelain"), task(repo, "b")["status"]) == ("?? a.txt", "waiting")
    repo.commit()
    assert reaches(repo, "b", "done")["note"] == "A edited"
    eventually(lambda: "lacks the work of b" in (task(repo, "c")["note"] or ""))
    repo.knoot("land")
    assert reaches(repo, "c", "done")["note"] == "B"


def test_work_travels_by_the_remote_and_a_task_waits_until_it_has(world, team, repo, farm):
    other = Farm(world, second_machine(world, team, repo), farm.notes)
    for machine, name in ((farm, "bo"), (other, "di")):
        machine.add(name, *EDITS, "--answers", "mentions")
        machine.host(bots=1)
    add(repo, "a", "[write a.txt CODE] [done Written]", "--assign", "bo")
    add(repo, "b", "[see a.txt] [done]", "--after", "a", "--assign", "di")
    eventually(lambda: "is not here or on origin" in (task(repo, "b")["note"] or ""))
    assert (farm.noted("di", "prompt"), team.origin.git("branch", "--list", "knoot/*")) == ([], "")
    farm.add("bo", "--push")
    assert reaches(repo, "b", "done")["note"] == "CODE"


def test_a_machine_that_takes_a_task_again_leaves_its_own_old_attempt_out(world, team, repo, farm):
    other = Farm(world, second_machine(world, team, repo), farm.notes)
    for machine, name in ((farm, "bo"), (other, "di")):
        machine.add(name, *EDITS, "--answers", "mentions", "--push")
        machine.host(bots=1)
    steps = "[bo:first write old O] [bo:first until never] [di:write a.txt A]"
    add(repo, "a", steps, "--assign", "bo")
    old = Path(eventually(lambda: task(repo, "a")["tree"]))
    eventually((old / "old").exists)
    repo.knoot("bot", "stop", "bo")
    eventually(lambda: task(repo, "a")["kept"])
    repo.knoot("task", "assign", "a", "di")
    reaches(repo, "a", "review")
    repo.knoot("task", "edit", "a", "--body", "[write b.txt B] [done]")
    repo.knoot("task", "assign", "a", "bo")
    reaches(repo, "a", "done")
    other.repo.knoot("land", "--push")
    assert team.origin.git("diff", "--name-only", "main^", "main").split() == ["a.txt", "b.txt"]
    eventually(lambda: task(repo, "a")["tree"] is None)
    assert (old / "old").exists()


def test_what_does_not_land_goes_back_to_its_bot_with_the_reason(repo, farm):
    farm.add("bo", *EDITS)
    farm.host(bots=1)
    add(repo, "a", "[write src/auth.js A] [write one 1] [done]")
    add(
        repo,
        "b",
        "[first write src/auth.js B] [again see src/auth.js] [again write src/auth.js AB] [done]",
    )
    add(repo, "c", "[first write two 2] [again write two 0] [done]")
    reaches(repo, "c", "done")
    check = "echo SEEN-HERE; test $(cat one two 2>/dev/null | tr -d '0\\n' | wc -c) -lt 2"
    repo.knoot("bot", "add", "bo", "--answers", "mentions")  # so that it leaves them for now
    said = repo.knoot("land", "--check", check, status=1).stdout
    assert "conflicts with main in src/auth.js" in said
    assert [task(repo, x)["status"] for x in "abc"] == ["landed", "ready", "ready"]
    repo.knoot("bot", "add", "bo", "--answers", "any")
    assert "<<<<<<<" in reaches(repo, "b", "done")["note"]
    reaches(repo, "c", "done")
    assert "SEEN-HERE" in farm.noted("bo", "prompt")[-1]
    repo.knoot("land", "--check", check)
    assert [(repo.root / x).read_text() for x in ("src/auth.js", "two")] == ["AB\n", "0\n"]


def test_a_submitted_branch_is_seen_to_land_when_its_merge_is_fetched(team, repo, farm):
    farm.add("bo", *EDITS, "--submit", f'echo "$KNOOT_TASK_TITLE" >> {farm.notes}/submitted')
    farm.host(bots=1)
    repo.knoot("task", "add", title := "$(touch pwned) [write a.txt A] [done]", "--id", "a")
    eventually(lambda: task(repo, "a")["detail"].endswith(", submitted"))
    assert repo.knoot("land").stdout == "Nothing to land.\n"
    team.origin.git("merge", "--squash", task(repo, "a")["branch"])
    team.origin.commit()
    assert task(repo, "a")["status"] == "done"
    repo.git("fetch")
    eventually(lambda: team.events("task_landed"))
    assert (task(repo, "a")["tree"], repo.git("branch", "--list", "knoot/*")) == (None, "")
    assert (farm.notes / "submitted").read_text() == f"{title}\n"


def test_a_setup_that_fails_starts_no_agent(repo, farm):
    farm.add("bo", "--setup", "echo no compiler; exit 3")
    farm.host(bots=1)
    add(repo, "a", "[done]")
    assert reaches(repo, "a", "failed")["note"] == "its setup failed (exit status 3)"
    assert "no compiler" in repo.knoot("task", "show", "a").stdout
    assert farm.noted("bo", "started") == []


@pytest.mark.parametrize("path", ["built/util.js", "lib/new.txt"])
def test_work_that_git_would_not_take_is_not_called_done_or_deleted(world, repo, farm, path):
    repo.add_submodule(world.repository(repo.machine))
    repo.write(".gitignore", "built/\ncache/\n")
    repo.commit()
    farm.add("bo", *EDITS, "--allow", "execute:*", "--check", f"test -f {path}")
    farm.host(bots=1)
    add(repo, "a", f"[write {path} A] [write a.txt A] [run cp -r src cache] [done]")
    stuck = reaches(repo, "a", "review")
    assert (path in stuck["note"], "cache" in stuck["note"].partition("It said")[0]) == (
        True,
        False,
    )
    repo.knoot("task", "accept", "a")
    repo.knoot("land")
    assert (Path(task(repo, "a")["tree"]) / path).read_text() == "A\n"


@pytest.mark.parametrize(
    ("steps", "status"),
    [
        ("[run git branch -m renamed] [write a.txt A]", "done"),
        ("[run git switch -qc other] [write a.txt A]", "done"),
        (COMMITS_AND_LEAVES, "done"),
        (
            f"{COMMITS_AND_LEAVES} [edit b]",
            "review",
        ),
    ],
)
def test_an_agent_that_leaves_its_branch_loses_nothing(repo, farm, steps, status):
    repo.git("switch", "-qc", "mine")
    farm.add("bo", *EDITS, "--allow", "execute:git *")
    farm.host(bots=1)
    add(repo, "a", f"{steps} [done]")
    ended = reaches(repo, "a", status)
    assert repo.git("diff", "--name-only", f"main...{ended['commit']}") == "a.txt"
    assert repo.git("rev-parse", "main") == repo.git("rev-parse", "mine")
    assert bool(repo.git("log", "--all", "--", "b")) == (status == "review")


def test_what_the_check_mends_is_committed_and_a_committed_secret_is_not_pushed(team, repo, farm):
    check = "sed -i s/BAD/good/ a.txt docs/a.md; echo more >> docs/a.md"
    farm.add(
        "bo", *EDITS, "--allow", "edit:.env", "--allow", "execute:git *", "--check", check, "--push"
    )
    farm.host(bots=1)
    add(repo, "a", "[write a.txt BAD]")
    add(repo, "b", "[write .env KEY] [run git add .] [run git commit -qm Oops] [done]")
    done = reaches(repo, "a", "done")
    assert repo.git("diff", "--name-only", "main", done["commit"]) == "a.txt"
    assert team.origin.git("show", f"{done['branch']}:a.txt") == "good"
    assert "it committed .env" in reaches(repo, "b", "review")["note"]
    add(repo, "c", "[write a.txt C]")
    reaches(repo, "c", "done")
    assert team.origin.git("branch", "--list", "knoot/b-*") == ""
    repo.knoot("task", "accept", "b")
    eventually(lambda: team.origin.git("branch", "--list", "knoot/b-*"))
