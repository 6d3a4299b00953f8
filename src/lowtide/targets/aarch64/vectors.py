"""The instructions on vectors, which importing this adds to the others, and the rules that select them.

Their names end in `_v`, and their size is that of a lane.
"""

from collections.abc import Callable
from typing import Final

from lowtide.codegen.select import Immediate
from lowtide.codegen.shuffles import shuffle_of
from lowtide.ir import ops, vectors
from lowtide.ir.arithmetic import decode_float
from lowtide.ir.graph import Node
from lowtide.ir.types import I8
from lowtide.ir.types import vector as vector_of
from lowtide.rules.matching import RuleTable
from lowtide.targets.aarch64.instructions import INSTRUCTIONS, family
from lowtide.targets.risc.selector import RiscSelector


def _vectors(template: str, operands: str, **opcodes: int) -> None:
    family(template, 0, operands, 0, **{f"{name}_v": opcode for name, opcode in opcodes.items()})


_UNARY: Final = "vec = vec"
_BINARY: Final = "vec = vec vec"
_UPDATE: Final = "vec:0 = vec vec"
_TERNARY: Final = "vec:0 = vec vec vec"
_WHOLE_REGISTER: Final = 1 << 30
_ON_FLOATS: Final = "{d:.T}, {n:.T}{precision:48}"
_THREE: Final = "{d:.T}, {n:.T}, {m:.T}"
_vectors(_THREE + "{size:1248}", _BINARY, ADD=0x4E208400, SUB=0x6E208400)
_vectors(_THREE + "{size:1248}", _BINARY, CMEQ=0x6E208C00, CMGT=0x4E203400, CMHI=0x6E203400)
_vectors(_THREE + "{size:1248}", _BINARY, USHL=0x6E204400, SSHL=0x4E204400, CMGE=0x4E203C00, CMHS=0x6E203C00)
_vectors(_THREE + "{size:1248}", _BINARY, ZIP1=0x4E003800, ZIP2=0x4E007800, UZP1=0x4E001800, UZP2=0x4E005800)
_vectors(_THREE + "{size:1248}", _BINARY, TRN1=0x4E002800, TRN2=0x4E006800)
_vectors(_THREE + "{size:124}", _BINARY, MUL=0x4E209C00)
_vectors(_THREE + "{size:124}", _BINARY, SMIN=0x4E206C00, SMAX=0x4E206400, UMIN=0x6E206C00, UMAX=0x6E206400)
_vectors(_THREE + "{precision:48}", _BINARY, FADD=0x4E20D400, FSUB=0x4EA0D400, FMUL=0x6E20DC00, FDIV=0x6E20FC00)
_vectors(_THREE + "{precision:48}", _BINARY, FCMEQ=0x4E20E400, FCMGT=0x6EA0E400, FCMGE=0x6E20E400)
_vectors(_ON_FLOATS, _UNARY, FSQRT=0x6EA1F800, SCVTF=0x4E21D800, FCVTZS=0x4EA1B800)
_vectors(_ON_FLOATS, _UNARY, FNEG=0x6EA0F800, FABS=0x4EA0F800, UCVTF=0x6E21D800, FCVTZU=0x6EA1B800)
_vectors(_ON_FLOATS, _UNARY, FRINTN=0x4E218800, FRINTM=0x4E219800, FRINTP=0x4EA18800, FRINTZ=0x4EA19800)
_vectors(_ON_FLOATS, _UNARY, FRINTA=0x6E218800, FRINTX=0x6E219800, FRINTI=0x6EA19800)
_vectors(_THREE + "{precision:48}", _BINARY, FMIN=0x4EA0F400, FMAX=0x4E20F400, FMINNM=0x4EA0C400, FMAXNM=0x4E20C400)
_vectors(_THREE + "{size:1248}", _BINARY, SQADD=0x4E200C00, UQADD=0x6E200C00, SQSUB=0x4E202C00, UQSUB=0x6E202C00)
_vectors(_THREE + "{size:1248}", _BINARY, CMTST=0x4E208C00)
_vectors(_THREE + "{size:124}", _BINARY, URHADD=0x6E201400, UABD=0x6E207400, SABD=0x4E207400)
_vectors("{d:.T}, {n:.T}, #0{size:1248}", _UNARY, CMEQ_zero=0x4E209800, CMLT_zero=0x4E20A800, CMGT_zero=0x4E208800)
_vectors("{d:.16b}, {n:.16b}, {m:.16b}", _BINARY, AND=0x4E201C00, ORR=0x4EA01C00, EOR=0x6E201C00, BIC=0x4E601C00)
_vectors("{d:.16b}, {second:.16b}, {third:.16b}", _TERNARY, BSL=0x6E601C00)
_vectors("{d:.T}, {second:.T}, {third:.T}{size:124}", _TERNARY, MLA=0x4E209400, MLS=0x6E209400)
_vectors("{d:.T}, {second:.T}, {third:.T}{precision:48}", _TERNARY, FMLA=0x4E20CC00, FMLS=0x4EA0CC00)
_vectors("{d:.W}, {n:.H}, {m:.H}{size:124}", _BINARY, UMULL=0x2E20C000, SMULL=0x0E20C000)
_vectors("{d:.W}, {n:.T}, {m:.T}{size:124}", _BINARY, UMULL2=0x6E20C000, SMULL2=0x4E20C000)
_vectors(
    "{d:.W}, {n:.H}, {m:.H}{size:124}", _BINARY, UADDL=0x2E200000, SADDL=0x0E200000, USUBL=0x2E202000, SSUBL=0x0E202000
)
_vectors(
    "{d:.W}, {n:.T}, {m:.T}{size:124}",
    _BINARY,
    UADDL2=0x6E200000,
    SADDL2=0x4E200000,
    USUBL2=0x6E202000,
    SSUBL2=0x4E202000,
)
_vectors("{d:.W}, {n:.W}, {m:.H}{size:124}", _BINARY, UADDW=0x2E201000, SADDW=0x0E201000)
_vectors("{d:.W}, {n:.W}, {m:.T}{size:124}", _BINARY, UADDW2=0x6E201000, SADDW2=0x4E201000)
_vectors("{d:.W}, {second:.H}, {third:.H}{size:124}", _TERNARY, UMLAL=0x2E208000, SMLAL=0x0E208000)
_vectors("{d:.W}, {second:.T}, {third:.T}{size:124}", _TERNARY, UMLAL2=0x6E208000, SMLAL2=0x4E208000)
_vectors("{d:.W}, {n:.T}{size:124}", _UNARY, UADDLP=0x6E202800, SADDLP=0x4E202800)
_vectors("{d:.W}, {second:.T}{size:124}", _UPDATE, UADALP=0x6E206800, SADALP=0x4E206800)
for _name, _opcode in {
    "ADDV": 0x0E31B800,
    "SMINV": 0x0E31A800,
    "SMAXV": 0x0E30A800,
    "UMINV": 0x2E31A800,
    "UMAXV": 0x2E30A800,
}.items():
    _vectors("{d}, {n:.T}{size:124}", _UNARY, **{_name: _opcode | _WHOLE_REGISTER})
    _vectors("{d}, {n:.H}{size:12}", _UNARY, **{f"{_name}_half": _opcode})
