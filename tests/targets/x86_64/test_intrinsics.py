"""The intrinsics take LLVM's types, are the instructions that they name, and give what LLVM's code for them gives."""

import random
import re
import sys
from functools import cache
from pathlib import Path

import pytest

import lowtide
from lowtide.targets import find_target
from lowtide.targets.x86_64.intrinsics.lookup import rows_for
from lowtide.targets.x86_64.intrinsics.rows import rows_by_name
from tests.frontends.llvm.oracle import llc
from tests.reading import read_module
from tests.targets.intrinsics import Call, badly_selected, differing, module_of
from tests.toolchain import HOST, Toolchain, run_tool, seeds

on_the_host = pytest.mark.skipif(HOST != "x86_64", reason="it runs the code")

# Of the families from SSE to AVX-512, only these are missing.
FAMILIES = re.compile(r"s?sse[\d.]|avx[.25]|aesni|bmi|fma\.|pclmul|sha|vgf2|addcarry|subborrow")
MISSING = re.compile(r"x86_mmx|half|bfloat|sse4a|fp16|bf16|vp2intersect|avx2\.vpdp")
NOT_TO_BE_RUN = re.compile(r"x86\.(rd|wr|f?xs|f?xr|xget|ser|cl[dfw]|sse3\.m|sse\.ld)")
EVERY_FEATURE = """+avx512f,+avx512vl,+avx512bw,+avx512dq,+avx512cd,+evex512,+avx512vbmi,+avx512vbmi2,+avx512bitalg,\
+avx512vnni,+avx512ifma,+vaes,+vpclmulqdq,+gfni,+sha,+bmi,+bmi2,+f16c,+crc32,+rdrnd,+rdseed,+rdpid,+fsgsbase,+xsaveopt,\
+xsavec,+xsaves,+clflushopt,+clwb,+cldemote,+serialize,+prfchw"""
# The features of each level, and the names that are run with them.
LEVELS = {
    "SSE4.2": ("+sse4.2,+crc32,+aes,+pclmul,+sha,+gfni", "(?!avx|fma|masked)"),
    "AVX2": (
        "+avx2,+crc32,+fma,+f16c,+bmi,+bmi2,+vaes,+vpclmulqdq,+gfni,+avxvnni",
        "(?!masked|avx512.(?!vpdp)|s?sse[23]?\\.)",
    ),
    "AVX-512": (EVERY_FEATURE, "(?!s?sse|avx2?\\.)"),
}


def overloaded() -> list[tuple[str, str, list[str]]]:
    found = []
    for lane, bits in {"i8": 8, "i16": 16, "i32": 32, "i64": 64, "f32": 32, "f64": 64}.items():
        count = 256 // bits
        vector = f"<{count} x {lane.replace('f32', 'float').replace('f64', 'double')}>"
        for verb in ("compress", "expand"):
            found.append((f"avx512.mask.{verb}.v{count}{lane}", vector, [vector, vector, f"<{count} x i1>"]))
    for count, to, source in [(16, "f32", "i32"), (8, "f32", "i64"), (8, "f64", "i64")]:
        result, parameters = (
            f"<{count} x {'float' if to == 'f32' else 'double'}>",
            [f"<{count} x {source}>", "i32 immarg"],
        )
        found += [(f"avx512.{sign}itofp.round.v{count}{to}.v{count}{source}", result, parameters) for sign in "su"]
    return found


@cache
def declared() -> list[tuple[str, str, list[str]]]:
    """The name, result and parameters of each of LLVM's intrinsics."""
    text = re.sub(r" no\w+| \w+only", "", run_tool(sys.executable, Path(__file__).parent / "llvm_intrinsics.py"))
    found = re.findall(r"declare (.*) @llvm\.x86\.(\S+)\((.*)\)", text)
    return [(name, result, rest.split(", ") if rest else []) for result, name, rest in found] + overloaded()


def immediate_for(role: str, name: str, rng: random.Random) -> int:
    if role.startswith("i"):
        return rng.randrange(1 << int(role[1:] or 8))
    if role in ("round", "sae") or "vcomi" in name:
        return rng.choice([4, 8, 9, 10, 11] if role == "round" else [4, 8])
    return rng.choice([1, 2, 4, 8])  # a scale


def call_of(name: str, result: str, parameters: list[str], rng: random.Random) -> Call:
    """A call with immediates that its row allows. Some have a full mask, or zeros to keep."""
    rows, arguments, lines = rows_for("x86." + name), [], []
    for n, (parameter, role) in enumerate(zip(parameters, rows[0].roles if rows else [""] * 5, strict=False)):
        type_ = parameter.removesuffix(" immarg")
        load = [f"%p{n} = getelementptr i8, ptr %in, i64 {64 * n}", f"%x{n} = load {type_}, ptr %p{n}"]
        if type_ != parameter:
            arguments.append((type_, str(immediate_for(role, name, rng))))
        elif n == 2 and re.search("gather|scatter", name):
            bits = int(type_[-3:-1])
            lines += [*load, f"%index = ashr {type_} %x{n}, splat (i{bits} {bits - 6})"]
            arguments.append((type_, "%index"))
        elif n and "vfmadd" in name:  # which of two NaNs comes out depends on the order of the factors
            mask = re.sub("float|double", "i1", type_)
            lines += [*load, f"%c{n} = fcmp ord {type_} %x{n}, %x{n}"]
            lines.append(f"%y{n} = select {mask} %c{n}, {type_} %x{n}, {type_} zeroinitializer")
            arguments.append((type_, f"%y{n}"))
        elif role in ("k", "kept") and rng.random() < 0.3:
            arguments.append((type_, "-1" if type_[0] == "i" else "zeroinitializer"))
        else:
            arguments.append(type_)
    return Call("x86." + name, result, tuple(arguments), "\n  ".join(lines))


