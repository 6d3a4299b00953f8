"""Collected records and arrays, and the code that makes, reads and writes them.

Note [No pointers into objects]
The collector moves objects, and knows only pointers to their starts. So the address of a field or an element
is worked out afresh within the one statement that uses it, and never becomes a value.
"""

from collections.abc import Mapping, Sequence
from typing import Final, NamedTuple, NoReturn

from lowtide.builder import instructions, values
from lowtide.builder.draft import BasicBlock, Draft
from lowtide.builder.mistakes import mistake
from lowtide.builder.records import text
from lowtide.builder.records.draft import CmmDraft, own
from lowtide.builder.types import Managed, Type, boolean, check_type, check_type_name, i64, u8
from lowtide.builder.values import Value, Variable
from lowtide.frontends.stg.layout import BYTES_START, Layout
from lowtide.frontends.stg.syntax import Rep
from lowtide.ir import types as ir

_POINTER: Final = ir.Type("gcptr", 64)
_REPS: Final = {1: Rep.BITS8, 2: Rep.BITS16, 4: Rep.BITS32, 8: Rep.WORD}
ELEMENTS_START: Final = BYTES_START  # in both kinds of array
LENGTH_OFFSET: Final = 8


def read(draft: Draft, value: object, type_: Type, what: str) -> str:
    """As an operand in Cmm."""
    return text.operand(type_._lowered, values.text_of(draft, value, type_, what))


class Unaddressed(Variable):
    """Something that can be read and set, but has no address. See Note [No pointers into objects]."""

    __slots__ = ("_place",)
    _place: str

    def __init__(self, draft: CmmDraft, type_: Type, place: str, home: BasicBlock | None = None) -> None:
        """A local variable has a home, which must come before each use."""
        super().__init__(draft, type_, "", home)
        object.__setattr__(self, "_place", place)

    @property
    def address(self) -> NoReturn:
        raise mistake("this has no address, since the collector may move it")

    def _read(self) -> str:
        super()._read()
        return own(self._draft).define(self.type, self._place)._text

    def set(self, value: object, /) -> None:
        super()._read()
        own(self._draft).emit(f"{self._place} = {read(self._draft, value, self.type, 'what is assigned')};")


class _Member(Unaddressed):
    __slots__ = ()

    def _read(self) -> str:
        return own(self._draft).define(self.type, f"{text.type_name(self.type._lowered)}[{self._place}]")._text

    def set(self, value: object, /) -> None:
        new = read(self._draft, value, self.type, "what is assigned")
        if isinstance(self.type, Collected):
            own(self._draft).emit(f'foreign "C" lowtide_write(BaseReg, {self._place}, {new});')
        else:
            own(self._draft).emit(f"{text.type_name(self.type._lowered)}[{self._place}] = {new};")


class _Length(Unaddressed):
    __slots__ = ()

    def set(self, value: object, /) -> None:
        raise mistake("an array's length cannot be changed")


class Collected(Managed):
    """A pointer to an object that the collector manages, or None."""

    def __init__(self, name: str, key: object = None) -> None:
        super().__init__(name, _POINTER, 8, 8, key)

    def _accepts(self, given: Type) -> bool:
        return given == self or (self is Object and isinstance(given, Record))

    def _literal(self, draft: Draft, value: object, what: str) -> str:
        if value is None:
            return "null"
        made = self._from_constant(own(draft), value)
        if made is None:
            raise mistake(f"{what} must be {self}, not the Python {type(value).__name__} {value!r:.40}")
        return made._text

    def _from_constant(self, draft: CmmDraft, value: object) -> Value | None:
        return None

    def _pointer(self, whole: Value, doing: str) -> str:
        pointer = read(whole._draft, whole, self, "")
        own(whole._draft).fail_if(f"{pointer} == 0", f"{doing} of None")
        return pointer

    def _member(self, whole: Value, key: object) -> Variable:
        raise mistake(f"{self} has no fields: say which record it is, with `.to`")

    def _operate(self, draft: Draft, symbol: str, x: str, y: str) -> Value:
        if symbol not in ("==", "!="):
            raise mistake(f"`{symbol}` cannot take {self}")
        return own(draft).define(boolean, f"%lobits8({text.operand(_POINTER, x)} {symbol} {text.operand(_POINTER, y)})")

    def _convert(self, value: Value, wanted: Type) -> Value:
        draft, pointer = own(value._draft), read(value._draft, value, self, "")
        if wanted is boolean:
            return draft.define(boolean, f"%lobits8({pointer} != 0)")
        if self is Object and isinstance(wanted, Record):
            draft.fail_if(f"{pointer} != 0 && bits64[{pointer}] != {draft.info(wanted)}", f"this record is no {wanted}")
        elif not (isinstance(wanted, Collected) and wanted._accepts(self)):
            raise mistake(f"{self} cannot be converted to {wanted}")
        return draft.define(wanted, pointer)


