"""Find calls after which a function only returns."""

from typing import Final

from lowtide.analysis.aliasing import escapes
from lowtide.ir import cfg, ops
from lowtide.ir.graph import Block, Graph, Node

_SEES_THE_FRAME: Final = frozenset([ops.ALLOCA, ops.VA_START, ops.FRAME_ADDRESS, ops.RETURN_ADDRESS])


def returned_after(block: Block) -> list[Node] | None:
    """What the function returns, if it does nothing else after this block."""
    end = block.terminator
    if end.op == ops.JUMP and not block.succs[0].body:
        last = block.succs[0]
        return cfg.along_edge(last.terminator.inputs, block, last) if last.terminator.op == ops.RETURN else None
    return end.inputs if end.op == ops.RETURN else None


def last_call_in(block: Block) -> Node | None:
    """The call that is the last thing a block does, if it may be made a tail call."""
    for node in reversed(block.body):
        if node.op == ops.CALL:
            return None if "notail" in node.site.attributes else node
        if node.op != ops.RESULT:
            return None
    return None


def tail_call_in(block: Block) -> Node | None:
    """The block's last call, if the function then returns just what that call gives, or nothing."""
    call = last_call_in(block)
    returned = None if call is None else returned_after(block)
    if returned is None:
        return None
    for index, value in enumerate(returned):
        if value.op != ops.UNDEF and (value.op != ops.RESULT or value.inputs[0] is not call or value.value != index):
            return None
    return call


def is_guaranteed(call: Node) -> bool:
    """Whether the IR demands that this call, if it is in tail position, takes no stack."""
    marks = call.site.attributes
    return "musttail" in marks or ("tail" in marks and call.site.signature.convention in ("tailcc", "ghccc"))


def frame_is_private(graph: Graph) -> bool:
    """Whether no callee can see the function's frame."""
    if graph.calls_setjmp or any(param.parameter.by_value for param in graph.params) or any(map(escapes, graph.slots)):
        return False
    return not any(node.op in _SEES_THE_FRAME for block in graph.blocks for node in block.body)
