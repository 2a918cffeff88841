"""The daemon's decisions, asked for through the client."""

import json
from contextlib import closing

import pytest

from knoot.api import bots, chat, mail, memory, sessions, status, tasks
from knoot.api.base import Done, Origin, Request
from knoot.api.client import Client, Forbidden, connect
from knoot.core.teamwork.view_types import Caveat
from knoot.core.teamwork_state import Cause
from knoot.machine.home import Problem
from knoot.shim import pipe

AUTH = "src/auth.js"
HOST = Origin(is_bot_host=True)
SECRET = "ghp_" + "a1B2" * 9


def call(repo, request, origin=None, **variables):
    return repo.call(lambda: Client(origin).call(request), **variables)


def by(session, request):
    return call(session.repo, request, Origin((session.id,)))


def in_turn(repo, *guests):
    """A bot `docs` in a turn for task `mine`, as a host tells a daemon that has restarted."""
    repo.knoot("bot", "add", "docs", "--command", "true")
    about = {"id": "job", "kind": "task", "about": "mine", "thread": "", "sender": "ash"}
    job = bots.Job(**about, text="Do it", cause=Cause(), guests=[*guests])
    call(repo, bots.Poll("host", ["docs"], {"docs": job}, [], -1), HOST)
    return lambda request: call(repo, request, KNOOT_BOT="docs")


def test_a_held_file_is_freed_by_its_holder_or_by_force(repo, ash, bo):
    ash.edit(AUTH)
    bo.start()
    (held,) = [x.held for x in call(repo, sessions.Who()).sessions if x.id == ash.id]
    assert [x.path for x in held] == [AUTH]
    with pytest.raises(Problem) as refusal:
        by(bo, sessions.Release([AUTH]))
    assert refusal.value.cause == f"{AUTH} is held by ash"
    assert refusal.value.fix == "Ask them, or add --force to take it."
    assert by(bo, sessions.Release()).files == []
    assert by(bo, sessions.Release([AUTH], force=True)).files == [sessions.FreedFile(AUTH, "ash")]
    (notice,) = by(ash, mail.ReadInbox()).mail
    assert (notice.letter.kind, notice.letter.other.handle) == ("taken", "bo")


def test_mail_is_read_only_once_its_reader_has_printed_it(repo, ash, bo):
    for session in (ash, bo):
        session.start()
    assert by(ash, mail.SendMail("bo", "hello")).to == ["bo"]

    def fail_to_print():
        with Client(Origin((bo.id,))).reading(mail.ReadInbox()) as inbox:
            raise BrokenPipeError(inbox.mail[0].letter.text)

    with pytest.raises(BrokenPipeError, match="hello"):
        repo.call(fail_to_print)
    assert [x.letter.text for x in by(bo, mail.WaitForMail(10)).mail] == ["hello"]
    assert by(bo, mail.ReadInbox()).mail == []


def test_an_ask_comes_back_with_what_became_of_each_question(repo, ash, bo, far):
    for session in (ash, bo, far):
        session.prompt()
    far.stop()
    questions = [chat.Question("bo", "Ready?"), chat.Question("cy", "And you?")]
    posted = by(ash, chat.Ask(questions))
    namesake = Caveat("to_session", ["cy"], instead=["cy@example.com"])
    assert (posted.to, posted.caveats) == (["bo", "cy"], [namesake, Caveat("asleep", ["cy"])])
    by(bo, chat.Reply("Yes", f"{posted.ask}.1"))
    by(ash, chat.CancelAsk(posted.ask))
    replies = by(ash, chat.CollectReplies(posted.ask)).replies
    assert [(x.status, x.text) for x in replies] == [("answered", "Yes"), ("cancelled", None)]


def test_a_task_is_claimed_only_once_those_before_it_are_done(repo, ash):
    ash.start()
    plan = [tasks.NewTask("API", "api"), tasks.NewTask("Client", "client", after=["api"])]
    assert call(repo, tasks.AddTasks(plan)).tasks[1].progress.unmet == {"api": "ready"}
    with pytest.raises(Problem, match="api"):
        by(ash, tasks.ClaimTask("client"))
    assert by(ash, tasks.ClaimTask()).task.id == "api"
    finished = tasks.Change("finished", "ash", "api", unlocked=["client"])
    assert by(ash, tasks.Conclude("api", "done")).change == finished
    assert by(ash, tasks.ClaimTask("client")).task.holder == "ash"


def test_a_command_says_of_a_task_what_the_log_says(repo, ash):
    ash.start()
    as_ash = {"KNOOT_SESSION": ash.id}
    repo.knoot("task", "add", "Do it")
    said = [repo.report("task", "assign", "1", "ash-1")]
    for command in ["claim 1", "fail 1 --note why"] * 3:
        said.append(repo.report("task", *command.split(), **as_ash))
    said += [repo.report("task", action, "1") for action in ("cancel", "retry")]
    repo.knoot("policy", "allocation", "bid")
    repo.knoot("task", "add", "And this")
    said.append(repo.report("task", "bid", "2", **as_ash))
    log = repo.knoot("log").stdout
    assert [x["summary"] for x in said if f"  {x['summary']}\n" not in log] == []


