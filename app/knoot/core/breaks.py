"""A definition that went or changed shape, as the relay may see it: no name, only keyed digests."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Digest = Annotated[str, Meta(pattern=r"\A[0-9a-f]{0,16}\Z")]
Passing = Literal["by_position", "by_name", "either", "rest", "named_rest", "receiver"]
Fate = Literal[
    "gone",
    "hidden",  # gone for other files: it is private now, or its file has moved
    "confined",  # gone for other packages
    "reshaped",  # it takes other parameters
    "redirected",  # an import that leads elsewhere now, so where it led no longer matters
    "unfiled",  # the whole file is gone, as a module; the position means nothing
]

MAX_PARAMETERS = 64
MAX_FORMS = 32


class Parameter(Struct, frozen=True, omit_defaults=True):
    name: Digest = ""
    type: Digest = ""
    passed: Passing = "by_position"
    is_optional: bool = False


Form = Annotated[tuple[Parameter, ...], Meta(max_length=MAX_PARAMETERS)]


class Break(Struct, frozen=True, omit_defaults=True):
    position: Annotated[int, Meta(ge=0, lt=2**31)]  # of its name, in bytes of the base blob
    forms: Annotated[tuple[Form, ...], Meta(max_length=MAX_FORMS)] = ()  # what it takes now
    fate: Fate = "gone"
    has_moved: bool = False  # another file has it now, where a star import may still find it
    is_certain: bool = True  # false if a library may provide it, as a base class can
