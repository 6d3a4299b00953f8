"""Replace a load with a value that is already available: one that was stored, or loaded before.

Each load walks up the memory chain to the last state that may have changed its bytes. Loads that
reach the same state are equal. At a merge, the values on each path are joined by a phi, and one path
that lacks the value may load it. A division, or a call that changes nothing, is likewise replaced with an
equal one before it. Walks are bounded, so the pass is linear.
"""

from typing import Final

from lowtide.analysis.aliasing import Aliasing, Location, is_always_readable, is_plain_write, location_of
from lowtide.analysis.call_graph import is_plain
from lowtide.analysis.dominators import dominators_of
from lowtide.analysis.memory import LONGEST_WALK, Walker, thread_memory
from lowtide.analysis.tail_calls import is_guaranteed
from lowtide.ir import ops
from lowtide.ir.attributes import AccessTag
from lowtide.ir.graph import Block, Node, latest
from lowtide.ir.module import Function
from lowtide.ir.queries import call_is, has_return_points, is_floating, results_of, writes_nothing
from lowtide.ir.types import I64, PTR, Type
from lowtide.opt.context import Context

WIDEST_MERGE: Final = 8
MOST_MERGES: Final = 10  # that one load's value may come through
MOST_COPIES: Final = 3
MOST_TRIED: Final = 8  # of the equal values so far, in the search for one that dominates
LARGEST_ADDRESS: Final = 32  # in nodes
MOST_FRUITLESS_WALKS: Final = 300  # that run out of steps, before the function's later walks are cut short
SHORT_WALK: Final = 16

_COPIES: Final = (ops.MEMCPY, ops.MEMMOVE)

Key = tuple[object, ...]  # equal for equal values


def forward_loads(function: Function, context: Context) -> bool:
    return _Forwarder(function, context).run()


class Join:
    """A planned phi. Each incoming edge has a value, a join (perhaps this one, round a loop), or a location to load."""

    def __init__(self, merge: Node, location: Location) -> None:
        self.merge = merge
        self.location = location
        self.ways: list[Node | Join | Location] = []
        self.phi: Node | None = None


