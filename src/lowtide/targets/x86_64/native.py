"""Find the features of the processor that this process runs on, as far as the system has enabled them."""

import ctypes
from functools import cache
from typing import Final

from lowtide.targets.x86_64.cpus import PREFER_256, usable

# glibc's numbers for the leaves of `cpuid`, and the registers of an answer.
_LEAF_1, _LEAF_7, _EXTENDED_LEAF_1, _LEAF_7_1 = 0, 1, 2, 6
_EAX, _EBX, _ECX = range(3)

# Each feature, its name in /proc/cpuinfo, and its bit in the answers of `cpuid`.
_FEATURES: Final = [
    ("sse3", "pni", _LEAF_1, _ECX, 0),
    ("pclmul", "pclmulqdq", _LEAF_1, _ECX, 1),
    ("ssse3", "ssse3", _LEAF_1, _ECX, 9),
    ("fma", "fma", _LEAF_1, _ECX, 12),
    ("sse4.1", "sse4_1", _LEAF_1, _ECX, 19),
    ("sse4.2", "sse4_2", _LEAF_1, _ECX, 20),
    ("crc32", "sse4_2", _LEAF_1, _ECX, 20),
    ("popcnt", "popcnt", _LEAF_1, _ECX, 23),
    ("aes", "aes", _LEAF_1, _ECX, 25),
    ("xsave", "xsave", _LEAF_1, _ECX, 26),
    ("avx", "avx", _LEAF_1, _ECX, 28),
    ("f16c", "f16c", _LEAF_1, _ECX, 29),
    ("rdrnd", "rdrand", _LEAF_1, _ECX, 30),
    ("bmi", "bmi1", _LEAF_7, _EBX, 3),
    ("avx2", "avx2", _LEAF_7, _EBX, 5),
    ("bmi2", "bmi2", _LEAF_7, _EBX, 8),
    ("avx512f", "avx512f", _LEAF_7, _EBX, 16),
    ("avx512dq", "avx512dq", _LEAF_7, _EBX, 17),
    ("avx512ifma", "avx512ifma", _LEAF_7, _EBX, 21),
    ("avx512cd", "avx512cd", _LEAF_7, _EBX, 28),
    ("sha", "sha_ni", _LEAF_7, _EBX, 29),
    ("avx512bw", "avx512bw", _LEAF_7, _EBX, 30),
    ("avx512vl", "avx512vl", _LEAF_7, _EBX, 31),
    ("avx512vbmi", "avx512vbmi", _LEAF_7, _ECX, 1),
    ("avx512vbmi2", "avx512_vbmi2", _LEAF_7, _ECX, 6),
    ("gfni", "gfni", _LEAF_7, _ECX, 8),
    ("vaes", "vaes", _LEAF_7, _ECX, 9),
    ("vpclmulqdq", "vpclmulqdq", _LEAF_7, _ECX, 10),
    ("avx512vnni", "avx512_vnni", _LEAF_7, _ECX, 11),
    ("avx512bitalg", "avx512_bitalg", _LEAF_7, _ECX, 12),
    ("avx512vpopcntdq", "avx512_vpopcntdq", _LEAF_7, _ECX, 14),
    ("avxvnni", "avx_vnni", _LEAF_7_1, _EAX, 4),
    ("lzcnt", "abm", _EXTENDED_LEAF_1, _ECX, 5),
    ("prfchw", "3dnowprefetch", _EXTENDED_LEAF_1, _ECX, 8),
    ("sse4a", "sse4a", _EXTENDED_LEAF_1, _ECX, 6),
]


@cache
def native_features() -> frozenset[str]:
    """The usable features. Only AMD's processors, which alone have SSE4a, keep their clock for 512-bit code."""
    reported = from_the_c_library() or from_the_kernel()
    return usable(reported if "sse4a" in reported or "avx512f" not in reported else [*reported, PREFER_256])


def from_the_c_library() -> list[str]:
    """The features that glibc 2.33 and later found by `cpuid`, less those that the system has not enabled.

    Unlike the kernel's list, these are also right under an emulator.
    """
    get_leaf = getattr(ctypes.CDLL(None), "__x86_get_cpuid_feature_leaf", None)
    if get_leaf is None:
        return []
    get_leaf.restype = ctypes.POINTER(ctypes.c_uint)  # to the four registers, and then to their active bits
    return [name for name, _, leaf, register, bit in _FEATURES if get_leaf(leaf)[4 + register] >> bit & 1]


def from_the_kernel() -> list[str]:
    try:
        with open("/proc/cpuinfo", "rb") as stream:
            flags = next((line for line in stream if line.startswith(b"flags")), b"").decode().split()
    except OSError:
        return []
    return [name for name, flag, _, _, _ in _FEATURES if flag in flags]