_vectors("{d:.16b}, {n:.16b}", _UNARY, MVN=0x6E205800, CNT=0x4E205800)
_vectors("{d:.T}, {n:.T}{size:124}", _UNARY, REV64=0x4E200800, CLZ=0x6E204800)
_vectors("{d:.T}, {n:.T}, {lanes_left:1248}", _UNARY, SHL=0x4F005400)
_vectors("{d:.T}, {n:.T}, {lanes_right:1248}", _UNARY, USHR=0x6F000400, SSHR=0x4F000400)
_vectors("{d:.2d}, {n:.2s}", _UNARY, FCVTL=0x0E617800)
_vectors("{d:.W}, {n:.H}{widened:124}", _UNARY, SXTL=0x0F00A400, UXTL=0x2F00A400)
_vectors("{d:.W}, {n:.T}{widened:124}", _UNARY, SXTL2=0x4F00A400, UXTL2=0x6F00A400)
_vectors("{d:.2s}, {n:.2d}", _UNARY, FCVTN=0x0E616800)
_vectors("{d:.H}, {n:.W}{size:124}", _UNARY, XTN=0x0E212800, SQXTN=0x0E214800, UQXTN=0x2E214800, SQXTUN=0x2E212800)
_vectors("{d:.T}, {n:.T}{size:1248}", _UNARY, NEG=0x6E20B800, ABS=0x4E20B800)
_vectors("{d:.16b}, {n:.16b}, {m:.16b}, {code:11}", _BINARY, EXT=0x6E000000)
_vectors("{d:.16b}, {table}, {m:.16b}", _BINARY, TBL=0x4E000000)
_vectors("{d:.T}, {n:.L}{lane:1248}", _UNARY, DUP=0x4E000400)
_vectors("{d:.T}, {n}{every:1248}", "vec = int", DUP_integer=0x4E000C00)
_vectors("{d:.L}{lane:1248}, {second}", "vec:0 = vec int", INS_integer=0x4E001C00)
_vectors("{d:.L}{to_lane:1248}, {second:.L}{from_lane}", _UPDATE, INS=0x6E000400)
INSTRUCTIONS.declare("UMOV_v", "umov {d}, {n:.L}{lane:124}", 0x0E003C00, operands="int = vec")

