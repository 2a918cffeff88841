"""What each git command would do to commits, branches and worktrees."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from msgspec.structs import astuple

from knoot.git.worktree import BRANCH_PREFIX
from knoot.shell import ref_actions as ref
from knoot.shell.context import Shell
from knoot.shell.options import Options
from knoot.shell.programs import git_trees
from knoot.shell.text import is_known

Actions = Iterator[ref.RefAction]

COMMIT_OPTIONS = "-m --message -F --file -C -c -t --author --date --fixup --squash --trailer"
_STRATEGY = "-X --strategy --strategy-option"
# Those that take a value. The same letter is a plain switch in another of these commands.
_VALUED = {
    "am": "-C -p --directory --exclude --include",
    "cherry-pick": f"{_STRATEGY} -m --mainline",
    "merge": f"{_STRATEGY} -s -m --message -F --file --into-name",
    "pull": f"{_STRATEGY} -s --depth",
    "rebase": f"{_STRATEGY} -s -C -x --exec --onto",
    "revert": f"{_STRATEGY} -m --mainline",
}
_NOT_STARTING = "--abort --quit --continue --skip --edit-todo --show-current-patch"
_LISTING = "-l --list --contains --no-contains --merged --no-merged --points-at"
_MOVING_HEAD = (ref.Commit, ref.Rebase, ref.Reset, ref.SetRef, ref.Switch, ref.Unclear)
_IDLE_EDITORS = ("true", ":", "cat", "/bin/true", "/usr/bin/true")


def note(shell: Shell, name: str, arguments: list[str]) -> None:
    """Called for every git command, before its effect on files is worked out."""
    is_new = shell.findings.is_in_new_repository(shell.cwd)
    if name not in _READERS or is_new or not is_known(shell.cwd):
        return
    for action in _READERS[name](shell, arguments):
        if shell.is_sure and _is_spelled_out(action):
            shell.findings.effects.refs.append(action)
            continue
        shell.findings.lacked_value = True
        if isinstance(action, _MOVING_HEAD):
            shell.findings.effects.refs.append(ref.Unclear(shell.cwd))


def options_of(name: str, arguments: list[str]) -> Options:
    """Of a command that brings in other commits."""
    return Options(arguments, _VALUED[name], attached="-S")


def _is_spelled_out(action: ref.RefAction) -> bool:
    words = [value for value in astuple(action) if isinstance(value, str)]
    return is_known(*words, *(action.refspecs if isinstance(action, ref.Push) else ()))


def _add(shell: Shell, arguments: list[str]) -> Actions:
    options = Options(arguments)
    is_all = options.has("-A --all -u --update") and not options.operands
    if is_all or {".", ":/"} & set(options.operands):
        yield ref.StageAll(shell.cwd)


def _commit(shell: Shell, arguments: list[str]) -> Actions:
    options = Options(arguments, COMMIT_OPTIONS, attached="-S -u")
    if options.has("--dry-run"):
        return
    subject = "".join(options.values("-m --message")[:1]).strip().partition("\n")[0]
    yield ref.Commit(
        shell.cwd,
        subject if is_known(subject) else "",
        amends=options.has("--amend"),
        takes="paths" if options.operands else "all" if options.has("-a --all") else "index",
    )


def _replay(name: str, shell: Shell, arguments: list[str]) -> Actions:
    options = options_of(name, arguments)
    for word in options.operands if name == "cherry-pick" else ():
        yield ref.Merge(shell.cwd, word.rpartition("..")[2])
    if not options.has("--abort --quit -n --no-commit"):
        yield ref.Commit(shell.cwd, takes="paths")


def _reset(shell: Shell, arguments: list[str]) -> Actions:
    options = Options(arguments)
    if len(options.operands) != 1 or options.dashes_at == 0 or options.has("-p --patch"):
        return
    if options.has("--hard --merge --keep"):
        yield ref.Reset(shell.cwd, options.operands[0], "nothing")
    elif options.has("--soft"):
        yield ref.Reset(shell.cwd, options.operands[0], "index")
    else:
        yield ref.Reset(shell.cwd, options.operands[0], "files")


def _checkout(shell: Shell, arguments: list[str]) -> Actions:
    options = Options(arguments, "-b -B --orphan")
    names_files = len(options.operands) > (1 if options.dashes_at is None else options.dashes_at)
    if not names_files and not options.has("-p --patch"):
        yield from _switch_to(shell, options, create="-b", force="-B")


def _switch(shell: Shell, arguments: list[str]) -> Actions:
    options = Options(arguments, "-c -C --create --force-create --orphan")
    yield from _switch_to(shell, options, create="-c --create", force="-C --force-create")


def _switch_to(shell: Shell, options: Options, *, create: str, force: str) -> Actions:
    revision = revision_of(next(iter(options.operands), "HEAD"))
    if orphan := options.value("--orphan"):
        yield ref.Switch(shell.cwd, orphan, is_orphan=True)
    elif branch := options.value(f"{create} {force}"):
        yield ref.SetRef(shell.cwd, BRANCH_PREFIX + branch, revision, options.has(force))
        yield ref.Switch(shell.cwd, branch)
    elif options.operands or options.has("-d --detach"):
        yield ref.Switch(shell.cwd, revision, detaches=options.has("-d --detach"))


def _branch(shell: Shell, arguments: list[str]) -> Actions:
    options = Options(arguments, "-u --set-upstream-to --sort --format")
    names, is_forced = options.operands, options.has("-f --force -D -M -C")
    if not names or options.has(f"{_LISTING} -u --set-upstream-to --unset-upstream"):
        return
    old = names[0] if len(names) > 1 else ""
    if options.has("-d --delete -D"):
        if is_forced and not options.has("-r --remotes"):  # else git checks that it is merged
            yield from (ref.DeleteRef(shell.cwd, BRANCH_PREFIX + name) for name in names)
    elif options.has("-m --move -M"):
        yield ref.RenameBranch(shell.cwd, old, names[-1], is_forced)
    elif options.has("-c --copy -C"):
        yield ref.SetRef(shell.cwd, BRANCH_PREFIX + names[-1], old or "HEAD", is_forced)
    elif not options.has("-a --all -r --remotes --edit-description"):
        yield ref.SetRef(shell.cwd, BRANCH_PREFIX + names[0], [*names, "HEAD"][1], is_forced)


def _tag(shell: Shell, arguments: list[str]) -> Actions:
    options = Options(arguments, "-m --message -F --file -u --sort --format", attached="-n")
    tags = [f"refs/tags/{name}" for name in options.operands]
    if options.has("-d --delete"):
        yield from (ref.DeleteRef(shell.cwd, tag) for tag in tags)
    elif tags and not options.has(f"{_LISTING} -n -v --verify"):
        revision = [*options.operands, "HEAD"][1]
        yield ref.SetRef(shell.cwd, tags[0], revision, options.has("-f --force"))


def _update_ref(shell: Shell, arguments: list[str]) -> Actions:
    options = Options(arguments, "-m")
    if options.has("--stdin"):
        yield ref.Unclear(shell.cwd)
    elif options.operands and options.has("-d"):
        yield ref.DeleteRef(shell.cwd, options.operands[0])
    elif len(options.operands) > 1:
        yield ref.SetRef(shell.cwd, options.operands[0], options.operands[1])


def _merge(shell: Shell, arguments: list[str]) -> Actions:
    options = options_of("merge", arguments)
    if not options.has(_NOT_STARTING):
        for word in options.operands or ["@{upstream}"]:
            yield ref.Merge(shell.cwd, revision_of(word))


def _pull(shell: Shell, arguments: list[str]) -> Actions:
    """Whether it merges or rebases, both sides' work stays."""
    remote, *branches = options_of("pull", arguments).operands or [""]
    yield ref.Fetch(shell.cwd)
    yield ref.Merge(shell.cwd, f"{remote}/{branches[0]}" if branches else "@{upstream}")


