"""Parsing for those who must not be wrong, as when a command is to run unasked.

The grammar takes some text otherwise than a shell does, and reports no error: it may drop a word,
or join two lines. So its tree is checked against the text, and only everyday syntax passes.
"""

import re
from itertools import pairwise

from tree_sitter import Node

from knoot.shell import syntax
from knoot.shell import tree as t

_WORD = rb"""(?:\\[^\n]|[^\x00-\x20\\'"`$;&|<>()])+"""
_LEAVES = {
    **dict.fromkeys(("word", "number", "test_operator"), _WORD),
    "variable_name": rb"[A-Za-z_]\w*",
    "file_descriptor": rb"\d",
    "raw_string": rb"'[^']*'",
    "ansi_c_string": rb"\$'(?:[^'\\]|\\[nrt])*'",
    "simple_expansion": rb" *\$(?:\w+|\?)",
    "expansion": rb" *\$\{(?:\w+|\?)(?:\[[\d@]\])?\}",
    "comment": rb"#[^\n]*",
    "heredoc_start": rb"""\w+|'\w+'|"\w+\"""",
}
# What each may hold besides named nodes. Only in the first kind may a line end between its parts.
_OF_LINES = {
    "program": "; &",
    "list": "&& ||",
    "pipeline": "| |&",
    "subshell": "( ) ; &",
    "compound_statement": "{ } ; &",
    "command_substitution": "$( ) ; &",
    "if_statement": "if then fi ; &",
    "elif_clause": "elif then ; &",
    "else_clause": "else ; &",
}
_OF_WORDS = {
    **dict.fromkeys(("command", "command_name", "redirected_statement"), ""),
    "variable_assignments": "",
    "variable_assignment": "=",
    "declaration_command": "export",
    "concatenation": "$",
    "negated_command": "!",
    "test_command": "[ ]",
    "unary_expression": "!",
    "file_redirect": "< > >> >| >& &> &>>",
    "herestring_redirect": "<<<",
    "heredoc_redirect": "<< <<- && ||",
}
_SPACE = re.compile(rb"|(?:\\\n)*[ \t](?:[ \t]|\\\n)*")
_SPACE_OR_LINES = re.compile(rb"|(?:\\\n)*[ \t\n](?:[ \t\n]|\\\n)*")
_IN_QUOTES = re.compile(rb"""(?:\\[^\\]|\\\\(?!\n)|[^"\\$`]|\$(?=[ |)/\\]|\Z)(?!\\\n))*""")


def parse(script: str) -> t.Block:
    """It ends in an `Unreadable` unless a shell is sure to read it this way."""
    source, root = syntax.with_lines_apart(script.encode(errors="replace") + b"\n")
    block = syntax.parse(source[:-1].decode(errors="replace"))
    start, end = (
        (root.children[0].start_byte, root.children[-1].end_byte) if root.children else (0, 0)
    )
    around = source[:start] + source[end:]
    if root.has_error or around.strip(b" \t\n") or not _is_exact(root, source):
        return t.Block((*block.statements, t.Unreadable()))
    return block


def _is_exact(node: Node, source: bytes) -> bool:
    text, children = source[node.start_byte : node.end_byte], node.children
    before, after = source[node.start_byte - 1 : node.start_byte], source[node.end_byte :][:1]
    if node.type in _LEAVES:
        starts_word = before in b" \t\n;&|("
        if text.startswith(b"#") and starts_word != (node.type == "comment"):
            return False
        is_descriptor = text.isdigit() and after in b"<>" and starts_word
        is_misread = is_descriptor != (node.type == "file_descriptor")
        return not is_misread and re.fullmatch(_LEAVES[node.type], text) is not None
    if node.type == "string":
        return _is_exact_string(node, source)
    if node.type == "heredoc_redirect":
        children = [x for x in children if x.type not in ("heredoc_body", "heredoc_end")]
        if not _is_exact_heredoc(node, children[-1].end_byte, source):
            return False
    if (marks := _OF_LINES.get(node.type, _OF_WORDS.get(node.type))) is None:
        return False
    space = _SPACE_OR_LINES if node.type in _OF_LINES else _SPACE
    return all(
        space.fullmatch(source, one.end_byte, other.start_byte)
        and _is_apart(one, other, node.type, source)
        for one, other in pairwise(children)
    ) and all(_is_exact(x, source) if x.is_named else _is_mark(x, marks, source) for x in children)


def _is_apart(one: Node, other: Node, within: str, source: bytes) -> bool:
    """Whether a shell too would see two things here, unless they make one word anyway."""
    gap = source[one.end_byte : other.start_byte]
    if within in ("concatenation", "variable_assignment"):
        return not gap
    if within in _OF_LINES and one.is_named and other.is_named:
        return other.type in ("comment", "elif_clause", "else_clause") or _ends_line(gap)
    is_escaped = source[one.end_byte - 2 : one.end_byte - 1] == b"\\"
    joint = source[one.end_byte - 1 : one.end_byte + 1][is_escaped:]
    return re.search(rb"[\s;&|<>()]", joint) is not None


def _ends_line(gap: bytes) -> bool:
    return re.search(rb"(?<!\\)\n", gap) is not None


def _is_mark(node: Node, marks: str, source: bytes) -> bool:
    text = source[node.start_byte : node.end_byte]
    if node.type == "$" and source[node.end_byte] not in b" \t\n;|":  # or it is no plain dollar
        return False
    return node.type in marks.split() and text.strip(b" ") == node.type.encode()


def _is_exact_string(node: Node, source: bytes) -> bool:
    inner = [x for x in node.named_children if x.type != "string_content"]
    edges = [edge for x in inner for edge in (x.start_byte, x.end_byte)]
    edges = [node.start_byte + 1, *edges, node.end_byte - 1]
    texts = [source[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    return (
        source[node.start_byte] == source[node.end_byte - 1] == ord('"')
        and all(map(_IN_QUOTES.fullmatch, texts))
        and not any(text.endswith(b"$") for text in texts[:-1])
        and all(_is_exact(x, source) for x in inner)
    )


def _is_exact_heredoc(node: Node, line_end: int, source: bytes) -> bool:
    """Its body starts on the next line, ends at the first that may end it, and is plain text."""
    start = next(x for x in node.children if x.type == "heredoc_start")
    typed = source[start.start_byte : start.end_byte]
    name, tabs = (
        re.escape(typed.strip(b"'\"")),
        rb"\t*" * any(x.type == "<<-" for x in node.children),
    )
    rest = source[line_end : node.end_byte + 1]
    found = re.fullmatch(rb"[ \t]*\n((?:(?![ \t]*%b).*\n)*)%b%b\n" % (name, tabs, name), rest)
    if not found or b"\n" in source[start.end_byte : line_end]:
        return False
    if typed[:1] not in b"'\"":
        return not re.search(rb"[$`\\]", found[1])
    # The Bash of macOS ends a substitution at a bracket, even in there.
    is_substituted = b"$(" in source[: node.start_byte]
    return not (is_substituted and b")" in found[1] and re.search(rb'[$`"]', found[1]))
