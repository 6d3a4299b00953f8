"""Check that the installed package is the compiled build, and that each of its ways in gives a right answer."""

import lowtide
import lowtide.cmm
from lowtide.support.version import is_compiled

IR = "define i64 @triple(i64 %x) {\n  %y = mul i64 %x, 3\n  ret i64 %y\n}"


@lowtide.native
def sum_of_squares(n: int) -> int:
    total = 0
    for i in range(n):
        total += i * i
    return total


def through_the_collector() -> int:
    module = lowtide.cmm.Module()

    @module.function
    def successor(b, x: lowtide.i64) -> lowtide.i64:
        b.ret(x + 1)

    return lowtide.jit(module).successor(41)


assert is_compiled(), lowtide.__file__
assert lowtide.jit(IR).triple(14) == 42
assert sum_of_squares(1000) == 332833500
assert through_the_collector() == 42
for target in ("x86_64", "aarch64", "sparc64"):
    assert lowtide.compile(IR, target=target).startswith(b"\x7fELF")
print(f"lowtide {lowtide.__version__} works, from {lowtide.__path__[0]}")
