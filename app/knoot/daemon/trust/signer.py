"""Signing a participant's commands, so that bots and sleeping sessions can tell who sent them."""

import os
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from knoot.core import handles
from knoot.core.commands import Refused
from knoot.core.gateway_state import link_text
from knoot.core.proofs import MAX_CHAIN, Deed, Proof, digest
from knoot.core.state import State
from knoot.core.teamwork import chat, planning, roster
from knoot.core.teamwork import commands as c
from knoot.core.teamwork_state import Work, task_text
from knoot.core.text import clean, one_line
from knoot.daemon.memory.syncer import Syncer
from knoot.daemon.sync.replica import Replica
from knoot.trust import signing

A = TypeVar("A", bound=c.Act)


class Signer(Struct, frozen=True):
    syncer: Syncer
    replica: Replica
    chain: Collection[str] = ()  # the keys of those whose words the participant is acting on

    async def sign(self, command: A) -> A:
        """One that can make no agent run comes back as it is."""
        drafts = list(self._drafts(command))
        if not drafts:
            return command
        await self.syncer.make_known(is_online=self.replica.is_online)
        account, session = self.syncer.account, self.replica.session(command.session)
        chain = sorted({*self.chain} - {account.device})
        by = roster.acting(self._state, command, self.replica.context())
        common = {
            "name": session.name if session else handles.tidy_name(command.name),
            "is_person": by.is_person and not isinstance(command, c.ReviseWork),  # the daemon's
            "chain": tuple(chain) if len(chain) <= MAX_CHAIN else ("",),
            "signer": account.device,
        }
        if isinstance(command, c.Say) and command.via:
            common["id"] = command.via.id
        seed, proofs = account.seed, []
        for draft in drafts:
            proof = replace(draft, **common)
            signature = signing.sign(proof.statement(self.replica.repo), seed)
            proofs.append(replace(proof, signature=signature))
        return replace(command, proofs=tuple(proofs))

    @property
    def _state(self) -> State:
        return self.replica.state

    def _drafts(self, command: c.Act) -> Iterator[Proof]:
        """Each is of a text as the log will have it."""
        match command:
            case c.Say():
                about = self._answered_in_passing(command)
                yield _draft("say", clean(command.text).strip(), about, command.thread)
            case c.Inquire():
                for query in command.questions:
                    yield _draft("ask", clean(query.text).strip(), query.to, command.thread)
            case c.Reply():
                yield _draft("reply", clean(command.text).strip(), self._answered(command))
            case c.Decline():
                yield _draft("decline", one_line(command.reason), command.to)
            case c.AddTasks():
                yield from (_draft("task", _as_task(x.title, x.body), x.id) for x in command.tasks)
            case c.EditTask(text=(title, body)):
                yield _draft("task", _as_task(title, body), command.task)
            case c.Assign() | c.Conclude(outcome="retry"):
                by = roster.acting(self._state, command, self.replica.context())
                if task := self._state.teamwork.tasks.get(command.task.strip()):
                    is_adopted = isinstance(command, c.Assign) and by.is_person
                    yield _draft("task" if is_adopted else "pass", task.text, task.id)
                if isinstance(command, c.Conclude) and (note := planning.tidy_body(command.note)):
                    yield _draft("feedback", note, command.task)
            case c.Conclude(work=Work() as work) | c.ReviseWork(work=work):
                is_done = getattr(command, "outcome", "done") in ("done", "accept")
                yield _draft("done" if is_done else "work", work.text, command.task)
            case c.OfferLink():
                yield _draft("link", command.check)
            case c.LinkAccount():
                text = link_text(command.platform, command.account, command.key)
                yield _draft("link", text, self.replica.epoch)
            case c.Introduce(tag=tag) if tag.description:
                # With no id or time it comes out the same again, and so is no news.
                yield Proof("introduce", digest(one_line(tag.description)))

    def _answered_in_passing(self, command: c.Say) -> str:
        context = self.replica.context()
        by = roster.acting(self._state, command, context)
        found = chat.likely_answered(self._state, command, by, context)
        return found[1].id if found else ""

    def _answered(self, command: c.Reply) -> str:
        with suppress(Refused):
            by = roster.acting(self._state, command, self.replica.context())
            return chat.answered_by(self._state, by, command.to)[1].id
        return command.to


def _as_task(title: str, body: str) -> str:
    return task_text(one_line(title), planning.tidy_body(body))


def _draft(deed: Deed, text: str, about: str = "", thread: str = "") -> Proof:
    unique, now = os.urandom(12).hex(), round(time.time())
    return Proof(deed, digest(text), unique, now, thread=thread.strip(), about=about.strip())
