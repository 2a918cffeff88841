"""What agents are told of held files, git commands, stale reads and work that was overwritten."""

import os
import shlex
from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta

from knoot.core.events import ClaimDenied
from knoot.core.grouping import grouped
from knoot.core.narrate import who
from knoot.core.state import Party, Place
from knoot.core.text import clean, count, duration, listing, word
from knoot.daemon.guard.git_check import Clash
from knoot.daemon.guard.reads import Read
from knoot.daemon.saving import versions
from knoot.daemon.saving.copies import Copy
from knoot.daemon.saving.vault import MAX_FILE_BYTES
from knoot.daemon.workspace.checkouts import as_text
from knoot.daemon.workspace.sites import Site
from knoot.git.files import is_within, stamp
from knoot.shell.effects import Move
from knoot.wording.mail import path_argument
from knoot.wording.parties import named, where

MAX_SHOWN = 8
MAX_HOLDERS_SHOWN = 5
MAX_COMMAND_CHARS = 1_500

_UNSAVED = {
    "too_big": f"too big to save a copy of (over {MAX_FILE_BYTES >> 20} MB)",
    "failed": "no copy could be saved just now",
    "crowded_out": (
        f"not saved, because this working tree has over {versions.MAX_FILES:,} files or "
        f"{versions.MAX_BYTES >> 20} MB uncommitted"
    ),
    "ignored": "ignored by git, and too big or too many to save",
}
_HARMS = {
    "pull": "set aside",
    "stash": "take away",
    "mv": "move",
    "rm": "remove",
    "clean": "remove",
    "worktree": "remove",
    "switch": "replace",
}


def lease_refusal(denials: Sequence[tuple[Site, ClaimDenied]], outcome: str) -> str:
    by_holder = grouped(((x.holder, x.reserved), (site, x)) for site, x in denials)
    lines = [_held(group) for group in list(by_holder.values())[:MAX_HOLDERS_SHOWN]]
    if len(by_holder) > MAX_HOLDERS_SHOWN:
        lines.append(
            f"Other files are held by {count(len(by_holder) - MAX_HOLDERS_SHOWN, 'more session')}."
        )

    _, first = denials[0]
    ask = f'or ask them: knoot msg {first.holder.handle} "..."'
    if first.holder.session == first.session:
        ask = "or leave this file to that subagent"
    lines.append(
        f"{outcome} Do not change the file another way, such as with a script. "
        f"You will be told when it is free. Until then work on other files, {ask}. "
        "With nothing else to do, run `knoot wait`."
    )
    return "knoot: " + "\n".join(lines)


def _held(denials: Sequence[tuple[Site, ClaimDenied]]) -> str:
    site, first = denials[0]
    paths = listing([word(denial.path) for _, denial in denials], most=3)
    subject = f"{paths} {'is' if len(denials) == 1 else 'are'}"
    left = max(denial.expires for _, denial in denials) - site.replica.now()
    ahead = max(denial.ahead for _, denial in denials)
    place = f" You are number {ahead + 1} in the queue." if ahead else ""
    return in_the_way(subject, first, left) + place


def in_the_way(subject: str, denial: ClaimDenied, left: timedelta) -> str:
    holder, time = named(denial.holder, denial.place), duration(left.total_seconds())
    if denial.reserved:
        return (
            f"{subject} reserved for {holder}. They are next in the queue, and have {time} to "
            "take it."
        )
    return f"{subject} held by {holder}. The lease has {time} left."


def git_refusal(clash: Clash, cwd: str) -> str:
    """Of a command that would harm a held file."""
    closing = f"Do not do it another way. If you need their files too, {_ask(clash)}"
    return "knoot: " + "\n".join([*_objection(clash, cwd), closing])


def refused_once(clashes: Sequence[Clash], objections: Sequence[str], cwd: str) -> str:
    lines = [line for clash in clashes[:3] for line in _objection(clash, cwd)]
    closing = "If you do mean to, run the same command again"
    if unsaved := [path for clash in clashes for path in clash.unsaved]:
        closing += f": {_files(unsaved)} could not be saved, and cannot be brought back"
    elif any(clash.action.move is Move.DISCARD for clash in clashes):
        closing += ": the files are saved first, so `knoot rescue` can restore them"
    doubt = f"If you are not sure, {_ask(clashes[0])}. " if clashes and not objections else ""
    return "knoot: " + "\n".join([*lines, *objections, f"{doubt}{closing}."])


