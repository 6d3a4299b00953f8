"""Every variant of every intrinsic is encoded as binutils encodes it, and gives what LLVM's code for it gives."""

import random
import re
from functools import cache
from pathlib import Path

import pytest

import lowtide
from lowtide.codegen.constraints import ANY_REGISTER, INTEGER
from lowtide.codegen.machine import Instr
from lowtide.ir.types import Type
from lowtide.targets.aarch64.intrinsics.variants import Value, Variant, rows_by_name, variants_of
from lowtide.targets.aarch64.registers import V, X
from tests.frontends.llvm.oracle import llc
from tests.targets.intrinsics import Call, badly_selected, differing, module_of
from tests.targets.risc.binutils import assert_agrees
from tests.toolchain import Toolchain, seeds

EVERY_FEATURE = "+neon,+crc,+aes,+sha2,+sha3,+sm4,+rdm,+dotprod,+i8mm"
VARIANTS = [variant for name in rows_by_name() for variant in variants_of(name)]


@pytest.fixture
def toolchain(tmp_path: Path) -> Toolchain:
    return Toolchain("aarch64", tmp_path)


def constant_for(value: Value, variant: Variant, rng: random.Random) -> int:
    if value.word[0] == "c":
        return rng.randrange(1 << int(value.word[1]))
    return rng.randrange(variant.bits) + (value.word == ">>")


