"""From a file's bytes to its outline. queries/README.md says what each capture means."""

import re
import sys
from bisect import bisect_right
from collections import defaultdict
from typing import cast

from msgspec import Struct
from msgspec.structs import replace
from tree_sitter import Node

from knoot.foresight.definitions import outlines
from knoot.foresight.definitions.expressions import Expressions
from knoot.foresight.definitions.grammars import Match, grammar, text_of
from knoot.foresight.definitions.languages import grammar_of
from knoot.foresight.definitions.outlines import Definition, Kind, Name, Outline, Reference, Use


def outline(path: str, content: bytes) -> Outline | None:
    """None if it is not source. Bad input can take any time, so the daemon asks a worker."""
    if not (name := grammar_of(path)):
        return None
    matches, damage = grammar(name).read(content)
    file = _File(matches)
    definitions, includes = file.definitions(), file.includes()
    uses = tuple(x for x in file.uses() if not _is_of_a_variable(x, definitions))
    return Outline(
        grammar(name).rules,
        package=next((text_of(x.nodes["package"]) for x in matches if "package" in x.nodes), ""),
        definitions=definitions,
        includes=includes,
        types=frozenset(x.name for x in file.scopes if x.is_type),
        uses=uses,
        damage=damage,
    )


class _Scope(Struct):
    node: Node | None = None
    outer: "_Scope | None" = None
    name: Name = ()
    is_type: bool = False
    this: Name | None = None


class _File:
    def __init__(self, matches: list[Match]) -> None:
        self._expressions = Expressions(matches)
        self._declared = _merged(matches, "name")
        self._included = _merged(matches, "include")
        self._public = [x.nodes["public"].byte_range for x in matches if "public" in x.nodes]
        self.scopes, self._starts = [_Scope()], [-1]
        found = _merged(matches, "scope")
        for node in sorted(found, key=lambda node: (node.start_byte, -node.end_byte)):
            self.scopes.append(self._scope(node, found[node]))
            self._starts.append(node.start_byte)

    def definitions(self) -> dict[Name, tuple[Definition, ...]]:
        found: dict[Name, list[Definition]] = defaultdict(list)
        exported = set()
        for node, match in sorted(self._declared.items(), key=lambda item: item[0].start_byte):
            if (definition := self._definition(node, match)) and (name := self._name(node, match)):
                if "export" in match.settings and _is_just(name, definition.value):
                    exported.add(name)
                else:
                    found[name].append(definition)
        return {
            name: tuple(replace(x, is_private=False) if name in exported else x for x in alike)
            for name, alike in found.items()
        }

    def includes(self) -> dict[Name, tuple[Reference, ...]]:
        found = defaultdict(list)
        for node in sorted(self._included, key=lambda node: node.start_byte):
            scope = self._scope_at(self._included[node].nodes.get("into", node))
            outer = scope.outer if scope.is_type else None
            found[scope.name].append(self._reference(node, scope=outer))
        return {name: tuple(references) for name, references in found.items()}

    def uses(self) -> tuple[Use, ...]:
        return tuple(
            Use(self._reference(node), _line(node), (arguments or node).end_point[0] + 1, call)
            for node, arguments, call in self._expressions.mentions()
            if node not in self._declared or _is_also_used(node, self._declared[node])
        )

    def _scope(self, node: Node, match: Match) -> _Scope:
        outer, settings = self._scope_at(node), match.settings
        title = settings.get("title") or ("title" in match.nodes and text_of(match.nodes["title"]))
        name = (*outer.name, title or f"{outlines.UNNAMED}{len(self.scopes)}")
        if "type" in settings:
            return _Scope(node, outer, name, is_type=True, this=name)
        if "owner" in match.nodes:
            return _Scope(node, outer, name, this=(*outer.name, text_of(match.nodes["owner"])))
        is_detached = "detached" in settings and "attached" not in settings
        return _Scope(node, outer, name, this=None if is_detached else outer.this)

    def _scope_at(self, node: Node) -> _Scope:
        scope = self.scopes[bisect_right(self._starts, node.start_byte) - 1]
        while scope.node and scope.outer and scope.node.end_byte < node.end_byte:
            scope = scope.outer
        return scope

    def _name(self, node: Node, match: Match) -> Name | None:
        scope, settings = self._scope_at(node), match.settings
        if scope.outer and scope.node == _whole(match)[1]:
            scope = scope.outer
        word = settings.get("name") or re.sub(settings.get("trim") or "$^", "", text_of(node))
        if "attribute" in settings:
            return scope.this and (*scope.this, word)
        owner = [text_of(match.nodes["owner"])] if "owner" in match.nodes else []
        return (*scope.name, *owner, sys.intern(word)) if word else None

    def _definition(self, node: Node, match: Match) -> Definition | None:
        (kind, whole), nodes, settings = _whole(match), match.nodes, match.settings
        if not whole:
            return None
        return Definition(
            kind,
            node.start_byte,
            _line(node),
            since=whole.end_byte if kind in ("value", "field") else 0,
            value=self._value(kind, match),
            form=self._expressions.form(nodes["parameters"]) if "parameters" in nodes else None,
            is_private="private" in settings and not self._is_public(node, match),
            is_confined="confined" in settings and "exported" not in settings,
            is_override="override" in settings,
            is_incidental="incidental" in settings or "attribute" in settings,
        )

    def _value(self, kind: Kind, match: Match) -> Reference | None:
        nodes = match.nodes
        if "type" in nodes and "inferred" not in match.settings:
            return self._reference(nodes["type"], outlines.CALL)
        if "each" in nodes:
            return self._reference(nodes["each"], outlines.UNWRAP)
        has_value = "value" in nodes and kind not in ("function", "type")
        return self._reference(nodes["value"]) if has_value else None

    def _is_public(self, node: Node, match: Match) -> bool:
        return "public" in match.settings or any(x <= node.start_byte < y for x, y in self._public)

    def _reference(self, node: Node, more: str = "", scope: _Scope | None = None) -> Reference:
        scope, steps = scope or self._scope_at(node), self._expressions.steps(node)
        steps += (more,) if more else ()
        if steps[0] != outlines.SELF:
            return Reference(steps, scope.name, node.start_byte)
        return (
            Reference(steps, scope.this) if scope.this else Reference((outlines.OPAQUE, *steps[1:]))
        )


