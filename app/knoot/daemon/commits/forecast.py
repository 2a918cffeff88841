"""Where the refs would be after a command, found by following its steps on a copy of them."""

import os
import re

from msgspec import Struct
from msgspec.structs import replace

from knoot.git.graph import Graph
from knoot.git.object_store import ObjectStore
from knoot.git.refs import DETACHED_PREFIX, REMOTE_PREFIX, Snapshot, branch_of, remote_of, spellings
from knoot.git.worktree import BRANCH_PREFIX
from knoot.shell import ref_actions as ref

_REVISION = re.compile(r"(?P<name>.*?)(?P<back>(?:~\d{0,6}|\^1?)*)", re.DOTALL)
_UPSTREAM = re.compile(r"(?:HEAD|(?P<branch>.*))@\{u(?:pstream)?\}")


class Tip(Struct, frozen=True):
    """A commit, with what the command has put on top of it."""

    base: str
    made: int = 0  # new commits
    merged: tuple[str, ...] = ()
    replayed: frozenset[str] = frozenset()  # it has copies of these
    fetched: frozenset[str] = frozenset()  # and all that the command's fetch brings to these refs

    def merging(self, other: "Tip") -> "Tip":
        merged, replayed = (*self.merged, *other.reaches), self.replayed | other.replayed
        return Tip(self.base, self.made, merged, replayed, self.fetched | other.fetched)

    @property
    def reaches(self) -> list[str]:
        return [commit for commit in (self.base, *self.merged) if commit]


class StaleCommit(Struct, frozen=True):
    """A commit of files that are from `old`, on top of `new`."""

    root: str
    old: str
    new: str
    is_staged: bool  # it takes the index, and not the files
    is_certain: bool  # this very command moves HEAD and leaves the files behind


class Tree(Struct):
    ref: str  # that its HEAD is, or stands for
    index_from: str = ""  # the commit that these were left at, if HEAD has moved on since
    files_from: str = ""
    is_moved: bool = False  # by this command
    is_all_staged: bool = False


