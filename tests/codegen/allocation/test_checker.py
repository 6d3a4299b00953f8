"""The checker accepts right allocations, and names each fault that is planted in one."""

import pytest

from lowtide.codegen import machine as m
from lowtide.codegen.allocation.checker import AllocationError, Checker
from lowtide.codegen.constraints import FLOAT, INTEGER, INTEGER_BANK, VECTOR, Notation, register_class
from lowtide.codegen.machine import Form, Instr, MachineBlock, MachineFunction
from lowtide.ir.module import Function

R0, R1, R2, F0, F1 = range(5)
A, B, C, SLOT, WIDE, WIDE_SLOT, NARROW_SLOT = range(m.FIRST_VIRTUAL, m.FIRST_VIRTUAL + 7)
BANKS = [[R0, R1, R2], [F0, F1]]
NOTATION = Notation({"low": register_class(INTEGER_BANK, 8, frozenset([R0, R1]))}, {"r0": R0})


def form(operands: str) -> Form:
    return Form("FORM", NOTATION.read(operands))


MAKE = form("int =")
SUBTRACT = form("int:0 = int int")
USE = Form("USE")
CALL = Form("CALL", traits=m.CALLS)
CALL.clobbers = (R0, R1)


def check(*blocks: list[Instr], given: dict[int, int], edges: tuple[tuple[int, int], ...] = ()) -> None:
    """Check the allocation that puts each virtual register where `given` says. Copies are the allocator's own."""
    machine = MachineFunction(Function("f"), 0)
    machine.blocks = [MachineBlock(index, 1.0, 0) for index in range(len(blocks))]
    for source, destination in edges:
        machine.blocks[source].succs.append(machine.blocks[destination])
    machine.link_blocks()
    machine.classes += [INTEGER, INTEGER, INTEGER, INTEGER, VECTOR, VECTOR, FLOAT]
    for block, code in zip(machine.blocks, blocks, strict=True):
        block.instrs = [instr.copy() for instr in code]
    checker = Checker(machine, BANKS)
    for instr in [instr for block in machine.blocks for instr in block.instrs if instr.form is not m.COPY]:
        instr.defs, instr.uses = ([given.get(name, name) for name in names] for names in (instr.defs, instr.uses))
    checker.check({})


def make(name: int) -> Instr:
    return Instr(MAKE, [name], [])


def use(*names: int) -> Instr:
    return Instr(USE, [], list(names))


def copy(destination: int, source: int, size: int = 8) -> Instr:
    return Instr(m.COPY, [destination], [source], size)


def test_two_live_values_in_one_register() -> None:
    code = [make(A), make(B), use(A, B)]
    check(code, given={A: R0, B: R1})
    with pytest.raises(AllocationError, match="does not find"):
        check(code, given={A: R0, B: R0})


def test_a_value_that_a_call_clobbers() -> None:
    call = Instr(CALL, [], [])
    check([make(A), call, use(A)], given={A: R2})
    check([make(A), copy(SLOT, R0), call, copy(R0, SLOT), use(A)], given={A: R0})
    with pytest.raises(AllocationError, match="does not find"):
        check([make(A), call, use(A)], given={A: R0})


def test_a_reload_of_an_old_value() -> None:
    with pytest.raises(AllocationError, match="does not find"):
        check([make(A), copy(SLOT, R0), make(A), copy(R0, SLOT), use(A)], given={A: R0})


def test_a_spill_on_only_one_path() -> None:
    diamond, spill, reload = ((0, 1), (0, 2), (1, 3), (2, 3)), [copy(SLOT, R0)], [copy(R0, SLOT), use(A)]
    check([make(A)], spill, spill, reload, given={A: R0}, edges=diamond)
    with pytest.raises(AllocationError, match="does not find"):
        check([make(A)], spill, [], reload, given={A: R0}, edges=diamond)


def test_a_value_that_is_lost_on_a_loops_second_trip() -> None:
    blocks, loop = ([make(A)], [use(A), make(B), use(B)]), ((0, 1), (1, 1))
    check(*blocks, given={A: R0, B: R1}, edges=loop)
    with pytest.raises(AllocationError, match="does not find"):
        check(*blocks, given={A: R0, B: R0}, edges=loop)


def test_a_tied_result_on_top_of_the_second_operand() -> None:
    code = [make(A), make(B), Instr(SUBTRACT, [C], [A, B]), use(C)]
    check(code, given={A: R0, B: R1, C: R0})
    with pytest.raises(AllocationError, match="overwrites an operand"):
        check(code, given={A: R0, B: R1, C: R1})


def test_a_slot_where_only_a_register_will_do() -> None:
    with pytest.raises(AllocationError, match="cannot reach a spill slot"):
        check([make(A), use(A)], given={A: SLOT})


@pytest.mark.parametrize(
    ("operands", "right", "wrong", "complaint"),
    [
        ("int:early = int int", R2, R0, "overwrites an operand"),
        ("int:1 = int int", R1, R0, "overwrites an operand"),
        ("low = int int", R1, R2, "outside its class"),
        ("int = int int", R2, F0, "outside its class"),
        ("r0 = int int", R0, R1, "needs register"),
    ],
)
def test_a_result_that_breaks_its_constraint(operands: str, right: int, wrong: int, complaint: str) -> None:
    code = [make(A), make(B), Instr(form(operands), [C], [A, B]), use(C)]
    check(code, given={A: R0, B: R1, C: right})
    with pytest.raises(AllocationError, match=complaint):
        check(code, given={A: R0, B: R1, C: wrong})


def test_two_results_in_one_register() -> None:
    code = [Instr(form("int int ="), [A, B], [])]
    check(code, given={A: R0, B: R1})
    with pytest.raises(AllocationError, match="two results"):
        check(code, given={A: R0, B: R0})


@pytest.mark.parametrize(("slot", "size"), [(NARROW_SLOT, 16), (WIDE_SLOT, 8)])
def test_a_spill_that_loses_half_a_vector(slot: int, size: int) -> None:
    def spilled(slot: int, size: int) -> list[Instr]:
        return [Instr(form("vec ="), [WIDE], []), copy(slot, F0, size), copy(F0, slot, size), use(WIDE)]

    check(spilled(WIDE_SLOT, 16), given={WIDE: F0})
    with pytest.raises(AllocationError, match="does not find"):
        check(spilled(slot, size), given={WIDE: F0})


def test_an_operand_that_is_wider_than_its_slot() -> None:
    code = [Instr(m.DEFINE, [WIDE], []), Instr(form("vec:slot"), [], [WIDE])]
    check(code, given={WIDE: WIDE_SLOT})
    with pytest.raises(AllocationError, match="reads past"):
        check(code, given={WIDE: NARROW_SLOT})


@pytest.mark.parametrize("operands", ["int:tide = int", "itn = int", "int:1 = int", "int:slot =", "int:early"])
def test_a_misspelt_constraint(operands: str) -> None:
    with pytest.raises(ValueError, match="no constraint"):
        NOTATION.read(operands)


def test_a_fixed_register_that_has_moved() -> None:
    with pytest.raises(AllocationError, match="lost its fixed register"):
        check([make(R0), use(R0)], given={R0: R1})


def test_one_instruction_in_two_places() -> None:
    machine = MachineFunction(Function("f"), 0)
    machine.blocks = [MachineBlock(0, 1.0, 0)]
    machine.blocks[0].instrs = [make(A), use(A)] * 2
    with pytest.raises(AllocationError, match="two places"):
        Checker(machine, BANKS)
