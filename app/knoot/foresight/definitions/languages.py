"""Which files are in which language."""

from posixpath import splitext

GRAMMARS = {
    **dict.fromkeys([".py", ".pyi"], "python"),
    **dict.fromkeys([".js", ".jsx", ".mjs", ".cjs"], "javascript"),
    **dict.fromkeys([".ts", ".mts", ".cts"], "typescript"),
    ".tsx": "tsx",
    ".go": "go",
    ".rs": "rust",
    ".java": "java",
}


def grammar_of(path: str) -> str | None:
    return GRAMMARS.get(splitext(path)[1])


def is_source(path: str) -> bool:
    return grammar_of(path) is not None


def family_of(path: str) -> str | None:
    """Files of one family can use each other's definitions."""
    grammar = grammar_of(path)
    return "javascript" if grammar in ("typescript", "tsx") else grammar
