"""What Lowtide calls is the library's function, and what a module calls is only folded if it is the library's."""

import re
from pathlib import Path

import pytest

import lowtide
from lowtide.support.errors import InputError
from tests.toolchain import Toolchain

NAMESAKES = """
@exp = private global double 0.0
@fmod = internal global double 7.0
@memset = internal global i64 200
@__udivti3 = internal global i128 36893488147419103232
@__multf3 = internal global fp128 0xL00000000000000004000000000000000
@buffer = global [200 x i8] zeroinitializer

define internal double @floor(double %x) {
  %whole = call double @llvm.floor.f64(double %x)
  ret double %whole
}
define linkonce_odr double @sin(double %x) noinline {
  %sine = call double @llvm.sin.f64(double %x)
  %more = fadd double %sine, 0.5
  ret double %more
}
define i32 @main() {
  %zero = load volatile double, ptr @exp
  %seven = load volatile double, ptr @fmod
  %one = call double @llvm.exp.f64(double %zero)
  %three = frem double %seven, 4.0
  %half = call double @sin(double %zero)
  %some = fadd double %three, %half
  %whole = call double @floor(double %some)
  %quad = load volatile fp128, ptr @__multf3
  %square = fmul fp128 %quad, %quad
  %four = fptrunc fp128 %square to double
  %wide = load volatile i128, ptr @__udivti3
  %size = load volatile i64, ptr @memset
  %divisor = zext i64 %size to i128
  %quotient = udiv i128 %wide, %divisor
  %byte = trunc i128 %quotient to i8
  call void @llvm.memset.p0.i64(ptr @buffer, i8 %byte, i64 %size, i1 false)
  %last = load volatile i8, ptr getelementptr (i8, ptr @buffer, i64 199)
  %filled = zext i8 %last to i32
  call i32 (ptr, ...) @printf(ptr @format, double %one, double %some, double %whole, double %four, i32 %filled)
  ret i32 0
}
@format = private constant [15 x i8] c"%g %g %g %g %d\00"
declare i32 @printf(ptr, ...)
"""
PRINTED = f"1 3.5 3 4 {2**65 // 200 % 256}"
WRAPPER = "define double @sin(double %x) {\n %r = call double @llvm.sin.f64(double %x)\n ret double %r\n}\n"
USER = "define double @f(double %x) {\n %r = call double @llvm.log.f64(double %x)\n ret double %r\n}\n"


def test_a_local_namesake_takes_no_call(toolchain: Toolchain, level: int) -> None:
    assert toolchain.execute(NAMESAKES, level=level) == PRINTED


def test_nor_does_it_after_linking_or_printing(host: Toolchain) -> None:
    assert host.execute(host.translate(USER, NAMESAKES, emit="llvm").decode()) == PRINTED


def test_in_an_object_an_exported_definition_is_the_librarys(host: Toolchain) -> None:
    main = (
        "define i32 @main() {\n %r = call double @f(double 1.0)\n %s = fptosi double %r to i32\n %t = sub i32 %s, 9\n"
    )
    own = "define double @log(double %x) {\n ret double 9.0\n}\n"
    assert host.execute(own + USER + main + " ret i32 %t\n}") == ""


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (WRAPPER, "it would call itself for ever"),
        ("@log = global i32 0\n" + USER, "it is a variable"),
        ("define void @log(ptr %message) {\n ret void\n}\n" + USER, "it has another type"),
    ],
)
def test_one_that_cannot_be_is_refused(host: Toolchain, text: str, fault: str) -> None:
    with pytest.raises(InputError, match=f"module0.ll:1:.*{fault}"):
        host.translate(text)


def test_under_the_jit_no_name_takes_a_call(level: int) -> None:
    library = lowtide.jit("@log = global i32 5\n" + USER + WRAPPER, level=level)
    assert (library.f(1.0), library.sin(0.0)) == (0, 0)


def test_a_given_symbol_takes_the_modules_calls_and_no_others(level: int, tmp_path: Path) -> None:
    text = """declare i32 @abs(i32)\ndeclare double @log(double)
define i32 @g(i32 %x) {\n %r = call i32 @abs(i32 %x)\n ret i32 %r\n}\n"""
    assert lowtide.jit(text + USER, level=level, cache=tmp_path).g(-4) == 4
    library = lowtide.jit(text + USER, level=level, cache=tmp_path, symbols={"abs": lambda x: 9, "log": lambda x: 9.0})
    assert (library.g(-4), library.f(1.0)) == (9, 0)


@pytest.mark.parametrize(
    ("attribute", "kept"), [("", []), ('"no-builtin-abs"', ["abs"]), ('"no-builtins"', ["abs", "labs"])]
)
def test_no_builtin_outlasts_inlining(host: Toolchain, attribute: str, kept: list[str]) -> None:
    text = f"""declare i32 @abs(i32)\ndeclare i64 @labs(i64)
define internal i64 @inner(i32 %x) {attribute} {{
  %narrow = call i32 @abs(i32 %x)
  %wide = sext i32 %narrow to i64
  %result = call i64 @labs(i64 %wide)
  ret i64 %result
}}
define i64 @outer(i32 %x) {{\n %r = call i64 @inner(i32 %x)\n ret i64 %r\n}}"""
    assert re.findall(r"call i\d+ @(\w+)", host.translate(text, emit="llvm").decode()) == kept
