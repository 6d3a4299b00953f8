"""Subscripts of arrays, records and tuples."""

from collections.abc import Callable, Sequence
from typing import Final

from lowtide.builder import checks, types
from lowtide.builder import opcodes as op
from lowtide.builder.array_types import C_ORDER, pointer_to_part
from lowtide.builder.arrays import View
from lowtide.builder.builder import Builder
from lowtide.builder.failed_checks import BAD_INDEX, BAD_VALUE
from lowtide.builder.instructions import Constant, Instruction, Operand
from lowtide.builder.mistakes import counted
from lowtide.builder.python.conversions import integer, numeric, require, widest
from lowtide.builder.python.items import (
    ArrayItem,
    Group,
    Item,
    RecordItem,
    kind_of,
    numpy_number,
    python_number,
    python_type,
    upper_bound,
)
from lowtide.builder.python.kinds import INTEGER, NONE, Known, Origin, Scalar, is_number_type, join
from lowtide.builder.python.storage import assemble, local, part_types, parts_of
from lowtide.builder.types import Compound, FixedArray, Integer, boolean, i64, u8
from lowtide.builder.values import Reference, Value
from lowtide.ir.arithmetic import signed
from lowtide.support.errors import InputError

Key = Item | slice  # a slice holds items
Place = Reference | View

_DEEPEST_INDEX: Final = 8  # of the expressions that are looked through


class Indexer:
    """Finds and reads elements. `loop_line` is where the innermost loop starts, if the code is in one."""

    def __init__(self, b: Builder) -> None:
        self._b = b
        self.loop_line: int | None = None

    def position(self, key: Item, length: Value) -> Value:
        """Count a negative index from the end, and check it."""
        b, kind = self._b, kind_of(key)
        if not isinstance(kind, Scalar) or kind.category != INTEGER:
            raise InputError(f"an index must be an integer or a slice, not {kind}")
        given = widest(b, numeric(key, "an index"))
        is_signed = types.is_signed(given.type)
        index = given = integer(b, key, "an index") if given.type.size > 8 else given.to(i64)
        if kind.is_natural or not is_signed:
            self._check(index, given, length, is_signed)
        elif upper_bound(key) < 0:
            index = index + length
            self._check(index, given, length, is_signed)
        elif self._is_regular(index._read(), _DEEPEST_INDEX):
            index = b.select(index < 0, index + length, index)  # which the loop passes can see through
            self._check(index, given, length, is_signed)
        else:
            place = b.var(index)  # the check's own branch finds a negative index, so others cost no more
            with b.if_(b.unlikely(index.to(types.u64) >= length.to(types.u64))):
                place.set(index + length)
                self._check(place.get(), given, length, is_signed)
            index = place.get()
        return index

    def _check(self, index: Value, given: Value, length: Value, is_signed: bool) -> None:
        unit = self._b._unit
        if unit.body.has_checks:
            cause = f"the index {'%lld' if is_signed else '%llu'} is outside an array of length %lld"
            inside = checks.is_inside(unit, index._read(), length._read())
            checks.require(unit, inside, BAD_INDEX, checks.message(unit, cause), given._read(), length._read())

    def _is_regular(self, index: Operand, depth: int) -> bool:
        """Whether an index is a polynomial of loops' counters and of what the innermost loop does not compute."""
        if not isinstance(index, Instruction) or self.loop_line is None or index in self._b._counted_loops:
            return True
        if index.position is None or index.position.line < self.loop_line:
            return True
        if index.opcode is op.LOAD or not depth:
            return index in self._b._body.ranges
        return all(self._is_regular(operand, depth - 1) for operand in index.operands)

    def place(self, whole: Item, keys: Sequence[Key]) -> tuple[Place, Origin]:
        """Find the element or the view that a subscript names."""
        name = keys[0].value if len(keys) == 1 and isinstance(keys[0], Known) else None
        if isinstance(whole, RecordItem):
            row = View(whole.address, [self._b.const(1, i64)], None, C_ORDER)
            return column(row, name).index(0, is_checked=False), Origin.NUMPY
        if not isinstance(whole, ArrayItem):
            raise InputError(f"this subscript needs an array, not {kind_of(whole)}{advice_on(whole)}")
        view = whole.view
        if isinstance(name, str):
            return column(view, name), whole.origin
        for at in [n for n, key in enumerate(keys) if isinstance(key, Known) and key.value is ...][:1]:
            keys = [*keys[:at], *[slice(NONE, NONE, NONE)] * (len(view.shape) + 1 - len(keys)), *keys[at + 1 :]]
        if len(keys) > len(view.shape):
            raise InputError(f"this array has {counted(len(view.shape), 'dimension')}, not {len(keys)}")
        found = [
            self._slice(key) if isinstance(key, slice) else self.position(key, length)
            for key, length in zip(keys, view.shape, strict=False)
        ]
        return view.index(tuple(found), is_checked=False), whole.origin

    def _slice(self, key: slice) -> slice:
        def bound(item: Item) -> object:
            if isinstance(item, Known) and (item == NONE or type(item.value) is int):
                return item.value
            return integer(self._b, item, "a slice's bound")

        return slice(bound(key.start), bound(key.stop), bound(key.step))

    def get(self, whole: Item, keys: Sequence[Key]) -> Item:
        if isinstance(whole, Group):
            if len(keys) != 1:
                raise InputError("a tuple takes one index")
            return self._of_tuple(whole, keys[0])
        place, origin = self.place(whole, keys)
        if origin is Origin.PYTHON and isinstance(place, View) and place.writable:
            raise InputError(
                "Python may copy this part of a buffer: pass `numpy.asarray` of it, whose slices are views"
            )
        return read(place, origin)

    def unpack(self, whole: Item, count: int) -> Sequence[Item]:
        """The items for an assignment to several targets."""
        if isinstance(whole, ArrayItem):
            require(
                self._b, whole.view.shape[0] == count, BAD_VALUE, f"this array's length must be {count} to unpack it"
            )
            return [element(whole, n) for n in range(count)]
        if not isinstance(whole, Group) or len(whole.items) != count:
            raise InputError(f"{kind_of(whole)} cannot be unpacked into {counted(count, 'value')}")
        return whole.items

    def _of_tuple(self, whole: Group, key: Key) -> Item:
        if isinstance(key, slice):
            bounds = self._slice(key)
            if any(isinstance(each, Value) for each in (bounds.start, bounds.stop, bounds.step)) or bounds.step == 0:
                raise InputError("a tuple's slice must have constant bounds, and a step that is not zero")
            return Group(whole.items[bounds])
        if isinstance(key, Known) and isinstance(key.value, int):
            if not -len(whole.items) <= key.value < len(whole.items):
                raise InputError(f"the index {key.value} is outside a tuple of {len(whole.items)}")
            return whole.items[key.value]
        return table_of(self._b, whole)(self.position(key, self._b.const(len(whole.items), i64)))