def _objection(clash: Clash, cwd: str) -> list[str]:
    command = f"`git {clash.action.name}`" if clash.action.name else "Your command"
    return [f"{command} was not run: {_stakes(clash, cwd)}", *filter(None, [_narrower(clash, cwd)])]


def _ask(clash: Clash) -> str:
    first = next(iter(clash.theirs.values())).party
    return f'ask them: knoot msg {first.handle} "..."' if first.session else "ask your user"


def clone_refusal(root: str, branches: Sequence[str], cwd: str) -> str:
    return (
        f"Your command was not run: it would remove the clone {word(_from(cwd, root))}, in which "
        f"someone else has committed to {_files([*map(as_text, branches)])} and not pushed. "
        "Those commits have no copy, and cannot be brought back."
    )


def stash_note(clash: Clash, by: str) -> str:
    return (
        f"{by} was warned, and is running `git {clash.action.name}` on your stash of "
        f"{_files(clash.theirs)}. `git stash apply {clash.stash[:12]}` still brings it back."
    )


def sweep_note(clash: Clash, cwd: str) -> str:
    opening = f"`git {clash.action.name}` includes someone else's work."
    return f"{opening} {_whose(clash, cwd)} {_narrower(clash, cwd)}"


def _stakes(clash: Clash, cwd: str) -> str:
    action = clash.action
    if clash.stash:
        maker = next(iter(clash.theirs.values())).party
        return (
            f"stash {clash.stash[:10]} is not yours (all worktrees share one stash list). It was "
            f"made by {named(maker, clash.site.place)}, and holds {_files(clash.theirs)}."
        )
    is_agents = any(owner.party.session for owner in clash.theirs.values())
    whose = "another session's" if is_agents else "a person's"
    harm = _HARMS.get(action.name, "discard") if action.reach else "replace"
    harm = {Move.SWEEP: "include", Move.UNSTASH: "overwrite"}.get(action.move, harm)
    root = clash.site.checkout.root
    tree = "this working tree" if is_within(cwd, root) else word(os.path.relpath(root, cwd))
    return f"it would {harm} {whose} work in {tree}. {_whose(clash, cwd)}"


def _whose(clash: Clash, cwd: str) -> str:
    here = clash.site.place if is_within(cwd, clash.site.checkout.root) else Place()
    groups: dict[tuple[str, bool], tuple[Party, list[str]]] = {}
    for path, owner in clash.theirs.items():
        groups.setdefault((who(owner.party), owner.is_holder), (owner.party, []))[1].append(path)
    sentences = [
        f"{named(party, here) if party.session else 'A person'}"
        f"{',' if party.intent else ''} "
        f"{'holds' if is_holder else 'has uncommitted work in'} {_files(paths, most=5)}."
        for (_, is_holder), (party, paths) in list(groups.items())[:3]
    ]
    return " ".join(sentences + [f"So do {len(groups) - 3} more."] * (len(groups) > 3))


def _narrower(clash: Clash, cwd: str) -> str:
    action, root = clash.action, clash.site.checkout.root
    if clash.stash:
        return "Find your own with `git stash list`, and name it: `git stash pop stash@{N}`."
    if action.move is Move.UNSTASH:
        return "To take single files from it: `git restore --source=stash -- PATH`."
    if not action.narrower:
        if action.name in ("checkout", "switch"):
            return "To work on another branch, use a worktree: `git worktree add ../NAME BRANCH`."
        return f"Run `git {action.name}` on your own files only." * (action.name == "mv")
    if not is_within(cwd, root):
        cwd = action.folder
    own = [_literal(os.path.relpath(f"{root}/{path}", cwd)) for path in clash.mine]
    scope = list(action.pathspecs if action.folder == cwd else ()) or [":/"]
    spared = dict.fromkeys(clash.folders.get(path) or path for path in clash.theirs)
    rest = [*scope, *(f":(top,exclude,literal){path}" for path in spared)]
    theirs = {*clash.theirs, *spared}
    names_only_theirs = all(os.path.relpath(os.path.join(cwd, x), root) in theirs for x in scope)
    for lead, paths in (
        ("This is allowed, and covers only your files:", own),
        ("This is allowed, and leaves their files out:", [] if names_only_theirs else rest),
    ):
        command = f"{action.narrower} {shlex.join(paths)}"
        if paths and len(command) < MAX_COMMAND_CHARS and clean(command) == command:
            return f"{lead} `{command}`"
    return f"For your own files, this is allowed: `{action.narrower} PATH`"


def _literal(path: str) -> str:
    return f":(literal){path}" if set(path) & set("*?[\\") or path.startswith(":") else path


