"""The repository that a command is run in."""

import os
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from knoot.api.client import Client
from knoot.api.status import Settle
from knoot.git.worktree import Worktree, find_root
from knoot.machine import keys, private_relay, project, relay_api
from knoot.machine.home import Problem
from knoot.shim.cold_start import is_paused
from knoot.shim.service import Service


def find_worktree() -> Worktree | None:
    root = find_root(os.path.realpath(os.getcwd()))
    return Worktree(root) if root else None


def worktree() -> Worktree:
    if found := find_worktree():
        return found
    raise Problem("This folder is not in a git repository. Go to one, or run `git init` first.")


def find_project() -> project.Project | None:
    found = find_worktree()
    return project.load(found) if found else None


@dataclass(frozen=True)
class Here:
    worktree: Worktree
    project: project.Project
    access: keys.Access

    @classmethod
    def find(cls) -> "Here":
        tree = worktree()
        settings = project.load(tree)
        if settings is None:
            raise Problem(
                "knoot is not set up in this repository. Run `knoot up`, or `knoot init`."
            )
        return cls(tree, settings, private_relay.access(settings, keys.load(), os.environ))

    def call(self, route: str, body: object = None, **query: Any) -> Any:
        if is_paused():
            raise Problem("knoot is paused on this machine. Run `knoot on`.")
        return relay_api.call(self.access, route, body, repo=self.project.repo, **query)

    def rows(self, route: str, **query: object) -> list[dict[str, Any]]:
        """A repository that the relay has not seen yet has none."""
        if Service("daemon").running():
            with suppress(Problem):  # the log can be read without it
                Client().call(Settle())
        try:
            return list(self.call(route, **query))
        except relay_api.Rejected as rejection:
            if rejection.status != 404:
                raise
        self._check_room()
        return []

    def _check_room(self) -> None:
        """Other routes answer alike for a repository that is new and one that is closed to us."""
        try:
            self.call("/api/whoami")
        except relay_api.Rejected as rejection:
            if rejection.status != 404:
                raise
            raise Problem(relay_api.NO_ACCESS) from None
