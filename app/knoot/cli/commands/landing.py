"""The merge queue."""

import os
import signal
from contextlib import suppress
from typing import Annotated

import typer

from knoot.cli.options import JsonFlag, duration_option
from knoot.cli.output import print_json, say, warn
from knoot.cli.views import landing as view
from knoot.machine.home import Problem

CheckOption = Annotated[
    str,
    typer.Option(
        metavar="CMD",
        help="A command that has to pass on the merged result. It runs code that agents wrote. "
        "Default: no check.",
    ),
]
PushOption = Annotated[
    bool, typer.Option("--push", help="Fetch the main branch first, and push it afterwards.")
]


def land(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ID|BRANCH]...",
            help="The tasks or branches to merge. Default: every task that is done.",
        ),
    ] = None,
    check: CheckOption = "",
    push: PushOption = False,
    watch: Annotated[
        bool,
        typer.Option("--watch", help="Keep running, and merge each task as soon as it is done."),
    ] = False,
    accept: Annotated[
        bool,
        typer.Option(
            "--accept",
            help="Skip review for the tasks or branches that you name, because you have read them.",
        ),
    ] = False,
    wait: Annotated[
        float | None,
        duration_option(
            "How long to wait if uncommitted work is in the way. Default: 20s.", least=0
        ),
    ] = None,
    timeout: Annotated[
        float | None, duration_option("How long each check may run. Default: 30m.")
    ] = None,
    repo: Annotated[
        str, typer.Option(metavar="DIR", help="The repository's folder. Default: this repository.")
    ] = "",
    as_json: JsonFlag = False,
) -> None:
    """Merge finished tasks or branches into the main branch, one at a time.

    Example: knoot land --check "make test" --push

    Each is merged only if the result passes the check. The command exits with 1 if any was not
    merged.
    """
    import asyncio

    from knoot.cli import here
    from knoot.work.clone import Clone
    from knoot.work.merging import Options, Verdict
    from knoot.work.queue import Queue
    from knoot.work.selection import Item

    if watch and (names or as_json):
        raise typer.BadParameter(
            "It cannot be used with --json, or with named tasks or branches.", param_hint="--watch"
        )
    if accept and not names:
        raise typer.BadParameter(
            "Name the tasks or branches that you accept.", param_hint="--accept"
        )
    if repo and not os.path.isdir(repo := os.path.expanduser(repo)):
        raise Problem(f"There is no folder {repo}", "Give --repo the folder of a repository.")
    os.chdir(repo or ".")
    # Landing a task removes its tree, which is where this may have been started.
    os.chdir(root := _lasting(here.worktree().root))

    def show(item: Item, verdict: Verdict) -> None:
        (warn if as_json else say)(view.line(item, verdict))

    seconds = timeout or Options().check_seconds
    options = Options(check=check.strip(), check_seconds=seconds, pushes=push, accepts=accept)
    queue = Queue(Clone(root), [name.strip() for name in names or ()], options, show, warn)

    async def run() -> None:
        landing = asyncio.create_task(
            queue.watch() if watch else queue.run(20 if wait is None else wait)
        )
        with suppress(RuntimeError, ValueError):  # only a main thread gets signals
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, landing.cancel)
        await landing

    if watch:
        say(view.watching(options))
    try:
        asyncio.run(run())
    except asyncio.CancelledError:
        raise typer.Exit(0 if watch else 1) from None
    tried = list(queue.tried.values())
    if as_json:
        print_json([view.document(x.item, x.verdict) for x in tried])
    elif not tried:
        say("Nothing to land.")
    raise typer.Exit(any(x.verdict.outcome != "landed" for x in tried))


def _lasting(root: str) -> str:
    from knoot.git.worktree import Worktree
    from knoot.machine import task_files

    return Worktree(root).main_root if task_files.is_tree(root) else root
