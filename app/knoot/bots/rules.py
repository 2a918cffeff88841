"""One rule, read as its writer meant it: a kind of tool, or a kind and a pattern.

Rules are stored as they were typed. One that restricts is read broadly, and one that permits
narrowly.
"""

import os
import re
import shlex
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import translate
from functools import cached_property
from itertools import takewhile
from urllib.parse import urlsplit

import bracex

from knoot.agents import tools
from knoot.agents.registry import SETTINGS_PATHS
from knoot.bots.config import KINDS
from knoot.bots.workspace import Place, is_within
from knoot.bots.wrappers import SETTING, Command
from knoot.memory.vetting import is_secret_file

LOOKS, CHANGES = ("read", "search"), ("edit", "delete", "move")
_SHELL_SYNTAX = re.compile(r"[;&|<>`$(){}\\\n]")
_ALSO_CALLED = {"write": "edit", "bash": "execute", "shell": "execute", "run": "execute"}
_KIND_OF_TOOL = {
    **dict.fromkeys(("edit", "write", "patch"), "edit"),
    **dict.fromkeys(("read", "read_many"), "read"),
    **dict.fromkeys(("list", "search"), "search"),
    "shell": "execute",
    "think": "think",
    "fetch": "fetch",
}
# Whoever can write these can turn the hook off, run code later, rewrite what bots are told, or
# change what they may read.
_SETTINGS = "|".join(map(re.escape, SETTINGS_PATHS))
_GUARDED = re.compile(rf"(^|/)(\.git|{_SETTINGS}|\.knoot[^/]*|\.(git|rg)?ignore)(/|$)", re.I)
_RUNNERS = "sudo|env|command|exec|time|timeout|nice|nohup|xargs|(?:ba|z|da)?sh"
_KEYWORDS = "if|then|elif|else|while|until|do|!"
_LEAD_IN = re.compile(
    rf"^(?:(?:\w+=\S*|{_KEYWORDS}|(?:{_RUNNERS})(?: -[ug] \w+| -\S+| \d\S*)*) )*+(?:\S*/)?"
)
_GITS_OPTIONS = re.compile(r"^git(?: -[Cc] \S+| --\S+)+")
_IN_QUOTES = r"""'[^']*'|"[^"]*"|`[^`]*`|\u201c.*\u201d|\u2018.*\u2019"""
_VARIABLE = r"^(\$(?!\{?HOME\b)[{A-Z]|\$(home|pwd)/|%\w+%)"
_WILD = re.compile(r"[*?\[]")


