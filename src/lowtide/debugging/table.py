"""The table of one function's variables. See Note [Variables beside the graph]."""

from collections.abc import Callable
from typing import Final

from lowtide.debugging.steps import DEREFERENCE, from_first_input
from lowtide.ir import ops
from lowtide.ir.arithmetic import signed
from lowtide.ir.attributes import SourceLine
from lowtide.ir.graph import NOWHERE, OPEN, Block, Graph, Node, latest
from lowtide.ir.queries import is_floating
from lowtide.ir.symbols import Symbol
from lowtide.ir.types import PTR, Type
from lowtide.objects.debug_entries import Ref, Unit

LONGEST_DERIVATION: Final = 6


class LexicalScope:
    """A function's body or a block within it. Each inlined copy has scopes of its own. It is a line's `context`."""

    def __init__(
        self, function: Ref | None, parent: "LexicalScope | None", call: SourceLine | None, variables: dict[Ref, int]
    ) -> None:
        self.function: Final = function  # None for a block
        self.parent: Final = parent
        self.call: Final = call  # where it was inlined
        self.variables: Final = variables  # each with its number among the parameters, from 1, or else 0

    def outwards(self) -> list["LexicalScope"]:
        """This scope, and those round it."""
        scopes = [self]
        while (parent := scopes[-1].parent) is not None:
            scopes.append(parent)
        return scopes


def scope_of(line: SourceLine | None) -> LexicalScope | None:
    context = None if line is None else line.context
    return context if isinstance(context, LexicalScope) else None


class Piece:
    """Some bytes of a variable, which has `whole` in all. Both sizes are zero if only the running program knows."""

    def __init__(self, variable: Ref, scope: LexicalScope, offset: int, size: int, whole: int) -> None:
        self.variable: Final = variable
        self.scope: Final = scope
        self.offset: Final = offset
        self.size: Final = size
        self.whole: Final = whole

    def overlaps(self, other: "Piece") -> bool:
        if not self.size or not other.size:
            return True
        return self.offset < other.offset + other.size and other.offset < self.offset + self.size


class Value:
    """A weak reference to a node. In case that is lost, it also notes how to compute the node from another value."""

    __slots__ = ("base", "is_stale", "node", "offset", "steps")

    def __init__(self, node: Node | None) -> None:
        self.node = node
        self.base: Value | None = None
        self.steps = b""  # which lead from the base to the node
        self.offset: int | None = None  # what they add, if the node is the base and a constant offset
        self.is_stale = False  # it points into a slot that has lost a write

    def derivation(self) -> list["Value"]:
        """This value, its base, and so on."""
        values = [self]
        while len(values) < LONGEST_DERIVATION and (base := values[-1].base) is not None:
            values.append(base)
        return values

    def in_slot(self) -> tuple[Node, int] | None:
        """The slot that it points into, and how far."""
        offset = 0
        for value in self.derivation():
            if value.node is not None and latest(value.node).op == ops.SLOT:
                return latest(value.node), offset
            if value.offset is None:
                break
            offset += value.offset
        return None


class Binding:
    """What a piece holds: the result of some steps from a value, or what is in memory at that address."""

    __slots__ = ("in_memory", "steps", "value")

    def __init__(self, value: Value, steps: bytes = b"", in_memory: bool = False) -> None:
        self.value = value
        self.steps = steps
        self.in_memory = in_memory

    def with_value(self, value: Value) -> "Binding":
        return self if value is self.value else Binding(value, self.steps, self.in_memory)


class Bindings:
    """What some pieces hold. Points share these, so they never change."""

    __slots__ = ("of",)

    def __init__(self, of: dict[Piece, Binding]) -> None:
        self.of = of


class Point:
    """The point in the source that a node came from, and what the variables hold just before it."""

    __slots__ = ("block", "floats", "follower", "in_loop", "line", "state")

    def __init__(self, line: SourceLine | None, floats: bool, state: tuple[Bindings, ...] = ()) -> None:
        self.line = line  # None for a floating node that several lines share, or one that is speculated
        self.floats = floats
        self.state = state
        self.follower: Node | None = None  # of a floating node: the effect or the terminator that came next
        self.in_loop = False  # in the source
        self.block = NOWHERE  # of a pinned node, after the last clean-up


