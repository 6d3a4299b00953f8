"""The instructions that only intrinsics use. Importing this adds them to the tables of forms.

`vector_instructions` explains the rows. A form whose name ends in `_low` works on the lowest lane of whole vectors.
"""

from typing import Final

from lowtide.targets.x86_64.encoding import BROADCASTS, BY_LANE, EVEX, LEGACY, SETS_FLAGS, VEX
from lowtide.targets.x86_64.forms import EVERY_ENCODING, declare, declare_sse
from lowtide.targets.x86_64.registers import XMM, K
from lowtide.targets.x86_64.vector_instructions import SHAPES, Shape, declare_rows

_SHAPES: Final = SHAPES | {
    "low": Shape("OP {m}, {u}, {d}", "NDS /d 128", "vec = vec vec"),
    "low_i": Shape("OP {i}, {m}, {u}, {d}", "NDS /d ib 128", "vec = vec vec"),
    "low_ternary_i": Shape("OP {i}, {m}, {v}, {d}", "DDS /d ib 128", "vec:0 = vec vec vec"),
    "low_compare": Shape("OP {i}, {m}, {u}, {d}", "NDS /d ib 128", "mask = vec vec"),
    "classify": Shape("OP {i}, {m}, {d}", "/d ib", "mask = vec"),
    "narrow_i": Shape("OP {i}, {u}, {d/2}", "/u ib", "vec/2 = vec"),
    "flags": Shape("OP {m}, {u}", "/u", "vec vec:slot", SETS_FLAGS),
    "test_lanes": Shape("OP {m}, {u}, {d}", "NDS /d", "mask = vec vec:slot"),
    "update": Shape("OP {m}, {d}", "/d", "vec:0 = vec vec:slot"),
    "update_i": Shape("OP {i}, {m}, {d}", "/d ib", "vec:0 = vec vec:slot"),
    "ternary_vex_q": Shape("{vex} vOP {m}, {v}, {d}", "W DDS /d", "vec:0 = vec vec vec:slot"),
    "expand": Shape("OP {m}, {d}", "/d", "vec = vec"),
    "expand_m": Shape("OP {m}, {d}", "/d", "vec =", BY_LANE),
    "affine": Shape("OP {i}, {m}, {u}, {d}", "NDS /d ib lane=1 source=8", "vec = vec vec:slot", BROADCASTS),
    "find_index": Shape("OP {i}, {m}, {u}", "/u ib 128", "rcx = vec vec:slot", SETS_FLAGS),
    "find_mask": Shape("OP {i}, {m}, {u}", "/u ib 128", "xmm0 = vec vec:slot", SETS_FLAGS),
    "find_index_within": Shape("OP {i}, {m}, {u}", "/u ib 128", "rcx = vec rax rdx vec:slot", SETS_FLAGS),
    "find_mask_within": Shape("OP {i}, {m}, {u}", "/u ib 128", "xmm0 = vec rax rdx vec:slot", SETS_FLAGS),
}

