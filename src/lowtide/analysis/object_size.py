"""How many bytes of an object lie at and after a pointer, as `llvm.objectsize` asks. The search is bounded."""

from typing import Final

from lowtide.ir import ops, requests
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.queries import callee_of
from lowtide.ir.symbols import Variable
from lowtide.ir.types import I64

MOST_VISITS: Final = 64

Extent = tuple[Node, Node]  # an object's size, and a pointer's offset in it


class ObjectSize:
    """Works out one object's size, as floating nodes that are dead code if the answer goes unused."""

    def __init__(self, builder: Builder, is_lower_bound: bool, null_is_unknown: bool, is_dynamic: bool) -> None:
        self._b = builder
        self._is_lower_bound = is_lower_bound
        self._null_is_unknown = null_is_unknown
        self._is_dynamic = is_dynamic
        self._visits = 0
        self.met_parameter = False  # in which case a caller may know more

    def remaining(self, pointer: Node) -> Node | None:
        """The count of bytes, or None if it is not known."""
        extent = self._extent(pointer)
        answer = None if extent is None else self._left_of(extent)
        return answer if answer is not None and (self._is_dynamic or answer.op == ops.CONST) else None

    def _left_of(self, extent: Extent) -> Node:
        """Nothing is left outside the object, on either side."""
        b, (size, offset) = self._b, extent
        if size.op == offset.op == ops.CONST:
            return b.const(I64, max(size.value - offset.value, 0))
        return b.select(b.binary(ops.ULT, size, offset), b.const(I64, 0), b.sub(size, offset))

    def _extent(self, pointer: Node) -> Extent | None:
        self._visits += 1
        if self._visits > MOST_VISITS:
            return None
        if pointer.op == ops.PTRADD:
            base = self._extent(pointer.inputs[0])
            return None if base is None else (base[0], self._b.add(base[1], pointer.inputs[1]))
        if pointer.op in (ops.SELECT, ops.PHI):
            return self._merged(pointer)
        size = self._size(pointer)
        return None if size is None else (size, self._b.const(I64, 0))

    def _merged(self, choice: Node) -> Extent | None:
        """A constant extent is chosen so as to bound all the others, whatever is added to the pointer later."""
        b, extents = self._b, []
        for operand in choice.inputs[1:] if choice.op == ops.SELECT else choice.inputs:
            extent = self._extent(operand)
            if extent is None:
                return None
            extents.append(extent)
        if choice.op == ops.SELECT and self._is_dynamic:
            (size, offset), (other_size, other_offset) = extents
            return b.select(choice.inputs[0], size, other_size), b.select(choice.inputs[0], offset, other_offset)
        if not extents or any(part.op != ops.CONST for extent in extents for part in extent):
            return None
        if any(offset.value > size.value for size, offset in extents):
            return None
        bound = min if self._is_lower_bound else max
        before = bound([offset.value for _, offset in extents])
        after = bound([size.value - offset.value for size, offset in extents])
        return b.const(I64, before + after), b.const(I64, before)

    def _size(self, start: Node) -> Node | None:
        """The size of the object that a pointer is the start of."""
        b = self._b
        if start.op == ops.SLOT:
            return b.const(I64, start.value)
        if start.op == ops.ALLOCA:
            return start.inputs[0]
        if start.op == ops.ADDRESS and isinstance(variable := start.symbol, Variable):
            is_certain = variable.has_body and not variable.is_interposable
            return b.const(I64, variable.size) if is_certain else None
        if start.op == ops.PARAM:
            self.met_parameter = True
            return b.const(I64, b.graph.layout.size(start.parameter.pointee)) if start.parameter.by_value else None
        if start.op == ops.RESULT and start.inputs[0].op in (ops.CALL, ops.INVOKE):
            return self._allocated_by(start.inputs[0])
        return b.const(I64, 0) if start.is_const(0) and not self._null_is_unknown else None

    def _allocated_by(self, call: Node) -> Node | None:
        """The product of the arguments that `allocsize` names. A local callee may have lost some of its own."""
        b, callee, arguments = self._b, callee_of(call), call.inputs[1:]
        if (callee is not None and callee.is_local) or any(p.type.depth for p in call.site.signature.parameters):
            return None
        indices = requests.value_of(call.site.attributes, "allocsize")
        if not indices and callee is not None:
            indices = requests.value_of(callee.attributes, "allocsize")
        if not indices:
            return None
        size = b.const(I64, 1)
        for index in map(int, indices.split(",")):
            if index >= len(arguments) or not arguments[index].type.is_integer:
                return None
            size = b.mul(size, b.resize(arguments[index], I64))
        return size
