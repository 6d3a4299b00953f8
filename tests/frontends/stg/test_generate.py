"""What keeps generated code small: shared procedures, and heap checks that have no return point of their own."""

import pytest

from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.graph import post_order
from lowtide.frontends.stg.generate import generate
from lowtide.frontends.stg.reader import read_program
from tests.runtime.building import Program

THUNKS = """
hello = unpack "hello";
there = unpack "there";
first n:int =
  let a = eval m = +# n 1 in Int m and b = eval m = +# n 1 in Int m and c = eval m = +# n 2 in Int m in
  let x = Cons c Nil in let y = Cons b x in Cons a y;
second n:int = let text = unpack "one" and other = unpack "two" in append text other;
main () =
  eval numbers = first 5 in do print_ints numbers in
  eval both = second 0 in do put_line both in do put_line hello in put_line there;
"""


def procedures(text: str, *names: str) -> list[p.Procedure]:
    module = generate(read_program(text, "test.stg"))
    return [x for x in module.procedures if x.label.startswith(tuple(f"Main_{name}" for name in names))]


def test_closures_share_code_only_if_it_is_the_same(toolchain) -> None:
    counts = [len(procedures(THUNKS, *names)) for names in (["first"], ["second"], ["hello", "there"])]
    assert counts == [3, 2, 1]
    assert Program(toolchain, "test.stg", THUNKS).output(gc_stress=True) == "[6, 6, 7]\nonetwo\nhello\nthere\n"


def many_live(count: int) -> str:
    """So many values are live that they are saved ahead of a branch, between an evaluation and a heap check."""
    names = [f"v{n}" for n in range(count)]
    made = "".join(f"eval {name} = +# n {n} in " for n, name in enumerate(names))
    summed = "".join(f"eval s{n + 1} = +# s{n} {name} in " for n, name in enumerate(names))
    return f"""
        build n:int x = {made} eval Int s0 = x in
          case s0 of {{ 0 -> eval r:int = div n 1 in {summed} eval t = +# s{count} r in Int t;
                        _ -> {summed} Int s{count} }};
        main () =
          let zero = eval z = -# 1 1 in Int z in let one = eval z = -# 2 1 in Int z in
          eval Int a = build 1 zero in eval Int b = build 2 one in eval known = Int 7 in eval Int c = build 3 known in
          do print_int a in do print_int b in print_int c;
    """


@pytest.mark.parametrize("count", [2, 16])
def test_a_heap_check_goes_back_to_the_last_return_point(count: int, toolchain) -> None:
    [build] = procedures(many_live(count), "build")
    endings = [block.end for block in post_order(build)]
    assert sum(isinstance(end, p.Retry) for end in endings) == 2
    assert not any(isinstance(end, p.Call) and end.is_to_collector for end in endings)
    sums = [start + n * count + sum(range(count)) for start, n in ((1, 1), (1, 2), (7, 3))]
    assert Program(toolchain, "test.stg", many_live(count)).output(gc_stress=True).split() == list(map(str, sums))


def test_an_effect_is_not_done_again_when_a_heap_check_fails(toolchain) -> None:
    text = """
        noisy x = eval Int n = x in do ccall lowtide_put_int(n) in eval m = +# n 1 in Int m;
        main () = let x = eval z = -# 5 1 in Int z in eval Int m = noisy x in print_int m;
    """
    assert Program(toolchain, "test.stg", text).output(gc_stress=True) == "45\n"
