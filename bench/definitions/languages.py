"""What the benchmark knows of each language: its checker, and how to spell a change.

It shares the grammars with knoot, but none of the queries and nothing of the resolver.
"""

import re
import subprocess
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import tree_sitter_go
import tree_sitter_java
import tree_sitter_javascript
import tree_sitter_python
import tree_sitter_rust
import tree_sitter_typescript

Line = tuple[str, int]  # a path, and a line from 0

_TSC = (
    "tsc --noEmit --pretty false --skipLibCheck --allowJs --checkJs --strictNullChecks"
    " --noImplicitThis --target esnext --lib esnext --module preserve --allowImportingTsExtensions"
)
_TSC_ERROR = r"^(\S+)\((\d+),\d+\): error"
_FUNCTIONS = "function_declaration method_definition variable_declarator class_declaration"


@dataclass(frozen=True)
class Language:
    name: str
    files: str
    grammar: Callable[[], object]
    definitions: str  # types of node
    command: Callable[[Path, Sequence[str]], list[str]]  # from the project's folder and its files
    error: str
    required: bytes
    optional: bytes | None

    def has(self, path: str) -> bool:
        return bool(re.search(self.files, path))

    def errors(self, folder: Path, paths: Sequence[str]) -> set[Line]:
        command = self.command(folder, paths)
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        output = (done.stdout + done.stderr).replace(f"{folder.resolve()}/", "")
        return {(x, int(line) - 1) for x, line in re.findall(self.error, output, re.MULTILINE)}


def _on_files(command: str) -> Callable[[Path, Sequence[str]], list[str]]:
    return lambda _, paths: [*command.split(), *paths]


def _go(folder: Path, _: Sequence[str]) -> list[str]:
    return ["go", "-C", str(Path(__file__).parent), "run", "check.go", str(folder)]


def _rustc(folder: Path, paths: Sequence[str]) -> list[str]:
    """A library with its unit tests and default features. It must need no other crate."""
    root = min((path for path in paths if path.endswith("lib.rs")), key=len)
    manifest = tomllib.loads((folder / root).parents[1].joinpath("Cargo.toml").read_text())
    features = ["default"]
    for feature in features:
        features += manifest.get("features", {}).get(feature, [])
    return [
        *("rustc", "--test", "--emit=metadata", "--error-format=short", "--cap-lints=allow"),
        f"--edition={manifest['package']['edition']}",
        *(f'--cfg=feature="{feature}"' for feature in features),
        root,
    ]


LANGUAGES = [
    Language(
        "Python",
        r"\.py$",
        tree_sitter_python.language,
        "function_definition class_definition",
        _on_files("pyright"),
        r"^\s*(\S+):(\d+):\d+ - error",
        required=b"extra: object",
        optional=b"extra=None",
    ),
    Language(
        "JavaScript",
        r"\.[cm]?js$",
        tree_sitter_javascript.language,
        _FUNCTIONS,
        _on_files(_TSC),
        _TSC_ERROR,
        required=b"extra",
        optional=b"extra = undefined",
    ),
    Language(
        "TypeScript",
        r"(?<!\.test)(?<!\.d)\.ts$",
        tree_sitter_typescript.language_typescript,
        f"{_FUNCTIONS} interface_declaration type_alias_declaration enum_declaration",
        _on_files(_TSC),
        _TSC_ERROR,
        required=b"extra: unknown",
        optional=b"extra?: unknown",
    ),
    Language(
        "Go",
        r"(?<!_test)\.go$",
        tree_sitter_go.language,
        "function_declaration method_declaration method_elem type_spec const_spec",
        _go,
        r"^(\S+):(\d+):\d+: ",
        required=b"extra interface{}",
        optional=b"extra ...int",
    ),
    Language(
        "Rust",
        r"\.rs$",
        tree_sitter_rust.language,
        "function_item function_signature_item struct_item enum_item trait_item const_item",
        _rustc,
        r"^(\S+):(\d+):\d+: error\[",
        required=b"extra: u8",
        optional=None,
    ),
    Language(
        "Java",
        r"(?<!-info)\.java$",
        tree_sitter_java.language,
        "method_declaration class_declaration interface_declaration enum_declaration",
        _on_files("javac -d .classes -proc:none -Xmaxerrs 99999 -XDshould-stop.ifError=FLOW"),
        r"^(\S+):(\d+): error",
        required=b"Object extra",
        optional=b"int... extra",
    ),
]
