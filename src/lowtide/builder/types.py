"""The builder's types. They are C's, with C's layout, which is the same on every target."""

from collections.abc import Mapping, Sequence
from types import EllipsisType, GenericAlias
from typing import Final, NamedTuple, Self

from lowtide.builder.mistakes import mistake
from lowtide.ir import types as ir
from lowtide.ir.layout import align_up

_LARGEST_SIZE: Final = (1 << 31) - 1
_DEEPEST_NESTING: Final = 100
_MOST_SCALARS: Final = 1 << 16  # in a value, as opposed to something in memory


class Type:
    """The type of a value. `size` and `alignment` are in bytes, and `str` gives its name."""

    _is_collected = False  # whether its values point at objects that the collector manages
    _stays_in_memory = False  # whether it is a union or a packed struct, or holds one in place

    def __init__(self, name: str, lowered: ir.Type, size: int, alignment: int, key: object = None) -> None:
        self._name = name
        self._lowered = lowered
        self.size = size
        self.alignment = alignment
        self._key = key  # types with no key are equal only to themselves

    def __repr__(self) -> str:
        return self._name

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Type):
            return self is other or (self._key is not None and self._key == other._key)
        if other is not None and self._has_field("type"):  # which would be silently false
            raise mistake(f'`.type` gives the type itself, {self}: read its field as `x["type"]`')
        return False

    def __hash__(self) -> int:
        return hash(self._name)

    def __deepcopy__(self, _: object) -> Self:
        """Give the type itself, so that a copy of a user's tree has the same types in it."""
        return self

    def _has_field(self, name: str) -> bool:
        return False

    @property
    def _lane(self) -> "Type":
        """The type of one lane of a vector. Any other type is its own one lane."""
        return self

    def _with_lane(self, lane: "Type") -> "Type":
        """The type of the same shape whose lanes are of another type."""
        return lane


def check_type(type_: object, what: str) -> Type:
    """Check that something is a type whose size is known. Python's `tuple[T, U]` stands for a Tuple."""
    if isinstance(type_, GenericAlias) and type_.__origin__ is tuple and type_.__args__:
        return Tuple([check_type(item, f"an item of {what}") for item in type_.__args__])
    if not isinstance(type_, Type):
        raise mistake(f"{what} must be one of Lowtide's types, such as i64 or f64, not {type_!r}")
    if not type_.size:
        raise mistake(f"{what} cannot be {type_}, whose fields are not yet defined")
    return type_


def check_type_name(name: object) -> str:
    if not isinstance(name, str):
        raise mistake(f"a type's name must be a str, not {name!r}: its fields come after it, as keywords")
    return name


NEEDS_COLLECTOR: Final = "only a module of `lowtide.cmm` has a collector, which records and arrays need"


def check_value_size(lowered: ir.Type) -> None:
    if lowered.leaf_count > _MOST_SCALARS:
        raise mistake(f"a value cannot have more than {_MOST_SCALARS} scalars: keep it in memory, and pass a pointer")


def _check_aggregate(type_: Type) -> None:
    if type_.size > _LARGEST_SIZE or type_._lowered.depth > _DEEPEST_NESTING:
        raise mistake(f"a type must be under 2 GiB, and nested at most {_DEEPEST_NESTING} deep")


def check_plain(type_: object, what: str) -> Type:
    """Check that something is a type that may be kept in plain memory."""
    if isinstance(type_, Type) and type_._is_collected:
        raise mistake(f"{what} cannot be {type_}, since the collector would not see it there")
    return check_type(type_, what)


def check_stored(type_: object, what: str) -> Type:
    """Check the type of a field, of an element or of a global, whose layout must be the same on every target."""
    if isinstance(type_, Vector):
        raise mistake(f"{what} cannot be {type_}: use an Array of its lanes, with `load` and `store`")
    return check_plain(type_, what)


class Integer(Type):
    """An integer type. `signed` is None for an integer of LLVM IR, which may be meant either way."""

    def __init__(self, bits: int, signed: bool | None) -> None:
        super().__init__(
            f"{'u' if signed is False else 'i'}{bits}", ir.integer(bits), bits // 8, bits // 8, (bits, signed)
        )
        self.bits = bits
        self.signed = signed
        self._least = 0 if signed is False else -(1 << bits - 1)
        self._most = (1 << bits - bool(signed)) - 1


