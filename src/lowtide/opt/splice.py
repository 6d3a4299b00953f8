"""Put a copy of a callee's body in place of a call.

Note [Inlining through an invoke]
What the callee would throw must still reach the invoke's landing pad. So its calls become invokes of
that pad; its own pads also stop for the pad's clauses; and each `resume` jumps to just after the pad's
`landingpad`, where the pad is split for the purpose.
"""

from lowtide.ir import cfg, ops, requests
from lowtide.ir.attributes import Clauses
from lowtide.ir.graph import OPEN, Block, Node, latest
from lowtide.ir.idioms import hidden
from lowtide.ir.module import Function
from lowtide.ir.queries import call_is, direct_callee, results_of
from lowtide.ir.types import I32, PTR, VOID
from lowtide.opt.body_copy import BodyCopy
from lowtide.opt.context import Context


def _inherit(caller: Function, callee: Function) -> None:
    """Adjust the caller's attributes, which must now be true of the callee's code too."""
    caller.attributes = requests.after_inlining(caller.attributes, callee.attributes)
    if callee.attributes.isdisjoint(["mustprogress", "willreturn"]):
        caller.attributes -= {"mustprogress"}


def _has_alloca(callee: Function) -> bool:
    if "alwaysinline" not in callee.attributes:  # or else it would not be inlined
        return False
    return any(node.op == ops.ALLOCA for block in callee.body.blocks for node in block.body)


class Splicer:
    """Inlines the chosen calls of one caller."""

    def __init__(self, caller: Function, context: Context) -> None:
        self._caller = caller
        self._builder = context.builder(caller)
        self._graph = caller.body
        self._call_numbers = context.call_numbers
        self._inherited = {caller.attributes}
        self._after_pad: dict[Block, Block] = {}

    def inline(self, calls: list[Node]) -> None:
        invokes = [call for call in calls if call.op == ops.INVOKE]
        for invoke in invokes:
            self._split_pad(invoke.block.succs[1])
        chosen = set(calls)
        for block in dict.fromkeys([call.block for call in calls if call.op == ops.CALL]):
            self._inline_calls(block, chosen)
        for invoke in invokes:
            self._inline_invoke(invoke)
        self._graph.tidy()

    def _inline_calls(self, block: Block, chosen: set[Node]) -> None:
        """Lay a block's nodes out again, with bodies for the chosen ones. A body of one block adds none."""
        body, end, succs, last = block.body, block.terminator, block.succs, block
        block.body, block.terminator, block.succs = [], OPEN, []
        for node in body:
            if node in chosen:
                last = self._join(node, self._copy(node, last), None)
            elif node.op != ops.DEAD:
                node.block = last
                last.body.append(node)
        last.terminator, last.succs, end.block = end, succs, last
        if last is not block:
            for succ in succs:
                succ.replace_pred(block, last)

    def _inline_invoke(self, invoke: Node) -> None:
        graph, block, start = self._graph, invoke.block, self._graph.new_block()
        rest, pad = block.succs
        pad_values = cfg.incoming(pad, block)
        copy = self._copy(invoke, start)
        for succ in block.succs:
            cfg.drop_pred(graph, succ, block)
        graph.terminate(block, ops.JUMP, [], [start])
        self._join(invoke, copy, rest)
        for new in copy.blocks.values():
            self._unwind_to(pad, pad_values, new)

    def _copy(self, call: Node, start: Block) -> BodyCopy:
        """Copy the callee's body, from the end of an open block on."""
        graph, caller, callee = self._graph, self._caller, direct_callee(call)
        builder = self._builder.at_end(start)
        builder.line = call.line
        caller.personality = caller.personality or callee.personality
        if callee.attributes not in self._inherited:
            self._inherited.add(callee.attributes)
            _inherit(caller, callee)
        arguments, is_strict = self._arguments(call, callee), "strictfp" in caller.attributes
        is_fenced = is_strict != ("strictfp" in callee.attributes)
        if is_fenced:  # so that the callee's arithmetic stays at the call: see Note [Strict floats]
            arguments = [self._fenced(x) for x in arguments]
        stack = builder.pinned(ops.STACK_SAVE, PTR, []) if _has_alloca(callee) else None
        path = (*call.site.inlined_by, next(self._call_numbers))  # see Note [Scopes]
        copy = BodyCopy(callee.body, graph, arguments, path, is_strict)
        copy.make(start)
        if graph.debug is not None:
            from lowtide.debugging.inlining import note_inlining

            note_inlining(graph, callee.body, call, copy.values)
        for open_block, values in copy.returns.items():
            builder.at_end(open_block)
            if is_fenced:
                values[:] = [self._fenced(x) for x in values]
            if stack is not None:
                builder.pinned(ops.STACK_RESTORE, VOID, [stack])
        return copy

    def _join(self, call: Node, copy: BodyCopy, rest: Block | None) -> Block:
        """Replace a call by what its copy returns, and give the block where the caller goes on, which may be given."""
        graph, returns = self._graph, list(copy.returns.values())
        if rest is None and len(returns) == 1:
            [rest] = copy.returns
        else:
            rest = rest or graph.new_block()
            for open_block in copy.returns:
                graph.terminate(open_block, ops.JUMP, [], [rest])
        for result in results_of(call):
            values = [latest(each[result.value]) for each in returns]
            graph.replace(result, values[0] if len(values) == 1 else graph.phi(rest, result.type, values))
        graph.remove(call)
        return rest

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
