"""Apple's variant of AAPCS64, for macOS.

The system owns x18. Named arguments on the stack are packed at their own alignments, and an `i128` may start in an
odd register. Every variadic argument is on the stack, so a `va_list` is one pointer. Whoever passes or returns a
narrow integer extends it. (`long double` is `double`, which is for a front end to say.)
"""

from typing import Final

from lowtide.codegen.abi import Abi
from lowtide.codegen.convention import CallPlan, Carrier, Place
from lowtide.ir import ops
from lowtide.ir.attributes import CXX_FAST_TLS, Parameter, Signature
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.layout import DataLayout, align_up, store_size
from lowtide.ir.types import F64, I1, I8, I16, I64, PTR, integer
from lowtide.objects.model import ObjectFormat
from lowtide.support.errors import InputError
from lowtide.targets.aarch64.aapcs64 import REGISTERS, Aapcs64, Assigner, Shape, shapes_of
from lowtide.targets.aarch64.elf import ELF
from lowtide.targets.aarch64.macho import MACHO
from lowtide.targets.aarch64.registers import V, X

_PLATFORM_REGISTER: Final = X[18]
_REGISTERS: Final = REGISTERS.left_by(frozenset([f"+reserve-x{_PLATFORM_REGISTER}"]))
# What the functions that lead to C++'s thread-local variables preserve: of the float registers, the low 64 bits.
_KEPT_BY_TLS_WRAPPERS: Final = REGISTERS.preserved.union(X[1:9], X[10:15], V)
_VARIADIC_SLOT: Final = 8


class _PackingAssigner(Assigner):
    def __init__(self, integers: tuple[int, ...]) -> None:
        super().__init__(integers)
        self.slot_size, self.pair_alignment = 1, 1
        self._is_variadic = False

    def start_unnamed(self) -> None:
        self.slot_size, self._is_variadic = _VARIADIC_SLOT, True
        self.used = [len(bank) for bank in self.banks]

    def shapes(self, parameter: Parameter) -> list[Shape]:
        """A narrow scalar is widened if it is variadic, and is left narrow if it is named and on the stack."""
        type_ = parameter.type
        if self._is_variadic and 0 < type_.bits < 64 and not type_.is_vector:
            lane = F64 if type_.is_float else I64
        elif type_ in (I1, I8, I16) and self.used[False] == len(self.banks[False]):
            lane = integer(8 * store_size(type_))
        else:
            return shapes_of(type_, is_extended=True)
        return [(lane, 1, [lane])]

    def carriers(self, parameter: Parameter, layout: DataLayout) -> list[Carrier]:
        if "nest" in parameter.attributes:
            raise InputError("'nest' is not supported on this target")
        return super().carriers(parameter, layout)


class Apple(Aapcs64):
    def __init__(self, object_format: ObjectFormat) -> None:
        super().__init__()
        self.system = "darwin"
        self.triple = "arm64-apple-macosx11.0.0"
        self.layout = "e-m:o-i64:64-i128:128-n32:64-S128-Fn32"
        self.registers = _REGISTERS
        self.conventions = (*self.conventions, CXX_FAST_TLS)
        self.object_format = object_format
        self.c = self.c._replace(extended_to=32)
        self.maths_library = self.binds_locally = ()  # it is part of the C library, and a dylib always does
        self.widest_variadic = 128
        self.renamed_routines = (("exp10", "__exp10"), ("exp10f", "__exp10f"))

    def for_loading(self) -> Abi:
        return _LOADABLE

    def assigner(self, integers: tuple[int, ...]) -> Assigner:
        return _PackingAssigner(integers)

    def plan_call(self, signature: Signature, layout: DataLayout, incoming: bool) -> CallPlan:
        plan = super().plan_call(signature, layout, incoming)
        if signature.convention == CXX_FAST_TLS:
            if signature.parameters or signature.result.type.leaves() not in ([], [PTR]):
                raise InputError(f"the convention '{CXX_FAST_TLS}' takes no arguments, and gives only a pointer")
            plan.preserved = _KEPT_BY_TLS_WRAPPERS if incoming else None  # a caller counts only on the usual ones
            plan.may_be_jump = False
        return plan

    def unnamed_registers(self, plan: CallPlan, incoming: bool) -> list[Place]:
        return []

    def write_trampoline(self, b: Builder, at: Node, function: Node, chain: Node) -> None:
        raise InputError("trampolines are not supported on this target")

    def start_variadic(self, b: Builder, plan: CallPlan, stack_arguments: Node, starts: list[Node]) -> None:
        for start in starts:
            b.before(start).store(start.inputs[0], b.offset(stack_arguments, plan.stack_used), 8)

    def expand_variadic(self, b: Builder, node: Node) -> Node | None:
        state, type_ = node.inputs[0], node.type
        if node.op == ops.VA_COPY:
            b.store(state, b.load(PTR, node.inputs[1], 8), 8)
            return None
        size, at = align_up(store_size(type_), _VARIADIC_SLOT), b.load(PTR, state, 8)
        if size > _VARIADIC_SLOT:
            at = b.offset(at, b.and_(b.negate(b.to_bits(at)), size - 1))
        b.store(state, b.offset(at, size), 8)
        if type_.is_float and type_.bits < 64:
            return b.convert(ops.FPTRUNC, b.load(F64, at, 8), type_)
        return b.load(type_, at, 8)


ABI: Final = Apple(MACHO)
_LOADABLE: Final = Apple(ELF)  # which is all that the loader reads
