"""Work grows about linearly on the shapes of machine-written code. It is counted in lines of Python that run."""

import sys
from collections.abc import Callable
from types import FrameType

import pytest

from lowtide.analysis.dominators import DominatorTree
from lowtide.driver.compilation import Options, compile_inputs
from lowtide.frontends.llvm.tokens import Source
from lowtide.ir.graph import MANY_USES, Block
from lowtide.opt import promote
from lowtide.support.inputs import Input
from tests.toolchain import Toolchain


def lines_run(action: Callable[[], object], within: str) -> int:
    """How many lines an action runs in the files whose paths have some text."""
    count = 0

    def on_line(frame: FrameType, event: str, argument: object) -> Callable:
        nonlocal count
        count += 1
        return on_line

    before = sys.gettrace()
    sys.settrace(lambda frame, *_: on_line if within in frame.f_code.co_filename else None)
    try:
        action()
    finally:
        sys.settrace(before)
    if not count:
        pytest.skip("the compiled build runs no lines of Python")
    return count


def repeat(template: str, count: int) -> str:
    return "".join(template.format(n=n, next=n + 1, far=(n * 7 + 3) % count) for n in range(count))


def function(body: str) -> str:
    return f"declare i64 @g(i64)\ndefine i64 @f(i64 %x, ptr %p) {{\nentry:\n{body}\n}}\n"


def else_if_chain(count: int) -> str:
    """The innermost join comes first, as clang has it."""
    tests = "t{n}: %c{n} = icmp eq i64 %x, {n}\nbr i1 %c{n}, label %y{n}, label %t{next}\n"
    tests += "y{n}: call i64 @g(i64 {n})\nbr label %j{n}\n"
    joins = "".join(f"j{n}: br label %j{n - 1}\n" for n in range(count, 0, -1))
    return function(f"br label %t0\n{repeat(tests, count)}t{count}: br label %j{count}\n{joins}j0: ret i64 0")


def clean_up_ladder(count: int) -> str:
    down = "t{n}: %v{n} = call i64 @g(i64 {n})\nstore i64 %v{n}, ptr %s{n}\n%c{n} = icmp eq i64 %v{n}, 0\n"
    down += "br i1 %c{n}, label %e{n}, label %t{next}\n"
    up = "e{next}: %r{n} = load i64, ptr %s{n}\ncall i64 @g(i64 %r{n})\nbr label %e{n}\n"
    slots = repeat("%s{n} = alloca i64\n", count)
    return function(
        f"{slots}br label %t0\n{repeat(down, count)}t{count}: br label %e{count}\n{repeat(up, count)}e0: ret i64 0"
    )


def state_machine(count: int) -> str:
    """State n adds another variable to variable n. It gives their sum once it has been through %x states."""
    slots = repeat("%s{n} = alloca i64\nstore i64 {n}, ptr %s{n}\n", count)
    step = "c{n}: %a{n} = load i64, ptr %s{n}\n%b{n} = load i64, ptr %s{far}\n%v{n} = add i64 %a{n}, %b{n}\n"
    step += "store i64 %v{n}, ptr %s{n}\nbr label %next\n"
    total = repeat("%r{n} = load i64, ptr %s{n}\n%t{next} = add i64 %t{n}, %r{n}\n", count)
    return function(
        f"{slots}br label %loop\nloop: %i = phi i64 [0, %entry], [%j, %next]\n"
        f"switch i64 %i, label %done [{repeat('i64 {n}, label %c{n} ', count)}]\n{repeat(step, count)}"
        "next: %j = add i64 %i, 1\n%more = icmp ult i64 %j, %x\nbr i1 %more, label %loop, label %done\n"
        f"done: %t0 = add i64 0, 0\n{total}ret i64 %t{count}"
    )


@pytest.fixture
def small_budget(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(promote, "LEAST_LIVE_EDGES", 0)
    monkeypatch.setattr(promote, "LIVE_EDGES_FOR_EACH_EDGE", 4)


@pytest.mark.parametrize(
    ("shape", "within"), [(else_if_chain, "ir/cfg.py"), (clean_up_ladder, "opt/ssa.py"), (state_machine, "opt/ssa.py")]
)
def test_four_times_the_input_is_about_four_times_the_work(
    small_budget: None, shape: Callable[[int], str], within: str
) -> None:
    def work(count: int) -> int:
        return lines_run(lambda: compile_inputs([Input("shape.ll", shape(count))], Options(1, emit="llvm")), within)

    assert work(160) < 5 * work(40)


def test_variables_that_stay_in_memory_keep_their_values(small_budget: None, host: Toolchain) -> None:
    count, values = 40, list(range(40))
    for n in range(count):
        values[n] += values[(n * 7 + 3) % count]
    main = """
        @format = constant [4 x i8] c"%ld\\00"
        declare i32 @printf(ptr, ...)
        define i32 @main() {
          %sum = call i64 @f(i64 1000, ptr null)
          call i32 (ptr, ...) @printf(ptr @format, i64 %sum)
          ret i32 0
        }"""
    assert host.execute(state_machine(count) + main) == str(sum(values))


def test_dominators_of_a_merge_of_two_long_chains() -> None:
    def work(count: int) -> int:
        """Vertex 0 leads to two chains, and every vertex of both leads to the last."""
        preds = [[], [0], [0], *([n - 2] for n in range(3, count)), list(range(1, count))]
        blocks = [Block(number) for number in range(len(preds))]
        for block, numbers in zip(blocks, preds, strict=True):
            block.preds = [blocks[number] for number in numbers]
        assert DominatorTree(blocks, len(blocks)).parent[-1] is blocks[0]
        return lines_run(lambda: DominatorTree(blocks, len(blocks)), "dominators.py")

    assert work(800) < 5 * work(200)


def test_each_input_of_a_wide_call_is_replaced() -> None:
    count = 2 * MANY_USES
    sums = repeat("%v{n} = add i64 {far}, 0\n%s{n} = alloca i64\nstore i64 %v{n}, ptr %s{n}\n", count)
    loads = "".join(f"%r{n} = load i64, ptr %s{n}\n" for n in reversed(range(count)))
    text = function(f"{sums}{loads}call void (...) %p({repeat('i64 %r{n}, ', count)}i64 %r0)\nret i64 0")
    printed = compile_inputs([Input("wide.ll", text)], Options(1, emit="llvm"))[0].decode()
    assert f"({repeat('i64 {far}, ', count)}i64 3)" in printed


def test_the_places_in_a_long_line_share_its_text() -> None:
    source = Source("first\n" + "word " * 100, "long.ll")
    assert source.place(10).text is source.place(400).text