class Forecast:
    def __init__(self, store: ObjectStore, snapshot: Snapshot, old_bases: dict[str, str]) -> None:
        self.store, self._heads, self.before = store, snapshot.heads, snapshot.tips()
        self.changed: dict[str, Tip | None] = {}
        self.stashes = list(snapshot.stashes)  # an empty one is made by the command
        self.applied: set[str] = set()  # stashes
        self.removed: dict[str, bool] = {}  # worktrees, and whether only moved
        self.skipped: dict[str, str] = {}  # by a rebase, with the ref it is of
        self.stale_commits: list[StaleCommit] = []
        # Remote branches that a forced push replaces, though they may have moved since a fetch.
        self.overwrites: dict[str, str] = {}  # where they are, if we can tell
        self.unseen: list[str] = []  # the rest
        self.has_fetched = self.is_unclear = False
        self.trees: dict[str, Tree] = {}
        for root, head in snapshot.heads.items():
            is_detached, base = snapshot.is_detached(root), old_bases.get(root, "")
            name = DETACHED_PREFIX + root if is_detached else BRANCH_PREFIX + head.branch
            self.trees[root] = Tree(name, base, base)

    def tip(self, name: str) -> Tip | None:
        if name in self.changed:
            return self.changed[name]
        return Tip(self.before[name]) if name in self.before else None

    def names(self, prefix: str = "") -> list[str]:
        return [x for x in self.before | self.changed if x.startswith(prefix) and self.tip(x)]

    def after(self) -> dict[str, list[str]]:
        kept = {name: [x] for name, x in self.before.items() if name not in self.changed}
        return kept | {name: tip.reaches for name, tip in self.changed.items() if tip}

    def forget_repository(self) -> None:
        self.changed = {name: None for name in self.names() if not remote_of(name)}
        self.stashes = []

    def remove_worktree(self, root: str, *, is_moved: bool = False) -> None:
        self.removed[root] = is_moved
        if not is_moved:
            self.trees.pop(root, None)
            self.changed[DETACHED_PREFIX + root] = None

    async def follow(self, root: str, action: ref.RefAction) -> None:
        """Any step but a push. One that git would reject changes nothing."""
        tree = self.trees[root]
        match action:
            case ref.Unclear():
                self.is_unclear = True
            case ref.ResumeRebase() if tree.ref.startswith(DETACHED_PREFIX):
                self.is_unclear = True
                if action.skips and (commit := await self._graph(root).resolve("REBASE_HEAD")):
                    self.skipped[commit] = BRANCH_PREFIX + self._heads[root].branch
            case ref.Fetch():
                self.has_fetched = True
            case ref.StageAll():
                tree.is_all_staged = True
            case ref.Commit():
                await self._commit(root, action)
            case ref.Reset():
                await self._reset(root, action)
            case ref.SetRef(ref="HEAD"):
                await self._reset(root, ref.Reset(action.folder, action.revision, "index"))
            case ref.SetRef() if action.is_forced or not self.tip(action.ref):
                if not remote_of(action.ref) and (tip := await self.resolve(root, action.revision)):
                    self.changed[action.ref] = tip
            case ref.DeleteRef() if not remote_of(action.ref):
                self.changed[tree.ref if action.ref == "HEAD" else action.ref] = None
            case ref.RenameBranch():
                self._rename(tree, action)
            case ref.Switch(is_orphan=True):
                self.trees[root] = Tree(BRANCH_PREFIX + action.revision)
            case ref.Switch():
                await self._switch(root, action)
            case ref.Merge():
                if other := await self.resolve(root, action.revision):
                    self.changed[tree.ref] = (self.tip(tree.ref) or Tip("")).merging(other)
            case ref.Rebase():
                await self._rebase(root, action)
            case ref.Stash():
                self.stashes.insert(0, "")
            case ref.DropStash(position=None):
                self.stashes = []
            case ref.DropStash(position=int(position)) if position < len(self.stashes):
                stash = self.stashes.pop(position)
                self.applied |= {stash} if action.is_applied else set()
            case ref.RemoveWorktree() if action.root in self.trees:
                self.remove_worktree(action.root, is_moved=action.is_moved)

    async def resolve(self, root: str, revision: str) -> Tip | None:
        parts = _REVISION.fullmatch(revision)
        assert parts
        name = self.ref_called(root, parts["name"])
        if upstream := _UPSTREAM.fullmatch(parts["name"]):
            branch = upstream["branch"] or branch_of(self.trees[root].ref)
            name = await self._graph(root).full_name(f"{branch}@{{upstream}}")
        if self.has_fetched and remote_of(name) and not parts["back"] and (tip := self.tip(name)):
            return replace(tip, fetched=frozenset([name]))
        if name not in self.changed and (parts["back"] or name not in self.before):
            revision = self.before.get(name, parts["name"]) + parts["back"]
            return Tip(commit) if (commit := await self._graph(root).resolve(revision)) else None
        tip = self.tip(name)
        steps = sum(int(number or 1) for number in re.split(r"[~^]", parts["back"])[1:])
        if tip is None or steps <= tip.made:
            return tip and replace(tip, made=tip.made - steps)
        if not await self._is_as_it_was(root, tip):  # we cannot count back through future commits
            self.is_unclear = True
            return None
        commit = await self._graph(root).resolve(f"{tip.base}~{steps - tip.made}")
        return Tip(commit) if commit else None

    def ref_called(self, root: str, name: str) -> str:
        """Empty if there is none."""
        if name in ("HEAD", "@"):
            return self.trees[root].ref
        return next(filter(self.tip, spellings(name)), "")

    async def ask_remote(self, root: str, name: str) -> str | None:
        """Where a remote's branch really is. None unless the remote is a folder on this machine."""
        remote, settings = remote_of(name), await self._graph(root).settings(r"^remote\.")
        url = settings.get(f"remote.{remote}.pushurl") or settings.get(f"remote.{remote}.url")
        folder = os.path.join(root, url.removeprefix("file://")) if url else ""
        if not os.path.isdir(folder):
            return None
        return await self.store.borrow(folder, BRANCH_PREFIX + branch_of(name))

    async def _is_as_it_was(self, root: str, tip: Tip) -> bool:
        """Below the new commits. A merge of what it has already changes nothing."""
        graph = self._graph(root)
        return not tip.replayed and not await graph.commits(tip.merged, [tip.base], most=1)

    def _graph(self, root: str) -> Graph:
        return self.store.graph_in(root)

    async def _commit(self, root: str, action: ref.Commit) -> None:
        tree = self.trees[root]
        head = self.tip(tree.ref) or Tip("")
        is_staged = action.takes == "index" and not tree.is_all_staged
        old = tree.index_from if is_staged else tree.files_from
        if old and head.base and action.takes != "paths":
            self.stale_commits.append(StaleCommit(root, old, head.base, is_staged, tree.is_moved))
        if not action.amends:
            self.changed[tree.ref] = replace(head, made=head.made + 1)
        elif head.base and not head.made and await self._is_as_it_was(root, head):
            for commit in await self._graph(root).describe([head.base]):
                self.changed[tree.ref] = Tip("".join(commit.parents[:1]), 1, commit.parents[1:])

    async def _reset(self, root: str, action: ref.Reset) -> None:
        tree, tip = self.trees[root], await self.resolve(root, action.revision)
        head = self.tip(tree.ref)
        if tip is None:
            return
        for name in tip.fetched:
            tip = replace(tip, base=await self.ask_remote(root, name) or tip.base)
        # After a merge the files are newer than the commit that we know of.
        old = head.base if head and head.base != tip.base and not head.merged else ""
        tree.index_from = (tree.index_from or old) if action.keeps == "index" else ""
        tree.files_from = (tree.files_from or old) if action.keeps != "nothing" else ""
        tree.is_moved |= bool(old)
        self.changed[tree.ref] = tip

    def _rename(self, tree: Tree, action: ref.RenameBranch) -> None:
        old = BRANCH_PREFIX + action.old if action.old else tree.ref
        new = BRANCH_PREFIX + action.new
        if (tip := self.tip(old)) and old != new and (action.is_forced or not self.tip(new)):
            self.changed |= {old: None, new: tip}
            for other in self.trees.values():
                other.ref = new if other.ref == old else other.ref

    async def _switch(self, root: str, action: ref.Switch) -> None:
        branch, detached = BRANCH_PREFIX + action.revision, DETACHED_PREFIX + root
        if action.revision.startswith("@{-"):
            branch = await self._graph(root).full_name(action.revision)
        elif action.revision == "HEAD":
            branch = self.trees[root].ref
        if not self.tip(branch) and (guess := self.tip(f"{REMOTE_PREFIX}origin/{action.revision}")):
            self.changed[branch] = guess
        if self.tip(branch) and branch != detached and not action.detaches:
            self.trees[root], self.changed[detached] = Tree(branch), None
        elif tip := await self.resolve(root, action.revision):
            self.trees[root], self.changed[detached] = Tree(detached), tip

    async def _rebase(self, root: str, action: ref.Rebase) -> None:
        name = self.trees[root].ref
        upstream = await self.resolve(root, action.upstream) if action.upstream else Tip("")
        onto = await self.resolve(root, action.onto) if action.onto else upstream
        if not ((head := self.tip(name)) and upstream and onto):
            return
        graph, replayed = self._graph(root), head.replayed
        is_plain = onto == upstream and not action.is_edited
        if is_plain and not await graph.commits(onto.reaches, head.reaches, most=1):
            self.changed[name] = head.merging(onto)  # it is up to date
            return
        if not action.is_edited:
            commits = await graph.commits(head.reaches, upstream.reaches)
            replayed |= {commit.id for commit in commits}
        self.changed[name] = replace(onto, replayed=replayed)
