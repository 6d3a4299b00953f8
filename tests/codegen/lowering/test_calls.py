"""Guaranteed tail calls take no stack, whatever their arguments, or else they are refused."""

import pytest

from lowtide.support.errors import InputError
from tests.expectations import with_main
from tests.toolchain import Toolchain

MANY = ", ".join(f"i64 %a{index}" for index in range(1, 12))
ROTATED = ", ".join(f"i64 %a{index % 11 + 1}" for index in range(1, 12))

# The arguments on the stack change places on each of three million calls.
ROTATION = f"""
; run: (i64 3000000, {", ".join(f"i64 {index}" for index in range(1, 12))}) == 403
define i64 @rotate(i64 %count, {MANY}) noinline {{
  %finished = icmp eq i64 %count, 0
  br i1 %finished, label %done, label %again
done:
  %hundreds = mul i64 %a1, 100
  %result = add i64 %hundreds, %a11
  ret i64 %result
again:
  %less = sub i64 %count, 1
  %callee = load volatile ptr, ptr @next
  %rest = musttail call i64 %callee(i64 %less, {ROTATED})
  ret i64 %rest
}}
@next = global ptr @rotate
"""

# Each function has a different amount of stack arguments from the one that it jumps to.
GROWTH = f"""
; run: (i64 3000000) == 3000000
define i64 @start(i64 %count) {{
  %result = call tailcc i64 @few(i64 %count, i64 0)
  ret i64 %result
}}
define tailcc i64 @few(i64 %count, i64 %sum) noinline {{
  %finished = icmp eq i64 %count, 0
  br i1 %finished, label %done, label %again
done:
  ret i64 %sum
again:
  %rest = musttail call tailcc i64 @many(i64 %count, {"i64 1, " * 10}i64 %sum)
  ret i64 %rest
}}
define tailcc i64 @many(i64 %count, {MANY}) noinline {{
  %less = sub i64 %count, %a9
  %sum = add i64 %a10, %a11
  %rest = musttail call tailcc i64 @few(i64 %less, i64 %sum)
  ret i64 %rest
}}
"""


@pytest.mark.parametrize("text", [ROTATION, GROWTH], ids=["rotation", "growth"])
def test_tail_calls_with_stack_arguments(toolchain: Toolchain, level: int, text: str) -> None:
    program, expected = with_main(text)
    assert toolchain.execute(program, level=level) == expected


def test_a_guarantee_that_cannot_be_kept_is_refused(toolchain: Toolchain) -> None:
    text = f"""
    declare void @many({MANY})
    define void @few() {{
      musttail call void @many({", ".join(["i64 0"] * 11)})
      ret void
    }}"""
    with pytest.raises(InputError, match="musttail"):
        toolchain.translate(text)
