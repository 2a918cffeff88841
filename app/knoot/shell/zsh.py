"""Zsh's own syntax, respelled for the grammar of Bash. What that grammar rejects is unreadable."""

import re

from tree_sitter import Node

_UNKNOWN = b"${=unknown}"  # an expansion whose value we do not work out
_SPELLINGS = re.compile(
    rb"(?P<clobber>(?:&>>?|>>&?|>&|>)[!|])"
    rb"|(?P<disown>&[!|])"
    rb"|(?P<numbers><\d*-\d*>)"
    rb"|\$(?P<array>\w+)\[(?P<index>\d+)\]"
    rb"|(?P<modified>\$(?:\w+(?=\[|:[aAcefFghlpPqQrstuwWx&])|[#=~^+]+\w+))"
)


def respelled(source: bytes, root: Node) -> bytes:
    """`root` is how `source` parses as it is, which tells the syntax from what is quoted."""

    def respell(found: re.Match[bytes]) -> bytes:
        token = root.descendant_for_byte_range(found.start(), found.start() + 1)
        if token is None or (token.is_named and not token.is_error):
            return found[0]
        if operator := found["clobber"]:
            return b">|" if len(operator) == 2 else operator[:-1] + b" "
        if found["array"]:
            return b"${%s[%s]}" % (found["array"], found["index"])
        return b"& " if found["disown"] else _UNKNOWN

    return _SPELLINGS.sub(respell, source)
