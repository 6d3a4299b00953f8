"""The selection rules. `lowtide.codegen.select` describes their results, and `selector` has the helpers."""

from typing import Final

from lowtide.codegen.select import FREE_CONVERSIONS
from lowtide.rules.matching import RuleTable
from lowtide.targets.risc.selector import SHARED_RULES

_RULES: Final = """
# Integers.
({add ptradd sub and or xor} x (const c))       => (with_constant {ADD ADD SUB AND ORR EOR} x c)
({add ptradd sub and or xor mul} x y)           => ({ADD ADD SUB AND ORR EOR MUL} x y)
(xor:word x -1)                                 => (MVN x)
({and or xor}:word x (xor y -1))                => ({BIC ORN EON} x y)
({add ptradd} x (mul y z))                      => (MADD y z x)
(sub x (mul y z))                               => (MSUB y z x)
(ptradd x (sub 0 y))                            => (SUB x y)
(mul:word x (const c))                          => (ADD x x (log2 c) lsl)    if (all (< 2 c) (power_of_two (- c 1)))
(mul ({sext zext} x:i32) ({sext zext} y:i32))   => ({SMULL UMULL} x y)
(mul ({sext zext} x:i32) (const c))             => ({SMULL UMULL} x (in_register c))    if (< c 0x80000000)
(ptradd p (mul ({sext zext} x:i32) (const c)))  => ({SMADDL UMADDL} x (in_register c) p)    if (< c 0x80000000)
({umulh smulh udiv sdiv} x y)                   => ({UMULH SMULH UDIV SDIV} x y)
({urem srem} x y)                               => (MSUB ({UDIV SDIV} x y) y x)

# The second operand may be shifted or extended on its way in.
({add ptradd sub and or xor}:word x (shl y (const c)))   => ({ADD ADD SUB AND ORR EOR} x y c lsl)    if (< c (width y))
({add ptradd sub and or xor}:word x (lshr y (const c)))  => ({ADD ADD SUB AND ORR EOR} x y c lsr)    if (< c (width y))
({add ptradd sub and or xor}:word x (ashr y (const c)))  => ({ADD ADD SUB AND ORR EOR} x y c asr)    if (< c (width y))
({and or xor}:word x (rotl y (const c)))        => ({AND ORR EOR} x y (% (- 0 c) (width y)) ror)
({add ptradd sub} x (sext y:i32))               => ({ADD ADD SUB}_x x y sxtw)    if (not (is_const x))
({add ptradd sub} x (zext y:i32))               => ({ADD ADD SUB}_x x y uxtw)    if (not (is_const x))
({add ptradd sub} x (shl (sext y:i32) (const c))) => ({ADD ADD SUB}_x x y c sxtw)    if (<= c 4)
({add ptradd sub} x (shl (zext y:i32) (const c))) => ({ADD ADD SUB}_x x y c uxtw)    if (<= c 4)

# Shifts. The processor masks a count, so the code need not.
(shl x y)                                       => (LSL x y)
({lshr ashr} x y)                               => ({LSR ASR} (widen x {zero sign}) y)
(rotl x y)                                      => (ROR x (SUB (zero) y))
(rotl x (sub 0 y))                              => (ROR x y)
(rotl x (and (sub 0 y) (const c)))              => (ROR x y)    if (== c (- (width x) 1))
({shl lshr ashr}:word x (and y (const c)))      => ({LSL LSR ASR} x y)    if (== c (- (width x) 1))
({shl lshr ashr}:i64 x (zext y:i32))            => ({LSL LSR ASR} x y)
(shl x (const c))                               => (LSL_i x c)    if (all (< c (width x)) (< 1 (width x)))
({lshr ashr}:word x (const c))                  => ({LSR ASR}_i x c)    if (< c (width x))
(rotl:word x (const c))                         => (ROR_i x (% (- 0 c) (width x)))

# Bit fields. The immediate is the lowest bit, plus 256 times the count.
(and:word (lshr x (const c)) (const d))         => (UBFX x (+ c (* 256 (log2 (+ d 1)))))    if (all d (power_of_two (+ d 1)) (<= (+ c (log2 (+ d 1))) (width x)))
(shl:word (and x (const d)) (const c))          => (UBFIZ x (+ c (* 256 (log2 (+ d 1)))))   if (all d (power_of_two (+ d 1)) (<= (+ c (log2 (+ d 1))) (width x)))
(ashr:word (shl x (const c)) (const d))         => (SBFX x (+ (- d c) (* 256 (- (width x) d))))    if (all (<= c d) (< d (width x)))
(shl:word ({sext zext} x:i32) (const c))        => ({SBFIZ UBFIZ} x (+ c (* 256 32)))    if (<= c 32)
(bswap x)                                       => (REV x)
(ctlz x)                                        => (CLZ x)
(cttz x)                                        => (CLZ (RBIT x))
(ctpop x)                                       => (FMOV_to_integer:32 (ADDV (CNT (FMOV_from_integer x))))

# Conditions as values.
({eq ne ult ule slt sle} x y)                   => (CSET (flags self))
({foeq fune fone fueq folt fole fult fule ford funo} x y) => (CSET (flags self))
(select:i1 b x 0)                               => (AND b x)
(select:i1 b 1 x)                               => (ORR b x)
(select:int b x y)                              => (CSEL x y (flags b))
(select:word b x {1 -1})                        => ({CSINC CSINV} x (zero) (flags b))
(select:word b {1 -1} x)                        => ({CSINC CSINV} x (zero) (opposite (flags b)))
(select:word b x (add y 1))                     => (CSINC x y (flags b))
(select:word b (add y 1) x)                     => (CSINC x y (opposite (flags b)))
(add:word x (zext b@(ult _ _)))                 => (CSINC x x (opposite (flags b)))
(select:word b x (sub 0 y))                     => (CSNEG x y (flags b))
(select:word b (sub 0 y) x)                     => (CSNEG x y (opposite (flags b)))
(select:float b x y)                            => (FCSEL x y (flags b))

# Floats.
({fadd fsub fmul fdiv} x y)                     => ({FADD FSUB FMUL FDIV} x y)
(fadd.contract (fmul.contract x y) z)           => (FMADD x y z)
(fsub.contract z (fmul.contract x y))           => (FMSUB x y z)
(fsub.contract (fmul.contract x y) z)           => (FNMSUB x y z)
(fma x y z)                                     => (FMADD x y z)
(fma (fneg x) y z)                              => (FMSUB x y z)
(fma x y (fneg z))                              => (FNMSUB x y z)
({floor ceil roundzero round roundeven rint nearbyint} x) => (FRINT{M P Z A N X I} x)
({fneg fabs fsqrt} x)                           => ({FNEG FABS FSQRT} x)
(fpext:{f32 f64 f64} x:{f16 f16 f32})           => (FCVT_{sh dh ds} x)
(fptrunc:{f16 f16 f32} x:{f32 f64 f64})         => (FCVT_{hs hd sd} x)
({sitofp uitofp}:f32 x)                         => ({SCVTF UCVTF}_s:x x)
({sitofp uitofp}:f64 x)                         => ({SCVTF UCVTF}_d:x x)
({fptosi fptoui} x:f32)                         => ({FCVTZS FCVTZU}_s x)
({fptosi fptoui} x:f64)                         => ({FCVTZS FCVTZU}_d x)
(bitcast x:int)                                 => (FMOV_from_integer x)
({bitcast low_half} x)                          => (FMOV_to_integer x)
(high_half x)                                   => (FMOV_from_top x)
(join x y)                                      => (FMOV_to_top (FMOV_from_integer:64 x) y)

# Atomics.
(atomic_update p x)                             => (ATOMIC_UPDATE (base p) x (operation self))
(compare_exchange p x y)                        => (COMPARE_EXCHANGE (base p) x y)
(fence)                                         => (DMB 11)

# Control and the stack.
(branch b)                                      => (branch b)
(branch ({eq ne} x 0))                          => (CB:x (widen x zero) {eq ne})
(branch ({eq ne} (and x (const c)) 0))          => (TB x (log2 c) {eq ne})    if (power_of_two c)
(branch (slt x 0))                              => (TB x (- (width x) 1) ne)
(branch (slt -1 x))                             => (TB x (- (width x) 1) eq)
(indirect p)                                    => (BR p)
(trap)                                          => (BRK 0xf000)    if (value self)
(trap)                                          => (BRK 1)
({frame_address return_address})                => (walk_frames self)
(machine)                                       => (by_name self)
"""

