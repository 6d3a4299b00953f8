"""The intrinsics that are one instruction each, under the feature that they need.

A row has a name, an opcode, the arrangements of lanes that it has, and its arguments and result. It may stand for
several rows by groups in braces, as a rule does. The name is LLVM's without its family and its types. It is the
mnemonic too, unless that follows `=`. A name that starts with `+` adds that intrinsic's result to a total.

An arrangement is such as `8b` or `2d`, or `s` or `d` for a scalar; `ARRANGEMENTS` has the names of some lists. If a row
has several, its opcode is that for bytes, or for single floats, in a 64-bit register. The types are:

    T  integers in that arrangement        F  floats in it             G  floats twice as wide
    W  integers twice as wide              N  integers half as wide    P  half as many, twice as wide
    E  one lane of T, in at least an i32   EW one lane of W, likewise  EF one lane of F
    B  as many bytes as T has              L  a table of 16 bytes
    Tb, Tq  T, written as bytes or as one register       Bq  16 bytes that are written as one lane
    S, D    an i32 or an i64 in a vector register        w, x  one in a general register
    p  an address      ptr  a pointer in a general register      _  an i32 that does not matter
    <<, >>  a constant shift      c4@8  a constant of four bits, at bit 8      "fpcr"  only text

The result overwrites an argument that has a `+`. `T*3` is three neighbouring registers. A `!` marks an instruction with
effects; one that has an address or no result always has them.
"""

from typing import Final

ARRANGEMENTS: Final = {
    "BHSD": "8b 16b 4h 8h 2s 4s 2d",
    "BHS": "8b 16b 4h 8h 2s 4s",
    "HS": "4h 8h 2s 4s",
    "SD": "2s 4s 2d",
    "LOW": "8b 4h 2s",
    "ACROSS": "8b 16b 4h 8h 4s",
}

