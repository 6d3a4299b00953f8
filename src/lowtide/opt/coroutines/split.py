"""Copy a coroutine's blocks into its ramp and its continuations. See Note [Splitting a coroutine]."""

from collections.abc import Callable
from typing import Final

from lowtide.ir import coroutines, ops, requests
from lowtide.ir.attributes import CallSite
from lowtide.ir.builder import Builder
from lowtide.ir.coroutines import CONTINUATION, DESTROYED, RESUMED, marker_of
from lowtide.ir.graph import Block, Graph, Node
from lowtide.ir.module import Function, Module
from lowtide.ir.queries import all_calls, is_floating
from lowtide.ir.types import I1, PTR, VOID, Type
from lowtide.ir.walks import post_order
from lowtide.opt.coroutines.frame import Frame
from lowtide.opt.coroutines.shape import Shape, gives_frame, is_end

LARGEST_ON_THE_STACK: Final = 4096

_ONLY_OF_THE_RAMP: Final = frozenset("alwaysinline noreturn readnone readonly returns_twice willreturn".split())


def split_coroutine(module: Module, function: Function, is_optimised: bool) -> bool:
    """Make a function the ramp of its coroutine, and add the continuations. Says whether it was a coroutine."""
    function.attributes -= {requests.COROUTINE}
    if not any(map(marker_of, all_calls(function.body))):
        for slot in function.body.slots:
            slot.flags &= ~ops.OUTSIDE_FRAME
        return False
    coroutine = Coroutine(module, function, is_optimised)
    resume = coroutine.continuation(RESUMED, f"{function.name}.resume")
    destroy = coroutine.continuation(DESTROYED, f"{function.name}.destroy")
    coroutine.become_ramp({coroutines.RESUME_OFFSET: resume, coroutines.DESTROY_OFFSET: destroy})
    return True


class Coroutine:
    """A coroutine whose frame is laid out, and whose parts can now be made. The ramp comes last."""

    def __init__(self, module: Module, function: Function, may_elide: bool = False) -> None:
        self._module = module
        self._function = function
        function.body.sweep()
        self._shape = Shape(function, Builder(module, function.body))
        self.frame = Frame(self._shape)
        self._may_elide = may_elide and self._shape.may_skip_allocation and self.frame.size <= LARGEST_ON_THE_STACK

    def continuation(self, outcome: int, name: str) -> Function:
        """Add a private function that takes the frame, and goes on from a suspension with this outcome."""
        ramp = self._function
        function = Function(name, CONTINUATION)
        function.linkage, function.attributes = "internal", ramp.attributes - _ONLY_OF_THE_RAMP
        function.processor, function.personality = ramp.processor, ramp.personality
        function.place, function.source_line = ramp.place, ramp.source_line
        function.section, function.has_own_section = ramp.section, ramp.has_own_section
        self._module.add_private(function)
        function.graph = Graph(CONTINUATION, self._module.layout)
        _Continuation(Builder(self._module, function.graph), self._shape, self.frame).copy(outcome)
        return function

    def become_ramp(self, header: dict[int, Function]) -> None:
        """Replace the function's graph. The ramp stores the functions in `header` at those offsets in the frame."""
        graph = Graph(self._function.signature, self._module.layout)
        _Ramp(Builder(self._module, graph), self._shape, self.frame, self._may_elide).copy(header)
        self._function.body.unlink()
        self._function.graph = graph
        if self._may_elide:
            self._function.attributes |= {requests.UNDECIDED_FRAME}