def refusal(call: Call, features: str) -> str:
    try:
        read_module(module_of([call], features))
    except lowtide.Error as error:
        return str(error)
    return ""


@cache
def calls(seed: int = 0) -> list[Call]:
    """A call of each intrinsic that Lowtide knows."""
    rng, target = random.Random(seed), find_target("x86_64")
    known = [x for x in declared() if target.intrinsic("x86." + x[0], frozenset()) and not MISSING.search(str(x))]
    loads = [
        Call(f"masked.expandload.{name.rpartition('.')[2]}", result, ("ptr", mask, result))
        for name, result, [*_, mask] in overloaded()
        if ".expand." in name
    ]
    return [call_of(*intrinsic, rng) for intrinsic in known] + loads


def test_the_table_has_llvms_intrinsics_and_no_others() -> None:
    wanted = {"x86." + x[0] for x in declared() if FAMILIES.match(x[0]) and not MISSING.search(str(x))}
    assert wanted - {call.name for call in calls()} == set()
    used = {row.name for call in calls() for row in rows_for(call.name)}
    assert {name for name in rows_by_name().keys() - used if "prefetch" not in name} == {
        "readcyclecounter",
        "thread.pointer",
    }


@on_the_host
@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize("level", LEVELS)
def test_against_llvm(host: Toolchain, level: str, seed: int) -> None:
    """Each name runs at one of its lengths, with those of the level's features that this processor has."""
    (features, names), rng = LEVELS[level], random.Random(seed)
    native = find_target("x86_64").for_cpu("native").features | {"evex512"}
    usable = ",".join([word for word in features.split(",") if word[1:] in native])
    if not usable.startswith(features.partition(",")[0]):
        pytest.skip(f"this machine lacks {level}")
    chosen = [
        x for x in calls(seed) if re.match(names, x.name.removeprefix("x86.")) and not NOT_TO_BE_RUN.match(x.name)
    ]
    by_stem = {re.sub(r"\.(128|256|512)$|\d\.", "", x.name): x for x in rng.sample(chosen, len(chosen))}
    assert differing(host, [x for x in by_stem.values() if "lacks" not in refusal(x, usable)], usable) == []


def test_those_that_cannot_be_run_are_assembled(tmp_path: Path) -> None:
    toolchain = Toolchain("x86_64", tmp_path)
    text = module_of([call for call in calls() if NOT_TO_BE_RUN.match(call.name)], EVERY_FEATURE)
    assert toolchain.gcc(toolchain.file(".s", toolchain.translate(text, emit="asm"))).exists()


def test_they_are_printed_as_llvm_reads_them(tmp_path: Path) -> None:
    toolchain = Toolchain("x86_64", tmp_path)
    sample = calls()[::12] + [call for call in calls() if call.result.startswith("{")]
    assert llc(toolchain, toolchain.translate(module_of(sample, EVERY_FEATURE), emit="llvm").decode()).exists()


BYTES, FLOATS = "<16 x i8>", "<16 x float>"


@pytest.mark.parametrize(
    ("call", "features", "message"),
    [
        (Call("x86.ssse3.pshuf.b.128", BYTES, (BYTES, BYTES)), "", "needs the feature 'ssse3'"),
        (Call("x86.aesni.aesenc.256", "<4 x i64>", ("<4 x i64>",) * 2), "+aes,+avx2", "needs the feature 'vaes'"),
        (Call("x86.avx512.psrai.q.128", "<2 x i64>", ("<2 x i64>", "i32")), "+avx2", "needs the feature 'avx512f'"),
        (Call("x86.sse.cmp.ss", "<4 x float>", ("<4 x float>",) * 2 + (("i8", "9"),)), "", "needs the feature 'avx'"),
        (Call("x86.ssse3.pshuf.b.128", BYTES, (BYTES, "i32")), "+ssse3", "cannot take these types"),
        (Call("x86.pclmulqdq", BYTES, (BYTES, BYTES, "i8")), "+pclmul", "must be a constant"),
        (Call("x86.avx512.add.ps.512", FLOATS, (FLOATS, FLOATS, ("i32", "5"))), "+avx512f", "no rounding mode 5"),
        (Call("x86.xtest", "i32", ()), "+rtm", "is not supported"),
    ],
    ids=str,
)
def test_refusals_name_the_intrinsic_and_the_cause(call: Call, features: str, message: str) -> None:
    assert re.search(f"@llvm.{call.name}: .*{message}", refusal(call, features))


def test_the_headers_functions_become_their_instructions(tmp_path: Path) -> None:
    toolchain, source = Toolchain("x86_64", tmp_path), Path(__file__).parent / "selected.c"
    assert badly_selected(toolchain, source, r"v?mov[au]ps|mov[lq] |ret|vzeroupper") == {}


@on_the_host
def test_a_conversion_stays_between_the_changes_of_rounding_mode(host: Toolchain) -> None:
    source = r"""#include <xmmintrin.h>
    int printf(const char *, ...);
    volatile float half = 0.5f;
    int main(void) {
      __m128 x = _mm_set_ss(half);
      _MM_SET_ROUNDING_MODE(_MM_ROUND_UP);
      int up = _mm_cvtss_si32(x);
      _MM_SET_ROUNDING_MODE(_MM_ROUND_DOWN);
      printf("%d %d", up, _mm_cvtss_si32(x));
    }"""
    assert host.run(host.link(host.compile_source(host.file(".c", source), 2))) == "1 0"
