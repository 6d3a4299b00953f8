"""Sessions: adding, redefining and lazily compiling functions, and what a debugger sees of them."""

import ctypes
import gc
import mmap
import os
import shutil
import subprocess
import sys
import threading
import weakref

import pytest

import lowtide
from lowtide import Array, Signature, Struct, f64, i32, i64, stg
from lowtide.jit.program import Program

BOTH = pytest.mark.parametrize("lazy", [False, True], ids=["eager", "lazy"])


def constant(name: str, value: int, type_: str = "i64") -> str:
    return f"define {type_} @{name}() {{\n ret {type_} {value}\n}}\n"


def successor(name: str, callee: str) -> str:
    return f"define i64 @{name}() {{\n %x = call i64 @{callee}()\n %y = add i64 %x, 1\n ret i64 %y\n}}\n"


@pytest.fixture
def compiles(monkeypatch: pytest.MonkeyPatch) -> list[str]:
    """The functions that have been compiled, in order."""
    names, compile_ = [], Program.compile

    def note(program: Program, cache: str | None) -> bytes:
        data = compile_(program, cache)
        names.extend(program.transcripts)
        return data

    monkeypatch.setattr(Program, "compile", note)
    return names


@BOTH
def test_callers_and_pointers_follow_a_redefinition(lazy: bool) -> None:
    session = lowtide.Session()
    library = session.add(constant("f", 1) + successor("g", "f") + "@table = global ptr @f", lazy=lazy)
    session.add("declare i64 @g()\n" + successor("h", "g"), lazy=lazy)
    f, pointer, stored = library.f, library.f.ctypes, ctypes.CFUNCTYPE(ctypes.c_long)(library.table.value)
    assert (f(), library.h()) == (1, 3)
    session.add(constant("f", 10), lazy=lazy)
    assert (library.h(), f(), pointer(), stored(), library.table.value) == (12, 10, 10, 10, f.address)
    assert "10" in f.assembly() and "ret i64 10" in f.ir() and sorted(library) == ["f", "g", "h", "table"]


@BOTH
def test_modules_share_variables_but_not_private_names(lazy: bool, capsys: pytest.CaptureFixture[str]) -> None:
    session = lowtide.Session(symbols={"ask": lambda: 100})
    for name, step in ("first", 1), ("second", 10):
        module = lowtide.Module()
        count = module.variable("count", i64, external=name == "second")
        own = module.variable("own", Array[i64, 1], initial=[step], export=False)
        with module.define(helper := module.declare("helper", i64, [i64], export=False)) as b:
            b.print(name)
            b.ret(own[b.parameters[0]] + module.declare("ask", i64)())
        with module.define(module.declare(name, i64, [i64])) as b:
            count += helper(*b.parameters)
            b.ret(count)
        library = session.add(module, lazy=lazy)
    library.count.value = 5
    assert (library.first(0), library.second(0), library.count.value) == (106, 216, 216)
    assert capsys.readouterr().out == "first\nsecond\n" and "helper" not in library
    pytest.raises(IndexError, library.first, 1)


def test_a_lazy_function_is_compiled_at_its_first_call(compiles: list[str]) -> None:
    module, wide = lowtide.Module(), Struct("Wide", xs=Array[i64, 3])
    inner = module.declare("inner", f64, [*[i64] * 9, *[f64] * 10, wide])
    with module.define(inner) as b:
        *numbers, last = b.parameters
        b.ret(sum(x.to(f64) * 2**n for n, x in enumerate([*numbers, last.xs[2]])))

    @module.function
    def outer(b, go: i32) -> f64:
        with b.if_(go == 0):
            b.ret(0)
        b.ret(inner(*range(19), ((0, 0, 19),)))

    library = lowtide.Session().add(module, lazy=True)
    assert library.inner.address and compiles == []
    assert library.outer(0) == 0 and compiles == ["outer"]
    assert library.outer(1) == library.outer(1) == sum(n * 2**n for n in range(20))
    assert library.inner.assembly().startswith("inner:") and compiles == ["outer", "inner"]


def test_a_lazy_functions_mistake_is_raised_by_the_call() -> None:
    session = lowtide.Session()
    text = "declare i64 @later()\n" + successor("f", "later") + successor("g", "f") + "define void @bad() {\n oops\n}"
    library = session.add(text, lazy=True)
    pytest.raises(lowtide.Error, library.bad).match("<string>:13:2")
    pytest.raises(lowtide.Error, library.g).match("<string>:1:13: error: nothing defines 'later'")
    session.add(constant("later", 5, "i8"))
    pytest.raises(lowtide.Error, library.g).match(r"'later' is a function \(\) -> i64 here")
    session.add(constant("later", 5))
    assert library.g() == 7


def test_a_function_may_be_replaced_before_it_is_compiled() -> None:
    session = lowtide.Session()
    library = session.add(constant("f", 1) + successor("g", "f"), lazy=True)
    session.add(constant("f", 2))
    assert library.g() == 3