class _Part:
    """Copies some of a coroutine's blocks to a new graph, and carries out the markers in them."""

    def __init__(self, builder: Builder, shape: Shape, frame: Frame) -> None:
        self._b = builder
        self._graph = builder.graph
        self._shape = shape
        self._frame = frame
        self._address = builder.graph.undef(PTR)  # of the frame
        self._blocks: dict[Block, Block] = {}
        self._values: dict[Node, Node] = {}
        self._block = shape.graph.entry  # the one that is being copied
        self._here: dict[Node, Node] = {}  # what has been rebuilt or loaded for it
        self._graph.calls_setjmp = shape.graph.calls_setjmp
        builder.line = shape.function.source_line

    def _copy_blocks(self, starts: list[Block], successors: Callable[[Block], list[Block]]) -> None:
        graph = self._graph
        order = post_order(starts, successors)[::-1]
        for old in order:
            new = self._blocks.get(old) or self._blocks.setdefault(old, graph.new_block())
            new.unlikely = old.unlikely
            for phi in old.phis:
                self._values[phi] = graph.phi(new, phi.type, [])
        for old in order:
            self._block, self._here = old, {}
            self._b.at_end(self._blocks[old])
            self._copy_block(old, successors(old))
        if self._shape.graph.debug is not None:
            from lowtide.debugging.coroutines import note_part

            kept = {x: at for x, at in self._frame.offsets.items() if x.op == ops.SLOT}
            aligned = {slot: at for slot, at in kept.items() if slot.slot_alignment <= self._frame.alignment}
            copies = {old: new for old, new in self._values.items() if old not in kept}
            note_part(self._shape.graph, graph, copies, self._address, aligned)

    def _copy_block(self, old: Block, succs: list[Block]) -> None:
        for node in old.body:
            self._copy_pinned(node)
        self._define(old)
        graph, end = self._graph, old.terminator
        for succ in succs:
            for phi in succ.phis:
                graph.add_input(self._values[phi], self._value(phi.inputs[succ.place_of(old)]))
        targets = [self._blocks[succ] for succ in succs]
        self._b.line = end.line
        if len(succs) < len(old.succs):
            self._b.jump(targets[0])
        else:
            copy = self._values[end] = self._b.terminate(end.op, list(map(self._value, end.inputs)), targets, end.aux)
            copy.flags, copy.value = end.flags, end.value

    def _copy_pinned(self, node: Node) -> None:
        b = self._b
        b.line = node.line
        if marker := marker_of(node):
            self._carry_out(marker, node)
        elif node.op == ops.RESULT and (marker := marker_of(node.inputs[0])):
            self._values[node] = self._answer(marker, node.type)
        else:
            copy = self._values[node] = self._graph.copy_node(node, list(map(self._value, node.inputs)), b.block)
            b.block.body.append(copy)

    def _answer(self, marker: str, type_: Type) -> Node:
        """What a marker gives. Each part overrides the answers that are not the same in all."""
        answers = {coroutines.SIZE: self._frame.size, coroutines.ALIGNMENT: self._frame.alignment}
        return self._b.const(type_, answers.get(marker, 1) if type_.is_integer else 0)

    def _carry_out(self, marker: str, call: Node) -> None:
        suspension = self._shape.suspensions.get(call)
        if suspension is not None:
            self._set_index(suspension.index)
            if suspension.is_final:
                self._set_done()

    def _set_index(self, index: int) -> None:
        b, frame = self._b, self._frame
        b.store(b.offset(self._address, frame.index_offset), b.const(frame.index_type, index), frame.index_size)

    def _set_done(self) -> None:
        self._b.store(self._b.offset(self._address, coroutines.RESUME_OFFSET), self._b.const(PTR, 0), 8)

    def _define(self, old: Block) -> None:
        """Compute the floating nodes whose home is a block, and keep those of its values that outlive a suspension."""
        floating = self._frame.homes.floating_in.get(old, [])
        for node in floating:
            self._value(node)
        parameters = self._shape.graph.params if old is self._shape.graph.entry else []
        for node in (*parameters, *old.phis, *old.body, *floating):
            if node in self._frame.offsets:
                self._keep(node)

    def _keep(self, value: Node) -> None:
        address = self._b.offset(self._address, self._frame.offsets[value])
        self._b.store_leaves(value.type, [self._values[value]], address, self._frame.alignment_of(value))

    def _value(self, root: Node) -> Node:
        """What stands for an operand in the block that is being copied."""
        for node in post_order([root], self._missing_inputs):
            if node not in self._here:
                self._here[node] = self._new_value(node)
        return self._here[root]

    def _missing_inputs(self, node: Node) -> list[Node]:
        is_computed = is_floating(node) and self._frame.homes.of(node) in (None, self._block)
        return node.inputs if is_computed and node not in self._here else []

    def _new_value(self, node: Node) -> Node:
        graph, home = self._graph, self._frame.homes.of(node)
        if ops.TRAITS[node.op] & ops.CONSTANT:
            return graph.constant(node.op, node.type, node.value, node.aux)
        if node.op == ops.SLOT:
            is_kept = node in self._frame.offsets and self._shape.has_frame_in(self._block)
            return self._place_in_frame(node) if is_kept else self._own_slot(node)
        if gives_frame(node):
            return self._address
        if home is not None and home is not self._block:
            return self._from_elsewhere(node)
        if is_floating(node):
            self._values[node] = graph.pure_like(node, [self._here[x] for x in node.inputs], node.flags)
        return self._values[node]

    def _from_elsewhere(self, value: Node) -> Node:
        return self._values[value]

    def _place_in_frame(self, slot: Node) -> Node:
        b = self._b
        address = b.offset(self._address, self._frame.offsets[slot])
        if slot.slot_alignment <= self._frame.alignment:
            return address
        return b.offset(address, b.and_(b.negate(b.to_bits(address)), slot.slot_alignment - 1))

    def _own_slot(self, slot: Node) -> Node:
        if slot not in self._values:
            own = self._values[slot] = self._graph.slot(slot.value, slot.slot_alignment)
            own.flags = slot.flags & ~ops.OUTSIDE_FRAME
            self._graph.scopes[own] = self._shape.graph.scope_of(slot)
        return self._values[slot]


