"""Reading expressions, calls and parameters, from what a query captured of them."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import cast

from tree_sitter import Node

from knoot.core.breaks import Form, Parameter, Passing
from knoot.foresight.definitions import outlines
from knoot.foresight.definitions.grammars import Match, text_of
from knoot.foresight.definitions.outlines import CALL, Call, Steps

MAX_STEPS = 24

_KEYWORDS: dict[str, Steps] = {
    "self": (outlines.SELF, CALL),
    "self.type": (outlines.SELF,),
    "super": (outlines.SELF, outlines.SUPER),
    "here": (outlines.HERE,),
    "parent": (outlines.HERE, outlines.PARENT),
    "literal": (outlines.LITERAL,),
}
_WRAPPERS: dict[str, Steps] = {
    "same": (),
    "instance": (CALL,),
    "wrap": (outlines.WRAP,),
    "unwrap": (outlines.UNWRAP,),
    "up": (outlines.PARENT,),
}
_PRIMITIVES = ("text", "number", "truth", "collection")


class Expressions:
    def __init__(self, matches: list[Match]) -> None:
        # An expression is some steps after an inner one, or else the first steps of all.
        self._links: dict[Node, tuple[Node | None, Steps]] = {}
        self._prefixes: dict[Node, Node] = {}  # in `a::{b::c}`, the `a` before the `b`
        self._arguments: dict[Node, Node | None] = {}  # by callee
        self._keywords: dict[Node, str | None] = {}  # by argument; None if it is spread
        self._primitives: dict[Node, str] = {}
        self._parameters: dict[Node, dict[Node, Match]] = defaultdict(dict)
        self._names: set[Node] = set()  # the nodes that each mention one name
        self._lone: set[Node] = set()  # an argument that is the whole list
        for match in matches:
            self._note(match)

    def _note(self, match: Match) -> None:
        nodes = match.nodes
        for capture, node in nodes.items():
            match capture:
                case "word" | "module":
                    lead = outlines.IMPORT if capture == "module" else ""
                    self._links[node] = None, (sys.intern(lead + text_of(node)),)
                    self._names.add(node)
                case "property":
                    name = match.settings.get("property") or sys.intern(text_of(node))
                    self._links[node] = nodes["object"], (name,)
                    self._names.add(node)
                case "member":
                    self._links[node] = nodes["property"], ()
                case "callee":
                    self._arguments[node] = nodes.get("arguments")
                case "call":
                    self._links[node] = nodes["callee"], (CALL,)
                case "prefixed":
                    self._prefixes |= dict.fromkeys(_descendants(node), nodes["prefix"])
                case "ignore":
                    self._names.discard(node)
                case "lone":
                    self._lone.add(node)
                case "argument":
                    self._keywords[node] = text_of(nodes["keyword"]) if "keyword" in nodes else None
                case "parameter":
                    known = self._parameters[nodes["list"]].setdefault(node, Match({}, {}))
                    known.nodes |= nodes
                    known.settings |= match.settings
                case _ if capture in _KEYWORDS:
                    self._links[node] = None, _KEYWORDS[capture]
                    self._names.discard(node)
                case _ if capture in _WRAPPERS:
                    self._links[node] = nodes["inner"], _WRAPPERS[capture]
                case _ if capture in _PRIMITIVES:
                    self._primitives[node] = capture

    def steps(self, node: Node) -> Steps:
        steps: Steps = ()
        while len(steps) < MAX_STEPS and node in self._links:
            inner, last = self._links[node]
            steps = last + steps
            if not (inner := inner or self._prefixes.get(node)):
                return steps
            node = inner
        return (
            outlines.LITERAL if node in self._primitives else outlines.OPAQUE,
            *steps[-MAX_STEPS:],
        )

    def mentions(self) -> Iterator[tuple[Node, Node | None, Call | None]]:
        """Each name, with its arguments if it is called."""
        called = {self._name_of(callee): x for callee, x in self._arguments.items()}
        for node in sorted(self._names | called.keys(), key=lambda node: node.start_byte):
            if node not in called:
                yield node, None, None
            elif node in self._names or self.steps(node)[-1] in (outlines.SELF, outlines.SUPER):
                yield node, called[node], self._call(called[node])

    def form(self, parameters: Node) -> Form:
        form, has_positions_ended = [], False
        listed = self._parameters.get(parameters, {})
        for node, match in sorted(listed.items(), key=lambda item: item[0].start_byte):
            passed = match.settings.get("passed") or "by_position"
            if passed == "either" and has_positions_ended:
                passed = "by_name"
            has_positions_ended |= passed in ("rest", "divider")
            if passed not in ("divider", "never"):
                name = text_of(node) if passed in ("either", "by_name") else ""
                primitive = self._primitive(match.nodes.get("type"))
                is_optional = "optional" in match.settings
                form.append(Parameter(name, primitive, cast(Passing, passed), is_optional))
        return tuple(form)

    def _call(self, arguments: Node | None) -> Call:
        if not arguments:
            return Call(is_spread=True)
        if arguments in self._lone:
            return Call(("",))
        given = [x for x in arguments.named_children if not x.is_extra]
        keywords = [self._keywords[x] for x in given if x in self._keywords]
        types = tuple(self._primitive(x) for x in given if x not in self._keywords)
        return Call(types, tuple(filter(None, keywords)), None in keywords or arguments.has_error)

    def _primitive(self, node: Node | None) -> str:
        return self._primitives.get(node, "") if node else ""

    def _name_of(self, node: Node) -> Node:
        """The `f` of `a.f`, `(f)` or `f::<T>`."""
        while (link := self._links.get(node)) and link[0] and not link[1]:
            node = link[0]
        return node


def _descendants(node: Node) -> list[Node]:
    found = [node]
    for each in found:
        found += each.named_children
    return found
