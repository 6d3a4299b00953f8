"""Simplify nodes until nothing is left to do: constants, the rewrite rules, trivial phis and dead code.

The worklist is the graph's own list of touched nodes, so a run costs only as much as has changed since
the last. Value numbering comes with it, since the graph merges equal nodes as they arise.
"""

from collections.abc import Callable
from typing import Final

from lowtide.analysis.variables import constant_at, initial_value
from lowtide.ir import ops, vectors
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Graph, Node, is_safe_division
from lowtide.ir.intrinsic import MachineIntrinsic
from lowtide.ir.queries import is_removable_call
from lowtide.ir.symbols import Alias
from lowtide.ir.types import F32, F64, I64, PTR, Type, integer
from lowtide.opt.fields import field_of_frozen, packed_field
from lowtide.opt.rewrites import REWRITES
from lowtide.rules.guards import evaluate, is_computation
from lowtide.rules.matching import FLAGS
from lowtide.rules.syntax import Term

MOST_REVISITED: Final = 8
MOST_COMPARED: Final = 24  # phis of one block

_CONVERSIONS: Final = frozenset(
    ops.BY_NAME[name] for name in "zext sext trunc fpext fptrunc fptosi fptoui sitofp uitofp".split()
)
_FIXED_RESULTS: Final = {ops.PTRTOINT: I64, ops.INTTOPTR: PTR}
_KEPT_IF_UNUSED: Final = ops.EFFECT | ops.ENDS_BLOCK
_EFFECTS_TO_SIMPLIFY: Final = ops.BULK | {ops.CALL, ops.INVOKE, ops.STORE, ops.ASSEMBLY}
_WITH_STEPS_OF_THEIR_OWN: Final = frozenset([ops.BITCAST, ops.INTRINSIC, ops.TRUNC, ops.FREEZE])


def simplify(builder: Builder, fuel: Fuel) -> bool:
    """Empty the worklist, and say whether any node was rewritten. Removing an unused one does not count."""
    graph, changed = builder.graph, False
    while graph.touched:
        batch, graph.touched = graph.touched, []
        for node in dict.fromkeys(batch):
            op = node.op
            if not node.inputs and op != ops.PHI:
                continue
            if ops.TRAITS[op] & _KEPT_IF_UNUSED:
                if op in _EFFECTS_TO_SIMPLIFY and _simplify_effect(builder, node, fuel):
                    changed = True
            elif not node.uses:
                graph.remove(node)
            else:
                better = _rewrite(builder, node, fuel) if _is_ordinary(node) else _simplified(builder, node, fuel)
                if better is not None:
                    _revisit_users_of_users(node, graph.touched)
                    graph.replace(node, better)
                    changed = True
                elif node.op == ops.PTRTOINT:  # a difference of pointers is a pattern that looks through it
                    graph.touched += node.uses
    graph.tidy()
    return changed


def _revisit_users_of_users(node: Node, touched: list[Node]) -> None:
    """Put the users of a node's users on the worklist.

    Patterns are two deep, so a change can also complete one that is rooted at a user's user.
    """
    for user in node.uses:
        if not user.pinned and len(user.uses) <= MOST_REVISITED:
            touched += user.uses


def _is_ordinary(node: Node) -> bool:
    """Whether a node is a floating scalar that only the rewrite rules can simplify, as most are."""
    if node.pinned or node.op in _WITH_STEPS_OF_THEIR_OWN or node.type.is_vector:
        return False
    first, last = node.inputs[0], node.inputs[-1]
    return first.op != ops.CONST and first.op != ops.UNDEF and last.op != ops.UNDEF and not last.type.is_vector


