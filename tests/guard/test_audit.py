"""What cannot be read beforehand is reported, and can be undone."""

import os

import pytest

from knoot.daemon.saving import vault
from tests.support.session import edit_call
from tests.support.world import eventually

pytestmark = pytest.mark.slow

AUTH, OTHER = "src/auth.js", "src/other.js"
RESCUE = f"`knoot rescue {AUTH} --restore`"


def clobber(path=AUTH, text="clobbered"):
    return f"python3 -c \"open('{path}', 'w').write('{text}')\""


def losses(team):
    return [
        (x["path"], x["holder"]["handle"], [y["handle"] for y in x["loss"].get("running", [])])
        for x in team.events("ungated_write")
    ]


def content(repo, path=AUTH):
    return (repo.root / path).read_bytes()


@pytest.mark.parametrize("is_held", [True, False])
def test_an_overwrite_is_logged_told_to_both_and_undone(team, repo, ash, bo, is_held):
    ash.edit(AUTH, "MARKER-of-work\n")
    (repo.root / AUTH).write_bytes(work := b"MARKER-of-work\r\n\xff\x00")
    (repo.root / AUTH).chmod(0o750)
    ash.hook("PostToolUse", **edit_call(AUTH))
    if not is_held:
        ash.stop()
    assert bo.run("python3 -c pass") == ""
    told_writer, told_holder = bo.run(clobber()), ash.step().context
    for told in (told_writer, told_holder):
        assert RESCUE in told
        assert "was changed while bo was running a command" in told
    assert losses(team) == [(AUTH, "ash", ["bo"])]
    assert "was changed while bo was running a command" in repo.knoot("why", AUTH).stdout

    assert "the work of ash" in repo.knoot("rescue").stdout
    [restored] = repo.report("rescue", AUTH, "--restore")
    assert (content(repo), (repo.root / AUTH).stat().st_mode & 0o777) == (work, 0o750)
    repo.knoot("rescue", "--restore", "--copy", restored["replaced"])
    assert content(repo) == b"clobbered"
    assert (len(losses(team)), ash.step().context) == (1, "")
    stored = b"".join(x.read_bytes() for x in team.relay.machine.folder.glob("relay.db*"))
    assert (b"MARKER" in stored, b"clobbered" in stored) == (False, False)


def test_a_holders_own_write_is_no_loss_though_it_is_seen_half_done(team, repo, ash, bo):
    bo.start(), ash.edit(AUTH), ash.claim(AUTH, tool_use_id="call")
    for content_so_far in ("", "whole\n"):
        repo.write(AUTH, content_so_far)
        bo.prompt()
    ash.stop()
    assert not team.events("ungated_write")
    ash.edit(AUTH), bo.run(clobber())
    assert team.events("ungated_write")


def test_a_rescue_in_another_worktree_is_not_taken_for_this_ones(repo, ash, bo):
    tree = repo.worktree("feature")
    for owner, other in ((ash, bo), (tree.session("di"), tree.session("ed"))):
        owner.edit(AUTH, "work\n")
        other.run(clobber())
    assert "Restored" in tree.knoot("rescue", AUTH, "--restore").stdout
    told = ash.step().context
    assert (RESCUE in told, "has restored" in told) == (True, False)


def test_both_sides_can_run_the_rescue_and_a_second_overwrite_does_not_hide_the_work(repo, ash, bo):
    ash.edit(AUTH, "work\n")
    bo.run(clobber(text="one"))
    assert RESCUE in bo.run(clobber(text="two"))
    assert "Restored" in bo.knoot("rescue", AUTH, "--restore").stdout
    assert "nothing changed" in ash.knoot("rescue", AUTH, "--restore").stdout
    assert content(repo) == b"work\n"
    assert "nothing changed" in bo.knoot("rescue", AUTH, "--restore").stdout
    assert content(repo) == b"work\n"
    told = ash.step().context
    assert (told.count(RESCUE), told.count("bo has restored")) == (1, 1)

    bo.run(clobber(text="three"))
    for outcome in ("Restored", "nothing changed"):
        assert outcome in repo.knoot("rescue", AUTH, "--restore").stdout
        assert content(repo) == b"work\n"


