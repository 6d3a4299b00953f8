"""The System V ABI for SPARC V9: its calling convention, variadic functions, and C's structs.

The arguments form one array of eight-byte slots. An integer in one of the first six goes in that slot's
register, as does a named float in one of the first sixteen. The members of a struct, which the front
end marks `inreg`, keep their places in it, so two of 32 bits share a slot. Results go the same way.
"""

from typing import Final

from lowtide.codegen.abi import Abi
from lowtide.codegen.c_abi import CAbi, Passing
from lowtide.codegen.convention import ON_STACK, CallPlan, Carrier, Place
from lowtide.codegen.lowering.calls import register_argument
from lowtide.codegen.stg_convention import plan_in_registers
from lowtide.ir import ops
from lowtide.ir.attributes import STG, Parameter, Signature
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.layout import DataLayout, align_up, next_power_of_two, store_size
from lowtide.ir.types import F32, F64, F128, I1, I8, I32, I64, PTR, StructType, Type, VectorType, integer, units
from lowtide.support.errors import InputError
from lowtide.targets.sparcv9.elf import ELF
from lowtide.targets.sparcv9.registers import ARGUMENT_HOMES, DOUBLES, INS, LOCALS, OUTS, REGISTERS, LeftHalf


class _Assigner:
    """Gives out the slots of a call's arguments or results, in order, and the registers that stand for them."""

    def __init__(self, integers: tuple[int, ...], layout: DataLayout, for_results: bool) -> None:
        self.carriers: list[Carrier] = []
        self.end = 0  # of the array so far
        self._integers = integers
        self._layout = layout
        self._for_results = for_results

    def _register(self, offset: int, is_float: bool) -> int:
        """The register for the slot at an offset, or ON_STACK."""
        registers = DOUBLES if is_float else self._integers
        return registers[offset // 8] if offset // 8 < len(registers) else ON_STACK

    def _take(self, size: int, alignment: int) -> int:
        """Take room in the array, and give its offset."""
        self.end = align_up(self.end, alignment) + size
        return self.end - size

    def _slots(self, types: list[Type], alignment: int = 8) -> tuple[Place, ...]:
        """Assign a slot to each type. A single takes the right half of its slot."""
        start, places = self._take(8 * len(types), alignment), []
        for index, type_ in enumerate(types):
            register = self._register(start + 8 * index, type_.is_float)
            offset = start + 8 * index + 8 - store_size(type_) - ARGUMENT_HOMES
            places.append(Place(type_, register, offset if register == ON_STACK else 0))
        return tuple(places)

    def _half(self, lane: Type, count: int, is_float: bool) -> Carrier:
        """Assign half of a slot to a value of 32 bits. Two integers that share a register become one carrier."""
        offset = self._take(4, 4)
        type_, register = F32 if is_float else I32, self._register(offset, is_float)
        if register == ON_STACK:
            return Carrier(lane, (Place(type_, offset=offset - ARGUMENT_HOMES),), count)
        if not offset % 8:
            return Carrier(lane, (LeftHalf(F32, register) if is_float else Place(I64, register),), count)
        if not is_float and self.carriers[-1].places == (Place(I64, register),):
            left = self.carriers.pop()
            return Carrier(left.lane, left.places, 2, left.signed)
        return Carrier(lane, (Place(type_, register),), count)

    def _scalar(self, unit: Type, words: frozenset[str], is_named: bool) -> Carrier:
        """Assign the slots of one scalar."""
        is_float = (is_named or "unprototyped" in words) and unit in (F32, F64, F128)
        if unit in (I32, F32) and ("inreg" in words or (is_float and self._for_results)):
            return self._half(F32 if is_float else I32, 1, is_float)
        if unit.bits > 64:
            count = next_power_of_two(unit.bits) // 64
            # Clang reads an unnamed i128 from the very next slot, wherever that is.
            places = self._slots([F64 if is_float else I64] * count, 16 if is_named or unit is F128 else 8)
            return Carrier(integer(64 * count), places)
        lane = unit if is_float or unit is PTR else I64
        # Every integer is extended. One that does not say how is bound for the C library, as an `int`.
        is_signed = "signext" in words or (unit is not I1 and "zeroext" not in words)
        carrier = Carrier(lane, self._slots([lane]), signed=is_signed)
        if "unprototyped" in words and unit is F64 and carrier.places[0].register != ON_STACK:
            self.end -= 8  # the same slot again, as a variadic callee would have it
            [carrier.echo] = self._slots([I64])
        return carrier

    def _vector(self, unit: VectorType, is_named: bool) -> Carrier:
        """Assign a vector to the float registers, as it lies in memory, whatever its elements are."""
        size = next_power_of_two(unit.count * unit.element.bits // 8)
        if size <= 4 and self._for_results:
            return self._half(unit.element, unit.count, is_float=True)
        types = [F32 if is_named else I32] if size <= 4 else [F64 if is_named else I64] * (size // 8)
        return Carrier(unit.element, self._slots(types, 16 if size > 8 and is_named else 8), unit.count)

    def add(self, parameter: Parameter, is_named: bool = True) -> None:
        """Assign the places of the next parameter."""
        if "nest" in parameter.attributes:
            raise InputError("the attribute 'nest' is not supported on this target")
        if parameter.by_value:
            size, alignment = self._layout.size(parameter.pointee), parameter.alignment
            self.end = max(self.end, ARGUMENT_HOMES)
            offset = self._take(align_up(size, 8), max(alignment or self._layout.alignment(parameter.pointee), 8))
            self.carriers.append(Carrier(PTR, (Place(I8, offset=offset - ARGUMENT_HOMES),), copy_size=size))
            return
        for unit in units(parameter.type):
            if isinstance(unit, VectorType) and unit.element.bits in (8, 16, 32, 64):
                self.carriers.append(self._vector(unit, is_named))
                continue
            for leaf in unit.scalars():
                carrier = self._scalar(leaf, parameter.attributes, is_named)
                self.carriers.append(carrier)


# How SPARC V9 passes C's structs: a small one as it lies in memory, with its float members in float registers.


LARGEST_ARGUMENT: Final = 16
LARGEST_RESULT: Final = 32


def _floats(type_: Type, start: int, layout: DataLayout) -> dict[int, Type]:
    """The float members of a struct, by offset. Those in an array are left out, since they travel as integers."""
    if not isinstance(type_, StructType):
        return {start: type_} if type_.is_float and not start % layout.size(type_) else {}
    members = zip(layout.field_offsets(type_), type_.fields, strict=True)
    return {at: found for offset, member in members for at, found in _floats(member, start + offset, layout).items()}


def _passing(type_: Type, largest: int, layout: DataLayout) -> Passing:
    """How a value is passed: as it is, in memory if it is larger than a limit, or as a struct of its slots."""
    if not type_.depth:
        return Passing()
    if layout.size(type_) > largest:
        return Passing(in_memory=True)
    floats, parts, offset = _floats(type_, 0, layout), [], 0
    while offset < layout.size(type_) or offset % 8:
        shares_its_slot = offset % 8 or floats.get(offset + 4) is F32
        parts.append(floats.get(offset, I32 if shares_its_slot else I64))
        offset += layout.size(parts[-1])
    return Passing(StructType(parts), attribute="inreg")


def _c_result(type_: Type, layout: DataLayout) -> Passing:
    return _passing(type_, LARGEST_RESULT, layout)


def _c_arguments(types: list[Type], named: int, hidden_result: bool, layout: DataLayout) -> list[Passing]:
    slot, passings = int(hidden_result), []
    for type_ in types:
        passing = _passing(type_, LARGEST_ARGUMENT, layout)
        padded = not passing.in_memory and layout.alignment(type_) > 8 and slot % 2 == 1
        slot += padded + (1 if passing.in_memory else -(-layout.size(type_) // 8))
        passings.append(passing._replace(padded=padded))
    return passings


class SystemV(Abi):
    def __init__(self) -> None:
        self.triple = "sparc64-unknown-linux-gnu"
        self.layout = "E-m:e-i64:64-n32:64-S128"
        self.registers = REGISTERS
        self.guard_operation = "STACK_GUARD"
        self.object_format = ELF
        self.c = CAbi(64, _c_result, _c_arguments)

    def plan_call(self, signature: Signature, layout: DataLayout, incoming: bool) -> CallPlan:
        if signature.convention == STG:  # BaseReg, Sp, Hp, SpLim, and R1 to R6, all in one window
            return plan_in_registers(signature, INS[:4] + LOCALS[:6], DOUBLES[1:7])
        plan, integers = CallPlan(callee_pops=signature.convention == "tailcc"), (INS if incoming else OUTS)[:6]
        arguments, results = (
            _Assigner(integers, layout, for_results=False),
            _Assigner(integers, layout, for_results=True),
        )
        results.add(signature.result)
        if any(place.register == ON_STACK for carrier in results.carriers for place in carrier.places):
            plan.result_pointer, arguments.end = Place(PTR, integers[0]), 8
        else:
            plan.results = results.carriers
        for index, parameter in enumerate(signature.parameters):
            arguments.add(parameter, signature.fixed_count is None or index < signature.fixed_count)
        plan.arguments = arguments.carriers
        plan.stack_size = align_up(max(arguments.end - ARGUMENT_HOMES, 0), 16)
        slots = align_up(arguments.end, 8) // 8
        plan.integers_used, plan.floats_used = min(slots, len(integers)), min(slots, len(DOUBLES))
        plan.stack_used = max(8 * slots - ARGUMENT_HOMES, 0)
        return plan

    def unnamed_registers(self, plan: CallPlan, incoming: bool) -> list[Place]:
        return [Place(I64, register) for register in (INS if incoming else OUTS)[plan.integers_used : 6]]

    def start_variadic(self, b: Builder, plan: CallPlan, stack_arguments: Node, starts: list[Node]) -> None:
        """Store the argument registers just below the stack arguments, so that a va_list is a plain pointer."""
        for slot in range(plan.integers_used, 6):
            home = b.offset(stack_arguments, 8 * slot - ARGUMENT_HOMES)
            b.store(home, register_argument(b.graph, Place(I64, INS[slot])), 8)
        first_unnamed = 8 * plan.integers_used + plan.stack_used - ARGUMENT_HOMES
        for start in starts:
            b.before(start).store(start.inputs[0], b.offset(stack_arguments, first_unnamed), 8)

    def expand_variadic(self, b: Builder, node: Node) -> Node | None:
        """Expand a VA_COPY or a VA_ARG. A narrow argument lies at the end of its slot."""
        state = node.inputs[0]
        if node.op == ops.VA_COPY:
            b.store(state, b.load(PTR, node.inputs[1], 8), 8)
            return None
        size, end = store_size(node.type), b.offset(b.load(PTR, state, 8), 8)
        b.store(state, end, 8)
        return b.load(node.type, b.offset(end, -size), size & -size)


ABI: Final = SystemV()