def table_of(b: Builder, whole: Group) -> Callable[[Value], Item]:
    """Put a tuple in memory, and give a function that reads the item at an index which is known to be inside."""
    if not whole.items:
        raise InputError("this tuple is empty")
    kind = join(list(map(kind_of, whole.items)), "an item of this tuple")
    rows, columns, ranges = [parts_of(b, item, kind) for item in whole.items], [], []
    for type_, *values in zip(part_types(kind), *rows, strict=True):
        table = local(b, FixedArray(type_, len(rows)))
        table.set(values)
        columns.append(table.address.to(types.Pointer(type_)))
        known = [signed(x._operand.bits, 64) for x in values if x.type == i64 and isinstance(x._operand, Constant)]
        ranges.append((min(known), max(known)) if len(known) == len(values) else None)

    def item_at(index: Value) -> Item:
        parts = [Reference(each + index).get() for each in columns]
        b._body.ranges |= {part._operand: bounds for part, bounds in zip(parts, ranges, strict=True) if bounds}
        return assemble(kind, iter(parts))

    return item_at


def advice_on(whole: Item) -> str:
    """What to do about a subscript of, or a loop over, something that is no array."""
    return ": make it a tuple or an array" if isinstance(whole, Known) and isinstance(whole.value, list) else ""


def column(view: View, name: object) -> View:
    fields = view.element._fields if isinstance(view.element, Compound) and not is_number_type(view.element) else {}
    if name not in fields:
        known = f"only these, of numbers: {', '.join(fields)}" if fields else "since they are not records"
        raise InputError(f"these elements have no field {name!r}, {known}")
    assert isinstance(name, str)
    return view.column(name)


def as_byte(place: Reference) -> Reference:
    """A boolean's memory as an integer, which vectors can load and store."""
    return Reference(place.address.to(pointer_to_part(place.address.type, u8)))


def read(place: Place, origin: Origin) -> Item:
    if isinstance(place, View):
        return ArrayItem(place, origin)
    if not is_number_type(place.type):
        if not isinstance(place.type, Compound):
            raise InputError(f"a native function has no values of {place.type}")
        return RecordItem(place.address)
    value = as_byte(place) != 0 if place.type is boolean else place.get()
    is_natural = isinstance(value.type, Integer) and not value.type.signed
    if origin is Origin.NUMPY or value.type == types.u64:
        return numpy_number(value, is_natural)
    return python_number(value.to(python_type(value.type)), is_natural)


def element(whole: ArrayItem, index: Value | int) -> Item:
    """Read an element, or a row, at an index that is known to be inside."""
    return read(whole.view.index(index, is_checked=False), whole.origin)
