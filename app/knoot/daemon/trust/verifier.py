"""Whose words these are, by their signatures and not by what the relay says."""

import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache

from msgspec import Struct

from knoot.api.work import Standing
from knoot.core.proofs import Proof, is_handle_of
from knoot.core.state import BOT, Session, put_newest
from knoot.core.teamwork import chat, roster
from knoot.core.teamwork.landing import MAX_RETURNS
from knoot.core.teamwork.tasks import MAX_FAILURES
from knoot.core.teamwork_state import Actor, Task, Work
from knoot.core.vouches import fingerprint
from knoot.daemon.memory.syncer import PATIENCE_SECONDS, Syncer
from knoot.daemon.sync.replica import Replica
from knoot.machine.home import Problem
from knoot.trust import signing

MAX_AGE_DAYS = 7
MAX_TASK_TURNS = MAX_FAILURES + 1  # a lead has one to assign it in
# Each result spends those. Work that the merge queue sends back is run again all the same.
MAX_RETURNED_TURNS = 2 * MAX_TASK_TURNS * (MAX_RETURNS + 1)
MAX_DOUBTED = 5_000
UNSIGNED = "that is not signed. Send it with knoot, or from a browser that `knoot console` opened"
UNSIGNED_TASK = "the task is not signed. To take it on, its owner runs `knoot task assign`"
LED_BY_UNSIGNED = "its sender was acting on a message that is not signed"
UNTRUSTED_GATEWAY = (
    "it came through a gateway on someone else's machine. To allow that, its owner runs "
    "`knoot gateway trust EMAIL`"
)
MOVED = "it was signed for another reader or thread"
REPEATED = "it has been acted on already. Send it as a new message"
SPENT = "it has run this task already. To run it again, use `knoot task assign`"
STALE = f"it was signed more than {MAX_AGE_DAYS} days ago. Send it as a new message"


@lru_cache(maxsize=4_096)
def is_sound(proof: Proof, repo: str) -> bool:
    return signing.is_signed(proof.statement(repo), proof.signer, proof.signature)


def keys_behind(proofs: Sequence[Proof], text: str, repo: str) -> set[str]:
    """Of all who had a part in a text. It has an empty one if any part is not signed."""
    if not proofs or not all(x.covers(text) and is_sound(x, repo) for x in proofs):
        return {""}
    return {key for proof in proofs for key in (proof.signer, *proof.chain)}


