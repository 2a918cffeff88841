"""Adding a bot, and changing its settings."""

import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from knoot.agents.registry import BOT_ADAPTERS
from knoot.cli.options import BotName, duration_option, split
from knoot.cli.output import say, warn
from knoot.core.text import clean, one_line
from knoot.machine.home import Problem

if TYPE_CHECKING:
    Preset = str
else:
    Preset = Literal[*BOT_ADAPTERS]


def _rules(summary: str) -> object:
    return typer.Option(metavar="RULE", help=summary)


def _command(summary: str) -> object:
    return typer.Option(metavar="CMD", help=summary)


def add(
    name: BotName,
    agent: Annotated[Preset | None, typer.Option(help="The agent that the bot runs.")] = None,
    command: Annotated[
        str | None,
        typer.Option(
            metavar="CMD",
            help="The command for any other agent that speaks the Agent Client Protocol.",
        ),
    ] = None,
    workspace: Annotated[
        str | None,
        typer.Option(
            metavar="DIR", help="The folder that the bot works in. Default: this repository."
        ),
    ] = None,
    description: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The bot's role, which teammates see.")
    ] = None,
    instructions: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="A file of instructions, which is read again for each turn."
        ),
    ] = None,
    skill: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME,...", help="The bot's skills, for tasks that need them."),
    ] = None,
    tools: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME,...",
            help="The knoot MCP tools that it gets, or none. Default: all but reply.",
        ),
    ] = None,
    answers: Annotated[
        Literal["any", "mentions"] | None,
        typer.Option(
            help="Whether it takes any message or task, or only those addressed to it. Default: "
            "any."
        ),
    ] = None,
    allow: Annotated[list[str] | None, _rules("Let the bot do this without approval.")] = None,
    ask: Annotated[
        list[str] | None, _rules("Ask for your approval for this, even if --allow covers it.")
    ] = None,
    deny: Annotated[list[str] | None, _rules("Always refuse this.")] = None,
    quiet: Annotated[
        float | None,
        duration_option("Stop the agent's process after it has been idle this long. Default: 5m."),
    ] = None,
    stall: Annotated[
        float | None,
        duration_option(
            "Fail a turn that makes no progress for this long. Default: the repository's "
            "lease_seconds, usually 10m."
        ),
    ] = None,
    approval_timeout: Annotated[
        float | None,
        duration_option(
            "Deny a request that you have not answered in this time. Default: 5m, which is "
            "also the most.",
            most=300,
        ),
    ] = None,
    setup_command: Annotated[
        str | None,
        typer.Option(
            "--setup", metavar="CMD", help="A command that prepares each task's new worktree."
        ),
    ] = None,
    check: Annotated[
        str | None,
        _command(
            "A command that has to pass before a task is done. It runs code that the bot wrote."
        ),
    ] = None,
    submit: Annotated[
        str | None,
        _command(
            "A command that hands a finished branch over for review, such as by opening a "
            "pull request."
        ),
    ] = None,
    check_timeout: Annotated[
        float | None,
        duration_option("How long each of --setup, --check and --submit may run. Default: 30m."),
    ] = None,
    push: Annotated[
        bool | None,
        typer.Option(
            "--push/--no-push",
            help="Whether to push each task's branch to the remote. Default: only with --submit.",
        ),
    ] = None,
    in_place: Annotated[
        bool | None,
        typer.Option(
            "--in-place/--own-tree",
            help="Whether to do tasks in the workspace itself, or each in a new worktree. "
            "Default: a new worktree.",
        ),
    ] = None,
) -> None:
    """Add a bot on this machine, or change the settings of one.

    Example: knoot bot add docs --agent {} --description "Keeps docs true" --allow "edit:docs/*"

    A new bot needs --agent or --command. For an existing bot, settings that you leave out stay as
    they are, and rules are added to those that it has.

    A RULE is a kind of tool, or KIND:PATTERN, such as `edit:src/*` or `execute:make test*`. A new
    bot may read, search and think. Whatever no rule matches needs your approval.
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
            "A bot that works in place has no worktree to set up, and no branch to push or submit",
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


def _checked_command(command: str) -> str:
    with suppress(ValueError):
        if shlex.split(command):
            return command
    raise typer.BadParameter("That is empty, or has an open quote.", param_hint="--command")
