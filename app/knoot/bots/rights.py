"""What a bot's agent may do with a tool. The hook and the ACP host both ask here."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from knoot.bots.commands import Line, Part, line_of
from knoot.bots.config import OWN, Bot
from knoot.bots.rules import CHANGES, LOOKS, Rule
from knoot.bots.workspace import Place, Sweep, TooBig, Workspace
from knoot.bots.wrappers import Command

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
    line: Line | None = None  # of a command, which is judged by its parts

    @classmethod
    def of_files(
        cls, kind: str, paths: Iterable[str], cwd: str, sweeps: Iterable[Sweep] = ()
    ) -> "Use":
        """Some tools take out `..` before they follow a link, and some after, so both count."""
        joined = [absolute(path, cwd) for path in paths]
        return cls(kind, (*dict.fromkeys([*joined, *map(os.path.normpath, joined)]),), (*sweeps,))

    @classmethod
    def of_command(cls, command: str, cwd: str) -> "Use":
        command = command.replace("\0", "").strip(" \t\n")
        line = line_of(command, cwd)
        kinds = {part.kind for part in line.parts}
        if kinds & {"execute", "edit"} or kinds <= {"idle"}:
            return cls("execute", (command,), line=line)
        return cls("search" if "search" in kinds else "read", (command,), line=line)


def absolute(path: str, cwd: str) -> str:
    return os.path.join(cwd, os.path.expanduser(path.replace("\0", "").strip()))


def judge(bot: Bot, guests: Sequence[str], use: Use) -> Verdict:
    """Deny, then ask, then allow. `guests` are those in the chain besides its owner."""
    if use.kind == OWN:
        return "allow" if set(use.subjects) <= set(bot.tools) else "deny"
    rights = _Rights(bot, guests)
    if use.line:
        return rights.for_line(use.line)
    if use.kind in (*LOOKS, *CHANGES):
        return rights.for_files(use.kind, use.subjects, use.sweeps)
    return _worst(rights.for_subject(use.kind, x) for x in use.subjects or ("",))


def _worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=("deny", "ask", "allow").index, default="allow")


class _Rights:
    """A bot's rules, for one call."""

    def __init__(self, bot: Bot, guests: Sequence[str]) -> None:
        self._workspace = Workspace(bot.workspace, bot.origin)
        self._deny, self._ask, self._allow = map(self._read, (bot.deny, bot.ask, bot.allow))
        self._grants = [self._read(bot.guests.get(guest, ())) for guest in guests]
        # Whether a rule gives the very command that is being judged, and so whatever that does.
        self._spells_out: Test = lambda _: False

    def for_subject(self, kind: str, subject: str) -> Verdict:
        return self._decide(
            kind, lambda x: x.touches(kind, subject), lambda x: x.permits(kind, subject)
        )

    def for_files(self, kind: str, paths: Sequence[str], sweeps: Sequence[Sweep] = ()) -> Verdict:
        verdicts = [self._for_file(kind, self._workspace.place(path)) for path in paths]
        if not verdicts:  # it does not say which
            return self._decide(kind, lambda rule: not rule.pattern, lambda _: False)
        denials = _of_kind(self._deny, kind)
        for verdict in chain.from_iterable(self._for_sweep(kind, x) for x in sweeps):
            verdicts.append(verdict)
            if verdict == "deny" or not denials:
                break
        return _worst(verdicts)

    # Command lines

    def for_line(self, line: Line) -> Verdict:
        """The worst of its parts."""
        commands = [x for part in line.parts for x in self._forms(part)]
        texts = [line.texts[-1], *(" ".join((*x.settings, *x.words)) for x in commands)]
        verdicts = [self._restriction("execute", lambda rule: rule.touches_commands(texts))]
        if line.may_hide:
            verdicts.append(self._restriction("execute", lambda x: x.touches("execute", texts[0])))
        has_moved = False
        for part in line.parts:
            has_moved |= part.kind == "enter"  # after which the same words mean other files
            own = part.commands if part.is_known and not has_moved else ()
            self._spells_out = partial(_spells_out, line, own)
            verdicts += [self._for_part(part), *self._for_named(part, line)]
        if all(part.kind == "idle" for part in line.parts):  # any rule for a command will do
            verdicts.append(self._decide("execute", lambda _: False, lambda _: True))
        elif not any(part.paths or not part.is_known for part in line.parts):  # such as `pwd`
            verdicts.append(self.for_files("read", [line.cwd]))
        return _worst(verdicts)

    def _for_part(self, part: Part) -> Verdict:
        if part.kind == "execute":
            return self._for_program(part)
        if part.kind == "enter":
            return _worst(map(self._for_entering, part.paths))
        if part.paths or not part.is_known:
            return self.for_files(part.kind, part.paths, part.sweeps)
        return "allow"

    def _for_program(self, part: Part) -> Verdict:
        is_outside = any(self._workspace.place(folder).is_outside for folder in part.paths)
        # What cannot be known is covered by a rule for all commands, unless some are kept back.
        has_exceptions = bool(_of_kind([*self._deny, *self._ask], "execute"))

        def permits(rule: Rule) -> bool:
            if is_outside or not part.is_known:
                return not rule.pattern and not has_exceptions
            return any(map(rule.permits_command, self._forms(part)))

        return self._decide("execute", lambda _: False, permits)

    def _for_entering(self, folder: str) -> Verdict:
        """It shows nothing, so an ignored folder such as `build` is as good as any."""
        place = self._workspace.place(folder)
        if place.is_outside or place.is_secret or ".git" in place.real.lower().split("/"):
            return self._for_file("read", place)
        return self._restriction("read", partial(_keeps, self._workspace.for_rules(place), "read"))

    def _for_named(self, part: Part, line: Line) -> Iterator[Verdict]:
        """Leave to run a command is no leave to hand it a secret, or a file that a rule keeps."""
        texts = [" ".join(x.words) for x in part.commands] or line.texts
        kinds = ["read", *(x for x, by in _DONE_BY.items() if any(map(by.search, texts)))]
        for path in part.named:
            place = self._workspace.for_rules(self._workspace.place(path))
            for kind in kinds:
                yield self._restriction(kind, partial(_keeps, place, kind))
            is_given = any(
                rule.permits_file(place, is_change=False) for rule in _of_kind(self._allow, "read")
            )
            is_given |= self._is_spelled_out(self._allow)
            is_given |= bool(self._grants) and all(map(self._is_spelled_out, self._grants))
            if place.is_secret and not is_given:
                yield "ask"

    def _forms(self, part: Part) -> list[Command]:
        """With and without its wrappers, and with a task's tree called by the origin's name."""
        in_origin = self._workspace.in_origin
        moved = (replace(x, words=(*map(in_origin, x.words),)) for x in part.commands)
        return [*dict.fromkeys([*part.commands, *moved])]

    def _is_spelled_out(self, rules: list[Rule]) -> bool:
        return any(x.pattern and self._spells_out(x) for x in _of_kind(rules, "execute"))

    # Files

    def _for_sweep(self, kind: str, sweep: Sweep) -> Iterator[Verdict]:
        """For each file in it that is not simply allowed."""
        for_file = partial(self._for_file, kind)
        try:
            yield from map(
                for_file, self._workspace.opened(sweep, lambda x: for_file(x) != "allow")
            )
        except TooBig:
            folder = self._workspace.in_origin(os.path.realpath(sweep.folder))
            is_denied = any(x.lies_in(folder) for x in _of_kind(self._deny, kind))
            yield "deny" if is_denied else "ask"

    def _for_file(self, kind: str, place: Place) -> Verdict:
        place = self._workspace.for_rules(place)
        return self._decide(
            kind,
            lambda rule: rule.touches_file(place),
            lambda rule: rule.permits_file(place, is_change=kind in CHANGES),
        )

    # Any kind

    def _decide(self, kind: str, touches: Test, permits: Test) -> Verdict:
        def is_permitted(rules: list[Rule]) -> bool:
            is_given = any(map(permits, _of_kind(rules, kind, or_wider=kind in LOOKS)))
            return is_given or self._is_spelled_out(rules)

        is_granted = bool(self._grants) and all(map(is_permitted, self._grants))
        if self._grants and not is_granted and kind not in READ_ONLY:
            return "deny"
        is_given = is_granted or is_permitted(self._allow)
        return _worst([self._restriction(kind, touches), "allow" if is_given else "ask"])

    def _restriction(self, kind: str, touches: Test) -> Verdict:
        if any(map(touches, _of_kind(self._deny, kind))):
            return "deny"
        return "ask" if any(map(touches, _of_kind(self._ask, kind))) else "allow"

    def _read(self, rules: Iterable[str]) -> list[Rule]:
        return [Rule(text, self._workspace.origin) for text in rules]


def _spells_out(line: Line, commands: Iterable[Command], rule: Rule) -> bool:
    return rule.pattern in line.texts or any(map(rule.spells_out, commands))


def _keeps(place: Place, kind: str, rule: Rule) -> bool:
    """To refuse all reading is not to refuse every command that names a file."""
    return (bool(rule.pattern) or rule.kind == kind != "read") and rule.touches_file(place)


def _of_kind(rules: list[Rule], kind: str, *, or_wider: bool = True) -> list[Rule]:
    kinds = (kind, "*", _ALSO_UNDER.get(kind, kind) if or_wider else kind)
    return [rule for rule in rules if rule.kind in kinds]
