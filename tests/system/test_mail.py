import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.session import SILENCE, edit_call
from tests.support.world import eventually

AUTH = "src/auth.js"


def test_each_session_has_its_own_mailbox(repo, far):
    first, second, other = repo.session("ash"), repo.session("ash"), repo.session("bo")
    for session in (first, second, other, far):
        session.start()
    assert far.knoot("msg", "ash-2", "to one").stdout.splitlines() == [
        "Sent to ash-2.",
        "These sessions are idle, and will read it at their next prompt: ash-2.",
    ]
    far.knoot("msg", "ash", "to", "the", "name")
    far.knoot("msg", "all", "-", stdin="to everyone\n")

    def texts(session):
        return [letter["text"] for letter in json.loads(session.knoot("inbox", "--json").stdout)]

    assert texts(first) == ["to the name", "to everyone"]
    assert texts(second) == ["to one", "to the name", "to everyone"]
    assert texts(other) == ["to everyone"]
    assert texts(first) == texts(far) == []


def test_an_unknown_recipient_is_refused_with_the_known_ones(ash, bo):
    ash.start()
    assert "Known recipients: all, ash" in bo.knoot("msg", "nobody", "hi", status=1).stderr


def test_mail_waits_for_someone_away(team, ash):
    team.add_member("cy")
    assert "away" in ash.knoot("msg", "cy", "read this first").stdout
    assert "read this first" in team.clone("cy").session("cy").start().context


def test_a_label_gets_none_of_another_members_mail(team, ash, far):
    ash.start()
    impostor = team.clone("eve").session("ash")
    assert "You are ash-2" in impostor.start().context
    far.knoot("msg", "ash", "private")
    assert "private" in eventually(lambda: ash.step().context)
    assert impostor.step() == SILENCE


@pytest.mark.journey
def test_a_person_sends_and_is_answered(repo, ash):
    ash.start()
    repo.knoot("msg", "ash", "how is it going?", KNOOT_USER="pat")
    assert 'Message from pat (a person): "how is it going?"' in ash.step().context
    ash.knoot("msg", "pat", "nearly done")
    assert "nearly done" in repo.knoot("inbox", KNOOT_USER="pat").stdout
    assert repo.knoot("inbox", KNOOT_USER="pat").stdout == "No unread mail.\n"


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_mail_arrives_at_the_next_hook_that_can_carry_it(repo, bo, client):
    ash = repo.session("ash", client)
    ash.start()
    carriers = ["UserPromptSubmit", "PreToolUse", "PostToolUse", "SessionStart"]
    carriers += ["PostToolUseFailure", "PostToolBatch"] * (client == "claude")
    for event in carriers:
        bo.knoot("msg", "ash", f"by {event}")
        for mute in ("PermissionRequest", "PostCompact", "Interrupt", "SomethingNew"):
            assert ash.hook(mute) == SILENCE
        assert f"by {event}" in ash.hook(event).context
        assert ash.step() == SILENCE


def test_stop_is_put_off_three_times_for_each_prompt_of_the_user(ash, bo):
    ash.prompt("Add token refresh")
    ash.edit(AUTH)
    for number in range(3):
        bo.knoot("msg", "ash", f"note {number}")
        assert f"note {number}" in ash.stop(stop_hook_active=number > 0).keep_going
        assert ash.repo.held()["ash"] == [AUTH]
    ash.prompt("<task-notification>done</task-notification>")
    bo.knoot("msg", "ash", "one too many")
    assert ash.stop() == SILENCE
    assert ash.repo.held()["ash"] == []
    assert "one too many" in ash.prompt("yes").context
    bo.knoot("msg", "ash", "a new turn")
    assert "a new turn" in ash.stop().keep_going


def test_a_release_keeps_a_waiters_turn_going(ash, bo):
    ash.edit(AUTH)
    bo.claim(AUTH)
    ash.stop()
    assert f"{AUTH} is free" in bo.stop().keep_going
    assert bo.stop() == SILENCE


def test_urgent_comes_first_and_what_did_not_fit_stays_unread(ash, bo):
    ash.edit(AUTH)
    bo.claim(AUTH)
    texts = [f"<{number}>" + '界"' * 800 for number in range(5)] + ["<5>" + "x" * 6990]
    for text in texts:
        ash.knoot("msg", "bo", text)
    ash.stop()
    answers = [bo.start("compact").context]
    assert answers[0].startswith(f"knoot: {AUTH} is free")
    while context := bo.step().context:
        answers.append(context)
    assert len(answers) > 2
    assert all(len(answer.encode()) < 9000 for answer in answers)
    assert ["".join(answers).count(json.dumps(x, ensure_ascii=False)) for x in texts] == [1] * 6


