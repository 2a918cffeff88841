"""The changes that are seeded. None moves a line, so every version of a file lines up."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from bench.definitions.languages import Language

_LOCAL = ("function", "method", "arrow", "lambda", "closure", "func_literal", "for_")
_NOT_REQUIRED = re.compile(rb"^\*|^/|\.\.\.|^\w+\?|(?<![=!<>])=(?![=>])")
_RECEIVER = re.compile(rb"^(&\S* ?)?(mut )?(self|cls|this)\b")


@dataclass(frozen=True)
class Edit:
    start: int
    end: int
    text: bytes = b""


@dataclass(frozen=True)
class Definition:
    path: str
    node: Node
    name: Node

    @property
    def word(self) -> bytes:
        return self.name.text or b""

    @property
    def function(self) -> Node | None:
        node = self.node.child_by_field_name("value") or self.node
        return node if node.child_by_field_name("parameters") else None

    @property
    def whole(self) -> Node:
        """With its decorators, or its `export const`."""
        node = self.node
        while node.parent and re.search(
            "decorated|export|lexical|^(type|const|variable)_decl", node.parent.type
        ):
            node = node.parent
        return node


def definitions_in(path: str, node: Node, language: Language) -> Iterator[Definition]:
    for child in node.named_children:
        name, value = child.child_by_field_name("name"), child.child_by_field_name("value")
        is_import = value and b"require(" in (value.text or b"")
        is_kind = child.type in language.definitions.split() and not is_import
        if is_kind and name and re.fullmatch(rb"(?!__|constructor$)\w{2,}", name.text or b""):
            yield Definition(path, child, name)
        if not any(word in child.type for word in _LOCAL):
            yield from definitions_in(path, child, language)


def changes_to(definition: Definition, language: Language) -> dict[str, list[Edit]]:
    """Besides a rename and a removal, which suit every definition."""
    function = definition.function
    if not (function and (listed := function.child_by_field_name("parameters"))):
        return {}
    every = [x for x in listed.named_children if not x.is_extra]
    own = [x for x in every if not _RECEIVER.match(x.text or b"")]
    loose = [x for x in own if _NOT_REQUIRED.search(x.text or b"")]

    def appended(text: bytes) -> Edit:
        end = every[-1].end_byte if every else listed.start_byte + 1
        return Edit(end, end, b", " * bool(every) + text)

    changes = {"required parameter": [appended(language.required)]}
    if loose:
        start = loose[0].start_byte
        changes["required parameter"] = [Edit(start, start, language.required + b", ")]
    if language.name == "JavaScript":  # tsc takes every parameter for optional, unless told
        start = definition.whole.start_byte
        changes["required parameter"].append(Edit(start, start, b"/** @param {*} extra */ "))
    if own and len(own[-1].children_by_field_name("name")) < 2 and not _is_divider(every[-2:]):
        start = every[-2].end_byte if len(every) > 1 else listed.start_byte + 1
        changes["removed parameter"] = [Edit(start, listed.end_byte - 1)]
    if language.optional and not re.search(rb"\*\*|\.\.\.", listed.text or b""):
        changes["optional parameter"] = [appended(language.optional)]
    if (body := function.child_by_field_name("body")) and body.type.endswith("block"):
        is_braced = (body.text or b"").startswith(b"{")
        at = body.start_byte + 1 if is_braced else body.end_byte
        changes["body"] = [Edit(at, at, b" {};" if is_braced else b"; pass")]
    return changes


def _is_divider(parameters: list[Node]) -> bool:
    return any(x.type.endswith("separator") for x in parameters)


def applied(content: bytes, edits: list[Edit]) -> bytes:
    for edit in sorted(edits, key=lambda edit: -edit.start):
        line_ends = b"\n" * content.count(b"\n", edit.start, edit.end)
        content = content[: edit.start] + edit.text + line_ends + content[edit.end :]
    return content
