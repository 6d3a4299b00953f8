"""The intrinsics that are one instruction each.

A row has a name, a form, and the role of each argument. It may stand for several rows by groups in braces, as a rule
does. The name is LLVM's without its family and its length, so that `sse2.pavg.b`, `avx2.pavg.b` and
`avx512.pavg.b.512` are one row. The call's types give the length, and must fit the form's operands.

    a b c d   the form's first to fourth operand; `ab` is both of two
    p         its address
    i         its immediate; `i3` has only so many bits
    k         a mask. The lanes that it leaves out come from the argument `kept`, or else from the first operand
    z         a mask, and the lanes that it leaves out are zero
    round     AVX-512's rounding mode, which only some lengths have; `sae` can only suppress exceptions
    carry     a carry, which goes to the flag
    _         an argument that does not matter here

The result is the form's own, unless `->` lists its leaves: a number for one of the form's results, `pair` for edx:eax,
or a condition on the flags. A `!` there marks an instruction with effects; one that has an address or no result always
has them.

Each heading gives the features that its rows need, with `|` between alternatives, and after `/` those that they need
for 256 bits. A mask, a rounding mode, 512 bits or a form that only EVEX has needs AVX-512 besides. Of the rows with one
name, a call takes the first that fits.
"""

from typing import Final

