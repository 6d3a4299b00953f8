"""Find what a module's functions do with the memory that each argument points at.

It reads the graphs as the front end left them, so its answers are the same at every level. A pointer is followed
through arithmetic, frame slots, and the module's own calls and returns. Where it cannot be followed, the memory may be
written. Each value is visited once for all the arguments that reach it, so this is about linear.
"""

from typing import Final, NamedTuple

from lowtide.ir import ops
from lowtide.ir import types as ir
from lowtide.ir.graph import Block, Graph, Node
from lowtide.ir.layout import store_size
from lowtide.ir.module import Module
from lowtide.ir.queries import callee_of, derived_uses, results_of, split_offset, writes_nothing
from lowtide.ir.symbols import Alias

# What is known of a value is a set of these bits. They pass backwards, from its uses to its sources.
_MAY_WRITE, _SEEN_WRITE, _RETURNED, _OTHER_ELEMENT = 1, 2, 4, 8
_ELEMENTS: Final = {ir.I16: 16, ir.I32: 32, ir.I64: 64, ir.F32: 128, ir.F64: 256}  # bytes may be read from anything
_ANY_ELEMENT: Final = sum(_ELEMENTS.values(), _OTHER_ELEMENT)
_WRITE: Final = _MAY_WRITE | _SEEN_WRITE

# The bits that pass from one value to another, when the first is the same pointer, is likely to be, or depends on it.
_SAME: Final = -1
_LIKELY: Final = ~_SEEN_WRITE
_DEPENDENT: Final = _MAY_WRITE | _RETURNED

_KEEPS_POINTER: Final = (ops.PHI, ops.SELECT, ops.FREEZE, ops.PTRTOINT, ops.INTTOPTR, ops.ADD)
_LOADS: Final = (ops.LOAD, ops.ORDERED_LOAD)
_STORES: Final = (ops.STORE, ops.ORDERED_STORE)
_UPDATES: Final = (ops.ATOMIC_UPDATE, ops.COMPARE_EXCHANGE)
_BULK_WRITES: Final = (ops.MEMCPY, ops.MEMMOVE, ops.MEMSET)

# Functions of the C library that keep no argument. The first kind write through none, and the second through the first.
_READERS: Final = frozenset(
    """strlen strnlen strcmp strncmp strchr strrchr strstr strspn strcspn memcmp bcmp memchr atoi atol atof puts write
    """.split()
)
_COPIERS: Final = frozenset("memcpy memmove memset strcpy strncpy strcat".split())

_MOST_SLOTS_TIMES_BLOCKS: Final = 250_000  # in a function where the order of the stores to each slot is considered


class Use(NamedTuple):
    """What a function does through one word of its arguments."""

    element: str | None  # the type of every access, if they have just one and it is wider than a byte
    is_written: bool  # whether a store through it was found
    is_only_read: bool  # whether it is certain that nothing is written, during the call or later


class _Cell:
    """A word of a frame slot, with the loads and stores that touch it."""

    def __init__(self) -> None:
        self.loads: list[Node] = []
        self.stores: list[Node] = []
        self.in_order: dict[Block, list[Node]] = {}  # both kinds, if it matters which store each load sees
        self.certainty = _SAME  # that a load gives what was seen to be stored


# A value; a cell at any time; or a cell before the nth of a block's accesses to it.
_Holder = Node | _Cell | tuple[_Cell, Block, int]


def argument_uses(module: Module) -> dict[str, list[Use]]:
    """For each exported function, a Use for each leaf of its arguments. A `byval` pair of words has two."""
    flow = _Flow()
    aliased = {symbol.target for symbol in module.symbols.values() if isinstance(symbol, Alias)}
    exported = [function for function in module.functions() if not function.is_local or function in aliased]
    words = {function.name: flow.start(function.body) for function in exported}
    flow.solve()
    return {name: [_use(flow.facts.get(word, _MAY_WRITE)) for word in words[name]] for name in words}


def _use(facts: int) -> Use:
    element = next((type_.name for type_, bit in _ELEMENTS.items() if facts & _ANY_ELEMENT == bit), None)
    return Use(element, bool(facts & _SEEN_WRITE), not facts & _MAY_WRITE)


def _element(type_: ir.Type) -> int:
    if type_.is_vector and type_.lane is ir.I64:
        return 0  # x86's intrinsics give this type to every vector of integers
    return _ELEMENTS.get(type_.lane, _OTHER_ELEMENT)


def _is_in_frame(root: Node) -> bool:
    return root.op == ops.SLOT or (root.op == ops.PARAM and root.parameter.by_value)


