"""Hosted bots: setting them up, running them, and answering what they ask."""

import os
import shlex
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from knoot.agents.registry import BOT_ADAPTERS
from knoot.api import bots as api
from knoot.api.chat import StopTurn
from knoot.api.client import Client
from knoot.api.sessions import Who
from knoot.cli.options import Email, JsonFlag, duration_option, split
from knoot.cli.output import print_json, say, show, show_list, warn
from knoot.core.teamwork.view_text import change_outcome
from knoot.core.text import clean, mail_address, one_line, quote
from knoot.machine.home import Problem

Name = Annotated[str, typer.Argument(metavar="NAME")]
if TYPE_CHECKING:
    Preset = str
else:
    Preset = Literal[*BOT_ADAPTERS]


def _rules(summary: str) -> object:
    return typer.Option(metavar="RULE", help=f"{summary} Repeatable.")


def _command(summary: str) -> object:
    return typer.Option(metavar="CMD", help=summary)


def add(
    name: Name,
    agent: Annotated[Preset | None, typer.Option(help="A preset.")] = None,
    command: Annotated[str | None, typer.Option(metavar="CMD", help="Any other ACP agent.")] = None,
    workspace: Annotated[
        str | None, typer.Option(metavar="DIR", help="Default: this repository.")
    ] = None,
    description: Annotated[str | None, typer.Option(metavar="TEXT", help="What it is for.")] = None,
    instructions: Annotated[
        str | None, typer.Option(metavar="FILE", help="Read at each turn.")
    ] = None,
    skill: Annotated[list[str] | None, typer.Option(metavar="NAME,...", help="For tasks.")] = None,
    tools: Annotated[
        list[str] | None, typer.Option(metavar="NAME,...", help="Its MCP tools.")
    ] = None,
    answers: Annotated[
        Literal["any", "mentions"] | None, typer.Option(help="Which messages.")
    ] = None,
    allow: Annotated[list[str] | None, _rules("Needs no approval, such as edit:src/*.")] = None,
    ask: Annotated[list[str] | None, _rules("Needs approval, even if allowed.")] = None,
    deny: Annotated[list[str] | None, _rules("Is refused.")] = None,
    quiet: Annotated[
        float | None, duration_option("Then its agent is stopped. Default 300.")
    ] = None,
    stall: Annotated[float | None, duration_option("Without progress, then a turn fails.")] = None,
    approval_timeout: Annotated[
        float | None, duration_option("Then silence denies.", most=300)
    ] = None,
    setup_command: Annotated[
        str | None, typer.Option("--setup", metavar="CMD", help="Prepares a task's new tree.")
    ] = None,
    check: Annotated[
        str | None, _command("Has to pass for a task to be done. Runs its code.")
    ] = None,
    submit: Annotated[str | None, _command("Hands a finished branch over, for review.")] = None,
    check_timeout: Annotated[
        float | None, duration_option("For each of those. Default 30m.")
    ] = None,
    push: Annotated[
        bool | None,
        typer.Option("--push/--no-push", help="Push its tasks' branches to the remote."),
    ] = None,
    in_place: Annotated[
        bool | None, typer.Option("--in-place/--own-tree", help="Do tasks in its workspace.")
    ] = None,
) -> None:
    """Set a bot up on this machine, or change the given settings of one.

    Example: knoot bot add docs --agent {} --description "Keeps docs true" --allow "edit:docs/*"
    """
    from knoot.bots import config
    from knoot.cli import here
    from knoot.cli.bots import setup

    bots, name = config.load(), name.strip().lower()
    is_new = name not in bots
    if (agent and command is not None) or (is_new and not agent and command is None):
        raise typer.BadParameter("Give one of --agent and --command.")
    folder = workspace and os.path.abspath(os.path.expanduser(workspace))
    if is_new:
        bots[name] = config.Bot(name=name, workspace=folder or here.worktree().root)
    bot = bots[name]
    if agent or command is not None:
        bot.agent, bot.command = agent or "", "" if agent else _checked_command(command or "")
    if instructions and not Path(instructions).is_file():
        raise Problem(f"{instructions} is not a file. Write the instructions into one.")
    bot.workspace = folder or bot.workspace
    given: dict[str, object] = {
        "description": description and one_line(description)[:500],
        "instructions": instructions and os.path.abspath(instructions),
        "skills": skill and [clean(x).casefold()[:64] for x in split(skill)],
        "tools": tools and setup.checked_tools(split(tools)),
        "answers": answers,
        "quiet_seconds": quiet,
        "stall_seconds": stall,
        "approval_seconds": approval_timeout,
        "setup": setup_command and setup_command.strip(),
        "check": check and check.strip(),
        "submit": submit and submit.strip(),
        "check_seconds": check_timeout,
        "pushes": True if submit and push is None else push,
        "in_place": in_place,
    }
    for rules, kind in ((allow, "allow"), (ask, "ask"), (deny, "deny")):
        added = setup.checked_rules(bot, rules or [])
        given[kind] = list(dict.fromkeys([*getattr(bot, kind), *added]))
    for setting, value in given.items():
        if value is not None:
            setattr(bot, setting, value)
    if bot.in_place and (bot.setup or bot.submit or bot.pushes):
        raise Problem(
            "A bot that works in place has no tree to set up, and no branch to push or submit",
            'Use --own-tree, or drop those with --setup "" --submit "" --no-push.',
        )
    config.save(bots)
    say(f"{'Added' if is_new else 'Changed'} {name}. Start it with `knoot bot run {name}`.")
    if check:
        say(
            f"Its check runs code that {name} wrote, as you and without asking. By giving --check "
            "you consent to that."
        )
    if given["pushes"]:
        say("It pushes the branch of each task to this clone's remote.")
    if obstacle := bot.obstacle():
        warn(f"It cannot run yet: {obstacle}")


