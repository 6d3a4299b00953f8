"""The table of operations: what each opcode is called, how it behaves and how it folds.

Note [Poison, undef and freeze]
Poison is LLVM's: the result of a broken no-wrap flag or an oversized shift. It spreads through every
pure operation except the unchosen arm of a `select`, and any value may replace it. The reader turns
both `undef` and `poison` into UNDEF, which may be any value at each use but does not spread. FREEZE
pins either to one value, and no rule looks through it. A rewrite must be a refinement: wherever the
old expression is not poison, the new one is equal to it.
"""

import math
import operator
from typing import Final

from lowtide.ir import arithmetic as a
from lowtide.ir.arithmetic import Fold

PURE: Final = 1  # floats, and equal nodes are one node
COMMUTES: Final = 2
TRAPS: Final = 4  # pinned, unless it is known to be safe
EFFECT: Final = 8  # takes a memory state and gives one; kept even if unused
ENDS_BLOCK: Final = 16
CONSTANT: Final = 32  # belongs to no block, and its uses are not recorded
COMPARES: Final = 64
ON_LANES: Final = 128  # it takes or gives a packed value

NAMES: Final[list[str]] = []
TRAITS: Final[list[int]] = []
FOLDS: Final[list[Fold | None]] = []


def _define(name: str, traits: int = 0, fold: Fold | None = None) -> int:
    NAMES.append(name)
    TRAITS.append(traits)
    FOLDS.append(fold)
    return len(NAMES) - 1


def _unordered(x: float, y: float) -> bool:
    return math.isnan(x) or math.isnan(y)


def _rotate_left(x: int, count: int, bits: int) -> int:
    return x << count % bits | x >> -count % bits


