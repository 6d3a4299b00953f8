"""Call the ABI's routines for `fp128` in place of libgcc's, which this target lacks."""

from collections.abc import Sequence
from typing import Final

from lowtide.codegen.target import call_by_name
from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import F128, I32, VOID, Type

_ROUTINES: Final = {
    "__addtf3": "add",
    "__subtf3": "sub",
    "__multf3": "mul",
    "__divtf3": "div",
    "__extendsftf2": "stoq",
    "__extenddftf2": "dtoq",
    "__trunctfsf2": "qtos",
    "__trunctfdf2": "qtod",
    "__floatditf": "xtoq",
    "__floatunditf": "uxtoq",
    "__fixtfdi": "qtox",
    "__fixunstfdi": "qtoux",
}
_COMPARISONS: Final = {f"__{name}tf2": name for name in "eq ne lt le ge gt unord".split()}
_LESS, _GREATER, _UNORDERED = 1, 2, 3  # what `_Qp_cmp` gives for quads that are not equal


def call_support(b: Builder, name: str, result: Type, arguments: Sequence[Node]) -> Node:
    """Call a support routine by libgcc's name. The ABI's take quads, and a place for the result, by address."""
    if name not in _ROUTINES and name not in _COMPARISONS:
        return call_by_name(b, name, result, arguments)
    operands = [_in_memory(b, x) if x.type is F128 else x for x in arguments]
    if name in _COMPARISONS:
        return _signed_verdict(b, _COMPARISONS[name], b.call_library("_Qp_cmp", I32, operands)[0])
    if result is not F128:
        return b.call_library("_Qp_" + _ROUTINES[name], result, operands)[0]
    cell = b.graph.slot(16, 16)
    b.call_library("_Qp_" + _ROUTINES[name], VOID, [cell, *operands])
    return b.load(F128, cell, 16)


def _in_memory(b: Builder, quad: Node) -> Node:
    cell = b.graph.slot(16, 16)
    b.store(cell, quad, 16)
    return cell


def _signed_verdict(b: Builder, test: str, order: Node) -> Node:
    """What libgcc's comparison would give: the sign of the difference, or for a NaN a number that fails the test."""
    if test in ("lt", "le"):
        return b.select(b.binary(ops.EQ, order, _LESS), b.const(I32, -1), order)
    if test in ("ge", "gt"):
        return b.select(b.binary(ops.EQ, order, _GREATER), order, b.negate(order))
    return b.resize(b.binary(ops.EQ, order, _UNORDERED), I32) if test == "unord" else order
