"""The shell's own commands."""

import re
import shutil
from functools import partial

from knoot.shell import conditions
from knoot.shell.context import (
    DONE,
    FAILED,
    PRESUMED,
    UNCLEAR,
    Jump,
    Outcome,
    Program,
    Shell,
    Status,
)
from knoot.shell.disk import Kind
from knoot.shell.options import Options
from knoot.shell.text import HOLE, decode_escapes, is_known, lines

_SET_LETTERS = {"e": "errexit", "f": "noglob", "C": "noclobber"}
# Zsh's options, as the settings that we follow.
_ZSH_OPTIONS = {"globdots": "dotglob", "nonomatch": "nonomatch", "shwordsplit": "shwordsplit"} | {
    name: name for name in ("errexit", "noclobber", "noglob", "nullglob", "pipefail")
}
_NOT_FOLLOWED = ("xtrace", "verbose", "nounset")
_CONVERSION = re.compile(r"%[-+ #0-9.]*[a-zA-Z%]")


def cd(shell: Shell, arguments: list[str]) -> Outcome:
    word, *others = Options(arguments).operands or shell.variables.get("HOME", [HOLE])
    word = HOLE if others and shell.is_zsh else word  # it replaces one by the other in the path
    word = shell.variables.get("OLDPWD", [HOLE])[0] if word == "-" else word or "."
    kind = shell.kind(word)
    if kind not in (Kind.FOLDER, None):
        return FAILED
    shell.variables["OLDPWD"], shell.cwd = [shell.cwd], shell.path(word) or HOLE
    return DONE if kind else Outcome(Status.LIKELY)


def pushd(shell: Shell, arguments: list[str]) -> Outcome:
    before = shell.cwd
    if (outcome := cd(shell, arguments or [HOLE])) != FAILED:
        shell.earlier_folders.append(before)
    return outcome


def popd(shell: Shell, _: list[str]) -> Outcome:
    return cd(shell, [shell.earlier_folders.pop()]) if shell.earlier_folders else FAILED


def set_options(shell: Shell, arguments: list[str]) -> Outcome:
    """`set`, and a new shell's own options."""
    ahead = list(arguments)
    while ahead and re.fullmatch(r"[-+]\w+", ahead[0]):
        sign, *letters = list(ahead.pop(0))
        names = {_SET_LETTERS.get(letter, "") for letter in letters}
        if shell.is_zsh:  # whose -f is about its startup files
            names.discard("noglob")
        if ahead and {"o", "O"} & set(letters):
            names.add(_zsh_option(shell, ahead.pop(0)) if shell.is_zsh else ahead.pop(0))
        shell.settings = shell.settings | names if sign == "-" else shell.settings - names
    if ahead:
        shell.variables["@"] = ahead[ahead[0] == "--" :]
    return DONE


def setopt(sign: str, shell: Shell, arguments: list[str]) -> Outcome:
    if not shell.is_zsh:
        return FAILED
    for name in arguments:
        set_options(shell, [f"{sign}o", name])
    return PRESUMED


def _zsh_option(shell: Shell, spelled: str) -> str:
    name = spelled.lower().replace("_", "")
    if name not in _ZSH_OPTIONS and name not in _NOT_FOLLOWED:
        shell.doubt()
    return _ZSH_OPTIONS.get(name, "")


def shopt(shell: Shell, arguments: list[str]) -> Outcome:
    options = Options(arguments)
    if shell.is_zsh:
        return FAILED
    if options.has("-s"):
        shell.settings.update(options.operands)
    elif options.has("-u"):
        shell.settings.difference_update(options.operands)
    return DONE


def shift(shell: Shell, arguments: list[str]) -> Outcome:
    given = shell.variables.get("@", [])
    number = {"1": 1, "2": 2, "3": 3}.get("".join(arguments) or "1")
    shell.variables["@"] = given[number:] if number else [HOLE]
    return DONE if given else FAILED


def export(shell: Shell, arguments: list[str]) -> Outcome:
    shell.exported.update(arguments)
    return DONE


def unset(shell: Shell, arguments: list[str]) -> Outcome:
    shell.variables |= {name: [""] for name in Options(arguments).operands}
    return DONE


def read(shell: Shell, arguments: list[str]) -> Outcome:
    options = Options(arguments, "-a -d -n -N -p -t -u")
    names = options.operands or [options.value("-a") or "REPLY"]
    not_followed = "-a -A -n -N -u" + " -p -k -q" * shell.is_zsh
    if not is_known(shell.stdin.text[:1]) or options.has(not_followed):
        rest = shell.stdin.text.partition(_delimiter(options))[2]
        shell.variables |= {name: [HOLE] for name in names}
        shell.stdin.text = rest or HOLE
        return DONE if rest else UNCLEAR
    line, ended, shell.stdin.text = shell.stdin.text.partition(_delimiter(options))
    separators = "".join(shell.variables.get("IFS", [" \t\n"]))
    parts = [line.strip(re.sub(r"\S", "", separators))]
    if separators and len(names) > 1:
        parts = re.split(f"[{re.escape(separators)}]+", parts[0], maxsplit=len(names) - 1)
    shell.variables |= {name: parts[at : at + 1] or [""] for at, name in enumerate(names)}
    return DONE if ended else FAILED


