"""List a graph with one line for each node.

LLVM's printer will not do: it writes some nodes as several instructions and others as none, and it cannot write
a graph whose calls are lowered. The numbers of values and blocks are the same as in its dumps.
"""

from collections.abc import Iterable
from typing import Final

from lowtide.analysis.dominators import Dominators
from lowtide.cli.explorer.listing import Column, Kind, Line, label_line, origin_of
from lowtide.codegen.schedule import Schedule
from lowtide.frontends.llvm.placement import list_blocks
from lowtide.frontends.llvm.spelling import constant, named, vector_constant, words
from lowtide.ir import ops
from lowtide.ir.arithmetic import signed
from lowtide.ir.graph import Block, Graph, Node, latest
from lowtide.ir.types import VOID
from lowtide.ir.vectors import values_of

_FLAGS: Final = {"nuw": ops.NUW, "nsw": ops.NSW, "reassoc": ops.REASSOC, "contract": ops.CONTRACT}
_STORES: Final = (ops.STORE, ops.ORDERED_STORE)
_CALLS: Final = (ops.CALL, ops.INVOKE, ops.TAIL_CALL)
_EXITS: Final = (ops.RETURN, ops.TAIL_CALL)

Inputs = dict[object, Node]  # by their places, or for a phi by its block's predecessors


def name_of(part: Node | Block) -> str:
    return f"%v{part.id}" if isinstance(part, Node) else repr(part)


def is_constant(node: Node) -> bool:
    return bool(ops.TRAITS[node.op] & ops.CONSTANT)