def _simplified(builder: Builder, node: Node, fuel: Fuel) -> Node | None:
    """A simpler node to replace this one, if there is one and fuel for it."""
    op, graph = node.op, builder.graph
    if op == ops.PHI:
        better = _only_value(builder, node) or _equal_phi(node)
    elif op == ops.LOAD:
        better = _constant_load(builder, node)
    elif op == ops.RESULT:
        return None
    elif op == ops.BITCAST and _is_cast_of_a_load(node) and not graph.calls_are_lowered:
        return _loaded_as_float(builder, node) if fuel.spend() else None
    elif graph.vectors_are_legal and _touches_vectors(node):
        return None
    elif op == ops.INTRINSIC:
        better = node.aux.simplified(builder, node) if isinstance(node.aux, MachineIntrinsic) else None
    elif ops.TRAITS[op] & ops.ACROSS_LANES:
        better = vectors.simplified(graph, node)
    else:
        better = graph.fold(op, node.type, node.inputs) or _without_undef(builder, node)
        if better is None and vectors.involves_vectors(node):
            better = vectors.simplified(graph, node)
        if better is None and node.pinned and is_safe_division(op, node.inputs[1]):
            better = builder.binary(op, node.inputs[0], node.inputs[1])
        if better is None and op == ops.TRUNC:
            better = packed_field(builder, node)
        elif better is None and op == ops.FREEZE:
            better = field_of_frozen(builder, node)
        if better is None:
            return _rewrite(builder, node, fuel)
    return better if better is not None and fuel.spend() else None


def _touches_vectors(node: Node) -> bool:
    """Whether rewriting a node could make an operation on vectors, as one cast for two might."""
    return vectors.involves_vectors(node) or (node.op == ops.BITCAST and vectors.involves_vectors(node.inputs[0]))


def _rewrite(builder: Builder, node: Node, fuel: Fuel) -> Node | None:
    for rule in REWRITES.candidates(node):
        bindings = rule.match(node)
        if bindings is not None:
            return instantiate(builder, rule.result, bindings, node.type) if fuel.spend(rule.text) else None
    return None


def _compute(builder: Builder, term: Term, bindings: list[Node], type_: Type) -> Node:
    return builder.const(type_, evaluate(term, bindings))


def instantiate(
    builder: Builder,
    term: Term,
    bindings: list[Node],
    number_type: Type,
    compute: Callable[[Builder, Term, list[Node], Type], Node] = _compute,
) -> Node:
    """Build a rule's result. If it is a number, it is one of `number_type`. A proof has its own way to `compute`."""
    if _is_number(term):
        return compute(builder, term, bindings, number_type)
    if not term.is_call:
        return bindings[term.slot]
    whole = bindings[max(term.suffix_slot, 0)].type
    built = [None if _is_number(x) else instantiate(builder, x, bindings, whole, compute) for x in term.arguments]
    beside = {"ptradd": whole.with_lane(I64), "select": whole}.get(term.head) or next(
        x.type for x in built if x is not None
    )
    operands = [
        x or instantiate(builder, t, bindings, beside, compute) for x, t in zip(built, term.arguments, strict=True)
    ]
    if term.head in ("resize", "signed_resize"):
        return builder.resize(operands[0], whole, signed=term.head != "resize")
    op = ops.BY_NAME[term.head]
    if op == ops.SELECT:
        return builder.select(operands[0], operands[1], operands[2])
    if len(operands) == 2:
        return builder.binary(op, operands[0], operands[1], FLAGS[term.flag])
    if op == ops.BITCAST:
        return builder.cast(operands[0], whole)
    if op in _CONVERSIONS or op in _FIXED_RESULTS:
        return builder.convert(op, operands[0], _FIXED_RESULTS.get(op, whole))
    return builder.unary(op, operands[0], FLAGS[term.flag])


def _is_number(term: Term) -> bool:
    return term.is_constant or is_computation(term)


def _without_undef(builder: Builder, node: Node) -> Node | None:
    """The same operation with zero for each undefined operand. Any value would do, and zero simplifies best."""
    if node.pinned or not (node.inputs[0].op == ops.UNDEF or node.inputs[-1].op == ops.UNDEF):
        return None
    if node.op in (ops.BITCAST, ops.TRUNC, ops.PTRTOINT, ops.INTTOPTR):
        return builder.graph.undef(node.type)
    inputs = [builder.const(x.type, 0) if x.op == ops.UNDEF else x for x in node.inputs]
    return builder.graph.pure_like(node, inputs)


def _only_value(builder: Builder, phi: Node) -> Node | None:
    """The one value that a phi can have, if there is only one."""
    only: Node | None = None
    undefined = False
    for operand in phi.inputs:
        if operand.op == ops.UNDEF:
            undefined = True
        elif operand is not phi and operand is not only:
            if only is not None:
                return None
            only = operand
    if only is None:
        return builder.graph.undef(phi.type)
    return None if undefined and (only.pinned or only.inputs) else only  # it might not dominate the phi


