"""The processors that code may be made for, and what each adds to SSE2."""

from functools import cache
from typing import Final

from lowtide.codegen.target import BASELINE, NATIVE
from lowtide.ir.processor import Cost, Processor, scalar_cost_table, vector_cost_table
from lowtide.ir.requests import BRANCH_TARGETS, SHADOW_STACK

_SECOND_LEVEL: Final = frozenset(["popcnt", "ssse3", "sse4.1", "sse4.2"])
LEVELS: Final = {
    BASELINE: frozenset[str](),
    "x86-64": frozenset[str](),
    "x86-64-v2": _SECOND_LEVEL,
    "x86-64-v3": _SECOND_LEVEL | {"lzcnt", "bmi", "bmi2", "fma"},
}
# Linux's names for them.
_FLAGS: Final = {
    **{feature: feature for feature in ("popcnt", "ssse3", "bmi2", "fma")},
    **{"sse4_1": "sse4.1", "sse4_2": "sse4.2", "abm": "lzcnt", "bmi1": "bmi"},
}

_COSTS: Final = {
    "": [
        ("add sub and or xor", "i8 i16 i32 i64", 1),
        ("fadd fsub fmul fdiv fsqrt fmin fmax foeq fune folt fole fult fule ford funo", "f32 f64", 1),
        ("select", "i8 i16 i32 i64 f32 f64", 3),
        ("mul umulh smulh smin smax", "i16", 1),
        ("mul umulh", "i32", 6),
        ("mul", "i64", 9),
        ("shl lshr", "i16>uniform i32>uniform i64>uniform", 1),
        ("ashr", "i16>uniform i32>uniform", 1),
        ("eq slt", "i8 i16 i32", 1),
        ("eq", "i64", 3),
        ("umin umax", "i8", 1),
        ("uavg sadd_sat uadd_sat ssub_sat usub_sat", "i8 i16", 1),
        ("signs", "i8 i32 i64", 1),
        ("zext", "i8>i16 i16>i32 i32>i64", 1),
        ("sext", "i8>i16 i16>i32 i32>i64", 2),
        ("trunc", "i16>i8 i32>i16 i64>i32", 2),
        ("sitofp", "i32>f32 i32>f64", 1),
        ("fptosi", "f32>i32 f64>i32", 1),
        ("fpext", "f32>f64", 1),
        ("fptrunc", "f64>f32", 1),
    ],
    "sse4.1": [("mul", "i32", 2), ("eq", "i64", 1), ("smin smax", "i8 i32", 1), ("umin umax", "i16 i32", 1)],
    "sse4.2": [("slt", "i64", 1)],
}


def features_of(cpu: str) -> frozenset[str]:
    return _native_features() if cpu == NATIVE else LEVELS[cpu]


@cache
def _native_features() -> frozenset[str]:
    """The kernel lists only what it has enabled. If it cannot be asked, there are none."""
    try:
        with open("/proc/cpuinfo", "rb") as stream:
            flags = next((line for line in stream if line.startswith(b"flags")), b"").decode().split()
    except OSError:
        return frozenset()
    return frozenset([_FLAGS[flag] for flag in flags if flag in _FLAGS])


def processor_with(features: frozenset[str]) -> Processor:
    return Processor(
        scalar_costs=scalar_cost_table(("ctpop", Cost(1, 1, 3))) if "popcnt" in features else {},
        vector_bits=128,
        vector_costs=vector_cost_table(
            *[row for name, rows in _COSTS.items() if not name or name in features for row in rows]
        ),
        refused_features=r"-sse2?|-x87|\+(?:soft-float|seses|tagged-globals|(?:harden-sls|lvi|reserve|retpoline)[^,]*)",
        protections={"cf-protection-branch": BRANCH_TARGETS, "cf-protection-return": SHADOW_STACK},
        wide_vector_features=frozenset(["+avx", "+avx2", "+avx512f"]),
    )
