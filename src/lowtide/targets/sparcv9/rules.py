"""The selection rules. `lowtide.codegen.select` describes their results, and `selector` has the helpers."""

from typing import Final

from lowtide.codegen.select import FREE_CONVERSIONS
from lowtide.rules.matching import RuleTable
from lowtide.targets.risc.selector import SHARED_RULES

_RULES: Final = """
# Integers. All arithmetic is done at 64 bits.
({add ptradd sub and or xor mul} x (const c))   => (with_constant {ADD ADD SUB AND OR XOR MULX} x c)
({add ptradd sub and or xor mul} x y)           => ({ADD ADD SUB AND OR XOR MULX} x y)
({and or xor}:word x (xor y -1))                => ({ANDN ORN XNOR} x y)
(ptradd x (sub 0 y))                            => (SUB x y)
(and:i64 x 0xffffffff)                          => (SRL_i:32 x 0)
({udiv sdiv} x y)                               => ({UDIVX SDIVX} (extend x {zero sign}) (extend y {zero sign}))
(udiv x (const c))                              => (UDIVX_i (extend x zero) c)    if (< c 4096)
(sdiv x (const c))                              => (SDIVX_i (extend x sign) c)    if (fits (signed c) 13)
(ctpop x)                                       => (POPC (extend x zero))

# Shifts. The processor masks a count, so the code need not.
(shl x y)                                       => (SLL x y)
({lshr ashr} x y)                               => ({SRL SRA} (widen x {zero sign}) y)
({shl lshr ashr}:word x (and y (const c)))      => ({SLL SRL SRA} x y)    if (== c (- (width x) 1))
({shl lshr ashr}:i64 x (zext y:i32))            => ({SLL SRL SRA} x y)
(shl x (const c))                               => (SLL_i x c)    if (all (< c (width x)) (< 1 (width x)))
({lshr ashr}:word x (const c))                  => ({SRL SRA}_i x c)    if (< c (width x))
(rotl x y)                                      => (OR (SLL x y) (SRL x (SUB (zero) y)))
(rotl:word x (const c))                         => (OR (SLL_i x (% c (width x))) (SRL_i x (% (- 0 c) (width x))))

# Conditions as values.
({eq ne ult ule slt sle} x y)                   => (MOVCC_i (zero) 1 (flags self))
({eq ne} x:long 0)                              => (MOVR_i (zero) x 1 (on_register {z nz}))
({foeq fune fone fueq folt fole fult fule ford funo} x y) => (MOVCC_i (zero) 1 (flags self))
(select:i1 b x 0)                               => (AND b x)
(select:i1 b 1 x)                               => (OR b x)
(select:int b x y)                              => (MOVCC y x (flags b))
(select:int b (const c) y)                      => (MOVCC_i y c (flags b))               if (fits (signed c) 11)
(select:int b x (const c))                      => (MOVCC_i x c (opposite (flags b)))    if (fits (signed c) 11)
(select:int ({eq ne} v:long 0) x y)             => (MOVR y v x (on_register {z nz}))
(select:int (slt v:long 0) x y)                 => (MOVR y v x (on_register lz))
(select:float b x y)                            => (FMOVCC y x (flags b))

# Floats. Bits pass between the banks through memory.
({fadd fsub fmul fdiv} x y)                     => ({FADD FSUB FMUL FDIV} x y)
({fneg fabs fsqrt} x)                           => ({FNEG FABS FSQRT} x)
({fpext fptrunc} x)                             => ({FSTOD FDTOS} x)
(sitofp:{f32 f32 f64 f64} x:{i32 i64 i32 i64})  => (F{I X I X}TO{S S D D} (to_float x))
(fptosi:{i32 i64 i32 i64} x:{f32 f32 f64 f64})  => (from_float self (F{S S D D}TO{I X I X} x))
(bitcast x:int)                                 => (to_float x)
({bitcast high_half} x:anyfloat)                => (from_float self x)
(bitcast:{word float} (load p))                 => ({LDR FLDR} (address p))
(low_half x)                                    => (from_float self (LOW_HALF x))
(bitcast ({low_half high_half} x))              => ({LOW_HALF FMOV} x)
(join x y)                                      => (JOIN (to_float x) (to_float y))

# Atomics. Linux runs in total store order, where only a load may pass a store.
(compare_exchange p x y)                        => (CAS y p x)
(fence)                                         => (fence self)
(machine)                                       => (by_name self)

# Control and the stack.
(branch b)                                      => (branch b)
(branch ({eq ne} x 0))                          => (B_register (extend x zero) (on_register {z nz}))    if (!= (width x) 32)
(branch ({eq ne} x:i32 0))                      => (branch_on_word {z nz} {e ne} x)
(branch (slt x:long {0 1}))                     => (B_register x (on_register {lz lez}))
(branch (slt {0 -1} x:long))                    => (B_register x (on_register {gz gez}))
(indirect p)                                    => (JUMP p)
(trap)                                          => (TRAP 1)    if (value self)
(trap)                                          => (TRAP 5)
({frame_address return_address})                => (walk_frames self)
"""

_CONDITIONS: Final = """
({eq ne ult ule} x y)                           => (compare {e ne cs leu} x y zero)
({slt sle} x y)                                 => (compare {l le} x y sign)
({ult ule slt sle} (const c) x)                 => (compare {gu cc g ge} x c {zero zero sign sign})
({eq ne} (and:word x y) 0)                      => (on_integers {e ne} x (TST x y))
({eq ne} (and x (const c)) 0)                   => (on_integers {e ne} x (TST_i x (value c)))    if (< c 4096)
({foeq fune fone fueq folt fole fult fule ford funo} x y) => (on_floats {e ne lg ue l le ul ule o u} (FCMP:x x y))
"""

RULES: Final = RuleTable(FREE_CONVERSIONS + SHARED_RULES + _RULES, largest_first=True)
CONDITIONS: Final = RuleTable(_CONDITIONS, largest_first=True)
