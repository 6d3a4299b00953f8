"""The processors that code may be made for, and what each adds to SSE2."""

from functools import cache
from typing import Final

from lowtide.codegen.target import BASELINE, NATIVE
from lowtide.ir.processor import Cost, Processor, cost_table, scalar_cost_table
from lowtide.ir.types import F32, F64, I32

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
        ("vadd vsub", "i8 i16 i32 i64 f32 f64", 1),
        ("vand vor vxor", "i8 i16 i32 i64", 1),
        ("vselect", "i8 i16 i32 i64", 3),
        ("vmul", "i16 f32 f64", 1),
        ("vmul vumulh", "i32", 6),
        ("vumulh vsmulh", "i16", 1),
        ("vmul", "i64", 9),
        ("vdiv vsqrt vle", "f32 f64", 1),
        ("vshl vlshr", "i16 i32 i64", 1),
        ("vashr", "i16 i32", 1),
        ("veq vlt", "i8 i16 i32 f32 f64", 1),
        ("veq", "i64", 3),
        ("vmin vmax", "i16 f32 f64", 1),
        ("vumin vumax", "i8", 1),
        ("vsigns", "i8 i32 i64", 1),
    ],
    "sse4.1": [("vmul", "i32", 2), ("veq", "i64", 1), ("vmin vmax", "i8 i32", 1), ("vumin vumax", "i16 i32", 1)],
    "sse4.2": [("vlt", "i64", 1)],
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
        vector_costs=cost_table(
            *[row for name, rows in _COSTS.items() if not name or name in features for row in rows]
        ),
        vector_conversions=frozenset([(I32, F32), (I32, F64), (F32, I32), (F64, I32), (F32, F64), (F64, F32)]),
        refused_features=frozenset(["+soft-float", "-sse", "-sse2"]),
        wide_vector_features=frozenset(["+avx", "+avx2", "+avx512f"]),
    )
