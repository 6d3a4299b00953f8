"""The AArch64 target, put together."""

from functools import cache
from typing import TYPE_CHECKING, Final

from lowtide.codegen.abi import Abi
from lowtide.codegen.frame import Frame
from lowtide.codegen.machine import Address, Instr, MachineFunction, based
from lowtide.codegen.select import Selection, Selector
from lowtide.codegen.target import NO_FEATURES, PORTABLE_INSTRUCTIONS, Abilities, RoundingField, Target
from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Node
from lowtide.ir.intrinsic import CHANGES_ROUNDING, Intrinsic
from lowtide.ir.processor import Processor, vector_cost_table
from lowtide.ir.requests import BRANCH_TARGETS, SHADOW_STACK, SIGNED_RETURNS
from lowtide.ir.types import F32, F64, I64
from lowtide.objects.model import MACH_O, Branch, Machine, Unwind
from lowtide.targets.aarch64.features import features_for
from lowtide.targets.aarch64.fields import APPLE_MODES, DISPLACEMENTS, OPPOSITES
from lowtide.targets.aarch64.frame import AArch64Frame
from lowtide.targets.aarch64.instructions import INSTRUCTIONS
from lowtide.targets.aarch64.macros import UPDATES, make
from lowtide.targets.aarch64.registers import DWARF_SP, LR, register_name
from lowtide.targets.aarch64.selector import AArch64Selector
from lowtide.targets.risc.forms import reach
from lowtide.targets.risc.target import RiscTarget

if TYPE_CHECKING:
    from lowtide.codegen.assembly.syntax import AssemblySyntax

_NOP: Final = bytes.fromhex("1F2003D5")
# The registers x10 to x15 and x18 to x28 can be reserved, since they have no part in calls or in macros.
_REFUSED_FEATURES: Final = (
    r"-fp-armv8|-neon|\+tagged-globals|\+(?:call-saved|fix-cortex|harden-sls|tpidr)[^,]*"
    r"|\+reserve-(?!x(?:1[0-589]|2[0-8])\b)[^,]*"
)
_REVERSALS: Final = [f"bitreverse.{type_}" for type_ in ("i32", "i64", "v8i8", "v16i8")]  # which `rbit` does
_BTI_CALL, _BTI_JUMP = 34, 36  # hints, so that a processor without them does nothing
_INTEGERS: Final = "i8 i16 i32 i64"
_VECTOR_COSTS: Final = vector_cost_table(
    ("add sub and or xor shl lshr ashr eq slt sle ult ule select", _INTEGERS, 1),
    ("abs sadd_sat uadd_sat ssub_sat usub_sat", _INTEGERS, 1),
    ("mul smin smax umin umax uavg ctlz", "i8 i16 i32", 1),
    ("mul", "i64", 7),
    ("umulh smulh", "i8 i16 i32", 3),
    ("ctpop", _INTEGERS, 3),
    ("signs", _INTEGERS, 4),
    ("fadd fsub fmul fdiv fsqrt fneg fabs foeq folt fole select", "f32 f64", 1),
    ("fma floor ceil roundzero round roundeven rint nearbyint", "f32 f64", 1),
    ("fmin fmax", "f32 f64", 2),
    ("zext sext", "i8>i16 i16>i32 i32>i64", 1),
    ("trunc", "i16>i8 i32>i16 i64>i32", 1),
    ("sitofp uitofp", "i32>f32 i32>f64 i64>f64", 1),
    ("fptosi fptoui", "f32>i32 f64>i32 f64>i64", 1),
    ("fpext", "f32>f64", 1),
    ("fptrunc", "f64>f32", 1),
)


