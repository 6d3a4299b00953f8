"""Estimate what the loops of a tree cost, given which have lanes and which are unrolled and jammed.

The unit is the cost model's: one simple instruction. A round of an innermost loop costs its instructions, with a
little for each cache line that it jumps to and each value that spills, or its longest carried chain if that is more.
Nothing is emitted, so that many schedules can be tried.
"""

from typing import Final, NamedTuple

from lowtide.analysis.costs import CostModel
from lowtide.analysis.forms import Form
from lowtide.ir import ops
from lowtide.ir.graph import NOWHERE, Node
from lowtide.ir.layout import next_power_of_two
from lowtide.ir.processor import held_lane
from lowtide.ir.types import I1, LANE_TYPES, Type, vector
from lowtide.opt.nests.dependences import Path, inner_loops, loops_in, placed_in
from lowtide.opt.vectoriser.memory import field_count
from lowtide.opt.vectoriser.tree import Access, For, Nest, Operation, Source, Statement, accesses_in, walk

USUAL_TRIPS: Final = 256  # of a loop whose count is not known
WINDOW_TRIPS: Final = 8  # of one that slides along with an outer loop, as a filter's does
UNCOUNTED_TRIPS: Final = 16
ROUND_COST: Final = 2  # of a loop's counter and branch
ENTRY_COST: Final = 12
ISSUE_WIDTH: Final = 6  # the simple instructions that could run while one waits for another
FORWARDING_LATENCY: Final = 3  # from a store to a load of it
LINE: Final = 64  # bytes
LINE_COST: Final = 4  # of jumping to a line, which no prefetcher will have foreseen
BYTE_COST: Final = 0.06  # of streaming an array through the caches once more
ADDRESS_REGISTERS: Final = 11
SPARE_REGISTERS: Final = 2
SPILL_COST: Final = 2


class Mark(NamedTuple):
    """A round of the loop makes `lanes * copies` of its trips."""

    loop: For
    lanes: int
    copies: int


class _Work:
    """What one trip of a loop does, apart from the loops inside it."""

    def __init__(self) -> None:
        self.accesses: list[Access] = []
        self.nodes: list[Node] = []  # the expressions that change from trip to trip, and the operations' values
        self.inputs: list[Node] = []  # the expressions that do not, and so stay in registers


def is_long(stride: Form) -> bool:
    """Whether a stride is likely to reach another cache line each time."""
    return bool(stride.terms) or abs(stride.constant) >= LINE


def is_unit(access: Access, loop: For) -> bool:
    """Whether an access moves by one element on each trip of a loop, in either direction."""
    stride = access.address.coefficient(loop.index)
    return stride.is_constant and abs(stride.constant) == access.size


def slides(access: Access, loop: For, path: Path) -> bool:
    """Whether a loop moves an access just as an outer one does, so that it keeps coming back to the same elements."""
    stride = access.address.coefficient(loop.index)
    return not stride.is_zero and any(access.address.coefficient(x.index) in (stride, -stride) for x in path)


def trips_of(loop: For, path: Path) -> int:
    """How many trips a loop is likely to make."""
    if loop.stop is None:
        return UNCOUNTED_TRIPS
    count = loop.stop - loop.start
    if count.is_constant:
        return max(count.constant, 1)
    if loop.index.loop is None:  # it is over strips, and the loop inside it stands for all the trips
        return 1
    is_window = not count.indices() and any(slides(x, loop, path) for x in accesses_in(loop.body))
    return WINDOW_TRIPS if is_window else USUAL_TRIPS


def traffic(body: list[Statement], path: Path) -> float:
    """The cost of streaming arrays: each is paid for once by each loop that sweeps its rows."""
    total = 0.0
    for loop in loops_in(body):
        swept: dict[Node, float] = {}
        for placed in placed_in(loop.body, [*path, loop]):
            address, inner, region = placed.access.address, placed.path[-1], placed.access.region
            if region and len(placed.path) == len(path) + 2 and address.has(loop.index) and address.has(inner.index):
                swept[region.base] = trips_of(inner, placed.path[:-1]) * placed.access.size * BYTE_COST
        total += trips_of(loop, path) * (sum(swept.values()) + traffic(loop.body, [*path, loop]))
    return total