def _equal_phi(phi: Node) -> Node | None:
    """Another phi of the same block that takes the same value along each edge, or itself where this one does."""
    inputs, phis = phi.inputs, phi.block.phis
    if not inputs or len(phis) == 1 or len(phis) > MOST_COMPARED:
        return None
    first = inputs[0]
    for other in phis:
        if not other.inputs or (other.inputs[0] is not first and first is not phi):
            continue
        if other is not phi and other.type is phi.type and len(other.inputs) == len(inputs):
            for own, theirs in zip(inputs, other.inputs, strict=True):
                if own is not theirs and (own is not phi or theirs is not other):
                    break
            else:
                return other
    return None


def _constant_load(builder: Builder, load: Node) -> Node | None:
    address = load.inputs[0]
    if address.pinned or (address.op == ops.PTRADD and address.inputs[0].pinned):
        return None
    place = constant_at(address)
    value = None if place is None else initial_value(builder.graph.layout, place[0], place[1], load.type)
    if value is None:
        return None
    if isinstance(value, int):
        return vectors.from_pattern(builder.graph, load.type, value)
    return builder.extract(builder.offset(builder.graph.address(value.symbol), value.addend), 0, load.type)


def _is_plain_float(type_: Type, bits: Type) -> bool:
    return (type_ is F64 or type_ is F32) and bits.is_integer


def _is_cast_of_a_load(cast: Node) -> bool:
    """Whether an integer is loaded only to be taken as a float, and perhaps stored."""
    load = cast.inputs[0]
    if load.op != ops.LOAD or not _is_plain_float(cast.type, load.type):
        return False
    return all(user is cast or user.op == ops.STORE for user in load.uses)


def _loaded_as_float(builder: Builder, cast: Node) -> Node:
    load = cast.inputs[0]
    value = builder.before(load).pinned(ops.LOAD, cast.type, list(load.inputs), load.value, load.aux)
    for store in [user for user in load.uses if user is not cast]:
        builder.graph.set_input(store, 1, value)
    return value


def _is_transparent(symbol: Alias) -> bool:
    """Whether a call to an alias, such as a C++ constructor's other name, may go straight to its target."""
    if symbol.indirect or symbol.offset:
        return False
    return not symbol.is_interposable and not symbol.target.is_interposable


def _simplify_effect(builder: Builder, effect: Node, fuel: Fuel) -> bool:
    graph, op, inputs = builder.graph, effect.op, effect.inputs
    if op == ops.STORE and inputs[1].op != ops.UNDEF and inputs[1].op != ops.BITCAST:
        return False
    if op in (ops.CALL, ops.INVOKE) and isinstance(callee := inputs[0].aux, Alias) and _is_transparent(callee):
        if fuel.spend():
            graph.set_input(effect, 0, graph.address(callee.target))
            return True
    elif _is_pointless(effect, graph):
        if fuel.spend():
            graph.remove(effect)
            return True
    elif op == ops.STORE and inputs[1].op == ops.BITCAST and not graph.calls_are_lowered:
        if _is_plain_float(inputs[1].inputs[0].type, inputs[1].type) and fuel.spend():
            graph.set_input(effect, 1, inputs[1].inputs[0])
            return True
    elif op in ops.BULK and _constant_length(effect) in (1, 2, 4, 8) and fuel.spend():
        type_ = integer(8 * inputs[2].value)
        builder.before(effect)
        value = builder.filled(inputs[1], type_) if op == ops.MEMSET else builder.load(type_, inputs[1], effect.value)
        builder.store(inputs[0], value, effect.value)
        graph.remove(effect)
        return True
    return False


def _is_pointless(effect: Node, graph: Graph) -> bool:
    if effect.op == ops.STORE:
        return effect.inputs[1].op == ops.UNDEF
    if effect.op == ops.CALL and not effect.uses and not graph.calls_are_lowered:
        return is_removable_call(effect)
    if effect.op == ops.ASSEMBLY:
        return effect.assembly.is_pure and not effect.uses
    return effect.op in ops.BULK and _constant_length(effect) == 0


def _constant_length(effect: Node) -> int | None:
    """The length of a copy or a fill, if that is a constant and it is not volatile."""
    return effect.inputs[2].value if not effect.aux and effect.inputs[2].op == ops.CONST else None
