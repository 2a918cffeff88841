"""What each git command would do to uncommitted work. The daemon asks git which files that is."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from knoot.agents.shell.context import PRESUMED, Outcome, Program, Shell
from knoot.agents.shell.disk import Kind
from knoot.agents.shell.effects import GitAction, Move, Standing
from knoot.agents.shell.options import Options
from knoot.agents.shell.programs import editors, files, git_queries
from knoot.agents.shell.text import HOLE, is_known
from knoot.git.worktree import find_root

_UNDERWAY = {
    "merge": ("MERGE_HEAD",),
    "cherry-pick": ("CHERRY_PICK_HEAD", "sequencer"),
    "revert": ("REVERT_HEAD", "sequencer"),
    "rebase": ("rebase-merge", "rebase-apply"),
    "am": ("rebase-apply",),
    "pull": (),
}
_COMMIT_OPTIONS = "-m --message -F --file -C -c -t --author --date --fixup --squash --trailer"
_RESTORE = "git restore --staged --worktree --"
_PATCH = "-p --patch -i --interactive"


@dataclass
class Call:
    shell: Shell
    name: str
    arguments: list[str]

    def does(
        self,
        move: Move,
        reach: Standing = Standing.NOTHING,
        pathspecs: Sequence[str] = (),
        narrower: str = "",
        **details: Any,
    ) -> Outcome:
        if self.shell.findings.has_unstaged and Standing.UNSTAGED in reach:
            reach |= Standing.STAGED
        if self.shell.findings.has_unstaged and Standing.UNTRACKED in reach:
            reach |= Standing.ADDED
        known = tuple(filter(is_known, pathspecs))
        if len(known) < len(pathspecs):
            self.shell.unlisted()
        if known or not pathspecs:
            cwd = self.shell.cwd
            self.shell.git(GitAction(cwd, self.name, move, reach, known, narrower, **details))
        return self.audited()

    def audited(self) -> Outcome:
        """Git runs hooks, and changes files that it does not name."""
        effects = self.shell.findings.effects
        effects.is_partial = True
        if not effects.brings_commits and is_known(self.shell.cwd):
            effects.folders[self.shell.cwd] = None
        return PRESUMED

    def brings(self) -> Outcome:
        self.shell.findings.effects.brings_commits = self.shell.disk.is_murky = True
        return self.audited()


def git(shell: Shell, arguments: list[str]) -> Outcome:
    options = Options(arguments, "-C -c --git-dir --work-tree --namespace", in_front=True)
    name, *rest = options.operands or ["help"]

    def inside(child: Shell) -> Outcome:
        for folder in options.values("-C"):
            child.cwd = child.path(folder or ".") or HOLE
        if (tree := options.value("--work-tree")) and child.path(tree) != find_root(child.cwd):
            child.cwd = child.path(tree) or HOLE
        return _subcommand(Call(child, name, rest))

    return shell.apart(inside)


def _subcommand(call: Call) -> Outcome:
    if call.arguments[:1] in (["-h"], ["--help"]):
        return PRESUMED
    if outcome := git_queries.answer(call.shell, call.name, call.arguments):
        return outcome
    if call.name in _UNDERWAY:
        return _integrate(call)
    if call.name in _SUBCOMMANDS:
        return _SUBCOMMANDS[call.name](call)
    call.does(Move.ALIAS, pathspecs=call.arguments)
    return call.shell.unreadable()


def _stash(call: Call) -> Outcome:
    has_verb = bool(call.arguments) and not call.arguments[0].startswith("-")
    verb, *rest = call.arguments if has_verb else ["push", *call.arguments]
    options = Options(rest, "-m --message")
    if verb in ("pop", "apply", "branch", "drop", "clear"):
        which = "".join(options.operands[verb == "branch" :][:1]) or "0"
        move = Move.DROP_STASH if verb in ("drop", "clear") else Move.UNSTASH
        call.name = f"stash {verb}"
        call.does(move, revision="" if verb == "clear" else which)
        return call.shell.unreadable()
    if verb not in ("push", "save"):
        return PRESUMED
    if options.has(f"{_PATCH} --pathspec-from-file"):
        return call.audited()
    reach = Standing.CHANGED
    if options.has("-k --keep-index"):
        reach = Standing.UNSTAGED
    elif options.has("-S --staged"):
        reach = Standing.STAGED | Standing.ADDED
    narrower = "git stash push --"
    if options.has("-u --include-untracked -a --all"):
        reach, narrower = reach | Standing.NEW, "git stash push -u --"
    return call.does(Move.DISCARD, reach, options.operands if verb == "push" else (), narrower)


def _reset(call: Call) -> Outcome:
    options = Options(call.arguments)
    revision = "".join(options.operands[:1])
    if not options.has("--hard --merge --keep"):
        call.shell.findings.has_unstaged |= not options.has("--soft")
        return call.brings()
    call.brings()
    reach = Standing.CHANGED if options.has("--hard") else Standing.NOTHING
    reach |= Standing.STAGED | Standing.ADDED if options.has("--merge") else reach
    is_careful = options.has("--keep")
    return call.does(Move.DISCARD, reach, (), _RESTORE, revision=revision, only_if_clean=is_careful)


def _checkout(call: Call) -> Outcome:
    options = Options(call.arguments, "-b -B --orphan")
    words, split = options.operands, options.dashes_at
    if split is None and not options.has("-b -B --orphan --detach"):
        split = 0 if words and _looks_like_path(call.shell, words[0]) else 1
    if split is None or not words[split:]:
        return _switch_to(call, options, "".join(words[:1]))
    if options.has(_PATCH):
        return call.audited()
    revision = "".join(words[:split])
    reach = Standing.UNSTAGED | Standing.STAGED if revision else Standing.UNSTAGED
    call.shell.findings.effects.brings_commits = True
    narrower = " ".join(filter(None, ["git checkout", revision, "--"]))
    return call.does(Move.DISCARD, reach, words[split:], narrower, revision=revision)


def _looks_like_path(shell: Shell, word: str) -> bool:
    is_pattern = word.startswith(":") or bool(set("*?[") & set(word))
    return is_pattern or shell.kind(word, follow=False) not in (Kind.MISSING, None)


def _switch(call: Call) -> Outcome:
    options = Options(call.arguments, "-c -C --create --force-create --orphan")
    return _switch_to(call, options, "".join(options.operands[:1]))


def _switch_to(call: Call, options: Options, revision: str) -> Outcome:
    is_forced = options.has("-f --force --discard-changes")
    call.brings()
    reach = Standing.CHANGED if is_forced else Standing.NOTHING
    return call.does(Move.DISCARD, reach, revision="@{-1}" if revision == "-" else revision)


def _restore(call: Call) -> Outcome:
    options = Options(call.arguments, "-s --source")
    is_staged = options.has("-S --staged")
    if is_staged and not options.has("-W --worktree"):
        call.shell.findings.has_unstaged = True
        return PRESUMED
    if options.has(_PATCH) or not options.operands:
        return call.audited()
    source = options.value("-s --source") or ""
    reach = Standing.CHANGED if source or is_staged else Standing.UNSTAGED
    call.shell.findings.effects.brings_commits = True
    flags = [f"--source={source}"] * bool(source) + ["--staged --worktree"] * is_staged
    narrower = " ".join(["git restore", *flags, "--"])
    return call.does(Move.DISCARD, reach, options.operands, narrower, revision=source)


def _clean(call: Call) -> Outcome:
    options = Options(call.arguments, "-e --exclude")
    if options.has("-n --dry-run") or not options.has("-f --force"):
        return PRESUMED
    if options.has("-X -i --interactive"):
        return call.audited()
    reach = Standing.NEW if options.has("-d") or options.operands else Standing.UNTRACKED
    spared = [
        f":(exclude,glob)**/{pattern.strip('/')}{below}"
        for pattern in options.values("-e --exclude")
        for below in ("", "/**")
    ]
    return call.does(
        Move.DISCARD, reach, [*(options.operands or ["."]), *spared], "git clean -f --"
    )


def _rm(call: Call) -> Outcome:
    options = Options(call.arguments)
    call.shell.findings.has_unstaged |= options.has("--cached")
    if options.has("--cached -n --dry-run") or not options.operands:
        return PRESUMED
    if not options.has("-r") and Kind.FOLDER in map(call.shell.kind, options.operands):
        return PRESUMED  # git gives up
    is_careful, words = not options.has("-f --force"), options.operands
    return call.does(Move.DISCARD, Standing.TRACKED, words, "git rm --", only_if_clean=is_careful)


def _mv(call: Call) -> Outcome:
    options = Options(call.arguments)
    if options.has("-n --dry-run") or len(options.operands) < 2:
        return PRESUMED
    *sources, last = options.operands
    targets, everything = [last], Standing.TRACKED | Standing.NEW
    if call.shell.kind(last) is Kind.FOLDER:
        targets = [f"{last}/{os.path.basename(source.rstrip('/'))}" for source in sources]
    if taken := [word for word in targets if call.shell.kind(word) is Kind.FILE]:
        if not options.has("-f --force"):
            return PRESUMED  # git gives up
        call.does(Move.DISCARD, everything, taken)
    for source in sources:  # a folder takes its untracked files along
        is_folder = call.shell.kind(source) is Kind.FOLDER
        call.does(Move.DISCARD, everything if is_folder else Standing.TRACKED, [source])
    return PRESUMED


def _add(call: Call) -> Outcome:
    options = Options(call.arguments)
    has_files = options.operands or options.has("-A --all -u --update")
    if not has_files or options.has(f"-n --dry-run -N --intent-to-add {_PATCH}"):
        return PRESUMED
    reach = Standing.UNSTAGED | (Standing.NOTHING if options.has("-u --update") else Standing.NEW)
    return call.does(Move.SWEEP, reach, options.operands, "git add --")


def _commit(call: Call) -> Outcome:
    options = Options(call.arguments, _COMMIT_OPTIONS, attached="-S -u")
    if options.has("--dry-run"):
        return PRESUMED
    if options.has("-o --only") and not options.operands:
        return call.audited()
    is_all = options.has("-a --all") or options.operands
    reach = Standing.CHANGED if is_all else Standing.STAGED | Standing.ADDED
    narrower = f"git commit{' --amend' * options.has('--amend')} -m MESSAGE --"
    return call.does(Move.SWEEP, reach, options.operands, narrower)


def _integrate(call: Call) -> Outcome:
    """Git refuses to let these overwrite uncommitted work, except in giving one up."""
    call.brings()
    options = Options(call.arguments, "-m -s -X --onto")
    if options.has("--autostash") and call.name != "pull" and options.operands:
        return call.does(Move.DISCARD, revision=options.operands[0])  # they may not come back clean
    if not options.has("--abort --skip"):
        return PRESUMED
    reach = Standing.CHANGED if call.name == "rebase" else Standing.STAGED | Standing.ADDED
    return call.does(Move.DISCARD, reach, only_during=_UNDERWAY[call.name] or ("MERGE_HEAD",))


def _apply(call: Call) -> Outcome:
    options = Options(call.arguments, "-p --directory --exclude --include")
    if options.has("--check --stat --numstat --summary --cached") and not options.has("--apply"):
        return PRESUMED
    if options.has("--exclude --include"):
        return call.shell.unreadable()
    folder = os.path.join(find_root(call.shell.cwd) or ".", options.value("--directory") or "")
    options.given.insert(0, ("-p", "1"))
    for source in options.operands or ["-"]:
        editors.apply_diff(call.shell, source, options, folder)
    return PRESUMED


def _checkout_index(call: Call) -> Outcome:
    options = Options(call.arguments, "--prefix")
    if options.has("--prefix") or not options.has("-f --force"):
        return call.shell.unreadable()
    words = ["."] if options.has("-a --all") else options.operands or [HOLE]
    return call.does(Move.DISCARD, Standing.UNSTAGED, words, "git checkout --")


def _read_tree(call: Call) -> Outcome:
    options = Options(call.arguments)
    if not (options.has("-u") and options.has("--reset")):
        return call.brings()
    return _reset(Call(call.shell, call.name, ["--hard", *options.operands]))


def _worktree(call: Call) -> Outcome:
    options = Options(call.arguments[1:])
    is_forced = call.arguments[:1] == ["remove"] and options.has("-f --force")
    if call.arguments[:1] == ["add"]:
        for word in Options(call.arguments[1:], "-b -B").operands[:1]:
            _make_repository(call.shell, word)
    for word in options.operands[:1] if is_forced or call.arguments[:1] == ["move"] else ():
        call.shell.cwd = call.shell.path(word) or HOLE
        if find_root(call.shell.cwd) == call.shell.cwd:
            return call.does(Move.DISCARD, Standing.CHANGED | Standing.NEW)
    return PRESUMED


def _new_repository(call: Call) -> Outcome:
    words = Options(call.arguments, "-b --branch --initial-branch --depth -o -c").operands
    if call.name == "clone":
        words = words[1:] or [os.path.basename(x.rstrip("/")).removesuffix(".git") for x in words]
    _make_repository(call.shell, next(iter(words), "."))
    return call.brings()


def _make_repository(shell: Shell, word: str) -> None:
    """Git that runs in it later does not act on the tree around it."""
    if (path := shell.path(word)) and find_root(path) != path:
        files.mkdir(shell, ["-p", "--", word])
        shell.findings.new_repositories.append(path)


_SUBCOMMANDS: dict[str, Callable[[Call], Outcome]] = {
    "stash": _stash,
    "reset": _reset,
    "checkout": _checkout,
    "switch": _switch,
    "restore": _restore,
    "clean": _clean,
    "rm": _rm,
    "mv": _mv,
    "add": _add,
    "stage": _add,
    "commit": _commit,
    "apply": _apply,
    "checkout-index": _checkout_index,
    "read-tree": _read_tree,
    "worktree": _worktree,
    "init": _new_repository,
    "clone": _new_repository,
    **dict.fromkeys(("bisect", "sparse-checkout", "submodule"), Call.brings),
}

TABLE: dict[str, Program] = {"git": git}
