"""The builder's types. They are C's, with C's layout, which is the same on every target."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, Final, NamedTuple

from lowtide.api.mistakes import mistake
from lowtide.ir import types as ir
from lowtide.ir.layout import align_up

if TYPE_CHECKING:
    from lowtide.api.draft import Draft
    from lowtide.api.values import Reference, Value


class Type:
    """The type of a value. `size` and `alignment` are in bytes."""

    def __init__(self, name: str, lowered: ir.Type, size: int, alignment: int, key: object = None) -> None:
        self.name = name
        self.lowered = lowered
        self.size = size
        self.alignment = alignment
        self._key = key  # types with no key are equal only to themselves

    def __repr__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Type) and self._key is not None and self._key == other._key)

    def __hash__(self) -> int:
        return hash(self.name)


def check_type(type_: object, what: str) -> Type:
    """A type whose size is known."""
    if not isinstance(type_, Type):
        raise mistake(f"{what} must be one of Lowtide's types, such as i64 or f64, not {type_!r}")
    if not type_.size:
        raise mistake(f"{what} cannot be {type_}, whose fields are not yet defined")
    return type_


NEEDS_COLLECTOR: Final = "only a module of `lowtide.cmm` has a collector, which records and arrays need"


class Managed(Type, ABC):
    """A type that says for itself what its values can do. `lowtide.cmm` has its records and arrays so."""

    @abstractmethod
    def _accepts(self, given: Type) -> bool: ...

    @abstractmethod
    def _literal(self, draft: "Draft", value: object, what: str) -> str: ...

    @abstractmethod
    def _member(self, whole: "Value", key: object) -> "Reference": ...

    @abstractmethod
    def _operate(self, draft: "Draft", symbol: str, x: str, y: str) -> "Value": ...

    @abstractmethod
    def _convert(self, value: "Value", wanted: Type) -> "Value": ...


class Integer(Type):
    """`signed` is None for an integer of LLVM IR, which may be meant either way."""

    def __init__(self, bits: int, signed: bool | None) -> None:
        super().__init__(
            f"{'u' if signed is False else 'i'}{bits}", ir.integer(bits), bits // 8, bits // 8, (bits, signed)
        )
        self.bits = bits
        self.signed = signed
        self.least = 0 if signed is False else -(1 << bits - 1)
        self.most = (1 << bits - bool(signed)) - 1


class Float(Type):
    def __init__(self, lowered: ir.Type) -> None:
        super().__init__(f"f{lowered.bits}", lowered, lowered.bits // 8, lowered.bits // 8)


class Const:
    """`Const[T]`, as the element of a Pointer or an Array, promises that nothing is written through it."""

    def __init__(self, element: Type) -> None:
        self.element = element

    def __class_getitem__(cls, element: Type) -> "Const":
        return cls(element)


class Pointer(Type):
    """`Pointer[T]`. With no element it is `ptr`, which is C's `void *`."""

    def __init__(self, element: Type | Const | None, writable: bool = True) -> None:
        self.element = element.element if isinstance(element, Const) else element
        self.writable = writable and not isinstance(element, Const)
        if self.element is not None and not isinstance(self.element, Type):
            check_type(self.element, "what a pointer points at")
        self.shown_element = f"{self.element}" if self.writable else f"Const[{self.element}]"
        name = "ptr" if element is None else f"Pointer[{self.shown_element}]"
        super().__init__(name, ir.PTR, 8, 8, ("pointer", self.element, self.writable))

    def __class_getitem__(cls, element: Type | Const) -> "Pointer":
        return cls(element)


class Field(NamedTuple):
    position: int
    offset: int
    type: Type


class Record(Type):
    """A type with named fields."""

    def __init__(self, name: str, key: object = None) -> None:
        super().__init__(name, ir.VOID, 0, 1, key)
        self.fields: dict[str, Field] = {}

    def _lay_out(self, fields: Mapping[str, Type]) -> None:
        types = [check_type(type_, f"the field '{name}'") for name, type_ in fields.items()]
        end = 0
        for name, type_ in zip(fields, types, strict=True):
            offset = align_up(end, type_.alignment)
            self.fields[name], end = Field(len(self.fields), offset, type_), offset + type_.size
        self.alignment = max(type_.alignment for type_ in types)
        self.size = align_up(end, self.alignment)
        self.lowered = ir.StructType([type_.lowered for type_ in types])


