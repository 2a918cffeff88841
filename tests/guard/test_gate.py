"""Shell commands take leases as edits do."""

import os
import subprocess

import pytest

from tests.support.world import eventually

AUTH, OTHER = "src/auth.js", "src/other.js"


def written(team):
    return [(x["handle"], x["path"]) for x in team.events("file_written")]


def test_a_command_claims_and_records_what_it_writes(team, repo, ash, bo):
    ash.run(f"sed -i s/auth/x/ {AUTH} && rm {OTHER} && echo x > 'docs/ü b.md' && cat docs/a.md")
    assert repo.held()["ash"] == ["docs/ü b.md", AUTH, OTHER]
    removed = {x["path"]: x.get("removed", False) for x in team.events("file_written")}
    assert removed == {AUTH: False, OTHER: True, "docs/ü b.md": False}
    assert "held by ash" in bo.claim(AUTH).refusal
    assert not bo.claim("docs/a.md").refusal


def test_targets_are_claimed_all_or_nothing(repo, ash, far):
    far.prompt("Add token refresh")
    far.claim(AUTH)
    refusal = ash.ask(f"echo x > docs/a.md; sed -i s/a/b/ {OTHER} {AUTH}").refusal
    assert f"{AUTH} is held by cy (another checkout, branch main)" in refusal
    assert '"Add token refresh"' in refusal
    assert "No part of your command was run" in refusal
    assert repo.held()["ash"] == []
    far.stop()
    assert f"{AUTH} is free" in eventually(lambda: ash.step().context)


@pytest.mark.parametrize("ending", ["PostToolUse", "PostToolUseFailure", "PostToolBatch"])
def test_a_command_that_changed_nothing_frees_its_files(team, repo, ash, ending):
    call = ash.shell_call(f"sed -i 's/unclosed' {AUTH}")
    ash.hook("PreToolUse", **call)
    assert repo.held()["ash"] == [AUTH]
    ash.hook(ending, **call)
    assert (repo.held()["ash"], written(team)) == ([], [])


def test_a_write_left_to_the_background_keeps_its_lease(repo, ash):
    call = ash.shell_call(f"(sleep 60; echo x > {AUTH}) &")
    ash.hook("PreToolUse", **call)
    ash.hook("PostToolUse", **call)
    assert repo.held()["ash"] == [AUTH]


def test_reading_a_command_runs_none_of_it(repo, ash, bo, tmp_path):
    ash.edit(AUTH)
    trace = tmp_path / "ran"
    os.mkfifo(repo.root / "pipe")  # opening it would hang
    command = f"x=$(touch {trace}); cat pipe | xargs rm; rm `touch {trace}` <(touch {trace}) {AUTH}"
    assert "held by ash" in bo.ask(command).refusal
    assert not trace.exists()


def test_ignored_files_and_those_outside_are_not_claimed(repo, ash):
    repo.write(".gitignore", "build/\n")
    repo.write("build/out.js", "x")
    ash.run("rm -rf build; echo x > ../outside; echo x > /dev/null; echo x > kept")
    assert repo.held()["ash"] == ["kept"]


@pytest.mark.slow
def test_a_held_file_is_found_in_a_folder_too_big_to_list(repo, ash, bo):
    for number in range(3_500):
        (repo.root / f"src/{number}.txt").touch()
    ash.edit("src/deep/er/new.js", "old\n")
    for command in (
        "rm -rf src",
        "mv src lib",
        "find . -name '*.js' -delete",
        "grep -rl old . | xargs sed -i s/old/new/",
        "rm src/*/*/*",
    ):
        assert "src/deep/er/new.js is held by ash" in bo.ask(command).refusal, command
    assert not bo.ask("find . -name '*.txt' -delete").refusal


def test_a_command_is_read_from_where_it_runs(repo, ash, bo):
    ash.edit(AUTH)
    assert bo.ask("rm auth.js", cwd=str(repo.root / "src")).refusal
    assert not bo.ask("rm -f auth.js", cwd=str(repo.root / "docs")).refusal
    elsewhere = repo.worktree("feature").session("cy")
    assert not elsewhere.ask(f"rm {AUTH}").refusal
    assert "held by ash" in elsewhere.ask(f"cd {repo.root} && rm {AUTH}").refusal


def test_sibling_subagents_are_rivals_and_their_parent_is_not(ash):
    for agent in ("one", "two"):
        ash.hook("SubagentStart", agent_id=agent)
    ash.edit(AUTH, agent_id="one")
    for command in (f"rm {AUTH}", "git stash"):
        assert "subagent of ash" in ash.ask(command, agent_id="two").refusal
        assert not ash.ask(command).refusal


