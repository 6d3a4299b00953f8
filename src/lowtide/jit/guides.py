"""Make the Python objects that an entry consults, which may differ among functions that share its code.

A *guide* is a tuple for one argument or result, and has a guide for each member in turn. Its first item is the class
that an exact entry insists on, or for a result the function that makes it from a tuple. An array's second item is a
list of the dtypes that Python has found to suit it, or None if the buffer's format is to say.
"""

from functools import partial
from typing import Any, Final

from lowtide.builder import types
from lowtide.builder.array_types import Absent, Shaped
from lowtide.builder.types import Pointer, Span, Type
from lowtide.jit.conversions import tuple_class

Dtypes = dict[Type, list[object]]  # by the type of element

_DTYPE: Final = "dtype"


def pointer_of(type_: Type) -> Pointer | None:
    """The pointer to a buffer's elements, if a buffer is what a parameter takes."""
    return type_._pointer if isinstance(type_, (Span, Shaped)) else type_ if isinstance(type_, Pointer) else None


def argument_guide(type_: Type, dtypes: Dtypes) -> tuple[object, ...]:
    """The guide for an entry that takes whatever it can convert."""
    if (pointer := pointer_of(type_)) is not None:
        return None, pointer.element and dtypes.setdefault(pointer.element, []), _DTYPE
    return None, *(argument_guide(member, dtypes) for _, member in types.members(type_))


def exact_guide(type_: Type, sample: Any) -> tuple[object, ...]:
    """The guide for an entry that takes only what is of the same class and dtype as a sample."""
    if isinstance(type_, Absent):
        return (sample,)
    if pointer_of(type_) is not None:
        return type(sample), [sample.dtype] if hasattr(sample, _DTYPE) else None, _DTYPE
    members = [member for _, member in types.members(type_)]
    is_tuple = isinstance(sample, tuple)
    return type(sample), *(exact_guide(member, sample[n] if is_tuple else None) for n, member in enumerate(members))


def result_guide(type_: Type | None) -> tuple[object, ...]:
    if type_ is None or not types.is_aggregate(type_):
        return ()
    return partial(tuple.__new__, tuple_class(type_)), *(result_guide(member) for _, member in types.members(type_))
