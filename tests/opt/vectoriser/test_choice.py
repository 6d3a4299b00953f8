"""The vectoriser says why it did or did not take each loop."""

import re

import pytest

from lowtide.driver.compilation import Options, compile_inputs
from lowtide.ir.monitor import Monitor
from lowtide.support.inputs import Input
from tests.toolchain import FRONT_END_FLAGS, Toolchain

EACH = "for (int i = 0; i < n; i++)"
LOOPS = {
    f"{EACH} a[i] = b[i] + 1;": "yes, .* checks at run time: 1",
    f"{EACH} a[i] = b[i - 1] + b[i] + b[i + 1];": "yes, .* checks at run time: 1",
    f"{EACH} x[i] = a[i];": "yes, .* checks at run time: 0",
    f"{EACH} a[i] = a[i + 1] + 1;": "yes, .* checks at run time: 0",
    f"{EACH} if (a[i] > n) total += a[i];": "yes",
    f"{EACH} if (a[i] < 0 || a[i] > 9) total = n;": "yes",
    f"{EACH} if (a[i] < 0) total = 1; else if (a[i] > 9) total = 2;": "no, it would not pay",
    "for (int i = 0, j = n - 1; i < j; i++, j--) a[i] = b[j];": "yes",
    f"{EACH} total = a[i] > total ? a[i] : total;": "yes",
    f'float t = 0; {EACH} {{\n_Pragma("clang fp reassociate(on)") t += x[i]; }} total = t;': "yes",
    f"float t = 0; {EACH} t += x[i]; total = t;": "no, it accumulates floats",
    f"{EACH} {{ a[i + 1] = a[i] + 1; b[i] = 3; }}": "no, a trip touches what a recent one does",
    f"{EACH} a[i + 3] = a[i] ^ 5;": "no, a trip touches what a recent one does",
    f"{EACH} a[i + 4] = a[i] ^ 5;": "yes",
    f"{EACH} total = total * total + a[i];": "no, each trip needs a value from the one before",
    f"{EACH} switch (a[i]) {{ case 1: case 5: case 70: total++; }}": "yes",
    f"{EACH} if (b[i] > 0) *a = b[i];": "no, every trip stores to the same address",
    f"{EACH} a[i + 1] += a[i];": "yes",
    f"{EACH} a[i] = total += b[i];": "yes",
    f"{EACH} a[i] = b[a[i]];": "no, it cannot tell where an access goes",
    "for (long i = 0, j = n; i < n; i++, j++) a[i + ((j - i) >> 1)] = b[i] + 1;": "no, it cannot tell where an access",
    f"{EACH} a[(unsigned char)b[i]]++;": "no, two trips may update the same element",
    f"_Bool all = 1; {EACH} all &= a[i] > 0; total = all;": "yes",
    f"_Bool any = n > 9; {EACH} any |= a[i] > b[i]; total = any;": "yes",
    f"_Bool is_odd = 0; {EACH} is_odd ^= a[i] > 0; total = is_odd;": "no, each trip needs a value from the one before",
    f"float t = 0; {EACH} x[i] = t = x[i] > t ? x[i] : t;": "no, each trip needs a value from the one before",
    f"{EACH} a[i] = b[i] % 7;": "yes",
    f"{EACH} a[i] = b[2 * i] * b[2 * i + 1];": "yes",
    f"{EACH} a[i] = 1 << b[i];": "no, it would not pay",
    f"{EACH} a[i] = rand();": "no, it has an operation that must keep its place: call",
    f"{EACH} a[5 * i] = b[7 * i] + b[9 * i];": "no, it would not pay",
    f"{EACH} if (b[i]) a[i] = 1;": "no, it would not pay",
    f"{EACH} if (b[i]) a[i] = b[i + 1] + x[i]; else a[i] = b[i + 1] - x[i];": "yes",
    f"{EACH} a[i] = 0;": "yes, it is a memset",
    f"{EACH} a[i] = b[i];": "yes, it is a memmove; checks at run time: 1",
    f"{EACH} a[16 * i] = 0;": "no, its elements are too far apart",
    f"{EACH} *a += b[i];": "yes, .* checks at run time: 1",
    f"{EACH} if (a[i] == 7) return i;": "yes",
    f"{EACH} if (a[2 * i] == 7) return i;": "no, an early exit needs elements that are not side by side",
    "for (int i = 0; i < 64; i++) if (a[i * i & 63] == 7) return i;": "no, an early exit needs something",
    f"{EACH} a[i + (i & 2)] = 0;": "no",
    "while (a[total]) total = a[total];": "no, it cannot tell ahead when it will end",
    f"{EACH} {{ if (i >= 99) abort(); a[i] = 3; }}": "yes, .* checks at run time: 1",
    f'float t = 0; {EACH} {{\n_Pragma("clang fp reassociate(on)") t += x[i] * x[i]; }} total = t;': "yes",
    "do total += *a; while (*a++);": "yes",
    f'_Pragma("clang loop vectorize(disable)") {EACH} a[i] = 1;': "no, its metadata says not to",
}

