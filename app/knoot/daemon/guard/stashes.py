"""Which session made each stash. Git keeps one list of them for all of a repository's worktrees."""

from contextlib import suppress

import msgspec

from knoot.core.state import Party, put_newest
from knoot.daemon.saving.vault import tolerating
from knoot.daemon.workspace.activity import Activities, Activity, Kind
from knoot.daemon.workspace.sites import Site, Sites
from knoot.git.files import Stamp, stamp
from knoot.git.history import History
from knoot.git.process import GitFailed
from knoot.machine.home import home, write_private

FILE_NAME = "stashes.json"
MAX_REMEMBERED = 2_000


class _File(msgspec.Struct):
    version: int
    makers: dict[str, Party | None]


class Stashes:
    def __init__(self, sites: Sites, activities: Activities) -> None:
        self._sites, self._activities = sites, activities
        self._stamps: dict[str, list[Stamp]] = {}
        self.makers: dict[str, Party | None] = {}  # by commit; None if no session made it
        with suppress(OSError, ValueError):
            self.makers = msgspec.json.decode((home() / FILE_NAME).read_bytes(), type=_File).makers

    async def catch_up(self, site: Site) -> None:
        """Call it before and after each command that may stash. Runs git only if one did."""
        common = site.checkout.worktree.common_dir
        stamps = [stamp(f"{common}/{name}") for name in ("logs/refs/stash", "reftable/tables.list")]
        if stamps == self._stamps.get(common, [None, None]):
            return
        self._stamps[common] = stamps
        maker = self._maker(site, max((x[1] for x in stamps if x), default=0))
        with suppress(GitFailed):
            new = [x for x in await History(site.checkout.root).stashes() if x not in self.makers]
            for commit in reversed(new):
                put_newest(self.makers, commit, maker, limit=MAX_REMEMBERED)
            with tolerating(f"write {FILE_NAME}"):
                write_private(FILE_NAME, msgspec.json.encode(_File(1, self.makers)))

    def _maker(self, site: Site, moment: int) -> Party | None:
        def is_in_repository(activity: Activity) -> bool:
            checkouts = filter(None, map(self._sites.checkouts.at, activity.heads))
            common = site.checkout.worktree.common_dir
            return any(checkout.worktree.common_dir == common for checkout in checkouts)

        scripts = self._activities.running_at(moment, Kind.UNREADABLE)
        running = list(filter(is_in_repository, scripts))
        stashing = sorted((x for x in running if x.stashes), key=lambda x: x.began)[-1:]
        ids = {activity.session for activity in stashing or running}
        session = site.replica.session(ids.pop()) if len(ids) == 1 else None
        return session.party() if session else None
