"""The changes that only a person lets pass: to what judges the work, or to what holds bots in."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise

from knoot.agents.registry import SETTINGS_PATHS
from knoot.core.text import listing, word
from knoot.git.files import read_bytes
from knoot.work.clone import Clone

MAX_SCRIPTS = 50
PACKAGE = "package.json"  # of which only the scripts count, since most changes add a dependency
_SETTINGS = re.compile(
    rf"(^|/)({'|'.join(map(re.escape, SETTINGS_PATHS))}|\.knoot[^/]*)(/|$)", re.IGNORECASE
)
_RECIPES = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    "rake": ("Rakefile",),
    "tox": ("tox.ini", "tox.toml"),
    "nox": ("noxfile.py",),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), (PACKAGE,)),
}
_SHELL = re.compile(r"(ba|z|da|k)?sh|source|\.")
_INTERPRETER = re.compile(r"python[\d.]*|node|tsx|ts-node|deno|ruby|perl|php|pwsh")
# Their arguments are the files that they judge, which are a task's to change.
_READER = re.compile(
    r"test|\[\[?|[ef]?grep|rg|cat|cmp|diff|wc|head|tail|ls|stat|find|echo|printf|touch|cd|cp|mv|rm|git"
    r"|sed|awk|jq|py\.?test|ruff|mypy|pyright|flake8|black|pylint|jest|vitest|mocha|eslint|prettier"
    r"|tsc|rspec|rubocop|phpunit|shellcheck|go|cargo|g?cc|clang"
)
_SCRIPT = re.compile(r".*(\.(\w*sh|py|[cm]?[jt]s|rb|pl|php|ps1)|/[^./]+)")


def is_setting(path: str) -> bool:
    """Of an agent's, or of knoot's."""
    return _SETTINGS.search(path) is not None


def reason(paths: list[str]) -> str:
    files = listing([*map(word, paths)], 5)
    return f"it changes the check's own script, or the agents' or knoot's settings: {files}"


async def among(clone: Clone, paths: list[str], base: str, tip: str, *commands: str) -> list[str]:
    """Those of the changed `paths` that are settings, or scripts that the commands run.

    `tip` is empty for the working tree.
    """
    scripts = await _scripts(clone, base, commands) if paths else set()
    found = []
    for path in paths:
        is_script = any(f"/{path}".endswith(f"/{script}") for script in scripts)
        if is_script and os.path.basename(path) == PACKAGE:
            is_script = await _recipes(clone, base, path) != await _recipes(clone, tip, path)
        found += [path] * (is_script or is_setting(path))
    return found


def scripts_in(command: str) -> Iterator[str]:
    """What it runs, and not what it only reads: `sh a.sh b.txt` gives `a.sh`.

    Any program that is not known may be a wrapper, so what follows it is looked at in turn.
    """
    for words in _simple_commands(command):
        for at, each in enumerate(words):
            program, arguments = os.path.basename(each), words[at + 1 :]
            yield from [each] * bool(_SCRIPT.fullmatch(each) or (at == 0 and "/" in each))
            if program in _RECIPES:
                yield from _RECIPES[program]
                yield from (y for x, y in pairwise(arguments) if x in ("-f", "--file"))
            elif _SHELL.fullmatch(program) or _INTERPRETER.fullmatch(program):
                yield from _interpreted(arguments, is_shell=bool(_SHELL.fullmatch(program)))
                break
            elif _READER.fullmatch(program):
                break


def _interpreted(arguments: list[str], *, is_shell: bool) -> Iterator[str]:
    """Up to the first that looks like a file, since those before it may be options' values."""
    for option, argument in pairwise(["", *arguments]):
        if is_shell and re.fullmatch(r"-\w*c", option):
            yield from scripts_in(argument)
            return
        if option == "-m":
            yield from (argument.replace(".", "/") + end for end in (".py", "/__main__.py"))
            return
        yield from [argument] * (argument[:1] != "-")
        if argument[:1] != "-" and re.search(r"[./]", argument):
            return


async def _scripts(clone: Clone, base: str, commands: Iterable[str]) -> set[str]:
    """With those that a shell script or a recipe among them runs in turn."""
    named = (x.removeprefix(f"{clone.root}/") for each in commands for x in scripts_in(each))
    ahead = [_plain(x) for x in named if not (os.path.isabs(x) and os.path.exists(x))]
    for script in ahead:
        if len(ahead) > MAX_SCRIPTS or not _is_tooling(script):
            continue
        text = await _content(clone, base, script)
        if script == PACKAGE:
            text = "\n".join(map(str, (await _recipes(clone, base, script)).values()))
        is_recipe = any(script in names for names in _RECIPES.values())
        if is_recipe or script.endswith("sh") or re.match(r"#!.*sh\b", text):
            inner = map(_plain, scripts_in(re.sub(r"(?m)^\s+[@-]", "", text)))
            ahead += [x for x in dict.fromkeys(inner) if x not in ahead and _is_tooling(x)]
    return set(ahead)


def _is_tooling(script: str) -> bool:
    """A script also runs the program and its tests, which are a task's to change."""
    name = os.path.basename(script)
    return name.endswith("sh") or "." not in name or any(name in x for x in _RECIPES.values())


def _plain(script: str) -> str:
    """From the last folder that cannot be known, as in `$(dirname $0)/lint.sh`."""
    return re.sub(r"^(.*[$)}][^/]*/|(\.\./)+|/)", "", os.path.normpath(script))


def _simple_commands(text: str) -> Iterator[list[str]]:
    for line in text.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|()")
        lexer.whitespace_split = True
        words: list[str] = []
        with suppress(ValueError):  # a quote that goes on in the next line
            for token in lexer:
                if token.strip(";&|()"):
                    words.append(token)
                else:
                    yield words
                    words = []
        yield words


async def _recipes(clone: Clone, commit: str, path: str) -> dict[str, object]:
    with suppress(ValueError, AttributeError, TypeError):
        return dict(json.loads(await _content(clone, commit, path)).get("scripts", {}))
    return {}


async def _content(clone: Clone, commit: str, path: str) -> str:
    if commit:
        return (await clone.run("cat-file", "blob", f"{commit}:{path}"))[1]
    return read_bytes(f"{clone.root}/{path}").decode(errors="replace")
