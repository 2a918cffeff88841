"""Parsing a file, and running its language's query on it."""

import re
from collections.abc import Callable
from functools import cache
from importlib.resources import files

import tree_sitter_go
import tree_sitter_java
import tree_sitter_javascript
import tree_sitter_python
import tree_sitter_rust
import tree_sitter_typescript
from msgspec import Struct, convert
from tree_sitter import Language, Node, Parser, Query, QueryCursor

from knoot.foresight.definitions.outlines import Rules

_GRAMMARS: dict[str, tuple[Callable[[], object], list[str]]] = {
    "python": (tree_sitter_python.language, ["python"]),
    "javascript": (tree_sitter_javascript.language, ["ecmascript", "javascript", "jsx"]),
    "typescript": (tree_sitter_typescript.language_typescript, ["ecmascript", "typescript"]),
    "tsx": (tree_sitter_typescript.language_tsx, ["ecmascript", "typescript", "jsx"]),
    "go": (tree_sitter_go.language, ["go"]),
    "rust": (tree_sitter_rust.language, ["rust"]),
    "java": (tree_sitter_java.language, ["java"]),
}
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


class Match(Struct):
    nodes: dict[str, Node]  # by capture
    settings: dict[str, str | None]


class Grammar:
    def __init__(self, name: str) -> None:
        load, queries = _GRAMMARS[name]
        folder, language = files(__package__) / "queries", Language(load())
        source = "".join((folder / f"{x}.scm").read_text("utf-8") for x in queries)
        self._parser, self._query = Parser(language), Query(language, source)
        self._settings = [self._query.pattern_settings(x) for x in range(self._query.pattern_count)]
        own = {
            key.removeprefix("language."): value or True
            for settings in self._settings
            for key, value in settings.items()
            if key.startswith("language.")
        }
        self._blank = re.compile(str(own.pop("blank", "$^")).encode())
        self.rules = convert(own, Rules)

    def read(self, content: bytes) -> tuple[list[Match], int]:
        """The matches, in the order of their patterns, and how many lines did not parse."""
        # Each replacement keeps the length, since positions are in bytes of the original.
        content = _NOT_TEXT.sub("_", content.decode(errors="surrogateescape")).encode()
        content = self._blank.sub(lambda match: b" " * len(match[0]), content)
        root = self._parser.parse(content).root_node
        found = sorted(QueryCursor(self._query).matches(root), key=lambda match: match[0])
        matches = [
            Match({name: nodes[0] for name, nodes in captures.items()}, self._settings[pattern])
            for pattern, captures in found
        ]
        return matches, _damage(root)


grammar = cache(Grammar)


def _damage(root: Node) -> int:
    total, damaged = 0, [root] if root.has_error else []
    while damaged:
        node = damaged.pop()
        if node.is_error or not (inner := [x for x in node.children if x.has_error]):
            total += 1 + (node.end_point[0] - node.start_point[0] if node.is_error else 0)
        else:
            damaged += inner
    return total


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
