"""Finding a setting in whichever of an agent's files it is. The first file overrules the rest."""

import json
import os
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from knoot.agents.base import Setting
from knoot.agents.install import json_text


def deciding(files: Sequence[Path], *names: str, off: bool) -> Setting | None:
    """The first of `names` that is set anywhere, if its value is `off`."""
    first = next((x for name in names for x in settings(files, name)), None)
    return first if first and first.value is off else None


def settings(files: Iterable[Path], name: str) -> Iterator[Setting]:
    for path in files:
        if (value := value_at(read(path), *name.split("."))) is not None:
            yield Setting(path, name, value)


def read(path: Path) -> Any:
    """None for a file that its agent could not read either."""
    try:
        text = path.read_text("utf-8-sig")
        is_toml = path.suffix == ".toml"
        return tomllib.loads(text) if is_toml else json.loads(json_text.without_comments(text))
    except (OSError, ValueError):
        return None


def value_at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def place(variable: str, usual: str | Path) -> Path:
    return Path(os.environ.get(variable) or usual).expanduser()
