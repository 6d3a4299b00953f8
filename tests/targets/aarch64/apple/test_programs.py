"""Mach-O objects and assembly text, linked by `ld64.lld` and run with Linux's libraries standing in for Apple's."""

import re
from pathlib import Path

import pytest

import lowtide
from tests.targets.aarch64.apple.darwin import TARGET, Darwin, build_host
from tests.toolchain import FRONT_END_FLAGS, ROOT, run_tool

PROGRAMS = ROOT / "tests" / "programs"
LINKAGE = Path(__file__).with_name("linkage.cpp")

UNUSUAL = """
@pair = global [2 x i32] [i32 1, i32 2]
@second = alias i32, getelementptr (i32, ptr @pair, i64 1)
@tentative = common global i32 0, align 64
@distance = constant i32 trunc (i64 sub (i64 ptrtoint (ptr @pair to i64), i64 ptrtoint (ptr @distance to i64)) to i32)
@format = private constant [14 x i8] c"%d %d %d %d\\0A\\00\\00"
@llvm.global_dtors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 65535, ptr @report, ptr null}]
declare i32 @printf(ptr, ...)
define i32 @main() prefix i32 42 {
  ret i32 0
}
define internal void @report() {
  %alias = load volatile i32, ptr @second
  %common = load volatile i32, ptr @tentative
  %offset = load volatile i32, ptr @distance
  %far = getelementptr i8, ptr @distance, i32 %offset
  %first = load volatile i32, ptr %far
  %prefix = load volatile i32, ptr getelementptr (i32, ptr @main, i64 -1)
  call i32 (ptr, ...) @printf(ptr @format, i32 %alias, i32 %common, i32 %first, i32 %prefix)
  ret void
}
"""
ASSEMBLY = """
int printf(const char *, ...), nine = 9;
int main(void) {
  int *at, n;
  __asm__("adrp %0, %1@PAGE ; a comment\\n add %0, %0, %1@PAGEOFF" : "=r"(at) : "S"(&nine));
  __asm__("b L%=\\n brk 0\\nL%=: add %w0, %w1, 1" : "=r"(n) : "r"(*at));
  __asm__ goto("cbnz %w0, %l1" : : "r"(n) : : taken);
  return 1;
taken:
  printf("%d\\n", n);
}
"""
CMM = """
section "rodata" { format: bits8[] "%ld %g\\n"; }
export main;
foreign "C" main() { foreign "C" printf(format, 42, 2.5 :: float64); return (0 :: bits32); }
"""


