"""`find`: its expression is evaluated against each file, so only those that match are listed."""

import os
import re
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import takewhile

from msgspec import Struct

from knoot.shell.context import PRESUMED, Outcome, Program, Shell, Status
from knoot.shell.disk import Kind
from knoot.shell.effects import How
from knoot.shell.programs.files import remove_if_empty
from knoot.shell.text import HOLE, is_known, matches, regex

_KINDS = {"f": Kind.FILE, "d": Kind.FOLDER, "l": Kind.LINK}
_RUNS = ("-exec", "-execdir", "-ok", "-okdir")
_CHANGES = (*_RUNS, "-delete", "-fprint", "-fprint0", "-fprintf", "-fls")
_ALWAYS_TRUE = ("-true", "-readable", "-writable", "-xdev", "-mount", "-follow", "-noleaf")
_WITHOUT_VALUE = ("-executable", "-nouser", "-nogroup", "-daystart")
_SECONDS = {"-mmin": 60, "-mtime": 86_400}
_BYTES = {"c": 1, "": 512, "k": 2**10, "M": 2**20, "G": 2**30}


class Found(Struct):
    name: str  # as `find` prints it
    path: str
    kind: Kind
    is_sure: bool = True  # that the tests so far have let it through
    is_pruned: bool = False


Test = Callable[[Found], Status]


def find(shell: Shell, arguments: list[str]) -> Outcome:
    if set(arguments) & set(_CHANGES):
        shell.findings.is_changing = True
    elif not shell.disk.may_look():
        return PRESUMED
    flags = list(takewhile(lambda x: x in ("-H", "-L", "-P", "-E"), arguments))
    rest = arguments[len(flags) :]
    starts = list(takewhile(lambda x: not x.startswith("-") and x not in ("(", "!"), rest))
    try:
        search = _Search(shell, deque(rest[len(starts) :]), is_extended="-E" in flags)
    except (IndexError, ValueError):
        return shell.unreadable()
    return search.run(starts or ["."])


