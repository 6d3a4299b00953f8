"""Arrays of any dimension and stride, complex numbers and packed records, against NumPy."""

import itertools
import sys
from collections.abc import Callable

import numpy
import pytest

import lowtide
from lowtide import Array, Const, NDArray, Packed, Struct, complex64, complex128, f32, f64, i32, i64, u8

GRID = numpy.arange(24.0).reshape(4, 6)
LAYOUTS = [GRID, GRID.T, GRID[::-1, 1::2], GRID[1:2], GRID[:0], numpy.broadcast_to(GRID[1], (3, 6))]
Matrix, Dense = NDArray[Const[f64], 2], NDArray[f64, 2, "C"]


def python_calls(function: Callable[..., object], *arguments: object) -> int:
    """How many Python functions a call runs, once it has been made before."""
    events: list[str] = []
    function(*arguments)
    sys.setprofile(lambda frame, event, _: events.append(event))
    function(*arguments)
    sys.setprofile(None)
    return events.count("call")


def weighted(b: lowtide.Builder, a: lowtide.Value) -> lowtide.Value:
    """A sum that depends on the place of each element of a matrix."""
    total = b.var(0.0)
    with b.for_range(a.shape[0]) as i, b.for_range(a.shape[1]) as j:
        total += a[i, j] * (i * 10 + j + 1).to(f64)
    return total


def expected(a: numpy.ndarray) -> float:
    return sum(x * (i * 10 + j + 1) for (i, j), x in numpy.ndenumerate(a))


@pytest.fixture(scope="module")
def library() -> lowtide.Library:
    module = lowtide.Module()

    @module.function
    def views(b, a: Matrix) -> tuple[f64, f64, f64, i64, i64]:
        b.ret(weighted(b, a), weighted(b, a.T), weighted(b, a[1:, ::-2]), a.size, a.strides[1])

    @module.function
    def element(b, a: Matrix, i: i64, j: i32) -> f64:
        b.ret(a[i][j])

    @module.function
    def sliced(b, a: NDArray[f64, 1], start: i64, stop: i64, step: i64) -> tuple[f64, f64]:
        b.ret(weighted(b, a[start:stop:step].reshape(1, -1)), weighted(b, a[start:stop].reshape((-1, 1))))

    @module.function
    def reshaped(b, a: Matrix, rows: i64, columns: i64) -> f64:
        b.ret(weighted(b, a.reshape(rows, columns)))

    @module.function
    def clear_row(b, a: Dense, row: i64) -> None:
        with b.for_range(a.shape[1]) as j:
            a[row, j] = 0

    @module.function
    def from_flat(b, xs: Array[f64]) -> f64:
        b.ret(weighted(b, xs.to(NDArray[f64, 1, "C"]).reshape(-1, 3)))

    return lowtide.jit(module)


@pytest.mark.parametrize("a", LAYOUTS)
def test_views_agree_with_numpy(library: lowtide.Library, a: numpy.ndarray) -> None:
    assert library.views(a)[:4] == (expected(a), expected(a.T), expected(a[1:, ::-2]), a.size)
    assert python_calls(library.views, a) == 0


def test_slices_are_clamped_as_in_python(library: lowtide.Library) -> None:
    a, bounds = numpy.arange(1.0, 11.0)[::2], [-(2**63), -7, -5, -1, 0, 2, 5, 9, 2**63 - 1]
    for start, stop, step in itertools.product(bounds, bounds, [-(2**63) + 1, -2, -1, 1, 3, 2**63 - 1]):
        assert library.sliced(a, start, stop, step) == (
            expected(a[None, start:stop:step]),
            expected(a[start:stop, None]),
        )
    with pytest.raises(ValueError, match="step cannot be zero"):
        library.sliced(a, 0, 1, 0)


def test_reshape_gives_a_view_or_raises(library: lowtide.Library) -> None:
    assert library.reshaped(GRID, 8, 3) == expected(GRID.reshape(8, 3))
    assert library.reshaped(GRID[:, ::2], 2, 6) == expected(GRID[:, ::2].reshape(2, 6))
    assert library.from_flat(GRID) == expected(GRID.reshape(8, 3))
    for rows, columns in (5, 5), (-4, -6), (2**62 + 6, 4):
        with pytest.raises(ValueError, match="size 24 cannot take this shape"):
            library.reshaped(GRID, rows, columns)
    with pytest.raises(ValueError, match="would need a copy"):
        library.reshaped(GRID.T, 8, 3)


