"""The builder that users are given."""

from collections.abc import Iterator, Mapping
from typing import Final

from lowtide.builder import checks, generators, types, values
from lowtide.builder import opcodes as op
from lowtide.builder.failed_checks import BAD_VALUE
from lowtide.builder.generators import Iteration
from lowtide.builder.instructions import word
from lowtide.builder.statements import Statements, statement
from lowtide.builder.types import Pointer, Span, Type, i64, ptr, u8, u64
from lowtide.builder.values import Value, Variable

_LARGEST_LOCAL: Final = 1 << 40  # in bytes; no stack holds so many, and sums of such sizes cannot wrap
_SMALLEST_PAGE: Final = 4096


class Builder(Statements):
    """Adds code to a function. `Module.function` and `Module.define` make one."""

    _promise: Variable | None = None  # of a generator

    def print(self, *parts: object, sep: str = " ", end: str = "\n") -> None:
        """Write values and Python's constants to standard output, as Python's `print` does."""
        from lowtide.builder.printing import record_print

        self._open()
        self._watch.check_printed()
        record_print(self, parts, sep, end)

    @statement
    def reassociate(self) -> Iterator[None]:
        """Let the float sums and products within be reordered and fused, so that a loop's sum can use vectors."""
        body = self._open().body
        before, body.may_reassociate = body.may_reassociate, True
        yield
        body.may_reassociate = before

    @statement
    def parallel_range(
        self, start: object, stop: object = None, step: object = 1, /, *, reduce: Mapping[Variable, str] | None = None
    ) -> Iterator[Value]:
        """Loop as `for_range` does, on several threads. `reduce` has an operator for each variable to update."""
        from lowtide.builder.parallel import by_operators, record_loop

        first, limit = self._bounds("parallel_range", start, stop, step)
        yield from record_loop(self, first, limit, step, by_operators({} if reduce is None else reduce))

    def yield_(self, value: object, /) -> None:
        """Give a value to the code that is running this generator, and wait until it wants another."""
        self._open()
        generators.record_yield(self, self._promise, value)

    def next(self, iteration: Iteration, /) -> tuple[Value, Value]:
        """Run a generator to its next `yield_`. Gives the value, and whether there was one."""
        return generators.advance(self, iteration, "next")

    @statement
    def for_each(self, iteration: Iteration, /) -> Iterator[Value]:
        """Loop over the values that a generator has yet to give."""
        body = self._open().body
        header, turn, done = body.new_block(), body.new_block(), body.new_block()
        body.jump(header, header)
        value, is_new = generators.advance(self, iteration, "for_each")
        body.branch(is_new._read(), turn, done, turn)
        self._loops.append((header, done))
        yield value
        self._loops.pop()
        body.jump(header, done)

    @statement
    def local_array(self, element: Type, length: object, /) -> Iterator[Value]:
        """Make an array of zeros on the stack, which lasts to the end of the `with`."""
        unit, body = self._open(), self._body
        element = types.check_stored(element, "a local array's element")
        count = values.computed(unit, i64, values.index_operand(unit, length))
        if body.has_checks:
            message = checks.message(unit, "a local array cannot have the length %lld")
            fits = count.to(u64) <= _LARGEST_LOCAL // element.size
            checks.require(unit, fits._read(), BAD_VALUE, message, count._read())
        size, mark = count * element.size, values.compute(unit, op.STACK_SAVE, ptr)
        with self.for_range(0, size, _SMALLEST_PAGE) as depth:  # so that it cannot jump past the stack's end
            self.atomic_load(mark.to(Pointer(u8)) - depth, order="relaxed")
        data = values.compute(unit, op.ALLOCATE, Pointer(element), size._read(), word(max(element.alignment, 16)))
        body.do(op.CLEAR, data._read(), size._read())
        array = self.const((data, count), Span(element))
        self._stack_marks.append((len(self._loops), mark._operand))
        yield array
        body.do(op.STACK_RESTORE, self._stack_marks.pop()[1])
        object.__setattr__(array, "_block", body.new_block())  # which nothing reaches, so a later use is refused
