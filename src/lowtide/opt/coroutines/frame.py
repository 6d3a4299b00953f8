"""Find the values and slots that outlive a suspension, and lay them out in the frame.

The cost is the sum of the live ranges. See Note [Splitting a coroutine].
"""

from typing import Final

from lowtide.analysis.aliasing import escapes
from lowtide.ir import coroutines, ops
from lowtide.ir.graph import Block, Node
from lowtide.ir.layout import align_up, store_size
from lowtide.ir.queries import derived_uses, floating_inputs_first, is_floating
from lowtide.ir.types import I8, I32
from lowtide.ir.walks import predecessors, reachable
from lowtide.opt.coroutines.shape import Shape, gives_frame, is_end
from lowtide.opt.share_slots import overlap_slots

MOST_REBUILT: Final = 3  # operations in a row, each on one value and some constants
LARGEST_FRAME: Final = (1 << 31) - 1


class Homes:
    """Where each value is defined. One that has no home is rebuilt wherever it is used."""

    def __init__(self, shape: Shape) -> None:
        self.floating_in: dict[Block, list[Node]] = {}  # each after its inputs
        self._entry = shape.graph.entry
        self._depths = shape.dominators.depth
        self._homes: dict[Node, Block] = {}
        self._latest: dict[Node, Block] = {}  # for each floating node, the deepest block that it depends on
        self._chains: dict[Node, int] = {}  # for one that is rebuilt, how many operations that takes
        self._addresses: set[Node] = set()  # those that depend on a slot or on the frame
        done: dict[Node, Node] = {}
        for block in shape.dominators.order:
            for operand in [operand for user in block.nodes() for operand in user.inputs]:
                for node in floating_inputs_first(operand, done):
                    done[node] = node
                    self._place(node)

    def of(self, node: Node) -> Block | None:
        if node.pinned:
            return None if gives_frame(node) else node.block
        return self._entry if node.op == ops.PARAM else self._homes.get(node)

    def sources(self, operands: list[Node]) -> list[Node]:
        """The values with homes that some operands are, or are rebuilt from."""
        found = reachable(operands, lambda node: node.inputs if is_floating(node) and node not in self._homes else [])
        return [node for node in found if self.of(node) is not None]

    def _place(self, node: Node) -> None:
        varying = [x for x in node.inputs if not ops.TRAITS[x.op] & ops.CONSTANT]
        blocks = [self._latest.get(x) or self.of(x) or self._entry for x in varying]
        self._latest[node] = home = max([self._entry, *blocks], key=lambda block: self._depths[block.id])
        chain = 1 + self._chains.get(varying[0], 0) if varying else 0
        if any(x.op == ops.SLOT or x in self._addresses or gives_frame(x) for x in varying):
            self._addresses.add(node)
        elif len(varying) <= 1 and chain <= MOST_REBUILT and node.op != ops.FREEZE:
            self._chains[node] = chain
        else:
            self._homes[node] = home
            self.floating_in.setdefault(home, []).append(node)