def _merged(matches: list[Match], capture: str) -> dict[Node, Match]:
    """All that the patterns say of each node. Where they differ, the later one is right."""
    merged: dict[Node, Match] = {}
    for match in matches:
        if node := match.nodes.get(capture):
            known = merged.setdefault(node, Match({}, {}))
            known.nodes = {
                x: y for x, y in known.nodes.items() if x not in match.nodes
            } | match.nodes
            known.settings |= match.settings
    return merged


def _whole(match: Match) -> tuple[Kind, Node | None]:
    for capture in reversed(match.nodes):
        if capture.startswith("define."):
            return cast(Kind, capture.removeprefix("define.")), match.nodes[capture]
    return "value", None


def _is_of_a_variable(use: Use, definitions: dict[Name, tuple[Definition, ...]]) -> bool:
    """Half of all mentions are of a local one, which nobody else can take away."""
    scope, steps = use.reference.scope, use.reference.steps
    while len(steps) == 1 and not use.call and scope and scope[-1].startswith(outlines.UNNAMED):
        if found := definitions.get(scope + steps):
            return found[0].kind != "alias" and found[0].since <= use.reference.position
        scope = scope[:-1]
    return False


def _is_also_used(name: Node, match: Match) -> bool:
    """As the name in an import is."""
    return "mention" in match.settings or match.nodes.get("value") == name


def _is_just(name: Name, value: Reference | None) -> bool:
    return value is not None and value.steps == name[-1:]


def _line(node: Node) -> int:
    return node.start_point[0] + 1
