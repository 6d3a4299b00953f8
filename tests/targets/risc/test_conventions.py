"""What IR may ask of a calling convention, though clang never does on these targets."""

import pytest

from lowtide.support.errors import InputError
from tests.expectations import with_main
from tests.toolchain import Toolchain

VARIADIC = f"""
; run: () == 22
define i64 @start() {{
  %sum = call i64 (i32, ...) @add(i32 11, {", ".join(["i32 1, double 2.0, i64 -1"] * 11)})
  ret i64 %sum
}}
define i64 @add(i32 %count, ...) noinline {{
entry:
  %first = alloca [4 x ptr]
  %list = alloca [4 x ptr]
  call void @llvm.va_start(ptr %first)
  call void @llvm.va_copy(ptr %list, ptr %first)
  br label %again
again:
  %left = phi i32 [%count, %entry], [%less, %again]
  %sum = phi i64 [0, %entry], [%sum3, %again]
  %int = va_arg ptr %list, i32
  %double = va_arg ptr %list, double
  %long = va_arg ptr %list, i64
  %a = sext i32 %int to i64
  %b = fptosi double %double to i64
  %sum1 = add i64 %sum, %a
  %sum2 = add i64 %sum1, %b
  %sum3 = add i64 %sum2, %long
  %less = sub i32 %left, 1
  %more = icmp ne i32 %less, 0
  br i1 %more, label %again, label %done
done:
  ret i64 %sum3
}}
declare void @llvm.va_start(ptr)
declare void @llvm.va_copy(ptr, ptr)
"""

BY_VALUE = """
; run: () == 14
define i64 @start() {
  %original = alloca [40 x i64]
  %last = getelementptr i64, ptr %original, i64 39
  store i64 5, ptr %last
  %results = call [20 x i64] @scribble(i64 1, ptr byval([40 x i64]) %original, i64 3)
  %result = extractvalue [20 x i64] %results, 19
  %kept = load volatile i64, ptr %last
  %sum = add i64 %result, %kept
  ret i64 %sum
}
define [20 x i64] @scribble(i64 %before, ptr byval([40 x i64]) %copy, i64 %after) noinline {
  %last = getelementptr i64, ptr %copy, i64 39
  %value = load i64, ptr %last
  store volatile i64 0, ptr %last
  %both = add i64 %before, %after
  %sum = add i64 %both, %value
  %results = insertvalue [20 x i64] zeroinitializer, i64 %sum, 19
  ret [20 x i64] %results
}
"""


@pytest.mark.parametrize("text", [VARIADIC, BY_VALUE], ids=["va_arg", "byval"])
@pytest.mark.parametrize("level", [0, 2])
def test_runs(toolchain: Toolchain, text: str, level: int) -> None:
    program, expected = with_main(text)
    assert toolchain.execute(program, level=level) == expected


def test_the_builtin_longjmp_is_refused(toolchain: Toolchain) -> None:
    text = """
    declare void @llvm.eh.sjlj.longjmp(ptr)
    define void @leave(ptr %buffer) {
      call void @llvm.eh.sjlj.longjmp(ptr %buffer)
      unreachable
    }"""
    with pytest.raises(InputError, match="builtin setjmp or longjmp"):
        toolchain.translate(text)
