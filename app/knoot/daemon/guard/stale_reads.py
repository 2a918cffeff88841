"""Keeping each session's record of its reads, so that it hears when one has gone stale."""

from collections.abc import Iterable, Mapping

from knoot.daemon.guard import wording
from knoot.daemon.guard.reads import Read, Reads
from knoot.daemon.workspace.activity import Activity
from knoot.daemon.workspace.checkouts import as_text
from knoot.daemon.workspace.scope import Scope
from knoot.daemon.workspace.sessions import LocalSession, SavedSlot
from knoot.daemon.workspace.sites import Site, Target
from knoot.git.files import stamp

_READS = SavedSlot(Reads, "reads")


def note(scope: Scope, real_paths: Mapping[str, bool], agent: str | None = None) -> None:
    """With each goes whether it saw enough of the file to settle a stale read.

    Only in the working trees that the session is in: a read takes it to no other.
    """
    if real_paths:
        catch_up(scope)
    agent = scope.agent if agent is None else agent
    sites = [scope.home, *scope.joined.values()] if scope.home else []
    for real, is_whole in real_paths.items():
        site = next((x for x in sites if real.startswith(f"{x.checkout.root}/")), None)
        if site and as_text(real) == real and (current := stamp(real)):
            path = site.checkout.name_of(real)
            scope.files.append((site, path))
            read = Read(agent, path, real, site.place, current)
            _READS.of(scope.session).note(site.replica.key, read, is_whole=is_whole)


def find(scope: Scope, target: Target) -> Read | None:
    reads = _READS.of(scope.session)
    return reads.find(target.site.replica.key, scope.agent, target.path, target.real_path)


def catch_up(scope: Scope) -> None:
    reads = _READS.of(scope.session)
    for key, site in scope.joined.items():
        reads.catch_up(key, site.replica.state, site.replica.key_of(scope.session.id))


def tell(scope: Scope, *, is_writing: bool) -> None:
    if stale := _READS.of(scope.session).news(scope.agent, is_writing=is_writing):
        scope.note(wording.stale_note(stale))


def check_after_git(sessions: Iterable[LocalSession], site: Site, command: Activity) -> None:
    if runner := site.replica.session(command.session):
        by = runner.party(command.agent, site.place)
        for session in (x for x in sessions if x.id != command.session):
            _READS.of(session).check_tree(by, command.began, site.replica.now())


def save(sessions: Iterable[LocalSession]) -> None:
    """They change too often to be saved while a hook waits."""
    for session in sessions:
        if (reads := _READS.of(session)).is_unsaved:
            reads.is_unsaved = False
            _READS.save(session)
