"""The types of collected objects, and the code that makes, reads and writes them."""

from collections.abc import Mapping, Sequence
from typing import Final, NamedTuple

from lowtide.builder import arithmetic, checks, values
from lowtide.builder import opcodes as op
from lowtide.builder.failed_checks import BAD_INDEX, OTHER, escape
from lowtide.builder.instructions import Address, Constant, Instruction, Operand, word
from lowtide.builder.mistakes import mistake
from lowtide.builder.records import opcodes as heap
from lowtide.builder.records.places import Member, ReadOnly
from lowtide.builder.records.unit import (
    CMM_TYPES,
    CONTINUATION_NUMBER,
    ELEMENTS_START,
    FAILURE_NUMBER,
    FIRST_FREE_NUMBER,
    LENGTH_OFFSET,
    STRING_NUMBER,
    THROWN_NUMBER,
    CollectedUnit,
    Descriptor,
    Fields,
    Shape,
    check_scalar,
    collected,
    encoded,
)
from lowtide.builder.types import Type, boolean, check_type, check_type_name, i64, is_signed, u8
from lowtide.builder.unit import Unit
from lowtide.builder.values import Managed, Value, Variable, operand_of
from lowtide.frontends.cmm.expressions import WORD_SIZE
from lowtide.frontends.cmm.info_tables import field_format
from lowtide.frontends.stg.layout import Layout
from lowtide.frontends.stg.syntax import Rep
from lowtide.ir import types as ir
from lowtide.ir.layout import align_up

NONE: Final = Constant(heap.OBJECT, 0)
LINE_NOTE: Final = "\n  at "  # in a failure's message, what goes before the line of Python
_REPS: Final = {1: Rep.BITS8, 2: Rep.BITS16, 4: Rep.BITS32, 8: Rep.WORD}
_MOST_INLINE_ELEMENTS: Final = 16  # an object with more, or with a computed number, is made by the runtime


def failure_message(unit: Unit, cause: str) -> str:
    """Word the failure of a check of an object. Without a position, the user's line follows as a note."""
    if unit.body.position is not None:
        return f"{checks.source_line(unit)}: {escape(cause)}"
    return escape(f"in '{unit.body.name}': {cause}") + LINE_NOTE + checks.source_line(unit)


def check_not_none(unit: Unit, pointer: Operand, doing: str) -> None:
    if unit.body.has_checks:
        unit.body.do(heap.CHECK_NOT_NONE, pointer, unit.string(failure_message(unit, f"{doing} of None")))


def _call_runtime(unit: Unit, name: str, *arguments: Operand) -> Instruction:
    """Call one of the runtime's procedures that make an object."""
    return unit.body.add(heap.CALL_RUNTIME, heap.OBJECT, Address(f"lowtide_{name}"), *arguments)


def _allocate(unit: CollectedUnit, descriptor: Descriptor, size: int, fields: Fields, is_static: bool) -> Operand:
    if is_static:
        return unit.add_static(descriptor, size, fields)
    parts = [each for offset, value in fields.items() for each in (word(offset), value)]
    return unit.body.add(heap.NEW, heap.OBJECT, descriptor, word(size), *parts)


