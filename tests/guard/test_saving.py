"""Whatever git could not give back has a copy before a call runs, whoever made it."""

import os
import shutil
import signal
import sys
import threading

import pytest

from knoot.daemon.saving import vault
from tests.guard.steps import (
    AUTH,
    LINES,
    NEW,
    OTHER,
    ignore,
    restored,
    run_for_person,
    script,
    stored,
    text,
)
from tests.support.session import SILENCE
from tests.support.world import Repo, delete_at_once, eventually

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("is_warm", [True, False])
def test_a_persons_work_is_refused_once_and_then_restorable(repo, bo, is_warm):
    if is_warm:
        bo.run("python3 -c pass")
    repo.write(AUTH, "by hand\n")
    repo.write(NEW, "new by hand\n")
    command = "git reset --hard && git clean -fd"
    refusal = bo.ask(command).refusal
    assert all(x in refusal for x in ("a person's work", AUTH, NEW, "ask your user"))
    for told in run_for_person(bo, command):
        assert all(f"`knoot rescue {path} --restore`" in told for path in (AUTH, NEW))
    assert "the work of a person" in repo.knoot("rescue").stdout
    repo.knoot("rescue", ".", "--restore")
    assert (text(repo, AUTH), text(repo, NEW)) == ("by hand\n", "new by hand\n")


def test_an_edit_waits_for_a_copy_of_its_own_file_and_the_others_follow(repo, bo, monkeypatch):
    bo.run("python3 -c pass")
    with monkeypatch.context() as patched:
        patched.setattr("knoot.daemon.saving.tree.SOON_SECONDS", 3_600)
        repo.write(AUTH, "by hand\n")
        bo.edit(AUTH)
    assert restored(repo, AUTH) == "by hand\n"
    repo.write(NEW, "new by hand\n")
    bo.claim(OTHER)
    eventually(lambda: b"new by hand\n" in stored(repo))


def test_editing_a_persons_file_is_normal_and_leaves_it_theirs_too(repo, bo):
    repo.write(AUTH, LINES)
    assert bo.edit(AUTH, LINES + "one\n") == SILENCE
    assert restored(repo, AUTH) == LINES
    bo.edit(AUTH, LINES + "one\n")
    assert bo.run(f"echo two >> {AUTH} && sed -i s/one/three/ {AUTH}") == ""
    assert run_for_person(bo, script(f"echo four >> {AUTH}")) == ("", "")
    assert repo.report("rescue") == []
    assert "a person's work" in bo.ask(f"git checkout {AUTH}").refusal
    for command in ("git commit -am all", "git switch -c side", f"git mv {AUTH} moved.js"):
        assert not bo.ask(command).refusal, command
    assert restored(repo, AUTH) == LINES + "three\ntwo\n"


def test_restoring_a_folder_does_not_undo_ordinary_edits(repo, bo):
    repo.write(AUTH, LINES)
    repo.write(OTHER, "by hand\n")
    bo.edit(AUTH, LINES + "more\n")
    bo.run(script(f"rm {OTHER}"))
    assert [x["path"] for x in repo.report("rescue", "src", "--restore")] == [OTHER]
    assert text(repo, AUTH) == LINES + "more\n"


def test_what_was_committed_is_nobodys_to_lose(repo, bo):
    repo.git("branch", "before")
    repo.write(AUTH, "by hand\n")
    assert run_for_person(bo, script("git commit -qam x && git checkout -q before")) == ("", "")
    assert repo.report("rescue") == []
    bo.edit(AUTH)
    bo.run("git reset --hard")
    repo.write(OTHER, "by hand\n")
    assert OTHER in bo.ask("git reset --hard").refusal


@pytest.mark.journey
def test_a_sessions_own_work_is_never_refused_and_is_saved_all_the_same(repo, ash):
    ash.edit(AUTH, "edited\n")
    ash.run(script(f"mkdir notes && echo made > {NEW} && echo scripted > {OTHER}"))
    ash.run("git add -A && git commit -qm all && git reset -q HEAD~ && git stash -uq")
    ash.run("git stash pop -q")
    repo.machine.kill()
    assert ash.run("git reset -q --hard && git clean -qfd") == ""
    assert [restored(repo, x) for x in (AUTH, OTHER, NEW)] == ["edited\n", "scripted\n", "made\n"]


