"""The builder for a function that may use the collector."""

import os
from collections.abc import Iterator
from typing import Any, Final

from lowtide.builder import builder, checks, types, values
from lowtide.builder import opcodes as op
from lowtide.builder.failed_checks import OTHER
from lowtide.builder.instructions import Address, Call, Constant, Instruction, Slot
from lowtide.builder.mistakes import counted, mistake, user_line
from lowtide.builder.records import opcodes as heap
from lowtide.builder.records.places import Local
from lowtide.builder.records.procedures import is_supported
from lowtide.builder.records.types import (
    Array,
    Collected,
    Continuation,
    Failure,
    Object,
    Record,
    String,
    Thrown,
    check_member,
    check_not_none,
)
from lowtide.builder.records.unit import NONE_NUMBER, check_scalar, collected, results_of
from lowtide.builder.statements import statement
from lowtide.builder.types import Float, Integer, Signature, Tuple, Type, boolean, f64, i64
from lowtide.builder.unit import BasicBlock, Body, Unit
from lowtide.builder.values import Value, Variable
from lowtide.ir import types as ir
from lowtide.ir.attributes import SourceLine

_UNDER_PROMPT: Final = Signature(Object, [Object], convention="tail")
_OUTCOME: Final = Tuple([Object, Continuation])
MOST_RESULTS: Final = 4  # all in registers, beside the two words that a call in a `try_` adds


def check_results(signature: Signature) -> None:
    items = results_of(signature)
    if len(items) > MOST_RESULTS:
        raise mistake(f"in a module with a collector, a function has at most {MOST_RESULTS} results")
    for item in items:
        check_member(item, "a result")


def _checks_type_of(earlier: Instruction, check: Instruction) -> bool:
    """Whether an instruction checks the type of the object that a later one checks, and lets None pass."""
    return earlier.opcode is heap.CHECK_TYPE and earlier.operands[0] is check.operands[0] and len(earlier.operands) == 3


class CollectedBody(Body):
    """The code of a function with a collector. What Cmm cannot express is refused as it is recorded."""

    may_split_loops = False

    def __init__(self, name: str, signature: Signature, exported: bool, has_checks: bool) -> None:
        super().__init__(name, signature, exported, has_checks)
        self._guards: dict[BasicBlock, list[BasicBlock]] = {}  # the blocks that end in a GUARD, by its pad
        self._pad_of: dict[BasicBlock, BasicBlock] = {}  # for the blocks that follow those

    def check_type(self, type_: ir.Type) -> None:
        if type_ is not ir.VOID:
            check_scalar(type_)

    def slot(self, type_: Type) -> Slot:
        check_scalar(type_._lowered)
        return super().slot(type_)

    def append(self, instruction: Instruction) -> Instruction:
        if isinstance(instruction, Call) and instruction.signature.convention == "tail":
            check_results(instruction.signature)
            instruction = Call(instruction.opcode, instruction.signature, None, instruction.operands, self._traced())
        else:
            self.check_type(instruction.type)
        if not (instruction.opcode is op.EXTRACT and isinstance(instruction.operands[0], Call)):
            for operand in instruction.operands:
                check_scalar(operand.type)
        if isinstance(instruction, Call) and instruction.fixed_count is not None:
            raise mistake("a module with a collector cannot call a variadic function")
        if not is_supported(instruction.opcode):
            raise mistake(f"a module with a collector has no `{instruction.opcode.name}`")
        if self.pads and instruction.opcode in heap.CHECKS and self._pad_of.get(self.block) is not self.pads[-1]:
            self._guard(self.pads[-1])
        recorded = self.block.instructions
        if instruction.opcode is heap.CHECK_NOT_NONE and recorded and _checks_type_of(recorded[-1], instruction):
            last = recorded.pop()
            instruction = last.with_operands((*last.operands, instruction.operands[1]))  # one test does for both
        recorded.append(instruction)
        return instruction

    def _traced(self) -> SourceLine | None:
        """The position that a stack trace is to give for a call: that from `at`, or else the line of Python."""
        if not self.has_checks or self.position is not None:
            return self.position if self.has_checks else None
        file, line = user_line()
        return SourceLine(os.path.basename(file), line, 0)

    def _guard(self, pad: BasicBlock) -> None:
        """Start a block whose checks fail to a pad. The edge leaves before it, so that the pad learns nothing there."""
        guarded = self.new_block()
        self._pad_of[guarded] = pad
        self._guards.setdefault(pad, []).append(self.block)
        self.do(heap.GUARD)
        self.end([guarded, pad], guarded)

    def let_failures_pass(self, pad: BasicBlock) -> None:
        """Send the checks that would fail to a pad on to the one outside it, if there is one."""
        for block in self._guards.pop(pad, ()):
            assert block.successors is not None
            block.successors[1:] = self.pads[-1:]
            if self.pads:
                self._guards.setdefault(self.pads[-1], []).append(block)


