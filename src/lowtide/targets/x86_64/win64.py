"""Microsoft's x64 calling convention. On Linux too, it serves the functions that are marked `ms_abi`.

Each argument has one slot of eight bytes. The first four slots are also registers, integer or float by position, and
the caller still leaves room for them on the stack: their home area. What does not fit a slot is passed by reference.
"""

from typing import Final

from lowtide.codegen.abi import Abi, Registers
from lowtide.codegen.c_abi import CAbi, Passing
from lowtide.codegen.convention import CallPlan, Carrier, Place
from lowtide.codegen.lowering.calls import register_argument
from lowtide.ir import ops
from lowtide.ir.attributes import WIN64, Parameter, Signature
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.layout import DataLayout, align_up
from lowtide.ir.types import F16, F32, F64, F80, F128, I32, I64, I128, PTR, Type, integer, units, vector
from lowtide.support.errors import InputError
from lowtide.targets.x86_64.registers import (
    R8,
    R9,
    R10,
    R12,
    R13,
    R14,
    R15,
    RAX,
    RBP,
    RBX,
    RCX,
    RDI,
    RDX,
    RSI,
    ST0,
    ST1,
    XMM,
)
from lowtide.targets.x86_64.vector_groups import Group, groups

_INTEGER_ARGUMENTS: Final = (RCX, RDX, R8, R9)
HOME_AREA: Final = 8 * len(_INTEGER_ARGUMENTS)
_PRESERVED: Final = frozenset([RBX, RBP, RSI, RDI, R12, R13, R14, R15, *XMM[6:16]])  # of the last, the low 128 bits


def _place(type_: Type, slot: int) -> Place:
    if slot >= len(_INTEGER_ARGUMENTS):
        return Place(type_, offset=8 * slot)
    return Place(type_, XMM[slot] if type_.is_float else _INTEGER_ARGUMENTS[slot])


def _c_passing(type_: Type, layout: DataLayout) -> Passing:
    size = layout.size(type_)
    if type_.depth or (type_.is_vector and size <= 8):
        return Passing(integer(8 * size)) if size in (1, 2, 4, 8) else Passing(in_memory=True)
    return Passing(in_memory=type_ is I128)


def _c_result(type_: Type, layout: DataLayout) -> Passing:
    return Passing(vector(I64, 2)) if type_ is I128 else _c_passing(type_, layout)


def _c_arguments(types: list[Type], named: int, hidden_result: bool, layout: DataLayout) -> list[Passing]:
    return [_c_passing(type_, layout) for type_ in types]