class Float(Type):
    def __init__(self, lowered: ir.Type) -> None:
        super().__init__(f"f{lowered.bits}", lowered, lowered.bits // 8, lowered.bits // 8)


class Const:
    """`Const[T]`, as the element of a Pointer or an Array, promises that nothing is written through it."""

    def __init__(self, element: Type, /) -> None:
        self.element = element

    def __repr__(self) -> str:
        return f"Const[{self.element}]"

    def __class_getitem__(cls, element: Type) -> "Const":
        return cls(element)


class Pointer(Type):
    """A pointer type, written `Pointer[T]`. With no element it is `ptr`, which is C's `void *`."""

    _is_aligned = True  # whether what it points at has its type's alignment

    def __init__(self, element: Type | Const | None, /) -> None:
        self.element = element.element if isinstance(element, Const) else element
        self.writable = not isinstance(element, Const)
        if self.element is not None and not isinstance(self.element, Type):
            self.element = check_type(self.element, "what a pointer points at")
        name = "ptr" if element is None else f"Pointer[{element}]"
        super().__init__(name, ir.PTR, 8, 8, ("pointer", self.element, self.writable))

    def __class_getitem__(cls, element: Type | Const) -> "Pointer":
        return cls(element)

    def _has_field(self, name: str) -> bool:
        return isinstance(self.element, Compound) and self.element._has_field(name)


def pointer_to(element: Type, writable: bool) -> Pointer:
    return Pointer(element if writable else Const(element))


class Field(NamedTuple):
    position: int
    offset: int
    type: Type


class Compound(Type):
    """A type with named fields."""

    def __init__(self, name: str, key: object = None) -> None:
        super().__init__(name, ir.VOID, 0, 1, key)
        self._fields: dict[str, Field] = {}

    def _has_field(self, name: str) -> bool:
        return name in self._fields

    def _check_field(self, name: str, type_: Type) -> Type:
        return check_stored(type_, f"the field '{name}'")

    def _lay_out(self, fields: Mapping[str, Type]) -> None:
        types = [self._check_field(name, type_) for name, type_ in fields.items()]
        end = 0
        for name, type_ in zip(fields, types, strict=True):
            offset = align_up(end, type_.alignment)
            self._fields[name], end = Field(len(self._fields), offset, type_), offset + type_.size
        self.alignment = max(type_.alignment for type_ in types)
        self.size = align_up(end, self.alignment)
        self._lowered = ir.StructType([type_._lowered for type_ in types])
        self._stays_in_memory = any(type_._stays_in_memory for type_ in types)
        _check_aggregate(self)


class Struct(Compound):
    """A struct type, such as `Struct("Point", x=f64, y=f64)`.

    One that points at itself is made with no fields, and then defined.
    """

    def __init__(self, name: str, /, **fields: Type) -> None:
        super().__init__(check_type_name(name))
        if fields:
            self.define(**fields)

    def define(self, /, **fields: Type) -> None:
        if self._fields or not fields:
            raise mistake(f"{self} already has its fields" if self._fields else f"{self} needs a field")
        self._lay_out(fields)

    @property
    def fields(self) -> dict[str, Type]:
        return {name: field.type for name, field in self._fields.items()}

    def offset(self, field: str, /) -> int:
        if field not in self._fields:
            raise mistake(f"{self} has no field '{field}'")
        return self._fields[field].offset


class Tuple(Struct):
    """The type of several values together, which is written `tuple[T, U]`. It is laid out and passed as a struct."""

    def __init__(self, items: Sequence[Type]) -> None:
        super().__init__(f"tuple[{', '.join(map(repr, items))}]", **{str(n): item for n, item in enumerate(items)})
        self.items = tuple(items)
        self._key = "tuple", self.items
        self._is_collected = any(item._is_collected for item in items)

    def _check_field(self, name: str, type_: Type) -> Type:
        return type_ if type_._is_collected else super()._check_field(name, type_)


class Union(Struct):
    """A union type, such as `Union("Bits", number=f64, word=u64)`. Its fields all start at its first byte."""

    def _lay_out(self, fields: Mapping[str, Type]) -> None:
        types = [check_stored(type_, f"the field '{name}'") for name, type_ in fields.items()]
        self._fields = {name: Field(n, 0, type_) for n, (name, type_) in enumerate(zip(fields, types, strict=True))}
        self.alignment = max(type_.alignment for type_ in types)
        self.size = align_up(max(type_.size for type_ in types), self.alignment)
        self._lowered = ir.ArrayType(ir.integer(8 * self.alignment), self.size // self.alignment)
        self._stays_in_memory = True
        _check_aggregate(self)


class Vector(Type):
    """`Vector[T, n]` is n numbers that operators work on lane by lane. One of booleans is a mask."""

    def __init__(self, element: Type, length: int, /) -> None:
        if not (element is boolean or (isinstance(element, (Integer, Float)) and element.size <= 8)):
            raise mistake(f"a vector's lanes are booleans, or numbers of up to 64 bits, not {element!r:.40}")
        if not isinstance(length, int) or length not in (2, 4, 8, 16, 32, 64):
            raise mistake(f"a vector's length is a power of two from 2 to 64, not {length!r:.40}")
        self.element, self.length = element, int(length)
        lowered, key = ir.vector(element._lowered, self.length), ("vector", element, self.length)
        super().__init__(f"Vector[{element}, {length}]", lowered, -(-lowered.bits // 8), element.alignment, key)

    def __class_getitem__(cls, what: tuple[Type, int]) -> "Vector":
        if not isinstance(what, tuple) or len(what) != 2:
            raise mistake("a Vector takes an element and a length: `Vector[f32, 8]`")
        return cls(*what)

    @property
    def _lane(self) -> Type:
        return self.element

    def _with_lane(self, lane: Type) -> Type:
        return Vector(lane, self.length)


class Array(Type):
    """`Array[T]` is a pointer and a length, as a buffer from Python arrives. `Array[T, n]` is n elements in place."""

    element: Type
    length: int | None = None

    def __new__(cls, *_: object) -> Self:
        if cls is Array:
            raise mistake("an Array is written with square brackets: `Array[T]` or `Array[T, n]`")
        return super().__new__(cls)

    def __class_getitem__(cls, what: Type | Const | tuple[Type, int]) -> "Array":
        if isinstance(what, tuple):
            if len(what) != 2:
                raise mistake("an Array takes an element and at most one length: for more, nest them")
            return FixedArray(*what)
        return Span(what)


class Span(Compound, Array):
    """A pointer and a length, laid out and passed as a struct of the two."""

    def __init__(self, element: Type | Const) -> None:
        self._pointer = Pointer(element)
        self.element = self._pointer.element or check_type(None, "an array's element")  # which may not yet have fields
        super().__init__(f"Array[{element}]", ("span", self._pointer))
        self._lay_out({"data": self._pointer, "length": i64})


class FixedArray(Array):
    length: int

    def __init__(self, element: Type, count: int) -> None:
        self.element, self.length = check_stored(element, "a fixed array's element"), count
        element, self._stays_in_memory = self.element, self.element._stays_in_memory
        if not isinstance(count, int) or not 0 < count * element.size <= _LARGEST_SIZE:
            raise mistake(f"an array's length must be a positive int, and its size under 2 GiB, not {count!r}")
        lowered, key = ir.ArrayType(element._lowered, count), ("array", element, count)
        super().__init__(f"Array[{element}, {count}]", lowered, count * element.size, element.alignment, key)
        _check_aggregate(self)


class Signature(Type):
    """The type of a pointer to a function. A result of None is `void`, and a last parameter of `...` is variadic.

    The convention is "c", or "tail" for one in which any call may be a tail call.
    """

    _CONVENTIONS: tuple[str, ...] = ("c", "tail")

    def __init__(
        self, result: Type | None, parameters: Sequence[Type | EllipsisType] = (), /, *, convention: str = "c"
    ) -> None:
        if not isinstance(parameters, Sequence):
            raise mistake(f"the parameters must be a list of types, not {parameters!r}")
        self.variadic = bool(parameters) and parameters[-1] is ...
        self.result = None if result is None else check_type(result, "a result")
        named = parameters[:-1] if self.variadic else parameters
        self.parameters = tuple(check_type(each, "a parameter") for each in named)
        self.convention = convention
        for type_ in filter(None, (self.result, *self.parameters)):
            check_value_size(type_._lowered)
            if type_._stays_in_memory or isinstance(type_, Vector):
                hint = "nor any union, vector or packed struct: pass a pointer"
                raise mistake(f"a function cannot take or give {type_}, {hint}")
        if convention not in self._CONVENTIONS:
            raise mistake(f"the convention must be 'c' or 'tail', not {convention!r}")
        if self.variadic and convention == "tail":
            raise mistake("a variadic function must have the C convention")
        listed = ", ".join("..." if each is ... else repr(each) for each in parameters)
        name = f"{'tail ' if convention == 'tail' else ''}({listed}) -> {self.result}"
        super().__init__(name, ir.PTR, 8, 8, ("function", self.result, self.parameters, self.variadic, convention))


def members(type_: Type) -> list[tuple[int, Type]]:
    """The offset and type of each field or element, which is none at all for a scalar."""
    if isinstance(type_, FixedArray):
        return [(index * type_.element.size, type_.element) for index in range(type_.length)]
    return [(field.offset, field.type) for field in type_._fields.values()] if isinstance(type_, Compound) else []


def is_aggregate(type_: Type | None) -> bool:
    return isinstance(type_, (Compound, FixedArray))


def is_address(type_: Type) -> bool:
    return type_._lowered is ir.PTR


def is_signed(type_: Type) -> bool:
    return isinstance(lane := type_._lane, Integer) and lane.signed is not False


def extension_of(type_: Type) -> str:
    """The attribute that says how a narrow value of this type fills a register, or "" if it has no known sign."""
    if type_ is boolean or (isinstance(type_, Integer) and type_.signed is not None):
        return "signext" if is_signed(type_) else "zeroext"
    return ""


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


def machine_form(signature: Signature) -> list[object]:
    """What is left of a signature in IR, which has no signs and no types of pointer."""
    return [signature.convention == "tail", *(x and str(x._lowered) for x in (signature.result, *signature.parameters))]
