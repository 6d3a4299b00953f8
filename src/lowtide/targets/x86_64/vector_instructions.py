"""The instructions on vectors and masks. Importing this adds them to the tables of forms.

A row has a mnemonic, a shape, the prefixes that it may have and the rest of its encoding. It may stand for several
rows by groups in braces, as a rule does. The form's name is the mnemonic in capitals; a suffix such as `_i` tells apart
the forms of one mnemonic. A legacy instruction needs its memory operand aligned, as a spill slot is.
"""

from typing import Final, NamedTuple

from lowtide.codegen.machine import COMMUTES, REMATERIALISES
from lowtide.rules.syntax import expand_groups
from lowtide.targets.x86_64.encoding import BROADCASTS, BY_LANE, EVEX, LEGACY, MASKED, PACKED, SETS_FLAGS, VEX
from lowtide.targets.x86_64.forms import EVERY_ENCODING, declare, declare_legacy, declare_sse


class Shape(NamedTuple):
    """What a family of instructions shares. `OP` is the mnemonic, and `$` a row's number, as in `extend.2`."""

    template: str
    encoding: str
    operands: str
    traits: int = 0


SHAPES: Final = {
    "unary": Shape("OP {m}, {d}", "/d", "vec = vec:slot", BROADCASTS),
    "unary_i": Shape("OP {i}, {m}, {d}", "/d ib", "vec = vec:slot", BROADCASTS),
    "binary": Shape("OP {m}, {u}, {d}", "NDS /d", "vec = vec vec:slot", BROADCASTS),
    "commutative": Shape("OP {m}, {u}, {d}", "NDS /d", "vec = vec vec:slot", BROADCASTS | COMMUTES),
    "binary_i": Shape("OP {i}, {m}, {u}, {d}", "NDS /d ib", "vec = vec vec:slot", BROADCASTS),
    "ternary": Shape("OP {m}, {v}, {d}", "DDS /d", "vec:0 = vec vec vec:slot", BROADCASTS),
    "ternary_i": Shape("OP {i}, {m}, {v}, {d}", "DDS /d ib", "vec:0 = vec vec vec:slot", BROADCASTS),
    "ternary_vex": Shape("{vex} vOP {m}, {v}, {d}", "DDS /d", "vec:0 = vec vec vec:slot"),
    "ones": Shape("OP {i}, {d}, {d}, {d}", "NDD /d ib", "vec =", REMATERIALISES),
    "shift": Shape("OP {m:16}, {u}, {d}", "NDS /d", "vec = vec xmm:slot"),
    "shift_i": Shape("OP {i}, {m}, {d}", "NDD ib", "vec = vec"),
    "compare": Shape("OP {i}, {m}, {u}, {d}", "NDS /d ib", "mask = vec vec:slot", BROADCASTS),
    "test": Shape("OP {m}, {u}, {d}", "NDS /d", "mask = vec vec:slot", BROADCASTS),
    "to_integer": Shape("OP {m}, {d:4}", "/d", "int = vec"),
    "to_mask": Shape("OP {m}, {d}", "/d", "mask = vec"),
    "from_mask": Shape("OP {m}, {d}", "/d", "vec = mask"),
    "blend": Shape("OP {k}, {m}, {u}, {d}", "NDS /d is4", "vec = vec vec vec:slot"),
    "blend_mask": Shape("OP {m}, {u}, {d}", "NDS /d", "vec = mask vec vec:slot", BROADCASTS | MASKED),
    "blend_xmm0": Shape("OP %xmm0, {m}, {d}", "/d", "vec:1 = xmm0 vec vec:slot"),
    "widen": Shape("OP {m/2}, {d}", "/d lane=8 source=4", "vec = vec/2:slot", BROADCASTS),
    "narrow": Shape("OP{x} {m}, {d/2}", "/d lane=4 source=8", "vec/2 = vec:slot", BROADCASTS),
    "extend": Shape("OP {m/$}, {d}", "/d source=1", "vec = vec/$:slot"),
    "truncate": Shape("OP {u}, {d/$}", "/u", "vec/$ = vec"),
    "compress": Shape("OP {u}, {d}", "/u", "vec = vec"),
    "compress_m": Shape("OP {u}, {m}", "/u", "vec", BY_LANE),
    "move_lane": Shape("OP {m}, {u}, {d}", "NDS /d 128", "vec = vec vec"),
    "insert_float": Shape("OP {i}, {m}, {u}, {d}", "NDS /d ib 128", "vec = vec vec"),
    "broadcast": Shape("OP {m:$}, {d}", "/d lane=$", "vec = float:slot"),
    "broadcast_int": Shape("OP {m:$}, {d}", "/d", "vec = int"),
    "broadcast_pool": Shape("OP {m:$}, {d}", "/d lane=$", "vec =", REMATERIALISES),
    "insert_xmm": Shape("OP {i}, {m:16}, {u}, {d}", "NDS /d ib 256 512", "vec = vec xmm:slot"),
    "insert_ymm": Shape("OP {i}, {m/2}, {u}, {d}", "NDS /d ib 512", "vec = vec vec/2:slot"),
    "extract_xmm": Shape("OP {i}, {u}, {d:16}", "/u ib 256 512", "xmm = vec"),
    "extract_ymm": Shape("OP {i}, {u}, {d/2}", "/u ib 512", "vec/2 = vec"),
    "insert_int": Shape("OP {i}, {m:$}, {u}, {d}", "NDS /d ib 128", "vec = vec int:slot", BY_LANE),
    "extract_int": Shape("OP {i}, {u}, {d:$}", "/u ib 128", "int = vec"),
    "extract_word": Shape("OP {i}, {m}, {d:4}", "/d ib 128", "int = vec"),
    "load": Shape("OP {m}, {d}", "/d", "vec ="),
    "store": Shape("OP {u}, {m/$}", "/u", "vec"),
    "masked_load": Shape("OP {m}, {u}, {d}", "NDS /d", "vec = vec"),
    "masked_store": Shape("OP {u}, {v}, {m}", "DDS /u", "vec vec"),
    # These take the mask first, and leave it cleared.
    "gather_vex": Shape("OP {u/$}, {m}, {d/$}", "NDS /d", "vec/$:1 vec/$:0 = vec/$ vec/$"),
    "gather": Shape("OP {m}, {d/$}", "/d", "vec/$:1 mask:0 = mask vec/$", MASKED | BY_LANE),
    "scatter": Shape("OP {u/$}, {m}", "/u", "mask:0 = mask vec/$", MASKED | BY_LANE),
}
_PREFIXES: Final = {
    "any": EVERY_ENCODING,
    "legacy": LEGACY,
    "never-vex": LEGACY,  # even in a function that has AVX
    "vex": VEX,
    "evex": EVEX,
    "no-legacy": VEX | EVEX,
    "no-evex": LEGACY | VEX,
}

