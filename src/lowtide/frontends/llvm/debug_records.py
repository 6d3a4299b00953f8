"""Make the table of a function's variables, from its `#dbg_` records or its calls of `llvm.dbg.*`.

The parser passes over those as it does comments. They are read here, from the text and without making a node, so that
the graph is the same with them and without. See Note [Variables beside the graph].
"""

import re
import struct
from typing import Final

from lowtide.debugging.assignments import Assignment, Event, add_states
from lowtide.debugging.steps import DEREFERENCE
from lowtide.debugging.table import Binding, LexicalScope, Piece, Point, Value, VariableTable, address, constant
from lowtide.debugging.upkeep import start_table
from lowtide.frontends.llvm.debug_expressions import Expression, read_expression
from lowtide.frontends.llvm.debug_metadata import Scopes
from lowtide.frontends.llvm.locals import Locals
from lowtide.frontends.llvm.scope import Scope
from lowtide.frontends.llvm.tokens import Statement, Tokens, is_integer, name_of
from lowtide.ir import ops
from lowtide.ir.attributes import SourceLine
from lowtide.ir.graph import OPEN, Block, Graph, Node, latest
from lowtide.ir.types import F32, F64, PTR, integer

_RECORD: Final = r"\n[ \t]*+(?:#dbg_|(?:tail )?call void @llvm\.dbg\.)(value|declare|assign|addr)(?:_value)?\((.*+)"
_OPERAND: Final = r'(?:[^,()"{}<>\[\]]++|"[^"]*+"|[({<\[](?:[^()]|\([^()]*+\))*?[)}>\]])++'
_LAST_NAME: Final = r'%(?:"[^"]*+"|[-\w.$]++)$'


class _Record:
    """One record. An `assign` has the store that it belongs to, its address and that one's expression, in `more`."""

    def __init__(self, kind: str, operands: list[str]) -> None:
        self.kind = kind
        self.value = operands[0]
        self.variable = operands[1]
        self.expression = operands[2]
        self.more = operands[3:-1]
        self.location = operands[-1]


def _record(match: re.Match[str]) -> _Record | None:
    operands = [each.strip() for each in re.findall(_OPERAND, match[2].partition(" ;")[0])]
    operands = [each.removeprefix("metadata ").removeprefix("!dbg ") for each in operands if each[:1] != "#"]
    return _Record(match[1], operands) if len(operands) == (7 if match[1] == "assign" else 4) else None


