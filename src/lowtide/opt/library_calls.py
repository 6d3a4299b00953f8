"""Do the work of some C library functions in line, where a call is sure to mean them. Linear."""

from collections.abc import Callable
from typing import Final

from lowtide.analysis.branch_facts import BranchFacts, known_value
from lowtide.analysis.dominators import dominators_of
from lowtide.analysis.variables import constant_at
from lowtide.ir import cfg, idioms, ops
from lowtide.ir.attributes import CallSite
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Graph, Node
from lowtide.ir.library import MATHS_SUFFIXES, routine_called
from lowtide.ir.module import Function
from lowtide.ir.queries import results_of, writes_nothing
from lowtide.ir.types import F32, F64, I8, I32, I64, PTR, Type, integer
from lowtide.opt.context import Context

# The types of a function's result and arguments, when a call of it can be expanded, and how.
_Function = tuple[list[Type], Callable[[Node], bool], Callable[[Builder, Node, Node], None]]


def simplify_library_calls(function: Function, context: Context) -> bool:
    graph, builder = function.body, context.builder(function)
    if "strictfp" in function.attributes:
        return False
    calls = [node for block in graph.blocks for node in block.body if node.op == ops.CALL and len(node.uses) == 1]
    changed = _use_tested_lengths(graph, calls, context.fuel)
    for call in reversed(calls):  # so that splitting a block never moves much
        known = _FUNCTIONS.get(routine_called(call))
        if known is not None and call.site.attributes.isdisjoint(["musttail", "strictfp"]):
            types, applies, expand = known
            [result] = results_of(call)
            if [x.type for x in (result, *call.inputs[1:])] == types and applies(call) and context.fuel.spend():
                expand(builder.before(call), call, result)
                changed = True
    return changed


def _finish(b: Builder, call: Node, result: Node, value: Node) -> None:
    b.graph.replace(result, value)
    b.graph.remove(call)


def _square_root(b: Builder, call: Node, result: Node) -> None:
    """Use the instruction, and keep the call only for a negative argument, where it sets `errno`."""
    graph, start, x = b.graph, call.block, call.inputs[1]
    if _is_never_below_zero(x):
        _finish(b, call, result, b.unary(ops.FSQRT, x))
        return
    rest, slow = cfg.split_before(graph, call), graph.new_block()
    b.at_end(start).branch(b.binary(ops.FOLT, x, 0), slow, rest, 0.0005)
    site = CallSite(call.site.signature, call.site.attributes | {"nobuiltin"}, call.site.inlined_by)
    [checked] = b.at_end(slow).call(site, call.inputs[0], [x])
    b.jump(rest)
    _finish(b, call, result, graph.phi(rest, x.type, [b.unary(ops.FSQRT, x), checked]))


def _is_never_below_zero(x: Node) -> bool:
    """Whether a float is never less than zero.

    A sum of squares never is, even round a loop. It may be a NaN or a negative zero, for which `sqrt` reports no error.
    """
    parts = [x]
    for part in parts:
        if part.op in (ops.FABS, ops.FSQRT, ops.UITOFP) or (part.op == ops.FMUL and part.inputs[0] is part.inputs[1]):
            continue
        if part.op in (ops.FADD, ops.FMUL, ops.FPEXT, ops.FPTRUNC, ops.PHI) and len(parts) < MOST_TERMS:
            parts += [operand for operand in part.inputs if operand not in parts]
        elif part.op != ops.CONST or part.value >> part.type.bits - 1:
            return False
    return True


def _known_length(address: Node) -> int | None:
    place = constant_at(address)
    if place is None:
        return None
    variable, offset = place
    if variable.data is None or variable.data.references or offset < 0:
        return None
    content = variable.data.content
    end = content.find(0, offset)
    length = max(len(content) - offset, 0) if end < 0 else end - offset
    return length if offset + length < variable.size else None


def _string_length(b: Builder, call: Node, result: Node) -> None:
    _finish(b, call, result, b.const(I64, _known_length(call.inputs[1]) or 0))


def _is_short_equality(call: Node) -> bool:
    length, tests = call.inputs[3], call.uses[0].uses
    is_short = length.op == ops.CONST and 0 < length.value <= LONGEST_COMPARISON
    return is_short and all(test.op in (ops.EQ, ops.NE) and test.inputs[1].is_const(0) for test in tests)


def _compare_words(b: Builder, call: Node, result: Node) -> None:
    """Compare the first word and the last, which may overlap or be the same."""
    _, left, right, length = call.inputs
    size = min(1 << length.value.bit_length() - 1, 8)
    word = integer(I8.bits * size)
    differences = [
        b.xor(b.load(word, b.offset(left, offset), 1), b.load(word, b.offset(right, offset), 1))
        for offset in sorted({0, length.value - size})
    ]
    _finish(b, call, result, b.resize(b.binary(ops.NE, b.or_(differences[0], differences[-1]), 0), I32))


def _use_tested_lengths(graph: Graph, calls: list[Node], fuel: Fuel) -> bool:
    """Give a comparison the length that a branch has shown it to have, as when a string is matched to a keyword."""
    calls = [call for call in calls if len(call.inputs) == 4 and routine_called(call) in ("memcmp", "bcmp")]
    if not calls:
        return False
    facts, changed = BranchFacts(dominators_of(graph)), False
    for call in calls:
        length = call.inputs[3]
        value = known_value(length, facts.within(call.block))
        if value is not None and fuel.spend():
            graph.set_input(call, 3, graph.const(length.type, value))
            changed = True
    return changed


def _absolute(b: Builder, call: Node, result: Node) -> None:
    _finish(b, call, result, idioms.absolute(b, call.inputs[1]))


def _may_approximate(call: Node) -> bool:
    """Whether a call permits an approximation, and leaves `errno` alone."""
    return bool(call.flags & ops.APPROXIMATE) and writes_nothing(call)


def _by_opcode(op: int, type_: Type) -> _Function:
    def expand(b: Builder, call: Node, result: Node) -> None:
        _finish(b, call, result, b.graph.pure(op, type_, call.inputs[1:]))

    is_exact = ops.MATHS_NAMES[op] in ops.EXACT_MATHS
    return [type_] * ops.TYPES[op].count("F"), (lambda _: True) if is_exact else _may_approximate, expand


MOST_TERMS: Final = 32
LONGEST_COMPARISON: Final = 16  # bytes
_FUNCTIONS: Final[dict[str, _Function]] = {
    **{name + MATHS_SUFFIXES[t]: _by_opcode(op, t) for op, name in ops.MATHS_NAMES.items() for t in (F32, F64)},
    "sqrt": ([F64, F64], lambda _: True, _square_root),
    "sqrtf": ([F32, F32], lambda _: True, _square_root),
    "abs": ([I32, I32], lambda _: True, _absolute),
    "labs": ([I64, I64], lambda _: True, _absolute),
    "strlen": ([I64, PTR], lambda call: _known_length(call.inputs[1]) is not None, _string_length),
    "memcmp": ([I32, PTR, PTR, I64], _is_short_equality, _compare_words),
    "bcmp": ([I32, PTR, PTR, I64], _is_short_equality, _compare_words),
}
