"""What the words of a parsed command stand for, as far as that is sure before it runs."""

import glob
import os
import re
from collections.abc import Iterable
from itertools import islice

from msgspec import Struct

from knoot.shell import tree as t
from knoot.shell.text import is_known

MAX_MATCHES = 2_000
_STATUSES = ("?", "PIPESTATUS", "pipestatus")
# Another user's home, braces that make several words or set a variable, and zsh's `=program`.
_EXPANDS = re.compile(r"^~(?!/|$)|\{.*(,|\.\.).*\}|^\{\w+\}$|^=[^=]", re.DOTALL)
_QUOTED = "\0"


class Argument(Struct, frozen=True):
    text: str  # without its quotes, and with `$NAME` for what is not known
    bare: str = ""  # the same, with a NUL for each piece that is quoted
    is_known: bool = True
    is_printable: bool = True  # it shows nothing but itself, a status or a command's output

    @property
    def is_glob(self) -> bool:
        return re.search(r"[*?]|\[.*\]", self.bare, re.DOTALL) is not None

    @property
    def path(self) -> str:
        return os.path.expanduser(self.text) if self.bare.startswith("~") else self.text


def argument_of(word: t.Word) -> Argument:
    text, bare, unknown = "", "", list[t.Part]()
    for part in word:
        match part:
            case t.Text(typed, quoted=False):
                text += re.sub(r"\\(.)", r"\1", typed)
                bare += re.sub(r"\\.", _QUOTED, typed)
                continue
            case t.Text(typed):
                text += typed
            case t.Output(body, quoted=True) if (printed := _printed_by(body)) is not None:
                text += printed
            case _:
                text += f"${{{part.name}}}" if isinstance(part, t.Variable) else "${}"
                unknown.append(part)
        bare += _QUOTED
    is_plain = is_known(text) and not _EXPANDS.search(bare)
    has_subscript = bool(unknown) and "}[" in text  # in which zsh can set a variable
    is_printable = is_plain and not has_subscript and all(map(_is_printable, unknown))
    return Argument(text, bare, is_plain and not unknown, is_printable)


def commands_in(word: t.Word) -> list[t.Statement]:
    """Those that run while it is expanded."""
    found: list[t.Statement] = []
    for part in word:
        match part:
            case t.Output(body) | t.Pipe(body):
                found.append(body)
            case t.Opaque(nested):
                found += nested
            case t.Variable(operands=operands):
                found += [x for operand in operands for x in commands_in(operand)]
    return found


def expanded(arguments: Iterable[Argument], cwd: str) -> list[str] | None:
    """As the program gets them. None where shells differ, or a pattern matches nothing."""
    words = []
    for argument in arguments:
        bare = argument.bare
        if not argument.is_known or "~" in bare[1:] or "**" in bare:
            return None
        if not argument.is_glob or bare.startswith("--include="):
            words.append(argument.path)
        elif _QUOTED in bare or "[" in bare:
            return None
        elif 0 < len(found := _matches(argument.path, cwd)) < MAX_MATCHES:
            words += found
        else:
            return None
    return words


def named_in(texts: Iterable[str], cwd: str) -> list[str]:
    """The files that a command's arguments seem to name, on the disk or in a commit."""
    names = []
    for text in texts:  # which may be a program in any language
        bare = re.sub(r"""['"\\]""", "", re.sub(r"\$\{?HOME\b\}?", "~", text))
        names += [text, *re.findall(r"[^\s;&|<>()`=@]+", bare)]
    paths = []
    for name in dict.fromkeys(names):
        paths += [os.path.join(cwd, x) for x in _matches(os.path.expanduser(name), cwd)]
        if committed := re.fullmatch(r"[\w./^~{}-]*:([^/:][^:\s]*)", name):
            paths.append(os.path.join(cwd, committed[1]))
    return paths


def _matches(pattern: str, cwd: str) -> list[str]:
    return sorted(islice(glob.iglob(pattern, root_dir=cwd), MAX_MATCHES))


def _is_printable(part: t.Part) -> bool:
    if isinstance(part, t.Variable):
        return part.name in _STATUSES and not part.operator
    return isinstance(part, t.Output) and part.quoted  # or its output would be a pattern


def _printed_by(body: t.Statement) -> str | None:
    """The text of `$(cat <<'EOF' ...)`, which is how agents write a long message."""
    match body:
        case t.Block((t.Redirected(t.Command(words, ()), (t.Redirect("", "<<", content),)),)):
            message = argument_of(content)
            if words == ((t.Text("cat", quoted=False),),) and message.is_known:
                return message.text.rstrip("\n")
    return None
