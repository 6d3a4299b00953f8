"""The x86-64 target, put together."""

from functools import cache
from typing import TYPE_CHECKING, Final

from lowtide.codegen.abi import Abi
from lowtide.codegen.frame import Frame
from lowtide.codegen.machine import Instr, MachineFunction
from lowtide.codegen.select import Selection, Selector
from lowtide.codegen.target import NATIVE, PORTABLE_INSTRUCTIONS, Abilities, RoundingField, Target
from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Node
from lowtide.ir.intrinsic import CHANGES_ROUNDING, Intrinsic
from lowtide.ir.types import F32, F64, F80, F128, I32, I64
from lowtide.objects.model import Branch, Code, Machine, Unwind
from lowtide.support.host import SYSTEM
from lowtide.targets.x86_64 import encoding, jumps
from lowtide.targets.x86_64.cpus import AVX512, CPUS, argument_bits, features_for, features_of
from lowtide.targets.x86_64.features import processor_with
from lowtide.targets.x86_64.frame import X86Frame
from lowtide.targets.x86_64.instructions import FORMS
from lowtide.targets.x86_64.registers import DWARF_NUMBERS, RSP, register_name, with_avx
from lowtide.targets.x86_64.rules import rules_with
from lowtide.targets.x86_64.selector import X86Selector

if TYPE_CHECKING:
    from lowtide.codegen.assembly.syntax import AssemblySyntax

_RETURN_ADDRESS: Final = 16
_NOPS: Final = [
    bytes.fromhex(nop)
    for nop in ",90,6690,0F1F00,0F1F4000,0F1F440000,660F1F440000,0F1F8000000000,0F1F840000000000".split(",")
]


def _restore_stack(call: Instr) -> Instr:
    """The instruction that must directly follow a call whose callee takes its arguments off the stack."""
    return Instr(FORMS["SUB_i"], [RSP], [RSP], 8, call.stack_given_up)


class X86Target(Target):
    def __init__(self, abi: Abi, features: frozenset[str], argument_bits: int) -> None:
        super().__init__(abi)
        self.features = features
        self.cpus = (*CPUS, NATIVE)
        self._by_attributes: dict[frozenset[str], Target] = {}
        if "avx" in features:
            self.registers = with_avx(abi.registers, AVX512 in features)
        self._rules = rules_with(features)
        self.name = "x86_64"
        self.machine = Machine(
            big_endian=False,
            patches=encoding.PATCHES,
            padding=lambda count: _NOPS[8] * (count // 8) + _NOPS[count % 8],
            code_unit=1,
            return_address=_RETURN_ADDRESS,
            initial_unwind=(Unwind("def_cfa", (DWARF_NUMBERS[RSP], 8)), Unwind("offset", (_RETURN_ADDRESS, -8))),
        )
        lacking = [ops.UITOFP, ops.FPTOUI] if "popcnt" in features else [ops.UITOFP, ops.FPTOUI, ops.CTPOP]
        self.abilities = Abilities(
            lacks=dict.fromkeys(lacking, (I32, I64)),
            hard_floats=(F32, F64, F80),
            converts_halves=(F32,) if "f16c" in features else (),
            atomic_updates=frozenset(["xchg", "add", "sub"]),
            widest_move=F128,
            unaligned_access=True,
            rounding=RoundingField("STMXCSR", stores=True, shift=13, modes=(1, 3, 2, 0)),
        )
        self.processor = processor_with(features, argument_bits)
        self.function_alignment = self.loop_alignment = 16

    def for_cpu(self, name: str) -> Target:
        if name != NATIVE:
            return _target_for(self.abi, features_of(name))
        from lowtide.targets.x86_64.native import native_features  # ctypes is slow to import

        return _target_for(self.abi, native_features(SYSTEM))

    def for_function(self, attributes: frozenset[str]) -> Target:
        if attributes not in self._by_attributes:
            self._by_attributes[attributes] = _target_for(self.abi, self.features, attributes)
        return self._by_attributes[attributes]

    def selector(self, selection: Selection) -> Selector:
        if not selection.schedule.graph.vectors_are_legal:
            return X86Selector(selection, self._rules, self.features, self.registers)
        from lowtide.targets.x86_64.vector_selector import VectorSelector  # whose tables most compiles never need

        return VectorSelector(selection, self._rules, self.features, self.registers)

    def intrinsic(self, name: str, attributes: frozenset[str]) -> Intrinsic | None:
        if not name.startswith(("x86.", "masked.expandload", *PORTABLE_INSTRUCTIONS)):
            return None
        from lowtide.targets.x86_64.intrinsics.lookup import find  # whose tables most compiles never need

        return find(name, self.for_function(attributes).features, CHANGES_ROUNDING in attributes)

    def vector_idiom(self, builder: Builder, node: Node) -> Node | None:
        if node.op != ops.PARTIAL_SUMS and node.op != ops.MUL and node.op != ops.BUILD:
            return None
        from lowtide.targets.x86_64.idioms import idiom_for

        return idiom_for(builder, node, self.processor)

    def frame(self, machine: MachineFunction, fuel: Fuel) -> Frame:
        if self.abi.system == "windows":
            from lowtide.targets.x86_64.windows_frame import WindowsFrame

            return WindowsFrame(machine, fuel, "avx" in self.features)
        return X86Frame(machine, fuel, "avx" in self.features)

    def encode(self, instr: Instr, code: Code) -> None:
        encoding.encode(instr, code)
        if instr.stack_given_up and instr.form.is_call:
            encoding.encode(_restore_stack(instr), code)

    def text(self, instr: Instr) -> list[str]:
        after = encoding.text(_restore_stack(instr)) if instr.stack_given_up and instr.form.is_call else []
        return encoding.text(instr) + after

    def branch(self, test: Instr | None, inverted: bool, label: str, with_text: bool) -> Branch:
        return jumps.branch(test, inverted, label, with_text)

    def assembly_syntax(self) -> "AssemblySyntax":
        from lowtide.targets.x86_64.assembly import X86Syntax  # which most compiles never need

        return X86Syntax(self.features)

    def register_name(self, register: int) -> str:
        return register_name(register).removeprefix("%")

    def branch_target(self, of_call: bool) -> list[Instr]:
        return [Instr(FORMS["ENDBR64"], [], [])]

    def trap(self) -> Instr:
        return Instr(FORMS["UD2"], [], [])


@cache
def _target_with(abi: Abi, features: frozenset[str], argument_bits: int) -> X86Target:
    return X86Target(abi, features, argument_bits)


def _target_for(abi: Abi, assumed: frozenset[str], attributes: frozenset[str] = frozenset()) -> X86Target:
    """The one target for a function with these attributes, in a module that may assume these features."""
    bits = argument_bits(attributes, assumed)
    return _target_with(abi.with_vector_bits(bits), features_for(attributes, assumed), bits)


def target_for(abi: Abi) -> Target:
    return _target_for(abi, frozenset())
