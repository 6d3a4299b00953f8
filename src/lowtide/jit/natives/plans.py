"""Make the plan that the one entry of all native functions follows, so that no version needs an entry compiled for it.

A plan has a step for each argument, and then one for the result. A tuple's step is followed by those of its items.
Each step converts one object to or from its place in the call's frame, and insists on the class that it was made for.
"""

import struct
from collections.abc import Sequence
from functools import partial
from typing import Any, Final

from lowtide.builder import types
from lowtide.builder.array_types import Absent, ComplexPair, Shaped
from lowtide.builder.types import Float, Integer, Pointer, Signature, Struct, Type, i64, ptr
from lowtide.jit.buffers import letter_mask
from lowtide.jit.conversions import tuple_class
from lowtide.jit.frames import frame_type

LARGEST_FRAME: Final = 4096
MOST_ARRAYS: Final = 32

CONSTANT, BOOLEAN, INTEGER, UNSIGNED, FLOAT, COMPLEX, ARRAY, TUPLE = range(8)  # what a step converts
STEP: Final = Struct(
    "Step",
    action=i64,
    offset=i64,  # in the frame
    size=i64,  # in bytes; of an array its dimensions, and of a tuple its items
    object=ptr,  # the constant, the argument's class, or what makes a result's named tuple
    least=i64,  # of an integer; of an array, its order's letter
    most=i64,  # of an integer; of an array, whether it must be writable
    dtype=ptr,  # of an array, or null if its format is to be one of the letters
    letters=i64,
)
PLAN: Final = Struct(
    "Plan", callee=ptr, releases_gil=i64, cannot_trap=i64, argument_count=i64, dtype_name=ptr, first=STEP
)

# The items of the tuple that is the entry's `self`. The last two list what the code takes as constant: each a dict,
# a key and the value; or an object, an attribute's name and the value.
PLAN_BYTES, FALLBACK, CONSTANT_ITEMS, CONSTANT_ATTRIBUTES = range(4)


def has_plan(signature: Signature) -> bool:
    """Whether the entry can convert all that a version takes and gives."""
    arguments = [leaf for type_ in signature.parameters for leaf in _leaves(type_)]
    results = [] if signature.result is None else _leaves(signature.result)
    return (
        frame_type(signature).size <= LARGEST_FRAME
        and sum(isinstance(leaf, Shaped) for leaf in arguments) <= MOST_ARRAYS
        and not any(isinstance(leaf, Pointer) for leaf in arguments)
        and not any(isinstance(leaf, Shaped) for leaf in results)
    )


def _leaves(type_: Type) -> list[Type]:
    is_tuple = isinstance(type_, Struct)
    return [leaf for _, member in types.members(type_) for leaf in _leaves(member)] if is_tuple else [type_]


class Plan:
    """The plan for arguments that are like some samples. It keeps alive the objects that its bytes point at."""

    def __init__(
        self, address: int, signature: Signature, releases_gil: bool, cannot_trap: bool, samples: Sequence[object]
    ) -> None:
        self._objects: list[object] = []
        self._words = [address, releases_gil, cannot_trap, len(samples), self._pointer("dtype")]
        *arguments, result, _ = frame_type(signature)._fields.values()
        for field, sample in zip(arguments, samples, strict=True):
            self._add_argument(field.type, field.offset, sample)
        if signature.result is None:
            self._add(CONSTANT, 0, 0, None)
        else:
            self._add_result(result.type, result.offset)
        self.data = struct.pack(f"{len(self._words)}Q", *(word % (1 << 64) for word in self._words))

    def _pointer(self, value: object) -> int:
        self._objects.append(value)
        return id(value)

    def _add(self, action: int, offset: int, size: int, value: object, *details: int) -> None:
        words = [action, offset, size, self._pointer(value), *details]
        self._words += words + [0] * (len(STEP.fields) - len(words))

    def _add_argument(self, type_: Type, offset: int, sample: Any) -> None:
        if isinstance(type_, Absent):
            self._add(CONSTANT, offset, 0, sample)
        elif isinstance(type_, Shaped):
            dtype = self._pointer(sample.dtype) if hasattr(sample, "dtype") else 0
            details = ord(type_.order), type_._pointer.writable, dtype, letter_mask(type_.element)
            self._add(ARRAY, offset, type_.ndim, type(sample), *details)
        elif isinstance(type_, Struct):
            self._add(TUPLE, offset, len(sample), type(sample))
            for (start, member), item in zip(types.members(type_), sample, strict=True):
                self._add_argument(member, offset + start, item)
        else:
            limits = (type_._least, type_._most) if isinstance(type_, Integer) else ()
            self._add(_action_for(type_), offset, type_.size, type(sample), *limits)

    def _add_result(self, type_: Type, offset: int) -> None:
        if not isinstance(type_, Struct):
            self._add(_action_for(type_), offset, type_.size, None)
            return
        python_class = tuple_class(type_)
        maker = None if python_class is tuple else partial(tuple.__new__, python_class)
        self._add(TUPLE, offset, len(type_.fields), maker)
        for start, member in types.members(type_):
            self._add_result(member, offset + start)


def _action_for(number: Type) -> int:
    if isinstance(number, Integer):
        return UNSIGNED if number in (types.u64, types.i128) else INTEGER
    return FLOAT if isinstance(number, Float) else COMPLEX if isinstance(number, ComplexPair) else BOOLEAN
