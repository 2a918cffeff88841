"""Which of the commands that were running did a thing. No I/O."""

from collections.abc import Callable, Sequence

from knoot.core.state import Party
from knoot.daemon.commits.records import Call
from knoot.shell import ref_actions as ref

_HARMLESS = {kind.__name__ for kind in (ref.StageAll, ref.Fetch, ref.Unclear)}
_COMMITTING = {kind.__name__ for kind in (ref.Merge, ref.Rebase, ref.ResumeRebase)}


def of_commit(calls: Sequence[Call], root: str, subject: str) -> list[Party]:
    def explains(call: Call) -> bool:
        return bool({"", subject} & {*call.subjects} or call.steps & _COMMITTING)

    # A command that may be long over, such as a server's, must not claim a person's commits.
    calls = [call for call in calls if explains(call) or not call.is_doubtful]
    return _likeliest(calls, root, explains, lambda call: subject in call.subjects)


def of_step(calls: Sequence[Call], root: str, *kinds: type[ref.RefAction]) -> list[Party]:
    """With no `kinds`, of any change to a ref."""
    names = {kind.__name__ for kind in kinds}
    return _likeliest(
        calls, root, lambda x: bool(x.steps & names if names else x.steps - _HARMLESS)
    )


def _likeliest(calls: Sequence[Call], root: str, *signs: Callable[[Call], bool]) -> list[Party]:
    def rank(call: Call) -> tuple[bool, ...]:
        is_there = not root or root in call.roots
        fits = [is_there and sign(call) for sign in signs]
        return any(fits) and not call.is_doubtful, *fits, is_there, not call.is_doubtful

    best = max(map(rank, calls), default=())
    return list({call.by.session: call.by for call in calls if rank(call) == best}.values())
