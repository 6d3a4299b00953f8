"""The less usual calling conventions, against LLVM's code and GCC's."""

from pathlib import Path

import pytest

import lowtide
from lowtide.support.errors import InputError
from tests.toolchain import Toolchain, run_tool

SOURCE = Path(__file__).parent / "conventions.c"

NESTED = """
define i64 @inner(i64 %x, ptr nest %chain) noinline {
  %kept = load i64, ptr %chain
  %sum = add i64 %kept, %x
  ret i64 %sum
}
declare i64 @twice(ptr, i64)
define i64 @outer(i64 %n) {
  %chain = alloca i64
  %code = alloca [32 x i8], align 8
  store i64 %n, ptr %chain
  call void @llvm.init.trampoline(ptr %code, ptr @inner, ptr %chain)
  %function = call ptr @llvm.adjust.trampoline(ptr %code)
  %first = call i64 @inner(i64 1, ptr nest %chain)
  %result = call i64 @twice(ptr %function, i64 %first)
  ret i64 %result
}
"""
CALLS_NESTED = """
long inner(long), outer(long);
long twice(long (*f)(long), long x) { return f(f(x)); }
long five = 5, (*volatile nested)(long) = inner;
int main(void) { return outer(10) != 31 || __builtin_call_with_static_chain(nested(2), &five) != 7; }
"""


@pytest.mark.parametrize(("target", "level"), [("x86_64", 0), ("x86_64", 2), ("aarch64", 2)])
def test_against_llvm(tmp_path: Path, target: str, level: int) -> None:
    toolchain = Toolchain(target, tmp_path)
    oracle = toolchain.file(".o")
    flags = [f"--target={toolchain.triple}", "-O2", "-fPIE", "-DOWN=llvm", "-DOTHER=lowtide", "-DIS_ORACLE"]
    run_tool("clang-19", *flags, "-c", SOURCE, "-o", oracle)
    ours = toolchain.compile_source(SOURCE, level, "-DOWN=lowtide", "-DOTHER=llvm", "-fstack-clash-protection")
    assert toolchain.run(toolchain.link(ours, oracle)) == "ok\n"


@pytest.mark.parametrize("target", ["x86_64", "aarch64"])
def test_a_static_chain_and_a_trampoline(tmp_path: Path, target: str) -> None:
    toolchain = Toolchain(target, tmp_path)
    caller = toolchain.gcc(toolchain.file(".c", CALLS_NESTED))
    assert toolchain.run(toolchain.link(toolchain.compile(NESTED), caller, "-Wl,--no-warn-execstack")) == ""


def test_the_jit_refuses_a_trampoline() -> None:
    with pytest.raises(lowtide.Error, match="needs an executable stack"):
        lowtide.jit(NESTED.replace("@twice", "@labs"))


def test_passing_on_variadic_arguments(toolchain: Toolchain) -> None:
    text = """
    declare i32 @printf(ptr, ...)
    declare double @cos(double)
    define i32 @skip_one(ptr %format, ...) {
      call double @cos(double 1.0) nobuiltin
      %rest = getelementptr i8, ptr %format, i64 1
      %count = musttail call i32 (ptr, ...) @printf(ptr %rest, ...)
      ret i32 %count
    }"""
    call = ", ".join(f"{n}, {n}.5" for n in range(10))
    caller = f'int skip_one(const char *, ...);\nint main(void) {{ skip_one("?{"%d %g " * 10}", {call}); }}'
    reprinted = toolchain.translate(text, emit="llvm").decode()
    program = toolchain.link(toolchain.compile(reprinted), toolchain.gcc(toolchain.file(".c", caller)))
    assert toolchain.run(program) == call.replace(",", "") + " "


@pytest.mark.parametrize(
    ("target", "header", "message"),
    [
        ("aarch64", "win64cc void @f()", "the calling convention 'win64cc' is not supported on this target"),
        ("sparc64", "void @f(ptr nest %p)", "'nest' is not supported on this target"),
        ("x86_64", "win64cc void @f(ptr byval(i64) %x)", "'byval' is not supported"),
        ("x86_64", "preserve_nonecc void @f(...)", "a variadic function is not supported"),
    ],
)
def test_refusals(tmp_path: Path, target: str, header: str, message: str) -> None:
    with pytest.raises(InputError, match=f"module0.ll:1:.*{message}"):
        Toolchain(target, tmp_path).translate(f"define {header} {{\n  ret void\n}}")
