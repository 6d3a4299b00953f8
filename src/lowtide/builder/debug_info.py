"""Make the table of a built function's variables, from its names. See Note [Variables beside the graph]."""

from lowtide.builder import types
from lowtide.builder.instructions import Aggregate, Constant, Operand
from lowtide.builder.names import Named, Names, names_at
from lowtide.builder.unit import Body
from lowtide.debugging.table import Binding, Bindings, LexicalScope, Piece, Point, Value, VariableTable, constant
from lowtide.debugging.upkeep import start_table
from lowtide.ir import ops
from lowtide.ir.attributes import SourceLine
from lowtide.ir.graph import OPEN, Graph, Node
from lowtide.ir.layout import store_size
from lowtide.ir.queries import floating_inputs_first
from lowtide.objects.debug_entries import Attribute, Entry, Ref, Unit
from lowtide.objects.dwarf_names import ENCODINGS, LANGUAGES


def describe_variables(body: Body, graph: Graph, leaves: dict[Operand, list[Node]]) -> None:
    """Call this once a body is lowered. `leaves` has the nodes of its instructions, slots and parameters."""
    _Variables(body, graph, leaves).run()


class _Entries:
    """The entries of one function: its own, its variables' and their types'. They are in C's terms."""

    def __init__(self, file: str) -> None:
        self._entries = {"": Entry("compile_unit", {"name": file, "language": LANGUAGES["C99"]})}
        self.unit = Unit(self._entries.get)
        self._types: dict[types.Type, Ref] = {}

    def add(self, entry: Entry) -> Ref:
        name = str(len(self._entries))
        self._entries[name] = entry
        return self.unit.ref(name)

    def type(self, type_: types.Type | None) -> Ref:
        """A type's entry. None is `void`, which has a name that leads nowhere."""
        if type_ is None:
            return self.unit.ref("void")
        if type_ not in self._types:
            entry = Entry("base_type", {"byte_size": type_.size})
            self._types[type_] = self.add(entry)  # first, since a struct may point at itself
            self._fill(entry, type_)
        return self._types[type_]

    def _fill(self, entry: Entry, type_: types.Type) -> None:
        if isinstance(type_, types.Compound):
            entry.tag = "union_type" if isinstance(type_, types.Union) else "structure_type"
            entry.attributes["name"] = str(type_)
            for name, field in type_._fields.items():
                member: dict[str, Attribute] = {"name": name, "type": self.type(field.type)}
                entry.children.append(Entry("member", member | {"data_member_location": field.offset}))
        elif isinstance(type_, (types.FixedArray, types.Vector)) and type_.size == type_.length * type_.element.size:
            entry.tag, entry.children = "array_type", [Entry("subrange_type", {"count": type_.length})]
            entry.attributes |= {"type": self.type(type_.element), "GNU_vector": isinstance(type_, types.Vector)}
        elif types.is_address(type_):
            entry.tag = "pointer_type"
            entry.attributes["type"] = self.type(type_.element if isinstance(type_, types.Pointer) else None)
        else:
            whole_number = "signed" if types.is_signed(type_) else "unsigned"
            encoding = (
                "float" if isinstance(type_, types.Float) else "boolean" if type_ is types.boolean else whole_number
            )
            entry.attributes |= {"name": str(type_), "encoding": ENCODINGS[encoding]}