ROWS: Final = {
    "/ avx": """
{min max}.ps                    {MIN MAX}PS             a b sae
{min max}.pd                    {MIN MAX}PD             a b sae
{min max}.ss                    {MIN MAX}SS_low         a b
{min max}.sd                    {MIN MAX}SD_low         a b
{rcp rsqrt}.ps                  {RCP RSQRT}PS           a
{rcp rsqrt}.ss                  {RCP RSQRT}SS_low       ab
cmp.{ps pd ss sd}               CMP{PS PD SS_low SD_low}  a b i3
cvt{ps2dq pd2dq pd2ps}          CVT{PS2DQ PD2DQ PD2PS}  a
cvtt{ps pd}2dq                  CVTT{PS PD}2DQ          a
cvtsd2ss                        CVTSD2SS_low            a b
cvt{ss sd}2si                   CVT{SS SD}2SI           a round
cvt{ss sd}2si64                 CVT{SS SD}2SI           a round
cvtt{ss sd}2si                  CVTT{SS SD}2SI          a sae
cvtt{ss sd}2si64                CVTT{SS SD}2SI          a sae
""",
    "/ avx2": """
pack{sswb ssdw uswb}            PACK{SSWB SSDW USWB}    a b
pavg.{b w}                      PAVG{B W}               a b
pmul{h hu}.w                    PMUL{H HU}W             a b
{pmadd.wd pmaddw.d}             PMADDWD                 a b
psad.bw                         PSADBW                  a b
psll.{w d q}                    PSLL{W D Q}             a b
psrl.{w d q}                    PSRL{W D Q}             a b
psra.{w d q}                    PSRA{W D Q}             a b
pslli.{w d q}                   PSLL{W D Q}             a b
psrli.{w d q}                   PSRL{W D Q}             a b
psrai.{w d q}                   PSRA{W D Q}             a b
""",
    "": """
addcarry.{32 64}                ADC                     carry a b -> b 0
subborrow.{32 64}               SBB                     carry a b -> b 0
{ldmxcsr stmxcsr clflush}       {LDMXCSR STMXCSR CLFLUSH}  p
maskmov.dqu                     MASKMOVDQU              a c b
{sfence lfence mfence pause}    {SFENCE LFENCE MFENCE PAUSE}
fx{save save64 rstor rstor64}   FX{SAVE SAVE64 RSTOR RSTOR64}  p
{rdtsc readcyclecounter}        RDTSC                   -> pair !
rdtscp                          RDTSCP                  -> pair 2 !
rdpmc                           RDPMC                   a -> pair !
xgetbv                          XGETBV                  a -> pair !
thread.pointer                  THREAD_POINTER          -> 0 !
prefetch.{0 1 2 3}              PREFETCH{NTA T2 T1 T0}  p _ _ _
""",
    "sse3 / avx": """
{addsub hadd hsub}.ps           {ADDSUB HADD HSUB}PS    a b
{addsub hadd hsub}.pd           {ADDSUB HADD HSUB}PD    a b
monitor                         MONITOR                 a b c
mwait                           MWAIT                   a b
""",
    "ssse3 / avx2": """
phadd.{w d sw}                  PHADD{W D SW}           a b
phsub.{w d sw}                  PHSUB{W D SW}           a b
psign.{b w d}                   PSIGN{B W D}            a b
{pmadd.ub.sw pmaddubs.w}        PMADDUBSW               a b
pmul.hr.sw                      PMULHRSW                a b
pshuf.b                         PSHUFB                  a b
""",
    "sse4.1 / avx": """
{blendvps blendv.ps}            BLENDVPS                b c a
{blendvpd blendv.pd}            BLENDVPD                b c a
{dpps dp.ps dppd}               DP{PS PS PD}            a b i
insertps                        INSERTPS                a b i
round.{ps pd}                   ROUND{PS PD}            a i4
round.{ss sd}                   ROUND{SS SD}_low        a b i4
ptest{z c nzc}                  PTEST                   a b -> {e b a}
""",
    "sse4.1 / avx2": """
pblendvb                        PBLENDVB                b c a
packusdw                        PACKUSDW                a b
mpsadbw                         MPSADBW                 a b i
phminposuw                      PHMINPOSUW              a
""",
    "sse4.2": """
pcmpistr{i m}                   PCMPISTR{I M}           a b i
pcmpistri{a c o s z}            PCMPISTRI               a b i -> {a b o s e}
pcmpestr{i m}                   PCMPESTR{I M}           a b d c i
pcmpestri{a c o s z}            PCMPESTRI               a b d c i -> {a b o s e}
""",
    "crc32|sse4.2": "crc32.{32.8 32.16 32.32 64.64}  {CRC32B CRC32W CRC32 CRC32}  a b",
    "avx": """
cmp.{ps pd ss sd}               CMP{PS PD SS_low SD_low}  a b i5
cvt.{ps2dq pd2dq pd2.ps}        CVT{PS2DQ PD2DQ PD2PS}  a
cvtt.{ps pd}2dq                 CVTT{PS PD}2DQ          a
vpermilvar.{ps pd}              PERMIL{PS PD}           a b
vtest{z c nzc}.ps               TESTPS                  a b -> {e b a}
vtest{z c nzc}.pd               TESTPD                  a b -> {e b a}
vzero{all upper}                VZERO{ALL UPPER_anywhere}
""",
    "avx2": """
psllv.{w d q}                   PSLLV{W D Q}            a b
psrlv.{w d q}                   PSRLV{W D Q}            a b
psrav.{w d q}                   PSRAV{W D Q}            a b
perm{d ps}                      PERMD                   b a
""",
    "fma": "vfmaddsub.{ps pd}   FMADDSUB213{PS PD}      a b c round",
    "f16c|avx512f": "vcvtps2ph  CVTPS2PH                a i",
    "bmi": "bextr.{32 64}       BEXTR                   b a",
    "bmi2": """
bzhi.{32 64}                    BZHI                    b a
pdep.{32 64}                    PDEP                    a b
pext.{32 64}                    PEXT                    a b
""",
    "avx512f": """
# Whole vectors of floats.
{add sub mul div}.ps            {ADD SUB MUL DIV}PS     a b round
{add sub mul div}.pd            {ADD SUB MUL DIV}PD     a b round
sqrt.{ps pd}                    SQRT{PS PD}             a round
vfmadd.{ps pd f32 f64}          FMADD213{PS PD SS SD}   a b c round
rcp14.{ps pd}                   RCP14{PS PD}            a kept k
rsqrt14.{ps pd}                 RSQRT14{PS PD}          a kept k
mask.getexp.{ps pd}             GETEXP{PS PD}           a kept k sae
mask.getmant.{ps pd}            GETMANT{PS PD}          a i kept k sae
mask.rndscale.{ps pd}           RNDSCALE{PS PD}         a i kept k sae
mask.reduce.{ps pd}             REDUCE{PS PD}           a i kept k sae
mask.range.{ps pd}              RANGE{PS PD}            a b i kept k sae
mask.scalef.{ps pd}             SCALEF{PS PD}           a b kept k round
mask.fixupimm.{ps pd}           FIXUPIMM{PS PD}         a b c i k sae
maskz.fixupimm.{ps pd}          FIXUPIMM{PS PD}         a b c i z sae
mask.cmp.{ps pd ss sd}          CMP{PS PD SS SD}_mask   a b i5 z sae
fpclass.{ps pd}                 FPCLASS{PS PD}          a i

# The lowest lane.
mask.{add sub mul div}.ss.round {ADD SUB MUL DIV}SS_low a b kept k round
mask.{add sub mul div}.sd.round {ADD SUB MUL DIV}SD_low a b kept k round
mask.{min max}.ss.round         {MIN MAX}SS_low         a b kept k sae
mask.{min max}.sd.round         {MIN MAX}SD_low         a b kept k sae
mask.sqrt.{ss sd}               SQRT{SS SD}_low         a b kept k round
rcp14.{ss sd}                   RCP14{SS SD}_low        a b kept k
rsqrt14.{ss sd}                 RSQRT14{SS SD}_low      a b kept k
mask.getexp.{ss sd}             GETEXP{SS SD}_low       a b kept k sae
mask.getmant.{ss sd}            GETMANT{SS SD}_low      a b i kept k sae
mask.rndscale.{ss sd}           RNDSCALE{SS SD}_low     a b kept k i sae
mask.reduce.{ss sd}             REDUCE{SS SD}_low       a b kept k i sae
mask.range.{ss sd}              RANGE{SS SD}_low        a b kept k i sae
mask.scalef.{ss sd}             SCALEF{SS SD}_low       a b kept k round
mask.fixupimm.{ss sd}           FIXUPIMM{SS SD}_low     a b c i k sae
maskz.fixupimm.{ss sd}          FIXUPIMM{SS SD}_low     a b c i z sae
mask.fpclass.{ss sd}            FPCLASS{SS SD}          a i z

# Conversions.
vcvtss2{si32 si64 usi32 usi64}  CVTSS2{SI SI USI USI}   a round
vcvtsd2{si32 si64 usi32 usi64}  CVTSD2{SI SI USI USI}   a round
cvtt{ss sd}2usi                 CVTT{SS SD}2USI         a sae
cvtt{ss sd}2usi64               CVTT{SS SD}2USI         a sae
cvtsi2{ss32 ss64 sd64}          CVTSI2{SS SS SD}        a b round
cvtusi{2ss 642ss 642sd}         CVTUSI2{SS SS SD}       a b round
mask.cvtsd2ss.round             CVTSD2SS_low            a b kept k round
mask.cvtss2sd.round             CVTSS2SD_low            a b kept k sae
mask.cvtps2{dq udq qq uqq}      CVTPS2{DQ UDQ QQ UQQ}   a kept k round
mask.cvtpd2{dq udq qq uqq ps}   CVTPD2{DQ UDQ QQ UQQ PS}  a kept k round
mask.cvttps2{dq udq qq uqq}     CVTTPS2{DQ UDQ QQ UQQ}  a kept k sae
mask.cvttpd2{dq udq qq uqq}     CVTTPD2{DQ UDQ QQ UQQ}  a kept k sae
mask.{cvtps2pd vcvtph2ps}       CVT{PS2PD PH2PS}        a kept k sae
mask.cvt{qq uqq}2ps             CVT{QQ UQQ}2PS          a kept k
mask.vcvtps2ph                  CVTPS2PH                a i kept k
{s u}itofp.round.f32.i32        CVT{DQ UDQ}2PS          a round
{s u}itofp.round.f32.i64        CVT{QQ UQQ}2PS          a round
{s u}itofp.round.f64.i64        CVT{QQ UQQ}2PD          a round
mask.pmov.{wb db qb dw qw qd}       PMOV{WB DB QB DW QW QD}      a kept k
mask.pmovs.{wb db qb dw qw qd}      PMOVS{WB DB QB DW QW QD}     a kept k
mask.pmovus.{wb db qb dw qw qd}     PMOVUS{WB DB QB DW QW QD}    a kept k
mask.pmov.{wb db qb dw qw qd}.mem   PMOV{WB DB QB DW QW QD}_m    p a k
mask.pmovs.{wb db qb dw qw qd}.mem  PMOVS{WB DB QB DW QW QD}_m   p a k
mask.pmovus.{wb db qb dw qw qd}.mem PMOVUS{WB DB QB DW QW QD}_m  p a k

# Integers, moves of lanes, and masks.
pternlog.{d q}                  PTERNLOG{D Q}           a b c i
conflict.{d q}                  PCONFLICT{D Q}          a
dbpsadbw                        DBPSADBW                a b i
permvar.{hi si sf di df}        PERM{W D D Q Q}         b a
vpermi2var.{hi d ps q pd}       PERMT2{W D D Q Q}       a b c
mask.compress.{i32 f32 i64 f64} PCOMPRESS{D D Q Q}      a kept k
mask.expand.{i32 f32 i64 f64}   PEXPAND{D D Q Q}        a kept k
masked.expandload.{i32 f32 i64 f64}  PEXPAND{D D Q Q}_m  p k kept -> 0 !
broadcastm{b w}                 PBROADCASTM{B2Q W2D}    a
kadd.{b w d q}                  KADD{B W D Q}           a b
ktestz.{b w d q}                KTEST{B W D Q}          a b -> e
ktestc.{b w d q}                KTEST{B W D Q}          a b -> b
""",
    "avx512vbmi": """
permvar.qi                      PERMB                   b a
vpermi2var.qi                   PERMT2B                 a b c
pmultishift.qb                  PMULTISHIFTQB           a b
""",
    "avx512vbmi2": """
mask.compress.{i8 i16}          PCOMPRESS{B W}          a kept k
mask.expand.{i8 i16}            PEXPAND{B W}            a kept k
masked.expandload.{i8 i16}      PEXPAND{B W}_m          p k kept -> 0 !
""",
    "avx512bitalg": "vpshufbitqmb           PSHUFBITQMB                     a b",
    "avx512vnni": "vpdp{busd busds wssd wssds}  PDP{BUSD BUSDS WSSD WSSDS}  a b c",
    "avxvnni": "vpdp{busd busds wssd wssds} PDP{BUSD BUSDS WSSD WSSDS}_vex  a b c",
    "avx512ifma": "vpmadd52{l h}.uq         PMADD52{L H}UQ                  a b c",
    "avxifma": "vpmadd52{l h}.uq            PMADD52{L H}UQ_vex              a b c",
    "aes / vaes": """
aes{enc enclast dec declast}    AES{ENC ENCLAST DEC DECLAST}  a b
aesimc                          AESIMC                  a
aeskeygenassist                 AESKEYGENASSIST         a i
""",
    "vaes": "aes{enc enclast dec declast}   AES{ENC ENCLAST DEC DECLAST}_wide  a b",
    "pclmul / vpclmulqdq": "pclmulqdq       PCLMULQDQ                       a b i",
    "vpclmulqdq": "pclmulqdq                PCLMULQDQ_wide                  a b i",
    "sha": """
sha{1nexte 1msg1 1msg2}         SHA{1NEXTE 1MSG1 1MSG2} a b
sha1rnds4                       SHA1RNDS4               a b i
sha256msg{1 2}                  SHA256MSG{1 2}          a b
sha256rnds2                     SHA256RNDS2             b c a
""",
    "gfni / avx": """
vgf2p8mulb                      GF2P8MULB               a b
vgf2p8affine{qb invqb}          GF2P8AFFINE{QB INVQB}   a b i
""",
    "rdrnd": "rdrand.{16 32 64} RDRAND                  -> 0 b !",
    "rdseed": "rdseed.{16 32 64} RDSEED                 -> 0 b !",
    "rdpid": "rdpid             RDPID                   -> 0 !",
    "fsgsbase": """
rd{fs fs gs gs}base.{32 64 32 64}  RD{FS FS GS GS}BASE  -> 0 !
wr{fs fs gs gs}base.{32 64 32 64}  WR{FS FS GS GS}BASE  a
""",
    "xsave": """
x{save save64 rstor rstor64}    X{SAVE SAVE64 RSTOR RSTOR64}  p a b
xsetbv                          XSETBV                  a b c
""",
    "xsaveopt": "xsave{opt opt64}           XSAVE{OPT OPT64}                p a b",
    "xsavec": "xsave{c c64}                 XSAVE{C C64}                    p a b",
    "xsaves": "x{saves saves64 rstors rstors64}  X{SAVES SAVES64 RSTORS RSTORS64}  p a b",
    "prfchw": "prefetch.write   PREFETCHW               p _ _ _",
    "clflushopt": "clflushopt   CLFLUSHOPT              p",
    "clwb": "clwb               CLWB                    p",
    "cldemote": "cldemote       CLDEMOTE                p",
    "serialize": "serialize     SERIALIZE",
}
