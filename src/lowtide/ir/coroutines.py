"""The markers that make a function a coroutine, until `opt/coroutines/` splits it.

Each stands in the graph as a call that may do anything, so the few passes that come first move nothing across one.
"""

from typing import Final

from lowtide.ir import ops
from lowtide.ir.attributes import Signature
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.layout import align_up
from lowtide.ir.module import LibraryFunction
from lowtide.ir.types import I1, I8, PTR, VOID, Type

# A frame starts with the addresses of two functions, where GCC and LLVM both have them. The promise comes next.
RESUME_OFFSET: Final = 0  # it holds null once the coroutine is done
DESTROY_OFFSET: Final = 8
HEADER_SIZE: Final = 16
CONTINUATION: Final = Signature.of(VOID, PTR)  # the signature of both

# What a suspension gives: the coroutine is to return to its caller, or has been resumed, or is to clean up.
SUSPENDED: Final = 0xFF
RESUMED: Final = 0
DESTROYED: Final = 1

# These mark a call that resumes a coroutine. Directly before a suspension it becomes a jump: a symmetric transfer.
RESUMES: Final = "resumes"  # but only if nothing else is to be done before the END
TRANSFERS: Final = "transfers"

_PREFIX: Final = "coroutine."
DESCRIBE: Final = "describe"  # takes the promise's slot or null, and the alignment that the frame's memory will have
BEGIN: Final = "begin"  # takes the frame's memory, and gives the frame
FRAME: Final = "frame"  # gives that again
SIZE: Final = "size"
ALIGNMENT: Final = "alignment"
SAVE: Final = "save"  # from here on the coroutine may be resumed, even by another thread; gives a token
SUSPEND: Final = "suspend"  # see `suspend`
END: Final = "end"  # only the ramp goes on past this
ABANDON: Final = "abandon"  # an exception is leaving the coroutine, which is then done
IN_RAMP: Final = "in_ramp"
IS_ALLOCATED: Final = "is_allocated"  # whether the frame is in the memory that BEGIN is given, or on the ramp's stack


def mark(b: Builder, marker: str, result: Type, arguments: list[Node]) -> list[Node]:
    return b.call_library(_PREFIX + marker, result, arguments)


def marker_of(node: Node) -> str:
    """The marker that a node is, or an empty string."""
    callee = node.inputs[0].aux if node.op == ops.CALL else None
    name = callee.routine if isinstance(callee, LibraryFunction) else ""
    return name[len(_PREFIX) :] if name.startswith(_PREFIX) else ""


def suspend(b: Builder, token: Node | None = None, is_final: bool = False) -> Node:
    """Mark a suspension, with its SAVE's token if that came earlier, and give its outcome.

    The marker's last argument is a slot that is alive only here. The slots that share a scope with it are those
    that the frame must keep: see Note [Scopes].
    """
    token = token or mark(b, SAVE, PTR, [])[0]
    witness = b.graph.slot(0, 1)
    b.graph.lifetime_markers += [(b.block, witness, True), (b.block, witness, False)]
    return mark(b, SUSPEND, I8, [token, b.const(I1, is_final), witness])[0]


def end(b: Builder, is_unwinding: bool = False) -> None:
    mark(b, ABANDON if is_unwinding else END, VOID, [])


def promise_offset(alignment: int) -> int:
    return align_up(HEADER_SIZE, alignment)