# With AVX-512, each loop is to have an instruction. The arrays are of the type that comes first.
IDIOMS = [
    ("float", "if (a[i] > 1) c[i] += a[i] * b[i];", r"vmov\w+ .*\{%k\d\}"),
    ("int", "if (a[i] > 9) c[total++] = a[i];", "compress"),
    ("int", "if (a[i] > 9) { if (total >= 999) __builtin_abort(); c[total++] = a[i]; }", "compress"),
    ("int", "if (a[i] > 9) *c++ = a[i];", "compress"),
    ("int", "{ c[total] = a[i]; total += a[i] > 9; }", "compress"),
    ("int", "if (a[i] < a[total]) total = i;", "vpminsd"),
    ("float", "if (a[i] > best) best = a[i], total = i;", "vcmp.*zmm"),
    ("float", "best = best > a[i] ? best : a[i];", "vcmp.*zmm"),
    ("float", "best = __builtin_fmaxf(best, a[i]);", "vcmp.*zmm"),
    ("int", "c[i] = best = a[i] > best ? a[i] : best;", "vpmaxsd"),
    ("int", "c[i] = a[i] / b[i];", "vdivpd"),
    ("unsigned", "total = total * 31u + a[i];", "vpmulld"),
    ("float", "c[i] = __builtin_lrintf(a[i]);", "vrndscaleps"),
    ("short", "if (__builtin_abs(a[i]) > total) total = __builtin_abs(a[i]);", "vpmaxuw"),
    ("short", "total += a[i] * b[i];", "vpmaddwd"),
    ("short", "{ int s = a[i] - b[i]; c[i] = s > 32767 ? 32767 : s < -32768 ? -32768 : s; }", "vpsubsw"),
    ("unsigned char", "c[i] = a[i] + b[i] > 255 ? 255 : a[i] + b[i];", "vpaddusb"),
    ("unsigned char", "c[i] = (a[i] + b[i] + 1) >> 1;", "vpavgb"),
    ("unsigned char", "total += __builtin_abs(a[i] - b[i]);", "vpsadbw"),
    ("unsigned char", "total += a[i] == 10;", "vpsadbw"),
    ("unsigned char", "if (a[i] != b[i]) return i;", "tzcnt|bsf"),
]


def _compile(host: Toolchain, source: str, options: Options) -> tuple[bytes, list[str]]:
    text, remarks = host.clang(host.file(".c", source), *FRONT_END_FLAGS[2], "-fno-math-errno"), []
    output, _ = compile_inputs([Input("loop.ll", text)], options, Monitor(remark=remarks.append))
    return output, [str(remark) for remark in remarks if remark.pass_name == "vectorise"]


@pytest.mark.parametrize(("loop", "verdict"), LOOPS.items())
def test_remark(host: Toolchain, loop: str, verdict: str) -> None:
    source = f"""int rand(void); void abort(void);
    int f(int *a, int *b, float *x, int n) {{ int total = 0; {loop} return total; }}"""
    _, [remark] = _compile(Toolchain("x86_64", host.folder), source, Options(emit="llvm"))
    assert re.search(f"the loop at b[0-9]+ in @f: {verdict}", remark)


@pytest.mark.parametrize(("element", "body", "instruction"), IDIOMS)
def test_idiom(host: Toolchain, element: str, body: str, instruction: str) -> None:
    source = f"""typedef {element} T;
    int f(T *a, T *b, T *c, int n) {{ int total = 0; T best = 0; {EACH} {body} return total + best; }}"""
    options = Options(emit="asm", cpu="znver4")
    assembly, [remark] = _compile(Toolchain("x86_64", host.folder), source, options)
    assert ": yes" in remark and re.search(instruction, assembly.decode())


def test_loop_with_several_ways_in(host: Toolchain) -> None:
    source = """void g(void); void f(int *a, long n, int k) {
      long i = 1; if (k) { g(); i = 2; } do a[i] += 3; while (++i < n); }"""
    assert ": yes" in _compile(host, source, Options(emit="llvm"))[1][0]


def test_registers_of_a_long_vector_are_computed_side_by_side(host: Toolchain) -> None:
    source = f"void f(float *a, int n) {{ {EACH} a[i] = (((a[i] + 3) * a[i] + 5) * a[i] + 7) * a[i]; }}"
    assembly, _ = _compile(Toolchain("x86_64", host.folder), source, Options(emit="asm", cpu="znver4"))
    assert re.search(r"(\tvmulps .*\n){4}", assembly.decode())


def test_large_function_gets_no_search_and_no_copy_with_many_tests(host: Toolchain) -> None:
    branches = "".join(f"if (n & {bit}) g({bit});" for bit in range(1, 120))
    source = f"""void g(int); int f(char *a, char *end, char *b, int n) {{ {branches}
      while (a < end) *a++ = *b++; {EACH} if (b[i] == 7) return i; return 0; }}"""
    copy, search = _compile(host, source, Options(emit="llvm"))[1]
    assert re.search(r"no, it would take \d checks", copy) and "no, a search takes much code" in search
