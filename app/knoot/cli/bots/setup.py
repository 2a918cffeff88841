"""Asking a person which bots to run, and how each should behave."""

import os
import re

import typer

from knoot.bots import config
from knoot.bots.config import Bot
from knoot.bots.rules import Rule
from knoot.cli import vouching
from knoot.cli.output import say, warn
from knoot.core.text import clean, mail_address, quote
from knoot.machine.home import Problem


def pick(bots: dict[str, Bot]) -> list[str]:
    names = list(bots)
    for number, bot in enumerate(bots.values(), 1):
        say(
            f"{number:>3}. {bot.name}  {quote(bot.description) if bot.description else ''}".rstrip()
        )
    while True:
        words = re.findall(
            r"[^,\s]+", typer.prompt("Run which? Give numbers or names", "all").lower()
        )
        by_word = {str(number): name for number, name in enumerate(names, 1)} | {
            x: x for x in names
        }
        if words == ["all"] or (words and set(words) <= set(by_word)):
            return names if words == ["all"] else [by_word[word] for word in words]
        warn("Give numbers or names from the list.")


def configure(bot: Bot) -> None:
    """Enter keeps what is shown, and a dash empties it."""
    say(f"\n{bot.name}")
    is_shy = typer.confirm("  Answer only when named?", bot.answers == "mentions")
    bot.answers = "mentions" if is_shy else "any"
    while True:
        try:
            guests = [
                address_of(x)
                for x in _ask_list("Who else may prompt it (addresses)", [*bot.guests])
            ]
            for name in ("deny", "ask", "allow"):
                rules = _ask_list(
                    f"Tools to {name} (such as edit:src/*, execute)", getattr(bot, name)
                )
                setattr(bot, name, checked_rules(bot, rules))
            break
        except Problem as problem:
            warn(str(problem))
    for guest in guests:
        add_guest(bot, guest)
    bot.guests = {guest: bot.guests[guest] for guest in guests}


def add_guest(bot: Bot, address: str, key: str = "") -> None:
    vouching.pin(address, key)
    if address not in bot.guests:
        bot.guests[address] = []
        warn(
            f"{address} may now prompt {bot.name}, read-only unless you grant more. They can "
            "learn whatever it can read: its workspace except for secrets, and what your rules "
            "add."
        )


def address_of(text: str) -> str:
    if not re.fullmatch(r"[^@\s]+@[^@\s]+", address := mail_address(clean(text))):
        raise Problem(f"{text!r} is not an address. Give one that `knoot member ls` lists.")
    return address


def checked_rules(bot: Bot, rules: list[str]) -> list[str]:
    for rule in rules:
        if flaw := _flaw(bot, rule):
            raise Problem(f"{rule!r} is a rule that cannot match anything. {flaw}")
    return list(dict.fromkeys(rule.strip() for rule in rules))


def idle_rules(bot: Bot) -> list[str]:
    """A warning for each stored rule that would be refused if it were given now."""
    rules = [*bot.deny, *bot.ask, *bot.allow, *(x for each in bot.guests.values() for x in each)]
    return [
        f"{bot.name}'s rule {rule!r} needs fixing, with `knoot bot run --config`. {flaw}"
        for rule in rules
        if (flaw := _flaw(bot, rule))
    ]


def _flaw(bot: Bot, rule: str) -> str:
    return Rule(rule, os.path.realpath(bot.workspace)).flaw


def checked_tools(tools: list[str]) -> list[str]:
    if unknown := [tool for tool in tools if tool not in (*config.TOOLS, "none")]:
        raise Problem(
            f"There is no tool {unknown[0]!r}. Choose from {', '.join(config.TOOLS)}, or none."
        )
    return [tool for tool in config.TOOLS if tool in tools]


def _ask_list(question: str, current: list[str]) -> list[str]:
    answer = typer.prompt(f"  {question}", ", ".join(current) or "-")
    parts = re.split(r",(?![^{]*\})", answer)  # but not between braces
    return [part.strip() for part in parts if part.strip() not in ("", "-")]
