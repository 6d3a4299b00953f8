"""The selection rules. `lowtide.codegen.select` describes their results, and `selector` has the helpers.

An i1 is held as 0 or 1 in the low byte of a register.
"""

from functools import cache
from typing import Final

from lowtide.codegen.select import FREE_CONVERSIONS
from lowtide.rules.matching import RuleTable

_RULES: Final = """
# Memory. A load is folded only into an instruction that reads just its bytes.
({load ordered_load}:i1 p)      => (MOVZX8 (address p))
({load ordered_load}:i8 p)      => (MOVZX8 (address p))
({load ordered_load}:i16 p)     => (MOVZX16 (address p))
({load ordered_load}:word p)    => (MOV (address p))
({load ordered_load}:float p)   => (FLOAD (address p))
({load ordered_load}:f128 p)    => (VLOAD (address p))
(store p x:ptr)                 => (store_pointer p x)
(store p x:int)                 => (MOV_m:x x (address p))
(store p x:float)               => (FSTORE:x x (address p))
(store p l@(lane:word x))       => (FSTORE:l x (address p))    if (not (index l))
(store p x:f128)                => (VSTORE x (address p))
(store p (const c))             => (MOV_mi:c c (address p))    if (all (<= (width c) 64) (fits (signed c) 32))
(ordered_store p x)             => (ordered_store self)
(store p a@({add sub and or xor} (load p) x))         => ({ADD SUB AND OR XOR}_m:a x (address p))     if (< 1 (width a))
(store p a@({add and or xor} (load p) (const c)))     => ({ADD AND OR XOR}_mi:a c (address p))        if (all (< 1 (width a)) (fits (signed c) 32))

# Integers.
({add sub mul}:i1 x y)                   => ({XOR XOR AND} x y)
(mul:i64 x y)                            => (product self)
({add sub and or xor mul} x y)           => ({ADD SUB AND OR XOR IMUL} x y)
({add sub and or xor mul}:word x (load p)) => ({ADD SUB AND OR XOR IMUL} x (address p))
({add sub mul}:i1 x (const c))           => ({XOR XOR AND}_i x c)
({add sub and or xor mul} x (const c))   => ({ADD SUB AND OR XOR IMUL}_i x c)    if (fits (signed c) 32)
(sub 0 x)                                => (NEG x)       if (< 1 (width x))
(xor x -1)                               => (NOT x)       if (< 1 (width x))
(and:word x {0xff 0xffff})               => ({MOVZX8 MOVZX16} x)
(and:word (load p) {0xff 0xffff})        => ({MOVZX8 MOVZX16} (address p))
(and:i64 x 0xffffffff)                   => (MOV:32 x)
(zext t@(trunc s@(signs x)))             => s    if (all (< 1 (width x)) (<= 16 (size x)) (== (width t) (lanes x)))
(and s@(signs x) (const c))              => s    if (all (< 1 (width x)) (<= 16 (size x)) (== (+ c 1) (<< 1 (lanes x))))
(mul:word x {6 10 12 18 20 24 36 40 72}) => (SHL_i (LEA (scaled x x {2 4 2 8 4 2 8 4 8} 0)) {1 1 2 1 2 3 2 3 3})
(add:word (mul x {3 5 9}) (const c))     => (LEA (scaled x x {2 4 8} (signed c)))    if (fits (signed c) 32)
(mul:word x {3 5 9})                     => (LEA (scaled x x {2 4 8} 0))
(add:word x (shl y {1 2 3}))             => (LEA (scaled x y {2 4 8} 0))
(add:word (add x y) (const c))           => (LEA (scaled x y 1 (signed c)))    if (fits (signed c) 32)
({add sub}:word x (zext b@(ult y:word _))) => (with_carry self x b)
(ptradd p (sub 0 x))                     => (SUB p x)
(ptradd p x)                             => (pointer self)
(umulh:i64 x y)                          => (product self)
({umulh smulh} x y)                      => ({MUL_wide IMUL_wide}.1 x y)
({udiv urem} x y)                        => (DIV.{0 1} x (MOV_unsigned 0) y)
({sdiv srem} x y)                        => (IDIV.{0 1} x (SAR_i x (- (width x) 1)) y)

# The processor masks a shift's count, so the code need not.
({shl lshr ashr rotl} x y)               => ({SHL SHR SAR ROL} x (count x y))
(rotl:word x (sub 0 y))                  => (ROR x y)
(rotl:word x (and (sub 0 y) (const c)))  => (ROR x y)    if (== c (- (width x) 1))
({shl lshr ashr rotl} x (const c))       => ({SHL SHR SAR ROL}_i x (& c 63))
(trunc:{i8 i16} (or (shl x (const c)) (lshr x (const d)))) => (ROL_narrow (low_bits self x) c)    if (all (<= (possible x) (ones self)) (== (+ c d) (width self)))
(or:{i8 i16} (shl x (const c)) (trunc (lshr (zext x) (const d)))) => (ROL_narrow x c)    if (== (+ c d) (width x))
(shl:word x 1)                           => (ADD x x)
(bswap x)                                => (BSWAP x)
(cttz.nonzero x)                         => (BSF x)
(ctlz.nonzero x)                         => (XOR_i (BSR x) (- (width x) 1))
(cttz x)                                 => (BSF_or (MOV_unsigned (width x)) x)
(ctlz x)                                 => (XOR_i (BSR_or (MOV_unsigned (- (* 2 (width x)) 1)) x) (- (width x) 1))

# Extensions. An instruction that writes 32 bits clears the rest.
(trunc:i1 x)                             => (AND_i x 1)
(zext (load:{i1 i8 i16 i32} p))          => ({MOVZX8 MOVZX8 MOVZX16 MOV}:32 (address p))
(zext x)                                 => (zero_extend x)
(sext x:i1)                              => (NEG (MOVZX8 x))
(sext x:{i8 i16 i32})                    => ({MOVSX8 MOVSX16 MOVSX32} x)
(sext (load:{i8 i16 i32} p))             => ({MOVSX8 MOVSX16 MOVSX32} (address p))

# Conditions as values.
({eq ne ult ule slt sle} x y)            => (SET (flags self))
({fone fueq folt fole fult fule ford funo} x y) => (SET (flags self))
({foeq fune} x y)                        => ({AND OR} (SET (when {e ne} (compare_floats x y))) (SET {np p}))
(select:i1 b x 0)                        => (AND b x)
(select:i1 b 1 x)                        => (OR b x)
(select:int b x y)                       => (CMOV y x (flags b))
(select:word (slt x 0) (sub 0 x) x)      => (CMOV (NEG x) x s)
(select:f32 b x y)                       => (TO_SSE32 (CMOV (FROM_SSE32 y) (FROM_SSE32 x) (flags b)))
(select:f64 b x y)                       => (TO_SSE64 (CMOV (FROM_SSE64 y) (FROM_SSE64 x) (flags b)))
(select:float (folt x y) {x y} {y x})    => ({FMIN FMAX} {x y} {y x})
(select:float ({foeq folt fole funo fune ford} a b) x y) => (blend (FTEST a b {0 1 2 3 4 7}) x y)    if (== (width a) (width x))
(select:float ({fule fult} a b) x y)     => (blend (FTEST b a {5 6}) x y)    if (== (width a) (width x))

# Floats.
({fadd fsub fmul fdiv}:float x y)        => ({FADD FSUB FMUL FDIV} x y)
({fadd fsub fmul fdiv}:float x (load p)) => ({FADD FSUB FMUL FDIV} x (address p))
({fadd fsub fmul fdiv}:float x (const c)) => ({FADD FSUB FMUL FDIV} x (pooled c))
(fsqrt:float x)                          => (FSQRT x)
(fneg:float x)                           => (FXOR x (bits x (sign_bit x)))
(fabs:float x)                           => (FAND x (bits x (- (sign_bit x) 1)))
(fpext:f64 x:f32)                        => (TO_DOUBLE x)
(fptrunc:f32 x:f64)                      => (TO_SINGLE x)
(sitofp:{f32 f64} x)                     => (INT_TO_{SINGLE DOUBLE}:x (FZERO) x)
(fptosi x:{f32 f64})                     => ({SINGLE DOUBLE}_TO_INT x)
(bitcast:{f16 bf16} x:{bf16 f16})        => x
(bitcast x:{i16 i32 i64 f16 bf16 f32 f64}) => ({TO TO TO FROM FROM FROM FROM}_SSE{32 32 64 32 32 32 64} x)
(join x y)                               => (PUNPCKLQDQ (TO_SSE64 x) (TO_SSE64 y))
(low_half x)                             => (FROM_SSE64 x)
(high_half x)                            => (FROM_SSE64 (SHUFFLE x 0xee))

# An 80-bit float waits in an SSE register, and visits the x87 for each operation.
({fadd fsub fmul fdiv}:f80 x y)          => (pop self ({FADDP FSUBP FMULP FDIVP} (push x) (push y)))
({fsqrt fneg fabs}:f80 x)                => (pop self ({FSQRT80 FCHS FABS} (push x)))
({fpext sitofp}:f80 x)                   => (pop self (push x))
({fptrunc fptosi} x:f80)                 => (pop self (push x))

# Atomics.
(atomic_update p x)                      => (atomic_update self)
(compare_exchange p x y)                 => (CMPXCHG y x (address p))
(fence)                                  => (fence self)

# Control and the stack.
(branch b)                               => (JCC (flags b))
(branch ({foeq fune} x y))               => (JCC (when {equal unequal} (compare_floats x y)))
(table x)                                => (jump_through_table self)
(indirect p)                             => (JMP_indirect p)
(indirect (load p))                      => (JMP_indirect (address p))
(trap)                                   => (INT3)    if (value self)
(trap)                                   => (UD2)
(alloca x)                               => (allocate x)
(stack_save)                             => (MOV (stack_pointer))
(stack_restore p)                        => (set_stack_pointer p)
({frame_address return_address})         => (walk_frames self)
({set_jump long_jump} p)                 => ({SET_JUMP LONG_JUMP} p)
(machine)                                => (by_name self)
"""

