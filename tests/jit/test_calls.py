"""Calls from Python into compiled code, and back."""

import array
import ctypes
import sys
import threading

import numpy
import pytest

import lowtide
from lowtide import Array, Const, Module, Pointer, Signature, Struct, boolean, f32, f64, i8, i32, i64, ptr, u8, u64

Point = Struct("Point", x=f64, y=i32)

TOTAL = """
define double @total(ptr %xs, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %sum = phi double [0.0, %entry], [%more, %loop]
  %p = getelementptr double, ptr %xs, i64 %i
  %x = load double, ptr %p
  %more = fadd double %sum, %x
  %next = add i64 %i, 1
  %again = icmp slt i64 %next, %n
  br i1 %again, label %loop, label %done
done:
  ret double %more
}
define void @clear(ptr %p) noinline {
  store i32 0, ptr %p
  ret void
}
define void @clear_through_a_call(ptr %p) {
  call void @clear(ptr %p)
  ret void
}"""


def identity(type_, **options) -> lowtide.Function:
    module = Module()
    with module.define(module.declare("same", type_, [type_])) as b:
        b.ret(*b.parameters)
    return lowtide.jit(module, **options).same


@pytest.fixture(scope="module")
def library() -> lowtide.Library:
    module = Module()

    @module.function
    def total(b, xs: Array[Const[f64]]) -> f64:
        s = b.var(0.0)
        with b.for_range(xs.length) as i:
            s += xs[i]
        b.ret(s)

    @module.function
    def fill(b, xs: Array[i32], ys: Array[u8], value: i8):
        with b.for_range(xs.length) as i:
            xs[i] = value.to(i32)

    @module.function
    def last_y(b, points: Array[Point]) -> i32:
        b.ret(points[points.length - 1].y)

    @module.function
    def first(b, p: Pointer[i64]) -> i64:
        with b.if_(p == None):  # noqa: E711
            b.ret(-1)
        b.ret(p[0])

    @module.function
    def length(b, text: Pointer[Const[u8]]) -> u64:
        b.ret(module.declare("strlen", u64, [ptr])(text))

    @module.function
    def apply_thrice(b, f: Signature(i64, [i64]), x: i64) -> i64:
        b.ret(f(f(f(x))))

    @module.function
    def negate(b, x: i64) -> i64:
        b.ret(-x)

    return lowtide.jit(module)


@pytest.mark.parametrize("name", "i8 u8 i16 u16 i32 u32 i64 u64 i128 u128".split())
def test_integers_are_checked_against_their_range(name: str) -> None:
    type_ = getattr(lowtide, name)
    same, least = identity(type_), -(1 << type_.bits - 1) * type_.signed
    most = least + (1 << type_.bits) - 1
    assert [same(x) for x in (least, most, numpy.int8(5), True)] == [least, most, 5, 1]
    for beyond in (least - 1, most + 1, 10**5000):
        with pytest.raises(OverflowError, match=f"argument 1 of same must be from .* .{name}."):
            same(beyond)
    for wrong in (1.0, "1", None):
        with pytest.raises(TypeError, match="must be an integer"):
            same(wrong)


def test_floats_and_booleans() -> None:
    assert (identity(f64)(3), identity(f32)(0.1)) == (3.0, float(numpy.float32(0.1)))
    same = identity(boolean)
    assert same(True) is same(numpy.True_) is True and same(0) is False
    for function, wrong in [(same, 2), (same, "yes"), (identity(f64), "1.0"), (identity(f64), 10**400)]:
        with pytest.raises(lowtide.Error):
            function(wrong)


def test_integers_of_ir_have_no_sign_unless_they_say_so() -> None:
    library = lowtide.jit("""
        define i8 @plain(i8 %x) {
          ret i8 %x
        }
        define zeroext i8 @unsigned(i8 zeroext %x) {
          ret i8 %x
        }
        define { i32, i1 } @pair(i32 %x) {
          %p = insertvalue { i32, i1 } { i32 0, i1 true }, i32 %x, 0
          ret { i32, i1 } %p
        }
        define void @variadic(...) {
          ret void
        }""")
    assert (library.plain(255), library.plain(-128), library.unsigned(255), library.pair(-3)) == (
        -1,
        -128,
        255,
        (-3, True),
    )
    for call in (lambda: library.plain(256), lambda: library.unsigned(-1), lambda: library.variadic()):
        with pytest.raises(lowtide.Error):
            call()


