"""What agents and people are told of commits, branches and worktrees."""

from collections.abc import Mapping, Sequence

from knoot.core.grouping import grouped
from knoot.core.state import Party, Place
from knoot.core.text import SHORT_ID, count, listing, quote, word
from knoot.daemon.commits.drops import STASH, Drop, Dropped
from knoot.daemon.commits.ownership import Harm
from knoot.daemon.commits.reverts import Revert
from knoot.git.graph import Commit
from knoot.git.refs import DETACHED_PREFIX, Head, remote_of, short_name
from knoot.wording.parties import named

MAX_SHOWN = 4
MAX_FILES = 8

# Refusals


def drop_refusal(harms: Sequence[Harm], here: Place) -> str:
    first = harms[0].drop
    lines = ["Your command was not run: it would drop or rewrite work that is not yours."]
    for name, each in list(grouped((harm.drop.ref, harm) for harm in harms).items())[:MAX_SHOWN]:
        lines.append(f"From {_ref(name)}: {_with_owners(each, here)}.")
    if remote_of(first.ref):
        advice = "To keep it, `git pull --rebase` and push without force, or push to a new branch."
    elif first.ref == STASH:
        advice = "Find your own stash with `git stash list`, and name it in the command."
    elif first.remains:
        advice = "To keep it, make a new commit on top, and use `git revert` to undo one."
    else:
        advice = "To keep it, merge or push it first."
    return "\n".join([*lines, advice + _ask([party for x in harms for party in x.owners])])


def revert_refusal(
    reverts: Sequence[Revert], owners: Mapping[str, Sequence[Party]], here: Place
) -> str:
    shown = [f"{_commit(x.commit)}, {_whose(owners[x.commit.id], here)}" for x in reverts]
    paths = list(dict.fromkeys(path for x in reverts for path in x.paths))
    return (
        f"Your command was not run: its commit would undo others' changes to {_files(paths)}, "
        "because your files are from an older base than the commit it goes on top of. "
        f"Those changes are from {_list(shown)}.\nRebase or merge first. To squash your commits, "
        "reset to where they began (`git merge-base`), not to the tip of the other branch."
    )


def unseen_refusal(name: str, owner: Party, commit: str, here: Place) -> str:
    return (
        f"Your command was not run: it force-pushes to {_ref(name)}, and {named(owner, here)} has "
        f"commit {commit[:SHORT_ID]} on that branch, which you have not fetched. If they have "
        "pushed it, you would take it off the remote. Run `git fetch` by itself "
        f"first.{_ask([owner])}"
    )


def worktree_refusal(root: str, parties: Sequence[Party], here: Place, *, is_moved: bool) -> str:
    return (
        f"Your command was not run: it would {'move' if is_moved else 'remove'} the worktree "
        f"{word(root)}, which is in use by {_list([named(party, here) for party in parties])}. "
        f"Leave it until they are done.{_ask(parties)}"
    )


# Notes


def loss_note(harms: Sequence[Harm], doers: Sequence[Party], here: Place) -> str:
    is_on_remote = remote_of(harms[0].drop.ref)
    is_near = not is_on_remote or all(doer.place.tree == here.tree for doer in doers)
    remedy = _remedy(harms) if is_near else "Your own clone still has it: rebase and push it again."
    return f"Your work in {_commits(harms)} {_fate(harms, doers)}. {remedy}"


def doer_note(harms: Sequence[Harm], here: Place, *, is_sure: bool) -> str:
    opening = "Your command" if is_sure else "Your command, or another that ran at the same time,"
    return (
        f"{opening} dropped or rewrote work that is not yours, from {_ref(harms[0].drop.ref)}: "
        f"{_with_owners(harms, here)}. {_remedy(harms)}"
    )


def person_note(harms: Sequence[Harm], doers: Sequence[Party]) -> str:
    return f"Work in {_commits(harms)} {_fate(harms, doers)}. {_remedy(harms)}"


def branch_note(harms: Sequence[Harm], doers: Sequence[Party]) -> str:
    return (
        f"Work in {_commits(harms)} {_fate(harms, doers)}. "
        "If it is yours, your own clone still has it: rebase and push it again."
    )