def test_a_removed_folder_comes_back_from_anywhere_in_the_tree(repo, ash, bo):
    for path in (AUTH, "src/deep/-a b.js"):
        ash.edit(path, path)
    told = bo.run("python3 -c \"import shutil; shutil.rmtree('src')\"")
    assert "was removed while" in told
    assert "`knoot rescue 'src/deep/-a b.js' --restore`" in told
    repo.machine.knoot("rescue", "src", "--restore", cwd=repo.root / "docs")
    assert content(repo) == AUTH.encode()
    assert content(repo, "src/deep/-a b.js") == b"src/deep/-a b.js"


def test_rescue_explains_itself_when_it_cannot(repo, ash, bo):
    assert "No overwritten work is saved" in repo.knoot("rescue").stdout
    assert repo.report("rescue", AUTH) == []
    assert (
        "no saved copy of src/auth.js" in repo.knoot("rescue", AUTH, "--restore", status=1).stderr
    )
    assert "Name the file" in repo.knoot("rescue", "--restore", status=2).stderr
    ash.edit(AUTH)
    bo.run(f"python3 -c \"import os; os.remove('{AUTH}'); os.makedirs('{AUTH}/x')\"")
    assert "in the way" in repo.knoot("rescue", AUTH, "--restore", status=1).stderr
    assert (repo.root / AUTH / "x").is_dir()


def test_changes_to_unheld_files_are_the_sessions_writes(team, repo, ash, bo):
    repo.write("docs/a.md", "by hand, before\n")
    repo.write("untracked", "by hand, before\n")
    code = f"import os; os.remove('{OTHER}'); open('{AUTH}', 'a').write('x'); open('ü b', 'w')"
    assert ash.run(f'python3 -c "{code}"') == ""
    ash.run("python3 -c pass")
    events = team.events("file_written")
    assert {(x["handle"], x["path"], x.get("removed"), x["inferred"]) for x in events} == {
        ("ash", OTHER, True, True),
        ("ash", AUTH, None, True),
        ("ash", "ü b", None, True),
    }
    assert len(events) == 3
    assert AUTH in bo.ask("git stash").refusal


def test_what_a_command_wrote_and_committed_is_logged_too(team, ash):
    ash.run(f"{clobber()} && git commit -qam generated")
    assert [x["path"] for x in team.events("file_written")] == [AUTH]


def test_a_big_tree_is_surveyed_behind_the_hook(team, repo, ash):
    for number in range(2_000):
        repo.write(f"lots/{'long-name-' * 8}{number}", "")
    repo.commit()
    ash.run(clobber())
    ash.stop()
    assert eventually(lambda: [x["path"] for x in team.events("file_written")]) == [AUTH]
    assert repo.held()["ash"] == []


@pytest.mark.processes
@pytest.mark.parametrize("sign", ["next call", "end of turn", "nothing", "a new daemon"])
def test_it_works_when_the_end_of_the_command_is_never_reported(team, repo, ash, sign):
    ash.edit(AUTH, "work\n")
    bo = repo.session("bo", "codex")
    bo.ask(clobber())
    if sign == "a new daemon":
        repo.machine.kill()
    repo.write(AUTH, "clobbered")
    repo.write("new", "x")
    if sign == "next call":
        assert RESCUE in bo.step().context
    elif sign == "end of turn":
        assert RESCUE in bo.stop().keep_going
    if sign == "a new daemon":
        assert RESCUE in ash.prompt().context
    else:
        assert eventually(lambda: losses(team)) == [(AUTH, "ash", ["bo"])]
        eventually(lambda: "new" in [x["path"] for x in team.events("file_written")])
        assert RESCUE in ash.step().context
    repo.knoot("rescue", AUTH, "--restore")
    assert content(repo) == b"work\n"