def test_removing_a_folder_with_anothers_work_in_it_is_refused_once(repo, bo):
    repo.write(AUTH, "by hand\n")
    assert not bo.ask(f"rm {AUTH}").refusal
    assert not bo.ask("mv src lib").refusal
    assert not bo.ask("rm -r docs").refusal
    assert f"A person has uncommitted work in {AUTH}" in bo.ask("rm -r src").refusal
    assert "knoot rescue" in run_for_person(bo, "rm -r src")[1]
    assert restored(repo, AUTH) == "by hand\n"


def test_a_staged_version_is_saved_beside_the_one_in_the_tree(repo, bo):
    repo.write(AUTH, "staged\n")
    repo.git("add", AUTH)
    repo.write(AUTH, "in the tree\n")
    bo.run(script("git reset -q --hard && git prune"))
    [staged] = [x for x in repo.report("rescue") if x["staged"]]
    assert restored(repo, AUTH) == "in the tree\n"
    repo.knoot("rescue", "--restore", "--copy", staged["id"])
    assert text(repo, AUTH) == "staged\n"


@pytest.fixture
def submodule(world, repo):
    repo.add_submodule(world.repository(repo.machine, "library"))
    repo.commit()


@pytest.mark.usefixtures("submodule")
@pytest.mark.parametrize(
    "command",
    ["git -C lib checkout .", "git reset --hard --recurse-submodules", "git submodule update -f"],
)
def test_a_file_in_a_submodule_is_as_any_other(repo, ash, bo, command):
    ash.edit(path := f"lib/{AUTH}", "work\n")
    assert "held by ash" in bo.claim(path).refusal
    assert not bo.ask("git reset --hard").refusal
    assert f"holds {path}" in bo.ask(command).refusal
    ash.stop()
    assert f"has uncommitted work in {path}" in bo.ask(command).refusal
    for told in (bo.run(command), ash.step().context):
        assert f"`knoot rescue {path} --restore`" in told
    assert restored(repo, path) == "work\n"


def test_a_worktree_inside_the_tree_is_saved_with_it(repo, bo):
    ignore(repo, "trees/")
    inner = repo.worktree("feature", "trees/feature")
    inner.write(AUTH, "by hand\n")
    clean = "git clean -ffdx -e .knoot.toml"
    assert not bo.ask("git clean -fdx").refusal
    assert "A person has uncommitted work" in bo.ask(clean).refusal
    bo.run(clean)
    assert restored(repo, f"trees/feature/{AUTH}") == "by hand\n"


def test_a_strangers_repository_in_the_tree_is_saved_without_running_its_settings(world, repo, bo):
    stranger = world.repository(repo.machine)
    stranger.git("config", "core.fsmonitor", f"touch {repo.root}/ran; false")
    stranger.write(AUTH, "by hand\n")
    shutil.copytree(stranger.root, repo.root / "unpacked")
    repo.write(".gitmodules", '[submodule "x"]\npath = unpacked\n')
    bo.run(script("rm -r unpacked/src"))
    assert [x["path"] for x in repo.report("rescue")] == [f"unpacked/{AUTH}"]
    assert restored(repo, f"unpacked/{AUTH}") == "by hand\n"
    assert not (repo.root / "ran").exists()
    repo.git("-C", "unpacked", "status")
    assert (repo.root / "ran").exists()


def test_a_successor_is_told_what_it_discarded(repo, ash):
    ash.edit(AUTH, "work\n")
    ash.end()
    assert f"`knoot rescue {AUTH} --restore`" in repo.session("ash").run("git checkout .")
    assert restored(repo, AUTH) == "work\n"