_ROWS: Final = """
# Integers.
ph{add sub}w                binary          no-evex     66 0F 38 {01 05}
ph{add sub}d                binary          no-evex     66 0F 38 {02 06}
ph{add sub}sw               binary          no-evex     66 0F 38 {03 07}
psign{b w d}                binary          no-evex     66 0F 38 {08 09 0A}
pmulhrsw                    commutative     any         66 0F 38 0B lane=2
phminposuw                  unary           no-evex     66 0F 38 41 128
mpsadbw                     binary_i        no-evex     66 0F 3A 42
dbpsadbw                    binary_i        evex        66 0F 3A 42 lane=2
pconflict{d q}              unary           evex        66 0F 38 C4 lane={4 8}
pmultishiftqb               binary          evex        66 0F 38 83 lane=1 source=8
pshufbitqmb                 test_lanes      evex        66 0F 38 8F lane=1
pdp{busds wssd wssds}       ternary         evex        66 0F 38 {51 52 53} lane=4
pdp{busds wssd wssds}_vex   ternary_vex     vex         66 0F 38 {51 52 53}
pmadd52{l h}uq              ternary         evex        66 0F 38 {B4 B5} lane=8
pmadd52{l h}uq_vex          ternary_vex_q   vex         66 0F 38 {B4 B5}
{ptest testps testpd}       flags           {no-evex vex vex}  66 0F 38 {17 0E 0F}
pcmpistr{i m}               find_{index mask}          no-evex  66 0F 3A {63 62}
pcmpestr{i m}               find_{index mask}_within   no-evex  66 0F 3A {61 60}

# Whole vectors of floats.
{addsub hadd hsub}ps        binary          no-evex     F2 0F {D0 7C 7D}
{addsub hadd hsub}pd        binary          no-evex     66 0F {D0 7C 7D}
dpps                        binary_i        no-evex     66 0F 3A 40
dppd                        binary_i        no-evex     66 0F 3A 41 128
{rcp rsqrt}ps               unary           no-evex     0F {53 52}
rcp14p{s d}                 unary           evex        66 0F 38 4C lane={4 8}
rsqrt14p{s d}               unary           evex        66 0F 38 4E lane={4 8}
fmaddsub213ps               ternary         no-legacy   66 0F 38 A6 lane=4
fmaddsub213pd               ternary         no-legacy   66 0F 38 A6 W lane=8
rndscalep{s d}              unary_i         evex        66 0F 3A {08 09} lane={4 8}
reducep{s d}                unary_i         evex        66 0F 3A 56 lane={4 8}
rangep{s d}                 binary_i        evex        66 0F 3A 50 lane={4 8}
fixupimmp{s d}              ternary_i       evex        66 0F 3A 54 lane={4 8}
fpclassp{s d}               classify        evex        66 0F 3A 66 lane={4 8}

# The lowest lane.
{add mul sub min div max sqrt}ss_low  low   any         F3 0F {58 59 5C 5D 5E 5F 51}
{add mul sub min div max sqrt}sd_low  low   any         F2 EW 0F {58 59 5C 5D 5E 5F 51}
{rcp rsqrt}ss_low           low             no-evex     F3 0F {53 52}
cmps{s d}_low               low_i           no-evex     {F3 F2} 0F C2
cmps{s d}_mask              low_compare     evex        {F3 F2} 0F C2 source={4 8}
cvt{ss2sd sd2ss}_low        low             any         {F3 F2} 0F 5A source={4 8}
rounds{s d}_low             low_i           no-evex     66 0F 3A {0A 0B}
rndscales{s d}_low          low_i           evex        66 0F 3A {0A 0B} source={4 8}
{scalef getexp rcp14 rsqrt14}ss_low   low   evex        66 0F 38 {2D 43 4D 4F}
{scalef getexp rcp14 rsqrt14}sd_low   low   evex        66 0F 38 {2D 43 4D 4F} W
{getmant range reduce}ss_low          low_i evex        66 0F 3A {27 51 57}
{getmant range reduce}sd_low          low_i evex        66 0F 3A {27 51 57} W
fixupimms{s d}_low          low_ternary_i   evex        66 0F 3A 55 source={4 8}
fpclasss{s d}               classify        evex        66 0F 3A 67 128 source={4 8}

# Conversions.
cvtps2udq                   unary           evex        0F 79 lane=4
cvtpd2{qq uqq}              unary           evex        66 0F {7B 79} lane=8
cvtps2{qq uqq}              widen           evex        66 0F {7B 79}
cvtpd2udq                   narrow          evex        0F 79
cvtps2ph                    narrow_i        no-legacy   66 0F 3A 1D lane=2
pmovs{wb db qb dw qw qd}    truncate.{2 4 8 2 4 2}  evex    F3 0F 38 2{0 1 2 3 4 5} lane={1 1 1 2 2 4}
pmovus{wb db qb dw qw qd}   truncate.{2 4 8 2 4 2}  evex    F3 0F 38 1{0 1 2 3 4 5} lane={1 1 1 2 2 4}
pmovs{wb db qb dw qw qd}_m  store.{2 4 8 2 4 2}     evex    F3 0F 38 2{0 1 2 3 4 5} lane={1 1 1 2 2 4}
pmovus{wb db qb dw qw qd}_m store.{2 4 8 2 4 2}     evex    F3 0F 38 1{0 1 2 3 4 5} lane={1 1 1 2 2 4}

# Moves of lanes.
permilp{s d}                binary          no-legacy   66 0F 38 {0C 0D} lane={4 8}
pexpand{b d q}              expand          evex        66 0F 38 {62 89 89} lane={1 4 8}
pexpandw                    expand          evex        66 0F 38 62 W lane=2
pexpand{b d q}_m            expand_m        evex        66 0F 38 {62 89 89} lane={1 4 8}
pexpandw_m                  expand_m        evex        66 0F 38 62 W lane=2
pbroadcastmb2q              from_mask       evex        F3 0F 38 2A W
pbroadcastmw2d              from_mask       evex        F3 0F 38 3A

# Cryptography. EVEX has AES and carry-less products only with the features that widen them.
aes{enc enclast dec declast}        binary  no-evex     66 0F 38 {DC DD DE DF}
aes{enc enclast dec declast}_wide   binary  no-legacy   66 0F 38 {DC DD DE DF}
aesimc                      unary           no-evex     66 0F 38 DB 128
aeskeygenassist             unary_i         no-evex     66 0F 3A DF 128
pclmulqdq                   binary_i        no-evex     66 0F 3A 44
pclmulqdq_wide              binary_i        no-legacy   66 0F 3A 44
sha{1nexte 1msg1 1msg2 256msg1 256msg2}  update  never-vex  0F 38 {C8 C9 CA CC CD}
sha1rnds4                   update_i        never-vex   0F 3A CC
sha256rnds2                 blend_xmm0      never-vex   0F 38 CB
gf2p8mulb                   commutative     any         66 0F 38 CF lane=1
gf2p8affine{qb invqb}       affine          legacy      66 0F 3A {CE CF}
gf2p8affine{qb invqb}       affine          no-legacy   66 0F 3A {CE CF} W
"""