class Builder(builder.Builder):
    """A `lowtide.Builder` that also has records and arrays. Whatever a function can still reach is kept."""

    _body: CollectedBody

    def __init__(self, unit: Unit, body: Body, function: Value) -> None:
        super().__init__(unit, body, function)
        self._subjects: dict[BasicBlock, Value] = {}  # of each `switch` on a type, by where its cases join

    def _type_of(self, initial: object) -> Type:
        return String if isinstance(initial, str) else values.type_of(initial)

    def _new_variable(self, type_: Type) -> Variable:
        return Local(self._unit, type_, self._body.slot(type_), self._body.block)

    # Objects.

    def new(self, type_: Type, length: object = None, /, **fields: object) -> Value:
        """Make a record with some fields, or an array with a length. What is not given is zero, or None."""
        unit = collected(self._open())
        if isinstance(type_, Record) and length is None:
            return values.computed(unit, type_, type_._new(unit, fields))
        if not isinstance(type_, Array) or length is None or fields:
            raise mistake("`new` takes a Record and its fields by name, or an Array and its length")
        return values.computed(unit, type_, type_._make(unit, type_, {}, length, is_static=False))

    def is_(self, value: object, record: Type, /) -> Value:
        """Whether an Object has some type of record, array or immediate. None has not."""
        unit = collected(self._open())
        descriptor = _check_collected(record, "is_")._descriptor(unit)
        return values.compute(
            unit, heap.HAS_TYPE, boolean, self._operand(value, Object, "what `is_` tests"), descriptor
        )

    @statement
    def switch(self, subject: object, /) -> Iterator[None]:
        """Choose among the `case` statements within it: by an integer, or by the type of an Object."""
        if not isinstance(subject, Value) or not isinstance(subject.type, Collected):
            yield from self._switch(subject)
            return
        pointer = values.computed(self._unit, Object, self._operand(subject, Object, "the subject"))
        for _ in self._switch(values.compute(self._unit, heap.TYPE_NUMBER, i64, pointer._read())):
            self._subjects[self._switches[-1].join] = pointer
            yield

    @statement
    def case(self, value: Any, /, *others: Any) -> Iterator[Any]:
        """Start a case. In a `switch` on an Object it has types or None, and the `with` gives the subject."""
        unit, switch = collected(self._unit), self._between_cases()
        if (subject := self._subjects.get(switch.join)) is None:
            yield from self._integer_case(value, *others)
            return
        keys: list[int | None] = []
        for type_ in (value, *others):
            keys.append(NONE_NUMBER if type_ is None else _check_collected(type_, "case")._descriptor(unit).number)
            if keys[-1] in switch.cases or keys[-1] in keys[:-1]:
                raise mistake(f"this `switch` already has a case for {type_}")
        for _ in self._case(switch, keys):
            if value is not None and not others:
                self._body.do(heap.ASSUME_TYPE, subject._read(), unit.descriptors[value])
                subject = values.computed(unit, value, subject._read())
            yield subject

    def identity_hash(self, value: object, /) -> Value:
        """Give an i64 that is not negative, and is the same for one object however it moves."""
        pointer = self._operand(value, Object, "what is hashed")
        return values.compute(self._unit, heap.CALL_COLLECTOR, i64, Address("lowtide_identity_hash"), pointer)

    def add_finaliser(self, value: Value, finaliser: Value, /) -> None:
        """Have `run_finalisers` call a function with an object, once, after a collection has found it unreachable."""
        pointer, given = self._operand(value, Object, "what is finalised"), values.type_of(value)
        general = Signature(None, [Object], convention="tail")
        wanted = general if values.type_of(finaliser) == general else Signature(None, [given], convention="tail")
        code = self._operand(finaliser, wanted, "the finaliser")
        self._body.do(heap.CALL_COLLECTOR, Address("lowtide_add_finaliser"), pointer, code)

    def run_finalisers(self) -> None:
        """Call the finalisers that are due, in no particular order."""
        self._in_runtime("run_finalisers", None)()

    def collect(self) -> None:
        """Make a major collection now."""
        self._open().body.do(heap.CALL_RUNTIME, Address("stg_performGCzh"))

    # Control.

    def _in_runtime(self, name: str, result: Type | None, *parameters: Type) -> Value:
        """One of the runtime's procedures that may throw, and so is called as a function of the module is."""
        return Value(self._open(), Signature(result, parameters, convention="tail"), Address(f"lowtide_{name}"))

    def prompt(self, function: Value, argument: object = None, /) -> Value:
        """Call a function of an Object. Gives its result and None, or else what `suspend` gave and a Continuation."""
        code = self.const(function, _UNDER_PROMPT)
        outcome: Value = self._in_runtime("prompt", _OUTCOME, _UNDER_PROMPT, Object)(code, self.const(argument, Object))
        return outcome

    def suspend(self, value: object = None, /) -> Value:
        """Go back to the nearest `prompt` or `resume` with a value. Gives the value that this is resumed with."""
        given: Value = self._in_runtime("suspend", Object, Object)(self.const(value, Object))
        return given

    def resume(self, continuation: Value, value: object = None, /) -> Value:
        """Go on from a `suspend`, which can be done once. Gives what `prompt` does."""
        saved, sent = self.const(continuation, Continuation), self.const(value, Object)
        check_not_none(self._unit, saved._read(), "`resume`")
        outcome: Value = self._in_runtime("resume", _OUTCOME, Continuation, Object)(saved, sent)
        return outcome

    def stack_trace(self) -> Value:
        """Make a String with a line for each call that is waiting to return, from the innermost: its file and line."""
        trace: Value = self._in_runtime("stack_trace", String)()
        return trace

    # Output.

    def put(self, *parts: object) -> None:
        """Write numbers and strings to standard output, with nothing between them."""
        self._watch.check_printed()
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

    # Leaving a function.

    def ret(self, value: object = None, /, *others: object) -> None:
        """Return from the function. Several values are returned as a tuple."""
        body, result = self._open().body, self._body.signature.result
        if not isinstance(result, Tuple):
            super().ret(value, *others)
            return
        is_whole = isinstance(value, tuple) or (isinstance(value, Value) and isinstance(value.type, Tuple))
        given = list(iter(value)) if isinstance(value, (tuple, Value)) and is_whole and not others else [value, *others]
        if len(given) != len(result.items):
            raise mistake(f"'{body.name}' returns {counted(len(result.items), 'value')}, not {len(given)}")
        what = f"a result of '{body.name}'"
        body.leave(op.RETURN, *(self._operand(x, type_, what) for x, type_ in zip(given, result.items, strict=True)))

    def trap(self) -> None:
        """Stop at once, as a failed check does."""
        unit = self._open()
        checks.require(unit, Constant(boolean._lowered, False), OTHER, checks.message(unit, "the code reached a trap"))
        self.unreachable()

    def throw(self, value: object, /) -> None:
        """Throw an i64 or an object to the nearest `catch` that takes it, in this function or in a caller."""
        if not isinstance(value, str) and not (isinstance(value, Value) and isinstance(value.type, Collected)):
            number = values.computed(self._unit, i64, self._operand(value, i64, "what is thrown"))
            value = self.new(Thrown, value=number)
        self._body.do(heap.THROW, self._operand(value, Object, "what is thrown"))
        self._body.end(self._body.pads[-1:])

    @statement
    def catch(self, type_: Type = i64, /) -> Iterator[Value]:
        """Handle what the `try_` before it threw, if that has some type. The `with` gives it. An Object is anything."""
        join, unit, body = self._resume("catch", "try_"), self._unit, self._body
        wanted = Thrown if type_ == i64 else _check_collected(type_, "catch")
        thrown = values.compute(unit, heap.CAUGHT, Object)
        if wanted in (Object, Failure):  # see Note [Pending failures]
            thrown = values.compute(unit, heap.CALL_RUNTIME, Object, Address("lowtide_caught"), thrown._read())
        else:
            body.let_failures_pass(body.block)
        if wanted is not Object:
            taken, other = body.new_block(), body.new_block()
            body.branch(self.is_(thrown, wanted)._read(), taken, other, other)
            self.throw(thrown)
            body.block = taken
        caught = values.computed(unit, wanted, thrown._read())
        yield caught.value if type_ == i64 else caught
        body.jump(join, join)


def _check_collected(type_: object, method: str) -> Collected:
    if not isinstance(type_, Collected):
        raise mistake(f"`{method}` takes a type of record, array or immediate, not {type_!r:.40}")
    return type_
