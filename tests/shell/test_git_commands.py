"""What git commands reach, given its configuration, submodules and worktrees."""

import pytest

from knoot.shell.effects import FileStatus, Question
from knoot.shell.interpreter import analyse

AUTH, NEW = "src/auth.js", "src/new.js"


@pytest.fixture
def plain(world, monkeypatch):
    repo = world.repository(world.machine())
    for name in ("HOME", "GIT_CONFIG_NOSYSTEM"):
        monkeypatch.setenv(name, repo.machine.env[name])
    return repo


def read(repo, command):
    return analyse(Question(command, str(repo.root), []))


def add_submodule(world, repo):
    repo.add_submodule(world.repository(repo.machine, "library"))
    repo.commit()


def test_clean_without_force_is_refused_however_git_is_told_to_allow_it(repo, ash, bo):
    ash.edit(NEW)
    setting = "clean.requireForce"
    for command in (
        f"git -c {setting}=false clean",
        f"git config {setting} off && git clean -d",
        f"git config --global {setting} no; git clean",
        f"GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0={setting} GIT_CONFIG_VALUE_0=0 git clean",
        f"V=false git --config-env={setting}=V clean",
        "git -c alias.tidy='clean -f' tidy",
    ):
        assert NEW in bo.ask(command).refusal, command
    assert not bo.ask("git clean -d").refusal

    (repo.machine.folder / "more").write_text("[clean]\nrequireForce = false\n")
    repo.git("config", "--global", f"includeIf.gitdir:{repo.root}/.path", "more")
    assert NEW in bo.ask("git clean -d").refusal
    assert not bo.ask(f"git config {setting} true; git clean").refusal
    assert not bo.ask("git clean -n").refusal


def test_a_pull_that_would_stash_a_peers_changes_is_refused(repo, ash, bo):
    ash.edit(AUTH)
    assert not bo.ask("git pull --rebase").refusal
    assert AUTH in bo.ask("git pull --autostash").refusal
    repo.git("config", "rebase.autoStash", "true")
    assert AUTH in bo.ask("git pull --rebase").refusal
    assert AUTH in bo.ask("git fetch && git rebase origin/main").refusal
    assert not bo.ask("git pull").refusal
    repo.git("config", "pull.rebase", "merges")
    assert AUTH in bo.ask("git pull").refusal
    for command in ("git pull --no-autostash", "git pull --no-rebase", "git rebase --continue"):
        assert not bo.ask(command).refusal
    assert not ash.ask("git pull").refusal


def test_a_merge_that_stashes_first_is_refused_if_it_changes_a_peers_file(repo, ash, bo):
    repo.git("switch", "-qc", "other")
    repo.write(AUTH, "other\n")
    repo.commit()
    repo.git("switch", "-q", "main")
    ash.edit(AUTH)
    assert not bo.ask("git merge other").refusal
    repo.git("config", "merge.autoStash", "true")
    assert AUTH in bo.ask("git merge other").refusal


def test_only_some_commands_reach_ignored_files(plain):
    for command in ("git clean -fdx", "git clean -fX", "git stash --all"):
        assert FileStatus.IGNORED in read(plain, command).git[0].reach
    for command in ("git clean -fd", "git stash -u", "git reset --hard"):
        assert FileStatus.IGNORED not in read(plain, command).git[0].reach
    assert read(plain, "git clean -ffdx").git[0].removes_repositories
    assert not read(plain, "git clean -fdx").git[0].removes_repositories


def test_commands_are_followed_into_submodules(world, plain):
    add_submodule(world, plain)

    def reached(command):
        actions = read(plain, command).git
        return [(x.folder.removeprefix(str(plain.root)), x.pathspecs, x.recurses) for x in actions]

    assert reached("git reset --hard") == [("", (), False)]
    assert reached("git reset --hard --recurse-submodules") == [("", (), True)]
    assert reached("git submodule update --init") == []
    assert reached("git submodule update --force") == [("", ("lib",), True)]
    assert reached("git submodule deinit -f docs") == []
    assert reached("cd src; git submodule deinit -f --all") == [("/src", ("../lib",), True)]
    assert reached("git submodule foreach --recursive git reset --hard") == [("/lib", (), False)]
    assert [*read(plain, f"git submodule foreach 'rm {AUTH}'").writes] == [
        f"{plain.root}/lib/{AUTH}"
    ]
    plain.git("config", "submodule.recurse", "true")
    assert reached("git checkout .") == [("", (".",), True)]
    assert reached("git restore --no-recurse-submodules .") == [("", (".",), False)]


def test_a_worktree_is_found_by_the_end_of_its_path_if_that_is_unique(plain):
    one, _ = plain.worktree("one", ".trees/a/fix"), plain.worktree("two", ".trees/b/fix")
    for name in ("a/fix", ".trees/a/fix", one.root):
        assert read(plain, f"git worktree remove -f {name}").git[0].folder == str(one.root)
    for name in ("fix", "ix", "."):
        assert read(plain, f"git worktree remove -f {name}").git == []


def test_a_path_thousands_of_folders_deep_does_not_hide_the_rest_of_a_command(ash, bo):
    ash.edit(AUTH)
    deep = "d/" * 2_500
    for command in (f"mkdir -p {deep}; rm {AUTH}", f"git checkout -- {deep} {AUTH}"):
        assert AUTH in bo.ask(command).refusal


def test_an_alias_is_read_as_what_it_stands_for(plain):
    for alias, spelled_out in {
        "clean -fdx": "git clean -fdx src",
        "-c clean.requireForce=false clean": "git -c clean.requireForce=false clean src",
        '!f() { git branch -D "$1"; }; f': "git branch -D src",
        "!rm -r": "rm -r src",
        "log --format=%h>%s": "git log '--format=%h>%s' src",  # no shell sees it
    }.items():
        plain.git("config", "alias.it", alias)
        found, expected = read(plain, "git it src"), read(plain, spelled_out)
        assert (found.git, found.refs, found.writes) == (
            expected.git,
            expected.refs,
            expected.writes,
        )
        assert found.is_partial


def test_an_alias_inherits_settings_and_may_be_broken(plain):
    plain.git("config", "alias.tidy", "clean")
    assert read(plain, "git -c clean.requireForce=false tidy").git
    assert not read(plain, "git tidy").git
    for alias in ("it", "!git it", "reset '--hard"):
        plain.git("config", "alias.it", alias)
        effects = read(plain, f"rm {AUTH}; git it")
        assert effects.is_partial
        assert [*effects.writes] == [str(plain.root / AUTH)]


@pytest.mark.parametrize(
    ("command", "same"),
    [
        ("cherry-pick -Xpatience abc", "cherry-pick abc"),
        ("cherry-pick -s -x abc", "cherry-pick abc"),
        ("cherry-pick -m 1 -Sanna abc", "cherry-pick abc"),
        ("revert -Xpatience abc", "revert abc"),
        ("rebase --autostash -m main", "rebase --autostash main"),
        ("rebase --autostash --strategy ort -C 3 main", "rebase --autostash main"),
        ("merge --autostash --message hello -F notes main", "merge --autostash main"),
        ("pull --depth 1 -s ort origin main", "pull origin main"),
        ("stash -- drop", "stash push -- drop"),
        ("stash -u -- list", "stash push -u -- list"),
    ],
)
def test_an_option_or_a_path_is_not_taken_for_something_else(plain, command, same):
    found, expected = read(plain, f"git {command}"), read(plain, f"git {same}")
    assert expected.refs
    assert (found.git, found.refs) == (expected.git, expected.refs)
