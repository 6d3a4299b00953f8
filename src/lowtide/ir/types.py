"""Types. Scalar types are singletons, so `is` compares them; a node's type is scalar or packed."""

from functools import cache
from typing import Final


class Type:
    """A scalar type, a packed one, or the base of a compound one."""

    __slots__ = ("bits", "depth", "is_float", "is_integer", "is_packed", "lane", "lanes", "leaf_count", "mask", "name")

    def __init__(self, name: str, bits: int = 0, is_integer: bool = False, is_float: bool = False) -> None:
        self.name = name
        self.bits = bits
        self.mask = (1 << bits) - 1
        self.is_integer = is_integer
        self.is_float = is_float
        self.is_packed = False
        self.lane: Type = self
        self.lanes = 1
        self.leaf_count = 1 if bits else 0
        self.depth = 0

    def __repr__(self) -> str:
        return self.name

    def leaves(self) -> list["Type"]:
        """The scalars that a value of this type flattens to, in memory order."""
        return [self] if self.bits else []


class SequenceType(Type):
    """A fixed number of one element type."""

    __slots__ = ("count", "element")

    def __init__(self, name: str, element: Type, count: int) -> None:
        super().__init__(name)
        self.element = element
        self.count = count
        self.leaf_count = element.leaf_count * count
        self.depth = element.depth + 1

    def leaves(self) -> list[Type]:
        return self.element.leaves() * self.count if self.leaf_count else []


class ArrayType(SequenceType):
    __slots__ = ()

    def __init__(self, element: Type, count: int) -> None:
        super().__init__("array", element, count)

    def __repr__(self) -> str:
        return f"[{self.count} x {self.element}]"


class VectorType(SequenceType):
    __slots__ = ()

    def __init__(self, element: Type, count: int) -> None:
        super().__init__("vector", element, count)

    def __repr__(self) -> str:
        return f"<{self.count} x {self.element}>"


class StructType(Type):
    __slots__ = ("fields", "packed")

    def __init__(self, fields: list[Type], packed: bool = False) -> None:
        super().__init__("struct")
        self.fields = fields
        self.packed = packed
        self.leaf_count = sum(field.leaf_count for field in fields)
        self.depth = max((field.depth for field in fields), default=0) + 1

    def __repr__(self) -> str:
        body = "{ " + ", ".join(map(repr, self.fields)) + " }" if self.fields else "{}"
        return f"<{body}>" if self.packed else body

    def leaves(self) -> list[Type]:
        return [leaf for field in self.fields if field.leaf_count for leaf in field.leaves()]


@cache
def integer(bits: int) -> Type:
    return Type(f"i{bits}", bits, is_integer=True)


VOID: Final = Type("void")
PTR: Final = Type("ptr", 64)
I1: Final = integer(1)
I8: Final = integer(8)
I16: Final = integer(16)
I32: Final = integer(32)
I64: Final = integer(64)
I128: Final = integer(128)
F16: Final = Type("half", 16, is_float=True)
F32: Final = Type("float", 32, is_float=True)
F64: Final = Type("double", 64, is_float=True)
F80: Final = Type("x86_fp80", 80, is_float=True)
F128: Final = Type("fp128", 128, is_float=True)

VECTOR_BITS: Final = 128


def _packed(lane: Type) -> Type:
    type_ = Type(f"<{VECTOR_BITS // lane.bits} x {lane}>", VECTOR_BITS)
    type_.is_packed, type_.lane, type_.lanes = True, lane, VECTOR_BITS // lane.bits
    return type_


# What fills a vector register, by the type of its lanes. See Note [Packed values].
PACKED: Final = {lane: _packed(lane) for lane in (I8, I16, I32, I64, F32, F64)}


def scalar_of(type_: Type) -> Type:
    """A vector's element type; any other type itself."""
    return type_.element if isinstance(type_, VectorType) else type_


def units(type_: Type) -> list[Type]:
    """Flatten structs and arrays but keep vectors whole, as calling conventions do."""
    if not type_.leaf_count:
        return []
    if isinstance(type_, StructType):
        return [unit for field in type_.fields for unit in units(field)]
    if isinstance(type_, ArrayType):
        return units(type_.element) * type_.count
    return [type_]