_EVERY_VECTOR: Final = (*XMM[:14], *XMM[16:], *K[1:])  # that the allocator has

# The name of each is its mnemonic in capitals.
_ON_ADDRESSES: Final = {
    "prefetchnta": "0F 18 /0",
    "prefetcht0": "0F 18 /1",
    "prefetcht1": "0F 18 /2",
    "prefetcht2": "0F 18 /3",
    "prefetchw": "0F 0D /1",
    "clflush": "0F AE /7",
    "clflushopt": "66 0F AE /7",
    "clwb": "66 0F AE /6",
    "cldemote": "0F 1C /0",
}
_SAVING_STATE: Final = {
    "fxsave": "0F AE /0",
    "fxrstor": "0F AE /1",
    "xsave": "0F AE /4",
    "xrstor": "0F AE /5",
    "xsaveopt": "0F AE /6",
    "xsavec": "0F C7 /4",
    "xsaves": "0F C7 /5",
    "xrstors": "0F C7 /3",
}
_WITH_FIXED_OPERANDS: Final = {
    "lfence": ("0F AE E8", ""),
    "sfence": ("0F AE F8", ""),
    "pause": ("F3 90", ""),
    "serialize": ("0F 01 E8", ""),
    "rdtsc": ("0F 31", "rax rdx ="),
    "rdtscp": ("0F 01 F9", "rax rdx rcx ="),
    "rdpmc": ("0F 33", "rax rdx = rcx"),
    "xgetbv": ("0F 01 D0", "rax rdx = rcx"),
    "xsetbv": ("0F 01 D1", "rcx rdx rax"),
    "monitor": ("0F 01 C8", "rax rcx rdx"),
    "mwait": ("0F 01 C9", "rcx rax"),
}


