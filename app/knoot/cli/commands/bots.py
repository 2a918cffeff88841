"""Hosted bots: listing them, running them, and answering what they ask."""

import os
import shlex
import subprocess
from contextlib import suppress
from typing import Annotated

import typer

from knoot.api import bots as api
from knoot.api.chat import StopTurn
from knoot.api.client import Client
from knoot.api.sessions import Who
from knoot.cli.options import BotName, Email, JsonFlag
from knoot.cli.output import print_json, say, show, show_list, warn
from knoot.core.teamwork.view_text import change_outcome
from knoot.core.text import clean, mail_address, quote
from knoot.machine.home import Problem


def guest(
    name: BotName,
    email: Email,
    grant: Annotated[
        list[str] | None,
        typer.Option(
            metavar="RULE",
            help="Also let the bot do this for the guest. It is a rule as in `knoot bot add`.",
        ),
    ] = None,
    remove: Annotated[
        bool, typer.Option("--remove", help="Stop this member from prompting the bot.")
    ] = False,
    key: Annotated[
        str,
        typer.Option(metavar="FINGERPRINT", help="Also accept this machine or browser of theirs."),
    ] = "",
) -> None:
    """Let another member of the team prompt one of your bots.

    Example: knoot bot guest docs bo@example.com --grant "edit:docs/*"

    A guest can learn whatever the bot can read. The bot only reads for a guest, unless you grant
    more.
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
    """List this machine's bots and their settings.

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
        tasks = [
            "in place" if bot.in_place else "each in its own worktree",
            *["pushed"] * bot.pushes,
        ]
        commands = {"setup": bot.setup, "check": bot.check, "submit": bot.submit}
        tasks += [f"{kind} {quote(command)}" for kind, command in commands.items() if command]
        lines.append(f"    tasks: {'; '.join(tasks)}")
        if obstacle := bot.obstacle():
            lines.append(f"    cannot run: {obstacle}")
    show_list(list(bots), lines, as_json, otherwise="No bots. Add one with `knoot bot add`.")


def remove(name: BotName) -> None:
    """Remove a bot, and forget which conversations it would resume.

    Example: knoot bot rm docs
    """
    from knoot.bots import bookmarks, config, results

    bots = config.load()
    bot = bots.pop(config.get(bots, name).name)
    config.save(bots)
    bookmarks.forget(bot.name)
    results.forget(bot.name)
    say(f"Removed {bot.name}.")


def prompt(name: BotName, as_json: JsonFlag = False) -> None:
    """Show the prompt and the tools that a bot is given.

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
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="The bots to run. Default: all of them."),
    ] = None,
    pick: Annotated[bool, typer.Option("--pick", help="Choose the bots from a list.")] = False,
    daemon: Annotated[
        bool,
        typer.Option(
            "--daemon",
            "--wake",
            help="Keep the bots that you did not name idle, and wake each when it is needed.",
        ),
    ] = False,
    tui: Annotated[bool, typer.Option("--tui", help="Show a pane for each active bot.")] = False,
    configure: Annotated[
        bool,
        typer.Option(
            "--config",
            help="First ask which messages each bot answers, who may prompt it, and its rules.",
        ),
    ] = False,
) -> None:
    """Run this machine's bots and gateways, until you press Ctrl-C.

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
        raise Problem("No bot can run. Fix the problem shown for each, then try again.")
    active = [bot for bot in able if bot.name in chosen]
    idle = [bot for bot in able if bot.name not in chosen]
    if not tui:
        return plain.run(active, idle)
    from knoot.cli.bots.tui import Panes

    if problem := Panes(active, idle, [*skipped.values()]).run():
        raise Problem(problem)
    return None


def stop(
    name: BotName,
    thread: Annotated[
        str, typer.Option(metavar="ID", help="Stop it only if it is working in this thread.")
    ] = "",
) -> None:
    """Stop a bot's current turn, on whichever machine it runs.

    Example: knoot bot stop docs
    """
    stopped = Client().call(StopTurn(name, thread))
    say(" ".join(["Stopped.", *(change_outcome(*x) for x in stopped.tasks)]))


def approve(
    name: Annotated[
        str,
        typer.Argument(
            metavar="[NAME]", help="Show only this bot's requests. Default: every bot's."
        ),
    ] = "",
    as_json: JsonFlag = False,
) -> None:
    """Allow or deny each action that this machine's bots have asked about.

    Example: knoot bot approve

    With --json it only lists the requests.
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
