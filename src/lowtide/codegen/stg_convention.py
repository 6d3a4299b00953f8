"""The conventions of the STG machine, in which every argument has a register and none is preserved.

Note [Return points]
Code in the STG convention never calls: it pushes a label on a stack of its own, and jumps. In the graph
that is an INVOKE with one successor, the return point, which has the label, and data directly before it.
Other code runs in between, in all the registers, and the collector may move anything, so no value may cross
that edge, not even a hoisted constant: what is wanted arrives as the INVOKE's results, or in memory. With the
edge in the graph, a loop that evaluates or allocates is optimised as one loop.

Such a function has no frame and no register window. It spills into an area at the C stack pointer, which
all of them share. A function in C's convention may have return points too, and then its frame holds that
area: it is how a runtime enters this code, and gets back.

LLVM's `ghccc` has the same registers in another order, with ordinary frames.
"""

from typing import Final

from lowtide.codegen.convention import CallPlan, Carrier, Place
from lowtide.ir.attributes import STG, Signature
from lowtide.ir.types import F32, F64, I64, PTR, Type
from lowtide.support.errors import InputError

SPILL_AREA: Final = 16384
PRESERVING_NOTHING: Final = (STG, "ghccc")


def plan_in_registers(signature: Signature, integers: tuple[int, ...], floats: tuple[int, ...]) -> CallPlan:
    plan = CallPlan()
    plan.preserved = frozenset()
    arguments = [leaf for parameter in signature.parameters for leaf in parameter.type.leaves()]
    plan.arguments = _carriers(arguments, integers, floats, signature.convention)
    plan.results = _carriers(signature.result.type.leaves(), integers, floats, signature.convention)
    return plan


def _carriers(leaves: list[Type], integers: tuple[int, ...], floats: tuple[int, ...], name: str) -> list[Carrier]:
    free = iter(integers), iter(floats)
    carriers = []
    for leaf in leaves:
        lane = I64 if leaf.is_integer and leaf.bits < 64 else leaf
        register = next(free[lane.is_float], None)
        if register is None or lane not in (I64, PTR, F32, F64):
            raise InputError(f"the convention '{name}' has no register for a further {leaf}")
        carriers.append(Carrier(lane, (Place(lane, register),)))
    return carriers
