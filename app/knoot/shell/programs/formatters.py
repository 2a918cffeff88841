"""Formatters and fixers.

A file that one is given by name is a write like any other. Given a folder, it changes only those
files that need it, so there we only say which watched files it could reach.
"""

import os

from msgspec import Struct
from msgspec.structs import replace
from wcmatch import glob

from knoot.shell.context import PRESUMED, Outcome, Program, Shell
from knoot.shell.disk import Kind
from knoot.shell.options import Options
from knoot.shell.text import is_known

_SCRIPTS = ".js .jsx .mjs .cjs .ts .tsx .mts .cts"
_STYLES = ".css .scss .less"
_WEB = f"{_SCRIPTS} {_STYLES} .json .jsonc .md .mdx .html .vue .yaml .yml .graphql"
_PYTHON = ".py .pyi .ipynb"
_C = ".c .cc .cpp .cxx .h .hh .hpp .m .mm .java .proto"
_EXCLUDES = "--exclude --extend-exclude --ignore-pattern --skip"
_COMMON_OPTIONS = f"{_EXCLUDES} --config --line-length --target-version"
_LOOKS_ONLY = "--check --diff --dry-run --check-only --stdin --stdin-filename --stdin-filepath"


class Formatter(Struct, frozen=True):
    suffixes: str  # of the files it takes from a folder; empty for all
    when: str = ""  # it writes only with one of these options
    unless: str = ""
    valued: str = ""
    default: str = ""  # the folder it works on when it is given none
    has_globs: bool = False  # it expands quoted patterns itself
    clusters: bool = True

    def __call__(self, shell: Shell, arguments: list[str]) -> Outcome:
        options = Options(arguments, f"{self.valued} {_COMMON_OPTIONS}", clusters=self.clusters)
        is_asked = options.has(self.when) if self.when else not options.has(_LOOKS_ONLY)
        if not is_asked or options.has(f"{self.unless} --help --version"):
            return shell.side_effect()  # its configuration may tell it to fix what it finds
        spared = [x for value in options.values(_EXCLUDES) for x in value.split(",")]
        spared += [word[1:] for word in options.operands if word.startswith("!")]
        for word in options.operands or self.default.split():
            word = word.removesuffix("...") or "."  # as in Go's `./...`
            if not is_known(word) or shell.kind(word) is Kind.FILE:
                shell.edit([word])
            elif word != "-":
                self._sweep(shell, word, spared)
        return PRESUMED

    def _sweep(self, shell: Shell, word: str, spared: list[str]) -> None:
        is_glob = self.has_globs and shell.kind(word) is not Kind.FOLDER
        top = shell.path("." if is_glob else word)
        for path in shell.disk.watched_in(top) if top and shell.is_sure else ():
            name = os.path.relpath(path, shell.cwd)
            is_taken = path.endswith(tuple(self.suffixes.split() or [""]))
            if is_glob:
                is_taken &= _is_match(name, os.path.normpath(word))
            patterns = (x for it in spared for x in (f"**/{it}", f"**/{it.rstrip('/')}/**"))
            if is_taken and not any(_is_match(name, os.path.normpath(x)) for x in patterns):
                shell.findings.effects.reformats[path] = None
        shell.unreadable()


def _is_match(name: str, pattern: str) -> bool:
    return glob.globmatch(name, pattern, flags=glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB)


class Suite(Struct, frozen=True):
    """A tool whose subcommands include formatters. The others may do anything."""

    subcommands: dict[str, Program]

    def __call__(self, shell: Shell, arguments: list[str]) -> Outcome:
        at = next((at for at, word in enumerate(arguments) if not word.startswith(("-", "+"))), 0)
        program = self.subcommands.get("".join(arguments[at : at + 1]))
        rest = [word for word in arguments[at + 1 :] if word != "--"]
        return program(shell, rest) if program else shell.unreadable()


