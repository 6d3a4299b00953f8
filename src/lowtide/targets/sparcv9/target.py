"""The SPARC V9 target, put together."""

from functools import cache
from typing import TYPE_CHECKING, Final

from lowtide.codegen.abi import Abi
from lowtide.codegen.frame import Frame
from lowtide.codegen.machine import Address, Instr, MachineFunction
from lowtide.codegen.select import Selection, Selector
from lowtide.codegen.target import Abilities, RoundingField, Target
from lowtide.ir import ops
from lowtide.ir.fuel import Fuel
from lowtide.ir.processor import Cost, Processor, scalar_cost_table
from lowtide.ir.types import F32, F64, I32, I64
from lowtide.objects.model import Branch, Machine, Unwind
from lowtide.targets.risc.forms import reach
from lowtide.targets.risc.target import RiscTarget
from lowtide.targets.sparcv9 import quads
from lowtide.targets.sparcv9.fields import ANNULS, DISPLACEMENTS, OPPOSITES, UNLIKELY
from lowtide.targets.sparcv9.frame import SparcFrame
from lowtide.targets.sparcv9.instructions import INSTRUCTIONS
from lowtide.targets.sparcv9.macros import make
from lowtide.targets.sparcv9.registers import BIAS, LINK, SP, WINDOW_SIZE, register_name
from lowtide.targets.sparcv9.selector import SparcSelector

if TYPE_CHECKING:
    from lowtide.codegen.assembly.syntax import AssemblySyntax

_NOP: Final = bytes.fromhex("01000000")
_LACKS: Final = [ops.BY_NAME[name] for name in "ctlz cttz bswap umulh smulh urem srem uitofp fptoui".split()]
_COSTS: Final = scalar_cost_table(("ctlz bswap", Cost(12, 12, 12)), ("cttz", Cost(4, 4, 9)))  # of their expansions


class SparcTarget(RiscTarget):
    def __init__(self, abi: Abi) -> None:
        super().__init__(abi, INSTRUCTIONS)
        self.name = "sparc64"
        self.machine = Machine(
            big_endian=True,
            patches={field.relocation: field.patch for field in DISPLACEMENTS.values()},
            padding=lambda count: bytes(count % 4) + _NOP * (count // 4),
            code_unit=4,
            return_address=LINK,
            initial_unwind=(Unwind("def_cfa", (SP, BIAS)),),
        )
        self.processor = Processor(
            scalar_costs=_COSTS,
            is_never_given_strict_ir=True,
            refused_features=r"\+(?:soft-float|(?:fix|reserve)[^,]*)",
        )
        self.abilities = Abilities(
            lacks=dict.fromkeys(_LACKS, (I32, I64)),
            hard_floats=(F32, F64),
            atomic_updates=frozenset(),
            widest_move=I64,
            unaligned_access=False,
            rounding=RoundingField("STORE_FSR", stores=True, shift=30, modes=(1, 0, 2, 3)),
            stack_bias=BIAS + WINDOW_SIZE,
            library_converts_halves=False,
            narrowest_exchange=32,
            call_float_support=quads.call_support,
        )

    def selector(self, selection: Selection) -> Selector:
        return SparcSelector(selection)

    def frame(self, machine: MachineFunction, fuel: Fuel) -> Frame:
        return SparcFrame(machine, fuel)

    def branch(self, test: Instr | None, inverted: bool, label: str, with_text: bool) -> Branch:
        """Encode a branch's near and far forms.

        The far one is the opposite branch, over a jump. An annulled delay slot goes with the jump.
        """
        address = Address(symbol=label)
        jump = make("B_far", [], [], address=address)
        if test is None:
            near, far = make("B_near", [], [], address=address), [jump]
        else:
            near, over = test.copy(), test.copy()
            near.address, near.delayed = address, test.delayed
            over.address, over.delayed, over.immediate = Address(12), test.delayed, ~test.immediate & UNLIKELY
            (near if inverted else over).condition = OPPOSITES[test.condition]
            if test.immediate & ANNULS:
                jump = make("B_delayed", [], [], address=address)
                over.address, over.delayed, jump.delayed = Address(16), make("NOP", [], []), test.delayed
            far = [over, jump]
        short, long = (self.assemble(instrs, with_text) for instrs in ([near], far))
        return Branch(label, short, long, reach(16 if near.form.name == "B_register" else 19))

    def assembly_syntax(self) -> "AssemblySyntax":
        from lowtide.targets.sparcv9.assembly import SparcSyntax  # which most compiles never need

        return SparcSyntax()

    def register_name(self, register: int) -> str:
        return register_name(register).removeprefix("%")

    def trap(self) -> Instr:
        return make("TRAP", [], [], immediate=5)


@cache
def target_for(abi: Abi) -> Target:
    return SparcTarget(abi)
