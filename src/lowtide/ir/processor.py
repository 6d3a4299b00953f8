"""What the reader and the optimiser know of the processor. A target fills it in."""

from collections.abc import Mapping
from typing import Final, NamedTuple

from lowtide.ir import ops
from lowtide.ir.types import PACKED, Type


class Cost(NamedTuple):
    """What an operation costs, in the three measures of `analysis/costs.py`."""

    size: int
    throughput: int
    latency: int


class Processor(NamedTuple):
    scalar_costs: Mapping[int, Cost] = {}  # by opcode, where they are not the usual ones
    # The packed operations that it has, by opcode and the lane type of the first operand, and how many
    # instructions each takes. If there are any, it also has BUILD, LANE, SHUFFLE and VSCALAR for every packed type.
    vector_costs: Mapping[tuple[int, Type], int] = {}
    vector_conversions: frozenset[tuple[Type, Type]] = frozenset()  # for VCONVERT: the lane types from and to
    # Among a function's "target-features": those that change the calling convention, and those with
    # which LLVM passes vectors in wider registers than Lowtide uses.
    refused_features: frozenset[str] = frozenset()
    wide_vector_features: frozenset[str] = frozenset()


_LANE_TYPES: Final = {f"{'f' if lane.is_float else 'i'}{lane.bits}": lane for lane in PACKED}


def scalar_cost_table(*rows: tuple[str, Cost]) -> dict[int, Cost]:
    """Each row has the names of some opcodes, and their cost."""
    return {ops.BY_NAME[name]: cost for names, cost in rows for name in names.split()}


def cost_table(*rows: tuple[str, str, int]) -> dict[tuple[int, Type], int]:
    """Each row has the names of some opcodes, the names of some lane types, and a cost. Later rows win."""
    return {
        (ops.BY_NAME[name], _LANE_TYPES[lane]): cost
        for names, lanes, cost in rows
        for name in names.split()
        for lane in lanes.split()
    }
