"""The README and the pages under docs/, as tests read them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def page(name):
    return (ROOT / name).read_text()


def blocks(name, language, heading=""):
    """The text of each fenced block, on the whole page or in one section."""
    text = page(name)
    if heading:
        text = text.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def shell_blocks(name, heading=""):
    """Each `sh` block, as its lines without their comments."""
    found = blocks(name, "sh", heading)
    return [[re.sub(r"\s+# .*", "", line) for line in block.splitlines()] for block in found]