@pytest.mark.parametrize("is_reported", [True, False])
@pytest.mark.parametrize("tool", ["edit", "shell"])
def test_a_write_that_lands_after_its_refusal(team, repo, ash, bo, tool, is_reported):
    ash.claim(AUTH)  # an edit whose own end is never reported
    repo.write(AUTH, "work\n")
    call = edit_call(AUTH) if tool == "edit" else bo.shell_call(f"echo x > {AUTH}")
    assert bo.hook("PreToolUse", **call).refusal
    repo.write(AUTH, "x\n")
    told = bo.hook("PostToolUse", **call) if is_reported else bo.step()
    assert "just after bo had been refused" in told.context
    assert RESCUE in told.context
    assert RESCUE in ash.step().context
    assert (losses(team), team.events("double_claim")) == ([(AUTH, "ash", ["bo"])], [])
    repo.knoot("rescue", AUTH, "--restore")
    assert content(repo) == b"work\n"


def test_it_says_whose_commands_were_running_and_no_more(team, repo, ash, bo):
    cy, di = repo.session("cy"), repo.session("di")
    ash.edit(AUTH)
    di.run("python3 -c pass")
    repo.write(AUTH, "an editor, or a job that was left behind\n")
    assert "while no session was running a command" in ash.prompt().context
    assert di.step().context == ""

    ash.edit(AUTH)
    di.ask("sleep 60")  # which cannot write
    bo.ask("make watch")
    assert "while bo and cy were running commands" in cy.run(clobber())
    assert RESCUE in bo.step().context
    assert losses(team) == [(AUTH, "ash", []), (AUTH, "ash", ["bo", "cy"])]

    cy.run(clobber("new"))
    assert "new changed on main while cy and bo were running" in repo.knoot("log").stdout
    bo.ask("make watch")
    cy.run(clobber("newer"))
    assert repo.held()["cy"] == ["new"]  # bo had gone on to other calls then, and now has not


def test_a_holders_own_writes_are_no_loss_whoever_else_is_running(team, repo, ash, bo):
    ash.edit(AUTH)
    ash.run(clobber(text="own script"))
    call = bo.shell_call("npm test")
    bo.hook("PreToolUse", **call)
    ash.edit(AUTH)
    ash.edit(OTHER)
    ash.run(f"echo latest > {AUTH}")
    (repo.root / AUTH).touch()
    assert bo.hook("PostToolUse", **call).context == ""
    assert {x["handle"] for x in team.events("file_written")} == {"ash"}
    assert (losses(team), repo.report("rescue")) == ([], [])
    bo.run(clobber())
    repo.knoot("rescue", AUTH, "--restore")
    assert content(repo) == b"latest\n"


def test_tests_running_in_another_worktree_are_not_suspected_of_a_holders_own_script(
    team, repo, ash
):
    bo = repo.worktree("feature").session("bo")
    ash.edit(AUTH)
    bo.ask("npm test")
    ash.run(clobber(text="own"))
    assert losses(team) == []
    assert "run in that checkout" in bo.run(clobber(repo.root / AUTH))
    repo.knoot("rescue", AUTH, "--restore")
    assert content(repo) == b"own"


def test_a_holder_on_another_machine_is_told_that_its_own_copy_is_whole(team, repo, ash, far):
    far.edit(AUTH)
    assert "not in their checkout" in ash.run(clobber())
    assert "not in your checkout" in eventually(lambda: far.step().context)
    repo.knoot("rescue", AUTH, "--restore")
    assert content(repo) == b"auth\n"


def test_a_lawful_overwrite_of_uncommitted_work_is_kept_without_a_report(team, repo, ash, bo):
    ash.edit(AUTH, "work\n")
    ash.stop()
    bo.run(f"rm {AUTH}")
    repo.knoot("rescue", AUTH, "--restore")
    assert (content(repo), losses(team)) == (b"work\n", [])
    assert repo.report("rescue")[0]["owner"] == "ash"


def test_it_says_when_a_file_is_too_big_to_save(repo, ash, bo):
    ash.claim("big.bin")
    with open(repo.root / "big.bin", "wb") as file:
        file.truncate(vault.MAX_FILE_BYTES + 1)
    assert "big.bin: too big to save" in bo.run("python3 -c pass")
    assert bo.run("python3 -c pass") == ""
    assert "too big to save, so `knoot rescue` cannot" in bo.run(clobber("big.bin"))


