"""What one file defines and uses, in terms that are the same for every language."""

import re
from typing import Literal

from msgspec import Struct

from knoot.core.breaks import Form

# The scopes that something is in, outermost first, and then its own name.
Name = tuple[str, ...]
Steps = tuple[str, ...]

# The steps of a reference that are not names.
CALL = "()"  # what it returns, or an instance if it is a type
WRAP = "<wrap>"  # a list of it, an option of it, and so on
UNWRAP = "<unwrap>"
SELF = "<self>"  # the type that is the reference's scope
SUPER = "<super>"
HERE = "<here>"  # the module that the reference is in
PARENT = "<parent>"
LITERAL = "<literal>"
OPAQUE = "<opaque>"  # an expression that is not followed
IMPORT = "@"  # followed by a module, as the import spells it

UNNAMED = "#"  # starts the name of a scope that has none, such as a function's body
STAR = "*"  # stands for whatever names a star import brings
DEFAULT = "default"  # what a module stands for when it is called

# A field is a variable that is never called, and so can share its name with a method.
Kind = Literal["function", "type", "module", "value", "field", "alias"]


class Rules(Struct, frozen=True):
    """Where languages differ in what a name means. Each query file sets its own."""

    constructor: str = ""
    inherits_constructors: bool = False
    hoists: bool = False  # a variable hides outer names even above its declaration
    implies_this: bool = False  # a method sees its type's members by their bare names
    reads_class_body: bool = False  # so does what stands in the class itself
    marks_overrides: bool = False


class Reference(Struct, frozen=True, gc=False):
    """An expression such as `shop.cart().total`, as the steps `shop`, `cart`, CALL and `total`."""

    steps: Steps
    scope: Name = ()
    position: int = 0


class Call(Struct, frozen=True, gc=False):
    types: tuple[str, ...] = ()  # one for each argument by position; empty unless it is a literal
    names: tuple[str, ...] = ()
    is_spread: bool = False  # it has more, which cannot be counted


class Key(Struct, frozen=True):
    """The same definition in every version of its file. With no name, the file itself."""

    path: str
    name: Name = ()
    is_field: bool = False


class Definition(Struct, frozen=True, gc=False):
    kind: Kind
    position: int
    line: int
    since: int = 0  # the position from which a local variable is in scope
    value: Reference | None = None  # what it stands for, holds or returns
    form: Form | None = None
    is_private: bool = False
    is_confined: bool = False  # to its package or crate
    is_override: bool = False
    is_incidental: bool = False  # it helps to resolve names, but its going proves nothing


class Use(Struct, frozen=True, gc=False):
    """One mention of a name, which is the last step of its reference."""

    reference: Reference
    line: int  # from 1
    last_line: int  # of its arguments
    call: Call | None = None

    @property
    def name(self) -> str:
        return word_of(self.reference.steps[-1])


class Outline(Struct, frozen=True):
    rules: Rules
    package: str
    definitions: dict[Name, tuple[Definition, ...]]
    includes: dict[Name, tuple[Reference, ...]]  # a type's bases, and a module's star imports
    types: frozenset[Name]  # the scopes that are the body of one
    uses: tuple[Use, ...]
    damage: int  # how many lines did not parse

    def forms(self, name: Name) -> tuple[Form, ...]:
        """What a function or a type takes, as far as this file says."""
        own = self.definitions.get(name, ())
        if name in self.types:
            own += self.definitions.get((*name, self.rules.constructor), ())
        return tuple(x.form for x in own if x.form is not None)


def is_local(name: Name) -> bool:
    return any(part.startswith(UNNAMED) for part in name)


def star_name(reference: Reference) -> Name:
    return (STAR, *reference.steps)


def word_of(step: str) -> str:
    """A module goes by the last word of its path."""
    if not step.startswith(IMPORT):
        return step
    return re.split(r"[./]", re.sub(r"(/index)?(\.[cm]?[jt]sx?)?$", "", step[1:]))[-1]
