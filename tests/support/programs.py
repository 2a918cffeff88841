"""Outside programs that tests start, such as Caddy and PostgreSQL."""

import os
import shutil

import pytest

# Where .ci/run puts them.
FOLDER = "TESTS_PROGRAMS_BIN"


def program(name):
    """Its path. Without it the test is skipped."""
    found = shutil.which(name, path=os.environ.get(FOLDER, "")) or shutil.which(name)
    return found or pytest.skip(f"needs {name} on PATH or in ${FOLDER}; .ci/run installs it")
