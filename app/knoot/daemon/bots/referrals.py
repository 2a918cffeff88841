"""The calls of one turn that the hook found to need approval.

A hook cannot wait for a person. Claude Code can be made to ask the host, which then has to know
that the hook wanted it to. Any other agent's call is refused for now: the host puts it to the
owner once the agent has stopped, and if it is approved the same call is let through once.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]


@dataclass
class Referrals:
    job: str
    verdicts: dict[str, Literal["ask", "allow"]] = field(default_factory=dict)  # by the call's id
    _waiting: list[Json] = field(default_factory=list)
    _approved: list[Json] = field(default_factory=list)

    def admits(self, call_id: str, request: Json) -> bool:
        """If not, it is left for the host."""
        if request in self._approved:
            self._approved.remove(request)
            self.verdicts[call_id] = "allow"
            return True
        if request not in self._waiting:
            self._waiting.append(request)
        return False

    def take(self) -> list[Json]:
        taken, self._waiting = self._waiting, []
        return taken

    def approve(self, request: Json) -> None:
        self._approved.append(request)
