"""The statement macros that are built into GHC's Cmm. Those for profiling and counting do nothing."""

from collections.abc import Callable
from typing import Final, NamedTuple

from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm import threads
from lowtide.frontends.cmm.builder import RARELY, Builder
from lowtide.frontends.cmm.expressions import (
    WORD_SIZE,
    Address,
    Expression,
    Global,
    Load,
    compare,
    index,
    offset,
    operate,
)
from lowtide.frontends.cmm.registers import BASE, COLLECT_FOR_THUNK, DOUBLES, SP, SP_LIMIT, WORDS


class Macro(NamedTuple):
    operands: int  # all are words
    expand: Callable[[Builder, list[Expression]], object] = lambda b, x: None
    needs_layout: bool = False


# Where the argument registers are kept in the table at `BaseReg`.
_HOMES: Final[dict[Global, Expression]] = {
    **{register: index(BASE, position) for position, register in enumerate(WORDS)},
    **{register: offset(BASE, 104 + WORD_SIZE * position) for position, register in enumerate(DOUBLES)},
}


def _save_registers(b: Builder, _: list[Expression]) -> None:
    for register, home in _HOMES.items():
        b.store(home, register)


def _restore_registers(b: Builder, _: list[Expression]) -> None:
    for register, home in _HOMES.items():
        b.assign(register, Load(register.type, home))


def _check_stack_for(b: Builder, x: list[Expression]) -> None:
    overflow = b.collect_and_retry()
    b.leave_if(compare("ltu", operate("sub", SP, x[0]), SP_LIMIT), overflow, RARELY)


def _check_stack_in_thunk(b: Builder, x: list[Expression]) -> None:
    enough = p.Block()
    b.end(p.StackCheck(enough, p.Block(end=p.Jump(COLLECT_FOR_THUNK, [x[0]], [], b.depth))), enough)


def _write_update_frame(b: Builder, x: list[Expression]) -> None:
    b.store(x[0], Address("stg_upd_frame_info"))
    b.store(index(x[0], 1), x[1])


MACROS: Final = {
    "HP_CHK_GEN": Macro(1, lambda b, x: b.allocate(x[0]), needs_layout=True),
    "STK_CHK_GEN": Macro(0, lambda b, x: b.check_stack(), needs_layout=True),
    "STK_CHK_GEN_N": Macro(1, _check_stack_for, needs_layout=True),
    "STK_CHK_NP": Macro(1, _check_stack_in_thunk, needs_layout=True),
    "SET_HDR": Macro(3, lambda b, x: b.store(x[0], x[1])),
    "PUSH_UPD_FRAME": Macro(2, _write_update_frame),
    "OPEN_NURSERY": Macro(0, lambda b, x: threads.open_nursery(b)),
    "CLOSE_NURSERY": Macro(0, lambda b, x: threads.close_nursery(b)),
    "LOAD_THREAD_STATE": Macro(0, lambda b, x: threads.load_thread_state(b)),
    "SAVE_THREAD_STATE": Macro(0, lambda b, x: threads.save_thread_state(b)),
    "SAVE_REGS": Macro(0, _save_registers),
    "RESTORE_REGS": Macro(0, _restore_registers),
    **dict.fromkeys(["ENTER_CCS_THUNK", "LDV_ENTER", "LDV_RECORD_CREATE", "UPD_BH_UPDATABLE"], Macro(1)),
    **dict.fromkeys(["CCS_ALLOC", "TICK_ALLOC_PAP", "TICK_ALLOC_UP_THK"], Macro(2)),
    "TICK_ALLOC_PRIM": Macro(3),
}
