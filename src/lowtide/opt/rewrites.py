"""The algebraic rewrite rules. `lowtide.rules` describes the notation.

In a result, a number takes the type of the operand beside it. A conversion gives the type of the whole
match, or with `op:x` the type of `x`; `resize` and `signed_resize` convert either way, or not at all.
Constants are folded before any rule is tried, and each rule is a refinement in the sense of
Note [Poison, undef and freeze]. They serve vectors too: see Note [Vectors].
"""

from typing import Final

from lowtide.rules.matching import RuleTable

REWRITES: Final = RuleTable("""
# Identities.
({add sub or xor shl lshr ashr rotl ptradd} x 0) => x
({mul udiv sdiv} x 1)                      => x
({mul and umulh smulh} x 0)                => 0
({urem srem} x 1)                          => 0
({shl lshr ashr} 0 x)                      => 0
(and x -1)                                 => x
(or x -1)                                  => -1
({and or} x x)                             => x
({sub xor} x x)                            => 0
({add sub mul}:i1 x y)                     => ({xor xor and} x y)
({shl lshr ashr} x (const c))              => 0    if (<= (width x) c)

# Sums: constants move outwards, where they meet.
(sub.nsw x (const c))                      => (add.nsw x (- 0 c))    if (!= c (sign_bit c))
(sub x (const c))                          => (add x (- 0 c))
(add.nsw (add.nsw x (const c)) (const d))  => (add.nsw x (+ c d))    if (fits (+ (signed c) (signed d)) (width x))
(add (add x (const c)) (const d))          => (add x (+ c d))
(add (add x (const c)) (add y (const d)))  => (add (add x y) (+ c d))    if (not (fits (signed c) 32))
(add (sub (const c) x) (const d))          => (sub (+ c d) x)
(sub (const d) (add x (const c)))          => (sub (- d c) x)
(sub (const d) (sub (const c) x))          => (add x (- d c))
(sub (add x y) y)                          => x
(sub x (add x y))                          => (sub 0 y)
(sub x (sub x y))                          => y
(add (sub x y) y)                          => x
(add x (sub 0 y))                          => (sub x y)
(sub x (sub 0 y))                          => (add x y)
(sub 0 a@(sub x y))                        => (sub y x)    if (used_once a)
(sub (sub x y) x)                          => (sub 0 y)
(sub (add x y) (add x z))                  => (sub y z)
(add (xor x -1) (const c))                 => (sub (- c 1) x)
(sub -1 x)                                 => (xor x -1)

# Products and quotients.
(mul x -1)                                 => (sub 0 x)
(mul.nsw x (const c))                      => (shl.nsw x (log2 c))     if (all (power_of_two c) (< 0 (signed c)))
(mul x (const c))                          => (shl x (log2 c))         if (power_of_two c)
(mul (mul x (const c)) (const d))          => (mul x (* c d))
(mul (shl x (const c)) (const d))          => (mul x (<< d c))
(shl a@(mul x (const c)) (const d))        => (mul x (<< c d))         if (used_once a)
(mul:i64 (add x (const c)) (const d))      => (add (mul x d) (* c d))
(shl:i64 (add x (const c)) (const d))      => (add (shl x d) (<< c d))
(umulh x (const c))                        => (lshr x (- (width x) (log2 c)))    if (all (power_of_two c) (< 1 c))
(umulh x 1)                                => 0
(smulh x (const c))                        => (ashr x (- (width x) (log2 c)))    if (all (power_of_two c) (< 1 (signed c)))
(smulh x 1)                                => (ashr x (- (width x) 1))    if (< 1 (width x))
(udiv x (const c))                         => (lshr x (log2 c))        if (power_of_two c)
(urem x (const c))                         => (and x (- c 1))          if (power_of_two c)
({sdiv srem} x (const c))                  => ({udiv urem} x c)        if (all (non_negative x) (< 0 (signed c)))
({eq ne} (srem x (const c)) 0)             => ({eq ne} (and x (- c 1)) 0)    if (power_of_two c)

# Quotients that round down, as Python's do, correct those that round towards zero.
(and a@(slt (srem x (const c)) 0) (ne (and x (const d)) 0)) => a    if (all (power_of_two c) (== c (+ d 1)))
(select (slt r@(srem x (const c)) 0) (add r (const c)) r) => (and x (- c 1))    if (all (power_of_two c) (< 0 (signed c)))
(select (slt (srem x (const c)) 0) (add (sdiv x (const c)) -1) (sdiv x (const c))) => (ashr x (log2 c))    if (all (power_of_two c) (< 0 (signed c)))

# Bits.
({and or xor} ({and or xor} x (const c)) (const d)) => ({and or xor} x ({& | ^} c d))
(and x (const c))                          => 0    if (not (& (possible x) c))
(and x (const c))                          => x    if (not (& (possible x) (~ c)))
(and ({or xor} x y) (const c))             => (and x c)    if (not (& (possible y) c))
(and (sext x) (const c))                   => (and (zext x) c)    if (<= c (ones x))
(and (ashr x (const c)) (const d))         => (and (lshr x c) d)  if (<= d (>> (ones x) c))
({and or} x ({or and} x y))                => x
({and or} x a@({and or} x y))              => a
(xor x (xor x y))                          => y
({and or} x (xor x -1))                    => {0 -1}
(add (and x (const c)) (and x (const d)))  => (and x (| c d))    if (not (& c d))
(and (add x y) (const c))                  => (and x c)    if (all (not (& c (+ c 1))) (not (& (possible y) c)))
(and (zext a@(trunc x)) (const c))         => (and (resize x) (& c (ones a)))
(or (and x (const c)) (and x (const d)))   => (and x (| c d))
({and or xor} (zext x:i1) (zext y:i1))     => (zext ({and or xor} x y))
({shl lshr} ({shl lshr} x (const c)) (const d)) => ({shl lshr} x (+ c d))    if (< (+ c d) (width x))
({shl lshr} ({shl lshr} x (const c)) (const d)) => 0                         if (<= (width x) (+ c d))
(ashr (ashr x (const c)) (const d))        => (ashr x (min (+ c d) (- (width x) 1)))
(ashr x y)                                 => (lshr x y)    if (non_negative x)
(lshr x (const c))                         => 0             if (not (>> (possible x) c))
({lshr ashr} (shl.{nuw nsw} x y) y)        => x
(lshr (shl x (const c)) (const c))         => (and x (>> (ones x) c))
(shl ({lshr ashr} x (const c)) (const c))  => (and x (<< -1 c))
(lshr (or x y) (const c))                  => (lshr x c)    if (not (>> (possible y) c))
({or xor add}:word (shl x (const c)) (lshr x (const d))) => (rotl x c)    if (== (+ c d) (width x))
(bswap (bswap x))                          => x
(or:word (shl x y) (lshr x (sub (const c) y))) => (rotl x y)            if (== c (width x))
(or:word (lshr x y) (shl x (sub (const c) y))) => (rotl x (sub 0 y))    if (== c (width x))
(or:word (shl x a@(and y (const c))) (lshr x (and (sub 0 y) (const c)))) => (rotl x a)    if (== (+ c 1) (width x))
(or:word (shl x a@(and (sub 0 y) (const c))) (lshr x (and y (const c)))) => (rotl x a)    if (== (+ c 1) (width x))

# Conversions.
({zext sext trunc} ({zext sext trunc} x))  => ({zext sext trunc} x)
(sext (zext x))                            => (zext x)
(trunc ({zext sext} x))                    => ({resize signed_resize} x)
(zext a@(trunc x))                         => (resize x)    if (<= (possible x) (ones a))
(sext:i64 (add.nsw x (const c)))           => (add.nsw (sext x) (signed c))
(zext:i64 (add.nuw x (const c)))           => (add (zext x) c)
(sext x)                                   => (zext x)    if (non_negative x)
(trunc ({shl and} x (const c)))            => 0           if (not (possible self))
(trunc (and x (const c)))                  => (trunc x)   if (== (& c (ones self)) (ones self))
(trunc (or x y))                           => (trunc x)   if (not (& (possible y) (ones self)))
(trunc a@({add and or xor} (zext x) (const c))) => ({add and or xor} (resize x) c)    if (used_once a)
(trunc a@(add (sext x) (const c)))         => (add (signed_resize x) c)    if (used_once a)
(lshr (sext x:i1) (const c))               => (zext x)    if (== (+ c 1) (width self))
(trunc a@({add sub and or xor} (zext x) (zext y))) => ({add sub and or xor} x y)    if (all (used_once a) (== (width x) (width self)) (== (width y) (width self)))
(bitcast (bitcast x))                      => (bitcast x)
({ptrtoint inttoptr} ({inttoptr ptrtoint} x)) => x
({low_half high_half} (join:f128 x y))     => {x y}
(join (low_half x) (high_half x))          => (bitcast x)    if (== (width x) (width self))
(freeze (freeze x))                        => (freeze x)

# Pointers: a chain of additions becomes a base, the variable steps, and last one constant.
(ptradd (ptradd p (const c)) (const d))    => (ptradd p (+ c d))
(ptradd p (add x (const c)))               => (ptradd (ptradd p x) c)
(ptradd (ptradd p (const c)) x)            => (ptradd (ptradd p x) c)
(sub (ptrtoint (ptradd p x)) (ptrtoint p)) => x
(sub (ptrtoint p) (ptrtoint (ptradd p x))) => (sub 0 x)
(sub (ptrtoint (ptradd p x)) (ptrtoint (ptradd p y))) => (sub x y)
({eq ne} (ptradd p x) (ptradd p y))        => ({eq ne} x y)
({eq ne} (ptradd p x) p)                   => ({eq ne} x 0)
({eq ne} p 0)                              => {0 1}    if (never_null p)
({eq ne ult ule} (ptrtoint p) (ptrtoint q)) => ({eq ne ult ule} p q)
({eq ne} (ptrtoint p) (const c))           => ({eq ne} p c)
({eq ne} (inttoptr x) (const c))           => ({eq ne} x c)

# Comparisons. With a constant, an ordering is strict.
({eq ule sle} x x)                         => 1
({ne ult slt} x x)                         => 0
(xor ({eq ne ult ule slt sle} x y) 1)      => ({ne eq ule ult sle slt} y x)
(xor ({foeq fone folt fole ford} x y) 1)   => ({fune fueq fule fult funo} y x)
(xor ({fune fueq fule fult funo} x y) 1)   => ({foeq fone folt fole ford} y x)
(ule x -1)                                 => 1
(ule 0 x)                                  => 1
(ule x (const c))                          => (ult x (+ c 1))    if (!= c (ones c))
(ule (const c) x)                          => (ult (- c 1) x)    if c
(sle x (const c))                          => (slt x (+ c 1))    if (!= (+ c 1) (sign_bit c))
(sle (const c) x)                          => (slt (- c 1) x)    if (!= c (sign_bit c))
(ult x 0)                                  => 0
(ult x 1)                                  => (eq x 0)
(ult 0 x)                                  => (ne x 0)
(ult x (const c))                          => 1        if (< (possible x) c)
(ult (const c) x)                          => 0        if (<= (possible x) c)
({eq ne} x (const c))                      => {0 1}    if (& c (~ (possible x)))
(slt x (const c))                          => 1        if (< (possible x) (signed c))
(slt (const c) x)                          => 0        if (<= (possible x) (signed c))
(slt x (const c))                          => 0        if (all (<= (signed c) 0) (non_negative x))
(slt (const c) x)                          => 1        if (all (< (signed c) 0) (non_negative x))
({ne eq slt} x:i1 {0 1 0})                 => x
({eq ne} x:i1 {0 1})                       => (xor x 1)
(slt (add.nsw x (const c)) x)              => (< (signed c) 0)
(sle x (add.nsw x (const c)))              => (<= 0 (signed c))
(ult (add.nuw x y) x)                      => 0
(ule x (add.nuw x y))                      => 1
(slt (xor x y) 0)                          => (slt x 0)    if (non_negative y)
(and (ne x 0) a@(slt x 0))                 => a
({eq ne} (sub x y) 0)                      => ({eq ne} x y)
({eq ne} (shl.nuw x _) 0)                  => ({eq ne} x 0)
({eq ne} (and (shl 1 x) (const c)) 0)      => ({ne eq} x (log2 c))    if (power_of_two c)
({eq ne} (select b x (const c)) (const c)) => ({xor and} b 1)         if (all (is_integer x) (& c (~ (possible x))))
({eq ne} (xor x y) 0)                      => ({eq ne} x y)
({eq ne} a@(add x (const c)) (const d))    => ({eq ne} x (- d c))    if (used_once a)
({eq ne} (and x (const c)) (const c))      => ({ne eq} (and x c) 0)  if (power_of_two c)
({eq ne ult} (zext x) (const c))           => ({eq ne ult} x c)      if (<= c (ones x))
(slt (zext x) (const c))                   => (ult x c)              if (<= c (ones x))
({ult slt} (const c) (zext x))             => (ult c x)              if (<= c (ones x))
({eq ne slt} (sext x) (const c))           => ({eq ne slt} x c)      if (fits (signed c) (width x))
(slt (const c) (sext x))                   => (slt c x)              if (fits (signed c) (width x))
({eq ne ult ule slt sle} (zext x) (zext y)) => ({eq ne ult ule ult ule} x y)    if (== (width x) (width y))
({eq ne slt sle} (sext x) (sext y))        => ({eq ne slt sle} x y)             if (== (width x) (width y))
({eq ne} (and a@(zext x) (const c)) 0)     => ({eq ne} (and x c) 0)  if (used_once a)
({eq ne} (select b (const c) (const d)) (const e)) => (select b ({== !=} c e) ({== !=} d e))

# A three-way comparison is (x > y) - (x < y).
({eq slt ne slt} d@(sub (zext (ult y x)) (zext (ult x y))) {-1 0 1 1}) => ({ult ult ule ule} x y)    if (< 2 (width d))
({eq slt ne slt} d@(sub (zext (slt y x)) (zext (slt x y))) {-1 0 1 1}) => ({slt slt sle sle} x y)    if (< 2 (width d))
({eq ne} d@(sub (zext (ult y x)) (zext (ult x y))) {1 -1})             => ({ult ule} y x)            if (< 2 (width d))
({eq ne} d@(sub (zext (slt y x)) (zext (slt x y))) {1 -1})             => ({slt sle} y x)            if (< 2 (width d))
(slt {0 -1} d@(sub (zext (ult y x)) (zext (ult x y))))                 => ({ult ule} y x)            if (< 2 (width d))
(slt {0 -1} d@(sub (zext (slt y x)) (zext (slt x y))))                 => ({slt sle} y x)            if (< 2 (width d))
({eq ne} (ult y x) (ult x y))              => ({eq ne} x y)
({eq ne} (slt y x) (slt x y))              => ({eq ne} x y)

# Selections.
(select _ x x)                             => x
(select:i1 b b y)                          => (select b 1 y)
(select:i1 b x b)                          => (select b x 0)
(select ({eq ne} p:ptr 0) {0 p} {p 0})     => p
(trunc:i1 (select b x (const c)))          => (select b (trunc x) c)
(trunc:i1 (select b (const c) x))          => (select b c (trunc x))
(slt 0 (select (slt x {0 1}) 0 x))         => (slt 0 x)    if (< 1 (width x))
(select (xor b 1) x y)                     => (select b y x)
(select b 1 0)                             => (resize b)            if (is_integer self)
(select b 0 1)                             => (resize (xor b 1))    if (is_integer self)
(select b -1 0)                            => (sext b)              if (is_integer self)
(select b (select b x _) y)                => (select b x y)
(select b x (select b _ y))                => (select b x y)
(select ({eq ne} x y) x y)                 => {y x}                 if (is_integer self)
(select:i1 (slt (const c) x) (slt x (const d)) 0) => (ult (sub x (+ c 1)) (- (- d c) 1))    if (all (is_integer x) (< (signed c) (signed d)))
(select:i1 (ult (const c) x) (ult x (const d)) 0) => (ult (sub x (+ c 1)) (- (- d c) 1))    if (all (is_integer x) (< c d))

# Floats: only what is exact.
({fmul fdiv} x (const c))                  => x                          if (== c (one c))
(fdiv x (const c))                         => (fmul x (reciprocal c))    if (reciprocal c)
(uitofp a@({and urem} x (const c)))        => (sitofp a)    if (< 0 (signed c))
(fneg (fneg x))                            => x
(fabs ({fneg fabs} x))                     => (fabs x)
({fadd fsub}.contract x (fneg y))          => ({fsub fadd}.contract x y)
({fadd fsub} x (fneg y))                   => ({fsub fadd} x y)
(fsub x 0)                                 => x
(fadd x (const c))                         => x    if (== c (sign_bit c))
({fadd fsub} x (fmul y (const c)))         => ({fsub fadd} x y)    if (== c (| (one c) (sign_bit c)))
(fptrunc (fpext x))                        => x    if (== (width x) (width self))
""")
