"""Collected records and arrays, and the code that makes, reads and writes them."""

from collections.abc import Mapping, Sequence
from typing import Final, NamedTuple, NoReturn

from lowtide.builder import arithmetic, checks, values
from lowtide.builder import opcodes as op
from lowtide.builder.failed_checks import BAD_INDEX, OTHER, escape
from lowtide.builder.instructions import Address, Constant, Instruction, Operand, word
from lowtide.builder.mistakes import mistake
from lowtide.builder.records import opcodes as heap
from lowtide.builder.records.unit import CollectedUnit, InfoTable, check_scalar, collected
from lowtide.builder.types import Type, boolean, check_type, check_type_name, i64, u8
from lowtide.builder.unit import Unit
from lowtide.builder.values import Managed, Value, Variable, operand_of
from lowtide.frontends.stg.layout import BYTES_START, Layout
from lowtide.frontends.stg.syntax import Rep
from lowtide.ir import types as ir

_NONE: Final = Constant(heap.OBJECT, 0)
_REPS: Final = {1: Rep.BITS8, 2: Rep.BITS16, 4: Rep.BITS32, 8: Rep.WORD}
ELEMENTS_START: Final = BYTES_START  # in both kinds of array
LENGTH_OFFSET: Final = 8
LINE_NOTE: Final = "\n  at "  # in a failure's message, what goes before the line of Python


class Unaddressed(Variable):
    """A variable that can be read and set, but has no address. See Note [No pointers into objects]."""

    __slots__ = ()

    @property
    def address(self) -> NoReturn:
        raise mistake("this has no address, since the collector may move it")

    def _assigned(self, value: object) -> Operand:
        return operand_of(self._unit, value, self.type, "what is assigned")


class Local(Unaddressed):
    """A local variable. Its operand is its slot, and the block that made it must dominate each use."""

    __slots__ = ()

    def _read(self) -> Operand:
        return self._unit.body.add(op.LOAD, self.type._lowered, super()._read())

    def set(self, value: object, /) -> None:
        self._unit.body.do(op.STORE, super()._read(), self._assigned(value))
        if self._unit.body.on_assignment is not None:
            self._unit.body.on_assignment(self)


class Root(Unaddressed):
    """A global variable that holds a record or an array. Its operand is the address of a handle's number."""

    __slots__ = ()

    def _read(self) -> Operand:
        return self._unit.body.add(heap.LOAD_ROOT, heap.OBJECT, self._operand)

    def set(self, value: object, /) -> None:
        self._unit.body.do(heap.CALL_RUNTIME, Address("lowtide_set_root"), self._operand, self._assigned(value))


class _Member(Unaddressed):
    """A field or an element of the object that is its operand."""

    __slots__ = ("_place",)
    _place: tuple[Operand, Operand]

    def __init__(self, unit: Unit, type_: Type, whole: Operand, start: int, index: Operand) -> None:
        super().__init__(unit, type_, whole)
        object.__setattr__(self, "_place", (word(start), index))

    def _read(self) -> Operand:
        return self._unit.body.add(heap.LOAD_MEMBER, self.type._lowered, self._operand, *self._place)

    def set(self, value: object, /) -> None:
        self._unit.body.do(heap.STORE_MEMBER, self._operand, *self._place, self._assigned(value))


class _Length(Unaddressed):
    __slots__ = ()

    def set(self, value: object, /) -> None:
        raise mistake("an array's length cannot be changed")


def _message(unit: Unit, cause: str) -> str:
    """Word the failure of a check of an object. Without a position, the user's line follows as a note."""
    if unit.body.position is not None:
        return f"{checks.source_line(unit)}: {escape(cause)}"
    return escape(f"in '{unit.body.name}': {cause}") + LINE_NOTE + checks.source_line(unit)


