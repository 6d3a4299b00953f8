"""What the reader and the optimiser know of the processor. A target fills it in."""

from collections.abc import Mapping
from typing import Final, NamedTuple

from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.types import F32, F64, I1, I8, I16, I32, I64, PTR, VOID, Type

# An opcode, the lane type that it works on, and then the lane type that it converts to, or UNIFORM, or "".
VectorOperation = tuple[int, Type, Type | str]
UNIFORM: Final = "uniform"  # of a shift whose amount is the same in every lane


class Cost(NamedTuple):
    """What an operation costs, in the three measures of `analysis/costs.py`."""

    size: int
    throughput: int
    latency: int


class Processor(NamedTuple):
    features: frozenset[str] = frozenset()  # what it has beyond its target's baseline
    scalar_costs: Mapping[int, Cost] = {}  # by opcode, where they are not the usual ones
    vector_bits: int = 0  # of its widest vector registers, if it has any
    vector_registers: int = 32  # how many of those there are, which hold its floats too
    argument_bits: int = 128  # of the widest register in which its calls pass a vector
    swaps_unaligned_words: bool = False  # whether it accesses a word at any address, and reverses its bytes, cheaply
    has_mask_registers: bool = False
    overwrites_operands: bool = False  # whether a vector instruction's result takes the place of an operand
    shuffles_by_halves: bool = False  # whether lanes from two of its widest registers cross their middles only dearly
    # The operations that it has on legal vectors, and how many instructions each takes. Every processor with
    # vectors can also load, store, SPLAT, SHUFFLE, JOIN and halve them, BUILD one of two lanes, and take a LANE of
    # one of 128 bits or fewer; and it must list ZEXT, SEXT and TRUNC between neighbouring widths.
    vector_costs: Mapping[VectorOperation, int] = {}
    # A pattern for those of a function's "target-features" that demand something which the target does not do.
    # The rest only permit instructions, or advise on speed.
    refused_features: str = "(?!)"
    is_never_given_strict_ir: bool = False  # by clang, which drops `FENV_ACCESS`; see Note [Strict floats]
    protections: Mapping[str, str] = {}  # those of control flow that it has, by the module flag that asks for each
    widest_variadic: int = 64  # the bits of the widest type that its ABI can take from a `va_list`


_LANE_TYPES: Final = {"i1": I1, "i8": I8, "i16": I16, "i32": I32, "i64": I64, "f32": F32, "f64": F64}
_SHIFTS: Final = (ops.SHL, ops.LSHR, ops.ASHR, ops.ROTL)


def scalar_cost_table(*rows: tuple[str, Cost]) -> dict[int, Cost]:
    """Make a table of costs by opcode, from rows that each have the names of some opcodes and their cost."""
    return {ops.BY_NAME[name]: cost for names, cost in rows for name in names.split()}


def vector_cost_table(*rows: tuple[str, str, int]) -> dict[VectorOperation, int]:
    """Make `vector_costs` from rows that each have some opcodes' names, some lane types and a cost. Later rows win.

    The types of a conversion are written as "i8>i16", and those of a shift by one amount as "i8>uniform".
    """
    table = {}
    for names, types, cost in rows:
        for word in types.split():
            lane, _, variant = word.partition(">")
            for name in names.split():
                table[ops.BY_NAME[name], _LANE_TYPES[lane], _LANE_TYPES.get(variant) or variant] = cost
    return table


def vector_cost(processor: Processor, node: Node) -> int | None:
    """The instructions that one register's worth of a node takes, or None if the processor lacks the operation."""
    op, costs, inputs = node.op, processor.vector_costs, node.inputs
    if op == ops.SELECT or op == ops.MASKED_LOAD or op == ops.GATHER:
        return costs.get((op, held_lane(node.type), ""))
    if node.type is VOID:  # a store, whose mask is last
        return costs.get((op, held_lane(inputs[-2].type), ""))
    lane = inputs[0].type.lane
    if len(inputs) == 1 and node.type.lane is not lane:
        return costs.get((op, lane, node.type.lane))
    is_uniform = op in _SHIFTS and (inputs[1].op == ops.CONST or inputs[1].op == ops.SPLAT)
    return (costs.get((op, lane, UNIFORM)) if is_uniform else None) or costs.get((op, lane, ""))


def has_instruction(processor: Processor, op: int, type_: Type) -> bool:
    """Whether a processor has a maths opcode. It has each exact one for both scalars and vectors, or for neither."""
    return (op, type_.lane, "") in processor.vector_costs


def held_lane(type_: Type) -> Type:
    """The type of a vector's lanes in a register, where a pointer is an integer."""
    return I64 if type_.lane is PTR else type_.lane
