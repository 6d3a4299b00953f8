"""The selection rules for legal vectors, and their helpers. `features` says which of them a processor has."""

from collections.abc import Callable
from functools import cache, partial
from typing import Final

from lowtide.codegen.select import Immediate, Operand
from lowtide.codegen.shuffles import shuffle_of
from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.layout import store_size
from lowtide.ir.types import I16
from lowtide.rules.matching import RuleTable
from lowtide.targets.x86_64 import vector_instructions  # noqa: F401
from lowtide.targets.x86_64.intrinsics import FORM_NAMES
from lowtide.targets.x86_64.selector import X86Selector
from lowtide.targets.x86_64.shuffles import Shuffler

_RULES: Final = """
# Memory, and what costs nothing.
({load ordered_load} p)                  => (VLOAD (address p))       if (== (size self) 16)
({load ordered_load} p)                  => (FLOAD:64 (address p))    if (== (size self) 8)
({load ordered_load} p)                  => (FLOAD:32 (address p))    if (== (size self) 4)
({load ordered_load} p)                  => (TO_SSE32 (MOVZX16 (address p)))
({store ordered_store} p x)              => (VSTORE x (address p))       if (== (size x) 16)
({store ordered_store} p x)              => (FSTORE:64 x (address p))    if (== (size x) 8)
({store ordered_store} p x)              => (FSTORE:32 x (address p))    if (== (size x) 4)
({store ordered_store} p x)              => (MOV_m:16 (FROM_SSE32 x) (address p))
({freeze opaque low_half} x)             => x
(bitcast x:{i16 i32 i64})                => (TO_SSE{32 32 64} x)      if (== (lanes x) 1)
(bitcast:{i16 i32 i64} x)                => (FROM_SSE{32 32 64} x)    if (== (lanes self) 1)
(bitcast x)                              => x

# Arithmetic.
(add:{i8 i16 i32 i64} x y)               => (PADD{B W D Q} x y)
(sub:{i8 i16 i32 i64} x y)               => (PSUB{B W D Q} x y)
({sadd_sat uadd_sat ssub_sat usub_sat}:i8 x y)  => (P{ADDS ADDUS SUBS SUBUS}B x y)
({sadd_sat uadd_sat ssub_sat usub_sat}:i16 x y) => (P{ADDS ADDUS SUBS SUBUS}W x y)
(uavg:{i8 i16} x y)                      => (PAVG{B W} x y)
(mul:i16 x y)                            => (PMULLW x y)
(mul:i32 x y)                            => (PUNPCKLDQ (SHUFFLE (PMULUDQ x y) 8) (SHUFFLE (PMULUDQ (SHUFFLE x 0x31) (SHUFFLE y 0x31)) 8))
(mul:i64 x y)                            => (PMULUDQ x y)    if (< (| (possible x) (possible y)) 0x100000000)
(mul:i64 x y)                            => (PADDQ (PMULUDQ x y) (PSLLQ_i (PADDQ (PMULUDQ (SHUFFLE x 0x31) y) (PMULUDQ (SHUFFLE y 0x31) x)) 32))
({umulh smulh}:i16 x y)                  => ({PMULHUW PMULHW} x y)
(umulh:i32 x y)                          => (SHUFFLE (SHUFPS (PMULUDQ x y) (PMULUDQ (SHUFFLE x 0x31) (SHUFFLE y 0x31)) 0xdd) 0xd8)
({and or xor} x y)                       => ({PAND POR PXOR} x y)
(and x (xor y -1))                       => (PANDN y x)
(shl:{i16 i32 i64} x n)                  => (shift PSLL{W D Q} x n)
(lshr:{i16 i32 i64} x n)                 => (shift PSRL{W D Q} x n)
(ashr:{i16 i32} x n)                     => (shift PSRA{W D} x n)
({smin smax umin umax}:i8 x y)           => (P{MINS MAXS MINU MAXU}B x y)
({smin smax umin umax}:i16 x y)          => (P{MINS MAXS MINU MAXU}W x y)
({smin smax umin umax}:i32 x y)          => (P{MINS MAXS MINU MAXU}D x y)
({fadd fsub fmul fdiv fmin fmax}:f32 x y) => ({ADD SUB MUL DIV MIN MAX}PS x y)
({fadd fsub fmul fdiv fmin fmax}:f64 x y) => ({ADD SUB MUL DIV MIN MAX}PD x y)
(fsqrt:{f32 f64} x)                      => (SQRT{PS PD} x)

# Masks.
(eq x:{i8 i16 i32} y)                    => (PCMPEQ{B W D} x y)
(eq x:i64 y)                             => (both_halves (PCMPEQD x y))
(slt x:{i8 i16 i32 i64} y)               => (PCMPGT{B W D Q} y x)
({foeq folt fole funo fune ford} x:f32 y) => (CMPPS x y {0 1 2 3 4 7})
({foeq folt fole funo fune ford} x:f64 y) => (CMPPD x y {0 1 2 3 4 7})
({fule fult} x:f32 y)                    => (CMPPS y x {5 6})
({fule fult} x:f64 y)                    => (CMPPD y x {5 6})
(select m x y)                           => (POR (PAND x m) (PANDN m y))
(select m x 0)                           => (PAND x m)
(select m 0 y)                           => (PANDN m y)
(select m -1 y)                          => (POR y m)
(signs x:{i8 i32 i64})                   => ({PMOVMSKB MOVMSKPS MOVMSKPD} x)

# Conversions. A pack saturates, so each lane is first made to hold just its low half.
(zext x:{i8 i16 i32})                    => (PUNPCKL{BW WD DQ} x (FZERO))
(zext (high_half x:{i8 i16 i32}))        => (PUNPCKH{BW WD DQ} x (FZERO))    if (== (size x) 16)
(sext x:{i8 i16})                        => (PSRA{W D}_i (PUNPCKL{BW WD} x x) {8 16})
(sext (high_half x:{i8 i16}))            => (PSRA{W D}_i (PUNPCKH{BW WD} x x) {8 16})    if (== (size x) 16)
(sext x:i32)                             => (PUNPCKLDQ x (PSRAD_i x 31))
(sext (high_half x:i32))                 => (PUNPCKHDQ x (PSRAD_i x 31))    if (== (size x) 16)
(trunc:{i8 i16} x)                       => (PACK{USWB SSDW} (low_halves x) (FZERO))
(trunc:i32 x)                            => (SHUFFLE x 8)
(join:{i8 i16} (trunc x) (trunc y))      => (PACK{USWB SSDW} (low_halves x) (low_halves y))    if (== (size x) 16)
(join:i32 (trunc x) (trunc y))           => (SHUFPS x y 0x88)
(sitofp:{f32 f64} x)                     => (CVTDQ2{PS PD} x)
(fptosi x:{f32 f64})                     => (CVTT{PS PD}2DQ x)
({fpext fptrunc} x)                      => (CVT{PS2PD PD2PS} x)

# Across lanes.
(intrinsic)                              => (by_intrinsic self)
(shuffle)                                => (shuffle self)
(high_half x)                            => (SHUFFLE x 0xee)    if (== (size x) 16)
(high_half x)                            => (PSRLDQ_i x (size self))
(join x (undef))                         => x
(join x y)                               => (PUNPCKL{WD DQ QDQ} x y)    if (== (size x) {2 4 8})
(build x (undef))                        => (in_lane x)
(build:{i8 i16 i32 f32 i64 f64} x y)     => (PUNPCKL{BW WD DQ DQ QDQ QDQ} (in_lane x) (in_lane y))
(splat:i8 x)                             => (SHUFFLE (TO_SSE32 (IMUL_i:32 (MOVZX8 x) 0x01010101)) 0)
(splat:i16 x)                            => (SHUFFLE (PSHUFLW (TO_SSE32 x) 0) 0)
(splat:{i32 f32 i64 f64} x)              => (SHUFFLE (in_lane x) {0 0 0x44 0x44})
(lane:float x)                           => x    if (not (index self))
(lane:{narrow i32 i64} x)                => (FROM_SSE{32 32 64} x)    if (not (index self))
(lane:i8 x)                              => (SHR_i (PEXTRW x (/ (index self) 2)) 8)    if (% (index self) 2)
(lane:{i8 i16} x)                        => (PEXTRW x (/ (index self) {2 1}))
(lane:{i32 i64} x)                       => (FROM_SSE{32 64} (SHUFFLE x (* (index self) {1 14})))
(lane:{f32 f64} x)                       => (SHUFFLE x (* (index self) {1 14}))
"""

