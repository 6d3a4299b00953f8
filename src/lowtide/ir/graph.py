"""The graph of one function: a sea of nodes with explicit blocks.

Note [Pinned and floating]
Phis, effects, loads, unsafe divisions and terminators are pinned: they sit in a block, in order. Pure
nodes float: they are in no block until the graph is scheduled, and equal ones are a single node.

Note [Touched nodes]
Every change notes the nodes that it may have made simpler, or dead, in `Graph.touched`. That list is
the simplifier's worklist. Nothing is removed behind a pass's back except by `replace`, which leaves a
forwarding address: a pass that holds nodes across a `replace` reads them through `latest`.
"""

from typing import Final, TypeVar

from lowtide.ir import ops
from lowtide.ir.assembly import InlineAssembly
from lowtide.ir.attributes import AccessTag, CallSite, Clauses, Parameter, Scope, Signature, SourceLine
from lowtide.ir.layout import DataLayout
from lowtide.ir.symbols import Label, Symbol
from lowtide.ir.types import PTR, VOID, Type


class Node:
    """One operation on its inputs.

    Besides them it may carry a number, in `value`, and an object, in `aux`. Its opcode's schema says of what type
    that object is. It is read through the property for that type, which fails if the node carries another.
    """

    __slots__ = ("aux", "block", "flags", "id", "inputs", "line", "op", "pinned", "state", "type", "uses", "value")

    def __init__(self, id_: int, op: int, type_: Type, inputs: list["Node"], block: "Block") -> None:
        self.id = id_
        self.op = op
        self.type = type_
        self.inputs = inputs
        self.uses: list[Node] = []  # a user appears once for each time that it names this node
        self.block = block
        self.pinned = False
        self.value = 0
        self.flags = 0
        self.aux: object = None
        self.state: Node | None = None  # see Note [The memory chain]
        self.line: SourceLine | None = None

    def __repr__(self) -> str:
        return f"%v{self.id} = {ops.NAMES[self.op]} {self.type} {[node.id for node in self.inputs]}"

    def is_const(self, value: int) -> bool:
        return self.op == ops.CONST and self.value == value & self.type.mask

    @property
    def symbol(self) -> Symbol:
        assert isinstance(self.aux, Symbol), self
        return self.aux

    @property
    def caught_type(self) -> Symbol | None:
        return None if self.aux is None else self.symbol

    @property
    def parameter(self) -> Parameter:
        assert isinstance(self.aux, Parameter), self
        return self.aux

    @property
    def site(self) -> CallSite:
        assert isinstance(self.aux, CallSite), self
        return self.aux

    @property
    def clauses(self) -> Clauses:
        assert isinstance(self.aux, Clauses), self
        return self.aux

    @property
    def assembly(self) -> InlineAssembly:
        assert isinstance(self.aux, InlineAssembly), self
        return self.aux

    @property
    def tag(self) -> AccessTag | None:
        assert self.aux is None or isinstance(self.aux, AccessTag), self
        return self.aux

    @property
    def slot_alignment(self) -> int:
        assert isinstance(self.aux, int), self
        return self.aux

    @property
    def index(self) -> int:
        """The number of a LANE, or what a gather or a scatter multiplies its indices by."""
        assert isinstance(self.aux, int), self
        return self.aux

    @property
    def picks(self) -> tuple[int | None, ...]:
        assert isinstance(self.aux, tuple), self
        return self.aux

    @property
    def name(self) -> str:
        """The name of an atomic ordering, of an atomic update's operation, or of a target's instruction."""
        assert isinstance(self.aux, str), self
        return self.aux

    @property
    def probability(self) -> float | None:
        assert self.aux is None or isinstance(self.aux, float), self
        return self.aux

    @property
    def cases(self) -> dict[int, int]:
        assert isinstance(self.aux, dict), self
        return self.aux

    @property
    def merged_states(self) -> list["Node"]:
        assert isinstance(self.aux, list), self
        return self.aux


