"""The task board, and the policies."""

import math
from pathlib import Path
from typing import Annotated, Literal

import typer
from msgspec.structs import asdict

from knoot.api import tasks as api
from knoot.api.base import Request
from knoot.api.client import Client
from knoot.cli.options import JsonFlag, seconds, split, text_of
from knoot.cli.output import show, show_list, warn
from knoot.cli.views import tasks as view
from knoot.cli.views.sessions import OFFLINE
from knoot.core.teamwork.view_text import task_json
from knoot.core.text import word

TaskId = Annotated[
    str, typer.Argument(metavar="ID", help="The task's id, as `knoot task ls` shows it.")
]
Note = Annotated[
    str,
    typer.Option(metavar="TEXT", help="The result or the reason, which is shown with the task."),
]
Body = Annotated[
    str | None,
    typer.Option(metavar="TEXT", help="The task's details, or - to read them from stdin."),
]
InThread = Annotated[
    str,
    typer.Option("--thread", metavar="ID", help="Report the task's progress in this chat thread."),
]


def add(
    title: Annotated[
        list[str],
        typer.Argument(metavar="TEXT", help="The task's title, or - to read it from stdin."),
    ],
    body: Body = None,
    task_id: Annotated[
        str,
        typer.Option(
            "--id", metavar="ID", help="A short id for other tasks to refer to. Default: a number."
        ),
    ] = "",
    after: Annotated[
        list[str] | None,
        typer.Option(metavar="ID,...", help="The tasks that have to be done first."),
    ] = None,
    assign: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="Offer it to this session first, or give it to this person."
        ),
    ] = "",
    skill: Annotated[
        list[str] | None,
        typer.Option(
            "--skill",
            "--skills",
            metavar="NAME,...",
            help="The skills that a session needs in order to claim it.",
        ),
    ] = None,
    thread: InThread = "",
    as_json: JsonFlag = False,
) -> None:
    """Add a task to the board.

    Example: knoot task add "Write the client" --id client --after api,schema --skill typescript
    """
    new = api.NewTask(text_of(title), task_id, split(after), split(skill), assign)
    new.body = text_of([body or ""])
    added = Client().call(api.AddTasks([new], thread))
    show(task_json(added.tasks[0]), "Added task " + "\n".join(view.added(added)), as_json)


def edit(
    task_id: TaskId,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="The new title.")] = None,
    body: Body = None,
    after: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID,...",
            help='The new list of tasks that have to be done first, or "" for none.',
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Change a task's title, details or dependencies.

    Example: knoot task edit client --body "Retry on 503." --after api
    """
    if (title, body, after) == (None, None, None):
        raise typer.BadParameter("Give one of --title, --body and --after.")
    _change(api.EditTask(task_id, title, body and text_of([body]), after and split(after)), as_json)


def show_task(task_id: TaskId, as_json: JsonFlag = False) -> None:
    """Show a task's text, its branch and commit, and its history.

    Example: knoot task show client
    """
    from knoot.work import commands

    story = Client().call(api.GetStory(task_id))
    output = commands.tail(Path(story.output)) if story.output else ""
    show(view.story_json(story), view.story(story, output), as_json)


def list_tasks(as_json: JsonFlag = False) -> None:
    """List the tasks on the board, each with its status.

    Example: knoot task ls
    """
    board = Client().call(api.GetBoard(shows="bodies" if as_json else "titles"))
    nothing = "No tasks. Add one with `knoot task add`."
    show_list([*map(task_json, board.tasks)], view.lines(board.tasks), as_json, nothing)
    if not board.online:
        warn(OFFLINE)


def claim(
    task_id: Annotated[
        str,
        typer.Argument(
            metavar="[ID]", help="The task's id. Default: the first task that you may take."
        ),
    ] = "",
    as_json: JsonFlag = False,
) -> None:
    """Take a task that is ready.

    Example: knoot task claim

    A session keeps the task for as long as it makes progress.
    """
    _change(api.ClaimTask(task_id), as_json)


def bid(
    task_id: TaskId,
    score: Annotated[
        float | None,
        typer.Argument(
            metavar="[SCORE]",
            min=0,
            max=10**9,
            help="How well the task suits you, from 0 to 1. Default: worked out from your role "
            "and recent files.",
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Bid for a task, when tasks go to the highest bidder.

    Example: knoot task bid client 0.9

    Bids are used after `knoot policy allocation bid`.
    """
    if score is not None and math.isnan(score):
        raise typer.BadParameter("That is not a number.", param_hint="SCORE")
    _change(api.Bid(task_id, score), as_json)


