"""The calls that have a vector form. Any other call keeps its loop from being vectorised."""

from collections.abc import Callable
from typing import Final

from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.library import routine_called
from lowtide.ir.queries import is_removable_call

# It builds a call's result from its arguments, which are all vectors of one length. Lanes that are masked off
# hold anything, so it must be harmless for any argument.
VectorForm = Callable[[Builder, list[Node]], Node]

_FORMS: Final[dict[str, VectorForm]] = {
    "fabs": lambda b, arguments: b.unary(ops.FABS, arguments[0]),
    "fabsf": lambda b, arguments: b.unary(ops.FABS, arguments[0]),
}


def vector_form(call: Node) -> VectorForm | None:
    return _FORMS.get(routine_called(call)) if is_removable_call(call) else None