class Collected(Managed):
    """A pointer to an object that the collector manages, an immediate, or None."""

    _in_runtime: tuple[str, int] | None = None  # the label of its info table and its number, if they are the runtime's

    def __init__(self, name: str, key: object = None) -> None:
        super().__init__(name, heap.OBJECT, 8, 8, key)

    def _shape(self) -> Shape:
        raise mistake(f"a type of record, array or immediate is needed here, not {self}")

    def _new_number(self, unit: CollectedUnit) -> int:
        return FIRST_FREE_NUMBER + len(unit.descriptors)

    def _descriptor(self, unit: CollectedUnit) -> Descriptor:
        """Give the type's descriptor, and add that to the module if it is new."""
        if self not in unit.descriptors:
            label, number = self._in_runtime or (f"$record{len(unit.descriptors)}_info", self._new_number(unit))
            unit.descriptors[self] = Descriptor(label, str(self), number, self._shape())
        return unit.descriptors[self]

    def _accepts(self, given: Type) -> bool:
        return given == self or (self is Object and isinstance(given, Collected) and not isinstance(given, Tail))

    def _literal(self, unit: Unit, value: object, what: str, is_static: bool) -> Operand:
        made = NONE if value is None else self._from_constant(collected(unit), value, is_static)
        if made is None:
            raise mistake(f"{what} must be {self}, not the Python {type(value).__name__} {value!r:.40}")
        return made

    def _from_constant(self, unit: CollectedUnit, value: object, is_static: bool) -> Operand | None:
        """Make a new object from a Python constant, if it is of a kind that suits."""
        return String._from_constant(unit, value, is_static) if isinstance(value, str) and self is Object else None

    def _member(self, whole: Value, key: object) -> Variable:
        raise mistake(f"{self} has no fields: say which record it is, with `.to`")

    def _operate(self, unit: Unit, symbol: str, x: Operand, y: Operand) -> Value:
        if symbol not in ("==", "!="):
            raise mistake(f"`{symbol}` cannot take {self}")
        return values.compute(unit, op.EQ if symbol == "==" else op.NE, boolean, x, y)

    def _convert(self, value: Value, wanted: Type) -> Value:
        unit, pointer = collected(value._unit), value._read()
        if wanted is boolean:
            return values.compute(unit, op.NE, boolean, pointer, NONE)
        if not isinstance(wanted, Collected) or not (wanted._accepts(self) or self._accepts(wanted)):
            raise mistake(f"{self} cannot be converted to {wanted}")
        if not wanted._accepts(self):
            if unit.body.has_checks:
                message = unit.string(failure_message(unit, f"this object is no {wanted}"))
                unit.body.do(heap.CHECK_TYPE, pointer, wanted._descriptor(unit), message)
        elif isinstance(pointer, (Constant, Address)):
            return Value(unit, wanted, pointer)
        return values.computed(unit, wanted, pointer)


def check_member(type_: object, what: str) -> Type:
    checked = check_type(type_, what)
    check_scalar(checked._lowered)
    if isinstance(checked, Tail):
        raise mistake(f"{what} cannot be {checked}, which is only for the last field of a record")
    return checked


class Elements(Collected):
    """Some elements at the end of an object, whose second word says how many."""

    def __init__(self, name: str, element: Type, start: int) -> None:
        self.element = check_member(element, "an array's element")
        super().__init__(name, ("collected", element, name, start))
        self._start = start
        self._shift = element.size.bit_length() - 1
        self._length_shift = 0 if isinstance(element, Collected) else self._shift  # a tail of scalars counts bytes

    def _shape_after(self, pointers: int, others: int) -> Shape:
        return Shape("tail of pointers" if isinstance(self.element, Collected) else "tail of bytes", pointers, others)

    def _size(self, length: int) -> int:
        return align_up(self._start + (length << self._shift), WORD_SIZE)

    def _make(self, unit: CollectedUnit, whole: Collected, fields: Fields, content: object, is_static: bool) -> Operand:
        """Make an object that has some fields and then these elements. `content` is a sequence of them, or a length."""
        descriptor, given = whole._descriptor(unit), list[object]()
        if isinstance(content, Sequence) and not isinstance(content, str):
            given, content = list(content), len(content)
        if isinstance(content, int) and content >= 0 and (is_static or content <= _MOST_INLINE_ELEMENTS):
            elements = [operand_of(unit, each, self.element, "an element", is_static) for each in given]
            elements += [Constant(self.element._lowered, 0)] * (content - len(given))
            fields = {LENGTH_OFFSET: word(content << self._length_shift), **fields}
            fields |= {self._start + (at << self._shift): element for at, element in enumerate(elements)}
            return _allocate(unit, descriptor, self._size(content), fields, is_static)
        if is_static:
            raise mistake(f"the length of a static {whole} must be a Python int that is not negative")
        count = values.index_operand(unit, content)
        if not isinstance(content, int) or content < 0:
            is_natural = unit.body.add(op.SLE, ir.I1, word(0), count)
            checks.require(unit, is_natural, OTHER, failure_message(unit, "an array's length cannot be negative"))
        made = _call_runtime(unit, "new_with_tail", descriptor, count, word(self._shift))
        for offset, value in fields.items():
            unit.body.do(heap.STORE_MEMBER, made, word(offset), word(0), value)
        for at, each in enumerate(given):  # one at a time, so that few objects are live at once
            Member(unit, self.element, made, self._start, word(at)).set(each)
        return made

    def _member(self, whole: Value, key: object) -> Variable:
        if isinstance(key, str) and key != "length":
            raise mistake(f"{self} has no field '{key}', only length")
        unit, pointer = whole._unit, whole._read()
        check_not_none(unit, pointer, "the length" if isinstance(key, str) else "an element")
        length = unit.body.add(op.LENGTH, ir.I64, pointer, word(self._length_shift))
        if isinstance(key, str):
            return ReadOnly(unit, i64, length, "an array's length")
        index = values.index_operand(unit, key)
        if unit.body.has_checks:
            message = failure_message(unit, "an index is outside its array")
            checks.require(unit, checks.is_inside(unit, index, length), BAD_INDEX, message)
        return Member(unit, self.element, pointer, self._start, index)


