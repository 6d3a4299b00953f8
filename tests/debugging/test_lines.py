"""With line tables, gdb breaks by file and line and shows a right backtrace."""

import re
from pathlib import Path

import pytest

from tests.toolchain import Toolchain, run_tool

HEADER = """\
extern volatile int sink;
__attribute__((noinline)) static int leaf(int n) {
    sink = n;
    sink = n + 1;
    return sink;
}
"""
PROGRAM = """\
#include "leaf.h"
volatile int sink;
__attribute__((noinline)) int descend(int n) {
    volatile char room[n + 100];
    room[0] = n;
    if (n == 0)
        return leaf(room[0]) + 1;
    sink = descend(n - 1);
    return room[0];
}
int main(void) {
    int result = descend(2 + sink);
    return result - 2;
}
"""


def session(host: Toolchain, level: int, *commands: str) -> str:
    (host.folder / "leaf.h").write_text(HEADER)
    (source := host.folder / "program.c").write_text(PROGRAM)
    program = host.link(host.compile_source(source, level, "-g"))
    # In a container gdb may be unable to turn address randomisation off, and would warn of it.
    script = ["set disable-randomization off", "set debuginfod enabled off", *commands]
    return run_tool("gdb", "-nx", "-batch", *(word for line in script for word in ("-ex", line)), program)


@pytest.mark.parametrize("level", [0, 2])
def test_a_breakpoint_and_its_backtrace(host: Toolchain, level: int) -> None:
    shown = session(host, level, "break leaf.h:4", "run", "backtrace")
    frames = re.findall(r"^#\d+ +(?:0x\w+ in )?(\w+) \(.*\) at (\S+)$", shown, re.MULTILINE)
    assert [(function, Path(place).name) for function, place in frames] == [
        ("leaf", "leaf.h:4"),
        ("descend", "program.c:7"),
        ("descend", "program.c:8"),
        ("descend", "program.c:8"),
        ("main", "program.c:12"),
    ]


@pytest.mark.parametrize("level", [0, 2])
def test_stepping_shows_the_source(host: Toolchain, level: int) -> None:
    shown = session(host, level, "break leaf.h:3", "run", "next")
    assert shown.splitlines()[-2:] == ["3\t    sink = n;", "4\t    sink = n + 1;"]