_ROWS: Final = """
# Integer arithmetic.
padd{b w d q}               commutative     any         66 0F {FC FD FE D4} lane={1 2 4 8}
psub{b w d q}               binary          any         66 0F {F8 F9 FA FB} lane={1 2 4 8}
padd{sb sw usb usw}         commutative     any         66 0F {EC ED DC DD} lane={1 2 1 2}
psub{sb sw usb usw}         binary          any         66 0F {E8 E9 D8 D9} lane={1 2 1 2}
pavg{b w}                   commutative     any         66 0F {E0 E3} lane={1 2}
pmul{lw hw huw udq}         commutative     any         66 0F {D5 E5 E4 F4} lane={2 2 2 8}
pmul{ld dq}                 commutative     any         66 0F 38 {40 28} lane={4 8}
pmullq                      commutative     evex        66 0F 38 40 lane=8
p{minsw maxsw minub maxub}  commutative     any         66 0F {EA EE DA DE} lane={2 2 1 1}
pmin{sb sd uw ud}           commutative     any         66 0F 38 {38 39 3A 3B} lane={1 4 2 4}
pmax{sb sd uw ud}           commutative     any         66 0F 38 {3C 3D 3E 3F} lane={1 4 2 4}
p{mins minu maxs maxu}q     commutative     evex        66 0F 38 {39 3B 3D 3F} lane=8
pabs{b w d q}               unary           {any any any evex}  66 0F 38 {1C 1D 1E 1F} lane={1 2 4 8}
plzcnt{d q}                 unary           evex        66 0F 38 44 lane={4 8}
popcnt{b d q}               unary           evex        66 0F 38 {54 55 55} lane={1 4 8}
popcntw                     unary           evex        66 0F 38 54 W lane=2

# Sums of adjacent lanes. AVX-VNNI is a feature apart from AVX-512's VNNI.
pmaddwd                     commutative     any         66 0F F5 lane=4 source=2
pmaddubsw                   binary          any         66 0F 38 04 lane=2 source=1
psadbw                      commutative     any         66 0F F6
pdpbusd                     ternary         evex        66 0F 38 50 lane=4
pdpbusd_vex                 ternary_vex     vex         66 0F 38 50

# Logic.
p{and or xor}|p{and or xor}d  commutative   any         66 0F {DB EB EF} lane=4
p{and or xor}q              commutative     evex        66 0F {DB EB EF} lane=8
pandn|pandnd                binary          any         66 0F DF lane=4
pternlog{d q}               ternary_i       evex        66 0F 3A 25 lane={4 8}
pternlogd_ones              ones            evex        66 0F 3A 25

# Shifts and rotations: by an immediate, by the low 64 bits of a register, and lane by lane.
psll{w d q}_i               shift_i         any         66 0F {71 72 73} /6 lane={2 4 8}
psrl{w d q}_i               shift_i         any         66 0F {71 72 73} /2 lane={2 4 8}
psra{w d q}_i               shift_i         {any any evex}  66 0F {71 72 72} /4 lane={2 4 8}
prol{d q}_i                 shift_i         evex        66 0F 72 /1 lane={4 8}
ps{r l}ldq_i                shift_i         any         66 0F 73 /{3 7}
psll{w d q}                 shift           any         66 0F {F1 F2 F3} lane={2 4 8}
psrl{w d q}                 shift           any         66 0F {D1 D2 D3} lane={2 4 8}
psra{w d q}                 shift           {any any evex}  66 0F {E1 E2 E2} lane={2 4 8}
ps{ll rl ra}vw              binary          evex        66 0F 38 {12 10 11} W lane=2
ps{ll rl ra}vd              binary          no-legacy   66 0F 38 {47 45 46} lane=4
ps{ll rl ra}vq              binary          {no-legacy no-legacy evex}  66 0F 38 {47 45 46} W lane=8
prolv{d q}                  binary          evex        66 0F 38 15 lane={4 8}

# Float arithmetic.
{add mul}ps                 commutative     any         0F {58 59} lane=4
{add mul}pd                 commutative     any         66 0F {58 59} lane=8
{sub min div max}ps         binary          any         0F {5C 5D 5E 5F} lane=4
{sub min div max}pd         binary          any         66 0F {5C 5D 5E 5F} lane=8
sqrtps                      unary           any         0F 51 lane=4
sqrtpd                      unary           any         66 0F 51 lane=8
roundp{s d}|rndscalep{s d}  unary_i         any         66 0F 3A {08 09} lane={4 8}
scalefp{s d}                binary          evex        66 0F 38 2C lane={4 8}
getexpp{s d}                unary           evex        66 0F 38 42 lane={4 8}
getmantp{s d}               unary_i         evex        66 0F 3A 26 lane={4 8}
f{madd msub nmadd}231ps     ternary         no-legacy   66 0F 38 {B8 BA BC} lane=4
f{madd msub nmadd}231pd     ternary         no-legacy   66 0F 38 {B8 BA BC} W lane=8
f{madd msub nmadd}213ps     ternary         no-legacy   66 0F 38 {A8 AA AC} lane=4
f{madd msub nmadd}213pd     ternary         no-legacy   66 0F 38 {A8 AA AC} W lane=8

# Comparisons, and the ways between a vector and a mask.
pcmpeq{b w d}               commutative     no-evex     66 0F {74 75 76}
pcmpeqq                     commutative     no-evex     66 0F 38 29
pcmpgt{b w d}               binary          no-evex     66 0F {64 65 66}
pcmpgtq                     binary          no-evex     66 0F 38 37
cmpps                       binary_i        no-evex     0F C2
cmppd                       binary_i        no-evex     66 0F C2
cmpps_mask                  compare         evex        0F C2 lane=4
cmppd_mask                  compare         evex        66 0F C2 lane=8
pcmp{b ub d ud q uq}        compare         evex        66 0F 3A {3F 3E 1F 1E 1F 1E} lane={1 1 4 4 8 8}
pcmp{w uw}                  compare         evex        66 0F 3A {3F 3E} W lane=2
ptestm{b d q}               test            evex        66 0F 38 {26 27 27} lane={1 4 8}
ptestnm{b d q}              test            evex        F3 0F 38 {26 27 27} lane={1 4 8}
ptest{m nm}w                test            evex        {66 F3} 0F 38 26 W lane=2
{pmovmskb movmskpd}         to_integer      no-evex     66 0F {D7 50}
movmskps                    to_integer      no-evex     0F 50
pmov{b d}2m                 to_mask         evex        F3 0F 38 {29 39}
pmov{w q}2m                 to_mask         evex        F3 0F 38 {29 39} W
pmovm2{b d}                 from_mask       evex        F3 0F 38 {28 38}
pmovm2{w q}                 from_mask       evex        F3 0F 38 {28 38} W

# Blends, which take the last operand's lane where the mask is set.
{blendps pblendw}           binary_i        no-evex     66 0F 3A {0C 0E}
{blendvps blendvpd pblendvb}  blend         vex         66 0F 3A {4A 4B 4C}
{blendvps blendvpd pblendvb}  blend_xmm0    legacy      66 0F 38 {14 15 10}
pblendm{b d q}              blend_mask      evex        66 0F 38 {66 64 64} lane={1 4 8}
pblendmw                    blend_mask      evex        66 0F 38 66 W lane=2

# Conversions.
cvtdq2ps                    unary           any         0F 5B lane=4
cvt{ps tps}2dq              unary           any         {66 F3} 0F 5B lane=4
cvtudq2ps                   unary           evex        F2 0F 7A lane=4
cvttps2udq                  unary           evex        0F 78 lane=4
cvt{qq uqq}2pd              unary           evex        F3 0F {E6 7A} lane=8
cvttpd2{qq uqq}             unary           evex        66 0F {7A 78} lane=8
cvtps2pd                    widen           any         0F 5A
cvtdq2pd                    widen           any         F3 0F E6
cvt{udq2pd tps2qq tps2uqq}  widen           evex        {F3 66 66} 0F {7A 7A 78}
cvt{pd2ps tpd2dq pd2dq}     narrow          any         {66 66 F2} 0F {5A E6 E6}
cvt{qq2ps tpd2udq}          narrow          evex        0F {5B 78}
cvtuqq2ps                   narrow          evex        F2 0F 7A
cvtph2ps                    extend.2        no-legacy   66 0F 38 13 lane=4
pmovsx{bw bd bq wd wq dq}   extend.{2 4 8 2 4 2}    any     66 0F 38 2{0 1 2 3 4 5} lane={2 4 8 4 8 8}
pmovzx{bw bd bq wd wq dq}   extend.{2 4 8 2 4 2}    any     66 0F 38 3{0 1 2 3 4 5} lane={2 4 8 4 8 8}
pmov{wb db qb dw qw qd}     truncate.{2 4 8 2 4 2}  evex    F3 0F 38 3{0 1 2 3 4 5} lane={1 1 1 2 2 4}
pmov{wb db qb dw qw qd}_m   store.{2 4 8 2 4 2}     evex    F3 0F 38 3{0 1 2 3 4 5} lane={1 1 1 2 2 4}
pack{sswb ssdw uswb}        binary          any         66 0F {63 6B 67} lane={1 2 1} source={2 4 2}
packusdw                    binary          any         66 0F 38 2B lane=2 source=4

# Shuffles within each 128 bits.
punpckl{bw wd dq}           binary          any         66 0F {60 61 62} lane={1 2 4}
punpckh{bw wd dq qdq}       binary          any         66 0F {68 69 6A 6D} lane={1 2 4 8}
pshufb                      binary          any         66 0F 38 00 lane=1
pshuf{lw hw}                unary_i         any         {F2 F3} 0F 70 lane=2
shufps                      binary_i        any         0F C6 lane=4
palignr                     binary_i        any         66 0F 3A 0F lane=1
movs{s d}                   move_lane       any         {F3 F2} 0F 10 source={4 8}
insertps                    insert_float    any         66 0F 3A 21

# Shuffles of the whole register. The indices are the first operand, or in `permt2` the second.
perm{d q}                   binary          {no-legacy evex}  66 0F 38 36 256 512 lane={4 8}
permb                       binary          evex        66 0F 38 8D lane=1
permw                       binary          evex        66 0F 38 8D W lane=2
permq_i                     unary_i         no-legacy   66 0F 3A 00 W 256 512 lane=8
perm2f128                   binary_i        vex         66 0F 3A 06 256
permt2{b d q}               ternary         evex        66 0F 38 {7D 7E 7E} lane={1 4 8}
permt2w                     ternary         evex        66 0F 38 7D W lane=2
align{d q}                  binary_i        evex        66 0F 3A 03 lane={4 8}
pcompress{b d q}            compress        evex        66 0F 38 {63 8B 8B} lane={1 4 8}
pcompressw                  compress        evex        66 0F 38 63 W lane=2
pcompress{b d q}_m          compress_m      evex        66 0F 38 {63 8B 8B} lane={1 4 8}
pcompressw_m                compress_m      evex        66 0F 38 63 W lane=2
pbroadcast{b w d q}         broadcast.{1 2 4 8}      no-legacy  66 0F 38 {78 79 58 59}
pbroadcast{d q}_pool        broadcast_pool.{4 8}     no-legacy  66 0F 38 {58 59}
pbroadcast{b w d q}_int     broadcast_int.{4 4 4 8}  evex       66 0F 38 {7A 7B 7C 7C} lane={1 2 4 8}

# Parts and single lanes.
insertf128|insertf32x4      insert_xmm      no-legacy   66 0F 3A 18
insertf64x4                 insert_ymm      evex        66 0F 3A 1A W
extractf128|extractf32x4    extract_xmm     no-legacy   66 0F 3A 19
extractf64x4                extract_ymm     evex        66 0F 3A 1B W
pinsr{b d}                  insert_int.4    any         66 0F 3A {20 22} source={1 4}
pinsrw                      insert_int.4    any         66 0F C4 source=2
pinsrq                      insert_int.8    any         66 0F 3A 22 W source=8
pextr{b d}                  extract_int.4   any         66 0F 3A {14 16}
pextrw                      extract_word    any         66 0F C5
pextrq                      extract_int.8   any         66 0F 3A 16 W

# Memory, under a mask. The letters of a gather or a scatter are for the index's size and then the lane's.
movdqu{8 32 64}             load            evex        {F2 F3 F3} 0F 6F lane={1 4 8}
movdqu16                    load            evex        F2 0F 6F W lane=2
movdqu{8 32 64}_m           store.1         evex        {F2 F3 F3} 0F 7F lane={1 4 8}
movdqu16_m                  store.1         evex        F2 0F 7F W lane=2
maskmovp{s d}               masked_load     vex         66 0F 38 {2C 2D}
maskmovp{s d}_m             masked_store    vex         66 0F 38 {2E 2F}
pgather{dd qd}_vex          gather_vex.{1 2}  vex       66 0F 38 {90 91} index=1
pgather{dq qq}_vex          gather_vex.1    vex         66 0F 38 {90 91} W index={2 1}
pgather{dd qd dq qq}        gather.{1 2 1 1}   evex     66 0F 38 {90 91 90 91} source={4 4 8 8} index={1 1 2 1}
pscatter{dd qd dq qq}       scatter.{1 2 1 1}  evex     66 0F 38 {A0 A1 A0 A1} source={4 4 8 8} index={1 1 2 1}
"""

