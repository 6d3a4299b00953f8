"""Record generators, and the code that takes values from them.

A generator is a coroutine: see Note [Splitting a coroutine]. Its frame is a slot of the function that starts it, so
nothing is allocated or has to be freed, and where it is inlined the two loops become one. Its promise is a flag and
the latest value. The flag holds only while it waits at a `yield_`, so one that has returned or thrown is not resumed.
"""

from collections.abc import Iterator
from typing import Final

from lowtide.builder import opcodes as op
from lowtide.builder import values
from lowtide.builder.instructions import Address
from lowtide.builder.mistakes import mistake
from lowtide.builder.statements import Statements
from lowtide.builder.types import Pointer, Signature, Struct, Type, boolean, ptr, u8
from lowtide.builder.unit import Unit, resume_name
from lowtide.builder.values import Value, Variable
from lowtide.ir.coroutines import promise_offset
from lowtide.support.wording import counted

_RESUME: Final = Signature(None, [ptr])


class Generator:
    """A function that yields values. `Module.generator` makes one, and calling it starts an `Iteration`."""

    def __init__(self, unit: Unit, name: str, parameters: list[Type], element: Type) -> None:
        self._unit = unit
        self._name = name
        self._parameters = parameters
        self._element = element
        self._ramp = Signature(None, [ptr, *parameters])  # the frame comes first
        self._promise = Struct(f"{name}_promise", waits=boolean, value=element)

    def __repr__(self) -> str:
        return f"<generator {self._name}({', '.join(map(str, self._parameters))}) of {self._element}>"

    def __call__(self, *arguments: object) -> "Iteration":
        unit, name, wanted = self._unit, self._name, self._parameters
        if len(arguments) != len(wanted):
            raise mistake(f"'{name}' takes {counted(len(wanted), 'argument')}, not {len(arguments)}")
        passed = [
            values.computed(unit, type_, values.operand_of(unit, argument, type_, f"argument {n} of '{name}'"))
            for n, (type_, argument) in enumerate(zip(wanted, arguments, strict=True), 1)
        ]
        frame = values.compute(unit, op.FRAME, Pointer(u8), Address(name))
        Value(unit, self._ramp, Address(name))(frame, *passed)
        return Iteration(self, frame)


class Iteration:
    """A generator that has been started. It belongs to the function that started it."""

    def __init__(self, generator: Generator, frame: Value) -> None:
        self._generator = generator
        self._frame = frame

    def __repr__(self) -> str:
        return f"<an iteration of {self._generator._name}>"

    def __iter__(self) -> Iterator[Value]:
        raise mistake("Python cannot loop over a generator: use `for_each`")


def begin(b: Statements, generator: Generator) -> Variable:
    """Record a generator's start, which only keeps its arguments. Gives its promise."""
    promise = b.var(generator._promise)
    b._body.is_generator = True
    b._body.do(op.BEGIN, b._body.parameters[0], promise._operand)
    b.parameters = b.parameters[1:]
    b.function = values.constant(b._unit, ptr, 0)  # which cannot be called: its frame would have to hold itself
    _wait(b, promise)
    return promise


def record_yield(b: Statements, promise: Variable | None, value: object) -> None:
    if promise is None:
        raise mistake(f"`yield_` is for a generator, and '{b._body.name}' is a function")
    if b._parallel_depths or b._stack_marks:
        raise mistake(f"`yield_` cannot be inside a {'parallel loop' if b._parallel_depths else '`local_array`'}")
    promise["value"] = value
    _wait(b, promise)


def _wait(b: Statements, promise: Variable) -> None:
    body = b._body
    resumed, leaving = body.new_block(), body.new_block()
    promise["waits"] = True
    body.branch(body.add(op.SUSPEND, boolean._lowered), resumed, leaving, leaving)
    body.do(op.RETURN)
    body.end([], resumed)
    promise["waits"] = False


def advance(b: Statements, iteration: Iteration, keyword: str) -> tuple[Value, Value]:
    """Run a generator to its next `yield_`. Gives its latest value, and whether that is a new one."""
    if not isinstance(iteration, Iteration):
        raise mistake(f"`{keyword}` takes what calling a generator gives, not {iteration!r:.40}")
    generator, body = iteration._generator, b._open().body
    promise = (iteration._frame + promise_offset(generator._promise.alignment)).to(Pointer(generator._promise))
    running, after = body.new_block(), body.new_block()
    body.branch(promise["waits"]._read(), running, after, running)
    Value(b._unit, _RESUME, Address(resume_name(generator._name)))(iteration._frame)
    body.jump(after, after)
    value = promise["value"]
    return value.get() if isinstance(value, Variable) else value, promise["waits"]