@pytest.mark.slow
@pytest.mark.parametrize(
    ("held", "refused", "allowed"),
    [
        (AUTH, "prettier --write .", "prettier --check ."),
        (AUTH, "npx prettier -w 'src/**/*.{js,ts}'", "npx prettier -w 'src/**/*.css'"),
        (AUTH, "pnpm exec eslint --fix src", "pnpm exec eslint src"),
        (AUTH, "npm run format", "npm run lint"),
        (AUTH, "npx @biomejs/biome check --write", "ruff format"),
        ("app/x.py", "ruff format", "ruff format --help"),
        ("app/x.py", "uv run ruff check --fix", "uv run ruff check --fix --diff"),
        ("app/x.py", "ruff format app", "ruff format docs"),
        ("app/x.py", "python3 -m black .", "python3 -m black --exclude app ."),
        ("a/x.go", "go fmt ./...", "gofmt -l ."),
        ("src/x.rs", "cargo +nightly fmt --all", "cargo fmt -- --check"),
    ],
)
def test_a_formatter_on_a_folder_is_refused_only_for_this_tree(team, repo, held, refused, allowed):
    scripts = '{"scripts": {"format": "prettier --write .", "lint": "eslint ."}}'
    afar = team.clone("cy")
    for clone in (repo, afar):
        clone.write("package.json", scripts)
        clone.write(held, "x\n")
    repo.session("ash").edit(held)
    assert f"{held} is held by ash" in repo.session("bo").ask(refused).refusal
    assert not repo.session("di").ask(allowed).refusal
    assert not afar.session("cy").ask(refused).refusal
    assert afar.held()["cy"] == []


def test_a_formatter_claims_only_what_it_changed(team, repo, ash, far):
    repo.write("app/tidy.py", "x = 1\n")
    repo.write("app/untidy.py", "x=1\n")
    ash.run("ruff format --no-cache .")
    assert repo.held()["ash"] == ["app/untidy.py"]
    assert written(team) == [("ash", "app/untidy.py")]
    far.repo.write("app/untidy.py", "x=1\n")
    assert "held by ash" in far.ask("ruff format app/untidy.py").refusal


@pytest.mark.processes
@pytest.mark.parametrize(
    "padding",
    [
        pytest.param("# " + "x" * 2**20 + "\n", id="a megabyte"),
        pytest.param("( " * 20_000 + "true" + " )" * 20_000 + "\n", id="nested"),
        pytest.param("a|" * 8_000 + ")" + "${" * 4_000 + "\n", id="slow to parse"),
        pytest.param("f() { f; f; }; f\n", id="endless"),
    ],
)
def test_a_command_that_is_too_much_to_read_is_allowed_and_audited(repo, ash, bo, padding):
    ash.edit(AUTH, "work\n")
    call = bo.shell_call(f"{padding}rm {AUTH}")
    heard = bo.hook("PreToolUse", **call)
    assert not heard.refusal
    (repo.root / AUTH).unlink()
    assert "knoot rescue" in bo.hook("PostToolUse", **call).context
    repo.knoot("rescue", AUTH, "--restore")
    assert (repo.root / AUTH).read_text() == "work\n"
    assert "held by ash" in bo.ask(f"rm {AUTH}").refusal  # the next one is read again


@pytest.mark.processes
def test_the_worker_is_replaced_if_it_dies_and_ends_with_the_daemon(repo, ash, bo):
    def workers():
        # Without -ww it cuts lines at COLUMNS, which readline sets behind pytest's back.
        listing = ["ps", "-A", "-ww", "-o", "pid=,ppid=,stat=,args="]
        rows = map(str.split, subprocess.check_output(listing, text=True).splitlines())
        return {int(x[0]): int(x[1]) for x in rows if "knoot.shell.worker" in x}

    ash.edit(AUTH)
    assert bo.ask(f"rm {AUTH}").refusal
    daemon = repo.machine.pid()
    [first] = [pid for pid, parent in workers().items() if parent == daemon]
    os.kill(first, 9)
    eventually(lambda: first not in workers())
    assert eventually(lambda: bo.ask(f"rm {AUTH}").refusal)
    [second] = [pid for pid, parent in workers().items() if parent == daemon]
    repo.machine.kill()
    eventually(lambda: second not in workers())