class Array(Elements):
    """A collected array, written `Array[T]`. Its length is fixed when it is made."""

    def __class_getitem__(cls, element: Type) -> "Array":
        return cls(element)

    def __init__(self, element: Type, name: str = "") -> None:
        super().__init__(name or f"Array[{element}]", element, ELEMENTS_START)

    def _shape(self) -> Shape:
        return self._shape_after(0, 0)

    def _from_constant(self, unit: CollectedUnit, value: object, is_static: bool) -> Operand | None:
        if (isinstance(value, bytes) and self.element == u8) or (isinstance(value, str) and self is String):
            descriptor, text = self._descriptor(unit), encoded(value)
            if is_static:
                return unit.add_static(descriptor, self._size(len(text)), {LENGTH_OFFSET: word(len(text))}, text)
            return _call_runtime(unit, "new_bytes_from", descriptor, *unit.bytes_and_length(text))
        if not isinstance(value, Sequence) or isinstance(value, str):
            return None
        return self._make(unit, self, {}, value, is_static)

    def _operate(self, unit: Unit, symbol: str, x: Operand, y: Operand) -> Value:
        if self is not String or symbol not in ("+", *arithmetic.COMPARISONS):
            return super()._operate(unit, symbol, x, y)
        if symbol != "+":
            order = values.compute(unit, op.CALL_LIBRARY, i64, Address("lowtide_compare_strings"), x, y)
            return values.operate(unit, symbol, order, 0)
        check_not_none(unit, x, "`+`")
        check_not_none(unit, y, "`+`")
        return values.computed(unit, self, _call_runtime(unit, "join_strings", x, y))


class Tail(Elements):
    """A record's last field, written `Tail[T]`: any number of elements, which lie in the record itself."""

    def __class_getitem__(cls, element: Type) -> "Tail":
        return cls(element)

    def __init__(self, element: Type, start: int = 0) -> None:
        super().__init__(f"Tail[{element}]", element, start)

    def _from_constant(self, unit: CollectedUnit, value: object, is_static: bool) -> None:
        return None


class Field(NamedTuple):
    offset: int
    type: Type