# Among rules of one size, these come first.
_BY_FEATURE: Final = {
    "fma": """
(fadd.contract:{f32 f64} (fmul.contract x y) z) => (FMADD231{PS PD} z x y)
(fsub.contract:{f32 f64} (fmul.contract x y) z) => (FMSUB231{PS PD} z x y)
(fsub.contract:{f32 f64} z (fmul.contract x y)) => (FNMADD231{PS PD} z x y)
""",
    "sse4.1": """
(mul:i32 x y)                            => (PMULLD x y)
(eq x:i64 y)                             => (PCMPEQQ x y)
""",
}


@cache
def rules_with(features: frozenset[str]) -> RuleTable:
    added = [rules for feature, rules in _BY_FEATURE.items() if feature in features]
    return RuleTable("".join([*added, _RULES]), largest_first=True)


def helpers_for(selector: X86Selector) -> dict[str, Callable[..., Operand]]:
    shuffler = Shuffler(selector.schedule.graph, selector.make, "ssse3" in selector.features)
    return {
        "shuffle": lambda node: shuffler.select(shuffle_of(node)),
        "shift": partial(_shift, selector),
        "in_lane": partial(_in_lane, selector),
        "low_halves": lambda vector: shuffler.alone(vector, vector.type.lane.bits // 16, 0),
        "both_halves": partial(_both_halves, selector),
        "by_intrinsic": partial(_by_intrinsic, selector),
    }


def _shift(selector: X86Selector, name: str, vector: Node, count: Node) -> int:
    if count.op == ops.CONST:
        return selector.make(name + "_i", 16, vector, Immediate(min(count.value, 64)))
    amount = count.inputs[0] if count.op == ops.SPLAT else count
    extended = selector.zero_extend(amount) if amount.type is I16 else amount
    return selector.make(name, 16, vector, selector.make("TO_SSE32", 4, extended))


def _in_lane(selector: X86Selector, scalar: Node) -> Node | int:
    """A vector register whose first lane is a scalar."""
    size = store_size(scalar.type)
    if scalar.type.is_float:
        return scalar
    if scalar.op == ops.LOAD and size >= 4 and selector.can_fold(scalar):
        return selector.make("FLOAD", size, selector.address(scalar.inputs[0]))
    return selector.make("TO_SSE64" if size == 8 else "TO_SSE32", max(size, 4), scalar)


def _both_halves(selector: X86Selector, mask: int) -> int:
    return selector.make("PAND", 16, selector.make("SHUFFLE", 16, mask, Immediate(0xB1)), mask)


def _by_intrinsic(selector: X86Selector, node: Node) -> int:
    operands, form = node.inputs, FORM_NAMES[node.name]
    if operands[-1].type.is_vector:
        return selector.make(form, 16, *operands)
    return _shift(selector, form, operands[0], operands[1])