class GraphLister:
    """Lists one function again and again, and notes what has become of the nodes that it listed last."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._inputs: dict[Node, Inputs] = {}
        self._exits: list[tuple[Block, Node]] = []  # the returns, and the calls that might become tail calls

    def unscheduled(self, stage: str) -> Column:
        return self._column(stage, list_blocks(self.graph))

    def scheduled(self, stage: str, schedule: Schedule) -> Column:
        orders = {b: [*b.phis, *schedule.order[b.id], b.terminator] for b in schedule.dominators.order}
        return self._column(stage, orders)

    def _heirs(self, earlier: dict[Node, Inputs]) -> dict[str, list[str]]:
        """Find the new nodes that stand for those of the last column.

        A node that is replaced leaves a forwarding address. One that is copied, or built again on other inputs, does
        not: but the new node stands where the old one stood, among the inputs of a user.
        """
        pairs = [(node, heir) for node in earlier if (heir := latest(node)) in self._inputs]
        pairs += self._rebuilt_exits(earlier)
        heirs = {old: [new] for old, new in pairs if old is not new}
        claimed: set[Node] = set()
        merges: list[tuple[Node, Node]] = []  # a node, and a new phi of it and its copies
        for old_user, new_user in pairs:
            for place, old in earlier[old_user].items():
                new = self._inputs[new_user].get(place)
                if new is None or new in earlier or new in claimed or new not in self._inputs or old not in earlier:
                    continue
                if old.op == new.op != ops.PHI and not new.pinned:
                    claimed.add(new)
                    pairs.append((old, new))
                    heirs.setdefault(old, [old] if old in self._inputs else []).append(new)
                elif new.op == ops.PHI and old.pinned and old in new.inputs:
                    claimed.add(new)
                    merges.append((old, new))
        if merges:
            self._add_merges(merges, heirs)
        return {name_of(old): list(map(name_of, new)) for old, new in heirs.items()}

    def _add_merges(self, merges: list[tuple[Node, Node]], heirs: dict[Node, list[Node]]) -> None:
        dominators = Dominators(self.graph)
        for old, phi in merges:
            own = heirs.setdefault(old, [old])
            own.append(phi)
            if old in own and dominators.dominates(phi.block, old.block):
                own.remove(old)  # its loop has been rotated, so it is now the value for the next trip

    def _rebuilt_exits(self, earlier: dict[Node, Inputs]) -> list[tuple[Node, Node]]:
        """Each return, or call before one, that lowering has removed, with the new terminator of its block."""
        ends = {node.block: node for node in self._inputs if node.op in _EXITS and node not in earlier}
        gone = [(block, node) for block, node in self._exits if latest(node) not in self._inputs]
        return [(node, ends[block]) for block, node in gone if block in ends]

    def _column(self, stage: str, orders: dict[Block, list[Node]]) -> Column:
        entry = self.graph.entry
        slots = {x: None for nodes in orders.values() for node in nodes for x in node.inputs if x.op == ops.SLOT}
        orders[entry] = [*self.graph.params, *sorted(slots, key=lambda slot: slot.id), *orders[entry]]
        earlier, self._inputs = self._inputs, {node: _inputs(node) for nodes in orders.values() for node in nodes}
        lines = []
        for block, nodes in orders.items():
            lines.append(label_line(name_of(block), "unlikely" if block.unlikely else ""))
            lines += map(_line, nodes)
        successors = {name_of(block): list(map(name_of, block.succs)) for block in orders}
        column = Column(stage, "graph", lines, successors, self._heirs(earlier))
        self._exits = [
            (block, node)
            for block in orders
            if block.terminator.op == ops.RETURN
            for node in (*block.body[-1:], block.terminator)
            if node.op in (ops.CALL, ops.RETURN)
        ]
        return column


def _inputs(node: Node) -> Inputs:
    return dict(zip(node.block.preds, node.inputs, strict=True) if node.op == ops.PHI else enumerate(node.inputs))


def _line(node: Node) -> Line:
    name, operation = name_of(node), ops.NAMES[node.op]
    flags = [word for word, flag in _FLAGS.items() if node.flags & flag]
    has_value = node.type is not VOID or bool(node.uses)
    typed = node.inputs[-1] if node.op in _STORES or ops.TRAITS[node.op] & ops.COMPARES else node
    type_ = "" if typed.type is VOID or node.op == ops.SLOT else repr(typed.type)
    kind: Kind = "phi" if node.op == ops.PHI else "pinned" if node.pinned else ""
    text = words(f"{name} =" if has_value else "", operation, *flags, type_, _operands(node))
    targets = node.block.succs if ops.TRAITS[node.op] & ops.ENDS_BLOCK else []
    used: list[Node | Block] = [*(x for x in node.inputs if not is_constant(x)), *targets]
    constants = [_operand(x) for x in (node.inputs[:1] if node.op in _CALLS else node.inputs) if is_constant(x)]
    caption = words(operation, *constants)
    return Line(text, name, (name,), tuple(map(name_of, used)), kind, origin_of(node.line), caption)


def _operand(node: Node) -> str:
    if node.op == ops.CONST:
        return constant(node.type, node.value)
    if node.op == ops.LANES:
        return vector_constant(node.type, values_of(node))
    if node.op == ops.UNDEF:
        return "undef"
    if node.op in (ops.ADDRESS, ops.TYPE_ID):
        return "null" if node.aux is None else named("@", node.symbol.name)
    return name_of(node)


def _operands(node: Node) -> str:
    operands, op = list(map(_operand, node.inputs)), node.op
    if op == ops.PHI:
        return _commas(f"[{value}, {pred}]" for value, pred in zip(operands, node.block.preds, strict=True))
    if op == ops.SLOT:
        return f"{node.value} bytes, align {node.slot_alignment}"
    if op in (ops.PARAM, ops.RESULT):
        return _commas([*operands, str(node.value)])
    if op in _STORES:
        operands = [f"{operands[1]} to {operands[0]}"]
    if op in _CALLS:
        operands = [f"{operands[0]}({_commas(operands[1:])})"]
    if op == ops.SWITCH:
        succs, bits = node.block.succs, node.inputs[0].type.bits
        return _commas([*operands, str(succs[0]), *(f"[{signed(v, bits)}, {succs[n]}]" for v, n in node.cases.items())])
    if ops.TRAITS[op] & ops.ENDS_BLOCK:
        operands += map(name_of, node.block.succs)
    if op in (ops.LANE, ops.SHUFFLE):
        return _commas([*operands, str(node.aux)])
    return words(node.aux if isinstance(node.aux, str) else "", _commas(operands))


def _commas(parts: Iterable[str]) -> str:
    return ", ".join(parts)
