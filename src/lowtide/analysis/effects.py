"""Infer the attributes `nounwind`, `readonly`, `readnone`, `willreturn` and `noreturn`.

The analysis is optimistic: it assumes every attribute and drops those that a body contradicts, so it sees through
recursion among the functions that it is given. Linear.
"""

from typing import Final

from lowtide.analysis.aliasing import is_constant_memory, is_plain_write, root_of, written_roots
from lowtide.analysis.call_graph import is_exact, is_plain
from lowtide.ir import ops
from lowtide.ir.attributes import ONLY_WRITES_ARGUMENTS
from lowtide.ir.graph import Graph, Node
from lowtide.ir.module import Function
from lowtide.ir.queries import all_calls, call_is, callee_of, writes_nothing
from lowtide.ir.types import PTR
from lowtide.ir.walks import reachable

Attributes = frozenset[str]  # where "readnone" always comes with "readonly"

_ALL: Final[Attributes] = frozenset(["nounwind", "readonly", "readnone", "willreturn"])
_IF_IT_READS: Final = _ALL - {"readnone"}
_IF_IT_WRITES: Final = _IF_IT_READS - {"readonly"}
_NOUNWIND: Final[Attributes] = frozenset(["nounwind"])
_NONE: Final[Attributes] = frozenset()


def inferred_attributes(functions: list[Function]) -> dict[Function, Attributes]:
    """For each function, the attributes that are true of it and that it does not yet have."""
    dependants: dict[Function, list[Function]] = {function: [] for function in functions}
    inferred = {function: _true_of_body(function, dependants) for function in functions}
    pending = list(functions)
    while pending:
        callee = pending.pop()
        of_callee = inferred[callee] | _declared(callee.attributes)
        for caller in dependants[callee]:
            if not inferred[caller] <= of_callee:
                inferred[caller] &= of_callee
                pending.append(caller)
    return inferred


def termination_attributes(function: Function, inferred: Attributes) -> Attributes:
    """`noreturn` for a function that has no return, or `willreturn` if it must make progress and can in no other way.

    A callee is not bound by its caller's `mustprogress`.
    """
    if not is_exact(function) or not is_plain(function):
        return _NONE
    if not any(block.terminator.op == ops.RETURN for block in function.body.blocks):
        return frozenset(["noreturn"])
    is_idle = {"readonly", "nounwind"} <= inferred | _declared(function.attributes)
    if not is_idle or "mustprogress" not in function.attributes:
        return _NONE
    calls = [call for call in all_calls(function.body) if callee_of(call) is not function]
    return frozenset(["willreturn"]) if all(call_is(call, "willreturn") for call in calls) else _NONE


def has_no_side_effects(function: Function) -> bool:
    return _declared(function.attributes) >= _IF_IT_READS


def only_writes_arguments(function: Function) -> bool:
    """Whether a function that is not known to be read-only writes only its slots, and through its parameters."""
    if not function.attributes.isdisjoint(["readonly", "readnone", ONLY_WRITES_ARGUMENTS]):
        return False
    written: list[Node] = []
    for block in function.body.blocks:
        for node in (*block.body, block.terminator):
            if is_plain_write(node):
                written.append(root_of(node.inputs[0]))
            elif node.op == ops.CALL or node.op == ops.INVOKE:
                if call_is(node, ONLY_WRITES_ARGUMENTS):
                    written += written_roots(node)
                elif not writes_nothing(node):
                    return False
            elif ops.TRAITS[node.op] & ops.EFFECT:
                return False
    return all(x.op in (ops.PHI, ops.SELECT, ops.SLOT) or _is_pointer_parameter(x) for x in reachable(written, _merged))


def _merged(root: Node) -> list[Node]:
    """The roots of the pointers that a phi or a select chooses among."""
    return [root_of(x) for x in root.inputs if x.type is PTR] if root.op in (ops.PHI, ops.SELECT) else []


def _is_pointer_parameter(node: Node) -> bool:
    return node.op == ops.PARAM and node.parameter.type is PTR


def _declared(attributes: frozenset[str]) -> Attributes:
    return attributes & _ALL | {"readonly"} if "readnone" in attributes else attributes & _ALL


def _assumed(function: Function) -> Attributes:
    """The attributes to assume of a function at first.

    The copy that the linker keeps of an inexact function may not have been optimised as far.
    """
    if function.is_interposable or "naked" in function.attributes:
        return _NONE
    return (_ALL if is_exact(function) and is_plain(function) else _NOUNWIND) - _declared(function.attributes)


def _true_of_body(function: Function, dependants: dict[Function, list[Function]]) -> Attributes:
    """The attributes that a function's own body leaves true.

    A callee that is a key of `dependants` is assumed to have them too, and the function is listed as depending on it.
    That leaves out `willreturn`, since a recursion may not end.
    """
    assumed, may_write = _assumed(function), "readonly" not in _declared(function.attributes)
    for block in function.body.blocks:
        if not block.succs and block.terminator.op != ops.RETURN:
            assumed -= {"willreturn"}
        for node in (*block.body, block.terminator):
            if not assumed:
                return assumed
            if node.op == ops.CALL or node.op == ops.INVOKE:
                callee = callee_of(node)
                inferred = _declared(
                    node.site.attributes if callee is None else node.site.attributes | callee.attributes
                )
                if callee in dependants and not assumed <= inferred:
                    dependants[callee].append(function)
                    inferred |= _ALL - {"willreturn"}
                assumed &= inferred
            elif node.op == ops.LOAD or node.op == ops.RESUME or ops.TRAITS[node.op] & ops.EFFECT:
                assumed &= _true_of_node(node)
            if "readonly" not in assumed and may_write:
                assumed &= _NOUNWIND  # that it returns is of use only if it does nothing else
    return assumed if "willreturn" not in assumed or _cycles_end(function.body) else assumed - {"willreturn"}


def _true_of_node(node: Node) -> Attributes:
    if node.op == ops.LOAD:
        return _ALL if _is_own(node.inputs[0]) else _IF_IT_READS
    if node.op == ops.ASSEMBLY and node.assembly.is_pure:
        return _ALL if "readnone" in node.assembly.attributes else _IF_IT_READS
    if is_plain_write(node):
        if root_of(node.inputs[0]).op != ops.SLOT:
            return _IF_IT_WRITES
        return _IF_IT_READS if node.op in (ops.MEMCPY, ops.MEMMOVE) and not _is_own(node.inputs[1]) else _ALL
    return _NONE if node.op == ops.RESUME else _NOUNWIND


def _is_own(address: Node) -> bool:
    """Whether no caller can affect what is at an address."""
    root = root_of(address)
    return root.op == ops.SLOT or is_constant_memory(root)


def _cycles_end(graph: Graph) -> bool:
    if len(graph.blocks) == 1 and not graph.entry.succs:
        return True
    from lowtide.analysis.termination import cycles_end

    return cycles_end(graph)
