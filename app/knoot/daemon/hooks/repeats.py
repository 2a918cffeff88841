"""Some agents run a hook once for each settings file that has it. Only the first run counts."""

from knoot.agents.base import Moment
from knoot.daemon.hooks.hook import Hook
from knoot.daemon.workspace.sessions import Slot

# The digests of the latest start and of the latest other hook, since a start can overlap a prompt.
_LATEST = Slot(dict[bool, int])


def is_repeat(hook: Hook) -> bool:
    """Call it once for each hook, before any wait."""
    if not (digest := hook.call.digest):
        return False
    latest, is_start = _LATEST.of(hook.scope.session), hook.call.moment is Moment.SESSION_START
    before, latest[is_start] = latest.get(is_start), digest
    return before == digest


def allow_retry(hook: Hook) -> None:
    """A call that was refused may be made again, with the very same payload."""
    _LATEST.of(hook.scope.session).pop(False, None)
