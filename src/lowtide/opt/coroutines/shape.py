"""Find a coroutine's markers, and cut its blocks so that each suspension is a terminator with three ways on."""

from typing import Final, NoReturn

from lowtide.analysis.dominators import Dominators
from lowtide.ir import cfg, coroutines, ops
from lowtide.ir.builder import Builder
from lowtide.ir.coroutines import DESTROYED, RESUMED, SUSPENDED, marker_of
from lowtide.ir.graph import Block, Graph, Node
from lowtide.ir.module import Function
from lowtide.ir.queries import all_calls, floating_inputs_first, results_of
from lowtide.ir.types import I1, I8, PTR
from lowtide.ir.walks import reachable
from lowtide.opt.control import successor_index
from lowtide.support.errors import InputError

_OUTCOMES: Final = (SUSPENDED, RESUMED, DESTROYED)


class Suspension:
    """One place where the coroutine waits. `ways` has the empty block that follows it for each outcome."""

    def __init__(self, index: int, is_final: bool, witness: Node, ways: dict[int, Block]) -> None:
        self.index = index
        self.is_final = is_final
        self.witness = witness
        self.ways = ways


class Shape:
    """A coroutine's graph, made ready to be copied. BEGIN, SAVE and END each open a block."""

    def __init__(self, function: Function, builder: Builder) -> None:
        self.function = function
        self.graph = graph = function.body
        self._b = builder
        self._markers: dict[str, list[Node]] = {}
        for call in all_calls(graph):
            self._markers.setdefault(marker_of(call), []).append(call)
        self.promise, self.promised_alignment = self._description()
        self._copy_by_value_parameters()
        begins = self._marked(coroutines.BEGIN)
        if len(begins) > 1:
            self.refuse("it begins more than once")
        self.begin = begins[0] if begins else None
        for marker in (coroutines.BEGIN, coroutines.SAVE, coroutines.END):
            for call in self._marked(marker):
                self._open_block_at(call)
        self.suspensions: dict[Node, Suspension] = {}  # by their SAVEs
        self._waiting: dict[Block, Suspension] = {}  # by the blocks that they end
        self.transfers: set[Node] = set()  # the calls that a continuation ends in
        for call in self._marked(coroutines.SUSPEND):
            self._cut(call)
        cfg.remove_unreachable(graph)
        self.dominators = Dominators(graph)
        self._outside_ramp = {x: graph.const(I1, 0) for call in self._marked(coroutines.IN_RAMP) for x in call.uses}
        self.may_skip_allocation = any(not self.has_frame_in(x.block) for x in self._marked(coroutines.IS_ALLOCATED))
        self._check()

    def refuse(self, reason: str) -> NoReturn:
        raise InputError(f"the coroutine {self.function} cannot be split: {reason}", self.function.place)

    def has_frame_in(self, block: Block) -> bool:
        """Whether the frame has been made on every path to a block."""
        return self.begin is not None and self.dominators.dominates(self.begin.block, block)

    def entries(self, outcome: int) -> dict[int, Block]:
        """Where a continuation goes on, for each index. A final suspension is never resumed."""
        chosen = [each for each in self.suspensions.values() if outcome == DESTROYED or not each.is_final]
        return {each.index: each.ways[outcome] for each in chosen}

    def in_ramp(self, block: Block) -> list[Block]:
        """The successors that a block has in the ramp."""
        suspension = self._waiting.get(block)
        return block.succs if suspension is None else [suspension.ways[SUSPENDED]]

    def in_continuation(self, block: Block) -> list[Block]:
        """The successors that a block has in a continuation."""
        if is_end(block) or (block.body and block.body[-1] in self.transfers):
            return []
        decided = _decided(self.graph, block, self._outside_ramp) if self._outside_ramp else None
        return self.in_ramp(block) if decided is None else [decided]

    def _marked(self, marker: str) -> list[Node]:
        return [call for call in self._markers.get(marker, []) if call.op != ops.DEAD]

    def _description(self) -> tuple[Node | None, int]:
        promise, alignment = None, coroutines.HEADER_SIZE
        for call in self._marked(coroutines.DESCRIBE):
            address, alignment = call.inputs[1], call.inputs[2].value or alignment
            if address.op != ops.SLOT and not address.is_const(0):
                self.refuse("its promise is not an 'alloca' of the entry block")
            promise = address if address.op == ops.SLOT else None
            self.graph.remove(call)
        self.graph.tidy()
        return promise, alignment

    def _copy_by_value_parameters(self) -> None:
        """The caller's copy of a `byval` argument lasts only as long as the ramp."""
        graph = self.graph
        for param in [param for param in graph.params if param.parameter.by_value and param.uses]:
            pointee, alignment = param.parameter.pointee, param.parameter.alignment
            slot = graph.slot(graph.layout.size(pointee), max(alignment, graph.layout.alignment(pointee)))
            arrived = graph.params[param.value] = graph.copy_node(param, [])
            graph.replace(param, slot)
            self._b.before(graph.entry.nodes()[0]).copy_memory(slot, arrived, slot.value, alignment or 1)
            graph.tidy()

    def _open_block_at(self, node: Node) -> None:
        block = node.block
        rest = cfg.split_before(self.graph, node)
        self._b.at_end(block).jump(rest)

    def _cut(self, suspend: Node) -> None:
        """Turn a suspension into a switch, which no part keeps, and note whether a call just before it may jump."""
        graph, block, (token, is_final, witness) = self.graph, suspend.block, suspend.inputs[1:]
        save = token.inputs[0] if token.op == ops.RESULT else token
        if marker_of(save) != coroutines.SAVE or save in self.suspensions:
            self.refuse("a suspension does not have an 'llvm.coro.save' of its own")
        rest, results = cfg.split_before(graph, suspend), results_of(suspend)
        ways = {outcome: graph.new_block() for outcome in _OUTCOMES}
        self._b.at_end(block).terminate(ops.SWITCH, [graph.undef(I8)], list(ways.values()), {RESUMED: 1, DESTROYED: 2})
        for way in ways.values():
            self._b.at_end(way).jump(rest)
        choice = graph.phi(rest, I8, [graph.const(I8, outcome) for outcome in _OUTCOMES])
        for node in (*results, suspend):
            graph.replace(node, choice)
        graph.tidy()
        _thread(graph, choice)
        suspension = Suspension(len(self.suspensions), bool(is_final.value), witness, ways)
        self.suspensions[save] = self._waiting[block] = suspension
        last = _last_effect(block)
        if last is not None and last.op == ops.CALL:
            marks = last.site.attributes
            if coroutines.TRANSFERS in marks or (coroutines.RESUMES in marks and _only_ends(ways[SUSPENDED])):
                self.transfers.add(last)

    def _check(self) -> None:
        if any(not self.has_frame_in(save.block) for save in self.suspensions):
            self.refuse("it may suspend before it begins")
        if any(not self.has_frame_in(call.block) for call in self._marked(coroutines.FRAME)):
            self.refuse("it asks for its frame before it begins")
        if self.function.labels:
            self.refuse("the address of one of its blocks is taken")
        allocating = [block for block in self.graph.blocks if _last_stack_change(block) == ops.ALLOCA]
        holding = reachable(allocating, lambda block: [x for x in block.succs if not _last_stack_change(x)])
        if not self._waiting.keys().isdisjoint(holding):
            self.refuse("it suspends while it has a dynamic 'alloca'")


