"""Vectors of odd shapes travel as they do in LLVM's code, whichever side Lowtide compiles."""

from pathlib import Path

import pytest

from tests.toolchain import HOST, Toolchain, run_tool

SHAPES = "2xi1 8xi1 1xi8 3xi8 17xi8 12xi16 4xi24 6xi32 3xi64 2xi128 3xfloat 5xfloat 8xfloat 3xdouble 8xdouble".split()
SHAPES += "32xi1 64xi1 2xfp128 3xfp128 2xi8 2xfloat 16xi8 4xi32 2xdouble".split()
SHAPES += "8xi24 32xi8 64xi8 16xi32 4xi1 16xi1 16xdouble 7xi64".split()


def sides(shapes: list[str] = SHAPES) -> tuple[str, str]:
    callees, callers = [], ["define i32 @main() {", "%all0 = and i1 true, true"]
    for n, shape in enumerate(shapes):
        count, element = shape.split("x")
        vector, point = f"<{count} x {element}>", "" if element[0] == "i" else ".0"
        lanes = [f"{element} {k % 2 if element == 'i1' else k + 1}{point}" for k in range(int(count))]
        if element == "fp128":
            lanes = [f"fp128 0xL{0x3FFF + k:020X}{0:012X}" for k in range(int(count))]
        value = "<" + ", ".join(lanes) + ">"
        callees.append(f"define {vector} @second{n}({vector} %a, {vector} %b) {{ ret {vector} %b }}")
        callers.insert(0, f"declare {vector} @second{n}({vector}, {vector})")
        callers += [
            f"%got{n} = call {vector} @second{n}({vector} zeroinitializer, {vector} {value})",
            f"%same{n} = {'fcmp oeq' if point else 'icmp eq'} {vector} %got{n}, {value}",
            f"%right{n} = call i1 @llvm.vector.reduce.and.v{count}i1(<{count} x i1> %same{n})",
            f"%all{n + 1} = and i1 %all{n}, %right{n}",
        ]
    callers += [f"%status = select i1 %all{len(shapes)}, i32 0, i32 1", "ret i32 %status", "}"]
    return "\n".join(callees), "\n".join(callers)


@pytest.mark.parametrize("ours", [0, 1], ids=["callee", "caller"])
@pytest.mark.parametrize("cpu", ["x86-64", "sandybridge", "x86-64-v3", "x86-64-v4"])
def test_against_llvm(tmp_path, ours, cpu):
    toolchain, modules = Toolchain("x86_64", tmp_path), sides()
    toolchain.use_cpu(cpu)
    theirs = toolchain.file(".o")
    flags = [f"-mtriple={toolchain.triple}", f"-mcpu={cpu}", "-relocation-model=pic", "-filetype=obj"]
    run_tool("llc-19", *flags, toolchain.file(".ll", modules[1 - ours]), "-o", theirs)
    assert toolchain.run(toolchain.link(theirs, toolchain.compile(modules[ours]))) == ""


@pytest.mark.skipif(HOST != "x86_64", reason="it runs the code")
@pytest.mark.parametrize("ours", ["CALLEE", "CALLER"])
@pytest.mark.parametrize(("cpu", "size"), [("x86-64", 32), ("sandybridge", 32), ("haswell", 32), ("x86-64-v4", 64)])
def test_against_gcc(host, ours, cpu, size):
    """The convention is that of the function's own processor, whatever more Lowtide may use."""
    host.use_cpu(cpu)
    host.cpu = "native"
    source, flags = Path(__file__).with_name("wide_calls.c"), [f"-march={cpu}", f"-DSIZE={size}", "-Wno-psabi"]
    returns = ["-DRETURNS"] if cpu != "x86-64" else []  # without AVX, GCC and clang disagree
    theirs = host.gcc(source, *flags, *returns, "-DCALLER" if ours == "CALLEE" else "-DCALLEE")
    for level in (0, 2):
        assert host.run(host.link(theirs, host.compile_source(source, level, *flags, *returns, f"-D{ours}"))) == ""


SPILLS = """
declare void @other()
define void @f(ptr %p) {
  %x = load <16 x float>, ptr %p
  call void @other()
  store <16 x float> %x, ptr %p
  ret void
}
define <16 x float> @g(<16 x float> %x) {
  %y = fadd <16 x float> %x, %x
  ret <16 x float> %y
}
"""


def test_wide_spills_are_aligned_and_upper_halves_are_cleared(tmp_path):
    toolchain = Toolchain("x86_64", tmp_path)
    toolchain.cpu = "znver4"
    spilling, passing = toolchain.translate(SPILLS, emit="asm").decode().split("\ng:")
    assert "andq $-64, %rsp" in spilling and spilling.count("vzeroupper") == 2
    assert "vaddps %zmm0, %zmm0, %zmm0" in passing and "vzeroupper" not in passing
