"""Which remote-tracking refs a step changed by a push, and not by a fetch."""

import asyncio

from knoot.daemon.commits.step import Step
from knoot.git.graph import Graph
from knoot.git.refs import remote_of

MAX_REFLOGS = 8
_BY_PUSH = "update by push"


async def find(graph: Graph, step: Step) -> dict[str, str]:
    """With the commit that each push replaced, which a fetch may only just have brought."""
    before, after = step.before.refs, step.after.refs
    changed = [x for x in before | after if remote_of(x) and before.get(x) != after.get(x)]
    if not changed or not step.calls:  # a person's push is their own affair
        return {}
    foreseen = {name: tip for call in step.calls for name, tip in call.overwrites.items()}
    has_fetched = step.may_have_fetched()

    # A deleted ref takes its reflog along. If all of a remote's went, it was only forgotten.
    remotes = () if has_fetched else set(map(remote_of, after))
    pushed = {
        name: before[name]
        for name in changed
        if name not in after and (name in foreseen or remote_of(name) in remotes)
    }

    # A fetch can move hundreds. What is pushed is nearly always a branch that is here too.
    local = {tip for name, tip in step.after.tips().items() if not remote_of(name)}
    moved = sorted((x for x in changed if x in after), key=lambda x: after[x] not in local)
    logs = await asyncio.gather(*(graph.moves(name, most=2) for name in moved[:MAX_REFLOGS]))
    for name, moves in zip(moved, logs, strict=False):
        if moves[0].reason == _BY_PUSH if moves else after[name] in local or not has_fetched:
            fetched = [move.commit for move in moves[1:] if move.reason != _BY_PUSH]
            pushed[name] = fetched[0] if fetched else before.get(name, "")
    return {name: replaced for name in pushed if (replaced := foreseen.get(name, pushed[name]))}
