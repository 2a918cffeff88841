"""Bash as a small tree of our own. The quirks of tree-sitter-bash's tree end here."""

import re
import shlex
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

import tree_sitter_bash
from msgspec.structs import replace
from tree_sitter import Language, Node, Parser

from knoot.shell import lines, zsh
from knoot.shell import tree as t
from knoot.shell.text import decode_escapes

_PARSER = Parser(Language(tree_sitter_bash.language()))
_HEREDOC = re.compile(r"""(?<!<)<<(?!<)(-?)[ \t]*(['"\\]?)([\w.-]+)['"]?""")
# The grammar takes no here-string after a redirect, so one is passed off as this descriptor's.
_HERE_STRING = "90909"
MAX_RETRIES = 4
MAX_MENDS = 20
_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_EXPRESSIONS = ("unary_expression", "binary_expression", "parenthesized_expression")


def parse(script: str, *, is_zsh: bool = False) -> t.Block:
    """Bash runs a script up to its first syntax error, so that is how far this goes."""
    source = script.encode(errors="replace") + b"\n"
    if is_zsh and (respelled := zsh.respelled(source, _PARSER.parse(source).root_node)) != source:
        return parse(respelled[:-1].decode(errors="replace"))
    source, root = with_lines_apart(source)
    # It may be valid Bash that the grammar rejects.
    if root.has_error or lines.has_joined_heredoc(source, root):
        repaired = _without_heredocs(script).replace("<<<", f" {_HERE_STRING}<").replace("<>", ">>")
        source, root = with_lines_apart(repaired.encode(errors="replace") + b"\n")
    if not root.has_error:
        is_apart = lines.mended(source, root) == source
        return t.Block((*_block(root.children).statements, *[t.Unreadable()] * (not is_apart)))
    rows = source.split(b"\n")
    for end in range(min(_row_of_error(root), len(rows) - 2), 0, -1)[:MAX_RETRIES]:
        if not (root := with_lines_apart(b"\n".join([*rows[:end], b""]))[1]).has_error:
            return t.Block((*_block(root.children).statements, t.Unreadable()))
    return t.Block((t.Unreadable(),))


def with_lines_apart(source: bytes) -> tuple[bytes, Node]:
    """The script, spelt so that the grammar ends its lines where a shell does, and its tree."""
    root = _PARSER.parse(source).root_node
    for _ in range(MAX_MENDS):
        if (mended := lines.mended(source, root)) == source:
            break
        source, root = mended, _PARSER.parse(mended).root_node
    return source, root


def _without_heredocs(script: str) -> str:
    """As here-strings. The grammar takes only one heredoc on a line, and little after it."""
    ahead, done = deque(script.split("\n")), []

    def here_string(found: re.Match[str]) -> str:
        body = []
        while ahead and (line := ahead.popleft().lstrip("\t" * bool(found[1]))) != found[3]:
            body.append(line)
        text = "\n".join(body)
        return "<<< " + (shlex.quote(text) if found[2] else '"' + text.replace('"', '\\"') + '"')

    while ahead:
        done.append(_HEREDOC.sub(here_string, ahead.popleft()))
    return "\n".join(done)


def _row_of_error(node: Node) -> int:
    broken = next((child for child in node.children if child.has_error), None)
    return _row_of_error(broken) if broken else node.end_point.row


def _block(nodes: Iterable[Node]) -> t.Block:
    statements: list[t.Statement] = []
    for node in nodes:
        if node.type == "&" and statements:
            statements[-1] = t.Background(statements[-1])
        elif node.is_named and node.type != "comment":
            statements.append(_statement(node))
    return t.Block(tuple(statements))


def _statement(node: Node) -> t.Statement:
    inner = [child for child in node.named_children if child.type != "comment"]
    match node.type:
        case "command" | "variable_assignments":
            return _command(inner)
        case "variable_assignment" | "file_redirect":
            return _command([node])
        case "declaration_command" | "unset_command":
            assignments = [x for x in inner if x.type == "variable_assignment"]
            names = [_field(x, "name") if x in assignments else x for x in node.children]
            declared = _command(assignments)
            return t.Block((declared, t.Command(words=tuple((_part(x),) for x in names))))
        case "test_command":
            words = _words([leaf for child in node.children for leaf in _operands(child)])
            return t.Test(words[1:-1]) if node.children[0].type == "[[" else t.Command(words)
        case "redirected_statement":
            body = node.child_by_field_name("body")
            statement = _statement(body) if body else t.Command()
            return _redirected(statement, [x for x in inner if x.type in _REDIRECTS])
        case "list":
            operator = next(x.type for x in node.children if x.type in ("&&", "||"))
            return _join(_statement(inner[0]), operator, _statement(inner[1]))
        case "pipeline":
            first, *rest = map(_statement, inner)
            for stage in rest:
                first = _join(first, "|", stage)
            return first
        case "negated_command":
            return t.Not(_statement(inner[0]))
        case "subshell":
            return t.Subshell(_block(node.children))
        case "compound_statement" if node.children[0].type == "((":
            return t.Test(((_part(node),),))
        case "compound_statement" | "do_group":
            return _block(node.children)
        case "if_statement":
            return _conditional(node.children)
        case "for_statement":
            values = _words(node.children_by_field_name("value"))
            if not any(child.type == "in" for child in node.children):
                values = ((t.Variable("@", quoted=True),),)
            return t.For(_text(_field(node, "variable")), values, _statement(_field(node, "body")))
        case "c_style_for_statement":
            return t.For("", ((t.Opaque(),),), _statement(_field(node, "body")))  # at least once
        case "while_statement":
            condition = _block(node.children_by_field_name("condition"))
            body_run = _statement(_field(node, "body"))
            return t.While(condition, body_run, until=node.children[0].type == "until")
        case "case_statement":
            items = tuple(_case_item(x) for x in inner if x.type == "case_item")
            return t.Case(_word(_field(node, "value")), items)
        case "function_definition":
            redirects = [x for x in inner if x.type in _REDIRECTS]
            definition = _redirected(_statement(_field(node, "body")), redirects)
            return t.Function(_text(_field(node, "name")), definition)
    return t.Unreadable()


