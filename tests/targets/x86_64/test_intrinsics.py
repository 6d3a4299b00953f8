"""The SSE and SSE2 intrinsics give what the processor gives for clang's build of the same C."""

import re
from pathlib import Path

import pytest

from lowtide.targets.x86_64.intrinsics import INTRINSICS
from tests.frontends.llvm.oracle import clang_output
from tests.toolchain import FRONT_END_FLAGS, HOST, Toolchain

pytestmark = pytest.mark.skipif(HOST != "x86_64", reason="the processor is the oracle")


def calls(result: str, arguments: str, names: str) -> list[tuple[str, str]]:
    return [(result, f"_mm_{name}({arguments})") for name in names.split()]


def for_floats(type_: str, letter: str, x: str, y: str) -> list[tuple[str, str]]:
    operations = "min max cmpeq cmplt cmple cmpgt cmpneq cmpnlt cmpnle cmpord cmpunord".split()
    tests = [f"{kind}{test}_s{letter}" for kind in ("comi", "ucomi") for test in "eq neq lt le gt ge".split()]
    return [
        *calls(type_, f"{x}, {y}", " ".join(f"{name}_{width}{letter}" for name in operations for width in "ps")),
        *calls("int", f"{x}, {y}", " ".join(tests)),
        *calls("int", x, f"movemask_p{letter} cvts{letter}_si32 cvtts{letter}_si32"),
        *calls("long", x, f"cvts{letter}_si64 cvtts{letter}_si64"),
        *calls("__m128i", x, f"cvtp{letter}_epi32 cvttp{letter}_epi32"),
    ]


SHIFTS = "sll_epi16 sll_epi32 sll_epi64 srl_epi16 srl_epi32 srl_epi64 sra_epi16 sra_epi32"
CASES = [
    *for_floats("__m128", "s", "in->f[0]", "in->f[1]"),
    *for_floats("__m128d", "d", "in->d[0]", "in->d[1]"),
    *calls("__m128", "in->d[0]", "cvtpd_ps"),
    *calls("__m128", "in->f[0], in->d[0]", "cvtsd_ss"),
    *calls("__m128i", "in->i[0], in->count", SHIFTS),
    *calls("__m128i", "in->i[0], in->count[0]", SHIFTS.replace("_", "i_")),
    *calls("__m128i", "in->i[0], 3", "srai_epi16 slli_si128 shuffle_epi32"),
    *calls("__m128i", "in->i[0], in->i[1]", "packs_epi16 packs_epi32 packus_epi16 avg_epu8 avg_epu16 madd_epi16"),
    *calls("__m128i", "in->i[0], in->i[1]", "mulhi_epi16 mulhi_epu16 mul_epu32 sad_epu8 adds_epi16 subs_epu8"),
    *calls("__m128i", "in->i[0], in->i[1]", "adds_epi8 adds_epu8 adds_epu16 subs_epi8 subs_epi16 subs_epu16"),
    *calls("int", "in->i[0]", "movemask_epi8"),
    ("int", "(_mm_maskmoveu_si128(in->i[0], in->i[1], (char *)out + 16), 0)"),
    ("int", "(_mm_sfence(), _mm_lfence(), _mm_mfence(), _mm_pause(), _mm_clflush(out), 0)"),
    ("int", "(_MM_SET_ROUNDING_MODE(_MM_GET_ROUNDING_MODE() ^ _MM_ROUND_UP), _MM_GET_ROUNDING_MODE())"),
    # These promise twelve bits, and processors differ in the rest.
    *[("int", f"near(_mm_rcp_{width}(in->positive)[0] * in->positive[0])") for width in ("ps", "ss")],
    *[("int", f"near(_mm_rsqrt_{width}(in->positive * in->positive)[0] * in->positive[0])") for width in ("ps", "ss")],
]