class Rule:
    def __init__(self, text: str, root: str) -> None:
        """`root` is the real path of the workspace that the owner gave."""
        kind, colon, pattern = (part.strip() for part in text.partition(":"))
        if re.fullmatch(_IN_QUOTES, pattern):
            pattern = pattern[1:-1]
        self.kind = _ALSO_CALLED.get(kind.lower(), kind.lower())
        if self.kind == "fetch":  # as some agents' own rules have it
            pattern = pattern.removeprefix("domain:")
        self.pattern = "" if pattern in ("*", "**", "**/*") else pattern  # empty for all of a kind
        self._root, self._is_cut_short = root, bool(colon) and not pattern

    @cached_property
    def flaw(self) -> str:
        """Why it can match nothing, and what to write. Empty if it can match."""
        pattern = self.pattern
        if self.kind not in (*KINDS, "*"):
            return f"Write KIND or KIND:PATTERN, with one of: {', '.join(KINDS)}."
        if self._is_cut_short:
            return f"Put a pattern after the colon, or write {self.kind} for all of that kind."
        kinds = "|".join(KINDS)
        if re.search(rf",\s*({kinds})(:|,|$)|\s({kinds}):\S", pattern) or not pattern.isprintable():
            return "Give each rule by itself, on one line."
        if self.kind in (*LOOKS, *CHANGES) and pattern:
            return self._flaw_as_path()
        is_list = re.fullmatch(r"[\w./*-]+([,|] ?[\w./*-]+)+|(\w+) [^,]+(, ?\2 [^,]+)+", pattern)
        if is_list or (self.kind != "*" and re.fullmatch(r"\S*\{\S+,.+\}\S*", pattern)):
            return "Give each of them a rule of its own."
        if pattern.startswith("^"):
            return "Write it as it is typed, with * for any text."
        if self.kind == "fetch" and pattern and not re.fullmatch(r"[^\s/~\\]\S*", pattern):
            return "Give a host or a URL, such as fetch:example.com."
        if self.kind == "other" and (kind := _KIND_OF_TOOL.get(tools.named(pattern).kind)):
            return f"That tool is of the kind {kind}."
        if self.kind == "other" and re.match("mcp_+knoot_", pattern):
            return "knoot's own tools are chosen with --tools."
        return ""

    def _flaw_as_path(self) -> str:
        pattern = self.pattern
        if os.path.lexists(os.path.join(self._root, pattern)):
            return ""
        flaws = {
            r"^\w+://": "Give a path. A URL goes with fetch.",
            r"\\(?! )|^\^|\$$": "Give a path with / between its folders, and * for any text.",
            r"^!": "A pattern cannot be negated. Put the exception under --ask or --deny.",
            r"^:|^\(.*\)$|^[A-Z]:/|/\.\.\.$": "Write the path alone, such as read:src/.",
            _VARIABLE: "Variables are not expanded. Write the path out.",
            r"[,;|]|\s[*~/]|\s\.[\w/]|[/*]\s": "Give each path a rule of its own.",
            r"[*?].*/\.\.(/|$)": "Write it without the `..`.",
        }
        if os.path.expanduser(pattern).startswith("~") and "/" in pattern:
            return "There is no such user. For your own home folder, start with ~/."
        if " " in pattern and all(os.path.lexists(f"{self._root}/{x}") for x in pattern.split()):
            return "Give each path a rule of its own."
        bare = re.sub(r"\{[^{}]+\}", "x", pattern)
        return next((fix for mark, fix in flaws.items() if re.search(mark, bare)), "")

    # Files

    def touches_file(self, place: Place) -> bool:
        """In any case, under either of its names, and a bare name in any folder."""
        return not self.pattern or any(
            self._broad.fullmatch(_composed(x)) for x in {place.real, place.spelled}
        )

    def lies_in(self, folder: str) -> bool:
        return any(is_within(_fixed_part(x), folder) for x in self._paths)

    def permits_file(self, place: Place, *, is_change: bool) -> bool:
        """What a bot is not given by default has to be spelled out."""
        if not self.pattern:
            is_kept = place.is_ignored and not is_change
            is_guarded = is_change and _GUARDED.search(place.real.removeprefix(self._root))
            return not (place.is_outside or place.is_secret or is_kept or is_guarded)
        if place.is_in_origin and (is_change or not self._leads_outside):
            return False
        return any(
            narrow.fullmatch(_composed(place.real)) and self._spells_out(path, place, is_change)
            for path, narrow in self._narrow.items()
        )

    def _spells_out(self, path: str, place: Place, is_change: bool) -> bool:
        if path == place.real:
            return True
        inner = path.removeprefix(f"{self._root}/")
        if is_change and _GUARDED.search(place.real.removeprefix(self._root)):
            return False
        examples = (inner.replace("*", ""), inner.replace("*", "x"), f"{inner}/x")
        return not place.is_secret or any(map(is_secret_file, examples))

    @cached_property
    def _leads_outside(self) -> bool:
        """Any other pattern is about the tree that the bot works in."""
        return all(os.path.normpath(x).partition("/")[0] in ("", "..") for x in self._typed)

    @cached_property
    def _typed(self) -> list[str]:
        """Each choice in its braces, with the home folder written out."""
        pattern = re.sub(r"^\$(HOME\b|\{HOME\})", "~", _composed(self.pattern)).replace("\\ ", " ")
        pattern = re.sub(r"\{[^{}]+\}", lambda x: re.sub(r" *, *", ",", x[0]), pattern)
        with suppress(bracex.ExpansionLimitException):
            return [os.path.expanduser(x) for x in bracex.expand(pattern)]
        return [pattern]

    @cached_property
    def _paths(self) -> list[str]:
        """Absolute: as typed, and with the links in front of its first wildcard followed."""
        found = []
        for typed in self._typed:
            fixed = _fixed_part(typed)
            start, rest = os.path.join(self._root, fixed), typed[len(fixed) :].strip("/")
            for folder in (os.path.normpath(start), os.path.realpath(start)):
                found.append(os.path.normpath(os.path.join(folder, rest)))
        return list(dict.fromkeys(found))

    @cached_property
    def _narrow(self) -> dict[str, re.Pattern[str]]:
        return {path: re.compile(_with_contents(path)) for path in self._paths}

    @cached_property
    def _broad(self) -> re.Pattern[str]:
        paths = [*self._paths, *(re.sub(r"/\*+$", "", x) for x in self._paths if "/" in x[1:])]
        endings = [f"*{x}" for x in self._typed if re.fullmatch(r"\.\w+", x)]  # `.pem`
        mentions = [x[1:] for x in self._typed if re.match(r"@.", x)]  # as in a prompt
        for typed in (x.rstrip("/") for x in (*self._typed, *endings, *mentions)):
            if typed.startswith("/"):  # as a .gitignore marks the top
                paths += [self._root + typed] * os.path.lexists(self._root + _fixed_part(typed))
            elif typed.partition("/")[0] not in (".", ".."):
                paths.append(f"{self._root}/**/{typed}")
                if not _matches_above(typed, self._root):
                    paths.append(f"/**/{typed}")
        return re.compile("|".join(map(_with_contents, paths)), re.IGNORECASE)

    # Commands, URLs and names

    def touches(self, kind: str, subject: str) -> bool:
        """A part of it is enough."""
        pattern = self.pattern.lower()
        if not pattern:
            return True
        if kind == "fetch":
            return _is_at(subject.lower(), pattern, or_below=True)
        if kind != "execute":
            return _fits(subject.lower(), pattern)
        # This is text that cannot be parsed, so anything that may start a command is taken to.
        pieces = [piece.strip() for piece in _SHELL_SYNTAX.split(subject)]
        bare = (" ".join(re.sub("['\"]", "", piece).split()) for piece in pieces)
        return self.touches_commands({subject, *pieces, *bare})

    def touches_commands(self, commands: Iterable[str]) -> bool:
        """With any arguments, and whatever runs it."""
        forms = {*commands}
        forms |= {_LEAD_IN.sub("", form) for form in forms}
        forms |= {_GITS_OPTIONS.sub("git", form) for form in forms}
        return not self.pattern or any(self._any_use.match(form.lower()) for form in forms)

    def permits(self, kind: str, subject: str) -> bool:
        """It has to match the whole, and nothing may ride along with it."""
        if not self.pattern or subject == self.pattern:
            return True
        if kind == "fetch":
            return _is_at(subject, self.pattern, or_below=False)
        if kind != "execute":
            return _fits(subject.lower(), self.pattern.lower())
        is_plain = not _SHELL_SYNTAX.search(subject)  # it is for a shell that we do not parse
        return is_plain and _fits_command(" ".join(subject.split()), " ".join(self.pattern.split()))

    def permits_command(self, command: Command) -> bool:
        """It has to name each variable that is set: a `*` does not stand for one."""
        if not self.pattern:
            return True
        wanted = self._command
        if len(wanted.settings) != len(command.settings) or bool(wanted.words) != bool(
            command.words
        ):
            return False
        if not all(map(_fits, sorted(command.settings), sorted(wanted.settings))):
            return False
        if wanted.words and re.match(r"[^*/][^/]*$", wanted.words[0]) and "/" in command.words[0]:
            return False  # `pytest*` is not for `pytest/../x`
        return _fits_command(_joined(command.words), _joined(wanted.words))

    def spells_out(self, command: Command) -> bool:
        return command == self._command and not _WILD.search(self.pattern)

    @cached_property
    def _command(self) -> Command:
        try:
            words = shlex.split(self.pattern)
        except ValueError:
            words = self.pattern.split()
        if words[:1] == ["export"] and words[1:] and all(map(SETTING.match, words[1:])):
            del words[0]
        settings = (*takewhile(SETTING.match, words),)
        return Command((*words[len(settings) :],), settings)

    @cached_property
    def _any_use(self) -> re.Pattern[str]:
        pattern = self.pattern.lower()
        start = " ".join((*self._command.settings, *self._command.words)).lower() or pattern
        starts = {start, start.removesuffix(":*"), re.sub(r"^[./][\w./-]*(?<=/)(?=\w)", "", start)}
        patterns = {pattern, *(y for x in starts for y in (x, f"{x} *", x.removesuffix(" *")))}
        return re.compile("|".join(rf"{translate(x)}|{re.escape(x)}\Z" for x in patterns))


