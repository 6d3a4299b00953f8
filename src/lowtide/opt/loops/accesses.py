"""The loads and stores of a loop whose addresses move by a constant on each trip."""

from typing import Final

from lowtide.analysis.aliasing import UNBOUNDED, Location, root_of
from lowtide.ir import ops
from lowtide.ir.arithmetic import signed
from lowtide.ir.graph import Node
from lowtide.ir.layout import store_size
from lowtide.ir.types import I64

DEEPEST_SUM: Final = 8


class Access:
    """Its address is `start` on the first trip, and moves by `stride` bytes.

    `start` is also `base + offset`, where the base is a set of nodes with their factors. So two accesses with
    equal bases and strides stay a known distance apart.
    """

    def __init__(self, node: Node, start: Node, stride: int) -> None:
        self.node = node
        self.start = start
        self.stride = stride
        self.is_store = node.op == ops.STORE
        self.type = node.inputs[1].type if self.is_store else node.type
        self.size = store_size(self.type)
        self.region = Location(root_of(start), UNBOUNDED, node.tag)  # all that it touches, on any trip
        terms: dict[Node | None, int] = {}
        _add_terms(terms, start, 1, DEEPEST_SUM)
        self.offset = signed(terms.pop(None, 0), 64)
        self.base = frozenset([term for term in terms.items() if term[1]])

    def keeps_pace_with(self, other: "Access") -> bool:
        return self.stride == other.stride and self.base == other.base


def _add_terms(terms: dict[Node | None, int], value: Node, factor: int, depth: int) -> None:
    """Add a multiple of a 64-bit value to a sum, in which None stands for one."""
    op = value.op
    if op == ops.CONST:
        terms[None] = (terms.get(None, 0) + factor * value.value) & I64.mask
    elif depth and op in (ops.ADD, ops.SUB, ops.PTRADD):
        _add_terms(terms, value.inputs[0], factor, depth - 1)
        _add_terms(terms, value.inputs[1], -factor if op == ops.SUB else factor, depth - 1)
    elif depth and op in (ops.MUL, ops.SHL) and value.inputs[1].op == ops.CONST:
        amount = value.inputs[1].value
        _add_terms(terms, value.inputs[0], factor * amount if op == ops.MUL else factor << amount % 64, depth - 1)
    else:
        terms[value] = (terms.get(value, 0) + factor) & I64.mask