def _declare_conversions(letter: str, prefix: str, size: int) -> None:
    """Declare the conversions between a general register and the lowest lane."""
    for name, opcode in (("cvtX2si", "2D"), ("cvttX2si", "2C"), ("cvtX2usi", "79"), ("cvttX2usi", "78")):
        mnemonic, traits = name.replace("X", "s" + letter), EVEX if "usi" in name else EVERY_ENCODING
        template = f"{mnemonic} {{m:{size}}}, {{d}}"
        declare_sse(mnemonic.upper(), template, f"{prefix} S 0F {opcode} /d", "int = xmm", traits)
    for mnemonic, opcode in (("cvtsi2s" + letter, "2A"), ("cvtusi2s" + letter, "7B")):
        template, traits = mnemonic + "{s} {m}, {u}, {d}", EVEX if "usi" in mnemonic else VEX | EVEX
        declare_sse(mnemonic.upper(), template, f"{prefix} S 0F {opcode} NDS /d", "xmm = xmm int", traits)


declare_rows(_ROWS, _SHAPES)
_declare_conversions("s", "F3", 4)
_declare_conversions("d", "F2", 8)
for _letter, _prefix in (("b", "66"), ("w", ""), ("d", "66 W"), ("q", "W")):
    _text, _name = _letter + " {m}, {u}", _letter.upper()
    declare("KADD" + _name, f"kadd{_text}, {{d}}", _prefix + " 0F 4A 256 NDS /d", "mask = mask mask", VEX)
    declare("KTEST" + _name, f"ktest{_text}", _prefix + " 0F 99 /u", "mask mask", VEX | SETS_FLAGS)

declare("BEXTR", "bextr{s} {u}, {m}, {d}", "S 0F 38 F7 NDS /d", "int = int int:slot", VEX | SETS_FLAGS)
declare("CRC32", "crc32{s} {m}, {d}", "F2 S 0F 38 F1 /d", "int:0 = int int:slot")
declare("CRC32B", "crc32b {m:1}, {d:4}", "F2 0F 38 F0 /d", "int:0 = int int:slot")
declare("CRC32W", "crc32w {m:2}, {d:4}", "66 F2 0F 38 F1 /d", "int:0 = int int:slot")
declare("RDRAND", "rdrand {d}", "S 0F C7 /6", "int =", SETS_FLAGS)
declare("RDSEED", "rdseed {d}", "S 0F C7 /7", "int =", SETS_FLAGS)
declare("RDPID", "rdpid {d:8}", "F3 0F C7 /7", "int =")
for _digit, _segment in enumerate(("fs", "gs")):
    declare(f"RD{_segment.upper()}BASE", f"rd{_segment}base {{d}}", f"F3 S 0F AE /{_digit}", "int =")
    declare(f"WR{_segment.upper()}BASE", f"wr{_segment}base {{m}}", f"F3 S 0F AE /{_digit + 2}", "int")

for _mnemonic, _encoding in _ON_ADDRESSES.items():
    declare(_mnemonic.upper(), _mnemonic + " {m}", _encoding)
for _mnemonic, _encoding in _SAVING_STATE.items():
    _operands, _changed = "" if _mnemonic[0] == "f" else "rdx rax", _EVERY_VECTOR if "rstor" in _mnemonic else ()
    declare(_mnemonic.upper(), _mnemonic + " {m}", _encoding, _operands, 0, _changed)
    declare(_mnemonic.upper() + "64", _mnemonic + "64 {m}", "W " + _encoding, _operands, 0, _changed)
for _mnemonic, (_encoding, _operands) in _WITH_FIXED_OPERANDS.items():
    declare(_mnemonic.upper(), _mnemonic, _encoding, _operands)
declare_sse("MASKMOVDQU", "maskmovdqu {m:16}, {u:16}", "66 0F F7 /u", "xmm rdi xmm", LEGACY | VEX)
declare_sse("LDMXCSR", "ldmxcsr {m}", "0F AE /2", "", LEGACY | VEX)
declare("VZEROALL", "vzeroall", "C5 FC 77", clobbers=XMM[:14])
declare("VZEROUPPER_anywhere", "vzeroupper", "C5 F8 77", clobbers=XMM[:14])
