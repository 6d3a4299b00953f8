"""The instructions on vectors, which importing this adds to the others, and the rules that select them.

Their names end in `_v`, and their size is that of a lane.
"""

from typing import Final

from lowtide.codegen.select import Immediate
from lowtide.codegen.shuffles import shuffle_of
from lowtide.ir import vectors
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
_TERNARY: Final = "vec:0 = vec vec vec"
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
_vectors("{d:.T}, {n:.T}{precision:48}", _UNARY, FSQRT=0x6EA1F800, SCVTF=0x4E21D800, FCVTZS=0x4EA1B800)
_vectors(
    "{d:.T}, {n:.T}{precision:48}", _UNARY, FRINTN=0x4E218800, FRINTM=0x4E219800, FRINTP=0x4EA18800, FRINTZ=0x4EA19800
)
_vectors("{d:.T}, {n:.T}{precision:48}", _UNARY, FRINTA=0x6E218800, FRINTX=0x6E219800, FRINTI=0x6EA19800)
_vectors("{d:.16b}, {n:.16b}, {m:.16b}", _BINARY, AND=0x4E201C00, ORR=0x4EA01C00, EOR=0x6E201C00, BIC=0x4E601C00)
_vectors("{d:.16b}, {second:.16b}, {third:.16b}", _TERNARY, BSL=0x6E601C00)
_vectors("{d:.T}, {second:.T}, {third:.T}{size:124}", _TERNARY, MLA=0x4E209400)
_vectors("{d:.T}, {second:.T}, {third:.T}{precision:48}", _TERNARY, FMLA=0x4E20CC00, FMLS=0x4EA0CC00)
_vectors("{d:.W}, {n:.H}, {m:.H}{size:124}", _BINARY, UMULL=0x2E20C000, SMULL=0x0E20C000)
_vectors("{d:.W}, {n:.T}, {m:.T}{size:124}", _BINARY, UMULL2=0x6E20C000, SMULL2=0x4E20C000)
_vectors("{d:.16b}, {n:.16b}", _UNARY, MVN=0x6E205800)
_vectors("{d:.T}, {n:.T}{size:124}", _UNARY, REV64=0x4E200800)
_vectors("{d:.T}, {n:.T}, {lanes_left:1248}", _UNARY, SHL=0x4F005400)
_vectors("{d:.T}, {n:.T}, {lanes_right:1248}", _UNARY, USHR=0x6F000400, SSHR=0x4F000400)
_vectors("{d:.2d}, {n:.2s}", _UNARY, FCVTL=0x0E617800)
_vectors("{d:.W}, {n:.H}{widened:124}", _UNARY, SXTL=0x0F00A400, UXTL=0x2F00A400)
_vectors("{d:.W}, {n:.T}{widened:124}", _UNARY, SXTL2=0x4F00A400, UXTL2=0x6F00A400)
_vectors("{d:.2s}, {n:.2d}", _UNARY, FCVTN=0x0E616800)
_vectors("{d:.H}, {n:.W}{size:124}", _UNARY, XTN=0x0E212800)
_vectors("{d:.T}, {n:.T}{size:1248}", _UNARY, NEG=0x6E20B800)
_vectors("{d:.16b}, {n:.16b}, {m:.16b}, {code:11}", _BINARY, EXT=0x6E000000)
_vectors("{d:.16b}, {table}, {m:.16b}", _BINARY, TBL=0x4E000000)
_vectors("{d:.T}, {n:.L}{lane:1248}", _UNARY, DUP=0x4E000400)
_vectors("{d:.T}, {n}{every:1248}", "vec = int", DUP_integer=0x4E000C00)
INSTRUCTIONS.declare("UMOV_v", "umov {d}, {n:.L}{lane:124}", 0x0E003C00, operands="int = vec")

_RULES: Final = """
({load ordered_load} p)                         => (load self)
({store ordered_store} p x)                     => (store self)
({freeze opaque low_half} x)                    => x
(bitcast x:int)                                 => (FMOV_from_integer:64 x)    if (== (lanes x) 1)
(bitcast:int x)                                 => (FMOV_to_integer:64 x)      if (== (lanes self) 1)
(bitcast x)                                     => x

({add sub mul fadd fsub fmul fdiv} x y)         => ({ADD SUB MUL FADD FSUB FMUL FDIV}_v x y)
(add (mul x y) z)                               => (MLA_v z x y)
({fadd fsub}.contract z (fmul.contract x y))    => ({FMLA FMLS}_v z x y)
({umulh smulh} x y)                             => (UZP2_v ({UMULL SMULL}_v x y) ({UMULL2 SMULL2}_v x y))
(fma x y z)                                     => (FMLA_v z x y)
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
(select m x y)                                  => (BSL_v m x y)
(select m x 0)                                  => (AND_v x m)
(select m 0 y)                                  => (BIC_v y m)

({zext sext} x)                                 => ({UXTL SXTL}_v:x x)
({zext sext} (high_half x))                     => ({UXTL2 SXTL2}_v:x x)    if (== (size x) 16)
(trunc x)                                       => (XTN_v x)
(join (trunc x) (trunc y))                      => (UZP1_v x y)    if (== (size x) 16)
({sitofp fptosi} x)                             => ({SCVTF FCVTZS}_v x)    if (== (width x) (width self))
(sitofp x)                                      => (SCVTF_v (SXTL_v:x x))
(fptosi x)                                      => (XTN_v (FCVTZS_v:x x))
({fpext fptrunc} x)                             => ({FCVTL FCVTN}_v x)

(shuffle)                                       => (shuffle self)
(high_half x)                                   => (EXT_v x x (size self))
(join x (undef))                                => x
(join x y)                                      => (ZIP1_v:{16 32 64} x y)    if (== (size x) {2 4 8})
(build x (undef))                               => (filled x)
(build x y)                                     => (ZIP1_v (filled x) (filled y))
(splat:{int float} x)                           => ({DUP_integer DUP}_v x)
(lane:float x)                                  => x    if (not (index self))
(lane:i64 x)                                    => ({FMOV_to_integer FMOV_from_top} x)    if (== (index self) {0 1})
(lane:{int float} x)                            => ({UMOV DUP}_v x (index self))
"""
RULES: Final = RuleTable(_RULES, largest_first=True)


def filled(selector: RiscSelector, scalar: Node) -> Node | int:
    """A vector register whose first lane is a scalar."""
    return scalar if scalar.type.is_float else selector.make("DUP_integer_v", scalar.type.bits // 8, scalar)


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
    for distance in range(1, 16):
        if pair := wanted.slides(distance):
            return make("EXT_v", 1, *pair, Immediate(distance))
    tables = [vectors.from_pattern(selector.schedule.graph, vector_of(I8, 16), wanted.table(x)) for x in wanted.sources]
    parts = [make("TBL_v", 1, x, table) for x, table in zip(wanted.sources, tables, strict=True)]
    return parts[0] if len(parts) == 1 else make("ORR_v", 1, *parts)