ROWS: Final = {
    "": """
# Integers, lane by lane.
{s u}qadd                   {0E 2E}200C00   BHSD,s,d    T T -> T
{s u}qsub                   {0E 2E}202C00   BHSD,s,d    T T -> T
{su us}qadd                 {0E 2E}203800   BHSD,s,d    +T T -> T
sq{abs neg}                 {0E 2E}207800   BHSD,s,d    T -> T
abs                         0E20B800        BHSD,d      T -> T
cls                         0E204800        BHS         T -> T
{s u}hadd                   {0E 2E}200400   BHS         T T -> T
{s u}rhadd                  {0E 2E}201400   BHS         T T -> T
{s u}hsub                   {0E 2E}202400   BHS         T T -> T
{s u}max                    {0E 2E}206400   BHS         T T -> T
{s u}min                    {0E 2E}206C00   BHS         T T -> T
{s u}abd                    {0E 2E}207400   BHS         T T -> T
+{s u}abd={s u}aba          {0E 2E}207C00   BHS         +T T T -> T
sq{d rd}mulh                {0E 2E}20B400   HS,s        T T -> T
bitreverse=rbit             2E605800        8b,16b      T -> T
bitreverse=rbit             {5A DA}C00000   d           {w x} -> {w x}
pmul                        2E209C00        8b,16b      T T -> T
u{recpe rsqrte}             {0E 2E}A1C800   2s,4s       T -> T

# Shifts.
{s u}shl                    {0E 2E}204400   BHSD,d      T T -> T
{s u}rshl                   {0E 2E}205400   BHSD,d      T T -> T
{s u}qshl                   {0E 2E}204C00   BHSD,s,d    T T -> T
{s u}qrshl                  {0E 2E}205C00   BHSD,s,d    T T -> T
sqshlu                      2F006400        BHSD,s,d    T << -> T
vsli=sli                    2F005400        BHSD,d      +T T << -> T
vsri=sri                    2F004400        BHSD,d      +T T >> -> T

# Widening and narrowing.
{s u}mull                   {0E 2E}20C000   LOW         T T -> W
+{s u}mull={s u}mlal        {0E 2E}208000   LOW         +W T T -> W
sqdmull                     0E20D000        4h,2s       T T -> W
sqdmulls.scalar=sqdmull     5EA0D000        s           T T -> W
pmull                       0E20E000        8b          T T -> W
{add radd}hn                {0E 2E}204000   LOW         W W -> T
{sub rsub}hn                {0E 2E}206000   LOW         W W -> T
{sqxtn uqxtn sqxtun}        {0E214 2E214 2E212}800  LOW,s   W -> T
rshrn                       0F008C00        LOW         W >> -> T
{s u}qshrn                  {0F 2F}009400   LOW,s       W >> -> T
{s u}qrshrn                 {0F 2F}009C00   LOW,s       W >> -> T
sq{shrun rshrun}            2F008{4 C}00    LOW,s       W >> -> T

# Across lanes.
addp                        0E20BC00        BHSD        T T -> T
{s u}maxp                   {0E 2E}20A400   BHS         T T -> T
{s u}minp                   {0E 2E}20AC00   BHS         T T -> T
{s u}addlp                  {0E 2E}202800   BHS         T -> P
+{s u}addlp={s u}adalp      {0E 2E}206800   BHS         +P T -> P
{s u}addv=addv              0E31B800        ACROSS      T -> E
{s u}addv=addp              5EF1B800        2d          T -> E
{s u}addlv                  {0E 2E}303800   ACROSS      T -> EW
{s u}maxv                   {0E 2E}30A800   ACROSS      T -> E
{s u}minv                   {0E 2E}31A800   ACROSS      T -> E
f{add max min}p             2E{20D 20F A0F}400      SD  F F -> F
f{max min}nmp               2E{20 A0}C400   SD          F F -> F
f{max min}v                 6E{30 B0}F800   4s          F -> EF
f{max min}nmv               6E{30 B0}C800   4s          F -> EF
f{add max min}v=f{add max min}p     7E{30D 30F B0F}800  2s  F -> EF
f{add max min}v=f{add max min}p     7E{70D 70F F0F}800  2d  F -> EF
f{max min}nmv=f{max min}nmp         7E{30 B0}C800       2s  F -> EF
f{max min}nmv=f{max min}nmp         7E{70 F0}C800       2d  F -> EF

# Floats.
f{max min}                  0E{20 A0}F400   SD          F F -> F
f{max min}nm                0E{20 A0}C400   SD          F F -> F
f{max min maxnm minnm}      1E20{4 5 6 7}800  s,d       F F -> F
{fabd fmulx}                {2EA0D4 0E20DC}00  SD,s,d   F F -> F
f{recps rsqrts}             0E{20 A0}FC00   SD,s,d      F F -> F
f{recpe rsqrte}             {0E 2E}A1D800   SD,s,d      F -> F
frecpx                      5EA1F800        s,d         F -> F
fac{ge gt}                  2E{20 A0}EC00   SD,s,d      F F -> T

# Conversions.
fcvt{n m a p z}s            0E{21A 21B 21C A1A A1B}800  SD   F -> T
fcvt{n m a p z}u            2E{21A 21B 21C A1A A1B}800  SD   F -> T
fcvt{n m a p z}s            1E{20 30 24 28 38}0000      s,d  F -> w
fcvt{n m a p z}u            1E{21 31 25 29 39}0000      s,d  F -> w
fcvt{n m a p z}s            9E{20 30 24 28 38}0000      s,d  F -> x
fcvt{n m a p z}u            9E{21 31 25 29 39}0000      s,d  F -> x
vcvtfp2fx{s u}=fcvtz{s u}   {0F 2F}00FC00   SD,s,d      F >> -> T
vcvtfx{s u}2fp={s u}cvtf    {0F 2F}00E400   SD,s,d      T >> -> F
fcvtxn                      {2E 7E}616800   {2s s}      G -> F
vcvtfp2hf=fcvtn             0E216800        4s          F -> N
vcvthf2fp=fcvtl             0E217800        4s          N -> F

# Tables, and structures in memory.
tbl{1 2 3 4}=tbl            0E00{0 2 4 6}000  8b,16b    L*{1 2 3 4} T -> T
tbx{1 2 3 4}=tbx            0E00{1 3 5 7}000  8b,16b    +T L*{1 2 3 4} T -> T
ld{2 3 4}                   0C40{8 4 0}000  BHSD        p -> T*{2 3 4}
ld{2 3 4}                   0C40{8 4 0}000  SD          p -> F*{2 3 4}
st{2 3 4}                   0C00{8 4 0}000  BHSD        T*{2 3 4} p ->
st{2 3 4}                   0C00{8 4 0}000  SD          F*{2 3 4} p ->

# The system.
{dmb dsb isb}               D50330{BF 9F DF}  d         c4@8 ->
hint                        D503201F        d           c7@5 ->
clrex                       D5033F5F        d           ->
thread.pointer=mrs          D53BD040        d           -> ptr "tpidr_el0" !
readcyclecounter=mrs        D53BE040        d           -> x "cntvct_el0" !
get.fp{c s}r=mrs            D53B44{00 20}   d           -> x "fp{c s}r" !
set.fp{c s}r=msr            D51B44{00 20}   d           "fp{c s}r" x ->
prefetch.{0 1 2 3}=prfm        F980000{1 4 2 0}   d     "pld{l1strm l3keep l2keep l1keep}" p _ _ _ ->
prefetch.write.{0 1 2 3}=prfm  F980001{1 4 2 0}   d     "pst{l1strm l3keep l2keep l1keep}" p _ _ _ ->
""",
    "crc": """
crc32{b h w}                1AC04{0 4 8}00  d           w w -> w
crc32c{b h w}               1AC05{0 4 8}00  d           w w -> w
crc32{x cx}                 9AC0{4 5}C00    d           w x -> w
""",
    "aes": """
aes{e d}                    4E28{4 5}800    16b         +T T -> T
aes{mc imc}                 4E28{6 7}800    16b         T -> T
pmull64=pmull               0EE0E000        d           D D -> Bq
""",
    "sha2": """
sha1{c p m}                 5E00{0 1 2}000  4s          +Tq S T -> T
sha1h                       5E280800        s           T -> T
sha{1su0 256su1}            5E00{3 6}000    4s          +T T T -> T
sha{1su1 256su0}            5E28{1 2}800    4s          +T T -> T
sha256{h h2}                5E00{4 5}000    4s          +Tq Tq T -> T
""",
    "sha3": """
sha512{h h2}                CE608{0 4}00    2d          +Tq Tq T -> T
sha512su0                   CEC08000        2d          +T T -> T
sha512su1                   CE608800        2d          +T T T -> T
rax1                        CE608C00        2d          T T -> T
xar                         CE800000        2d          T T c6@10 -> T
eor3{s u}=eor3              CE000000        16b,8h,4s,2d  Tb Tb Tb -> Tb
bcax{s u}=bcax              CE200000        16b,8h,4s,2d  Tb Tb Tb -> Tb
""",
    "sm4": """
sm3ss1                      CE400000        4s          T T T -> T
sm3partw{1 2}               CE60C{0 4}00    4s          +T T T -> T
sm4e                        CEC08400        4s          +T T -> T
sm4ekey                     CE60C800        4s          T T -> T
""",
    "rdm": "sqrdml{ah sh}   2E008{4 C}00    HS,s        +T T T -> T",
    "dotprod": "{s u}dot    {0E 2E}009400   2s,4s       +T B B -> T",
    "i8mm": """
usdot                       0E009C00        2s,4s       +T B B -> T
{s u us}mmla                {4E80A4 6E80A4 4E80AC}00  4s  +T B B -> T
""",
}
