"""The README and the pages under docs/, as tests read and follow them."""

import os
import re
import shlex
import textwrap
from difflib import SequenceMatcher
from pathlib import Path

ROOT = Path(__file__).parents[2]
GAP = "..."
WIDTH = 110
_SHOWN = re.compile(r"^```(console|text)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_SECRET = re.compile(r"(knt_|/app/(?:enter|signup|invite)/)[\w#.~-]{20,}")
# What differs from run to run.
_VARYING = re.compile(
    r"""\d{4}-\d\d-\d\d[\dTZ-]* | \d\d:\d\d(:\d\d)? | \b[\d.]+\ (ms|s)\b  # times
    | (\b|(?<=_))[0-9a-f]{6,}\b | \bt\d+\b | (?<=process\ )\d+  # ids
    | (?<=copy\ )\d+ | ^\ *\d+(?=\ \ )  # the numbers of copies and events
    | \b(compiled|Python)(?=\ hook) | (?<=knoot\ )\d+\.\d+\.\d+  # the installation
    """,
    re.VERBOSE | re.MULTILINE,
)


def page(name):
    return (ROOT / name).read_text()


def blocks(name, language):
    """The text of each fenced block."""
    return re.findall(rf"^```{language}\n(.*?)^```", page(name), re.MULTILINE | re.DOTALL)


def shell_blocks(name):
    """Each `sh` block, as its lines without their comments."""
    return [[_bare(line) for line in block.splitlines()] for block in blocks(name, "sh")]


def _bare(command):
    return re.sub(r"\s+# .*", "", command)


class Reader:
    """Goes through a page's `console` and `text` blocks in order, holding each to the product.

    Times, ids and line breaks may differ, and a line of `...` stands for lines that are left out.
    With TESTS_RECORD=1, output that differs is rewritten in the page.
    """

    def __init__(self, name):
        self.name = name
        self.aliases = {}  # what the page has in place of a real address or folder
        self._done = 0

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        assert error or self._done == len(_SHOWN.findall(page(self.name))), "a block is unchecked"

    def follow(self, repo, status=0, typed=None, **variables):
        """Run the commands of a `console` block. `typed` is what to type for a placeholder."""
        machine = repo.machine
        self.aliases.setdefault(str(machine.home), f"/home/{machine.env['USER']}/.knoot")
        self.aliases.setdefault(str(machine.folder), f"/home/{machine.env['USER']}")

        def run(command):
            for shown, real in (typed or {}).items():
                command = command.replace(shown, real)
            is_plain = command.startswith("knoot ") and not re.search(r"[|&<>$]", command)
            words = shlex.split(command) if is_plain else ["sh", "-c", command]
            done = machine.run(*words, cwd=repo.root, status=status, **variables)
            return done.stdout + done.stderr

        return self.answer(run)

    def answer(self, run):
        """Check a `console` block against `run(command)`. Returns all the real output."""
        block, text, outputs = self._next("console"), "", []
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block[2], re.MULTILINE):
            outputs.append(run(_bare(command)))
            text += f"$ {command}\n{self._refreshed(shown, outputs[-1])}"
        self._settle(block, text)
        return "".join(outputs)

    def sees(self, real):
        """Check a `text` block, such as what an agent is told."""
        assert real.strip()
        block = self._next("text")
        self._settle(block, self._refreshed(block[2], real))

    def _next(self, language):
        block = [*_SHOWN.finditer(page(self.name))][self._done]
        assert block[1] == language, block[0]
        self._done += 1
        return block

    def _refreshed(self, shown, real):
        for name in sorted(self.aliases, key=len, reverse=True):
            real = real.replace(name, self.aliases[name])
        return refreshed(shown, _SECRET.sub(r"\1...", real))

    def _settle(self, block, text):
        if text == block[2]:
            return
        if not os.environ.get("TESTS_RECORD"):
            raise AssertionError(
                f"{self.name} shows:\n{block[2]}\nThe product gives:\n{text}\n"
                "If that is meant, run again with TESTS_RECORD=1."
            )
        start, end = block.span(2)
        (ROOT / self.name).write_text(block.string[:start] + text + block.string[end:])


def refreshed(shown, real):
    """`shown`, with each stretch between gaps replaced by the lines of `real` most like it."""
    stretches = re.split(rf"^{re.escape(GAP)}\n", shown, flags=re.MULTILINE)
    lines, result = real.rstrip().splitlines(), []
    for number, stretch in enumerate(stretches):
        is_first, is_last = number == 0, number == len(stretches) - 1
        if not stretch and len(stretches) > 1:
            result.append("")
            continue
        spans = [
            (start, end)
            for start in ([0] if is_first else range(len(lines)))
            for end in ([len(lines)] if is_last else range(start + 1, len(lines) + 1))
        ] or [(0, 0)]
        spans.sort(key=lambda x: x[1] - x[0])  # so that a tie takes in no blank line
        wanted, words = _words(stretch), [_words(line) for line in lines]
        found = {(x, y): [word for line in words[x:y] for word in line] for x, y in spans}
        if not (span := next((x for x in spans if found[x] == wanted), None)):
            span = max(spans, key=lambda x: SequenceMatcher(None, found[x], wanted, False).ratio())
        result.append(stretch if found[span] == wanted else _wrapped(lines[slice(*span)]))
        lines = lines[span[1] :]
    return f"{GAP}\n".join(result)


def _words(text):
    return _VARYING.sub("#", text).split()


def _wrapped(lines):
    """Never inside something that varies, which would then not be recognised."""

    def wrap(line):
        joined = _VARYING.sub(lambda x: x[0].replace(" ", "\0"), line)
        indent = re.match(r" *", line)[0]
        options = {"break_long_words": False, "break_on_hyphens": False}
        return textwrap.fill(joined, WIDTH, subsequent_indent=indent, **options).replace("\0", " ")

    return "".join(f"{wrap(line)}\n" for line in lines)
