"""Whether a call fits a list of parameters."""

import hmac
import math
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from knoot.core.breaks import Form, Parameter
from knoot.foresight.definitions.outlines import Call

_POSITIONAL = ("receiver", "by_position", "either")
_NAMED = ("by_name", "either")


def fits(call: Call, forms: Iterable[Form], *, is_bound: bool = True) -> bool:
    """A bound call is made on an instance, which is then the receiver."""
    return any(
        _fits(call, tuple(x for x in form if not (is_bound and x.passed == "receiver")))
        for form in forms
    )


def _fits(call: Call, form: Form) -> bool:
    ways = {x.passed for x in form}
    positional = [x for x in form if x.passed in _POSITIONAL]
    if len(call.types) > len(positional) and "rest" not in ways:
        return False
    if any(x.type and given and x.type != given for x, given in zip(positional, call.types)):  # noqa: B905
        return False
    unfilled = positional[len(call.types) :] + [x for x in form if x.passed == "by_name"]
    if "named_rest" not in ways and {*call.names} - {x.name for x in unfilled if _is_named(x)}:
        return False
    return call.is_spread or all(
        x.is_optional or (_is_named(x) and x.name in call.names) for x in unfilled
    )


def _is_named(parameter: Parameter) -> bool:
    return parameter.passed in _NAMED


def covers(new: tuple[Form, ...], old: tuple[Form, ...]) -> bool:
    """Whether every call that fitted still does."""
    return all(
        fits(call, new, is_bound=False)
        for form in old
        if form not in new
        for call in _extreme_calls(form)
    )


def unshifted(new: tuple[Form, ...], old: tuple[Form, ...]) -> float:
    """How many arguments can be given by position before one lands on another parameter."""
    if len(new) != 1 or len(old) != 1:
        return math.inf
    now, was = ([x.name for x in y[0] if x.passed in ("by_position", "either")] for y in (new, old))
    pairs = enumerate(zip(now, was, strict=False))
    return next(
        (at for at, (x, y) in pairs if x != y and x and y and (x in was or y in now)), math.inf
    )


def _extreme_calls(form: Form) -> Iterator[Call]:
    """With the fewest arguments and the most, each by position and by name where it can be."""
    ways = {x.passed for x in form}
    for given in [x for x in form if not x.is_optional], form:
        for by_name in ("by_name",), _NAMED:
            types = tuple(
                x.type for x in given if x.passed in _POSITIONAL and x.passed not in by_name
            )
            yield Call(types, tuple(x.name for x in given if x.passed in by_name))
    types = tuple(x.type for x in form if x.passed in _POSITIONAL)
    names = tuple(x.name for x in form if x.passed == "by_name")
    yield Call(types + ("",) * 8 * ("rest" in ways), names + ("?",) * ("named_rest" in ways))


class Mask:
    """Turns words into digests that mean nothing without the file that they are about."""

    def __init__(self, content: bytes) -> None:
        self._key = hmac.digest(content, b"definitions", "sha256")

    def form(self, form: Form) -> Form:
        return tuple(replace(x, name=self._word(x.name), type=self._word(x.type)) for x in form)

    def call(self, call: Call) -> Call:
        types, names = map(self._word, call.types), map(self._word, call.names)
        return Call(tuple(types), tuple(names), call.is_spread)

    def _word(self, word: str) -> str:
        return word and hmac.digest(self._key, word.encode(), "sha256")[:6].hex()
