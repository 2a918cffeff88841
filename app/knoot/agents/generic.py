"""Any other agent, wired up by hand as docs/reference/other-agents.md says.

It borrows Claude Code's payloads and may leave some out. It may name its tools as any of these do.
"""

from knoot.agents.base import Client, HookCall, Json, Variables
from knoot.agents.claude import CLAUDE
from knoot.agents.codex import CODEX
from knoot.agents.gemini import GEMINI


class Generic(Client, frozen=True):
    def refine(self, call: HookCall, payload: Json, variables: Variables) -> HookCall:
        return CLAUDE.refine(call, payload, variables)


GENERIC = Generic(
    name="other",
    title="Another agent",
    moments=CLAUDE.moments,
    tools={**GEMINI.tools, **CODEX.tools, **CLAUDE.tools},
    context_events=CLAUDE.context_events,
    can_be_enrolled=False,
)