class Estimator:
    """It remembers what it has found about each loop, so the tree must not change while it is in use."""

    def __init__(self, nest: Nest, costs: CostModel) -> None:
        self._nest = nest
        self._costs = costs
        self._processor = costs.processor
        self._varying: dict[For, set[Source]] = {}
        self._work: dict[For, _Work] = {}
        self._node_costs: dict[tuple[Node, int], int] = {}
        self._shares: dict[tuple[For, For, int], float] = {}
        self._chains: dict[For, int] = {}

    def varies(self, item: Node | Form | None, loop: For) -> bool:
        """Whether something inside a loop differs between that loop's trips."""
        if loop not in self._varying:
            self._varying[loop] = self._nest.dependents(loop.body, [loop.index, *[x.phi for x in loop.carried]])
        return item is not None and not self._varying[loop].isdisjoint(self._nest.sources(item))

    def _work_of(self, loop: For) -> _Work:
        """What one trip of a loop does, found once."""
        if loop not in self._work:
            work = self._work[loop] = _Work()
            pending = [x.next for x in loop.carried] + ([] if loop.goes_on is None else [loop.goes_on])
            for statement in loop.body:
                if isinstance(statement, For):
                    pending += [x.first for x in statement.carried]
                    continue
                pending += [x for x in statement.reads() if isinstance(x, Node)]
                if isinstance(statement, Access):
                    work.accesses.append(statement)
                    pending += [x for x in statement.address.symbols() if not self._nest.is_outside(x)]
                elif isinstance(statement, Operation) and statement.value is not None:
                    work.nodes.append(statement.value)
            pending = list(dict.fromkeys(pending))
            for node in pending:
                if not self.varies(node, loop):
                    work.inputs.append(node)
                elif node in self._nest.forms or (node.inputs and not node.pinned):
                    work.nodes.append(node)
                    pending += [x for x in node.inputs if x not in pending]
        return self._work[loop]

    def lanes_for(self, loop: For) -> int:
        """How many of a loop's widest values fill a register, or zero if vectors cannot hold them."""
        types: list[Type] = []
        for inner in [x for x in walk([loop]) if isinstance(x, For)]:
            work = self._work_of(inner)
            types += [x.value.type for x in work.accesses if self.varies(x.address, loop)]
            if any(x.value.type is I1 for x in work.accesses):
                return 0
            types += [x.type for x in work.nodes if self.varies(x, loop) and x not in self._nest.forms]
        if not all(type_ in LANE_TYPES for type_ in types):
            return 0
        return self._processor.vector_bits // next_power_of_two(max([8, *[type_.bits for type_ in types]]))

    def size(self, loop: For, marks: list[Mark]) -> int:
        """About how many instructions one round of a loop has, apart from the loops inside it."""
        work = self._work_of(loop)
        items: list[Node | Form] = [*work.nodes, *[access.address for access in work.accesses]]
        return ENTRY_COST + sum(self._shape(item, marks)[1] for item in items)

    def round_cost(self, path: Path, marks: list[Mark], tiled: bool, packed: list[Access], is_serial: bool) -> float:
        """The cost of one round of the last loop of a path, under the marks on it and on those around it.

        If it is `tiled`, its rows stay in the caches. If it `is_serial`, each trip loads what an earlier one stored.
        """
        loop, work = path[-1], self._work_of(path[-1])
        cost, share = float(ROUND_COST), 1.0
        for mark in marks:
            share *= self.distinct_share(loop, mark.loop, mark.copies) if mark.lanes == 1 else 1
        for node in work.nodes:
            lanes, copies = self._shape(node, marks)
            cost += copies * (self._node_cost(node, lanes) + self._needs_a_move(node, marks, copies))
        for access in work.accesses:
            lanes, copies = self._shape(access.address, marks)
            if access in packed:
                cost += copies * self._registers(access.value.type, lanes)
            else:
                cost += copies * self._access_cost(access, marks, lanes) * (1 if access.is_store else share)
                cost += 0 if tiled else LINE_COST * self._lines(access, path, marks)
        if inner_loops(loop):
            return cost
        own = [mark.copies for mark in marks if mark.loop is loop and mark.lanes == 1]
        wait = self._chain(loop, is_serial) * ISSUE_WIDTH * (own[0] if own else 1)
        return max(cost + self._spills(loop, marks, packed), wait)

    def distinct_share(self, loop: For, jammed: For, copies: int) -> float:
        """The share of a loop's loads that are left when jammed copies load each element once, as a stencil's do."""
        if (loop, jammed, copies) not in self._shares:
            loads = [x.address for x in self._work_of(loop).accesses if not x.is_store and x.address.has(jammed.index)]
            made = [x + x.coefficient(jammed.index) * copy for x in loads for copy in range(copies)]
            self._shares[loop, jammed, copies] = len(set(made)) / (len(set(loads)) * copies) if loads else 1
        return self._shares[loop, jammed, copies]

    def _needs_a_move(self, node: Node, marks: list[Mark], copies: int) -> bool:
        """Whether each copy of an operation must move an operand first, since the others share both."""
        if copies == 1 or not self._processor.overwrites_operands:
            return False
        return sum(self._shape(x, marks)[1] < copies for x in node.inputs) > 1

    def _shape(self, item: Node | Form, marks: list[Mark]) -> tuple[int, int]:
        """How many lanes something has, and how many times it is computed in a round."""
        lanes = copies = 1
        for mark in marks:
            if self.varies(item, mark.loop):
                lanes, copies = lanes * mark.lanes, copies * mark.copies
        return lanes, copies

    def _registers(self, type_: Type, lanes: int) -> int:
        """How many registers a value with so many lanes takes."""
        return 1 if lanes == 1 else -(-type_.bits * lanes // self._processor.vector_bits)

    def _node_cost(self, node: Node, lanes: int) -> int:
        """The throughput of an expression's own operation, with so many lanes."""
        if (node, lanes) not in self._node_costs:
            if node in self._nest.forms:
                cost = self._registers(node.type, lanes)
            elif lanes == 1:
                cost = self._costs.throughput(node)
            else:
                inputs = [_stand_in(ops.CONST if x.op == ops.CONST else ops.PHI, x, lanes, []) for x in node.inputs]
                cost = self._costs.throughput(_stand_in(node.op, node, lanes, inputs))
            self._node_costs[node, lanes] = cost
        return self._node_costs[node, lanes]

    def lane_stride(self, access: Access, loop: For) -> Form | None:
        """The distance between the addresses of a loop's trips, if that is always the same."""
        stride = access.address.coefficient(loop.index)
        is_regular = not stride.has(loop.index) and not any(self.varies(x, loop) for x in access.address.symbols())
        return stride if is_regular else None

    def _access_cost(self, access: Access, marks: list[Mark], lanes: int) -> float:
        """The cost of one copy of an access, with the branch or the mask that its guard takes."""
        if lanes == 1:  # a processor that overwrites operands cannot broadcast as it loads, either
            is_shuffled = self._processor.overwrites_operands and any(mark.lanes > 1 for mark in marks)
            return (1 if access.guard is None else 2) + is_shuffled
        [owner] = [mark.loop for mark in marks if mark.lanes > 1]
        stride, registers = self.lane_stride(access, owner), self._registers(access.value.type, lanes)
        op = ops.MASKED_STORE if access.is_store else ops.MASKED_LOAD
        each = 1
        if self.varies(access.guard, owner):
            each = self._processor.vector_costs.get((op, held_lane(access.value.type), ""), 4 * lanes)
        if stride is not None and stride.is_constant and abs(stride.constant) == access.size:
            return registers * (each + (stride.constant < 0))
        if stride is not None and field_count(access, stride):
            return registers * (each + 2)
        last = marks[-1]
        if stride is not None and last.lanes == 1 and last.copies == lanes and is_transposable(access, last.loop):
            return 1 + lanes.bit_length() - 1
        return 2 * lanes if each == 1 and stride is not None else 3 * lanes

    def _lines(self, access: Access, path: Path, marks: list[Mark]) -> float:
        """How many cache lines one round jumps to for an access."""
        loop = path[-1]
        if not is_long(access.address.coefficient(loop.index)) or slides(access, loop, path[:-1]):
            return 0
        lines = 1.0
        for mark in marks:
            stride, count = access.address.coefficient(mark.loop.index), mark.lanes * mark.copies
            lines *= count if is_long(stride) else max(1, abs(stride.constant) * count / LINE)
        return lines

    def _spills(self, loop: For, marks: list[Mark], packed: list[Access]) -> int:
        """The cost of the values and the addresses for which there are no registers. Jammed loads all come first."""
        work, wide, narrow = self._work_of(loop), SPARE_REGISTERS + self._processor.overwrites_operands, 0
        own = [mark for mark in marks if mark.loop is not loop or mark.lanes > 1]
        live = [(x.value, marks) for x in work.accesses if not x.is_store]
        for node, shaping in live + [(x, own) for x in [*work.inputs, *[carried.phi for carried in loop.carried]]]:
            lanes, copies = self._shape(node, shaping)
            if node.type.is_float or any(mark.lanes > 1 for mark in marks):
                wide += copies * self._registers(node.type, lanes)
            elif node.op != ops.CONST:
                narrow += copies
        for address in dict.fromkeys([x.address - x.address.constant for x in work.accesses if x not in packed]):
            bases = 1
            for mark in marks:
                bases *= mark.copies if address.coefficient(mark.loop.index).terms else 1
            narrow += bases
        return SPILL_COST * max(wide - self._processor.vector_registers, 0) + max(narrow - ADDRESS_REGISTERS, 0)

    def _chain(self, loop: For, is_serial: bool) -> int:
        """The latency from one trip's carried values to the next's."""
        if loop not in self._chains:
            waits = dict.fromkeys([x.phi for x in loop.carried], 0)
            ends = [x.next for x in loop.carried]
            if is_serial:
                accesses = self._work_of(loop).accesses
                waits |= dict.fromkeys([x.value for x in accesses if not x.is_store], FORWARDING_LATENCY)
                ends += [x.value for x in accesses if x.is_store]
            starts = set(waits)

            def wait_for(node: Node) -> int:
                if node not in waits:
                    needed = [wait_for(x) for x in node.inputs if not starts.isdisjoint(self._nest.sources(x))]
                    waits[node] = max(needed) + self._costs.latency(node) if needed and not node.pinned else 0
                return waits[node]

            self._chains[loop] = max(map(wait_for, ends), default=0)
        return self._chains[loop]


def is_transposable(access: Access, loop: For) -> bool:
    """Whether the jammed copies of an access in a loop are side by side, so that each lane's can be one vector."""
    return access.guard is None and access in loop.body and is_unit(access, loop)


def _stand_in(op: int, model: Node, lanes: int, inputs: list[Node]) -> Node:
    """A vector form of a node that is in no graph, for the cost model to price."""
    node = Node(-1, op, vector(model.type, lanes), inputs, NOWHERE)
    node.value = model.value if op == ops.CONST else 0
    return node