def test_each_axis_is_checked(library: lowtide.Library) -> None:
    assert library.element(GRID.T, 5, 3) == 23
    for i, j in (4, 0), (0, 6), (-1, 0):
        with pytest.raises(IndexError):
            library.element(GRID, i, j)


@pytest.mark.parametrize(
    ("a", "message"),
    [(GRID.T, "contiguous"), (GRID[0], "1 dimension"), (GRID.astype(int), "of i64"), (LAYOUTS[-1], "writable")],
)
def test_an_unsuitable_array_is_refused(library: lowtide.Library, a: numpy.ndarray, message: str) -> None:
    with pytest.raises(lowtide.Error, match=message):
        library.clear_row(a, 0)


def test_complex_numbers() -> None:
    module = lowtide.Module()

    @module.function
    def mix(b, zs: NDArray[complex64, 1], w: complex128) -> tuple[complex128, complex128, f64]:
        zs[0] = (-zs[0] * 2j + zs[1].conjugate()) - 1
        b.ret(zs[0].to(complex128) / w, w / zs[1].real.to(complex128), abs(w))

    zs, function = numpy.array([1 + 2j, 2 - 1j], "complex64"), lowtide.jit(module).mix
    assert function(zs, 3 + 4j) == (pytest.approx((5 - 1j) / (3 + 4j)), 1.5 + 2j, 5)
    assert zs[0] == 5 - 1j
    assert python_calls(function, zs, 1j) == 0


def test_packed_records_columns_and_datetimes() -> None:
    Row = Packed("Row", flag=u8, when=i64, xs=Array[f32, 2])
    Columns = Struct("Columns", times=NDArray[i64, 1], flags=Array[u8])
    Found = Struct("Found", when=i64, x=f32)
    module = lowtide.Module()

    @module.function
    def last(b, rows: NDArray[Row, 1], columns: Columns) -> Found:
        rows[0].xs[1] = 8
        b.ret((rows.when[1] + columns.times[1] + columns.flags[0].to(i64), rows.xs[1, 1]))

    rows = numpy.array([(1, 5, (1, 2)), (0, 7, (3, 4))], [("flag", "u1"), ("when", "M8[s]"), ("xs", "f4", 2)])
    function = lowtide.jit(module).last
    found = function(rows, (rows["when"], bytearray([100])))
    assert (Row.size, found.when, found.x, rows["xs"][0, 1]) == (17, 114, 4, 8)
    assert python_calls(function, rows, (numpy.arange(4)[::2], bytearray(1))) == 0
    with pytest.raises(lowtide.Error, match="must be a buffer of Row"):
        function(numpy.zeros(2, numpy.dtype(rows.dtype.descr, align=True)), (rows["when"], bytearray(1)))
    module.variable("row", Row, initial=(1, 2, (3, 4)))
    assert lowtide.jit(module).row.when == 2
    with pytest.raises(lowtide.Error, match="packed struct"):
        module.declare("by_value", None, [Row])


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda a: a[0, 0, 0], "2 dimensions"),
        (lambda a: a[-1], "index -1 is outside"),
        (lambda a: a.__setitem__(0, 1.0), "give every index"),
        (lambda a: a.__setitem__((0, 0), 1.0), "is constant"),
        (lambda a: a.reshape(-1, -1), "only one may be -1"),
        (lambda a: a + a, "cannot take"),
        (lambda a: a.sum, "no attribute 'sum'"),
        (lambda a: a.to(NDArray[f64, 2]), "cannot be converted"),
    ],
)
def test_mistakes(use: Callable[[lowtide.Value], object], message: str) -> None:
    module = lowtide.Module()
    with pytest.raises(lowtide.Error, match=message), module.define(module.declare("f", None, [Matrix])) as b:
        use(b.parameters[0])