class Frame:
    """What a coroutine keeps while it waits, and where."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self.homes = Homes(shape)
        entries = [*shape.entries(coroutines.RESUMED).values(), *shape.entries(coroutines.DESTROYED).values()]
        self.restored: dict[Block, list[Node]] = {entry: [] for entry in entries}  # the values live at each
        self._preds = predecessors(list(reachable(entries, shape.in_continuation)), shape.in_continuation)
        self.index_type = I8 if len(shape.suspensions) <= I8.mask else I32
        self.index_size = store_size(self.index_type)
        self.index_offset = 0
        self.offsets: dict[Node, int] = {}  # of each value and slot that is kept
        self.alignment = max(shape.promised_alignment, shape.promise.slot_alignment if shape.promise else 1)
        self.size = self._lay_out(self._kept_values(), self._kept_slots())
        if self.size > LARGEST_FRAME:
            shape.refuse("a frame of 2 GiB or more is not supported")

    def alignment_of(self, value: Node) -> int:
        return min(self._shape.graph.layout.alignment(value.type), self.alignment)

    def _kept_values(self) -> list[Node]:
        users: dict[Node, list[Block]] = {}
        for block in self._preds:
            for value in self.homes.sources(self._operands_in(block)):
                if self.homes.of(value) is not block:
                    users.setdefault(value, []).append(block)
        kept = []
        for value, blocks in users.items():
            home = self.homes.of(value)
            entries = self._live_entries(blocks, {home} if home else set())
            for entry in entries:
                self.restored[entry].append(value)
            if entries:
                kept.append(value)
        return kept

    def _operands_in(self, block: Block) -> list[Node]:
        """What a continuation's copy of a block uses, or passes to the phis that follow."""
        if is_end(block):
            return []
        nodes = [*block.body, block.terminator, *self.homes.floating_in.get(block, [])]
        if any(node.op == ops.VA_START for node in nodes):
            self._shape.refuse("it reads its variadic arguments after a suspension")
        users = [node for node in nodes if node.op != ops.RESULT and not coroutines.marker_of(node)]
        operands = [operand for user in users for operand in user.inputs]
        for succ in self._shape.in_continuation(block):
            operands += [phi.inputs[succ.place_of(block)] for phi in succ.phis]
        return operands

    def _live_entries(self, users: list[Block], definers: set[Block]) -> list[Block]:
        """The entries from which one of `users` is reached, with none of `definers` before it."""
        live = reachable(users, lambda block: [pred for pred in self._preds[block] if pred not in definers])
        return [block for block in live if block in self.restored]

    def _kept_slots(self) -> list[Node]:
        shape, graph = self._shape, self._shape.graph
        in_scope = 0
        for suspension in shape.suspensions.values():
            in_scope |= graph.scope_of(suspension.witness).companions
        after_end = reachable([block for block in graph.blocks if is_end(block)], lambda block: block.succs)
        kept = []
        for slot in graph.slots:
            if slot is shape.promise or not slot.value or slot.flags & ops.OUTSIDE_FRAME:
                continue
            if slot in graph.scopes and not in_scope >> graph.scopes[slot].number & 1:
                continue
            if self._may_be_shared(slot, after_end) if escapes(slot) else self._is_live(slot):
                kept.append(slot)
        return kept

    def _may_be_shared(self, slot: Node, after_end: dict[Block, None]) -> bool:
        """Whether a slot whose address escapes is for the coroutine's use. The ramp's own result is not."""
        blocks = [user.block for user, _ in derived_uses(slot) if user.pinned]
        is_used_later = any(block in self._preds and not is_end(block) for block in blocks)
        return is_used_later or after_end.keys().isdisjoint(blocks)

    def _is_live(self, slot: Node) -> bool:
        """Whether a continuation may read a private slot before it has written all of it."""
        accesses: dict[Block, list[Node]] = {}
        for user, _ in derived_uses(slot):
            if not user.pinned:  # a comparison, which must see one address throughout
                return True
            if user.block in self._preds and not is_end(user.block):
                accesses.setdefault(user.block, []).append(user)
        readers, writers = [], set()
        for block, users in accesses.items():
            first = min(users, key=block.body.index)
            if first.op == ops.STORE and first.inputs[0] is slot and store_size(first.inputs[1].type) == slot.value:
                writers.add(block)
            else:
                readers.append(block)
        return bool(self._live_entries(readers, writers))

    def _lay_out(self, values: list[Node], slots: list[Node]) -> int:
        """Place the promise, the values, the index and the slots, and give the frame's size."""
        graph, promise, end = self._shape.graph, self._shape.promise, coroutines.HEADER_SIZE
        if promise is not None:
            self.offsets[promise] = coroutines.promise_offset(promise.slot_alignment)
            end = self.offsets[promise] + promise.value
        for value in sorted(values, key=lambda value: -self.alignment_of(value)):
            self.offsets[value] = align_up(end, self.alignment_of(value))
            end = self.offsets[value] + graph.layout.size(value.type)
        self.index_offset = align_up(end, self.index_size)
        end = self.index_offset + self.index_size
        usual = [slot for slot in slots if slot.slot_alignment <= self.alignment]
        end = overlap_slots(graph, sorted(usual, key=lambda slot: -slot.value), end, self.offsets)
        for slot in slots:
            if slot.slot_alignment > self.alignment:  # its address is rounded up at run time
                self.offsets[slot] = align_up(end, self.alignment)
                end = self.offsets[slot] + slot.slot_alignment - self.alignment + slot.value
        return align_up(end, self.alignment)
