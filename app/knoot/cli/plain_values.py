"""Sparing most commands the import of Pydantic, which takes longer than all the rest of a run.

Typer gives every parameter's value to Pydantic. One that is plainly valid is taken here instead.
Any other still goes to Typer, so that what is refused, and in which words, stays its business.
"""

import math
import re
from typing import Any, Literal, get_args, get_origin

import typer.core

_UNSURE = object()
_NUMERALS = {int: r"[0-9]{1,15}", float: r"[0-9]{1,15}(\.[0-9]{1,15})?"}


def install() -> None:
    """Typer has no public way to do this. With a release that works otherwise, nothing changes."""
    if usual := getattr(typer.core, "build_runtime_param", None):
        vars(typer.core)["build_runtime_param"] = lambda descriptor: _Shortcut(descriptor, usual)


class _Shortcut:
    def __init__(self, descriptor: Any, usual: Any) -> None:
        self._descriptor, self._usual = descriptor, usual

    def __getattr__(self, name: str) -> Any:
        return getattr(self._usual(self._descriptor), name)

    def coerce(self, value: Any, param: Any, ctx: Any) -> Any:
        if value is None:
            return () if param.multiple or param.nargs == -1 else None
        kind = getattr(self._descriptor, "validation_annotation", None)
        if kind and (plain := _plain(value, kind, self._descriptor.parameter_info)) is not _UNSURE:
            return plain
        return self._usual(self._descriptor).coerce(value, param=param, ctx=ctx)


def _plain(value: Any, kind: Any, limits: Any) -> object:
    if limits.parser is not None:
        return _UNSURE
    if kind is str and isinstance(value, str):
        return value
    if kind == list[str] and isinstance(value, list | tuple):
        return list(value) if all(isinstance(item, str) for item in value) else _UNSURE
    if get_origin(kind) is Literal and isinstance(value, str) and value in get_args(kind):
        return value
    if kind in (int, float) and re.fullmatch(_NUMERALS[kind], str(value)):
        least = -math.inf if limits.min is None else limits.min
        most = math.inf if limits.max is None else limits.max
        return kind(value) if least <= kind(value) <= most else _UNSURE
    return _UNSURE
