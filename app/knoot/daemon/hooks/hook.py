"""One hook on its way through the daemon, with the answer that it has so far."""

from collections.abc import Callable
from typing import Protocol

from msgspec import Struct, field

from knoot.agents.base import Answer, HookCall, Moment
from knoot.core.entries import Entry
from knoot.daemon.memory.repo_memory import RepoMemory
from knoot.daemon.messaging.inbox import Delivery
from knoot.daemon.workspace.scope import Scope


class Screen(Protocol):
    """What a bot may be shown."""

    async def letters(self, scope: Scope) -> list[Delivery]: ...
    def may_remember(self, memory: RepoMemory, entry: Entry) -> bool: ...


class Hook(Struct):
    call: HookCall
    scope: Scope
    bot: Screen | None = None  # whose host starts and ends its turns, and whom no person watches
    answer: Answer = field(default_factory=Answer)
    # Nothing counts as said until the client has printed it. Each is called with whether it did.
    on_receipt: list[Callable[[bool], None]] = []
    is_late: bool = False  # an answer has gone out before the work was done
    was_refusal_heard: bool = False  # in that answer

    @property
    def starts_turn(self) -> bool:
        return self.call.moment in (Moment.SESSION_START, Moment.PROMPT)

    def unless_printed(self, undo: Callable[[], None]) -> None:
        self.on_receipt.append(lambda was_printed: None if was_printed else undo())