def test_arity_is_checked(library: lowtide.Library) -> None:
    for arguments in [(), (1, 2)]:
        with pytest.raises(lowtide.Error, match=f"takes 1 argument, not {len(arguments)}"):
            library.negate(*arguments)


def test_any_contiguous_buffer_of_the_right_type_will_do(library: lowtide.Library) -> None:
    frozen = numpy.arange(4.0)
    frozen.flags.writeable = False
    buffers = [frozen, numpy.arange(4.0).reshape(2, 2), array.array("d", [2, 4]), (ctypes.c_double * 2)(1, 5)]
    assert [library.total(buffer) for buffer in buffers] == [6.0] * 4
    assert library.total(numpy.empty(0)) == 0


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        (numpy.arange(4, dtype="float32"), "of f64, .* not of f32"),
        (numpy.arange(4), "of f64, .* not of i64"),
        (numpy.arange(4, dtype=">f8"), "not of the format '>d'"),
        (numpy.array([1.0, None]), "not of Python objects"),
        (numpy.arange(8.0)[::2], "contiguous"),
        (numpy.ones((2, 2), order="F"), "contiguous"),
        ([1.0, 2.0], "must be a buffer"),
        (numpy.float64(1), "must be a buffer"),
    ],
)
def test_a_wrong_buffer_is_refused(library: lowtide.Library, argument: object, message: str) -> None:
    with pytest.raises(lowtide.Error, match=message):
        library.total(argument)
    with pytest.raises(lowtide.Error, match=message):
        lowtide.jit(TOTAL).total(argument, 2)


def test_what_is_written_must_be_writable(library: lowtide.Library, level: int) -> None:
    from_ir = lowtide.jit(TOTAL, level=level)
    assert from_ir.total(numpy.arange(4.0).tobytes(), 4) == 6
    for call in (lambda: library.fill(array.array("i"), b"", 1), lambda: from_ir.clear_through_a_call(bytes(4))):
        with pytest.raises(lowtide.Error, match="must be writable"):
            call()


def test_buffers_are_released_whatever_happens(library: lowtide.Library) -> None:
    xs, ys = array.array("i", [0, 0]), bytearray(1)
    count = sys.getrefcount(xs)
    assert library.fill(xs, ys, -3) is None
    with pytest.raises(OverflowError):
        library.fill(xs, ys, 300)
    xs.append(1)  # which a buffer in use forbids
    ys.append(1)
    assert (list(xs), sys.getrefcount(xs)) == ([-3, -3, 1], count)


def test_the_kinds_of_pointer(library: lowtide.Library) -> None:
    cell = ctypes.c_int64(7)
    address = ctypes.addressof(cell)
    kinds = [cell, ctypes.byref(cell), ctypes.pointer(cell), ctypes.c_void_p(address), address, numpy.uint64(address)]
    assert [library.first(kind) for kind in [*kinds, numpy.array([7]), None]] == [7] * 7 + [-1]
    assert (library.length("tïde"), library.length(b"low")) == (5, 3)
    with pytest.raises(lowtide.Error, match="not of i32"):
        library.first(ctypes.pointer(ctypes.c_int32()))


def test_structs_cross_as_tuples_and_as_records(library: lowtide.Library) -> None:
    same = identity(Struct("Shape", corner=Point, sides=Array[u8, 3]))
    shape = same({"corner": (1.5, -2), "sides": [1, 2, 3]})
    assert (shape.corner.y, same(shape)) == (-2, ((1.5, -2), (1, 2, 3)))
    with pytest.raises(OverflowError, match="'y' of 'corner' of argument 1"):
        same(((0, 1 << 31), b"abc"))
    assert library.last_y(numpy.array([(0, 1), (0, 2)], numpy.dtype("f8,i4", align=True))) == 2
    for wrong in ("f8,i4", "f8,f8"):
        with pytest.raises(lowtide.Error, match="buffer of Point"):
            library.last_y(numpy.zeros(2, wrong))