class Win64(Abi):
    """The convention, on a system whose triple, layout and object format are those of another ABI."""

    moves_stack_arguments = False  # whether its frames can hand those on, in a tail call
    # These two hold only for the routines of a support library.
    has_wide_integers_by_reference = False
    has_halves_as_integers = False

    def __init__(self, system: Abi, vector_bits: int) -> None:
        self.vector_bits = vector_bits
        self.triple, self.layout, self.object_format = system.triple, system.layout, system.object_format
        self.registers: Registers = system.registers._replace(preserved=_PRESERVED)
        self.c = CAbi(0, _c_result, _c_arguments)

    def _groups(self, unit: Type) -> list[Group]:
        if unit is I128 and self.has_wide_integers_by_reference:
            return [(I128, 1, [F128])]
        return [(I32, 1, [I32])] if unit is F16 and self.has_halves_as_integers else groups(unit, self.vector_bits)

    def _arguments(self, unit: Type, parameter: Parameter, slot: int, is_variadic: bool) -> list[Carrier]:
        """The carriers of a scalar or a vector, which take a slot for each of their places."""
        if parameter.by_value:
            raise InputError(f"'byval' is not supported in the convention '{WIN64}'")
        carriers = []
        for lane, count, types in self._groups(unit):
            if types[0].bits > 64:
                step = max(types[0].bits // lane.bits, 1)
                for start in range(0, count, step):
                    carriers.append(Carrier(lane, (_place(PTR, slot),), min(step, count - start), by_reference=True))
                    slot += 1
                continue
            places = tuple([_place(type_, slot + index) for index, type_ in enumerate(types)])
            carriers.append(Carrier(lane, places, count, "signext" in parameter.attributes))
            if is_variadic and lane in (F32, F64) and slot < len(_INTEGER_ARGUMENTS):
                carriers[-1].echo = _place(integer(lane.bits), slot)
            slot += len(places)
        return carriers

    def _results(self, result: Parameter) -> list[Carrier] | None:
        """The carriers of a result, or None if it goes in memory."""
        integers, vectors, x87, carriers = [RAX, RDX, RCX], list(XMM[:4]), [ST0, ST1], []
        for lane, count, types in [group for unit in units(result.type) for group in self._groups(unit)]:
            if lane in (F80, F128):
                return None
            free = vectors if types[0].is_float or types[0].is_vector else integers
            if types in ([F32], [F64]) and XMM[1] not in vectors:  # only two return scalars, and then the x87 does
                lane, types, free = F80, [F80], x87
            if len(types) > len(free):
                return None
            places = tuple([Place(type_, free.pop(0)) for type_ in types])
            carriers.append(Carrier(lane, places, count, "signext" in result.attributes))
        return carriers

    def plan_call(self, signature: Signature, layout: DataLayout, incoming: bool) -> CallPlan:
        plan, results = CallPlan(), self._results(signature.result)
        plan.preserved, plan.results, slot = _PRESERVED, results or [], 0
        plan.results_must_be_taken = any(carrier.lane is F80 for carrier in plan.results)
        if results is None:
            plan.result_pointer, slot = _place(PTR, 0), 1
        if results is None or any("sret" in parameter.attributes for parameter in signature.parameters):
            plan.returned_pointer = Place(PTR, RAX)
        for parameter in signature.parameters:
            if "nest" in parameter.attributes:
                plan.arguments.append(Carrier(PTR, (Place(PTR, R10),)))
                continue
            for unit in units(parameter.type):
                carriers = self._arguments(unit, parameter, slot, signature.variadic)
                plan.arguments += carriers
                slot += sum([len(carrier.places) for carrier in carriers])
        plan.integers_used = plan.floats_used = min(slot, len(_INTEGER_ARGUMENTS))
        plan.stack_size = align_up(max(8 * slot, HOME_AREA), 16)
        plan.stack_used = 8 * slot if 8 * slot > HOME_AREA else 0
        can_move = self.moves_stack_arguments and not any("nest" in x.attributes for x in signature.parameters)
        plan.may_be_jump = (can_move or not plan.stack_used) and not any(
            carrier.by_reference for carrier in plan.arguments
        )
        return plan

    def unnamed_registers(self, plan: CallPlan, incoming: bool) -> list[Place]:
        slots = range(plan.integers_used, len(_INTEGER_ARGUMENTS))
        return [_place(type_, slot) for type_ in (I64, F64) for slot in slots]

    def start_variadic(self, b: Builder, plan: CallPlan, stack_arguments: Node, starts: list[Node]) -> None:
        """Store the argument registers in their home area, so that a va_list is a plain pointer."""
        for slot in range(plan.integers_used, len(_INTEGER_ARGUMENTS)):
            b.store(b.offset(stack_arguments, 8 * slot), register_argument(b.graph, _place(I64, slot)), 8)
        for start in starts:
            first_unnamed = b.offset(stack_arguments, plan.stack_used or 8 * plan.integers_used)
            b.before(start).store(start.inputs[0], first_unnamed, 8)

    def expand_variadic(self, b: Builder, node: Node) -> Node | None:
        state = node.inputs[0]
        if node.op == ops.VA_COPY:
            b.store(state, b.load(PTR, node.inputs[1], 8), 8)
            return None
        address = b.load(PTR, state, 8)
        b.store(state, b.offset(address, 8), 8)
        return b.load(node.type, address, 8)