def _joined(words: Iterable[str]) -> str:
    """So that a space inside a word is not taken for one between two."""
    return " ".join(word.replace(" ", "\0") for word in words)


def _fits_command(command: str, pattern: str) -> bool:
    if pattern.endswith(":*") and _fits(f"{command} ", f"{pattern[:-2]} *"):
        return True  # in some agents' own rules, any arguments
    return _fits(command, pattern) or command == pattern.removesuffix(" *")


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _fits(text: str, pattern: str) -> bool:
    return text == pattern or re.match(translate(pattern), text) is not None


def _fixed_part(pattern: str) -> str:
    wild = _WILD.search(pattern)
    return os.path.dirname(pattern[: wild.start()]) if wild else pattern


def _with_contents(pattern: str) -> str:
    """A regular expression. `**/` may be no folder, and `[id]` may be a folder's real name."""
    spellings = {pattern, pattern.replace("[", "[[]")}
    for _ in range(min(pattern.count("/**/"), 4)):
        spellings |= {x.replace("/**/", y, 1) for x in spellings for y in ("/", "/*/")}
    return "|".join(translate(y) for x in spellings for y in (x, f"{x.rstrip('/')}/*"))


def _matches_above(name: str, root: str) -> bool:
    """As `src` does for a workspace that lies in ~/src, all of which it is not meant for."""
    return re.match(_with_contents(f"/**/{name}"), f"{root}/x", re.IGNORECASE) is not None


