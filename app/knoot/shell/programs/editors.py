"""Programs that change a file where it is."""

import os
import re

from msgspec import Struct

from knoot.shell import patch as patch_format
from knoot.shell.context import FAILED, PRESUMED, Outcome, Program, Shell, together
from knoot.shell.disk import Kind
from knoot.shell.effects import How
from knoot.shell.options import Options
from knoot.shell.text import HOLE, OF_THIS_TREE, is_known, lines, regex, unlines

_SED_ADDRESS = r"(?:[0-9$,~!\s]|/(?:\\.|[^/\\\n])*/)*"
_SED_SUBSTITUTION = r"s(?P<mark>[^\w\s\\])(?P<old>.*?)(?<!\\)(?P=mark)(?P<new>.*?)(?<!\\)(?P=mark)"
_SED_SIDE_EFFECT = re.compile(
    rf"(?:^|[;{{]){_SED_ADDRESS}(?:{_SED_SUBSTITUTION}[gpiI0-9]*)?(?:[wW] +(?P<file>.+)|e\b)",
    re.MULTILINE,
)
_AWK_REDIRECT = re.compile(r"""\bprintf?\b(?:"(?:\\.|[^"\\])*"|[^";}\n])*?(>>?|\|)\s*([^;}\n]*)""")
_EX_WRITE = re.compile(
    r"(?:^|\|)[:%0-9,$ ]*(?:wq?a?|xa?|write|update)!?(?: +([^|\n]+))? *(?:$|\|)", re.M
)


class InPlace(Struct, frozen=True):
    """Edits the files it is given: always, or only when it has one of the options in `when`."""

    valued: str = ""
    when: str = ""
    unless: str = ""
    leading: int = 0  # operands that come before the files

    def __call__(self, shell: Shell, arguments: list[str]) -> Outcome:
        options = Options(arguments, self.valued)
        words = options.operands[self.leading :]
        if options.has(self.unless) or (self.when and not options.has(self.when)):
            return Outcome(together(map(shell.read, words)).status, HOLE)
        return shell.edit(words) if words else PRESUMED


def sed(shell: Shell, arguments: list[str]) -> Outcome:
    valued = "-e --expression -f --file -l --line-length"
    options = Options(arguments, valued, attached="-i")
    words, scripts = options.operands, options.values("-e --expression")
    if options.value("-i") == "" and words[:1] == [""] and len(words) > 1 + (not scripts):
        words = words[1:]  # BSD's way to say "no backup"
    if options.has("-f --file"):
        shell.unreadable()
    elif not scripts:
        scripts, words = words[:1], words[1:]
    script = "\n".join(scripts)
    for found in _SED_SIDE_EFFECT.finditer(script[:10_000]):
        shell.write(found["file"] or HOLE, How.REPLACE)  # or it runs a command
    if options.has("-i --in-place"):
        changed = _not_spared(shell, words, script, options)
        return shell.edit(changed, follow=options.has("--follow-symlinks"))
    source = together(map(shell.read, words or ["-"]))
    return Outcome(source.status, _substitute(source.output, script, options))


def _not_spared(shell: Shell, words: list[str], script: str, options: Options) -> list[str]:
    """A replacement across many files leaves a peer's alone if the pattern is not in it.

    If it is in none of them we may have misread it, and then no file is spared.
    """
    found = re.fullmatch(rf"{_SED_SUBSTITUTION}g?", script[:1_000])
    pattern = found and regex(found["old"], extended=options.has("-E -r"))
    watched = {word for word in words if shell.path(word) in shell.disk.watched}
    if not pattern or not watched or len(words) < 2 or options.has("-n -z"):
        return words
    shell.findings.lacked_value = True
    texts = {word: shell.text(word) for word in words}
    if not any(pattern.search(text) for text in texts.values() if is_known(text)):
        return words
    spared = {x for x in watched if is_known(texts[x]) and not pattern.search(texts[x])}
    return [word for word in words if word not in spared]


def _substitute(text: str, script: str, options: Options) -> str:
    """The output of a lone `s` command, which is how a pipeline often reshapes file names."""
    found = re.fullmatch(rf"{_SED_SUBSTITUTION}(?P<all>g?)", script[:1_000])
    pattern = found and regex(found["old"], extended=options.has("-E -r"))
    if not found or not pattern or options.has("-n -z") or re.search(r"[\\&]", found["new"]):
        return HOLE
    count = 0 if found["all"] else 1
    return unlines(pattern.sub(found["new"], line, count=count) for line in lines(text))


def awk(shell: Shell, arguments: list[str]) -> Outcome:
    options = Options(arguments, "-F -v -f --file -i --include -e --source", in_front=True)
    words, program = options.operands, "\n".join(options.values("-e --source"))
    if options.has("-f --file"):
        shell.unreadable()
    elif not program:
        program, *words = words or [""]
    if re.search(r"\bsystem\b|\|\s*getline", program):
        shell.unreadable()
    for operator, target in _AWK_REDIRECT.findall(program[:10_000]):
        named = re.fullmatch(r'"([^"\\]+)"\s*', target)
        how = How.EDIT if operator == ">>" else How.REPLACE
        shell.write(named[1] if named and operator != "|" else HOLE, how)
    words = [word for word in words if not re.match(r"\w+=", word)]
    if "inplace" in options.values("-i --include"):
        return shell.edit(words)
    return Outcome(together(map(shell.read, words or ["-"])).status, HOLE)


