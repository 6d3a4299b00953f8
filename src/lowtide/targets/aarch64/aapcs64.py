"""AAPCS64: the calling convention as LLVM applies it to IR types, variadic functions, and structs in C."""

from typing import Final

from lowtide.codegen.abi import Abi, Registers
from lowtide.codegen.c_abi import CAbi, Passing
from lowtide.codegen.convention import CallPlan, Carrier, Place
from lowtide.codegen.lowering.calls import register_argument
from lowtide.codegen.stg_convention import plan_in_registers
from lowtide.ir import ops
from lowtide.ir.attributes import PRESERVE_MOST, PRESERVE_NONE, STG, Parameter, Signature
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.layout import DataLayout, align_up, next_power_of_two, store_size
from lowtide.ir.types import F64, F128, I8, I16, I32, I64, I128, PTR, VOID, ArrayType, Type, VectorType, integer, units
from lowtide.support.errors import InputError
from lowtide.targets.aarch64.elf import ELF
from lowtide.targets.aarch64.registers import CYCLE_SCRATCH, FP, HALF_PRESERVED, RESULT_ADDRESS, V, X

_VOLATILE_INTEGERS: Final = (*X[8:16], X[18], *X[7::-1])
_VOLATILE_FLOATS: Final = (*V[:8], *V[16:30])

REGISTERS: Final = Registers(
    order=(_VOLATILE_INTEGERS + X[19:29], _VOLATILE_FLOATS + HALF_PRESERVED),
    preserved=frozenset(X[19:29] + HALF_PRESERVED),
    frame_pointer=FP,
    scratch=(CYCLE_SCRATCH, V[31]),
    exception=(X[0], X[1]),
    reservable={f"+reserve-x{register}": register for register in X},
)

ARGUMENT_REGISTERS: Final = 8  # in each bank
_ARGUMENTS: Final = X[:ARGUMENT_REGISTERS]
_UNPRESERVED_ARGUMENTS: Final = (*X[20:29], *X[:8], *X[10:15])  # of `preserve_none`; compilers differ on any further
_STATIC_CHAIN: Final = X[18]
_TRAMPOLINE: Final = (0x58000091, 0x580000B2, 0xD61F0220, 0)  # ldr x17, .+16; ldr x18, .+20; br x17; and padding

# A va_list is the next stack argument, the end of each bank's save area, and how far before each end to read next.
_NEXT_ON_STACK, _INTEGER_END, _FLOAT_END, _INTEGER_OFFSET, _FLOAT_OFFSET, _LIST_SIZE = 0, 8, 16, 24, 28, 32

Shape = tuple[Type, int, list[Type]]  # a lane type, how many leaves, and the types of their places


def shapes_of(type_: Type, is_extended: bool) -> list[Shape]:
    return [shape for unit in units(type_) for shape in _shapes(unit, is_extended)]


