"""The table of operations: what each opcode is called, its schema, how it behaves and how it folds.

A schema gives the types of an opcode's operands and of its result, and the class of the `aux` that it
carries, if any. The verifier checks both. Besides the names of types, these words stand for one:

    I, J    an integer         F, G    a float           W       an integer or a pointer
    V, X    a vector           lane    one lane of V     mask    a mask for V
    T, U    any value          any     any type at all

A capital is the same type wherever it stands in one schema. The last operand may have a `*`, for any number of it.
A pure opcode that does not work across lanes may also have vectors of one length in place of all its scalars.

Note [Poison, undef and freeze]
Poison is LLVM's: the result of a broken no-wrap flag or an oversized shift. It spreads through every
pure operation except the unchosen arm of a `select`, and any value may replace it. The reader turns
both `undef` and `poison` into UNDEF, which may be any value at each use but does not spread. FREEZE
pins either to one value, and no rule looks through it. A rewrite must be a refinement: wherever the
old expression is not poison, the new one is equal to it.
"""

import math
import operator
from types import NoneType, UnionType
from typing import Final

from lowtide.ir import arithmetic as a
from lowtide.ir.arithmetic import Fold
from lowtide.ir.assembly import InlineAssembly
from lowtide.ir.attributes import AccessTag, CallSite, Clauses, Parameter, TargetOperation
from lowtide.ir.symbols import Symbol

Carried = type | UnionType

PURE: Final = 1  # floats, and equal nodes are one node
COMMUTES: Final = 2
TRAPS: Final = 4  # pinned, unless it is known to be safe
EFFECT: Final = 8  # takes a memory state and gives one; kept even if unused
ENDS_BLOCK: Final = 16
CONSTANT: Final = 32  # belongs to no block, and its uses are not recorded
COMPARES: Final = 64
ACROSS_LANES: Final = 128  # it is only for vectors, and does not work lane by lane

NAMES: Final[list[str]] = []
TYPES: Final[list[str]] = []
CARRIES: Final[list[Carried]] = []
TRAITS: Final[list[int]] = []
FOLDS: Final[list[Fold | None]] = []


def _define(name: str, types: str, traits: int = 0, fold: Fold | None = None, carries: Carried = NoneType) -> int:
    NAMES.append(name)
    TYPES.append(types)
    CARRIES.append(carries)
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
DEAD: Final = _define("dead", "-> any", carries=object)  # removed; `aux` is what replaced it, if anything did
FORWARD: Final = _define("forward", "-> any")  # stands for a value that a reader has yet to meet
MERGE: Final = _define("merge", "-> void", carries=list)  # the memory state where paths meet

# Leaves.
CONST: Final = _define("const", "-> T", CONSTANT)  # value: the bit pattern, of each lane if it has several
LANES: Final = _define("lanes", "-> V", CONSTANT, carries=tuple)  # aux: the bit pattern of each, not all alike
UNDEF: Final = _define("undef", "-> T", CONSTANT)
ADDRESS: Final = _define("address", "-> ptr", CONSTANT, carries=Symbol)
TYPE_ID: Final = _define("type_id", "-> i32", CONSTANT, carries=Symbol | None)  # aux: a caught type, or None for all
SLOT: Final = _define(
    "slot", "-> ptr", carries=int
)  # the address of a frame object; value: its size; aux: its alignment
PARAM: Final = _define("param", "-> T", carries=Parameter)  # value: the leaf's index; aux: what it is part of
PHI: Final = _define("phi", "T* -> T")
RESULT: Final = _define("result", "void -> T")  # one leaf of what a call or landing pad gives; value: its index