def test_one_folder_under_two_daemons_is_one_tree(team, repo, ash):
    beside = Repo(repo.root, team.clone("bo").machine)
    bo = beside.session("bo")
    ash.edit(AUTH, "first\n")
    assert f"holds {AUTH}" in eventually(lambda: bo.ask("git checkout .").refusal)
    ash.edit(AUTH, "work\n")
    ash.stop()
    eventually(lambda: beside.held()["ash"] == [])
    assert "ash (this checkout" in bo.ask("git checkout .").refusal
    assert team.events("ungated_write") == []
    assert f"`knoot rescue {AUTH} --restore`" in bo.run("git checkout .")
    eventually(lambda: "while bo was running a command" in ash.step().context)
    assert restored(beside, AUTH) == "work\n"


def test_a_copy_of_a_clone_is_another_tree(team, repo, ash):
    ash.edit(AUTH)
    twin = Repo(shutil.copytree(repo.root, repo.root.with_name("twin")), team.clone("bo").machine)
    assert "another checkout" in eventually(lambda: twin.session("bo").claim(AUTH).refusal)


def test_an_unknown_tool_is_an_unreadable_command(repo, ash, bo):
    ash.edit(AUTH, "work\n")
    repo.write(OTHER, "by hand\n")
    call = {"tool_name": "mcp__files__write", "tool_input": {"to": "src"}, "tool_use_id": "1"}
    assert bo.hook("PreToolUse", **call) == SILENCE
    shutil.rmtree(repo.root / "src")
    assert OTHER in bo.hook("PostToolUse", **call).for_person
    assert "while bo was running a command" in ash.step().context
    assert (restored(repo, AUTH), restored(repo, OTHER)) == ("work\n", "by hand\n")


def test_a_jujutsu_workspace_says_that_it_is_not_covered(world, repo):
    workspace = Repo(world.place("workspace"), repo.machine)
    workspace.write(".jj/repo", str(repo.root / ".jj/repo"))
    assert workspace.session("bo").claim(AUTH) == SILENCE
    shutil.copy(repo.root / ".knoot.toml", workspace.root)
    assert "Jujutsu workspace" in workspace.session("bo").claim(AUTH).for_person


@pytest.mark.processes
def test_with_a_slow_git_work_is_saved_first_and_that_is_said(world, repo, bo):
    slow = world.place("bin") / "git"
    slow.write_text(f'#!/bin/sh\nsleep 1\nexec {shutil.which("git")} "$@"\n')
    slow.chmod(0o755)
    bo.variables["PATH"] = f"{slow.parent}{os.pathsep}{repo.machine.env['PATH']}"
    bo.start()  # the daemon keeps the PATH that it starts with
    repo.write(AUTH, "by hand\n")
    assert AUTH in bo.ask("git reset --hard").refusal
    assert "Git did not answer in time" in bo.run("git reset --hard")
    assert restored(repo, AUTH) == "by hand\n"


def test_a_relay_restored_from_a_backup_does_not_make_a_machine_forget(world):
    team = world.team(relay := world.relay())
    repo = team.clone("ash")
    ash, bo = repo.session("ash"), repo.session("bo")
    bo.start()
    relay.stop()
    backup = shutil.copy(relay.database, world.place("backup"))
    relay.start()
    ash.edit(AUTH, "work\n")
    ash.stop()
    eventually(lambda: team.events("claim_released"))
    relay.stop()
    shutil.copy(backup, relay.database)
    relay.start()
    eventually(lambda: repo.knoot("status", status=None).stdout.count("round trip"))
    assert team.events("file_written") == []
    assert not ash.ask("git reset --hard").refusal
    ash.stop()
    assert f"has uncommitted work in {AUTH}" in bo.ask("git reset --hard").refusal
    bo.run("git reset --hard")
    assert f"`knoot rescue {AUTH} --restore`" in ash.step().context
    assert restored(repo, AUTH) == "work\n"


def test_work_is_saved_although_the_key_is_refused(team, repo, bo):
    team.relay.call(f"/api/tokens/{team.keys['ash']['token_id']}/revoke", {}, team.key)
    repo.write(AUTH, "by hand\n")
    assert "revoked" in bo.run("git reset --hard")
    assert restored(repo, AUTH) == "by hand\n"


