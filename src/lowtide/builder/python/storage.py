"""Take an item apart into the builder's values, to keep it in variables or to pass it, and put it together again."""

from collections.abc import Iterator, Sequence

from lowtide.builder.array_types import ANY_ORDER, Absent, NamedTupleType
from lowtide.builder.arrays import View
from lowtide.builder.builder import Builder
from lowtide.builder.python.conversions import exactly, is_python, numeric
from lowtide.builder.python.items import (
    ArrayItem,
    Group,
    Guarded,
    Item,
    Number,
    RecordItem,
    kind_of,
    python_type,
    scalar_of,
)
from lowtide.builder.python.kinds import (
    UNBOUND,
    ArrayKind,
    Kind,
    Known,
    Origin,
    PerhapsUnbound,
    RecordKind,
    Scalar,
    TupleKind,
    join,
)
from lowtide.builder.types import Pointer, Tuple, Type, boolean, i64
from lowtide.builder.values import Reference, Value, constant


def part_types(kind: Kind) -> list[Type]:
    """The types of the values that make up an item."""
    match kind:
        case Scalar(origin=Origin.MIXED):
            return [kind.type, boolean, python_type(kind.type), boolean]
        case Scalar(origin=Origin.EITHER):
            return [kind.type, boolean, python_type(kind.type)] if kind.has_wide_part else [kind.type, boolean]
        case Scalar():
            return [kind.type]
        case TupleKind():
            return [part for item in kind.items for part in part_types(item)]
        case ArrayKind(type=array):
            return [array._pointer, *[i64] * (2 * array.ndim if array.order == ANY_ORDER else array.ndim)]
        case RecordKind():
            return [kind.pointer]
        case PerhapsUnbound():
            return [*part_types(kind.kind), boolean]
    return []


def parts_of(b: Builder, item: Item, kind: Kind) -> list[Value]:
    """Take an item apart, as one of a kind that is at least as wide as its own."""
    match kind, item:
        case PerhapsUnbound(), Guarded():
            return [*parts_of(b, item.item, kind.kind), item.is_bound]
        case PerhapsUnbound(), _ if item is UNBOUND:
            return [constant(b._unit, type_, 0) for type_ in part_types(kind)]
        case PerhapsUnbound(), _:
            return [*parts_of(b, item, kind.kind), b.const(True, boolean)]
        case Scalar(), _:
            return _parts_of_number(b, item, kind)
        case TupleKind(), Group():
            return [x for pair in zip(item.items, kind.items, strict=True) for x in parts_of(b, *pair)]
        case ArrayKind(type=array), ArrayItem(view=view):
            return [view.data.to(array._pointer), *view.shape, *(view.strides if array.order == ANY_ORDER else ())]
        case RecordKind(), RecordItem():
            return [item.address.to(kind.pointer)]
    return []


def _parts_of_number(b: Builder, item: Item, kind: Scalar) -> list[Value]:
    number, given = numeric(item, "this"), scalar_of(item, "this")
    if kind.origin in (Origin.PYTHON, Origin.NUMPY):
        return [exactly(b, number, kind.type)]
    flag, wide_type = b.const(is_python(number), boolean), python_type(kind.type)
    if not kind.has_wide_part:
        return [exactly(b, number, kind.type), flag]
    if isinstance(number, Number) and given.type == kind.type:
        wide = constant(b._unit, wide_type, 0) if number.wide_part is None else number.wide_part
        parts = [number.value, flag, wide, flag if number.is_wide is None else number.is_wide]
    else:
        wide = exactly(b, number, wide_type)
        parts = [wide.to(kind.type), flag, wide, b.const(True, boolean)]
    return parts if kind.origin is Origin.MIXED else parts[:-1]


def assemble(kind: Kind, parts: Iterator[Value]) -> Item:
    """Put an item together from as many parts as it needs."""
    match kind:
        case Scalar():
            value, *others = (next(parts) for _ in part_types(kind))
            is_python, wide_part, is_wide = [*others, None, None, None][:3]
            return Number(kind, value, is_python, wide_part, is_wide)
        case TupleKind():
            return Group(tuple(assemble(item, parts) for item in kind.items), kind.python_class)
        case ArrayKind(type=array):
            data, *lengths = (next(parts) for _ in part_types(kind))
            return ArrayItem(View(data, lengths[: array.ndim], lengths[array.ndim :], array.order), kind.origin)
        case RecordKind():
            return RecordItem(next(parts))
        case PerhapsUnbound():
            return Guarded(assemble(kind.kind, parts), next(parts))
    return kind


def local(b: Builder, type_: Type) -> Reference:
    """Make a variable that any block of the function may use."""
    return Reference(Value(b._unit, Pointer(type_), b._body.slot(type_), b._body.entry))


class Cell:
    """The variables that hold an item of one kind."""

    def __init__(self, b: Builder, kind: Kind) -> None:
        self._b = b
        self.kind = kind
        self.variables = [local(b, type_) for type_ in part_types(kind)]

    def set(self, item: Item) -> None:
        for variable, part in zip(self.variables, parts_of(self._b, item, self.kind), strict=True):
            variable.set(part)

    def get(self) -> Item:
        return assemble(self.kind, (variable.get() for variable in self.variables))


def select(b: Builder, condition: Value | bool, if_true: Item, if_false: Item, what: str) -> Item:
    """Choose between two items that have both been computed."""
    if isinstance(condition, bool):
        return if_true if condition else if_false
    kind = join([kind_of(if_true), kind_of(if_false)], what)
    pairs = zip(parts_of(b, if_true, kind), parts_of(b, if_false, kind), strict=True)
    return assemble(kind, (b.select(condition, *pair) for pair in pairs))


# Arguments and results, each of which is one value.


def passed_type(kind: Kind) -> Type:
    match kind:
        case TupleKind(items=()) | Known():
            return Absent()
        case TupleKind():
            items = list(map(passed_type, kind.items))
            return Tuple(items) if kind.python_class is tuple else NamedTupleType(kind.python_class, items)
        case ArrayKind():
            return kind.type
    parts = part_types(kind)
    return parts[0] if len(parts) == 1 else Tuple(parts)


def pack(b: Builder, item: Item, kind: Kind) -> Value:
    """Make one value of an item, as one of a kind that is at least as wide as its own."""
    type_ = passed_type(kind)
    if isinstance(type_, Absent):
        return constant(b._unit, type_, 0)
    if isinstance(kind, TupleKind) and isinstance(item, Group):
        parts: Sequence[Value] = [pack(b, *pair) for pair in zip(item.items, kind.items, strict=True)]
    else:
        parts = [item.view.value().to(type_)] if isinstance(item, ArrayItem) else parts_of(b, item, kind)
        if len(parts) == 1:
            return parts[0]
    return b.const(parts, type_)


def unpack(value: Value, kind: Kind) -> Item:
    if isinstance(kind, TupleKind):
        return Group(tuple(map(unpack, value, kind.items)) if kind.items else (), kind.python_class)
    if isinstance(kind, ArrayKind):
        return ArrayItem(View.of(value), kind.origin)
    return assemble(kind, iter(value if isinstance(value.type, Tuple) else [value]))
