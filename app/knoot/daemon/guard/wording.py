"""What agents are told of git commands, stale reads and work that was overwritten."""

import os
import shlex
from collections.abc import Collection, Mapping, Sequence

from knoot.agents.shell.effects import Move
from knoot.core.narrate import what_befell, who
from knoot.core.state import Letter, Loss, Party, Place
from knoot.core.text import clean, count, listing, word
from knoot.daemon.guard.git import Clash
from knoot.daemon.guard.reads import Read
from knoot.daemon.guard.vault import MAX_FILE_BYTES
from knoot.daemon.phrases import named, where
from knoot.git.files import stamp

MAX_SHOWN = 8
MAX_COMMAND_CHARS = 1_500

_HARMS = {
    "stash": "take away",
    "mv": "move",
    "rm": "remove",
    "clean": "remove",
    "worktree": "remove",
    "switch": "replace",
}


def git_refusal(clash: Clash, cwd: str) -> str:
    action = clash.action
    lines = [f"`git {action.name}` was not run: {_stakes(clash)}"]
    if narrower := _narrower(clash, cwd):
        lines.append(narrower)
    handle = next(iter(clash.theirs.values())).party.handle
    ask = f'ask them: knoot msg {handle} "..."'
    if clash.held:
        lines.append(f"Do not do it another way. If you need their files too, {ask}")
    elif clash.stash:
        lines.append(f"If you are not sure, {ask}. If you mean it, run the same command again.")
    else:
        lines.append(
            f"If you are not sure, {ask}. If you do mean to, run the same command again: "
            f"files of up to {MAX_FILE_BYTES >> 20} MB are saved first, for `knoot rescue`."
        )
    return "knoot: " + "\n".join(lines)


def stash_note(clash: Clash, by: str) -> str:
    return (
        f"{by} was warned, and is running `git {clash.action.name}` on your stash of "
        f"{_files(clash.theirs)}. `git stash apply {clash.stash[:12]}` still brings it back."
    )


def sweep_note(clash: Clash, cwd: str) -> str:
    return " ".join(
        [
            f"`git {clash.action.name}` takes in another's work. {_whose(clash)}",
            _narrower(clash, cwd),
        ]
    )


def _stakes(clash: Clash) -> str:
    action = clash.action
    if clash.stash:
        maker = next(iter(clash.theirs.values())).party
        return (
            f"stash {clash.stash[:10]} is not yours, since all worktrees share one list of them. "
            f"It was made by {named(maker, clash.site.place)}, and holds {_files(clash.theirs)}."
        )
    harm = _HARMS.get(action.name, "discard") if action.reach else "replace"
    harm = {Move.SWEEP: "sweep in", Move.UNSTASH: "overwrite"}.get(action.move, harm)
    return f"it would {harm} another session's work in this working tree. {_whose(clash)}"