def instance(variant: Variant, rng: random.Random) -> Instr:
    operands = variant.form.operands
    defs, uses = (
        [
            rng.choice(X if x.register_class is INTEGER else V) if x.register == ANY_REGISTER else x.register
            for x in each
        ]
        for each in (operands.defs, operands.uses)
    )
    constants = [constant_for(value, variant, rng) for value in variant.arguments if not value.view]
    return Instr(variant.form, defs, uses, variant.bits // 8, constants[0] if constants else 0)


def test_every_variant_against_binutils(toolchain: Toolchain) -> None:
    rng, variants = random.Random(0), VARIANTS + [x.on_upper_halves() for x in VARIANTS if x.widens]
    instrs = [instance(variant, rng) for variant in variants for _ in range(4)]
    assert_agrees(toolchain, instrs, "-march=armv8.6-a+crypto+sha3+sm4")


def suffix(type_: str) -> str:
    short = type_.replace("float", "f32").replace("double", "f64").replace("half", "f16")
    return re.sub(r"<(\d+) x (\w+)>", r"v\1\2", short)


def name_of(variant: Variant, types: list[str]) -> str:
    """LLVM's name. It corrects the types in one, so they need only tell the calls apart."""
    name, is_scalar = variant.name, "<" not in "".join(types)
    if name == "bitreverse":
        return f"{name}.{suffix(types[0])}"
    if variant.feature == "crc":
        return f"aarch64.{name}"
    if is_scalar and name in ("fabd", "fcvtxn"):
        family = "sisd"
    elif is_scalar and re.match(".qxtu?n", name):
        family = "neon.scalar"
    else:
        family = "crypto" if re.match(r"aes|sha\d|sm[34]|rax|xar|eor|bcax", name) else "neon"
    is_fixed = re.search(r"\.(aes|sha\d|sm[34]|rax|xar|pmull64|sqdmulls|vcvt(fp2)?hf)|sisd.fcvtxn", f"{family}.{name}")
    return ".".join(["aarch64", family, name, *([] if is_fixed else map(suffix, types))])


def call_of(variant: Variant, rng: random.Random) -> Call:
    has_one_lane = variant.name.endswith("addlp") or (variant.bits == 64 and re.match("vs[lr]i|sqshlu", variant.name))

    def written(type_: Type) -> str:
        return f"<1 x {type_}>" if has_one_lane and not type_.is_vector else str(type_)

    results = [written(value.type) for value in variant.results]
    arguments: list[str | tuple[str, str]] = []
    for value in variant.arguments:
        if value.view:
            arguments.append(written(value.type))
        elif variant.name == "sqshlu" and results[0] != "i32":
            arguments.append((results[0], f"splat (i{variant.bits} {constant_for(value, variant, rng)})"))
        else:
            arguments.append(("i64" if variant.name == "xar" else "i32", str(constant_for(value, variant, rng))))
    result = "void" if not results else results[0] if len(results) == 1 else "{ " + ", ".join(results) + " }"
    return Call(name_of(variant, [*results[:1], str(arguments[0])]), result, tuple(arguments))


def expanded_calls() -> list[Call]:
    calls = [Call("aarch64.neon.faddv.f32.v4f32", "float", ("<4 x float>",))]
    calls += [
        Call(f"aarch64.neon.{s}{verb}v.i32.v2i32", "i32", ("<2 x i32>",))
        for s in "su"
        for verb in ("add", "max", "min")
    ]
    calls += [Call(f"aarch64.neon.{s}addlv.i64.v2i32", "i64", ("<2 x i32>",)) for s in "su"]
    calls.append(Call("aarch64.neon.sqdmulh.laneq.v4i16.v8i16", "<4 x i16>", ("<4 x i16>", "<8 x i16>", ("i32", "5"))))
    for type_ in ("<8 x i8>", "<4 x float>", "<4 x half>", "<1 x i64>"):
        struct, values, lane = f"{{ {type_}, {type_}, {type_} }}", (type_,) * 3, ("i64", "0" if "1" in type_ else "2")
        for stem, result, arguments in [
            *[(stem, struct, ()) for stem in ("ld1x3", "ld3r", "ld3")],
            *[(stem, "void", values) for stem in ("st1x3", "st3")],
            ("ld3lane", struct, (*values, lane)),
            ("st3lane", "void", (*values, lane)),
        ]:
            calls.append(Call(f"aarch64.neon.{stem}.{suffix(type_)}.p0", result, (*arguments, "ptr")))
    return calls


@cache
def calls(seed: int = 0) -> list[Call]:
    """Calls of two variants of each intrinsic on data, and of the expansions."""
    rng, chosen = random.Random(seed), []
    for variants in map(variants_of, rows_by_name()):
        if variants[0].name[0] != "+" and (variants[0].is_pure or re.match(r"(ld|st)\d", variants[0].name)):
            chosen += [call_of(variant, rng) for variant in rng.sample(variants, min(2, len(variants)))]
    return list({call.name: call for call in chosen + expanded_calls()}.values())


@pytest.mark.parametrize("seed", seeds(1))
def test_against_llvm(toolchain: Toolchain, seed: int) -> None:
    assert differing(toolchain, calls(seed), EVERY_FEATURE) == []


def test_the_headers_functions_become_their_instructions(toolchain: Toolchain) -> None:
    assert badly_selected(toolchain, Path(__file__).parent / "selected.c", r"mov |ret", "-march=armv8.2-a+crypto") == {}


def test_they_are_printed_as_llvm_reads_them(toolchain: Toolchain) -> None:
    sample = calls()[::12] + [call for call in calls() if "v1i64" in call.name]
    assert llc(toolchain, toolchain.translate(module_of(sample, EVERY_FEATURE), emit="llvm").decode()).exists()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (Call("aarch64.crc32b", "i32", ("i32", "i32")), "needs the feature 'crc'"),
        (Call("aarch64.dmb", "void", (("i32", "16"),)), "a constant from 0 to 15"),
        (Call("aarch64.neon.rshrn.v8i8", "<8 x i8>", ("<8 x i16>", ("i32", "0"))), "a constant from 1 to 8"),
        (Call("aarch64.neon.cls.v2i64", "<2 x i64>", ("<2 x i64>",)), "cannot take these types"),
        (Call("aarch64.ldxr.p0", "i64", ("ptr",)), "is not supported"),
    ],
    ids=str,
)
def test_refusals_name_the_intrinsic_and_the_cause(call: Call, message: str) -> None:
    with pytest.raises(lowtide.Error, match=f"@llvm.{call.name}: .*{message}"):
        lowtide.compile(module_of([call], ""), target="aarch64")
