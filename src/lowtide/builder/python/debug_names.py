"""Say what a debugger is to show for the local names of a native function: its numbers and its arrays."""

from lowtide.builder.builder import Builder
from lowtide.builder.instructions import Aggregate
from lowtide.builder.names import Named, Names
from lowtide.builder.python.items import ArrayItem, Item, Number, is_constant_number, kind_of
from lowtide.builder.python.kinds import Known, Scalar
from lowtide.builder.values import Variable


def names_of(b: Builder, items: dict[str, Item]) -> Names:
    """This records no code. A name whose value is not yet computed is left out, and so is shown as optimised out."""
    return Names({name: named for name, item in items.items() if (named := _named(b, item)) is not None})


def _named(b: Builder, item: Item) -> Named | None:
    if isinstance(item, Number) and item.wide_part is None and not isinstance(item.value, Variable):
        return Named(item.value.type, item.value._operand, False)
    if isinstance(item, ArrayItem):
        parts = [item.view.data, *item.view.shape, *item.view.strides]
        if not any(isinstance(part, Variable) for part in parts):
            return Named(item.view.type, Aggregate(item.view.type._lowered, [part._operand for part in parts]), False)
    if isinstance(item, Known) and is_constant_number(item) and isinstance(kind := kind_of(item), Scalar):
        if not isinstance(item.value, complex) and (isinstance(item.value, float) or abs(item.value) < 1 << 63):
            return Named(kind.type, b.const(item.value, kind.type)._operand, False)
    return None
