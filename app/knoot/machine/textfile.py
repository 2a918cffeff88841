"""Text files as people's editors save them."""

import codecs

from msgspec import Struct

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    b"": "utf-8",
}


class TextFile(Struct, frozen=True):
    """The text with plain newlines, and what it takes to save it the way it was."""

    text: str
    mark: bytes = b""
    newline: str = "\n"

    @classmethod
    def decode(cls, content: bytes) -> "TextFile":
        """Raises UnicodeDecodeError."""
        mark = next(mark for mark in _MARKS if content.startswith(mark))
        text = content.removeprefix(mark).decode(_MARKS[mark])
        newline = next((ending for ending in ("\r\n", "\r") if ending in text), "\n")
        return cls(text.replace("\r\n", "\n").replace("\r", "\n"), mark, newline)

    def encode(self, text: str) -> bytes:
        return self.mark + text.replace("\n", self.newline).encode(_MARKS[self.mark])