def rebased_note(drop: Drop, commits: Sequence[Dropped], doers: Sequence[Party]) -> str:
    copies = [f"{_commit(x.commit)} is now {x.copy[:SHORT_ID]}" for x in commits]
    text = f"{_ref(drop.ref)} was rebased {_by(doers)}. Your commit {_list(copies)}."
    if changed := [x.commit.id[:SHORT_ID] for x in commits if x.copy_differs]:
        text += f" Its changes differ now; `knoot rescue {changed[0]} --restore` has the original."
    return text


def revert_note(commit: Commit, reverts: Sequence[Revert], makers: Sequence[Party]) -> str:
    paths = list(dict.fromkeys(path for x in reverts for path in x.paths))
    return (
        f"Commit {_commit(commit)}, made {_by(makers)} after a reset, undoes the changes to "
        f"{_files(paths)} of {_list([_commit(x.commit) for x in reverts])}. If that was not "
        f"meant, `git cherry-pick {reverts[-1].commit.id[:SHORT_ID]}` applies them again."
    )


def swept_note(commit: Commit, paths: Sequence[str], makers: Sequence[Party]) -> str:
    return (
        f"Your uncommitted work in {_files(paths)} went into commit {_commit(commit)}, made "
        f"{_by(makers)}. Put any more work on them in a commit of your own."
    )


def switch_note(old: Head, new: Head, doers: Sequence[Party]) -> str:
    return (
        f"This working tree was switched from {_head(old)} to {_head(new)} {_by(doers)}. Your "
        f"edits and commits now go to {_head(new)}, even from a call that you have just made. If "
        "you need the old branch, do not switch back, since others work here: use `git worktree "
        "add`."
    )


def removal_note(root: str, old: Head, doers: Sequence[Party]) -> str:
    return (
        f"Your worktree {word(root)} was removed or moved {_by(doers)}. It was on {_head(old)}, at "
        f"{old.commit[:SHORT_ID]}. `knoot rescue`, in another checkout, lists what is saved of it."
    )


def _fate(harms: Sequence[Harm], doers: Sequence[Party]) -> str:
    name = harms[0].drop.ref
    if remote_of(name):
        return f"was taken off {_ref(name)} by a push {_by(doers) if doers else 'from elsewhere'}"
    return f"was dropped from {_ref(name)}, or rewritten, {_by(doers)}"


def _remedy(harms: Sequence[Harm]) -> str:
    newest = harms[0].dropped.commit.id[:SHORT_ID]
    way_back = f"`knoot rescue {newest} --restore` puts it on a branch"
    is_stash = harms[0].drop.ref == STASH
    return f"{way_back}, and `git stash apply {newest}` applies it." if is_stash else f"{way_back}."


def _by(doers: Sequence[Party]) -> str:
    handles = " or ".join(party.handle for party in doers[:MAX_SHOWN])
    return (
        f"while {handles} was running a command"
        if doers
        else "while no session was running a command"
    )


def _with_owners(harms: Sequence[Harm], here: Place) -> str:
    groups = grouped((_whose(harm.owners, here), harm) for harm in harms)
    return _list([f"{_commits(each)}, {whose}" for whose, each in groups.items()])


def _whose(owners: Sequence[Party], here: Place) -> str:
    if not owners:
        return "made by a person or fetched from a remote"
    return "by " + " or ".join(named(party, here) for party in owners[:2])


def _commits(harms: Sequence[Harm]) -> str:
    noun = "commit" if len(harms) == 1 else count(len(harms), "commit") + ","
    return f"{noun} {listing([_commit(x.dropped.commit) for x in harms], MAX_SHOWN)}"


def _commit(commit: Commit) -> str:
    return f"{commit.id[:SHORT_ID]} {quote(commit.subject, 60)}"


def _ref(name: str) -> str:
    if name == STASH:
        return "the stash"
    return "a detached HEAD" if name.startswith(DETACHED_PREFIX) else word(short_name(name), 80)


def _head(head: Head) -> str:
    return f"branch {word(head.branch, 80)}" if head.branch else "a detached HEAD"


def _files(paths: Sequence[str]) -> str:
    return listing([word(path, 120) for path in paths], MAX_FILES)


def _list(items: Sequence[str]) -> str:
    rest = len(items) - MAX_SHOWN
    return "; ".join([*items[:MAX_SHOWN], *[f"and {rest} more"] * (rest > 0)])


def _ask(parties: Sequence[Party]) -> str:
    return f' If you are not sure, ask: knoot msg {parties[0].handle} "..."' if parties else ""
