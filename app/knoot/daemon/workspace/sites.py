"""From a folder to the replica that coordinates it."""

import asyncio
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import TypeVar

from msgspec import Struct

from knoot.core.commands import Claim, Switch, Wrote
from knoot.core.events import FileEvent
from knoot.core.grouping import grouped
from knoot.core.state import Lease, Place
from knoot.daemon.sync.link import Health
from knoot.daemon.sync.replica import PATIENCE_SECONDS, Replica
from knoot.daemon.workspace.checkouts import Checkout, Checkouts, as_text, globs
from knoot.daemon.workspace.owners import Owner, of_file
from knoot.git.files import Watched
from knoot.machine import keys, private_relay
from knoot.machine.changelogs import is_changelog
from knoot.machine.home import Problem, home, machine_id
from knoot.machine.project import Project
from knoot.machine.relay_api import NO_ACCESS
from knoot.shim.cold_start import is_paused

BATCH_PATHS = 1_000
BATCH_CHARS = 250_000  # a command may name a path twice, and a character may take six bytes


class Site(Struct, frozen=True):
    """An enrolled working tree, as it is for one request."""

    checkout: Checkout
    project: Project
    replica: Replica
    place: Place
    checkouts: Checkouts  # all of this machine's

    @property
    def refusal(self) -> str:
        """Why the relay turns this machine away, if it does."""
        if (link := self.replica.link).health is not Health.REFUSED:
            return ""
        if link.fault == "deleted":
            return link.detail
        bad_key = f"Key refused by {link.access.relay}: {link.detail} See `knoot status`."
        return NO_ACCESS if link.fault == "no_access" else bad_key

    def owners(self, path: str) -> list[Owner]:
        return of_file(self.replica.state, self.place, path)

    def owners_in_tree(self, path: str) -> list[Owner]:
        """Without those who hold it in another working tree."""
        return [owner for owner in self.owners(path) if owner.party.place.tree == self.place.tree]

    def claim(self, session: str, agent: str, paths: list[str]) -> Claim:
        unleased = globs(self.project.unleased)
        return Claim(
            session=session,
            agent=agent,
            place=self.place,
            paths=paths,
            seconds=self.project.lease_seconds,
            strict=self.project.refuse_other_branches,
            soft=[path for path in paths if unleased.match(path, is_changelog(path))],
        )

    def wrote(self, session: str, agent: str, targets: "Sequence[Target]", base: str = "") -> Wrote:
        return Wrote(
            session=session,
            agent=agent,
            place=self.place,
            paths=[target.path for target in targets],
            made=datetime.now(UTC),
            base=base or self.checkout.worktree.head_commit(),
            removed=[target.path for target in targets if not os.path.lexists(target.real_path)],
        )


class Target(Struct, frozen=True):
    """A file that can be leased."""

    site: Site
    path: str
    real_path: str


_File = TypeVar("_File", Target, Lease)


def in_frames(files: list[_File]) -> list[list[_File]]:
    """No more at a time than a frame holds and the relay decides on promptly."""
    size = min(BATCH_PATHS, BATCH_CHARS // max(len(file.path) for file in files))
    return [files[start : start + size] for start in range(0, len(files), size)]


def batches(targets: Iterable[Target]) -> Iterator[tuple[Site, list[Target]]]:
    """By working tree."""
    for group in grouped((target.site.place.tree, target) for target in targets).values():
        yield from ((group[0].site, batch) for batch in in_frames(group))


class Sites:
    def __init__(self) -> None:
        self._machine = machine_id()
        self._keys = Watched(keys.load, str(home() / keys.FILE_NAME))
        self._own_variables = {k: v for k, v in os.environ.items() if k.startswith("KNOOT_")}
        self.checkouts = Checkouts(self._machine)
        self.replicas: dict[str, Replica] = {}
        self._variables: dict[str, Mapping[str, str]] = {}  # by root: those it was entered with

    def open(self, checkout: Checkout, variables: Mapping[str, str]) -> Site | None:
        """None if the repository is not enrolled. Raises Problem. Does not wait for the relay."""
        project = checkout.project.get()
        if project is None:
            return None
        if not variables.get("KNOOT_TOKEN"):  # a client may pass an unset one as empty
            variables = self._own_variables
        access = private_relay.access(project, self._keys.get(), variables)
        replica = self._replica(access, project.repo, checkout)
        return Site(checkout, project, replica, checkout.place(), self.checkouts)

    async def enter(
        self, checkout: Checkout, variables: Mapping[str, str], *, is_work: bool = False
    ) -> Site | None:
        """`open`, with the replica current and the tree's leases on its present branch.

        `is_work` if a person or an agent is doing something there, as opposed to a timer or a wait.
        """
        site = self.open(checkout, variables)
        if site is None:
            return None
        self.checkouts.note_use(checkout)
        self._variables[checkout.root] = variables
        replica, link = site.replica, site.replica.link
        if is_work:
            replica.note_work()
        await replica.ready()
        if is_work and link.fault == "deleted" and link.is_worth_waiting:
            await link.attempt(PATIENCE_SECONDS)  # that answer was to a hello from before this work
        if refusal := site.refusal:
            raise Problem(refusal)
        await check_branch(replica, site.place)
        return site

    def at(self, root: str) -> Site | None:
        """For work between hooks, with the key that the last one there used."""
        checkout = None if is_paused() else self.checkouts.at(root)
        return self.reopen(checkout) if checkout else None

    def reopen(self, checkout: Checkout) -> Site | None:
        """Any other key would replace the replica, under whoever is waiting on it."""
        try:
            return self.open(checkout, self._variables.get(checkout.root, {}))
        except Problem:
            return None

    def reopen_all(self) -> dict[str, Site]:
        """By the root of each known working tree. One that was removed has its clone's."""
        found = {}
        for known in list(self.checkouts.known.values()):
            checkout = self.checkouts.at(known.root)
            checkout = checkout or self.checkouts.at(os.path.dirname(known.common_dir))
            if checkout and (site := self.reopen(checkout)):
                found[known.root] = site
        return found

    def of_tree(self, tree: str, beside: Site) -> Site | None:
        """None unless that working tree of the same repository is on this machine."""
        known = self.checkouts.known.get(tree)
        site = self.at(known.root) if known else None
        return site if site and site.replica is beside.replica else None

    def joined(self) -> list[keys.StoredKey]:
        """Raises Problem."""
        return self._keys.get()

    async def settle(self) -> None:
        await asyncio.gather(*(replica.settle() for replica in self.replicas.values()))

    def close(self, replica: Replica) -> None:
        self.replicas.pop(replica.key, replica).close()

    def _replica(self, access: keys.Access, repo: str, checkout: Checkout) -> Replica:
        key = keys.replica_key(access.relay.ws, repo, access.team or access.token)
        replica = self.replicas.get(key)
        if replica is None or replica.link.access != access:
            if replica:
                replica.close()
            label = as_text(os.path.basename(checkout.worktree.main_root))[:80]
            replica = self.replicas[key] = Replica(key, access, repo, self._machine, label)
        return replica


async def check_branch(replica: Replica, place: Place) -> None:
    if replica.branches.get(place.tree) != place.branch:
        replica.branches[place.tree] = place.branch
        switch = Switch(place=place)
        # On the new branch, someone else may hold what is leased here.
        has_leases = any(isinstance(event, FileEvent) for event in replica.predict(switch))
        await (replica.ask if has_leases else replica.record)(switch)
