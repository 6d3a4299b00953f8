"""Find the features of the processor that this process runs on, as far as the system has enabled them."""

import ctypes
from functools import cache
from typing import Final

from lowtide.targets.x86_64.cpus import PREFER_256, usable

# glibc's numbers for the leaves of `cpuid`, and the registers of an answer.
_LEAF_1, _LEAF_7, _EXTENDED_LEAF_1, _LEAF_7_1 = 0, 1, 2, 6
_EAX, _EBX, _ECX = range(3)
_QUESTIONS: Final = {_LEAF_1: (1, 0), _LEAF_7: (7, 0), _EXTENDED_LEAF_1: (0x80000001, 0), _LEAF_7_1: (7, 1)}

# A function for Windows that asks `cpuid` about its first two arguments, and stores three registers at its third:
# push %rbx; mov %ecx, %eax; mov %edx, %ecx; cpuid; mov %eax, (%r8); mov %ebx, 4(%r8); mov %ecx, 8(%r8); pop %rbx; ret
_ASK: Final = bytes.fromhex("53 89C8 89D1 0FA2 418900 41895804 41894808 5B C3")
_COMMIT, _READ_WRITE, _EXECUTE_READ = 0x1000, 4, 0x20
_SAVED_STATE: Final = {"avx": 0x4, "avx512f": 0xE0}  # the bits of XCR0 that each needs, with all that builds on it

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
def native_features(system: str = "linux") -> frozenset[str]:
    """The usable features. Only AMD's processors, which alone have SSE4a, keep their clock for 512-bit code."""
    reported = _from_the_processor() if system == "windows" else from_the_c_library() or from_the_kernel()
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


def _from_the_processor() -> list[str]:
    """What `cpuid` reports, less what needs registers that Windows does not save."""
    kernel, answers = ctypes.CDLL("kernel32"), {}
    kernel.VirtualAlloc.restype = ctypes.c_size_t
    page = ctypes.c_void_p(kernel.VirtualAlloc(None, len(_ASK), _COMMIT, _READ_WRITE))
    ctypes.memmove(page, _ASK, len(_ASK))
    if not kernel.VirtualProtect(page, len(_ASK), _EXECUTE_READ, ctypes.byref(ctypes.c_uint())):
        return []
    ask = ctypes.cast(page, ctypes.CFUNCTYPE(None, ctypes.c_uint, ctypes.c_uint, ctypes.c_void_p))
    for leaf, (number, part) in _QUESTIONS.items():
        highest, answers[leaf] = (ctypes.c_uint * 3)(), (ctypes.c_uint * 3)()
        ask(number & 1 << 31, 0, highest)
        if number <= highest[_EAX]:
            ask(number, part, answers[leaf])
    enabled = kernel.GetEnabledXStateFeatures()
    unsaved = [name for name, bits in _SAVED_STATE.items() if enabled & bits != bits]
    found = [name for name, _, leaf, register, bit in _FEATURES if answers[leaf][register] >> bit & 1]
    return [name for name in found if name not in unsaved]
