"""Read the atomic instructions."""

from collections.abc import Callable
from typing import Final

from lowtide.frontends.llvm.operand_parser import OperandParser
from lowtide.frontends.llvm.value_parser import Value, describe
from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.types import I1, VOID, Type

_ORDERINGS: Final = frozenset("unordered monotonic acquire release acq_rel seq_cst".split())
_INTEGER_UPDATES: Final = frozenset(
    "add sub and nand or xor max min umax umin uinc_wrap udec_wrap usub_cond usub_sat".split()
)
_FLOAT_UPDATES: Final = frozenset("fadd fsub fmax fmin fmaximum fminimum fmaximumnum fminimumnum".split())


def ordering_of_access(parser: OperandParser, type_: Type, index: int) -> str:
    """Read the ordering of an atomic load or store, and check its type, which is written at `index`."""
    _check_type(parser, type_, index)
    return _ordering(parser)


def _check_type(parser: OperandParser, type_: Type, index: int) -> None:
    if type_.bits not in (8, 16, 32, 64, 128):
        parser.fail(f"an atomic access to {describe(type_)} is not supported", index)


def _ordering(parser: OperandParser) -> str:
    if parser.accept("syncscope"):
        parser.skip_brackets()
    if parser.peek() not in _ORDERINGS:
        parser.expected("an atomic ordering")
    return parser.next()


def _address_and_value(parser: OperandParser) -> tuple[Node, Type, Node]:
    address = parser.pointer()
    parser.expect(",")
    start = parser.at
    type_, leaves = parser.typed_value()
    _check_type(parser, type_, start)
    return address, type_, leaves[0]


def _fence(parser: OperandParser, _: str) -> Value:
    if parser.peek() == "syncscope" and parser.peek(2) == '"singlethread"':
        _ordering(parser)
        parser.builder.pinned(ops.BARRIER, VOID, [])
    else:
        parser.builder.pinned(ops.FENCE, VOID, [], aux=_ordering(parser))
    return VOID, []


def _compare_exchange(parser: OperandParser, _: str) -> Value:
    parser.accept("weak")
    parser.accept("volatile")
    address, type_, expected = _address_and_value(parser)
    if type_.is_float:
        parser.fail("'cmpxchg' cannot take a float")
    parser.expect(",")
    [new] = parser.value_of_type(type_)
    _ordering(parser)  # this one for success and the next for failure: the strongest serves for both
    _ordering(parser)
    alignment = parser.stated_alignment() or type_.bits // 8
    old = parser.builder.pinned(ops.COMPARE_EXCHANGE, type_, [address, expected, new], alignment)
    return parser.struct_of([type_, I1]), [old, parser.builder.binary(ops.EQ, old, expected)]


def _update(parser: OperandParser, _: str) -> Value:
    parser.accept("volatile")
    start, kind = parser.at, parser.next()
    address, type_, value = _address_and_value(parser)
    suits = (type_.is_float and kind in _FLOAT_UPDATES) or (type_.is_integer and kind in _INTEGER_UPDATES)
    if not suits and kind != "xchg":
        parser.fail(f"'atomicrmw {kind}' on {type_} is not supported", start)
    _ordering(parser)
    alignment = parser.stated_alignment() or type_.bits // 8
    return type_, [parser.builder.pinned(ops.ATOMIC_UPDATE, type_, [address, value], alignment, kind)]


ATOMIC_INSTRUCTIONS: Final[dict[str, Callable[[OperandParser, str], Value]]] = {
    "fence": _fence,
    "cmpxchg": _compare_exchange,
    "atomicrmw": _update,
}