class Block:
    """A basic block: phis, then `body`, then the terminator. A phi has one input for each of `preds`, in order."""

    __slots__ = ("_places", "body", "id", "label", "phis", "preds", "succs", "terminator", "unlikely")

    terminator: Node  # OPEN until it has one, and again once the block is removed

    def __init__(self, id_: int) -> None:
        self.id = id_
        self.preds: list[Block] = []
        self.succs: list[Block] = []
        self.phis: list[Node] = []
        self.body: list[Node] = []
        self.label: Label | None = None  # set if its address is taken
        self.unlikely = False
        self._places: _Places | None = None

    def __repr__(self) -> str:
        return f"b{self.id}"

    @property
    def is_landing_pad(self) -> bool:
        return bool(self.body) and self.body[0].op == ops.LANDING_PAD

    def nodes(self) -> list[Node]:
        return [*self.phis, *self.body, self.terminator]

    def place_of(self, pred: "Block") -> int:
        """The index of a predecessor in `preds`, found quickly however many there are."""
        preds = self.preds
        if len(preds) <= MANY_EDGES:
            return preds.index(pred)
        self._places = self._places or _Places()
        return self._places.find(pred, preds)

    def leads_to(self, succ: "Block") -> bool:
        if len(self.succs) <= MANY_EDGES:
            return succ in self.succs
        try:
            succ.place_of(self)
        except ValueError:
            return False
        return True

    def replace_pred(self, old: "Block", new: "Block") -> None:
        index = self.place_of(old)
        self.preds[index] = new
        if self._places is not None:
            self._places.hints[new.id] = index


Item = TypeVar("Item", bound=Node | Block)


class _Places:
    """Where a block's many predecessors, or a node's many inputs, last were. Each hint is checked before use."""

    def __init__(self) -> None:
        self.hints: dict[int, int] = {}  # by id
        self._searched = 0  # how far, since the hints were made

    def find(self, item: Item, items: list[Item]) -> int:
        index = self.hints.get(item.id, len(items))
        if index < len(items) and items[index] is item:
            return index
        index = items.index(item)
        self._searched += index
        if self._searched > 32 * len(items):  # the searches have cost several times what new hints will
            self.hints, self._searched = {other.id: place for place, other in enumerate(items)}, 0
        return index


NOWHERE: Final = Block(-1)
OPEN: Final = Node(-1, ops.DEAD, VOID, [], NOWHERE)  # in place of the terminator that a block lacks
MANY_USES: Final = 256  # above which finding one by a search would make some passes quadratic
MANY_EDGES: Final = 64  # the same, for those of one block


def latest(node: Node) -> Node:
    """Follow the forwarding addresses that `Graph.replace` leaves."""
    while node.op == ops.DEAD and isinstance(node.aux, Node):
        node = node.aux
    return node


def is_safe_division(op: int, divisor: Node) -> bool:
    overflows = op in (ops.SDIV, ops.SREM) and divisor.is_const(-1)
    return divisor.op == ops.CONST and divisor.value != 0 and not overflows


