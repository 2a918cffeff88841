"""How each language finds the file that an import means, which no query can say."""

from knoot.foresight.definitions.layouts.base import Layout
from knoot.foresight.definitions.layouts.go import Go
from knoot.foresight.definitions.layouts.java import Java
from knoot.foresight.definitions.layouts.javascript import JavaScript
from knoot.foresight.definitions.layouts.python import Python
from knoot.foresight.definitions.layouts.rust import Rust

LAYOUTS: dict[str, type[Layout]] = {
    "python": Python,
    "javascript": JavaScript,
    "go": Go,
    "rust": Rust,
    "java": Java,
}
