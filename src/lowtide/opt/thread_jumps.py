"""Decide branches from the branches before them, and thread jumps.

Where a block's branch is settled by the edge that enters it, that edge gets its own copy of the block,
which jumps straight on. Where it is settled by the condition of a select that it tests, as with the tag of an option,
that condition is tested first. Loop headers are left alone, so that loops stay reducible. Each round is linear.
"""

from typing import Final

from lowtide.analysis.branch_facts import BranchFact, BranchFacts, Tested, known_value, was_dereferenced
from lowtide.analysis.dominators import Dominators, dominators_of
from lowtide.analysis.implication import decide, decide_switch
from lowtide.ir import cfg, ops
from lowtide.ir.attributes import Cases
from lowtide.ir.graph import OPEN, Block, Graph, Node
from lowtide.ir.module import Function
from lowtide.ir.queries import is_never_null
from lowtide.ir.types import I1, PTR
from lowtide.opt.context import Context
from lowtide.opt.control import clean_up, successor_index
from lowtide.opt.duplicate import Duplicator, can_duplicate
from lowtide.opt.known_conditions import use_known_conditions

LARGEST_BLOCK: Final = 5
MOST_ROUNDS: Final = 3
DEEPEST_CONDITION: Final = 3
MOST_UNFOLDED_CASES: Final = 3


def thread_jumps(function: Function, context: Context) -> bool:
    for round_ in range(MOST_ROUNDS):
        if round_:
            clean_up(context.builder(function), context.fuel)
        if len(function.body.blocks) < 3 or not _one_round(function, context):
            return round_ > 0
    return True


def _one_round(function: Function, context: Context) -> bool:
    graph = function.body
    dominators = dominators_of(graph)
    facts = BranchFacts(dominators)
    null_faults = "null_pointer_is_valid" not in function.attributes
    decided: list[tuple[Node, int]] = []
    threaded: list[tuple[Block, Block | None, list[Block]]] = []
    unfolded: list[Block] = []
    changed = use_known_conditions(graph, dominators.order, facts, context.fuel)
    tested = Tested()
    for block in dominators.order:
        end = block.terminator
        if end.op != ops.BRANCH and end.op != ops.SWITCH:
            continue
        may_be_known = tested.may_bear_on(end.inputs[0], block)
        tested.add(end.inputs[0])
        value = _choice(end, -1, facts.within(block)) if may_be_known else None
        if value is None and null_faults:
            value = _null_test(end.inputs[0], block, dominators)
        if value is not None:
            if context.fuel.spend():
                decided.append((end, value))
        elif may_be_known and _is_worth_copying(block, dominators) and (entries := _settled_entries(block, facts)):
            threaded += [(block, block.succs[index], preds) for index, preds in entries.items() if context.fuel.spend()]
        elif may_be_known and _only_tests_a_flag(block) and _is_worth_copying(block, dominators):
            threaded += [(block, None, [pred]) for pred in _comparing_entries(block) if context.fuel.spend()]
        elif _shortcut(end) is not None and context.fuel.spend():
            unfolded.append(block)
    for end, value in decided:
        graph.set_input(end, 0, graph.const(end.inputs[0].type, value))
    if threaded:
        duplicator = Duplicator(graph)
        for block, only, preds in threaded:
            duplicator.copy(block, preds, only)
        duplicator.repair()
    for block in unfolded:  # asked again, since the repair may have changed its operand
        if block.terminator is not OPEN and (shortcut := _shortcut(block.terminator)) is not None:
            _test_first(graph, block, shortcut[0], shortcut[1])
    return changed or bool(decided or threaded or unfolded)


def _shortcut(end: Node) -> tuple[BranchFact, Block] | None:
    """An outcome of a condition within a terminator's operand that settles where it goes, and that successor."""
    subject = end.inputs[0]
    if end.op == ops.SWITCH:
        if len(end.cases) > MOST_UNFOLDED_CASES or isinstance(end.aux, Cases):
            return None
    elif ops.TRAITS[subject.op] & ops.COMPARES and end.probability is None and not end.flags & ops.KEEP_ROLLED:
        subject = subject.inputs[subject.inputs[0].op == ops.CONST]
    else:
        return None
    if subject.op == ops.SELECT:
        guesses = [
            BranchFact(subject.inputs[0], value) for value in (1, 0) if subject.inputs[2 - value].op == ops.CONST
        ]
    elif subject.op == ops.SUB and end.op == ops.SWITCH:  # of a three-way comparison
        bits = [x.inputs[0] for x in subject.inputs if x.op == ops.ZEXT and x.inputs[0].type is I1]
        guesses = [BranchFact(bit, 1) for bit in bits]
    else:
        return None
    for guess in guesses:
        value = _choice(end, -1, [guess])
        if value is not None:
            return guess, end.block.succs[successor_index(end, value)]
    return None