add.__doc__ = str(add.__doc__).format(next(iter(BOT_ADAPTERS)))  # so that the example runs


def guest(
    name: Name,
    email: Email,
    grant: Annotated[list[str] | None, _rules("What they may do besides read.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Take them off its allowlist.")] = False,
    key: Annotated[
        str, typer.Option(metavar="FINGERPRINT", help="One more machine or browser of theirs.")
    ] = "",
) -> None:
    """Let another member prompt a bot. They can learn whatever it can read.

    Example: knoot bot guest docs bo@example.com --grant "edit:docs/*"
    """
    from knoot.bots import config
    from knoot.cli.bots import setup

    bots, address = config.load(), setup.address_of(email)
    bot = config.get(bots, name)
    granted = setup.checked_rules(bot, grant or [])
    if remove:
        bot.guests = {x: rules for x, rules in bot.guests.items() if mail_address(x) != address}
    else:
        setup.add_guest(bot, address, key)
        granted = bot.guests[address] = granted or (bot.guests[address] if key else [])
    config.save(bots)
    rights = f"may read{', and: ' * bool(granted)}{', '.join(granted)}"
    say(f"{address} {'can no longer prompt it' if remove else rights}.")


def list_bots(as_json: JsonFlag = False) -> None:
    """List this machine's bots.

    Example: knoot bot ls
    """
    from knoot.bots import config

    bots, lines = config.load().values(), []
    for bot in bots:
        lines.append(
            f"{bot.name}  {shlex.join(bot.argv)}  {bot.workspace}  {quote(bot.description)}"
        )
        lines.append(f"    answers {bot.answers}; guests: {', '.join(bot.guests) or 'none'}")
        kinds = {"deny": bot.deny, "ask": bot.ask, "allow": bot.allow}
        if rules := [f"{kind}: {', '.join(each)}" for kind, each in kinds.items() if each]:
            lines.append(f"    {'; '.join(rules)}")
        tasks = ["in place" if bot.in_place else "in a tree each", *["pushed"] * bot.pushes]
        commands = {"setup": bot.setup, "check": bot.check, "submit": bot.submit}
        tasks += [f"{kind} {quote(command)}" for kind, command in commands.items() if command]
        lines.append(f"    tasks: {'; '.join(tasks)}")
        if obstacle := bot.obstacle():
            lines.append(f"    cannot run: {obstacle}")
    show_list(list(bots), lines, as_json, otherwise="No bots. Add one with `knoot bot add`.")


def remove(name: Name) -> None:
    """Remove a bot, and its bookmarks.

    Example: knoot bot rm docs
    """
    from knoot.bots import bookmarks, config, results

    bots = config.load()
    bot = bots.pop(config.get(bots, name).name)
    config.save(bots)
    bookmarks.forget(bot.name)
    results.forget(bot.name)
    say(f"Removed {bot.name}.")


