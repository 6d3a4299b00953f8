"""Put a small allocation in the frame, if the function that makes it only reads it, writes it and frees it.

`promote` then often turns it into values. No phi or select may carry its address, so a loop has one at a time. Linear.
"""

from typing import Final

from lowtide.analysis.aliasing import is_plain_write
from lowtide.ir import ops, requests
from lowtide.ir.arithmetic import is_power_of_two
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.library import routine_called
from lowtide.ir.module import Function
from lowtide.ir.queries import call_is, callee_of, derived_uses
from lowtide.ir.types import I8, I64, PTR, VOID
from lowtide.opt.context import Context

LARGEST: Final = 256  # bytes
MOST_ADDED: Final = 1024  # to one frame, in one run
ALIGNMENT: Final = 16  # that of `malloc`, and the most that is asked of a frame

_OF_C: Final = {"malloc": "alloc", "calloc": "zeroed", "free": "free"}


def move_allocations_to_frame(function: Function, context: Context) -> bool:
    graph, room = function.body, MOST_ADDED
    if graph.calls_setjmp:
        return False
    for result in [node for block in graph.blocks for node in block.body if node.op == ops.RESULT and node.type is PTR]:
        call = result.inputs[0] if result.op == ops.RESULT else result
        size = _fixed_size(call) if call.op == ops.CALL else 0
        frees = _frees(result) if 0 < size <= min(LARGEST, room) else None
        if frees is not None and context.fuel.spend():
            _move(context.builder(function), result, size, frees)
            room -= size
    return room < MOST_ADDED


def _kind(call: Node) -> str:
    """What a call does with memory: "alloc", "zeroed", "free" or "", by its `allockind` or its name in C's library."""
    callee = callee_of(call)
    if callee is None or callee.has_body or call_is(call, "nobuiltin") or "musttail" in call.site.attributes:
        return ""
    return requests.value_of(callee.attributes, "allockind") or _OF_C.get(routine_called(call), "")


def _fixed_size(call: Node) -> int:
    """The size that a call allocates, if that and its alignment are constants that suit a slot, and otherwise zero."""
    arguments = call.inputs[1:]
    if not arguments or any(x.op != ops.CONST for x in arguments) or _kind(call) not in ("alloc", "zeroed"):
        return 0
    callee, size = callee_of(call), 1
    assert callee is not None
    factors = (requests.value_of(callee.attributes, "allocsize") or "").split(",")
    for index, argument in enumerate(arguments):
        if str(index) in factors or callee.name in _OF_C:
            size *= argument.value
        elif not is_power_of_two(argument.value) or argument.value > ALIGNMENT:
            return 0
    return size if factors != [""] or callee.name in _OF_C else 0


def _frees(pointer: Node) -> list[Node] | None:
    """The calls that free an allocation, if it is otherwise only accessed and compared."""
    frees = []
    for user, used in derived_uses(pointer):
        if user.op == ops.CALL and used is pointer and user.inputs[1] is pointer and _kind(user) == "free":
            if user.uses or user.inputs.count(pointer) > 1:
                return None
            frees.append(user)
        elif user.op == ops.STORE:
            if user.inputs[1] is used:
                return None
        elif user.op != ops.LOAD and not is_plain_write(user) and not ops.TRAITS[user.op] & ops.COMPARES:
            return None
    return frees


def _move(b: Builder, result: Node, size: int, frees: list[Node]) -> None:
    graph, call = b.graph, result.inputs[0]
    slot = graph.slot(size, ALIGNMENT)
    if _kind(call) == "zeroed":
        b.before(call).pinned(ops.MEMSET, VOID, [slot, b.const(I8, 0), b.const(I64, size)], ALIGNMENT, False)
    graph.replace(result, slot)
    for node in (*frees, call):
        graph.remove(node)
