"""Programs that pack and unpack files."""

import os
import tarfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from msgspec import Struct

from knoot.shell.context import FAILED, PRESUMED, Outcome, Program, Shell, Status, together
from knoot.shell.disk import MAX_NAMES, MAX_TEXT_BYTES, Kind
from knoot.shell.effects import How
from knoot.shell.options import Options
from knoot.shell.text import ARCHIVE_OF, lines, matches, unlines

_TAR_OPTIONS = "-f --file -C --directory --exclude -T --files-from -X --strip-components"


class Packer(Struct, frozen=True):
    """Replaces each file with a compressed one, or the other way round."""

    suffix: str
    unpacks: bool = False
    keeps: bool = False  # the original, unless told `--rm`

    def __call__(self, shell: Shell, arguments: list[str]) -> Outcome:
        options = Options(arguments, "-S --suffix -T -o")
        if options.has("-c --stdout --to-stdout -t --test -l --list"):
            return PRESUMED
        words = options.operands
        if options.has("-r --recursive"):
            words = [x for word in words for x in shell.files_to_change(word)]
        return together(self._convert(shell, options, word) for word in words)

    def _convert(self, shell: Shell, options: Options, word: str) -> Outcome:
        unpacks = self.unpacks or options.has("-d --decompress")
        result = word.removesuffix(self.suffix) if unpacks else word + self.suffix
        is_in_the_way = shell.kind(result) is Kind.FILE and not options.has("-f --force")
        if is_in_the_way or shell.kind(word) in (Kind.MISSING, Kind.FOLDER):
            return FAILED
        outcome = shell.write(result := options.value("-o") or result, How.REPLACE)
        if options.has("--rm") or not (self.keeps or options.has("-k --keep")):
            shell.move_away(word, result)
        return outcome


def tar(shell: Shell, arguments: list[str]) -> Outcome:
    if arguments and not arguments[0].startswith("-"):  # as in `tar cfz ARCHIVE`
        letters = sorted(arguments[0], key=lambda letter: letter == "f")
        arguments = ["-" + "".join(letters), *arguments[1:]]
    options = Options(arguments, _TAR_OPTIONS)
    archive, folder = options.value("-f --file") or "-", options.value("-C --directory") or "."
    if options.has("-t --list -d --diff -O --to-stdout"):
        return PRESUMED
    if not options.has("-x --extract --get"):
        tops = {word: shell.path(os.path.join(folder, word)) or "" for word in options.operands}
        is_listable = not options.has("--exclude -X -T --transform") and shell.disk.may_look()
        content = ARCHIVE_OF + unlines(
            word + path.removeprefix(top)
            for word, top in tops.items()
            for path in (shell.disk.files_in(top) if is_listable else ())
        )
        outcome = Outcome(Status.LIKELY, content)
        if archive != "-":
            outcome = shell.write(archive, How.REPLACE, content)
        for word in options.operands if options.has("--remove-files") else ():
            shell.move_away(os.path.join(folder, word), archive)
        return outcome
    if options.has("--strip-components --exclude -k --keep-old-files --skip-old-files --transform"):
        return shell.unreadable()
    return _unpack(shell, archive, _tar_members, options.operands, folder)


def zip_(shell: Shell, arguments: list[str]) -> Outcome:
    options = Options(arguments, "-x -i -P")
    archive, *sources = options.operands or ["-"]
    outcome = PRESUMED if archive == "-" else shell.write(archive, How.EDIT)
    for word in sources if options.has("-m --move") else ():
        if options.has("-r") or shell.kind(word) is not Kind.FOLDER:
            shell.move_away(word, archive)
    return outcome


def unzip(shell: Shell, arguments: list[str]) -> Outcome:
    options = Options(arguments, "-d -x -P")
    if options.has("-l -t -p -c -v -Z") or not options.operands:
        return PRESUMED
    if options.has("-j -x") or not options.has("-o"):
        return shell.unreadable()
    archive, *wanted = options.operands
    return _unpack(shell, archive, _zip_members, wanted, options.value("-d") or ".")


def _unpack(
    shell: Shell, archive: str, list_files: Callable[[str], list[str]], wanted: list[str], to: str
) -> Outcome:
    members = _members(shell, archive, list_files)
    return together(
        shell.write(f"{to}/{name}", How.REPLACE, follow=False)
        for name in members
        if not wanted or any(matches(f"{name}/", f"{x.rstrip('/')}/*") for x in wanted)
    )


def _members(shell: Shell, archive: str, list_files: Callable[[str], list[str]]) -> list[str]:
    path = shell.path(archive) or ""
    if archive == "-" or path in shell.findings.effects.writes:
        shell.unlisted()
        content = shell.text(archive)
        return lines(content.removeprefix(ARCHIVE_OF)) if content.startswith(ARCHIVE_OF) else []
    with suppress(OSError, EOFError, ValueError, tarfile.TarError, zipfile.BadZipFile):
        is_small = os.path.isfile(path) and os.path.getsize(path) <= MAX_TEXT_BYTES
        if is_small and not shell.disk.is_stale and len(members := list_files(path)) < MAX_NAMES:
            return members
    shell.unreadable()
    return []


def _tar_members(path: str) -> list[str]:
    with tarfile.open(path) as archive:
        return [member.name for member in islice(archive, MAX_NAMES) if not member.isdir()]


def _zip_members(path: str) -> list[str]:
    with zipfile.ZipFile(path) as archive:
        return [name for name in archive.namelist() if not name.endswith("/")]


TABLE: dict[str, Program] = {
    "gzip pigz": Packer(".gz"),
    "gunzip": Packer(".gz", unpacks=True),
    "bzip2": Packer(".bz2"),
    "bunzip2": Packer(".bz2", unpacks=True),
    "xz": Packer(".xz"),
    "unxz": Packer(".xz", unpacks=True),
    "zstd": Packer(".zst", keeps=True),
    "tar": tar,
    "zip": zip_,
    "unzip": unzip,
}