def test_nested_records_are_compared_scalar_by_scalar() -> None:
    module = Module()
    Path = Struct("Path", points=Array[Point, 2], weights=Array[f32, 2])

    @module.function
    def weight(b, path: Pointer[Path]) -> f32:
        b.ret(path.weights[1])

    def paths(weight_type: str) -> numpy.ndarray:
        return numpy.ones(1, numpy.dtype([("p", numpy.dtype("f8,i4", align=True), 2), ("w", weight_type, 2)]))

    library = lowtide.jit(module)
    assert library.weight(paths("f4")) == 1
    with pytest.raises(lowtide.Error, match="buffer of Path"):
        library.weight(paths("i4"))


def test_functions_are_arguments(library: lowtide.Library) -> None:
    assert library.apply_thrice(lambda x: 2 * x, 1) == 8
    assert library.apply_thrice(library.negate, 1) == library.apply_thrice(library.negate.address, 1) == -1
    with pytest.raises(lowtide.Error, match="must be a function"):
        library.apply_thrice(library.total, 1)


def test_a_callbacks_exception_reaches_the_caller(library: lowtide.Library) -> None:
    seen = []

    def fail(x: int) -> int:
        seen.append(x)
        raise KeyError(x)

    with pytest.raises(KeyError):
        library.apply_thrice(fail, 5)
    assert seen == [5]
    with pytest.raises(lowtide.Error, match="the result of argument 1"):
        library.apply_thrice(str, 5)
    assert library.apply_thrice(abs, -5) == 5


@pytest.mark.parametrize("release_gil", [False, True])
def test_callbacks_stand_for_symbols(release_gil: bool) -> None:
    module = Module()
    shift = module.declare("shift", Point, [Point, f32])

    @module.function
    def f(b, y: i32) -> f64:
        b.ret(shift((1.0, y), 0.5).x)

    library = lowtide.jit(module, symbols={"shift": lambda p, by: (p.x / p.y + by, 0)}, release_gil=release_gil)
    assert library.f(4) == 0.75
    with pytest.raises(ZeroDivisionError):
        library.f(0)


def test_the_gil_can_be_released() -> None:
    text = "declare i32 @PyGILState_Check()\ndefine i32 @f() {\n %x = call i32 @PyGILState_Check()\n ret i32 %x\n}"
    assert [lowtide.jit(text, release_gil=release).f() for release in (False, True)] == [1, 0]


@pytest.mark.linux
def test_a_native_thread_may_call_back(monkeypatch: pytest.MonkeyPatch) -> None:
    module, reports = Module(), []

    @module.function
    def in_a_thread(b, work: Signature(ptr, [ptr])):
        thread = b.var(u64)
        module.declare("pthread_create", i32, [ptr] * 4)(thread.address, None, work, None)
        module.declare("pthread_join", i32, [u64, ptr])(thread, None)

    def work(_: int) -> None:
        raise ValueError(threading.get_ident())

    monkeypatch.setattr(sys, "unraisablehook", lambda report: reports.append(report.exc_value.args))
    lowtide.jit(module, release_gil=True).in_a_thread(work)
    assert len(reports) == 1 and reports != [(threading.get_ident(),)]


def test_buffers_stand_for_variables() -> None:
    text = "@n = external global i32\ndefine void @f() {\n store i32 5, ptr @n\n ret void\n}"
    cell, numbers = ctypes.c_int(), numpy.zeros(1, "int32")
    for variable in (cell, numbers):
        lowtide.jit(text, symbols={"n": variable}).f()
    assert cell.value == numbers[0] == 5


def test_the_ctypes_pointer_passes_structs() -> None:
    pointer = identity(Point).ctypes
    assert pointer(pointer.restype(1.5, 2)).y == 2


def test_scipy_takes_the_ctypes_pointer() -> None:
    scipy, integrate = pytest.importorskip("scipy"), pytest.importorskip("scipy.integrate")
    module = Module()

    @module.function
    def product(b, count: i32, xs: Pointer[f64]) -> f64:
        b.ret(xs[0] * xs[1])

    assert integrate.quad(scipy.LowLevelCallable(identity(f64).ctypes), 0, 2)[0] == pytest.approx(2)
    assert integrate.nquad(scipy.LowLevelCallable(lowtide.jit(module).product.ctypes), [(0, 2)] * 2)[
        0
    ] == pytest.approx(4)
