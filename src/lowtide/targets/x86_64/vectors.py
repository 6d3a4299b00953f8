"""The selection rules for legal vectors. `features` says which operations a processor has.

An instruction's size is that of the longest vector that its rule's root takes or gives. The rules never mention loads
or broadcasts that an instruction can make itself: `vector_selector`, which has the helpers, folds those in.
"""

from functools import cache
from typing import Final

from lowtide.rules.matching import RuleTable
from lowtide.targets.x86_64.rules import CONDITION_RULES

# By the feature that they need, or that they are to go without. Among rules of one size the first that matches wins.
_RULES: Final = {
    "avx512f": """
# Masks. The bits of a register above a mask's own hold garbage.
({and or xor}:i1 x y)                    => (K{AND OR XOR} x y)
(and:i1 x (xor y -1))                    => (KANDN y x)
(xor:i1 x -1)                            => (KNOT x)
(xor:i1 (xor x y) -1)                    => (KXNOR x y)
(and:i1 m c@({eq ne slt sle ult ule foeq fone folt fole fueq fune fult fule ford funo} x y)) => (within m c)
(high_half:i1 m)                         => (KSHIFTR m (lanes self))
(join:i1 m n)                            => (KUNPCK{16 32 64} n m)    if (== (lanes self) {16 32 64})
(join:i1 m n)                            => (KOR (own_bits m) (KSHIFTL n (lanes m)))
(bitcast:i1 x)                           => (TO_MASK x)
(signs m:i1)                             => (FROM_MASK m)
({eq ne slt sle ult ule} x y)            => (compare_integers self)
({eq ne} (and x:{i8 i8} y) 0)            => (PTEST{NMB MB} x y)
({eq ne} (and x:{i16 i16} y) 0)          => (PTEST{NMW MW} x y)
({eq ne} (and x:{i32 i32} y) 0)          => (PTEST{NMD MD} x y)
({eq ne} (and x:{i64 i64} y) 0)          => (PTEST{NMQ MQ} x y)
(slt x:{i8 i16 i32 i64} 0)               => (PMOV{B W D Q}2M x)
(select m x y)                           => (blend_by_mask m x y)
(select:{i8 i16 i32 i64} m -1 0)         => (PMOVM2{B W D Q} m)
(add:{i8 i16 i32 i64} x (select m y 0))  => (update PADD{B W D Q} m x y)
(sub:{i8 i16 i32 i64} x (select m y 0))  => (update PSUB{B W D Q} m x y)
(masked_load p m)                        => (load_by_mask self)
(masked_store p x m)                     => (store_by_mask self)
(compress_store p x m)                   => (compress_store self)
(scatter p i x m)                        => (scatter self)

({and or xor} x y)                       => (logic self)
(mul:i64 x y)                            => (PMULLQ x y)    if (<= 0x100000000 (| (possible x) (possible y)))
({smin smax umin umax}:i64 x y)          => (P{MINS MAXS MINU MAXU}Q x y)
(rotl:{i32 i64} x y)                     => (PROLV{D Q} x y)
(rotl:{i32 i64} x (const c))             => (PROL{D Q}_i x (& c 63))
(fscale:{f32 f64} x n)                   => (SCALEF{PS PD} x n)
(fexponent:{f32 f64} x)                  => (GETEXP{PS PD} x)
(fmantissa:{f32 f64} x)                  => (GETMANT{PS PD} x 15)
(ctlz:{i32 i64} x)                       => (PLZCNT{D Q} x)
(trunc:{i8 i8 i8 i16 i16 i32} x:{i16 i32 i64 i32 i64 i64}) => (PMOV{WB DB QB DW QW QD} x)
(store p (trunc:{i8 i8 i8 i16 i16 i32} x:{i16 i32 i64 i32 i64 i64})) => (PMOV{WB DB QB DW QW QD}_m:x x (address p))    if (<= 16 (size x))
(join:{i16 i32} (trunc x) (trunc y))     => (truncate_both self)
({sitofp uitofp}:f32 x:i64)              => (CVT{QQ UQQ}2PS x)
({sitofp uitofp}:f64 x:i64)              => (CVT{QQ UQQ}2PD x)
(uitofp:{f32 f64} x:i32)                 => (CVTUDQ2{PS PD} x)
(fptoui:i32 x:{f32 f64})                 => (CVTT{PS PD}2UDQ x)
(fptosi:i64 x:{f32 f64})                 => (CVTT{PS PD}2QQ x)
(fptoui:i64 x:{f32 f64})                 => (CVTT{PS PD}2UQQ x)
""",
    "avx512vbmi": "(join:i8 (trunc x) (trunc y)) => (truncate_both self)",
    "avx512vpopcntdq": "(ctpop:{i32 i64} x) => (POPCNT{D Q} x)",
    "avx512bitalg": "(ctpop:{i8 i16} x) => (POPCNT{B W} x)",
    "-avx512f": """
(and x (xor y -1))                       => (PANDN y x)
(signs (slt x:{i8 i32 i64} 0))           => ({PMOVMSKB MOVMSKPS MOVMSKPD} x)
(select m x 0)                           => (PAND x m)
(select m 0 y)                           => (PANDN m y)
(select m -1 y)                          => (POR y m)
(join:{i8 i16 i32} (trunc x) (trunc y))  => (pack x y)    if (<= 16 (size x))
""",
    "avx2": """
(splat x)                                => (broadcast self)
(masked_load:{i32 f32 i64 f64} p m)      => (MASKMOV{PS PS PD PD} (own_lanes m) (address p))
(masked_store p x:{i32 f32 i64 f64} m)   => (MASKMOV{PS PS PD PD}_m x (own_lanes m) (address p))
(compress_store p x m)                   => (compress_by_permuting p x m)
(gather p i m)                           => (gather self)
(trunc x)                                => (pack_halves x)    if (== (size x) 32)
""",
    "fma": """
(fma x y z)                              => (fuse FMADD x y z)
(fma x y (fneg z))                       => (fuse FMSUB x y z)
(fma (fneg x) y z)                       => (fuse FNMADD x y z)
(fma x (fneg y) z)                       => (fuse FNMADD x y z)
(fadd.contract (fmul.contract x y) z)    => (fuse FMADD x y z)
(fsub.contract (fmul.contract x y) z)    => (fuse FMSUB x y z)
(fsub.contract z (fmul.contract x y))    => (fuse FNMADD x y z)
""",
    "avx": """
({foeq fone folt fole fueq fune fult fule ford funo} x y) => (compare_floats_in_lanes self)
(high_half x)                            => (EXTRACTF{128 64X4} x 1)    if (== (size x) {32 64})
(join x 0)                               => (FMOV:x x)    if (<= 16 (size x))
(join x y)                               => (INSERTF{128 64X4} x y 1)   if (== (size self) {32 64})
""",
    "sse4.1": """
({floor ceil roundzero roundeven rint nearbyint}:f32 x) => (ROUNDPS x {9 10 11 8 4 12})
({floor ceil roundzero roundeven rint nearbyint}:f64 x) => (ROUNDPD x {9 10 11 8 4 12})
(mul:i32 x y)                            => (PMULLD x y)    if (<= 0x8000 (| (possible x) (possible y)))
(mul:i32 (sext x:i16) (sext y:i16))      => (PMADDWD (PMOVZXWD x) (PMOVZXWD y))
(mul:i64 (sext x:i32) (sext y:i32))      => (PMULDQ (PMOVZXDQ x) (PMOVZXDQ y))
(smulh:i32 x y)                          => (SHUFFLE (SHUFPS (PMULDQ x y) (PMULDQ (SHUFFLE x 0x31) (SHUFFLE y 0x31)) 0xdd) 0xd8)
(eq x:i64 y)                             => (PCMPEQQ x y)
(select:{i8 i16 i32 f32 i64 f64} m x y)  => ({PBLENDVB PBLENDVB BLENDVPS BLENDVPS BLENDVPD BLENDVPD} m y x)
(zext:{i16 i32 i64 i32 i64 i64} x:{i8 i8 i8 i16 i16 i32}) => (PMOVZX{BW BD BQ WD WQ DQ} x)
(sext:{i16 i32 i64 i32 i64 i64} x:{i8 i8 i8 i16 i16 i32}) => (PMOVSX{BW BD BQ WD WQ DQ} x)
(build:{i8 i16 i32 i64} x y)             => (PINSR{B W D Q} (in_lane x) y 1)
(lane:{i8 i32 i64} x)                    => (PEXTR{B D Q} x (index self))    if (index self)
""",
    "-sse4.1": """
(mul:i32 (sext x:i16) (sext y:i16))      => (PUNPCKLWD (PMULLW x y) (PMULHW x y))
(zext (high_half x:{i8 i16 i32}))        => (PUNPCKH{BW WD DQ} x (FZERO))    if (== (size x) 16)
(sext (high_half x:{i8 i16}))            => (PSRA{W D}_i (PUNPCKH{BW WD} x x) {8 16})    if (== (size x) 16)
(sext (high_half x:i32))                 => (PUNPCKHDQ x (PSRAD_i x 31))    if (== (size x) 16)
""",
    "ssse3": """
(abs:{i8 i16 i32 i64} x)                 => (PABS{B W D Q} x)
(ctpop:i8 x)                             => (count_in_bytes x)
(ctpop:i16 x)                            => (PMADDUBSW (count_in_bytes x) (repeated 0x0101 2))
(ctpop:i32 x)                            => (PMADDWD (PMADDUBSW (count_in_bytes x) (repeated 0x0101 2)) (repeated 1 2))
(ctpop:i64 x)                            => (PSADBW (count_in_bytes x) (FZERO))
""",
    "": """
# Memory, and what costs nothing.
({load ordered_load} p)                  => (VLOAD (address p))       if (<= 16 (size self))
({load ordered_load} p)                  => (FLOAD:64 (address p))    if (== (size self) 8)
({load ordered_load} p)                  => (FLOAD:32 (address p))    if (== (size self) 4)
({load ordered_load} p)                  => (TO_SSE32 (MOVZX16 (address p)))
({store ordered_store} p x)              => (VSTORE x (address p))       if (<= 16 (size x))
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
(mul:i8 x y)                             => (POR (PAND (PMULLW x y) (repeated 0xff 2)) (PMULLW (PSRLW_i x 8) (PAND y (repeated 0xff00 2))))
(mul:i16 x y)                            => (PMULLW x y)
(mul:i32 x y)                            => (PMADDWD x y)    if (< (| (possible x) (possible y)) 0x8000)
(mul:i32 x y)                            => (PUNPCKLDQ (SHUFFLE (PMULUDQ x y) 8) (SHUFFLE (PMULUDQ (SHUFFLE x 0x31) (SHUFFLE y 0x31)) 8))
(mul:i64 x y)                            => (PMULUDQ (low_words x) (low_words y))    if (< (| (possible x) (possible y)) 0x100000000)
(mul:i64 x (const c))                    => (PSLLQ_i (PMULUDQ (low_words x) (repeated (>> c 32) 8)) 32)    if (not (& c 0xffffffff))
(mul:i64 x y)                            => (PADDQ (PMULUDQ x y) (PSLLQ_i (PMULUDQ (SHUFFLE x 0x31) y) 32))    if (< (possible y) 0x100000000)
(mul:i64 x y)                            => (PADDQ (PMULUDQ x y) (PSLLQ_i (PADDQ (PMULUDQ (SHUFFLE x 0x31) y) (PMULUDQ (SHUFFLE y 0x31) x)) 32))
({umulh smulh}:i16 x y)                  => ({PMULHUW PMULHW} x y)
(umulh:i32 x y)                          => (SHUFFLE (SHUFPS (PMULUDQ x y) (PMULUDQ (SHUFFLE x 0x31) (SHUFFLE y 0x31)) 0xdd) 0xd8)
({and or xor} x y)                       => ({PAND POR PXOR} x y)
({shl lshr ashr} x n)                    => (shift_lanes PS{LL RL RA} x n)
({smin smax umin umax}:i8 x y)           => (P{MINS MAXS MINU MAXU}B x y)
({smin smax umin umax}:i16 x y)          => (P{MINS MAXS MINU MAXU}W x y)
({smin smax umin umax}:i32 x y)          => (P{MINS MAXS MINU MAXU}D x y)
({fadd fsub fmul fdiv fmin fmax}:f32 x y) => ({ADD SUB MUL DIV MIN MAX}PS x y)
({fadd fsub fmul fdiv fmin fmax}:f64 x y) => ({ADD SUB MUL DIV MIN MAX}PD x y)
(fneg x)                                 => (PXOR x (repeated (<< 1 (- (width x) 1)) (/ (width x) 8)))
(fsqrt:{f32 f64} x)                      => (SQRT{PS PD} x)

# Masks that are vectors of integers.
(eq x:{i8 i16 i32} y)                    => (PCMPEQ{B W D} x y)
(eq x:i64 y)                             => (SHUFFLE (PCMPEQD x y) 0xa0)    if (< (| (possible x) (possible y)) 0x100000000)
(eq x:i64 y)                             => (both_halves (PCMPEQD x y))
(slt x:{i8 i16 i32 i64} y)               => (PCMPGT{B W D Q} y x)
(ule x:{i8 i16 i32} y)                   => (PCMPEQ{B W D} (PMINU{B W D} x y) x)
({foeq folt fole funo fune ford} x:f32 y) => (CMPPS x y {0 1 2 3 4 7})
({foeq folt fole funo fune ford} x:f64 y) => (CMPPD x y {0 1 2 3 4 7})
({fule fult} x:f32 y)                    => (CMPPS y x {5 6})
({fule fult} x:f64 y)                    => (CMPPD y x {5 6})
(select m x y)                           => (POR (PAND x m) (PANDN m y))
(signs x:{i8 i32 i64})                   => ({PMOVMSKB MOVMSKPS MOVMSKPD} x)

# Conversions.
(zext x:{i8 i16 i32})                    => (PUNPCKL{BW WD DQ} x (FZERO))
(sext x:{i8 i16})                        => (PSRA{W D}_i (PUNPCKL{BW WD} x x) {8 16})
(sext x:i32)                             => (PUNPCKLDQ x (PSRAD_i x 31))
(trunc:i32 x)                            => (SHUFFLE x 8)
(trunc x)                                => (pack x x)
(sitofp:{f32 f64} x)                     => (CVTDQ2{PS PD} x)
(fptosi x:{f32 f64})                     => (CVTT{PS PD}2DQ x)
({fpext fptrunc} x)                      => (CVT{PS2PD PD2PS} x)

# Across lanes.
(intrinsic)                              => (by_form self)
(shuffle)                                => (shuffle self)
(high_half x)                            => (SHUFFLE x 0xee)    if (== (size x) 16)
(high_half x)                            => (PSRLDQ_i x (size self))
(join x (undef))                         => x
(join:i32 (build x 0) 0)                 => (with_zeros x)
(join:f32 (build (load p) 0) 0)          => (FLOAD:32 (address p))
(build:f64 (load p) 0)                   => (FLOAD:64 (address p))
(build:i64 (zext x:i32) 0)               => (with_zeros x)
(build:i64 x 0)                          => (with_zeros x)
(join x y)                               => (PUNPCKL{WD DQ QDQ} x y)    if (== (size x) {2 4 8})
(build x (undef))                        => (in_lane x)
(build:{i8 i16 i32 f32 i64 f64} x y)     => (PUNPCKL{BW WD DQ DQ QDQ QDQ} (in_lane x) (in_lane y))
(splat:i8 x)                             => (SHUFFLE (TO_SSE32 (IMUL_i:32 (MOVZX8:32 x) 0x01010101)) 0)
(splat:i16 x)                            => (SHUFFLE (PSHUFLW (TO_SSE32 x) 0) 0)
(splat:{i32 f32 i64 f64} x)              => (SHUFFLE (in_lane x) {0 0 0x44 0x44})
(lane:float x)                           => x    if (not (index self))
(lane:{narrow i32 i64} x)                => (FROM_SSE{32 32 64} x)    if (not (index self))
(lane:i8 x)                              => (SHR_i:32 (PEXTRW x (/ (index self) 2)) 8)    if (% (index self) 2)
(lane:{i8 i16} x)                        => (PEXTRW x (/ (index self) {2 1}))
(lane:{i32 i64} x)                       => (FROM_SSE{32 64} (SHUFFLE x (* (index self) {1 14})))
(lane:{f32 f64} x)                       => (SHUFFLE x (* (index self) {1 14}))
""",
}

_CONDITIONS_ON_MASKS: Final = """
({eq ne} (and (signs m:i1) (const c)) 0) => (when {e ne} (test_mask m))    if (all (<= 8 (lanes m)) (== (+ c 1) (<< 1 (lanes m))))
({eq ne} t@(trunc (signs m:i1)) 0)       => (when {e ne} (test_mask m))    if (all (<= 8 (lanes m)) (== (width t) (lanes m)))
({eq ne} (signs m:i1) 0)                 => (when {e ne} (test_mask m))    if (== (lanes m) 64)
({eq ne} t@(intrinsic) 0)                => (test_intrinsic t {e ne})
"""

CONDITIONS: Final = RuleTable(_CONDITIONS_ON_MASKS + CONDITION_RULES, largest_first=True)


@cache
def rules_with(features: frozenset[str]) -> RuleTable:
    chosen = [key for key in _RULES if not key or (key[1:] not in features if key[0] == "-" else key in features)]
    return RuleTable("\n".join([_RULES[key] for key in chosen]), largest_first=True)