def _shapes(unit: Type, is_extended: bool) -> list[Shape]:
    """How a value is passed. Vectors are widened to fill SIMD registers if they can be, or go by elements."""
    if not isinstance(unit, VectorType):
        if unit.is_integer and unit.bits > 64:
            count = next_power_of_two(unit.bits) // 64
            return [(integer(64 * count), 1, [I64] * count)]
        is_kept = not unit.is_integer or (unit in (I8, I16) and not is_extended)
        lane = unit if is_kept else I32 if unit.bits <= 32 else I64
        return [(lane, 1, [lane])]
    element, count = unit.element, next_power_of_two(unit.count)
    if element.is_integer and unit.count > 1 and element.bits < 64:
        element = integer(max(next_power_of_two(element.bits), 64 // count, 8))
    bits = count * element.bits
    if element.bits not in (8, 16, 32, 64) or (bits > 128 and count != unit.count):
        return _shapes(unit.element, is_extended) * unit.count
    return [(element, unit.count, [F64] if bits <= 64 else [F128] * (bits // 128))]


class Assigner:
    """Gives out the registers and stack slots of a call, in order."""

    def __init__(self, integers: tuple[int, ...]) -> None:
        self.banks = integers, V[:ARGUMENT_REGISTERS]
        self.used = [0, 0]  # by whether they are floats
        self.stack = 0
        self.slot_size = 8  # the least room and alignment of an argument on the stack
        self.pair_alignment = 2  # in registers, of what is aligned to 16 bytes

    def start_unnamed(self) -> None:
        """Note that the remaining arguments are variadic, which the standard does not treat apart."""

    def shapes(self, parameter: Parameter) -> list[Shape]:
        return shapes_of(parameter.type, "signext" in parameter.attributes or "zeroext" in parameter.attributes)

    def _on_stack(self, size: int, alignment: int) -> int:
        """Take room among the stack arguments, and give its offset."""
        offset = align_up(self.stack, max(alignment, self.slot_size))
        self.stack = offset + align_up(size, self.slot_size)
        return offset

    def _assign_together(self, types: list[Type], alignment: int) -> list[Place]:
        """Assign places of one type: all in registers, or all on the stack, which closes that bank's registers."""
        is_float, size = types[0].is_float, store_size(types[0])
        first = align_up(self.used[is_float], self.pair_alignment if alignment >= 16 and not is_float else 1)
        bank = self.banks[is_float]
        self.used[is_float] = min(first + len(types), len(bank))
        if first + len(types) <= len(bank):
            return [Place(type_, bank[first + index]) for index, type_ in enumerate(types)]
        start = self._on_stack(size * len(types), min(alignment or size, 16))
        return [Place(type_, offset=start + index * size) for index, type_ in enumerate(types)]

    def carriers(self, parameter: Parameter, layout: DataLayout) -> list[Carrier]:
        """Assign the places of one parameter. The members of a homogeneous aggregate stay together."""
        words = parameter.attributes
        if parameter.by_value:
            size = layout.size(parameter.pointee)
            alignment = parameter.alignment or layout.alignment(parameter.pointee)
            offset = self._on_stack(align_up(size, 8), max(alignment, 8))
            return [Carrier(PTR, (Place(I8, offset=offset),), copy_size=size)]
        if "sret" in words or "nest" in words:
            return [Carrier(PTR, (Place(PTR, RESULT_ADDRESS if "sret" in words else _STATIC_CHAIN),))]
        shapes = self.shapes(parameter)
        is_homogeneous = isinstance(parameter.type, ArrayType) and shapes[1:] == shapes[:-1]
        carriers = []
        for group in [shapes] if shapes and is_homogeneous else [[shape] for shape in shapes]:
            stated = parameter.alignment if is_homogeneous else 0  # which for a packed struct is less than its members'
            alignment = stated or (16 if group[0][0].bits > 64 else 0)
            places = iter(self._assign_together([type_ for _, _, types in group for type_ in types], alignment))
            for lane, count, types in group:
                carriers.append(Carrier(lane, tuple(next(places) for _ in types), count, "signext" in words))
        return carriers


# AAPCS64's classification of C's structs: homogeneous aggregates of floats, small ones, and those passed by reference.


def _classify(type_: Type, layout: DataLayout) -> Passing:
    """Recast a struct as an array, which the code generator keeps wholly in registers or wholly on the stack."""
    if not type_.depth:
        return Passing()
    leaves = type_.leaves() if type_.leaf_count <= 4 else []
    if len(set(leaves)) == 1 and leaves[0].is_float:
        return Passing(ArrayType(leaves[0], len(leaves)))
    size = layout.size(type_)
    if size > 16:
        return Passing(in_memory=True)
    return Passing(I128 if layout.alignment(type_) == 16 else ArrayType(I64, align_up(size, 8) // 8))


def _c_arguments(types: list[Type], named: int, hidden_result: bool, layout: DataLayout) -> list[Passing]:
    return [_classify(type_, layout) for type_ in types]


class Aapcs64(Abi):
    """The procedure call standard, as Linux uses it."""

    def __init__(self) -> None:
        self.triple = "aarch64-unknown-linux-gnu"
        self.layout = "e-m:e-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-Fn32"
        self.registers = REGISTERS
        self.conventions = (*self.conventions, PRESERVE_MOST, PRESERVE_NONE)
        self.object_format = ELF
        self.c = CAbi(0, _classify, _c_arguments)

    def assigner(self, integers: tuple[int, ...]) -> Assigner:
        return Assigner(integers)

    def plan_call(self, signature: Signature, layout: DataLayout, incoming: bool) -> CallPlan:
        if signature.convention == STG:  # BaseReg, Sp, Hp, SpLim, and R1 to R6
            return plan_in_registers(signature, (*X[19:22], X[28], *X[22:28]), V[8:14])
        plan, results = CallPlan(callee_pops=signature.convention == "tailcc"), self.assigner(_ARGUMENTS)
        arguments = self.assigner(_UNPRESERVED_ARGUMENTS if signature.convention == PRESERVE_NONE else _ARGUMENTS)
        plan.results = results.carriers(signature.result, layout)
        if results.stack:
            plan.results, plan.result_pointer = [], Place(PTR, RESULT_ADDRESS)
        for index, parameter in enumerate(signature.parameters):
            if index == signature.fixed_count:
                arguments.start_unnamed()
            plan.arguments += arguments.carriers(parameter, layout)
        plan.stack_size = align_up(arguments.stack, 16)
        plan.stack_used = align_up(arguments.stack, 8)
        plan.integers_used, plan.floats_used = arguments.used
        if signature.convention == PRESERVE_MOST:
            plan.preserved, plan.may_be_jump = REGISTERS.preserved.union(X[9:16]), False
        elif signature.convention == PRESERVE_NONE:
            if signature.variadic or (plan.stack_used and plan.integers_used == len(_UNPRESERVED_ARGUMENTS)):
                raise InputError(f"so many arguments are not supported in the convention '{PRESERVE_NONE}'")
            plan.preserved = frozenset()
        return plan

    def unnamed_registers(self, plan: CallPlan, incoming: bool) -> list[Place]:
        integers = [Place(I64, register) for register in X[plan.integers_used : ARGUMENT_REGISTERS]]
        return integers + [Place(F128, register) for register in V[plan.floats_used : ARGUMENT_REGISTERS]]

    def write_trampoline(self, b: Builder, at: Node, function: Node, chain: Node) -> None:
        """Store 32 bytes: the code, and the two addresses that it loads."""
        offset = 0
        for part in (*[b.const(I32, instruction) for instruction in _TRAMPOLINE], function, chain):
            b.store(b.offset(at, offset), part, 4)
            offset += store_size(part.type)
        b.call_library("__clear_cache", VOID, [at, b.offset(at, offset)])

    def start_variadic(self, b: Builder, plan: CallPlan, stack_arguments: Node, starts: list[Node]) -> None:
        """Save the unnamed argument registers of both banks, and fill in the va_list at each VA_START."""
        fields = {_NEXT_ON_STACK: b.offset(stack_arguments, plan.stack_used)}
        for type_, registers, end_field, offset_field in (
            (I64, X[plan.integers_used : ARGUMENT_REGISTERS], _INTEGER_END, _INTEGER_OFFSET),
            (F128, V[plan.floats_used : ARGUMENT_REGISTERS], _FLOAT_END, _FLOAT_OFFSET),
        ):
            step = store_size(type_)
            size = align_up(step * len(registers), 16)
            end = b.offset(b.graph.slot(size, 16), size)
            for index, register in enumerate(registers, -len(registers)):
                b.store(b.offset(end, step * index), register_argument(b.graph, Place(type_, register)), step)
            fields |= {end_field: end, offset_field: b.const(I32, -step * len(registers))}
        for start in starts:
            for offset, value in sorted(fields.items()):
                b.before(start).store(b.offset(start.inputs[0], offset), value, 4)

    def expand_variadic(self, b: Builder, node: Node) -> Node | None:
        """Expand a VA_COPY, or a VA_ARG, which reads from a save area until that runs out and then from the stack."""
        state, type_ = node.inputs[0], node.type
        if node.op == ops.VA_COPY:
            b.copy_memory(state, node.inputs[1], _LIST_SIZE, 8)
            return None
        end_field, offset_field = (_FLOAT_END, _FLOAT_OFFSET) if type_.is_float else (_INTEGER_END, _INTEGER_OFFSET)
        offset, on_stack = b.load(I32, b.offset(state, offset_field), 4), b.load(PTR, state, 8)
        in_register = b.is_negative(offset)
        saved = b.offset(b.load(PTR, b.offset(state, end_field), 8), b.resize(offset, I64, signed=True))
        b.store(
            b.offset(state, offset_field), b.select(in_register, b.add(offset, 16 if type_.is_float else 8), offset), 4
        )
        b.store(state, b.select(in_register, on_stack, b.offset(on_stack, 8)), 8)
        return b.load(type_, b.select(in_register, saved, on_stack), 8)


ABI: Final = Aapcs64()
