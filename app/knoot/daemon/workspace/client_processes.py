"""Which process is each session's client, so that its death can end the session.

A hook's parent is often a shell or a wrapper that ends with the hook, and no list of names would
cover those. The client is the nearest ancestor that two hooks have in common. Until a second hook
comes, it is taken to be the nearest that is still there, and waiting, once the first has ended.
"""

import asyncio
from collections.abc import Callable

from msgspec import Struct

from knoot.agents.base import HookCall, Moment
from knoot.daemon.clock import uptime
from knoot.daemon.workspace import processes
from knoot.daemon.workspace.processes import Process
from knoot.daemon.workspace.sessions import LocalSession, LocalSessions

LOOKS_IN_A_TURN = 4
# For a hook that was under way to finish, or for one more to show that we followed a wrapper.
GRACE_SECONDS = 3
GUESS_SECONDS = (0.05, 0.3)
# By then any wrapper has ended, so a process need not be waiting to be taken for the client.
SETTLED_SECONDS = 1


class _Trail(Struct, eq=False):
    session: LocalSession
    ancestors: list[Process] = []  # of its latest hook, nearest first
    looks: int = 0
    is_certain: bool = False


class ClientProcesses:
    def __init__(self, sessions: LocalSessions) -> None:
        self._sessions = sessions
        self._trails: dict[str, _Trail] = {}
        self._first_hooks: dict[_Trail, Process] = {}  # of the sessions whose client is unknown
        self.is_any_in_grace = False

    def observe(self, session: LocalSession, call: HookCall, hook_pid: Callable[[], int]) -> None:
        """While the hook's process is waiting for its answer."""
        if call.moment is Moment.SESSION_END or session.record.is_helper:
            self.forget(session)
        elif session.record.roots:
            trail = self.follow(session)
            if call.moment in (Moment.SESSION_START, Moment.PROMPT):
                trail.looks = 0
            if trail.looks < LOOKS_IN_A_TURN:
                self._look(trail, hook_pid(), is_new=call.moment is Moment.SESSION_START)
        if self._first_hooks:
            self._guess()

    def follow(self, session: LocalSession) -> _Trail:
        """Beginning with what an earlier daemon found out."""
        trail = self._trails.get(session.id)
        if trail is None or trail.session is not session:
            known = [client] if (client := session.record.client) else []
            trail = self._trails[session.id] = _Trail(session, known)
        return trail

    def forget(self, session: LocalSession) -> None:
        session.record.client = None
        if trail := self._trails.pop(session.id, None):
            self._first_hooks.pop(trail, None)

    def orphaned(self) -> list[LocalSession]:
        """The sessions whose client has died."""
        self._guess()
        clients = {trail.session.record.client for trail in self._trails.values()}
        dead = set(filter(has_died, clients))
        trails = [trail for trail in self._trails.values() if trail.session.record.client in dead]
        for trail in trails:
            trail.looks = 0
        due = [x.session for x in trails if uptime() - x.session.heard > GRACE_SECONDS]
        self.is_any_in_grace = len(due) < len(trails)
        return due

    def _look(self, trail: _Trail, hook_pid: int, *, is_new: bool) -> None:
        trail.looks += 1
        line = processes.lineage(hook_pid, trail.ancestors)
        if len(line) < 2:  # out of sight, gone already, or an orphan
            return
        record, (hook, *ancestors) = trail.session.record, line
        has_moved = (is_new or trail.is_certain) and record.client not in ancestors
        earlier = [] if has_moved else trail.ancestors
        record.client = next((process for process in ancestors if process in earlier), None)
        trail.ancestors, trail.is_certain = ancestors, record.client is not None
        self._first_hooks.pop(trail, None)
        if not trail.is_certain:
            self._first_hooks[trail] = hook
            for seconds in GUESS_SECONDS:
                asyncio.get_running_loop().call_later(seconds, self._guess)

    def _guess(self) -> None:
        for trail, hook in list(self._first_hooks.items()):
            if hook.exists():
                continue
            survivor = next(filter(Process.is_alive, trail.ancestors), None)
            is_settled = uptime() - trail.session.heard > SETTLED_SECONDS
            if survivor is None or is_settled or survivor.is_waiting():
                del self._first_hooks[trail]
                trail.session.record.client = survivor
                self._sessions.save(trail.session)


def has_died(client: Process | None) -> bool:
    return client is not None and client.is_in_sight and not client.is_alive()