def mapfile(shell: Shell, arguments: list[str]) -> Outcome:
    if shell.is_zsh:
        return FAILED
    options = Options(arguments, "-d -n -O -s -u")
    items = lines(shell.stdin.take(), _delimiter(options))
    is_plain = options.has("-t -d") and not options.has("-n -O -s -u")
    shell.variables[next(iter(options.operands), "MAPFILE")] = items if is_plain else [HOLE]
    return DONE


def _delimiter(options: Options) -> str:
    given = options.value("-d")
    return "\n" if given is None else given[:1] or "\0"


def echo(shell: Shell, arguments: list[str]) -> Outcome:
    flags = ""
    while arguments and re.fullmatch(r"-[neE]+", arguments[0]):
        flags, arguments = flags + arguments[0], arguments[1:]
    text = " ".join(arguments) + "\n" * ("n" not in flags)
    has_escapes = "E" not in flags if shell.is_zsh else "e" in flags
    return Outcome(output=decode_escapes(text) if has_escapes else text)


def printf(shell: Shell, arguments: list[str]) -> Outcome:
    options = Options(arguments, "-v", in_front=True)
    template, *values = options.operands or [HOLE]

    def convert(found: re.Match[str]) -> str:
        if found[0] == "%%":
            return "%"
        value = values.pop(0) if values else ""
        return value if found[0] in ("%s", "%d") else HOLE

    text, left = "", None
    while left is None or 0 < len(values) < left:  # the template is used again while values last
        left = len(values)
        text += _CONVERSION.sub(convert, decode_escapes(template))
    if name := options.value("-v"):
        shell.variables[name], text = [text], ""
    return Outcome(output=text)


def command(shell: Shell, arguments: list[str]) -> Outcome:
    options = Options(arguments, in_front=True)
    return which(shell, options.operands) if options.has("-v -V") else shell.run(options.operands)


def which(_: Shell, arguments: list[str]) -> Outcome:
    """The agent's PATH may have more than ours, so not finding a program proves nothing."""
    found = [is_known(name) and shutil.which(name) for name in Options(arguments).operands]
    return Outcome(Status.LIKELY, f"{found[0]}\n") if found and all(found) else UNCLEAR


def exec_(shell: Shell, arguments: list[str]) -> Outcome:
    if not arguments:
        return PRESUMED  # its redirects take the output of all that follows
    raise Jump("exit", shell.run(Options(arguments, "-a", in_front=True).operands).status)


def trap(shell: Shell, arguments: list[str]) -> Outcome:
    if len(arguments) < 2 or arguments[0] in ("", "-"):
        return DONE
    if not {"EXIT", "0"} & set(arguments[1:]):
        return shell.unreadable()
    return Outcome(output=shell.apart(lambda child: child.follow_script(arguments[0])).output)


def source(shell: Shell, arguments: list[str]) -> Outcome:
    is_piped = bool(arguments) and shell.kind(arguments[0]) is Kind.DEVICE
    return shell.follow_script(shell.text(arguments[0])) if is_piped else shell.unreadable()


def jump(keyword: str, _: Shell, arguments: list[str]) -> Outcome:
    code = "".join(arguments)
    raise Jump(keyword, Status.of(code == "0" if code.isdecimal() else None))


TABLE: dict[str, Program] = {
    ": true declare local readonly typeset umask ulimit wait disown": lambda *_: DONE,
    "false": lambda *_: FAILED,
    "test": lambda shell, arguments: Outcome(conditions.evaluate(shell, arguments)),
    "[": lambda shell, arguments: Outcome(conditions.evaluate(shell, arguments[:-1])),
    "pwd": lambda shell, _: Outcome(output=f"{shell.cwd}\n"),
    "eval": lambda shell, arguments: shell.follow_script(" ".join(arguments)),
    "builtin": lambda shell, arguments: shell.run(arguments),
    "cd": cd,
    "pushd": pushd,
    "popd": popd,
    "set": set_options,
    "shopt": shopt,
    "setopt": partial(setopt, "-"),
    "unsetopt": partial(setopt, "+"),
    "emulate": lambda shell, _: shell.doubt(),
    "shift": shift,
    "export": export,
    "unset": unset,
    "read": read,
    "mapfile readarray": mapfile,
    "echo": echo,
    "printf": printf,
    "command": command,
    "which type hash": which,
    "exec": exec_,
    "trap": trap,
    "source .": source,
    **{keyword: partial(jump, keyword) for keyword in ("exit", "return", "break", "continue")},
}