def test_a_score_that_is_no_number_is_not_an_automatic_bid(repo):
    assert "SCORE" in repo.knoot("task", "bid", "1", "nan", status=2).stderr


def test_a_fact_turns_stale_with_its_file(repo, ash):
    published = call(repo, memory.Publish("fact", "auth", "Uses tokens", [AUTH, "gone.js"]))
    assert (published.missing_paths, published.delivery.is_queued) == (["gone.js"], False)
    assert call(repo, memory.Recall("tokens")).matches[0].stale is None
    ash.edit(AUTH)
    stale = call(repo, memory.Recall("tokens")).matches[0].stale
    assert (stale.path, stale.by.handle) == (AUTH, "ash")
    assert call(repo, memory.Forget("auth")).versions == 1
    assert call(repo, memory.Recall()).matches == []


def test_a_bots_secrets_are_masked_and_a_persons_are_not(repo):
    as_bot, new = in_turn(repo), tasks.AddTasks([tasks.NewTask(f"Use {SECRET}")])
    assert SECRET not in as_bot(new).tasks[0].title
    assert SECRET not in as_bot(chat.Introduce(f"Has {SECRET}")).description
    assert SECRET in call(repo, new).tasks[0].title


def test_a_guests_turn_concludes_no_task_but_its_own(repo):
    as_guest = in_turn(repo, "cy@example.com")
    as_guest(tasks.AddTasks([tasks.NewTask("Mine", "mine"), tasks.NewTask("Other", "other")]))
    with pytest.raises(Forbidden):
        as_guest(tasks.Conclude("other", "cancel"))
    assert as_guest(tasks.Conclude("mine", "cancel")).task.status == "cancelled"


def test_a_bots_rights_end_with_its_turn(repo):
    as_bot, turn = in_turn(repo), bots.TurnId("docs", "job")
    assert as_bot(chat.Say("Working")).message
    call(repo, bots.FinishTurn(bots.TurnId("docs", "an earlier job"), bots.Result("done")), HOST)
    assert as_bot(chat.Say("Still working")).message
    call(repo, bots.FinishTurn(turn, bots.Result("done")), HOST)
    with pytest.raises(Forbidden):
        as_bot(chat.Say("One more thing"))


def test_a_bots_agent_cannot_approve_by_dropping_its_variables(repo):
    in_turn(repo)
    turn, wish = bots.TurnId("docs", "job"), bots.Approval("a1", "docs", "rm -r docs")
    agent = 2**30  # no process has that number
    call(repo, bots.ReportProcess(turn, agent), HOST)
    call(repo, bots.OpenApproval(turn, wish), HOST)
    with pytest.raises(Problem, match="Only a bot's owner"):
        call(repo, bots.AnswerApproval([agent], "a1", True))
    assert call(repo, bots.ListApprovals([])).waiting == [wish]
    call(repo, bots.AnswerApproval([], "a1", True))
    assert call(repo, bots.Poll("host", ["docs"], {}, [], -1), HOST).verdicts == {"a1": True}


def test_text_that_is_not_utf8_is_cleaned_in_chat_and_refused_in_a_path(repo):
    added = call(repo, tasks.AddTasks([tasks.NewTask("caf\udce9 \x1b[31mred")]))
    assert added.tasks[0].title == "caf red"
    with pytest.raises(Problem, match="not valid UTF-8"):
        call(repo, sessions.Release(["caf\udce9"]))


def test_a_command_of_another_release_is_told_to_restart_the_daemon(repo):
    class InventedLater(Request[Done]):
        pass

    def as_an_earlier_command():
        with closing(connect()) as connection:
            return json.loads(pipe.exchange(connection, "who", [], b"{}"))

    with pytest.raises(Problem, match="knoot down"):
        call(repo, InventedLater())
    assert "knoot down" in repo.call(as_an_earlier_command)["error"]
    assert call(repo, status.GetStatus(with_relay=True)).relay.health == "online"


@pytest.mark.parametrize("answer", [b'{"error": "Not enrolled."}', b'{"result": {"pid": "?"}}'])
def test_so_is_one_whose_daemon_is_of_another_release(repo, monkeypatch, answer):
    monkeypatch.setattr(pipe, "exchange", lambda *_: answer)
    with pytest.raises(Problem, match="knoot down"):
        call(repo, status.GetStatus())


@pytest.mark.parametrize("variable", ["COPILOT_AGENT", "CURSOR_AGENT", "GEMINI_CLI"])
def test_an_agent_that_names_no_session_does_not_pass_for_a_person(repo, variable):
    refused = repo.knoot("bot", "approve", status=1, **{variable: "1"})
    assert "not from inside an agent" in refused.stderr
    assert repo.knoot("bot", "approve").stderr == ""
