"""Programs that make, copy, move and remove files."""

import os
from collections.abc import Callable
from functools import partial

from knoot.git.files import is_within
from knoot.shell.context import DONE, FAILED, Outcome, Program, Shell, together
from knoot.shell.disk import Entry, Kind
from knoot.shell.effects import How
from knoot.shell.options import Options
from knoot.shell.text import HOLE, is_known, matches

# Each is given a source and its target.
_Carries = Callable[[str, str], Outcome]
_Skips = Callable[[str, str], bool]
_COPY_OPTIONS = "-t --target-directory -S --suffix"
_RSYNC_OPTIONS = "-e --rsh --exclude --include --filter -f --exclude-from --files-from"


def rm(shell: Shell, arguments: list[str]) -> Outcome:
    options = Options(arguments)
    if _is_declined(shell, options):
        return DONE

    def remove(word: str) -> Outcome:
        if os.path.basename(word.rstrip("/")) in (".", ".."):
            return FAILED
        if options.has("-f --force") and shell.kind(word, follow=False) is Kind.MISSING:
            return DONE
        return shell.remove(word, recursive=options.has("-r -R --recursive"))

    return together(map(remove, options.operands))


def rmdir(shell: Shell, arguments: list[str]) -> Outcome:
    shell.side_effect()
    return together(remove_if_empty(shell, word) for word in Options(arguments).operands)


def remove_if_empty(shell: Shell, word: str) -> Outcome:
    path = shell.path(word, follow=False)
    is_empty = path and shell.disk.kind(path) is Kind.FOLDER and not shell.disk.names(path)
    return shell.remove(word, recursive=True) if is_empty else FAILED


def mkdir(shell: Shell, arguments: list[str]) -> Outcome:
    options = Options(arguments, "-m --mode")
    shell.side_effect()
    paths = [path for word in options.operands if (path := shell.path(word))]
    is_taken = any(shell.disk.kind(path) is not Kind.MISSING for path in paths)
    for path in paths:
        _make_folders(shell, path)
    return FAILED if is_taken and not options.has("-p --parents") else DONE


def _make_folders(shell: Shell, path: str) -> None:
    if shell.disk.kind(path) is Kind.MISSING:
        _make_folders(shell, os.path.dirname(path))
        shell.change(path, Entry(Kind.FOLDER), How.REPLACE)


def touch(shell: Shell, arguments: list[str]) -> Outcome:
    options = Options(arguments, "-d -r -t --date --reference")
    shell.side_effect()
    new = [x for x in options.operands if shell.kind(x) in (Kind.MISSING, None)]
    return together(shell.write(x, How.EDIT, "") for x in new if not options.has("-c --no-create"))


def mktemp(shell: Shell, arguments: list[str]) -> Outcome:
    options, path = Options(arguments, "-p"), f"/tmp/knoot-mktemp-{shell.findings.steps}"
    if arguments:  # it may be told to make it in the tree
        shell.side_effect()
    shell.disk.put(path, Entry(Kind.FOLDER if options.has("-d --directory") else Kind.FILE, ""))
    return Outcome(output=f"{path}\n")


def tee(shell: Shell, arguments: list[str]) -> Outcome:
    options, text = Options(arguments), shell.stdin.take()
    if options.has("-a --append"):
        writes = [shell.write(word, How.EDIT) for word in options.operands if text]
    else:
        writes = [shell.write(word, How.REPLACE, text) for word in options.operands]
    return Outcome(together(writes).status, text)


def dd(shell: Shell, arguments: list[str]) -> Outcome:
    given = dict(argument.partition("=")[::2] for argument in arguments)
    if shell.kind(given.get("if", os.devnull)) is Kind.MISSING:
        return FAILED
    if "of" not in given:
        return Outcome(output=HOLE)
    is_partial = "notrunc" in given.get("conv", "") or "seek" in given
    return shell.write(given["of"], How.EDIT if is_partial else How.REPLACE)


def truncate(shell: Shell, arguments: list[str]) -> Outcome:
    options = Options(arguments, "-s --size -r --reference")
    how = How.REPLACE if options.value("-s --size") == "0" else How.EDIT
    return together(shell.write(word, how) for word in options.operands)


def cp(shell: Shell, arguments: list[str]) -> Outcome:
    options = Options(arguments, _COPY_OPTIONS)
    if options.has("--attributes-only"):
        return shell.side_effect()
    if options.has("-s --symbolic-link -l --link") and not options.has("-f --force"):
        options.given.append(("-n", ""))  # a link is not made over a file
    return _transfer(shell, options, partial(_copy, shell, options))


def install(shell: Shell, arguments: list[str]) -> Outcome:
    options = Options(arguments, f"{_COPY_OPTIONS} -m --mode -o --owner -g --group")
    if options.has("-d --directory"):
        return mkdir(shell, ["-p", "--", *options.operands])
    return _transfer(shell, options, partial(_copy, shell, options))


def mv(shell: Shell, arguments: list[str]) -> Outcome:
    options = Options(arguments, _COPY_OPTIONS)

    def move(source: str, target: str) -> Outcome:
        origin, place = (shell.path(word, follow=False) for word in (source, target))
        if origin and place and is_within(place, origin):
            return FAILED
        if place and shell.disk.kind(place) is Kind.FOLDER and shell.disk.names(place):
            return FAILED
        if _is_spared(shell, options, source, target):
            return DONE
        _copy_tree(shell, source, target, lambda *_: False, follow=False)
        return shell.move_away(source, target)

    return _transfer(shell, options, move)