class _Search:
    def __init__(self, shell: Shell, ahead: deque[str], *, is_extended: bool) -> None:
        self._shell, self._ahead, self._is_extended = shell, ahead, is_extended
        self._depths = {"-mindepth": 0, "-maxdepth": 1_000}
        self._is_depth_first = self._has_action = self._has_quit = False
        self._batches: list[tuple[list[str], list[str]]] = []  # of `-exec ... {} +`
        self._output = ""
        test = self._either()
        if ahead:
            raise ValueError("a stray parenthesis")
        self._test = test if self._has_action else _both(test, partial(self._print, "\n"))

    def run(self, starts: list[str]) -> Outcome:
        for start in starts:
            if path := self._shell.path(start, follow=False):
                self._visit(start, path, 0)
            else:
                self._test(Found(HOLE, HOLE, Kind.FILE, is_sure=False))
        for command, names in self._batches:
            if names:
                self._output += self._run([*command, *names], self._shell.cwd).output
        is_partial = self._shell.disk.was_cut_short or self._shell.disk.is_stale
        return Outcome(Status.LIKELY, f"{HOLE}\n{self._output}" if is_partial else self._output)

    def _visit(self, name: str, path: str, depth: int) -> None:
        found = Found(name, path, self._shell.disk.kind(path))
        if found.kind is Kind.MISSING or self._has_quit:
            return
        is_deep_enough = depth >= self._depths["-mindepth"]
        if is_deep_enough and not self._is_depth_first:
            self._test(found)
        is_open = found.kind is Kind.FOLDER and not found.is_pruned and not path.endswith("/.git")
        if is_open and depth < self._depths["-maxdepth"]:
            for child in self._shell.disk.names(path):
                self._visit(os.path.join(name, child), os.path.join(path, child), depth + 1)
        if is_deep_enough and self._is_depth_first and not self._has_quit:
            self._test(found)

    # The expression

    def _either(self) -> Test:
        test = self._sequence()
        while self._take("-o", "-or"):
            test = _either(test, self._sequence())
        return test

    def _sequence(self) -> Test:
        test = _constant(Status.OK)
        while self._ahead and self._ahead[0] not in ("-o", "-or", ")"):
            self._take("-a", "-and")
            test = _both(test, self._term())
        return test

    def _term(self) -> Test:
        if self._take("!", "-not"):
            inner = self._term()
            return lambda found: inner(found).negated()
        if self._take("("):
            test = self._either()
            self._ahead.popleft()
            return test
        word = self._ahead.popleft()
        return self._action(word) or self._setting(word) or self._question(word)

    def _take(self, *words: str) -> bool:
        return bool(self._ahead and self._ahead[0] in words and self._ahead.popleft())

    def _setting(self, word: str) -> Test | None:
        if word in self._depths:
            self._depths[word] = int(self._ahead.popleft())
        elif word == "-regextype":
            self._is_extended = "basic" not in self._ahead.popleft()
        elif word == "-depth":
            self._is_depth_first = True
        elif word not in _ALWAYS_TRUE:
            return None
        return _constant(Status.OK)

    def _question(self, word: str) -> Test:
        if word == "-false":
            return _constant(Status.FAILED)
        value = "" if word in ("-empty", *_WITHOUT_VALUE) else self._ahead.popleft()
        if not is_known(word, value):
            return _constant(Status.UNKNOWN)
        return lambda found: Status.of(self._answer(word, value, found))

    def _answer(self, word: str, value: str, found: Found) -> bool | None:
        caseless = word.startswith("-i")
        match word:
            case "-name" | "-iname":
                name = os.path.basename(found.name.rstrip("/"))
                return matches(name, value, caseless=caseless)
            case "-path" | "-ipath" | "-wholename" | "-iwholename":
                return matches(found.name, value, caseless=caseless)
            case "-regex" | "-iregex":
                # The default dialect is the basic one, but with a bare `+` and `?`.
                spelled = value if self._is_extended else re.sub(r"(?<!\\)[+?]", r"\\\g<0>", value)
                pattern = regex(spelled, extended=self._is_extended, caseless=caseless)
                return pattern and bool(pattern.fullmatch(found.name))
            case "-type":
                return found.kind in map(_KINDS.get, value.split(","))
            case "-empty" if found.kind is Kind.FOLDER:
                return not self._shell.disk.names(found.path)
        try:
            return _by_status(word, value, os.lstat(found.path), self._shell)
        except (OSError, ValueError):
            return None

    # Actions

    def _action(self, word: str) -> Test | None:
        if word in ("-prune", "-quit"):
            return partial(self._stop, word)
        if word not in (*_CHANGES, "-print", "-print0", "-printf", "-ls"):
            return None
        self._has_action = True
        if word in _RUNS:
            return self._execute(word)
        if word == "-delete":
            self._is_depth_first = True
            return self._delete
        if word.startswith("-f"):
            self._shell.write(self._ahead.popleft(), How.REPLACE)
        if word.endswith("printf"):
            self._ahead.popleft()
        ending = {"-print": "\n", "-print0": "\0"}.get(word, HOLE)
        return _constant(Status.OK) if word.startswith("-f") else partial(self._print, ending)

    def _stop(self, word: str, found: Found) -> Status:
        found.is_pruned |= found.is_sure
        self._has_quit |= word == "-quit"
        return Status.OK

    def _print(self, ending: str, found: Found) -> Status:
        self._output += (found.name if found.is_sure else HOLE) + ending
        return Status.OK

    def _delete(self, found: Found) -> Status:
        if found.kind is Kind.FOLDER:
            return remove_if_empty(self._shell, found.path).status if found.is_sure else Status.OK
        return (self._shell.remove(found.path) if found.is_sure else self._shell.unlisted()).status

    def _execute(self, word: str) -> Test:
        command: list[str] = []
        while (last := self._ahead.popleft()) != ";" and [*command[-1:], last] != ["{}", "+"]:
            command.append(last)
        batch: list[str] = []
        if is_batched := last == "+" and word == "-exec":
            self._batches.append((command[:-1], batch))

        def execute(found: Found) -> Status:
            if word.startswith("-ok") and not self._shell.stdin.text.startswith("y"):
                return Status.FAILED
            name, folder = found.name if found.is_sure else HOLE, self._shell.cwd
            if is_batched:
                batch.append(name)
                return Status.OK
            if word.endswith("dir"):
                name, folder = f"./{os.path.basename(name)}", os.path.dirname(found.path)
            outcome = self._run([x.replace("{}", name) for x in command], folder, found.is_sure)
            self._output += outcome.output
            return outcome.status

        return execute

    def _run(self, command: list[str], folder: str, is_sure: bool = True) -> Outcome:
        def inside(child: Shell) -> Outcome:
            child.cwd, child.is_sure = folder, child.is_sure and is_sure
            return child.run(command)

        return self._shell.apart(inside)


def _by_status(word: str, value: str, status: os.stat_result, shell: Shell) -> bool | None:
    if word == "-empty":
        return status.st_size == 0
    if word == "-newer":
        return status.st_mtime_ns > os.stat(shell.path(value) or "").st_mtime_ns
    given = re.fullmatch(r"([-+]?)(\d+)([ckMG]?)", value)
    if given and word == "-size":
        actual = -(-status.st_size // _BYTES[given[3]])
    elif given and word in _SECONDS:
        actual = int(time.time() - status.st_mtime) // _SECONDS[word]
    else:
        return None
    wanted = int(given[2])
    return {"-": actual < wanted, "+": actual > wanted, "": actual == wanted}[given[1]]


def _constant(status: Status) -> Test:
    return lambda _: status


def _both(first: Test, second: Test) -> Test:
    def test(found: Found) -> Status:
        status = first(found)
        return status if status is Status.FAILED else min(status, _after(status, second, found))

    return test


def _either(first: Test, second: Test) -> Test:
    def test(found: Found) -> Status:
        status = first(found)
        return status if status >= Status.LIKELY else max(status, _after(status, second, found))

    return test


def _after(status: Status, test: Test, found: Found) -> Status:
    """Run a test that is reached only if the one before went a certain way."""
    was_sure, found.is_sure = found.is_sure, found.is_sure and status is not Status.UNKNOWN
    try:
        return test(found)
    finally:
        found.is_sure = was_sure


TABLE: dict[str, Program] = {"find gfind": find}