def _plain_host(host: str) -> str:
    host = host.lower().rstrip(".")
    with suppress(UnicodeError):
        return host.encode("idna").decode()
    return host


def _is_at(url: str, pattern: str, *, or_below: bool) -> bool:
    """A pattern may leave out the scheme and the path. `or_below` takes in subdomains and ports."""
    scheme, _, rest = pattern.rpartition("://")
    host, _, path = rest.partition("/")
    try:
        parts = urlsplit(url.replace("\\", "/"))
    except ValueError:
        return or_below
    name, host = _plain_host(parts.hostname or ""), _plain_host(host)
    host = f"*{host}" if host.startswith(".") else host
    asked_host = _plain_host(parts.netloc.rpartition("@")[2])
    usual_port = ":443" if parts.scheme == "https" else ":80"
    is_host = _fits(asked_host, host) or _fits(asked_host, host.removesuffix(usual_port))
    if or_below:
        host = host.removeprefix("*.") if rest.startswith(".") else host
        is_host |= _fits(name, host) or _fits(name, f"*.{host}")
    elif not _fits(parts.scheme, scheme.lower() or "http*"):
        return False
    asked = os.path.normpath(f"/{parts.path.lstrip('/')}") + f"?{parts.query}" * bool(parts.query)
    is_path = re.match(_with_contents(f"/{path}"), asked) or _fits(f"{asked}/", f"/{path}")
    return (is_host and bool(is_path)) or (or_below and _fits(url, pattern))