def is_end(block: Block) -> bool:
    return bool(block.body) and marker_of(block.body[0]) == coroutines.END


def gives_frame(node: Node) -> bool:
    """Whether a node is the frame's address, which each part has of its own."""
    is_pointer = node.op == ops.RESULT and node.type is PTR
    return is_pointer and marker_of(node.inputs[0]) in (coroutines.BEGIN, coroutines.FRAME)


def _decided(graph: Graph, block: Block, known: dict[Node, Node]) -> Block | None:
    """The successor that a block is sure to take, given the constants that some nodes are."""
    end = block.terminator
    if end.op not in (ops.BRANCH, ops.SWITCH):
        return None
    subject, folded = end.inputs[0], dict[Node, Node]()
    for node in floating_inputs_first(subject, known):
        inputs = [known.get(x) or folded.get(x, x) for x in node.inputs]
        folded[node] = graph.fold(node.op, node.type, inputs) or node
    value = known.get(subject) or folded.get(subject, subject)
    return block.succs[successor_index(end, value.value)] if value.op == ops.CONST else None


def _thread(graph: Graph, choice: Node) -> None:
    """Send each outcome straight to its case, if choosing one is all that is done with it."""
    block = choice.block
    users = reachable([choice], lambda node: node.uses if node is choice or not node.pinned else [])
    if block.body or any(user.pinned and user is not choice and user is not block.terminator for user in users):
        return
    for way, outcome in zip(list(block.preds), list(choice.inputs), strict=True):
        target = _decided(graph, block, {choice: outcome})
        if target is not None:
            cfg.redirect(graph, way, block, target, cfg.incoming(target, block))


def _last_effect(block: Block) -> Node | None:
    """The last thing that is done before a block ends, if only jumps come between."""
    while not block.body and len(block.preds) == 1 and block.preds[0].terminator.op == ops.JUMP:
        block = block.preds[0]
    return block.body[-1] if block.body else None


def _only_ends(block: Block) -> bool:
    """Whether nothing but jumps comes between a block's start and an END."""
    passed = reachable([block], lambda each: each.succs if not each.body and len(each.succs) == 1 else [])
    return any(map(is_end, passed))


def _last_stack_change(block: Block) -> int:
    """The opcode of a block's last ALLOCA or STACK_RESTORE, or zero."""
    changes = [node.op for node in block.body if node.op in (ops.ALLOCA, ops.STACK_RESTORE)]
    return changes[-1] if changes else 0
