"""Describe a function as it is emitted: the extent of each scope, and where each variable is at each instruction."""

from typing import Final

from lowtide.codegen.debugging.locations import Locator
from lowtide.codegen.debugging.values import NOWHERE, Place, Snapshot, ValueTracker, snapshot_of
from lowtide.codegen.frame import Frame
from lowtide.codegen.machine import Instr, MachineBlock
from lowtide.debugging.steps import step
from lowtide.debugging.table import LexicalScope, Piece
from lowtide.objects.debug_entries import Attribute, Entry, Extent, LocationList, Position, Ranges, Ref, Relocated
from lowtide.objects.model import Item, Label

Variable = tuple[LexicalScope, Ref]

LONGEST_EXPRESSION: Final = 0xFFFF
_NO_PLACES: Final[dict[Piece, Place]] = {}


class Description:
    """Is shown each instruction before it is added to `items`, where it puts a label if anything changes.

    Without `values` it gives only the function's name and extent.
    """

    def __init__(self, values: ValueTracker | None, frame: Frame, items: list[Item], start: str) -> None:
        self._homes = {} if values is None else values.homes
        self._frame = frame
        self._locator = Locator(frame)
        self._items = items
        self._start = start
        self._here: Position | None = (start, 0)  # if there is a label at the end of the code so far
        self._scope = self._body = LexicalScope(None, None, None, {}) if values is None else values.table.scope
        self._open_scopes: dict[LexicalScope, Position] = {self._scope: (start, 0)}
        self._extents: dict[LexicalScope, list[Extent]] = {}
        self._open: dict[Variable, tuple[Position, Relocated]] = {}
        self._lists: dict[Variable, list[tuple[Extent, Relocated]]] = {}
        self._shown: tuple[dict[Piece, Place], frozenset[int]] = _NO_PLACES, NOWHERE
        self._snapshot: Snapshot | None = None
        self._epilogue: Snapshot | None = None  # of the block in hand: it is true only until the frame is touched
        self._unreliable = NOWHERE  # in that block
        self._overwritten = NOWHERE  # by the instructions so far of those that one snapshot is for

    def enter(self, block: MachineBlock) -> None:
        last = block.instrs[-1]
        self._snapshot, self._unreliable = None, self._frame.unreliable_registers(block)
        self._epilogue = snapshot_of(last.line) if last.form.leaves or not block.succs else None

    def before(self, instr: Instr) -> None:
        snapshot = snapshot_of(instr.line)
        is_leaving = snapshot is self._epilogue and (snapshot is self._snapshot or instr.delayed is not None)
        if snapshot is not self._snapshot:
            self._snapshot, self._overwritten = snapshot, self._unreliable
        if snapshot is not None and snapshot.scope is not self._scope:
            self._move_to(snapshot.scope)
        places = _NO_PLACES if snapshot is None or is_leaving else snapshot.places
        self._show(places, self._overwritten, 0)
        if instr.defs or instr.clobbers:
            self._overwritten = self._overwritten.union(instr.defs, instr.clobbers)
        if instr.form.is_call:  # a debugger looks a caller's variables up at the call's last byte
            self._show(places, self._overwritten, 1)
        self._here = None

    def _position(self, offset: int = 0) -> Position:
        if self._here is None:
            self._here = f".LV{self._frame.machine.number}_{len(self._items)}", 0
            self._items.append(Label(self._here[0]))
        return self._here[0], offset

    def _move_to(self, scope: LexicalScope) -> None:
        here, self._scope, wanted = self._position(), scope, {self._body, *scope.outwards()}
        for left in [each for each in self._open_scopes if each not in wanted]:
            self._extents.setdefault(left, []).append((self._open_scopes.pop(left), here))
        for entered in reversed(scope.outwards()):
            self._open_scopes.setdefault(entered, here)

    def _show(self, places: dict[Piece, Place], lost: frozenset[int], offset: int) -> None:
        """Start a new stretch for each variable that is not where it was."""
        if places is self._shown[0] and (not places or lost == self._shown[1]):
            return
        self._shown = places, lost
        expressions = self._expressions(places, lost)
        for variable, (start, expression) in list(self._open.items()):
            if expressions.get(variable) != expression:
                self._lists.setdefault(variable, []).append(((start, self._position(offset)), expression))
                del self._open[variable]
        for variable, expression in expressions.items():
            if variable not in self._open:
                self._open[variable] = self._position(offset), expression

    def _expressions(self, places: dict[Piece, Place], lost: frozenset[int]) -> dict[Variable, Relocated]:
        parts: dict[Variable, list[tuple[Piece, Relocated]]] = {}
        for piece, (source, held) in places.items():
            if (expression := self._locator.expression(source, held - lost, piece.size)) is not None:
                parts.setdefault((piece.scope, piece.variable), []).append((piece, expression))
        joined = {variable: _joined(own) for variable, own in parts.items()}
        return {variable: whole for variable, whole in joined.items() if len(whole.steps) <= LONGEST_EXPRESSION}

    def finish(self) -> Entry:
        """Give the function's entry, once all its code has been added."""
        self._show(_NO_PLACES, NOWHERE, 0)
        end = self._position()
        for scope, start in self._open_scopes.items():
            self._extents.setdefault(scope, []).append((start, end))
        homes = {piece: (source, NOWHERE) for piece, source in self._homes.items()}
        locations: dict[Variable, Attribute] = {x: LocationList(self._start, own) for x, own in self._lists.items()}
        locations |= self._expressions(homes, NOWHERE)
        body = self._body
        entries = {body: self._entry(body, locations)}
        for innermost in self._extents:
            parent = entries[body]
            for scope in reversed(innermost.outwards()):
                if scope not in entries:
                    is_empty = scope.function is None and not scope.variables
                    entries[scope] = parent if is_empty else self._entry(scope, locations)
                    parent.children += [] if is_empty else [entries[scope]]
                parent = entries[scope]
        return entries[body]

    def _entry(self, scope: LexicalScope, locations: dict[Variable, Attribute]) -> Entry:
        entry = Entry("lexical_block", {"ranges": Ranges(self._start, self._extents[scope])})
        if scope is self._body and scope.function is None:
            entry.tag, entry.attributes["name"] = "subprogram", self._frame.machine.function.name
        elif scope.function is not None and scope is self._body:
            entry.tag = "subprogram"
            entry.attributes |= {"origin": scope.function, "frame_base": step("call_frame_cfa")}
        elif scope.function is not None:
            entry.tag, entry.attributes["abstract_origin"] = "inlined_subroutine", scope.function
            if (call := scope.call) is not None:
                entry.attributes |= {"call_file": call.file, "call_line": call.line, "call_column": call.column}
        for variable, number in sorted(scope.variables.items(), key=lambda pair: (not pair[1], pair[1])):
            child = Entry("formal_parameter" if number else "variable", {"origin": variable})
            if (scope, variable) in locations:
                child.attributes["location"] = locations[scope, variable]
            entry.children.append(child)
        return entry


def _joined(parts: list[tuple[Piece, Relocated]]) -> Relocated:
    """One expression for a variable, from those of its pieces."""
    first, expression = parts[0]
    if first.size == first.whole and not first.offset:
        return expression
    joined, reached = Relocated(b""), 0
    for piece, expression in sorted(parts, key=lambda part: part[0].offset):
        if reached <= piece.offset and piece.offset + piece.size <= piece.whole:
            joined = joined.then(_piece(piece.offset - reached)).then(expression).then(_piece(piece.size))
            reached = piece.offset + piece.size
    return joined.then(_piece(first.whole - reached))


def _piece(size: int) -> Relocated:
    """The end of a piece. With no expression before it, it is a gap."""
    return Relocated(step("piece", size) if size else b"")
