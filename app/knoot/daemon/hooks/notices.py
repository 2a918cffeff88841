"""What a hook tells the person: a call that went unchecked, and coordination going off or on."""

from contextlib import suppress
from functools import partial

from msgspec import Struct

from knoot.agents.base import Moment
from knoot.core.text import size_in_answer
from knoot.core.wire import LOCAL_TEAM
from knoot.daemon.hooks import wording
from knoot.daemon.hooks.hook import Hook
from knoot.daemon.memory import membership
from knoot.daemon.memory.syncer import Syncers
from knoot.daemon.workspace.person_notes import PersonNotes
from knoot.daemon.workspace.scope import Scope
from knoot.daemon.workspace.sites import Site, Sites
from knoot.machine import private_relay
from knoot.shim.alarm import Told


class Notices(Struct):
    home: str
    sites: Sites
    syncers: Syncers
    person: PersonNotes

    def is_alone(self, site: Site) -> bool:
        """Whether its relay is this machine's own, where no teammate can be seen."""
        is_local = site.replica.link.access.team == LOCAL_TEAM
        return is_local and private_relay.is_named(site.project, self.sites.joined())

    def greet(self, hook: Hook) -> None:
        """At the start of a turn: whom the session can reach, and who has joined the memory."""
        call, site, said = hook.call, hook.scope.home, []
        if site is None:
            return
        if call.moment is Moment.SESSION_START and call.source != "compact" and self.is_alone(site):
            said.append(f"knoot: {private_relay.ALONE}")
        if not (hook.bot or _why_off(hook.scope)):
            with suppress(OSError):  # a full disk must not cost the session its brief
                syncer = self.syncers.of(site.replica.link.access)
                said.append(membership.news(syncer, site.replica.repo))
        hook.answer.for_person = "\n".join(filter(None, said))

    def size(self, hook: Hook) -> int:
        """The room to leave for them in an answer: a warning is given to the model as well."""
        return 2 * size_in_answer(self._warning(hook) or _why_off(hook.scope))

    def add_to(self, hook: Hook) -> None:
        call, scope, answer = hook.call, hook.scope, hook.answer
        warning = "" if answer.refusal else self._warning(hook)
        if warning and call.carries_context:
            answer.context = "\n".join(filter(None, [f"knoot: {warning}", answer.context]))
        elif warning and call.tools:
            scope.note(warning)
        if not call.is_audible:
            return

        said = [warning and f"knoot: {warning}"]
        told, cause = Told(self.home, scope.session.id), _why_off(scope)
        if cause != told.cause() and (cause or _is_wholly_on(scope)):
            if not (warning and scope.coverage.problem):  # which that has named already
                said.insert(0, f"knoot: {wording.off(cause) if cause else wording.BACK_ON}")
            hook.on_receipt.append(partial(_settle_cause, told, cause))
        if news := self.person.take(scope.trees):
            hook.unless_printed(partial(self.person.put_back, scope.trees[0], news))
        answer.for_person = "\n".join(filter(None, [*said, answer.for_person, *news]))

    def _warning(self, hook: Hook) -> str:
        """Of what was not done for this call."""
        call, coverage = hook.call, hook.scope.coverage
        is_doubtful = bool(coverage.doubts) and self._is_enrolled(hook.scope)
        if not (coverage.problem or is_doubtful):
            return ""
        if call.moment is not Moment.BEFORE_TOOL:
            return wording.unaccounted(coverage) if is_doubtful else ""
        if all(tool.is_read_only for tool in call.tools):
            return ""
        return wording.unchecked(coverage) if coverage.problem else wording.doubtful(coverage)

    def _is_enrolled(self, scope: Scope) -> bool:
        """Whether the hook concerns an enrolled repository, though it may not have got so far."""
        if scope.session.record.roots:
            return True
        checkout = self.sites.checkouts.around(scope.real_cwd)
        return checkout is not None and checkout.tree in self.sites.checkouts.known


def _why_off(scope: Scope) -> str:
    """Why coordination is off, wholly or between machines, if it is."""
    if scope.coverage.problem:
        return scope.coverage.problem
    for site in scope.joined.values():
        link = site.replica.link
        if not site.replica.is_online and not link.is_starting_relay:
            return site.refusal or wording.outage(link.access.relay)
    return ""


def _is_wholly_on(scope: Scope) -> bool:
    sites = scope.joined.values()
    return bool(sites) and not scope.coverage.doubts and all(x.replica.is_online for x in sites)


def _settle_cause(told: Told, cause: str, was_printed: bool) -> None:
    if was_printed:
        told.note(cause)