class Verifier(Struct, frozen=True, dict=True):
    """For one listener, at one moment. Each `why_not` is empty if it may start a turn."""

    syncer: Syncer
    replica: Replica
    guests: Collection[str]

    @cached_property
    def people(self) -> dict[str, str]:
        """By key: a guest's address, or nothing for the owner."""
        account = self.syncer.account
        graph = account.vouching.graph
        guests = {key: address for address in self.guests for key in graph.member(address)}
        return guests | dict.fromkeys(graph.person([account.device]), "")

    def hears(self, proofs: Sequence[Proof], text: str) -> bool:
        return self.speakers(proofs, text) <= self.people.keys()

    def speakers(self, proofs: Sequence[Proof], text: str) -> set[str]:
        """`keys_behind`, in which a gateway that is believed stands for nobody but its speaker."""
        keys = keys_behind(proofs, text, self.replica.repo)
        if "" in keys or not any(proof.is_forwarded for proof in proofs):
            return keys
        return {proofs[0].speaker} if len(proofs) == 1 and self._believes(proofs[0]) else {""}

    def _believes(self, forwarded: Proof) -> bool:
        """The owner's own gateway, a speaker's own, or one that the owner trusts."""
        from knoot.gateway import settings  # which most daemons never need

        graph, gateway = self.syncer.account.vouching.graph, forwarded.signer
        if self.people.get(gateway) == "" or gateway in graph.person([forwarded.speaker]):
            return True
        with suppress(Problem):
            return any(gateway in graph.member(address) for address in settings.load().trusted)
        return False

    def guests_in(self, keys: Iterable[str]) -> set[str]:
        return {self.people.get(key, "") for key in keys} - {""}

    async def catch_up(self, proofs: Iterable[Proof]) -> bool:
        """A key may have been vouched for just before it was used. Whether the relay was asked."""
        doubted = self.syncer.doubted
        unknown = (x.id for x in proofs if not {x.signer, *x.chain} <= self.people.keys())
        news = {proof_id for proof_id in unknown if proof_id not in doubted}
        for proof_id in news:
            put_newest(doubted, proof_id, None, limit=MAX_DOUBTED)
        if news:
            await self.syncer.round(PATIENCE_SECONDS)
            vars(self).clear()
        return bool(news)

    def belongs_in(self, proof: Proof, thread: str) -> bool:
        """It was signed for that thread, for its parent, or for none."""
        known = self.replica.state.teamwork.threads.get(thread)
        return proof.thread in ("", thread, known.parent if known else "")

    def answers(self, proof: Proof, text: str, asker: Actor) -> bool:
        """Of one that is about a question. A browser signs a message so whomever it names."""
        state, context = self.replica.state, self.replica.context()
        if proof.deed == "say":
            return proof.is_person and chat.is_for_asker(state, text, asker, context)
        return proof.deed in ("reply", "decline")

    def why_not_message(self, proofs: Sequence[Proof], text: str, thread: str, me: Session) -> str:
        if why := self._why_not(proofs, text, UNSIGNED) if len(proofs) == 1 else UNSIGNED:
            return why
        proof = proofs[0]
        if not self.belongs_in(proof, thread) or not self._is_for(proof, text, me):
            return MOVED
        if time.time() - proof.at > MAX_AGE_DAYS * 86_400:
            return STALE
        return REPEATED if self.syncer.account.turns.count(me.key, proof) else ""

    def why_not_task(self, task: Task, me: Session | None = None) -> str:
        proofs = task.cause.proofs
        if why := self._why_not(proofs, task.text, UNSIGNED_TASK):
            return why
        ids = (task.id, "") if task.id.isdecimal() else (task.id,)  # the relay numbers them
        if proofs[0].deed != "task" or any(proof.about not in ids for proof in proofs):
            return UNSIGNED_TASK
        is_returned = task.work and task.work.rejection and self.standing(task) != "unknown"
        most = MAX_RETURNED_TURNS if is_returned else MAX_TASK_TURNS
        is_spent = me and self.syncer.account.turns.count(me.key, proofs[-1]) >= most
        return SPENT if is_spent else ""

    def standing(self, task: Task) -> Standing:
        """Of its work. Of a task that is done, that counts only if someone known has said so."""
        signed = self.signed_work(task)
        if task.is_done and not any(proof.deed == "done" for proof in signed):
            return "unknown"
        own = {key for key, guest in self.people.items() if not guest}
        is_own = any({proof.signer, *proof.chain} <= own for proof in signed)
        return "own" if is_own else "known" if signed else "unknown"

    def signed_work(self, task: Task) -> list[Proof]:
        """The proofs of its work that are sound, and by those whom this machine knows."""
        work, known = task.work or Work(), self._known
        about_it = (x for x in work.proofs if x.about == task.id and x.deed in ("work", "done"))
        return [x for x in about_it if keys_behind([x], work.text, self.replica.repo) <= known]

    def was_led_by_another(self, proof: Proof) -> bool:
        """Whether its signer acted on the word of anyone but their own person."""
        return not {*proof.chain} <= self.syncer.account.vouching.graph.person([proof.signer])

    @cached_property
    def _known(self) -> set[str]:
        vouching = self.syncer.account.vouching
        return {*self.people, *vouching.graph.person(vouching.acquaintances)}

    def note_turn(self, me: Session, proof: Proof) -> None:
        self.syncer.account.turns.add(me.key, proof)

    def _why_not(self, proofs: Sequence[Proof], text: str, if_unsigned: str) -> str:
        keys = self.speakers(proofs, text)
        if keys == {""} and "" not in keys_behind(proofs, text, self.replica.repo):
            return UNTRUSTED_GATEWAY
        if not (strangers := sorted(keys - self.people.keys())):
            return ""
        if not strangers[0]:
            return if_unsigned if keys == {""} else LED_BY_UNSIGNED
        return (
            f"it comes from the key {fingerprint(strangers[0])}, which neither the bot's owner "
            "nor a guest has vouched for. On the bot's machine, `knoot approve` adds a key of the "
            "owner's, and `knoot bot guest --key` a guest's"
        )

    def _is_late_answer(self, proof: Proof, text: str, me: Session) -> bool:
        """By this machine's own record of what it asked."""
        has_asked = self.syncer.account.turns.has_asked(me.key, proof.about.partition(".")[0])
        return has_asked and proof.is_person and self.answers(proof, text, roster.of_session(me))

    def _is_for(self, proof: Proof, text: str, me: Session) -> bool:
        state, context = self.replica.state, self.replica.context()
        if proof.deed == "ask":
            named = [*filter(None, [roster.find(state, proof.about, context)])]
        elif proof.deed not in ("say", "reply"):
            return False
        elif self._is_late_answer(proof, text, me):
            return True
        elif not (named := roster.named_in(state, text, context)[0]):
            return proof.deed == "say" and proof.is_person and not proof.about  # else an answer
        if me.client != BOT:  # a session inherits what was for its person's others
            return any(reader.author == me.author for reader in named)
        twins = {twin.key for twin in roster.twins(state, me.key)}
        return any(x.id in twins and is_handle_of(x.handle, me.name) for x in named)