# Integers and pointers.
ADD: Final = _define("add", "I I -> I", PURE | COMMUTES, a.unsigned_fold(operator.add))
SUB: Final = _define("sub", "I I -> I", PURE, a.unsigned_fold(operator.sub))
MUL: Final = _define("mul", "I I -> I", PURE | COMMUTES, a.unsigned_fold(operator.mul))
UMULH: Final = _define("umulh", "I I -> I", PURE | COMMUTES, a.width_fold(lambda x, y, n: x * y >> n))
SMULH: Final = _define(
    "smulh", "I I -> I", PURE | COMMUTES, a.width_fold(lambda x, y, n: a.signed(x, n) * a.signed(y, n) >> n)
)
UDIV: Final = _define("udiv", "I I -> I", PURE | TRAPS, a.division_fold(is_signed=False, remainder=False))
SDIV: Final = _define("sdiv", "I I -> I", PURE | TRAPS, a.division_fold(is_signed=True, remainder=False))
UREM: Final = _define("urem", "I I -> I", PURE | TRAPS, a.division_fold(is_signed=False, remainder=True))
SREM: Final = _define("srem", "I I -> I", PURE | TRAPS, a.division_fold(is_signed=True, remainder=True))
AND: Final = _define("and", "I I -> I", PURE | COMMUTES, a.unsigned_fold(operator.and_))
OR: Final = _define("or", "I I -> I", PURE | COMMUTES, a.unsigned_fold(operator.or_))
XOR: Final = _define("xor", "I I -> I", PURE | COMMUTES, a.unsigned_fold(operator.xor))
SHL: Final = _define("shl", "I I -> I", PURE, a.width_fold(lambda x, y, n: x << min(y, n)))
LSHR: Final = _define("lshr", "I I -> I", PURE, a.width_fold(lambda x, y, n: x >> min(y, n)))
ASHR: Final = _define("ashr", "I I -> I", PURE, a.width_fold(lambda x, y, n: a.signed(x, n) >> min(y, n)))
ROTL: Final = _define("rotl", "I I -> I", PURE, a.width_fold(_rotate_left))
CTPOP: Final = _define("ctpop", "I -> I", PURE, a.unsigned_fold(lambda x, _: x.bit_count()))
CTLZ: Final = _define("ctlz", "I -> I", PURE, a.width_fold(lambda x, _, n: n - x.bit_length()))
CTTZ: Final = _define("cttz", "I -> I", PURE, a.width_fold(lambda x, _, n: a.trailing_zeros(x, n)))
BSWAP: Final = _define("bswap", "I -> I", PURE, a.width_fold(_swap_bytes))
PTRADD: Final = _define("ptradd", "ptr i64 -> ptr", PURE, a.unsigned_fold(operator.add))
EQ: Final = _define("eq", "W W -> i1", PURE | COMPARES | COMMUTES, a.unsigned_fold(operator.eq))
NE: Final = _define("ne", "W W -> i1", PURE | COMPARES | COMMUTES, a.unsigned_fold(operator.ne))
ULT: Final = _define("ult", "W W -> i1", PURE | COMPARES, a.unsigned_fold(operator.lt))
ULE: Final = _define("ule", "W W -> i1", PURE | COMPARES, a.unsigned_fold(operator.le))
SLT: Final = _define("slt", "W W -> i1", PURE | COMPARES, a.signed_fold(operator.lt))
SLE: Final = _define("sle", "W W -> i1", PURE | COMPARES, a.signed_fold(operator.le))
SELECT: Final = _define("select", "i1 T T -> T", PURE)
FREEZE: Final = _define("freeze", "T -> T", PURE, _same_bits)

# Floats. An `o` compare is false, and a `u` compare true, when an operand is a NaN.
FADD: Final = _define("fadd", "F F -> F", PURE | COMMUTES, a.float_fold(operator.add))
FSUB: Final = _define("fsub", "F F -> F", PURE, a.float_fold(operator.sub))
FMUL: Final = _define("fmul", "F F -> F", PURE | COMMUTES, a.float_fold(operator.mul))
FDIV: Final = _define("fdiv", "F F -> F", PURE, a.float_fold(operator.truediv))
FNEG: Final = _define("fneg", "F -> F", PURE, a.width_fold(lambda x, _, n: x ^ 1 << n - 1))
FABS: Final = _define("fabs", "F -> F", PURE, a.width_fold(lambda x, _, n: x & ~(1 << n - 1)))
FSQRT: Final = _define("fsqrt", "F -> F", PURE, a.float_fold(lambda x, _: math.sqrt(x)))
FOEQ: Final = _define("foeq", "F F -> i1", PURE | COMPARES | COMMUTES, a.float_fold(operator.eq))
FUNE: Final = _define("fune", "F F -> i1", PURE | COMPARES | COMMUTES, a.float_fold(operator.ne))
FONE: Final = _define("fone", "F F -> i1", PURE | COMPARES | COMMUTES, a.float_fold(lambda x, y: x < y or x > y))
FUEQ: Final = _define("fueq", "F F -> i1", PURE | COMPARES | COMMUTES, a.float_fold(lambda x, y: not (x < y or x > y)))
FOLT: Final = _define("folt", "F F -> i1", PURE | COMPARES, a.float_fold(operator.lt))
FOLE: Final = _define("fole", "F F -> i1", PURE | COMPARES, a.float_fold(operator.le))
FULT: Final = _define("fult", "F F -> i1", PURE | COMPARES, a.float_fold(lambda x, y: not x >= y))
FULE: Final = _define("fule", "F F -> i1", PURE | COMPARES, a.float_fold(lambda x, y: not x > y))
FORD: Final = _define("ford", "F F -> i1", PURE | COMPARES | COMMUTES, a.float_fold(lambda x, y: not _unordered(x, y)))
FUNO: Final = _define("funo", "F F -> i1", PURE | COMPARES | COMMUTES, a.float_fold(_unordered))

