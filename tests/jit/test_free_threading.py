"""Threads compile, call and drop code at once. Without the GIL they truly do."""

import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest

import lowtide
from tests.toolchain import run_tool

THREADS = 4
needs_no_gil = pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python has a GIL")

MEET = """
@arrived = internal global i32 0
define i32 @meet(i32 %count) {
  %rank = atomicrmw add ptr @arrived, i32 1 seq_cst
  br label %wait
wait:
  %now = load atomic i32, ptr @arrived seq_cst, align 4
  %all = icmp eq i32 %now, %count
  br i1 %all, label %done, label %wait
done:
  ret i32 %rank
}
"""


@needs_no_gil
def test_calls_run_at_once_and_the_gil_stays_off():
    script = f"""
import gc, sys, lowtide
from concurrent.futures import ThreadPoolExecutor
meet = lowtide.jit({MEET!r}).meet
gc.disable()
print(sorted(ThreadPoolExecutor(3).map(meet, [3] * 3)), sys._is_gil_enabled())
"""
    assert run_tool(sys.executable, "-c", script) == "[0, 1, 2] False\n"


def test_threads_compile_call_trap_and_drop():
    session = lowtide.Session()

    @lowtide.native
    def total(xs):
        result = 0
        for x in xs:
            result += x
        return result

    def work(n):
        text = f"define i32 @f{n}(i32 %x) {{\n %y = sdiv i32 {n}, %x\n ret i32 %y\n}}"
        for library in lowtide.jit(text), session.add(text):
            assert getattr(library, f"f{n}")(1) == n
            with pytest.raises(ZeroDivisionError):
                getattr(library, f"f{n}")(0)
        return total(numpy.arange(n, dtype=["i8", "i4"][n % 2]))

    with ThreadPoolExecutor(THREADS) as pool:
        assert list(pool.map(work, range(1, 25))) == [n * (n - 1) // 2 for n in range(1, 25)]
