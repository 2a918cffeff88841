"""What edits and commands have in common, as calls of a tool."""

import os
from collections.abc import Iterable

from knoot.agents.base import ToolCall
from knoot.daemon.workspace.activity import Activity, Kind, file_time
from knoot.daemon.workspace.checkouts import real_path
from knoot.daemon.workspace.scope import Scope
from knoot.daemon.workspace.sites import Target
from knoot.git.files import stamp
from knoot.shell.effects import Effects


def activity_of(
    scope: Scope, tool: ToolCall, effects: Effects, targets: list[Target], *, is_refused: bool
) -> Activity:
    kind = Kind.UNREADABLE if effects.is_partial else Kind.COMMAND if tool.is_command else Kind.EDIT
    stamps = {target.real_path: stamp(target.real_path) for target in targets}
    return Activity(
        scope.session.id,
        scope.agent,
        Kind.REFUSED if is_refused else kind,
        began=file_time(),
        party=scope.author(),
        call=tool.id,
        signature=signature(tool),
        was_refused=is_refused,
        targets=stamps,
        touches=dict(effects.writes),
        unlogged={} if is_refused else dict(stamps),
    )


def whole_files(scope: Scope, spelled: Iterable[str]) -> dict[str, bool]:
    """Of files that were seen whole."""
    return {real: True for path in spelled if (real := real_path(scope.cwd, path))}


def signature(tool: ToolCall) -> int:
    """A client may report a path as absolute, whatever it was called with."""
    return hash((tool.shell or tool.name, *map(os.path.basename, tool.writes)))