PROGRAM = r"""
#include <emmintrin.h>
#include <fenv.h>
#include <math.h>
#include <stdio.h>

struct inputs { __m128 f[2], positive; __m128d d[2]; __m128i i[2], count; };
static int near(float x) { return x > 0.999f && x < 1.001f; }
FUNCTIONS
void (*cases[])(struct inputs *, void *) = {TABLE 0};

static unsigned long state;
static unsigned pick(unsigned count) { return ((state = state * 6364136223846793005 + 1) >> 33) % count; }

int main(void) {
    static const double reals[] = {0, -0.0, 1, 0.5, 1.5, -2.5, 8388607.5, 2147483647.5, -2147483648.5, 3e9, 1e19, NAN};
    static const short words[] = {0, -1, 127, 128, 255, 256, -129, 32767, -32768};
    static const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    for (int n = 0; cases[n]; n++) {
        unsigned long hash = state = 0;
        for (int round = 0; round < 400; round++) {
            struct inputs in = {.positive = {1 + round, 2, 3, 4}, .count = {pick(9) ? pick(70) : 1L << 32, -1}};
            _Alignas(16) unsigned char out[32] = {0};
            for (int i = 0; i < 16; i++) {
                in.f[i & 1][i / 4] = in.d[i & 1][i / 8] = reals[pick(12)];
                short word = round % 3 ? pick(65536) : words[pick(9)];
                __builtin_memcpy((char *)in.i + 2 * i, &word, 2);
            }
            fesetround(modes[round % 4]);
            cases[n](&in, out);
            fesetround(FE_TONEAREST);
            for (int i = 0; i < 32; i++) hash = hash * 31 + out[i];
        }
        printf("%lx\n", hash);
    }
}
"""


@pytest.fixture
def source(host: Toolchain) -> Path:
    functions = [
        f"void case{n}(struct inputs *in, void *out) {{ *({type_} *)out = {call}; }}"
        for n, (type_, call) in enumerate(CASES)
    ]
    table = "".join(f"case{n}, " for n in range(len(CASES)))
    return host.file(".c", PROGRAM.replace("FUNCTIONS", "\n".join(functions)).replace("TABLE", table))


@pytest.mark.parametrize("level", [0, 2])
def test_against_the_processor(host: Toolchain, source: Path, level: int) -> None:
    ours, theirs = host.run(host.link(host.compile_source(source, level))), clang_output(host, source)
    assert [call for (_, call), a, b in zip(CASES, ours.split(), theirs.split(), strict=True) if a != b] == []


def test_instructions_are_printed_as_their_intrinsics(host: Toolchain) -> None:
    call = "call void @llvm.x86.sse2.clflush(ptr null)"
    assert call in host.translate(f"define void @f() {{\n {call}\n ret void\n}}", emit="llvm").decode()


SSE_MASKS = [0b0010, 0b0001, 0b0011, 0b1000, 0b1101, 0b1110, 0b1100, 0b0111]
AVX_MASKS = [0b1010, 0b1001, 0b1011, 0b0000, 0b0101, 0b0110, 0b0100, 0b1111]


@pytest.mark.parametrize(("predicate", "mask"), [*enumerate(SSE_MASKS + AVX_MASKS), (17, 0b0001)])
def test_packed_comparisons(host: Toolchain, predicate: int, mask: int) -> None:
    """The lanes are less, equal, greater and unordered."""
    text = f"""
    define i32 @f() {{
      %lanes = call <4 x float> @llvm.x86.sse.cmp.ps(
        <4 x float> <float 0.0, float 1.0, float 2.0, float 0x7FF8000000000000>,
        <4 x float> splat (float 1.0), i8 {predicate})
      %mask = call i32 @llvm.x86.sse.movmsk.ps(<4 x float> %lanes)
      ret i32 %mask
    }}"""
    assert f"ret i32 {mask}\n" in host.translate(text, emit="llvm").decode()


def test_the_headers_functions_leave_no_trace(host: Toolchain) -> None:
    """Their vectors cross calls as lanes, which must come together again when they are inlined."""
    source = """#include <emmintrin.h>
    __m128i f(__m128 x, __m128 y, __m128i z) {
      __m128i whole = _mm_cvtps_epi32(_mm_min_ps(_mm_mul_ps(x, y), y));
      return _mm_add_epi64(_mm_srli_epi16(_mm_unpacklo_epi8(whole, z), 3), z);
    }"""
    text = host.translate(host.clang(host.file(".c", source), *FRONT_END_FLAGS[2]), emit="asm").decode()
    mnemonics = [word for word in re.findall(r"(?m)^\t(\w+)", text) if word != "movaps"]
    assert mnemonics == "mulps minps cvtps2dq punpcklbw psrlw paddq ret".split()


def test_the_cases_cover_the_table(host: Toolchain, source: Path) -> None:
    """Only rustc uses the packed comparisons: clang writes them as `fcmp`."""
    used = set(re.findall(r"@llvm\.([\w.]+)", host.clang(source)))
    assert INTRINSICS.keys() - used == {"x86.sse.cmp.ps", "x86.sse2.cmp.pd"}
