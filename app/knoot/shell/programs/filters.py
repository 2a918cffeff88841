"""Programs whose output we work out, because it often names the files that a later one changes."""

import os
import re
from functools import partial

from knoot.shell.context import FAILED, PRESUMED, Outcome, Program, Shell, Status, together
from knoot.shell.disk import MAX_NAMES, Kind
from knoot.shell.effects import How
from knoot.shell.options import Options
from knoot.shell.text import HOLE, is_known, lines, unlines


def cat(shell: Shell, arguments: list[str]) -> Outcome:
    options = Options(arguments)
    outcome = together(map(shell.read, options.operands or ["-"]))
    return Outcome(outcome.status, HOLE) if options.given else outcome


def ends(shell: Shell, arguments: list[str], *, is_head: bool) -> Outcome:
    spelled = [re.sub(r"^-(?=\d+$)", "-n", argument) for argument in arguments]
    options = Options(spelled, "-n --lines -c --bytes")
    source = together(shell.read(word, is_glimpse=True) for word in options.operands or ["-"])
    number = options.value("-n --lines") or "10"
    is_plain = re.fullmatch(r"[1-9]\d{0,6}", number) and not options.has("-c --bytes")
    if not is_plain or not is_known(source.output) or len(options.operands) > 1:
        return Outcome(source.status, HOLE)
    each = lines(source.output)
    return Outcome(source.status, unlines(each[: int(number)] if is_head else each[-int(number) :]))


def sort(shell: Shell, arguments: list[str]) -> Outcome:
    options = Options(arguments, "-o --output -k -t -S -T")
    source = together(map(shell.read, options.operands or ["-"]))
    if options.has("--compress-program"):
        shell.unreadable()
    if target := options.value("-o --output"):
        return FAILED if source.status is Status.FAILED else shell.write(target, How.REPLACE)
    if not options.has_only("-u -r -z"):
        return Outcome(source.status, HOLE)
    separator = "\0" if options.has("-z") else "\n"
    ordered = sorted(lines(source.output, separator), reverse=options.has("-r"))
    kept = dict.fromkeys(ordered) if options.has("-u") else ordered
    return Outcome(source.status, unlines(kept, separator))


def ls(shell: Shell, arguments: list[str]) -> Outcome:
    options = Options(arguments, "-I -w")
    words = options.operands or ["."]
    kinds = [shell.kind(word, follow=False) for word in words]
    status = Status.of(None if None in kinds else Kind.MISSING not in kinds)
    present = [word for word, kind in zip(words, kinds, strict=True) if kind is not Kind.MISSING]
    if not options.has_only("-1 -d -A"):
        return Outcome(status, HOLE)
    if options.has("-d") or Kind.FOLDER not in kinds:
        return Outcome(status, unlines(sorted(present)))
    if len(words) > 1 or not shell.disk.may_look():
        return Outcome(status, HOLE)
    names = sorted(shell.disk.names(shell.path(words[0]) or "/"))
    names += [HOLE] * shell.disk.was_cut_short
    return Outcome(status, unlines(x for x in names if options.has("-A") or not x.startswith(".")))


def basename(_: Shell, arguments: list[str]) -> Outcome:
    options = Options(arguments)
    if options.given or not options.operands or not is_known(*arguments):
        return PRESUMED
    name = os.path.basename(options.operands[0].rstrip("/"))
    return Outcome(output=name.removesuffix("".join(options.operands[1:])) + "\n")


def dirname(_: Shell, arguments: list[str]) -> Outcome:
    words = Options(arguments).operands
    folders = (os.path.dirname(x.rstrip("/")) or "." if is_known(x) else HOLE for x in words)
    return Outcome(output=unlines(folders))


def realpath(shell: Shell, arguments: list[str], *, needs: str = "") -> Outcome:
    options = Options(arguments)
    if options.has("--relative-to --relative-base") or (needs and not options.has(needs)):
        return PRESUMED
    return Outcome(output=unlines(shell.path(word) or HOLE for word in options.operands))


def seq(_: Shell, arguments: list[str]) -> Outcome:
    if not re.fullmatch(r"(\d{1,6} )?\d{1,6}", " ".join(arguments)):
        return PRESUMED
    numbers = range(int(arguments[0]) if arguments[1:] else 1, int(arguments[-1]) + 1)
    return Outcome(output=unlines(map(str, numbers))) if len(numbers) < MAX_NAMES else PRESUMED


TABLE: dict[str, Program] = {
    "cat": cat,
    "head": partial(ends, is_head=True),
    "tail": partial(ends, is_head=False),
    "sort": sort,
    "ls": ls,
    "basename": basename,
    "dirname": dirname,
    "realpath": realpath,
    "readlink": partial(realpath, needs="-f -e -m"),
    "seq": seq,
    "yes": lambda _, arguments: Outcome(output=f"{' '.join(arguments) or 'y'}\n{HOLE}"),
}
