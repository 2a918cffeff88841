"""The programs that only read, and what they would read.

Agents search with these. Only programs and options that are listed here count, so anything else
is a command like any other.
"""

import os
import re
from collections.abc import Sequence
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from knoot.bots import searches
from knoot.bots.arguments import Argument
from knoot.bots.workspace import Sweep
from knoot.shell.options import Options

_DIGITS = "-0 -1 -2 -3 -4 -5 -6 -7 -8 -9"
# The options of each: those without a value, and those with one.
_PRINTERS = {
    "cat": ("-A -b -e -E -n -s -t -T -u -v --number", ""),
    "head": (f"-q -v {_DIGITS}", "-n -c --lines --bytes"),
    "tail": (f"-q -v {_DIGITS}", "-n -c --lines --bytes"),
    "nl": ("-b -a", ""),
    "sort": ("-f -h -n -r -u -V", ""),
    "tac": ("", ""),
    "wc": ("-c -l -L -m -w --lines", ""),
}
# With these options, one counts only where it is given no file.
_FILTERS = {
    "column": ("-t", "-s"),
    "cut": ("-s", "-b -c -d -f"),
    "rev": ("", ""),
    "sort": ("-b -f -g -h -n -r -s -u -V", "-k -t"),
    "uniq": ("-c -d -i -u", ""),
}
_OTHERS = ("pwd", "tr", "sed", "ls", "find", "test", "[", "grep", "egrep", "fgrep", "rg")
# Scripts for sed that print some lines, or replace some text, and neither write nor run anything.
_LINE = r"(\d+|\$|/[^/\\\n]+/)"
_SED = re.compile(rf"({_LINE}(,{_LINE})?[pdq];?)+|s(/([^/\\\n]|\\.)*){{2}}/[gp]?")
# Other formats, and `-v`, can set a variable.
_FORMAT = re.compile(r"(?!-[^-])([^%\\]|\\[nt]|%[s%])*")
_SET = re.compile(r"( -[eux]+| -[eux]*o pipefail)+")
_MATCHING = """-c -F -H -i -l -n -o -P -q -v -w -x -a --count --fixed-strings --ignore-case --text
    --files-with-matches --files-without-match --line-number --only-matching --invert-match
    --word-regexp --with-filename --no-filename --no-messages --line-buffered"""
_CONTEXT = "-e -m -A -B -C --regexp --max-count --after-context --before-context"
_GREP = (
    f"{_MATCHING} {_DIGITS} -E -G -h -I -L -s -r -R --recursive --extended-regexp --color",
    f"{_CONTEXT} --include --exclude --exclude-dir",
)
_RIPGREP = (
    f"""{_MATCHING} -I -L -N -s -S -u -U -. --files --follow --hidden --no-ignore --no-ignore-vcs
    --smart-case --case-sensitive --multiline --heading --no-heading --column --json --pcre2""",
    f"""{_CONTEXT} -g -M -t -T --glob --type --type-not --color --context --max-columns --max-depth
    --sort""",
)
_FIND = re.compile(
    r"( (-(i?name|i?path|type|m(ax|in)depth|size|mtime) \S+|-(not|o|or|a|prune|print|empty)))*"
)


class Reading(Struct):
    paths: list[str] = []  # as typed: files that it reads, and folders that it lists or searches
    sweeps: list[Sweep] = []
    is_search: bool = False


class _DoesMore(Exception):
    pass


def is_idle(arguments: Sequence[Argument]) -> bool:
    """Whether it touches no file, and shows nothing that is not in the command line."""
    if not all(x.is_printable and not x.is_glob for x in arguments):  # a pattern lists a folder
        return False
    match [x.text for x in arguments]:
        case [] | ["echo", *_] | ["true" | "false" | ":"] | ["exit"] | ["exit", "${?}"]:
            return True
        case ["exit", status]:
            return re.fullmatch(r"[0-9]{1,3}", status) is not None
        case ["sleep", seconds]:
            return re.fullmatch(r"[\d.]+s?", seconds) is not None
        case ["printf", form, *_]:
            return arguments[1].is_known and _FORMAT.fullmatch(form) is not None
        case ["set", *options]:
            return _SET.fullmatch("".join(f" {x}" for x in options)) is not None
    return False


