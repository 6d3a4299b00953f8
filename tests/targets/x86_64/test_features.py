"""What later processors add is used only when asked for, and gives the same results."""

import re
from pathlib import Path

import pytest

import lowtide
from lowtide.targets import find_target
from lowtide.targets.x86_64 import native
from tests.differential import apply, argument, check, const
from tests.toolchain import HOST, Toolchain

on_the_host = pytest.mark.skipif(HOST != "x86_64", reason="it runs the code")

BODIES = {
    "popcnt": "%r = call i64 @llvm.ctpop.i64(i64 %x)",
    "lzcnt": "%r = call i64 @llvm.ctlz.i64(i64 %x, i1 false)",
    "shlx": "%r = shl i64 %x, %y",
    "andn": "%n = xor i64 %y, -1\n %r = and i64 %x, %n",
    "blsr": "%n = add i64 %x, -1\n %r = and i64 %x, %n",
    "bzhi": "%b = shl i64 1, %y\n %m = add i64 %b, -1\n %r = and i64 %x, %m",
    "roundsd": "%s = call double @llvm.floor.f64(double %f)\n %r = bitcast double %s to i64",
    "vfmadd": "%s = call double @llvm.fmuladd.f64(double %f, double %f, double %f)\n %r = bitcast double %s to i64",
}


def function(body: str) -> str:
    return f"define i64 @f(i64 %x, i64 %y, double %f) {{\n {body}\n ret i64 %r\n}}"


def assembly(body: str, cpu: str) -> str:
    return lowtide.compile(function(body), target="x86_64", emit="asm", cpu=cpu).decode()


@pytest.mark.parametrize("mnemonic", BODIES)
def test_an_instruction_needs_its_processor(mnemonic: str) -> None:
    assert mnemonic in assembly(BODIES[mnemonic], "x86-64-v3")
    assert mnemonic not in assembly(BODIES[mnemonic], "baseline")


def with_attributes(body: str, attributes: str, cpu: str = "baseline") -> str:
    text = function(body).replace(") {", f") {attributes} {{", 1)
    return lowtide.compile(text, target="x86_64", emit="asm", cpu=cpu).decode()


@pytest.mark.parametrize(
    ("attributes", "cpu", "expected"),
    [
        ('"target-cpu"="haswell"', "baseline", True),
        ('"target-features"="+fma"', "baseline", True),
        ('"target-features"="+avx512vbmi"', "baseline", True),
        ('"target-cpu"="x86-64"', "znver5", True),
        ('"target-cpu"="not-made-yet"', "baseline", False),
        ('"target-cpu"="haswell" "target-features"="-fma"', "baseline", False),
        ('"target-features"="+fma,-fma"', "baseline", False),
        ('"target-features"="-avx"', "x86-64-v4", False),
    ],
)
def test_a_function_has_its_own_features(attributes: str, cpu: str, expected: bool) -> None:
    assert ("vfmadd" in with_attributes(BODIES["vfmadd"], attributes, cpu)) == expected


def test_the_features_survive_printing() -> None:
    text = function(BODIES["shlx"]).replace(") {", ') "target-cpu"="haswell" "target-features"="+aes,-fma" {', 1)
    printed = lowtide.compile(text, target="x86_64", emit="llvm").decode()
    assert '"target-cpu"="haswell" "target-features"="+aes,-fma"' in printed


@pytest.mark.parametrize(
    ("caller", "callee", "is_inlined"), [("", "+bmi2", False), ("+avx2,+bmi2", "+bmi2,+cx8", True)]
)
def test_code_is_inlined_only_where_its_features_are(caller: str, callee: str, is_inlined: bool) -> None:
    text = f"""
    define internal i64 @g(i64 %x) "target-features"="{callee}" {{ %r = shl i64 3, %x\n ret i64 %r }}
    define i64 @f(i64 %x) "target-features"="{caller}" {{ %r = call i64 @g(i64 %x)\n ret i64 %r }}
    """
    assert ("@g" not in lowtide.compile(text, target="x86_64", emit="llvm").decode()) == is_inlined


@pytest.mark.parametrize("cpu", ["sandybridge", "x86-64-v4"])
def test_a_function_with_avx_has_no_legacy_sse(cpu: str) -> None:
    loads = [f"%x{n} = load volatile double, ptr %p" for n in range(40)]
    sums = [f"%s{n + 1} = fadd double %s{n}, %x{n}\nstore volatile double %s{n + 1}, ptr %p" for n in range(40)]
    text = "\n".join(["define i64 @f(ptr %p, double %s0) {", *loads, *sums, "%r = fptosi double %s40 to i64"])
    code = lowtide.compile(text + "\nret i64 %r }", target="x86_64", emit="asm", cpu=cpu).decode()
    assert {line.split()[0][0] for line in code.splitlines() if "%xmm" in line} == {"v"}
    assert ("%xmm31" in code) == (cpu == "x86-64-v4")