def test_a_command_that_removes_knoots_own_settings_does_not_turn_it_off_in_silence(repo, ash, bo):
    ash.edit(NEW, "work\n")
    repo.write("mine.txt", "by hand\n")
    told = run_for_person(bo, script("git clean -qfdx"))[1]
    assert all(x in told for x in ("coordination is off", ".knoot.toml is gone", "mine.txt"))
    assert f"`knoot rescue {NEW} --restore`" in ash.step().context
    repo.knoot("rescue", ".", "--restore")
    assert (text(repo, NEW), text(repo, "mine.txt")) == ("work\n", "by hand\n")
    assert "held by ash" in bo.claim(NEW).refusal


def test_a_very_deep_path_holds_up_nobody(repo, ash, bo):
    ash.edit(AUTH)
    deep = "a/" * 2_500 + "f"
    assert "folders deep" in bo.claim(deep).for_person
    assert "held by ash" in bo.ask(f"echo x > {deep}; echo x > {AUTH}").refusal
    assert "does not answer" not in bo.claim(AUTH, cwd=str(repo.root / deep)).for_person
    assert bo.claim(AUTH).refusal


@pytest.mark.processes
def test_thousands_of_files_are_restored_beside_hooks_and_a_repeat_changes_nothing(repo, ash, bo):
    ash.edit(AUTH)
    for number in range(3_000):
        repo.write(f"many/{number % 30}/{number}", f"{number}\n")
    eventually(lambda: bo.ask("python3 -c pass") == SILENCE, seconds=60)
    bo.run(script("rm -r many"))
    outcomes = []
    restore = threading.Thread(
        target=lambda: outcomes.extend(repo.report("rescue", "many", "--restore"))
    )
    restore.start()
    eventually((repo.root / "many").exists, seconds=60)
    assert bo.claim(AUTH).refusal
    assert restore.is_alive()
    restore.join()
    assert [x["restored"] for x in outcomes] == [True] * 3_000
    assert not any(x["restored"] for x in repo.report("rescue", "many", "--restore"))
    assert text(repo, "many/17/77") == "77\n"


def test_the_agent_hears_of_a_file_that_cannot_be_saved_before_it_destroys_it(repo, bo):
    with open(repo.root / "big.bin", "wb") as file:
        file.truncate(vault.MAX_FILE_BYTES + 1)
    for command in ("git clean -f", "rm big.bin", "echo > big.bin"):
        assert "big.bin could not be saved" in bo.ask(command).refusal, command
    assert not bo.ask("rm big.bin").refusal


@pytest.mark.processes
@pytest.mark.parametrize("is_watched", [True, False])
def test_every_way_of_changing_a_tree_between_calls_is_seen(world, repo, bo, is_watched):
    if not is_watched:  # as on macOS, or a network's file system
        (site := world.place("site")).joinpath("sitecustomize.py").write_text(
            "import psutil; psutil.disk_partitions = lambda all: []"
        )
        bo.variables["PYTHONPATH"] = str(site)
    ignore(repo, "later.txt")
    repo.write("later.txt", "x" * 2**21)
    repo.write("old/name/file", "moved\n")
    repo.git("update-index", "--assume-unchanged", OTHER)
    bo.run("python3 -c pass")

    repo.write("a/b/c/deep", "deep\n")
    (repo.root / "old").rename(repo.root / "renamed")
    (repo.root / "link").symlink_to("nowhere")
    repo.write(".gitignore", "")
    bo.run("python3 -c pass")
    repo.write("renamed/name/file", "moved, then changed\n")
    repo.write(OTHER, "hidden from git\n")
    repo.write(odd := os.fsdecode(b"a/b/\xff\n"), "odd\n")
    bo.run(script(f"git clean -qfd; rm {OTHER}"))

    repo.knoot("rescue", ".", "--restore")
    paths = ("a/b/c/deep", "renamed/name/file", OTHER, odd)
    assert [text(repo, x) for x in paths] == [
        "deep\n",
        "moved, then changed\n",
        "hidden from git\n",
        "odd\n",
    ]
    assert (os.readlink(repo.root / "link"), len(text(repo, "later.txt"))) == ("nowhere", 2**21)


