"""Getting word to sessions, here or on other machines, and to the person."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec import Struct

from knoot.core import handles
from knoot.core.commands import Refused, Send, session_id
from knoot.core.state import Party, Session
from knoot.daemon.commits import wording
from knoot.daemon.commits.ownership import Harm, Ownership
from knoot.daemon.commits.step import Step
from knoot.daemon.sync.replica import Replica
from knoot.daemon.workspace.sessions import LocalSessions
from knoot.git.files import stamp
from knoot.git.refs import branch_of, remote_of
from knoot.git.worktree import Worktree
from knoot.shell import ref_actions as ref


class Notifier(Struct, frozen=True):
    replica: Replica
    sessions: LocalSessions
    trees: dict[str, str]  # by root: the ids of this machine's, even those that are gone
    tell_person: Callable[[str], None]

    def tell(self, party: Party, text: str, sender: Party | None = None) -> None:
        """Another machine's session hears it as a message from `sender`."""
        if self._is_local(party.session):
            self.sessions.tell(party, text)
        elif party.place.tree in self.trees.values():
            return  # another daemon has the same folder, and sees it too
        elif sender and sender.session in self.replica.state.sessions:
            author = session_id(sender.session)
            to = handles.of_one(self.replica.state, party.handle)
            letter = Send(session=author, name=sender.handle, to=to, text=text)
            with suppress(Refused):
                self.replica.post(letter)

    def tell_of_trees(self, step: Step) -> None:
        """Those whose branch was switched, or whose worktree was removed, by someone else."""
        for root, old in step.before.heads.items():
            new = step.after.heads.get(root)
            if new and new.branch == old.branch:
                continue
            if new:
                doers = step.doers(root, ref.Switch, ref.RenameBranch)
                text = wording.switch_note(old, new, doers)
            else:
                doers = step.doers("", ref.RemoveWorktree)
                text = wording.removal_note(root, old, doers)
            for session in self.replica.own_sessions():
                is_doer = [party.session for party in doers] == [session.key]
                is_affected = session.place.tree == self.trees.get(root) and not is_doer
                if is_affected and (new is None or self._was_there_at_switch(session, root)):
                    self._tell_every_agent(session.party(), text)

    def _was_there_at_switch(self, session: Session, root: str) -> bool:
        """One that came later has never known the other branch."""
        git_dir = Worktree(root).git_dir
        stamps = (stamp(f"{git_dir}/{name}") for name in ("HEAD", "reftable/tables.list"))
        switched = max((found[0] for found in stamps if found), default=time.time_ns())
        age = (self.replica.now() - session.started).total_seconds()
        return age >= time.time() - switched / 1e9

    def tell_of_losses(
        self, harms: Sequence[Harm], doers: Sequence[Party], ownership: Ownership
    ) -> None:
        """Of one ref."""
        sender, readers = next(iter(doers), None), dict[Party, list[Harm]]()
        for harm in harms:
            sharers = ownership.sharers(harm.dropped.commit.id)
            for party in dict.fromkeys([*harm.owners, *sharers]):
                readers.setdefault(party, []).append(harm)
        for party, theirs in readers.items():
            self.tell(party, wording.loss_note(theirs, doers, party.place), sender)
        for doer in doers:
            if others := [x for x in harms if all(ownership.is_rival(y, doer) for y in x.owners)]:
                self.tell(doer, wording.doer_note(others, doer.place, is_sure=len(doers) == 1))
        if unheard := [x for x in harms if doers and not any(map(ownership.is_live, x.owners))]:
            self.tell_person(wording.person_note(unheard, doers))
        if remote_of(name := harms[0].drop.ref) and (unowned := [x for x in harms if not x.owners]):
            self._tell_branch(branch_of(name), wording.branch_note(unowned, doers), doers)

    def _is_local(self, session: str) -> bool:
        return self.replica.context().owns(session)

    def _tell_branch(self, branch: str, text: str, doers: Sequence[Party]) -> None:
        """Whose the commits are we do not know, but it is likely one of those working on it."""
        for session in list(self.replica.state.sessions.values()):
            if session.place.branch == branch and not self._is_local(session.key):
                self.tell(session.party(), text, next(iter(doers), None))

    def _tell_every_agent(self, party: Party, text: str) -> None:
        session = self.sessions.get(session_id(party.session), party.handle)
        for agent, is_running in session.record.subagents.items():
            if is_running:
                session.note(agent, text)
        self.sessions.tell(party, text)
