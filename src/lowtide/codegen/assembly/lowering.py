"""Bind the operands of a function's inline assembly, and convert each to what its place holds.

Afterwards each input and result of a statement is one register's value, of a legal type, or else an address.
"""

from lowtide.codegen.assembly.binding import ADDRESS_CODE, Binder, accessed_type
from lowtide.codegen.assembly.syntax import CONSTANT, DESTINATION, MEMORY, Binding
from lowtide.codegen.constraints import UNTIED
from lowtide.codegen.target import Target
from lowtide.ir import ops
from lowtide.ir.assembly import OUTPUT, InlineAssembly
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node, latest
from lowtide.ir.queries import results_of
from lowtide.ir.types import PTR, VOID, StructType, Type, integer


class LoweredAssembly(InlineAssembly):
    """A statement with a binding for each operand. Its outputs may now be in memory, so it is never pure."""

    def __init__(self, written: InlineAssembly, bindings: list[Binding], results: list[Type]) -> None:
        attributes = written.attributes | {"sideeffect"}
        super().__init__(written.template, written.operands, written.clobbers, attributes, StructType(results))
        self.bindings = bindings


def lower_assembly(builder: Builder, target: Target, nodes: list[Node]) -> None:
    for node in nodes:
        _Lowering(builder, target, node).run()
    builder.graph.tidy()


class _Lowering:
    def __init__(self, builder: Builder, target: Target, node: Node) -> None:
        self._b = builder
        self._layout = builder.graph.layout
        self._node = node
        self._assembly = assembly = node.assembly
        leaves = iter(node.inputs)
        counts = [operand.argument_type.leaf_count if operand.is_argument else 0 for operand in assembly.operands]
        self._values = [[next(leaves) for _ in range(count)] for count in counts]
        self._bindings = Binder(assembly, self._values, target.assembly_syntax(), self._layout).bind(target.registers)
        self._addresses: dict[int, Node] = {}  # of each operand in memory
        self._inputs: list[Node] = []
        self._result_types: list[Type] = []

    def run(self) -> None:
        node, b, graph = self._node, self._b.before(self._node), self._b.graph
        for number, binding in enumerate(self._bindings):
            if binding.kind == MEMORY:
                self._pass_in_memory(number, binding)
            elif binding.kind not in (CONSTANT, DESTINATION):
                self._pass_in_registers(number, binding)
        lowered, old = LoweredAssembly(self._assembly, self._bindings, self._result_types), results_of(node)
        if node.op == ops.ASSEMBLY:
            self._take_results(b.pinned(ops.ASSEMBLY, VOID, self._inputs, aux=lowered), old)
            graph.remove(node)
            return
        node.aux = lowered
        graph.set_inputs(node, self._inputs)
        for succ in node.block.succs:
            graph.tidy()
            b.before(succ.body[0] if succ.body else succ.terminator)
            self._take_results(node, [result for result in old if result.block is succ])

    def _add_inputs(self, binding: Binding, values: list[Node]) -> None:
        binding.inputs = list(range(len(self._inputs), len(self._inputs) + len(values)))
        self._inputs += values

    def _input_value(self, number: int) -> list[Node]:
        operand, leaves = self._assembly.operands[number], self._values[number]
        return (
            self._b.load_leaves(accessed_type(operand, self._layout), leaves[0], 1) if operand.is_indirect else leaves
        )

    def _pass_in_registers(self, number: int, binding: Binding) -> None:
        if self._assembly.operands[number].role == OUTPUT:
            binding.results = list(range(len(self._result_types), len(self._result_types) + len(binding.types)))
            self._result_types += binding.types
        else:
            self._add_inputs(binding, _converted(self._b, self._input_value(number), list(binding.types)))

    def _pass_in_memory(self, number: int, binding: Binding) -> None:
        """Pass an operand's address. A value that has none is given a slot, or the memory that it is tied to."""
        b, operand, leaves = self._b, self._assembly.operands[number], self._values[number]
        if binding.tie != UNTIED:
            type_, address = (
                accessed_type(self._assembly.operands[binding.tie], self._layout),
                self._addresses[binding.tie],
            )
            b.store_leaves(type_, _converted(b, self._input_value(number), type_.leaves()), address, 1)
            return
        if operand.is_indirect or binding.name == ADDRESS_CODE:
            address = b.cast(leaves[0], PTR)
        else:
            alignment = self._layout.alignment(operand.type)
            address = b.graph.slot(self._layout.size(operand.type), alignment)
            if leaves:
                b.store_leaves(operand.type, leaves, address, alignment)
        self._addresses[number] = address
        self._add_inputs(binding, [address])

    def _take_results(self, node: Node, old: list[Node]) -> None:
        """Where the builder is, take the lowered node's outputs to where the old results and addresses want them."""
        b, leaves = self._b, []
        results = b.results(node, self._result_types)
        for number, (operand, binding) in enumerate(zip(self._assembly.operands, self._bindings, strict=True)):
            if binding.kind == MEMORY and operand.is_result:
                leaves += b.load_leaves(operand.type, self._addresses[number], self._layout.alignment(operand.type))
            elif binding.results:
                type_ = accessed_type(operand, self._layout)
                value = _converted(b, [results[index] for index in binding.results], type_.leaves())
                if operand.is_indirect:
                    b.store_leaves(type_, value, latest(self._values[number][0]), 1)
                else:
                    leaves += value
        for result in old:
            b.graph.replace(result, leaves[result.value])


def _converted(b: Builder, values: list[Node], types: list[Type]) -> list[Node]:
    """The bits of some values as other types, with the highest dropped or with zeros added above."""
    bits, wanted = sum([value.type.bits for value in values]), sum([type_.bits for type_ in types])
    if not wanted:
        return []
    if bits != wanted:
        values = [b.resize(b.reinterpret(values, [integer(bits)])[0], integer(wanted))]
    return b.reinterpret(values, types)
