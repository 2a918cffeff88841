"""What each git command would do to uncommitted work. The daemon asks git which files that is."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from knoot.git.worktree import Worktree, find_root
from knoot.shell.context import MAX_DEPTH, PRESUMED, Outcome, Program, Shell, together
from knoot.shell.disk import Kind
from knoot.shell.effects import FileStatus, GitAction, Move
from knoot.shell.options import Options
from knoot.shell.programs import editors, files, git_config, git_queries, git_refs, git_trees
from knoot.shell.text import HOLE, is_known

_UNDERWAY = {
    "merge": ("MERGE_HEAD",),
    "cherry-pick": ("CHERRY_PICK_HEAD", "sequencer"),
    "revert": ("REVERT_HEAD", "sequencer"),
    "rebase": ("rebase-merge", "rebase-apply"),
    "am": ("rebase-apply",),
    "pull": (),
}
_RESTORE = "git restore --staged --worktree --"
_PATCH = "-p --patch -i --interactive"
_NAMES_A_PROGRAM = re.compile(r"GIT_(?!PAGER|EDITOR|OPTIONAL_LOCKS|TERMINAL_PROMPT)")
_OWN_OPTIONS = "-C -c --config-env --git-dir --work-tree --namespace"


@dataclass
class Call:
    shell: Shell
    name: str
    arguments: list[str]
    config: git_config.Config

    def does(
        self,
        move: Move,
        reach: FileStatus = FileStatus.NOTHING,
        pathspecs: Sequence[str] = (),
        narrower: str = "",
        **details: Any,
    ) -> Outcome:
        if self.shell.findings.has_unstaged and FileStatus.UNSTAGED in reach:
            reach |= FileStatus.STAGED
        if self.shell.findings.has_unstaged and FileStatus.UNTRACKED in reach:
            reach |= FileStatus.ADDED
        known = tuple(x for x in pathspecs if is_known(x) and x.count("/") <= MAX_DEPTH)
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
        self.shell.findings.effects.brings_commits = self.shell.disk.is_stale = True
        return self.audited()

    def switch(self, name: str) -> bool | None:
        """The last of `--name`, `--name=VALUE` and `--no-name`. None without any."""
        for option, value in reversed(Options(self.arguments).given):
            if option in (f"--{name}", f"--no-{name}"):
                return option == f"--{name}" and git_config.is_true(value or "true")
        return None

    def recurses(self) -> bool:
        if (asked := self.switch("recurse-submodules")) is not None:
            return asked
        return bool(git_trees.submodules(self.shell)) and self.config.is_on("submodule.recurse")

    def empties(self, submodules: list[str], reach: FileStatus, **details: Any) -> Outcome:
        """Discard work in these submodules, and none in the tree around them."""
        paths = [os.path.relpath(folder, self.shell.cwd) for folder in submodules]
        if not paths:
            return self.audited()
        return self.does(Move.DISCARD, reach, paths, recurses=True, **details)


def git(shell: Shell, arguments: list[str]) -> Outcome:
    options = Options(arguments, _OWN_OPTIONS, in_front=True)
    name, *rest = options.operands or ["help"]

    def inside(child: Shell) -> Outcome:
        for folder in options.values("-C"):
            child.cwd = child.path(folder or ".") or HOLE
        if (tree := options.value("--work-tree")) and child.path(tree) != find_root(child.cwd):
            child.cwd = child.path(tree) or HOLE
        return _subcommand(Call(child, name, rest, git_config.Config(child, options)))

    return shell.apart(inside)


def _subcommand(call: Call) -> Outcome:
    if call.arguments[:1] in (["-h"], ["--help"]):
        return PRESUMED
    git_refs.note(call.shell, call.name, call.arguments)
    findings = call.shell.findings
    if call.name == "config":
        findings.effects.touches_git |= git_config.note_change(call.shell, call.arguments)
    elif not git_queries.only_looks(call.name, call.arguments):
        findings.effects.touches_git = True
        findings.has_fetched |= call.name in ("fetch", "pull", "remote")
    elif call.config.spelled or any(map(_NAMES_A_PROGRAM.match, call.shell.variables)):
        call.shell.unreadable()  # a setting can make even a query run one
    if outcome := git_queries.answer(call.shell, call.name, call.arguments):
        return outcome
    if call.name in _UNDERWAY:
        return _integrate(call)
    if call.name in _SUBCOMMANDS:
        return _SUBCOMMANDS[call.name](call)
    if alias := call.config.value(f"alias.{call.name}"):
        _follow_alias(call, alias)
    return call.shell.unreadable()  # a program named `git-NAME` would come before the alias


def _follow_alias(call: Call, alias: str) -> None:
    if alias.startswith("!"):
        call.shell.cwd = git_trees.root_of(call.shell) or HOLE
        call.shell.follow_in_sh(f"{alias[1:]} {shlex.join(call.arguments)}")
    elif is_known(alias):
        with suppress(ValueError):  # git gives up on an open quote too
            git(call.shell, [*call.config.spelled, *shlex.split(alias), *call.arguments])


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
    reach = FileStatus.CHANGED
    if options.has("-k --keep-index"):
        reach = FileStatus.UNSTAGED
    elif options.has("-S --staged"):
        reach = FileStatus.STAGED | FileStatus.ADDED
    narrower = "git stash push --"
    if options.has("-a --all"):
        reach, narrower = reach | FileStatus.NEW | FileStatus.IGNORED, "git stash push -a --"
    elif options.has("-u --include-untracked"):
        reach, narrower = reach | FileStatus.NEW, "git stash push -u --"
    return call.does(Move.DISCARD, reach, options.operands if verb == "push" else (), narrower)


def _reset(call: Call) -> Outcome:
    options = Options(call.arguments)
    revision = "".join(options.operands[:1])
    if not options.has("--hard --merge --keep"):
        call.shell.findings.has_unstaged |= not options.has("--soft")
        return call.brings()
    call.brings()
    reach = FileStatus.CHANGED if options.has("--hard") else FileStatus.NOTHING
    if options.has("--merge"):
        reach |= FileStatus.STAGED | FileStatus.ADDED
    details = {"only_if_clean": options.has("--keep"), "recurses": call.recurses()}
    return call.does(Move.DISCARD, reach, (), _RESTORE, revision=revision, **details)


def _checkout(call: Call) -> Outcome:
    options = Options(call.arguments, "-b -B --orphan")
    words, split = options.operands, options.dashes_at
    if split is None and not options.has("-b -B --orphan --detach"):
        split = 0 if words and _looks_like_path(call.shell, words[0]) else 1
    if split is None or not words[split:]:
        return _switch_to(call, options)
    if options.has(_PATCH):
        return call.audited()
    revision = "".join(words[:split])
    reach = FileStatus.UNSTAGED | FileStatus.STAGED if revision else FileStatus.UNSTAGED
    call.shell.findings.effects.brings_commits = True
    narrower = " ".join(filter(None, ["git checkout", revision, "--"]))
    return call.does(
        Move.DISCARD, reach, words[split:], narrower, revision=revision, recurses=call.recurses()
    )


def _looks_like_path(shell: Shell, word: str) -> bool:
    is_pattern = word.startswith(":") or bool(set("*?[") & set(word))
    return is_pattern or shell.kind(word, follow=False) not in (Kind.MISSING, None)


def _switch(call: Call) -> Outcome:
    return _switch_to(call, Options(call.arguments, "-c -C --create --force-create --orphan"))


def _switch_to(call: Call, options: Options) -> Outcome:
    is_forced = options.has("-f --force --discard-changes")
    call.brings()
    reach = FileStatus.CHANGED if is_forced else FileStatus.NOTHING
    revision = git_refs.revision_of("".join(options.operands[:1]))
    return call.does(Move.DISCARD, reach, revision=revision, recurses=call.recurses())


def _restore(call: Call) -> Outcome:
    options = Options(call.arguments, "-s --source")
    is_staged = options.has("-S --staged")
    if is_staged and not options.has("-W --worktree"):
        call.shell.findings.has_unstaged = True
        return PRESUMED
    if options.has(_PATCH) or not options.operands:
        return call.audited()
    source = options.value("-s --source") or ""
    reach = FileStatus.CHANGED if source or is_staged else FileStatus.UNSTAGED
    call.shell.findings.effects.brings_commits = True
    flags = [f"--source={source}"] * bool(source) + ["--staged --worktree"] * is_staged
    narrower = " ".join(["git restore", *flags, "--"])
    return call.does(
        Move.DISCARD, reach, options.operands, narrower, revision=source, recurses=call.recurses()
    )


def _clean(call: Call) -> Outcome:
    options = Options(call.arguments, "-e --exclude")
    force = len(options.values("-f --force"))
    if options.has("-n --dry-run"):
        return PRESUMED
    if options.has("-i --interactive") or (options.has("-X") and options.has("-e --exclude")):
        return call.audited()
    if not force and call.config.is_on("clean.requireForce", default=True):
        return PRESUMED
    takes_folders = options.has("-d") or bool(options.operands)
    reach = FileStatus.NEW if takes_folders else FileStatus.UNTRACKED
    narrower = "git clean -f --"
    if options.has("-X"):
        reach, narrower = FileStatus.IGNORED, "git clean -fX --"
    elif options.has("-x"):
        reach, narrower = reach | FileStatus.IGNORED, "git clean -fx --"
    spared = tuple(x for pattern in options.values("-e --exclude") for x in _excluding(pattern))
    details = {"spared": spared, "removes_repositories": force > 1 and takes_folders}
    return call.does(Move.DISCARD, reach, options.operands or ["."], narrower, **details)


def _excluding(pattern: str) -> list[str]:
    """The pathspecs for an ignore pattern, which a slash before its end ties to the top."""
    lead = ":(exclude,glob,top)" if "/" in pattern.rstrip("/") else ":(exclude,glob)**/"
    return [f"{lead}{pattern.strip('/')}{x}" for x in ("", "/**") if is_known(pattern)]


def _rm(call: Call) -> Outcome:
    options = Options(call.arguments)
    call.shell.findings.has_unstaged |= options.has("--cached")
    if options.has("--cached -n --dry-run") or not options.operands:
        return PRESUMED
    is_careful, words = not options.has("-f --force"), options.operands
    submodules = git_trees.submodules(call.shell, words)
    plain = [word for word in words if call.shell.path(word) not in submodules]
    if not options.has("-r") and Kind.FOLDER in map(call.shell.kind, plain):
        return PRESUMED  # git gives up
    call.empties(submodules, FileStatus.IGNORED if is_careful else FileStatus.UNCOMMITTED)
    return call.does(Move.DISCARD, FileStatus.TRACKED, words, "git rm --", only_if_clean=is_careful)


def _mv(call: Call) -> Outcome:
    options = Options(call.arguments)
    if options.has("-n --dry-run") or len(options.operands) < 2:
        return PRESUMED
    *sources, last = options.operands
    targets, everything = [last], FileStatus.TRACKED | FileStatus.NEW
    if call.shell.kind(last) is Kind.FOLDER:
        targets = [f"{last}/{os.path.basename(source.rstrip('/'))}" for source in sources]
    if taken := [word for word in targets if call.shell.kind(word) is Kind.FILE]:
        if not options.has("-f --force"):
            return PRESUMED  # git gives up
        call.does(Move.DISCARD, everything, taken)
    for source in sources:  # a folder takes its untracked files along
        is_folder = call.shell.kind(source) is Kind.FOLDER
        call.does(Move.DISCARD, everything if is_folder else FileStatus.TRACKED, [source])
    return PRESUMED


def _add(call: Call) -> Outcome:
    options = Options(call.arguments)
    has_files = options.operands or options.has("-A --all -u --update")
    if not has_files or options.has(f"-n --dry-run -N --intent-to-add {_PATCH}"):
        return PRESUMED
    reach = FileStatus.UNSTAGED
    if not options.has("-u --update"):
        reach |= FileStatus.NEW
    return call.does(Move.SWEEP, reach, options.operands, "git add --")


def _commit(call: Call) -> Outcome:
    options = Options(call.arguments, git_refs.COMMIT_OPTIONS, attached="-S -u")
    if options.has("--dry-run"):
        return PRESUMED
    if options.has("-o --only") and not options.operands:
        return call.audited()
    is_all = options.has("-a --all") or options.operands
    reach = FileStatus.CHANGED if is_all else FileStatus.STAGED | FileStatus.ADDED
    narrower = f"git commit{' --amend' * options.has('--amend')} -m MESSAGE --"
    if options.has("-i --include"):  # the named files, on top of all that is staged
        call.does(Move.SWEEP, FileStatus.STAGED | FileStatus.ADDED, (), narrower, commits=True)
    return call.does(Move.SWEEP, reach, options.operands, narrower, commits=True)


def _integrate(call: Call) -> Outcome:
    """Git refuses to let these overwrite uncommitted work, except in giving one up."""
    call.brings()
    options = git_refs.options_of(call.name, call.arguments)
    if options.has("-x --exec") and call.name == "rebase":
        call.shell.unreadable()
    if not options.has("--abort --skip"):
        is_starting = not options.has("--continue --quit --edit-todo --show-current-patch")
        return _autostash(call, options) if is_starting and _stashes_first(call) else PRESUMED
    reach = FileStatus.CHANGED if call.name == "rebase" else FileStatus.STAGED | FileStatus.ADDED
    return call.does(Move.DISCARD, reach, only_during=_UNDERWAY[call.name] or ("MERGE_HEAD",))


def _stashes_first(call: Call) -> bool:
    if call.name not in ("merge", "rebase", "pull"):
        return False
    if (asked := call.switch("autostash")) is not None:
        return asked
    if call.name != "pull":
        return call.config.is_on(f"{call.name}.autoStash")
    rebases = call.switch("rebase")
    if rebases is None:
        branch = Worktree(root).branch() if (root := git_trees.root_of(call.shell)) else ""
        is_asked = Options(call.arguments).has("-r")
        rebases = is_asked or call.config.is_on(f"branch.{branch}.rebase", "pull.rebase")
    return call.config.is_on("pull.autoStash", "rebase.autoStash" if rebases else "merge.autoStash")


def _autostash(call: Call, options: Options) -> Outcome:
    """Changes are set aside, and may not come back clean in a file that the commits change too."""
    if call.shell.findings.has_fetched:  # which could be any file
        return call.does(Move.DISCARD, FileStatus.CHANGED)
    revision = options.value("--onto") or next(iter(options.operands), "@{upstream}")
    return call.does(Move.DISCARD, revision=git_refs.revision_of(revision))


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
    return call.does(Move.DISCARD, FileStatus.UNSTAGED, words, "git checkout --")


def _read_tree(call: Call) -> Outcome:
    options = Options(call.arguments)
    if not (options.has("-u") and options.has("--reset")):
        return call.brings()
    return _reset(replace(call, arguments=["--hard", *call.arguments]))


def _worktree(call: Call) -> Outcome:
    options = Options(call.arguments, "-b -B --reason")
    verb, word, *_ = [*options.operands, "", ""]
    if verb == "add":
        _make_repository(call.shell, word)
    if verb not in ("remove", "move") or not word:
        return PRESUMED
    if not (tree := git_trees.worktree_named(call.shell, word)):
        return call.shell.unlisted()
    if find_root(tree) != tree or Worktree(tree).git_dir == Worktree(tree).common_dir:
        return PRESUMED  # git gives up
    call.shell.cwd = tree
    if verb == "remove" and not options.has("-f --force"):  # ignored files do not stop it
        return call.does(Move.DISCARD, FileStatus.IGNORED, only_if_clean=True)
    return call.does(Move.DISCARD, FileStatus.UNCOMMITTED, recurses=True)


def _submodule(call: Call) -> Outcome:
    if git_queries.only_looks(call.name, call.arguments):
        return PRESUMED
    verb, *rest = Options(call.arguments, in_front=True).operands
    if verb == "foreach":
        return _in_each_submodule(call.shell, Options(rest, in_front=True))
    call.brings()
    options = Options(rest, "-j --jobs --depth --reference --filter")
    chosen = git_trees.submodules(call.shell, options.operands)
    is_forced = options.has("-f --force")
    if verb == "update" and is_forced:
        return call.empties(chosen, FileStatus.CHANGED)
    if verb == "deinit" and (options.operands or options.has("--all")):
        reach = FileStatus.UNCOMMITTED if is_forced else FileStatus.IGNORED
        return call.empties(chosen, reach, only_if_clean=not is_forced)
    return PRESUMED


def _in_each_submodule(shell: Shell, options: Options) -> Outcome:
    script, *arguments = options.operands or [":"]
    top = git_trees.root_of(shell)
    if not top or shell.disk.is_stale:  # there may be more of them by then
        shell.unlisted()

    def visit(folder: str) -> Outcome:
        child, path = shell.fork(), os.path.relpath(folder, top)
        child.cwd = folder
        given = {"toplevel": top or HOLE, "sm_path": path, "path": path, "name": HOLE}
        child.variables |= {name: [value] for name, value in given.items()}
        child.exported |= set(given)
        outcome = child.follow_in_sh(f"{script} {shlex.join(arguments)}")
        deeper = [_in_each_submodule(child, options)] if options.has("--recursive") else []
        return together([PRESUMED, outcome, *deeper])

    return together(map(visit, git_trees.submodules(shell)))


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
    "submodule": _submodule,
    **dict.fromkeys(("bisect", "sparse-checkout"), Call.brings),
}

TABLE: dict[str, Program] = {"git": git}