def _command(nodes: Sequence[Node]) -> t.Statement:
    if subshell := next((x for x in nodes if x.type == "subshell"), None):  # as in `time (...)`
        return _statement(subshell) if _text(nodes[0]) == "time" else t.Unreadable()
    assignments = tuple(_assignment(x) for x in nodes if x.type == "variable_assignment")
    arguments = [x for x in nodes if x.type not in (*_REDIRECTS, "variable_assignment")]
    command = t.Command(_words(arguments), assignments)
    return _redirected(command, [x for x in nodes if x.type in _REDIRECTS])


def _assignment(node: Node) -> t.Assignment:
    name, value = _field(node, "name"), node.child_by_field_name("value")
    appends = any(child.type == "+=" for child in node.children)
    if name.type == "subscript":
        return t.Assignment(_text(_field(name, "name")), ((t.Opaque(_nested(node)),),))
    if value and value.type == "array":
        elements = [x for x in value.named_children if x.type != "comment"]
        return t.Assignment(_text(name), _words(elements), is_array=True, appends=appends)
    return t.Assignment(_text(name), (_word(value) if value else (),), appends=appends)


def _conditional(nodes: Sequence[Node]) -> t.Statement:
    then = next(index for index, node in enumerate(nodes) if node.type == "then")
    body = [x for x in nodes[then:] if x.type not in ("elif_clause", "else_clause")]
    clauses = [x for x in nodes[then:] if x not in body]
    otherwise: t.Statement = t.Block(())
    if clauses and clauses[0].type == "elif_clause":
        otherwise = _conditional([*clauses[0].children, *clauses[1:]])
    elif clauses:
        otherwise = _block(clauses[0].children)
    return t.If(_block(nodes[:then]), _block(body), otherwise)


def _case_item(node: Node) -> tuple[tuple[t.Word, ...], t.Statement]:
    patterns = node.children_by_field_name("value")
    return tuple(map(_word, patterns)), _block(x for x in node.children if x not in patterns)


def _join(left: t.Statement, operator: str, right: t.Statement) -> t.Statement:
    """With Bash's precedence, however the grammar nested the two sides."""
    if isinstance(right, t.Chain):
        return replace(right, left=_join(left, operator, right.left))
    if operator != "|":
        return t.Chain(left, operator, right)
    if isinstance(left, t.Chain):
        return replace(left, right=_join(left.right, operator, right))
    if isinstance(left, t.Not):
        return t.Not(_join(left.body, operator, right))
    stages = [x.stages if isinstance(x, t.Pipeline) else (x,) for x in (left, right)]
    return t.Pipeline((*stages[0], *stages[1]))


def _redirected(statement: t.Statement, nodes: Sequence[Node]) -> t.Statement:
    for node in nodes:
        descriptor = node.child_by_field_name("descriptor")
        number = _text(descriptor) if descriptor else ""
        if node.type == "heredoc_redirect":
            statement = _with_heredoc(statement, node, number)
        elif words := _words([x for x in node.named_children if x != descriptor]):
            operator = next(x.type for x in node.children if not x.is_named)
            if number == _HERE_STRING:
                number, operator = "", "<<<"
            # The grammar takes the arguments that follow a redirect for more of its targets.
            statement = _attach(statement, (t.Redirect(number, operator, words[0]),), words[1:])
    return statement


def _with_heredoc(statement: t.Statement, node: Node, number: str) -> t.Statement:
    """The grammar puts the whole rest of the line inside a heredoc."""
    parts = {child.type: child for child in node.children}
    is_literal = bool(re.search(r"""['"\\]""", _text(parts["heredoc_start"])))
    content: t.Word = ()
    if body := parts.get("heredoc_body"):
        content = (t.Text(_text(body), True),) if is_literal else _interpolated(body, "$`\\")
    arguments = _words(node.children_by_field_name("argument"))
    statement = _attach(statement, (t.Redirect(number, "<<", content),), arguments)
    statement = _redirected(statement, node.children_by_field_name("redirect"))
    if right := node.child_by_field_name("right"):
        return _join(statement, _field(node, "operator").type, _statement(right))
    if "pipeline" in parts:
        return _join(statement, "|", _statement(parts["pipeline"]))
    return statement