def _fetch(shell: Shell, arguments: list[str]) -> Actions:
    if not Options(arguments).has("--dry-run"):
        yield ref.Fetch(shell.cwd)


def _remote(shell: Shell, arguments: list[str]) -> Actions:
    if {"update", "prune", "remove", "rm", "rename"} & set(Options(arguments).operands[:1]):
        yield ref.Fetch(shell.cwd)


def _rebase(shell: Shell, arguments: list[str]) -> Actions:
    options = options_of("rebase", arguments)
    if options.has(_NOT_STARTING):
        yield ref.ResumeRebase(shell.cwd, skips=options.has("--skip"))
        return
    upstream, *branch = [""] * options.has("--root") + options.operands or ["@{upstream}"]
    if branch:
        yield ref.Switch(shell.cwd, branch[0])
    editor = shell.variables.get("GIT_SEQUENCE_EDITOR") or shell.variables.get("GIT_EDITOR")
    is_edited = options.has("-i --interactive") and "".join(editor or []) not in _IDLE_EDITORS
    yield ref.Rebase(shell.cwd, revision_of(upstream), options.value("--onto") or "", is_edited)


def _push(shell: Shell, arguments: list[str]) -> Actions:
    options = Options(arguments, "-o --push-option --repo --receive-pack --exec")
    remote, *refspecs = options.operands or [options.value("--repo") or ""]
    if options.has("-n --dry-run") or (options.has("--tags") and not refspecs):
        return
    if options.has("-d --delete"):
        refspecs = [f":{name}" for name in refspecs]
    takes_all = options.has("--all --branches --mirror")
    yield ref.Push(
        shell.cwd,
        remote,
        tuple(refspecs),
        is_forced=options.has("-f --force --force-with-lease --mirror"),
        has_lease=options.has("--force-with-lease") and not options.has("-f --force"),
        takes_all=takes_all,
        prunes=takes_all and options.has("--prune --mirror"),
    )