def _test_first(graph: Graph, block: Block, fact: BranchFact, destination: Block) -> None:
    """Go straight to one of a block's successors if a fact holds, and to its terminator only if not."""
    passed, rest = cfg.incoming(destination, block), graph.new_block()
    cfg.move_ending(block, rest)
    succs = [destination, rest] if fact.value else [rest, destination]
    graph.terminate(block, ops.BRANCH, [fact.condition], succs).line = rest.terminator.line
    cfg.feed_phis(graph, destination, passed)


def _is_worth_copying(block: Block, dominators: Dominators) -> bool:
    if len(block.preds) < 2 or len(block.body) > LARGEST_BLOCK or not can_duplicate(block):
        return False
    rank = dominators.rank
    return max([rank[pred.id] for pred in block.preds]) < rank[block.id]


def _only_tests_a_flag(block: Block) -> bool:
    flag = block.terminator.inputs[0]
    return flag.op == ops.PHI and flag.block is block and flag.type is I1 and not block.body and len(flag.uses) == 1


def _comparing_entries(block: Block) -> list[Block]:
    """The predecessors that compute the flag which a block tests, and so could branch on their own comparison."""
    entries = zip(block.preds, block.terminator.inputs[0].inputs, strict=True)
    return [pred for pred, flag in entries if pred.terminator.op == ops.JUMP and ops.TRAITS[flag.op] & ops.COMPARES]


def _settled_entries(block: Block, facts: BranchFacts) -> dict[int, list[Block]]:
    """The predecessors that settle the block's branch, by the index of the successor that they lead to."""
    end = block.terminator
    groups: dict[int, list[Block]] = {}
    for entry, pred in enumerate(block.preds):
        if cfg.can_redirect(pred):
            value = _choice(end, entry, facts.on_edge(pred, block))
            if value is not None:
                groups.setdefault(successor_index(end, value), []).append(pred)
    return groups


def _null_test(condition: Node, block: Block, dominators: Dominators) -> int | None:
    if condition.op in (ops.EQ, ops.NE) and condition.inputs[0].type is PTR and condition.inputs[1].is_const(0):
        if was_dereferenced(condition.inputs[0], block, dominators):
            return int(condition.op == ops.NE)
    return None


def _choice(end: Node, entry: int, facts: list[BranchFact]) -> int | None:
    """A value for a terminator's input that makes it go where it must. `entry` is as for `_value_of`."""
    subject, block = end.inputs[0], end.block
    value = _value_of(subject, block, entry, facts, DEEPEST_CONDITION)
    if value is not None or end.op != ops.SWITCH:
        return value
    return decide_switch(end.cases, _on_entry(subject, block, entry), facts)


def _on_entry(node: Node, block: Block, entry: int) -> Node:
    return node.inputs[entry] if node.op == ops.PHI and node.block is block and entry >= 0 else node


def _value_of(node: Node, block: Block, entry: int, facts: list[BranchFact], depth: int) -> int | None:
    """A node's value when `block` is entered from its predecessor number `entry`, or from any if that is -1."""
    if node.op == ops.PHI and node.block is block and entry >= 0:
        return _value_of(node.inputs[entry], block, -1, facts, depth)
    value = known_value(node, facts)
    if value is not None or not depth or node.pinned or not node.inputs:
        return value
    if node.op == ops.FREEZE:  # its operand may be poison in place of the value that is found
        return None
    inputs = node.inputs
    first = _value_of(inputs[0], block, entry, facts, depth - 1)
    if first is None and node.op != ops.SELECT and not ops.TRAITS[node.op] & ops.COMPARES:
        return None
    last = first if len(inputs) == 1 else _value_of(inputs[-1], block, entry, facts, depth - 1)
    if node.op == ops.SELECT:
        if first == 0 or (first is None and last is None):
            return last
        if_true = _value_of(inputs[1], block, entry, facts, depth - 1)
        return if_true if first or if_true == last else None
    fold = ops.FOLDS[node.op]
    if fold is not None and first is not None and last is not None:
        return fold(node.type, node.inputs[0].type, first, last)
    if not ops.TRAITS[node.op] & ops.COMPARES:
        return None
    left, right = _on_entry(node.inputs[0], block, entry), _on_entry(node.inputs[1], block, entry)
    if node.op in (ops.EQ, ops.NE) and last == 0 and is_never_null(left):
        return int(node.op == ops.NE)
    return decide(node, left, right, facts)
