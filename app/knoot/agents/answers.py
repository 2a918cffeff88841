"""A hook's answer, in the shapes that the clients accept.

Codex lets a write through if a refusal has one field it does not know, and `allow` would skip
the person's own permission prompt in Claude Code. So nothing but these shapes is ever printed.
"""

from dataclasses import dataclass

import msgspec

from knoot.core.text import clean


@dataclass(slots=True)
class Answer:
    refusal: str = ""  # stops a tool call
    context: str = ""  # for the model
    keep_going: str = ""  # for the model, in place of the end of its turn
    for_person: str = ""
    needs_approval: bool = False  # only Claude Code takes this

    def encode(self, event: str) -> bytes:
        specific: dict[str, str] = {}
        fields: dict[str, object] = {}
        if self.refusal and event == "BeforeTool":  # Gemini CLI ignores the others' shape
            fields |= {"decision": "deny", "reason": clean(self.refusal)}
        elif self.refusal:
            specific |= {
                "permissionDecision": "deny",
                "permissionDecisionReason": clean(self.refusal),
            }
        elif self.needs_approval:
            specific["permissionDecision"] = "ask"
        if self.context:
            specific["additionalContext"] = clean(self.context)
        if specific:
            fields["hookSpecificOutput"] = {"hookEventName": event, **specific}
        if self.keep_going:
            fields |= {"decision": "block", "reason": clean(self.keep_going)}
        if self.for_person:
            fields["systemMessage"] = clean(self.for_person)
        return msgspec.json.encode(fields) + b"\n" if fields else b""
