"""An agent that shares no name and no shape with any real one. A test adds this one file."""

from knoot.agents import base
from knoot.agents.base import Moment, Tool


class Acme(base.Client, frozen=True):
    def recognises(self, payload):
        return "chat" in payload

    def normalise(self, payload):
        return payload | {"session_id": payload.get("chat")}

    def usual_shell(self, variables):
        return base.known_shell(variables.get("ACME_RUNS", "bash"))

    def answer_fields(self, answer, event):
        fields = {"no": answer.refusal, "aside": answer.for_person}
        return {name: text for name, text in fields.items() if text}

    def files(self):
        from knoot.agents import install

        hooks = install.hooks_for(self)
        return [
            install.JsonFile(".acme/hooks.json", install.FlatHooks(hooks)),
            install.JsonFile(".mcp.json", install.Server()),
        ]


ACME = Acme(
    name="acme",
    title="Acme",
    moments={"hello": Moment.SESSION_START, "may-i": Moment.BEFORE_TOOL},
    tools={"mend": Tool("edit", ("changes.where",)), "peek": Tool("read", ("where",))},
    session_field="chat",
    hook_variables=("ACME_RUNS",),
    runs_hooks_of=("claude",),
    context_events=frozenset(),
    session_variables=("ACME_CHAT",),
)
