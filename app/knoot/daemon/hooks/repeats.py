"""Some agents run a hook once for each settings file that has it. Only the first run counts.

The runs need not be neighbours: for calls that a model makes together, one file's hooks all come
before the next file's. So we keep every digest until the session moves on to another stage.
"""

from knoot.agents.base import HookCall, Moment
from knoot.daemon.hooks.hook import Hook
from knoot.daemon.workspace.sessions import Slot

# The stage that each is at, and the digests seen in it.
_LATEST = Slot(dict[str | None, tuple[Moment, set[int]]])


def is_repeat(hook: Hook) -> bool:
    """Call it once for each hook, before any wait."""
    if not (call := hook.call).digest:
        return False
    stage = Moment.AFTER_TOOL if call.moment is Moment.TOOL_FAILED else call.moment
    latest, sender = _LATEST.of(hook.scope.session), _sender(call)
    if sender not in latest or latest[sender][0] is not stage:
        latest[sender] = stage, set()
    was_seen = call.digest in (seen := latest[sender][1])
    seen.add(call.digest)
    return was_seen


def allow_retry(hook: Hook) -> None:
    """A refused call is judged again, unless its repeat would pass for the model's second try."""
    latest = _LATEST.of(hook.scope.session).get(_sender(hook.call))
    if latest and not hook.scope.is_refused_once:
        latest[1].discard(hook.call.digest)


def _sender(call: HookCall) -> str | None:
    """Subagents run beside their parent, and a session's start beside its first prompt."""
    return None if call.moment is Moment.SESSION_START else call.agent
