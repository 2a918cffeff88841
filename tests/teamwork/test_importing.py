"""`knoot task import`, with and without a board."""

PLAN = """- [x] T001 Design it
- [ ] T002 [P] [US1] Build it (depends on T001) (skills: sql) @bo
  - Keep the old route
"""
OTHER = "- [ ] T001 Plan the move\n- [ ] T002 Move (depends on T001)"


def board(repo):
    return {task["id"]: task["after"] for task in repo.report("task", "ls")}


def test_a_dry_run_needs_no_repository_and_starts_nothing(world):
    machine = world.machine()
    assert machine.knoot("task", "import", "-", "--dry-run", stdin=PLAN).stdout.splitlines() == [
        "Read 2 tasks, as Spec Kit's tasks. Nothing was added. The task board was not checked.",
        'T001  done       "Design it"',
        'T002  waiting    "Build it"  (after T001; needs sql; assigned to bo)',
        "    | - Keep the old route",
    ]
    assert not machine.home.exists()


def test_a_dry_run_changes_nothing_and_finds_the_faults_that_an_import_would(repo):
    repo.knoot("task", "add", "Earlier", "--id", "old")
    repo.write("PLAN.md", "\ufeff- [ ] new: Later (after old)\r\n  Soon\r\n")
    assert repo.report("task", "import", "PLAN.md", "--dry-run") == [
        {"id": "new", "title": "Later", "after": ["old"], "body": "Soon", "status": "waiting"}
        | {"skills": [], "assignee": ""}
    ]
    for text, fault in {
        "- [ ] a: A (after nope)": "Unknown dependency: a is after",
        "- [ ] a: A (after b)\n- [ ] b: B (after a)": "cycle",
        "- [ ] old: Another": "Duplicate id",
    }.items():
        for options in (["--dry-run"], []):
            assert fault in repo.knoot("task", "import", "-", *options, stdin=text, status=1).stderr
    assert board(repo) == {"old": []}


def test_a_plan_is_added_once_and_another_with_its_ids_takes_a_prefix(team, repo):
    assert '"bo" is not a member' in repo.knoot("task", "import", "-", stdin=PLAN, status=1).stderr
    team.add_member("bo")
    assert len(repo.report("task", "import", "-", stdin=PLAN)) == 2
    assert repo.report("task", "import", "-", stdin=PLAN) == []
    assert "--prefix" in repo.knoot("task", "import", "-", stdin=OTHER, status=1).stderr
    for _ in range(2):
        repo.knoot("task", "import", "-", "--prefix", "move", stdin=OTHER)
    assert board(repo) == {
        "T001": [],
        "T002": ["T001"],
        "move-T001": [],
        "move-T002": ["move-T001"],
    }


def test_several_files_are_one_plan(repo):
    for number, after in ((1, "2"), (2, "None")):
        text = f"# Task ID: {number}\n# Title: Step {number}\n# Dependencies: {after}\n"
        repo.write(f"task_00{number}.txt", text)
    repo.knoot("task", "import", "task_001.txt", "task_002.txt")
    assert board(repo) == {"1": ["2"], "2": []}


def test_a_file_in_kiros_folder_is_kiros(repo):
    repo.write(path := ".kiro/specs/loans/tasks.md", "- [-] 1. Start")
    assert "In progress in Kiro" in repo.knoot("task", "import", path).stderr
    assert board(repo) == {"1": []}


def test_an_oversized_plan_is_refused_without_the_daemon(world):
    machine = world.machine()
    for text, limit in (("- [ ] Work\n" * 1_001, "1,000"), ("x" * (2**20 + 1), "1 MB")):
        assert limit in machine.knoot("task", "import", "-", stdin=text, status=1).stderr
    assert not machine.pid()
