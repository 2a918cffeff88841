"""Whether git ignores a file, and whether its file system ignores case."""

import io
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache, partial

from dulwich.config import ConfigFile, StackedConfig
from dulwich.ignore import (
    IgnoreFilter,
    Pattern,
    default_user_ignore_filter_path,
    read_ignore_patterns,
)

from knoot.git.files import Watched, read_bytes
from knoot.git.index import Index
from knoot.git.worktree import Worktree

MAX_CACHED = 16_384
MAX_DEPTH = 200  # each folder on the way costs a look for its rules


class Ignores:
    def __init__(self, worktree: Worktree) -> None:
        self._worktree = worktree
        config = _config(worktree)
        self.caseless = _ignores_case(worktree, config)
        user_file = os.path.expanduser(default_user_ignore_filter_path(config))
        user_file = os.path.join(worktree.root, user_file)
        self._everywhere = [user_file, f"{worktree.common_dir}/info/exclude"]
        self._rules: dict[str, Watched[list[Pattern]]] = {}
        self._verdicts: dict[tuple[tuple[str, ...], bool], bool] = {}
        self.index = Index(worktree)

    def is_ignored(self, path: str) -> bool:
        """A tracked file is not ignored, whatever the patterns say."""
        return self._is_excluded(path) and not self.index.has(path)

    def is_folder_excluded(self, path: str) -> bool:
        return self._is_excluded(path, is_folder=True)

    def _is_excluded(self, path: str, *, is_folder: bool = False) -> bool:
        if len(self._verdicts) + len(self._rules) > MAX_CACHED:
            self._rules.clear()  # and reading them again clears the verdicts
        parts = tuple(path.split("/"))
        folder = self._worktree.root
        # Each with the depth of its folder, in the order in which later ones overrule earlier.
        files = [(0, self._rules_in(file)) for file in self._everywhere]
        for depth, part in enumerate(parts):
            if rules := self._rules_in(f"{folder}/.gitignore"):
                files.append((depth, rules))
            entry = parts[: depth + 1], is_folder or depth + 1 < len(parts)
            if entry not in self._verdicts:
                self._verdicts[entry] = _excludes(files, *entry)
            if self._verdicts[entry]:
                return True  # nothing below an excluded folder can be included again
            folder = f"{folder}/{part}"
        return False

    def _rules_in(self, file: str) -> list[Pattern]:
        if file not in self._rules:
            self._rules[file] = Watched(partial(self._read_rules, file), file)
        return self._rules[file].get()

    def _read_rules(self, file: str) -> list[Pattern]:
        self._verdicts.clear()
        lines = read_ignore_patterns(io.BytesIO(read_bytes(file).removeprefix(b"\xef\xbb\xbf")))
        return IgnoreFilter(lines, self.caseless).patterns


class Globs:
    """Patterns as in a .gitignore at the top of the tree."""

    def __init__(self, patterns: Iterable[str]) -> None:
        rules = IgnoreFilter(map(os.fsencode, patterns)).patterns
        self._excludes = lru_cache(MAX_CACHED)(partial(_excludes, [(0, rules)]))
        self.match = lru_cache(MAX_CACHED)(self._match)

    def _match(self, path: str, default: bool = False) -> bool:
        """`default` is for a file that no pattern names, with or without a `!`."""
        parts = tuple(path.split("/"))
        folders = (parts[:length] for length in range(1, len(parts)))
        return any(self._excludes(x, True) for x in folders) or self._excludes(
            parts, False, default
        )


def _excludes(
    files: list[tuple[int, list[Pattern]]],
    parts: tuple[str, ...],
    is_folder: bool,
    default: bool = False,
) -> bool:
    for depth, rules in reversed(files):
        name = os.fsencode("/".join(parts[depth:]))
        for rule in reversed(rules):
            if rule.matches(name, is_folder):
                return rule.is_exclude
    return default


def _config(worktree: Worktree) -> StackedConfig:
    files = []
    with suppress(OSError, ValueError):
        files.append(ConfigFile.from_path(f"{worktree.common_dir}/config"))
    with suppress(OSError, ValueError):
        files += StackedConfig.default_backends()
    return StackedConfig(files)


def _ignores_case(worktree: Worktree, config: StackedConfig) -> bool:
    with suppress(OSError):
        if os.path.samefile(f"{worktree.root}/.git", f"{worktree.root}/.GIT"):
            return True
    with suppress(ValueError):
        return config.get_boolean("core", "ignorecase", default=False)
    return False
