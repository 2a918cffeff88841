"""Whether a task is done. No I/O."""

from typing import Literal

from msgspec import Struct

from knoot.core.text import listing, word
from knoot.work import guarded

MAX_TRIES = 3
_REFUSED = "it needed its owner's approval, and did not get it"


class Facts(Struct, frozen=True, kw_only=True):
    """Once the agent has answered."""

    said: Literal["", "done", "fail"] = ""
    is_changed: bool = False
    guarded: list[str] = []
    unresolved: list[str] = []
    doubts: list[str] = []
    has_check: bool = False
    may_check: bool = True
    tries: int = 1  # with this one
    was_refused: bool = False  # by its owner, or by their silence


class Verdict(Struct, frozen=True):
    outcome: Literal["done", "review", "fail"]
    why: str = ""
    check: Literal["", "passed", "failed"] = ""


class Retry(Struct, frozen=True):
    why: str
    is_check: bool


def before_check(facts: Facts) -> Verdict | Retry | None:
    """None if the check decides."""
    if facts.said == "fail":
        return Verdict(*when_cut_short("", was_refused=facts.was_refused))
    if facts.guarded:
        return Verdict("review", guarded.reason(facts.guarded))
    if facts.doubts:
        return Verdict("review", "; ".join(facts.doubts))
    if not (facts.said or facts.is_changed):
        unchanged = "it changed nothing, and did not say that it was done"
        return Verdict("review", _REFUSED if facts.was_refused else unchanged)
    if facts.unresolved:
        why = f"conflict markers are left in {_files(facts.unresolved)}"
        return Retry(why, is_check=False) if facts.tries < MAX_TRIES else Verdict("review", why)
    if not facts.has_check:
        unproven = Verdict("review", "it did not say that it was done, and its bot has no check")
        return Verdict("done") if facts.said else unproven
    if not facts.may_check:
        return Verdict(
            "review", "it was done for a guest, whose work the check does not run unasked"
        )
    return None


def after_check(facts: Facts, failure: str) -> Verdict | Retry:
    if not failure:
        return Verdict("done", check="passed")
    if facts.tries < MAX_TRIES:
        return Retry(f"its check failed ({failure})", is_check=True)
    return Verdict("review", f"its check still fails after {MAX_TRIES} tries ({failure})", "failed")


def when_cut_short(why: str, *, was_refused: bool) -> tuple[Literal["review", "fail"], str]:
    """To have waited for a person is no failure."""
    return ("review", _REFUSED) if was_refused else ("fail", why)


def _files(paths: list[str]) -> str:
    return listing([*map(word, paths)], 5)
