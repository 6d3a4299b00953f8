"""Clean up control flow: decide constant branches, drop what is unreachable, and join and skip blocks.

Each round is linear in the graph.
"""

from typing import Final

from lowtide.ir import cfg, ops
from lowtide.ir.attributes import Cases
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import OPEN, Block, Graph, Node
from lowtide.ir.queries import call_is
from lowtide.ir.types import VOID
from lowtide.opt.simplify import simplify

MOST_ROUNDS: Final = 8
SELDOM: Final = 0.001  # the chance of a way that is marked unlikely

_SIMPLER_CONDITIONS: Final = frozenset([ops.CONST, ops.UNDEF, ops.XOR])


def clean_up(builder: Builder, fuel: Fuel) -> bool:
    """Simplify nodes and blocks in turn, as each gives the other work. Says whether anything changed."""
    has_variables = builder.graph.debug is not None and not builder.graph.calls_are_lowered
    if has_variables:  # a clean-up follows each pass that changes anything: see Note [Variables beside the graph]
        from lowtide.debugging import upkeep

        upkeep.after_pass(builder.graph)
    changed = simplify(builder, fuel)
    for _ in range(MOST_ROUNDS):
        if not _simplify_blocks(builder, fuel):
            break
        simplify(builder, fuel)
        changed = True
    if has_variables:
        upkeep.after_clean_up(builder.graph)
    return changed


def _simplify_blocks(builder: Builder, fuel: Fuel) -> bool:
    graph, changed = builder.graph, False
    if len(graph.blocks) == 1 and not graph.entry.succs:
        return False
    for block in graph.blocks:
        end = block.terminator
        if end.op == ops.BRANCH:
            succs = block.succs
            may_be_decided = succs[0].terminator.op == ops.UNREACHABLE or succs[1].terminator.op == ops.UNREACHABLE
            if may_be_decided or end.inputs[0].op in _SIMPLER_CONDITIONS:
                changed |= _simplify_terminator(builder, block, fuel)
        elif end.op != ops.JUMP and block.succs and end.op != ops.ASSEMBLY_GOTO:
            changed |= _simplify_terminator(builder, block, fuel)
    if changed:
        cfg.remove_unreachable(graph)
    empty_blocks, have_gone = [], False
    for block in graph.blocks:
        if block.terminator.op == ops.JUMP:
            if len(block.succs[0].preds) == 1:
                have_gone |= _join_successors(graph, block, fuel)
            if not block.body:
                empty_blocks.append(block)
    for block in _last_first(empty_blocks):
        have_gone |= _skip_empty(graph, block, fuel)
    if have_gone:
        _drop_bypassed(graph)
    return changed or have_gone


def _drop_bypassed(graph: Graph) -> None:
    """Remove the blocks that were merged or skipped. Every other is still reached, so this needs no search."""
    bypassed = [block for block in graph.blocks if not block.preds and block is not graph.entry]
    graph.blocks = [block for block in graph.blocks if block.preds or block is graph.entry]
    cfg.remove_blocks(graph, [block for block in bypassed if block.terminator is not OPEN])


def _last_first(empty_blocks: list[Block]) -> list[Block]:
    """The blocks that only jump, each after the one that it jumps to, so that no edge moves down a chain by steps."""
    order: list[Block] = []
    seen: set[Block] = set()
    for block in reversed(empty_blocks):
        chain = []
        while block.terminator.op == ops.JUMP and not block.body and block not in seen:
            seen.add(block)
            chain.append(block)
            block = block.succs[0]
        order += chain[::-1]
    return order


def drop_dead_code(graph: Graph) -> bool:
    """Fold the branches that were constant as read, and remove the blocks that this cuts off.

    It takes no fuel and runs at every level, since code that a constant rules out may name functions that do not exist.
    """
    changed = False
    for block in graph.blocks:
        end = block.terminator
        if end.op in (ops.BRANCH, ops.SWITCH) and end.inputs[0].op == ops.CONST:
            cfg.jump_only_to(graph, block, block.succs[successor_index(end, end.inputs[0].value)])
            changed = True
    cfg.remove_unreachable(graph)
    return changed


def _simplify_terminator(builder: Builder, block: Block, fuel: Fuel) -> bool:
    graph, end = builder.graph, block.terminator
    if end.op == ops.INVOKE:
        if (call_is(end, "nounwind") or _only_resumes(block.succs[-1])) and fuel.spend():
            demote_invoke(graph, end)
            return True
        return False
    taken = _only_successor(end)
    subject = end.inputs[0]
    if taken is not None:
        if fuel.spend():
            cfg.jump_only_to(graph, block, taken)
            return True
    elif end.op == ops.BRANCH:
        if subject.op == ops.XOR and subject.inputs[1].op == ops.CONST and subject.inputs[1].value and fuel.spend():
            graph.set_input(end, 0, subject.inputs[0])
            cfg.swap_successors(end)
            return True
    elif end.op == ops.SWITCH and len(end.cases) == 1 and fuel.spend():
        [value] = end.cases
        graph.set_input(end, 0, builder.binary(ops.NE, subject, value))
        end.op, end.aux = ops.BRANCH, None
        return True
    elif end.op == ops.SWITCH:
        return _join_cases(graph, end, fuel)
    return False


def _only_resumes(pad: Block) -> bool:
    """Whether a landing pad does nothing but let the exception go on."""
    if not pad.is_landing_pad or pad.body[0].clauses.handlers or len(pad.body) != 3:
        return False
    last = pad.succs[0] if pad.terminator.op == ops.JUMP and not pad.succs[0].body else pad
    if last.terminator.op != ops.RESUME:
        return False
    thrown = last.terminator.inputs if last is pad else cfg.along_edge(last.terminator.inputs, pad, last)
    return all(x.op == ops.RESULT and x.inputs[0] is pad.body[0] and x.value == n for n, x in enumerate(thrown))