def ln(shell: Shell, arguments: list[str]) -> Outcome:
    options = Options(arguments, _COPY_OPTIONS)
    is_symbolic = options.has("-s --symbolic")
    if len(options.operands) == 1 and not options.has("-t --target-directory"):
        options.operands.append(".")

    def link(source: str, target: str) -> Outcome:
        path = shell.path(target, follow=False)
        if path is None:
            return shell.unlisted()
        is_taken = shell.disk.kind(path) is not Kind.MISSING
        if is_taken and not options.has("-f --force -b --backup"):
            return FAILED
        leads_to = source if is_symbolic and not options.has("-r") else shell.path(source)
        return shell.change(path, Entry(Kind.LINK, leads_to or HOLE), How.REPLACE)

    return _transfer(shell, options, link, needs_source=not is_symbolic)


def rsync(shell: Shell, arguments: list[str]) -> Outcome:
    options = Options(arguments, _RSYNC_OPTIONS)
    if options.has("-n --dry-run --list-only") or len(options.operands) < 2:
        return DONE
    is_remote = any(":" in word.partition("/")[0] for word in options.operands)
    if is_remote or options.has("--include --filter -f --exclude-from --files-from -R -u"):
        return shell.unreadable()
    *sources, destination = options.operands

    def is_left_out(path: str) -> bool:
        patterns = [pattern.strip("/") for pattern in options.values("--exclude")]
        return any(matches(f"/{path}/", f"*/{pattern}/*") for pattern in patterns)

    def is_skipped(source: str, target: str) -> bool:
        is_kept = options.has("--ignore-existing") and shell.kind(target) is Kind.FILE
        return is_kept or is_left_out(source) or shell.path(source) == shell.path(target)

    for source in sources:
        is_folder = shell.kind(source) is Kind.FOLDER
        if is_folder and not options.has("-a --archive -r --recursive"):
            continue
        target = destination
        if is_folder or len(sources) > 1 or shell.kind(destination) is Kind.FOLDER:
            target = os.path.join(destination, os.path.basename(source))
        if is_folder and any(name.startswith("--del") for name, _ in options.given):
            for name in set(_below(shell, target)) - set(_below(shell, source)):
                if not is_left_out(name):
                    shell.remove(f"{target}/{name}")
        _copy_tree(shell, source, target, is_skipped, follow=False)
        for name in _below(shell, source) if options.has("--remove-source-files") else ():
            shell.move_away(*(os.path.join(x, name) if name else x for x in (source, target)))
    return DONE


def _transfer(
    shell: Shell, options: Options, carry: _Carries, *, needs_source: bool = True
) -> Outcome:
    """Pair each source with its destination, as `cp`, `mv`, `ln` and `install` all do."""
    sources, folder = options.operands, options.value("-t --target-directory")
    if folder is None:
        if len(sources) < 2:
            return FAILED if is_known(*sources) else shell.unlisted()
        *sources, last = sources
        is_folder = shell.kind(last) is Kind.FOLDER and not options.has("-T --no-target-directory")
        if is_folder or (len(sources) > 1 and shell.kind(last) is None):
            folder = last
        elif len(sources) > 1 and is_known(*sources):
            return FAILED

    def transfer(source: str) -> Outcome:
        if needs_source and shell.kind(source, follow=False) is Kind.MISSING:
            return FAILED
        name = source if options.has("--parents") else os.path.basename(source.rstrip("/"))
        return carry(source, last if folder is None else f"{folder}/{name}")

    return together(map(transfer, sources))


def _copy(shell: Shell, options: Options, source: str, target: str) -> Outcome:
    if shell.kind(source) is Kind.FOLDER and not options.has("-r -R -a --recursive --archive"):
        return FAILED
    return _copy_tree(shell, source, target, partial(_is_spared, shell, options))


def _copy_tree(
    shell: Shell, source: str, target: str, is_skipped: _Skips, *, follow: bool = True
) -> Outcome:
    if (origin := shell.path(source)) and origin == shell.path(target):
        return FAILED
    pairs = [(source, target)]
    if shell.kind(source) is Kind.FOLDER:
        if shell.kind(target) is Kind.FILE:
            return FAILED
        pairs = [(f"{source}/{name}", f"{target}/{name}") for name in _below(shell, source)]
    for one, other in pairs:
        if not is_skipped(one, other):
            _make_folders(shell, shell.path(os.path.dirname(other) or ".") or "/")
            shell.write(other, How.REPLACE, follow=follow)
    return DONE


def _below(shell: Shell, word: str) -> list[str]:
    top = shell.path(word)
    return [path[len(top) + 1 :] for path in shell.files_to_change(word)] if top else []


def _is_spared(shell: Shell, options: Options, source: str, target: str) -> bool:
    """Whether an option keeps a file that is already there."""
    if shell.kind(target) is not Kind.FILE:
        return False
    update = options.value("-u --update")
    if options.has("-n --no-clobber") or update == "none" or _is_declined(shell, options):
        return True
    if update not in ("", "older"):
        return False
    try:
        times = [os.stat(shell.path(word) or "").st_mtime_ns for word in (source, target)]
    except OSError:
        return False
    return times[0] <= times[1]


def _is_declined(shell: Shell, options: Options) -> bool:
    """An agent's command has nobody to answer a prompt, unless the answer is piped in."""
    last = [name for name, _ in options.given if name in ("-i", "--interactive", "-f", "--force")]
    return last[-1:] in (["-i"], ["--interactive"]) and not shell.stdin.text.lower().startswith("y")


TABLE: dict[str, Program] = {
    "rm unlink": rm,
    "trash trash-put rimraf": lambda shell, arguments: rm(shell, ["-rf", *arguments]),
    "rmdir": rmdir,
    "mkdir": mkdir,
    "touch": touch,
    "mktemp": mktemp,
    "tee sponge": tee,
    "dd": dd,
    "truncate": truncate,
    "cp": cp,
    "install": install,
    "mv": mv,
    "ln": ln,
    "rsync": rsync,
}
