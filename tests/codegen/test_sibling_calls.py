"""A call in tail position becomes a jump where that is allowed, though nothing demands it."""

import pytest

COUNTDOWN = """
define {type} @ping(i64 %n, {type} %x) noinline {{
  %done = icmp eq i64 %n, 0
  br i1 %done, label %stop, label %again
stop:
  ret {type} %x
again:
  %less = sub i64 %n, 1
  %result = call {type} @pong(i64 %less, {type} %x)
  ret {type} %result
}}
define {type} @pong(i64 %n, {type} %x) noinline {{
  %result = call {type} @ping(i64 %n, {type} %x)
  ret {type} %result
}}
define i32 @main() {{
  call {type} @ping(i64 3000000, {type} zeroinitializer)
  ret i32 0
}}
"""


@pytest.mark.parametrize("type_", ["i32", "double"])
def test_calls_with_results_need_no_stack(toolchain, type_):
    assert toolchain.run(toolchain.link(toolchain.compile(COUNTDOWN.format(type=type_), level=2))) == ""
