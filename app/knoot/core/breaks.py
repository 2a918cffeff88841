"""A definition that went or changed shape, as the relay may see it: no name, only keyed digests."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Digest = Annotated[str, Meta(pattern=r"\A[0-9a-f]{0,16}\Z")]


class Parameter(Struct, frozen=True, omit_defaults=True):
    name: Digest = ""
    type: Digest = ""
    passed: Literal["by_position", "by_name", "either", "rest", "named_rest"] = "by_position"
    is_optional: bool = False


Form = Annotated[tuple[Parameter, ...], Meta(max_length=64)]


class Break(Struct, frozen=True, omit_defaults=True):
    position: Annotated[int, Meta(ge=0, lt=2**31)]  # of its name, in bytes of the base blob
    forms: Annotated[tuple[Form, ...], Meta(max_length=32)] = ()  # what it takes now; none if gone