def test_it_works_while_the_relay_is_away(world):
    team = world.team(world.relay())
    repo = team.clone("ash")
    ash, bo = repo.session("ash"), repo.session("bo")
    ash.edit(AUTH, "work\n")
    team.relay.shut_down()
    assert bo.ask("git stash").refusal
    assert RESCUE in bo.run(clobber())
    repo.knoot("rescue", AUTH, "--restore")
    assert content(repo) == b"work\n"
    team.relay.start()
    assert eventually(lambda: bo.step() and losses(team)) == [(AUTH, "ash", ["bo"])]
    assert bo.step().context == ""


def test_hundreds_of_losses_at_once_are_all_reported_and_restored(team, repo, ash, bo):
    ash.run("mkdir many && touch many/{1..150} && for f in many/*; do echo $f > $f; done")
    told = bo.run("python3 -c \"import shutil; shutil.rmtree('many')\"")
    assert "The same goes for ash's many/" in told
    assert eventually(lambda: len(losses(team)) == 150)  # a slow relay gets them from the outbox
    assert len(repo.report("rescue", "many", "--restore")) == 150
    assert content(repo, "many/77") == b"many/77\n"


def test_work_that_a_long_script_discards_is_kept_though_the_log_writes_it_off(team, repo, ash, bo):
    ash.edit(AUTH, "work\n")
    ash.stop()
    bo.ask("sh reset.sh")
    repo.git("reset", "--hard")
    eventually(lambda: team.events("change_settled") and losses(team))
    repo.knoot("rescue", AUTH, "--restore")
    assert content(repo) == b"work\n"


@pytest.mark.parametrize("client", ["claude", "other"])
def test_an_edit_that_is_never_reported_is_still_its_writers_work(team, repo, bo, client):
    repo.configure(lease_seconds=2)
    bo.read(AUTH)
    repo.session("ash", client).claim(AUTH)
    repo.write(AUTH, "work\n")
    eventually(lambda: team.events("claim_released"))
    assert "has uncommitted work in" in bo.ask("git reset --hard").refusal
    assert "after you read it" in bo.claim(AUTH, tool_name="Write").refusal
    bo.run("git reset --hard")
    repo.knoot("rescue", AUTH, "--restore")
    assert (content(repo), len(team.events("file_written"))) == (b"work\n", 1)


def test_the_work_in_a_removed_worktree_can_be_rescued(team, repo, ash):
    beside = repo.worktree("feature")
    bo = beside.session("bo")
    bo.edit(AUTH, "work\n")
    bo.stop()
    removal = f"git worktree remove --force {beside.root}"
    assert ash.ask(removal).refusal
    assert RESCUE in ash.run(removal)
    assert losses(team) == [(AUTH, "bo", ["ash"])]
    assert "in the removed worktree" in repo.knoot("rescue").stdout
    repo.knoot("rescue", AUTH, "--restore")
    assert (content(beside), content(repo)) == (b"work\n", b"auth\n")


def test_a_name_comes_back_in_the_unicode_form_it_had(repo, ash, bo):
    ash.edit(name := "e\u0301.txt", "work\n")
    bo.run(f"python3 -c \"import os; os.remove('{name}')\"")
    repo.knoot("rescue", "\u00e9.txt", "--restore")
    assert name in os.listdir(repo.root)


def test_no_alarm_over_a_holders_own_doing_beside_a_command_that_may_be_over(team, repo, ash, bo):
    ash.edit(AUTH)
    bo.ask("python3 -c pass")
    ash.run(f"git checkout -- {AUTH}")
    bo.step()
    assert ash.run(f"{clobber(text='own')}; {clobber('new')}") == ""
    assert (losses(team), repo.held()["ash"]) == ([], ["new", AUTH])
    repo.write(AUTH, "by the command after all")
    assert eventually(lambda: losses(team)) == [(AUTH, "ash", ["bo"])]
