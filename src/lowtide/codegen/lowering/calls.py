"""Apply the calling convention, to a function's own arguments and results and to each call that it makes.

Afterwards every value that crosses a call has a legal type and a register. What goes on the stack is
ordinary loads and stores, and a call in tail position that may be a jump is a TAIL_CALL.
"""

from lowtide.analysis.tail_calls import frame_is_private, is_guaranteed, tail_call_in
from lowtide.codegen.convention import (
    ON_STACK,
    CallPlan,
    Carrier,
    LoweredCall,
    Place,
    RegisterParameter,
    lowered_site,
    place_of_parameter,
)
from lowtide.codegen.lowering import memory
from lowtide.codegen.target import Target
from lowtide.ir import cfg, ops, vectors
from lowtide.ir.attributes import FORWARDS, Signature
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Graph, Node
from lowtide.ir.layout import DataLayout, alignment_at, next_power_of_two
from lowtide.ir.module import Function, LibraryFunction
from lowtide.ir.queries import all_calls, callee_of, results_of
from lowtide.ir.requests import KEEPS_CALLER, REALIGN_STACK
from lowtide.ir.types import PTR, VOID, Type, integer, vector
from lowtide.support.errors import InputError


def register_argument(graph: Graph, place: Place) -> Node:
    """The value that a register holds on entry."""
    for known in graph.params:
        if place_of_parameter(known) == place:
            return known
    node = graph.new_node(ops.PARAM, place.type, [])
    node.value, node.aux = len(graph.params), RegisterParameter(place)
    graph.params.append(node)
    return node


def _padding(carrier: Carrier) -> list[Type]:
    spare = sum(place.type.bits for place in carrier.places) - carrier.lane.bits * carrier.count
    return [integer(spare)] if spare else []


class CallPlans:
    """A cache of the plan for each signature. Calls share the plans, which must not be changed."""

    def __init__(self, target: Target, layout: DataLayout) -> None:
        self._target = target
        self._layout = layout
        self._known: dict[tuple[Signature, bool, bool], CallPlan] = {}

    def of(self, signature: Signature, incoming: bool = False, is_routine: bool = False) -> CallPlan:
        key = signature, incoming, is_routine
        plan = self._known.get(key)
        if plan is None:
            abi = self._target.abi.for_routines() if is_routine else self._target.abi
            plan = self._known[key] = abi.for_convention(signature.convention).plan_call(
                signature, self._layout, incoming
            )
            if plan.result_pointer is None:
                leaves = [leaf for parameter in signature.parameters for leaf in parameter.type.leaves()]
                plan.plain_arguments = _plain_places(plan.arguments, leaves)
                plan.plain_results = _plain_places(plan.results, signature.result.type.leaves())
        return plan


def _plain_places(carriers: list[Carrier], leaves: list[Type]) -> tuple[Place, ...] | None:
    if len(carriers) != len(leaves):
        return None
    for carrier, leaf in zip(carriers, leaves, strict=True):
        is_copied = carrier.by_reference or carrier.echo is not None
        if is_copied or not carrier.is_plain(leaf) or carrier.places[0].register == ON_STACK:
            return None
    return tuple([carrier.places[0] for carrier in carriers])


