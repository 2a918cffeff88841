"""The programs that only run another command, such as `timeout 60` and `bash -c`."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from knoot.bots.arguments import Argument
from knoot.shell.options import Options

SETTING = re.compile(r"[A-Za-z_]\w*=")
MAX_WRAPPERS = 8
_SHELL = re.compile(r"(?:(?:/usr)?/bin/)?((?:ba|z|da)?sh)")
# The options of each: those without a value, and those with one.
_WRAPPERS = {
    "timeout": ("-v --foreground --preserve-status --verbose", "-k -s --kill-after --signal"),
    "time": ("-p", ""),
    "nice": ("", "-n"),
    "stdbuf": ("", "-e -i -o"),
    "env": ("", ""),
}


class Command(Struct, frozen=True):
    """One program with its arguments, unquoted."""

    words: tuple[str, ...]
    settings: tuple[str, ...] = ()  # the variables that are set for it, as NAME=value


def layers(command: Command, arguments: Sequence[Argument]) -> Iterator[Command]:
    """As it was typed, and then without each wrapper in turn."""
    for _ in range(MAX_WRAPPERS):
        yield command
        if (inner := _wrapped(command)) is None:
            return
        if not all(x.is_known and not x.is_glob for x in arguments[: -len(inner.words)]):
            return  # there may be more words than there seem to be
        command = inner


def script_of(words: Sequence[str]) -> tuple[str, str] | None:
    """The shell's name and its script, if that is all that it is given."""
    if not words or not (shell := _SHELL.fullmatch(words[0])):
        return None
    options = Options(words[1:], "-o", in_front=True)
    is_plain = options.has_only("-c -l -e -u -x -o --login --noprofile --norc")
    if is_plain and options.has("-c") and set(options.values("-o")) <= {"pipefail"}:
        return (shell[1], words[-1]) if options.operands == [words[-1]] else None
    return None


def _wrapped(command: Command) -> Command | None:
    program, *rest = command.words or [""]
    if (name := re.sub(r"^(/usr)?/bin/", "", program)) not in _WRAPPERS:
        return None
    plain, valued = _WRAPPERS[name]
    options = Options(rest, valued, in_front=True)
    words, settings = options.operands[name == "timeout" :], [*command.settings]
    while words and SETTING.match(words[0]):
        settings.append(words.pop(0))
    if not words or words[0].startswith("-") or not options.has_only(f"{plain} {valued}"):
        return None
    return Command((*words,), (*settings,))