def _attach(
    statement: t.Statement, redirects: tuple[t.Redirect, ...], arguments: tuple[t.Word, ...]
) -> t.Statement:
    """The grammar hangs a redirect on a whole list or pipeline. It belongs to the last command."""
    match statement:
        case t.Chain():
            return replace(statement, right=_attach(statement.right, redirects, arguments))
        case t.Pipeline(stages):
            return t.Pipeline((*stages[:-1], _attach(stages[-1], redirects, arguments)))
        case t.Not(body):
            return t.Not(_attach(body, redirects, arguments))
        case t.Redirected(body, earlier):
            return _attach(body, earlier + redirects, arguments)
        case t.Command(words):
            statement = replace(statement, words=words + arguments)
    return t.Redirected(statement, redirects)


def _operands(node: Node) -> Iterator[Node]:
    if node.type in _EXPRESSIONS:
        for child in node.children:
            yield from _operands(child)
    else:
        yield node


def _words(nodes: Sequence[Node]) -> tuple[t.Word, ...]:
    """Nodes with no space between them are one word."""
    words: list[t.Word] = []
    for previous, node in zip([None, *nodes], nodes, strict=False):
        if previous and _is_adjacent(previous, node):
            words[-1] += _word(node)
        else:
            words.append(_word(node))
    return tuple(words)


def _is_adjacent(one: Node, other: Node) -> bool:
    gap = other.start_byte - one.end_byte
    is_continued = gap == 2 and other.start_point == (one.end_point.row + 1, 0)  # by a backslash
    return gap == 0 or (is_continued and one.parent is not None and one.parent.type != "array")


def _word(node: Node) -> t.Word:
    if node.type in ("concatenation", "command_name", "translated_string"):
        return tuple(part for child in node.children for part in _word(child))
    return _interpolated(node, '$`\\"') if node.type == "string" else (_part(node),)


def _interpolated(node: Node, escapable: str) -> t.Word:
    """A double-quoted string or a heredoc. The grammar drops some of their spaces."""
    source, parts = node.text or b"", list[t.Part]()
    position, end = (1, len(source) - 1) if node.type == "string" else (0, len(source))

    def literal(until: int) -> Iterator[t.Part]:
        text = source[position:until].decode(errors="replace").replace("\\\n", "")
        for at, piece in enumerate(re.split(r"(?<!\\)`", text)):  # which it misses in a heredoc
            plain = re.sub(rf"\\([{re.escape(escapable)}])", r"\1", piece)
            yield t.Output(parse(plain), quoted=True) if at % 2 else t.Text(plain, quoted=True)

    for child in node.named_children:
        if not child.type.endswith("_content"):
            own = child.text or b""
            parts += literal(child.end_byte - node.start_byte - len(own.lstrip()))
            parts.append(_part(child, quoted=True))
            position = child.end_byte - node.start_byte
    return (*parts, *literal(end))


def _part(node: Node, *, quoted: bool = False) -> t.Part:
    text = _text(node)
    match node.type:
        case "raw_string":
            return t.Text(text[1:-1], quoted=True)
        case "ansi_c_string":
            return t.Text(decode_escapes(text[2:-1]), quoted=True)
        case "simple_expansion":
            return t.Variable(text.strip()[1:], quoted)
        case "expansion":
            return _expansion(node, quoted)
        case "command_substitution":
            return t.Output(_block(node.children), quoted)
        case "process_substitution":
            return t.Pipe(_block(node.children))
        case "arithmetic_expansion" | "compound_statement" | "string" | "concatenation":
            return t.Opaque(_nested(node))
    return t.Text(text, quoted)


def _expansion(node: Node, quoted: bool) -> t.Part:
    subject, *rest = node.children[1:-1] or [node]
    index = ""
    if subject.type == "subscript":
        subject, index = _field(subject, "name"), _text(_field(subject, "index"))
    if not subject.type.endswith("variable_name") or (rest and rest[0].is_named):
        return t.Opaque(_nested(node))
    operands: list[t.Word] = [()]
    for child in rest[1:]:
        if child.type == "/":
            operands.append(())
        elif child.type == "regex" and re.search(r"""[$`'"]""", _text(child)):
            return t.Opaque(_nested(node))
        else:
            operands[-1] += _word(child)
    return t.Variable(_text(subject), quoted, index, rest[0].type if rest else "", tuple(operands))


def _nested(node: Node) -> tuple[t.Statement, ...]:
    """The commands that run inside something whose value we cannot tell."""
    if node.type in ("command_substitution", "process_substitution"):
        return (_block(node.children),)
    return tuple(statement for child in node.named_children for statement in _nested(child))


def _field(node: Node, name: str) -> Node:
    return node.child_by_field_name(name) or node


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
