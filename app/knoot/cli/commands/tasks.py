"""The task board, and the policies."""

import math
from pathlib import Path
from typing import Annotated, Literal

import typer
from msgspec.structs import asdict

from knoot.api import tasks as api
from knoot.api.base import Request
from knoot.api.client import Client
from knoot.cli.options import JsonFlag, Words, seconds, split, text_of
from knoot.cli.output import show, show_list, warn
from knoot.cli.views import tasks as view
from knoot.cli.views.sessions import OFFLINE
from knoot.core.teamwork.view_text import task_json
from knoot.core.text import word

TaskId = Annotated[str, typer.Argument(metavar="ID")]
Note = Annotated[str, typer.Option(metavar="TEXT", help="The result, or the reason.")]
Body = Annotated[str | None, typer.Option(metavar="TEXT", help="The details, or - for stdin.")]
InThread = Annotated[str, typer.Option("--thread", metavar="ID", help="Report progress there.")]


def add(
    title: Words,
    body: Body = None,
    task_id: Annotated[str, typer.Option("--id", metavar="ID", help="Default: a number.")] = "",
    after: Annotated[
        list[str] | None, typer.Option(metavar="ID,...", help="What it waits for.")
    ] = None,
    assign: Annotated[
        str, typer.Option(metavar="NAME", help="A session, which gets it first, or a person.")
    ] = "",
    skill: Annotated[
        list[str] | None,
        typer.Option("--skill", "--skills", metavar="NAME,...", help="What it needs."),
    ] = None,
    thread: InThread = "",
    as_json: JsonFlag = False,
) -> None:
    """Put a task on the board.

    Example: knoot task add "Write the client" --id client --after api,schema --skill typescript
    """
    new = api.NewTask(text_of(title), task_id, split(after), split(skill), assign)
    new.body = text_of([body or ""])
    added = Client().call(api.AddTasks([new], thread))
    show(task_json(added.tasks[0]), "Added task " + "\n".join(view.added(added)), as_json)


def edit(
    task_id: TaskId,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="Its new title.")] = None,
    body: Body = None,
    after: Annotated[
        list[str] | None, typer.Option(metavar="ID,...", help='All that it waits for, or "".')
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Change a task's title, body or dependencies.

    Example: knoot task edit client --body "Retry on 503." --after api
    """
    if (title, body, after) == (None, None, None):
        raise typer.BadParameter("Give one of --title, --body and --after.")
    _change(api.EditTask(task_id, title, body and text_of([body]), after and split(after)), as_json)


def show_task(task_id: TaskId, as_json: JsonFlag = False) -> None:
    """Show a task in full: its text, its work, and all that has happened to it.

    Example: knoot task show client
    """
    from knoot.work import commands

    story = Client().call(api.GetStory(task_id))
    output = commands.tail(Path(story.output)) if story.output else ""
    show(view.story_json(story), view.story(story, output), as_json)


def list_tasks(as_json: JsonFlag = False) -> None:
    """Show the board.

    Example: knoot task ls
    """
    board = Client().call(api.GetBoard(shows="bodies" if as_json else "titles"))
    nothing = "No tasks. Add one with `knoot task add`."
    show_list([*map(task_json, board.tasks)], view.lines(board.tasks), as_json, nothing)
    if not board.online:
        warn(OFFLINE)


def claim(
    task_id: Annotated[str, typer.Argument(metavar="[ID]")] = "",
    as_json: JsonFlag = False,
) -> None:
    """Take a task that is ready; with no id, the first that you may.

    A session keeps it for as long as it makes progress.

    Example: knoot task claim
    """
    _change(api.ClaimTask(task_id), as_json)


def bid(
    task_id: TaskId,
    score: Annotated[float | None, typer.Argument(metavar="[SCORE]", min=0, max=10**9)] = None,
    as_json: JsonFlag = False,
) -> None:
    """Bid for a task. Without a score, one from 0 to 1 is worked out for you.

    Example: knoot task bid client 0.9
    """
    if score is not None and math.isnan(score):
        raise typer.BadParameter("That is not a number.", param_hint="SCORE")
    _change(api.Bid(task_id, score), as_json)


def assign(
    task_id: TaskId, name: Annotated[str, typer.Argument(metavar="NAME")], as_json: JsonFlag = False
) -> None:
    """Reserve a task for a session, or give it to a person. "" assigns it to nobody.

    A task that is parked or in review goes back on the board.

    Example: knoot task assign client bo
    """
    _change(api.Assign(task_id, name), as_json)


def done(task_id: TaskId, note: Note = "", as_json: JsonFlag = False) -> None:
    """Finish a task that you hold, with the commit that your checkout is on as its work.

    Example: knoot task done client --note "In src/client.ts"
    """
    _change(api.Conclude(task_id, "done", note), as_json)


def fail(task_id: TaskId, note: Note = "", as_json: JsonFlag = False) -> None:
    """Give a task up. The third failure parks it for a person.

    Example: knoot task fail client --note "The API has no schema"
    """
    _change(api.Conclude(task_id, "fail", note), as_json)


def stop(task_id: TaskId, note: Note = "", as_json: JsonFlag = False) -> None:
    """For a person: take a task from whoever holds it, and park it. A bot's turn ends.

    Example: knoot task stop client --note "The API is about to change"
    """
    _change(api.Conclude(task_id, "stop", note), as_json)


def cancel(task_id: TaskId, note: Note = "", as_json: JsonFlag = False) -> None:
    """Call a task off. Those that wait for it go on waiting.

    Example: knoot task cancel client
    """
    _change(api.Conclude(task_id, "cancel", note), as_json)


def accept(task_id: TaskId, note: Note = "", as_json: JsonFlag = False) -> None:
    """For a person: say that a task in review is done, or vouch for the work of one that is.

    Example: knoot task accept client
    """
    _change(api.Conclude(task_id, "accept", note), as_json)


def retry(
    task_id: TaskId,
    note: Annotated[str, typer.Option(metavar="TEXT", help="What to do differently.")] = "",
    as_json: JsonFlag = False,
) -> None:
    """For a person: send back a task that is in review, parked, cancelled, or not yet landed.

    Example: knoot task retry client --note "Use the existing HTTP client"
    """
    _change(api.Conclude(task_id, "retry", text_of([note])), as_json)


def policy(
    setting: Annotated[
        Literal["responder", "allocation", "window"] | None,
        typer.Argument(metavar="[responder|allocation|window]"),
    ] = None,
    value: Annotated[str, typer.Argument(metavar="[VALUE]")] = "",
    as_json: JsonFlag = False,
) -> None:
    """Show or set who answers chat, and how tasks are handed out.

    responder: race, designated:NAME or seniority. allocation: free, lead:NAME, line or bid.
    window: the time for bids, and for a preferred responder to step in, such as 30s.

    Example: knoot policy allocation lead:ana
    """
    if setting == "window" and value:
        value = f"{seconds(value):.3f}".rstrip("0").rstrip(".")
    if value:
        changed = Client().call(api.SetPolicy(setting or "", value))
        now = changed.policy
        if changed.absent:
            warn(f"No session is called {word(changed.absent)} just now.")
    else:
        now = Client().call(api.GetBoard()).policy
    text = f"responder {now.responder}\nallocation {now.allocation}\nwindow {now.window:g} s"
    show(asdict(now), text, as_json)


def _change(request: Request[api.TaskChanged], as_json: bool) -> None:
    done = Client().call(request)
    show(view.outcome_json(done), view.outcome(done), as_json)