# Among rules of one size, these come first.
_BY_FEATURE: Final = {
    "popcnt": "(ctpop x) => (POPCNT x)",
    "lzcnt": "(ctlz x) => (LZCNT x)",
    "bmi": """
(cttz x)                                 => (BSF x)
(and:word x (xor y -1))                  => (ANDN y x)
(and:word x (add x -1))                  => (BLSR x)
(and:word x (sub 0 x))                   => (BLSI x)
""",
    "bmi2": """
({shl lshr ashr} x y)                    => ({SHLX SHRX SARX} (count x y) x)
(rotl:word x (const c))                  => (RORX x (& (- 0 c) (- (width x) 1)))
(and:word x ({add xor} (shl {1 -1} y) -1)) => (BZHI y x)
""",
    "sse4.1": """
({floor ceil roundzero roundeven rint nearbyint}:f32 x) => (ROUNDSS x x {9 10 11 8 4 12})
({floor ceil roundzero roundeven rint nearbyint}:f64 x) => (ROUNDSD x x {9 10 11 8 4 12})
""",
    "f16c": """
# These convert four lanes. The other three are cleared, so that they raise no exceptions.
(fpext:f32 x:f16)                        => (FROM_HALF (TO_SSE32 (MOVZX16 (FROM_SSE32 x))))
(fptrunc:f16 x:f32)                      => (TO_HALF (TO_SSE32:32 (FROM_SSE32:32 x)) 4)
""",
    "fma": """
(fma x y z)                                                => (fuse FMADD x y z)
(fma x y (fneg z))                                         => (fuse FMSUB x y z)
(fma (fneg x) y z)                                         => (fuse FNMADD x y z)
({fadd fsub}.contract:float (fmul.contract x y) z)         => (fuse {FMADD FMSUB} x y z)
({fadd fsub}.contract:float (fmul.contract x y) (const c)) => (fuse {FMADD FMSUB} x y c)
(fsub.contract:float z (fmul.contract x y))                => (fuse FNMADD x y z)
""",
}