def _whose(clash: Clash) -> str:
    groups: dict[tuple[str, bool], tuple[Party, list[str]]] = {}
    for path, owner in clash.theirs.items():
        groups.setdefault((who(owner.party), owner.is_holder), (owner.party, []))[1].append(path)
    sentences = [
        f"{named(party, clash.site.place)}{',' if party.intent else ''} "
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
        return f"Name only files of your own to `git {action.name}`." * (action.name == "mv")
    if not f"{cwd}/".startswith(f"{root}/"):
        cwd = action.folder
    own = [_literal(os.path.relpath(f"{root}/{path}", cwd)) for path in clash.mine]
    scope = list(action.pathspecs if action.folder == cwd else ()) or [":/"]
    rest = [*scope, *(f":(top,exclude,literal){path}" for path in clash.theirs)]
    names_only_theirs = all(
        os.path.relpath(os.path.join(cwd, x), root) in clash.theirs for x in scope
    )
    for lead, paths in (
        ("This would pass, for your own files:", own),
        ("This would pass, and leaves theirs out:", [] if names_only_theirs else rest),
    ):
        command = f"{action.narrower} {shlex.join(paths)}"
        if paths and len(command) < MAX_COMMAND_CHARS and clean(command) == command:
            return f"{lead} `{command}`"
    return f"For files of your own, this would pass: `{action.narrower} PATH`"


def _literal(path: str) -> str:
    return f":(literal){path}" if set(path) & set("*?[\\") or path.startswith(":") else path


def _files(paths: Collection[str], most: int = MAX_SHOWN) -> str:
    return listing([word(path, 120) for path in paths], most)


def not_saved(files: Mapping[str, str]) -> str:
    big = [path for path, why in files.items() if why == "too_big"]
    failed = [path for path in files if path not in big]
    sentences = [
        f"{_files(big)}: too big to save a copy of (over {MAX_FILE_BYTES >> 20} MB)." * bool(big),
        f"{_files(failed)}: no copy could be saved just now." * bool(failed),
        "That is another session's work, and a change to it cannot be undone.",
    ]
    return " ".join(filter(None, sentences))


def stale_note(reads: Sequence[Read]) -> str:
    lines = [_stale(read) for read in reads[:MAX_SHOWN]]
    if rest := [read.path for read in reads[MAX_SHOWN:]]:
        lines.append(
            f"Peers have changed {count(len(rest), 'more file')} that you read: {_files(rest)}."
        )
    return "\n".join(lines)


def stale_refusal(reads: Sequence[Read]) -> str:
    return (
        f"knoot: {stale_note(reads)}\nYour write was not made, because it replaces the whole file "
        "with what you knew before. If you do mean that, make the same write again."
    )


def _stale(read: Read) -> str:
    assert read.since
    by, path = read.since.by, word(read.path, 120)
    fate = "deleted" if read.since.removed else "changed"
    agency = f"during a command of {who(by)}" if read.since.inferred else f"by {who(by)}"
    text = f"{path} was {fate} {agency} ({where(by, read.place)}) after you read it."
    if read.is_here:
        return text + ("" if read.since.removed else " Read it again before you rely on it.")
    if stamp(read.real_path) != read.stamp:
        return (
            f"{text} Your copy has changed too: read it again, to see if their change is here yet."
        )
    return f"{text} That change is not here yet: it comes when they push and you pull or merge."


def loss_letter(letter: Letter, loss: Loss, here: Place) -> str:
    path, holder = word(letter.path), letter.other
    if is_suspect := letter.kind == "overwrote":
        whose = "is held by" if loss.held else "has uncommitted work of"
        opening = f"{path} {whose} {who(holder)}{' (a person)' * holder.person}, and"
        closing = f'If it was your doing, put it right and say so: knoot msg {holder.handle} "..."'
    else:
        opening = f"{path}, {'which you hold' if loss.held else 'with your uncommitted work'},"
        closing = "Read the file before you go on."
    sentences = [
        f"{opening} {what_befell(loss)}.",
        "knoot does not see editors or background jobs, so it cannot be sure what did it.",
    ]
    if holder.place.tree != loss.place.tree:
        whose = "their" if is_suspect else "your"
        sentences.append(f"That was not in {whose} checkout, so the two versions will conflict.")
    return " ".join([*sentences, _remedy(letter.path, loss, here), closing])


def another_loss(letter: Letter) -> str:
    """For one that came about just as the one before it."""
    is_saved = letter.loss and letter.loss.copy == "saved"
    remedy = f": `knoot rescue {_argument(letter.path)} --restore`" if is_saved else "."
    return f"The same goes for {who(letter.other)}'s {word(letter.path)}{remedy}"


def _remedy(path: str, loss: Loss, here: Place) -> str:
    if loss.copy == "saved":
        there = "" if loss.place.tree == here.tree else ", run in that checkout,"
        return (
            f"The version before is saved: `knoot rescue {_argument(path)} --restore`{there} "
            "puts it back, and saves what it replaces."
        )
    if loss.copy == "none":
        return "There was no such file before."
    why = "It was too big to save" if loss.copy == "too_big" else "No copy of it could be saved"
    return f"{why}, so `knoot rescue` cannot put it back."


def _argument(path: str) -> str:
    return shlex.quote(clean(f"./{path}" if path.startswith("-") else path).replace("\n", " "))