@on_the_host
def test_the_c_library_and_the_kernel_agree_on_the_features() -> None:
    assert native.from_the_c_library() in ([], native.from_the_kernel())


@pytest.mark.parametrize(("product", "sum_"), [("", ""), ("contract", ""), ("", "fast"), ("fast", "contract")])
def test_fusing_needs_leave_from_both_operations(product: str, sum_: str) -> None:
    body = f"%p = fmul {product} double %f, %f\n %s = fadd {sum_} double %p, %f\n %r = bitcast double %s to i64"
    assert ("vfmadd" in assembly(body, "x86-64-v3")) == bool(product and sum_)


@on_the_host
def test_integers_on_this_processor(host: Toolchain) -> None:
    host.cpu, expressions = "native", []
    for bits in (8, 16, 32, 64):
        x, y = argument(f"i{bits}"), argument(f"i{bits}", 1)
        one, ones, count = const(x.type, 1), const(x.type, -1), apply("and", y, const(x.type, bits - 1))
        masks = [apply("xor", y, ones), apply("add", x, ones), apply("sub", const(x.type, 0), x)]
        masks += [apply("add", apply("shl", one, count), ones), apply("xor", apply("shl", ones, count), ones)]
        expressions += [apply("and", x, mask) for mask in masks]
        expressions += [apply(op, x) for op in ("ctpop", "ctlz", "cttz")]
        expressions += [apply(op, x, by) for op in ("shl", "lshr", "ashr") for by in (y, count)]
    check(host, 2, expressions)


@on_the_host
def test_floats_on_this_processor() -> None:
    expected = {"floor": -3.0, "ceil": -2.0, "trunc": -2.0, "rint": -2.0, "nearbyint": -2.0, "roundeven": -2.0}
    for type_, suffix in (("float", "f32"), ("double", "f64")):
        head = f"({type_} %x, {type_} %y, {type_} %z) {{\n"
        bodies = {name: f"%r = call {type_} @llvm.{name}.{suffix}({type_} %x)" for name in expected}
        bodies["fma"] = f"%r = call {type_} @llvm.fma.{suffix}({type_} %x, {type_} %y, {type_} %z)"
        for name, last in {"plus": "fadd %p, %z", "less": "fsub %p, %z", "taken": "fsub %z, %p"}.items():
            bodies[name] = f"%p = fmul contract {type_} %x, %y\n%r = {last.replace(' ', f' contract {type_} ', 1)}"
        text = "\n".join(f"define {type_} @of_{name}{head}{body}\nret {type_} %r\n}}" for name, body in bodies.items())
        library = lowtide.jit(text, libraries=["libm.so.6"])
        found = {name: getattr(library, f"of_{name}")(-2.5, 4.0, 3.0) for name in bodies}
        assert found == expected | {"fma": -7.0, "plus": -7.0, "less": -13.0, "taken": 13.0}


@on_the_host
def test_the_cache_tells_processors_apart(tmp_path: Path) -> None:
    for cpu in ("baseline", "x86-64", "native"):
        assert lowtide.jit(function(BODIES["popcnt"]), cpu=cpu, cache=tmp_path).f(0b1011, 0, 0.0) == 3
    assert len(list(tmp_path.iterdir())) == 1 + bool(find_target("x86_64").for_cpu("native").features)


@pytest.mark.parametrize(
    ("triple", "cpu", "cause"),
    [("x86_64", "pentium", "'pentium' is not known for x86_64"), ("sparc64", "native", "not one for sparc64")],
)
def test_a_processor_that_does_not_fit_is_refused(triple: str, cpu: str, cause: str) -> None:
    with pytest.raises(lowtide.Error, match=re.escape(cause)):
        lowtide.compile(function(BODIES["shlx"]), target=triple, cpu=cpu)


@on_the_host
@pytest.mark.parametrize("cpu", ["baseline", "native"])
def test_a_shift_drops_only_what_the_processor_ignores_of_its_count(host: Toolchain, cpu: str) -> None:
    host.cpu, expressions = cpu, []
    for bits, count_bits in [(16, 8), (32, 8), (32, 64), (64, 32)]:
        x, y = argument(f"i{bits}"), argument(f"i{count_bits}", 1)
        for mask in (bits - 1, bits // 2 - 1):
            for count in (y, apply("sub", const(y.type, bits), y), apply("sub", const(y.type, bits // 2), y)):
                masked = apply("and", count, const(y.type, mask))
                expressions.append(apply("lshr", x, apply("zext" if count_bits < bits else "trunc", masked, to=x.type)))
    check(host, 2, expressions)
    masked = "%n = trunc i64 %y to i32\n %c = and i32 %n, 63\n %w = zext i32 %c to i64\n %r = shl i64 %x, %w"
    assert "and" not in assembly(masked, cpu)