def assign(
    task_id: TaskId,
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME",
            help="A session's handle, a person's name or email address, or \"\" for nobody.",
        ),
    ],
    as_json: JsonFlag = False,
) -> None:
    """Reserve a task for a session, or give it to a person.

    Example: knoot task assign client bo

    A task that is parked (set aside for a person) or in review goes back on the board.
    """
    _change(api.Assign(task_id, name), as_json)


def done(task_id: TaskId, note: Note = "", as_json: JsonFlag = False) -> None:
    """Finish a task that you hold.

    Example: knoot task done client --note "In src/client.ts"

    The commit that your checkout is on is recorded as the task's work.
    """
    _change(api.Conclude(task_id, "done", note), as_json)


def fail(task_id: TaskId, note: Note = "", as_json: JsonFlag = False) -> None:
    """Give up a task that you hold, so that another can try it.

    Example: knoot task fail client --note "The API has no schema"

    After the third failure the task is parked, which means that it waits for a person.
    """
    _change(api.Conclude(task_id, "fail", note), as_json)


def stop(task_id: TaskId, note: Note = "", as_json: JsonFlag = False) -> None:
    """Take a task from whoever is working on it, and set it aside.

    Example: knoot task stop client --note "The API is about to change"

    Only a person can do this. If a bot holds the task, its turn ends. The task stays parked until a
    person retries or assigns it.
    """
    _change(api.Conclude(task_id, "stop", note), as_json)


def cancel(task_id: TaskId, note: Note = "", as_json: JsonFlag = False) -> None:
    """Cancel a task.

    Example: knoot task cancel client

    The tasks that depend on it keep waiting.
    """
    _change(api.Conclude(task_id, "cancel", note), as_json)


def accept(task_id: TaskId, note: Note = "", as_json: JsonFlag = False) -> None:
    """Approve a task's work, so that it can be merged.

    Example: knoot task accept client

    Only a person can do this. A task in review becomes done. For a task that is done already, you
    take responsibility for its work.
    """
    _change(api.Conclude(task_id, "accept", note), as_json)


def retry(
    task_id: TaskId,
    note: Annotated[
        str, typer.Option(metavar="TEXT", help="What to do differently next time.")
    ] = "",
    as_json: JsonFlag = False,
) -> None:
    """Put a task back on the board for another attempt.

    Example: knoot task retry client --note "Use the existing HTTP client"

    Only a person can do this. The task has to be in review, parked, cancelled, or done but not yet
    merged.
    """
    _change(api.Conclude(task_id, "retry", text_of([note])), as_json)


def policy(
    setting: Annotated[
        Literal["responder", "allocation", "window"] | None,
        typer.Argument(
            metavar="[responder|allocation|window]",
            help="The policy to set. Default: show all three.",
        ),
    ] = None,
    value: Annotated[str, typer.Argument(metavar="[VALUE]", help="Its new value.")] = "",
    as_json: JsonFlag = False,
) -> None:
    """Show or set who answers the chat, and how tasks are handed out.

    Example: knoot policy allocation lead:ana

    `responder` decides who answers a message that names nobody: race (the first to take it),
    designated:NAME (that session first) or seniority (the sender's own sessions first).

    `allocation` decides who gets a task: free (the first to claim it), lead:NAME (that session
    assigns them), line (one at a time, in order) or bid (the highest bidder).

    `window` is the time allowed for bids, and for a preferred responder to answer, such as 30s.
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