@pytest.mark.processes
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a watcher")
def test_a_change_is_seen_although_the_watcher_has_dropped_it(repo, bo):
    bo.run("python3 -c pass")
    with open("/proc/sys/fs/inotify/max_queued_events") as limit:
        events = int(limit.read())
    os.kill(repo.machine.pid(), signal.SIGSTOP)
    for number in range(events + 1):
        os.utime(repo.root / (AUTH, OTHER)[number % 2])
    repo.write("docs/a.md", "by hand\n")
    os.kill(repo.machine.pid(), signal.SIGCONT)
    bo.run(script("git checkout -q ."))
    assert restored(repo, "docs/a.md") == "by hand\n"


def test_copies_that_cannot_be_written_are_said_to_be_missing_until_they_can(repo, bo):
    (blocker := repo.machine.home / "rescue").write_text("not a folder")
    repo.write(AUTH, "by hand\n")
    assert f"{AUTH}: no copy could be saved" in bo.run("python3 -c pass")
    assert f"{AUTH} could not be saved" in bo.ask("git checkout .").refusal
    blocker.unlink()
    bo.run(script("git checkout -q ."))
    assert restored(repo, AUTH) == "by hand\n"


def test_a_few_lines_of_a_long_file_are_missed_although_the_rest_is_kept(repo, bo):
    repo.write(AUTH, LINES)
    repo.commit()
    repo.write(AUTH, LINES + "call('by', 'hand')\n")
    assert run_for_person(bo, script(f"sed -i s/,/,,/ {AUTH}")) == ("", "")
    work = text(repo, AUTH)
    assert AUTH in run_for_person(bo, script(f"git checkout -q . && echo gen >> {AUTH}"))[1]
    bo.run(f"sed -i s/gen/more/ {AUTH}")
    assert restored(repo, AUTH) == work


def test_what_a_person_does_between_calls_is_no_loss(repo, ash):
    ash.edit(AUTH, LINES)
    ash.stop()
    repo.write(AUTH, LINES + "touched up\n")
    repo.commit()
    repo.write(NEW, "by hand\n")
    assert "rescue" not in ash.prompt().context + ash.run("python3 -c pass")
    (repo.root / NEW).unlink()
    assert run_for_person(ash, "python3 -c pass") == ("", "")
    assert restored(repo, NEW) == "by hand\n"


def test_restoring_a_folder_leaves_what_was_discarded_on_purpose_and_worked_on_since(repo, bo):
    bo.edit(OTHER, "experiment\n")
    bo.run(f"git checkout -q {OTHER}")
    bo.edit(OTHER, "good\n")
    repo.write(NEW, "by hand\n")
    bo.run(script("rm -r notes"))
    assert [x["path"] for x in repo.report("rescue", ".", "--restore")] == [NEW]
    bo.edit(NEW, "by hand\nand more\n")
    assert "nothing changed" in repo.knoot("rescue", ".", "--restore").stdout
    assert (text(repo, OTHER), text(repo, NEW)) == ("good\n", "by hand\nand more\n")


@pytest.mark.parametrize("command", ["git -C ../side checkout -q .", "rm -rf ../side"])
def test_the_printed_command_restores_a_file_of_another_worktree(repo, bo, command):
    side = repo.worktree("side")
    bo.edit(AUTH, "experiment\n")
    bo.run(f"git checkout -q {AUTH}")
    side.write(AUTH, "by hand\n")
    assert bo.ask(command).refusal
    told = run_for_person(bo, command)[1]
    repo.machine.run("bash", "-c", told.split("`")[1], cwd=repo.root)
    assert (text(side, AUTH), text(repo, AUTH)) == ("by hand\n", "auth\n")


