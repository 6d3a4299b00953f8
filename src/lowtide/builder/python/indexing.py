"""Subscripts and attributes of arrays, records and tuples."""

from collections.abc import Callable, Sequence
from typing import Final

from lowtide.builder import checks, types
from lowtide.builder import opcodes as op
from lowtide.builder.array_types import C_ORDER, pointer_to_part
from lowtide.builder.arrays import View
from lowtide.builder.builder import Builder
from lowtide.builder.failed_checks import BAD_INDEX, BAD_VALUE
from lowtide.builder.instructions import Instruction, Operand
from lowtide.builder.mistakes import counted
from lowtide.builder.python.conversions import convert, integer, numeric, require, widest
from lowtide.builder.python.items import (
    ArrayItem,
    Group,
    Item,
    RecordItem,
    kind_of,
    numpy_number,
    python_number,
    python_type,
)
from lowtide.builder.python.kinds import INTEGER, NONE, REAL, Known, Origin, Scalar, is_number_type, join
from lowtide.builder.python.storage import assemble, local, part_types, parts_of
from lowtide.builder.types import Compound, FixedArray, Integer, boolean, i64, u8
from lowtide.builder.values import Reference, Value
from lowtide.support.errors import InputError

Key = Item | slice  # a slice holds items
Place = Reference | View

_DEEPEST_INDEX: Final = 8  # of the expressions that are looked through


class Indexer:
    """Finds, reads and writes elements. `loop_line` is where the innermost loop starts, if the code is in one."""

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
            return False
        return all(self._is_regular(operand, depth - 1) for operand in index.operands)

    def place(self, whole: Item, keys: Sequence[Key]) -> tuple[Place, Origin]:
        """Find the element or the view that a subscript names."""
        name = keys[0].value if len(keys) == 1 and isinstance(keys[0], Known) else None
        if isinstance(whole, RecordItem):
            row = View(whole.address, [self._b.const(1, i64)], None, C_ORDER)
            return _column(row, name).index(0, is_checked=False), Origin.NUMPY
        if not isinstance(whole, ArrayItem):
            raise InputError(f"this subscript needs an array, not {kind_of(whole)}")
        view = whole.view
        if isinstance(name, str):
            return _column(view, name), whole.origin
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
            return [read(whole.view.index(n, is_checked=False), whole.origin) for n in range(count)]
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
    rows, columns = [parts_of(b, item, kind) for item in whole.items], []
    for type_, *column in zip(part_types(kind), *rows, strict=True):
        table = local(b, FixedArray(type_, len(rows)))
        table.set(column)
        columns.append(table.address.to(types.Pointer(type_)))
    return lambda index: assemble(kind, (Reference(column + index).get() for column in columns))


def _column(view: View, name: object) -> View:
    fields = view.element._fields if isinstance(view.element, Compound) and not is_number_type(view.element) else {}
    if name not in fields:
        known = f"only these, of numbers: {', '.join(fields)}" if fields else "since they are not records"
        raise InputError(f"these elements have no field {name!r}, {known}")
    assert isinstance(name, str)
    return view.column(name)


def _as_byte(place: Reference) -> Reference:
    """A boolean's memory as an integer, which vectors can load and store."""
    return Reference(place.address.to(pointer_to_part(place.address.type, u8)))


def read(place: Place, origin: Origin) -> Item:
    if isinstance(place, View):
        return ArrayItem(place, origin)
    if not is_number_type(place.type):
        if not isinstance(place.type, Compound):
            raise InputError(f"a native function has no values of {place.type}")
        return RecordItem(place.address)
    value = _as_byte(place) != 0 if place.type is boolean else place.get()
    is_natural = isinstance(value.type, Integer) and not value.type.signed
    if origin is Origin.NUMPY or value.type == types.u64:
        return numpy_number(value, is_natural)
    return python_number(value.to(python_type(value.type)), is_natural)


def write(b: Builder, place: Place, origin: Origin, item: Item) -> None:
    """Assign to an element, or one number to every element of a view."""
    pointer = (place.data if isinstance(place, View) else place.address).type
    assert isinstance(pointer, types.Pointer)
    if not pointer.writable:
        raise InputError("this array is read-only")
    if isinstance(place, View):
        if origin is Origin.PYTHON or not isinstance(kind_of(item), Scalar):
            raise InputError(f"a slice of a NumPy array can be assigned only a number, not {kind_of(item)}")
        with b.for_range(place.shape[0]) as index:
            write(b, place.index(index, is_checked=False), origin, item)
    elif not is_number_type(place.type):
        _write_record(b, place, item)
    else:
        kind, what = kind_of(item), f"an element of {place.type}"
        if origin is Origin.PYTHON and isinstance(place.type, Integer) and getattr(kind, "category", 0) == REAL:
            raise InputError(f"{what} cannot take {kind}")
        wraps = origin is Origin.NUMPY and not types.is_signed(place.type)
        value = convert(b, item, place.type, what, wraps)
        if place.type is boolean:
            _as_byte(place).set(value.to(u8))
        else:
            place.set(value)


def _write_record(b: Builder, place: Reference, item: Item) -> None:
    if not (isinstance(item, RecordItem) and Reference(item.address).type == place.type):
        raise InputError(f"a record can be assigned only one of its own dtype, not {kind_of(item)}: assign its fields")
    b._body.do(op.MOVE, place.address._read(), item.address._read(), b.const(place.type.size, i64)._read())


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
        case "T":
            return ArrayItem(view.transposed(), whole.origin)
        case "real" | "imag" if view.element._has_field(name):
            return ArrayItem(view.column(name))
    if not view.element._has_field(name):
        raise InputError(f"an array's `{name}` is not supported: it has shape, size, ndim, itemsize, T and reshape")
    return ArrayItem(_column(view, name))
