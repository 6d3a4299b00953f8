"""What the simplifier removes from STG, and that it changes no result."""

import pytest

import lowtide
from lowtide.driver.compilation import Options, compile_inputs
from lowtide.frontends.stg import simplify
from lowtide.ir.fuel import Fuel
from lowtide.support.inputs import Input
from tests.frontends.stg.evaluator import Evaluator
from tests.frontends.stg.random_programs import program_and_output
from tests.runtime.building import Program
from tests.toolchain import seeds

SQUARES = """
square x = multiply x x;
first pair = eval Pair a _ = pair in a;
total n:int so_far:int = case n of {
  0 -> so_far;
  _ ->
    let boxed = Int n in let pair = Pair boxed Nil in
    eval again = first pair in eval Int part = square again in
    eval more = +# so_far part in eval fewer = -# n 1 in total fewer more;
};
main () = eval sum:int = total 100000 0 in print_int sum;
"""


@pytest.mark.parametrize(("level", "allocates"), [(0, True), (2, False)])
def test_boxes_between_small_functions_are_not_made(toolchain, level: int, allocates: bool) -> None:
    output, statistics = Program(toolchain, "squares.stg", SQUARES, level).statistics()
    assert int(output) == sum(n * n for n in range(100001))
    assert (next(iter(statistics.values())) > 1) == allocates


def test_functions_that_call_each_other_are_inlined_only_so_far() -> None:
    twice = "".join(f"f{n + 1} x = eval y = f{n} x in f{n} y;\n" for n in range(40))
    text = f"ping x = pong x; pong x = ping x; f0 x = ping x;\n{twice}"
    cmm, _ = compile_inputs([Input("calls.stg", text)], Options(emit="cmm"))
    assert cmm.count(b"returns to") < 1000


def test_mutual_recursion_is_not_unrolled_to_fill_a_large_caller() -> None:
    def tests_for_zero(length: int) -> int:
        text = f"""
        even n:int = case n of {{ 0 -> 1; _ -> eval m = -# n 1 in odd m }};
        odd n:int = case n of {{ 0 -> 0; _ -> eval m = -# n 1 in even m }};
        export large n:int = eval r:int = even n in {"eval r = *# r r in " * length} r;
        """
        cmm, _ = compile_inputs([Input("parity.stg", text)], Options(emit="cmm"))
        return cmm.count(b" == 0") + cmm.count(b" != 0")

    assert 0 < tests_for_zero(1) == tests_for_zero(100)


def test_a_constructor_of_another_type_is_still_found_at_run_time(tmp_path) -> None:
    (tmp_path / "wrong.stg").write_text("export wrong n:int = let x = Double 1.5 in add x x;")
    with pytest.raises(lowtide.Error, match="type"):
        lowtide.jit(tmp_path / "wrong.stg").wrong(1)


def test_random_programs_mean_the_same_afterwards(monkeypatch) -> None:
    monkeypatch.setattr(simplify, "LARGEST_INLINED", 100)
    fuel = Fuel(None)
    for seed in seeds(6):
        program, output = program_and_output(seed)
        assert Evaluator(simplify.simplify(program, fuel), steps=40_000).run() == output, seed
    assert fuel.spent > 100
