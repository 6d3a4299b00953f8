"""Check each integer division, for a processor that would give a wrong answer rather than trap."""

from signal import SIGFPE
from typing import Final

from lowtide.builder.failed_checks import CHECK_FAILED, CHECK_PASSES, REPORT
from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.cfg import split_before
from lowtide.ir.graph import Node
from lowtide.ir.module import Function, Module
from lowtide.ir.types import I32, I64, PTR
from lowtide.jit.traps.state import FAULT

_SIGNED: Final = (ops.SDIV, ops.SREM)
_DIVISIONS: Final = (*_SIGNED, ops.UDIV, ops.UREM)


def check_divisions(module: Module) -> None:
    """Run before the optimiser, which then drops the checks that the code already makes."""
    for function in list(module.functions()):
        graph = function.body
        graph.tidy()
        divisions = [node for block in graph.blocks for node in block.body if node.op in _DIVISIONS]
        for division in reversed(divisions):  # so that each split moves few nodes
            if not division.type.is_vector:
                _check(Builder(module, graph), division)


def _check(b: Builder, division: Node) -> None:
    graph, block, (x, y) = b.graph, division.block, division.inputs
    rest, failed = split_before(graph, division), graph.new_block()
    is_valid = b.at_end(block).binary(ops.NE, y, 0)
    if division.op in _SIGNED:
        fits = b.or_(b.binary(ops.NE, y, y.type.mask), b.binary(ops.NE, x, 1 << x.type.bits - 1))
        is_valid = b.and_(is_valid, fits)
    b.branch(is_valid, rest, failed, CHECK_PASSES)
    handler = b.module.symbols.setdefault(CHECK_FAILED, Function(CHECK_FAILED, REPORT.signature))
    report = [b.const(I32, FAULT), b.const(PTR, 0), b.const(I64, SIGFPE), b.const(I64, 0)]
    b.at_end(failed).call(REPORT, graph.address(handler), report)
    b.terminate(ops.UNREACHABLE, [], [])