_RULES: Final = """
({load ordered_load} p)                         => (load self)
({store ordered_store} p x)                     => (store self)
({freeze opaque low_half} x)                    => x
(bitcast x:int)                                 => (FMOV_from_integer:64 x)    if (== (lanes x) 1)
(bitcast:int x)                                 => (FMOV_to_integer:64 x)      if (== (lanes self) 1)
(bitcast x)                                     => x

(mul:i64 x y)                                   => (UMLAL_v:32 (SHL_v (UADDLP_v:32 (MUL_v:32 (REV64_v:32 x) y)) 32) (XTN_v:32 x) (XTN_v:32 y))
({add sub mul fadd fsub fmul fdiv} x y)         => ({ADD SUB MUL FADD FSUB FMUL FDIV}_v x y)
({add sub}:narrow z (mul x y))                  => ({MLA MLS}_v z x y)
({add sub}:i32 z (mul x y))                     => ({MLA MLS}_v z x y)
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
({floor ceil roundzero round roundeven rint nearbyint} x) => (FRINT{M P Z A N X I}_v x)
(fsqrt x)                                       => (FSQRT_v x)
({and or xor} x y)                              => ({AND ORR EOR}_v x y)
(xor x -1)                                      => (MVN_v x)
(and x (xor y -1))                              => (BIC_v x y)
(shl x n)                                       => (USHL_v x n)
({lshr ashr} x n)                               => ({USHL SSHL}_v x (NEG_v n))
({shl lshr ashr} x (const c))                   => ({SHL USHR SSHR}_v x c)    if (all c (< c (width x)))
({smin smax umin umax} x y)                     => ({SMIN SMAX UMIN UMAX}_v x y)

({eq slt sle ult ule foeq folt fole} x y)       => ({CMEQ CMGT CMGE CMHI CMHS FCMEQ FCMGT FCMGE}_v y x)
({eq slt} x 0)                                  => ({CMEQ CMLT}_zero_v x)
(slt 0 x)                                       => (CMGT_zero_v x)
(select (eq (and a b) 0) x y)                   => (BSL_v (CMTST_v a b) y x)    if (== (width a) (width x))
(signs m)                                       => (signs m)
(select m x y)                                  => (BSL_v m x y)
(select m x 0)                                  => (AND_v x m)
(select m 0 y)                                  => (BIC_v y m)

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
    value = decode_float(node.type.lane, node.value) if node.op == ops.CONST else None
    return value is not None and abs(value) > 0


def _insert(selector: RiscSelector, size: int, whole: Node, lane: int, source: vectors.Source) -> int:
    origin, index = source
    if origin.op == ops.SPLAT and origin.type.lane.bits == 8 * size and selector.can_fold(origin):
        [origin], index = origin.inputs, 0
        if not origin.type.is_float:
            return selector.make("INS_integer_v", size, whole, origin, Immediate(lane))
    return selector.make("INS_v", size, whole, origin, Immediate(index << 4 | lane))


def shuffle(selector: RiscSelector, node: Node) -> Node | int:
    """A table look-up can do any shuffle, but its table takes a register."""
    wanted, make = shuffle_of(node), selector.make
    for size in (8, 4, 2, 1):
        if source := wanted.repeats(size):
            vector, lane = source
            return make("DUP_v", size, vector, Immediate(lane))
        for name, match in (("ZIP", wanted.interleaves), ("UZP", wanted.alternates), ("TRN", wanted.transposes)):
            for variant in (0, 1):
                if pair := match(size, variant):
                    return make(f"{name}{variant + 1}_v", size, *pair)
        if size < 8 and (pair := wanted.mirrors(size, 8)):
            return make("REV64_v", size, pair[0])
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
    "across": across,
    "extreme": extreme,
    "filled": filled,
    "shuffle": shuffle,
    "signs": signs,
}