# Logic on masks is always on all 64 bits, which costs no more.
_ON_TWO_MASKS: Final = [
    ("KAND", "kandq", "W 0F 41"),
    ("KANDN", "kandnq", "W 0F 42"),
    ("KOR", "korq", "W 0F 45"),
    ("KXNOR", "kxnorq", "W 0F 46"),
    ("KXOR", "kxorq", "W 0F 47"),
    ("KUNPCK16", "kunpckbw", "66 0F 4B"),
    ("KUNPCK32", "kunpckwd", "0F 4B"),
    ("KUNPCK64", "kunpckdq", "W 0F 4B"),
]


def declare_rows(rows: str, shapes: dict[str, Shape]) -> None:
    for line in rows.splitlines():
        for row in filter(None, expand_groups(line)):
            _declare_row(row, shapes)


def _declare_row(row: str, shapes: dict[str, Shape]) -> None:
    title, family, prefixes, encoding = row.split(maxsplit=3)
    mnemonic, underscore, suffix = title.partition("_")
    kind, _, number = family.partition(".")
    shape = shapes[kind]
    template, tail, operands = [text.replace("$", number) if number else text for text in shape[:3]]
    name = mnemonic.partition("|")[0].upper() + underscore + suffix
    traits = _PREFIXES[prefixes] | shape.traits | PACKED
    declare_form = declare_legacy if prefixes == "never-vex" else declare_sse
    declare_form(name, template.replace("OP", mnemonic), f"{encoding} {tail}", operands, traits)


