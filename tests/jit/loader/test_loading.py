"""The loader does a linker's work: symbols, start-up, thread-local data, unwinding, and cleaning up."""

import ctypes
import gc
import mmap
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import lowtide
from lowtide.jit.host import host as host_target
from lowtide.jit.host import loading
from lowtide.jit.loader.image import Image
from lowtide.jit.loader.process import Resolver
from lowtide.support.host import SYSTEM
from tests.toolchain import Toolchain

ANSWER = "define i32 @answer() {\n ret i32 42\n}"


def permissions(address: int) -> str | None:
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, allowed, *_ = line.split()
        start, end = (int(bound, 16) for bound in span.split("-"))
        if start <= address < end:
            return allowed[:3]
    return None


@pytest.mark.linux
def test_each_part_has_only_the_access_that_it_needs() -> None:
    library = lowtide.jit("""
        @table = constant [1 x ptr] [ptr @counter]
        @counter = global i64 7
        @common = common global [3 x i64] zeroinitializer, align 65536
        define ptr @where() {
          ret ptr @table
        }""")
    assert permissions(library.where.address) == "r-x"
    assert permissions(library.where()) in ("r--", "r-x")  # QEMU lists it as one mapping with the code
    assert permissions(ctypes.addressof(library.counter)) == "rw-"
    assert ctypes.c_size_t.from_address(library.where()).value == ctypes.addressof(library.counter)
    assert ctypes.addressof(library.common) % 65536 == 0


@pytest.mark.parametrize(
    "holder", [lambda f: f, lambda f: f.ctypes, lambda f: f.__call__], ids=["itself", "ctypes", "call"]
)
def test_code_goes_with_the_last_thing_that_can_call_it(holder) -> None:
    function = lowtide.jit(ANSWER).answer
    assert function() == 42
    address, kept = function.address, holder(function)
    del function
    gc.collect()
    assert kept() == 42
    del kept
    gc.collect()
    assert ctypes.string_at(address, 4) == bytes(4)


def test_missing_symbols_are_all_named_at_once() -> None:
    with pytest.raises(lowtide.Error, match="'no_such_function', 'no_such_data'|'no_such_data', 'no_such_function'"):
        lowtide.jit("""
            @no_such_data = external global i32
            declare void @no_such_function(ptr)
            define void @f() {
              call void @no_such_function(ptr @no_such_data)
              ret void
            }""")


def test_a_missing_weak_symbol_is_null() -> None:
    text = "declare extern_weak void @no_such_function()\ndefine ptr @f() {\n ret ptr @no_such_function\n}"
    assert lowtide.jit(text).f() == 0


def test_a_symbol_promised_to_be_near_may_be_anywhere(level: int) -> None:
    far = 0x7A5_0000_1000
    text = "@far = external hidden global i8\ndefine ptr @f() {\n ret ptr getelementptr (i8, ptr @far, i64 3)\n}"
    assert lowtide.jit(text, level=level, symbols={"far": far}).f() == far + 3


def test_symbols_come_from_the_dict_then_libraries_then_the_process(host: Toolchain) -> None:
    shared = host.link(host.gcc(host.file(".c", "int getpid(void) { return -1; }"), "-fPIC"), "-shared", suffix=".so")
    text = "declare i32 @getpid()\ndefine i32 @f() {\n %x = call i32 @getpid()\n ret i32 %x\n}"
    assert lowtide.jit(text).f() == os.getpid()
    assert lowtide.jit(text, libraries=["m", shared]).f() == -1
    assert lowtide.jit(text, libraries=[shared], symbols={"getpid": lowtide.jit(ANSWER).answer}).f() == 42
    with pytest.raises(lowtide.Error, match="cannot open the library 'no_such_library'"):
        lowtide.jit(text, libraries=["no_such_library"])


