"""The attributes and the methods of arrays. What gives an array gives a view."""

from typing import Final

from lowtide.builder.array_types import ANY_ORDER, C_ORDER
from lowtide.builder.arrays import View
from lowtide.builder.builder import Builder
from lowtide.builder.python import objects
from lowtide.builder.python.assignment import write
from lowtide.builder.python.conversions import integer, numeric
from lowtide.builder.python.indexing import column
from lowtide.builder.python.items import ArrayItem, Group, Item, python_number
from lowtide.builder.python.kinds import NONE, Known, Origin, is_number_type, numpy_name
from lowtide.support.errors import InputError

ATTRIBUTES: Final = ("shape", "size", "ndim", "itemsize", "dtype", "T")


def array_attribute(whole: ArrayItem, name: str) -> Item:
    view = whole.view
    match name:
        case "shape":
            return Group(tuple(python_number(length, is_natural=True) for length in view.shape))
        case "size":
            return python_number(view.size(), is_natural=True)
        case "ndim":
            return Known(len(view.shape))
        case "itemsize":
            return Known(view.element.size)
        case "dtype" if whole.origin is Origin.NUMPY and is_number_type(view.element):
            return Known(objects.numpy().dtype(numpy_name(view.element)))
        case "T":
            return ArrayItem(view.transposed(), whole.origin)
    if not view.element._has_field(name):
        raise InputError(f"an array's `{name}` is not supported: it has {', '.join(ATTRIBUTES)}")
    return ArrayItem(view.column(name) if name in ("real", "imag") else column(view, name))


def array_method(b: Builder, whole: ArrayItem, name: str, arguments: list[Item]) -> Item | None:
    """Gives None if arrays have no such method here, or none that takes these arguments."""
    view = whole.view
    given = arguments[0].items if len(arguments) == 1 and isinstance(arguments[0], Group) else arguments
    match name, arguments:
        case "reshape", _:
            lengths = [-1 if isinstance(x, Known) and x.value == -1 else integer(b, x, "a length") for x in given]
            return ArrayItem(view.reshape(lengths), whole.origin)
        case "ravel", [] if view.order == C_ORDER:  # of any other array, NumPy's may be a copy
            return ArrayItem(View(view.data, [view.size()], None, C_ORDER), whole.origin)
        case "transpose", []:
            return array_attribute(whole, "T")
        case "transpose", _:
            return ArrayItem(_permuted(view, [x.value if isinstance(x, Known) else None for x in given]), whole.origin)
        case "fill", [item]:
            write(b, view, whole.origin, numeric(item, "`fill`"))
            return NONE
    return None


def _permuted(view: View, axes: list[object]) -> View:
    order = [axis for axis in axes if type(axis) is int]
    if len(order) != len(axes) or sorted(order) != list(range(len(view.shape))):
        raise InputError(f"`transpose` takes each of the constants from 0 to {len(view.shape) - 1} once")
    return View(view.data, [view.shape[axis] for axis in order], [view.strides[axis] for axis in order], ANY_ORDER)
