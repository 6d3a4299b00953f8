"""Buffers are checked alike at every level, and one that is read-only is never written."""

import ctypes
import gc
import mmap
import sys
import tracemalloc
from pathlib import Path

import numpy
import pytest

import lowtide
from lowtide import Array, Const, Module, Pointer, Struct, f64, i32, i64, ptr, u8
from tests.toolchain import HOST, Toolchain

SOURCE = r"""
    #include <stdint.h>
    #include <stdio.h>
    #include <string.h>
    typedef double four __attribute__((vector_size(32), aligned(8)));
    struct box { long size; char *data; };
    static const char *kept;
    static char *same(char *p) { return p; }
    static char *deep(char *p, int n) { return n ? deep(p + 1, n - 1) : p; }
    static void clear_box(struct box *box) { *box->data = 0; }
    static void clear(char *p) { *p = 0; }
    void (*action)(char *) = clear;

    void double_all(double *p, long n) { for (long i = 0; i < n; i++) p[i] += p[i]; }
    void double_four(four *p) { *p += *p; }
    void widen(float *from, double *to) { void *p = from; float x = *(float *)p; p = to; *(double *)p = x; }

    void by_local(char *p) { char *q = p; q++; q[-1] = 0; }
    void by_result(char *p) { *same(p) = 0; }
    void by_recursion(char *p) { deep(p, 2)[-2] = 0; }
    void by_integer(char *p) { *(char *)((uintptr_t)p + 0) = 0; }
    void by_masking(char *p) { *(char *)(((uintptr_t)p ^ 5) * 1 ^ 5) = 0; }
    void by_struct(char *p) { struct box box = {1, p}, copy = box; clear_box(&copy); }
    void by_array(char *p) { char *all[2] = {p, p}; *all[*p & 1] = 0; }
    void by_global(char *p) { kept = p; *(char *)kept = 0; }
    void by_pointer(char *p) { action(p); }
    void by_memset(char *p) { memset(p, 0, 1); }
    void by_search(char *p) { *strchr(p, *p) = 0; }
    void by_library(char *p) { sprintf(p, "%c", 'B'); }
    void by_atomic(char *p) { __atomic_fetch_add(p, 1, 0); }

    uintptr_t place_of_reader(char *from, char *to) { *same(to) = *same(from) + strlen(from); return (uintptr_t)from; }
    const char *keep(const char *p) { kept = p; return p + 1; }
    int recall(int i) { return kept[i]; }
    int number(const char *text) { int n; sscanf(text, "%d", &n); return n; }"""
ROUTES = "local result recursion integer masking struct array global pointer memset search library atomic".split()