def _stash(shell: Shell, arguments: list[str]) -> Actions:
    has_verb = arguments and not arguments[0].startswith("-")
    verb, *words = Options(arguments).operands if has_verb else ["push"]
    which = "".join(words[verb == "branch" :][:1]) or "0"
    position = re.fullmatch(r"(?:stash@\{)?(\d{1,6})\}?", which)
    if verb == "clear":
        yield ref.DropStash(shell.cwd, None)
    elif verb in ("drop", "pop", "branch") and position:
        yield ref.DropStash(shell.cwd, int(position[1]), is_applied=verb != "drop")
    elif verb not in ("list", "show", "apply", "create"):
        yield ref.Stash(shell.cwd)


def _worktree(shell: Shell, arguments: list[str]) -> Actions:
    options = Options(arguments, "-b -B --reason")
    verb, word, revision, *_ = [*options.operands, "", "", ""]
    if verb == "add" and (branch := options.value("-b -B")):
        yield ref.SetRef(shell.cwd, BRANCH_PREFIX + branch, revision or "HEAD", options.has("-B"))
    elif verb in ("remove", "move") and word and (root := git_trees.worktree_named(shell, word)):
        yield ref.RemoveWorktree(shell.cwd, root, is_moved=verb == "move")


def revision_of(word: str) -> str:
    return "@{-1}" if word == "-" else word


_READERS: dict[str, Callable[[Shell, list[str]], Actions]] = {
    "add": _add,
    "am": partial(_replay, "am"),
    "branch": _branch,
    "checkout": _checkout,
    "cherry-pick": partial(_replay, "cherry-pick"),
    "commit": _commit,
    "fetch": _fetch,
    "merge": _merge,
    "pull": _pull,
    "push": _push,
    "rebase": _rebase,
    "remote": _remote,
    "reset": _reset,
    "revert": partial(_replay, "revert"),
    "stash": _stash,
    "switch": _switch,
    "tag": _tag,
    "update-ref": _update_ref,
    "worktree": _worktree,
}
