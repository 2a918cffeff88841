"""Finding a new use of a definition that another line of work has removed or changed.

A worker `parsing` a file with its language's query gives an `Outline`. The `resolver` follows a
name from outline to outline, through the `layouts` of each language's modules. With it, `breaks`
says what one side broke, as positions. The other side can `recall` the names from its own copy of
the file, and look for `stale_uses`. Only the worker loads tree-sitter.
"""

from knoot.foresight.definitions.breaking import breaks
from knoot.foresight.definitions.languages import is_source
from knoot.foresight.definitions.losses import Lost, recall
from knoot.foresight.definitions.outlines import Outline
from knoot.foresight.definitions.sources import Source
from knoot.foresight.definitions.stale import StaleUse, stale_uses

__all__ = ["Lost", "Outline", "Source", "StaleUse", "breaks", "is_source", "recall", "stale_uses"]
