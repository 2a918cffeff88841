"""The calls of one turn that the hook found to need approval.

A hook cannot wait for a person. Some agents can be made to ask the host, which then has to know
that the hook wanted it to. Any other agent's call is refused for now: the host puts it to the
owner once the agent has stopped, and if it is approved the same call is let through once.
"""

import json
from typing import Literal

from msgspec import Struct

from knoot.api.bots import DeferredCall


class DeferredCalls(Struct):
    verdicts: dict[str, Literal["ask", "allow"]] = {}  # by the call's id
    waiting: list[DeferredCall] = []
    approved: list[DeferredCall] = []

    def admits(self, call_id: str, call: DeferredCall) -> bool:
        """If not, it is left for the host."""
        if same := _find(call, self.approved):
            self.approved.remove(same)
            self.verdicts[call_id] = "allow"
            return True
        if not _find(call, self.waiting):
            self.waiting.append(call)
        return False

    def take(self) -> list[DeferredCall]:
        taken, self.waiting = self.waiting, []
        return taken


def _find(call: DeferredCall, among: list[DeferredCall]) -> DeferredCall | None:
    """A model that repeats a call may give its arguments in another order."""
    wanted = call.kind, call.tool, json.loads(call.arguments)
    return next((x for x in among if (x.kind, x.tool, json.loads(x.arguments)) == wanted), None)
