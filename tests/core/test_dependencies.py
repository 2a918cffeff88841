"""pyproject.toml declares what is imported, and nothing else."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
LOADED_BY_A_LIBRARY = {"httptools", "python-multipart"}  # by uvicorn, and for FastAPI's forms
TOOLS = {"import-linter", "mypy", "pytest-timeout", "pytest-xdist", "ruff", "types-psutil"}
TOOLS |= {"knoot", "schemathesis"}


def names(requirements):
    return {re.sub("[_.]", "-", re.match(r"[\w.-]+", x)[0].lower()) for x in requirements}


def imports_of(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


@pytest.fixture(scope="module")
def imported():
    """The packages that a folder imports. A module that is not installed stands for its own."""
    packages, found = packages_distributions(), {}
    for folder in ("app", "tests", "bench"):
        files = (x for x in (ROOT / folder).rglob("*.py") if "vendor" not in x.parts)
        modules = {name.partition(".")[0] for file in files for name in imports_of(file)}
        modules -= {*sys.stdlib_module_names, "knoot", "tests", "bench", "make_docs", "pip"}
        found[folder] = names(packages.get(module, [module])[0] for module in modules)
    return found


def test_the_product_declares_what_it_imports(imported):
    declared = names(PROJECT["dependencies"]).union(
        *(names(EXTRAS[x]) for x in EXTRAS if x != "dev")
    )
    assert imported["app"] | LOADED_BY_A_LIBRARY == declared


def test_the_tests_and_benchmarks_declare_what_they_import(imported):
    assert (imported["tests"] | imported["bench"]) - imported["app"] | TOOLS == names(EXTRAS["dev"])
