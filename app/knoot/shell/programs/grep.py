"""`grep` and `rg`. They write nothing, but often choose the files that the next program changes."""

import os
import re
from collections.abc import Callable, Iterator

from knoot.shell.context import UNCLEAR, Outcome, Program, Shell, Status
from knoot.shell.disk import Kind
from knoot.shell.options import Options
from knoot.shell.text import HOLE, is_known, lines, matches, regex, unlines

_VALUED = """
    -e --regexp -f --file -m --max-count -A -B -C --context -d --include --exclude --exclude-dir
"""
_RIPGREP_VALUED = f"{_VALUED} -g --glob -t --type -T -r --replace -j -M --max-depth"
_NOT_FOLLOWED = "-f --file -t --type -T -z --files --max-depth"


def grep(shell: Shell, arguments: list[str]) -> Outcome:
    return _search(shell, Options(arguments, _VALUED))


def ripgrep(shell: Shell, arguments: list[str]) -> Outcome:
    options = Options(arguments, _RIPGREP_VALUED)
    if options.has("--pre"):
        return shell.unreadable()
    # The same, in grep's terms.
    for glob in options.values("-g --glob"):
        options.given.append(("--exclude", glob[1:]) if glob[:1] == "!" else ("--include", glob))
    options.given += [("-E", "")] + [("--exclude", ".?*")] * (not options.has("--hidden"))
    if len(options.operands) > (not options.has("-e --regexp")) or shell.stdin.text == HOLE:
        options.given.append(("--recursive", ""))
    return _search(shell, options)


def git_grep(
    shell: Shell, arguments: list[str], tracked: Callable[[list[str]], list[str]]
) -> Outcome:
    """`tracked` gives the files to search, for some pathspecs."""
    options = Options(arguments, _VALUED)
    given = 0 if options.has("-e --regexp") else 1
    revisions = options.operands[given : options.dashes_at] if options.dashes_at else []
    if revisions or options.has("--cached --untracked --no-index") or not shell.disk.may_look():
        return UNCLEAR
    options.given += [("-l", "")] * options.has("--name-only") + [("-Z", "")] * options.has("-z")
    options.given = [option for option in options.given if option[0] != "-z"]
    options.operands[given:] = [*tracked(options.operands[given:]), os.devnull]
    return _and_more(_search(shell, options), options)


def _search(shell: Shell, options: Options) -> Outcome:
    patterns, words = options.values("-e --regexp"), options.operands
    if not patterns and not options.has("-f --file --files"):
        patterns, words = words[:1], words[1:]
    for word in set(words) - {"-"}:
        shell.read(word, is_glimpse=True)
    wanted, is_recursive = _pattern(patterns, options), options.has("-r -R --recursive")
    if not wanted or not is_known(*words) or options.has(_NOT_FOLLOWED):
        return UNCLEAR
    if is_recursive and not shell.disk.may_look():
        return UNCLEAR
    names = [*_files_below(shell, words, options)] if is_recursive else words or ["-"]
    is_inverted = options.has("-v --invert-match")

    def is_hit(line: str) -> bool:
        return not is_known(line) or bool(wanted.search(line)) != is_inverted

    present = (name for name in names if name == "-" or shell.kind(name) is not Kind.MISSING)
    hits = {name: list(filter(is_hit, lines(shell.text(name)))) for name in present}
    found = _report(hits, options, is_one_file=len(names) == 1 and not is_recursive)
    return _and_more(found, options) if is_recursive and shell.disk.was_cut_short else found


def _and_more(found: Outcome, options: Options) -> Outcome:
    """Only the watched files were searched."""
    rest = HOLE + ("\0" if options.has("-Z --null") else "\n")
    return Outcome(max(found.status, Status.UNKNOWN), rest + found.output)


def _report(hits: dict[str, list[str]], options: Options, *, is_one_file: bool) -> Outcome:
    """A hit with a hole in it may not be one."""
    listed = [name if any(map(is_known, found)) else HOLE for name, found in hits.items() if found]
    status = Status.of(None if set(listed) == {HOLE} else bool(listed))
    if options.has("-l --files-with-matches"):
        return Outcome(status, unlines(listed, "\0" if options.has("-Z -0 --null") else "\n"))
    if options.has("-q --quiet --silent"):
        return Outcome(status)
    if is_one_file and not options.has("-n -o -c -L -A -B -C -H -m"):
        return Outcome(status, unlines(line for found in hits.values() for line in found))
    return Outcome(status, HOLE)


def _pattern(patterns: list[str], options: Options) -> re.Pattern[str] | None:
    is_fixed = options.has("-F --fixed-strings")
    is_extended = is_fixed or options.has("-E -P --extended-regexp --perl-regexp")
    each = [regex(re.escape(x) if is_fixed else x, extended=is_extended) for x in patterns]
    if not each or None in each:
        return None
    frame = "^(?:%s)$" if options.has("-x") else r"\b(?:%s)\b" if options.has("-w") else "%s"
    either = frame % "|".join(compiled.pattern for compiled in each if compiled)
    return regex(either, extended=True, caseless=options.has("-i --ignore-case"))


def _files_below(shell: Shell, words: list[str], options: Options) -> Iterator[str]:
    included = options.values("--include") or ["*"]
    excluded = [glob.strip("/") for glob in options.values("--exclude --exclude-dir")]
    for word in words or [""]:
        top = shell.path(word or ".") or ""
        for path in shell.disk.files_in(top):
            name = os.path.join(word, path[len(top) + 1 :]) if path != top else word
            whole = os.path.normpath(name)
            parts = whole.split("/")
            is_included = any(matches(x, glob) for glob in included for x in (whole, parts[-1]))
            is_excluded = any(matches(x, glob) for glob in excluded for x in (whole, *parts))
            if is_included and not is_excluded and shell.disk.kind(path) is Kind.FILE:
                yield name


TABLE: dict[str, Program] = {
    "grep": grep,
    "egrep": lambda shell, arguments: grep(shell, ["-E", *arguments]),
    "fgrep": lambda shell, arguments: grep(shell, ["-F", *arguments]),
    "rg": ripgrep,
}
