"""Finding a new use of a definition that another line of work has removed or changed.

A worker `parsing` a file with its language's query gives an `Outline`. The `resolver` follows a
name from outline to outline, through the `layouts` of each language's modules. With it, `breaking`
says what one side broke, as positions. The other side can `recall` the names from its own copy of
the file, and look for `stale` uses. Those two are loaded once there is something to compare, and
only the worker loads tree-sitter.
"""

from knoot.foresight.definitions.languages import is_source
from knoot.foresight.definitions.losses import Lost, recall
from knoot.foresight.definitions.outlines import Outline
from knoot.foresight.definitions.sources import Source

__all__ = ["Lost", "Outline", "Source", "is_source", "recall"]
