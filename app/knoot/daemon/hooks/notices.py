"""What a hook tells the person: a call that went unchecked, and coordination going off or on."""

from collections.abc import Callable
from functools import partial

from knoot.agents.base import Answer, Moment
from knoot.core.text import size_in_answer
from knoot.daemon.hooks import lapses
from knoot.daemon.workspace.visit import Visit
from knoot.shim.alarm import Told


class Notices:
    def __init__(self, visit: Visit, home: str) -> None:
        self._visit, self._home = visit, home

    def cause(self) -> str:
        """Why coordination is off, wholly or between machines, if it is."""
        if self._visit.problem:
            return self._visit.problem
        for site in self._visit.seats.values():
            link = site.replica.link
            if not site.replica.is_online and not link.is_starting_relay:
                return lapses.outage(link.access.relay)
        return ""

    def size(self) -> int:
        """The room to leave for them in an answer: a lapse is said to the model as well."""
        return 2 * size_in_answer(self._lapse() or self.cause())

    def add_to(self, answer: Answer) -> list[Callable[[bool], None]]:
        """Returns what to call with the receipt. Nothing counts as said until it is printed."""
        visit, call = self._visit, self._visit.call
        lapse = "" if answer.refusal else self._lapse()
        if lapse and call.carries_context:
            answer.context = "\n".join(filter(None, [lapse, answer.context]))
        elif lapse and call.tools:
            visit.note(lapse.removeprefix("knoot: "))
        if not call.is_audible:
            return []

        said, on_receipt = [lapse], list[Callable[[bool], None]]()
        told, cause = Told(self._home, call.session), self.cause()
        if cause != told.cause() and (cause or self._is_wholly_on()):
            if not (lapse and visit.problem):  # which that has named already
                said.insert(0, lapses.standing(cause))
            on_receipt.append(partial(_settle_cause, told, cause))
        if news := visit.news_for_person():
            on_receipt.append(partial(self._settle_news, news))
        answer.for_person = "\n".join(filter(None, [*said, answer.for_person, *news]))
        return on_receipt

    def _lapse(self) -> str:
        visit, call = self._visit, self._visit.call
        if not (visit.problem or visit.doubts):
            return ""
        if call.moment is not Moment.BEFORE_TOOL:
            return lapses.unaccounted(visit.doubts) if visit.doubts and self._is_ours() else ""
        if all(tool.is_read_only for tool in call.tools):
            return ""
        if visit.problem:
            return lapses.unchecked(visit.problem, is_saved=visit.is_saved)
        return lapses.doubtful(visit.doubts, is_saved=visit.is_saved) if self._is_ours() else ""

    def _is_ours(self) -> bool:
        """Whether the hook concerns an enrolled repository, though it may not have got so far."""
        visit = self._visit
        if visit.session.record.roots:
            return True
        checkout = visit.sites.checkouts.around(visit.real_cwd)
        return checkout is not None and checkout.tree in visit.sites.checkouts.known

    def _is_wholly_on(self) -> bool:
        seats = self._visit.seats.values()
        return bool(seats) and not self._visit.doubts and all(x.replica.is_online for x in seats)

    def _settle_news(self, news: list[str], was_printed: bool) -> None:
        if not was_printed:
            self._visit.guard.for_people.setdefault(self._visit.trees[0], [])[:0] = news


def _settle_cause(told: Told, cause: str, was_printed: bool) -> None:
    if was_printed:
        told.note(cause)