_CONDITIONS: Final = """
({eq ne ult ule} x y)                           => (compare {eq ne lo ls} x y zero)
({slt sle} x y)                                 => (compare {lt le} x y sign)
({ult ule slt sle} (const c) x)                 => (compare {hi hs gt ge} x c {zero zero sign sign})
({eq ne} (and:word x y) 0)                      => (when {eq ne} (TST:x x y))
({eq ne} (and x (const c)) 0)                   => (when {eq ne} (test_mask x c))

# Two conditions in one, by a conditional compare.
(and:i1 a b)                                    => (chain self a b all)
(or:i1 a b)                                     => (chain self a b any)
(select:i1 a b 0)                               => (chain self a b all)
(select:i1 a 1 b)                               => (chain self a b any)

# An unordered result sets carry and overflow. To tell "equal or unordered", equal sets overflow too.
({foeq fune folt fole fult fule ford funo} x y) => (when {eq ne mi ls lt le vc vs} (FCMP:x x y))
({foeq fune folt fole fult fule ford funo} x 0) => (when {eq ne mi ls lt le vc vs} (FCMP_zero:x x))
({folt fole fult fule} 0 x)                     => (when {gt ge hi pl} (FCMP_zero:x x))
({fone fueq} x y)                               => (when {vc vs} (FCMP:x x y) (FCCMP:x x y 1 ne))
"""

_OVERFLOWS: Final = """
(xor (slt (add:word x y) x) (slt y 0))          => (when vs (CMN:x x y))
(xor (slt (sub:word x y) x) (slt 0 y))          => (when vs (CMP:x x y))
"""

OVERFLOWS: Final = RuleTable(_OVERFLOWS)
RULES: Final = RuleTable(FREE_CONVERSIONS + SHARED_RULES + _RULES, largest_first=True)
CONDITIONS: Final = RuleTable(_CONDITIONS, largest_first=True)
