"""What a bot's agent may do with a tool. The hook and the ACP host both ask here."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Literal

from msgspec import Struct

from knoot.bots import readers
from knoot.bots.config import OWN, Bot
from knoot.bots.rules import CHANGES, LOOKS, WRAPPED, Rule, words_of
from knoot.bots.workspace import Place, Sweep, TooBig, Workspace

Verdict = Literal["deny", "ask", "allow"]
Test = Callable[[Rule], bool]

READ_ONLY = (*LOOKS, "think")
# Besides its own, the kinds of rule that speak for a kind of call.
_ALSO_UNDER = {"search": "read", "delete": "edit", "move": "edit"}
_DONE_BY = {"delete": re.compile(r"\b(rm|rmdir|unlink)\s"), "move": re.compile(r"\bmv\s")}


class Use(Struct, frozen=True):
    """One call of a tool. Its subjects are absolute paths, or else one command, URL or name."""

    kind: str
    subjects: tuple[str, ...] = ()
    sweeps: tuple[Sweep, ...] = ()
    command: str = ""  # of a read that is done by one
    named: tuple[str, ...] = ()  # the files that any other command seems to name

    @classmethod
    def of_files(
        cls, kind: str, paths: Iterable[str], cwd: str, sweeps: Iterable[Sweep] = ()
    ) -> "Use":
        """Some tools take out `..` before they follow a link, and some after, so both count."""
        joined = [absolute(path, cwd) for path in paths]
        return cls(kind, (*dict.fromkeys([*joined, *map(os.path.normpath, joined)]),), (*sweeps,))

    @classmethod
    def of_command(cls, command: str, cwd: str) -> "Use":
        command = command.replace("\0", "").strip()
        words = words_of(command)
        if WRAPPED.match(command) and len(words) == 3 and _is_one_command(command):
            return cls.of_command(words[2], cwd)
        if reading := readers.reading_of(command, cwd):
            kind = "search" if reading.is_search else "read"
            return cls(kind, (*reading.paths,), (*reading.sweeps,), command)
        return cls("execute", (command,), named=(*readers.named_in(command, cwd),))


def absolute(path: str, cwd: str) -> str:
    return os.path.join(cwd, os.path.expanduser(path.replace("\0", "").strip()))


def _is_one_command(wrapped: str) -> bool:
    """Whether the outer shell does nothing but hand the script to the inner one."""
    script = WRAPPED.sub("", wrapped, count=1)
    return re.fullmatch(r"""(?:[\w./-]|\\.|'[^']*'|"(?:[^"$`\\]|\\.)*")+""", script) is not None


def judge(bot: Bot, guests: Sequence[str], use: Use) -> Verdict:
    """Deny, then ask, then allow. `guests` are those in the chain besides its owner."""
    if use.kind == OWN:
        return "allow" if set(use.subjects) <= set(bot.tools) else "deny"
    rights = _Rights(bot, guests, use)
    if use.kind in (*LOOKS, *CHANGES):
        return rights.for_files(use)
    return _worst([rights.for_subject(x) for x in use.subjects or ("",)] + rights.for_named(use))


def _worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=("deny", "ask", "allow").index, default="allow")


class _Rights:
    """A bot's rules, for one call."""

    def __init__(self, bot: Bot, guests: Sequence[str], use: Use) -> None:
        self._kind, self._workspace = use.kind, Workspace(bot.workspace)
        self._deny, self._ask, self._allow = map(self._read, (bot.deny, bot.ask, bot.allow))
        self._grants = [self._read(bot.guests.get(guest, ())) for guest in guests]
        command = use.subjects[0] if use.kind == "execute" else use.command
        commands = [rule.pattern for rule in _of_kind(self._allow, "execute") if rule.pattern]
        self._is_spelled_out = command in commands  # so it may read whatever it does

    def for_subject(self, subject: str) -> Verdict:
        kind = self._kind
        return self._decide(
            kind, lambda x: x.touches(kind, subject), lambda x: x.permits(kind, subject)
        )

    def for_files(self, use: Use) -> Verdict:
        verdicts = [self._for_file(self._workspace.place(path)) for path in use.subjects]
        if not verdicts:  # it does not say which
            return self._decide(use.kind, lambda rule: not rule.pattern, lambda _: False)
        if use.command:
            verdicts.append(
                self._restriction("execute", lambda x: x.touches("execute", use.command))
            )
        denials = _of_kind(self._deny, use.kind)
        for verdict in chain.from_iterable(map(self._for_sweep, use.sweeps)):
            verdicts.append(verdict)
            if verdict == "deny" or not denials:
                break
        return _worst(verdicts)

    def for_named(self, use: Use) -> list[Verdict]:
        """Leave to run a command is no leave to hand it a secret, or a file that a rule keeps."""
        kinds = ["read", *(x for x, by in _DONE_BY.items() if any(map(by.search, use.subjects)))]
        verdicts: list[Verdict] = []
        for place in map(self._workspace.place, use.named):
            for kind in kinds:
                verdicts.append(self._restriction(kind, partial(_keeps, place, kind)))
            is_given = any(
                rule.permits_file(place, is_change=False) for rule in _of_kind(self._allow, "read")
            )
            if place.is_secret and not (is_given or self._is_spelled_out):
                verdicts.append("ask")
        return verdicts

    def _for_sweep(self, sweep: Sweep) -> Iterator[Verdict]:
        """For each file in it that is not simply allowed."""
        try:
            opened = self._workspace.opened(sweep, lambda x: self._for_file(x) != "allow")
            yield from map(self._for_file, opened)
        except TooBig:
            folder = os.path.realpath(sweep.folder)
            is_denied = any(x.lies_in(folder) for x in _of_kind(self._deny, self._kind))
            yield "deny" if is_denied else "ask"

    def _for_file(self, place: Place) -> Verdict:
        return self._decide(
            self._kind,
            lambda rule: rule.touches_file(place),
            lambda rule: rule.permits_file(place, is_change=self._kind in CHANGES),
        )

    def _decide(self, kind: str, touches: Test, permits: Test) -> Verdict:
        def is_permitted(rules: list[Rule]) -> bool:
            return any(map(permits, _of_kind(rules, kind, or_wider=kind in LOOKS)))

        is_granted = bool(self._grants) and all(map(is_permitted, self._grants))
        if self._grants and not is_granted and kind not in READ_ONLY:
            return "deny"
        is_given = is_granted or self._is_spelled_out or is_permitted(self._allow)
        return _worst([self._restriction(kind, touches), "allow" if is_given else "ask"])

    def _restriction(self, kind: str, touches: Test) -> Verdict:
        if any(map(touches, _of_kind(self._deny, kind))):
            return "deny"
        return "ask" if any(map(touches, _of_kind(self._ask, kind))) else "allow"

    def _read(self, rules: Iterable[str]) -> list[Rule]:
        return [Rule(text, self._workspace.root) for text in rules]


def _keeps(place: Place, kind: str, rule: Rule) -> bool:
    """To refuse all reading is not to refuse every command that names a file."""
    return (bool(rule.pattern) or rule.kind == kind != "read") and rule.touches_file(place)


def _of_kind(rules: list[Rule], kind: str, *, or_wider: bool = True) -> list[Rule]:
    kinds = (kind, "*", _ALSO_UNDER.get(kind, kind) if or_wider else kind)
    return [rule for rule in rules if rule.kind in kinds]
