"""Put a secret word between a function's arrays and its return address, and check it on each way out.

The rules for which functions get one are LangRef's. This comes after calls are lowered, when it is known which of
them are jumps, and so are ways out. Linear in the graph.
"""

from lowtide.codegen.abi import Abi
from lowtide.codegen.lowering.calls import CallLowering
from lowtide.ir import cfg, ops, requests
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.module import Function
from lowtide.ir.queries import derived_uses, split_offset
from lowtide.ir.symbols import Variable
from lowtide.ir.types import I64, VOID


def is_needed(function: Function) -> bool:
    """Whether the function has what its protector guards. This also marks the slots whose address is taken."""
    strength, graph = requests.protector_strength(function.attributes), function.body
    if not strength or "naked" in function.attributes:
        return False
    slots = [slot for slot in graph.slots if slot.op == ops.SLOT and slot.uses]
    for slot in slots:
        if not slot.flags and _is_address_taken(slot):
            slot.flags = ops.ADDRESS_TAKEN
    if strength == requests.ALWAYS or any(node.op == ops.ALLOCA for block in graph.blocks for node in block.body):
        return True
    return any(slot.flags if strength == requests.STRONG else slot.flags & ops.HOLDS_BUFFER for slot in slots)


def protect(function: Function, b: Builder, abi: Abi, calls: CallLowering) -> None:
    graph = b.graph
    exits = [block for block in graph.blocks if block.terminator.op in (ops.RETURN, ops.TAIL_CALL)]
    if not exits:
        return
    copy = graph.slot(8, 8)
    copy.flags = ops.GUARD
    b.before(graph.entry.nodes()[0]).line = function.source_line
    b.pinned(ops.ORDERED_STORE, VOID, [copy, _guard(function, b, abi)], 8, "volatile")
    graph.tidy()
    smashed = graph.new_block()
    smashed.unlikely = True
    b.at_end(smashed).call_library("__stack_chk_fail", VOID, [])
    b.terminate(ops.UNREACHABLE, [], [])
    for block in exits:
        intact = graph.new_block()
        b.line = block.terminator.line
        cfg.move_ending(block, intact)
        kept = b.at_end(block).pinned(ops.ORDERED_LOAD, I64, [copy], 8, "volatile")
        b.branch(b.binary(ops.EQ, kept, _guard(function, b, abi)), intact, smashed)
    calls.lower_call(smashed.body[0], as_jump=False)
    graph.tidy()


def _guard(function: Function, b: Builder, abi: Abi) -> Node:
    """Read the secret afresh, so that it is never kept where an overflow could change it too."""
    if abi.guard_operation and requests.GLOBAL_GUARD not in function.attributes:
        return b.pinned(ops.MACHINE, I64, [], aux=abi.guard_operation)
    return b.pinned(ops.ORDERED_LOAD, I64, [b.graph.address(Variable("__stack_chk_guard"))], 8, "volatile")


def _is_address_taken(slot: Node) -> bool:
    """Whether a slot is used for anything but loads and stores at constant offsets."""
    for user, pointer in derived_uses(slot):
        is_store = user.op in (ops.STORE, ops.ORDERED_STORE) and user.inputs[1] is not pointer
        if not (is_store or user.op in (ops.LOAD, ops.ORDERED_LOAD)) or split_offset(pointer)[0] is not slot:
            return True
    return False
