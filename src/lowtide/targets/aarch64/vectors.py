"""The selection rules for legal vectors, and their helpers. `target` lists the operations that they cover."""

from collections.abc import Callable
from typing import Final

from lowtide.codegen.select import Immediate, SelectedIntrinsic
from lowtide.codegen.shuffles import Shuffle, shuffle_of
from lowtide.ir import ops, vectors
from lowtide.ir.arithmetic import decode_float
from lowtide.ir.graph import Node
from lowtide.ir.types import I8
from lowtide.ir.types import vector as vector_of
from lowtide.rules.matching import RuleTable
from lowtide.targets.aarch64 import vector_instructions  # noqa: F401
from lowtide.targets.risc.selector import RiscSelector

_RULES: Final = """
# Memory, and what costs nothing.
({load ordered_load} p)                         => (load self)
({store ordered_store} p x)                     => (store self)
({freeze opaque low_half} x)                    => x
(bitcast x:int)                                 => (FMOV_from_integer:64 x)    if (== (lanes x) 1)
(bitcast:int x)                                 => (FMOV_to_integer:64 x)      if (== (lanes self) 1)
(bitcast x)                                     => x

# Arithmetic.
(mul:i64 x y)                                   => (UMLAL_v:32 (SHL_v (UADDLP_v:32 (MUL_v:32 (REV64_v:32 x) y)) 32) (XTN_v:32 x) (XTN_v:32 y))
({add sub mul fadd fsub fmul fdiv} x y)         => ({ADD SUB MUL FADD FSUB FMUL FDIV}_v x y)
({add sub} z (mul x y))                         => ({MLA MLS}_v z x y)    if (< (width x) 64)
(add z (intrinsic))                             => (accumulate self)
(sub 0 x)                                       => (NEG_v x)
({sadd_sat uadd_sat ssub_sat usub_sat uavg} x y) => ({SQADD UQADD SQSUB UQSUB URHADD}_v x y)
(sub ({smax umax} x y) ({smin umin} x y))       => ({SABD UABD}_v x y)
({abs ctlz fneg fabs} x)                        => ({ABS CLZ FNEG FABS}_v x)
(ctpop:i8 x)                                    => (CNT_v x)
(ctpop:i16 x)                                   => (UADDLP_v:8 (CNT_v x))
(ctpop:i32 x)                                   => (UADDLP_v:16 (UADDLP_v:8 (CNT_v x)))
(ctpop:i64 x)                                   => (UADDLP_v:32 (UADDLP_v:16 (UADDLP_v:8 (CNT_v x))))
({fmin fmax} x y)                               => (extreme self)
({fadd fsub}.contract z (fmul.contract x y))    => ({FMLA FMLS}_v z x y)
({umulh smulh} x y)                             => (UZP2_v ({UMULL SMULL}_v x y) ({UMULL2 SMULL2}_v x y))
(fma x y z)                                     => (FMLA_v z x y)
(fma (fneg x) y z)                              => (FMLS_v z x y)
(fma x (fneg y) z)                              => (FMLS_v z x y)
({floor ceil roundzero round roundeven rint nearbyint} x) => (FRINT{M P Z A N X I}_v x)
(fsqrt x)                                       => (FSQRT_v x)
({and or xor} x y)                              => ({AND ORR EOR}_v x y)
(xor x -1)                                      => (MVN_v x)
(and x (xor y -1))                              => (BIC_v x y)
(or x (xor y -1))                               => (ORN_v x y)
(or (and m x) (and y (xor m -1)))               => (BSL_v m x y)
(add z ({lshr ashr} x (const c)))               => ({USRA SSRA}_v z x c)    if (all c (< c (width x)))
(shl x n)                                       => (USHL_v x n)
({lshr ashr} x n)                               => ({USHL SSHL}_v x (NEG_v n))
({shl lshr ashr} x (const c))                   => ({SHL USHR SSHR}_v x c)    if (all c (< c (width x)))
({smin smax umin umax} x y)                     => ({SMIN SMAX UMIN UMAX}_v x y)

# Masks.
({eq slt sle ult ule foeq folt fole} x y)       => ({CMEQ CMGT CMGE CMHI CMHS FCMEQ FCMGT FCMGE}_v y x)
({eq slt} x 0)                                  => ({CMEQ CMLT}_zero_v x)
(slt 0 x)                                       => (CMGT_zero_v x)
(select (eq (and a b) 0) x y)                   => (BSL_v (CMTST_v a b) y x)    if (== (width a) (width x))
(signs m)                                       => (signs m)
(select m x y)                                  => (BSL_v m x y)
(select m x 0)                                  => (AND_v x m)
(select m 0 y)                                  => (BIC_v y m)

# Conversions, and arithmetic that widens.
({zext sext} x)                                 => ({UXTL SXTL}_v:x x)
({zext sext} (high_half x))                     => ({UXTL2 SXTL2}_v:x x)    if (== (size x) 16)
({add sub mul} (zext x) (zext y))               => (U{ADD SUB MUL}L_v:x x y)
({add sub mul} (sext x) (sext y))               => (S{ADD SUB MUL}L_v:x x y)
({add sub mul} (zext (high_half x)) (zext (high_half y))) => (U{ADD SUB MUL}L2_v:x x y)    if (== (size x) 16)
({add sub mul} (sext (high_half x)) (sext (high_half y))) => (S{ADD SUB MUL}L2_v:x x y)    if (== (size x) 16)
(add z ({zext sext} x))                         => ({U S}ADDW_v:x z x)
(add z ({zext sext} (high_half x)))             => ({U S}ADDW2_v:x z x)    if (== (size x) 16)
(add z (mul ({zext sext} x) ({zext sext} y)))   => ({U S}MLAL_v:x z x y)
(add z (mul ({zext sext} (high_half x)) ({zext sext} (high_half y)))) => ({U S}MLAL2_v:x z x y)    if (== (size x) 16)
(add:{i16 i32 i64} (and x {0xff 0xffff 0xffffffff}) (lshr x {8 16 32})) => (UADDLP_v:{8 16 32} x)
(add:{i16 i32 i64} (ashr (shl x {8 16 32}) {8 16 32}) (ashr x {8 16 32})) => (SADDLP_v:{8 16 32} x)
(add:{i16 i32 i64} z (add (and x {0xff 0xffff 0xffffffff}) (lshr x {8 16 32}))) => (UADALP_v:{8 16 32} z x)
(add:{i16 i32 i64} z (add (ashr (shl x {8 16 32}) {8 16 32}) (ashr x {8 16 32}))) => (SADALP_v:{8 16 32} z x)
(trunc x)                                       => (XTN_v x)
(trunc ({lshr ashr} x (const c)))               => (SHRN_v x c)    if (all c (<= c (width self)))
(shl ({zext sext} x) (const c))                 => ({USHLL SSHLL}_v:x x c)    if (< c (width x))
(trunc (umin x (const c)))                      => (UQXTN_v x)    if (== c (ones self))
(trunc (smin (smax x 0) (const c)))             => (SQXTUN_v x)    if (== c (ones self))
(trunc (smax (smin x (const c)) 0))             => (SQXTUN_v x)    if (== c (ones self))
(trunc (smin (smax x (const d)) (const c)))     => (SQXTN_v x)    if (all (== c (- (sign_bit self) 1)) (== (signed d) (~ c)))
(trunc (smax (smin x (const c)) (const d)))     => (SQXTN_v x)    if (all (== c (- (sign_bit self) 1)) (== (signed d) (~ c)))
(join (trunc x) (trunc y))                      => (UZP1_v x y)    if (== (size x) 16)
({sitofp uitofp fptosi fptoui} x)               => ({SCVTF UCVTF FCVTZS FCVTZU}_v x)    if (== (width x) (width self))
({sitofp uitofp} x)                             => ({S U}CVTF_v ({S U}XTL_v:x x))
({fptosi fptoui} x)                             => (XTN_v (FCVTZ{S U}_v:x x))
({fpext fptrunc} x)                             => ({FCVTL FCVTN}_v x)

# Across lanes.
(intrinsic x)                                   => (across self)
(shuffle)                                       => (shuffle self)
(high_half x)                                   => (EXT_v x x (size self))
(join x (undef))                                => x
(join x y)                                      => (ZIP1_v:{16 32 64} x y)    if (== (size x) {2 4 8})
(build x (undef))                               => (filled x)
(build:int x y)                                 => (INS_integer_v (filled x) y 1)
(build x y)                                     => (ZIP1_v (filled x) (filled y))
(splat:{int float} x)                           => ({DUP_integer DUP}_v x)
(lane:float x)                                  => x    if (not (index self))
(lane:i64 x)                                    => ({FMOV_to_integer FMOV_from_top} x)    if (== (index self) {0 1})
(lane:{int float} x)                            => ({UMOV DUP}_v x (index self))
"""
RULES: Final = RuleTable(_RULES, largest_first=True)

