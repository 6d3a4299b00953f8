"""The builder for a function that may use the collector."""

from collections.abc import Iterator

from lowtide.builder import builder, checks, types, values
from lowtide.builder import opcodes as op
from lowtide.builder.failed_checks import OTHER
from lowtide.builder.instructions import Address, Call, Constant, Instruction, Slot
from lowtide.builder.mistakes import mistake
from lowtide.builder.records import opcodes as heap
from lowtide.builder.records.procedures import is_supported
from lowtide.builder.records.types import Array, Local, Object, Record, String, check_not_none
from lowtide.builder.records.unit import check_scalar, collected
from lowtide.builder.statements import statement
from lowtide.builder.types import Float, Integer, Type, boolean, f64, i64
from lowtide.builder.unit import Body
from lowtide.builder.values import Value, Variable
from lowtide.ir import types as ir


class CollectedBody(Body):
    """The code of a function with a collector. What Cmm cannot express is refused as it is recorded."""

    def check_type(self, type_: ir.Type) -> None:
        if type_ is not ir.VOID:
            check_scalar(type_)

    def slot(self, type_: Type) -> Slot:
        check_scalar(type_._lowered)
        return super().slot(type_)

    def append(self, instruction: Instruction) -> Instruction:
        self.check_type(instruction.type)
        for operand in instruction.operands:
            check_scalar(operand.type)
        if isinstance(instruction, Call) and instruction.fixed_count is not None:
            raise mistake("a module with a collector cannot call a variadic function")
        if not is_supported(instruction.opcode):
            raise mistake(f"a module with a collector has no `{instruction.opcode.name}`")
        return super().append(instruction)


class Builder(builder.Builder):
    """A `lowtide.Builder` that also has records and arrays. Whatever a function can still reach is kept."""

    def _type_of(self, initial: object) -> Type:
        return String if isinstance(initial, str) else values.type_of(initial)

    def _new_variable(self, type_: Type) -> Variable:
        return Local(self._unit, type_, self._body.slot(type_), self._body.block)

    def new(self, type_: Type, length: object = None, /, **fields: object) -> Value:
        """Make a record with some fields, or an array with a length. What is not given is zero, or None."""
        unit = collected(self._open())
        if isinstance(type_, Record) and length is None:
            return values.computed(unit, type_, type_._new(unit, fields))
        if not isinstance(type_, Array) or length is None or fields:
            raise mistake("`new` takes a Record and its fields by name, or an Array and its length")
        return values.computed(unit, type_, type_._new(unit, length))

    def is_(self, value: object, record: Record, /) -> Value:
        """Whether an Object is a record of some type. None is not."""
        unit = collected(self._open())
        if not isinstance(record, Record):
            raise mistake(f"`is_` tests for a Record, not for {record!r}")
        pointer = self._operand(value, Object, "what `is_` tests")
        return values.compute(unit, heap.IS_RECORD, boolean, pointer, record._info(unit))

    def put(self, *parts: object) -> None:
        """Write numbers and strings to standard output, with nothing between them."""
        unit, body = collected(self._open()), self._body
        for part in parts:
            type_ = values.type_of(part)
            if isinstance(part, (str, bytes)):
                body.do(op.CALL_LIBRARY, Address("lowtide_put_bytes"), *unit.bytes_and_length(part))
            elif type_ is String:
                pointer = self._operand(part, String, "a part")
                check_not_none(unit, pointer, "`put`")
                body.do(op.CALL_LIBRARY, Address("lowtide_put_byte_array"), pointer)
            elif isinstance(type_, (Integer, Float)) and type_ != types.u64:
                name, wide = ("int", i64) if isinstance(type_, Integer) else ("double", f64)
                body.do(op.CALL_LIBRARY, Address(f"lowtide_put_{name}"), self.const(part, type_).to(wide)._read())
            else:
                raise mistake(f"`put` takes a String, a float, or an integer that fits i64, not {type_}")

    def print(self, *parts: object, sep: str = " ", end: str = "\n") -> None:
        raise mistake("a module with a collector has no `print`: use `put`")

    def trap(self) -> None:
        """Stop at once, with a failure that no `catch` takes."""
        unit = self._open()
        checks.require(unit, Constant(boolean._lowered, False), OTHER, checks.message(unit, "the code reached a trap"))
        self.unreachable()

    def throw(self, value: object, /) -> None:
        """Throw an i64 to the nearest `catch`, in this function or in a caller."""
        self._body.do(heap.THROW, self._operand(value, i64, "what is thrown"))
        self._body.end(self._body.pads[-1:])

    @statement
    def catch(self) -> Iterator[Value]:
        """Handle what the `try_` before it threw. The `with` gives that i64."""
        join = self._resume("catch", "try_")
        yield values.compute(self._unit, heap.CAUGHT, i64)
        self._body.jump(join, join)
