"""An agent's settings file, read and written back without losing anything of its owner's."""

import codecs
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from knoot.agents.base import Json
from knoot.agents.install import json_text
from knoot.machine.home import Problem, write_atomically


class Unfit(ValueError):
    """Why a file's agent could not read it either, or we cannot add to it."""


@contextmanager
def untouched_if_unfit(path: Path) -> Iterator[None]:
    try:
        yield
    except Unfit as why:
        raise _untouched(path, str(why)) from None


def parse_json(text: str) -> Json:
    try:
        settings = json.loads(text.rstrip() or "{}", object_pairs_hook=_object)
    except json.JSONDecodeError as error:
        is_comment = text[error.pos : error.pos + 2] in ("//", "/*")
        what = "this agent allows no comments" if is_comment else error.msg
        where = f"line {error.lineno}, column {error.colno}"
        raise Unfit(f"it is not valid JSON ({what}: {where})") from None
    except ValueError as error:
        raise Unfit(error) from None
    if not isinstance(settings, dict):
        raise Unfit("it does not hold a JSON object")
    return settings


def write_json(path: Path, settings: Json) -> None:
    """In the file's own layout, line endings and comments. One left empty is deleted."""
    if not json_text.without_comments(before := read_text(path)).strip():
        before = f"{before.strip()}\n{{}}\n".lstrip()
    text = json_text.rewrite(before, settings)
    if "".join(text.split()) == "{}" and not path.is_symlink():
        path.unlink()
    else:
        write_text(path, text)


def read_text(path: Path) -> str:
    """Empty if there is no such file."""
    try:
        return path.read_text("utf-8-sig") if os.path.lexists(path) else ""
    except UnicodeDecodeError:
        raise _untouched(path, "it is not saved as UTF-8", "Save it as UTF-8") from None
    except OSError as error:
        raise _untouched(path, f"it cannot be read ({error.strerror})") from None


def write_text(path: Path, text: str) -> None:
    """As UTF-8, with the byte order mark and the line endings that the file has."""
    before = path.read_bytes() if path.exists() else b""
    text = text.replace("\n", "\r\n") if b"\r\n" in before else text
    write(path, text.encode("utf-8-sig" if before.startswith(codecs.BOM_UTF8) else "utf-8"))


def write(path: Path, content: bytes) -> None:
    """Write a file of the repository, keeping its mode and any link to it."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(target, content, target.stat().st_mode & 0o777 if target.exists() else 0o666)


def delete(path: Path) -> bool:
    """Whether it was there."""
    existed = os.path.lexists(path)
    path.unlink(missing_ok=True)
    return existed


def _untouched(path: Path, why: str, fix: str = "Correct it") -> Problem:
    return Problem(f"{path} was left untouched: {why}", f"{fix}, then run `knoot init` again.")


def _object(pairs: list[tuple[str, Any]]) -> Json:
    names = [name for name, _ in pairs]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise ValueError(f"it has the key {json.dumps(repeated)} twice")
    return dict(pairs)
