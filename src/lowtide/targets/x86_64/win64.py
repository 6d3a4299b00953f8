"""Microsoft's x64 calling convention. On Linux it serves the functions that are marked `ms_abi`.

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
from lowtide.ir.types import F32, F64, F128, I32, I64, PTR, Type, integer, units
from lowtide.support.errors import InputError
from lowtide.targets.x86_64.registers import R8, R9, R10, R12, R13, R14, R15, RAX, RBP, RBX, RCX, RDI, RDX, RSI, XMM

_INTEGER_ARGUMENTS: Final = (RCX, RDX, R8, R9)
_HOME_AREA: Final = 8 * len(_INTEGER_ARGUMENTS)
_PRESERVED: Final = frozenset([RBX, RBP, RSI, RDI, R12, R13, R14, R15, *XMM[6:16]])  # of the last, the low 128 bits


def _lane(unit: Type) -> Type:
    """The type that a scalar travels as. Compilers disagree about the other types, or have none of them."""
    if not 0 < unit.bits <= 64 or unit.lanes > 1:
        raise InputError(f"passing {unit} is not supported in the convention '{WIN64}'")
    return (I32 if unit.bits <= 32 else I64) if unit.is_integer else unit


def _is_full_vector(unit: Type) -> bool:
    return unit.lane.bits >= 8 and unit.lanes > 1 and unit.lane.bits * unit.lanes == 128


def _place(type_: Type, slot: int) -> Place:
    if slot >= len(_INTEGER_ARGUMENTS):
        return Place(type_, offset=8 * slot)
    return Place(type_, XMM[slot] if type_.is_float else _INTEGER_ARGUMENTS[slot])


def _argument(unit: Type, parameter: Parameter, slot: int, is_variadic: bool) -> Carrier:
    if parameter.by_value:
        raise InputError(f"'byval' is not supported in the convention '{WIN64}'")
    if _is_full_vector(unit):
        return Carrier(unit.lane, (_place(PTR, slot),), unit.lanes, by_reference=True)
    carrier = Carrier(_lane(unit), (_place(_lane(unit), slot),), signed="signext" in parameter.attributes)
    if is_variadic and unit in (F32, F64) and slot < len(_INTEGER_ARGUMENTS):
        carrier.echo = _place(integer(unit.bits), slot)
    return carrier


def _results(result: Parameter) -> list[Carrier] | None:
    """The carriers of a result, or None if there are too few registers for it."""
    free, carriers = ([RAX, RDX, RCX], list(XMM[:2])), []
    for unit in units(result.type):
        lane, type_ = (unit.lane, F128) if _is_full_vector(unit) else (_lane(unit), _lane(unit))
        if not free[type_.is_float]:
            return None
        place = Place(type_, free[type_.is_float].pop(0))
        carriers.append(Carrier(lane, (place,), unit.lanes, "signext" in result.attributes))
    return carriers


def _c_passing(type_: Type, layout: DataLayout) -> Passing:
    if not type_.depth:
        return Passing()
    size = layout.size(type_)
    return Passing(integer(8 * size)) if size in (1, 2, 4, 8) else Passing(in_memory=True)


def _c_arguments(types: list[Type], named: int, hidden_result: bool, layout: DataLayout) -> list[Passing]:
    return [_c_passing(type_, layout) for type_ in types]


class Win64(Abi):
    """The convention, on a system whose triple, layout and object format are those of another ABI."""

    def __init__(self, system: Abi) -> None:
        self.triple, self.layout, self.object_format = system.triple, system.layout, system.object_format
        self.registers: Registers = system.registers._replace(preserved=_PRESERVED)
        self.c = CAbi(0, _c_passing, _c_arguments)

    def plan_call(self, signature: Signature, layout: DataLayout, incoming: bool) -> CallPlan:
        plan, results = CallPlan(), _results(signature.result)
        plan.preserved, plan.results, slot = _PRESERVED, results or [], 0
        if results is None:
            plan.result_pointer, slot = _place(PTR, 0), 1
        if results is None or any("sret" in parameter.attributes for parameter in signature.parameters):
            plan.returned_pointer = Place(PTR, RAX)
        for parameter in signature.parameters:
            if "nest" in parameter.attributes:
                plan.arguments.append(Carrier(PTR, (Place(PTR, R10),)))
                continue
            for unit in units(parameter.type):
                plan.arguments.append(_argument(unit, parameter, slot, signature.variadic))
                slot += 1
        plan.integers_used = plan.floats_used = min(slot, len(_INTEGER_ARGUMENTS))
        plan.stack_size = align_up(max(8 * slot, _HOME_AREA), 16)
        plan.stack_used = 8 * slot if 8 * slot > _HOME_AREA else 0
        plan.may_be_jump = not plan.stack_used and not any(carrier.by_reference for carrier in plan.arguments)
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
