"""Variables that Python and compiled code share."""

import ctypes

import numpy
import pytest

import lowtide
from lowtide import Array, Module, Struct, f64, i32, i64

READS = "define i64 @read() {\n %x = load i64, ptr @g\n ret i64 %x\n}\n"


def test_scalars_and_arrays_of_ir_have_their_types() -> None:
    library = lowtide.jit(READS + "@g = global i64 1\n@t = global [2 x float] [float 1.5, float 2.0]")
    library.g.value = -5
    assert (library.read(), list(library.t)) == (-5, [1.5, 2.0])


def test_an_assignment_that_would_be_lost_is_refused() -> None:
    module = Module()
    module.variable("point", Struct("Point", x=i64))
    module.variable("table", Array[f64, 3], initial=numpy.arange(3.0), constant=True)
    library = lowtide.jit([module, "@pair = global { i8, i64 } zeroinitializer"])
    library.point.x = 3
    assert (library.point.x, list(library.table), len(library.pair)) == (3, [0, 1, 2], 16)
    for variable in (library.point, library.pair, library.table):
        with pytest.raises(lowtide.Error):
            variable.value = 1
    with pytest.raises(lowtide.Error, match="constant"):
        library.table[0] = 1


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (5, "5 is no address"),
        (ctypes.c_int8(5), "needs 8 bytes"),
        (numpy.array([5.0]), "of i64, .* not of f64"),
        (bytes(8), "read-only"),
    ],
)
def test_what_stands_for_a_variable_must_hold_it(given: object, message: str) -> None:
    with pytest.raises(lowtide.Error, match=message):
        lowtide.jit(READS + "@g = external global i64", symbols={"g": given})


def test_a_local_variable_may_be_given_its_type() -> None:
    module = Module()

    @module.function
    def f(b) -> i32:
        b.ret(b.var(5, i32) + b.var(i32))

    assert lowtide.jit(module).f() == 5
