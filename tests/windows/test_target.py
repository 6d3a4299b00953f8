"""Objects and assembly text for Windows, linked with GCC's code and run."""

from pathlib import Path

import pytest

import lowtide
from lowtide.cli.main import main
from tests import test_programs
from tests.builder import test_c_abi
from tests.targets.x86_64.test_vector_calls import SHAPES, sides
from tests.toolchain import FRONT_END_FLAGS, ROOT, run_tool, seeds
from tests.windows.toolchain import WindowsToolchain

HERE = Path(__file__).parent
# GCC's thread-local variables are emulated, so the halves of `addresses.c` cannot share one.
PROGRAMS = [*(x for x in test_programs.PROGRAMS if x.stem != "addresses"), HERE / "unwinding.cpp", HERE / "wide.c"]
MSVC = "x86_64-pc-windows-msvc"


def build(toolchain: WindowsToolchain, source: Path, how: str, *flags: str) -> Path:
    """An object from Lowtide at a level, or from its assembly text."""
    if how != "text":
        return toolchain.compile_source(source, int(how[1]), "-w", "-g", *flags)
    assembly = toolchain.translate(toolchain.clang(source, *FRONT_END_FLAGS[2], "-g", "-w", *flags), emit="asm")
    return toolchain.gcc(toolchain.file(".s", assembly))


@pytest.mark.parametrize("how", ["O0", "O2", "text"])
@pytest.mark.parametrize("source", PROGRAMS, ids=lambda path: path.stem)
def test_program(toolchain: WindowsToolchain, source: Path, how: str) -> None:
    halves = [toolchain.gcc(source, "-DGCC_HALF")] if "GCC_HALF" in source.read_text() else []
    assert toolchain.run(toolchain.link(*halves, build(toolchain, source, how), cxx=source.suffix == ".cpp")) == "ok\n"


@pytest.mark.parametrize("seed", seeds(3))
def test_random_signatures_agree_with_gcc(toolchain: WindowsToolchain, seed: int) -> None:
    test_c_abi.test_random_signatures_agree_with_gcc(toolchain, seed)


@pytest.mark.parametrize("ours", [0, 1], ids=["callee", "caller"])
@pytest.mark.parametrize("cpu", ["x86-64", "x86-64-v3"])
def test_vectors_travel_as_in_llvms_code(toolchain: WindowsToolchain, ours: int, cpu: str) -> None:
    """LLVM 19 has fp128 in registers, unlike GCC and later versions, so those are left out."""
    modules = sides([shape for shape in SHAPES if "fp128" not in shape])
    theirs, toolchain.cpu = toolchain.file(".o"), cpu
    flags = [f"-mtriple={toolchain.target}", f"-mcpu={cpu}", "-filetype=obj"]
    run_tool("llc-19", *flags, toolchain.file(".ll", modules[1 - ours]), "-o", theirs)
    assert toolchain.run(toolchain.link(theirs, toolchain.compile(modules[ours]))) == ""


@pytest.mark.parametrize("how", ["O2", "text"])
def test_linkage(toolchain: WindowsToolchain, how: str) -> None:
    library, other, first = (build(toolchain, HERE / "linkage.c", how, f"-D{x}") for x in ("LIBRARY", "OTHER", "MAIN"))
    dll = toolchain.link(library, "-shared", suffix=".dll")
    assert "private_to" not in run_tool(f"{toolchain.triple}-objdump", "-p", dll)
    said = toolchain.run(toolchain.link(other, first, dll))
    assert said == "t 7 0 4 7 9\n" * 2 + "123 1 5 2 3 -1 0\nearlier\nlast\n"


def test_the_builders_exceptions_and_checks(toolchain: WindowsToolchain) -> None:
    module = lowtide.Module()
    fail = module.declare("_Z4failx", None, [lowtide.i64])
    with module.define(module.declare("halve", lowtide.i64, [lowtide.i64])) as b:
        with b.try_():
            fail(b.parameters[0])
        with b.catch() as thrown:
            b.print(thrown.to(lowtide.f64) * 1e20)
            b.throw(10 // thrown)
        b.ret(0)
    caller = """#include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <io.h>
    extern "C" long long halve(long long);
    void fail(long long x) { throw x; }
    int main() {
        dup2(1, 2), signal(SIGABRT, [](int) { _Exit(0); });
        try { halve(2); } catch (long long x) { printf("%d ", (int)x), fflush(0); }
        halve(0);
    }"""
    ours = toolchain.file(".o", lowtide.compile(module, target=toolchain.target))
    said = toolchain.run(toolchain.link(toolchain.gcc(toolchain.file(".cpp", caller)), ours, cxx=True))
    assert said.startswith("2e+20\n5 0.0\ntest_target.py") and "in 'halve': division by zero\n" in said


def test_building_a_program_with_a_collector(toolchain: WindowsToolchain) -> None:
    source, program = ROOT / "examples/queens.stg", toolchain.file(".exe")
    assert main(["build", str(source), "--target", toolchain.target, "-o", str(program)]) == 0
    said = toolchain.run(program)
    assert said and all(line in source.read_text() for line in said.splitlines())


@pytest.mark.parametrize("emit", ["obj", "asm"])
def test_microsofts_comdats_with_lld(toolchain: WindowsToolchain, emit: str) -> None:
    """Two files have the same inline function, with a jump table and a string. There is no C library."""
    source = """extern "C" int other(int), stop(int), ExitProcess(int);
    __declspec(noinline) inline int pick(int n) {
        static int calls;
        switch (n) { case 0: return "abc"[++calls]; case 1: return other(0) + 1; case 2: stop(3); case 4: stop(5); }
        return n == 3 ? stop(9) : 0;
    }
    #ifdef MAIN
    extern "C" void start() { ExitProcess(pick(0) + pick(1) != 'b' + 'c' + 1); }
    #else
    int other(int n) { return pick(n); }
    int stop(int n) { return ExitProcess(n); }
    #endif"""
    toolchain.target = toolchain.triple = MSVC
    objects = []
    for flag in "-DMAIN", "-DOTHER":
        made = toolchain.translate(toolchain.clang(toolchain.file(".cpp", source), "-O1", "-fno-PIE", flag), emit=emit)
        objects.append(toolchain.file(".obj", made))
        if emit == "asm":
            run_tool("clang-19", f"--target={MSVC}", "-c", toolchain.file(".s", made), "-o", objects[-1])
    kernel = run_tool("x86_64-w64-mingw32-gcc", "-print-file-name=libkernel32.a").strip()
    program = toolchain.file(".exe")
    run_tool("lld-link-19", "/entry:start", "/subsystem:console", f"/out:{program}", *objects, kernel)
    assert toolchain.run(program) == ""