class Record(Collected):
    """A collected record, such as `Record("Point", x=f64, y=f64)`.

    One that holds its own kind is made with no fields, and then defined.
    """

    def __init__(self, name: str, /, **fields: Type) -> None:
        super().__init__(check_type_name(name))
        self._fields: dict[str, Field] = {}
        self._layout = Layout([])
        self._tail: Tail | None = None
        self._is_fixed = False
        if fields:
            self.define(**fields)

    def define(self, /, **fields: Type) -> None:
        if self._is_fixed:
            raise mistake(f"{self} already has its fields" if self._fields else f"{self} has been used with no fields")
        named = list(fields.items())
        last, tail = named.pop() if named and isinstance(named[-1][1], Tail) else ("", None)
        types = [check_member(type_, f"the field '{name}'") for name, type_ in named]
        self._layout = Layout([Rep.UNLIFTED if isinstance(x, Collected) else _REPS[x.size] for x in types])
        for_length = 0 if tail is None else WORD_SIZE
        for (name, _), offset, type_ in zip(named, self._layout.offsets, types, strict=True):
            self._fields[name] = Field(offset + for_length, type_)
        if isinstance(tail, Tail):
            self._tail = Tail(tail.element, self._layout.size + for_length)
            self._fields[last] = Field(self._tail._start, self._tail)
        self._is_fixed = True

    @property
    def fields(self) -> dict[str, Type]:
        return {name: field.type for name, field in self._fields.items()}

    def _has_field(self, name: str) -> bool:
        return name in self._fields

    def _field(self, name: object) -> Field:
        if not isinstance(name, str) or name not in self._fields:
            others = f", only {', '.join(self._fields)}" if self._fields else ""
            raise mistake(f"{self} has no field {name!r}{others}")
        return self._fields[name]

    def _shape(self) -> Shape:
        self._is_fixed = True  # since code may now depend on its layout
        pointers, others = self._layout.pointers, self._layout.others
        shape = Shape("fields", pointers, others) if self._tail is None else self._tail._shape_after(pointers, others)
        fields = [field for field in self._fields.values() if field.type is not self._tail]
        return shape._replace(formats=tuple(field_format(CMM_TYPES[x._lowered], is_signed(x), at) for at, x in fields))

    def _operands(self, unit: CollectedUnit, given: Mapping[str, object], is_static: bool) -> Fields:
        """Check the fields other than a tail. Those that are not given are zero."""
        fields: Fields = {at: Constant(x._lowered, 0) for at, x in self._fields.values() if x is not self._tail}
        for name, value in given.items():
            offset, type_ = self._field(name)
            if type_ is not self._tail:
                fields[offset] = operand_of(unit, value, type_, f"the field '{name}'", is_static)
        return fields

    def _new(self, unit: CollectedUnit, given: Mapping[str, object], is_static: bool = False) -> Operand:
        fields = self._operands(unit, given, is_static)
        if self._tail is not None:
            return self._tail._make(unit, self, fields, given.get(list(self._fields)[-1], 0), is_static)
        return _allocate(unit, self._descriptor(unit), self._layout.size, fields, is_static)

    def _from_constant(self, unit: CollectedUnit, value: object, is_static: bool) -> Operand | None:
        if isinstance(value, tuple) and len(value) == len(self._fields):
            value = dict(zip(self._fields, value, strict=True))
        return self._new(unit, value, is_static) if isinstance(value, Mapping) else None

    def _member(self, whole: Value, key: object) -> Variable:
        (offset, type_), unit, pointer = self._field(key), whole._unit, whole._read()
        check_not_none(unit, pointer, f"the field {key!r}")
        return self._part(unit, pointer, offset, type_)

    def _part(self, unit: Unit, pointer: Operand, offset: int, type_: Type) -> Variable:
        if type_ is self._tail:
            return ReadOnly(unit, type_, pointer, "a tail as a whole")
        return Member(unit, type_, pointer, offset, word(0))


class Weak(Record):
    """A reference that does not keep its `target` alive, written `Weak[T]`."""

    def __class_getitem__(cls, target: Type) -> "Weak":
        return cls(target)

    def __init__(self, target: Type) -> None:
        if not isinstance(target, Collected):
            raise mistake(f"a weak reference is to a record, an array or an Object, not {target!r:.40}")
        super().__init__(f"Weak[{target}]", target=target)
        self._key = "weak", target

    def _shape(self) -> Shape:
        return Shape("fields", 0, 1)

    def _new(self, unit: CollectedUnit, given: Mapping[str, object], is_static: bool = False) -> Operand:
        if is_static:
            raise mistake("a weak reference cannot be static")
        weak = super()._new(unit, given)
        unit.body.do(heap.CALL_COLLECTOR, Address("lowtide_watch_weak"), weak)
        return weak

    def _part(self, unit: Unit, pointer: Operand, offset: int, type_: Type) -> Variable:
        target = unit.body.add(heap.LOAD_WEAK, heap.OBJECT, pointer, word(offset), word(0))
        return ReadOnly(unit, type_, target, "a weak reference's target")


class _Continuation(Collected):
    """The frames that `suspend` has taken off the stack. See Note [Continuations]."""

    _in_runtime: tuple[str, int] | None = "lowtide_continuation_info", CONTINUATION_NUMBER

    def _shape(self) -> Shape:
        return Shape("fields")

    def _member(self, whole: Value, key: object) -> Variable:
        raise mistake(f"a {self} has no fields: it can only be resumed")


Object: Final = Collected("Object")
String: Final = Array(u8, "String")
Thrown: Final = Record("Thrown", value=i64)  # what stands for an i64 that is thrown
Failure: Final = Record("Failure", message=String, trace=String, kind=i64)
Continuation: Final = _Continuation("Continuation")

String._in_runtime = "stg_ARR_WORDS_info", STRING_NUMBER
Thrown._in_runtime = "lowtide_thrown_info", THROWN_NUMBER
Failure._in_runtime = "lowtide_failure_info", FAILURE_NUMBER
