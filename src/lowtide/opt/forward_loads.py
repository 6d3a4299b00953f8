"""Replace a load with a value that is already at hand: one that was stored, or loaded before.

Each load walks up the memory chain to the last state that may have changed its bytes. Loads that
reach the same state are equal. At a merge, the values on each path are joined by a phi, and one path
that lacks the value may load it. A division, or a call that changes nothing, is likewise replaced with an
equal one before it. Walks are bounded, so the pass is linear.
"""

from typing import Final

from lowtide.analysis.aliasing import Aliasing, Location, is_always_readable, is_plain_write
from lowtide.analysis.call_graph import is_plain
from lowtide.analysis.dominators import dominators_of
from lowtide.analysis.memory import thread_memory
from lowtide.analysis.tail_calls import is_guaranteed
from lowtide.ir import ops
from lowtide.ir.graph import Block, Node, latest
from lowtide.ir.module import Function
from lowtide.ir.queries import call_is, is_floating, results_of
from lowtide.ir.types import I64, PTR, Type
from lowtide.opt.context import Context

LONGEST_WALK: Final = 100
WIDEST_MERGE: Final = 8
MOST_MERGES: Final = 10  # that one load's value may come through
MOST_COPIES: Final = 3


def forward_loads(function: Function, context: Context) -> None:
    _Forwarder(function, context).run()


class Join:
    """A phi to be. Each way in has a value, a join (perhaps this one, round a loop), or a location to load."""

    def __init__(self, merge: Node, location: Location) -> None:
        self.merge = merge
        self.location = location
        self.ways: list[Node | Join | Location] = []
        self.phi: Node | None = None


