"""What the optimiser and the legaliser know of a processor with some features."""

from typing import Final

from lowtide.ir.processor import Cost, Processor, scalar_cost_table, vector_cost_table
from lowtide.ir.requests import BRANCH_TARGETS, SHADOW_STACK
from lowtide.targets.x86_64.cpus import PREFER_256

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


def processor_with(features: frozenset[str]) -> Processor:
    return Processor(
        features=features - {PREFER_256},
        scalar_costs=scalar_cost_table(("ctpop", Cost(1, 1, 3))) if "popcnt" in features else {},
        vector_bits=128,
        vector_costs=vector_cost_table(
            *[row for name, rows in _COSTS.items() if not name or name in features for row in rows]
        ),
        refused_features=r"-sse2?|-x87|\+(?:soft-float|seses|tagged-globals|(?:harden-sls|lvi|reserve|retpoline)[^,]*)",
        protections={"cf-protection-branch": BRANCH_TARGETS, "cf-protection-return": SHADOW_STACK},
        wide_vector_features=frozenset(["+avx", "+avx2", "+avx512f"]),
    )