def prompt(name: Name, as_json: JsonFlag = False) -> None:
    """Show what a bot would be prompted with, and its tools.

    Example: knoot bot prompt docs
    """
    from knoot.bots import config, prompts
    from knoot.core.teamwork_state import Cause

    bot, teammates = config.get(config.load(), name), {}
    with suppress(Problem, OSError):
        os.chdir(bot.workspace)
        others = (x for x in Client().call(Who()).sessions if x.handle != bot.name)
        teammates = {x.handle: x.description or x.intent for x in others}
    job = api.Job(
        id="", kind="ticket", about="", thread="", sender="someone", text="...", cause=Cause()
    )
    background = "(A recap of the thread, its whiteboard, and related messages.)"
    text = prompts.compose(bot, job, bot.name, teammates, background)
    tools = ", ".join(bot.tools) or "none"
    show({"prompt": text, "tools": bot.tools}, f"{clean(text)}\n\nMCP tools: {tools}", as_json)


def run(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...")] = None,
    pick: Annotated[bool, typer.Option("--pick", help="Choose them from a list.")] = False,
    daemon: Annotated[
        bool, typer.Option("--daemon", "--wake", help="Keep the others idle, to wake when needed.")
    ] = False,
    tui: Annotated[bool, typer.Option("--tui", help="Show a pane for each active bot.")] = False,
    configure: Annotated[
        bool,
        typer.Option("--config", help="First set their mention rule, allowlist and permissions."),
    ] = False,
) -> None:
    """Host bots until Ctrl-C: those named, or all. With --daemon the others are idle.

    It runs this machine's gateways too.

    Example: knoot bot run docs --daemon --tui
    """
    from knoot.bots import config
    from knoot.cli.bots import plain, setup
    from knoot.gateway import settings

    bots, has_gateways = config.load(), bool(settings.load().gateways)
    if not (bots or has_gateways):
        raise Problem("There are no bots on this machine. Add one with `knoot bot add`.")
    named = [*(names or ()), *(setup.pick(bots) if pick else ())] or ([] if daemon else list(bots))
    chosen = list(dict.fromkeys(config.get(bots, name).name for name in named))
    if configure:
        for name in chosen or bots:
            setup.configure(bots[name])
        config.save(bots)
    wanted = [*chosen, *(name for name in bots if daemon and name not in chosen)]
    skipped = {x: f"{x} | skipped: {why}" for x in wanted if (why := bots[x].obstacle())}
    for line in (*skipped.values(), *(x for name in wanted for x in setup.idle_rules(bots[name]))):
        warn(line)
    able = [bots[name] for name in wanted if name not in skipped]
    if not (able or has_gateways):
        raise Problem("No bot can run. Mend what is said of each, then try again.")
    active = [bot for bot in able if bot.name in chosen]
    idle = [bot for bot in able if bot.name not in chosen]
    if not tui:
        return plain.run(active, idle)
    from knoot.cli.bots.tui import Panes

    if problem := Panes(active, idle, [*skipped.values()]).run():
        raise Problem(problem)
    return None


def stop(
    name: Name,
    thread: Annotated[
        str, typer.Option(metavar="ID", help="Only if it works in this thread.")
    ] = "",
) -> None:
    """Stop the turn that a bot is in, on whichever machine it runs.

    Example: knoot bot stop docs
    """
    stopped = Client().call(StopTurn(name, thread))
    say(" ".join(["Stopped.", *(change_outcome(*x) for x in stopped.tasks)]))


def approve(
    name: Annotated[str, typer.Argument(metavar="[NAME]")] = "",
    as_json: JsonFlag = False,
) -> None:
    """Show what this machine's bots are waiting to do, and allow or deny each.

    With --json it only lists them.

    Example: knoot bot approve
    """
    client, ancestors = Client(), _ancestors()
    approvals = client.call(api.ListApprovals(ancestors)).waiting
    waiting = [x for x in approvals if name.lower() in ("", x.bot)]
    if as_json:
        return print_json(waiting)
    for approval in waiting:
        say(f"{approval.bot} asks to do this:\n{approval.request}")
        is_allowed = typer.confirm("Allow it, this once?")
        client.call(api.AnswerApproval(ancestors, approval.id, is_allowed))
        say("Allowed." if is_allowed else "Denied.")
    return None if waiting else say("Nothing is waiting for approval.")


def _checked_command(command: str) -> str:
    with suppress(ValueError):
        if shlex.split(command):
            return command
    raise typer.BadParameter("That is empty, or has an open quote.", param_hint="--command")


def _ancestors() -> list[int]:
    """This process's, among which the daemon looks for a bot's agent."""
    try:
        table = subprocess.run(["ps", "-Ao", "pid=,ppid="], capture_output=True, text=True).stdout
    except OSError:
        table = ""
    parents = {int(pid): int(parent) for pid, parent in map(str.split, table.splitlines())}
    found = [os.getsid(0), os.getppid()]
    while (parent := parents.pop(found[-1], 0)) > 1:
        found.append(parent)
    return [pid for pid in found if pid]