def perl(shell: Shell, arguments: list[str]) -> Outcome:
    """And Ruby. Their code can do anything, so only `-i` is read."""
    options = Options(arguments, "-e -E -I -r", attached="-i -M -m -F -x -C", in_front=True)
    words = options.operands if options.has("-e -E") else options.operands[1:]
    code = "\n".join(options.values("-e -E"))
    if options.has("-i") and (options.has("-p -n -a") or re.search(r"<>|ARGF|gets", code)):
        shell.edit(words, follow=False)
    return shell.unreadable()


def ex(shell: Shell, arguments: list[str]) -> Outcome:
    """And `ed` and `vim`: they change their file only if their script writes it."""
    options = Options(arguments, "-c --cmd -u -i -p -S")
    words = [word for word in options.operands if not word.startswith("+") and word != "-"]
    given = [word[1:] for word in options.operands if word.startswith("+")]
    script = "\n".join([*given, *options.values("-c"), shell.stdin.take()])
    for named in _EX_WRITE.findall(script):
        for word in [named.strip()] if named else words[:1]:
            shell.write(word, How.EDIT)
    return shell.unreadable()


def patch(shell: Shell, arguments: list[str]) -> Outcome:
    valued = "-p --strip -i --input -d --directory -o --output -r -F -z -B"
    options = Options(arguments, valued)
    if options.has("--dry-run --check"):
        return PRESUMED
    folder = options.value("-d --directory") or "."
    if target := options.value("-o --output") or "".join(options.operands[:1]):
        return shell.write(os.path.join(folder, target), How.EDIT)
    return apply_diff(shell, options.value("-i --input") or "-", options, folder)


def apply_diff(shell: Shell, source: str, options: Options, folder: str) -> Outcome:
    """With no `-p`, only a file's own name counts."""
    strip = options.value("-p --strip")
    if shell.kind(source) is Kind.MISSING and source != "-":
        return FAILED
    diff = shell.text(source)
    headers = re.findall(r"^--- ([^\t\n]+).*\n\+\+\+ ([^\t\n]+)", diff, re.MULTILINE)
    if not headers or not is_known(diff) or re.search(r"^(rename from|GIT binary)", diff, re.M):
        shell.unlisted()
    if diff.startswith(OF_THIS_TREE) and not options.has("-R --reverse"):
        return PRESUMED  # its changes are here already, so it will not apply
    depth = int(strip[:3]) if strip and strip.isdecimal() else -1
    for old, new in headers:
        names = [x for x in (new, old) if x != os.devnull]
        words = [os.path.join(folder, *name.split("/")[depth:]) for name in names]
        present = [word for word in words if shell.kind(word) is Kind.FILE]
        if present or old == os.devnull:
            shell.write((present or words or [""])[0], How.EDIT)
    return PRESUMED


def apply_patch(shell: Shell, arguments: list[str]) -> Outcome:
    """No program, but a tool that an agent's shell may have."""
    text = arguments[0] if arguments else shell.stdin.take()
    paths = patch_format.paths_in(text)
    if not is_known(text) or not paths:
        shell.unlisted()
    return together(shell.write(word, How.EDIT) for word in paths)


def rename(shell: Shell, arguments: list[str]) -> Outcome:
    """Perl's, or that of util-linux."""
    options = Options(arguments)
    if options.has("-n --nono --no-act") or len(options.operands) < 2:
        return PRESUMED
    script, *words = options.operands
    if not re.match(_SED_SUBSTITUTION, script[:1_000]):  # then it is the text to replace
        script = f"s\N{BULLET}{re.escape(script)}\N{BULLET}{words.pop(0)}\N{BULLET}"
    for word in words:
        renamed = _substitute(word, script, Options(["-E"])).removesuffix("\n")
        shell.run(["mv", "--", word if is_known(renamed) else HOLE, renamed])
    return PRESUMED


TABLE: dict[str, Program] = {
    "sed gsed": sed,
    "awk gawk mawk nawk": awk,
    "perl ruby": perl,
    "ed ex vi vim nvim": ex,
    "patch": patch,
    "apply_patch applypatch": apply_patch,
    "rename prename": rename,
    "sd": InPlace("-f --flags -n", unless="-p --preview", leading=2),
    "yq": InPlace("-o -p -I", when="-i --inplace --in-place", leading=1),
    "dos2unix unix2dos": InPlace("-c", unless="-i --info -n --newfile -O"),
    "shred": InPlace("-n --iterations -s --size"),
    "fallocate": InPlace("-l --length -o --offset"),
}
