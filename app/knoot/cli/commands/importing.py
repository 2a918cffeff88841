"""Putting a plan on the board."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import asdict

from knoot.api import tasks as api
from knoot.api.client import Client
from knoot.cli.options import JsonFlag
from knoot.cli.output import show_list, warn
from knoot.cli.views import tasks as view
from knoot.core.teamwork.view_text import task_json
from knoot.core.teamwork.view_types import TaskView
from knoot.core.text import count, word
from knoot.machine.home import Problem
from knoot.shim import pipe

if TYPE_CHECKING:
    from knoot.core.plans.plan import Plan

MAX_FILE_BYTES = 2**20
MAX_FAULTS_SHOWN = 10


def import_plan(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="The plan's files, or - to read it from stdin."),
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the tasks that would be added, and add nothing.")
    ] = False,
    prefix: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="Start each task's id with this, to keep several plans apart."
        ),
    ] = "",
    tag: Annotated[
        str,
        typer.Option(metavar="NAME", help="The list to read, if a Task Master file has several."),
    ] = "",
    thread: Annotated[
        str, typer.Option(metavar="ID", help="Report the tasks' progress in this chat thread.")
    ] = "",
    as_json: JsonFlag = False,
) -> None:
    """Add all the tasks of a plan to the board.

    Example: knoot task import PLAN.md --dry-run

    A plan is a Markdown checklist, or a task file from Spec Kit, Kiro or Task Master. Tasks that
    are on the board already are skipped. If one task is refused, none is added.

    A checklist item looks like `- [ ] client: Write the client (after api) @bo`.
    """
    plan = _read(files, tag, prefix)
    for note in plan.notes:
        warn(note)
    if dry_run:
        _preview(plan, as_json)
    else:
        _add(plan, thread, as_json)


def _read(files: list[str], tag: str, prefix: str) -> "Plan":
    from knoot.core.commands import Refused
    from knoot.core.plans import reading
    from knoot.core.plans.plan import Plan, check_count

    whole, kinds = Plan("", []), {}
    for file in files:
        where = f"{word(file)}: " * (len(files) > 1)
        try:
            plan = reading.read(
                _text(file), tag=tag, is_from_kiro=".kiro" in Path(file).absolute().parts
            )
            check_count(len(whole.drafts) + len(plan.drafts))
        except Refused as refusal:
            raise Problem(f"{where}{refusal}") from None
        if not plan.drafts:
            lack = f"{word(file)} has no checklist. Write each task as `- [ ] Its title`."
            raise Problem("\n".join([*plan.notes, lack]))
        kinds[plan.kind] = True
        whole.drafts += plan.drafts
        whole.notes += [where + note for note in plan.notes]
    whole.kind = " and ".join(kinds)
    reading.add_prefix(whole.drafts, prefix)
    return whole


def _text(file: str) -> str:
    with sys.stdin.buffer if file == "-" else Path(file).open("rb") as source:
        content = source.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise Problem(f"{word(file)} is over 1 MB. Import a shorter list.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeError:
        raise Problem(f"{word(file)} is not UTF-8 text. Save it as that.") from None


def _add(plan: "Plan", thread: str, as_json: bool) -> None:
    from knoot.core.plans import faults

    _refuse([*faults.in_plan(plan.drafts)])
    new = [api.NewTask(**asdict(draft)) for draft in plan.drafts]
    try:
        added = Client().call(api.AddTasks(new, thread, skips_known=True))
    except Problem as problem:
        if problem.cause.startswith("Duplicate id"):
            raise Problem(f"{problem} {faults.ANOTHER_PLAN}") from None
        raise
    tasks = added.tasks
    known = f" {len(new) - len(tasks)} were on the board already." * (len(new) > len(tasks))
    lines = [f"Added {count(len(tasks), 'task')}.{known}", *view.added(added)]
    show_list([*map(task_json, tasks)], lines, as_json)


def _preview(plan: "Plan", as_json: bool) -> None:
    from knoot.cli.views import plans
    from knoot.core.plans import faults

    drafts, board = plan.drafts, _board()
    heading = f"Read {count(len(drafts), 'task')}, as {plan.kind}. Nothing was added."
    titles = {task.id: task.title for task in board or ()}
    if known := sum(titles.get(draft.id) == draft.title for draft in drafts):
        heading += f" {known} are on the board already."
    heading += " The task board was not checked." * (board is None)
    show_list([*map(asdict, drafts)], [heading, *plans.lines(drafts)], as_json)
    _refuse([*faults.in_plan(drafts), *faults.on_board(drafts, board)])


def _board() -> Sequence[TaskView] | None:
    """Only from a daemon that is running, since a dry run starts nothing."""
    try:
        pipe.connect(1).close()
        return Client().call(api.GetBoard()).tasks
    except (OSError, Problem):
        return None


def _refuse(faults: list[str]) -> None:
    if faults:
        more = len(faults) - MAX_FAULTS_SHOWN
        raise Problem("\n".join(faults[:MAX_FAULTS_SHOWN] + [f"And {more} more."] * (more > 0)))