class _Ramp(_Part):
    def __init__(self, builder: Builder, shape: Shape, frame: Frame, may_elide: bool) -> None:
        super().__init__(builder, shape, frame)
        self._may_elide = may_elide
        self._header: dict[int, Function] = {}
        self._early: list[Node] = []  # the values to keep that are defined before there is a frame

    def copy(self, header: dict[int, Function]) -> None:
        source, self._header = self._shape.graph, header
        self._values.update(zip(source.params, self._graph.params, strict=True))
        self._blocks[source.entry] = self._graph.entry
        self._copy_blocks([source.entry], self._shape.in_ramp)

    def _answer(self, marker: str, type_: Type) -> Node:
        if marker == coroutines.IS_ALLOCATED and self._may_elide:
            return coroutines.mark(self._b, marker, I1, [])[0]
        return super()._answer(marker, type_)

    def _keep(self, value: Node) -> None:
        if self._shape.has_frame_in(self._block):
            super()._keep(value)
        else:
            self._early.append(value)

    def _carry_out(self, marker: str, call: Node) -> None:
        super()._carry_out(marker, call)
        if marker == coroutines.SAVE and self._may_elide:
            coroutines.mark(self._b, marker, VOID, [])
        elif marker == coroutines.BEGIN:
            self._begin(self._value(call.inputs[1]))

    def _begin(self, memory: Node) -> None:
        b, frame, self._address = self._b, self._frame, memory
        if self._may_elide:
            is_allocated = self._answer(coroutines.IS_ALLOCATED, I1)
            self._address = b.select(is_allocated, memory, self._graph.slot(frame.size, frame.alignment))
        for offset, function in self._header.items():
            b.store(b.offset(self._address, offset), self._graph.address(function), 8)
        for value in self._early:
            self._keep(value)
        for slot in self._frame.offsets:
            if slot.op == ops.SLOT and slot in self._values:  # it was used before there was a frame
                b.copy_memory(self._place_in_frame(slot), self._own_slot(slot), slot.value, 1)


class _Continuation(_Part):
    def __init__(self, builder: Builder, shape: Shape, frame: Frame) -> None:
        super().__init__(builder, shape, frame)
        self._address = builder.graph.params[0]
        self._variables: dict[Node, Node] = {}  # a slot for each value that is kept

    def copy(self, outcome: int) -> None:
        b, frame, entries = self._b, self._frame, self._shape.entries(outcome)
        for entry in entries.values():
            self._blocks[entry] = self._graph.new_block()
        targets = list(self._blocks.values())
        if len(targets) > 1:
            index = b.load(frame.index_type, b.offset(self._address, frame.index_offset), frame.index_size)
            b.terminate(ops.SWITCH, [index], targets, {case: place for place, case in enumerate(entries) if place})
        else:
            b.terminate(ops.JUMP if targets else ops.UNREACHABLE, [], targets)
        self._copy_blocks(list(entries.values()), self._shape.in_continuation)

    def _copy_block(self, old: Block, succs: list[Block]) -> None:
        b, frame = self._b, self._frame
        for value in frame.restored.get(old, []):
            address = b.offset(self._address, frame.offsets[value])
            self._assign(value, b.load_leaves(value.type, address, frame.alignment_of(value))[0])
        if is_end(old) or old.terminator.op == ops.RETURN:
            for node in [] if is_end(old) else old.body:
                self._copy_pinned(node)
            b.terminate(ops.RETURN, [], [])
        elif old.body and old.body[-1] in self._shape.transfers:
            self._copy_transfer(old)
        else:
            super()._copy_block(old, succs)

    def _copy_transfer(self, old: Block) -> None:
        """End in a jump to the next coroutine, so that a chain of any length takes no stack."""
        *before, call = old.body
        for node in before:
            self._copy_pinned(node)
        self._define(old)
        self._copy_pinned(call)
        self._values[call].aux = CallSite(call.site.signature, frozenset(["musttail"]))
        self._b.terminate(ops.RETURN, [], [])

    def _answer(self, marker: str, type_: Type) -> Node:
        return self._b.const(I1, 0) if marker == coroutines.IN_RAMP else super()._answer(marker, type_)

    def _carry_out(self, marker: str, call: Node) -> None:
        super()._carry_out(marker, call)
        if marker == coroutines.ABANDON:
            self._set_done()
            for suspension in self._shape.suspensions.values():
                if suspension.is_final:
                    self._set_index(suspension.index)

    def _keep(self, value: Node) -> None:
        super()._keep(value)
        self._assign(value, self._values[value])

    def _assign(self, value: Node, new: Node) -> None:
        self._b.store_leaves(value.type, [new], self._variable(value), self._frame.alignment_of(value))

    def _from_elsewhere(self, value: Node) -> Node:
        if value not in self._frame.offsets:
            return self._values[value]
        return self._b.load_leaves(value.type, self._variable(value), self._frame.alignment_of(value))[0]

    def _variable(self, value: Node) -> Node:
        if value not in self._variables:
            size = self._graph.layout.size(value.type)
            self._variables[value] = self._graph.slot(size, self._frame.alignment_of(value))
        return self._variables[value]
