"""What a transformed nest asks of its function's stack frame."""

from lowtide.ir import ops
from lowtide.ir.module import Function
from lowtide.ir.queries import all_calls
from lowtide.opt.vectoriser.tree import Nest, Operation, accesses_in


def may_take_stack(function: Function) -> bool:
    """Whether a function can have the frame pointer that tiling needs. Other conventions may use its register."""
    signatures = [function.signature, *[call.site.signature for call in all_calls(function.body)]]
    return all(signature.convention in ("ccc", "fastcc") for signature in signatures)


def adapt_frame(function: Function, nest: Nest) -> None:
    """Keep the nest's local arrays apart, and probe the stack if it has buffers.

    Arrays that the source uses one after another may now be in use together: see Note [Scopes]. The buffers are
    larger than a guard page, and the source gave no cause to ask for probes.
    """
    for access in accesses_in(nest.body):
        if access.region is not None:
            function.body.scopes.pop(access.region.root, None)
    if any(isinstance(x, Operation) and x.model.op == ops.ALLOCA for x in nest.body):
        function.attributes |= {"probe-stack"}
