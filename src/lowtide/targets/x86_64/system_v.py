"""The System V ABI: the calling convention as LLVM applies it to IR types, variadic functions, and structs in C."""

from typing import Final

from lowtide.codegen.abi import Abi, Registers
from lowtide.codegen.c_abi import CAbi, Passing
from lowtide.codegen.convention import CallPlan, Carrier, Place
from lowtide.codegen.lowering.calls import register_argument
from lowtide.codegen.stg_convention import plan_in_registers
from lowtide.ir import ops
from lowtide.ir.attributes import PRESERVE_MOST, PRESERVE_NONE, STG, WIN64, Parameter, Signature
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.layout import DataLayout, align_up, next_power_of_two, store_size
from lowtide.ir.requests import NON_LEAF_FRAME_POINTER, REALIGN_STACK, RESERVED_FRAME_POINTER
from lowtide.ir.types import (
    F32,
    F64,
    F80,
    F128,
    I8,
    I16,
    I32,
    I64,
    PTR,
    StructType,
    Type,
    integer,
    units,
)
from lowtide.support.errors import InputError
from lowtide.targets.x86_64.elf import ELF
from lowtide.targets.x86_64.registers import (
    BASE_POINTER,
    CYCLE_SCRATCH,
    MEMORY_SCRATCH,
    R8,
    R9,
    R10,
    R11,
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
from lowtide.targets.x86_64.vector_groups import groups

INTEGER_ARGUMENTS: Final = (RDI, RSI, RDX, RCX, R8, R9)
FLOAT_ARGUMENTS: Final = XMM[:8]
UNPRESERVED_ARGUMENTS: Final = (R12, R13, R14, R15, *INTEGER_ARGUMENTS, R11, RAX)  # of `preserve_none`
STG_ARGUMENTS: Final = (R13, RBP, R12, R15, RBX, R14, RSI, RDI, R8, R9)  # BaseReg, Sp, Hp, SpLim, and R1 to R6
GHC_ARGUMENTS: Final = (*STG_ARGUMENTS[:3], *STG_ARGUMENTS[4:], R15)

REGISTERS: Final = Registers(
    order=((RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11, RBX, RBP, R14, R15, R12, R13), XMM[:14]),
    preserved=frozenset([RBX, RBP, R12, R13, R14, R15]),
    frame_pointer=RBP,
    scratch=(CYCLE_SCRATCH, CYCLE_SCRATCH),
    exception=(RAX, RDX),
    reservable={NON_LEAF_FRAME_POINTER: RBP, RESERVED_FRAME_POINTER: RBP, REALIGN_STACK: BASE_POINTER},
    spare=(MEMORY_SCRATCH, CYCLE_SCRATCH),
)

# A va_list is two offsets into the register save area, the next stack argument, and that area.
_INTEGER_AREA: Final = 8 * len(INTEGER_ARGUMENTS)
_SAVE_AREA: Final = _INTEGER_AREA + 16 * len(FLOAT_ARGUMENTS)
_NEXT_ON_STACK, _SAVED = 8, 16


class _Assigner:
    """Hands out the registers and the stack for one call's arguments, or for its results."""

    def __init__(
        self, vector_bits: int, integers: tuple[int, ...], floats: tuple[int, ...], x87: tuple[int, ...] = ()
    ) -> None:
        self.vector_bits = vector_bits
        self.takes_wide_vectors = True  # in registers
        self.vector_alignment = 0  # of the stack, for those that go there
        self.integers, self.floats, self.x87 = list(integers), list(floats), list(x87)
        self.for_results = bool(x87)
        self.stack = 0

    def on_stack(self, size: int, alignment: int) -> int:
        offset = align_up(self.stack, max(alignment, 8))
        self.stack = offset + align_up(size, 8)
        return offset

    def places(self, types: list[Type]) -> tuple[Place, ...]:
        if types == [I64, I64] and len(self.integers) < 2:  # an i128 is never split between registers and the stack
            offset = self.on_stack(16, 16)
            return Place(I64, offset=offset), Place(I64, offset=offset + 8)
        return tuple(map(self._place, types))

    def _place(self, type_: Type) -> Place:
        free = self.x87 if type_ is F80 else self.floats if type_.is_float or type_.is_vector else self.integers
        size = next_power_of_two(store_size(type_))
        if type_.is_vector and not (free and self.takes_wide_vectors):
            free, self.vector_alignment = [], max(self.vector_alignment, size)
        return Place(type_, free.pop(0)) if free else Place(type_, offset=self.on_stack(size, size))

    def carriers(self, parameter: Parameter, layout: DataLayout) -> list[Carrier]:
        if parameter.by_value:
            size = layout.size(parameter.pointee)
            offset = self.on_stack(size, parameter.alignment or layout.alignment(parameter.pointee))
            return [Carrier(PTR, (Place(I8, offset=offset),), copy_size=size)]
        if "nest" in parameter.attributes:
            return [Carrier(PTR, (Place(PTR, R10),))]
        carriers = []
        for unit in units(parameter.type):
            for lane, count, types in groups(unit, self.vector_bits):
                if self.for_results and types in ([F32], [F64]) and XMM[1] not in self.floats:
                    lane, types = F80, [F80]  # only two SSE registers return scalars, and then the x87 does
                elif self.for_results and lane is F128 and XMM[1] not in self.floats:
                    self.floats = []
                carriers.append(Carrier(lane, self.places(types), count, "signext" in parameter.attributes))
        return carriers


def _note_preserved(plan: CallPlan, signature: Signature) -> None:
    """Say which registers the callee keeps, and whether a jump could leave the arguments in theirs.

    A jump uses r11 for its target, and r10 to move any stack arguments.
    """
    arguments = [place.register for carrier in plan.arguments for place in carrier.places]
    plan.may_be_jump = R11 not in arguments and not (R10 in arguments and (plan.stack_used or plan.callee_pops))
    if signature.convention == PRESERVE_NONE:
        if signature.variadic:
            raise InputError(f"a variadic function is not supported in the convention '{PRESERVE_NONE}'")
        plan.preserved = frozenset([RBP])
    elif signature.convention == PRESERVE_MOST:
        plan.preserved = frozenset(REGISTERS.order[0]) - {R11, *plan.result_registers()}
        plan.may_be_jump = False


# The System V classification of C's structs: each eight bytes of a small one go in one kind of register.


def _eightbytes(type_: Type, layout: DataLayout) -> list[Type]:
    """The type that carries each eight bytes of a value. There are none if it goes in memory."""
    if layout.size(type_) > 16:
        return []
    members = layout.placed_units(type_)
    halves = [[unit for at, unit in members if start - layout.size(unit) < at < start + 8] for start in (0, 8)]
    return [_carrier(units) for units in halves if units]


def _carrier(units: list[Type]) -> Type:
    if len(units) == 1 and (units[0].is_float or units[0] is PTR):
        return units[0]
    return F64 if all(unit.is_float for unit in units) else I64


def _c_result(type_: Type, layout: DataLayout) -> Passing:
    if not type_.depth:
        return Passing()
    parts = _eightbytes(type_, layout)
    return Passing(StructType(parts)) if parts else Passing(in_memory=True)


def _c_arguments(types: list[Type], named: int, hidden_result: bool, layout: DataLayout) -> list[Passing]:
    integers, floats = len(INTEGER_ARGUMENTS) - hidden_result, len(FLOAT_ARGUMENTS)
    passings = []
    for type_ in types:
        parts = _eightbytes(type_, layout)
        float_parts = sum(part.is_float for part in parts)
        fits = bool(parts) and float_parts <= floats and len(parts) - float_parts <= integers
        if fits:
            integers, floats = integers - len(parts) + float_parts, floats - float_parts
        if not type_.depth:
            passings.append(Passing())
        else:  # a struct is never split between registers and the stack
            passings.append(Passing(StructType(parts)) if fits else Passing(in_memory=True, attribute="byval"))
    return passings


class SystemV(Abi):
    def __init__(self, vector_bits: int) -> None:
        self._vector_bits = vector_bits
        self.triple = "x86_64-unknown-linux-gnu"
        self.ghc_platform = "x86_64-unknown-linux"
        self.layout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
        self.registers = REGISTERS
        self.conventions = (*self.conventions, "ghccc", PRESERVE_MOST, PRESERVE_NONE)
        self._win64: Abi | None = None
        self.guard_operation = "STACK_GUARD"
        self.object_format = ELF
        self.c = CAbi(32, _c_result, _c_arguments)

    def with_vector_bits(self, bits: int) -> Abi:
        return _BY_VECTOR_BITS[bits]

    def for_convention(self, name: str) -> Abi:
        if name != WIN64:
            return super().for_convention(name)
        from lowtide.targets.x86_64.win64 import Win64

        self._win64 = self._win64 or Win64(self, self._vector_bits)
        return self._win64

    def plan_call(self, signature: Signature, layout: DataLayout, incoming: bool) -> CallPlan:
        if signature.convention in (STG, "ghccc"):
            return plan_in_registers(
                signature, STG_ARGUMENTS if signature.convention == STG else GHC_ARGUMENTS, XMM[1:7]
            )
        plan = CallPlan(callee_pops=signature.convention == "tailcc")
        integers = UNPRESERVED_ARGUMENTS if signature.convention == PRESERVE_NONE else INTEGER_ARGUMENTS
        arguments, results = (
            _Assigner(self._vector_bits, integers, FLOAT_ARGUMENTS),
            _Assigner(self._vector_bits, (RAX, RDX, RCX), XMM[:4], (ST0, ST1)),
        )
        arguments.takes_wide_vectors = not signature.variadic
        plan.results = results.carriers(signature.result, layout)
        if results.stack:
            plan.results, [plan.result_pointer] = [], arguments.places([PTR])
        plan.results_must_be_taken = any(carrier.lane is F80 for carrier in plan.results)
        if plan.result_pointer or any("sret" in parameter.attributes for parameter in signature.parameters):
            plan.returned_pointer = Place(PTR, RAX)
        plan.arguments = [
            carrier for parameter in signature.parameters for carrier in arguments.carriers(parameter, layout)
        ]
        plan.stack_size = align_up(arguments.stack, 16)
        plan.stack_alignment = arguments.vector_alignment
        plan.stack_used = arguments.stack
        plan.integers_used = len(integers) - len(arguments.integers)
        plan.floats_used = len(FLOAT_ARGUMENTS) - len(arguments.floats)
        _note_preserved(plan, signature)
        return plan

    def unnamed_registers(self, plan: CallPlan, incoming: bool) -> list[Place]:
        integers = [Place(I64, register) for register in INTEGER_ARGUMENTS[plan.integers_used :]]
        return integers + [Place(F128, register) for register in FLOAT_ARGUMENTS[plan.floats_used :]]

    def write_trampoline(self, b: Builder, at: Node, function: Node, chain: Node) -> None:
        """Store `movabs $function, %r11; movabs $chain, %r10; jmp *%r11`, which is 23 bytes."""
        offset = 0
        for part in (b.const(I16, 0xBB49), function, b.const(I16, 0xBA49), chain, b.const(integer(24), 0xE3FF41)):
            b.store(b.offset(at, offset), part, 1)
            offset += store_size(part.type)

    def start_variadic(self, b: Builder, plan: CallPlan, stack_arguments: Node, starts: list[Node]) -> None:
        integers, floats = plan.integers_used, plan.floats_used
        area = b.graph.slot(_SAVE_AREA, 16)
        saved = [(8 * n, Place(I64, register)) for n, register in enumerate(INTEGER_ARGUMENTS) if n >= integers]
        saved += [
            (_INTEGER_AREA + 16 * n, Place(F128, register)) for n, register in enumerate(FLOAT_ARGUMENTS) if n >= floats
        ]
        for offset, place in saved:
            b.store(b.offset(area, offset), register_argument(b.graph, place), 8)
        fields = {
            0: b.const(I32, 8 * integers),
            4: b.const(I32, _INTEGER_AREA + 16 * floats),
            _NEXT_ON_STACK: b.offset(stack_arguments, plan.stack_used),
            _SAVED: area,
        }
        for start in starts:
            for offset, value in fields.items():
                b.before(start).store(b.offset(start.inputs[0], offset), value, 4)

    def expand_variadic(self, b: Builder, node: Node) -> Node | None:
        state = node.inputs[0]
        if node.op == ops.VA_COPY:
            b.copy_memory(state, node.inputs[1], 24, 8)
            return None
        field, step, limit = (b.offset(state, 4), 16, _SAVE_AREA) if node.type.is_float else (state, 8, _INTEGER_AREA)
        used, on_stack = b.load(I32, field, 4), b.load(PTR, b.offset(state, _NEXT_ON_STACK), 8)
        in_register = b.binary(ops.ULT, used, limit)
        address = b.select(
            in_register, b.offset(b.load(PTR, b.offset(state, _SAVED), 8), b.resize(used, I64)), on_stack
        )
        b.store(field, b.select(in_register, b.add(used, step), used), 4)
        b.store(b.offset(state, _NEXT_ON_STACK), b.select(in_register, on_stack, b.offset(on_stack, 8)), 8)
        return b.load(node.type, address, 8)


_BY_VECTOR_BITS: Final = {bits: SystemV(bits) for bits in (128, 256, 512)}
ABI: Final = _BY_VECTOR_BITS[128]