_RUFF_FORMAT = Formatter(_PYTHON, valued="--range", default=".")
_RUFF_FIX = Formatter(
    _PYTHON, "--fix --fix-only --add-noqa", "--diff", "--select --ignore --output-format", "."
)
_BIOME = Formatter(f"{_SCRIPTS} .json .jsonc .css", "--write --fix --apply", default=".")
_GOFMT = Formatter(".go", "-w", valued="-r -local", clusters=False)
_TERRAFORM = Formatter(".tf .tfvars", unless="-check -write", default=".", clusters=False)
_ESLINT = Formatter(f"{_SCRIPTS} .vue", "--fix", "", "-c -f --ext --rule --max-warnings", ".", True)
_CARGO_FMT = Formatter(".rs", valued="-p --package --manifest-path", default=".")

TABLE: dict[str, Program] = {
    "prettier": Formatter(
        _WEB,
        "--write -w",
        valued="--parser --plugin --ignore-path --log-level --tab-width --print-width",
        has_globs=True,
    ),
    "eslint standard oxlint xo": _ESLINT,
    "stylelint": Formatter(_STYLES, "--fix", valued="-c", has_globs=True),
    "markdownlint markdownlint-cli2": Formatter(".md", "--fix -f", valued="-c", has_globs=True),
    "js-beautify": Formatter(_WEB, "-r --replace", valued="-s"),
    "biome": Suite(dict.fromkeys(("format", "check", "lint"), _BIOME)),
    "dprint deno": Suite({"fmt": Formatter(_WEB, default=".")}),
    "ruff": Suite({"format": _RUFF_FORMAT, "check": _RUFF_FIX}),
    "black": Formatter(_PYTHON, unless="-c --code", valued="-l -t --include"),
    "isort": Formatter(_PYTHON, unless="-c -d --stdout", valued="-l -s --profile"),
    "autopep8 yapf autoflake docformatter": Formatter(_PYTHON, "-i --in-place", valued="--style"),
    "pyupgrade": Formatter(_PYTHON),
    "gofmt goimports gofumpt": _GOFMT,
    "go": Suite({"fmt": Formatter(".go", unless="-n", default=".")}),
    "golangci-lint": Suite({"run": Formatter(".go", "--fix", valued="-c", default=".")}),
    "rustfmt": Formatter(".rs", unless="--emit", valued="--edition --config-path"),
    "cargo": Suite(
        {"fmt": _CARGO_FMT, "fix": _CARGO_FMT, "clippy": replace(_CARGO_FMT, when="--fix")}
    ),
    "clang-format": Formatter(_C, "-i", "-n --dry-run", "-style --style", clusters=False),
    "google-java-format": Formatter(".java", "-i -r --replace"),
    "ktlint": Formatter(".kt .kts", "-F --format", default="."),
    "swiftformat": Formatter(".swift", unless="--lint --dryrun"),
    "rubocop standardrb": Formatter(
        ".rb .rake", "-a -A -x --fix --autocorrect --autocorrect-all", "", "-c --only", "."
    ),
    "php-cs-fixer": Suite({"fix": Formatter(".php", default=".")}),
    "dotnet": Suite({"format": Formatter(".cs", unless="--verify-no-changes", default=".")}),
    "dart": Suite({"format": Formatter(".dart", unless="-o --output", valued="-o -l")}),
    "mix": Suite({"format": Formatter(".ex .exs", unless="--check-formatted", default=".")}),
    "zig": Suite({"fmt": Formatter(".zig")}),
    "terraform tofu": Suite({"fmt": _TERRAFORM}),
    "taplo": Suite(dict.fromkeys(("fmt", "format"), Formatter(".toml", default="."))),
    "stylua": Formatter(".lua", unless="-c"),
    "shfmt": Formatter(".sh .bash", "-w --write", valued="-i -ln", clusters=False),
    "codespell typos": Formatter("", "-w --write-changes", valued="-L -S -I", default="."),
}