def test_mail_is_unread_until_the_hook_has_printed_it(ash, bo, monkeypatch):
    ash.start()
    bo.knoot("msg", "ash", "do not lose me")
    payload = ash.payload("PostToolUse").encode()
    monkeypatch.chdir(ash.repo.machine.home)
    with socket.socket(socket.AF_UNIX) as dying_hook:
        dying_hook.connect("daemon.sock")
        dying_hook.sendall(b"knoot/1 hook 0 %d\n%b" % (len(payload), payload))
        assert b"do not lose me" in dying_hook.recv(9000)
        assert ash.step() == SILENCE
    assert "do not lose me" in eventually(lambda: ash.step().context)
    assert ash.step() == SILENCE


def test_wait_returns_with_a_release_or_times_out(ash, far):
    ash.edit(AUTH)
    far.claim(AUTH)
    assert "Timed out" in far.knoot("wait", "--timeout", "0.1", status=1).stderr
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(far.knoot, "wait")
        ash.stop()
        assert f"{AUTH} is free" in waiting.result().stdout
    assert far.step() == SILENCE


def test_the_hook_before_wait_leaves_it_something_to_return_with(ash, bo):
    ash.edit(AUTH)
    bo.claim(AUTH)
    ash.stop()
    assert bo.hook("PreToolUse", tool_name="Bash", tool_input={"command": "knoot wait"}) == SILENCE
    assert f"{AUTH} is free" in bo.knoot("wait").stdout


@pytest.mark.parametrize("text", ['"' * 1740, "\\\n" * 990, "- a dash first, with -h in it"])
def test_any_message_that_is_accepted_arrives(ash, bo, text):
    ash.start()
    bo.knoot("msg", "ash", text)
    assert json.dumps(text.strip()) in ash.stop().keep_going


def test_release_lets_go_and_force_takes(repo, ash, bo):
    for path in (AUTH, "src/other.js", "docs/a.md"):
        ash.hook("PreToolUse", **edit_call(path))
    bo.start()
    repo.machine.knoot("release", "other.js", cwd=repo.root / "src", KNOOT_SESSION=ash.id)
    assert "held by ash" in bo.knoot("release", AUTH, status=1).stderr
    assert repo.held()["ash"] == ["docs/a.md", AUTH]
    bo.knoot("release", AUTH, "--force")
    assert f"bo took {AUTH} from you" in ash.step().context
    assert "Nobody holds" in bo.knoot("release", AUTH, status=1).stderr
    ash.knoot("release")
    assert repo.held()["ash"] == []


def test_which_session_a_command_acts_for(repo, ash, bo):
    ash.start(), bo.start(), repo.session("cy").start()

    def sender(**variables):
        return repo.report("msg", "cy", "a b", KNOOT_USER="pat", **variables)["from"]

    assert sender() == sender(CLAUDE_CODE_SESSION_ID="unknown") == "pat"
    assert sender(CODEX_SESSION_ID=bo.id) == sender(KNOOT_SESSION="bo") == "bo"
    assert sender(KNOOT_SESSION=ash.id, CODEX_SESSION_ID=bo.id) == "ash"

    command = {"command": 'cd . && knoot msg cy "a b" --json | cat'}
    call = {"tool_name": "Bash", "tool_input": command, "tool_use_id": "1"}
    bo.hook("PreToolUse", **call)
    assert sender() == sender(KNOOT_SESSION=ash.id) == "bo"
    assert sender(CLAUDE_CODE_SESSION_ID=ash.id, CODEX_SESSION_ID=bo.id) == "bo"
    assert repo.report("msg", "cy", "other", KNOOT_USER="pat")["from"] == "pat"
    bo.hook("PostToolUse", **call)
    assert sender() == "pat"


@pytest.mark.processes
def test_watch_prints_plain_lines_as_things_happen(repo, ash, bo):
    ash.edit(AUTH)
    options = {"cwd": repo.root, "env": repo.machine.env, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["knoot", "watch"], **options) as watch:
        try:
            assert "ash started on main" in watch.stdout.readline()
            bo.claim(AUTH)
            assert any(f"bo was refused {AUTH}" in line for line in watch.stdout)
        finally:
            watch.kill()