@pytest.fixture(scope="module")
def linux(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return build_host(tmp_path_factory.mktemp("host"))


@pytest.fixture
def darwin(tmp_path: Path) -> Darwin:
    return Darwin(tmp_path)


def both_ways(darwin: Darwin, module: str) -> list[Path]:
    """Lowtide's object, and the one that clang assembles from its text."""
    return [darwin.compile(module), darwin.gcc(darwin.file(".s", darwin.translate(module, emit="asm")))]


@pytest.mark.parametrize("name", ["computed_goto", "frames", "tail_calls"])
def test_c(darwin: Darwin, linux: Path, name: str) -> None:
    program = darwin.link(darwin.compile_source(PROGRAMS / f"{name}.c", 2, "-w"), "-dead_strip")
    assert darwin.run(program, linux) == "ok\n"


def test_exceptions(darwin: Darwin, linux: Path) -> None:
    source = PROGRAMS / "exceptions.cpp"
    theirs = darwin.with_dwarf_frames(source, "-DGCC_HALF")
    for ours in both_ways(darwin, darwin.clang(source, *FRONT_END_FLAGS[1], "-w")):
        program = darwin.link(ours, theirs, "-dead_strip")
        assert darwin.run(program, linux) == "ok\n"
        # Apple's unwinder starts from this table, which must send it to the same entries as GCC's found.
        tables = run_tool("llvm-objdump-19", "--macho", "--unwind-info", "--dwarf=frames", program.path)
        by_table = re.findall(r"offset=0x(\w+), encoding\[\d+\]=0x03(\w+)", tables)
        assert set(by_table) == {(pc, at) for at, pc in re.findall(r"00(\w{6}) .* FDE .* pc=1(\w+)", tables)} != set()


def test_linkage_and_thread_local_variables(darwin: Darwin, linux: Path) -> None:
    theirs = darwin.gcc(LINKAGE, "-DCLANG_HALF")
    first, second = both_ways(darwin, darwin.clang(LINKAGE, *FRONT_END_FLAGS[2], "-w"))
    for objects in (first, theirs), (theirs, second):
        assert darwin.run(darwin.link(*objects, "-dead_strip"), linux) == "ok\n"


def test_what_keeps_a_file_whole(darwin: Darwin, linux: Path) -> None:
    for ours in both_ways(darwin, UNUSUAL):
        assert darwin.run(darwin.link(ours, "-dead_strip"), linux) == "2 0 1 42\n"


def test_the_linker_drops_what_is_unused(darwin: Darwin) -> None:
    source = "int spare = 1, kept; int unused(void) { return spare; } int main(void) { return kept; }"
    for ours in both_ways(darwin, darwin.clang(darwin.file(".c", source))):
        symbols = run_tool("llvm-nm-19", "-jU", darwin.link(ours, "-dead_strip").path).split()
        assert {"_spare", "_kept", "_unused", "_main"}.intersection(symbols) == {"_kept", "_main"}


def test_debugging_information(darwin: Darwin) -> None:
    source = "int first(int n) { return n; }\nint total = 3;\nint main(int count) {\n  return total + count;\n}"
    for ours in both_ways(darwin, darwin.clang(darwin.file(".c", source), "-g", "-w")):
        program = darwin.link(ours)
        run_tool("dsymutil-19", "--flat", program.path, "-o", gathered := darwin.file(".dwarf"))
        assert "No errors" in run_tool("llvm-dwarfdump-19", "--verify", gathered)
        found = run_tool("llvm-dwarfdump-19", f"--lookup={program.main}", gathered)
        assert 'DW_AT_name\t("main")' in found and re.search("Line info: .* line 3,", found)
        total = program.sections["__data"].start
        assert f"DW_OP_addr {total:#x}" in run_tool("llvm-dwarfdump-19", "--name=total", gathered)


def test_inline_assembly(darwin: Darwin, linux: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("LOWTIDE_CLANG", "clang-19")
    assert darwin.run(darwin.link(darwin.compile_source(darwin.file(".c", ASSEMBLY), 2)), linux) == "10\n"
    with pytest.raises(lowtide.Error, match="module0.ll:2:.*rejects 'nonsense'"):
        darwin.compile('define void @f() {\n  call void asm sideeffect "nonsense", ""()\n  ret void\n}')


def test_cmm_calls_printf(darwin: Darwin, linux: Path) -> None:
    ours = darwin.file(".o", lowtide.compile(darwin.file(".cmm", CMM), target=TARGET))
    assert darwin.run(darwin.link(ours), linux) == "42 2.5\n"


VARIADIC = """
#include <stdarg.h>
int printf(const char *, ...);
void report(long first, long count, ...) {
  va_list rest;
  va_start(rest, count);
  while (count--) first = first * 10 + va_arg(rest, long);
  printf("%ld %g\\n", first, va_arg(rest, double));
}
"""
MAIN = 'export main;\nforeign "C" main() {{ foreign "C" {}; return (0 :: bits32); }}'


@pytest.mark.parametrize("callee", ["report", "(report + 0)"])
def test_cmm_says_which_arguments_are_variadic(darwin: Darwin, linux: Path, callee: str) -> None:
    caller = darwin.file(".cmm", MAIN.format(f"{callee}(1, 2, ..., 3, 4, 0.5 :: float32)"))
    ours = darwin.file(".o", lowtide.compile(caller, target=TARGET))
    assert darwin.run(darwin.link(ours, darwin.gcc(darwin.file(".c", VARIADIC))), linux) == "134 0.5\n"


def test_cmm_follows_a_prototype_in_another_input(darwin: Darwin, linux: Path) -> None:
    caller = darwin.file(".cmm", MAIN.format("report(1, 2, 3, 4, 0.5 :: float64)"))
    ours = darwin.file(".o", lowtide.compile([caller, "declare void @report(i64, i64, ...)\n"], target=TARGET))
    assert darwin.run(darwin.link(ours, darwin.gcc(darwin.file(".c", VARIADIC))), linux) == "134 0.5\n"


@pytest.mark.parametrize("call", ["report(1, 2, ..., 3)", "[safe] report(1, 2, ..., 3)", "execl(1, 2, 3)"])
def test_stg_says_which_arguments_are_variadic(darwin: Darwin, call: str) -> None:
    source = darwin.file(".stg", f"main () = ccall {call};")
    text = lowtide.compile(source, target=TARGET, emit="asm").decode()
    assert re.search(r"mov\w* [wx](\d+), #(0x)?3\n(.*\n){0,4}\s*str x\1, \[sp(, #0)?\]", text)


def test_a_routine_that_has_another_name(darwin: Darwin) -> None:
    module = "define float @f(float %x) {\n  %y = call float @llvm.exp10.f32(float %x)\n  ret float %y\n}"
    assert run_tool("llvm-nm-19", "-u", darwin.compile(module)) == "___exp10f\n"


@pytest.mark.parametrize(
    ("module", "message"),
    [
        ('@x = global i32 1, section ".mine"', "1:.*the section '.mine' is not one for Mach-O"),
        ('@x = global i32 1, section "__DATA,x,symbol_stubs"', "1:.*the type or an attribute of the section"),
        ("define void @f(ptr nest %p) {\n  ret void\n}", "1:.*'nest' is not supported"),
        ("@f = ifunc void (), ptr @g\ndefine ptr @g() {\n  ret ptr null\n}", "1:.*@f is an ifunc"),
        ('define void @f() section ".text" {\n  ret void\n}', "1:.*the section '.text' is not one for Mach-O"),
        ('target triple = "aarch64-linux-gnu"', "for aarch64-unknown-linux-gnu, not arm64-apple-macos"),
        ('target triple = "arm64-apple-ios17"', "the target 'arm64-apple-ios17' is not supported"),
        ('target triple = "x86_64-apple-macos"', "the target 'x86_64-apple-macos' is not supported"),
    ],
)
def test_refusals(darwin: Darwin, module: str, message: str) -> None:
    with pytest.raises(lowtide.Error, match=message):
        darwin.translate(module)