class VariableTable:
    """All that is known of one function's variables, and of those of the calls that are inlined in it."""

    def __init__(self, unit: Unit, scope: LexicalScope) -> None:
        self.units = {unit: None}
        self.scope = scope
        self.points: dict[Node, Point] = {}
        self.homes: dict[Piece, Binding] = {}  # the pieces that are at one address all their lives
        self.values: list[Value] = []
        self._value_of: dict[Node, Value] = {}
        # These are for `upkeep.py`: how things stood after the last clean-up.
        self.block_count = self.node_count = 0
        self.writes: dict[Node, Node] = {}  # each with the slot that it writes to
        self.bodies: dict[Block, list[Node]] = {}  # of the blocks that have those

    def value_of(self, node: Node) -> Value:
        value = self._value_of.get(node)
        if value is None:
            value = last = self._new_value(node)
            for _ in range(LONGEST_DERIVATION):
                base = self.derive(last)
                if base is None:
                    break
                last = base
        return value

    def derive(self, value: Value) -> Value | None:
        """Note how a value is computed, if a debugger can repeat that. Gives its base, if that is a new value."""
        node = value.node
        steps = None if node is None else from_first_input(node)
        if node is None or steps is None:
            return None
        operand = latest(node.inputs[0])
        known = self._value_of.get(operand)
        value.base, value.steps = known or self._new_value(operand), steps
        value.offset = signed(node.inputs[1].value, 64) if node.op == ops.PTRADD else None
        return None if known else value.base

    def _new_value(self, node: Node) -> Value:
        value = self._value_of[node] = Value(node)
        self.values.append(value)
        return value

    def note_copies(self, slots: dict[Node, Node]) -> None:
        """Note that some pointers are now to be read from slots, each of which holds nothing else."""
        for value in list(self.values):
            if value.node is not None and (slot := slots.get(latest(value.node))) is not None:
                value.node, value.base, value.steps = None, self.value_of(slot), DEREFERENCE

    def add_point(self, node: Node, point: Point) -> None:
        """Give a node a point. A floating node that then stands for two lines belongs to neither."""
        known = self.points.setdefault(node, point)
        if known is not point and known.line is not None and (point.line is None or known.line[:2] != point.line[:2]):
            self.points[node] = Point(None, True)

    def follow_replacements(self) -> None:
        """Catch up with the nodes that have been replaced or removed."""
        for value in self.values:  # which may grow
            if value.node is not None:
                node = latest(value.node)
                if node is not value.node or value.base is None:
                    value.node = None if node.op in (ops.DEAD, ops.UNDEF) else node
                    self.derive(value)
        self.values = [value for value in self.values if value.node is not None or value.base is not None]
        removed: dict[Block, dict[SourceLine | None, Point]] = {}
        for old in [node for node in self.points if node.op == ops.DEAD]:
            point, new = self.points.pop(old), latest(old)
            if not point.floats:
                removed.setdefault(old.block, {}).setdefault(point.line, point)
            elif is_floating(new):
                self.add_point(new, point)
        for (
            block,
            by_line,
        ) in removed.items():  # a new node on the same line of the same block takes the old one's place
            for node in [] if block.terminator is OPEN else [*block.body, block.terminator]:
                if node.op != ops.DEAD and node not in self.points and node.line in by_line:
                    self.points[node] = Point(node.line, False, by_line[node.line].state)


def table_of(graph: Graph) -> VariableTable:
    assert isinstance(graph.debug, VariableTable)
    return graph.debug


def constant(type_: Type, bits: int) -> Value:
    """A constant that is in no graph."""
    node = Node(-1, ops.CONST, type_, [], NOWHERE)
    node.value = bits & type_.mask
    return Value(node)


def address(symbol: Symbol) -> Value:
    node = Node(-1, ops.ADDRESS, PTR, [], NOWHERE)
    node.aux = symbol
    return Value(node)


class Substitution:
    """Puts other nodes in place of those in some bindings, or none. What does not change stays shared."""

    def __init__(self, table: VariableTable, replacement: Callable[[Node], Node | None]) -> None:
        self._table = table
        self._replacement = replacement
        self._values: dict[Value, Value] = {}
        self._bindings: dict[Bindings, Bindings] = {}

    def put(self, old: Value, new: Value) -> None:
        self._values[old] = new

    def of_value(self, root: Value) -> Value:
        result = self._values.get(root)
        if result is not None:
            return result
        for value in reversed(root.derivation()):
            result = self._values.get(value) or self._rebuilt(value, result)
            self._values[value] = result
        assert result is not None
        return result

    def _rebuilt(self, value: Value, base: Value | None) -> Value:
        old = None if value.node is None else latest(value.node)
        node = old if old is None or old.id < 0 else self._replacement(old)
        if node is old and base is value.base:
            return value
        new = Value(node)
        new.base, new.steps, new.offset, new.is_stale = base, value.steps, value.offset, value.is_stale
        self._table.values.append(new)
        return new

    def of_pieces(self, pieces: dict[Piece, Binding]) -> dict[Piece, Binding]:
        changed = {}
        for piece, binding in pieces.items():
            value = self.of_value(binding.value)
            if value.node is not None or value.base is not None:
                changed[piece] = binding.with_value(value)
        return changed

    def of_state(self, state: tuple[Bindings, ...]) -> tuple[Bindings, ...]:
        for bindings in state:
            if bindings not in self._bindings:
                changed = self.of_pieces(bindings.of)
                self._bindings[bindings] = bindings if changed == bindings.of else Bindings(changed)
        return tuple([self._bindings[bindings] for bindings in state])
