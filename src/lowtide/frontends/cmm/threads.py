"""Hand a thread back to GHC's scheduler and take it up again, as a safe call to C does."""

from typing import Final

from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.builder import Builder
from lowtide.frontends.cmm.expressions import (
    HALF_WORD,
    WORD,
    WORD_SIZE,
    Address,
    Expression,
    Load,
    index,
    literal,
    offset,
    operate,
    resize,
)
from lowtide.frontends.cmm.registers import (
    BASE,
    CURRENT_NURSERY,
    CURRENT_THREAD,
    HP,
    HP_ALLOCATED,
    HP_LIMIT,
    RESERVED_STACK_WORDS,
    SP,
    SP_LIMIT,
)

_STACK: Final = Load(WORD, offset(CURRENT_THREAD, 24))
_ALLOCATION_LIMIT: Final = offset(CURRENT_THREAD, 104)
_SAVED_SP: Final = offset(_STACK, 16)
_STACK_END: Final = offset(_STACK, 24)
_NURSERY_START: Final = Load(WORD, CURRENT_NURSERY)
_NURSERY_FREE: Final = offset(CURRENT_NURSERY, 8)
_NURSERY_BLOCKS: Final = resize(Load(HALF_WORD, offset(CURRENT_NURSERY, 48)), WORD)
_BLOCK_SIZE: Final = 4096


def _count_allocation(b: Builder, direction: str) -> None:
    """Charge the thread's allocation limit for how far `Hp` moves between opening a block and closing it."""
    used = operate("sub", index(HP, 1), _NURSERY_START)
    b.store(_ALLOCATION_LIMIT, operate(direction, Load(WORD, _ALLOCATION_LIMIT), used))


def close_nursery(b: Builder) -> None:
    b.store(_NURSERY_FREE, index(HP, 1))
    _count_allocation(b, "sub")


def open_nursery(b: Builder) -> None:
    b.assign(HP, offset(Load(WORD, _NURSERY_FREE), -WORD_SIZE))
    b.assign(HP_LIMIT, offset(index(_NURSERY_START, _NURSERY_BLOCKS, _BLOCK_SIZE), -1))
    _count_allocation(b, "add")


def save_thread_state(b: Builder) -> None:
    b.store(_SAVED_SP, SP)
    close_nursery(b)


def load_thread_state(b: Builder) -> None:
    b.assign(SP, Load(WORD, _SAVED_SP))
    b.assign(SP_LIMIT, index(_STACK_END, RESERVED_STACK_WORDS))
    b.assign(HP_ALLOCATED, literal(0))
    open_nursery(b)


def call_safely(b: Builder, call: p.ForeignCall, interruptible: bool = False) -> p.Call:
    """Call C in such a way that other threads, and the collector, may run meanwhile.

    It goes on by returning to the top of the stack, since an exception may have put another frame there.
    """
    target, arguments = b.hold(call.target), [b.hold(argument) for argument in call.arguments]
    result = None if call.result is None else b.procedure.new_local(call.result.type)
    before, b.block = b.block, p.Block()
    save_thread_state(b)
    token = b.call_c(Address("suspendThread"), [BASE, literal(interruptible)], WORD)
    b.emit(p.ForeignCall(result, target, arguments, call.hints, call.fixed_count))
    b.assign(BASE, b.call_c(Address("resumeThread"), token, WORD)[0])
    load_thread_state(b)
    detour, b.block = b.block.body, before
    passed: list[Expression] = [] if result is None else [result]
    made = b.call([] if call.result is None else [call.result], Load(WORD, SP), passed)
    made.detour = detour
    return made
