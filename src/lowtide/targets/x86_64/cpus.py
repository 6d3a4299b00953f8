"""The processors that code may be made for, and the features that each adds to SSE2.

Features and processors have LLVM's names. Only those are listed that change the code, or that an intrinsic needs.
"""

from collections.abc import Iterable
from functools import cache
from typing import Final

from lowtide.codegen.target import BASELINE
from lowtide.ir.requests import value_of

AVX512: Final = "avx512f"  # which here stands for VL, BW, DQ and CD too: every processor but the Xeon Phi has all five
PREFER_256: Final = "prefer-256-bit"  # not an ability: the processor slows its clock for longer vectors

_PARTS_OF_AVX512: Final = ("avx512vl", "avx512bw", "avx512dq", "avx512cd")
_EXTENSIONS_OF_AVX512: Final = ("avx512vbmi", "avx512vbmi2", "avx512vnni", "avx512vpopcntdq", "avx512bitalg")
_ON_THEIR_OWN: Final = "popcnt lzcnt bmi bmi2 sse3 crc32 aes pclmul sha gfni rdrnd xsave prfchw".split()
# These are for the system's own instructions. A function must ask for one: `native` does not look for them.
SYSTEM_FEATURES: Final = "rdseed rdpid fsgsbase clflushopt clwb cldemote serialize xsaveopt xsavec xsaves".split()
# Each feature, and those that it cannot be had without.
_NEEDS: Final[dict[str, tuple[str, ...]]] = {
    **dict.fromkeys([*_ON_THEIR_OWN, *SYSTEM_FEATURES, PREFER_256], ()),
    **dict.fromkeys(["xsaveopt", "xsavec", "xsaves"], ("xsave",)),
    "ssse3": ("sse3",),
    "sse4.1": ("ssse3",),
    "sse4.2": ("sse4.1",),
    "avx": ("sse4.2",),
    "fma": ("avx",),
    "avx2": ("avx",),
    "f16c": ("avx",),
    "vaes": ("avx2", "aes"),
    "vpclmulqdq": ("avx", "pclmul"),
    "avxvnni": ("avx2",),
    "avxifma": ("avx2",),
    AVX512: ("avx2", "fma", *_PARTS_OF_AVX512),
    **dict.fromkeys([*_PARTS_OF_AVX512, *_EXTENSIONS_OF_AVX512, "avx512ifma"], (AVX512,)),
}