# Functions of C's library, on floats and doubles. These are exact, and are instructions where the processor has them.
FLOOR: Final = _define("floor", "F -> F", PURE, a.rounding_fold(math.floor))
CEIL: Final = _define("ceil", "F -> F", PURE, a.rounding_fold(math.ceil))
ROUNDZERO: Final = _define("roundzero", "F -> F", PURE, a.rounding_fold(math.trunc))  # C's `trunc`
ROUND: Final = _define("round", "F -> F", PURE, a.rounding_fold(lambda x: (math.floor(2 * abs(x)) + 1) // 2))
ROUNDEVEN: Final = _define("roundeven", "F -> F", PURE, a.rounding_fold(round))
RINT: Final = _define("rint", "F -> F", PURE)  # this and the next follow the rounding mode
NEARBYINT: Final = _define("nearbyint", "F -> F", PURE)
FMA: Final = _define("fma", "F F F -> F", PURE)
EXACT_MATHS: Final = {"trunc": ROUNDZERO} | {
    NAMES[op]: op for op in (FLOOR, CEIL, ROUND, ROUNDEVEN, RINT, NEARBYINT, FMA)
}
# These stand for calls that permit an approximation, and never fold: see Note [One answer].
APPROXIMATE_MATHS: Final = {
    name: _define(name, "F F -> F" if name in ("pow", "atan2") else "F -> F", PURE)
    for name in """exp exp2 exp10 expm1 log log2 log10 log1p pow sin cos tan asin acos atan atan2
    sinh cosh tanh asinh acosh atanh erf erfc""".split()
}
MATHS_NAMES: Final = {op: name for name, op in (EXACT_MATHS | APPROXIMATE_MATHS).items()}

# Conversions.
TRUNC: Final = _define("trunc", "I -> J", PURE, _same_bits)
ZEXT: Final = _define("zext", "I -> J", PURE, _same_bits)
SEXT: Final = _define("sext", "I -> J", PURE, a.signed_fold(lambda x, _: x))
BITCAST: Final = _define("bitcast", "T -> U", PURE, _same_bits)
PTRTOINT: Final = _define("ptrtoint", "ptr -> i64", PURE, _same_bits)
INTTOPTR: Final = _define("inttoptr", "i64 -> ptr", PURE, _same_bits)
FPEXT: Final = _define("fpext", "F -> G", PURE, _same_float)
FPTRUNC: Final = _define("fptrunc", "F -> G", PURE, _same_float)
FPTOSI: Final = _define("fptosi", "F -> I", PURE, a.float_fold(lambda x, _: math.trunc(x)))
FPTOUI: Final = _define("fptoui", "F -> I", PURE, a.float_fold(lambda x, _: math.trunc(x)))
SITOFP: Final = _define("sitofp", "I -> F", PURE, a.integer_to_float_fold(is_signed=True))
UITOFP: Final = _define("uitofp", "I -> F", PURE, a.integer_to_float_fold(is_signed=False))
# After lowering, these three take a wide float to and from two i64s, and a vector to and from two of half its lanes.
JOIN: Final = _define("join", "U U -> T", PURE)
LOW_HALF: Final = _define("low_half", "T -> U", PURE, _same_bits)
HIGH_HALF: Final = _define("high_half", "T -> U", PURE, a.unsigned_fold(lambda x, _: x >> 64))

# Across the lanes of vectors: see Note [Vectors].
_ACROSS: Final = PURE | ACROSS_LANES
SPLAT: Final = _define("splat", "lane -> V", _ACROSS, _same_bits)
BUILD: Final = _define("build", "lane* -> V", _ACROSS)
LANE: Final = _define("lane", "V -> lane", _ACROSS, _same_bits, carries=int)  # aux: its index
# aux: for each lane of the result, an index into both operands side by side, or None if any value will do.
SHUFFLE: Final = _define("shuffle", "V V -> X", _ACROSS, carries=tuple)
ANY: Final = _define("any", "V -> i1", _ACROSS, _same_bits)  # whether a mask holds in some lane
PARTIAL_SUMS: Final = _define("partial_sums", "V -> X", _ACROSS)  # fewer integers, with the same total
# One of the target's instructions, on scalars or vectors: see Note [Target intrinsics]. A `str` is its form's name.
INTRINSIC: Final = _define("intrinsic", "any* -> T", _ACROSS, carries=TargetOperation | str)

# Only legalisation makes these, and only where the processor has them.
SIGNS: Final = _define("signs", "V -> i64", _ACROSS)  # a bit for each lane of a mask, and garbage above those
SMIN: Final = _define("smin", "I I -> I", PURE | COMMUTES, a.signed_fold(min))
SMAX: Final = _define("smax", "I I -> I", PURE | COMMUTES, a.signed_fold(max))
UMIN: Final = _define("umin", "I I -> I", PURE | COMMUTES, a.unsigned_fold(min))
UMAX: Final = _define("umax", "I I -> I", PURE | COMMUTES, a.unsigned_fold(max))
FMIN: Final = _define("fmin", "F F -> F", PURE, a.float_fold(lambda x, y: x if x < y else y))
FMAX: Final = _define("fmax", "F F -> F", PURE, a.float_fold(lambda x, y: x if y < x else y))
FSCALE: Final = _define("fscale", "F F -> F", PURE)  # the first times 2 to the power of the second, which is whole
FEXPONENT: Final = _define("fexponent", "F -> F", PURE)  # floor(log2 |x|)
FMANTISSA: Final = _define("fmantissa", "F -> F", PURE)  # scaled to lie from 3/4 to 3/2; of a negative number, a NaN
ABS: Final = _define("abs", "I -> I", PURE, a.signed_fold(lambda x, _: abs(x)))
UAVG: Final = _define("uavg", "I I -> I", PURE | COMMUTES, a.unsigned_fold(lambda x, y: x + y + 1 >> 1))
SADD_SAT: Final = _define("sadd_sat", "I I -> I", PURE | COMMUTES, a.saturating_fold(operator.add, is_signed=True))
UADD_SAT: Final = _define("uadd_sat", "I I -> I", PURE | COMMUTES, a.saturating_fold(operator.add, is_signed=False))
SSUB_SAT: Final = _define("ssub_sat", "I I -> I", PURE, a.saturating_fold(operator.sub, is_signed=True))
USUB_SAT: Final = _define("usub_sat", "I I -> I", PURE, a.saturating_fold(operator.sub, is_signed=False))
ONLY_ON_VECTORS: Final = range(SIGNS, len(NAMES))  # all of those, which no target selects for scalars

# Memory. The address comes first, and `value` is the alignment.
LOAD: Final = _define("load", "ptr -> T", TRAPS, carries=AccessTag | None)
STORE: Final = _define("store", "ptr T -> void", EFFECT, carries=AccessTag | None)
# These touch only the lanes that their mask chooses, and load zero into the others.
MASKED_LOAD: Final = _define("masked_load", "ptr mask -> V", EFFECT)
MASKED_STORE: Final = _define("masked_store", "ptr V mask -> void", EFFECT)
COMPRESS_STORE: Final = _define("compress_store", "ptr V mask -> void", EFFECT)  # the chosen lanes, side by side
# Each lane is at the address plus a signed index, of 32 or 64 bits, times `aux`. Of equal ones the last is stored.
GATHER: Final = _define("gather", "ptr X mask -> V", EFFECT, carries=int)
SCATTER: Final = _define("scatter", "ptr X V mask -> void", EFFECT, carries=int)
# The rest are on whole values.
ORDERED_LOAD: Final = _define("ordered_load", "ptr -> T", EFFECT, carries=str)  # aux: an atomic ordering, or "volatile"
ORDERED_STORE: Final = _define("ordered_store", "ptr T -> void", EFFECT, carries=str)  # aux: the same
ATOMIC_UPDATE: Final = _define(
    "atomic_update", "ptr T -> T", EFFECT, carries=str
)  # gives the old value; aux: LLVM's name of the operation
COMPARE_EXCHANGE: Final = _define(
    "compare_exchange", "ptr T T -> T", EFFECT
)  # address, expected, new; gives the old value
FENCE: Final = _define("fence", "-> void", EFFECT, carries=str)  # aux: the ordering
MEMCPY: Final = _define(
    "memcpy", "ptr ptr i64 -> void", EFFECT, carries=bool
)  # destination, source, length; aux: whether it is volatile
MEMMOVE: Final = _define("memmove", "ptr ptr i64 -> void", EFFECT, carries=bool)
MEMSET: Final = _define("memset", "ptr i8 i64 -> void", EFFECT, carries=bool)
BULK: Final = frozenset([MEMCPY, MEMMOVE, MEMSET])

# Calls and the stack.
CALL: Final = _define("call", "ptr any* -> void", EFFECT, carries=CallSite)  # callee, then the leaves of the arguments
LANDING_PAD: Final = _define("landing_pad", "-> void", EFFECT, carries=Clauses)  # first in its block
OUTGOING: Final = _define("outgoing", "-> ptr", EFFECT)  # the address of the next call's stack arguments
ALLOCA: Final = _define("alloca", "i64 -> ptr", EFFECT)  # value: the alignment
STACK_SAVE: Final = _define("stack_save", "-> ptr", EFFECT)
STACK_RESTORE: Final = _define("stack_restore", "ptr -> void", EFFECT)
VA_START: Final = _define("va_start", "ptr -> void", EFFECT)
VA_COPY: Final = _define("va_copy", "ptr ptr -> void", EFFECT)
VA_ARG: Final = _define("va_arg", "ptr -> T", EFFECT)
FRAME_ADDRESS: Final = _define("frame_address", "-> ptr", EFFECT)  # value: how many frames up
RETURN_ADDRESS: Final = _define("return_address", "-> ptr", EFFECT)  # value: how many frames up
SET_JUMP: Final = _define("set_jump", "ptr -> i32", EFFECT)  # the builtin setjmp
LONG_JUMP: Final = _define("long_jump", "ptr -> void", EFFECT)
OPAQUE: Final = _define("opaque", "T -> T", EFFECT)  # gives its input, and hides that it does
BARRIER: Final = _define("barrier", "any* -> void", EFFECT)  # uses its inputs and all of memory, and emits nothing
ASSEMBLY: Final = _define("assembly", "any* -> void", EFFECT, carries=InlineAssembly)  # see Note [Inline assembly]
ROUNDING_MODE: Final = _define("rounding_mode", "-> i32", EFFECT)  # as C's FLT_ROUNDS
TRAP: Final = _define("trap", "-> void", EFFECT)  # value: 1 for a breakpoint, which may be continued from
MACHINE: Final = _define("machine", "any* -> any", EFFECT, carries=TargetOperation | str)  # an INTRINSIC with effects

# Terminators. No block is the successor of another twice.
JUMP: Final = _define("jump", "-> void", ENDS_BLOCK)
BRANCH: Final = _define(
    "branch", "i1 -> void", ENDS_BLOCK, carries=float | None
)  # to the first successor if true; aux: its probability, or None
SWITCH: Final = _define(
    "switch", "I -> void", ENDS_BLOCK, carries=dict
)  # aux: {value: successor's index}, or Cases; the default is the first
TABLE: Final = _define(
    "table", "i64 -> void", ENDS_BLOCK, carries=dict
)  # a lowered switch; aux: the same, for each i64 from zero in order
INDIRECT: Final = _define("indirect", "ptr -> void", ENDS_BLOCK)
RETURN: Final = _define("return", "any* -> void", ENDS_BLOCK)
UNREACHABLE: Final = _define("unreachable", "-> void", ENDS_BLOCK)
INVOKE: Final = _define(
    "invoke", "ptr any* -> void", ENDS_BLOCK | EFFECT, carries=CallSite
)  # a call; its results open the first successor
ASSEMBLY_GOTO: Final = _define("assembly_goto", "any* -> void", ENDS_BLOCK | EFFECT, carries=InlineAssembly)
RESUME: Final = _define("resume", "any* -> void", ENDS_BLOCK)
TAIL_CALL: Final = _define(
    "tail_call", "ptr any* -> void", ENDS_BLOCK | EFFECT, carries=CallSite
)  # a call that lowering has turned into a jump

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
IN_BOUNDS: Final = 32768  # a ptradd stays within its object, and so gives null only from null

# These permit a float result that is rounded otherwise.
CONTRACT: Final = 16  # a product and a sum may be fused
REASSOC: Final = 32  # sums and products may be taken in any order
APPROXIMATE: Final = 16384  # a call of a maths function may give an approximation

# These promise nothing, and only mark a node.
INCOMING: Final = 8  # the slot that is the function's own stack arguments
KEEP_ROLLED: Final = 64  # the branch that closes a loop which is not to be vectorised or unrolled
DEFINED: Final = 128  # a freeze of what is neither poison nor undefined: it only keeps the rules from looking
OUTSIDE_FRAME: Final = 1 << 20  # a coroutine's slot that only its ramp uses
IN_LINE: Final = 256  # a copy or a fill that must not call the C library

# These mark slots for the stack protector. The higher its flags, the nearer a slot is to the guard.
ADDRESS_TAKEN: Final = 512
HOLDS_ARRAY: Final = 1024
HOLDS_LARGE_ARRAY: Final = 2048
HOLDS_BUFFER: Final = 4096  # a large array of bytes
GUARD: Final = 8192