def _swap_bytes(x: int, _: int, bits: int) -> int:
    return int.from_bytes(x.to_bytes(bits // 8, "little"), "big")


_same_bits: Final = a.unsigned_fold(lambda x, _: x)
_same_float: Final = a.float_fold(lambda x, _: x)

# Bookkeeping.
DEAD: Final = _define("dead")  # removed; `aux` is what replaced it, if anything did
FORWARD: Final = _define("forward")  # stands for a value that a reader has yet to meet
MERGE: Final = _define("merge")  # the memory state where paths meet

# Leaves.
CONST: Final = _define("const", CONSTANT)  # value: the bit pattern
UNDEF: Final = _define("undef", CONSTANT)
ADDRESS: Final = _define("address", CONSTANT)  # aux: the Symbol
TYPE_ID: Final = _define("type_id", CONSTANT)  # aux: the Symbol of a caught type, or None
INTRINSIC: Final = _define("intrinsic", CONSTANT)  # aux: the name of one of the target's
SLOT: Final = _define("slot")  # the address of a frame object; value: its size; aux: its alignment
PARAM: Final = _define("param")  # value: the leaf's index; aux: the Parameter that it is part of
PHI: Final = _define("phi")
RESULT: Final = _define("result")  # one leaf of what a call or landing pad gives; value: its index

# Integers and pointers.
ADD: Final = _define("add", PURE | COMMUTES, a.unsigned_fold(operator.add))
SUB: Final = _define("sub", PURE, a.unsigned_fold(operator.sub))
MUL: Final = _define("mul", PURE | COMMUTES, a.unsigned_fold(operator.mul))
UMULH: Final = _define("umulh", PURE | COMMUTES, a.width_fold(lambda x, y, n: x * y >> n))
SMULH: Final = _define("smulh", PURE | COMMUTES, a.width_fold(lambda x, y, n: a.signed(x, n) * a.signed(y, n) >> n))
UDIV: Final = _define("udiv", PURE | TRAPS, a.division_fold(is_signed=False, remainder=False))
SDIV: Final = _define("sdiv", PURE | TRAPS, a.division_fold(is_signed=True, remainder=False))
UREM: Final = _define("urem", PURE | TRAPS, a.division_fold(is_signed=False, remainder=True))
SREM: Final = _define("srem", PURE | TRAPS, a.division_fold(is_signed=True, remainder=True))
AND: Final = _define("and", PURE | COMMUTES, a.unsigned_fold(operator.and_))
OR: Final = _define("or", PURE | COMMUTES, a.unsigned_fold(operator.or_))
XOR: Final = _define("xor", PURE | COMMUTES, a.unsigned_fold(operator.xor))
SHL: Final = _define("shl", PURE, a.width_fold(lambda x, y, n: x << min(y, n)))
LSHR: Final = _define("lshr", PURE, a.width_fold(lambda x, y, n: x >> min(y, n)))
ASHR: Final = _define("ashr", PURE, a.width_fold(lambda x, y, n: a.signed(x, n) >> min(y, n)))
ROTL: Final = _define("rotl", PURE, a.width_fold(_rotate_left))
CTPOP: Final = _define("ctpop", PURE, a.unsigned_fold(lambda x, _: x.bit_count()))
CTLZ: Final = _define("ctlz", PURE, a.width_fold(lambda x, _, n: n - x.bit_length()))
CTTZ: Final = _define("cttz", PURE, a.width_fold(lambda x, _, n: a.trailing_zeros(x, n)))
BSWAP: Final = _define("bswap", PURE, a.width_fold(_swap_bytes))
PTRADD: Final = _define("ptradd", PURE, a.unsigned_fold(operator.add))
EQ: Final = _define("eq", PURE | COMPARES | COMMUTES, a.unsigned_fold(operator.eq))
NE: Final = _define("ne", PURE | COMPARES | COMMUTES, a.unsigned_fold(operator.ne))
ULT: Final = _define("ult", PURE | COMPARES, a.unsigned_fold(operator.lt))
ULE: Final = _define("ule", PURE | COMPARES, a.unsigned_fold(operator.le))
SLT: Final = _define("slt", PURE | COMPARES, a.signed_fold(operator.lt))
SLE: Final = _define("sle", PURE | COMPARES, a.signed_fold(operator.le))
SELECT: Final = _define("select", PURE)
FREEZE: Final = _define("freeze", PURE, _same_bits)

# Floats. An `o` compare is false, and a `u` compare true, when an operand is a NaN.
FADD: Final = _define("fadd", PURE | COMMUTES, a.float_fold(operator.add))
FSUB: Final = _define("fsub", PURE, a.float_fold(operator.sub))
FMUL: Final = _define("fmul", PURE | COMMUTES, a.float_fold(operator.mul))
FDIV: Final = _define("fdiv", PURE, a.float_fold(operator.truediv))
FNEG: Final = _define("fneg", PURE, a.width_fold(lambda x, _, n: x ^ 1 << n - 1))
FABS: Final = _define("fabs", PURE, a.width_fold(lambda x, _, n: x & ~(1 << n - 1)))
FSQRT: Final = _define("fsqrt", PURE, a.float_fold(lambda x, _: math.sqrt(x)))
FOEQ: Final = _define("foeq", PURE | COMPARES | COMMUTES, a.float_fold(operator.eq))
FUNE: Final = _define("fune", PURE | COMPARES | COMMUTES, a.float_fold(operator.ne))
FONE: Final = _define("fone", PURE | COMPARES | COMMUTES, a.float_fold(lambda x, y: x < y or x > y))
FUEQ: Final = _define("fueq", PURE | COMPARES | COMMUTES, a.float_fold(lambda x, y: not (x < y or x > y)))
FOLT: Final = _define("folt", PURE | COMPARES, a.float_fold(operator.lt))
FOLE: Final = _define("fole", PURE | COMPARES, a.float_fold(operator.le))
FULT: Final = _define("fult", PURE | COMPARES, a.float_fold(lambda x, y: not x >= y))
FULE: Final = _define("fule", PURE | COMPARES, a.float_fold(lambda x, y: not x > y))
FORD: Final = _define("ford", PURE | COMPARES | COMMUTES, a.float_fold(lambda x, y: not _unordered(x, y)))
FUNO: Final = _define("funo", PURE | COMPARES | COMMUTES, a.float_fold(_unordered))

# Conversions.
TRUNC: Final = _define("trunc", PURE, _same_bits)
ZEXT: Final = _define("zext", PURE, _same_bits)
SEXT: Final = _define("sext", PURE, a.signed_fold(lambda x, _: x))
BITCAST: Final = _define("bitcast", PURE, _same_bits)
PTRTOINT: Final = _define("ptrtoint", PURE, _same_bits)  # always to i64
INTTOPTR: Final = _define("inttoptr", PURE, _same_bits)  # always from i64
FPEXT: Final = _define("fpext", PURE, _same_float)
FPTRUNC: Final = _define("fptrunc", PURE, _same_float)
FPTOSI: Final = _define("fptosi", PURE, a.float_fold(lambda x, _: math.trunc(x)))
FPTOUI: Final = _define("fptoui", PURE, a.float_fold(lambda x, _: math.trunc(x)))
SITOFP: Final = _define("sitofp", PURE, a.integer_to_float_fold(is_signed=True))
UITOFP: Final = _define("uitofp", PURE, a.integer_to_float_fold(is_signed=False))
# Once wide integers are gone, these three take a wide float's bits to and from two i64s.
JOIN: Final = _define("join", PURE)
LOW_HALF: Final = _define("low_half", PURE, _same_bits)
HIGH_HALF: Final = _define("high_half", PURE, a.unsigned_fold(lambda x, _: x >> 64))

# Packed values: see Note [Packed values]. An operation that suits both integers and floats has one opcode.
_PACKED: Final = PURE | ON_LANES
LANE: Final = _define("lane", _PACKED)  # vector, constant i32
BUILD: Final = _define("build", _PACKED)  # a scalar for each lane
VSCALAR: Final = _define("vscalar", _PACKED)  # a scalar for the first lane; the rest are undefined
SHUFFLE: Final = _define("shuffle", _PACKED)  # two vectors, and a constant with a byte for each lane: its pick
VADD: Final = _define("vadd", _PACKED | COMMUTES)
VSUB: Final = _define("vsub", _PACKED)
VMUL: Final = _define("vmul", _PACKED | COMMUTES)
VUMULH: Final = _define("vumulh", _PACKED | COMMUTES)
VSMULH: Final = _define("vsmulh", _PACKED | COMMUTES)
VDIV: Final = _define("vdiv", _PACKED)  # of floats
VSQRT: Final = _define("vsqrt", _PACKED)
VAND: Final = _define("vand", _PACKED | COMMUTES)
VOR: Final = _define("vor", _PACKED | COMMUTES)
VXOR: Final = _define("vxor", _PACKED | COMMUTES)
VSHL: Final = _define("vshl", _PACKED)  # every lane by one i32
VLSHR: Final = _define("vlshr", _PACKED)
VASHR: Final = _define("vashr", _PACKED)
VEQ: Final = _define("veq", _PACKED | COMMUTES)  # gives a mask: integers with all their bits alike
VLT: Final = _define("vlt", _PACKED)  # signed, or ordered
VLE: Final = _define("vle", _PACKED)  # of floats
VULT: Final = _define("vult", _PACKED)
VMIN: Final = _define("vmin", _PACKED)  # x < y ? x : y
VMAX: Final = _define("vmax", _PACKED)  # y < x ? x : y
VUMIN: Final = _define("vumin", _PACKED | COMMUTES)
VUMAX: Final = _define("vumax", _PACKED | COMMUTES)
VSELECT: Final = _define("vselect", _PACKED)  # by a mask
VSIGNS: Final = _define("vsigns", _PACKED)  # an i32 of the lanes' sign bits
VCONVERT: Final = _define("vconvert", _PACKED)  # to or from floats, signed: as many first lanes as both types have
VINTRINSIC: Final = _define("vintrinsic", _PACKED)  # its operands, and last an INTRINSIC

# Memory. The address comes first, and `value` is the alignment.
LOAD: Final = _define("load", TRAPS)  # aux: the AccessTag, or None
STORE: Final = _define("store", EFFECT)  # aux: the AccessTag, or None
ORDERED_LOAD: Final = _define("ordered_load", EFFECT)  # aux: an atomic ordering, or "volatile"
ORDERED_STORE: Final = _define("ordered_store", EFFECT)  # aux: the same
ATOMIC_UPDATE: Final = _define("atomic_update", EFFECT)  # gives the old value; aux: LLVM's name of the operation
COMPARE_EXCHANGE: Final = _define("compare_exchange", EFFECT)  # address, expected, new; gives the old value
FENCE: Final = _define("fence", EFFECT)  # aux: the ordering
MEMCPY: Final = _define("memcpy", EFFECT)  # destination, source, i64 length; aux: whether it is volatile
MEMMOVE: Final = _define("memmove", EFFECT)
MEMSET: Final = _define("memset", EFFECT)  # destination, i8, i64 length

# Calls and the stack.
CALL: Final = _define("call", EFFECT)  # callee, then the leaves of the arguments; aux: the CallSite
LANDING_PAD: Final = _define("landing_pad", EFFECT)  # first in its block; aux: the Clauses
OUTGOING: Final = _define("outgoing", EFFECT)  # the address of the next call's stack arguments
ALLOCA: Final = _define("alloca", EFFECT)  # i64 size; value: the alignment
STACK_SAVE: Final = _define("stack_save", EFFECT)
STACK_RESTORE: Final = _define("stack_restore", EFFECT)
VA_START: Final = _define("va_start", EFFECT)
VA_COPY: Final = _define("va_copy", EFFECT)
VA_ARG: Final = _define("va_arg", EFFECT)
FRAME_ADDRESS: Final = _define("frame_address", EFFECT)  # value: how many frames up
RETURN_ADDRESS: Final = _define("return_address", EFFECT)  # value: how many frames up
SET_JUMP: Final = _define("set_jump", EFFECT)  # the builtin setjmp
LONG_JUMP: Final = _define("long_jump", EFFECT)
OPAQUE: Final = _define("opaque", EFFECT)  # gives its input, and hides that it does
BARRIER: Final = _define("barrier", EFFECT)  # uses its inputs and all of memory, and emits nothing
TRAP: Final = _define("trap", EFFECT)  # value: 1 for a breakpoint, which may be continued from
MACHINE: Final = _define("machine", EFFECT)  # an operation of one target; aux: its name in that target's rules

# Terminators. No block is the successor of another twice.
JUMP: Final = _define("jump", ENDS_BLOCK)
BRANCH: Final = _define("branch", ENDS_BLOCK)  # to the first successor if true; aux: its probability, or None
SWITCH: Final = _define("switch", ENDS_BLOCK)  # aux: {value: successor's index}, or Cases; the default is the first
TABLE: Final = _define("table", ENDS_BLOCK)  # a lowered switch; aux: the same, for each i64 from zero in order
INDIRECT: Final = _define("indirect", ENDS_BLOCK)
RETURN: Final = _define("return", ENDS_BLOCK)
UNREACHABLE: Final = _define("unreachable", ENDS_BLOCK)
INVOKE: Final = _define("invoke", ENDS_BLOCK | EFFECT)  # a call; its results open the first successor
RESUME: Final = _define("resume", ENDS_BLOCK)
TAIL_CALL: Final = _define("tail_call", ENDS_BLOCK | EFFECT)  # a call that lowering has turned into a jump

BY_NAME: Final = {name: opcode for opcode, name in enumerate(NAMES)}

# `not (op x y)` is `(NEGATED[op] y x)`.
_OPPOSITES: Final = [
    (EQ, NE),
    (ULT, ULE),
    (SLT, SLE),
    (FOEQ, FUNE),
    (FONE, FUEQ),
    (FOLT, FULE),
    (FOLE, FULT),
    (FORD, FUNO),
]
NEGATED: Final = dict(_OPPOSITES) | {second: first for first, second in _OPPOSITES}

# Flags on a node. Breaking the promise that one makes gives poison.
NSW: Final = 1  # no signed wrap
NUW: Final = 2  # no unsigned wrap
NONZERO: Final = 4  # the operand of ctlz or cttz is not zero

# These permit a float result that is rounded otherwise.
CONTRACT: Final = 16  # a product and a sum may be fused
REASSOC: Final = 32  # sums and products may be taken in any order

# These promise nothing, and only mark a node.
INCOMING: Final = 8  # the slot that is the function's own stack arguments
KEEP_ROLLED: Final = 64  # the branch that closes a loop which is not to be vectorised or unrolled
DEFINED: Final = 128  # a freeze of what is neither poison nor undefined: it only keeps the rules from looking
