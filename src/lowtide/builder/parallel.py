"""Record a parallel loop.

Note [Parallel loops]
The turns are cut into chunks, whose number depends on the range alone. The code for one chunk is recorded in place, as
ordinary blocks, and is outlined once the function is finished and its implied checks are gone. What is left is a call
`lowtide_parallel(function, environment, chunks)`, which returns when some threads have run every chunk between them.

Each chunk reduces into variables of its own, and stores the results in arrays. The caller then combines those in
order, so a float result does not depend on the number of threads or on their timing.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Final, NamedTuple

from lowtide.builder import opcodes as op
from lowtide.builder import types, values
from lowtide.builder.hooks import PARALLEL
from lowtide.builder.instructions import Address, Call, Slot
from lowtide.builder.mistakes import mistake, user_site
from lowtide.builder.operations.vectors import check_reduction
from lowtide.builder.outlining import OUTLINED, Region, outline
from lowtide.builder.statements import Statements
from lowtide.builder.sums import CountedLoop
from lowtide.builder.types import FixedArray, Float, Integer, Pointer, Signature, Type, boolean, ptr, u64
from lowtide.builder.unit import Body, Unit
from lowtide.builder.values import Reference, Value, Variable

RUN_CHUNKS: Final = Signature(None, [OUTLINED, ptr, u64])
_MOST_CHUNKS: Final = 256


class Reduction(NamedTuple):
    """Some variables that together hold one partial result."""

    variables: Sequence[Variable]
    start: Callable[[], None]  # sets them, before a chunk's first turn
    combine: Callable[[list[Value]], None]  # updates them with what one chunk left in them


def record_loop(
    b: Statements, first: Value, limit: Value, step: object, reductions: Sequence[Reduction]
) -> Iterator[Value]:
    unit, body, site = b._unit, b._body, user_site()
    if first.type.size > 8:
        raise mistake(f"`parallel_range` counts with integers of up to 64 bits, not {first.type}")
    if body.pads:
        raise mistake("a parallel loop cannot be inside a `try_`, since no `catch` takes what it throws")
    stride = b._stride(first.type, step)
    turns = b._count_turns(first, limit, stride, step < 0 if isinstance(step, int) else stride < 0).to(u64)
    size = (turns - 1) // _MOST_CHUNKS + 1
    chunks = b.select(turns == 0, 0, (turns - 1) // size + 1)
    partials = {
        variable: values.new_variable(unit, FixedArray(variable.type, _MOST_CHUNKS)).address.to(Pointer(variable.type))
        for reduction in reductions
        for variable in reduction.variables
    }

    entry = body.new_block()
    body.jump(entry, entry)
    parameter = body.add(op.PARALLEL, u64._lowered)
    chunk = values.computed(unit, u64, parameter)
    for reduction in reductions:
        reduction.start()
    low = chunk * size
    high = low + b.min(size, turns - low)
    b._parallel_depths.append(len(b._loops))
    for index in _indices(b, first, low.to(first.type), (high - low).to(first.type), step, stride):
        if isinstance(step, int):
            loop = CountedLoop(first._operand, limit._operand, step, types.is_signed(first.type), body.block)
            b._counted_loops[index._operand] = loop
        yield index
    b._parallel_depths.pop()
    for variable, array in partials.items():
        array[chunk] = variable
    after = body.new_block()
    body.jump(after, after)

    body.do(op.PARALLEL, chunks._read())
    region = Region(entry, after, parameter, frozenset(variable._operand for variable in partials), site)
    b._on_finish.append(lambda: _outline_loop(unit, body, region))
    if reductions:
        with b.for_range(chunks) as each:
            for reduction in reductions:
                reduction.combine([partials[variable][each] for variable in reduction.variables])


def _indices(b: Statements, first: Value, skipped: Value, count: Value, step: object, stride: Value) -> Iterator[Value]:
    """Loop over `count` indices of a range, after the first `skipped`."""
    start = first + skipped * stride
    if isinstance(step, int) and step == 1:
        return b._count(start, start + count, 1)
    return b._stride_by(start, count.to(Integer(8 * count.type.size, False)), stride)


def by_operators(operators: Mapping[Variable, str]) -> list[Reduction]:
    """The reductions that the `reduce` of `parallel_range` asks for."""
    if not isinstance(operators, Mapping):
        raise mistake("`reduce` is a dict from variables to operators, such as {total: '+'}")
    return [_by_operator(*pair) for pair in operators.items()]


def _by_operator(variable: Variable, operator: str) -> Reduction:
    if not (isinstance(variable, Reference) and isinstance(variable._operand, Slot)):
        raise mistake(f"a key of `reduce` must be a variable that `var` made, not {variable!r:.40}")
    check_reduction(operator)
    identity = _identity(variable.type, operator)
    return Reduction(
        [variable],
        lambda: variable.set(identity),
        lambda parts: variable.set(values.operate(variable._unit, operator, variable, parts[0])),
    )


def _identity(type_: Type, operator: str) -> object:
    """The value that an operator leaves every other unchanged by. A NaN loses in `min` and `max`."""
    table: dict[str, object] = {}
    if isinstance(type_, Integer):
        ones = -1 if type_.signed else type_._most
        table = {"+": 0, "*": 1, "&": ones, "|": 0, "^": 0, "min": type_._most, "max": type_._least}
    elif isinstance(type_, Float):
        table = {"+": -0.0, "*": 1.0, "min": math.nan, "max": math.nan}
    elif type_ is boolean:
        table = {"&": True, "|": False, "^": False}
    if operator not in table:
        raise mistake(f"`{operator}` cannot reduce {type_}")
    return table[operator]


def _outline_loop(unit: Unit, body: Body, region: Region) -> None:
    if region.entry.number < 0:  # it cannot be reached
        return
    name = f".{body.name}.chunk{region.entry.serial}"
    unit.bodies[name], environment = outline(body, region, name)
    unit.signatures |= {name: OUTLINED, PARALLEL: RUN_CHUNKS}
    placeholder = region.after.instructions[0]
    operands = Address(PARALLEL), Address(name), environment, *placeholder.operands
    region.after.instructions[0] = Call(op.CALL, RUN_CHUNKS, None, operands, placeholder.position)
    unit.parallel_loops[name] = region.site