def test_arithmetic_helpers_are_found() -> None:
    library = lowtide.jit("""
        define i128 @divide(i128 %x, i128 %y) {
          %q = sdiv i128 %x, %y
          ret i128 %q
        }
        define double @through_half(double %x) {
          %h = fptrunc double %x to half
          %s = fadd half %h, %h
          %r = fpext half %s to double
          %m = frem double %r, 3.0
          ret double %m
        }""")
    assert library.divide(-(10**30), 7 * 10**9) == -(10**21 // 7)
    assert library.through_half(2049.0) == 4096 % 3


def test_constructors_run_at_once_and_destructors_when_dropped() -> None:
    notes: list[int] = []
    steps = "".join(f"define internal void @f{n}() {{\n call void @note(i32 {n})\n ret void\n}}\n" for n in range(1, 6))
    library = lowtide.jit(
        steps
        + """
        declare void @note(i32)
        declare i32 @atexit(ptr)
        %T = type { i32, ptr, ptr }
        @llvm.global_ctors = appending global [2 x %T]
          [%T { i32 65535, ptr @f2, ptr null }, %T { i32 101, ptr @f1, ptr null }]
        @llvm.global_dtors = appending global [2 x %T]
          [%T { i32 101, ptr @f5, ptr null }, %T { i32 65535, ptr @f4, ptr null }]
        define void @register() {
          call i32 @atexit(ptr @f3)
          ret void
        }""",
        symbols={"note": notes.append},
    )
    library.register()
    assert notes == [1, 2]
    del library
    gc.collect()
    assert notes == [1, 2, 3, 4, 5]


def test_each_thread_has_its_own_data(host: Toolchain, level: int) -> None:
    source = host.file(".c", "__thread long theirs = 1000;")
    library = lowtide.jit(
        """
        @step = global i64 5
        @pointer = thread_local global ptr @step
        @mine = internal thread_local(localexec) global i64 0, align 256
        @theirs = external thread_local global i64
        define i64 @bump() {
          %p = load ptr, ptr @pointer
          %step = load i64, ptr %p
          %a = atomicrmw add ptr @mine, i64 %step monotonic
          %b = atomicrmw add ptr @theirs, i64 100 monotonic
          %address = ptrtoint ptr @mine to i64
          %misalignment = urem i64 %address, 256
          %sum = add i64 %a, %b
          %all = add i64 %sum, %misalignment
          ret i64 %all
        }
        !llvm.module.flags = !{!0}
        !0 = !{i32 7, !"PIE Level", i32 2}""",
        level=level,
        libraries=[host.link(host.gcc(source, "-fPIC"), "-shared", suffix=".so")],
    )
    seen = [[library.bump(), library.bump()]]
    for _ in range(2):
        thread = threading.Thread(target=lambda: seen.append([library.bump(), library.bump()]))
        thread.start()
        thread.join()
    assert seen == [[1000, 1105]] * 3
    assert library.bump() == 1210


@pytest.mark.skipif(SYSTEM == "darwin", reason="the JIT has no thread-local data there")
def test_thread_data_is_given_back() -> None:
    text = "@x = thread_local global i64 3\ndefine i64 @f() {\n %x = load i64, ptr @x\n ret i64 %x\n}"
    gc.collect()
    before = Path("/proc/self/maps").read_text().count("/lowtide-")
    assert [lowtide.jit(text).f() for _ in range(20)] == [3] * 20
    assert Path("/proc/self/maps").read_text().count("/lowtide-") == before


def test_an_indirect_function_is_chosen_at_load_time() -> None:
    library = lowtide.jit(
        ANSWER
        + """
        @chosen = ifunc i32 (), ptr @choose
        define internal ptr @choose() {
          ret ptr @answer
        }
        define i32 @f() {
          %x = call i32 @chosen()
          ret i32 %x
        }"""
    )
    assert library.f() == 42


@pytest.mark.linux
def test_an_indirect_function_has_one_address(level: int) -> None:
    library = lowtide.jit(
        ANSWER
        + """
        @chosen = ifunc i32 (), ptr @choose
        @stored = global ptr @chosen
        @features = global [2 x i64] zeroinitializer
        define internal ptr @choose(i64 %hwcap, ptr %more) {
          %size = load i64, ptr %more
          store i64 %hwcap, ptr @features
          store i64 %size, ptr getelementptr (i64, ptr @features, i64 1)
          ret ptr @answer
        }
        define ptr @taken() {
          ret ptr @chosen
        }""",
        level=level,
    )
    assert library.taken() == library.stored.value == library.chosen.address
    assert ctypes.CFUNCTYPE(ctypes.c_int)(library.taken())() == 42
    hwcap = ctypes.CFUNCTYPE(ctypes.c_ulong, ctypes.c_ulong)(("getauxval", ctypes.CDLL(None)))(16)
    assert list(library.features) == [hwcap | 1 << 62, 24]


@pytest.mark.linux
def test_live_libraries_share_mappings() -> None:
    text = "@x = global i8 1\n@y = global i64 0\n@z = constant i8 2\n" + ANSWER
    data, before = lowtide.compile(text), Path("/proc/self/maps").read_text().count("\n")
    images = [Image(data, loading(host_target()), Resolver({}, [])) for _ in range(2000)]
    for image in images:
        ctypes.c_long.from_address(image.addresses["y"]).value = 7
    del images[::2]
    assert Path("/proc/self/maps").read_text().count("\n") < before + 40
    assert ctypes.CFUNCTYPE(ctypes.c_int)(images[500].addresses["answer"])() == 42
    assert lowtide.jit(text).y.value == 0  # in pages that another has left


def test_the_cache_may_be_named_from_the_home_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.chdir(tmp_path)
    lowtide.jit(ANSWER, cache="~/kept")
    assert [path.name for path in tmp_path.iterdir()] == ["kept"]


@pytest.mark.parametrize("name", ["x +\n1", "a\ndefine b\n@c = d", "e {\n", ";\n"])
def test_a_quoted_name_may_have_line_breaks(name: str) -> None:
    library = lowtide.jit(f"""
        ; a lone " in a comment
        @"{name}.data" = global i64 5
        define i64 @"{name}"() {{
          %y = load i64, ptr @"{name}.data"
          ret i64 %y
        }}""")
    assert library[name]() == library[f"{name}.data"].value == 5


def test_cxx_exceptions_unwind_through_loaded_code(host: Toolchain) -> None:
    source = """
        struct Guard { int *count; ~Guard() { ++*count; } };
        extern "C" [[gnu::noinline]] void fail(int *count) { Guard guard{count}; throw 'x'; }
        extern "C" int recover() {
            int count = 0;
            try { fail(&count); } catch (char c) { count += c; }
            return count;
        }"""
    library = lowtide.jit(host.clang(host.file(".cpp", source), "-O1"))
    assert library.recover() == ord("y")
    count = ctypes.c_int()
    with pytest.raises(lowtide.Thrown, match="a C.. exception") as caught:
        library.fail(count)
    assert (caught.value.value, count.value) == (None, 1)


@pytest.mark.linux
def test_the_perf_map_names_each_function() -> None:
    path = Path(f"/tmp/perf-{os.getpid()}.map")
    try:
        function = lowtide.jit(ANSWER, perf_map=True).answer
        address, size, name = path.read_text().splitlines()[-1].split()
    finally:
        path.unlink(missing_ok=True)
    assert (int(address, 16), name) == (function.address, "answer")
    assert 0 < int(size, 16) < 32


def test_eight_threads_compile_at_once() -> None:
    def work(n: int) -> int:
        text = f"define i64 @f(i64 %x) {{\n %y = mul i64 %x, {n}\n %z = sdiv i64 %y, 3\n ret i64 %z\n}}"
        return lowtide.jit(text).f(300)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(64))) == [100 * n for n in range(64)]


def test_compiling_and_dropping_leaves_nothing_behind() -> None:
    def cycles(count: int) -> tuple[int, int]:
        for n in range(count):
            assert lowtide.jit(f"define i32 @f() {{\n ret i32 {n}\n}}").f() == n
        gc.collect()
        code = [
            line.split()[0].split("-") for line in Path("/proc/self/maps").read_text().splitlines() if "r-x" in line
        ]
        return len(gc.get_objects()), sum(int(end, 16) - int(start, 16) for start, end in code) // mmap.PAGESIZE

    (objects, pages), (later_objects, later_pages) = cycles(10), cycles(200)
    assert later_objects - objects < 100
    assert later_pages <= pages
