"""gdb shows the names that the builder is given, and those of a native function."""

import os
import sys
from pathlib import Path

import pytest

import lowtide
from lowtide import f64, i32
from tests.debugging.debugger import gdb, printed, verify
from tests.toolchain import Toolchain

needs_gdb = pytest.mark.skipif("LOWTIDE_UNDER_QEMU" in os.environ, reason="no gdb can run this Python")

BUILT = """
import lowtide
from lowtide import f64, i32

module, Point = lowtide.Module(), lowtide.Struct("Point", x=f64, y=f64)
getpid = module.declare("getpid", i32)
with module.define(module.declare("main", i32, [i32])) as b:
    b.at("sums.calc", 1)
    count = b.name("count", b.parameters[0])
    total, point = b.name("total", b.var(40, i32)), b.name("point", b.var(Point))
    point.y = 2.5
    b.at("sums.calc", 2)
    total += count + 1
    b.name("step", b.const(7, i32))
    b.at("sums.calc", 3)
    getpid()
    b.name("step", b.const(0.5, f64))
    b.at("sums.calc", 4)
    getpid()
    b.ret(total * count - 42)
"""
NATIVE = """
import numpy, lowtide

@lowtide.native
def weigh(items, factor):
    total = 0.0
    for index in range(len(items)):
        item = items[index]
        items[index] = item * factor + total
        total += item
    return total

weigh(numpy.array([1.5, 2.5, 4.0]), 3.0)
"""


def under_gdb(folder: Path, script: str, *commands: str) -> str:
    (path := folder / "script.py").write_text(script)
    return gdb(sys.executable, ["set breakpoint pending on", *commands], path)


@pytest.mark.parametrize("level", [0, 2])
def test_names_in_an_object(host: Toolchain, level: int) -> None:
    exec(BUILT, names := {})
    verify(object_ := host.file(".o", lowtide.compile(names["module"], level=level)))
    program, wanted = host.link(object_), {"count": "1", "point.y": "2.5", "step": "7"}
    assert printed(host, program, "sums.calc:3", list(wanted)) == wanted
    assert printed(host, program, "sums.calc:4", ["step", "total"]) == {"step": "0.5", "total": "42"}


@needs_gdb
def test_names_in_the_jit(tmp_path: Path) -> None:
    script = BUILT + "lowtide.jit(module, level=0).main(5)"
    shown = under_gdb(tmp_path, script, "break sums.calc:3", "run", "info locals")
    assert "main (count=5) at sums.calc:3" in shown and "total = 46\npoint = {x = 0, y = 2.5}" in shown


@needs_gdb
def test_a_native_function(tmp_path: Path) -> None:
    commands = ["break script.py:11", "run", "info locals"]
    shown = under_gdb(tmp_path, NATIVE, *commands)
    assert "weigh (" in shown and "shape = {3}" in shown and "total = 8\n" in shown


def test_what_cannot_be_named() -> None:
    module = lowtide.Module()
    shared = module.variable("shared", f64)
    with module.define(module.declare("f", i32)) as b:
        for name, value in ("", b.var(1)), ("x", 3), ("shared", shared):
            with pytest.raises(lowtide.Error, match="name"):
                b.name(name, value)
        b.ret(0)