_ARITHMETIC: Final = frozenset(ops.BY_NAME[name] for name in "fadd fsub fmul fdiv fsqrt fma sitofp uitofp".split())


def filled(selector: RiscSelector, scalar: Node) -> Node | int:
    """A vector register whose first lane is a scalar."""
    return scalar if scalar.type.is_float else selector.make("DUP_integer_v", scalar.type.bits // 8, scalar)


def across(selector: RiscSelector, node: Node) -> int:
    """Select an INTRINSIC, which `reductions` has named after its form."""
    return selector.make(node.name, node.type.lane.bits // 8, *node.inputs)


def accumulate(selector: RiscSelector, node: Node) -> int:
    """Select a sum with an intrinsic. It may have a form that adds its result to another value."""
    for total, term in (node.inputs, node.inputs[::-1]):
        if isinstance(term.aux, SelectedIntrinsic) and selector.can_fold(term):
            if (result := term.aux.accumulate(selector, total, term.inputs)) is not None:
                return result
    return selector.make("ADD_v", node.type.lane.bits // 8, *node.inputs)


def signs(selector: RiscSelector, mask: Node) -> int:
    """Gather a bit from each lane of a mask, by keeping each lane's own bit and adding them up."""
    make, size = selector.make, mask.type.lane.bits // 8
    weights = vectors.constant(
        selector.schedule.graph, vector_of(mask.type.lane, 16 // size), [1 << n % 8 for n in range(16 // size)]
    )
    bits = make("AND_v", 1, mask, weights)
    if size == 1:  # the upper eight lanes become the upper bytes of eight words
        bits = make("ZIP1_v", 1, bits, make("EXT_v", 1, bits, bits, Immediate(8)))
    size = 2 if size == 1 else min(size, 4)
    return make("UMOV_v", size, make("ADDV_v", size, bits), Immediate(0))


def extreme(selector: RiscSelector, node: Node) -> int:
    """Select an FMIN or an FMAX, which gives its second operand if either is a NaN or if both are zeros.

    The instructions differ from that only for zeros and NaNs. Beside a constant that is neither, one of them is exact,
    unless it would quieten a signalling NaN.
    """
    (x, y), size, name = node.inputs, node.type.lane.bits // 8, ops.NAMES[node.op].upper()
    if _is_ordinary_constant(x) and y.op in _ARITHMETIC:
        return selector.make(f"{name}_v", size, x, y)
    if _is_ordinary_constant(y) and x.op in _ARITHMETIC:
        return selector.make(f"{name}NM_v", size, x, y)
    takes_first = selector.make("FCMGT_v", size, *([y, x] if node.op == ops.FMIN else [x, y]))
    return selector.make("BSL_v", size, takes_first, x, y)


def _is_ordinary_constant(node: Node) -> bool:
    """Whether a node is a constant that is neither zero nor a NaN."""
    value = decode_float(node.type.lane, node.value) if node.op == ops.CONST else None
    return value is not None and abs(value) > 0


def _insert(selector: RiscSelector, size: int, whole: Node, lane: int, source: vectors.Source) -> int:
    """Replace one lane. A splat that is made only for this gives up its scalar instead."""
    origin, index = source
    if origin.op == ops.SPLAT and origin.type.lane.bits == 8 * size and selector.can_fold(origin):
        [origin], index = origin.inputs, 0
        if not origin.type.is_float:
            return selector.make("INS_integer_v", size, whole, origin, Immediate(lane))
    return selector.make("INS_v", size, whole, origin, Immediate(index << 4 | lane))


def _of_short_vectors(selector: RiscSelector, wanted: Shuffle) -> int | None:
    """Make one of the shuffles of 8 bytes that are not the start of the same shuffle of 16."""
    for size in (4, 2, 1):
        if pair := wanted.interleaves(size, 1):
            return selector.make("ZIP2_half_v", size, *pair)
        for start in (0, 1):
            if pair := wanted.alternates(size, start):
                return selector.make(f"UZP{start + 1}_half_v", size, *pair)
    return None


def shuffle(selector: RiscSelector, node: Node) -> Node | int:
    """Select a shuffle by the first instruction that fits. A table look-up fits any, but its table takes a register."""
    wanted, make = shuffle_of(node), selector.make
    for size in (8, 4, 2, 1):
        if source := wanted.repeats(size):
            vector, lane = source
            return make("DUP_v", size, vector, Immediate(lane))
        for name, match in (("ZIP", wanted.interleaves), ("UZP", wanted.alternates), ("TRN", wanted.transposes)):
            for variant in (0, 1):
                if pair := match(size, variant):
                    return make(f"{name}{variant + 1}_v", size, *pair)
        for group in (8, 4, 2):
            if size < group and (pair := wanted.mirrors(size, group)):
                return make(f"REV{8 * group}_v", size, pair[0])
    if node.type.bits == 64 and (result := _of_short_vectors(selector, Shuffle(wanted.bytes[:8]))):
        return result
    for size in (8, 4, 2, 1):
        if insertion := wanted.inserts(size):
            return _insert(selector, size, *insertion)
    for distance in range(1, 16):
        if pair := wanted.slides(distance):
            return make("EXT_v", 1, *pair, Immediate(distance))
    tables = [vectors.from_pattern(selector.schedule.graph, vector_of(I8, 16), wanted.table(x)) for x in wanted.sources]
    parts = [make("TBL_v", 1, x, table) for x, table in zip(wanted.sources, tables, strict=True)]
    return parts[0] if len(parts) == 1 else make("ORR_v", 1, *parts)


HELPERS: Final[dict[str, Callable[[RiscSelector, Node], Node | int]]] = {
    "accumulate": accumulate,
    "across": across,
    "extreme": extreme,
    "filled": filled,
    "shuffle": shuffle,
    "signs": signs,
}
