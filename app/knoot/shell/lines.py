"""Ends of lines that the grammar misses, with no error.

After a pipeline of three stages or a line of assignments, and before a line that starts with a
backslash, it may take the next line for more of the same command. So the script is respelled.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from tree_sitter import Node

# A shell ends each of these with its line.
_OF_ONE_LINE = {
    *("command", "declaration_command", "unset_command", "variable_assignments"),
    *("variable_assignment", "redirected_statement", "file_redirect", "herestring_redirect"),
}
# A line that ends in one of these goes on. In a wrong tree they may pass for commands.
_OPENERS = {b"if", b"then", b"elif", b"else", b"while", b"until", b"do", b"case", b"{"}
_LINE_END = re.compile(rb"(?<!\\)\n|#")  # between two words, that is a comment


def mended(source: bytes, root: Node) -> bytes:
    """`root` is how `source` parses as it is. One mend may bring another to light."""
    pieces, position = [], 0
    for at, mark in sorted(_mends(source, root)):
        pieces += [source[position:at], mark]
        position = at
    return b"".join([*pieces, source[position:]])


def has_joined_heredoc(source: bytes, root: Node) -> bool:
    """Whether the first line of a heredoc was taken for words. No mark can be put in there."""
    heredocs = (x for x in _nodes(root) if x.type == "heredoc_redirect")
    return b"<<" in source and any(
        _starts_with_line_end(source, inner) for x in heredocs for inner in _nodes(x)
    )


def _mends(source: bytes, root: Node) -> Iterator[tuple[int, bytes]]:
    for node in _nodes(root, skipped="heredoc_redirect"):
        if _starts_with_line_end(source, node):
            yield node.end_byte - len(source[node.start_byte : node.end_byte].lstrip(b"\n")), b" "
        elif node.type in _OF_ONE_LINE and (end := _first_end(source, node)):
            yield end, b";"


def _starts_with_line_end(source: bytes, node: Node) -> bool:
    is_operand = node.type == "word" and node.parent is not None and node.parent.type == "expansion"
    return node.type == "word" and not is_operand and source.startswith(b"\n", node.start_byte)


def _first_end(source: bytes, node: Node) -> int:
    """Only the first is sure to be a command's: what follows it has been misread."""
    children = [x for x in node.children if x.type != "comment"]
    for one, other in pairwise(children):
        if _LINE_END.search(source[one.end_byte : other.start_byte]) and not _ends_in_heredoc(one):
            return 0 if children[0].text in _OPENERS else one.end_byte
    return 0


def _ends_in_heredoc(node: Node) -> bool:
    while node.children:
        node = node.children[-1]
    return node.type == "heredoc_end"


def _nodes(root: Node, skipped: str = "") -> Iterator[Node]:
    """Those that have more than one line."""
    ahead = [root]
    while ahead:
        node = ahead.pop()
        if node.start_point.row != node.end_point.row and node.type != skipped:
            yield node
            ahead += node.children