class AArch64Target(RiscTarget):
    def __init__(self, abi: Abi, features: frozenset[str], is_strictly_aligned: bool) -> None:
        super().__init__(abi, INSTRUCTIONS)
        self.features = features
        self.name = "aarch64"
        self.machine = Machine(
            big_endian=False,
            patches={field.relocation: field.patch for field in DISPLACEMENTS.values()},
            padding=lambda count: bytes(count % 4) + _NOP * (count // 4),
            code_unit=4,
            return_address=LR,
            initial_unwind=(Unwind("def_cfa", (DWARF_SP, 0)),),
        )
        self.abilities = Abilities(
            lacks={},
            hard_floats=(F32, F64),
            atomic_updates=frozenset(UPDATES),
            widest_move=I64,  # two of which become a pair
            unaligned_access=not is_strictly_aligned,
            strictest_alignment=16,
            rounding=RoundingField("READ_FPCR", stores=False, shift=22, modes=(1, 2, 3, 0)),
            converts_halves=(F32, F64),
        )
        self.processor = Processor(
            features=features,
            swaps_unaligned_words=True,
            vector_bits=128,
            vector_costs=_VECTOR_COSTS,
            refused_features=_REFUSED_FEATURES,
            protections={name: name for name in (BRANCH_TARGETS, SIGNED_RETURNS, SHADOW_STACK)},
            widest_variadic=abi.widest_variadic,
        )

    def intrinsic(self, name: str, attributes: frozenset[str]) -> Intrinsic | None:
        if not name.startswith(("aarch64.", *PORTABLE_INSTRUCTIONS)) and name not in _REVERSALS:
            return None
        from lowtide.targets.aarch64.intrinsics.lookup import find  # whose tables most compiles never need

        return find(name, features_for(attributes), CHANGES_ROUNDING in attributes)

    def selector(self, selection: Selection) -> Selector:
        return AArch64Selector(selection)

    def vector_idiom(self, builder: Builder, node: Node) -> Node | None:
        if node.op != ops.PARTIAL_SUMS and node.op != ops.LANE:
            return None
        from lowtide.targets.aarch64.reductions import across_lanes, in_pairs  # which most compiles never need

        return across_lanes(builder, node) if node.op == ops.LANE else in_pairs(builder, node)

    def frame(self, machine: MachineFunction, fuel: Fuel) -> Frame:
        return AArch64Frame(machine, fuel)

    def branch(self, test: Instr | None, inverted: bool, label: str, with_text: bool) -> Branch:
        """Encode a branch's near and far forms. The far one is the opposite branch, over a jump."""
        jump = make("B", [], [], address=Address(symbol=label))
        if test is None:
            code = self.assemble([jump], with_text)
            return Branch(label, code, code, reach(26))
        near, over = test.copy(), test.copy()
        near.address, over.address = jump.address, Address(8)
        (near if inverted else over).condition = OPPOSITES[test.condition]
        short, long = (self.assemble(instrs, with_text) for instrs in ([near], [over, jump]))
        return Branch(label, short, long, reach(14 if test.form is INSTRUCTIONS.forms["TB"] else 19))

    def text(self, instr: Instr) -> list[str]:
        format_, address = self.abi.object_format, instr.address
        if format_.name == MACH_O and address is not None and address.symbol:
            has_mode = address.mode or instr.form is INSTRUCTIONS.forms["ADRP"]
            instr = instr.copy()
            instr.address = based(
                address.offset, APPLE_MODES[address.mode] if has_mode else "", format_.mangle(address.symbol)
            )
        return super().text(instr)

    def assembly_syntax(self) -> "AssemblySyntax":
        from lowtide.targets.aarch64.assembly import AArch64Syntax, AppleSyntax  # which most compiles never need

        format_ = self.abi.object_format
        return AppleSyntax(format_) if self.abi.system == "darwin" else AArch64Syntax()

    def register_name(self, register: int) -> str:
        return register_name(register, 8)

    def for_function(self, attributes: frozenset[str]) -> Target:
        return _target_with(self.abi, features_for(attributes), "+strict-align" in attributes)

    def branch_target(self, of_call: bool) -> list[Instr]:
        return [make("HINT", [], [], immediate=_BTI_CALL if of_call else _BTI_JUMP)]

    def trap(self) -> Instr:
        return make("BRK", [], [], immediate=1)


@cache
def _target_with(abi: Abi, features: frozenset[str], is_strictly_aligned: bool) -> Target:
    return AArch64Target(abi, features, is_strictly_aligned)


def target_for(abi: Abi) -> Target:
    return _target_with(abi, NO_FEATURES, False)
