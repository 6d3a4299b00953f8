"""The JIT's layer for macOS, as far as that can be tried without a Mac."""

import struct
import sys
from pathlib import Path

import pytest

from tests.toolchain import HOST, ROOT, run_tool

pytestmark = pytest.mark.linux

# One of each thing that the layer does: faults, overflow, Ctrl-C, the timer, fork, unwinding and the pool.
SLICE = (
    "(a_trap_is_an_exception and without and other) or ctrl_c_leaves or never_finishes or under_callbacks "
    "or (run_out_in_the_c_library and allocate and without) or an_error_in_any_thread or ctrl_c_and_a_fork"
)


@pytest.mark.skipif(HOST != "x86_64", reason="the mock knows only this processor's contexts")
def test_over_a_mock_of_the_system(tmp_path: Path) -> None:
    library = tmp_path / "system.so"
    run_tool("gcc", "-w", "-shared", "-fPIC", Path(__file__).with_name("system.c"), "-o", library, "-lgcc_s")
    tests = ["-q", "-p", "no:cacheprovider", "tests/jit/traps", "tests/jit/threads", "-k", SLICE]
    assert " passed" in run_tool(sys.executable, "-m", "tests.jit.darwin.mock", library, *tests, cwd=ROOT)


def test_the_code_that_lends_a_header() -> None:
    unicorn = pytest.importorskip("unicorn")
    from lowtide.jit.hosts.darwin.finder import finder_code

    cpu = unicorn.Uc(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM)
    cpu.mem_map(0, 4096)
    cpu.mem_write(0, finder_code(0x1234_5678_9ABC).ljust(4096, b"\xff"))
    cpu.reg_write(unicorn.arm64_const.UC_ARM64_REG_X1, 1024)
    cpu.reg_write(unicorn.arm64_const.UC_ARM64_REG_LR, 2048)
    cpu.emu_start(0, 2048)
    assert cpu.reg_read(unicorn.arm64_const.UC_ARM64_REG_X0) == 1
    assert struct.unpack("<6q", cpu.mem_read(1024, 48)) == (0x1234_5678_9ABC, 0, 0, 0, 0, -1)