_V2: Final = "sse4.2 popcnt crc32"
_V3: Final = f"{_V2} avx2 fma f16c lzcnt bmi bmi2 xsave"
_V4: Final = f"{_V3} {AVX512}"
_SANDY_BRIDGE: Final = f"{_V2} avx pclmul xsaveopt"
_HASWELL: Final = f"{_V3} pclmul xsaveopt rdrnd fsgsbase"
_SKYLAKE: Final = f"{_HASWELL} aes rdseed prfchw clflushopt xsavec xsaves"
_SKYLAKE_SERVER: Final = f"{_SKYLAKE} {AVX512} clwb"
_ZEN_3: Final = f"{_SKYLAKE} sha clwb rdpid vaes vpclmulqdq"
_ICE_LAKE: Final = " ".join([_ZEN_3, AVX512, *_EXTENSIONS_OF_AVX512, "avx512ifma gfni"])
_FAMILIES: Final = {
    f"{BASELINE} x86-64 k8 opteron athlon64": "",
    "nocona": "sse3",
    "core2 bonnell atom": "ssse3",
    "penryn": "sse4.1",
    "amdfam10 barcelona": "sse3 popcnt lzcnt prfchw",
    "btver1": "ssse3 popcnt lzcnt prfchw",
    "x86-64-v2 nehalem corei7": _V2,
    "westmere silvermont slm": f"{_V2} pclmul",
    "goldmont goldmont-plus tremont": f"{_V2} pclmul aes sha rdrnd rdseed fsgsbase clflushopt xsaveopt xsavec xsaves",
    "sandybridge corei7-avx": _SANDY_BRIDGE,
    "ivybridge core-avx-i": f"{_SANDY_BRIDGE} f16c rdrnd fsgsbase",
    "bdver1": f"{_V2} avx lzcnt aes pclmul xsave",
    "btver2": f"{_SANDY_BRIDGE} lzcnt bmi aes f16c",
    "bdver2 bdver3": f"{_V2} fma lzcnt bmi aes pclmul f16c xsave",
    "x86-64-v3": _V3,
    "haswell core-avx2": _HASWELL,
    "broadwell": f"{_HASWELL} rdseed prfchw",
    "bdver4": f"{_HASWELL} aes",
    "skylake": _SKYLAKE,
    "znver1 znver2": f"{_SKYLAKE} sha",
    "znver3": _ZEN_3,
    "alderlake raptorlake meteorlake gracemont": f"{_ZEN_3} avxvnni gfni serialize",
    "arrowlake lunarlake pantherlake sierraforest": f"{_ZEN_3} avxvnni gfni serialize avxifma",
    "x86-64-v4": f"{_V4} {PREFER_256}",
    "skylake-avx512 skx": f"{_SKYLAKE_SERVER} {PREFER_256}",
    "cannonlake": f"{_SKYLAKE} avx512vbmi avx512ifma sha {PREFER_256}",
    "cascadelake cooperlake": f"{_SKYLAKE_SERVER} avx512vnni {PREFER_256}",
    "icelake-client icelake-server tigerlake rocketlake": f"{_ICE_LAKE} {PREFER_256}",
    "sapphirerapids emeraldrapids graniterapids": f"{_ICE_LAKE} avxvnni serialize cldemote {PREFER_256}",
    "znver4": _ICE_LAKE,
    "znver5": f"{_ICE_LAKE} avxvnni",
}
CPUS: Final = {name: features for names, features in _FAMILIES.items() for name in names.split()}


@cache
def _with_needs(feature: str) -> frozenset[str]:
    found = [feature]
    for known in found:
        found += [needed for needed in _NEEDS[known] if needed not in found]
    return frozenset(found)


def _completed(features: Iterable[str]) -> frozenset[str]:
    """Those of the features that are known, with all that they need."""
    return frozenset[str]().union(*[_with_needs(name) for name in features if name in _NEEDS])


def _without(features: frozenset[str], unwanted: Iterable[str]) -> frozenset[str]:
    """The features that need none of the unwanted ones."""
    lost = frozenset(unwanted)
    return frozenset([name for name in features if lost.isdisjoint(_with_needs(name))])


def features_of(cpu: str) -> frozenset[str]:
    """The features of a processor. One that is not known has only the baseline."""
    return _completed(CPUS.get(cpu, "").split())


def features_for(attributes: frozenset[str], assumed: frozenset[str]) -> frozenset[str]:
    """The features of a function: those assumed of the whole module, joined with its own, less those it turns off."""
    own = features_of(value_of(attributes, "target-cpu") or BASELINE)
    own |= _completed([word[1:] for word in attributes if word[0] == "+"])
    features = assumed | (own - {PREFER_256} if AVX512 in assumed else own)
    preferred, needed = value_of(attributes, "prefer-vector-width"), value_of(attributes, "min-legal-vector-width")
    if preferred == "512" or (needed and needed.isdecimal() and len(needed) < 9 and int(needed) > 256):
        features -= {PREFER_256}
    elif preferred in ("128", "256"):
        features |= {PREFER_256}
    return _without(features, [word[1:] for word in attributes if word[0] == "-"])


def argument_bits(attributes: frozenset[str], assumed: frozenset[str]) -> int:
    """The width of the registers in which a function passes vectors, as LLVM has it.

    One that names its own processor was compiled to a convention already, whatever else is assumed.
    """
    own = attributes.difference(["-" + part for part in _PARTS_OF_AVX512])
    features = features_for(own, assumed if value_of(attributes, "target-cpu") is None else frozenset())
    return 512 if AVX512 in features else 256 if "avx" in features else 128


def usable(reported: Iterable[str]) -> frozenset[str]:
    """Of the features that a machine reports, those whose needs it reports too."""
    names = frozenset(reported)
    return _without(names.intersection(_NEEDS), _NEEDS.keys() - names)