def check_not_none(unit: Unit, pointer: Operand, doing: str) -> None:
    body = unit.body
    if not body.has_checks:
        return
    body.do(heap.CHECK_NOT_NONE, pointer, unit.string(_message(unit, f"{doing} of None")))
    last = body.block.instructions[-2:]
    if last[0].opcode is heap.CHECK_RECORD and last[0].operands[0] is pointer:
        body.block.instructions[-2:] = last[::-1]  # in this order, that check need not test for None as well


def _call_runtime(unit: Unit, name: str, *arguments: Operand) -> Instruction:
    """Call one of the runtime's procedures that make an object."""
    return unit.body.add(heap.CALL_RUNTIME, heap.OBJECT, Address(f"lowtide_{name}"), *arguments)


class Collected(Managed):
    """A pointer to an object that the collector manages, or None."""

    def __init__(self, name: str, key: object = None) -> None:
        super().__init__(name, heap.OBJECT, 8, 8, key)

    def _accepts(self, given: Type) -> bool:
        return given == self or (self is Object and isinstance(given, Record))

    def _literal(self, unit: Unit, value: object, what: str, is_static: bool) -> Operand:
        made = _NONE if value is None else self._from_constant(collected(unit), value)
        if made is None:
            raise mistake(f"{what} must be {self}, not the Python {type(value).__name__} {value!r:.40}")
        return made

    def _from_constant(self, unit: CollectedUnit, value: object) -> Operand | None:
        """Make a new object from a Python constant, if it is of a kind that suits."""
        return None

    def _member(self, whole: Value, key: object) -> Variable:
        raise mistake(f"{self} has no fields: say which record it is, with `.to`")

    def _operate(self, unit: Unit, symbol: str, x: Operand, y: Operand) -> Value:
        if symbol not in ("==", "!="):
            raise mistake(f"`{symbol}` cannot take {self}")
        return values.compute(unit, op.EQ if symbol == "==" else op.NE, boolean, x, y)

    def _convert(self, value: Value, wanted: Type) -> Value:
        unit, pointer = collected(value._unit), value._read()
        if wanted is boolean:
            return values.compute(unit, op.NE, boolean, pointer, _NONE)
        if self is Object and isinstance(wanted, Record):
            if unit.body.has_checks:
                message = unit.string(_message(unit, f"this record is no {wanted}"))
                unit.body.do(heap.CHECK_RECORD, pointer, message, wanted._info(unit))
        elif not (isinstance(wanted, Collected) and wanted._accepts(self)):
            raise mistake(f"{self} cannot be converted to {wanted}")
        return values.computed(unit, wanted, pointer)


class Field(NamedTuple):
    offset: int
    type: Type


def check_member(type_: object, what: str) -> Type:
    checked = check_type(type_, what)
    check_scalar(checked._lowered)
    return checked


class Record(Collected):
    """A collected record, such as `Record("Point", x=f64, y=f64)`.

    One that holds its own kind is made with no fields, and then defined.
    """

    def __init__(self, name: str, /, **fields: Type) -> None:
        super().__init__(check_type_name(name))
        self._fields: dict[str, Field] = {}
        self._layout = Layout([])
        self._is_fixed = False
        if fields:
            self.define(**fields)

    def define(self, /, **fields: Type) -> None:
        if self._is_fixed:
            raise mistake(f"{self} already has its fields" if self._fields else f"{self} has been used with no fields")
        types = [check_member(type_, f"the field '{name}'") for name, type_ in fields.items()]
        self._layout = Layout([Rep.UNLIFTED if isinstance(x, Collected) else _REPS[x.size] for x in types])
        self._fields, self._is_fixed = dict(zip(fields, map(Field, self._layout.offsets, types), strict=True)), True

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

    def _info(self, unit: CollectedUnit) -> Address:
        """Give the address of the record's info table, and add that to the module if it is new."""
        self._is_fixed = True  # since code may now depend on its layout
        if self not in unit.records:
            label = f"$record{len(unit.records)}_info"
            unit.records[self] = InfoTable(label, str(self), self._layout.pointers, self._layout.others)
        return Address(unit.records[self].label)

    def _new(self, unit: CollectedUnit, given: Mapping[str, object]) -> Operand:
        parts = {name: operand_of(unit, x, self._field(name).type, f"the field '{name}'") for name, x in given.items()}
        fields: list[Operand] = []
        for name, (offset, type_) in self._fields.items():
            fields += [word(offset), parts.get(name) or Constant(type_._lowered, 0)]
        return unit.body.add(heap.NEW, heap.OBJECT, self._info(unit), word(self._layout.size), *fields)

    def _from_constant(self, unit: CollectedUnit, value: object) -> Operand | None:
        if isinstance(value, tuple) and len(value) == len(self._fields):
            value = dict(zip(self._fields, value, strict=True))
        return self._new(unit, value) if isinstance(value, Mapping) else None

    def _member(self, whole: Value, key: object) -> Variable:
        (offset, type_), pointer = self._field(key), whole._read()
        check_not_none(whole._unit, pointer, f"the field {key!r}")
        return _Member(whole._unit, type_, pointer, offset, word(0))


