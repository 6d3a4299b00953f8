"""What Python gives to STG as an `object` is checked before it is used."""

from pathlib import Path

import pytest

import lowtide
from lowtide import stg


def test_a_function_of_ints_refuses_other_objects() -> None:
    module, x = stg.Module(), stg.Var("x", int)

    @module.function
    def adder(n: int):
        return stg.lambda_([x], x + n)

    @module.function
    def halve(y) -> float:
        return y.as_(float) / 2.0

    @module.function
    def total(xs) -> int:
        return stg.prelude.sum(xs)

    library = lowtide.jit(module)
    add = library.adder(40)
    for function, wrong in [(add, 2.5), (add, "two"), (add, None), (library.halve, 3), (library.total, [1, 2.0])]:
        with pytest.raises(TypeError, match="a type that it does not have") as caught:
            function(wrong)
        assert isinstance(caught.value, lowtide.Failure)
    assert (add(2), library.halve(3.0), library.total([1, 2])) == (42, 1.5, 3)


def test_an_object_is_checked_when_it_is_matched_or_called() -> None:
    module, x = stg.Module(), stg.Var("x")
    Shape = module.data("Shape", Dot=[], Line=[int, int])
    module.function(name="width")(lambda shape: stg.match(shape, (Shape.Dot, 0), (Shape.Line(..., x), x)))
    module.function(name="length")(lambda xs: stg.prelude.length(xs))
    module.function(name="choose")(lambda test: stg.if_(test, 1, 2))
    module.function(name="call")(lambda f: f(1))
    library = lowtide.jit(module)
    for name in "width", "length", "choose", "call":
        for wrong in 3, 2.5, (1, 2), None, [1] if name != "length" else True:
            pytest.raises(TypeError, library[name], wrong).match("a type that it does not have")
    assert (library.width(Shape.Line(1, 2)), library.length("abc"), library.choose(False)) == (2, 3, 2)


def test_each_module_takes_the_boxes_of_the_others(tmp_path: Path) -> None:
    paths = [tmp_path / f"{name}.stg" for name in ("twice", "negated")]
    for path, result in zip(paths, ["+# n n", "negateInt# n"], strict=True):
        name = path.stem
        path.write_text(f"module {name.title()};\nexport {name} x = eval Int n = x in eval m = {result} in Int m;\n")
    library = lowtide.jit(paths)
    assert (library.twice(4), library.negated(4)) == (8, -4)
    for function in (library.twice, library.negated):
        with pytest.raises(TypeError):
            function(4.0)