class _Forwarder:
    """One run of the pass over one function, in reverse post-order."""

    def __init__(self, function: Function, context: Context) -> None:
        self.graph = function.body
        self.builder = context.builder(function)
        self.fuel = context.fuel
        self.dominators = dominators_of(self.graph)
        self.aliasing = Aliasing(self.graph)
        self.walker = Walker(self.aliasing)
        self.known: dict[Key, list[tuple[Block, Node]]] = {}  # values, and from where on
        self.joins: dict[Key, Join] = {}  # those of the load in hand
        self.calls: dict[Key, list[Node]] = {}
        self.has_return_points = has_return_points(self.graph)  # a function in C's convention may have them too
        self.reuses_calls = is_plain(function) and not self.has_return_points
        self.fruitless_walks = 0
        self.changed = False

    def run(self) -> bool:
        thread_memory(self.graph, self.dominators)
        for block in self.dominators.order:
            certain = True  # that whoever enters the block gets this far
            for node in list(block.body):
                if node.op == ops.LOAD and node.state is not None:
                    self._load(node, node.state, certain)
                elif node.op == ops.STORE or node.op == ops.RESULT:
                    continue
                elif ops.TRAITS[node.op] & ops.TRAPS:
                    self._division(node)
                elif ops.TRAITS[node.op] & ops.EFFECT and not is_plain_write(node):
                    certain = False
                    if node.op == ops.CALL and self.reuses_calls:
                        self._call(node)
        return self.changed

    def _call(self, call: Node) -> None:
        """Replace a call that writes nothing with an equal one before it. If that has returned, so would this."""
        if not writes_nothing(call) or call_is(call, "returns_twice") or is_guaranteed(call):
            return
        alike = self.calls.setdefault((_state_read_by(call), call.site.signature, *call.inputs), [])
        for earlier in alike[-MOST_TRIED:]:
            if self.dominators.dominates(earlier.block, call.block):
                results = {result.value: result for result in earlier.uses}
                if all(result.value in results for result in call.uses) and self.fuel.spend():
                    for result in results_of(call):
                        self.graph.replace(result, results[result.value])
                    self.graph.remove(call)
                    self.changed = True
                    return
        alike.append(call)

    def _division(self, node: Node) -> None:
        """Replace a division with an equal one that dominates it.

        Equal divisions of constants may stand on both sides of a return point, which no value may cross.
        """
        key = (node.op, *node.inputs, node.block if self.has_return_points else None)
        self._replace_or_note(node, self._earlier(key, node.block), key)

    def _replace_or_note(self, node: Node, value: Node | None, key: Key) -> None:
        if value is not None and self.fuel.spend():
            self.graph.replace(node, value)
            self.changed = True
        else:
            self.known.setdefault(key, []).append((node.block, node))

    def _earlier(self, key: Key, block: Block) -> Node | None:
        known = self.known.get(key)
        if known is None:
            return None
        for home, value in known[-MOST_TRIED:]:
            if self.dominators.dominates(home, block):
                return latest(value)
        return None

    def _load(self, load: Node, state: Node, certain: bool) -> None:
        location = self.aliasing.location(load)
        self.walker.steps_left = LONGEST_WALK if self.fruitless_walks < MOST_FRUITLESS_WALKS else SHORT_WALK
        source = self.walker.last_write(state, location)
        if not self.walker.steps_left:
            self.fruitless_walks += 1
        value = self._available_value(source, location, load.type, load.block)
        if value is None and source.op == ops.MERGE and self.walker.steps_left:
            may_load = certain and source.block is load.block
            may_load = may_load or (is_always_readable(location, load.value) and self._is_loop_header(source.block))
            self.joins, self.walker.steps_left = {}, 2 * LONGEST_WALK  # for all the paths together
            join = self._plan(source, location, load.type, may_load)
            if join is not None and self.fuel.spend():
                self.graph.replace(load, self._build(join, load))
                self.changed = True
                return
        self._replace_or_note(load, value, _key(source, location, load.type))

    def _is_loop_header(self, block: Block) -> bool:
        for pred in block.preds:
            if self.dominators.dominates(block, pred):
                return True
        return False

    def _available_value(self, source: Node, location: Location, type_: Type, block: Block) -> Node | None:
        """The value of a location just after `source`, if it is available. A copy is followed back to its original."""
        for _ in range(MOST_COPIES):
            value = self._written_or_read(source, location, type_, block)
            if value is not None or source.op not in _COPIES or source.aux or source.state is None:
                return value
            written = self.aliasing.location(source)
            if not written.covers(location):
                break
            location = Location(self.builder.offset(source.inputs[1], location.offset - written.offset), location.size)
            source = self.walker.last_write(source.state, location)
        return None

    def _written_or_read(self, source: Node, location: Location, type_: Type, block: Block) -> Node | None:
        if source.op == ops.STORE or (source.op == ops.MEMSET and not source.aux):
            written, value = self.aliasing.location(source), source.inputs[1]
            if written.covers(location):
                if source.op == ops.STORE:
                    return self.builder.extract(value, location.offset - written.offset, type_)
                if value.op == ops.CONST:
                    return self.builder.filled(value, type_)
        key = _key(source, location, type_)
        earlier = self._earlier(key, block)
        if earlier is None and source.op == ops.MERGE:
            earlier = self._earlier((*key, location.tag), block)
        if earlier is not None and earlier.op == ops.LOAD:
            _share(earlier, location.tag)
        return None if earlier is None else self.builder.extract(earlier, 0, type_)

    def _paths(self, merge: Node, location: Location) -> list[tuple[Block, Location, Node]] | None:
        """For each edge into a merge: the predecessor, the location as it is named there, and its last write."""
        block, base = merge.block, location.base
        varies = base.op == ops.PHI and base.block is block
        if not 0 < len(block.preds) <= WIDEST_MERGE or not (varies or self._is_ready_before(base, block)):
            return None
        paths = []
        for index, pred in enumerate(block.preds):
            there = location
            if varies:
                there = Location(self.builder.offset(base.inputs[index], location.offset), location.size, location.tag)
            paths.append((pred, there, self.walker.last_write(merge.merged_states[index], there)))
        return paths

    def _plan(self, merge: Node, location: Location, type_: Type, may_load: bool) -> Join | None:
        """How to get the value along each way into a merge, if there is a way for them all.

        With `may_load`, one way may load it anew. The recursion is at most MOST_MERGES deep.
        """
        key, rank = _key(merge, location, type_), self.dominators.rank
        if key in self.joins or len(self.joins) == MOST_MERGES or not self.walker.steps_left:
            return self.joins.get(key)
        paths = self._paths(merge, location)
        if paths is None:
            return None
        join = self.joins[key] = Join(merge, location)
        for pred, there, source in paths:
            way: Node | Join | Location | None = self._available_value(source, there, type_, pred)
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
        key = _key(join.merge, join.location, load.type)
        if load.tag is not None:  # the phi serves only loads with the same: see Note [Tags and changes of type]
            key = *key, load.tag
        self.known.setdefault(key, []).append((block, phi))
        return phi

    def _is_ready_before(self, address: Node, block: Block) -> bool:
        pending = [address]
        for node in pending:
            if node.pinned and (node.block is block or not self.dominators.dominates(node.block, block)):
                return False
            if is_floating(node):
                pending += node.inputs
            if len(pending) > LARGEST_ADDRESS:
                return False
        return True


def _share(load: Node, tag: AccessTag | None) -> None:
    """Let a load stand for one with this tag. If it was speculated, its own tag may be untrue on that path."""
    if load.tag is not tag and is_always_readable(location_of(load), load.value):
        load.aux = None


def _state_read_by(call: Node) -> Node | None:
    """The last state that may have written what a read-only call reads, or None if it reads nothing."""
    if call_is(call, "readnone") and not call.site.signature.passes_by_value():
        return None
    state = call.state
    for _ in range(LONGEST_WALK):
        if state is None or not (state.op == ops.DEAD or (state.op == ops.CALL and writes_nothing(state))):
            break
        state = state.state
    return state


def _key(source: Node, location: Location, type_: Type) -> Key:
    """The key under which a loaded value is remembered.

    An address and an integer of its width are one, but a float is cheaper loaded again than moved across.
    """
    return source, location.base, location.offset, I64 if type_ is PTR else type_
