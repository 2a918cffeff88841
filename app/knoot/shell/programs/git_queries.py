"""Git commands that leave files alone. What they print is worked out for the watched files only."""

import os
from functools import partial

from knoot.git.files import read_bytes
from knoot.git.index import Index, is_blob_of
from knoot.git.pathspec import Pathspecs
from knoot.git.worktree import Worktree, find_root
from knoot.shell.context import PRESUMED, UNCLEAR, Outcome, Shell, Status
from knoot.shell.effects import How
from knoot.shell.options import Options
from knoot.shell.programs import grep
from knoot.shell.text import ARCHIVE_OF, HOLE, OF_THIS_TREE, is_known, unlines

_QUERIES = """
    archive blame cat-file check-attr check-ignore cherry count-objects describe diff diff-files
    diff-index diff-tree for-each-ref fsck grep hash-object help log ls-files ls-remote ls-tree
    merge-base name-rev range-diff rev-list rev-parse shortlog show show-branch show-ref status var
    version whatchanged
"""
_BOOKKEEPING = """
    branch config fetch gc notes push reflog remote symbolic-ref tag update-index update-ref
"""
_LOOKING_VERBS = {
    "notes": ("", "list", "show"),
    "reflog": ("", "show", "list", "exists"),
    "remote": ("", "show", "get-url"),
    "stash": ("list", "show"),
    "submodule": ("", "status", "summary"),
    "worktree": ("list",),
}
_REF_FILTERS = "--contains --no-contains --merged --no-merged --points-at --sort --format"
_REF_LISTING = f"{_REF_FILTERS} -l --list -a --all -r --remotes -v --verbose -n --show-current"


def only_looks(name: str, arguments: list[str]) -> bool:
    """Whether it is sure to leave the index, the refs and the worktrees as they are."""
    if name in _QUERIES.split():
        return True
    options = Options(arguments, f"{_REF_FILTERS} -m --message -n")
    if not is_known(*arguments):
        return False
    if name in ("branch", "tag"):
        is_listing = options.has("-l --list") or not options.operands
        return is_listing and options.has_only(_REF_LISTING)
    if name == "symbolic-ref":
        return len(options.operands) == 1 and not options.has("-d --delete")
    if name == "stash":  # whose verb comes first, or else it is `push`
        return "".join(arguments[:1]) in _LOOKING_VERBS[name]
    return "".join(options.operands[:1]) in _LOOKING_VERBS.get(name, ())


def answer(shell: Shell, name: str, arguments: list[str]) -> Outcome | None:
    """None if it is no such command."""
    if name not in (_QUERIES + _BOOKKEEPING).split():
        return None
    options = Options(arguments, "--output" + " -o" * (name == "archive"))
    for target in options.values("--output -o" if name == "archive" else "--output"):
        shell.write(target, How.REPLACE)
    runners = ("--ext-d", "--open", "--upload", *["-O"] * (name == "grep"))  # git takes prefixes
    if any(option.startswith(runners) for option, _ in options.given):
        return shell.unreadable()
    root = find_root(shell.cwd) if is_known(shell.cwd, *arguments) else None
    if root and name == "grep":
        return grep.git_grep(shell, arguments, partial(_from_here, shell, root))
    if root and name == "rev-parse" and arguments == ["--show-toplevel"]:
        return Outcome(Status.LIKELY, f"{root}\n")
    if root and name in _LISTINGS and shell.disk.may_look():
        return _LISTINGS[name](shell, root, options)
    return UNCLEAR if options.has("--quiet --exit-code --verify") or name == "grep" else PRESUMED


def _ls_files(shell: Shell, root: str, options: Options) -> Outcome:
    if not options.has_only("-z -m --modified"):
        return PRESUMED
    names = _from_here(shell, root, options.operands, only_changed=options.has("-m --modified"))
    return _listing(names, options)


def _diff(shell: Shell, root: str, options: Options) -> Outcome:
    pathspecs = options.operands[options.operands[:1] == ["HEAD"] :]
    is_plain = options.has_only("-z --name-only --quiet --exit-code")
    changed = _tracked(shell, root, pathspecs, only_changed=True) if is_plain else []
    if options.has("--quiet --exit-code"):
        return Outcome(Status.FAILED if changed else Status.UNKNOWN, HOLE)
    if options.has("--name-only"):
        return _listing(changed, options)
    headers = (f"--- a/{path}\n+++ b/{path}" for path in changed)
    return Outcome(Status.LIKELY, OF_THIS_TREE + unlines(headers))


def _archive(shell: Shell, root: str, options: Options) -> Outcome:
    names = [] if options.given else _from_here(shell, root, options.operands[1:])
    return Outcome(Status.LIKELY, ARCHIVE_OF + unlines(names))


def _listing(names: list[str], options: Options) -> Outcome:
    return Outcome(Status.LIKELY, unlines([HOLE, *names], "\0" if options.has("-z") else "\n"))


def _from_here(
    shell: Shell, root: str, pathspecs: list[str], only_changed: bool = False
) -> list[str]:
    paths = _tracked(shell, root, pathspecs or ["."], only_changed=only_changed)
    return [os.path.relpath(f"{root}/{path}", shell.cwd) for path in paths]


def _tracked(shell: Shell, root: str, pathspecs: list[str], *, only_changed: bool) -> list[str]:
    index, wanted, found = Index(Worktree(root)), Pathspecs(root, shell.cwd, pathspecs), []
    for real_path in shell.disk.watched_in(root):
        path = os.path.relpath(real_path, root)
        blob = index.blob(path) if wanted.match(path) else None
        if blob and not (only_changed and is_blob_of(blob, read_bytes(real_path))):
            found.append(path)
    return found


_LISTINGS = {"ls-files": _ls_files, "diff": _diff, "archive": _archive}
