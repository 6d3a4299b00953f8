"""Infer what a function may do, for the benefit of its callers. Needs its callees done first. Linear."""

from lowtide.analysis.aliasing import is_plain_write, root_of
from lowtide.analysis.dominators import reverse_postorder
from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.module import Function
from lowtide.ir.queries import call_is
from lowtide.opt.context import Context


def infer_effects(function: Function, context: Context) -> None:
    if function.is_interposable:
        return
    found = {"nounwind", "readonly", "willreturn"}
    seen = set()
    for block in reverse_postorder(function.body):
        seen.add(block)
        if not block.succs and block.terminator.op != ops.RETURN or any(succ in seen for succ in block.succs):
            found.discard("willreturn")
        for node in (*block.body, block.terminator):
            if ops.TRAITS[node.op] & ops.EFFECT or node.op == ops.RESUME:
                found &= _promises_kept_by(node)
    if function.linkage not in ("external", "internal", "private"):
        found &= {"nounwind"}  # the copy that the linker keeps may not have been optimised as far
    if not found <= function.attributes and context.fuel.spend():
        function.attributes |= found


def _promises_kept_by(node: Node) -> set[str]:
    if node.op in (ops.CALL, ops.INVOKE):
        kept = {promise for promise in ("nounwind", "readonly", "willreturn") if call_is(node, promise)}
        return kept | {"readonly"} if call_is(node, "readnone") else kept
    if is_plain_write(node):
        is_local = root_of(node.inputs[0]).op == ops.SLOT
        return {"nounwind", "willreturn", "readonly"} if is_local else {"nounwind", "willreturn"}
    return set() if node.op == ops.RESUME else {"nounwind"}