CONDITION_RULES: Final = """
({slt sle} x:i1 y)                       => (when {a ae} (CMP:x x y))
({slt sle} x:i1 (const c))               => (when {a ae} (CMP_i:x x c))
({slt sle} (const c) x:i1)               => (when {b be} (CMP_i:x x c))
({eq ne ult ule slt sle} x y)            => (when {e ne b be l le} (CMP:x x y))
({eq ne ult ule slt sle} x (load p))     => (when {e ne b be l le} (CMP:x x (address p)))    if (< 1 (width x))
({ult ule slt sle} (load p) x)           => (when {a ae g ge} (CMP:x x (address p)))         if (< 1 (width x))
({eq ne slt} x 0)                        => (when {e ne s} (TEST:x x x))                     if (< 1 (width x))
(slt {0 -1} x)                           => (when {g ns} (TEST:x x x))                       if (< 1 (width x))
({eq ne ult ule slt sle} x (const c))    => (when {e ne b be l le} (CMP_i:x x c))            if (fits (signed c) 32)
({ult ule slt sle} (const c) x)          => (when {a ae g ge} (CMP_i:x x c))                 if (fits (signed c) 32)
({eq ne ult ule slt sle} (load p) (const c)) => (when {e ne b be l le} (CMP_i:c c (address p))) if (all (< 1 (width c)) (fits (signed c) 32))
({ult ule slt sle} (const c) (load p))   => (when {a ae g ge} (CMP_i:c c (address p)))       if (all (< 1 (width c)) (fits (signed c) 32))
(trunc x)                                => (when ne (TEST_i:8 x 1))
({eq ne} (and x y) 0)                    => (when {e ne} (TEST:x x y))
({eq ne} (and x (const c)) 0)            => (when {e ne} (TEST_i:8 x c))                     if (< c 128)
({eq ne} (and x (const c)) 0)            => (when {e ne} (TEST_i:x x c))                     if (fits (signed c) 32)
({eq ne} (and (load p) (const c)) 0)     => (when {e ne} (TEST_i:c c (address p)))           if (fits (signed c) 32)
({eq ne} (and:word (lshr x y) 1) 0)      => (when {ae b} (BT:x y x))                         if (not (is_const y))

# An unordered result sets the zero, parity and carry flags.
({folt fole} x y)                        => (when {a ae} (compare_floats y x))
({fult fule fone fueq ford funo} x y)    => (when {b be ne e np p} (compare_floats x y))
({foeq fune} x x)                        => (when {np p} (compare_floats x x))
"""

