"""The selection rules for packed operations, and their helpers. `features` says which of them a processor has."""

from collections.abc import Callable
from functools import cache, partial
from typing import Final

from lowtide.codegen.select import Immediate, Operand
from lowtide.codegen.shuffles import shuffle_of
from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.rules.matching import RuleTable
from lowtide.targets.x86_64 import vector_instructions  # noqa: F401
from lowtide.targets.x86_64.intrinsics import PACKED_FORMS
from lowtide.targets.x86_64.selector import X86Selector
from lowtide.targets.x86_64.shuffles import Shuffler

_RULES: Final = """
(vadd:{vi8 vi16 vi32 vi64 vf32 vf64} x y) => ({PADDB PADDW PADDD PADDQ ADDPS ADDPD} x y)
(vsub:{vi8 vi16 vi32 vi64 vf32 vf64} x y) => ({PSUBB PSUBW PSUBD PSUBQ SUBPS SUBPD} x y)
(vmul:{vi16 vf32 vf64} x y)              => ({PMULLW MULPS MULPD} x y)
(vmul:vi32 x y)                          => (PUNPCKLDQ (SHUFFLE (PMULUDQ x y) 8) (SHUFFLE (PMULUDQ (SHUFFLE x 0x31) (SHUFFLE y 0x31)) 8))
(vmul:vi64 x y)                          => (PADDQ (PMULUDQ x y) (PSLLQ_i (PADDQ (PMULUDQ (SHUFFLE x 0x31) y) (PMULUDQ (SHUFFLE y 0x31) x)) 32))
(vmul:vi64 (vand x 0xffffffff00000000ffffffff) (vand y 0xffffffff00000000ffffffff)) => (PMULUDQ x y)
({vumulh vsmulh}:vi16 x y)               => ({PMULHUW PMULHW} x y)
(vumulh:vi32 x y)                        => (SHUFFLE (SHUFPS (PMULUDQ x y) (PMULUDQ (SHUFFLE x 0x31) (SHUFFLE y 0x31)) 0xdd) 0xd8)
(vdiv:{vf32 vf64} x y)                   => ({DIVPS DIVPD} x y)
(vsqrt:{vf32 vf64} x)                    => ({SQRTPS SQRTPD} x)
({vand vor vxor} x y)                    => ({PAND POR PXOR} x y)
(vand x (vxor y -1))                     => (PANDN y x)
(vshl:{vi16 vi32 vi64} x n)              => (shift PSLL{W D Q} x n)
(vlshr:{vi16 vi32 vi64} x n)             => (shift PSRL{W D Q} x n)
(vashr:{vi16 vi32} x n)                  => (shift PSRA{W D} x n)
(veq x:{vi8 vi16 vi32} y)                => (PCMPEQ{B W D} x y)
(veq x:vi64 y)                           => (both_halves (PCMPEQD x y))
(vlt x:{vi8 vi16 vi32 vi64} y)           => (PCMPGT{B W D Q} y x)
({veq vlt vle} x:vf32 y)                 => (CMPPS x y {0 1 2})
({veq vlt vle} x:vf64 y)                 => (CMPPD x y {0 1 2})
(vmin:{vi8 vi16 vi32 vf32 vf64} x y)     => ({PMINSB PMINSW PMINSD MINPS MINPD} x y)
(vmax:{vi8 vi16 vi32 vf32 vf64} x y)     => ({PMAXSB PMAXSW PMAXSD MAXPS MAXPD} x y)
(vumin:{vi8 vi16 vi32} x y)              => (PMINU{B W D} x y)
(vumax:{vi8 vi16 vi32} x y)              => (PMAXU{B W D} x y)
(vselect m x y)                          => (POR (PAND x m) (PANDN m y))
(vselect m x 0)                          => (PAND x m)
(vselect m 0 y)                          => (PANDN m y)
(vselect m -1 y)                         => (POR y m)
(vsigns x:{vi8 vi32 vi64})               => ({PMOVMSKB MOVMSKPS MOVMSKPD} x)
(vconvert:{vf32 vf64 vi32 vi32 vf64 vf32} x:{vi32 vi32 vf32 vf64 vf32 vf64}) => (CVT{DQ2PS DQ2PD TPS2DQ TPD2DQ PS2PD PD2PS} x)
(vintrinsic)                             => (by_intrinsic self)
(shuffle)                                => (shuffle self)
(vscalar x:float)                        => x
(lane:float x 0)                         => x
(vscalar x:{narrow i32 i64})             => (TO_SSE{32 32 64} x)
(vscalar (load:{i32 i64} p))             => (FLOAD:{32 64} (address p))
(lane:{narrow i32 i64} x 0)              => (FROM_SSE{32 32 64} x)
(lane:i8 x (const c))                    => (SHR_i (PEXTRW x (/ c 2)) 8)    if (% c 2)
(lane:{i8 i16} x (const c))              => (PEXTRW x (/ c {2 1}))
(lane:{i32 i64} x (const c))             => (FROM_SSE{32 64} (SHUFFLE x (* c {1 14})))
(lane:{f32 f64} x (const c))             => (SHUFFLE x (* c {1 14}))
"""

# Among rules of one size, these come first.
_BY_FEATURE: Final = {
    "fma": """
(vadd.contract:{vf32 vf64} (vmul.contract x y) z) => (FMADD{PS PD} z x y)
(vsub.contract:{vf32 vf64} (vmul.contract x y) z) => (FMSUB{PS PD} z x y)
(vsub.contract:{vf32 vf64} z (vmul.contract x y)) => (FNMADD{PS PD} z x y)
""",
    "sse4.1": """
(vmul:vi32 x y)                          => (PMULLD x y)
(veq x:vi64 y)                           => (PCMPEQQ x y)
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
        "both_halves": partial(_both_halves, selector),
        "by_intrinsic": partial(_by_intrinsic, selector),
    }


def _shift(selector: X86Selector, name: str, vector: Node, count: Node) -> int:
    if count.op == ops.CONST:
        return selector.make(name + "_i", 16, vector, Immediate(min(count.value, 64)))
    return selector.make(name, 16, vector, selector.make("TO_SSE32", 4, count))


def _both_halves(selector: X86Selector, mask: int) -> int:
    return selector.make("PAND", 16, selector.make("SHUFFLE", 16, mask, Immediate(0xB1)), mask)


def _by_intrinsic(selector: X86Selector, node: Node) -> int:
    operands, form = node.inputs, PACKED_FORMS[node.name]
    if operands[-1].type.is_packed:
        return selector.make(form, 16, *operands)
    return _shift(selector, form, operands[0], operands[1])