class Graph:
    def __init__(self, signature: Signature, layout: DataLayout) -> None:
        self.layout = layout
        self.node_count = 0
        self.block_count = 0
        self.blocks: list[Block] = []
        self.slots: list[Node] = []
        self.lifetime_markers: list[tuple[Block, Node, bool]] = []  # a slot starts, or ends; see Note [Scopes]
        self.scopes: dict[Node, Scope] = {}
        self.touched: list[Node] = []
        self.calls_setjmp = False
        self.keeps_variables = False  # as at -O0: a sweep spares the unused slots, which a debugger may ask for
        self.calls_are_lowered = False  # after which even a pure call may give its result through memory
        self.vectors_are_legal = False  # after which nothing may rewrite them; only set if it has had some
        self.dominators_memo: object = None  # `dominators_of` and `loops_of` check these before they reuse them
        self.loops_memo: object = None
        self.debug: object = None  # the table of the source's variables: see Note [Variables beside the graph]
        self._constants: dict[tuple[object, ...], Node] = {}
        self._interned: dict[tuple[object, ...], Node] = {}
        self._untidy: dict[Block, None] = {}
        self._places_of_uses: dict[Node, dict[Node, list[int]]] = {}
        self._places_of_inputs: dict[Node, _Places] = {}
        self._inserted: dict[Node, list[Node]] = {}
        self.entry = self.new_block()
        self.params: list[Node] = []
        for parameter in signature.parameters:
            for leaf in parameter.type.leaves():
                node = self.new_node(ops.PARAM, leaf, [])
                node.value, node.aux = len(self.params), parameter
                self.params.append(node)

    # Making things.

    def new_block(self) -> Block:
        block = Block(self.block_count)
        block.terminator = OPEN
        self.block_count += 1
        self.blocks.append(block)
        return block

    def new_node(self, op: int, type_: Type, inputs: list[Node], block: Block = NOWHERE) -> Node:
        """Make a node that is neither interned nor listed in its block."""
        node = Node(self.node_count, op, type_, inputs, block)
        self.node_count += 1
        node.pinned = block is not NOWHERE
        for operand in inputs:
            if not ops.TRAITS[operand.op] & ops.CONSTANT:
                operand.uses.append(node)
        self.touched.append(node)
        return node

    def copy_node(self, model: Node, inputs: list[Node], block: Block = NOWHERE) -> Node:
        node = self.new_node(model.op, model.type, inputs, block)
        node.value, node.flags, node.aux, node.line = model.value, model.flags, model.aux, model.line
        return node

    def constant(self, op: int, type_: Type, value: int = 0, aux: object = None) -> Node:
        key = (op, type_, value, aux)
        node = self._constants.get(key)
        if node is None:
            node = self._constants[key] = Node(self.node_count, op, type_, [], NOWHERE)
            self.node_count += 1
            node.value, node.aux = value, aux
        return node

    def const(self, type_: Type, value: int) -> Node:
        return self.constant(ops.CONST, type_, value & type_.mask)

    def undef(self, type_: Type) -> Node:
        return self.constant(ops.UNDEF, type_)

    def address(self, symbol: Symbol) -> Node:
        return self.constant(ops.ADDRESS, PTR, 0, symbol)

    def slot(self, size: int, alignment: int) -> Node:
        node = self.new_node(ops.SLOT, PTR, [])
        node.value, node.aux = size, alignment
        self.slots.append(node)
        return node

    def scope_of(self, slot: Node) -> Scope:
        return self.scopes.get(slot) or Scope()

    def phi(self, block: Block, type_: Type, inputs: list[Node]) -> Node:
        node = self.new_node(ops.PHI, type_, inputs, block)
        block.phis.append(node)
        return node

    def pure(self, op: int, type_: Type, inputs: list[Node], flags: int = 0, aux: object = None) -> Node:
        """The one floating node for this operation, or the constant that it folds to. `aux` is compared by equality."""
        if inputs[0].op == ops.CONST and (folded := self.fold(op, type_, inputs)) is not None:
            return folded
        key = _canonical_key(op, type_, aux, inputs)
        node = self._interned.get(key)
        if node is None:
            node = self._interned[key] = self.new_node(op, type_, inputs)
            node.flags, node.aux = flags, aux
        else:
            node.flags &= flags
        return node

    def pure_like(self, model: Node, inputs: list[Node], flags: int = 0) -> Node:
        """The operation of a floating node, on other inputs."""
        return self.pure(model.op, model.type, inputs, flags, model.aux)

    def fold(self, op: int, type_: Type, inputs: list[Node]) -> Node | None:
        first, last = inputs[0], inputs[-1]
        if first.op != ops.CONST:
            return None
        if op == ops.SELECT:
            return inputs[1] if first.value else last
        fold = ops.FOLDS[op]
        if fold is None or last.op != ops.CONST:
            return None
        if type_.lanes != first.type.lanes and not ops.TRAITS[op] & ops.ACROSS_LANES:
            return None  # it regroups bits or lanes, which is for `vectors` to fold
        value = fold(type_.lane, first.type.lane, first.value, last.value)
        return None if value is None else self.const(type_, value)

    def terminate(self, block: Block, op: int, inputs: list[Node], succs: list[Block]) -> Node:
        """End an open block. The caller gives the successors' phis their new inputs."""
        block.terminator = node = self.new_node(op, VOID, inputs, block)
        block.succs = succs
        for succ in succs:
            succ.preds.append(block)
        return node

    # Changing things.

    def add_input(self, node: Node, operand: Node) -> None:
        node.inputs.append(operand)
        if not ops.TRAITS[operand.op] & ops.CONSTANT:
            operand.uses.append(node)
        self.touched.append(node)

    def pop_input(self, node: Node, index: int) -> None:
        self._drop_use(node.inputs.pop(index), node)
        self.touched.append(node)

    def set_input(self, node: Node, index: int, operand: Node) -> None:
        """Change one input of a node that is not interned."""
        self._drop_use(node.inputs[index], node)
        node.inputs[index] = operand
        if not ops.TRAITS[operand.op] & ops.CONSTANT:
            operand.uses.append(node)
        self.touched.append(node)

    def set_inputs(self, node: Node, inputs: list[Node]) -> None:
        for operand in node.inputs:
            self._drop_use(operand, node)
        node.inputs = []
        for operand in inputs:
            self.add_input(node, operand)

    def replace(self, old: Node, new: Node) -> None:
        """Make every user of `old` use `new`, and remove `old`. Users that become equal are merged."""
        pending = [(old, new)]
        while pending:
            old, new = pending.pop()
            new = latest(new)
            if old is new or old.op == ops.DEAD:
                continue
            users, old.uses = old.uses, []
            for user in dict.fromkeys(users) if len(users) > 1 else users:
                twin = self._substitute(user, old, new, users)
                if twin is not user:
                    twin.flags &= user.flags
                    pending.append((user, twin))
            self.remove(old)
            old.aux = new

    def replace_together(self, changes: list[tuple[Node, Node]]) -> None:
        """Replace several nodes as one change. See Note [Facts and merges]."""
        for node, _ in changes:
            if node.op == ops.PARAM:
                self.params[node.value] = self.copy_node(node, [])
            elif not node.pinned:
                self.replace(node, self.new_node(ops.FORWARD, node.type, []))
        for node, better in changes:
            self.replace(latest(node), better)

    def remove(self, node: Node) -> None:
        """Remove a node that nothing will use again."""
        if node.op == ops.PHI:
            node.block.phis.remove(node)
        elif node.pinned:
            self._untidy[node.block] = None
        else:
            self._forget(node)
        for operand in node.inputs:
            if operand.uses:
                self._drop_use(operand, node)
        node.op, node.inputs, node.aux = ops.DEAD, [], None

    def pin(self, node: Node) -> None:
        """Stop a node floating. The caller lists it in the body of `node.block`."""
        self._forget(node)
        node.pinned = True

    def insert_before(self, anchor: Node, node: Node) -> None:
        self._inserted.setdefault(anchor, []).append(node)
        self._untidy[anchor.block] = None

    def tidy(self) -> None:
        """Bring the blocks' bodies up to date, which `remove` and `insert_before` leave for later."""
        if not self._untidy:
            return
        inserted = self._inserted
        for block in self._untidy:
            if inserted:
                pending, block.body = block.body[::-1], []
                while pending:
                    if pending[-1] in inserted:
                        pending += reversed(inserted.pop(pending[-1]))
                    else:
                        block.body.append(pending.pop())
            block.body = [node for node in block.body if node.op != ops.DEAD]
        self._untidy.clear()

    def sweep(self) -> list[Node]:
        """Drop all that no effect or terminator needs, cycles included. Gives what is left, less constants."""
        self.tidy()
        self._places_of_uses.clear()
        seen = [False] * self.node_count
        traits, effect = ops.TRAITS, ops.EFFECT
        live = [node for block in self.blocks for node in block.body if traits[node.op] & effect]
        live += [block.terminator for block in self.blocks]
        for node in self.params + self.slots:
            node.uses = []
        for node in live:
            seen[node.id] = True
            if node.uses:
                node.uses = []
        for node in live:
            for operand in node.inputs:
                if seen[operand.id]:
                    operand.uses.append(node)
                elif not traits[operand.op] & ops.CONSTANT:
                    seen[operand.id] = True
                    if len(operand.uses) != 1 or operand.uses[0] is not node:
                        operand.uses = [node]
                    live.append(operand)
        for block in self.blocks:
            if block.phis:
                block.phis = _marked(block.phis, seen)
            if block.body:
                block.body = _marked(block.body, seen)
        self.slots = self.slots if self.keeps_variables else _marked(self.slots, seen)
        self.touched = [node for node in self.touched if seen[node.id]]
        for key in [key for key, node in self._interned.items() if not seen[node.id]]:
            del self._interned[key]
        return live

    def unlink(self) -> None:
        """Break the graph's cycles, so that it is freed without the cyclic collector."""
        no_nodes: list[Node] = []
        no_blocks: list[Block] = []
        for node in [*self._interned.values(), *self.params, *self.slots]:
            node.uses = no_nodes
        for block in self.blocks:
            for node in block.nodes():
                node.uses = node.inputs = no_nodes
                node.state = None
            block.preds = block.succs = no_blocks
            block.phis = block.body = no_nodes
            block.terminator = OPEN
        self._constants, self._interned, self.touched, self.blocks = {}, {}, [], []
        self.dominators_memo = self.loops_memo = self.debug = None
        self._places_of_inputs.clear()
        self._places_of_uses.clear()

    def nodes(self) -> list[Node]:
        """All the nodes, and perhaps some that a sweep would drop. This is much quicker than a sweep."""
        self.tidy()
        nodes = [*self._constants.values(), *self._interned.values(), *self.params, *self.slots]
        for block in self.blocks:
            nodes += block.phis
            nodes += block.body
            nodes.append(block.terminator)
        return nodes

    def floating_nodes(self) -> list[Node]:
        """The pure operations, with perhaps some that a sweep would drop."""
        return list(self._interned.values())

    def types(self) -> set[Type]:
        return {node.type for node in self.nodes()}

    def is_interned(self, node: Node) -> bool:
        return self._interned.get(_key(node.op, node.type, node.aux, node.inputs)) is node

    def _forget(self, node: Node) -> None:
        key = _key(node.op, node.type, node.aux, node.inputs)
        twin = self._interned.pop(key, node)
        if twin is not node:
            self._interned[key] = twin

    def _substitute(self, user: Node, old: Node, new: Node, users: list[Node]) -> Node:
        """Rewrite one user, and give the interned node that it now equals."""
        if not user.pinned:
            self._forget(user)
        inputs = user.inputs
        if len(inputs) > MANY_USES and len(inputs) > len(users) and users.count(user) == 1:
            inputs[self._place_among_many(user, old)], count = new, 1
        else:
            count = 0
            for index, operand in enumerate(inputs):
                if operand is old:
                    inputs[index] = new
                    count += 1
        if not ops.TRAITS[new.op] & ops.CONSTANT:
            new.uses.extend([user] * count)
        self.touched.append(user)
        if user.pinned:
            return user
        return self._interned.setdefault(_canonical_key(user.op, user.type, user.aux, inputs), user)

    def _place_among_many(self, user: Node, operand: Node) -> int:
        """Where a wide phi or call has an input."""
        if user not in self._places_of_inputs:
            self._places_of_inputs[user] = _Places()
        return self._places_of_inputs[user].find(operand, user.inputs)

    def _drop_use(self, operand: Node, user: Node) -> None:
        uses = operand.uses
        if len(uses) > MANY_USES:
            self._drop_one_of_many(uses, user, operand)
        elif uses:
            uses.remove(user)
            if not uses:
                self.touched.append(operand)

    def _drop_one_of_many(self, uses: list[Node], user: Node, operand: Node) -> None:
        """Drop one use in constant time, by moving the last into the gap.

        Others change the list too, so the places that are noted are only hints, and are taken afresh when they fail.
        """
        places = self._places_of_uses.setdefault(operand, {})
        index = _place_of(user, uses, places)
        if index < 0:
            places.clear()
            for index, other in enumerate(uses):
                places.setdefault(other, []).append(index)
            index = places[user].pop()
        last = uses.pop()
        if index < len(uses):
            uses[index] = last
            places.setdefault(last, []).append(index)


def _place_of(user: Node, uses: list[Node], places: dict[Node, list[int]]) -> int:
    """The index of a use, found by the hints or else among the newest uses; or -1."""
    hints = places.get(user)
    while hints:
        index = hints.pop()
        if index < len(uses) and uses[index] is user:
            return index
    newest = uses[-MANY_USES:]
    return len(uses) - MANY_USES + newest.index(user) if user in newest else -1


def _marked(nodes: list[Node], marks: list[bool]) -> list[Node]:
    for node in nodes:
        if not marks[node.id]:
            return [kept for kept in nodes if marks[kept.id]]
    return nodes


def _canonical_key(op: int, type_: Type, aux: object, inputs: list[Node]) -> tuple[object, ...]:
    """Order the inputs of a commutative operation, in place: constants last, else the older first."""
    if ops.TRAITS[op] & ops.COMMUTES:
        left, right = inputs
        if right.op != ops.CONST and (left.op == ops.CONST or left.id > right.id):
            inputs.reverse()
    return _key(op, type_, aux, inputs)


def _key(op: int, type_: Type, aux: object, inputs: list[Node]) -> tuple[object, ...]:
    return (op, type_, aux, inputs[0], inputs[1]) if len(inputs) == 2 else (op, type_, aux, *inputs)