class _Variables:
    def __init__(self, body: Body, graph: Graph, leaves: dict[Operand, list[Node]]) -> None:
        assert body.first_position is not None
        self._body, self._graph, self._leaves = body, graph, leaves
        self._entries = entries = _Entries(body.first_position.file)
        own: dict[str, Attribute] = {"name": body.shown_name, "type": entries.type(body.signature.result)}
        own |= {"decl_file": body.first_position.file, "decl_line": body.first_position.line, "external": body.exported}
        scope = LexicalScope(entries.add(Entry("subprogram", own)), None, None, {})
        self._table = VariableTable(entries.unit, scope)
        self._variables: dict[tuple[object, ...], Ref] = {}
        self._first: dict[str, Ref] = {}
        self._blocks: dict[tuple[Ref, ...], LexicalScope] = {(): scope}
        self._pieces: dict[tuple[Ref, LexicalScope, int], Piece] = {}
        self._states: dict[Names, tuple[LexicalScope, Bindings]] = {}

    def run(self) -> None:
        table, graph = self._table, self._graph
        for block in graph.blocks:
            for node in [] if block.terminator is OPEN else (*block.body, block.terminator):
                table.points[node] = point = self._point(node.line, floats=False)
                node.line = point.line
        for instruction in [instruction for block in self._body.blocks for instruction in block.instructions]:
            for node in self._leaves.get(instruction, []):
                if node.inputs and not node.pinned:
                    table.add_point(node, self._point(instruction.position, floats=True))
        self._note_followers()
        start_table(table, graph, is_checked=False)

    def _note_followers(self) -> None:
        """A floating node is followed by the first effect that needs it, or else by the first after that."""
        seen: dict[Node, Node] = {}
        for block in self._graph.blocks:
            waiting: list[Node] = []
            for node in [] if block.terminator is OPEN else (*block.body, block.terminator):
                for operand in node.inputs:
                    new = floating_inputs_first(operand, seen)
                    seen |= zip(new, new, strict=True)
                    waiting += new
                if ops.TRAITS[node.op] & (ops.EFFECT | ops.ENDS_BLOCK):
                    for floating in [each for each in waiting if each in self._table.points]:
                        point = self._table.points[floating]
                        point.follower = node if point.line and node.line and point.line[:2] == node.line[:2] else None
                    waiting = []

    def _point(self, position: SourceLine | None, floats: bool) -> Point:
        names = names_at(position)
        if position is None or names is None:
            return Point(position, floats)
        if names not in self._states:
            self._states[names] = self._state(names)
        scope, bindings = self._states[names]
        return Point(position._replace(context=scope), floats, (bindings,))

    def _state(self, names: Names) -> tuple[LexicalScope, Bindings]:
        """A name that stands for another variable than it first did is in a block, where it hides that one."""
        variables = {name: self._variable(name, named) for name, named in names.named.items()}
        hiding = tuple([ref for name, ref in variables.items() if ref != self._first[name]])
        if hiding not in self._blocks:
            self._blocks[hiding] = LexicalScope(None, self._table.scope, None, dict.fromkeys(hiding, 0))
        bindings: dict[Piece, Binding] = {}
        for name, named in names.named.items():
            ref = variables[name]
            scope = self._blocks[hiding if ref in hiding else ()]
            if not named.is_variable:
                bindings |= self._bindings(ref, scope, named)
            elif named.operand in self._leaves:
                home = Binding(self._table.value_of(self._leaves[named.operand][0]), in_memory=True)
                self._table.homes[self._piece(ref, scope, 0, named.type.size, named)] = home
        return self._blocks[hiding], Bindings(bindings)

    def _variable(self, name: str, named: Named) -> Ref:
        key = name, named.type, named.operand if named.is_variable else None
        if key not in self._variables:
            ref = self._entries.add(Entry("variable", {"name": name, "type": self._entries.type(named.type)}))
            self._variables[key] = ref
            if self._first.setdefault(name, ref) == ref:
                numbers = [number for number, each in enumerate(self._body.parameters, 1) if each is named.operand]
                self._table.scope.variables[ref] = numbers[0] if numbers else 0
        return self._variables[key]

    def _piece(self, ref: Ref, scope: LexicalScope, offset: int, size: int, named: Named) -> Piece:
        return self._pieces.setdefault((ref, scope, offset), Piece(ref, scope, offset, size, named.type.size))

    def _bindings(self, ref: Ref, scope: LexicalScope, named: Named) -> dict[Piece, Binding]:
        values, bindings = iter(self._values(named.operand)), {}
        for offset, accessed, held in self._graph.layout.pieces(named.type._lowered):
            own = [next(values, None) for _ in held]
            if held == [accessed] and own[0] is not None:
                bindings[self._piece(ref, scope, offset, store_size(accessed), named)] = Binding(own[0])
        return bindings

    def _values(self, operand: Operand) -> list[Value | None]:
        if isinstance(operand, Constant):
            return [constant(leaf, operand.bits) for leaf in operand.type.leaves()]
        if isinstance(operand, Aggregate):
            return [value for member in operand.members for value in self._values(member)]
        if operand in self._leaves:
            return [self._table.value_of(node) for node in self._leaves[operand]]
        return [None] * operand.type.leaf_count