class Array(Collected):
    """A collected array, written `Array[T]`. Its length is fixed when it is made."""

    def __class_getitem__(cls, element: Type) -> "Array":
        return cls(element)

    def __init__(self, element: Type, name: str = "") -> None:
        self.element = check_member(element, "an array's element")
        super().__init__(name or f"Array[{element}]", ("collected", element, name))
        self._shift = element.size.bit_length() - 1
        self._length_shift = 0 if isinstance(element, Collected) else self._shift  # a byte array counts bytes

    def _new(self, unit: CollectedUnit, length: object) -> Operand:
        count = values.index_operand(unit, length)
        if not isinstance(length, int) or length < 0:
            is_natural = unit.body.add(op.SLE, ir.I1, word(0), count)
            checks.require(unit, is_natural, OTHER, _message(unit, "an array's length cannot be negative"))
        if isinstance(self.element, Collected):
            return _call_runtime(unit, "new_pointers", count)
        return _call_runtime(unit, "new_scalars", count, word(self._shift))

    def _from_constant(self, unit: CollectedUnit, value: object) -> Operand | None:
        if (isinstance(value, bytes) and self.element == u8) or (isinstance(value, str) and self is String):
            return _call_runtime(unit, "new_string", *unit.bytes_and_length(value))
        if not isinstance(value, Sequence) or isinstance(value, str):
            return None
        array = self._new(unit, len(value))
        for position, element in enumerate(value):
            _Member(unit, self.element, array, ELEMENTS_START, word(position)).set(element)
        return array

    def _member(self, whole: Value, key: object) -> Variable:
        if isinstance(key, str) and key != "length":
            raise mistake(f"{self} has no field '{key}', only length")
        unit, pointer = whole._unit, whole._read()
        check_not_none(unit, pointer, "the length" if isinstance(key, str) else "an element")
        length = unit.body.add(op.LENGTH, ir.I64, pointer, word(self._length_shift))
        if isinstance(key, str):
            return _Length(unit, i64, length)
        index = values.index_operand(unit, key)
        if unit.body.has_checks:
            message = _message(unit, "an index is outside its array")
            checks.require(unit, checks.is_inside(unit, index, length), BAD_INDEX, message)
        return _Member(unit, self.element, pointer, ELEMENTS_START, index)

    def _operate(self, unit: Unit, symbol: str, x: Operand, y: Operand) -> Value:
        if self is not String or symbol not in ("+", *arithmetic.COMPARISONS):
            return super()._operate(unit, symbol, x, y)
        if symbol != "+":
            order = values.compute(unit, op.CALL_LIBRARY, i64, Address("lowtide_compare_strings"), x, y)
            return values.operate(unit, symbol, order, 0)
        check_not_none(unit, x, "`+`")
        check_not_none(unit, y, "`+`")
        return values.computed(unit, self, _call_runtime(unit, "join_strings", x, y))


Object: Final = Collected("Object")
String: Final = Array(u8, "String")
