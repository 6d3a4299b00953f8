"""What the optimiser and the legaliser know of a processor with some features."""

from typing import Final

from lowtide.ir.processor import Cost, Processor, scalar_cost_table, vector_cost_table
from lowtide.ir.requests import BRANCH_TARGETS, SHADOW_STACK
from lowtide.targets.x86_64.cpus import AVX512, PREFER_256

_INTEGERS: Final = "i8 i16 i32 i64"
_LANES: Final = "i8 i16 i32 i64 f32 f64"
_WIDE_LANES: Final = "i32 i64 f32 f64"
_EXTENSIONS: Final = "i8>i16 i8>i32 i8>i64 i16>i32 i16>i64 i32>i64"

# The operations on vectors that each feature brings, and about how many instructions each takes. Later rows win.
_COSTS: Final = {
    "": [
        ("add sub and or xor", _INTEGERS, 1),
        ("fadd fsub fmul fdiv fsqrt fneg fmin fmax foeq fune folt fole fult fule ford funo", "f32 f64", 1),
        ("select", _LANES, 3),
        ("mul umulh smulh smin smax", "i16", 1),
        ("shuffle", "i8 i16", 3),  # for each distance that some lane moves
        ("mul", "i8", 5),
        ("mul umulh", "i32", 6),
        ("mul", "i64", 9),
        ("shl lshr", "i16>uniform i32>uniform i64>uniform", 1),
        ("ashr", "i16>uniform i32>uniform", 1),
        ("eq slt", "i8 i16 i32", 1),
        ("eq", "i64", 3),
        ("ule", "i8", 2),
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
    "ssse3": [("abs", "i8 i16 i32", 1), ("shuffle", "i8 i16", 1), ("ctpop", _INTEGERS, 7)],
    "sse4.1": [
        ("select", _LANES, 2),
        ("mul", "i32", 2),
        ("floor ceil roundzero roundeven rint nearbyint", "f32 f64", 1),
        ("smulh", "i32", 6),
        ("eq", "i64", 1),
        ("ule", "i16 i32", 2),
        ("smin smax", "i8 i32", 1),
        ("umin umax", "i16 i32", 1),
        ("zext sext", _EXTENSIONS, 1),
    ],
    "sse4.2": [("slt", "i64", 1)],
    "avx": [("fone fueq", "f32 f64", 1)],
    "fma": [("fma", "f32 f64", 1)],
    "avx2": [
        ("shl lshr", "i32 i64", 1),
        ("ashr", "i32", 1),
        ("masked_load", _WIDE_LANES, 2),
        ("masked_store", _WIDE_LANES, 3),
    ],
    AVX512: [
        ("select masked_load masked_store", _LANES, 1),
        ("eq ne slt sle ult ule abs smin smax umin umax", _INTEGERS, 1),
        ("shl lshr ashr", "i16 i32 i64", 1),
        ("fscale fexponent fmantissa", "f32 f64", 1),
        ("rotl ctlz", "i32 i64", 1),
        ("mul", "i32", 1),
        ("mul", "i64", 2),
        ("signs", "i1", 1),
        ("trunc", "i16>i8 i32>i8 i64>i8 i32>i16 i64>i16 i64>i32", 1),
        ("sitofp uitofp", "i32>f32 i32>f64 i64>f32 i64>f64", 1),
        ("fptosi fptoui", "f32>i32 f64>i32 f32>i64 f64>i64", 1),
        ("compress_store", _WIDE_LANES, 6),
    ],
    "avx512vbmi2": [("compress_store", "i8 i16", 6)],
    "avx512vpopcntdq": [("ctpop", "i32 i64", 1)],
    "avx512bitalg": [("ctpop", "i8 i16", 1)],
}
_GATHER_COST: Final = 2  # for each lane
_SCATTER_COST: Final = 3


def processor_with(features: frozenset[str], argument_bits: int) -> Processor:
    """AVX alone has no arithmetic on 256 bits of integers, so vectors are that long only with AVX2."""
    bits = 512 if AVX512 in features and PREFER_256 not in features else 256 if "avx2" in features else 128
    rows = [row for name, rows in _COSTS.items() if not name or name in features for row in rows]
    for operation, feature, cost in (("gather", "avx2", _GATHER_COST), ("scatter", AVX512, _SCATTER_COST)):
        if feature in features:
            rows += [(operation, "i32 f32", cost * bits // 32), (operation, "i64 f64", cost * bits // 64)]
    if features >= {"avx2", "bmi2", "popcnt"} and AVX512 not in features:
        rows.append(("compress_store", _WIDE_LANES, 16))
    return Processor(
        features=features - {PREFER_256},
        scalar_costs=scalar_cost_table(("ctpop", Cost(1, 1, 3))) if "popcnt" in features else {},
        swaps_unaligned_words=True,
        vector_bits=bits,
        vector_registers=32 if AVX512 in features else 16,
        overwrites_operands="avx" not in features,
        argument_bits=argument_bits,
        has_mask_registers=AVX512 in features,
        shuffles_by_halves=bits == 256 and AVX512 not in features,
        vector_costs=vector_cost_table(*rows),
        refused_features=r"-sse2?|-x87|\+(?:soft-float|seses|tagged-globals|(?:harden-sls|lvi|reserve|retpoline)[^,]*)",
        protections={"cf-protection-branch": BRANCH_TARGETS, "cf-protection-return": SHADOW_STACK},
    )
