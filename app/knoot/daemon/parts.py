"""The parts that the commands' handlers use."""

from dataclasses import dataclass

from knoot.daemon.bots.hosts import Hosts
from knoot.daemon.commits.journal import RefJournal
from knoot.daemon.guard.audit import Audit
from knoot.daemon.guard.editors import Editors
from knoot.daemon.guard.losses import Losses
from knoot.daemon.guard.watchlist import Watchlist
from knoot.daemon.memory.syncer import Syncers
from knoot.daemon.saving.saver import Saver
from knoot.daemon.workspace.checkouts import Checkouts
from knoot.daemon.workspace.sessions import LocalSessions
from knoot.daemon.workspace.sites import Sites


@dataclass
class Parts:
    home: str
    sites: Sites
    checkouts: Checkouts
    sessions: LocalSessions
    syncers: Syncers
    hosts: Hosts
    saver: Saver
    watchlist: Watchlist
    audit: Audit
    losses: Losses
    refs: RefJournal
    editors: Editors