@BOTH
def test_recursion_exceptions_and_parallel_loops(lazy: bool) -> None:
    module = lowtide.Module()

    @module.function
    def term(b, n: i64) -> i64:
        with b.if_(n < 0):
            b.throw(n)
        with b.if_(n == 0):
            b.ret(0)
        b.ret(b.function(n - 1) + 1)

    @module.function
    def total(b, first: i64) -> i64:
        s = b.var(0)
        with b.parallel_range(first, 100, reduce={s: "+"}) as i:
            s += term(i)
        b.ret(s)

    @module.function
    def itself(b) -> lowtide.ptr:
        b.ret(b.function)

    library = lowtide.Session().add(module, lazy=lazy)
    assert library.total(0) == 4950 and library.itself() == library.itself.address
    assert pytest.raises(lowtide.Thrown, library.term, -3).value.value == -3


def test_constructors_see_the_new_functions() -> None:
    text = """
    @llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @start, ptr null}]
    @x = global i64 0
    define internal void @start() {
      %v = call i64 @f()
      store i64 %v, ptr @x
      ret void
    }
    """
    assert [lowtide.Session().add(text + constant("f", 7), lazy=lazy).x.value for lazy in (False, True)] == [7, 7]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (constant("f", 1, "i32"), r"'f' is a function \(\) -> i32 here, but .* where the module of 'x' names it"),
        ("declare void @f(i8)\n", r"'f' is a function \(i8\) -> void here, but a function \(\) -> i64"),
        ("@x = global i64 1\n", "the variable 'x' is already defined"),
        ("@x = external global i8\n", "'x' is a variable of i8 here, but a variable of i64"),
        ("@t = external thread_local global i64\n", "'t' is thread-local"),
        ("declare i64 @absent()\n" + successor("f", "absent") + constant("new", 0), "nothing defines 'absent'"),
        (["@a = global i8 0\n", "@b = global i8 0\n"], "one source at a time"),
        (stg.Module(), "the only code with a collector"),
    ],
)
def test_a_refused_source_changes_nothing(source: object, message: str) -> None:
    session = lowtide.Session()
    library = session.add(
        "@x = global i64 0\n@t = thread_local global i64 0\n" + constant("f", 1) + successor("g", "f")
    )
    pytest.raises(lowtide.Error, session.add, source).match(message)
    assert library.g() == 2 and sorted(library) == ["f", "g", "x"]


def test_a_function_that_nothing_names_may_change_its_type() -> None:
    session = lowtide.Session()
    f = session.add(constant("f", 1)).f
    assert f() == 1
    session.add("define double @f(double %x) {\n ret double %x\n}")
    assert f(1.5) == 1.5


@pytest.mark.linux
def test_code_shares_pages_and_runs_while_more_is_added() -> None:
    module, session = lowtide.Module(), lowtide.Session(release_gil=True)
    session.add(constant("f", 0))

    @module.function
    def wait(b, f: Signature(i64)):
        with b.while_(lambda: f() < 50):
            pass

    library = session.add(module)
    (thread := threading.Thread(target=library.wait, args=[library.f], daemon=True)).start()
    pages = {session.add(constant(f"f{n}", n) + constant("f", n))[f"f{n}"].address // mmap.PAGESIZE for n in range(51)}
    thread.join()
    assert len(pages) <= 2
    with open("/proc/self/maps") as maps:
        assert not [line for line in maps if " rwx" in line and int(line.split("-")[0], 16) // mmap.PAGESIZE in pages]


def test_a_session_lasts_as_long_as_its_functions() -> None:
    session = lowtide.Session()
    g, linker = session.add(constant("f", 1) + successor("g", "f"), lazy=True).g, weakref.ref(session._linker)
    del session
    gc.collect()
    assert g() == 2
    del g
    gc.collect()
    assert linker() is None


@pytest.mark.skipif(not shutil.which("gdb") or "LOWTIDE_UNDER_QEMU" in os.environ, reason="no gdb can run this Python")
def test_gdb_sees_functions_and_lines() -> None:
    script = """if True:
        import lowtide
        session, module = lowtide.Session(), lowtide.Module()
        for line, (name, callee) in enumerate([("inner_sum", "getpid"), ("outer", "inner_sum")], 11):
            with module.define(module.declare(name, lowtide.i32)) as b:
                b.at("sums.calc", line)
                b.ret(module.declare(callee, lowtide.i32)() + 1)
        session.add(module, lazy=True).outer()
    """
    commands = ["set debuginfod enabled off", "set breakpoint pending on", "break inner_sum", "run", "bt 2"]
    options = [word for command in commands for word in ("-ex", command)]
    gdb = ["gdb", "-nx", "-batch", *options, "--args", sys.executable, "-c", script]
    done = subprocess.run(gdb, capture_output=True, text=True, timeout=120)
    if "ptrace" in done.stderr:
        pytest.skip("this system does not let gdb trace")
    assert "inner_sum () at sums.calc:11" in done.stdout and "in outer () at sums.calc:12" in done.stdout, done.stderr