def test_a_person_hears_that_an_agent_committed_their_work_which_outlives_the_commit(repo, bo):
    repo.write(AUTH, "by hand\n")
    told = run_for_person(bo, "git commit -qam all")[1] or eventually(lambda: bo.step().for_person)
    assert f"were committed while bo was running a tool, in {AUTH}" in told
    bo.run("git reset -q --hard HEAD~")
    assert restored(repo, AUTH) == "by hand\n"


def test_work_is_saved_between_calls_while_a_job_may_be_running(repo, bo):
    bo.run("python3 -c pass &")
    repo.write(AUTH, "by hand\n")
    eventually(lambda: b"by hand\n" in stored(repo))


@pytest.mark.processes
def test_past_the_limit_the_agent_is_told_and_what_it_names_is_still_saved(world, repo, bo):
    (site := world.place("site")).joinpath("sitecustomize.py").write_text(
        "from knoot.daemon.saving import versions; versions.MAX_FILES = 2"
    )
    bo.variables["PYTHONPATH"] = str(site)
    for name in "abcde":
        repo.write(name, name)
    assert "c, d, e: not saved, because this working tree has over 2 files" in bo.run("make")
    bo.edit("d")
    assert "not saved" not in bo.run("rm e")
    assert (restored(repo, "d"), restored(repo, "e")) == ("d", "e")


def test_a_file_that_was_moved_away_comes_back_as_it_last_was(repo, bo):
    for version in ("first", "second"):
        bo.run(script(f"echo {version} > {AUTH}"))
    assert bo.run("mv src moved") == ""
    assert restored(repo, AUTH) == "second\n"


def test_a_name_never_means_a_file_of_another_clone_that_has_gone(repo, bo):
    other = Repo(shutil.copytree(repo.root, repo.root.with_name("other")), repo.machine)
    other.write(AUTH, "by hand\n")
    other.session("cy").run(script("git checkout -q ."))
    shutil.rmtree(other.root)
    assert "no saved copy" in repo.knoot("rescue", AUTH, "--restore", status=1).stderr
    repo.knoot("rescue", other.root / AUTH, "--restore")
    assert text(other, AUTH) == "by hand\n"


def test_unchanged_bytes_are_stored_once_and_again_if_the_copies_are_cleared_out(repo, bo):
    for path in (AUTH, OTHER):
        repo.write(path, "the same\n")
    for _ in range(3):
        bo.run(script("touch src/*"))
    assert stored(repo).count(b"the same\n") == 1
    delete_at_once(repo.machine.home / "rescue")
    bo.run(script("git checkout -q ."))
    assert restored(repo, AUTH) == "the same\n"


def test_a_sessions_own_file_that_went_and_came_back_otherwise_is_nobodys_loss(repo, bo):
    bo.edit(NEW, "first\n")
    bo.run(script(f"mv {NEW} moved.md"))
    assert repo.report("rescue") == []
    bo.edit(NEW, "second\n")
    assert restored(repo, NEW) == "first\n"


def test_a_subagent_that_loses_work_is_told_as_its_parent_is(repo, ash, bo):
    ignore(repo, "notes/")
    ash.hook("SubagentStart", agent_id="one")
    ash.edit(NEW, "a plan\n", agent_id="one")
    bo.run(script(f"rm {NEW}"))
    for reader in ({"agent_id": "one"}, {}):
        assert f"`knoot rescue {NEW} --restore`" in ash.step(**reader).context


def test_a_persons_worktree_where_no_session_has_been_is_saved_from_a_script(repo, bo):
    side = repo.worktree("side")
    side.write(AUTH, "by hand\n")
    each = "git worktree list --porcelain | sed -n 's/^worktree //p' | tail -n +2"
    bo.run(script(f"{each} | xargs -I % git -C % checkout -q ."))
    assert [row["path"] for row in repo.report("rescue")] == [
        os.path.relpath(side.root / AUTH, repo.root)
    ]
    side.write(OTHER, "by hand too\n")
    assert OTHER in run_for_person(bo, script(f"{each} | xargs git worktree remove -f"))[1]
    assert [restored(repo, side.root / x) for x in (AUTH, OTHER)] == ["by hand\n", "by hand too\n"]


