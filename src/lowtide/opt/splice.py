"""Put a copy of a callee's body in place of a call.

Note [Inlining through an invoke]
What the callee would throw must still reach the invoke's landing pad. So its calls become invokes of
that pad; its own pads also stop for the pad's clauses; and each `resume` jumps to just after the pad's
`landingpad`, where the pad is split for the purpose.
"""

from lowtide.ir import cfg, ops, requests
from lowtide.ir.attributes import CallSite, Clauses, Scope
from lowtide.ir.graph import Block, Node, latest
from lowtide.ir.idioms import hidden
from lowtide.ir.module import Function
from lowtide.ir.queries import call_is, direct_callee, floating_inputs_first, results_of
from lowtide.ir.types import I32, PTR, VOID
from lowtide.opt.context import Context

Exit = tuple[Block, list[Node]]  # an open block, and the values that leave by it


def _inherit(caller: Function, callee: Function) -> None:
    """Adjust the caller's personality and attributes, which must now be true of the callee's code too."""
    caller.personality = caller.personality or callee.personality
    caller.attributes = requests.after_inlining(caller.attributes, callee.attributes)
    if callee.attributes.isdisjoint(["mustprogress", "willreturn"]):
        caller.attributes -= {"mustprogress"}


class Splicer:
    """Inlines the chosen calls of one caller."""

    def __init__(self, caller: Function, context: Context) -> None:
        self._caller = caller
        self._builder = context.builder(caller)
        self._graph = caller.body
        self._call_numbers = context.call_numbers
        self._after_pad: dict[Block, Block] = {}

    def inline(self, calls: list[Node]) -> None:
        by_block: dict[Block, set[Node]] = {}
        for call in calls:
            by_block.setdefault(call.block, set()).add(call)
        tails = []
        for block, chosen in by_block.items():
            tails += self._cut_after(block, chosen)
        for call in calls:
            if call.op == ops.INVOKE:
                self._split_pad(call.block.succs[1])
        for call in [*tails, *(call for call in calls if call.op == ops.INVOKE)]:
            self._inline(call)
        self._graph.tidy()

    def _cut_after(self, block: Block, chosen: set[Node]) -> list[Node]:
        """Make each chosen call the last node of a block that jumps to the rest."""
        graph, body, block.body = self._graph, block.body, []
        cut = []
        ending = graph.new_block()
        cfg.move_ending(block, ending)
        for node in body:
            cfg.append_nodes(block, [node])
            if node in chosen:
                rest = graph.new_block()
                graph.terminate(block, ops.JUMP, [], [rest])
                cut.append(node)
                block = rest
        graph.terminate(block, ops.JUMP, [], [ending])
        return cut

    def _inline(self, call: Node) -> None:
        graph, block, callee = self._graph, call.block, direct_callee(call)
        builder = self._builder.at_end(block)
        builder.line = call.line
        _inherit(self._caller, callee)
        rest, pad = block.succs[0], block.succs[1] if call.op == ops.INVOKE else None
        pad_values = cfg.incoming(pad, block) if pad else []
        arguments, results = self._arguments(call, callee), results_of(call)
        is_fenced = ("strictfp" in self._caller.attributes) != ("strictfp" in callee.attributes)
        if is_fenced:  # so that the callee's arithmetic stays at the call: see Note [Strict floats]
            arguments = [self._fenced(x) for x in arguments]
        has_alloca = any(node.op == ops.ALLOCA for old in callee.body.blocks for node in old.body)
        stack = builder.pinned(ops.STACK_SAVE, PTR, []) if has_alloca else None
        path = (*call.site.inlined_by, next(self._call_numbers))  # see Note [Scopes]
        cfg.reopen(graph, block)
        blocks, returns = self._copy_body(call, callee, arguments, block, path)
        for open_block, values in returns:
            if is_fenced:
                builder.at_end(open_block)
                values[:] = [self._fenced(x) for x in values]
            if stack is not None:
                builder.at_end(open_block).pinned(ops.STACK_RESTORE, VOID, [stack])
            graph.terminate(open_block, ops.JUMP, [], [rest])
        for result in results:
            graph.replace(result, graph.phi(rest, result.type, [values[result.value] for _, values in returns]))
        if call.op != ops.DEAD:
            graph.remove(call)
        if pad is not None:
            for copy in blocks:
                self._unwind_to(pad, pad_values, copy)

    def _fenced(self, value: Node) -> Node:
        return hidden(self._builder, value) if value.type.is_float else value

    def _arguments(self, call: Node, callee: Function) -> list[Node]:
        arguments = call.inputs[1:]
        for index, param in enumerate(callee.body.params):
            if param.parameter.by_value:
                layout, pointee = self._graph.layout, param.parameter.pointee
                copy = self._graph.slot(layout.size(pointee), max(param.parameter.alignment, layout.alignment(pointee)))
                self._builder.copy_memory(copy, arguments[index], copy.value, param.parameter.alignment or 1)
                arguments[index] = copy
        return arguments

    def _copy_body(
        self, call: Node, callee: Function, arguments: list[Node], start: Block, path: tuple[int, ...]
    ) -> tuple[list[Block], list[Exit]]:
        graph, source = self._graph, callee.body
        order = cfg.reverse_post_order(source)
        blocks = {old: graph.new_block() for old in order}
        values = dict(zip(source.params, arguments, strict=True))
        for slot in source.slots:
            values[slot], scope = graph.slot(slot.value, slot.slot_alignment), source.scope_of(slot)
            values[slot].flags = slot.flags
            graph.scopes[values[slot]] = Scope(path + scope.calls, scope.number, scope.companions)
        returns = []
        for old, new in blocks.items():
            new.unlikely = old.unlikely
            new.preds, new.succs = [blocks[pred] for pred in old.preds], [blocks[succ] for succ in old.succs]
            for phi in old.phis:
                values[phi] = graph.phi(new, phi.type, [])
            for node in (*old.body, old.terminator):
                inputs = [values.get(operand) or self._copy_value(operand, values) for operand in node.inputs]
                if node.op == ops.RETURN:
                    returns.append((new, inputs))
                    continue
                copy = values[node] = graph.copy_node(node, inputs, new)
                if node.op in (ops.CALL, ops.INVOKE):  # no longer "tail": it may now see the caller's frame
                    site = node.site
                    attributes = site.attributes - {"tail"} | (self._caller.attributes & {"strictfp"})
                    copy.aux = CallSite(site.signature, attributes, inlined_by=path + site.inlined_by)
                if node is old.terminator:
                    new.terminator = copy
                else:
                    new.body.append(copy)
        for old in order:
            for phi in old.phis:
                for operand in phi.inputs:
                    graph.add_input(values[phi], self._copy_value(operand, values))
        graph.terminate(start, ops.JUMP, [], [blocks[source.entry]])
        if graph.debug is not None:
            from lowtide.debugging.inlining import note_inlining

            note_inlining(graph, source, call, values)
        return list(blocks.values()), returns

    def _copy_value(self, root: Node, values: dict[Node, Node]) -> Node:
        graph = self._graph
        if ops.TRAITS[root.op] & ops.CONSTANT:
            return graph.constant(root.op, root.type, root.value, root.aux)
        for node in floating_inputs_first(root, values):
            inputs = [values.get(operand) or self._copy_value(operand, values) for operand in node.inputs]
            values[node] = graph.pure_like(node, inputs, node.flags)
        return values[root]

    def _split_pad(self, pad: Block) -> None:
        """Leave the pad only its phis, its `landingpad` and both results, each feeding a phi of a new block."""
        if pad in self._after_pad:
            return
        graph, landing = self._graph, pad.body[0]
        after = self._after_pad[pad] = graph.new_block()
        old_phis, old_results = list(pad.phis), results_of(landing)
        cfg.append_nodes(after, [node for node in pad.body[1:] if node not in old_results])
        cfg.move_ending(pad, after)
        pad.body = [landing]
        graph.terminate(pad, ops.JUMP, [], [after])
        for phi in old_phis:
            graph.replace(phi, graph.phi(after, phi.type, [graph.phi(pad, phi.type, list(phi.inputs))]))
        merged = [graph.phi(after, new.type, [new]) for new in self._builder.at_end(pad).results(landing, [PTR, I32])]
        for result in old_results:
            graph.replace(result, merged[result.value])

    def _unwind_to(self, pad: Block, pad_values: list[Node], block: Block) -> None:
        graph, outer = self._graph, pad.body[0].clauses
        if block.is_landing_pad:
            inner = block.body[0].clauses
            handlers = tuple(dict.fromkeys(inner.handlers + outer.handlers))
            block.body[0].aux = Clauses(handlers, inner.cleanup or outer.cleanup)
        if block.terminator.op == ops.RESUME:
            thrown = block.terminator.inputs
            cfg.reopen(graph, block)
            graph.terminate(block, ops.JUMP, [], [self._after_pad[pad]])
            cfg.feed_phis(graph, self._after_pad[pad], [*map(latest, pad_values), *thrown])
        throwing = [node for node in block.body if node.op == ops.CALL and not call_is(node, "nounwind")]
        if not throwing:
            return
        for call in self._cut_after(block, set(throwing)):
            home = call.block
            graph.remove(home.terminator)
            home.terminator, call.op = home.body.pop(), ops.INVOKE
            home.succs.append(pad)
            pad.preds.append(home)
            cfg.feed_phis(graph, pad, [*map(latest, pad_values)])