_OVERFLOW_RULES: Final = """
(ult a@(add:word x y) x)                 => (carry_of a b)
(ule x a@(add:word x y))                 => (carry_of a ae)
(xor (slt a@(add:word x y) x) (slt y 0)) => (flags_of a o)
(xor (slt a@(sub:word x y) x) (slt 0 y)) => (flags_of a o)
(slt a@(add:word x (const c)) x)         => (flags_of a o)     if (< 0 (signed c))
(slt a@(add:word x (const c)) x)         => (flags_of a no)    if (< (signed c) 0)
(sle x a@(add:word x (const c)))         => (flags_of a no)    if (< 0 (signed c))
(sle x a@(add:word x (const c)))         => (flags_of a o)     if (< (signed c) 0)
({ne eq} (smulh:i64 x y) (ashr a@(mul x y) 63)) => (flags_of a {o no})
"""

OVERFLOWS: Final = RuleTable(_OVERFLOW_RULES)
CONDITIONS: Final = RuleTable(CONDITION_RULES, largest_first=True)


def rules_with(features: frozenset[str]) -> RuleTable:
    return _table_with(tuple([rules for feature, rules in _BY_FEATURE.items() if feature in features]))


@cache
def _table_with(added: tuple[str, ...]) -> RuleTable:
    return RuleTable("\n".join([FREE_CONVERSIONS, *added, _RULES]), largest_first=True)
