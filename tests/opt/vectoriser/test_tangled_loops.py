"""The analysis of a loop takes little work, however tangled the values in it or before it are."""

from collections.abc import Callable

import pytest

from tests.test_growth import lines_run
from tests.toolchain import FRONT_END_FLAGS, Toolchain

USES_X = "for (int i = 0; i < n; i++) a[i] = a[i] > x ? 1 : a[i] * x >> 3;"


def module_of(host: Toolchain, body: str) -> str:
    source = host.file(".c", f"void f(unsigned char *a, unsigned x, int n) {{ {body} }}")
    return host.clang(source, *FRONT_END_FLAGS[2])


def hash_before_the_loop(count: int) -> str:
    return "x ^= x >> 3, x *= 77;" * count + USES_X


def totals_that_feed_each_other(count: int) -> str:
    names = [f"x{number}" for number in range(count)]
    firsts = "".join(f"unsigned {name} = a[{number}];" for number, name in enumerate(names))
    steps = "".join(f"{names[n - 1]} += {names[n - 2]} + {names[n]};" for n in range(count))
    return f"{firsts} for (int i = 0; i < n; i++) {{ {steps} a[i] = x0 * 3; }}"


@pytest.mark.parametrize(
    ("shape", "within"), [(hash_before_the_loop, "tree.py"), (totals_that_feed_each_other, "evolution.py")]
)
def test_work(host: Toolchain, shape: Callable[[int], str], within: str) -> None:
    def work(count: int) -> int:
        module = module_of(host, shape(count))
        return lines_run(lambda: host.translate(module, emit="llvm"), within)

    assert work(12) < 10 * work(6)


def test_an_expression_before_the_loop_that_is_too_deep_to_recurse_on(host: Toolchain) -> None:
    assert b"store <" in host.translate(module_of(host, "x ^= n, x *= 77;" * 600 + USES_X), emit="llvm")
