"""The layouts of what NumPy brings: arrays of any dimension, complex numbers and packed records.

The JIT converts arguments by these alone. `arrays.py` and `complex_numbers.py` add the operations.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Final

from lowtide.builder import types
from lowtide.builder.mistakes import mistake
from lowtide.builder.types import Compound, Const, Field, FixedArray, Float, Pointer, Struct, Type, i64
from lowtide.ir import types as ir

C_ORDER: Final = "C"
FORTRAN_ORDER: Final = "F"
ANY_ORDER: Final = "A"
_MOST_DIMENSIONS: Final = 64  # as in the buffer protocol


class Shaped(Compound):
    """A pointer to the first element, and a length and a stride in bytes for each axis."""

    def __init__(self, element: Type | Const, ndim: int, order: str = ANY_ORDER) -> None:
        if not isinstance(ndim, int) or not 0 < ndim <= _MOST_DIMENSIONS:
            raise mistake(f"an NDArray has from 1 to {_MOST_DIMENSIONS} dimensions, not {ndim!r}")
        if order not in (C_ORDER, FORTRAN_ORDER, ANY_ORDER):
            raise mistake(f"an NDArray's order is 'C', 'F' or 'A', not {order!r}")
        self._pointer = Pointer(element)
        self.element = types.check_plain(self._pointer.element, "an array's element")
        self.ndim = ndim
        self.order = C_ORDER if ndim == 1 and order == FORTRAN_ORDER else order
        name = f"NDArray[{element}, {ndim}{'' if order == ANY_ORDER else f', {self.order!r}'}]"
        super().__init__(name, ("shaped", self._pointer, ndim, self.order))
        self._lay_out({"data": self._pointer, "shape": FixedArray(i64, ndim), "strides": FixedArray(i64, ndim)})


class ComplexPair(Compound):
    """A complex number, laid out and passed as a struct of its two parts."""

    def __init__(self, part: Float) -> None:
        super().__init__(f"complex{2 * part.size * 8}")
        self.part = part
        self._lay_out({"real": part, "imag": part})


class Packed(Struct):
    """A struct with no padding, whose fields may lie at any address: `Packed("Row", flag=u8, x=f64)`."""

    def _lay_out(self, fields: Mapping[str, Type]) -> None:
        super()._lay_out(fields)
        self.size, self.alignment, self._stays_in_memory = 0, 1, True
        for name, field in self._fields.items():
            self._fields[name] = field._replace(offset=self.size)
            self.size += field.type.size
        self._lowered = ir.StructType([type_._lowered for type_ in fields.values()], packed=True)


class Record(Compound):
    """The element of one of NumPy's structured arrays, whose fields lie where its dtype says. It stays in memory."""

    def __init__(self, name: str, fields: Mapping[str, tuple[int, Type]], size: int) -> None:
        super().__init__(name)
        self._fields = {key: Field(position, *field) for position, (key, field) in enumerate(fields.items())}
        self.size, self._lowered = size, ir.ArrayType(ir.I8, size)


class NamedTupleType(Struct):
    """A struct that reaches Python as a named tuple of the user's own class."""

    def __init__(self, python_class: Any, items: Sequence[Type]) -> None:
        super().__init__(python_class.__name__, **dict(zip(python_class._fields, items, strict=True)))
        self.python_class = python_class
        self._key = "named tuple", python_class, tuple(items)


class Absent(Type):
    """Holds the place of an argument that the code was compiled for, such as None or a function, or of a None."""

    def __init__(self) -> None:
        super().__init__("constant", ir.I8, 1, 1, "absent")


class UnalignedPointer(Pointer):
    """A pointer to a field of a packed record, or to an element of a strided array, which may be such a field."""

    _is_aligned = False


def pointer_to_part(whole: Type, part: Type, is_aligned: bool = True) -> Pointer:
    """The type of a pointer to a field or an element of what another pointer points at."""
    assert isinstance(whole, Pointer) and whole.element is not None
    is_aligned = is_aligned and whole._is_aligned and whole.element.alignment >= part.alignment
    return (Pointer if is_aligned else UnalignedPointer)(part if whole.writable else Const(part))