@pytest.mark.parametrize("command", ["rm -rf tool", "git clean -ffdx -e .knoot.toml"])
@pytest.mark.parametrize("ignored", ["", "tool/"])
def test_removing_a_clone_with_anothers_unpushed_commits_is_refused_once(
    repo, ash, bo, command, ignored
):
    ignore(repo, ignored)
    ash.run(f"git clone -q {repo.git('remote', 'get-url', 'origin')} tool")
    assert "clone" not in bo.ask(command).refusal
    bo.stop()
    ash.run("git -C tool switch -qc fix && git -C tool commit -q --allow-empty -m work")
    assert "clone" not in ash.ask(command).refusal
    ash.stop()
    objection = "remove the clone tool, in which someone else has committed to fix"
    assert objection in bo.ask(command).refusal
    assert not bo.ask(command).refusal
    repo.git("-C", "tool", "push", "-q", "origin", "fix")
    assert "clone" not in repo.session("cy").ask(command).refusal


@pytest.mark.parametrize(
    ("work", "command"),
    [
        ("git commit -qm work", "rm -rf tool/.git"),
        ("git commit -qm work", "mv tool/work work && rm -rf tool"),
        ("git switch -q --detach && git commit -qm work", "rm -rf tool"),
        ("git stash -q", "rm -rf tool"),
    ],
)
def test_a_clone_is_guarded_wherever_its_commits_are(repo, bo, work, command):
    making = f"git clone -q {repo.git('remote', 'get-url', 'origin')} tool && cd tool"
    making += f" && echo work > work && git add work && {work}"
    repo.machine.run("bash", "-c", making, cwd=repo.root)
    assert "remove the clone tool" in bo.ask(command).refusal


def test_a_clone_among_build_output_is_guarded_if_the_command_names_it(repo, bo):
    ignore(repo, "build/")
    repo.git("init", "-q", "build/tool")
    repo.git("-C", "build/tool", "commit", "-q", "--allow-empty", "-m", "work")
    assert "remove the clone build/tool" in bo.ask("rm -rf build/tool").refusal


@pytest.mark.processes
def test_a_sessions_own_clone_is_not_refused_after_a_restart_or_to_its_successor(repo, bo):
    bo.start()
    bo.run("git init -q tool && git -C tool commit -q --allow-empty -m work")
    repo.machine.kill()
    eventually(lambda: "remove the clone" in repo.session("cy").ask("rm -r tool").refusal)
    assert not bo.ask("rm -rf tool").refusal

    bo.run("git -C tool commit -q --allow-empty -m more")
    bo.end()
    assert not repo.session("bo").ask("rm -rf tool").refusal


def test_a_clean_spares_only_what_its_pattern_is_known_to_match(repo, ash, bo):
    ash.edit("src/keep.md", "work\n")
    for pattern in ("/keep.md", '"$(./pattern)"'):
        assert bo.ask(f"git clean -fd -e {pattern}").refusal
    assert not bo.ask("git clean -fd -e /src/keep.md").refusal


def test_the_clean_that_a_refusal_offers_spares_a_file_in_an_untracked_folder(repo, ash, bo):
    ash.edit("new/deep/a.txt", "work\n")
    assert bo.ask("git clean -f -- . ':!new/deep/a.txt'").refusal  # git takes `new` whole
    assert not bo.ask("git clean -fd -e a.txt").refusal
    offered = bo.ask("git clean -fd").refusal.split("`")[3]
    assert offered.startswith("git clean")
    bo.run(offered)
    assert text(repo, "new/deep/a.txt") == "work\n"


def test_a_restore_names_each_file_that_it_could_not_put_back(repo, bo):
    for name in ("one", "two"):
        repo.write(name, name)
    bo.run(script("rm one two; mkdir one two"))
    said = repo.knoot("rescue", ".", "--restore", status=1).stderr
    assert ("way of one" in said, "way of two" in said, "The rest" in said) == (True, True, False)