@pytest.fixture(scope="module", params=[0, 2], ids="O{}".format)
def library(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> lowtide.Library:
    if sys.platform != "linux":
        pytest.skip("needs clang, and a `long` of 64 bits")
    host = Toolchain(HOST, tmp_path_factory.mktemp("c"))
    flags = ["-O2", "-Xclang", "-disable-llvm-passes"] if request.param else ["-O0"]
    return lowtide.jit(host.clang(host.file(".c", SOURCE), *flags), level=request.param)


def address(buffer: bytes) -> int:
    return numpy.frombuffer(buffer, "u1").ctypes.data


@pytest.mark.parametrize("wrong", ["f4", "i8", ">f8", "c8"])
def test_elements_are_checked_in_loops_and_vectors(library: lowtide.Library, wrong: str) -> None:
    for call in (lambda xs: library.double_all(xs, 4), library.double_four):
        xs = numpy.ones(2, "c16")
        call(xs)
        assert list(xs) == [2, 2]
        with pytest.raises(lowtide.Error, match="must be a buffer of f64"):
            call(numpy.ones(8, wrong))


def test_a_local_may_hold_one_pointer_and_then_another(library: lowtide.Library) -> None:
    wide = numpy.zeros(1)
    library.widen(numpy.float32(3).tobytes(), wide)
    assert wide[0] == 3
    with pytest.raises(lowtide.Error, match="argument 1 of widen must be a buffer of f32"):
        library.widen(wide, wide)


@pytest.mark.parametrize("route", ROUTES)
def test_no_route_writes_what_is_read_only(library: lowtide.Library, route: str) -> None:
    write, text = library[f"by_{route}"], bytes(bytearray(b"AAAA"))
    frozen = numpy.frombuffer(text, "u1")
    for argument in (text, frozen[1:], ctypes.c_char_p(text), mmap.mmap(-1, 4, prot=mmap.PROT_READ), "A"):
        try:
            write(argument)
        except lowtide.Error:
            continue
        assert isinstance(argument, mmap.mmap)  # where zero was stored over zero
    assert (list(text), b"A"[0]) == ([65] * 4, 65)
    writable = bytearray(text)
    write(writable)
    assert writable != text


def test_a_known_reader_is_given_the_buffer_itself(library: lowtide.Library) -> None:
    text, out = b"abc", bytearray(1)
    assert (library.place_of_reader(text, out), out) == (address(text), b"d")


def test_a_copy_acts_as_the_buffer_would(library: lowtide.Library) -> None:
    assert library.number(b"42") == library.number("42") == 42
    text = bytes(range(100))
    assert library.keep(memoryview(text)[10:]) == address(text) + 11
    for n in range(300):
        library.number(b"%d" % n)
    gc.collect()
    assert library.recall(5) == 15


def test_copies_go_with_their_buffers(library: lowtide.Library) -> None:
    library.number(b"1")
    tracemalloc.start()
    for n in range(300):
        text = b"%d" % n + bytes(20_000)
        assert library.number(text) == library.number(numpy.frombuffer(text, "u1").copy().data.toreadonly()) == n
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 500_000


def test_the_builders_pointers_are_no_way_round(level: int) -> None:
    module = Module()
    Bytes = Array[Const[u8]]

    @module.function
    def untyped(b, p: ptr):
        module.declare("memset", ptr, [ptr, i32, i64])(p, 66, 1)

    @module.function
    def cast(b, first: Bytes, second: Bytes, third: Bytes, fourth: Bytes, fifth: Bytes) -> i64:
        fifth.data.to(Pointer[u8])[0] = first[0] + second[0] + third[0]
        b.ret(fourth.data.to(i64))

    library, text = lowtide.jit(module, level=level), bytes(bytearray(b"AA"))
    for call in (lambda: library.untyped(text), lambda: library.cast(*[text] * 5)):
        with pytest.raises(lowtide.Error, match="must be writable"):
            call()
    assert list(text) == [65, 65]
    is_copied = sys.platform == "win32"  # where an array is passed by reference, and not followed
    assert (library.cast(text, text, text, text, bytearray(1)) != address(text)) == is_copied


def test_what_is_known_of_pointers_is_cached(tmp_path: Path) -> None:
    text = "define i64 @f(ptr %p) {\n %x = ptrtoint ptr %p to i64\n ret i64 %x\n}"
    assert [lowtide.jit(text, cache=tmp_path).f(b"ab") for _ in range(2)] == [address(b"ab")] * 2


def test_fields_must_lie_at_the_structs_offsets() -> None:
    module, Item = Module(), Struct("Item", tag=u8, value=f64)

    @module.function
    def first(b, items: Array[Item]) -> f64:
        b.ret(items[0].value)

    def records(*offsets: int) -> numpy.ndarray:
        return numpy.ones(2, {"names": ["O", "v"], "formats": ["u1", "f8"], "offsets": offsets, "itemsize": 16})

    class Aligned(ctypes.Structure):
        _fields_ = (("tag", ctypes.c_uint8), ("value", ctypes.c_double))

    read = lowtide.jit(module).first
    assert read(records(0, 8)) == read(memoryview(records(0, 8))) == read(Aligned(0, 1)) == 1
    for wrong in (records(0, 1), records(4, 8)):
        with pytest.raises(lowtide.Error, match="buffer of Item"):
            read(wrong)


def test_a_ctypes_struct_may_hold_pointers() -> None:
    module = Module()

    @module.function
    def count(b, link: Pointer[Struct("Link", count=i32, next=ptr)]) -> i32:
        b.ret(link.count)

    def struct(*members: type) -> type:
        return type("Link", (ctypes.Structure,), {"_fields_": list(zip("ab", members, strict=True))})

    read, pointer = lowtide.jit(module).count, ctypes.POINTER(ctypes.c_double)
    assert read(struct(ctypes.c_int32, pointer)(7)) == read(struct(ctypes.c_int32, ctypes.c_char_p)(7)) == 7
    with pytest.raises(lowtide.Error, match="buffer of Link"):
        read(struct(pointer, ctypes.c_int32)())
