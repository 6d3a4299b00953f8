"""The types of terms. They are written with Python's own, and `object` agrees with every other.

A number, a truth value and None have two forms. As a parameter, a result or a field of its own type, one is held
bare, and so has been evaluated. Anywhere else it is boxed in one of the prelude's constructors.
"""

from typing import Final, NamedTuple, get_args, get_origin

from lowtide.builder.mistakes import mistake
from lowtide.frontends.stg.spelling import POINTER
from lowtide.frontends.stg.syntax import Rep, Shape


class Type(NamedTuple):
    """The type of a term. A data type is known by its name alone."""

    name: str
    parts: "tuple[Type, ...]" = ()
    is_data: bool = False

    def __str__(self) -> str:
        return f"{self.name}[{', '.join(map(str, self.parts))}]" if self.parts else self.name

    @property
    def shape(self) -> Shape:
        return _BARE.get(self, POINTER)

    @property
    def element(self) -> "Type | None":
        """The type of a list's elements, or None if this is no list. A string is a list of code points."""
        return INT if self == STR else self.parts[0] if self.name == "list" and self.parts else None

    def shortened(self, depth: int = 4) -> "Type":
        """Cut an inferred type off at some depth, since terms may nest without limit."""
        parts = tuple(part.shortened(depth - 1) if depth else ANY for part in self.parts)
        return Type(self.name, parts, self.is_data)


class UserType:
    """The base of what stands, in an annotation, for a data type that a module has defined."""

    _type: Type


ANY: Final = Type("object")
INT: Final = Type("int")
FLOAT: Final = Type("float")
BOOL: Final = Type("bool")
STR: Final = Type("str")
NONE: Final = Type("None")
FUNCTION: Final = Type("a function")
REFERENCE: Final = Type("a cell or an array")
LIST: Final = Type("list", (ANY,))
NEVER: Final = Type("nothing")  # of what does not return

_BARE: Final[dict[Type, Shape]] = {
    INT: (Rep.WORD,),
    BOOL: (Rep.WORD,),
    FLOAT: (Rep.DOUBLE,),
    NONE: (),
    REFERENCE: (Rep.UNLIFTED,),
}
BOXES: Final = {INT: "Int", FLOAT: "Double", REFERENCE: "Box"}
BY_REP: Final = {Rep.LIFTED: ANY, Rep.UNLIFTED: REFERENCE, Rep.WORD: INT, Rep.DOUBLE: FLOAT}
_PLAIN: Final = {object: ANY, int: INT, float: FLOAT, bool: BOOL, str: STR, type(None): NONE}


def list_of(element: Type) -> Type:
    return Type("list", (element,))


def read_type(written: object, what: str) -> Type:
    """Convert a Python annotation to the type that it stands for."""
    if written is None:
        return NONE
    if isinstance(written, (Type, UserType)):
        return written if isinstance(written, Type) else written._type
    if isinstance(written, str):
        return Type(written, is_data=True)
    if isinstance(written, type) and written in _PLAIN:
        return _PLAIN[written]
    origin, parts = get_origin(written), get_args(written)
    if written is list:
        return LIST
    if (origin is list and len(parts) == 1) or (origin is tuple and len(parts) > 1 and ... not in parts):
        return Type(origin.__name__, tuple(read_type(part, what) for part in parts))
    raise mistake(
        f"{what} must be int, float, bool, str, None, list[T], tuple[T, U], a data type or object, not {written!r}"
    )


def agree(first: Type, second: Type) -> bool:
    """Whether one value may have both types."""
    if first in (ANY, NEVER) or second in (ANY, NEVER):
        return True
    if first.element and second.element:
        return agree(first.element, second.element)
    same = (first.name, first.is_data, len(first.parts)) == (second.name, second.is_data, len(second.parts))
    return same and all(map(agree, first.parts, second.parts))


def either(types: list[Type]) -> Type:
    """The most exact type of a value that may have any one of these."""
    distinct = list(dict.fromkeys(type_ for type_ in types if type_ != NEVER))
    if len(distinct) > 1 and all(type_.element for type_ in distinct):
        return STR if STR in distinct else list_of(either([type_.element or ANY for type_ in distinct]))
    return NEVER if not distinct else distinct[0] if len(distinct) == 1 else ANY
