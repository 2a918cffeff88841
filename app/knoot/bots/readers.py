"""The shell commands that only read, and what they would read.

Agents search with these. Only syntax, programs and options that are listed here
count, so anything else is a command like any other.
"""

import glob
import os
import re
import shlex
from collections.abc import Iterator
from itertools import islice, takewhile

from msgspec import Struct
from msgspec.structs import replace

from knoot.bots import searches
from knoot.bots.workspace import Sweep
from knoot.shell.options import Options

MAX_MATCHES = 2_000

_QUOTED = r"""'[^']*'|"(?:[^"$`\\]|\\[^$`\n]|\$(?=["|]))*\""""
_TOKEN = re.compile(
    rf"""[ \t]*(?:2>(?:&1| ?/dev/null)(?![^\s;&|])|(?P<joint>&&|\|\||[|;])"""
    rf"""|(?P<word>(?:[\w.,:/@%+=*?~-]|{_QUOTED})+))"""
)
_DIGITS = "-0 -1 -2 -3 -4 -5 -6 -7 -8 -9"
# The options of each: those without a value, and those with one.
_PRINTERS = {
    "cat": ("-A -b -e -E -n -s -t -T -u -v --number", ""),
    "head": (f"-q -v {_DIGITS}", "-n -c --lines --bytes"),
    "tail": (f"-q -v {_DIGITS}", "-n -c --lines --bytes"),
    "nl": ("-b -a", ""),
    "sort": ("-f -h -n -r -u -V", ""),
    "wc": ("-c -l -L -m -w --lines", ""),
}
_MATCHING = """-c -F -H -i -l -n -o -P -q -v -w -x -a --count --fixed-strings --ignore-case --text
    --files-with-matches --files-without-match --line-number --only-matching --invert-match
    --word-regexp --with-filename --no-filename --no-messages"""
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
    """Paths are absolute."""

    paths: list[str] = []  # files that it reads, and folders that it lists or searches
    sweeps: list[Sweep] = []
    is_search: bool = False


class _DoesMore(Exception):
    pass


def reading_of(command: str, cwd: str) -> Reading | None:
    """None unless all that it does is read."""
    reading = Reading()
    try:
        parts = list(_parts(command))
        if all(words[:1] in (["echo"], ["true"]) for _, words in parts):
            return None  # these only go between the commands that read
        joints = [joint for joint, _ in parts[1:]]
        if parts[0][1][:1] == ["cd"] and joints[:1] == ["&&"] and set(joints) <= {"&&", "|"}:
            cwd = _entered(_expanded(parts.pop(0)[1], cwd), cwd)
            reading.paths.append(cwd)
        for joint, words in parts:
            if words[:1] == ["echo"] and re.search(r"[*?]", re.sub(_QUOTED, "", " ".join(words))):
                raise _DoesMore  # it lists a folder
            part = _reading(_expanded(words, cwd), cwd, is_piped=joint == "|")
            reading.paths += [os.path.join(cwd, path) for path in part.paths]
            reading.sweeps += part.sweeps
            reading.is_search |= part.is_search and bool(part.paths)
    except _DoesMore:
        return None
    return replace(reading, paths=reading.paths or [cwd])


def named_in(command: str, cwd: str) -> list[str]:
    """The files that any command seems to name, on the disk or in a commit."""
    bare = re.sub(r"""['"\\]""", "", re.sub(r"\$\{?HOME\b\}?", "~", command))
    quoted = [found[1:-1] for found in re.findall(_QUOTED, command)]
    paths = []
    for word in dict.fromkeys([*re.findall(r"[^\s;&|<>()`=@]+", bare), *quoted]):
        paths += [os.path.join(cwd, x) for x in _matches(os.path.expanduser(word), cwd)]
        if committed := re.fullmatch(r"[\w./^~{}-]*:([^/:][^:\s]*)", word):
            paths.append(os.path.join(cwd, committed[1]))
    return paths


def _parts(command: str) -> Iterator[tuple[str, list[str]]]:
    """Each simple command's words as they were typed, with what joins it to the one before."""
    joint, at = "", 0
    words: list[str] = []
    while at < len(command):
        if not (token := _TOKEN.match(command, at)):
            raise _DoesMore
        if token["joint"]:
            yield joint, words
            joint, words = token["joint"], []
        elif token["word"]:
            words.append(token["word"])
        at = token.end()
    yield joint, words


def _expanded(typed: list[str], cwd: str) -> list[str]:
    words = []
    for word in typed:
        bare, text = re.sub(_QUOTED, "", word), shlex.split(word)[0]
        if word == "~" or word.startswith("~/"):
            bare, text = bare[1:], os.path.expanduser(text)
        if "~" in bare or "**" in bare or bare.startswith("="):  # shells differ on these
            raise _DoesMore
        if not re.search(r"[*?]", bare) or word.startswith("--include="):
            words.append(text)
        elif not re.search("['\"]", word) and 0 < len(found := _matches(text, cwd)) < MAX_MATCHES:
            words += found
        else:
            raise _DoesMore
    return words


def _matches(pattern: str, cwd: str) -> list[str]:
    return sorted(islice(glob.iglob(pattern, root_dir=cwd), MAX_MATCHES))


def _entered(words: list[str], cwd: str) -> str:
    if len(words) != 2 or words[1].startswith("-") or ".." in words[1]:
        raise _DoesMore
    return os.path.join(cwd, words[1])


def _reading(words: list[str], cwd: str, *, is_piped: bool) -> Reading:
    match words:
        case ["pwd"] | ["echo", *_] | ["true"] | ["uniq"] | ["uniq", "-c"]:
            return Reading()
        case [program, *rest] if program in _PRINTERS:
            options = _known(rest, *_PRINTERS[program])
            # BSD takes whatever follows a file for another file.
            if all(re.fullmatch(r"[+-]?\d*", value) for _, value in options.given):
                return Reading(options.operands)
        case ["sed", "-n", lines, *files] if re.fullmatch(r"(\d+(,(\d+|\$))?p;?)+", lines):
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


def _known(arguments: list[str], plain: str, valued: str) -> Options:
    options = Options(arguments, valued)
    if not {name for name, _ in options.given} <= {*plain.split(), *valued.split()}:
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
