"""The builder for a function that may use the collector."""

from collections.abc import Iterator

from lowtide.builder import builder, types, values
from lowtide.builder.mistakes import mistake
from lowtide.builder.records import text
from lowtide.builder.records.draft import own
from lowtide.builder.records.types import Array, Object, Record, String, Unaddressed, read
from lowtide.builder.types import Float, Integer, Type, boolean, f64, i64
from lowtide.builder.values import Value, Variable


class Builder(builder.Builder):
    """All that `lowtide.Builder` has, with records and arrays. Whatever a function can still reach is kept."""

    def _type_of(self, initial: object) -> Type:
        return String if isinstance(initial, str) else values.type_of(initial)

    def _new_variable(self, type_: Type) -> Variable:
        return Unaddressed(own(self._draft), type_, self._body.slot(type_)[1:], self._body.block)

    def _clear(self, variable: Variable) -> None:
        variable.set(Value(self._draft, variable.type, "0"))

    def new(self, type_: Type, length: object = None, /, **fields: object) -> Value:
        """A record with some fields, or an array with a length. What is not given is zero, or None."""
        draft = own(self._open())
        if isinstance(type_, Record) and length is None:
            return type_._new(draft, fields)
        if not isinstance(type_, Array) or length is None or fields:
            raise mistake("`new` takes a Record and its fields by name, or an Array and its length")
        return type_._new(draft, length)

    def is_(self, value: object, record: Record, /) -> Value:
        """Whether an Object is a record of some type. None is not."""
        draft = own(self._open())
        if not isinstance(record, Record):
            raise mistake(f"`is_` tests for a Record, not for {record!r}")
        pointer, answer = read(draft, value, Object, "what `is_` tests"), draft.define(boolean, "0")
        draft.emit(f"if ({pointer} != 0 && bits64[{pointer}] == {draft.info(record)}) {{ {answer._text[1:]} = 1; }}")
        return answer

    def put(self, *parts: object) -> None:
        """Write numbers and strings to standard output, with nothing between them."""
        draft = own(self._open())
        for part in parts:
            type_ = values.type_of(part)
            if isinstance(part, (str, bytes)):
                draft.emit(f'foreign "C" $put_bytes({draft.bytes_and_length(part)});')
            elif isinstance(part, Value) and type_ is String:
                length, pointer = read(draft, part["length"], i64, ""), read(draft, part, String, "")
                draft.emit(f'foreign "C" $put_bytes({pointer} + 16, {length});')
            elif isinstance(type_, (Integer, Float)) and type_ != types.u64:
                name, wide = ("int", i64) if isinstance(type_, Integer) else ("double", f64)
                widened = read(draft, self.const(part, type_).to(wide), wide, "")
                draft.emit(f'foreign "C" lowtide_put_{name}({widened});')
            else:
                raise mistake(f"`put` takes a String, a float, or an integer that fits i64, not {type_}")

    def throw(self, value: object, /) -> None:
        """Throw an i64 to the nearest `catch`, in this function or in a caller."""
        draft, body = own(self._open()), self._body
        thrown = read(draft, value, i64, "what is thrown")
        if body.pads:
            draft.emit(f"thrown = {thrown};")
            body.jump(body.pads[-1])
        else:
            body.end(text.Statement(f"jump $throw({thrown});"), [])

    @builder.statement
    def catch(self) -> Iterator[Value]:
        """Gives the i64 that the `try_` before it threw."""
        join = self._resume("catch", "try_")
        yield own(self._draft).define(i64, "thrown")
        self._body.jump(join, join)