class Field(NamedTuple):
    offset: int
    type: Type


def check_member(type_: object, what: str) -> Type:
    checked = check_type(type_, what)
    text.type_name(checked._lowered)
    return checked


class Record(Collected):
    """`Record("Point", x=f64, y=f64)`. One that holds its own kind is made with no fields, and then defined."""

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
            raise mistake(f"{self} has no field {name!r}" + f", only {', '.join(self._fields)}" * bool(self._fields))
        return self._fields[name]

    def _new(self, draft: CmmDraft, given: Mapping[str, object]) -> Value:
        size = self._layout.size
        parts = {name: read(draft, x, self._field(name).type, f"the field '{name}'") for name, x in given.items()}
        draft.emit(f"HP_CHK_GEN({size});")
        record = draft.define(self, f"Hp - {size - 8}")
        pointer = record._text[1:]
        draft.emit(f"bits64[{pointer}] = {draft.info(self)};")
        for name, (offset, type_) in self._fields.items():
            content = parts.get(name) or text.operand(type_._lowered, "0")
            draft.emit(f"{text.type_name(type_._lowered)}[{pointer} + {offset}] = {content};")
        return record

    def _from_constant(self, draft: CmmDraft, value: object) -> Value | None:
        if isinstance(value, tuple) and len(value) == len(self._fields):
            value = dict(zip(self._fields, value, strict=True))
        return self._new(draft, value) if isinstance(value, Mapping) else None

    def _member(self, whole: Value, key: object) -> Variable:
        offset, type_ = self._field(key)
        return _Member(own(whole._draft), type_, f"{self._pointer(whole, f'the field {key!r}')} + {offset}")


class Array(Collected):
    """`Array[T]` has any number of elements, which is fixed when it is made."""

    def __class_getitem__(cls, element: Type) -> "Array":
        return cls(element)

    def __init__(self, element: Type, name: str = "") -> None:
        self.element = check_member(element, "an array's element")
        super().__init__(name or f"Array[{element}]", ("collected", element, name))
        self._shift = element.size.bit_length() - 1
        self._length_shift = 0 if isinstance(element, Collected) else self._shift  # a byte array counts bytes

    def _new(self, draft: CmmDraft, length: object) -> Value:
        count = text.operand("i64", values.index_text(draft, length))
        draft.fail_if(f"%lt({count}, 0)", "an array's length cannot be negative")
        is_plain = not isinstance(self.element, Collected)
        return draft.call(
            self, f"call $new_bytes({count}, {self._shift})" if is_plain else f"call $new_pointers({count})"
        )

    def _from_constant(self, draft: CmmDraft, value: object) -> Value | None:
        if isinstance(value, bytes if self.element == u8 else ()) or (isinstance(value, str) and self is String):
            return draft.call(self, f"call $new_string({draft.bytes_and_length(value)})")
        if not isinstance(value, Sequence) or isinstance(value, str):
            return None
        array = self._new(draft, len(value))
        for position, element in enumerate(value):
            _Member(draft, self.element, f"{array._text[1:]} + {ELEMENTS_START + (position << self._shift)}").set(
                element
            )
        return array

    def _member(self, whole: Value, key: object) -> Variable:
        draft = own(whole._draft)
        if isinstance(key, str) and key != "length":
            raise mistake(f"{self} has no field '{key}', only length")
        pointer = self._pointer(whole, "the length" if isinstance(key, str) else "an element")
        length = f"bits64[{pointer} + {LENGTH_OFFSET}] >> {self._length_shift}"
        if isinstance(key, str):
            return _Length(draft, i64, length)
        index = text.operand("i64", values.index_text(draft, key))
        draft.fail_if(f"{index} >= {length}", "an index is outside its array")
        return _Member(draft, self.element, f"{pointer} + {ELEMENTS_START} + ({index} << {self._shift})")

    def _operate(self, draft: Draft, symbol: str, x: str, y: str) -> Value:
        if self is not String or symbol not in ("+", *instructions.COMPARISONS):
            return super()._operate(draft, symbol, x, y)
        cmm, (x, y) = own(draft), (text.operand(_POINTER, each) for each in (x, y))
        if symbol != "+":
            return values.operate(draft, symbol, cmm.call(i64, f'foreign "C" $compare({x}, {y})'), 0)
        cmm.fail_if(f"{x} == 0 || {y} == 0", "`+` of None")
        return cmm.call(self, f"call $concatenate({x}, {y})")


Object: Final = Collected("Object")
String: Final = Array(u8, "String")