class Struct(Record):
    """`Struct("Point", x=f64, y=f64)`. One that points at itself is made with no fields, and then defined."""

    def __init__(self, name: str, /, **fields: Type) -> None:
        super().__init__(name)
        if fields:
            self.define(**fields)

    def define(self, /, **fields: Type) -> None:
        if self.fields or not fields:
            raise mistake(f"{self} already has its fields" if self.fields else f"{self} needs a field")
        self._lay_out(fields)

    def offset(self, field: str) -> int:
        if field not in self.fields:
            raise mistake(f"{self} has no field '{field}'")
        return self.fields[field].offset


class Span(Record):
    """A pointer and a length, laid out and passed as a struct of the two."""

    def __init__(self, element: Type | Const) -> None:
        self.pointer = Pointer(element)
        self.element = self.pointer.element or check_type(None, "an array's element")  # which may not yet have fields
        super().__init__(f"Array[{self.pointer.shown_element}]", ("span", self.pointer))
        self._lay_out({"data": self.pointer, "length": i64})


class FixedArray(Type):
    def __init__(self, element: Type, count: int) -> None:
        self.element, self.count = check_type(element, "a fixed array's element"), count
        if not isinstance(count, int) or not 0 < count * element.size < 1 << 31:
            raise mistake(f"an array's length must be a positive int, and its size under 2 GiB, not {count!r}")
        lowered, key = ir.ArrayType(element.lowered, count), ("array", element, count)
        super().__init__(f"Array[{element}, {count}]", lowered, count * element.size, element.alignment, key)


class Array:
    """`Array[T]` is a pointer and a length, as a buffer from Python arrives. `Array[T, n]` is n elements in place."""

    def __class_getitem__(cls, what: Type | Const | tuple[Type, int]) -> Type:
        if isinstance(what, tuple):
            if len(what) != 2:
                raise mistake("an Array takes an element and at most one length: for more, nest them")
            return FixedArray(*what)
        return Span(what)


class Signature(Type):
    """The type of a pointer to a function. A result of None is `void`, and a last parameter of `...` is variadic.

    The convention is "c", or "tail" for one in which any call may be a tail call. A function that was
    read from IR has a third, "ir", in which types are passed just as they stand.
    """

    def __init__(
        self, result: Type | None, parameters: Sequence[Type | EllipsisType] = (), convention: str = "c"
    ) -> None:
        if not isinstance(parameters, Sequence):
            raise mistake(f"the parameters must be a list of types, not {parameters!r}")
        self.variadic = bool(parameters) and parameters[-1] is ...
        self.result = None if result is None else check_type(result, "a result")
        self.parameters = tuple(check_type(p, "a parameter") for p in parameters[: len(parameters) - self.variadic])
        self.convention = convention
        if convention not in ("c", "tail", "ir"):
            raise mistake(f"the convention must be 'c' or 'tail', not {convention!r}")
        if self.variadic and convention == "tail":
            raise mistake("a variadic function must have the C convention")
        listed = ", ".join([*map(repr, self.parameters), *["..."] * self.variadic])
        name = f"{'tail ' * (convention == 'tail')}({listed}) -> {self.result}"
        super().__init__(name, ir.PTR, 8, 8, ("function", self.result, self.parameters, self.variadic, convention))


def members(type_: Type) -> list[tuple[int, Type]]:
    """The offset and type of each field or element, which is none at all for a scalar."""
    if isinstance(type_, FixedArray):
        return [(index * type_.element.size, type_.element) for index in range(type_.count)]
    return [(field.offset, field.type) for field in type_.fields.values()] if isinstance(type_, Record) else []


def is_aggregate(type_: Type | None) -> bool:
    return isinstance(type_, (Record, FixedArray))


def is_address(type_: Type) -> bool:
    return type_.lowered is ir.PTR


boolean: Final = Type("boolean", ir.I1, 1, 1)
i8: Final = Integer(8, True)
i16: Final = Integer(16, True)
i32: Final = Integer(32, True)
i64: Final = Integer(64, True)
i128: Final = Integer(128, True)
u8: Final = Integer(8, False)
u16: Final = Integer(16, False)
u32: Final = Integer(32, False)
u64: Final = Integer(64, False)
u128: Final = Integer(128, False)
f32: Final = Float(ir.F32)
f64: Final = Float(ir.F64)
ptr: Final = Pointer(None)
STRING: Final = Pointer(Const(u8))
