"""Find what functions promise: to throw nothing, to write or to read nothing, to return, or never to.

It hopes for every promise and gives up those that a body breaks, so it sees through recursion among the
functions that it is given. Linear.
"""

from typing import Final

from lowtide.analysis.aliasing import is_constant_memory, is_plain_write, root_of
from lowtide.analysis.call_graph import is_exact, is_plain
from lowtide.ir import ops
from lowtide.ir.graph import Graph, Node
from lowtide.ir.module import Function
from lowtide.ir.queries import all_calls, call_is, callee_of

Promises = frozenset[str]  # in LLVM's words, where "readnone" always comes with "readonly"

_ALL: Final[Promises] = frozenset(["nounwind", "readonly", "readnone", "willreturn"])
_IF_IT_READS: Final = _ALL - {"readnone"}
_IF_IT_WRITES: Final = _IF_IT_READS - {"readonly"}
_NOUNWIND: Final[Promises] = frozenset(["nounwind"])
_NONE: Final[Promises] = frozenset()


def kept_promises(functions: list[Function]) -> dict[Function, Promises]:
    """For each function, those that it keeps but does not declare."""
    trusting: dict[Function, list[Function]] = {function: [] for function in functions}
    kept = {function: _kept_by_body(function, trusting) for function in functions}
    pending = list(functions)
    while pending:
        callee = pending.pop()
        of_callee = kept[callee] | _declared(callee.attributes)
        for caller in trusting[callee]:
            if not kept[caller] <= of_callee:
                kept[caller] &= of_callee
                pending.append(caller)
    return kept


def promise_of_ending(function: Function, kept: Promises) -> Promises:
    """That it never returns; or that it does, since it must make progress and can make none in any other way.

    A callee is not bound by its caller's `mustprogress`.
    """
    if not is_exact(function) or not is_plain(function):
        return _NONE
    if not any(block.terminator.op == ops.RETURN for block in function.body.blocks):
        return frozenset(["noreturn"])
    is_idle = {"readonly", "nounwind"} <= kept | _declared(function.attributes)
    if not is_idle or "mustprogress" not in function.attributes:
        return _NONE
    calls = [call for call in all_calls(function.body) if callee_of(call) is not function]
    return frozenset(["willreturn"]) if all(call_is(call, "willreturn") for call in calls) else _NONE


def only_gives_a_result(function: Function) -> bool:
    return _declared(function.attributes) >= _IF_IT_READS


def _declared(attributes: frozenset[str]) -> Promises:
    return attributes & _ALL | {"readonly"} if "readnone" in attributes else attributes & _ALL


def _hopes(function: Function) -> Promises:
    """The copy that the linker keeps of an inexact function may not have been optimised as far."""
    if function.is_interposable:
        return _NONE
    return (_ALL if is_exact(function) and is_plain(function) else _NOUNWIND) - _declared(function.attributes)


def _kept_by_body(function: Function, trusting: dict[Function, list[Function]]) -> Promises:
    """It trusts the callees in `trusting` to keep the same, and is listed there. But a recursion may not end."""
    hopes, may_write = _hopes(function), "readonly" not in _declared(function.attributes)
    for block in function.body.blocks:
        if not block.succs and block.terminator.op != ops.RETURN:
            hopes -= {"willreturn"}
        for node in (*block.body, block.terminator):
            if not hopes:
                return hopes
            if node.op == ops.CALL or node.op == ops.INVOKE:
                callee = callee_of(node)
                kept = _declared(node.site.attributes if callee is None else node.site.attributes | callee.attributes)
                if callee in trusting and not hopes <= kept:
                    trusting[callee].append(function)
                    kept |= _ALL - {"willreturn"}
                hopes &= kept
            elif node.op == ops.LOAD or node.op == ops.RESUME or ops.TRAITS[node.op] & ops.EFFECT:
                hopes &= _kept_by_node(node)
            if "readonly" not in hopes and may_write:
                hopes &= _NOUNWIND  # that it returns is of use only if it does nothing else
    return hopes if "willreturn" not in hopes or _cycles_end(function.body) else hopes - {"willreturn"}


def _kept_by_node(node: Node) -> Promises:
    if node.op == ops.LOAD:
        return _ALL if _is_own(node.inputs[0]) else _IF_IT_READS
    if is_plain_write(node):
        if root_of(node.inputs[0]).op != ops.SLOT:
            return _IF_IT_WRITES
        return _IF_IT_READS if node.op in (ops.MEMCPY, ops.MEMMOVE) and not _is_own(node.inputs[1]) else _ALL
    return _NONE if node.op == ops.RESUME else _NOUNWIND


def _is_own(address: Node) -> bool:
    """Whether no caller can affect what is there."""
    root = root_of(address)
    return root.op == ops.SLOT or is_constant_memory(root)


def _cycles_end(graph: Graph) -> bool:
    if len(graph.blocks) == 1 and not graph.entry.succs:
        return True
    from lowtide.analysis.termination import cycles_end

    return cycles_end(graph)
