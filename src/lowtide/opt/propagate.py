"""Propagate facts optimistically: through the whole module before inlining, and through each function after it.

Linear. The analyses are imported only when there is work for them, which in most small modules there is not.
"""

from typing import Final

from lowtide.analysis.call_graph import is_closable, tests_own_result
from lowtide.analysis.loops import loops_of
from lowtide.ir import ops
from lowtide.ir.graph import Graph, Node
from lowtide.ir.module import Function
from lowtide.ir.types import VOID
from lowtide.opt.context import Context

MOST_ZEROS: Final = 4096  # bytes at a variable's end, which take no room in a file only while it is writable
SMALL_FUNCTION: Final = 24  # blocks. In a larger one, the whole solve seldom pays for what one phi may show
MOST_SOURCES: Final = 64


def propagate_in_module(context: Context) -> list[Function]:
    """Propagate facts through the whole module, and give the functions that changed. See Note [Open and closed]."""
    if not any(is_closable(symbol) or tests_own_result(symbol, named) for symbol, named in context.mentions.items()):
        return []
    from lowtide.analysis.whole_program import WholeProgram
    from lowtide.opt.use_facts import use_facts

    program, fuel = WholeProgram(context.module, context.mentions), context.fuel
    program.solve()
    changed = []
    for member in program.members.values():
        function = member.function
        if member.is_started:
            if use_facts(member, context.builder(function), fuel):
                changed.append(function)
        elif fuel.spend():
            _replace_body_with_trap(function, context)
            changed.append(function)
    for variable, accesses in program.variables.items():
        is_compact = variable.data is not None and variable.size - len(variable.data.content) <= MOST_ZEROS
        if not accesses.is_written and is_compact and not variable.thread_local and fuel.spend():
            variable.constant = True
    program.unlink()
    return changed


def _replace_body_with_trap(function: Function, context: Context) -> None:
    """Replace the body of a function that is never called with a trap.

    The trap takes room, so that no other function starts at the same place.
    """
    function.body.unlink()
    function.graph, function.personality = Graph(function.signature, context.module.layout), None
    builder = context.builder(function)
    builder.pinned(ops.TRAP, VOID, [])
    builder.terminate(ops.UNREACHABLE, [], [])


def propagate_in_function(function: Function, context: Context) -> bool:
    graph = function.body
    phis = [phi for block in graph.blocks for phi in block.phis if _is_worth_propagating(phi)]
    if phis and (len(graph.blocks) <= SMALL_FUNCTION or _holds_a_state_machine(graph, phis)):
        from lowtide.analysis.propagation import Propagation
        from lowtide.opt.use_facts import use_facts

        found = Propagation(graph)
        found.solve_alone()
        return use_facts(found, context.builder(function), context.fuel)
    return False


def _is_worth_propagating(phi: Node) -> bool:
    """Whether a phi starts from a known value, does more than count, and is then tested.

    Most other facts buy nothing.
    """
    starts_known = False
    for operand in phi.inputs:
        if operand.op == ops.CONST or operand.op == ops.ADDRESS:
            starts_known = True
        elif not operand.pinned and phi in operand.inputs and operand.op != ops.SELECT:
            return False
    if not starts_known or phi.type.is_float:
        return False
    for user in phi.uses:
        if _tests(user, phi):
            return True
        if (user.op == ops.PHI or not user.pinned) and not ops.TRAITS[user.op] & ops.COMPARES:
            for further in user.uses:
                if _tests(further, user):
                    return True
    return False


def _holds_a_state_machine(graph: Graph, phis: list[Node]) -> bool:
    """Whether a loop carries one of these phis, and gives it only what is computed from constants."""
    headers = {loop.header for loop in loops_of(graph).inner_first}
    return any(phi.block in headers and _comes_from_constants(phi) for phi in phis)


def _comes_from_constants(phi: Node) -> bool:
    sources = [phi]
    for node in sources:
        if len(sources) > MOST_SOURCES or node.op == ops.PARAM or (node.pinned and node.op != ops.PHI):
            return False
        for operand in node.inputs[1:] if node.op == ops.SELECT else node.inputs[:MOST_SOURCES]:
            if not ops.TRAITS[operand.op] & ops.CONSTANT and operand not in sources:
                sources.append(operand)
    return True


def _tests(user: Node, value: Node) -> bool:
    if ops.TRAITS[user.op] & ops.COMPARES:
        return bool((ops.TRAITS[user.inputs[0].op] | ops.TRAITS[user.inputs[1].op]) & ops.CONSTANT)
    return user.op in (ops.BRANCH, ops.SWITCH, ops.CALL, ops.INVOKE) and user.inputs[0] is value