def _as_vector(b: Builder, carrier: Carrier, values: list[Node]) -> list[Node] | None:
    """Regroup a vector's lanes as its places, or its places as its lanes, if it fills them without scalars."""
    place, bits = carrier.places[0].type, sum(place.type.bits for place in carrier.places)
    whole = vector(carrier.lane, bits // carrier.lane.bits)
    if carrier.count == 1 or not whole.is_vector or place.is_integer or place.bits < 2 * carrier.lane.bits:
        return None
    graph, step = b.graph, place.bits // carrier.lane.bits
    if len(values) == carrier.count and values[0].type is carrier.lane:
        padded = vectors.padded(graph, vectors.build(graph, values), whole.lanes)
        return [b.cast(vectors.extract(graph, padded, start, step), place) for start in range(0, whole.lanes, step)]
    joined = vectors.concatenate(graph, [b.cast(value, vector(carrier.lane, step)) for value in values])
    return vectors.scalars(graph, [joined])[: carrier.count]


class CallLowering:
    def __init__(self, function: Function, builder: Builder, target: Target, plans: CallPlans, fuel: Fuel) -> None:
        self._plans = plans
        self._function = function
        self._b = builder
        self._graph = builder.graph
        self._target = target
        self._abi = target.abi.for_convention(function.signature.convention)
        self._fuel = fuel
        self.plan = plans.of(function.signature, incoming=True)
        self.result_places: tuple[Place, ...] = ()  # those of each RETURN's inputs, once it has run
        self._result_address: Node | None = None
        self._call_plans: dict[Node, CallPlan] = {}

    def run(self) -> None:
        graph = self._graph
        calls = all_calls(graph)
        unusual = [call for call in calls if self._plan_of(call).plain_arguments is None]
        copying = [call for call in unusual if call.site.signature.passes_by_value()]
        for call in unusual:
            self._align_stack_for(call)
        graph.tidy()
        jumps = self._tail_calls(calls) if calls else set()
        self._parameters()
        graph.tidy()
        if copying:
            for call in copying:
                self._copy_by_value_arguments(call)
            graph.tidy()
            calls = all_calls(graph)
        for call in calls:
            self.lower_call(call, call in jumps)
        if jumps:
            cfg.remove_unreachable(graph)
        for block in graph.blocks:
            if block.terminator.op == ops.RETURN:
                self._return(block.terminator)
        graph.tidy()

    def _plan_of(self, call: Node) -> CallPlan:
        plan = self._call_plans.get(call)
        if plan is None:
            is_routine = isinstance(callee_of(call), LibraryFunction)
            plan = self._call_plans[call] = self._plans.of(call.site.signature, False, is_routine)
        return plan

    def _tail_calls(self, calls: list[Node]) -> set[Node]:
        function, jumps = self._function, set()
        last_calls = set(map(tail_call_in, {call.block for call in calls})) - {None}
        is_private = bool(last_calls) and not self._fuel.is_spent and frame_is_private(self._graph)
        for call in calls:
            is_candidate = call in last_calls and call.site.signature.convention == function.signature.convention
            if is_candidate and self._may_jump(call, is_private):
                jumps.add(call)
            elif "musttail" in call.site.attributes:
                raise InputError(f"a 'musttail' call in {function} cannot be made a jump", function.place)
        return jumps

    def _may_jump(self, call: Node, is_private: bool) -> bool:
        plan, own = self._plan_of(call), self.plan
        mine, theirs = self._function.signature.result, call.site.signature.result
        same_result = plan.results == self._plans.of(self._function.signature).results
        if not plan.may_be_jump or (plan.result_pointer is None) != (own.result_pointer is None):
            return False
        if is_guaranteed(call):
            return plan.callee_pops or plan.stack_used <= own.stack_used
        if "disable-tail-calls" in self._function.attributes or REALIGN_STACK in self._function.attributes:
            return False
        if isinstance(callee := call.inputs[0].aux, Function) and KEEPS_CALLER in callee.attributes:
            return False
        if self._graph.calls_setjmp or not (is_private or "tail" in call.site.attributes):
            return False
        if plan.stack_used or (own.callee_pops and own.stack_size) or own.returned_pointer or plan.result_pointer:
            return False
        extended_alike = mine.attributes & {"zeroext", "signext"} <= theirs.attributes
        ignorable = mine.type is VOID and not plan.results_must_be_taken
        return ((same_result and extended_alike) or ignorable) and self._fuel.spend()

    # Between leaves and places.

    def _pack(self, carriers: list[Carrier], leaves: list[Node]) -> list[tuple[Place, Node]]:
        b, scalars, start = self._b, vectors.scalars(self._graph, leaves), 0
        packed: list[tuple[Place, Node]] = []
        for carrier in carriers:
            lanes, start = scalars[start : start + carrier.count], start + carrier.count
            if carrier.echo is not None:
                packed.append((carrier.echo, b.to_bits(lanes[0])))
            if carrier.by_reference:
                whole = vector(carrier.lane, carrier.count)
                size = max(next_power_of_two(self._graph.layout.size(whole)), 16)  # a callee may load a whole register
                packed.append((carrier.places[0], copy := self._graph.slot(size, size)))
                lanes = [self._widen(leaf, carrier) for leaf in lanes]
                b.store_leaves(whole, vectors.assemble(self._graph, whole.leaves(), lanes), copy, 16)
            elif carrier.is_plain(lanes[0].type):
                packed.append((carrier.places[0], lanes[0]))
            elif carrier.copy_size is None:
                lanes = [self._widen(leaf, carrier) for leaf in lanes]
                types, padding = [place.type for place in carrier.places], _padding(carrier)
                values = _as_vector(b, carrier, lanes)
                values = values or b.reinterpret(lanes + [b.const(type_, 0) for type_ in padding], types)
                packed += zip(carrier.places, values, strict=True)
        return packed

    def _unpack(self, carrier: Carrier, values: list[Node], scalars: list[Type]) -> list[Node]:
        if carrier.by_reference:
            loaded = vectors.scalars(
                self._graph, self._b.load_leaves(vector(carrier.lane, carrier.count), values[0], 16)
            )
            return [self._narrow(lane, leaf) for lane, leaf in zip(loaded, scalars, strict=True)]
        if carrier.is_plain(scalars[0]):
            return values
        types = [carrier.lane] * carrier.count
        lanes = _as_vector(self._b, carrier, values)
        lanes = lanes or self._b.reinterpret(values, types + _padding(carrier))[: carrier.count]
        return [self._narrow(lane, leaf) for lane, leaf in zip(lanes, scalars, strict=True)]

    def _widen(self, leaf: Node, carrier: Carrier) -> Node:
        if leaf.type is carrier.lane or carrier.lane.is_float:
            return self._b.convert(ops.FPEXT, leaf, carrier.lane)
        return self._b.resize(self._b.to_bits(leaf), carrier.lane, carrier.signed)

    def _narrow(self, lane: Node, leaf: Type) -> Node:
        if lane.type is leaf or lane.type.is_float:
            return self._b.convert(ops.FPTRUNC, lane, leaf)
        return self._b.from_bits(lane, leaf)

    # The function's own side.

    def _parameters(self) -> None:
        graph, b, plan = self._graph, self._b, self.plan
        b.before(graph.entry.nodes()[0]).line = self._function.source_line
        stack = graph.slot(plan.stack_size, 16)
        stack.flags = ops.INCOMING
        if plan.plain_arguments is None:
            self._receive_parameters(stack)
        else:
            for param, place in zip(graph.params, plan.plain_arguments, strict=True):
                if "sret" in param.parameter.attributes:
                    self._result_address = param
                param.aux = RegisterParameter(place)
        if starts := [node for block in graph.blocks for node in block.body if node.op == ops.VA_START]:
            self._abi.start_variadic(b, plan, stack, starts)
            for node in starts:
                graph.remove(node)

    def _receive_parameters(self, stack: Node) -> None:
        """Replace the parameters with what is made of the registers and the stack arguments."""
        graph, b, plan = self._graph, self._b, self.plan
        old, graph.params = graph.params, []

        def receive(place: Place) -> Node:
            if place.register != ON_STACK:
                return register_argument(graph, place)
            return b.load(place.type, b.offset(stack, place.offset), alignment_at(16, place.offset))

        if plan.result_pointer is not None:
            self._result_address = receive(plan.result_pointer)
        types = [param.type.lane for param in old for _ in range(param.type.lanes)]
        scalars: list[Node] = []
        for carrier in plan.arguments:
            if carrier.copy_size is not None:
                scalars.append(b.offset(stack, carrier.places[0].offset))
            else:
                own = types[len(scalars) : len(scalars) + carrier.count]
                scalars += self._unpack(carrier, list(map(receive, carrier.places)), own)
        for param, value in zip(old, vectors.assemble(graph, [param.type for param in old], scalars), strict=True):
            if "sret" in param.parameter.attributes:
                self._result_address = value
            graph.replace(param, value)

    def _return(self, end: Node) -> None:
        plan = self.plan
        if plan.plain_results is not None and self._result_address is None:
            self.result_places = plan.plain_results
            return
        self._b.before(end)
        packed = self._pack(plan.results, end.inputs)
        if self._result_address is not None:
            if plan.result_pointer is not None:
                self._b.store_leaves(self._function.signature.result.type, end.inputs, self._result_address, 8)
            if plan.returned_pointer is not None:
                packed.append((plan.returned_pointer, self._result_address))
        self.result_places = tuple(place for place, _ in packed)
        self._graph.set_inputs(end, [value for _, value in packed])

    # The caller's side.

    def _align_stack_for(self, call: Node) -> None:
        """Realign the stack before a call, if a `byval` argument is more aligned than the stack usually is.

        The stack pointer is rounded down and left there: the function then has a frame pointer, and rounding again
        changes nothing.
        """
        b, abilities, plan = self._b, self._target.abilities, self._plan_of(call)
        if not plan.stack_size:
            return
        copied = [parameter for parameter in call.site.signature.parameters if parameter.by_value]
        alignments = [parameter.alignment or b.graph.layout.alignment(parameter.pointee) for parameter in copied]
        alignment = max([plan.stack_alignment, *alignments])
        if alignment > abilities.stack_alignment:
            top = b.add(b.to_bits(b.before(call).pinned(ops.STACK_SAVE, PTR, [])), abilities.stack_bias)
            rounded = b.sub(b.and_(top, -alignment), abilities.stack_bias)
            b.pinned(ops.STACK_RESTORE, VOID, [b.from_bits(rounded, PTR)])

    def _copy_by_value_arguments(self, call: Node) -> None:
        """Copy a call's `byval` arguments to the stack. They go first, since a long copy is a call itself."""
        parameters = call.site.signature.leaf_parameters()
        b, copied = self._b.before(call), (index for index, parameter in enumerate(parameters) if parameter.by_value)
        for carrier in self._plan_of(call).arguments:
            if carrier.copy_size is not None:
                index = next(copied)
                offset, size = carrier.places[0].offset, b.const(integer(64), carrier.copy_size)
                inputs = [b.offset(b.pinned(ops.OUTGOING, PTR, []), offset), call.inputs[1 + index], size]
                alignment = min(parameters[index].alignment or 1, alignment_at(16, offset))
                memory.bulk(b, ops.MEMCPY, inputs, alignment, self._target.abilities)

    def lower_call(self, call: Node, as_jump: bool) -> None:
        graph, b, plan = self._graph, self._b.before(call), self._plan_of(call)
        site, old_results = call.site, results_of(call)
        buffer = self._result_address if as_jump else None
        if plan.result_pointer is not None:
            type_ = site.signature.result.type
            buffer = buffer or graph.slot(graph.layout.size(type_), max(graph.layout.alignment(type_), 8))
        places, result_places = plan.plain_arguments, plan.plain_results
        if places is None or FORWARDS in site.attributes:
            places = self._pass_arguments(call, plan, buffer)
        if result_places is None:
            result_places = tuple([place for carrier in plan.results for place in carrier.places])
        call.aux = LoweredCall(site.signature, site.attributes, plan, places, result_places)
        if as_jump:
            cfg.reopen(graph, call.block)
            b.at_end(call.block).terminate(ops.TAIL_CALL, list(call.inputs), [], call.aux)
            for node in (*old_results, call):
                graph.replace(node, graph.undef(node.type))
        elif len(old_results) > 1 or (old_results and plan.plain_results is None):
            b.before(min(old_results, key=lambda result: result.id))
            leaves = self._results(call, plan, buffer)
            for result in old_results:
                graph.replace(result, leaves[result.value])

    def _pass_arguments(self, call: Node, plan: CallPlan, buffer: Node | None) -> tuple[Place, ...]:
        """Store a call's stack arguments, and make the others its inputs. Gives the places of those."""
        graph, b = self._graph, self._b
        packed = self._pack(plan.arguments, call.inputs[1:])
        if FORWARDS in call.site.attributes:  # those on the stack are where they need to be
            arrived = [register_argument(graph, place) for place in self._abi.unnamed_registers(self.plan, True)]
            packed += zip(self._abi.unnamed_registers(plan, False), arrived, strict=True)
        if plan.result_pointer is not None and buffer is not None:
            packed.append((plan.result_pointer, buffer))
        stack = b.pinned(ops.OUTGOING, PTR, []) if plan.stack_size else None
        for place, value in packed:
            if stack is not None and place.register == ON_STACK:
                b.store(b.offset(stack, place.offset), value, alignment_at(16, place.offset))
        packed = [(place, value) for place, value in packed if place.register != ON_STACK]
        graph.set_inputs(call, [call.inputs[0], *[value for _, value in packed]])
        return tuple([place for place, _ in packed])

    def _results(self, call: Node, plan: CallPlan, buffer: Node | None) -> list[Node]:
        b, type_ = self._b, call.site.signature.result.type
        if buffer is not None:
            return b.load_leaves(type_, buffer, 8)
        values, types = b.results(call, [place.type for place in lowered_site(call).result_places]), type_.scalars()
        scalars: list[Node] = []
        for carrier in plan.results:
            taken, values = values[: len(carrier.places)], values[len(carrier.places) :]
            scalars += self._unpack(carrier, taken, types[len(scalars) : len(scalars) + carrier.count])
        return vectors.assemble(b.graph, type_.leaves(), scalars)