class _Forwarder:
    def __init__(self, function: Function, context: Context) -> None:
        self.graph = function.body
        self.builder = context.builder(function)
        self.fuel = context.fuel
        self.dominators = dominators_of(self.graph)
        self.aliasing = Aliasing(self.graph)
        self.known: dict[tuple[object, ...], list[tuple[Block, Node]]] = {}  # values, and from where on
        self.clean_merges: dict[tuple[object, ...], bool] = {}
        self.steps = 0
        self.joins: dict[tuple[object, ...], Join] = {}  # those of the load in hand
        self.calls: dict[tuple[object, ...], list[Node]] = {}
        self.reuses_calls = is_plain(function)

    def run(self) -> None:
        thread_memory(self.graph, self.dominators)
        for block in self.dominators.order:
            certain = True  # that whoever enters the block gets this far
            for node in list(block.body):
                if node.op == ops.LOAD and node.state is not None:
                    self._load(node, node.state, certain)
                elif ops.TRAITS[node.op] & ops.TRAPS:
                    self._reuse(node, (node.op, *node.inputs))
                elif ops.TRAITS[node.op] & ops.EFFECT and not is_plain_write(node):
                    certain = False
                    if node.op == ops.CALL and self.reuses_calls:
                        self._call(node)

    def _call(self, call: Node) -> None:
        """If the first of two equal calls has returned, so would the second."""
        is_constant = call_is(call, "readnone") and not any(x.by_value for x in call.aux.signature.parameters)
        if not (is_constant or call_is(call, "readonly")) or call_is(call, "returns_twice") or is_guaranteed(call):
            return
        state = None if is_constant else call.state
        for _ in range(LONGEST_WALK):
            if state is None or state.op != ops.DEAD and not (state.op == ops.CALL and _only_reads(state)):
                break
            state = state.state
        alike = self.calls.setdefault((state, call.aux.signature, *call.inputs), [])
        for earlier in alike[-8:]:
            if self.dominators.dominates(earlier.block, call.block):
                results = {result.value: result for result in earlier.uses}
                if all(result.value in results for result in call.uses) and self.fuel.spend():
                    for result in results_of(call):
                        self.graph.replace(result, results[result.value])
                    self.graph.remove(call)
                    return
        alike.append(call)

    def _reuse(self, node: Node, key: tuple[object, ...]) -> None:
        earlier = self._earlier(key, node.block)
        if earlier is not None and self.fuel.spend():
            self.graph.replace(node, earlier)
        else:
            self.known.setdefault(key, []).append((node.block, node))

    def _earlier(self, key: tuple[object, ...], block: Block) -> Node | None:
        for home, value in self.known.get(key, [])[-8:]:
            if self.dominators.dominates(home, block):
                return latest(value)
        return None

    def _load(self, load: Node, state: Node, certain: bool) -> None:
        location = self.aliasing.location(load)
        self.steps = 0
        source = self._last_write(state, location)
        value = self._at_hand(source, location, load.type, load.block)
        if value is None and source.op == ops.MERGE and self.steps < LONGEST_WALK:
            may_load = certain and source.block is load.block
            may_load = may_load or (is_always_readable(location, load.value) and self._is_loop_header(source.block))
            self.joins, self.steps = {}, -LONGEST_WALK  # the paths share two walks' worth
            join = self._plan(source, location, load.type, may_load)
            if join is not None and self.fuel.spend():
                self.graph.replace(load, self._build(join, load))
                return
        if value is not None and self.fuel.spend():
            self.graph.replace(load, value)
        else:
            self.known.setdefault(_key(source, location, load.type), []).append((load.block, load))

    def _last_write(self, state: Node, location: Location) -> Node:
        """A state since which the location is sure to be unchanged."""
        while self.steps < LONGEST_WALK and state.state is not None:
            self.steps += 1
            if self._may_change(state, location):
                break
            state = state.state
        return state

    def _is_loop_header(self, block: Block) -> bool:
        return any(self.dominators.dominates(block, pred) for pred in block.preds)

    def _may_change(self, state: Node, location: Location) -> bool:
        if state.op == ops.MERGE:
            return not self._is_clean(state, location)
        return self._may_write(state, location)

    def _may_write(self, effect: Node, location: Location) -> bool:
        """One that has been removed was a call that wrote nothing."""
        return effect.op != ops.DEAD and self.aliasing.may_write(effect, location)

    def _is_clean(self, merge: Node, location: Location) -> bool:
        """Whether no path to a merge from its dominator writes the location."""
        key = (merge, location.base, location.offset, location.size, location.tag)
        if key not in self.clean_merges:
            self.clean_merges[key] = self._search(merge, location)
        return self.clean_merges[key]

    def _search(self, merge: Node, location: Location) -> bool:
        seen = {merge, merge.state}
        pending = [merge]
        for state in pending:
            if state.op != ops.MERGE and self._may_write(state, location):
                return False
            before = state.aux if state.op == ops.MERGE else [state.state]
            if len(pending) + len(before) > LONGEST_WALK:
                return False
            for earlier in before:
                if earlier is not None and earlier not in seen:
                    seen.add(earlier)
                    pending.append(earlier)
        return True

    def _at_hand(self, source: Node, location: Location, type_: Type, block: Block) -> Node | None:
        """What was copied there is whatever its original held at the time."""
        for _ in range(MOST_COPIES):
            value = self._written_or_read(source, location, type_, block)
            if value is not None or source.op not in (ops.MEMCPY, ops.MEMMOVE) or source.aux or source.state is None:
                return value
            written = self.aliasing.location(source)
            if not written.covers(location):
                break
            location = Location(self.builder.offset(source.inputs[1], location.offset - written.offset), location.size)
            source = self._last_write(source.state, location)
        return None

    def _written_or_read(self, source: Node, location: Location, type_: Type, block: Block) -> Node | None:
        if source.op in (ops.STORE, ops.MEMSET) and not (source.op == ops.MEMSET and source.aux):
            written, value = self.aliasing.location(source), source.inputs[1]
            if written.covers(location):
                if source.op == ops.STORE:
                    return self.builder.extract(value, location.offset - written.offset, type_)
                if value.op == ops.CONST:
                    return self.builder.splat(value, type_)
        earlier = self._earlier(_key(source, location, type_), block)
        return None if earlier is None else self.builder.extract(earlier, 0, type_)

    def _paths(self, merge: Node, location: Location) -> list[tuple[Block, Location, Node]] | None:
        """For each way into a merge: the predecessor, the location as it is named there, and its last write."""
        block, base = merge.block, location.base
        varies = base.op == ops.PHI and base.block is block
        if not 0 < len(block.preds) <= WIDEST_MERGE or not (varies or self._is_ready_before(base, block)):
            return None
        paths = []
        for index, pred in enumerate(block.preds):
            there = location
            if varies:
                there = Location(self.builder.offset(base.inputs[index], location.offset), location.size, location.tag)
            paths.append((pred, there, self._last_write(merge.aux[index], there)))
        return paths

    def _plan(self, merge: Node, location: Location, type_: Type, may_load: bool) -> Join | None:
        """How to get the value along each way into a merge, if there is a way for them all."""
        key, rank = _key(merge, location, type_), self.dominators.rank
        if key in self.joins or len(self.joins) == MOST_MERGES or self.steps >= LONGEST_WALK:
            return self.joins.get(key)
        paths = self._paths(merge, location)
        if paths is None:
            return None
        join = self.joins[key] = Join(merge, location)
        for pred, there, source in paths:
            way: Node | Join | Location | None = self._at_hand(source, there, type_, pred)
            if way is None and source.op == ops.MERGE:
                planned = len(self.joins)
                way = self._plan(source, there, type_, may_load=False)
                if way is None and may_load:  # those that counted on the one that failed fail with it
                    self.joins = dict(list(self.joins.items())[:planned])
            if way is None:
                if not may_load or len(pred.succs) > 1 or rank[pred.id] >= rank[merge.block.id]:
                    return None
                way, may_load = there, False
            join.ways.append(way)
        return join

    def _build(self, join: Join, load: Node) -> Node:
        if join.phi is not None:
            return join.phi
        block = join.merge.block
        phi = join.phi = self.graph.phi(block, load.type, [])
        for pred, way in zip(block.preds, join.ways, strict=True):
            if isinstance(way, Join):
                value = self._build(way, load)
            elif isinstance(way, Location):
                value = self.graph.copy_node(load, [self.builder.offset(way.base, way.offset)], pred)
                pred.body.append(value)
            else:
                value = way
            self.graph.add_input(phi, value)
        self.known.setdefault(_key(join.merge, join.location, load.type), []).append((block, phi))
        return phi

    def _is_ready_before(self, address: Node, block: Block) -> bool:
        pending = [address]
        for node in pending:
            if node.pinned and (node.block is block or not self.dominators.dominates(node.block, block)):
                return False
            if is_floating(node):
                pending += node.inputs
            if len(pending) > 32:
                return False
        return True


def _only_reads(call: Node) -> bool:
    return call_is(call, "readonly") or call_is(call, "readnone")


def _key(source: Node, location: Location, type_: Type) -> tuple[object, ...]:
    """An address and an integer of its width are one, but a float is cheaper loaded again than moved across."""
    return source, location.base, location.offset, I64 if type_ is PTR else type_
