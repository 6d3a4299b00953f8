"""Coroutines as clang writes them, and as other front ends may."""

from pathlib import Path

import pytest

from lowtide.support.errors import InputError
from tests.toolchain import HOST, Toolchain, run_tool

SOURCE = Path(__file__).parent / "coroutines.cpp"

DECLARATIONS = """
declare ptr @malloc(i64)
declare void @free(ptr)
declare void @use(ptr)
declare i32 @printf(ptr, ...)
@format = constant [5 x i8] c"%ld\\0A\\00"
"""
BEGIN = """
  %id = call token @llvm.coro.id(i32 0, ptr null, ptr null, ptr null)
  %size = call i64 @llvm.coro.size.i64()
  %memory = call ptr @malloc(i64 %size)
  %frame = call ptr @llvm.coro.begin(token %id, ptr %memory)
"""
SUSPEND = "%outcome = call i8 @llvm.coro.suspend(token none, i1 false)"


@pytest.mark.parametrize(("target", "version", "level"), [(HOST, 14, 0), (HOST, 22, 2), ("aarch64", 19, 1)])
def test_clang(tmp_path: Path, target: str, version: int, level: int) -> None:
    toolchain = Toolchain(target, tmp_path)
    flags = [
        f"--target={toolchain.triple}",
        "-std=c++20",
        "-fPIE",
        "-w",
        f"-O{level}",
        "-Xclang",
        "-disable-llvm-passes",
    ]
    text = run_tool(f"clang-{version}", *flags, "-S", "-emit-llvm", SOURCE, "-o", "-")
    assert "call i8 @llvm.coro.suspend" in text
    assert toolchain.run(toolchain.link(toolchain.compile(text, level=level), cxx=True)) == "ok\n"


def test_values_in_ssa_form_and_an_outcome_that_is_no_switch(host: Toolchain, level: int) -> None:
    text = f"""{DECLARATIONS}
    define ptr @count(ptr byval(i64) %start, i64 %step) {{
    entry:
      %early = alloca i64
      store i64 100, ptr %early
      %square = mul i64 %step, %step
      {BEGIN}
      br label %loop
    loop:
      %n = phi i64 [0, %entry], [%next, %resumed]
      %base = load volatile i64, ptr %start
      %extra = load volatile i64, ptr %early
      {SUSPEND}
      %wide = sext i8 %outcome to i64
      %waits = icmp slt i64 %wide, 0
      br i1 %waits, label %end, label %woken
    woken:
      %sum = add i64 %n, %base
      %more = add i64 %sum, %extra
      %shown = add i64 %more, %wide
      call i32 (ptr, ...) @printf(ptr @format, i64 %shown)
      %stops = icmp eq i8 %outcome, 1
      br i1 %stops, label %clean, label %resumed
    resumed:
      %next = add i64 %n, %square
      br label %loop
    clean:
      %freed = call ptr @llvm.coro.free(token %id, ptr %frame)
      call void @free(ptr %freed)
      br label %end
    end:
      call i1 @llvm.coro.end(ptr %frame, i1 false, token none)
      ret ptr %frame
    }}
    define i32 @main() {{
      %start = alloca i64
      store i64 1000, ptr %start
      %frame = call ptr @count(ptr byval(i64) %start, i64 3)
      call void @llvm.coro.resume(ptr %frame)
      %nothing = call ptr @llvm.coro.noop()
      call void @llvm.coro.resume(ptr %nothing)
      call i32 (ptr, ...) @printf(ptr @format, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0)
      call void @llvm.coro.resume(ptr %frame)
      call void @llvm.coro.destroy(ptr %frame)
      ret i32 0
    }}"""
    assert host.execute(unindented(text), level=level).split() == ["1100", "0", "1109", "1119"]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (SUSPEND, "it may suspend before it begins"),
        (f"{BEGIN} %again = call ptr @llvm.coro.begin(token %id, ptr %memory)", "it begins more than once"),
        (f"{BEGIN} %a = alloca i8, i64 %n\n call void @use(ptr %a)\n {SUSPEND}", "while it has a dynamic 'alloca'"),
        (f"{BEGIN} call i8 @llvm.coro.suspend(token %p, i1 false)", "does not have an 'llvm.coro.save' of its own"),
        ("call token @llvm.coro.id(i32 0, ptr %p, ptr null, ptr null)", "its promise is not an 'alloca'"),
        ("call token @llvm.coro.id.async(i32 0, i32 0, i32 0, ptr %p)", "coro.id.async: this intrinsic is not supp"),
    ],
)
def test_refusals(host: Toolchain, body: str, reason: str) -> None:
    with pytest.raises(InputError, match=reason):
        host.translate(f"{DECLARATIONS}define void @f(i64 %n, ptr %p) {{\n {body}\n  ret void\n}}")


def unindented(text: str) -> str:
    return text.replace("\n    ", "\n")