def _files(paths: Collection[str], most: int = MAX_SHOWN) -> str:
    return listing([word(path, 120) for path in paths], most)


def not_saved(reasons: Mapping[str, str], cwd: str) -> str:
    """`reasons` are by real path."""
    sentences = [
        f"{_files(paths)}: {why}."
        for reason, why in _UNSAVED.items()
        if (paths := [_from(cwd, path) for path in sorted(reasons) if reasons[path] == reason])
    ]
    return " ".join([*sentences, "Git has no copy either, so a change to it cannot be undone."])


def work_lost(copies: Sequence[Copy], root: str, doers: Sequence[Party], *, to_person: bool) -> str:
    """For the one whose work it was."""
    names = " and ".join(map(who, doers))
    during = f"{names} was running a tool" if doers else "no session was running a tool"
    whose = "Uncommitted work that no agent wrote" if to_person else "Your uncommitted work"
    return f"{whose} was {_fate(copies, root)} while {during}. {_way_back(copies, root)}"


def work_destroyed(copies: Sequence[Copy], root: str, victim: Party, doer: Party) -> str:
    """For the one whose call was running."""
    is_peer = victim.session and victim.handle != doer.handle
    say_so = f'tell them: knoot msg {victim.handle} "..."' if is_peer else "tell your user."
    return (
        f"Uncommitted work by {who(victim)} was {_fate(copies, root)} during your tool call. "
        f"{_way_back(copies, root)} If you did that by mistake, restore it and {say_so}"
    )


def work_committed(copies: Sequence[Copy], root: str, doer: Party) -> str:
    files = _files([_from(root, copy.real_path) for copy in copies])
    return (
        f"Changes that no agent wrote were committed while {who(doer)} was running a tool, in "
        f"{files}."
    )


def _fate(copies: Sequence[Copy], root: str) -> str:
    is_removed = not any(os.path.lexists(copy.real_path) for copy in copies)
    paths = dict.fromkeys(_from(root, copy.real_path) for copy in copies)
    return f"{'removed' if is_removed else 'discarded'} in {_files(paths)}"


def _way_back(copies: Sequence[Copy], root: str) -> str:
    saved = {_from(root, copy.real_path): copy for copy in reversed(copies) if copy.digest}
    unsaved = [_from(root, copy.real_path) for copy in copies if not copy.digest]
    sentences = [f"No copy of {_files(unsaved)} could be saved."] * bool(unsaved)
    if len(saved) > MAX_SHOWN:
        folder = path_argument(os.path.commonpath([*saved]) or ".")
        sentences += [f"`knoot rescue {folder} --restore` puts the saved files back."]
    elif saved:
        commands = ", ".join(_restoring(path, saved[path]) for path in sorted(saved))
        sentences += [f"It is saved. To put it back: {commands}."]
    return " ".join(sentences)


def _restoring(path: str, copy: Copy) -> str:
    if path.isprintable() and copy.real_path == as_text(copy.real_path):
        return f"`knoot rescue {path_argument(path)} --restore`"
    return f"`knoot rescue --restore --copy {copy.id}`"  # its name cannot be typed


def _from(folder: str, real_path: str) -> str:
    return as_text(os.path.relpath(real_path, folder))


def stale_note(reads: Sequence[Read]) -> str:
    lines = [_stale(read) for read in reads[:MAX_SHOWN]]
    if rest := [read.path for read in reads[MAX_SHOWN:]]:
        more = count(len(rest), "more file")
        lines.append(f"Other sessions have changed {more} that you read: {_files(rest)}.")
    return "\n".join(lines)


def stale_refusal(reads: Sequence[Read]) -> str:
    return (
        f"knoot: {stale_note(reads)}\nYour write was not made, because it would replace the whole "
        "file and lose that change. If you do mean that, make the same write again."
    )


def _stale(read: Read) -> str:
    assert read.since
    by, path = read.since.by, word(read.path, 120)
    fate = "deleted" if read.since.removed else "changed"
    agency = f"during a command run by {who(by)}" if read.since.inferred else f"by {who(by)}"
    text = f"{path} was {fate} {agency} ({where(by, read.place)}) after you read it."
    if read.is_here:
        return text + ("" if read.since.removed else " Read it again before you rely on it.")
    if stamp(read.real_path) != read.stamp:
        advice = "read it again, to see if their change is here yet"
        return f"{text} Your copy has changed too: {advice}."
    return f"{text} That change is not here yet: it comes when they push and you pull or merge."
