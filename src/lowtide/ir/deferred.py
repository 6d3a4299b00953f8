"""Questions that a program puts to the optimiser: whether a value is constant, and how large an object is.

Inlining may change the answers. So each question stands in the graph as a pure call to its intrinsic, which the
other passes need know nothing of, until `opt/answer_queries.py` replaces it.
"""

from typing import Final

from lowtide.ir import ops
from lowtide.ir.attributes import Signature
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import I1, I64, Type

IS_CONSTANT: Final = "llvm.is.constant.i64"
OBJECT_SIZE: Final = "llvm.objectsize.i64.p0"


def ask_is_constant(b: Builder, leaves: list[Node]) -> Node:
    """Ask whether all of a value is constant, one word at a time."""
    answer = b.const(I1, 1)
    for leaf in leaves:
        for shift in [] if leaf.op == ops.CONST else range(0, leaf.type.bits, 64):
            part = _ask(b, IS_CONSTANT, I1, [b.resize(b.lshr(b.to_bits(leaf), shift), I64)])
            answer = part if answer.op == ops.CONST else b.and_(answer, part)
    return answer


def ask_object_size(b: Builder, arguments: list[Node]) -> Node:
    """Ask how many bytes follow a pointer.

    Three constants come after it: whether a lower bound is wanted, whether null's size is unknown, and whether the
    answer may be computed at run time.
    """
    return _ask(b, OBJECT_SIZE, I64, [arguments[0], *[b.resize(option, I1) for option in arguments[1:]]])


def _ask(b: Builder, name: str, result: Type, arguments: list[Node]) -> Node:
    b.module.library_function(name).signature = Signature.of(result, *[argument.type for argument in arguments])
    return b.call_library(name, result, arguments, pure=True)[0]
