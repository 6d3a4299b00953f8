"""Types. Scalar and vector types are singletons, so `is` compares them.

Note [Vectors]
A vector is one node, of any number of lanes, and the ordinary opcodes work on it lane by lane. A comparison gives
a mask, which is a vector of i1, and a SELECT of vectors takes one. A CONST of a vector type has its value in
every lane, so a rule that holds for scalars holds for vectors too. The type's `mask` is therefore that of one lane,
though its `bits` count them all. Code generation legalises vectors to what the processor has.

Only lanes that some processor computes with make a node. A vector of any other element, or of one element, is
flattened to its leaves as an array is.
"""

from functools import cache
from typing import Final


class Type:
    """A scalar type, or the base of a compound one. A scalar counts as its own one lane."""

    __slots__ = ("bits", "depth", "is_float", "is_integer", "is_vector", "lane", "lanes", "leaf_count", "mask", "name")

    def __init__(self, name: str, bits: int = 0, is_integer: bool = False, is_float: bool = False) -> None:
        self.name = name
        self.bits = bits
        self.mask = (1 << bits) - 1
        self.is_integer = is_integer
        self.is_float = is_float
        self.is_vector = False
        self.lane: Type = self
        self.lanes = 1
        self.leaf_count = 1 if bits else 0
        self.depth = 0

    def __repr__(self) -> str:
        return self.name

    def leaves(self) -> list["Type"]:
        """The types of the nodes that a value of this type flattens to, in memory order."""
        return [self] if self.bits else []

    def scalars(self) -> list["Type"]:
        """Its leaves, with each vector taken apart into its lanes."""
        return [leaf.lane for leaf in self.leaves() for _ in range(leaf.lanes)]

    def with_lane(self, lane: "Type") -> "Type":
        """The type of the same shape whose scalars are of another type."""
        return lane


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
    """A type that `vector` makes. It `is_vector` unless it is flattened: see Note [Vectors]."""

    __slots__ = ()

    def __init__(self, element: Type, count: int) -> None:
        super().__init__("vector", element, count)
        self.lane, self.lanes = element, count
        if count > 1 and element in LANE_TYPES:
            self.is_vector, self.leaf_count, self.depth = True, 1, 0
            self.bits, self.mask = element.bits * count, element.mask

    def leaves(self) -> list[Type]:
        return [self] if self.is_vector else [self.element] * self.count

    def with_lane(self, lane: Type) -> Type:
        return vector(lane, self.count)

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
BF16: Final = Type("bfloat", 16, is_float=True)
F32: Final = Type("float", 32, is_float=True)
F64: Final = Type("double", 64, is_float=True)
F80: Final = Type("x86_fp80", 80, is_float=True)
F128: Final = Type("fp128", 128, is_float=True)

SHORT_FLOATS: Final = (F16, BF16)  # which are computed with as floats
LANE_TYPES: Final = (I1, I8, I16, I32, I64, PTR, F32, F64)


@cache
def vector(lane: Type, count: int) -> VectorType:
    return VectorType(lane, count)


def units(type_: Type) -> list[Type]:
    """Flatten structs and arrays but keep vectors whole, as calling conventions do."""
    if not type_.leaf_count:
        return []
    if isinstance(type_, StructType):
        return [unit for field in type_.fields for unit in units(field)]
    if isinstance(type_, ArrayType):
        return units(type_.element) * type_.count
    return [type_]