def _only_successor(end: Node) -> Block | None:
    """The one successor that a terminator can take, if that is known."""
    succs, subject = end.block.succs, end.inputs[0]
    if len(succs) == 1:
        return succs[0]
    if end.op == ops.INDIRECT:
        return next((succ for succ in succs if subject.op == ops.ADDRESS and succ.label is subject.aux), None)
    if subject.op in (ops.CONST, ops.UNDEF) and end.op != ops.TABLE:
        return succs[successor_index(end, subject.value)]
    if len(succs) == 2:
        for index, succ in enumerate(succs):
            if not succ.body and succ.terminator.op == ops.UNREACHABLE:
                return succs[1 - index]
    return None


def successor_index(end: Node, value: int) -> int:
    """The index of the successor that a branch or a switch takes for one value."""
    if end.op == ops.BRANCH:
        return 0 if value else 1
    return int(end.cases.get(value, 0))


def demote_invoke(graph: Graph, invoke: Node) -> None:
    """Turn an invoke into a call, and drop its edge to the landing pad."""
    block = invoke.block
    returned, unwind = block.succs
    cfg.drop_pred(graph, unwind, block)
    invoke.op = ops.CALL
    block.terminator, block.succs = graph.new_node(ops.JUMP, VOID, [], block), [returned]
    block.body.append(invoke)
    _merge_into_predecessor(graph, block, returned)  # at once, for a call's results must follow it


def _join_successors(graph: Graph, block: Block, fuel: Fuel) -> bool:
    changed = False
    while block.terminator.op == ops.JUMP:
        succ = block.succs[0]
        if len(succ.preds) != 1 or succ is block or succ.label is not None or not fuel.spend():
            break
        _merge_into_predecessor(graph, block, succ)
        changed = True
    return changed


def _merge_into_predecessor(graph: Graph, block: Block, succ: Block) -> None:
    """Merge a block's only successor, which has no other predecessor, into it."""
    for phi in list(succ.phis):
        graph.replace(phi, phi.inputs[0])
    graph.remove(block.terminator)
    cfg.append_nodes(block, succ.body)
    cfg.move_ending(succ, block)
    block.unlikely |= succ.unlikely
    succ.preds, succ.body = [], []


def _skip_empty(graph: Graph, block: Block, fuel: Fuel) -> bool:
    """Send a block's predecessors straight to its successor."""
    succ = block.succs[0]
    if succ is block or block.label is not None or not block.preds:
        return False
    passed = cfg.incoming(succ, block)
    if block.phis and not _are_only_passed(block.phis, passed):
        return False
    count = len(block.preds)
    for pred in list(block.preds):
        has_edge = pred.leads_to(succ)
        if not cfg.can_redirect(pred) or (has_edge and pred.terminator.op != ops.BRANCH):
            continue
        values = cfg.along_edge(passed, pred, block)
        if not has_edge:
            if fuel.spend():
                _keep_hint(pred, block)
                cfg.redirect(graph, pred, block, succ, values)
        elif values == cfg.incoming(succ, pred) and fuel.spend():
            cfg.jump_only_to(graph, pred, succ)
    return len(block.preds) < count


def _join_cases(graph: Graph, switch: Node, fuel: Fuel) -> bool:
    """Merge a switch's successors that only lead to the same block with the same values, into the default if it can."""
    block = switch.block
    first: dict[tuple[object, ...], Block] = {}
    targets = []
    for succ in block.succs:
        last, destination = (succ, succ.succs[0]) if is_forwarding_block(succ) else (block, succ)
        targets.append(first.setdefault((destination, *cfg.incoming(destination, last)), succ))
    if len(first) < len(targets) and fuel.spend():
        set_cases(graph, switch, targets[0], {value: targets[index] for value, index in switch.cases.items()})
        return True
    return False


def set_cases(graph: Graph, switch: Node, default: Block, cases: dict[int, Block]) -> None:
    """Make a switch choose among fewer of its successors. A case that goes to the default is dropped."""
    block = switch.block
    indices = {succ: index for index, succ in enumerate(dict.fromkeys([default, *cases.values()]))}
    for succ in block.succs:
        if succ not in indices:
            cfg.drop_pred(graph, succ, block)
    block.succs = list(indices)
    kept = {value: indices[succ] for value, succ in cases.items() if succ is not default}
    if isinstance(switch.aux, Cases):
        weights = dict(switch.aux.weights)
        weights[None] = weights.get(None, 0.0) + sum([weights.get(x, 0.0) for x in cases if x not in kept])
        kept = Cases(kept, weights)
    switch.aux = kept


def is_forwarding_block(block: Block) -> bool:
    """Whether a block only jumps."""
    return not block.body and not block.phis and block.terminator.op == ops.JUMP and block.label is None


def _are_only_passed(phis: list[Node], passed: list[Node]) -> bool:
    """Whether some phis have no uses but as the values that are passed along one edge."""
    own = set(phis)
    return sum([len(phi.uses) for phi in phis]) == sum([value in own for value in passed])


def _keep_hint(pred: Block, skipped: Block) -> None:
    """Move a skipped block's mark of being unlikely onto the branch that led to it."""
    end = pred.terminator
    if skipped.unlikely and end.op == ops.BRANCH and end.aux is None:
        end.aux = SELDOM if pred.succs[0] is skipped else 1 - SELDOM
