"""Make the Python objects that an entry consults, which may differ among functions that share its code.

A *guide* is a tuple for one argument or result, which has a guide for each of its members. That of a buffer has a
list of the dtypes that Python has found to suit it, and the name "dtype". That of a result opens with the function
that makes it from a plain tuple.
"""

from functools import partial

from lowtide.builder import types
from lowtide.builder.array_types import Shaped
from lowtide.builder.types import Pointer, Span, Type
from lowtide.jit.conversions import tuple_class

Dtypes = dict[Type, list[object]]  # by the type of element


def argument_guide(type_: Type, dtypes: Dtypes) -> tuple[object, ...]:
    if isinstance(type_, (Pointer, Span, Shaped)):
        return () if type_.element is None else (dtypes.setdefault(type_.element, []), "dtype")
    return tuple(argument_guide(member, dtypes) for _, member in types.members(type_))


def result_guide(type_: Type | None) -> tuple[object, ...]:
    if type_ is None or not types.is_aggregate(type_):
        return ()
    return partial(tuple.__new__, tuple_class(type_)), *(result_guide(member) for _, member in types.members(type_))