declare_rows(_ROWS, SHAPES)
declare("KMOV", "kmovq {m}, {d}", "W 0F 90 /d", "mask = mask:slot", VEX)
declare("KMOV_pool", "kmovq {m}, {d}", "W 0F 90 /d", "mask =", VEX | REMATERIALISES)
declare("KSTORE", "kmovq {u}, {m}", "W 0F 91 /u", "mask", VEX)
declare("TO_MASK", "kmovq {m:8}, {d}", "F2 W 0F 92 /d", "mask = int", VEX)
declare("FROM_MASK", "kmovq {m}, {d:8}", "F2 W 0F 93 /d", "int = mask", VEX)
declare("KZERO", "kxorq {d}, {d}, {d}", "W 0F 47 256 NDD /d", "mask =", VEX | REMATERIALISES)
declare("KONES", "kxnorq {d}, {d}, {d}", "W 0F 46 256 NDD /d", "mask =", VEX | REMATERIALISES)
declare("KNOT", "knotq {m}, {d}", "W 0F 44 /d", "mask = mask", VEX)
declare("KSHIFTL", "kshiftlq {i}, {m}, {d}", "66 W 0F 3A 33 /d ib", "mask = mask", VEX)
declare("KSHIFTR", "kshiftrq {i}, {m}, {d}", "66 W 0F 3A 31 /d ib", "mask = mask", VEX)
for _name, _mnemonic, _encoding in _ON_TWO_MASKS:
    declare(_name, _mnemonic + " {m}, {u}, {d}", _encoding + " 256 NDS /d", "mask = mask mask", VEX)
for _bits, _letter, _prefix in ((8, "b", "66"), (16, "w", ""), (32, "d", "66 W"), (64, "q", "W")):
    declare(f"KORTEST{_bits}", f"kortest{_letter} {{m}}, {{u}}", _prefix + " 0F 98 /u", "mask mask", VEX | SETS_FLAGS)