class _Frame:
    """The cells of one slot. It is exposed if anything but a plain load or store may read them."""

    def __init__(self, root: Node) -> None:
        self.cells: dict[int, _Cell] = {}  # by the offset of an aligned word
        self.is_exposed = False
        for user, pointer in dict.fromkeys(derived_uses(root)):
            base, offset = split_offset(pointer)
            if base is not root or pointer in user.inputs[1:]:
                self.is_exposed = True
            elif user.op in _LOADS:
                for cell in self.covered(offset, user.type):
                    cell.loads.append(user)
            elif user.op in _STORES:
                for cell in self.covered(offset, user.inputs[1].type):
                    cell.stores.append(user)
            elif user.op != ops.MEMSET:
                self.is_exposed = True

    def cell(self, offset: int) -> _Cell:
        return self.cells.get(offset) or self.cells.setdefault(offset, _Cell())

    def covered(self, offset: int, type_: ir.Type) -> list[_Cell]:
        size = store_size(type_)
        cells = [self.cell(word) for word in range(offset - offset % 8, offset + size, 8)]
        if size != 8 or offset % 8:
            for cell in cells:
                cell.certainty = _DEPENDENT
        return cells


class _Flow:
    """The graph of where pointers go, which is built only as far as the arguments reach."""

    def __init__(self) -> None:
        self.facts: dict[_Holder, int] = {}
        self._sources: dict[_Holder, list[tuple[_Holder, int]]] = {}  # each with the bits that pass back to it
        self._callers: dict[_Holder, list[tuple[Node, Node]]] = {}  # of a parameter: each argument, and its call
        self._unvisited: list[_Holder] = []
        self._changed: list[_Holder] = []
        self._graphs: dict[Node, Graph] = {}  # of each slot
        self._swept: set[Graph] = set()
        self._frames: dict[Node, _Frame] = {}
        self._places: dict[Node, int] = {}  # of pinned nodes in their blocks
        self._resumptions: dict[tuple[_Cell, Node], int] = {}  # the place after each store, among a cell's accesses

    def start(self, graph: Graph) -> list[_Holder]:
        """The words of a function's arguments. Those that may be pointers will be followed."""
        words: list[_Holder] = []
        for leaf in graph.params:
            parameter = leaf.parameter
            if leaf.type is ir.PTR or (leaf.type is ir.I64 and parameter.type is not ir.I64):
                self._enter(graph)
                self._reach(leaf)
            if parameter.by_value and graph.layout.size(parameter.pointee) == 16:
                words += self._pair_in_memory(leaf)
            elif "sret" not in parameter.attributes:
                words.append(leaf)
        return words

    def _pair_in_memory(self, root: Node) -> list[_Holder]:
        """An Array is a pointer and a length, which are passed in memory once the registers run out."""
        frame = self._frame(root)
        cells: list[_Holder] = [frame.cell(0), frame.cell(8)]
        if not frame.is_exposed:
            for cell in cells:
                self._reach(cell)
        return cells

    def solve(self) -> None:
        while self._unvisited or self._changed:
            if self._unvisited:
                self._visit(self._unvisited.pop())
                continue
            holder = self._changed.pop()
            for source, passing in self._sources[holder]:
                self._note(source, self.facts[holder] & passing)
            if self.facts[holder] & _RETURNED:
                for argument, call in self._callers.pop(holder, ()):
                    self._link_results(argument, call)

    def _enter(self, graph: Graph) -> None:
        if graph not in self._swept:
            self._swept.add(graph)
            graph.sweep()  # since dead loads are there only at level 0
            self._graphs.update(dict.fromkeys(graph.slots, graph))

    def _reach(self, holder: _Holder) -> None:
        if holder not in self.facts:
            self.facts[holder], self._sources[holder] = 0, []
            self._unvisited.append(holder)

    def _note(self, holder: _Holder, facts: int) -> None:
        if facts & ~self.facts[holder]:
            self.facts[holder] |= facts
            self._changed.append(holder)

    def _link(self, source: _Holder, holder: _Holder, passing: int) -> None:
        self._reach(holder)
        self._sources[holder].append((source, passing))
        self._note(source, self.facts[holder] & passing)

    def _visit(self, holder: _Holder) -> None:
        if isinstance(holder, Node):
            for user in dict.fromkeys(holder.uses):
                self._visit_use(holder, user)
        elif isinstance(holder, _Cell):
            for load in holder.loads:
                self._link(holder, load, _SAME)
        else:
            self._visit_place(*holder)

    # Values.

    def _visit_use(self, pointer: Node, user: Node) -> None:
        op, traits = user.op, ops.TRAITS[user.op]
        if op == ops.PTRADD:
            self._link(pointer, user, _SAME if user.inputs[0] is pointer else _DEPENDENT)
        elif op in _KEEPS_POINTER:
            self._link(pointer, user, _SAME)
        elif op in _LOADS:
            self._note(pointer, _element(user.type))
        elif op in _STORES or op in _UPDATES:
            if user.inputs[0] is pointer:
                self._note(pointer, _WRITE | _element(user.inputs[1].type))
            if pointer in user.inputs[1:]:
                self._visit_store(pointer, user)
        elif op in _BULK_WRITES:
            self._note(pointer, _WRITE if user.inputs[0] is pointer else 0)
        elif op in (ops.CALL, ops.INVOKE):
            self._visit_call(pointer, user)
        elif op == ops.RETURN:
            self._note(pointer, _RETURNED)
        elif traits & ops.EFFECT:
            self._note(pointer, _MAY_WRITE)
        elif not traits & (ops.COMPARES | ops.ENDS_BLOCK):
            self._link(pointer, user, _DEPENDENT)

    def _visit_call(self, pointer: Node, call: Node) -> None:
        callee, arguments = callee_of(call), call.inputs[1:]
        if callee is not None and callee.has_body and call.site.signature.agrees_with(callee.signature):
            self._enter(callee.body)
            for parameter, argument in zip(callee.body.params, arguments, strict=False):
                if argument is pointer:
                    self._pass(pointer, call, parameter)
            if pointer in arguments[len(callee.body.params) :]:  # it is a variadic argument
                self._note(pointer, _MAY_WRITE)
            return
        name = callee.name if callee is not None and not callee.has_body else ""
        if name in _COPIERS:
            self._note(pointer, _WRITE if arguments and arguments[0] is pointer else 0)
        elif name in _READERS or writes_nothing(call):
            for result in results_of(call):
                if result.type is ir.PTR or name not in _READERS:
                    self._link(pointer, result, _DEPENDENT)
        else:
            self._note(pointer, _MAY_WRITE)

    def _pass(self, argument: Node, call: Node, parameter: Node) -> None:
        if parameter.parameter.by_value:  # the callee has a copy of the memory
            return
        self._link(argument, parameter, ~_RETURNED)
        if self.facts[parameter] & _RETURNED:
            self._link_results(argument, call)
        else:
            self._callers.setdefault(parameter, []).append((argument, call))

    def _link_results(self, argument: Node, call: Node) -> None:
        for result in results_of(call):
            self._link(argument, result, _SAME if call.site.signature.result.type.leaf_count == 1 else _DEPENDENT)

    # Frame slots.

    def _frame(self, root: Node) -> _Frame:
        return self._frames.get(root) or self._frames.setdefault(root, _Frame(root))

    def _visit_store(self, pointer: Node, store: Node) -> None:
        """The pointer is itself what is stored."""
        root, offset = split_offset(store.inputs[0])
        if store.op in _UPDATES or not _is_in_frame(root):
            self._note(pointer, _MAY_WRITE)
            return
        frame, graph = self._frame(root), self._graphs.get(root)
        if frame.is_exposed:
            self._note(pointer, _MAY_WRITE)
        for cell in frame.covered(offset, pointer.type):
            passing = cell.certainty & (_LIKELY if frame.is_exposed else _SAME)
            if len(cell.stores) == 1:
                self._link(pointer, cell, passing)
            elif graph is None or graph.calls_setjmp or len(graph.slots) * len(graph.blocks) > _MOST_SLOTS_TIMES_BLOCKS:
                self._link(pointer, cell, _DEPENDENT)
            else:
                self._put_in_order(cell)
                self._link(pointer, (cell, store.block, self._resumptions[cell, store]), passing)

    def _put_in_order(self, cell: _Cell) -> None:
        if cell.in_order:
            return
        for access in (*cell.loads, *cell.stores):
            if access not in self._places:
                self._places.update({node: place for place, node in enumerate(access.block.body)})
        for access in sorted((*cell.loads, *cell.stores), key=self._places.__getitem__):
            accesses = cell.in_order.setdefault(access.block, [])
            accesses.append(access)
            self._resumptions[cell, access] = len(accesses)

    def _visit_place(self, cell: _Cell, block: Block, index: int) -> None:
        """Follow what a cell holds to each load that comes before the next store."""
        place, accesses = (cell, block, index), cell.in_order.get(block, [])
        if index == len(accesses):
            for successor in block.succs:
                self._link(place, (cell, successor, 0), _SAME)
        elif accesses[index].op in _LOADS:
            self._link(place, accesses[index], _SAME)
            self._link(place, (cell, block, index + 1), _SAME)
        elif cell.certainty != _SAME:  # the store may leave a part of the word as it was
            self._link(place, (cell, block, index + 1), _SAME)
