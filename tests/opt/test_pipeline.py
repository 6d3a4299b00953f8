"""The driver runs each pass only where it may pay, and leaves no function that is kept half optimised."""

from lowtide.driver.compilation import Options, compile_inputs
from lowtide.ir.monitor import Monitor
from lowtide.support.inputs import Input

RELOAD = """define internal i32 @reload(ptr %p, i32 %x) {
  store i32 %x, ptr %p
  %y = load i32, ptr %p
  ret i32 %y
}
"""


def optimised(text: str) -> tuple[str, set[tuple[str, str]]]:
    """A module after -O2, and each pass that ran with the name of its function."""
    monitor, ran = Monitor(), set()
    monitor.before = lambda stage, function: ran.add((stage, function and function.name))
    output, _ = compile_inputs([Input("test.ll", text)], Options(emit="llvm"), monitor)
    return output.decode(), ran


def test_an_only_call_is_optimised_in_its_caller() -> None:
    caller = "define i32 @f(ptr %p, i32 %x) {\n  %y = call i32 @reload(ptr %p, i32 %x)\n  ret i32 %y\n}"
    output, ran = optimised(RELOAD + caller)
    assert "load" not in output
    assert ("forward-loads", "f") in ran and ("forward-loads", "reload") not in ran
    assert ("rotate", "f") not in ran


def test_a_function_that_stays_is_optimised_after_all() -> None:
    output, _ = optimised(RELOAD + "define ptr @f() {\n  ret ptr @reload\n}")
    assert "store" in output and "= load" not in output


def test_a_state_machine_is_propagated_in_a_large_function() -> None:
    """The state starts as an argument, which only inlining makes constant."""
    steps = "".join(
        f"b{n}:\n  %c{n} = call i1 @ask()\n  br i1 %c{n}, label %b{n + 1}, label %done\n" for n in range(30)
    )
    text = f"""declare i1 @ask()
        declare void @never()
        define linkonce_odr void @machine(i32 %first) alwaysinline {{
        entry:
          br label %top
        top:
          %state = phi i32 [%first, %entry], [%next, %b30]
          %is_lost = icmp ugt i32 %state, 2
          br i1 %is_lost, label %lost, label %b0
        lost:
          call void @never()
          ret void
        {steps}b30:
          %way = call i1 @ask()
          %next = select i1 %way, i32 2, i32 %state
          br label %top
        done:
          ret void
        }}
        define void @f() {{
          call void @machine(i32 1)
          ret void
        }}"""
    assert "call void @never" not in optimised(text)[0]