class DebugRecords:
    """Follows the parser through one function."""

    def __init__(self, scope: Scope, subprogram: str, definition: Statement, graph: Graph) -> None:
        self._debug = debug = scope.debug_metadata()
        self._symbols = scope.symbols
        self._graph = graph
        self._scopes = Scopes(debug, subprogram)
        self._table = VariableTable(debug.unit, self._scopes.body)
        self._text = scope.source.text[definition.start : definition.end]
        self._records: list[tuple[int, _Record]] = []  # those to come, last first, with the count of tokens before each
        self._events: dict[Block, list[_Record | Point]] = {}
        self._unfollowed: list[Point] = []
        self._homes: dict[Node, Block] = {}  # of the floating nodes
        self._pieces: dict[tuple[str, LexicalScope, int, int], Piece] = {}
        self._node_count = 0  # when the instruction in hand began
        self._line: SourceLine | None = None  # of that instruction

    def find_among(self, tokens: Tokens) -> None:
        """Find the records for a parser that has the tokens of the whole function."""
        count = counted = 0
        for match in re.finditer(_RECORD, self._text):
            count += len([token for token in tokens.source.token.findall(self._text, counted, match.start()) if token])
            counted = match.start()
            if record := _record(match):
                self._records.append((count, record))
        self._records.reverse()

    def add(self, line: str, block: Block) -> None:
        """Note the record on a line, if there is one, for a parser that goes by lines."""
        match = re.match(_RECORD, "\n" + line)
        if match and (record := _record(match)):
            self._events.setdefault(block, []).append(record)

    def locate(self, location: str) -> None:
        self._line = self._scopes.line(location)

    def before_instruction(self, at: int, block: Block) -> None:
        self._node_count, self._line = self._graph.node_count, None
        while self._records and self._records[-1][0] <= at:
            self._events.setdefault(block, []).append(self._records.pop()[1])

    def after_instruction(self, block: Block, first_new: int, leaves: list[Node]) -> None:
        """Give an instruction's nodes their points. A floating node that another block made has now no one line."""
        events, points, line = self._events.setdefault(block, []), self._table.points, self._line
        for node in block.body[first_new:] + ([] if block.terminator is OPEN else [block.terminator]):
            node.line, points[node] = line, Point(line, False)
            events.append(points[node])
            if ops.TRAITS[node.op] & (ops.EFFECT | ops.ENDS_BLOCK):
                for point in self._unfollowed:
                    point.follower = node
                self._unfollowed = []
        for node in leaves:
            if node.pinned or not node.inputs or line is None:
                continue
            if node.id >= self._node_count and node not in points:
                points[node], self._homes[node] = Point(line, True), block
                events.append(points[node])
                self._unfollowed.append(points[node])
            elif self._homes.get(node) is not block:
                points[node] = Point(None, True)

    def finish(self, names: Locals) -> None:
        graph, table = self._graph, self._table
        records = [event for events in self._events.values() for event in events if isinstance(event, _Record)]
        self._settle_assigns(records, names)
        assignments = {record: self._assignment(record, names) for record in records}
        self._find_homes(assignments)
        events: dict[Block, list[Event]] = {}
        for block, own in self._events.items():
            listed = events[block] = []
            for event in own:
                if isinstance(event, Point):
                    listed.append(event)
                elif assignments[event].piece not in table.homes:
                    listed.append(assignments[event])
        add_states(graph, events)
        start_table(table, graph, is_checked=True)

    def _settle_assigns(self, records: list[_Record], names: Locals) -> None:
        """Turn each `assign` into a `declare` if the variable's memory has all its writes, and else into a `value`.

        A value is no good while the memory is there, since a callee may change that.
        """
        stores = set(re.findall(r"!DIAssignID (!\d+)", self._text))
        partial = {(x.variable, x.location) for x in records if x.kind != "assign" or x.more[0] not in stores}
        spoilt = {variable for variable, _ in partial}
        for record in [record for record in records if record.kind == "assign"]:
            _, memory, steps = record.more
            node = _named(memory, names)
            if node is None:
                record.kind = "value"
            elif record.variable in spoilt:
                record.kind, record.value = "value", "poison"
            elif node.op == ops.SLOT and not read_expression(steps).steps:
                record.kind, record.value = "declare", memory
            else:
                record.kind, record.value = "declare", "poison"

    def _find_homes(self, assignments: dict[_Record, Assignment]) -> None:
        """A piece has a home if it is declared at one address that never changes, and nothing else is said of it."""
        found: dict[Piece, dict[tuple[Value, bytes], Binding] | None] = {}
        for record, (piece, binding) in assignments.items():
            if record.kind == "declare" and binding is None:
                continue
            known = found.setdefault(piece, {})
            if record.kind != "declare" or binding is None or not _is_fixed(binding.value):
                found[piece] = None
            elif known is not None:
                known[binding.value, binding.steps] = binding
        for piece, bindings in found.items():
            if bindings is not None and len(bindings) == 1:
                [self._table.homes[piece]] = bindings.values()

    def _assignment(self, record: _Record, names: Locals) -> Assignment:
        value = self._value(record.value, names)
        bits = 64 if value is None or value.node is None else value.node.type.bits
        expression = read_expression(self._debug.metadata.text(record.expression), bits)
        piece, steps = self._piece(record, expression), expression.steps
        offset, size = expression.fragment or (0, 0)
        if value is None or steps is None or offset % 8 or size % 8:
            return Assignment(piece, None)
        if record.kind != "value":
            return Assignment(piece, Binding(value, steps, in_memory=True))
        if expression.ends_in_load:
            return Assignment(piece, Binding(value, steps.removesuffix(DEREFERENCE), in_memory=True))
        return Assignment(piece, Binding(value, steps) if expression.is_value or not steps else None)

    def _piece(self, record: _Record, expression: Expression) -> Piece:
        scope = self._scopes.declare(record.variable, record.location)
        first, bits = expression.fragment or (0, 0)
        key = record.variable, scope, first // 8, (first % 8 + bits + 7) // 8
        if key not in self._pieces:
            whole = self._debug.describer.size_of(record.variable)
            self._pieces[key] = Piece(self._debug.unit.ref(record.variable), scope, key[2], key[3] or whole, whole)
        return self._pieces[key]

    def _value(self, operand: str, names: Locals) -> Value | None:
        node, symbol = _named(operand, names), self._symbols.get(name_of(operand.removeprefix("ptr ")))
        if symbol is not None and operand.startswith("ptr @"):
            return address(symbol)
        return _constant(*operand.rpartition(" ")[::2]) if node is None else self._table.value_of(node)


def _named(operand: str, names: Locals) -> Node | None:
    name = None if operand.startswith("!") else re.search(_LAST_NAME, operand)
    leaves = [] if name is None else names.leaves_of(name_of(name[0]))
    return latest(leaves[0]) if len(leaves) == 1 else None


def _is_fixed(place: Value) -> bool:
    return place.in_slot() is not None or (place.node is not None and place.node.op == ops.PARAM)


def _constant(type_: str, text: str) -> Value | None:
    if text == "null":
        return constant(PTR, 0)
    text = {"true": "1", "false": "0"}.get(text, text)
    if re.fullmatch(r"i[1-9]\d{0,2}", type_) and is_integer(text):
        return constant(integer(int(type_[1:])), int(text))
    if type_ not in ("float", "double"):
        return None
    try:
        number = struct.unpack(">d", bytes.fromhex(text[2:].zfill(16)))[0] if text.startswith("0x") else float(text)
        packed = struct.pack(">f" if type_ == "float" else ">d", number)
    except (ValueError, OverflowError, struct.error):
        return None
    return constant(F32 if type_ == "float" else F64, int.from_bytes(packed, "big"))