def may_read(program: str) -> bool:
    return program in (*_PRINTERS, *_FILTERS, *_OTHERS)


def reading_of(words: list[str], cwd: str, has_input: bool) -> Reading | None:
    """None unless all that it does is read."""
    try:
        return Reading() if _is_filter(words) else _reading(words, cwd, is_piped=has_input)
    except _DoesMore:
        return None


def _is_filter(words: list[str]) -> bool:
    if words[0] not in _FILTERS:
        return False
    plain, valued = _FILTERS[words[0]]
    options = Options(words[1:], valued)
    return options.has_only(f"{plain} {valued}") and not options.operands


def _reading(words: list[str], cwd: str, *, is_piped: bool) -> Reading:
    match words:
        case ["pwd"] | ["tr", *_]:
            return Reading()
        case ["test", "-e" | "-f" | "-d", path] | ["[", "-e" | "-f" | "-d", path, "]"]:
            return Reading([path], is_search=True)
        case [program, *rest] if program in _PRINTERS:
            options = _known(rest, *_PRINTERS[program])
            # BSD takes whatever follows a file for another file.
            if all(re.fullmatch(r"[+-]?\d*", value) for _, value in options.given):
                return Reading(options.operands)
        case ["sed", *rest]:
            script, *files = _known(rest, "-n -E -r", "", in_front=True).operands or [""]
            if _SED.fullmatch(script):
                return Reading(_known(files, "", "").operands)
        case ["ls", *rest]:
            flags = "-1 -a -A -d -F -h -i -l -p -r -R -s -S -t --all --color"
            return Reading(_known(rest, flags, "").operands or ["."], is_search=True)
        case ["find", *rest]:
            folders = list(takewhile(lambda word: word[:1] not in "-!(", rest))
            if _FIND.fullmatch("".join(f" {x.replace(' ', '_')}" for x in rest[len(folders) :])):
                return Reading(folders or ["."], is_search=True)
        case ["grep" | "egrep" | "fgrep", *rest]:
            return _grep(_known(rest, *_GREP), cwd, is_piped)
        case ["rg", *rest]:
            return _ripgrep(_known(rest, *_RIPGREP), cwd, is_piped)
    raise _DoesMore


def _known(arguments: list[str], plain: str, valued: str, *, in_front: bool = False) -> Options:
    options = Options(arguments, valued, in_front=in_front)
    if not options.has_only(f"{plain} {valued}"):
        raise _DoesMore
    return options


def _searched(options: Options, *, reads_input: bool) -> list[str]:
    paths = options.operands if options.has("-e --regexp --files") else options.operands[1:]
    return paths or ([] if reads_input else ["."])


def _grep(options: Options, cwd: str, is_piped: bool) -> Reading:
    """In some agents' shells it goes into a folder even without -r."""
    paths = _searched(options, reads_input=is_piped and not options.has("-r -R --recursive"))
    sweeps = [searches.by_grep(os.path.join(cwd, path), options.given) for path in paths]
    return Reading(paths, [replace(x, follows_links=options.has("-R")) for x in sweeps], True)


def _ripgrep(options: Options, cwd: str, is_piped: bool) -> Reading:
    paths = _searched(options, reads_input=is_piped and not options.has("--files"))
    if options.has("--files") and not options.has("-L --follow"):
        return Reading(paths, is_search=True)
    globs = [glob.removeprefix("=") for glob in options.values("-g --glob")]
    # A type takes in its hidden files too, as `sh` does `.env`.
    sees_hidden = options.has("-. --hidden -t --type") or len(options.values("-u")) > 1
    sweeps = [
        replace(
            searches.by_ripgrep(os.path.join(cwd, path), globs, is_cwd=path == "."),
            skips_ignored=not options.has("-u --no-ignore --no-ignore-vcs"),
            skips_hidden=not sees_hidden,
            follows_links=options.has("-L --follow"),
        )
        for path in paths
    ]
    return Reading(paths, sweeps, is_search=True)
